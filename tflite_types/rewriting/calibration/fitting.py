"""Fitting the weights of integer operators to the samples."""

from __future__ import annotations

from dataclasses import replace

from tflite_types.dtypes.table import TensorType
from tflite_types.ops import operands
from tflite_types.ops.definition import Role
from tflite_types.rewriting.calibration.refining import NOISE_DB
from tflite_types.rewriting.calibration.setting import Setting
from tflite_types.rewriting.calibration.trials import Trials
from tflite_types.rewriting.calibration.widening import within_budget
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.quantizers.from_samples import FromSamples
from tflite_types.samples.feeds import feeds

_LARGE_IMAGE = 700
"""In pixels. From a few samples, only the layers that see such images can be fitted well."""


def fitted_within_budget(trials: Trials, unfitted: Setting, unfitted_db: float) -> Setting:
    """With a fit, a budget or both, as the goal says."""
    setting, min_sqnr = _fitted(trials, unfitted, unfitted_db, chained=True), unfitted.goal.min_sqnr
    if min_sqnr is not None:
        trials.judge.warn_if_none_held_back()
        if (plain_db := trials.score(setting)) < min_sqnr:
            # A layer must not make up for the errors of one that may yet be widened.
            setting = _fitted(trials, unfitted, unfitted_db, chained=False)
            setting = within_budget(trials, setting, min_sqnr, plain_db)
    _note_fitted(trials.context, setting)
    return setting


def _fitted(trials: Trials, setting: Setting, unfitted_db: float, *, chained: bool) -> Setting:
    """The setting as it came, if the fit does worse than `unfitted_db`."""
    context, judge, goal = trials.context, trials.judge, setting.goal
    if goal.tuning.fit_weights is False:
        return setting
    model = context.resources.enter_context(context.model.copy())
    thorough = bool(goal.tuning.fit_weights) or goal.activations == TensorType.INT16
    numbers = judge.calibrating() if thorough else judge.a_few_calibrating()
    least_rows = 0 if thorough else 1 if judge.is_small() else _LARGE_IMAGE
    inputs = feeds(judge.session, model, judge.samples, numbers)
    quantizer = FromSamples(
        judge.session, judge.engine, inputs, chained=chained, least_rows=least_rows
    )
    weights = goal.weights._replace(quantizer=quantizer)
    fitted = replace(setting, goal=goal._replace(weights=weights))
    trial = fitted.for_reference(context)
    if not quantizer.fitted:
        return setting
    if goal.tuning.guarded:
        same_weights = goal.weights.type == TensorType.INT8 and not goal.overrides
        before = unfitted_db if same_weights else trials.quick_score(setting)
        if judge.scorer.on_reference(trial).sqnr_db + NOISE_DB < before:
            return setting
    return fitted


def _note_fitted(context: Context, setting: Setting) -> None:
    quantizer = setting.goal.weights.quantizer
    for weight in filter(None, (operands.first(op, Role.WEIGHT) for op in setting.types)):
        if isinstance(quantizer, FromSamples) and weight.data in quantizer.fitted:
            context.journal.change("fit", "weights fitted to the samples", weight.name)
