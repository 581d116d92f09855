"""Cancelling transposes that have other operators between them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from functools import partial

from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def
from tflite_types.ops.equivalents.draft import Draft, drafted
from tflite_types.ops.equivalents.idle import moves_data
from tflite_types.ops.equivalents.reordering import Order, inverse, laid_out, reordered
from tflite_types.ops.families.movement import TRANSPOSE, permutation
from tflite_types.ops.shape_rules.node import Node, Unknowable
from tflite_types.ops.shape_rules.sizes import Misfit
from tflite_types.rewriting.transforms.editor import Editor, is_in


def cancel_transposes(editor: Editor, graph: Subgraph) -> None:
    """Leaves transposes that undo each other side by side, for the clean-up rules to remove."""
    positions = {op: i for i, op in enumerate(graph.operators)}
    seen: set[tuple[Operator, Order]] = set()
    changed: set[Operator] = set()
    for op in graph.operators:
        if (order := _order(editor, op)) is None or not is_in(graph, op):
            continue
        sides = [(reader, inverse(order)) for reader in graph.consumers(op.outputs[0])]
        for start, new_order in sides:
            if (start, new_order) not in seen:
                region = _Region(editor, graph, start, new_order)
                seen.update((member, new_order) for member in region.operators)
                fresh = positions.keys() >= region.operators.keys()
                if fresh and changed.isdisjoint(region.operators) and region.saving() > 0:
                    region.reorder(sorted(region.operators, key=positions.__getitem__))
                    changed.update(region.operators)


def _order(editor: Editor, op: Operator | None) -> Order | None:
    with contextlib.suppress(Unknowable, Misfit):
        if op and op_def(op) is TRANSPOSE and op not in editor.around.shapes.misfits:
            return permutation(Node(op, editor.around.shapes))
    return None


class _Region:
    """Connected operators that could all work with their axes in another order."""

    def __init__(self, editor: Editor, graph: Subgraph, start: Operator, order: Order) -> None:
        self.editor, self.graph, self.order = editor, graph, order
        self.shapes, self.constants = editor.around.shapes, editor.around.constants
        self.operators: dict[Operator, list[Tensor]] = {}
        """With the inputs of each whose order matters."""
        self.twins: dict[Tensor, Tensor] = {}
        self._grow(start)

    def _grow(self, start: Operator) -> None:
        pending, tried, crossed = [start], set(), set()
        while pending:
            if (op := pending.pop()) in tried:
                continue
            tried.add(op)
            if self.editor.is_elastic(op):
                continue
            data = laid_out(Node(op, self.shapes), self.order)
            if data is None or not all(self._has_rank(t) or self.constants.has(t) for t in data):
                continue
            self.operators[op] = data
            for tensor in (*data, *op.outputs):
                if (
                    tensor not in crossed
                    and self._has_rank(tensor)
                    and not self.constants.has(tensor)
                ):
                    crossed.add(tensor)
                    pending += filter(
                        None, [self.graph.producer(tensor), *self.graph.consumers(tensor)]
                    )

    def _has_rank(self, tensor: Tensor) -> bool:
        return len(self.shapes.shape(tensor) or ()) == len(self.order)

    def saving(self) -> int:
        """How many fewer elements would be transposed."""
        written = [t for op in self.operators for t in op.outputs if self._has_rank(t)]
        read = {t for data in self.operators.values() for t in data if not self.constants.has(t)}
        entering = read.difference(written)
        return sum(map(self._saved_entering, entering)) + sum(map(self._saved_leaving, written))

    def _cost(self, tensor: Tensor, order: Order) -> int:
        return max(tensor.size, 1) if moves_data(self.shapes.shape(tensor) or (), order) else 0

    def _outside(self, tensor: Tensor) -> list[Operator | None]:
        """Its readers that would still need it as it is. None stands for being an output."""
        readers = [
            op for op in self.graph.consumers(tensor) if tensor not in self.operators.get(op, ())
        ]
        return [*readers, *[None] * (tensor in self.graph.outputs)]

    def _saved_entering(self, tensor: Tensor) -> int:
        before, cost = (
            _order(self.editor, self.graph.producer(tensor)),
            self._cost(tensor, self.order),
        )
        if before == inverse(self.order):
            return 0 if self._outside(tensor) else cost
        return 0 if before and not self._outside(tensor) else -cost

    def _saved_leaving(self, tensor: Tensor) -> int:
        orders = [_order(self.editor, reader) for reader in self._outside(tensor)]
        return self._cost(tensor, self.order) * (orders.count(self.order) - (None in orders))

    def reorder(self, operators: Iterable[Operator]) -> None:
        drafts = [drafted(self._reordered, op, self.graph, self.editor.around) for op in operators]
        if not all(draft and self.editor.accepts(draft) for draft in drafts):
            return
        for draft in filter(None, drafts):
            self.editor.commit(draft, tidy=False)
            self.editor.note("simplify", self._reordered, draft)
        for draft in reversed(list(filter(None, drafts))):
            self.editor.drop_unread(self.graph, [*draft.op.outputs, *draft.op.inputs])

    def _reordered(self, draft: Draft) -> Sequence[Tensor]:
        """operators between transposes moved to the other order of axes"""
        results = reordered(draft, self.order, partial(self._twin, draft))
        if not self._has_rank(draft.output):
            return results
        self.twins.update(zip(draft.op.outputs, results, strict=True))
        return [draft.transpose(result, inverse(self.order)) for result in results]

    def _twin(self, draft: Draft, tensor: Tensor) -> Tensor:
        if tensor not in self.twins:
            shape = draft.shape_of(tensor)
            full = draft.reshape(tensor, (1,) * (len(self.order) - len(shape)) + shape)
            self.twins[tensor] = draft.transpose(full, self.order)
        return self.twins[tensor]
