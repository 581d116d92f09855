"""Each refinement gains on a model that needs it, and the efforts choose among them by measure."""

import io
from dataclasses import replace

import numpy as np
import pytest

import tflite_types as tt
from tests.builder import Builder, normal, options
from tests.rewriting.helpers import rewritten
from tests.support import CLASSIFIER, SAMPLES, cli
from tests.verifying.support import kept_db
from tflite_types.io.layout import FileLayout
from tflite_types.rewriting.calibration import Calibration
from tflite_types.rewriting.effort import Effort
from tflite_types.rewriting.quantization.refinements import REFINEMENTS
from tflite_types.rewriting.quantization.refinements.base import Refinement
from tflite_types.rewriting.quantization.statistics import Observed
from tflite_types.samples.samples import spread


def only(*names):
    return Effort(stages=[(name,) for name in names])


def layer(weights, rows=1):
    b, (outputs, inputs) = Builder(), weights.shape
    operands = [b.input((rows, inputs)), b.constant(weights), b.constant(0 * normal(outputs))]
    return b.finish(
        b.op("FULLY_CONNECTED", operands, (rows, outputs), table=options("FullyConnected"))
    )


def gain_db(model, activations, make, effort):
    """Over min/max, on inputs that calibration did not see."""
    step, unseen = tt.Activations(activations, make(48, 0), keep_io=True), make(32, 1)[:, None]
    plain, refined = (rewritten(model, step, effort=each)[0] for each in (only(), effort))
    return kept_db(model, refined, unseen) - kept_db(model, plain, unseen)


def test_bias_correction_takes_out_the_mean_error():
    """With inputs far from 0, nearly all of the weights' error is the same for every sample."""

    def make(count, seed):
        return 10 + normal(count, 1, 64, seed=seed)

    assert gain_db(layer(normal(32, 64)), "int16", make, only("bias_correction")) > 15


def test_clipping_gives_up_rare_extremes():
    def make(count, seed):
        return np.random.default_rng(seed).laplace(size=(count, 256, 64)).astype(np.float32)

    assert gain_db(layer(normal(64, 64), 256), "int8", make, only("clipping")) > 0.3


def test_error_feedback_uses_what_the_inputs_have_in_common():
    def make(count, seed):
        return normal(count, 16, 4, seed=seed) @ normal(4, 64)

    assert gain_db(layer(normal(32, 64), 16), "int16", make, only("error_feedback")) > 10


def with_inputs_in(low, high):
    """A refinement that sets the range of the model's input, and says so."""

    def propose(context, plan, observer):
        (tensor,) = context.model.inputs
        context.journal.change("input-range", f"input from {low} to {high}", tensor.name)
        return replace(plan, statistics={**plan.statistics, tensor: Observed(low, high)})

    return Refinement(propose)


def test_a_new_refinement_is_kept_if_it_measures_better_and_else_undone(monkeypatch):
    """The first feature is large and has no weights, so a range that ignores it is better."""
    weights, samples = normal(32, 64), normal(32, 1, 64)
    weights[:, 0], samples[:, 0, 0] = 0, 12 * samples[:, 0, 0]
    monkeypatch.setitem(REFINEMENTS, "narrow", with_inputs_in(-4, 4))
    monkeypatch.setitem(REFINEMENTS, "wide", with_inputs_in(-400, 400))
    model, step = tt.load(layer(weights)), tt.Activations("int8", samples, inputs="int8")
    for order in (["narrow", "wide"], ["wide", "narrow"]):
        result, report = tt.rewrite(model, step, effort=only(*order), verify=False)
        assert result.inputs[0].quantization.scale[0] == pytest.approx(8 / 255, rel=0.01)
        said = [change.message for change in report.changes if change.code == "input-range"]
        assert said == ["input from -4 to 4"]


