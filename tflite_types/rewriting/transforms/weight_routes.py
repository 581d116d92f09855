"""Folding the operators through which weights arrive, so that they can be treated as weights."""

from __future__ import annotations

from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.patterns.decoding import decodings, may_decode
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.selection import Selection


def fold_weight_routes(context: Context, selection: Selection) -> None:
    if not any(weight_routes(graph, selection) for graph in context.model.subgraphs):
        return
    from tflite_types.ops.equivalents.rules import FOLDS
    from tflite_types.rewriting.transforms.editor import Editor

    editor = Editor(context)
    for graph in context.model.subgraphs:
        editor.apply(FOLDS, "fold", graph, weight_routes(graph, selection))
    editor.finish()


def weight_routes(graph: Subgraph, selection: Selection) -> list[Operator]:
    """In order, the operators that make weights from constants, other than by plain decoding."""
    origins: dict[Tensor, Tensor] = {}
    for op in graph.operators:
        first = op.input(0)
        if first and (first.constant or first in origins):
            passes_on = may_decode(op) or op_def(op).moves or op_def(op).rounds
            if passes_on and all(t.constant or t in origins for t in op.inputs if t):
                origins |= dict.fromkeys(op.outputs, origins.get(first, first))
    wanted = origins.keys() - (decodings(graph) if origins else ())
    if not wanted:
        return []
    wanted = {
        weight
        for op in graph.operators
        for weight in wanted.intersection(_weights(op))
        if selection.admits(op, [weight, origins[weight]])
    }
    found = []
    for op in reversed(graph.operators):
        if not wanted.isdisjoint(op.outputs):
            found.append(op)
            wanted.update(t for t in op.inputs if t and t in origins)
    return found[::-1]


def _weights(op: Operator) -> list[Tensor]:
    return operands.weights_and_tables(op) + operands.inputs(op, Role.BIAS)
