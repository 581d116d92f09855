"""Matrix products and embeddings."""

from __future__ import annotations

import numpy as np

from tflite_types.format._generated import tflite as fb
from tflite_types.format.table import Array
from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import OpDef
from tflite_types.ops.families.indexing import entries_along
from tflite_types.ops.shape_rules.node import Node, stated
from tflite_types.ops.shape_rules.sizes import (
    Shape,
    Size,
    Unknown,
    broadcast,
    divided,
    product,
    same,
    spelled,
)


def dense_bias_shift(error: Array, means: Array) -> Array | None:
    """For weights whose first axis is the output channel and whose last is the input channel."""
    if len(means) != error.shape[-1]:
        return None
    shift: Array = (error * means).reshape(len(error), -1).sum(1)
    return shift


def _column_axis(op: Operator) -> int | None:
    weight = op.input(1)
    return len(weight.shape) - (2 if op.option("adj_y") else 1) if weight else None


def biased(node: Node, position: int, channels: Size) -> Size:
    """The number of output channels, for each of which a bias has to have a value."""
    bias = node.knowledge.shape(node.tensor(position)) if node.has(position) else None
    if bias is None:
        return channels
    return same(channels, product(bias), "its output channels and the values of its bias")


def _dense_shapes(node: Node) -> list[Shape]:
    """A second output is the work space of the kernel for shuffled weights."""
    units, depth = node.shape(1, rank=2)
    units, others = biased(node, 2, units), stated(node)[1:]
    if node.option("keep_num_dims"):
        data = node.shape_from(0, 1)
        same(data[-1], depth, "the last axes of its input and of its weights")
        return [(*data[:-1], units), *others]
    whole = node.knowledge.shape(node.tensor(0))
    count = Unknown() if whole is None else product(whole)
    return [(divided(count, depth, "its input's size and its weights' depth"), units), *others]


def _dense(node: Node) -> Array:
    weights = node.array(1).astype(np.float64)
    result = node.array(0).reshape(-1, weights.shape[1]) @ weights.T
    return np.asarray(result + (node.array(2) if node.has(2) else 0)).reshape(node.result)


def _product_shape(node: Node) -> Shape:
    x, y = node.shape_from(0, 2), node.shape_from(1, 2)
    rows, depth = x[:-3:-1] if node.option("adj_x") else x[-2:]
    other_depth, columns = y[:-3:-1] if node.option("adj_y") else y[-2:]
    same(depth, other_depth, f"the inner sizes of {spelled(x)} and {spelled(y)}")
    return *broadcast(x[:-2], y[:-2]), rows, columns


def _matrix_product(node: Node) -> Array:
    x, y = (
        array.swapaxes(-1, -2) if node.option(name) else array
        for array, name in zip(node.arrays(), ("adj_x", "adj_y"), strict=True)
    )
    return np.asarray(x.astype(np.float64) @ y)


FULLY_CONNECTED = OpDef(
    "FULLY_CONNECTED",
    "input filter:weight bias:bias?",
    "output*",
    fb.FullyConnectedOptions,
    per_axis_dim=0,
    fuses_activation=True,
    bias_shift=dense_bias_shift,
    shape=_dense_shapes,
    evaluate=_dense,
)
BATCH_MATMUL = OpDef(
    "BATCH_MATMUL",
    "x y:weight",
    "output",
    fb.BatchMatMulOptions,
    channel_axis=_column_axis,
    reads_table=True,
    shape=_product_shape,
    evaluate=_matrix_product,
)
EMBEDDING_LOOKUP = OpDef(
    "EMBEDDING_LOOKUP",
    "lookup:index value:weight",
    "output",
    per_axis_dim=0,
    copies_weights=True,
    index_limit=lambda op: entries_along(op.input(1), 0),
    shape=lambda node: (*node.shape(0, rank=1), *node.shape_from(1, 2)[1:]),
)
EMBEDDING_LOOKUP_SPARSE = OpDef(
    "EMBEDDING_LOOKUP_SPARSE",
    "ids:index indices:index dense_shape:index weights value:weight",
    "output",
    fb.EmbeddingLookupSparseOptions,
    shape=lambda node: (*node.sizes(2)[:-1], *node.shape_from(4, 2)[1:]),
)
