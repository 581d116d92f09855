"""Operators that move, repeat or select values without computing on them."""

from dataclasses import replace

import numpy as np

from probes import tensors
from probes.case import Case, Node
from probes.definition import MOVABLE, Data, Fixed, Index, Simple, Variant, generator
from probes.operators.arithmetic import MIXED

X = Data((1, 4, 6, 4))
MATRIX = Data((4, 6))
SCALAR = Data((), choices=(2,), constant=True)
PADDING = Index([[0, 0], [1, 2], [2, 1], [0, 0]])
CONDITION = Fixed("bool", np.arange(24).reshape(4, 6) % 3 == 0)


def _moves(operator, inputs, reference, options=None, **settings):
    return Simple(operator, inputs, reference, options or {}, MOVABLE, **settings)


def _filled(shape, like, value=None):
    filled = np.zeros(shape, like.dtype if value is None else np.result_type(like, value))
    if value is not None:
        filled[...] = value
    return filled


def _pad(x, padding, value=None):
    padded = _filled(x.shape + padding.sum(1), x, value)
    padded[tuple(map(slice, padding[:, 0], padding[:, 0] + x.shape))] = x
    return padded


def _placed(base, where, values):
    placed = base.astype(np.result_type(base, values))
    placed[where] = values
    return placed


def _space_to_depth(x):
    return x.reshape(1, 2, 2, 3, 2, 4).transpose(0, 1, 3, 2, 4, 5).reshape(1, 2, 3, 16)


def _depth_to_space(x):
    return x.reshape(1, 4, 6, 2, 2, 1).transpose(0, 1, 3, 2, 4, 5).reshape(1, 8, 12, 1)


def _space_to_batch(x, _, padding):
    padded = _pad(x, np.array([[0, 0], *padding, [0, 0]]))
    return padded.reshape(3, 2, 4, 2, 4).transpose(1, 3, 0, 2, 4).reshape(4, 3, 4, 4)


def _batch_to_space(x, *_):
    return x.reshape(2, 2, 2, 3, 2).transpose(2, 0, 3, 1, 4).reshape(1, 4, 6, 2)[:, 1:, :-1]


def _reverse_sequence(x, lengths):
    rows = zip(x, lengths, strict=True)
    return np.stack([np.concatenate([row[:n][::-1], row[n:]]) for row, n in rows])


def _unique(x):
    values = list(dict.fromkeys(x.tolist()))
    return np.array(values), np.array([values.index(value) for value in x.tolist()])


class _Gather(Simple):
    """Also gathers from a constant with a scale per column, and from a vector of strings."""

    def make(self, variant):
        if variant.output == "str":
            vector = Simple("GATHER", [Data((4,)), *self.inputs[1:]], self.reference)
            return vector.make(variant)
        if not variant.data[0].endswith("/axis"):
            return super().make(variant)
        source = tensors.weight(generator(), variant.data[0], (4, 6), axis=1)
        rows = [3, 0, 2]
        expected = source.real[rows]
        if variant.output.endswith("/axis"):
            output = replace(source, values=source.values[rows], constant=False)
        else:
            output = variant.activation(variant.output, expected)
        return Case(Node("GATHER", [source, variant.index(0, rows)], [output]), [expected])


