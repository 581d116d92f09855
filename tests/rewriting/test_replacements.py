"""Operators that a target lacks, replaced by `Fix` and by calibration."""

import math

import numpy as np
import pytest

import tflite_types as tt
from tests import judges
from tests.builder import normal
from tests.rewriting.graphs import RELU, VALID, Graph, built, with_input_shapes
from tests.rewriting.helpers import rewritten, tensor_types
from tests.support import SHARED, shared
from tflite_types.ops.equivalents.arithmetic import GELU_FITS

INT8 = {"type_": "int8", "q": (0.05, 3)}


def positive(g, *shape):
    return g("EXP", g.x(*shape))


def upsampling(g):
    x = g(
        "RESHAPE", g("TILE", g("EXPAND_DIMS", g.x(-1, 4, 5, 3), 2), [1, 1, 2, 1, 1]), [-1, 8, 5, 3]
    )
    return g("RESHAPE", g("TILE", g("EXPAND_DIMS", x, 3), [1, 1, 1, 3, 1]), [-1, 8, 15, 3])


def zeros_like_the_batch(g):
    x = g.x(-1, 6)
    return g("ADD", x, g("FILL", g("SHAPE", x, type_="int32", outType=2), 2.0, type_="float32"))


def integers(g, *shape):
    return g("CAST", g("MUL", g.x(*shape), 20.0), type_="int32")


def flags(g, *shape):
    return g("GREATER", g.x(*shape), 0.6, type_="bool")


ON_MICRO = {
    "gelu": lambda g: g("GELU", g("MUL", g.x(4, 50), 9.0), approximate=True),
    "gelu_int8": lambda g: g("GELU", g.x(4, 50, **INT8), type_="int8", q=(0.03, -100)),
    **{f"pow_{n}": lambda g, n=n: g("POW", g.x(3, 7), float(n)) for n in (2, 3, 7, -2)},
    **{f"pow_{n}": lambda g, n=n: g("POW", positive(g, 3, 7), n) for n in (0.5, -0.5, 1.7)},
    "pow_of_ten": lambda g: g("POW", 10.0, g.x(3, 7)),
    "relu1": lambda g: g("RELU_N1_TO_1", g("MUL", g.x(20), 3.0)),
    "relu_0_to_1": lambda g: g("RELU_0_TO_1", g("MUL", g.x(20), 3.0)),
    "sign": lambda g: g("SIGN", g("ROUND", g.x(20))),
    "floor_mod": lambda g: g("FLOOR_MOD", integers(g, 9, 2), [7, -3]),
    "any": lambda g: g("REDUCE_ANY", flags(g, 9, 4), [1]),
    "select_rows": lambda g: g("SELECT", flags(g, 9), g.x(9, 4), g.x(9, 4), type_="float32"),
    "one_hot": lambda g: g("ONE_HOT", integers(g, 30), 12, 5.0, -1.0, type_="float32", axis=0),
    "tile": lambda g: g("TILE", g.x(2, 3, 4), [2, 1, 3]),
    "tile_often": lambda g: g("TILE", g.x(2, 3), [1, 41]),
    "tile_integers_often": lambda g: g("TILE", integers(g, 2, 3), [123, 1]),
    "upsampling": upsampling,
    "fill": zeros_like_the_batch,
    "range": lambda g: g("ADD", g.x(100), g("RANGE", 0.0, 10.0, 0.1, type_="float32")),
    "long_concatenation": lambda g: g(
        "CONCATENATION", *[g.x(2, n % 3 + 1) for n in range(103)], axis=1
    ),
    "ellipsis": lambda g: g("STRIDED_SLICE", g.x(2, 4, 6), [0, 5], [0, 1], [1, -2], ellipsisMask=1),
    "new_axis": lambda g: g(
        "STRIDED_SLICE", g.x(3, 4), [1, 0, 1], [2, 0, 3], [1, 1, 1], newAxisMask=2, shrinkAxisMask=1
    ),
    "offset": lambda g: g("STRIDED_SLICE", g.x(3, 6), [1, 2], [2, 3], [1, 1], offset=True),
    "slice_on_five_axes": lambda g: g(
        "STRIDED_SLICE", g.x(3, 3, 3, 3, 3), [1] * 5, [3] * 5, [1] * 5
    ),
    "transpose_rank_6": lambda g: g("TRANSPOSE", g.x(2, 3, 2, 3, 2, 4), [0, 1, 3, 2, 4, 5]),
    "transpose_of_all_6": lambda g: g("TRANSPOSE", g.x(2, 3, 2, 3, 2, 4), [5, 3, 1, 4, 2, 0]),
    "broadcast_rank_6": lambda g: g("BROADCAST_TO", g.x(3, 1, 2), [2, 1, 2, 3, 4, 2]),
    "prelu_rank_5": lambda g: g("PRELU", g.x(2, 3, 2, 3, 4), normal(4)),
}


