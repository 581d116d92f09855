"""Operators that reshape, join, split, pad and repeat."""

import numpy as np

from tests.random_graphs.draft import require
from tests.random_graphs.operands import (
    activation,
    any_axis,
    index_vector,
    pick,
    pick_movable,
    pick_number,
    replaced,
    reshape_to_rank,
    shape_operand,
    spelled,
    static_axis,
    static_size,
    tensor_like,
)
from tests.random_graphs.program import is_dynamic, smallest

_RANKS = range(1, 7)


def reshape_randomly(g):
    reshape_to_rank(g, pick_movable(g), g.one_of(0, 1, 2, 2, 3, 3, 4, 4, 4, 5, 6))


def squeeze(g):
    x = pick_movable(g, _RANKS)
    ones = [axis for axis, dim in enumerate(x.dims) if dim == 1]
    chosen = g.shuffled(ones)[: g.between(1, len(ones))]
    axes = [spelled(g, axis, x.rank) for axis in chosen]
    g.op("SQUEEZE", x, squeezeDims=[] if g.chance(0.25) else axes)


def expand(g):
    x = pick_movable(g, range(6))
    axis = spelled(g, g.between(0, x.rank), x.rank + 1)
    g.op("EXPAND_DIMS", x, g.one_of(axis, [axis]))


def transpose(g):
    x = pick_movable(g, range(2, 7))
    order = g.shuffled(range(x.rank))
    if g.chance(0.1) and g.beyond_micro():
        order = [spelled(g, axis, x.rank) for axis in order]
    g.op("TRANSPOSE", x, order)


def concatenate(g):
    x = pick_movable(g, _RANKS)
    axis = any_axis(g, x)
    sizes = [g.one_of(x.dims[axis], g.between(1, 3)) for _ in range(g.between(1, 3))]
    parts = g.shuffled([x, *(tensor_like(g, x, replaced(x.dims, axis, size)) for size in sizes)])
    fused = activation(g, 0.03 if x.real else 0)
    g.op("CONCATENATION", *parts, axis=spelled(g, axis, x.rank), **fused)


def pack(g):
    x = pick_number(g, range(6))
    parts = g.shuffled([x, *(tensor_like(g, x, x.dims) for _ in range(g.between(0, 3)))])
    axis = spelled(g, g.between(0, x.rank), x.rank + 1)
    g.op("PACK", *parts, valuesCount=len(parts), axis=axis)


def unpack(g):
    x = pick_movable(g, _RANKS)
    axis = static_axis(g, x)
    require(x.dims[axis] <= 4)
    g.op("UNPACK", x, num=x.dims[axis], axis=spelled(g, axis, x.rank))


def split_evenly(g):
    x = pick_number(g, _RANKS)
    axis = static_axis(g, x, at_least=2)
    count = g.one_of(*(count for count in (2, 3, 4) if x.dims[axis] % count == 0))
    g.op("SPLIT", spelled(g, axis, x.rank), x, numSplits=count)


def split_by_sizes(g):
    x = pick_number(g, _RANKS)
    axis = static_axis(g, x, at_least=2)
    cuts = sorted(g.shuffled(range(1, x.dims[axis]))[: g.between(1, 2)])
    sizes = np.diff([0, *cuts, x.dims[axis]])
    if g.chance(0.4):
        sizes[g.between(0, len(cuts))] = -1
    g.op("SPLIT_V", x, sizes, spelled(g, axis, x.rank), numSplits=len(sizes))


def _margins(g, limits):
    """For each axis, what to add before and after it."""
    return [
        [g.between(0, limit), g.between(0, limit)] if g.chance(0.6) else [0, 0] for limit in limits
    ]


def pad(g):
    x = pick_number(g, _RANKS)
    margins = index_vector(g, _margins(g, [2] * x.rank))
    if g.chance(0.5):
        g.op("PAD", x, margins)
    else:
        g.op("PADV2", x, margins, tensor_like(g, x, []))


def mirror_pad(g):
    x, symmetric = pick_number(g, _RANKS), g.between(0, 1)
    limits = [min(smallest(dim) - 1 + symmetric, 3) for dim in x.dims]
    g.op("MIRROR_PAD", x, index_vector(g, _margins(g, limits)), mode=symmetric)


def tile(g):
    x = pick_movable(g, _RANKS)
    g.op("TILE", x, index_vector(g, [g.one_of(1, 1, 2, 3) for _ in x.dims]))


def broadcast(g):
    x = pick_movable(g)
    dims = [g.between(1, 4) if dim == 1 else dim for dim in x.dims]
    leading = [g.between(1, 3)] if g.chance(0.4) or not dims else []
    g.op("BROADCAST_TO", x, shape_operand(g, x, leading + dims))


def reverse(g):
    x = pick_movable(g, _RANKS)
    first = any_axis(g, x)
    count = g.between(1, x.rank - first) if g.chance(0.3) else 1
    g.op("REVERSE_V2", x, [spelled(g, axis, x.rank) for axis in range(first, first + count)])


def exchange_space_and_depth(g):
    kind = g.one_of("SPACE_TO_DEPTH", "DEPTH_TO_SPACE")
    g.op(kind, pick_number(g, [4]), blockSize=g.one_of(2, 2, 2, 3))


def space_to_batch(g):
    x = pick(g, [3, 4])
    block = [1 if is_dynamic(dim) else g.between(1, 3) for dim in x.dims[1:-1]]
    before = [g.between(0, 2) for _ in block]
    after = -(np.add(x.shape()[1:-1], before)) % block
    return g.op("SPACE_TO_BATCH_ND", x, block, np.stack([before, after], 1))


def batch_to_space(g):
    x = pick(g, [3, 4])
    batch = static_size(x, 0)
    require(batch > 1)
    block = g.shuffled([batch, 1][: x.rank - 2])
    g.op("BATCH_TO_SPACE_ND", x, block, _margins(g, [1] * len(block)))


def resize(g):
    x = pick(g, [4])
    kind = g.one_of("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
    flags = [(False, False), (True, False), (False, True)]
    if kind == "RESIZE_NEAREST_NEIGHBOR" and g.beyond_micro():
        flags.append((True, True))
    align, half = g.one_of(*flags)
    size = g.one_of([2 * size for size in x.shape()[1:3]], [g.between(1, 9), g.between(1, 9)])
    g.op(kind, x, size, alignCorners=align, halfPixelCenters=half)


RECIPES = {
    reshape_randomly: 2,
    squeeze: 2.5,
    expand: 1.5,
    transpose: 2.5,
    concatenate: 3,
    pack: 1.5,
    unpack: 1.5,
    split_evenly: 1.5,
    split_by_sizes: 1.3,
    pad: 2.5,
    mirror_pad: 1.5,
    tile: 1.5,
    broadcast: 1.2,
    reverse: 1.2,
    exchange_space_and_depth: 10,
    space_to_batch: 1.2,
    batch_to_space: 2.5,
    resize: 4.5,
}
