"""Inputs and outputs whose small values one scale would leave with next to no steps."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from tflite_types.advice import cutting_at, option
from tflite_types.dtypes.table import TensorType, label
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import Range, Role, op_def
from tflite_types.ops.patterns.parts import Parts, bounds, joins, too_coarse
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.quantization.plan import Plan
from tflite_types.rewriting.quantization.statistics import Observed, Statistics
from tflite_types.targets.modes.measured import MeasuredSupport
from tflite_types.targets.modes.table import INT16
from tflite_types.text import short

_FAR_TAIL = -64.0
"""Logits down to here leave steps of a quarter, which moves a probability by up to 0.06."""

_LOPSIDED = 16

_GOOD_DB, _INPUT_COST_DB = 30.0, 6.0
"""An input stays float only if the model is under the first, and gains the second by that."""


class MixedRange(NamedTuple):
    """An input or output that needs a wider type, and the operators that have to follow it."""

    tensor: Tensor
    cause: str
    advice: str
    floats: Sequence[Operator]
    """The operators to leave in float."""
    finer: Sequence[Operator] = ()
    """The operators to compute in int16 if they can be, and else in float."""

    @property
    def type(self) -> TensorType:
        """What the input or output has to be."""
        return TensorType.FLOAT32 if self.floats else TensorType.INT16


def with_wide_boundary(
    context: Context, plan: Plan, integers: Container[Tensor], score: Callable[[Plan], float]
) -> Plan:
    """Widen the inputs and outputs that need it, except those that have to be `integers`."""
    type_ = plan.activations
    assert type_
    for graph in plan.entries:
        for mixed in _mixed_outputs(graph, plan.statistics, type_):
            plan = _widened_and_reported(context, plan, mixed, integers)
        for mixed in _mixed_inputs(graph, plan.statistics, type_):
            if (plain_db := score(plan)) < _GOOD_DB:
                if score(_widened(context, plan, mixed)) >= plain_db + _INPUT_COST_DB:
                    plan = _widened_and_reported(context, plan, mixed, integers)
    return plan


def _widened(context: Context, plan: Plan, mixed: MixedRange) -> Plan:
    types = {op: type_ for op, type_ in plan.operators.items() if op not in mixed.floats}
    for op in filter(types.__contains__, mixed.finer):
        if MeasuredSupport(context.target).blocker(op, INT16, ()):
            del types[op]
        else:
            types[op] = TensorType.INT16
    return replace(plan, operators=types, wide={**plan.wide, mixed.tensor: mixed.type})


def _widened_and_reported(
    context: Context, plan: Plan, mixed: MixedRange, integers: Container[Tensor]
) -> Plan:
    journal = context.journal
    if mixed.tensor in integers:
        journal.warn(f"{mixed.cause}. It is an integer as asked. {mixed.advice}")
        return plan
    wider = _widened(context, plan, mixed)
    journal.warn(f"{mixed.cause}, so it is kept wide. {mixed.advice}")
    for op, before in plan.operators.items():
        if (type_ := wider.operators.get(op, TensorType.FLOAT32)) != before:
            reason = f"kept in {label(type_)}, for values of very different sizes"
            journal.skip("mixed-range", reason, op.label, partial=type_ == TensorType.FLOAT32)
    return wider


def _mixed_outputs(graph: Subgraph, seen: Statistics, type_: TensorType) -> Iterator[MixedRange]:
    for output in dict.fromkeys(graph.outputs):
        parts = Parts(graph, output)
        spans = {
            source: bounds(graph, source) or (seen[source].low, seen[source].high)
            for source in parts.sources
            if source in seen and seen[source].low < seen[source].high
        }
        tails = [t for t, span in spans.items() if type_ == TensorType.INT8 and _has_tail(span)]
        if tails:
            yield _far_tail(parts, tails, min(spans[tensor] for tensor in tails))
        elif len(spans) > 1:
            yield from _mixed_join(parts, spans, type_)


def _has_tail(span: Range) -> bool:
    return span[0] < _FAR_TAIL and span[1] < -span[0] / _LOPSIDED


def _far_tail(parts: Parts, tails: list[Tensor], span: Range) -> MixedRange:
    cause = (
        f"Output {short(parts.whole.name)!r} reaches down to {span[0]:.3g} but only up to "
        f"{span[1]:.3g}: if these are logits, int8 has almost no steps where they matter"
    )
    advice = f"int16 has enough, and so has {option('outputs', 'float32')}."
    heads = [op for tensor in tails for op in _last_layer(parts.graph, tensor)]
    return MixedRange(parts.whole, cause, advice, (), [*heads, *parts.steps])


def _last_layer(graph: Subgraph, tensor: Tensor) -> Iterator[Operator]:
    """The operator that computes a tensor's values, and those that only hand them on from there."""
    if op := graph.producer(tensor):
        yield op
        passes_on = op_def(op).moves or op_def(op).same_scale
        for source in operands.inputs(op, Role.DATA) if passes_on else ():
            yield from _last_layer(graph, source)