def assert_mended(original, target, expected, inputs, least_db=100):
    assert judges.failure(original, target, inputs) or not computes(
        original, target, expected, inputs, 20
    )
    errors = [
        f for f in tt.check(tt.load(original), target=target).findings if f.severity == "error"
    ]
    assert errors and all(finding.remedy for finding in errors)
    written, report = rewritten(original, tt.Fix(), target=target)
    assert not report.errors
    assert computes(written, target, expected, inputs, least_db)
    return written, report


def computes(model, target, expected, inputs, least_db):
    engines = ["micro"] if target == "tflm" else ["builtin", "xnnpack"]
    return all(judges.sqnr(expected, judges.run(model, inputs, e)) >= least_db for e in engines)


@pytest.mark.parametrize("name", ON_MICRO)
def test_an_exact_replacement_on_micro(name):
    original = built(ON_MICRO[name])
    inputs = judges.random_inputs(original)
    written, report = assert_mended(original, "tflm", judges.run(original, inputs), inputs)
    assert not any(change.lossy for change in report.changes)
    assert "FLOAT32" in tensor_types(original) or "FLOAT32" not in tensor_types(written)


def test_upsampling_becomes_one_resize_and_stays_dynamic():
    original = built(upsampling)
    written, _ = rewritten(original, tt.Fix(), target="tflm")
    assert judges.operator_names(written) == ["RESIZE_NEAREST_NEIGHBOR"]
    x = normal(3, 4, 5, 3)
    (result,) = judges.run(with_input_shapes(written, x.shape), [x])
    assert np.array_equal(result, x.repeat(2, 1).repeat(3, 2))


def test_a_batch_is_fixed_only_where_a_replacement_needs_it():
    written, report = rewritten(built(zeros_like_the_batch), tt.Fix(), target="tflm")
    assert judges.operator_names(written) == ["ADD"]
    assert "inputs fixed at [1, 6]" in [change.message for change in report.changes]


@pytest.mark.parametrize("target", ["litert", "tflm"])
def test_what_litert_refuses_too(target):
    g = Graph()
    joined = g(
        "CONCATENATION", g.x(2, 3), g.x(2, 1), axis=1, fusedActivationFunction=RELU, shape=(2, 4)
    )
    inputs = [normal(2, 3), normal(2, 1)]
    assert_mended(g.finish(joined), target, [np.maximum(np.concatenate(inputs, 1), 0)], inputs)
    g, x = Graph(), normal(2, 1, 3, 2, 2, 3)
    amounts = [[0, 0], [0, 0], [1, 0], [0, 0], [0, 0], [0, 2]]
    padded = g("PAD", g.x(*x.shape), amounts, shape=np.pad(x, amounts).shape)
    assert_mended(g.finish(padded), target, [np.pad(x, amounts)], [x])


