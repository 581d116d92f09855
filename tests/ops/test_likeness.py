"""Operators that repeat an earlier one are judged once, and that changes no finding."""

import numpy as np
import pytest

import tflite_types as tt
from tests.builder import Builder, normal, options
from tests.support import SHARED, TESTDATA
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
    "another type": lambda decoder, layer: setattr(layer.inputs[2], "type", tt.TensorType.INT32),
    "a missing input": lambda decoder, layer: setattr(layer, "inputs", layer.inputs[:1]),
    "weights of another type": lambda decoder, layer: setattr(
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
