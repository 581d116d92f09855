"""Picking or placing elements by index."""

from __future__ import annotations

from functools import partial

import numpy as np

from tflite_types.format._generated import tflite as fb
from tflite_types.format.table import Array
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import ALL_QUANTIZED, OpDef, moving
from tflite_types.ops.shape_rules.node import Node, Unknowable, given_by, like
from tflite_types.ops.shape_rules.sizes import (
    Misfit,
    Shape,
    Unknown,
    axis_of,
    exceeds,
    known,
    same_shape,
    spelled,
)
from tflite_types.ops.shape_rules.slicing import strided_slicing


def entries_along(table: Tensor | None, axis: int) -> int:
    """How many entries an index into a table's axis can choose from; at least one."""
    shape = table.shape if table else ()
    return max(shape[axis], 1) if -len(shape) <= axis < len(shape) else 1


def _slice_shape(node: Node) -> Shape:
    shape = node.shape(0)
    begins, lengths = (node.per_axis(position, len(shape)) for position in (1, 2))
    result = []
    for size, begin, length in zip(shape, begins, lengths, strict=True):
        result.append(size - begin if length == -1 else length)
        numbers = known((size, begin, result[-1]))
        if numbers and not 0 <= numbers[1] <= numbers[1] + numbers[2] <= numbers[0]:
            raise Misfit(f"it takes {length} elements from {begin} on, of an axis of {size}")
    return tuple(result)


def _slice(node: Node) -> Array:
    spans = zip(node.integers(1), node.result, strict=True)
    return np.asarray(node.array(0)[tuple(slice(begin, begin + n) for begin, n in spans)])


def _strided_slice(node: Node) -> Array:
    taken = node.array(0)[tuple(run.as_slice() for run in strided_slicing(node).runs)]
    return np.asarray(taken).reshape(node.result)


def _gather_shape(node: Node) -> Shape:
    table, indices = node.shape(0), node.shape(1)
    axis, batch = axis_of(node.option("axis", 0), len(table)), node.option("batch_dims", 0)
    batch += len(indices) if batch < 0 else 0
    if not 0 <= batch <= min(axis, len(indices)):
        raise Misfit(f"it cannot have {batch} batch axes")
    shared = same_shape(table[:batch], indices[:batch], "the batches of its inputs")
    return (*shared, *table[batch:axis], *indices[batch:], *table[axis + 1 :])


def _indices(node: Node) -> Array:
    """Kernels refuse the negative indices that NumPy takes."""
    if ((indices := node.array(1)) < 0).any():
        raise Unknowable
    return indices


def _gather(node: Node) -> Array:
    if node.option("batch_dims"):
        raise Unknowable
    return np.asarray(np.take(node.array(0), _indices(node), node.option("axis", 0)))


def _gather_nd_shape(node: Node) -> Shape:
    table, (*outer, depth) = node.shape_from(0, 1), node.shape_from(1, 1)
    if isinstance(depth, Unknown):
        raise Unknowable
    if depth > len(table):
        raise Misfit(f"its indices have {depth} parts, for a rank of {len(table)}")
    return (*outer, *table[depth:])


def _gather_nd(node: Node) -> Array:
    return np.asarray(node.array(0)[tuple(np.moveaxis(_indices(node), -1, 0))])


def updated_shape(node: Node) -> Shape:
    shape = node.shape(0)
    update = node.shape(1, len(shape))
    if any(map(exceeds, update, shape)):
        raise Misfit(f"its update {spelled(update)} is larger than {spelled(shape)}")
    return shape


def _lookup_shapes(node: Node) -> list[Shape]:
    count = node.shape(0, rank=1)
    return [(*count, *node.shape_from(2, 1)[1:]), count]


_gathering = partial(moving, reads_table=True, table_axis=0)

SLICE = moving(
    "SLICE",
    "input begin:index size:index",
    "output",
    fb.SliceOptions,
    shape=_slice_shape,
    evaluate=_slice,
)
STRIDED_SLICE = moving(
    "STRIDED_SLICE",
    "input begin:index end:index strides:index",
    "output",
    fb.StridedSliceOptions,
    shape=lambda node: strided_slicing(node).result,
    evaluate=_strided_slice,
)
GATHER = _gathering(
    "GATHER",
    "params indices:index",
    "output",
    fb.GatherOptions,
    index_limit=lambda op: entries_along(op.input(0), op.option("axis", 0)),
    shape=_gather_shape,
    evaluate=_gather,
)
GATHER_ND = _gathering(
    "GATHER_ND",
    "params indices:index",
    "output",
    fb.GatherNdOptions,
    shape=_gather_nd_shape,
    evaluate=_gather_nd,
)
SCATTER_ND = OpDef(
    "SCATTER_ND",
    "indices:index updates shape:index",
    "output",
    fb.ScatterNdOptions,
    same_scale=ALL_QUANTIZED,
    shape=given_by(2),
)
DYNAMIC_UPDATE_SLICE = OpDef(
    "DYNAMIC_UPDATE_SLICE",
    "operand update start_indices:index",
    "output",
    fb.DynamicUpdateSliceOptions,
    same_scale=ALL_QUANTIZED,
    shape=updated_shape,
)
SPARSE_TO_DENSE = OpDef(
    "SPARSE_TO_DENSE",
    "sparse_indices:index output_shape:index sparse_values default_value",
    "dense",
    fb.SparseToDenseOptions,
    shape=given_by(1),
)
REVERSE_SEQUENCE = OpDef(
    "REVERSE_SEQUENCE",
    "input seq_lengths:index",
    "output",
    fb.ReverseSequenceOptions,
    shape=like(0),
)
MATRIX_DIAG = OpDef(
    "MATRIX_DIAG",
    "diagonal",
    "output",
    fb.MatrixDiagOptions,
    shape=lambda node: (*node.shape_from(0, 1), node.shape(0)[-1]),
)
MATRIX_SET_DIAG = OpDef(
    "MATRIX_SET_DIAG", "input diagonal", "result", fb.MatrixSetDiagOptions, shape=like(0)
)
HASHTABLE_LOOKUP = OpDef(
    "HASHTABLE_LOOKUP", "lookup:index keys:index values", "output hits:other", shape=_lookup_shapes
)
