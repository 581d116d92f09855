"""Widening some layers of a plan until it meets a budget or is not ruined, and reporting that."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from tflite_types.advice import Step
from tflite_types.checking.findings import Findings
from tflite_types.dtypes.table import TensorType, label
from tflite_types.errors import BudgetError
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.io.layout import file_size
from tflite_types.ops import operands
from tflite_types.ops.numerics.work import multiply_accumulates
from tflite_types.rewriting.calibration import Calibration
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.quantization.apply import apply, try_plan
from tflite_types.rewriting.quantization.plan import Layer, Plan
from tflite_types.rewriting.quantization.search import Levels, Search, by_harm
from tflite_types.rewriting.quantizers.from_samples import FromSamples
from tflite_types.rewriting.scoring import score_on_target, with_replacements
from tflite_types.rewriting.weight_request import NARROW_WEIGHTS
from tflite_types.rewriting.weights.naming import Buffer, narrowed_weights, readings
from tflite_types.targets.modes.measured import MeasuredSupport
from tflite_types.targets.modes.table import INT16

_T = TensorType


_RESCUE_MARGIN_DB = 3.0
"""How far from ruin a rescue has to stay, so that it also holds on other samples."""

_LEAST_SHARE = 0.25
"""A rescue has to leave this much of the request."""


class _Floor:
    """The calibration's `min_sqnr`, and in a rescue also some distance from ruin."""

    def __init__(self, context: Context, calibration: Calibration, plan: Plan) -> None:
        self._context, self._calibration, self.db = context, calibration, calibration.min_sqnr or 0
        self._is_unseen = bool(calibration.held_back) and not calibration.samples.made_up
        self._fitted = isinstance(plan.weights.quantizer, FromSamples) and not self._is_unseen

    def score(self, plan: Plan) -> float:
        """The SQNR on the target, or less if that is nearer to ruin than to the floor."""
        context, calibration = self._context, self._calibration
        with context.trial():
            apply(context, plan)
            found = with_replacements(context.model, context.target)
            score = self._score_on(found, calibration.for_scoring)
            if score < self.db or not self._is_unseen:
                return score
            # Of many plans, some reach the floor on the few held-back samples by luck.
            return min(score, self._score_on(found, calibration.for_comparing))

    def _score_on(self, found: Findings, numbers: Sequence[int]) -> float:
        calibration = self._calibration
        evaluation = score_on_target(calibration, found, numbers)
        sqnr_db = math.inf if calibration.min_sqnr is None else evaluation.sqnr_db
        if not self._context.rescuing:
            return sqnr_db
        worst, *_ = calibration.criteria.judge(evaluation, fitted=self._fitted)
        return min(sqnr_db, self.db + worst.margin_db - _RESCUE_MARGIN_DB)


