"""Operators that move, repeat or select values, and those that compute on shapes."""

import numpy as np


def _strided_slice(
    x,
    begin,
    end,
    strides,
    beginMask=0,
    endMask=0,
    ellipsisMask=0,
    newAxisMask=0,
    shrinkAxisMask=0,
    offset=False,
):
    def entry(bit, start, stop, step):
        if ellipsisMask & bit:
            return ...
        if newAxisMask & bit:
            return None
        if shrinkAxisMask & bit:
            return start
        return slice(None if beginMask & bit else start, None if endMask & bit else stop, step)

    bounds = zip(begin, begin + end if offset else end, strides, strict=True)
    return x[tuple(entry(1 << position, *bound) for position, bound in enumerate(bounds))]


def _slice(x, begin, size):
    ends = np.where(size < 0, x.shape, begin + size)
    return x[tuple(map(slice, begin, ends))]


def _split_sizes(x, sizes, axis, numSplits):
    sizes = np.where(sizes < 0, x.shape[axis] - sizes[sizes >= 0].sum(), sizes)
    return np.split(x, np.cumsum(sizes)[:-1], int(axis))


def _gather(x, indices, axis, batchDims):
    axis %= x.ndim
    batchDims += indices.ndim if batchDims < 0 else 0
    if not batchDims:
        return np.take(x, indices, axis)
    return np.stack(
        [_gather(*pair, axis - 1, batchDims - 1) for pair in zip(x, indices, strict=True)]
    )


def _scatter(indices, updates, shape):
    result = np.zeros(shape, updates.dtype)
    np.add.at(result, tuple(np.moveaxis(indices, -1, 0)), updates)
    return result


def _update_slice(x, update, start):
    start = np.clip(start, 0, np.subtract(x.shape, update.shape))
    result = x.copy()
    result[tuple(map(slice, start, start + update.shape))] = update
    return result


def _reverse_sequence(x, lengths, seqDim, batchDim):
    rows = zip(np.moveaxis(x, (batchDim, seqDim), (0, 1)), lengths, strict=True)
    result = np.stack([np.concatenate([row[:n][::-1], row[n:]]) for row, n in rows])
    return np.moveaxis(result, (0, 1), (batchDim, seqDim))


def _one_hot(indices, depth, on, off, axis):
    return np.moveaxis(np.where(indices[..., None] == np.arange(depth), on, off), -1, axis)


def _select(condition, x, y):
    """A vector of conditions chooses along the first axis."""
    return np.where(condition.reshape(condition.shape + (1,) * (x.ndim - condition.ndim)), x, y)


def _space_to_depth(x, blockSize):
    n, h, w, c = x.shape
    blocks = x.reshape(n, h // blockSize, blockSize, w // blockSize, blockSize, c)
    return blocks.swapaxes(2, 3).reshape(n, h // blockSize, w // blockSize, -1)


def _depth_to_space(x, blockSize):
    n, h, w, _ = x.shape
    blocks = x.reshape(n, h, w, blockSize, blockSize, -1)
    return blocks.swapaxes(2, 3).reshape(n, h * blockSize, w * blockSize, -1)


def _phases(block):
    return [(slice(None), *map(slice, at, [None] * len(block), block)) for at in np.ndindex(*block)]


def _space_to_batch(x, block, padding):
    padded = np.pad(x, [(0, 0), *padding, (0, 0)])
    return np.concatenate(np.stack([padded[phase] for phase in _phases(block)]))


def _batch_to_space(x, block, crops):
    parts = np.split(x, block.prod())
    sizes = x.shape[1:-1] * block
    whole = np.zeros((len(parts[0]), *sizes, x.shape[-1]), x.dtype)
    for phase, part in zip(_phases(block), parts, strict=True):
        whole[phase] = part
    return whole[:, *map(slice, crops[:, 0], np.maximum(sizes - crops[:, 1], 0))]


REFERENCES = {
    "RESHAPE": lambda x, shape=None, newShape=None: x.reshape(newShape if shape is None else shape),
    "SQUEEZE": lambda x, squeezeDims: np.squeeze(x, tuple(squeezeDims) or None),
    "EXPAND_DIMS": lambda x, axis: np.expand_dims(x, axis.item()),
    "TRANSPOSE": np.transpose,
    "CONCATENATION": lambda *parts, axis: np.concatenate(parts, axis),
    "PACK": lambda *parts, valuesCount, axis: np.stack(parts, axis),
    "UNPACK": lambda x, num, axis: list(np.moveaxis(x, axis, 0)),
    "SPLIT": lambda axis, x, numSplits: np.split(x, numSplits, int(axis)),
    "SPLIT_V": _split_sizes,
    "SLICE": _slice,
    "STRIDED_SLICE": _strided_slice,
    "PAD": np.pad,
    "PADV2": lambda x, padding, value: np.pad(x, padding, constant_values=value.item()),
    "MIRROR_PAD": lambda x, padding, mode: np.pad(x, padding, ("reflect", "symmetric")[mode]),
    "TILE": np.tile,
    "BROADCAST_TO": np.broadcast_to,
    "FILL": np.full,
    "REVERSE_V2": lambda x, axes: np.flip(x, axes.tolist()),
    "REVERSE_SEQUENCE": _reverse_sequence,
    "SPACE_TO_DEPTH": _space_to_depth,
    "DEPTH_TO_SPACE": _depth_to_space,
    "SPACE_TO_BATCH_ND": _space_to_batch,
    "BATCH_TO_SPACE_ND": _batch_to_space,
    "GATHER": _gather,
    "GATHER_ND": lambda x, indices: x[tuple(np.moveaxis(indices, -1, 0))],
    "EMBEDDING_LOOKUP": lambda indices, table: table[indices],
    "SCATTER_ND": _scatter,
    "DYNAMIC_UPDATE_SLICE": _update_slice,
    "ONE_HOT": _one_hot,
    "SELECT": _select,
    "SELECT_V2": np.where,
    "SHAPE": lambda x, outType: np.array(x.shape, int),
    "RANK": np.ndim,
    "RANGE": np.arange,
    "BROADCAST_ARGS": lambda *shapes: np.array(np.broadcast_shapes(*map(tuple, shapes)), int),
}
