"""Equalization, normalizations, and keeping up with the converter."""

import itertools

import numpy as np
import pytest

import tflite_types as tt
from probes.worker import ENGINES
from tests import judges
from tests.builder import Builder, normal, options
from tests.rewriting.helpers import by_default, rewritten, tensor_types, without
from tests.support import SHARED
from tests.verifying.support import case, data, kept_db, said, samples
from tflite_types.rewriting.quantization import refining

UNEVEN = np.geomspace(0.02, 1, 8, dtype=np.float32)
CONV = {"strideH": 1, "strideW": 1}


def codes(report):
    return {change.code for change in report.changes}


def uneven_convolutions(activation, between):
    """The first makes channels of very different sizes, and the last undoes that."""
    b, shape = Builder(), (1, 8, 8, 8)
    first = [b.constant(normal(8, 3, 3, 3) / 8 * UNEVEN[:, None, None, None]), b.constant(UNEVEN)]
    table = options("Conv2D", **CONV, fusedActivationFunction=activation)
    x = b.op("CONV_2D", [b.input((1, 8, 8, 3)), *first], shape, table=table)
    if between == "pool":
        x = b.op(
            "MAX_POOL_2D",
            [x],
            shape,
            table=options("Pool2D", **CONV, filterHeight=2, filterWidth=2),
        )
    elif between:
        x = b.op(
            between,
            [x, x] if between == "ADD" else [x],
            shape,
            table=options("Add") if between == "ADD" else None,
        )
    last = [b.constant(normal(1, 3, 3, 8) / UNEVEN), b.constant(normal(8))]
    table = options("DepthwiseConv2D", **CONV, depthMultiplier=1)
    return b.finish(b.op("DEPTHWISE_CONV_2D", [x, *last], shape, table=table))


@pytest.mark.parametrize("activation", [0, 1, 3], ids=["linear", "relu", "relu6"])
@pytest.mark.parametrize("between", [None, "pool", "ADD", "RELU"])
def test_channels_are_evened_out(activation, between):
    model, seen = uneven_convolutions(activation, between), normal(32, 8, 8, 3)
    unseen, figures = normal(8, 1, 1, 8, 8, 3, seed=1), []
    for equalize in (False, True):
        effort = "normal" if equalize else without("equalization")
        written, report = rewritten(model, tt.Activations("int8", seen), effort=effort)
        assert ("equalize" in codes(report)) == equalize
        figures.append(kept_db(model, written, unseen))
    assert figures[1] > figures[0] + 8


def test_not_through_what_a_factor_would_change(monkeypatch):
    rising = itertools.count()  # Every refinement that is proposed is then kept.
    monkeypatch.setattr(refining, "try_plan", lambda *_: next(rising))
    step = tt.Activations("int8", normal(32, 8, 8, 3))
    assert "equalize" not in codes(rewritten(uneven_convolutions(0, "TANH"), step)[1])


def normalized(spelling):
    """A layer, LayerNorm and another layer."""
    b, rows, one = Builder(), (6, 64), (6, 1)

    def dense(x, seed):
        inputs = [x, b.constant(normal(64, 64, seed=seed) / 8), -1]
        return b.op("FULLY_CONNECTED", inputs, rows, table=options("FullyConnected"))

    def mean(x):
        inputs = [x, b.constant(np.array([1], np.int32))]
        return b.op("MEAN", inputs, one, table=options("Reducer", keepDims=True))

    def two(kind, x, y, shape=rows):
        return b.op(kind, [x, y], shape, table=options(kind.title().replace("_", "")))

    x = dense(b.input(rows), 1)
    centre = mean(x)
    deviation = x if spelling == "rms" else two("SUB", x, centre)
    squares = (
        two("SQUARED_DIFFERENCE", x, centre)
        if spelling == "converter"
        else two("MUL", deviation, deviation)
    )
    variance = two("ADD", mean(squares), b.constant(np.array([1e-5], np.float32)), one)
    if spelling == "division":
        return b.finish(dense(two("DIV", deviation, b.op("SQRT", [variance], one)), 2))
    return b.finish(dense(two("MUL", deviation, b.op("RSQRT", [variance], one)), 2))


