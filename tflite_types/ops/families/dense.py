"""Matrix products and embeddings."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tflite_types.dtypes.table import TensorType
from tflite_types.format._generated import tflite as fb
from tflite_types.format.table import Array
from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import (
    OpDef,
)
from tflite_types.ops.families.indexing import entries_along


def least_product_scale(type_: TensorType, scales: Sequence[float]) -> float:
    """XNNPACK's limit on input scale times weight scale. It has no int16 kernels."""
    return 0.0 if type_ == TensorType.INT16 else math.prod(scales[:2]) / 256


def dense_bias_shift(error: Array, means: Array) -> Array | None:
    """For weights whose first axis is the output channel and whose last is the input channel."""
    if len(means) != error.shape[-1]:
        return None
    shift: Array = (error * means).reshape(len(error), -1).sum(1)
    return shift


def _column_axis(op: Operator) -> int | None:
    weight = op.input(1)
    return len(weight.shape) - (2 if op.option("adj_y") else 1) if weight else None


FULLY_CONNECTED = OpDef(
    "FULLY_CONNECTED",
    "input filter:weight bias:bias?",
    "output*",
    fb.FullyConnectedOptions,
    per_axis_dim=0,
    fuses_activation=True,
    least_output_scale=least_product_scale,
    bias_shift=dense_bias_shift,
)
BATCH_MATMUL = OpDef(
    "BATCH_MATMUL",
    "x y:weight",
    "output",
    fb.BatchMatMulOptions,
    channel_axis=_column_axis,
    reads_table=True,
)
EMBEDDING_LOOKUP = OpDef(
    "EMBEDDING_LOOKUP",
    "lookup:index value:weight",
    "output",
    per_axis_dim=0,
    copies_weights=True,
    index_limit=lambda op: entries_along(op.input(1), 0),
)
EMBEDDING_LOOKUP_SPARSE = OpDef(
    "EMBEDDING_LOOKUP_SPARSE",
    "ids:index indices:index dense_shape:index weights value:weight",
    "output",
    fb.EmbeddingLookupSparseOptions,
)
