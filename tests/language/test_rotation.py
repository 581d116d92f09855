"""Rotating the residual stream changes no result, and helps where one channel stands out."""

from types import SimpleNamespace

import numpy as np
import pytest

import tflite_types as tt
from tests.language.support import (
    CHAT,
    MAIN,
    OTHER_TEXT,
    TEXT,
    both_layouts,
    in_litert_lm,
    original_in_litert_lm,
)
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.effort import EFFORTS
from tflite_types.rewriting.quantization.plan import Plan
from tflite_types.rewriting.quantization.refinements import rotation
from tflite_types.rewriting.selection import EVERYTHING
from tflite_types.rewriting.weight_request import Request
from tflite_types.targets import REFERENCE

ON_TEXT = SimpleNamespace(calibration=SimpleNamespace(samples=SimpleNamespace(are_passages=True)))


def rotated(model):
    """None if it has no stream that can be rotated."""
    context = Context(model.copy(), REFERENCE)
    plan = rotation.propose(context, Plan(Request(tt.TensorType.INT4, EVERYTHING)), ON_TEXT)
    return plan and context.model


@pytest.mark.parametrize("width", [1, 7, 64, 96, 576, 2048])
def test_a_rotation_keeps_lengths_and_spreads_each_channel(width):
    matrix = rotation.Rotation(width)(np.eye(width, dtype="f"))
    assert np.allclose(matrix @ matrix.T, np.eye(width), atol=1e-5)
    assert np.abs(matrix).max() <= np.sqrt(2 / width) + 1e-6


@both_layouts
def test_in_float_it_changes_nothing_but_the_weights(path, tmp_path):
    with tt.load(path, member=MAIN) as model:
        result = rotated(model)
        tt.save(result, out := tmp_path / "out.litertlm")
        found = tt.compare(model, result, data=OTHER_TEXT)
    assert min(each.sqnr_db for each in found.outputs) > 90
    assert sum(each.kind == "weights" for each in found.differences) > 20
    assert out.stat().st_size < 1.05 * path.stat().st_size  # The signatures still share them.
    expected = original_in_litert_lm(path).perplexity
    assert in_litert_lm(out).perplexity == pytest.approx(expected, rel=1e-4)


def test_a_stream_that_is_not_only_added_to_is_left():
    with tt.load(CHAT) as model:
        sums = [op for op in model.operators() if op.name == "ADD"]
        op = next(op for op in sums if op.outputs[0].shape[-1:] == (64,))
        op.options = op.options.replace(fused_activation_function=1)
        assert rotated(model) is None


def test_it_is_kept_where_a_gain_makes_one_channel_stand_out():
    with tt.load(CHAT) as model:
        factors = np.where(np.arange(64) % 16, 1, 40).astype("f")
        scalings = [op for op in model.operators() if op.name == "MUL" and op.inputs[1].constant]
        for norm in (op for op in scalings if op.inputs[1].size == 64):
            readers = [op.inputs[1] for op in norm.outputs[0].consumers]
            if readers[0].shape[0] != 384:  # The head is the table too.
                for tensor, by in [(norm.inputs[1], factors), *((w, 1 / factors) for w in readers)]:
                    tensor.assign(tensor.numpy() * by)
        losses = []
        for stage in (("error_feedback", "rotation"), ("error_feedback",)):
            effort = EFFORTS["fast"]._replace(stages=(stage,))
            step = tt.Weights("int4", calibration=TEXT)
            result, _ = tt.rewrite(model, step, effort=effort, verify=False)
            losses.append(tt.compare(model, result, data=OTHER_TEXT).token_logits[0].kl_divergence)
    assert losses[0] < losses[1] / 4
