import numpy as np
import pytest

import tflite_types as tt
from benchmarks.accuracy import MODELS
from tests import judges
from tests.builder import Builder, normal, options
from tests.rewriting.helpers import boundary_types, rewritten, sqnr_between, tensor_types, without
from tests.rewriting.interface_judge import files
from tests.support import CLASSIFIER, SAMPLES, TESTDATA, own_model, public_model

IMAGES = np.load(SAMPLES)[:16]
ENGINES = ("builtin", "xnnpack", "micro")


def worst_sqnr(before, after, inputs, engines=ENGINES):
    expected = np.array(judges.run_many(before, inputs))
    return min(
        judges.sqnr([expected], [np.array(judges.run_many(after, inputs, e))]) for e in engines
    )


@pytest.mark.parametrize("type_", ["int8", "int16"])
@pytest.mark.parametrize("name", MODELS)
def test_public_models_become_fully_integer(name, type_):
    path, make = public_model(MODELS[name][0]), MODELS[name][1]
    samples = make(24, 0).reshape(24, *judges.boundary(path)[0][0].shape)
    data, report = rewritten(path, tt.Activations(type_, samples), target="tflm")
    assert report.complete and not tensor_types(data) & {"FLOAT32", "FLOAT16"}
    assert files(data) == files(path.read_bytes())
    assert all(tt.check(tt.load(data), target=t, require="integer").ok for t in ("litert", "tflm"))
    assert report.sqnr_db > 10
    assert min(sqnr_between(path, data, [samples[1]], engine) for engine in ENGINES) > 5


@pytest.mark.parametrize("source", ["float16", "dynamic", "int16", "sparse"])
def test_any_present_form_can_be_calibrated(source):
    path = own_model(f"classifier_{source}")
    data, _ = rewritten(path, tt.Activations("int8", IMAGES))
    assert judges.operator_names(data) == judges.operator_names(CLASSIFIER)
    assert worst_sqnr(path, data, IMAGES[:, None, None]) > 25
    assert rewritten(data, tt.Activations("int8", IMAGES))[0] == data


def test_int4_where_the_target_computes_it():
    data, report = rewritten(CLASSIFIER, tt.Activations("int16", IMAGES, weights="int4"))
    types = {
        op.name: op.inputs[1].type.name for op in tt.load(data).operators() if "CONV" in op.name
    }
    assert types == {"CONV_2D": "INT4", "DEPTHWISE_CONV_2D": "INT8"}
    assert any("DEPTHWISE_CONV_2D keeps int8" in skip.reason for skip in report.skipped)
    assert worst_sqnr(CLASSIFIER, data, IMAGES[:, None, None], ENGINES[:2]) > 15


def test_options_combine():
    step = tt.Activations(
        "int8", IMAGES, per_tensor=True, inputs="uint8", outputs="float32", skip="^dense$"
    )
    data, report = rewritten(CLASSIFIER, step, target="tflm")
    model = tt.load(data)
    assert boundary_types(data) == [["UINT8"], ["FLOAT32"]] and report.complete
    assert model.tensor("dense/weights").type.name == "FLOAT32"
    assert all(len(t.quantization.scale) == 1 for t in model.tensors() if t.quantization)
    assert worst_sqnr(CLASSIFIER, data, IMAGES[:, None, None]) > 25


def calibrated(data, type_="int8", engines=ENGINES):
    inputs = [judges.random_inputs(data, seed) for seed in range(16)]
    result, report = rewritten(data, tt.Activations(type_, inputs), target="tflm")
    assert report.complete
    return result, worst_sqnr(data, result, inputs, engines)


