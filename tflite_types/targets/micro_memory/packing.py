"""Searching for offsets that leave as little unused as can be found with bounded work."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from tflite_types.targets.micro_memory.blocks import Block, Layout, height

_MAX_PLACEMENTS = 200_000
_COMPARISONS_PER_PLACEMENT = 1500
"""So many take about as long as placing a block that has few neighbours."""
_MAX_ROUNDS = 60


def packed(blocks: Sequence[Block], live: Sequence[int]) -> list[int]:
    """`live` are the bytes in use at each step. The search ends if it gets down to their peak."""
    least, work = max(live, default=0), 0
    best: list[int] = []
    for layout in _attempts(blocks, live, least):
        if not best or height(blocks, layout.offsets) < height(blocks, best):
            best = layout.offsets
        work += len(blocks) + layout.compared // _COMPARISONS_PER_PLACEMENT
        if height(blocks, best) <= least or work > _MAX_PLACEMENTS:
            break
    return best


def _attempts(blocks: Sequence[Block], live: Sequence[int], least: int) -> Iterator[Layout]:
    """Several orders of placing, each tried again with the blocks that stuck out moved forward."""
    searches = [(_order(blocks, key), ceiling) for key, ceiling in _strategies(live, least)]
    for round_ in range(_MAX_ROUNDS):
        for order, ceiling in searches:
            layout = _placed(blocks, order, ceiling)
            yield layout
            late = {i for i in order if layout.offsets[i] + blocks[i].size > least}
            # Varying how far they move keeps the search from going round in a circle.
            ranks = {i: n * (round_ % 3) / 3 - 1 if i in late else n for n, i in enumerate(order)}
            order.sort(key=ranks.__getitem__)


_Key = Callable[[Block], tuple[int, ...]]


def _strategies(live: Sequence[int], least: int) -> list[tuple[_Key, int]]:
    def in_time(block: Block) -> tuple[int, ...]:
        return block.first, -block.last, -block.size

    def by_size(block: Block) -> tuple[int, ...]:
        return -block.size, block.first

    def by_length(block: Block) -> tuple[int, ...]:
        return block.first - block.last, -block.size

    def by_crowding(block: Block) -> tuple[int, ...]:
        return -max(live[block.first], live[block.last]), *by_length(block)

    return [(in_time, least), (by_size, 0), (by_crowding, least), (by_length, 0), (by_size, least)]


def _order(blocks: Sequence[Block], key: _Key) -> list[int]:
    return sorted(range(len(blocks)), key=lambda index: key(blocks[index]))


def _placed(blocks: Sequence[Block], order: list[int], ceiling: int) -> Layout:
    """Each as low as it fits, or right under the ceiling if the floor is taken.

    In a chain, that has inputs and outputs take turns at the two ends, which wastes nothing.
    """
    layout = Layout(blocks)
    for index in order:
        lowest, top = layout.room(index)
        highest = ceiling - blocks[index].size
        layout.put(index, highest if lowest and top <= highest else lowest)
    return layout
