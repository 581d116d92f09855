"""Sums, extremes and rankings along axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tflite_types.format._generated import tflite as fb
from tflite_types.format.table import Table
from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import ALL_QUANTIZED, OpDef, op_def
from tflite_types.ops.shape_rules.node import Node, like
from tflite_types.ops.shape_rules.sizes import (
    Misfit,
    Shape,
    Unknown,
    axis_of,
    exceeds,
    same,
    same_shape,
    unknown,
    with_axis,
)
from tflite_types.ops.shape_rules.windows import window_counts


def reduced_axes(node: Node) -> tuple[int, ...]:
    """Each once, in order. A scalar has none, whatever it is told."""
    rank = len(node.shape(0))
    return tuple(sorted({axis_of(axis, rank) for axis in node.integers(1)})) if rank else ()


def _reduced(node: Node) -> Shape:
    shape, axes = node.shape(0), reduced_axes(node)
    if node.option("keep_dims"):
        return tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def _without_axis(node: Node) -> Shape:
    return with_axis(node.shape(0), node.axis(1, len(node.shape(0))))


def _top_shapes(node: Node) -> list[Shape]:
    (*outer, size), count = node.shape_from(0, 1), node.size(1)
    if exceeds(count, size):
        raise Misfit(f"it cannot take the top {count} of {size}")
    return [(*outer, count)] * 2


def _segments(node: Node) -> Shape:
    shape, ids = node.shape_from(0, 1), node.knowledge.values(node.tensor(1))
    same(shape[0], node.shape(1, rank=1)[0], "the numbers of its rows and of its segment ids")
    return Unknown() if ids is None else int(ids.max(initial=-1)) + 1, *shape[1:]


def _unsorted_segments(node: Node) -> Shape:
    shape, ids = node.shape(0), node.shape(1)
    same_shape(shape[: len(ids)], ids, "the shapes of its rows and of its segment ids")
    return node.size(2), *shape[len(ids) :]


def _windows(node: Node) -> Shape:
    return window_counts(node.shape(0), *map(node.integers, (2, 3, 4)))


def _reduction(name: str, axes: str, function: Callable[..., Any], **traits: Any) -> OpDef:
    """Define an operator that applies a NumPy reduction along the axes in its operand `axes`."""

    def evaluate(node: Node) -> Any:
        return np.reshape(function(node.array(0), reduced_axes(node)), node.result)

    inputs, options = f"input {axes}:index", fb.ReducerOptions
    return OpDef(name, inputs, "output", options, shape=_reduced, evaluate=evaluate, **traits)


def _index_of(name: str, options: type[Table], find: Callable[..., Any]) -> OpDef:
    return OpDef(
        name,
        "input dim:index",
        "output:index",
        options,
        type_option=("output_type", 0),
        shape=_without_axis,
        evaluate=lambda node: find(node.array(0), node.integers(1)[0]),
    )


def _unsorted_segment(name: str, options: type[Table]) -> OpDef:
    inputs = "input segment_ids:index num_segments:index"
    return OpDef(name, inputs, "output", options, shape=_unsorted_segments)


MEAN = _reduction("MEAN", "axis", np.mean, keeps_range=True)
SUM = _reduction("SUM", "axes", np.sum)
REDUCE_PROD = _reduction("REDUCE_PROD", "axes", np.prod, keeps_symbols=True)
REDUCE_MAX = _reduction("REDUCE_MAX", "axes", np.max, same_scale=ALL_QUANTIZED)
REDUCE_MIN = _reduction("REDUCE_MIN", "axes", np.min, same_scale=ALL_QUANTIZED)
REDUCE_ANY = _reduction("REDUCE_ANY", "reduction_indices", np.any)
REDUCE_ALL = _reduction("REDUCE_ALL", "reduction_indices", np.all)
REDUCTIONS = (MEAN, SUM, REDUCE_MAX, REDUCE_MIN, REDUCE_PROD, REDUCE_ANY, REDUCE_ALL)
ARG_MAX = _index_of("ARG_MAX", fb.ArgMaxOptions, np.argmax)
ARG_MIN = _index_of("ARG_MIN", fb.ArgMinOptions, np.argmin)
TOPK_V2 = OpDef(
    "TOPK_V2",
    "input k:index",
    "values indices:index",
    fb.TopKV2Options,
    same_scale=ALL_QUANTIZED,
    shape=_top_shapes,
)
UNIQUE = OpDef(
    "UNIQUE",
    "input",
    "output idx:index",
    fb.UniqueOptions,
    type_option=("idx_out_type", 1),
    shape=lambda node: [unknown(1), node.shape(0, rank=1)],
)
CUMSUM = OpDef("CUMSUM", "input axis:index", "output", fb.CumsumOptions, shape=like(0))
SEGMENT_SUM = OpDef(
    "SEGMENT_SUM", "input segment_ids:index", "output", fb.SegmentSumOptions, shape=_segments
)
UNSORTED_SEGMENT_SUM = _unsorted_segment("UNSORTED_SEGMENT_SUM", fb.UnsortedSegmentSumOptions)
UNSORTED_SEGMENT_PROD = _unsorted_segment("UNSORTED_SEGMENT_PROD", fb.UnsortedSegmentProdOptions)
UNSORTED_SEGMENT_MAX = _unsorted_segment("UNSORTED_SEGMENT_MAX", fb.UnsortedSegmentMaxOptions)
UNSORTED_SEGMENT_MIN = _unsorted_segment("UNSORTED_SEGMENT_MIN", fb.UnsortedSegmentMinOptions)
REDUCE_WINDOW = OpDef(
    "REDUCE_WINDOW",
    "input init_value window_shape:index window_strides:index window_dilations:index",
    "output",
    fb.ReduceWindowOptions,
    shape=_windows,
)


def has_one_factor(op: Operator) -> bool:
    """Whether it is a product that only copies, which kernels do without rescaling."""
    return op_def(op) is REDUCE_PROD and op.operands()[0].size == op.outputs[0].size