def within_budget(context: Context, calibration: Calibration, plan: Plan) -> Plan:
    """Return a plan that reaches the floor, or raise BudgetError."""

    def mixed(levels: Levels[Layer]) -> Plan:
        result = plan
        for level, source in enumerate(ladder):
            result = result.taking([layer for layer in layers if levels[layer] == level], source)
        return result

    layers, floor = _layers(context, plan), _Floor(context, calibration, plan)
    if not layers or (plain_db := floor.score(plan)) >= floor.db:
        return plan
    if isinstance(quantizer := plan.weights.quantizer, FromSamples):
        # A layer must not make up for the errors of one that may yet be widened.
        plan = plan.with_weights(quantizer=quantizer.unchained())
    ladder = list(_wider_and_wider(context, plan, layers))
    few = calibration.for_comparing[: max(len(calibration.for_scoring) // 4, 1)]
    widest = len(ladder) - 1
    search = Search(layers, widest, lambda x: floor.score(mixed(x)), floor.db, context.effort)
    tolerance = partial(_tolerance, context, calibration, plan, ladder[-1], few)
    if (levels := search.run(tolerance)) is None:
        if context.rescuing:
            raise BudgetError("every layer would have to stay wider")
        raise _unmet(context, plan, floor.db, plain_db, search.score(search.all_at(widest)))
    if context.rescuing:
        _report_rescue(context, plan, mixed(levels), layers)
    else:
        _report_cost(context, plan, mixed(levels), plain_db)
    _report_layers(context, plan, mixed(levels), layers)
    return mixed(levels)


def harms(context: Context, calibration: Calibration, plan: Plan) -> dict[Tensor, float]:
    """For each weight that a plan narrows, the power of its error for each unit that it saves.

    Weights that were tried together have one figure.
    """
    if isinstance(quantizer := plan.weights.quantizer, FromSamples):
        plan = plan.with_weights(quantizer=quantizer.unchained())
    layers, found = _layers(context, plan), dict[Tensor, float]()
    *_, widest = _wider_and_wider(context, plan, layers)

    def tolerance(group: Sequence[Layer]) -> float:
        db = _tolerance(context, calibration, plan, widest, calibration.for_comparing, group)
        found.update({weight: 10 ** (-db / 10) for layer in group for weight in layer.weights})
        return db

    by_harm(layers, tolerance, context.effort.ranking_trials)
    return found


def _tolerance(
    context: Context,
    calibration: Calibration,
    plan: Plan,
    widest: Plan,
    numbers: Sequence[int],
    group: Sequence[Layer],
) -> float:
    """In dB, if only these layers are narrow. The harm counts for each unit that they save."""
    alone = try_plan(context, calibration, widest.taking(group, plan), numbers)
    if plan.activations:
        saved = sum(_work(layer.op) for layer in group if layer.op) if context.saves_time else 1
    else:
        by_buffer = savings(context)
        saved = sum(by_buffer[weight.data] for layer in group for weight in layer.weights)
    return alone + 10 * math.log10(max(saved, 1))


def savings(context: Context) -> Counter[Buffer]:
    """What narrowing each weight saves, in units of its own: of time or of bytes."""
    found = Counter[Buffer]()
    for op, _, stored in readings(context.model):
        found[stored.data] = found[stored.data] + _work(op) if context.saves_time else stored.size
    return found


def _work(op: Operator) -> int:
    return multiply_accumulates(op) + sum(tensor.size for tensor in op.outputs)


def _layers(context: Context, plan: Plan) -> list[Layer]:
    """The layers that a plan narrows."""
    if plan.activations:
        weights = {op: operands.weights_and_tables(op) for op in plan.operators}
        return [Layer(op, tuple(w for w in weights[op] if w.constant)) for op in weights]
    return [Layer(None, (weight,)) for weight in narrowed_weights(context.model, plan.weights)]


def _wider_and_wider(context: Context, plan: Plan, layers: list[Layer]) -> Iterator[Plan]:
    """The plan, then the same with int8 weights, with int16 activations, and all in float.

    A rescue leaves activations integers, since that may be what the target needs.
    """
    yield plan
    weights = [weight for layer in layers for weight in layer.weights]
    if narrow := {w.data: _T.INT8 for w in weights if plan.weights.type_of(w) in NARROW_WEIGHTS}:
        yield (plan := plan.with_weights(types={**plan.weights.types, **narrow}))
    # Beside a delegate that has no int16 kernels, float is the faster.
    if plan.activations == _T.INT8 and not (context.saves_time and context.target.is_timed):
        blocker = MeasuredSupport(context.target).blocker
        able = [op for op in plan.operators if not blocker(op, INT16, ())]
        others = plan.operators if context.rescuing else {}
        yield replace(plan, operators={**others, **dict.fromkeys(able, _T.INT16)})
    if plan.activations and context.rescuing:
        return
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


def _report_layers(context: Context, asked: Plan, chosen: Plan, layers: list[Layer]) -> None:
    journal, why = context.journal, "to rescue the model" if context.rescuing else "for the budget"
    for op, weights in layers:
        if op and (type_ := chosen.operators.get(op, _T.FLOAT32)) != asked.operators[op]:
            journal.change("budget", f"{op.name} kept in {label(type_)} {why}", op.label)
            continue
        for weight in weights:
            type_ = chosen.weights.type_of(weight) or weight.type
            if type_ != asked.weights.type_of(weight):
                journal.change("budget", f"weights kept in {label(type_)} {why}", weight.name)


def _report_cost(context: Context, asked: Plan, chosen: Plan, plain_db: float) -> None:
    def size(plan: Plan) -> int:
        with context.trial():
            apply(context, plan)
            return file_size(context.model)

    if cost := size(chosen) - size(asked):
        plain = f"plain {label(asked.activations or asked.weights.type)}"
        message = f"the budget costs {cost:,} bytes over {plain}, which gives {plain_db:.1f} dB"
        context.journal.change("budget-cost", message, None)


def _report_rescue(context: Context, asked: Plan, chosen: Plan, layers: list[Layer]) -> None:
    """Say what share has the asked type. Raises BudgetError if that is little."""
    with context.trial():
        apply(context, asked)
        untouched = {tensor.data for tensor in context.model.tensors()}
    # A weight that no kernel takes in the asked type is no part of the request.
    weights = [w for layer in layers for w in layer.weights if w.data not in untouched]
    kept = [w for w in weights if chosen.weights.type_of(w) == asked.weights.type_of(w)]
    same = [op for op, type_ in asked.operators.items() if chosen.operators.get(op) == type_]
    shares = {
        "weights": (sum(w.size for w in kept), sum(w.size for w in weights), asked.weights.type),
        "operators": (len(same), len(asked.operators), asked.activations),
    }
    for noun, (part, whole, type_) in shares.items():
        if type_ and part < whole:
            share = f"{math.floor(100 * part / whole)}% of the {noun}"
            if part < _LEAST_SHARE * whole:
                left = f"only {share}" if 100 * part >= whole else f"hardly any {noun}"
                raise BudgetError(f"{left} could be {label(type_)}")
            context.journal.change("rescue", f"only {share} are {label(type_)}", None)
            context.journal.skip("widened", f"some {noun} would ruin it as {label(type_)}", None)
