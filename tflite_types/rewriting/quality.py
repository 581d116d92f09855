"""Scoring the result of a rewrite on its calibration samples, and holding it to their budget."""

from __future__ import annotations

import math

from tflite_types.checking.examining import examine
from tflite_types.checking.findings import Findings
from tflite_types.errors import BudgetError
from tflite_types.evaluation.evaluator import Evaluation
from tflite_types.evaluation.meters.parts import standing
from tflite_types.io.layout import FileLayout
from tflite_types.rewriting.calibration import Calibration
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.scoring import score_on_target


def score_result(
    context: Context, calibration: Calibration, found: Findings, layout: FileLayout
) -> None:
    """`found` and `layout` are those of the final model."""
    journal, min_sqnr, numbers = context.journal, calibration.min_sqnr, calibration.for_scoring
    if not (any(context.model.graph_revision) and (calibration.summary or min_sqnr is not None)):
        return
    if calibration.samples.made_up:
        return
    if calibration.result:
        score = score_on_target(calibration, examine(calibration.result, context.target), numbers)
    else:
        score = calibration.score = score_on_target(calibration, found, numbers, layout)
    journal.sqnr_db = score.sqnr_db if math.isfinite(score.sqnr_db) else None
    if score.worst and min_sqnr is not None and not score.worst.within(min_sqnr):
        raise BudgetError(
            f"the budget of {min_sqnr:g} dB cannot be met: with the other changes asked for, "
            f"{standing(score.worst)} on {score.worst.engine}. Lower it, or leave those out."
        )
    if calibration.summary:
        journal.change("calibrate", _summary(calibration, score), None)


def _summary(calibration: Calibration, score: Evaluation) -> str:
    kind = "held-back " if calibration.held_back else "calibration "
    part = score.worst and score.worst.worst_part
    return (
        f"{calibration.summary}; "
        f"output SQNR {score.sqnr_db:.1f} dB{f' in the worst part, {part},' if part else ''} "
        f"on {score.extent(len(calibration.for_scoring), kind)}, on {' and '.join(score.engines)}"
    )
