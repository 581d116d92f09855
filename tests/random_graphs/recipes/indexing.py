"""Slices, gathers and scatters."""

from collections import defaultdict

import numpy as np

from tests.random_graphs.draft import require
from tests.random_graphs.operands import (
    any_axis,
    constant_expression,
    indices,
    pick,
    pick_movable,
    pick_number,
    spelled,
    static_size,
    tensor_like,
)
from tests.random_graphs.program import INTEGER, is_dynamic, smallest

_RANKS = range(1, 7)


def slice_by_size(g):
    x = pick_movable(g, _RANKS)
    begin = [g.one_of(0, g.between(0, smallest(dim) - 1)) for dim in x.dims]
    size = [
        -1 if g.chance(0.8 if is_dynamic(dim) else 0.3) else g.between(1, smallest(dim) - start)
        for start, dim in zip(begin, x.dims, strict=True)
    ]
    dtype = "int64" if g.chance(0.1) else INTEGER
    g.op("SLICE", x, g.constant(begin, dtype), g.constant(size, dtype))


def _range_entry(g, size):
    """Begin, end, stride and the masks to set, for a range that is not empty."""
    first = g.between(0, size - 1)
    last = g.between(first, size - 1)
    stride = g.one_of(1, 1, 1, 2, 3, -1, -1, -2)
    begin, end = (first, last + 1) if stride > 0 else (last, first - 1)
    if end < 0 or (end < size and g.chance(0.3)):
        end -= size
    if g.chance(0.1):
        end = 100 if stride > 0 else -100
    masks = [mask for mask in ("beginMask", "endMask") if g.chance(0.4)]
    return spelled(g, begin, size), end, stride, masks


def _axis_entry(g, size):
    if g.chance(0.85):
        return _range_entry(g, size)
    position = spelled(g, g.between(0, size - 1), size)
    return position, position + 1, 1, ["shrinkAxisMask"]


def strided_slice(g):
    x = pick_movable(g, _RANKS)
    entries = [_axis_entry(g, smallest(dim)) for dim in x.dims]
    if g.chance(0.25) and g.beyond_micro():
        first = g.between(0, x.rank)
        entries[first : g.between(first, x.rank)] = [(0, 0, 1, ["ellipsisMask"])]
    elif g.chance(0.1) and g.beyond_micro():
        del entries[g.between(1, x.rank) :]
    if g.chance(0.25) and g.beyond_micro():
        entries.insert(g.between(0, len(entries)), (0, 0, 1, ["newAxisMask"]))
    masks = defaultdict(int, beginMask=0)
    for position, entry in enumerate(entries):
        for mask in entry[3]:
            masks[mask] |= 1 << position
    g.op("STRIDED_SLICE", x, *list(zip(*entries, strict=True))[:3], **masks)


def slice_by_offset(g):
    require(g.beyond_micro())
    x = pick(g, _RANKS)
    begin = [g.between(0, smallest(dim) - 1) for dim in x.dims]
    size = [g.between(1, smallest(dim) - start) for start, dim in zip(begin, x.dims, strict=True)]
    g.op("STRIDED_SLICE", x, begin, size, [1] * x.rank, offset=True)


def _small_dims(g, largest_rank):
    return [g.between(1, 4) for _ in range(g.between(0, largest_rank))]


def gather(g):
    x = pick_movable(g, _RANKS)
    axis = any_axis(g, x)
    batch_dims = g.between(0, axis) if g.chance(0.5) else 0
    at = indices(g, x.dims[:batch_dims] + _small_dims(g, 2), x.dims[axis])
    if 0 < batch_dims < at.rank:
        batch_dims = spelled(g, batch_dims, at.rank)
    g.op("GATHER", x, at, axis=spelled(g, axis, x.rank), batchDims=batch_dims)


def _coordinates(g, leading, dims):
    limit = min(map(smallest, dims))
    if g.chance(0.4):
        return indices(g, [*leading, len(dims)], limit)
    return g.constant(g.rng.integers(0, list(map(smallest, dims)), (*leading, len(dims))))


def gather_by_coordinates(g):
    x = pick_number(g, _RANKS)
    g.op("GATHER_ND", x, _coordinates(g, _small_dims(g, 2), x.dims[: g.between(1, x.rank)]))


def look_up(g):
    rows = g.between(2, 9)
    table = constant_expression(g, [rows, g.between(1, 6), *_small_dims(g, 1)])
    count = g.settings.dynamic_dims.get(0, g.between(1, 5))
    require(not g.nodes or g.chance(0.3))
    if g.chance(0.6):
        g.op("EMBEDDING_LOOKUP", g.input([count], INTEGER, (0, rows - 1)), table)
    else:
        at = g.input([count, *_small_dims(g, 1)], INTEGER, (0, rows - 1))
        g.op("GATHER", table, at, axis=0, batchDims=0)


def scatter(g):
    updates = pick_number(g, _RANKS)
    indexed = [g.between(2, 4) for _ in range(g.between(1, 2))]
    shape = indexed + [static_size(updates, axis) for axis in range(1, updates.rank)]
    at = _coordinates(g, [static_size(updates, 0)], indexed)
    require(at.dtype == INTEGER)
    g.op("SCATTER_ND", at, updates, shape)


def update_slice(g):
    x = pick_number(g, _RANKS)
    update = tensor_like(g, x, [g.between(1, smallest(dim)) for dim in x.dims])
    g.op("DYNAMIC_UPDATE_SLICE", x, update, indices(g, [x.rank], max(x.shape())))


def reverse_sequence(g):
    x = pick_number(g, range(2, 7))
    batch, sequence = g.shuffled(range(x.rank))[:2]
    lengths = indices(g, [x.dims[batch]], smallest(x.dims[sequence]) + 1)
    g.op("REVERSE_SEQUENCE", x, lengths, seqDim=sequence, batchDim=batch)


def one_hot(g):
    at = pick(g, range(5), INTEGER)
    on, off = g.one_of((1.0, 0.0), (1.0, 0.0), (0.75, -0.5), (1, 0), (np.True_, np.False_))
    g.op("ONE_HOT", at, g.between(2, 6), on, off, axis=g.between(-1, at.rank))


RECIPES = {
    slice_by_size: 2.5,
    strided_slice: 7,
    slice_by_offset: 0.4,
    gather: 3,
    gather_by_coordinates: 1.3,
    look_up: 3,
    scatter: 2,
    update_slice: 1.2,
    reverse_sequence: 1.7,
    one_hot: 4,
}
