"""Recurrent operators, loops, branches, variables and learned ranges, in integers."""

import numpy as np
import pytest

import tflite_types as tt
from probes.worker import ENGINES
from tests import judges
from tests.builder import Builder, normal, options
from tests.rewriting.helpers import rewritten, tensor_types
from tests.support import cli, own_model, public_model
from tests.verifying.support import case, data, kept_db, outputs, said, samples

RELU, TANH = 1, 4
BOTH = pytest.mark.parametrize("target", ["litert", "tflm"])


def calibrated(name, type_="int8", target="tflm", source=None):
    step = tt.Activations(type_, data(f"converted/{name}.calibration"))
    return rewritten(source or case(f"converted/{name}"), step, target=target)


def on_micro(name, written):
    """The SQNR on the case's own test samples, each from a fresh state."""
    model = case(f"converted/{name}")
    return kept_db(model, written, samples(model, data(f"converted/{name}.test")), "micro")


@pytest.mark.parametrize("name", ["lstm_fused", "gru_loop", "streaming", "fake_quantized"])
def test_the_shared_cases_keep_up_with_the_converter(name):
    written, report = calibrated(name)
    assert report.complete and "FLOAT32" not in tensor_types(written)
    if name == "gru_loop":
        assert on_micro(name, written) > 26
        return
    theirs = case(f"converted/{name}.converter-int8")
    assert on_micro(name, written) > on_micro(name, theirs) - 1
    assert len(written) < 1.1 * theirs.stat().st_size


def test_a_streaming_int8_model_keeps_integer_state_in_16x8():
    source = case("converted/streaming.converter-int8")
    written, report = calibrated("streaming", "int16", source=source)
    assert report.complete and "FLOAT32" not in tensor_types(written) and report.sqnr_db > 25
    assert any("as one stream" in change.message for change in report.changes)


def test_an_int8_lstm_stays_so_where_16x8_has_none():
    source = case("converted/lstm_fused.converter-int8")
    written, report = calibrated("lstm_fused", "int16", "litert", source)
    assert "stays int8" in said(report)
    assert not any(t.isVariable and not t.type for t in judges.read(written).subgraphs[0].tensors)


def test_a_quantization_aware_model_needs_no_samples(tmp_path):
    flags = "--activations", "int8", "--target", "tflm", "--strict"
    cli("rewrite", case("converted/fake_quantized"), *flags, "-o", tmp_path / "m")
    assert on_micro("fake_quantized", tmp_path / "m") > 38
    refusal = cli("rewrite", own_model("classifier"), *flags, "--dry-run", status=2).stderr
    assert "--calibration DATA" in refusal


def test_learned_weight_scales_survive_folding():
    folded, _ = rewritten(case("converted/fake_quantized"), tt.Simplify())
    assert on_micro("fake_quantized", rewritten(folded, tt.Activations("int8"))[0]) > 38


def test_learned_ranges_are_kept_whatever_the_samples():
    b = Builder()

    def faked(x, low, high, shape):
        return b.op(
            "FAKE_QUANT", [x], shape, table=options("FakeQuant", min=low, max=high, numBits=8)
        )

    x = faked(b.input((1, 16)), -4, 4, (1, 16))
    y = b.op("RELU", [b.dense(x, normal(8, 16) / 4)], (1, 8))
    model = b.finish(faked(y, 0, 5.1, (1, 8)))
    for calibration in (None, normal(16, 16) / 100):
        written, _ = rewritten(model, tt.Activations("int8", calibration))
        assert judges.parameters(judges.boundary(written)[1][0]) == (pytest.approx(0.02), -128)
        assert kept_db(model, written, normal(8, 1, 1, 16)) > 30


def variable(b, *shape):
    index = b.tensor(shape)
    b.graph.tensors[index].isVariable = True
    return index


def lstm(kind="UNIDIRECTIONAL_SEQUENCE_LSTM", *, coupled=False, peepholes=False, projected=False):
    b, seeds, width = Builder(), iter(range(99)), 6 if projected else 16
    shape = (2, 8) if kind == "LSTM" else (2, 12, 8)

    def gates(count, *sizes):
        return [b.constant(normal(*sizes, seed=next(seeds)) / 4) for _ in range(count)]

    def four(*sizes):
        return [-1, *gates(3, *sizes)] if coupled else gates(4, *sizes)

    inputs = [b.input(shape), *four(16, 8), *four(16, width)]
    inputs += (gates(3, 16) if peepholes else [-1] * 3) + four(16)
    inputs += gates(1, width, 16) + gates(1, width) if projected else [-1] * 2
    inputs += [variable(b, 2, width), variable(b, 2, 16), *[-1] * 4]
    table = options(
        "LSTM" if kind == "LSTM" else "UnidirectionalSequenceLSTM", fusedActivationFunction=TANH
    )
    return b.finish(b.op(kind, inputs, (*shape[:-1], width), table=table))


