"""Picking or placing elements by index."""

from __future__ import annotations

from tflite_types.format._generated import tflite as fb
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import (
    ALL_QUANTIZED,
    OpDef,
)


def entries_along(table: Tensor | None, axis: int) -> int:
    """How many entries an index into a table's axis can choose from; at least one."""
    shape = table.shape if table else ()
    return max(shape[axis], 1) if -len(shape) <= axis < len(shape) else 1


SLICE = OpDef(
    "SLICE", "input begin:index size:index", "output", fb.SliceOptions, same_scale=ALL_QUANTIZED
)
STRIDED_SLICE = OpDef(
    "STRIDED_SLICE",
    "input begin:index end:index strides:index",
    "output",
    fb.StridedSliceOptions,
    same_scale=ALL_QUANTIZED,
)
GATHER = OpDef(
    "GATHER",
    "params indices:index",
    "output",
    fb.GatherOptions,
    same_scale=ALL_QUANTIZED,
    reads_table=True,
    table_axis=0,
    index_limit=lambda op: entries_along(op.input(0), op.option("axis", 0)),
)
GATHER_ND = OpDef(
    "GATHER_ND",
    "params indices:index",
    "output",
    fb.GatherNdOptions,
    same_scale=ALL_QUANTIZED,
    reads_table=True,
    table_axis=0,
)
SCATTER_ND = OpDef(
    "SCATTER_ND",
    "indices:index updates shape:index",
    "output",
    fb.ScatterNdOptions,
    same_scale=ALL_QUANTIZED,
)
DYNAMIC_UPDATE_SLICE = OpDef(
    "DYNAMIC_UPDATE_SLICE",
    "operand update start_indices:index",
    "output",
    fb.DynamicUpdateSliceOptions,
    same_scale=ALL_QUANTIZED,
)
SPARSE_TO_DENSE = OpDef(
    "SPARSE_TO_DENSE",
    "sparse_indices:index output_shape:index sparse_values default_value",
    "dense",
    fb.SparseToDenseOptions,
)
REVERSE_SEQUENCE = OpDef(
    "REVERSE_SEQUENCE", "input seq_lengths:index", "output", fb.ReverseSequenceOptions
)
MATRIX_DIAG = OpDef("MATRIX_DIAG", "diagonal", "output", fb.MatrixDiagOptions)
MATRIX_SET_DIAG = OpDef("MATRIX_SET_DIAG", "input diagonal", "result", fb.MatrixSetDiagOptions)
HASHTABLE_LOOKUP = OpDef("HASHTABLE_LOOKUP", "lookup:index keys:index values", "output hits:other")
