"""OfflineMemoryAllocation: the arena offsets that a file gives TFLite Micro, one per tensor."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping, Sequence

import numpy as np

from tflite_types.dtypes.table import row
from tflite_types.graph.model import Model
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor, named
from tflite_types.ops.definition import op_def

_HEADER_WORDS = 3
"""A version, a subgraph count and the number of offsets."""


def _words(plan: bytes) -> list[int]:
    words: list[int] = np.frombuffer(plan, "<i4", len(plan) // 4).tolist()
    return words


def read_offsets(plan: bytes, model: Model) -> dict[Tensor, int]:
    """The tensors that a plan places. The runtime plans the others itself."""
    offsets = zip(model.tensors(), _words(plan)[_HEADER_WORDS:], strict=False)
    return {tensor: offset for tensor, offset in offsets if offset >= 0}


def with_offsets(plan: bytes, model: Model, offsets: Mapping[Tensor, int]) -> bytes:
    words = [offsets.get(tensor, -1) for tensor in model.tensors()]
    return plan[:8] + np.array([len(words), *words], "<i4").tobytes()


def plan_problem(plan: bytes, model: Model) -> str | None:
    words, count = _words(plan), sum(len(graph.tensors) for graph in model.subgraphs)
    if len(words) < _HEADER_WORDS + count or words[2] != count:
        return f"plans {words[2] if len(words) > 2 else 0} tensors, but the model has {count}"
    offsets = read_offsets(plan, model)
    for graph in model.subgraphs:
        if pair := _overlap(graph, offsets):
            return f"makes {named(pair[0])} and {named(pair[1])} overlap while both are live"
    return None


class _Arena:
    """The spans of memory that are in use. They are sorted, so only neighbours can overlap."""

    def __init__(self, tensors: Sequence[Tensor], offsets: Mapping[Tensor, int]) -> None:
        self.tensors = tensors
        self.spans = {
            tensor: (offsets[tensor], offsets[tensor] + size, number)
            for number, tensor in enumerate(tensors)
            if tensor in offsets and not tensor.constant
            if (size := row(tensor.type).nbytes(tensor.size))
        }
        self.live: list[tuple[int, int, int]] = []

    def enter(self, tensor: Tensor) -> Tensor | None:
        """Make a tensor live, and return another that it overlaps."""
        if (span := self.spans.get(tensor)) is None:
            return None
        at = bisect_left(self.live, span)
        if span in self.live[at : at + 1]:
            return None
        neighbours = self.live[max(at - 1, 0) : at + 1]
        self.live.insert(at, span)
        hits = (self.tensors[n] for low, high, n in neighbours if span[0] < high and low < span[1])
        return next(hits, None)

    def leave(self, tensor: Tensor) -> None:
        if span := self.spans.get(tensor):
            at = bisect_left(self.live, span)
            if span in self.live[at : at + 1]:
                del self.live[at]


def _overlap(graph: Subgraph, offsets: Mapping[Tensor, int]) -> tuple[Tensor, Tensor] | None:
    """Two tensors that are live at once in overlapping memory."""
    last = {t: i for i, op in enumerate(graph.operators) for t in op.operands()}
    last |= dict.fromkeys(graph.outputs, len(graph.operators))
    arena = _Arena(graph.tensors, offsets)
    for tensor in graph.inputs:
        if tensor in last and (other := arena.enter(tensor)):
            return other, tensor
    for i, op in enumerate(graph.operators):
        for tensor in op.outputs:
            if (other := arena.enter(tensor)) and not op_def(op).in_place:
                return other, tensor
        for tensor in op.operands():
            if last[tensor] == i:
                arena.leave(tensor)
    return None
