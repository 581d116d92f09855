"""Operators that repeat an earlier one are judged once, and that changes no finding."""

import numpy as np
import pytest

import tflite_types as tt
from tests.builder import Builder, normal, options
from tests.support import SHARED, TESTDATA
from tflite_types.dtypes.quantization import Quantization
from tflite_types.graph.tensor import constant_of
from tflite_types.ops.patterns import likeness
from tflite_types.ops.shapes import inference

LAYERS, ODD = 6, 3


def chain():
    """Dense layers with decoded weights, all alike but for the first and the last."""
    b = Builder()
    x = b.input((1, 8))
    for seed in range(LAYERS):
        half = b.constant(normal(8, 8, seed=seed).astype(np.float16))
        inputs = [x, b.op("DEQUANTIZE", [half], (8, 8)), b.constant(normal(8, seed=seed))]
        x = b.op("FULLY_CONNECTED", inputs, (1, 8), table=options("FullyConnected"))
    return tt.load(b.finish(x))


def test_all_but_the_ends_of_a_chain_repeat():
    model = chain()
    operators = list(model.operators())
    repeats = likeness.repeats(model.subgraphs[0])
    found = {operators.index(a): operators.index(b) for a, b in repeats.items()}
    assert found == {2: 0, 4: 0, 6: 0, 8: 0, 10: 0, 5: 3, 7: 3, 9: 3}


FAULTS = {
    "a stale shape": lambda decoder, layer: setattr(layer.outputs[0], "shape", (2, 8)),
    "another type": lambda decoder, layer: object.__setattr__(
        layer.inputs[2], "type", tt.TensorType.INT32
    ),
    "a missing input": lambda decoder, layer: setattr(layer, "inputs", layer.inputs[:1]),
    "weights of another type": lambda decoder, layer: object.__setattr__(
        decoder.inputs[0], "type", tt.TensorType.BFLOAT16
    ),
    "other options": lambda decoder, layer: setattr(
        layer, "options", layer.options.replace(fused_activation_function=4)
    ),
}


def one_by_one(monkeypatch, model, target):
    with monkeypatch.context() as patch:
        patch.setattr(inference, "repeats", lambda graph: {})
        return tt.check(model, target=target)


@pytest.mark.parametrize("fault", FAULTS)
def test_one_odd_layer_among_alike_ones_is_noticed(fault, monkeypatch):
    sound, model, targets = chain(), chain(), ("litert", "tflm")
    FAULTS[fault](*list(model.operators())[2 * ODD : 2 * ODD + 2])
    found = [tt.check(model, target=target) for target in targets]
    assert found == [one_by_one(monkeypatch, model, target) for target in targets]
    assert found != [tt.check(sound, target=target) for target in targets]


def test_findings_on_real_models_are_those_of_judging_each_operator(monkeypatch):
    paths = [*TESTDATA.glob("*.tflite"), *SHARED.glob("models/mediapipe/*.tflite")]
    for path in paths:
        with tt.load(path) as model:
            for target in ("litert", "tflm") if likeness.repeats(model.subgraphs[0]) else ():
                assert tt.check(model, target=target) == one_by_one(monkeypatch, model, target), (
                    path
                )


def int8_chain():
    """Dense layers that differ in their weights, their biases and the per-axis scales of both."""
    model = chain()
    graph, int8, half = model.subgraphs[0], tt.TensorType.INT8, Quantization.of(0.5)
    layers = [op for op in graph.operators if op.name == "FULLY_CONNECTED"]
    for number, op in enumerate(layers, 1):
        scales = np.linspace(0.01, 0.02, 8) * number
        weights = constant_of("weights", int8, np.full((8, 8), number, np.int8))
        bias = constant_of("bias", tt.TensorType.INT32, np.full(8, number, np.int32))
        weights.quantization, bias.quantization = (
            Quantization.of(scales),
            Quantization.of(scales / 2),
        )
        graph.update(op, inputs=[op.inputs[0], graph.add(weights), graph.add(bias)])
        for tensor in op.inputs[0], op.outputs[0]:
            graph.update(tensor, type=int8, quantization=half)
    graph.prune(lambda op: True)
    return tt.load(tt.to_bytes(model))


def repeated_layers(model):
    return [*map(list(model.operators()).index, likeness.repeats(model.subgraphs[0]))]


def test_integer_layers_repeat_unless_an_activation_has_another_scale():
    model = int8_chain()
    assert tt.check(model).ok and repeated_layers(model) == [2, 3, 4]
    model.subgraphs[0].operators[ODD].outputs[0].quantization = Quantization.of(0.25)
    assert repeated_layers(model) == [2]


@pytest.mark.parametrize("target", ["litert", "tflm"])
def test_a_wrong_bias_scale_is_noticed_in_a_layer_that_repeats(target):
    model = int8_chain()
    bias = model.subgraphs[0].operators[ODD].inputs[2]
    bias.quantization = Quantization.of(bias.quantization.scale * 100)
    assert ODD in repeated_layers(model)
    errors = [f for f in tt.check(model, target=target).findings if f.severity == "error"]
    assert [(f.code, f.locations) for f in errors] == [
        ("bias-scale", [f"subgraph 0, operator {ODD} (FULLY_CONNECTED)"])
    ]


def test_constants_other_than_weights_count_by_their_values():
    b = Builder()
    x = b.input((4, 4))
    for order in [1, 0], [1, 0], [1, 0], [0, 1], [1, 0]:
        x = b.op("TRANSPOSE", [x, b.constant(np.array(order, np.int32))], (4, 4))
    assert repeated_layers(tt.load(b.finish(x))) == [2]


def test_hybrid_layers_never_repeat():
    hybrid, _ = tt.rewrite(chain(), tt.Weights("int8", min_elements=0))
    assert len(list(hybrid.operators())) == LAYERS and repeated_layers(hybrid) == []
