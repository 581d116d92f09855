"""Replacing composite operators with the operators that define them."""

from __future__ import annotations

from tflite_types.errors import RewriteError
from tflite_types.graph.model import Model, reachable
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.twins import Twins
from tflite_types.ops.definition import op_def
from tflite_types.ops.patterns.decoding import converting
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.editing import new_operator
from tflite_types.rewriting.selection import Selection

MAX_DEPTH = 16
MAX_OPERATORS = 2_000_000


def inline_composites(context: Context, selection: Selection) -> None:
    model = context.model
    # Subgraphs that nothing ran before are not ours to drop.
    strays = set(model.subgraphs) - reachable(model.entry_subgraphs())
    _require_bounded(model)
    for graph in model.subgraphs:
        while chosen := [
            op for op in graph.operators if _is_composite(op) and selection.admits(op)
        ]:
            for op in chosen:
                graph.replace(op, _expansion(graph, op))
                message = "composites replaced by their decompositions"
                context.journal.change("inline", message, op.option("name"))
            context.prune(graph)
    kept = reachable([*model.entry_subgraphs(), *strays])
    model.set_subgraphs([graph for graph in model.subgraphs if graph in kept])


def _require_bounded(model: Model) -> None:
    calls = {g: [op.callees[0] for op in g.operators if _is_composite(op)] for g in model.subgraphs}
    sizes, depths = {graph: len(graph.operators) for graph in calls}, dict.fromkeys(calls, 0)
    for _ in range(MAX_DEPTH + 1):
        depths = {g: max((depths[callee] + 1 for callee in calls[g]), default=0) for g in calls}
        sizes = {g: len(g.operators) + sum(sizes[callee] for callee in calls[g]) for g in calls}
    if max(depths.values()) > MAX_DEPTH:
        raise RewriteError(f"its composites nest past the limit of {MAX_DEPTH} levels")
    if any(calls.values()) and sum(sizes.values()) > MAX_OPERATORS:
        raise RewriteError(f"its composites expand past the limit of {MAX_OPERATORS:,} operators")


def _is_composite(op: Operator) -> bool:
    return op_def(op).inlines and len(op.callees) == 1


def _expansion(graph: Subgraph, op: Operator) -> list[Operator]:
    """A copy of a composite's subgraph, on its operands."""
    body, twins = op.callees[0], Twins()
    if (len(body.inputs), len(body.outputs)) != (
        len(op.inputs),
        len(op.outputs),
    ) or None in op.inputs:
        raise RewriteError(f"the composite {op.option('name')!r} does not match its subgraph")
    twins.tensors.update(zip(body.inputs, op.inputs, strict=True))
    passed_on = []
    for inner, outer in zip(body.outputs, op.outputs, strict=True):
        if inner in twins.tensors or inner.constant:
            passed_on.append((inner, outer))
        else:
            twins.tensors[inner] = outer
    for tensor in twins.copy_tensors(body.tensors):
        graph.add(tensor)
    return list(map(twins.copy_operator, body.operators)) + [
        new_operator(converting(outer), [twins.tensors[inner]], outer) for inner, outer in passed_on
    ]