def tokens(count, spread, seed=0):
    return normal(count, 6, 64, seed=seed) * np.geomspace(1, spread, 6, dtype=np.float32)[:, None]


@pytest.mark.parametrize("target", ["litert", "tflm"])
@pytest.mark.parametrize("spelling", ["converter", "rms", "division"])
@pytest.mark.parametrize(("type_", "spread", "least_db"), [("int16", 30, 34), ("int8", 8, 20)])
def test_normalizations_are_accurate_in_integers(type_, spread, least_db, spelling, target):
    model = normalized(spelling)
    written, report = rewritten(model, tt.Activations(type_, tokens(32, spread)), target=target)
    assert "normalization" in codes(report) and "FLOAT32" not in tensor_types(written)
    for engine in ENGINES[target]:
        assert kept_db(model, written, tokens(8, spread, 7)[:, None], engine) > least_db


def test_float_only_where_no_integer_form_is_accurate():
    model = normalized("converter")
    written, report = rewritten(model, tt.Activations("int16", tokens(32, 1000)))
    assert "no integer form" in said(report) and not report.complete
    assert (
        kept_db(model, written, tokens(8, 1000, 7)[:, None]) > 20 and len(written) < len(model) / 2
    )


def test_the_shared_group_norm():
    model, step = (
        case("converted/group_norm"),
        tt.Activations("int16", data("converted/group_norm.calibration")),
    )
    assert (
        kept_db(model, rewritten(model, step)[0], samples(model, data("converted/group_norm.test")))
        > 43
    )


@pytest.mark.parametrize("target", ["litert", "tflm"])
def test_a_table_in_16x8_has_8_bits_and_a_scale_for_each_row(target):
    b = Builder()
    table = normal(64, 32) * np.geomspace(0.05, 1, 64, dtype=np.float32)[:, None]
    model = b.finish(b.op("EMBEDDING_LOOKUP", [b.input((1,), "int32"), b.constant(table)], (1, 32)))
    written, report = rewritten(
        model, tt.Activations("int16", np.arange(64)[:, None]), target=target
    )
    assert report.complete and len(written) < len(model) / 2
    assert kept_db(model, written, np.arange(4).reshape(4, 1, 1), ENGINES[target][0]) > 38


CONVERTED = sorted(
    path.name.split(".")[0] for path in SHARED.glob("cases/converted/*.converter-int8.tflite")
)


@pytest.mark.parametrize("name", [n for n in CONVERTED if n != "unet_dynamic_size"])
def test_no_case_is_behind_the_converter(name):
    model, stem = case(f"converted/{name}"), f"converted/{name}"
    written, report = rewritten(
        model, tt.Activations("int8", data(f"{stem}.calibration"), keep_io=True)
    )
    inputs = samples(model, data(f"{stem}.test"))
    if name == "streaming":  # Its 24 steps give a figure that moves by a decibel, so it goes on.
        inputs += [[step] for step in normal(500, *inputs[0][0].shape)]
    assert (
        kept_db(model, written, inputs)
        > kept_db(model, case(f"{stem}.converter-int8"), inputs) - 0.3
    )
    with tt.load(model) as loaded:
        estimate = tt.requirements(loaded, "int8-per-axis").estimated_size
    # What a normalization needs depends on the samples, and these models are little else.
    leeway = 0.2 if "RSQRT" in judges.operator_names(model) else 0.1
    assert estimate == pytest.approx(report.bytes_after, rel=leeway)


def test_a_poor_result_names_the_mode_that_does_better():
    """No one scale suits samples of all sizes, and dynamic range has one for each."""
    b = Builder()
    x = b.dense(b.input((1, 64)), normal(64, 64) / 8)
    model = b.finish(b.op("L2_NORMALIZATION", [x], (1, 64), table=options("L2Norm")))
    step = tt.Activations("int8", normal(64, 64) * np.geomspace(1e-4, 1, 64)[:, None])
    with pytest.raises(tt.QualityError, match=r"ruined.*(Weights|Activations)\('int\d+'.* works"):
        by_default(model, step)
