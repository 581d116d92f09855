"""OfflineMemoryAllocation: the arena offsets that a file gives TFLite Micro, one per tensor."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tflite_types.dtypes.table import row
from tflite_types.graph.model import Model, reachable
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor, named
from tflite_types.ops.definition import op_def

_VERSION = 1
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


def written(model: Model, offsets: Mapping[Tensor, int]) -> bytes:
    """A new plan."""
    return with_offsets(np.array([_VERSION, len(model.subgraphs)], "<i4").tobytes(), model, offsets)


def unplaceable(model: Model) -> dict[Tensor, Tensor]:
    """Tensors of the main subgraph that may have no offset, each with the variable that forbids it.

    To tell whether a variable of another subgraph has an offset, Micro looks up its index in the
    main one. If it finds one there, the variable gets no memory at all.
    """
    tensors = list(model.tensors())
    return {
        tensors[index]: tensor
        for graph in model.subgraphs[1:]
        for index, tensor in enumerate(graph.tensors)
        if tensor.is_variable
    }


def plan_problem(plan: bytes, model: Model) -> str | None:
    words, count = _words(plan), sum(len(graph.tensors) for graph in model.subgraphs)
    if len(words) < _HEADER_WORDS + count or words[2] != count:
        return f"plans {words[2] if len(words) > 2 else 0} tensors, but the model has {count}"
    offsets = read_offsets(plan, model)
    for tensor, variable in unplaceable(model).items():
        if tensor in offsets and variable not in offsets:
            return f"places {named(tensor)}, which leaves the variable {named(variable)} no memory"
    walk = _Walk(model, offsets)
    for graph in model.subgraphs:
        if pair := walk.overlap(graph):
            return f"makes {named(pair[0])} and {named(pair[1])} overlap while both are live"
    return None


class _Arena:
    """The spans of memory that are in use, sorted by where they start."""

    def __init__(self, tensors: Sequence[Tensor], offsets: Mapping[Tensor, int]) -> None:
        self.tensors = tensors
        self.spans = {
            tensor: (offsets[tensor], offsets[tensor] + size, number)
            for number, tensor in enumerate(tensors)
            if tensor in offsets and not tensor.constant
            if (size := row(tensor.type).nbytes(tensor.size))
        }
        self.live: list[tuple[int, int, int]] = []

    def overlapping(self, span: tuple[int, int, int]) -> Iterator[Tensor]:
        """Live spans overlap at most where they start together, so only neighbours can reach it."""
        for at in reversed(range(bisect_left(self.live, (span[1],)))):
            _, high, number = self.live[at]
            if high <= span[0]:
                return
            if number != span[2]:
                yield self.tensors[number]

    def enter(self, tensor: Tensor) -> list[Tensor]:
        """Make a tensor live, and return the others that it overlaps."""
        if (span := self.spans.get(tensor)) is None:
            return []
        at = bisect_left(self.live, span)
        if span in self.live[at : at + 1]:
            return []
        self.live.insert(at, span)
        return list(self.overlapping(span))

    def leave(self, tensor: Tensor) -> None:
        if span := self.spans.get(tensor):
            at = bisect_left(self.live, span)
            if span in self.live[at : at + 1]:
                del self.live[at]


class _Walk:
    """Goes through subgraphs in search of two tensors that are live at once in the same memory."""

    def __init__(self, model: Model, offsets: Mapping[Tensor, int]) -> None:
        self.arena = _Arena(list(model.tensors()), offsets)

    def overlap(self, graph: Subgraph) -> tuple[Tensor, Tensor] | None:
        arena = self.arena
        arena.live = []
        last = {t: i for i, op in enumerate(graph.operators) for t in op.operands()}
        last |= dict.fromkeys(graph.outputs, len(graph.operators))
        for tensor in graph.inputs:
            if tensor in last and (others := arena.enter(tensor)):
                return others[0], tensor
        for i, op in enumerate(graph.operators):
            if pair := self._overlap_at(op):
                return pair
            for tensor in op.operands():
                if last[tensor] == i:
                    arena.leave(tensor)
        return None

    def _overlap_at(self, op: Operator) -> tuple[Tensor, Tensor] | None:
        """An operator may share memory only among its own operands, or with what it calls."""
        arena = self.arena
        for tensor in op.outputs:
            for other in arena.enter(tensor):
                if not (op_def(op).in_place and other in op.operands()):
                    return other, tensor
        own = set(op.operands()) if op.callees else ()
        inner = (t for graph in reachable(op.callees) for t in graph.tensors if t in arena.spans)
        pairs = ((other, t) for t in inner for other in arena.overlapping(arena.spans[t]))
        return min((p for p in pairs if p[0] not in own), key=self._numbers, default=None)

    def _numbers(self, pair: tuple[Tensor, Tensor]) -> list[int]:
        return [self.arena.spans[tensor][2] for tensor in pair]
