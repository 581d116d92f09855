"""Widening some layers of a plan until it meets a budget, and reporting what that cost."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tflite_types.advice import Step
from tflite_types.dtypes.table import TensorType, label
from tflite_types.errors import BudgetError
from tflite_types.io.layout import file_size
from tflite_types.ops import operands
from tflite_types.rewriting.calibration import Calibration
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.quantization.apply import apply, try_plan
from tflite_types.rewriting.quantization.plan import Layer, Plan
from tflite_types.rewriting.quantization.search import Levels, Search
from tflite_types.rewriting.quantizers.from_samples import FromSamples
from tflite_types.rewriting.scoring import score_on_target, with_replacements
from tflite_types.rewriting.weight_request import NARROW_WEIGHTS
from tflite_types.rewriting.weights.naming import readings
from tflite_types.targets.modes.measured import MeasuredSupport
from tflite_types.targets.modes.table import INT16

_T = TensorType


def within_budget(context: Context, calibration: Calibration, plan: Plan, min_sqnr: float) -> Plan:
    """Return a plan that keeps `min_sqnr` dB on the target, or raise BudgetError."""

    def score(plan: Plan) -> float:
        with context.trial():
            apply(context, plan)
            found = with_replacements(context.model, context.target)
            sqnr_db = score_on_target(calibration, found, calibration.for_scoring).sqnr_db
            if sqnr_db < min_sqnr or not calibration.held_back:
                return sqnr_db
            # Of many plans, some meet the budget on the few held-back samples by luck.
            return min(
                sqnr_db, score_on_target(calibration, found, calibration.for_comparing).sqnr_db
            )

    def mixed(levels: Levels[Layer]) -> Plan:
        result = plan
        for level, source in enumerate(ladder):
            result = result.taking([layer for layer in layers if levels[layer] == level], source)
        return result

    def tolerance(group: Sequence[Layer]) -> float:
        """In dB. Where only weights change, the harm counts for each byte that they save."""
        alone = try_plan(context, calibration, ladder[-1].taking(group, plan), few)
        elements = sum(weight.size for layer in group for weight in layer.weights)
        return alone + (0 if plan.activations else 10 * math.log10(elements))

    layers = _layers(context, plan)
    if not layers or (plain_db := score(plan)) >= min_sqnr:
        return plan
    if isinstance(quantizer := plan.weights.quantizer, FromSamples):
        # A layer must not make up for the errors of one that may yet be widened.
        plan = plan.with_weights(quantizer=quantizer.unchained())
    ladder = list(_wider_and_wider(context, plan, layers))
    few = calibration.for_comparing[: max(len(calibration.for_scoring) // 4, 1)]
    search = Search(layers, len(ladder) - 1, lambda x: score(mixed(x)), min_sqnr, context.effort)
    if (levels := search.run(tolerance)) is None:
        float_db = search.score(search.all_at(len(ladder) - 1))
        raise _unmet(context, plan, min_sqnr, plain_db, float_db)
    _report(context, plan, mixed(levels), layers, plain_db)
    return mixed(levels)


def _layers(context: Context, plan: Plan) -> list[Layer]:
    """The layers that a plan narrows."""
    if plan.activations:
        weights = {op: operands.weights_and_tables(op) for op in plan.operators}
        return [Layer(op, tuple(w for w in weights[op] if w.constant)) for op in weights]
    narrowed = {
        r.stored.data: r.stored
        for r in readings(context.model)
        if (asked := plan.weights.of(r.stored)) and asked.narrows(r.stored)
        if asked.selection.admits(r.op, [r.operand, r.stored])
        if r.stored.size >= asked.min_elements
    }
    return [Layer(None, (weight,)) for weight in narrowed.values()]


def _wider_and_wider(context: Context, plan: Plan, layers: list[Layer]) -> Iterator[Plan]:
    """The plan, then the same with int8 weights, with int16 activations, and all in float."""
    yield plan
    weights = [weight for layer in layers for weight in layer.weights]
    if narrow := {w.data: _T.INT8 for w in weights if plan.weights.type_of(w) in NARROW_WEIGHTS}:
        yield (plan := plan.with_weights(types={**plan.weights.types, **narrow}))
    if plan.activations == _T.INT8:
        blocker = MeasuredSupport(context.target).blocker
        able = [op for op in plan.operators if not blocker(op, INT16, ())]
        yield replace(plan, operators=dict.fromkeys(able, _T.INT16))
    untouched = dict.fromkeys(weight.data for weight in weights)
    yield replace(plan, operators={}).with_weights(types={**plan.weights.types, **untouched})


def _unmet(
    context: Context, plan: Plan, min_sqnr: float, plain_db: float, float_db: float
) -> BudgetError:
    start = f"the budget of {min_sqnr:g} dB cannot be met with any"
    if plan.activations is None:
        return BudgetError(
            f"{start} weight narrowed. All of them give {plain_db:.1f} dB. Lower the budget."
        )
    widening = f", or widen the inputs and outputs with {Step('IO', 'float32')}"
    return BudgetError(
        f"{start} layer quantized. All of them give {plain_db:.1f} dB and none {float_db:.1f} dB."
        f" Lower the budget{widening if float_db < min_sqnr else ''}."
        + "".join(f" {warning}" for warning in context.journal.warnings)
    )


def _report(
    context: Context, asked: Plan, chosen: Plan, layers: list[Layer], plain_db: float
) -> None:
    def size(plan: Plan) -> int:
        with context.trial():
            apply(context, plan)
            return file_size(context.model)

    journal = context.journal
    for op, weights in layers:
        if op and (type_ := chosen.operators.get(op, _T.FLOAT32)) != asked.operators[op]:
            journal.change("budget", f"{op.name} kept in {label(type_)} for the budget", op.label)
            continue
        for weight in weights:
            if (type_ := chosen.weights.type_of(weight) or weight.type) != asked.weights.type_of(
                weight
            ):
                message = f"weights kept in {label(type_)} for the budget"
                journal.change("budget", message, weight.name)
    if cost := size(chosen) - size(asked):
        plain = f"plain {label(asked.activations or asked.weights.type)}"
        message = f"the budget costs {cost:,} bytes over {plain}, which gives {plain_db:.1f} dB"
        journal.change("budget-cost", message, None)
