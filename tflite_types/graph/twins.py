"""Copying tensors, operators and subgraphs so that the copies refer to each other."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Blocks, Tensor


class Twins:
    """What stands for each original in a copy. Seed `tensors` to reuse some in place of copies."""

    def __init__(self) -> None:
        self.tensors: dict[Tensor | None, Any] = {None: None}
        self.subgraphs: dict[Subgraph, Subgraph] = {}

    def copy_tensors(self, tensors: Iterable[Tensor]) -> list[Tensor]:
        """Copy those that have no twin yet, and return the copies."""
        copies = {tensor: tensor.copy() for tensor in tensors if tensor not in self.tensors}
        self.tensors.update(copies.items())
        for copy in copies.values():
            if blocks := copy.blocks:
                scales, zero_points = self._of([blocks.scales, blocks.zero_points])
                copy.blocks = Blocks(scales, zero_points, blocks.table)
        return list(copies.values())

    def copy_operator(self, op: Operator) -> Operator:
        copy = op.copy(self._of(op.inputs), self._of(op.outputs))
        if op.intermediates:
            copy.intermediates = self._of(op.intermediates)
        return copy

    def copy_subgraphs(self, graphs: Sequence[Subgraph]) -> list[Subgraph]:
        """Copies that call each other, and the originals of any others."""
        for graph in graphs:
            self.copy_tensors(graph.tensors)
            self.subgraphs[graph] = Subgraph(
                self._of(graph.tensors),
                self._of(graph.inputs),
                self._of(graph.outputs),
                list(map(self.copy_operator, graph.operators)),
                graph.name,
                graph.debug_metadata_index,
            )
        copies = [self.subgraphs[graph] for graph in graphs]
        for op in (op for graph in copies for op in graph.operators if op.callees):
            op.callees = tuple(self.subgraphs.get(callee, callee) for callee in op.callees)
        return copies

    def _of(self, tensors: Sequence[Tensor | None]) -> list[Any]:
        return list(map(self.tensors.__getitem__, tensors))