def test_exact_gelu_is_reported_with_its_true_error():
    original = built(lambda g: g("GELU", g.x(20001)))
    x = np.append(np.linspace(-12, 12, 19999), [-1e20, 1e20]).astype(np.float32)
    true = np.array([v * (1 + math.erf(v / math.sqrt(2))) / 2 for v in x.tolist()])
    written, report = rewritten(original, tt.Fix(), target="tflm")
    (change,) = report.changes
    assert change.lossy and "at most 0.00003" in change.message
    assert 1e-5 < np.abs(judges.run(written, [x], "micro")[0] - true).max() <= 3e-5
    terms, error = GELU_FITS["short"]
    v = x[:-2].astype(np.float64)
    short = v * (1 + np.tanh(v * (terms[0] + terms[1] * v * v) / 2)) / 2
    assert error / 2 < np.abs(short - true[:-2]).max() <= error


def dilated(g):
    x = g("SPACE_TO_BATCH_ND", g.x(-1, 8, 8, 3), [2, 2], [[2, 2], [2, 2]])
    return g("BATCH_TO_SPACE_ND", g.conv(x, 3, 4, padding=VALID), [2, 2], [[0, 0], [0, 0]])


CALIBRATED = {
    "gelu": ("tflm", "int8", lambda g: g("GELU", g("MUL", g.x(4, 50), 4.0))),
    "square": ("litert", "int8", lambda g: g("SQUARE", g.x(4, 50))),
    "cube": ("litert", "int8", lambda g: g("POW", g.x(4, 50), 3.0)),
    "neg": ("tflm", "int8", lambda g: g("NEG", g.x(4, 50))),
    "div": (
        "tflm",
        "int8",
        lambda g: g("DIV", g.x(4, 50), np.linspace(1, 3, 50, dtype=np.float32)),
    ),
    "add_n": ("litert", "int8", lambda g: g("ADD_N", g.x(50), g.x(50), g.x(50))),
    "upsampling": ("tflm", "int8", upsampling),
    "dilated": ("tflm", "int8", dilated),
    "hard_swish": ("tflm", "int16", lambda g: g("HARD_SWISH", g("MUL", g.x(4, 50), 5.0))),
    "elu": ("litert", "int16", lambda g: g("ELU", g("MUL", g.x(4, 50), 3.0))),
    "difference": ("litert", "int16", lambda g: g("SQUARED_DIFFERENCE", g.x(4, 50), g.x(50))),
    "depth_to_space": (
        "tflm",
        "int16",
        lambda g: g("DEPTH_TO_SPACE", g.x(1, 3, 2, 8), blockSize=2),
    ),
    "space_to_depth": (
        "litert",
        "int16",
        lambda g: g("SPACE_TO_DEPTH", g.x(2, 4, 6, 3), blockSize=2),
    ),
    "matmul": ("tflm", "int16", lambda g: g("BATCH_MATMUL", g.x(2, 3, 8), normal(8, 5))),
}


@pytest.mark.parametrize("name", CALIBRATED)
def test_calibration_replaces_what_requirements_says(name):
    target, type_, make = CALIBRATED[name]
    original = built(make)
    needs = tt.requirements(tt.load(original), type_, target=target)
    assert needs.ok and needs.replaceable and not needs.float_islands
    assert [entry.error for entry in needs.replaceable if entry.error] == [
        "off by at most 0.0003"
    ] * (name == "gelu")
    samples = [judges.random_inputs(original, seed) for seed in range(8)]
    data = [[x[None] for x in sample] for sample in samples]
    written, report = rewritten(original, tt.Activations(type_, data), target=target)
    assert report.complete and not report.errors and "FLOAT32" not in tensor_types(written)
    assert computes(written, target, judges.run(original, samples[0]), samples[0], 28)


def test_a_blocker_without_a_replacement_stays_one():
    original = built(lambda g: (g("DIV", x := g.x(4), 2.0), g("DIV", x, positive(g, 4))))
    needs = tt.requirements(tt.load(original), "int8")
    assert not needs.ok
    assert [(b.operator, b.nodes) for b in needs.blockers] == [("DIV", [2])]
    assert [(r.operator, r.nodes) for r in needs.replaceable] == [("DIV", [0])]
    assert not tt.requirements(tt.load(original), "int16", target="converter").replaceable


