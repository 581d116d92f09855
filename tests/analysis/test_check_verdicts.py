"""On every real model and both targets, the verdict is what the runtime does."""

import numpy as np
import pytest

import tflite_types as tt
from probes.worker import ENGINES
from tests import judges
from tests.support import SHARED_MODELS, every_model, model_id, public_model

VALID_INPUTS = {
    # Whether these run depends on their data, and the judges' default inputs are not valid.
    "litert/simple_scatter_nd_op": lambda inputs: [np.zeros_like(inputs[0])],  # Indices in bounds.
    "litert/single_rsqrt_default_a16w8_recipe_quantized": lambda inputs: [np.abs(inputs[0])],
    "micro/transpose_conv0": lambda inputs: [np.array([1, 3, 12, 64]), inputs[1]],  # Output shape.
}
MISCOMPUTED = {
    # These run, and are rightly called broken: their kernels do not apply per-axis scales.
    **{
        f"litert/static_w8_a16_quantized_{name}_einsum": "litert"
        for name in ("attn_vec", "k", "q", "v")
    },
    "quantizer/mnist_quantized": "tflm",
    # Micro reads three indices from inputs that are stored with one element.
    "quantizer/single_slice": "tflm",
}
EXCEPTIONS = {
    ("quantizer/single_slice", "litert"): "its dynamic inputs must be resized before it can run",
}


def check(path, target):
    with tt.load(path) as model:
        return tt.check(model, target=judges.checked_as(target))


@every_model
@pytest.mark.parametrize("target", ENGINES)
def test_the_verdict_is_what_the_runtime_does(path, target):
    name, result = model_id(path), check(path, target)
    inputs = VALID_INPUTS[name](judges.random_inputs(path)) if name in VALID_INPUTS else None
    failure = judges.failure(path, target, inputs)
    if (name, target) in EXCEPTIONS:
        assert result.ok and failure, "no longer an exception"
    elif MISCOMPUTED.get(name) == target:
        assert not result.ok and not failure
    else:
        assert result.ok == (failure is None), (failure, result.findings)


def test_the_exceptions_are_under_two_percent():
    public_model("micro/person_detect")
    assert len(EXCEPTIONS) <= 0.02 * len(ENGINES) * len(SHARED_MODELS)


@pytest.mark.parametrize("name", [name for name in MISCOMPUTED if "einsum" in name])
@pytest.mark.parametrize("engine", ENGINES["litert"])
def test_per_axis_batch_matmul_gives_only_zeros(name, engine):
    path = public_model(name)
    tree = judges.read(path)
    graph = tree.subgraphs[0]
    weights = graph.tensors[graph.operators[1].inputs[1]]
    stored = tree.buffers[weights.buffer].data.view(np.int8).reshape(weights.shape)
    scales = weights.quantization.scale.astype(np.float64)
    step = judges.parameters(judges.boundary(path)[1][0])[0]
    inputs = [values / 4 for values in judges.random_inputs(path)]
    product = inputs[0].reshape(-1, len(stored)) @ stored
    actual = judges.run(path, inputs, engine)[0].reshape(product.shape)
    assert np.abs(actual - product * scales).max() > 50 * step
    assert not actual.any()


def test_per_axis_dequantize_is_wrong_on_tflite_micro():
    path = public_model("quantizer/mnist_quantized")
    expected = judges.run(path)
    assert judges.sqnr(expected, judges.run(path, engine="xnnpack")) > 80
    assert judges.sqnr(expected, judges.run(path, engine="micro")) < 20


def errors(name, target):
    return [f for f in check(public_model(name), target).findings if f.severity == "error"]


def test_a_float_model_with_int8_weights_is_explained_as_hybrid():
    found = errors("mlperf-tiny/kws_ref_model_float32", "tflm")
    assert {(f.code, f.remedy) for f in found} == {("hybrid", "--weights float32")}
    assert "CONV_2D is hybrid (dynamic-range)" in found[0].message


def test_the_uint8_mobilenet_is_explained_as_legacy():
    found = errors("support/mobilenet_v1_0.25_224_quant", "tflm")
    assert {(f.code, f.remedy) for f in found} == {("legacy-uint8", "--cast uint8:int8")}
    assert "CONV_2D is legacy uint8" in found[0].message


def test_person_detect_fails_on_litert_for_the_real_cause():
    assert errors("micro/person_detect", "tflm") == []
    (finding,) = errors("micro/person_detect", "litert")
    assert "quantized_dimension is 3, but its rank is 1" in finding.message
    assert "quantized_dimension" in judges.failure(public_model("micro/person_detect"), "litert")
