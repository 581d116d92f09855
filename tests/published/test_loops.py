"""Recurrent layers as Keras writes them, and state."""

import numpy as np
import pytest

import tflite_types as tt
from tests import judges
from tests.builder import normal
from tests.published.cases import as_inputs, case, samples_of
from tests.rewriting.helpers import by_default
from tests.support import cli, cli_json

SEQUENCE = "loop_sequence_output"


def test_equal_calibrations_of_a_loop_give_equal_and_good_files():
    samples = samples_of(SEQUENCE)
    (result,) = {by_default(case(SEQUENCE), tt.Activations("int8", samples))[0] for _ in range(3)}
    scale, _ = judges.parameters(judges.boundary(result)[0][0])
    assert scale == pytest.approx(np.ptp(samples) / 255, rel=0.3)
    inputs = as_inputs(samples[:8], (1, 50, 6))
    outputs = (np.array(judges.run_many(model, inputs)) for model in (case(SEQUENCE), result))
    assert judges.sqnr(*([each] for each in outputs)) > 20


def test_a_loop_that_fills_its_state_is_fixed_for_micro():
    assert not tt.check(tt.load(case(SEQUENCE)), target="tflm")
    fixed, _ = by_default(case(SEQUENCE), tt.Fix(), target="tflm")
    assert judges.sqnr(judges.run(case(SEQUENCE)), judges.run(fixed, engine="micro")) > 100


def rnn_in_numpy(path, steps):
    with tt.load(path) as model:
        layers = [op for op in model.operators() if op.name == "FULLY_CONNECTED"]
        weights = [[t.dequantize() if t else 0 for t in [*op.inputs, None][1:3]] for op in layers]
    (inward, bias), (recurrent, other) = sorted(weights, key=lambda each: each[0].shape[1])
    states = [np.zeros((1, 4))]
    for step in steps:
        states.append(np.tanh(step @ inward.T + bias + states[-1] @ recurrent.T + other))
    return np.stack(states[1:])


@pytest.mark.parametrize(
    ("target", "engine"), [("litert", "builtin"), ("litert", "xnnpack"), ("tflm", "micro")]
)
def test_flex_tensor_lists_become_builtin_operators(target, engine):
    path, steps = case("loop_flex_tensor_lists"), normal(6, 1, 2)
    fixed, _ = by_default(path, tt.Fix(), target=target)
    assert judges.sqnr([rnn_in_numpy(path, steps)], judges.run(fixed, [steps], engine)) > 100


@pytest.mark.parametrize("target", ["litert", "tflm"])
def test_a_variable_that_nothing_assigns_is_an_error(target):
    found = tt.check(tt.load(case("variable_never_assigned")), target=target)
    assert "unassigned-variable" in {
        finding.code for finding in found.findings if finding.severity == "error"
    }


def test_inspect_says_that_a_model_keeps_state():
    assert cli_json("inspect", case("state_between_runs"))["state"]
    assert "state" in cli("inspect", case("state_between_runs")).stdout.split("\n", 1)[1].lower()
    assert not cli_json("inspect", case(SEQUENCE))["state"]