def svdf():
    b = Builder()
    weights = [b.constant(normal(*s) / 3) for s in ((16, 8), (16, 10), (8,))]
    table = options("SVDF", rank=2, fusedActivationFunction=RELU)
    return b.finish(
        b.op("SVDF", [b.input((2, 8)), *weights, variable(b, 2, 160)], (2, 8), table=table)
    )


def assert_integer_and_right(model, type_, target, least_db=25):
    (shape,) = [tensor.shape for tensor in judges.boundary(model)[0]]
    written, report = rewritten(model, tt.Activations(type_, normal(64, *shape)), target=target)
    assert report.complete and "FLOAT32" not in tensor_types(written)
    assert report.sqnr_db > least_db  # Over a stream, where the next is of single steps.
    for engine in ENGINES[target]:
        assert kept_db(model, written, normal(8, 1, *shape, seed=9), engine) > least_db


@pytest.mark.parametrize("kind", ["LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"])
@pytest.mark.parametrize("feature", ["plain", "coupled", "peepholes", "projected"])
def test_lstms_on_litert(kind, feature):
    assert_integer_and_right(
        lstm(kind, **({} if feature == "plain" else {feature: True})), "int8", "litert"
    )


@pytest.mark.parametrize("type_", ["int8", "int16"])
def test_an_lstm_on_micro(type_):
    assert_integer_and_right(lstm(), type_, "tflm")


@BOTH
def test_svdf(target):
    assert_integer_and_right(svdf(), "int8", target)


@BOTH
@pytest.mark.parametrize("type_", ["int8", "int16"])
def test_variables(type_, target):
    assert_integer_and_right(own_model("variables"), type_, target)


def test_a_trained_lstm_from_the_wild():
    model = public_model("micro/trained_lstm")
    digits = (normal(48, 1, 28, 28) > 0.8).astype(np.float32)
    written, report = rewritten(model, tt.Activations("int8", digits[:32]), target="tflm")
    assert report.complete and len(written) < model.stat().st_size / 2
    assert kept_db(model, written, digits[32:, None], "micro") > 15


def test_an_rnn_has_no_integer_kernel_but_gets_integer_weights():
    b = Builder()
    weights = [b.constant(normal(*s) / 8) for s in ((48, 32), (48, 48), (48,))]
    table = options("RNN", fusedActivationFunction=TANH)
    model = b.finish(
        b.op("RNN", [b.input((1, 32)), *weights, variable(b, 1, 48)], (1, 48), table=table)
    )
    written, report = rewritten(model, tt.Activations("int8", normal(16, 32)))
    assert "no runtime has an integer kernel" in said(report) and len(written) < len(model) / 2


def branching():
    """One layer if the first input is positive, and else another."""
    b = Builder()
    x = b.input((1, 8))
    indices = [b.constant(np.array(v, np.int32)) for v in ([0, 0], [1, 1])]
    first = b.op("SLICE", [x, *indices], (1, 1))
    test = b.op("GREATER", [first, b.constant(np.zeros(1, np.float32))], (1, 1), "bool")
    table = options("If", thenSubgraphIndex=1, elseSubgraphIndex=2)
    b.graph.outputs.append(b.op("IF", [test, x], (1, 4), table=table))
    for seed in (1, 2):
        b.subgraph()
        b.graph.outputs.append(b.dense(b.input((1, 8)), normal(4, 8, seed=seed) * seed))
    return b.finish()


@BOTH
def test_both_branches_are_quantized(target):
    signs = np.sign(normal(72, 1, 8))  # Rounding would send a value near 0 down the other branch.
    written, report = rewritten(branching(), tt.Activations("int8", signs[:64]), target=target)
    assert report.complete and "FLOAT32" not in tensor_types(written)
    for engine in ENGINES[target]:
        assert kept_db(branching(), written, signs[64:, None], engine) > 30


@BOTH
def test_a_branch_that_no_sample_took_stays_float(target):
    step = tt.Activations("int8", np.abs(normal(32, 8)) * [1, *[-3, 3] * 3, 1], keep_io=True)
    written, report = rewritten(branching(), step, target=target)
    assert "no sample took its branch" in said(report) and not report.complete
    x = np.abs(normal(1, 8)) / 4 * [-1, *[-1, 1] * 3, 1]
    assert outputs(written, [[x]], ENGINES[target][0])[0].any()


def test_weights_in_a_loop_are_fitted():
    model, unseen = case("converted/gru_loop"), data("converted/gru_loop.test")
    steps = [
        tt.Weights("int4", calibration=d) for d in (None, data("converted/gru_loop.calibration"))
    ]
    plain, fitted = (kept_db(model, rewritten(model, s)[0], samples(model, unseen)) for s in steps)
    assert fitted > plain + 1