@pytest.mark.parametrize("effort", ["fast", "normal", "best"])
def test_naming_the_default_weights_changes_nothing(effort, tmp_path):
    plain, named = (
        rewritten(CLASSIFIER, tt.Activations("int8", SAMPLES, **how), effort=effort)[0]
        for how in ({}, {"weights": "int8"})
    )
    flags = "--activations", "int8", "--calibration", SAMPLES, "--effort", effort
    cli("rewrite", CLASSIFIER, "-o", tmp_path / "m", *flags)
    assert plain == named == (tmp_path / "m").read_bytes()


def test_an_unknown_effort_is_refused():
    with pytest.raises(tt.UsageError, match="fast, normal, best"):
        rewritten(CLASSIFIER, effort="hard")


def test_the_last_score_is_of_the_very_bytes_that_are_saved(monkeypatch):
    written, write = [], FileLayout.write

    def recording(layout, file):
        write(layout, file)
        written.append(layout)

    monkeypatch.setattr(FileLayout, "write", recording)
    result, _ = tt.rewrite(tt.load(CLASSIFIER), tt.Activations("int8", np.load(SAMPLES)[:8]))
    write(written[-1], scored := io.BytesIO())
    assert scored.getvalue() == tt.to_bytes(result)


@pytest.mark.parametrize("min_sqnr", [None, 10])
@pytest.mark.parametrize("count", [1, 3, 4, 11, 12, 13, 50, 301])
def test_held_back_samples_are_neither_fitted_to_nor_compared_on(count, min_sqnr):
    with Calibration(
        tt.load(CLASSIFIER), normal(count, 16, 16, 3), Effort(), min_sqnr, None
    ) as split:
        assert set(split.held_back).isdisjoint(split.for_fitting + split.for_comparing)
        assert sorted(split.held_back + split.for_fitting) == list(range(count))
        assert split.for_scoring and split.for_comparing and len(split.held_back) <= count / 4
        assert set(split.for_ranges).isdisjoint(split.held_back) or min_sqnr is None


@pytest.mark.parametrize("classes", [2, 4])
def test_picked_samples_meet_every_class_of_those_that_take_turns(classes):
    assert {number % classes for number in spread(range(64), 16)} == set(range(classes))


@pytest.mark.parametrize(
    ("step", "how", "count", "kind"),
    [
        (tt.Activations, {}, 16, "4 held-back"),
        (tt.Activations, {"min_sqnr": 5}, 8, "2 held-back"),
        (tt.Activations, {"min_sqnr": 5}, 3, "3 calibration"),
        (tt.Weights, {"min_elements": 0}, 16, "4 held-back"),
        (tt.Weights, {"min_elements": 0}, 3, "3 calibration"),
    ],
)
def test_the_report_says_whether_the_score_is_on_unseen_samples(step, how, count, kind):
    samples = np.load(SAMPLES)[:count]
    _, report = tt.rewrite(tt.load(CLASSIFIER), step("int8", calibration=samples, **how))
    [message] = (change.message for change in report.changes if change.code == "calibrate")
    assert f"on {kind} samples" in message


def test_a_later_cut_leaves_the_score_to_the_model_that_took_the_samples():
    step, model = tt.Activations("int8", SAMPLES), tt.load(CLASSIFIER)
    inner = list(model.operators())[1].outputs[0].name
    _, report = tt.rewrite(model, step, tt.Cut(input_tensors=[inner]))
    assert report.sqnr_db == tt.rewrite(model, step)[1].sqnr_db


def test_a_budget_widens_int4_weights_before_their_activations():
    def calibrated(weights, **how):
        step = tt.Activations("int8", SAMPLES, weights=weights, keep_io=True, **how)
        return tt.rewrite(tt.load(CLASSIFIER), step, effort=only(), verify=False)

    narrow_db, wide_db = (calibrated(weights)[1].sqnr_db for weights in ("int4", "int8"))
    result, report = calibrated("int4", min_sqnr=(narrow_db + wide_db) / 2)
    assert report.sqnr_db >= (narrow_db + wide_db) / 2 > narrow_db + 1
    assert tt.inspect(result).scheme == "int8"
    assert {"INT4", "INT8"} <= tt.inspect(result).bytes_by_type.keys()