def _mixed_join(
    parts: Parts, spans: Mapping[Tensor, Range], type_: TensorType
) -> Iterator[MixedRange]:
    whole = min(low for low, _ in spans.values()), max(high for _, high in spans.values())
    source, (low, high) = min(spans.items(), key=lambda item: item[1][1] - item[1][0])
    if not too_coarse(whole[1] - whole[0], high - low, type_):
        return
    cause = (
        f"Output {short(parts.whole.name)!r} joins {short(source.name)!r}, within "
        f"{low:.3g}..{high:.3g}, with values within {whole[0]:.3g}..{whole[1]:.3g}, "
        f"and one {label(type_)} scale cannot hold both"
    )
    first = next(filter(joins, parts.steps))
    pieces = [t for t in parts.sources if not t.constant]
    if all(len(Parts(parts.graph, t).sources) == 1 for t in first.operands()[:-1]):
        pieces = [t for t in first.operands()[:-1] if not t.constant]
    names = [t.name for o in parts.graph.outputs for t in (pieces if o is parts.whole else [o])]
    advice = f"For separate {label(type_)} outputs, add {cutting_at(names)}."
    yield MixedRange(parts.whole, cause, advice, parts.steps)


def _mixed_inputs(graph: Subgraph, seen: Statistics, type_: TensorType) -> Iterator[MixedRange]:
    """Inputs with very small features. Whether those matter has to be measured."""
    for tensor in dict.fromkeys(graph.inputs):
        if (width := _narrowest_if_lost(seen.get(tensor), type_)) is None:
            continue
        mixed, floats = {tensor}, []
        for op in graph.operators:
            if not mixed.isdisjoint(op.inputs):
                floats.append(op)
                if op_def(op).elementwise or op_def(op).moves:
                    mixed.update(t for t in op.outputs if _narrowest_if_lost(seen.get(t), type_))
        cause = (
            f"Input {short(tensor.name)!r} spans {seen[tensor].low:.3g}..{seen[tensor].high:.3g}, "
            f"but one of its features only {width:.3g}, "
            f"and one {label(type_)} scale cannot hold both"
        )
        advice = "For an integer input, normalize the features before the model."
        yield MixedRange(tensor, cause, advice, floats)


def _narrowest_if_lost(seen: Observed | None, type_: TensorType) -> float | None:
    if seen is None or seen.is_image or seen.extremes is None or len(seen.extremes[0]) < 2:
        return None
    widths = (seen.extremes[1] - seen.extremes[0]).tolist()
    narrow = [width for width in widths if width and too_coarse(seen.high - seen.low, width, type_)]
    # On a handful of samples, a few features are narrow by chance.
    return min(narrow) if seen.rows >= 4 and len(narrow) >= len(widths) / 10 else None
