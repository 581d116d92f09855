"""Blocks of memory that are needed for a while, and the room between those already placed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from tflite_types.format.table import Array
from tflite_types.graph.lifetimes import NEVER

ALIGNMENT = 16

_UNPLACED = NEVER - 1
"""As a last step, it comes before every first one."""


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


class Block(NamedTuple):
    size: int
    first: int
    last: int
    offset: int | None = None
    """If it is given beforehand."""


def live_bytes(blocks: Iterable[Block], steps: int) -> list[int]:
    """At each step."""
    changes = [0] * (steps + 1)
    for size, first, last, _ in blocks:
        if last >= max(first, 0):
            changes[max(first, 0)] += size
            changes[last + 1] -= size
    return list(accumulate(changes[:-1]))


def height(blocks: Sequence[Block], offsets: Sequence[int]) -> int:
    return max((at + block.size for block, at in zip(blocks, offsets, strict=True)), default=0)


class Layout:
    """Gives blocks their offsets, one by one. Blocks go by their index."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks
        self.offsets = [0] * len(blocks)
        self.compared = 0
        """Pairs of blocks, as a measure of the work done."""
        # The arrays go by first step, so all that can be live with a block lies in one slice.
        firsts = np.array([block.first for block in blocks], np.int32)
        lasts = np.array([block.last for block in blocks], np.int32)
        order = np.argsort(firsts, kind="stable")
        self._row = np.argsort(order).tolist()
        self._from = np.searchsorted(np.maximum.accumulate(lasts[order]), firsts).tolist()
        self._to = np.searchsorted(firsts[order], lasts, "right").tolist()
        self._lasts = np.full(len(blocks), _UNPLACED, np.int32)
        most = sum(block.size for block in blocks) + max((b.offset or 0 for b in blocks), default=0)
        self._starts = np.zeros(len(blocks), np.int32 if most < 2**30 else np.int64)
        self._ends = self._starts.copy()

    def put(self, index: int, offset: int) -> None:
        block, row = self._blocks[index], self._row[index]
        self.offsets[index] = offset
        self._starts[row], self._ends[row] = offset, offset + block.size
        self._lasts[row] = block.last

    def room(self, index: int) -> tuple[int, int]:
        """The first offset at which a block fits, and the one above which all is free for it."""
        starts, ends = self._taken(index)
        if not len(starts):
            return 0, 0
        size, top = self._blocks[index].size, int(ends[-1])
        if starts[0] >= size:
            return 0, top
        fits = starts[1:] - ends[:-1] >= size
        return int(ends[fits.argmax()]) if fits.any() else top, top

    def _taken(self, index: int) -> tuple[Array, Array]:
        """Sorted each on its own, starts and ends still show every gap between the blocks."""
        rows = slice(self._from[index], self._to[index])
        live = self._lasts[rows] >= self._blocks[index].first
        starts, ends = self._starts[rows][live], self._ends[rows][live]
        starts.sort()
        ends.sort()
        self.compared += len(starts)
        return starts, ends


def greedy_offsets(blocks: Sequence[Block]) -> list[int]:
    """Micro's planner: the largest first, and of equals the later, each as low as it fits."""
    layout, free = Layout(blocks), []
    for index, block in enumerate(blocks):
        if block.offset is None:
            free.append(index)
        else:
            layout.put(index, block.offset)
    for index in sorted(free, key=lambda i: (-blocks[i].size, -i)):
        layout.put(index, layout.room(index)[0])
    return layout.offsets