def test_skip_keeps_an_operator_from_being_replaced():
    original = built(lambda g: g("SQUARE", g("TANH", g.x(1, 9))))
    written, _ = rewritten(original, tt.Activations("int8", normal(8, 9), skip="SQUARE"))
    assert "SQUARE" in judges.operator_names(written)


CONVERTED = sorted(SHARED.glob("cases/converted/*.tflite"))
LIMITS = sorted(SHARED.glob("cases/micro-limits/*.tflite"))


@pytest.mark.parametrize("path", CONVERTED + LIMITS, ids=lambda path: path.stem)
def test_public_cases_on_micro(path):
    """`check` fails exactly those that are wrong there, and `Fix` mends them."""
    passes, reference = [tt.Fix()], path
    if "unet" in path.name:
        passes.insert(0, tt.Shape("1x16x24x3"))
        reference = with_input_shapes(path, (1, 16, 24, 3))
    inputs = judges.random_inputs(reference)
    if "fused_relu" in path.name:
        expected = [np.maximum(np.concatenate(inputs, 1), 0)]
    else:
        expected = judges.run(reference, inputs)
    # The two runtimes' int8 kernels round differently.
    least_db = 25 if "int8" in path.name else 80
    wrong = judges.failure(path, "tflm", inputs) or not computes(
        path, "tflm", expected, inputs, least_db
    )
    assert tt.check(tt.load(path), target="tflm-reference").ok == (not wrong)
    written, report = rewritten(path, *passes, target="tflm")
    assert not report.errors
    assert computes(written, "tflm", expected, inputs, least_db)


def test_the_unrolled_lstm_on_micro():
    path = shared("cases/public/arm/basic_lstm_quantized_small.tflite")
    inputs = judges.random_inputs(path, low=-20, high=20)
    expected = judges.run(path, inputs)
    written, _ = assert_mended(path, "tflm", expected, inputs, 15)
    assert np.array_equal(judges.run(written, inputs)[0], expected[0])


@pytest.mark.parametrize("name", ["transposed_weights", "quantize_on_weights"])
def test_weights_are_folded_before_they_are_rewritten(name):
    path = shared(f"cases/built/{name}.tflite")
    inputs = judges.random_inputs(path)
    for step in (
        tt.Weights("float32"),
        tt.Weights("int4"),
        tt.Activations("int8", [[inputs[0][None]]]),
    ):
        written, report = rewritten(path, step)
        assert report.changed and report.complete
        assert not {"TRANSPOSE", "QUANTIZE"} & set(judges.operator_names(written))
        assert computes(written, "litert", judges.run(path, inputs), inputs, 15)


def test_a_signature_of_inner_tensors_is_mended():
    g = Graph()
    x = g.x(4, **INT8)
    inner = g("DEQUANTIZE", x, type_="float32")
    result = g("TANH", inner)
    g.signature("serve", {"x": inner}, {"y": result})
    original = g.done(g("QUANTIZE", result, **INT8))
    assert [f.remedy for f in tt.check(tt.load(original)).findings if f.severity == "error"] == [
        "--fix"
    ]
    written, report = rewritten(original, tt.Fix())
    tree = judges.read(written)
    (signature,), (graph,) = tree.signatureDefs, tree.subgraphs
    assert [m.tensorIndex for m in signature.inputs + signature.outputs] == [
        *graph.inputs,
        *graph.outputs,
    ]
    assert not report.errors


def test_the_public_signature_case():
    path = shared("cases/public/yunet/full_integer.tflite")
    written, report = rewritten(path, tt.Fix())
    assert not report.errors and "signature" in {change.code for change in report.changes}
    inputs = judges.random_inputs(path)
    assert computes(written, "litert", judges.run(path, inputs), inputs, 25)