DEFINITIONS = [
    _moves("RESHAPE", [X, Index([8, 12])], np.reshape, {"newShape": [8, 12]}),
    _moves("SQUEEZE", [X], np.squeeze, {"squeezeDims": [0]}),
    _moves("EXPAND_DIMS", [MATRIX, Index(1)], lambda x, _: x[:, None]),
    _moves("TRANSPOSE", [X, Index([0, 3, 1, 2])], np.transpose),
    _moves("CONCATENATION", [X, X], lambda *xs: np.concatenate(xs, 3), {"axis": 3}, extra=MIXED),
    _moves("PACK", [MATRIX, MATRIX], lambda *xs: np.stack(xs, 1), {"valuesCount": 2, "axis": 1}),
    _moves("UNPACK", [Data((2, 4, 6))], list, {"num": 2, "axis": 0}),
    _moves("SPLIT", [Index(2), X], lambda _, x: np.split(x, 2, 2), {"numSplits": 2}),
    _moves(
        "SPLIT_V", [X, Index([2, 4]), Index(2)], lambda x, *_: np.split(x, [2], 2), {"numSplits": 2}
    ),
    _moves("SLICE", [X, Index([0, 1, 2, 0]), Index([1, 2, 3, 4])], lambda x, *_: x[:, 1:3, 2:5]),
    _moves(
        "STRIDED_SLICE",
        [X, Index([0, 1, 2, 0]), Index([1, 3, 6, 4]), Index([1, 1, 1, 1])],
        lambda x, *_: x[:, 1:3, 2:6],
    ),
    _moves("PAD", [X, PADDING], _pad),
    _moves("PADV2", [X, PADDING, SCALAR], _pad),
    _moves("MIRROR_PAD", [X, PADDING], lambda x, padding: np.pad(x, padding, "reflect")),
    _moves("TILE", [MATRIX, Index([2, 3])], np.tile),
    _moves("BROADCAST_TO", [Data((4, 1)), Index([2, 4, 3])], np.broadcast_to),
    _moves("FILL", [Index([2, 3]), replace(SCALAR, constant=False)], np.full),
    _moves("REVERSE_V2", [MATRIX, Index([1])], lambda x, _: x[:, ::-1]),
    _moves("REVERSE_SEQUENCE", [MATRIX, Index([2, 6, 3, 4])], _reverse_sequence, {"seqDim": 1}),
    _moves("SPACE_TO_DEPTH", [X], _space_to_depth, {"blockSize": 2}),
    _moves("DEPTH_TO_SPACE", [X], _depth_to_space, {"blockSize": 2}),
    _moves("SPACE_TO_BATCH_ND", [X, Index([2, 2]), Index([[1, 1], [2, 0]])], _space_to_batch),
    _moves(
        "BATCH_TO_SPACE_ND",
        [Data((4, 2, 3, 2)), Index([2, 2]), Index([[1, 0], [0, 1]])],
        _batch_to_space,
    ),
    _moves(
        "RESIZE_NEAREST_NEIGHBOR", [X, Index([8, 12])], lambda x, _: x.repeat(2, 1).repeat(2, 2)
    ),
    _Gather(
        "GATHER",
        [MATRIX, Index([3, 0, 2])],
        lambda x, rows: x[rows],
        tokens=MOVABLE,
        extra=(
            *(Variant(("qi8/axis",), output) for output in ("qi8/axis", "qi8", "f32")),
            *(Variant((source,), "f32") for source in ("f16", "bf16", "qi8", "qi4")),
        ),
    ),
    _moves("GATHER_ND", [Data((4, 3, 2)), Index([[3, 1], [1, 2]])], lambda x, at: x[tuple(at.T)]),
    _moves(
        "SCATTER_ND",
        [Index([[3], [1]]), Data((2, 6)), Index([4, 6])],
        lambda at, updates, shape: _placed(_filled(shape, updates), at[:, 0], updates),
    ),
    _moves(
        "SPARSE_TO_DENSE",
        [Index([[0, 1], [1, 2], [2, 0]]), Index([3, 4]), Data((3,)), SCALAR],
        lambda at, shape, values, rest: _placed(np.full(shape, rest), tuple(at.T), values),
    ),
    _moves(
        "DYNAMIC_UPDATE_SLICE",
        [MATRIX, Data((2, 3)), Index([1, 2])],
        lambda x, update, _: _placed(x, np.s_[1:3, 2:5], update),
    ),
    _moves("SELECT", [CONDITION, MATRIX, MATRIX], np.where),
    _moves("SELECT_V2", [CONDITION, MATRIX, MATRIX], np.where),
    _moves(
        "ONE_HOT",
        [Index([2, 0, 3]), Index(4), SCALAR, Data((), choices=(-1,), constant=True)],
        lambda at, depth, on, off: np.where(at[:, None] == np.arange(depth), on, off),
        {"axis": -1},
    ),
    _moves("MATRIX_DIAG", [Data((5,))], np.diag),
    _moves(
        "MATRIX_SET_DIAG",
        [Data((4, 4)), Data((4,))],
        lambda x, diagonal: _placed(x, np.diag_indices(4), diagonal),
    ),
    _moves("UNIQUE", [Data((9,), choices=(-3, 1, 2, 4))], _unique, index_option="idxOutType"),
    _moves(
        "DILATE",
        [MATRIX, Index([2, 3]), SCALAR],
        lambda x, _, value: _placed(np.full((7, 16), value), np.s_[::2, ::3], x),
    ),
    _moves(
        "STABLEHLO_PAD",
        [MATRIX, SCALAR],
        lambda x, value: _pad(x, np.array([[1, 0], [2, 1]]), value),
        {"edgePaddingLow": [1, 2], "edgePaddingHigh": [0, 1], "interiorPadding": [0, 0]},
    ),
    _moves(
        "STABLEHLO_GATHER",
        [MATRIX, Index([[3], [0], [2]])],
        lambda x, at: x[at[:, 0]],
        {
            "offsetDims": [1],
            "collapsedSliceDims": [0],
            "startIndexMap": [0],
            "indexVectorDim": 1,
            "sliceSizes": [1, 6],
        },
    ),
    # Many lookups: for packed int4 the kernel writes nothing, and a short output could match
    # by chance whatever the memory held before.
    _moves(
        "HASHTABLE_LOOKUP",
        [Index(list(range(141, -1, -3))), Index(list(range(0, 192, 3))), Data((64,))],
        lambda wanted, _, values: (values[wanted // 3], np.ones(len(wanted))),
    ),
    _moves("SHAPE", [X], lambda x: np.array(x.shape), index_option="outType"),
    _moves("RANK", [X], np.ndim),
    Simple(
        "BROADCAST_ARGS",
        [Index([4, 1, 3]), Index([2, 1])],
        lambda *shapes: np.array(np.broadcast_shapes(*map(tuple, shapes))),
        tokens=("i32",),
    ),
]
