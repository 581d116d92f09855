"""Removing the operators, tensors, subgraphs and buffers that nothing needs."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.model import Model, reachable
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.control import resource_key
from tflite_types.rewriting.context import Context


def drop_leftovers(context: Context) -> None:
    """A custom operator stays, since it may do more than its outputs show."""
    model, journal = context.model, context.journal
    operators, tensors, graphs = list(model.operators()), list(model.tensors()), model.subgraphs
    drop_unneeded(model, lambda op: op.is_custom)
    context.strays.clear()
    left = {*model.operators(), *model.tensors(), *model.subgraphs}
    gone = [op for op in operators if op not in left]
    operands = {tensor for op in gone for tensor in op.operands()}
    for message, names in (
        ("operators whose results nothing needs removed", [op.label for op in gone]),
        ("unused tensors removed", [t.name for t in tensors if not (t in left or t in operands)]),
        ("subgraphs that nothing calls removed", [g.name for g in graphs if g not in left]),
        ("buffers that nothing uses removed", [f"buffer {e.slot}" for e in model.spare_buffers]),
    ):
        for name in names:
            journal.change("unused", message, name)
    model.drop_spare_buffers()


def drop_unneeded(model: Model, matters: Callable[[Operator], bool]) -> None:
    """Keep what leads to an output, to a variable or table that is read, or to what `matters`."""
    live = _Liveness(model, matters)
    kept = model.named_tensors()
    for graph in model.subgraphs:
        for op in graph.operators:
            if op not in live.operators:
                graph.remove(op)
        graph.prune(lambda op: False, kept)
    needed = reachable(model.entry_subgraphs())
    model.set_subgraphs([graph for graph in model.subgraphs if graph in needed])


class _Liveness:
    def __init__(self, model: Model, matters: Callable[[Operator], bool]) -> None:
        self.matters, self.named = matters, model.named_tensors()
        self.operators: set[Operator] = set()
        self.resources: set[Hashable] = set()
        """The variables and tables that a needed operator reads."""
        self.graphs = set(model.entry_subgraphs())
        count = -1
        while count != len(self.operators):
            count = len(self.operators)
            for graph in filter(self.graphs.__contains__, model.subgraphs):
                self.go_through(graph)

    def go_through(self, graph: Subgraph) -> None:
        needed = {*graph.outputs, *self.named}
        for op in reversed(graph.operators):
            if op in self.operators or not needed.isdisjoint(op.outputs) or self.acts(op, graph):
                self.operators.add(op)
                self.graphs.update(op.callees)
                needed.update(filter(None, op.inputs))
                if op.outputs:
                    self.resources.update(_resources(op, graph))

    def acts(self, op: Operator, graph: Subgraph) -> bool:
        """Whether it does something that is needed, apart from writing its outputs."""
        inside = reachable(op.callees)
        return self.acts_itself(op, graph) or any(
            self.acts_itself(inner, callee) for callee in inside for inner in callee.operators
        )

    def acts_itself(self, op: Operator, graph: Subgraph) -> bool:
        if op.is_custom or op_def(op).pure or op.callees:
            return self.matters(op)
        if any(tensor.is_variable and len(graph.consumers(tensor)) > 1 for tensor in op.operands()):
            return True
        written = _resources(op, graph)
        unknown = None in self.resources or None in written or not written
        return not op.outputs and (unknown or not self.resources.isdisjoint(written))


def _resources(op: Operator, graph: Subgraph) -> list[Hashable]:
    """The variables and tables among its inputs; None for one that came in as an argument."""
    handles = [tensor for tensor in op.inputs if tensor and tensor.type == TensorType.RESOURCE]
    return [resource_key(maker) if (maker := graph.producer(t)) else None for t in handles]
