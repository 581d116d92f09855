"""Keeping some operators in int16 or float, so that the outputs reach a budget."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tflite_types.advice import Step
from tflite_types.dtypes.table import TensorType, label
from tflite_types.errors import BudgetError
from tflite_types.graph.operator import Operator
from tflite_types.io.layout import file_size
from tflite_types.rewriting.calibration import budget
from tflite_types.rewriting.calibration.setting import Setting, Types
from tflite_types.rewriting.calibration.trials import Trials
from tflite_types.rewriting.context import Context


def within_budget(trials: Trials, setting: Setting, min_sqnr: float, plain_db: float) -> Setting:
    base, goal = setting.types, setting.goal
    between = {
        op: TensorType.INT16
        for op in base
        if base[op] == TensorType.INT16 or trials.can_be_int16(op, goal)
    }

    def score(types: Types) -> float:
        return trials.score(replace(setting, types=types))

    def alone(group: Sequence[Operator]) -> float:
        chosen = replace(setting, types={op: base[op] for op in group})
        return trials.judge.scorer.roughly(chosen.for_reference(trials.context).model)

    search = budget.Search(
        base, between if goal.activations == TensorType.INT8 else {}, score, min_sqnr
    )
    types = search.run(lambda: budget.by_harm(list(base), alone))
    if not types:
        widening = f", or widen the inputs and outputs with {Step('IO', 'float32')}"
        raise BudgetError(
            f"the budget of {min_sqnr:g} dB cannot be met with any layer quantized. "
            f"All of them give {plain_db:.1f} dB and none {search.score({}):.1f} dB."
            f" Lower the budget{widening if search.score({}) < min_sqnr else ''}."
            + "".join(f" {warning}" for warning in trials.context.journal.warnings)
        )
    chosen = replace(setting, types=types)
    if types != base:
        _note_budget(trials.context, setting, chosen, plain_db)
    return chosen


def _note_budget(context: Context, plain: Setting, chosen: Setting, plain_db: float) -> None:
    journal = context.journal
    for op, asked in plain.types.items():
        if (type_ := chosen.types.get(op, TensorType.FLOAT32)) != asked:
            message = f"{op.name} kept in {label(type_)} for the budget"
            journal.change("budget", message, op.label)
    cost = file_size(chosen.trial(context).model) - file_size(plain.trial(context).model)
    message = (
        f"the budget costs {cost:,} bytes over plain {label(plain.goal.activations)}, "
        f"which gives {plain_db:.1f} dB"
    )
    journal.change("budget-cost", message, None)
