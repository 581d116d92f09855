"""What makes deep graphs quick to rewrite changes neither the file nor the report."""

import numpy as np
import pytest

import tflite_types as tt
from tests.builder import Builder, options
from tflite_types.rewriting.weights import building
from tflite_types.rewriting.weights.float_operators import FloatWeights

SIZES = (0, 1e-30, 2e-6, 5e-6, 1e-4, 1, 1, 1, 40, 500, 7e4, 1e38, np.inf, np.nan)


def layers(seed):
    """Of a few forms, with shared weights and buffers, and values at the limits of float16."""
    rng, b = np.random.default_rng(seed), Builder()
    x, weights = b.input((1, 8)), None

    def constant(*shape):
        return b.constant((rng.uniform(-1, 1, shape) * rng.choice(SIZES)).astype(np.float32))

    def in_the_buffer_of(other):
        twin = b.tensor((8, 8))
        b.graph.tensors[twin].buffer = b.graph.tensors[other].buffer
        return twin

    for _ in range(40):
        if not weights or rng.random() < 0.7:
            weights = constant(8, 8)
        elif rng.random() < 0.5:
            weights = in_the_buffer_of(weights)
        inputs = [x, weights, *[constant(8)] * int(rng.integers(2))]
        x = b.op("FULLY_CONNECTED", inputs, (1, 8), table=options("FullyConnected"))
        if rng.random() < 0.3:
            x = b.op("ADD", [x, constant(*(1, 8)[rng.integers(3) :])], (1, 8), table=options("Add"))
    return tt.load(b.finish(x))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("type_", ["float16", "bfloat16"])
def test_the_result_is_that_of_the_long_way(monkeypatch, seed, type_):
    def rewritten():
        model, report = tt.rewrite(layers(seed), tt.Weights(type_, min_elements=seed % 2 * 16))
        return tt.to_bytes(model), report

    def recorded(*arguments):
        taken.append(replace_small(*arguments))
        return taken[-1]

    taken, replace_small = [], FloatWeights.replace_small
    monkeypatch.setattr(FloatWeights, "replace_small", recorded)
    quick = rewritten()
    assert len(taken) > 30 and set(taken) == {True, False}
    monkeypatch.setattr(FloatWeights, "outline", lambda *_: None)
    monkeypatch.setattr(building, "ordinary_in", lambda *_: None)
    assert rewritten() == quick
