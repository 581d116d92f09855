"""Keeping LayerNorm, GroupNorm and the residual stream between them wider than the rest."""

from __future__ import annotations

from dataclasses import replace

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.ops.equivalents.draft import drafted
from tflite_types.ops.equivalents.normalizing import in_two_steps
from tflite_types.ops.patterns.normalization import Normalization, normalizations, with_surroundings
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.quantization.plan import Plan
from tflite_types.rewriting.quantization.statistics import Observer
from tflite_types.rewriting.transforms.editor import Editor
from tflite_types.rewriting.transforms.replacing import replace_operators
from tflite_types.targets.modes.measured import MeasuredSupport
from tflite_types.targets.modes.replacing import FitsMode
from tflite_types.targets.modes.table import INT16

_WIDE_SPREAD = 8
"""The largest variance over the smallest, from which RSQRT's table is too coarse at the low end."""

_Found = dict[Subgraph, list[Normalization]]


def in_float(context: Context, plan: Plan, observer: Observer) -> Plan | None:
    if not (members := _members(_quantized_normalizations(context, plan))):
        return None
    for op in filter(members.__contains__, plan.operators):
        reason = "kept in float32: no integer form of these normalizations is accurate"
        context.journal.skip("normalization", reason, op.label)
    return replace(plan, operators={op: t for op, t in plan.operators.items() if op not in members})


def in_int16(context: Context, plan: Plan, observer: Observer) -> Plan | None:
    if (wider := with_int16_normalizations(context, plan)).operators == plan.operators:
        return None
    return replace(wider, statistics=observer.ranges(plan.statistics))


def with_int16_normalizations(context: Context, plan: Plan) -> Plan:
    """It may add operators to the model, for whose results the plan has no statistics yet."""
    found, model = _quantized_normalizations(context, plan), context.model
    if not (found and plan.activations):
        return plan
    support = MeasuredSupport(context.target)
    floats = {op for op in model.operators() if op not in plan.operators}
    _take_roots_in_two_steps(context, plan, found)
    if blocked := {op for op in _members(found) - floats if support.blocker(op, INT16, ())}:
        replace_operators(context, blocked, FitsMode(support, INT16), for_integers=True)
    chosen = [op for op in model.operators() if op not in floats]
    types = {op: plan.operators.get(op, plan.activations) for op in chosen}
    for op in filter(_members(found).__contains__, chosen):
        if types[op] != TensorType.INT16 and not support.blocker(op, INT16, ()):
            message = "operators in and between normalizations kept in int16"
            context.journal.change("normalization", message, op.label)
            types[op] = TensorType.INT16
    return replace(plan, operators=types)


def _quantized_normalizations(context: Context, plan: Plan) -> _Found:
    return {
        graph: found
        for graph in context.model.subgraphs
        if (found := [each for each in normalizations(graph) if each.root in plan.operators])
    }


def _members(found: _Found) -> set[Operator]:
    return {op for graph in found for op in with_surroundings(graph, normalizations(graph))}


def _take_roots_in_two_steps(context: Context, plan: Plan, found: _Found) -> None:
    """Do so wherever the variances are far apart."""
    editor = Editor(context, for_integers=True)
    for graph, normalization in ((g, n) for g, each in found.items() for n in each):
        root, squares = normalization
        tensors = normalization.variance, *squares.outputs, *root.outputs
        largest, square, inverse = (plan.statistics[tensor].high for tensor in tensors)
        if largest * inverse**2 > _WIDE_SPREAD:
            for rule in in_two_steps(normalization, max(largest / 64, square / 2**14)):
                if (draft := drafted(rule, root, graph, editor.around)) and editor.commit(draft):
                    editor.note("normalization", rule, draft)
                    break
    editor.finish()
