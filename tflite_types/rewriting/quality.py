"""Scoring the result of a rewrite on its calibration samples, and holding it to their budget."""

from __future__ import annotations

import math

from tflite_types.advice import Step, option
from tflite_types.checking.examining import examine
from tflite_types.checking.findings import Findings
from tflite_types.dtypes.table import TensorType
from tflite_types.errors import BudgetError
from tflite_types.evaluation.evaluator import Evaluation
from tflite_types.evaluation.meters.parts import standing
from tflite_types.io.layout import FileLayout
from tflite_types.ops import operands
from tflite_types.rewriting.calibration import Calibration
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.scoring import score_on_litert, score_on_target
from tflite_types.rewriting.selection import EVERYTHING
from tflite_types.rewriting.weight_request import Request
from tflite_types.rewriting.weights.store import store_weights
from tflite_types.targets.modes.table import MIN_ELEMENTS

_LOW_DB = 15.0

_WORTH_ADVISING_DB = 6.0
"""What another mode has to gain for the report to name it."""


def score_result(
    context: Context, calibration: Calibration, found: Findings, layout: FileLayout
) -> None:
    """`found` and `layout` are those of the final model."""
    journal, min_sqnr, numbers = context.journal, calibration.min_sqnr, calibration.for_scoring
    if not (any(context.model.graph_revision) and (calibration.summary or min_sqnr is not None)):
        return
    if calibration.result:
        score = score_on_target(calibration, examine(calibration.result, context.target), numbers)
    else:
        score = score_on_target(calibration, found, numbers, layout)
    journal.sqnr_db = score.sqnr_db if math.isfinite(score.sqnr_db) else None
    if score.worst and min_sqnr is not None and not score.worst.within(min_sqnr):
        raise BudgetError(
            f"the budget of {min_sqnr:g} dB cannot be met: with the other changes asked for, "
            f"{standing(score.worst)} on {score.worst.engine}. Lower it, or leave those out."
        )
    if calibration.summary is None:
        return
    journal.change("calibrate", _summary(calibration, score), None)
    for gap in score.gaps:
        journal.warn(f"The SQNR was not measured on {gap}.")
    if score.worst and score.sqnr_db < _LOW_DB and min_sqnr is None:
        journal.warn(
            f"The outputs keep only {score.sqnr_db:.1f} dB SQNR, which may ruin the model "
            f"({standing(score.worst)} on {score.worst.engine}). "
            + _advice(context, calibration, score.sqnr_db)
        )


def _summary(calibration: Calibration, score: Evaluation) -> str:
    kind = "held-back" if calibration.held_back else "calibration"
    part = score.worst and score.worst.worst_part
    return (
        f"{calibration.summary}; "
        f"output SQNR {score.sqnr_db:.1f} dB{f' in the worst part, {part},' if part else ''} "
        f"on {len(calibration.for_scoring)} {kind} samples, on {' and '.join(score.engines)}"
    )


def _advice(context: Context, calibration: Calibration, sqnr_db: float) -> str:
    """Name what does better than a poor result, measured where that is simple."""
    if calibration.activations is None:
        return f"{option('min_sqnr', 20)} keeps the most sensitive weights wider."
    ways = [f"{option('min_sqnr', 30)} keeps the most sensitive layers wider."]
    with calibration.evaluator.original.copy() as copy:
        request = Request(TensorType.INT8, EVERYTHING, min_elements=MIN_ELEMENTS)
        store_weights(Context(copy, context.target), request)
        if any(copy.graph_revision) and any(map(operands.is_hybrid, copy.operators())):
            hybrid_db = score_on_litert(calibration, copy, calibration.for_scoring).sqnr_db
            if hybrid_db >= sqnr_db + _WORTH_ADVISING_DB:
                ways.append(f"{Step('Weights', 'int8')} alone keeps {hybrid_db:.1f} dB.")
    if calibration.activations == TensorType.INT8:
        ways.append(f"{Step('Activations', 'int16')} has the same size and finer steps.")
    return " ".join(ways)