@pytest.mark.parametrize("type_", ["int8", "int16"])
def test_dead_channels_large_biases_and_dead_layers(type_):
    b, weights = Builder(), normal(8, 16)
    weights[0], weights[1] = 0, 1e-12
    x = b.input((1, 16))
    layer = options("FullyConnected")
    live = b.op(
        "FULLY_CONNECTED",
        [x, b.constant(weights), b.constant(np.full(8, 5, np.float32))],
        (1, 8),
        table=layer,
    )
    relu = options("FullyConnected", fusedActivationFunction=1)
    dead = b.op(
        "FULLY_CONNECTED",
        [x, b.constant(normal(8, 16)), b.constant(np.full(8, -99, np.float32))],
        (1, 8),
        table=relu,
    )
    assert (
        calibrated(b.finish(b.op("SUB", [live, dead], (1, 8), table=options("Sub"))), type_)[1] > 30
    )


@pytest.mark.parametrize("type_", ["int8", "int16"])
def test_constants_on_either_side_prelu_and_padding(type_):
    b = Builder()
    y = b.op(
        "SUB", [b.constant(normal(4)), b.input((1, 3, 3, 4))], (1, 3, 3, 4), table=options("Sub")
    )
    y = b.op("PRELU", [y, b.constant(normal(1, 1, 4, seed=1))], (1, 3, 3, 4))
    y = b.op("MAXIMUM", [y, b.constant(np.array(-1e30, np.float32))], (1, 3, 3, 4))
    paddings = b.constant(np.array([[0, 0], [1, 1], [0, 0], [0, 0]], np.int32))
    y = b.op("PADV2", [y, paddings, b.constant(np.array(4, np.float32))], (1, 5, 3, 4))
    assert calibrated(b.finish(y), type_)[1] > 35


def test_colliding_groups_are_requantized():
    b = Builder()
    x = b.input((1, 64))
    parts = [b.op("LOGISTIC", [x], (1, 64)), b.op("TANH", [x], (1, 64)), x]
    result, sqnr = calibrated(
        b.finish(b.op("CONCATENATION", parts, (3, 64), table=options("Concatenation")))
    )
    assert judges.operator_names(result).count("QUANTIZE") == 2 and sqnr > 35


@pytest.mark.parametrize("value", [-np.inf, -1e9])
def test_an_attention_mask_still_masks(value):
    b, mask = Builder(), np.triu(np.full((8, 8), value, np.float32), 1)
    y = b.op("ADD", [b.input((8, 8)), b.constant(mask)], (8, 8), table=options("Add"))
    assert (
        calibrated(b.finish(b.op("SOFTMAX", [y], (8, 8), table=options("Softmax", beta=1.0))))[1]
        > 30
    )


def test_a_signature_without_samples_stays_float_and_is_reported():
    data, report = rewritten(
        own_model("two_signatures"), tt.Activations("int8", {"x": normal(8, 64)})
    )
    types = {s.key: {t.type.name for _, t in s.inputs} for s in tt.load(data).signatures}
    assert types == {"encode": {"INT8"}, "compare": {"FLOAT32"}}
    assert not report.complete and "no sample" in report.skipped[0].reason


def test_outliers_move_into_the_weights_and_a_budget_widens_the_rest():
    path, samples = own_model("outliers"), np.load(TESTDATA / "outliers_samples.npy")
    unseen = samples[200:, None, None]
    bare = without("equalization", "error_feedback")
    plain, report = rewritten(path, tt.Activations("int8", samples[:200]), effort=bare)
    assert worst_sqnr(path, plain, unseen) < 6
    evened, report = rewritten(path, tt.Activations("int8", samples[:200]))
    assert worst_sqnr(path, evened, unseen) > 28 and not report.warnings
    rescued, report = rewritten(
        path, tt.Activations("int8", samples[:200], min_sqnr=25), effort=bare
    )
    assert report.sqnr_db >= 25 and worst_sqnr(path, rescued, unseen) > 23
    widened = {name for c in report.changes if c.code == "budget" for name in c.names}
    assert widened == {"dense3", "dense4"}
    with pytest.raises(tt.BudgetError, match=r"IO\('float32'\)"):
        rewritten(path, tt.Activations("int8", samples, min_sqnr=70))
