"""Sums, extremes and rankings along axes."""

from __future__ import annotations

from tflite_types.format._generated import tflite as fb
from tflite_types.ops.definition import (
    ALL_QUANTIZED,
    OpDef,
)

MEAN = OpDef("MEAN", "input axis:index", "output", fb.ReducerOptions, keeps_range=True)
SUM = OpDef("SUM", "input axes:index", "output", fb.ReducerOptions)
REDUCE_PROD = OpDef("REDUCE_PROD", "input axes:index", "output", fb.ReducerOptions)
REDUCE_MAX = OpDef(
    "REDUCE_MAX", "input axes:index", "output", fb.ReducerOptions, same_scale=ALL_QUANTIZED
)
REDUCE_MIN = OpDef(
    "REDUCE_MIN", "input axes:index", "output", fb.ReducerOptions, same_scale=ALL_QUANTIZED
)
REDUCE_ANY = OpDef("REDUCE_ANY", "input reduction_indices:index", "output", fb.ReducerOptions)
REDUCE_ALL = OpDef("REDUCE_ALL", "input reduction_indices:index", "output", fb.ReducerOptions)
ARG_MAX = OpDef(
    "ARG_MAX", "input dim:index", "output:index", fb.ArgMaxOptions, type_option=("output_type", 0)
)
ARG_MIN = OpDef(
    "ARG_MIN", "input dim:index", "output:index", fb.ArgMinOptions, type_option=("output_type", 0)
)
TOPK_V2 = OpDef(
    "TOPK_V2", "input k:index", "values indices:index", fb.TopKV2Options, same_scale=ALL_QUANTIZED
)
UNIQUE = OpDef(
    "UNIQUE", "input", "output idx:index", fb.UniqueOptions, type_option=("idx_out_type", 1)
)
CUMSUM = OpDef("CUMSUM", "input axis:index", "output", fb.CumsumOptions)
SEGMENT_SUM = OpDef("SEGMENT_SUM", "input segment_ids:index", "output", fb.SegmentSumOptions)
UNSORTED_SEGMENT_SUM = OpDef(
    "UNSORTED_SEGMENT_SUM",
    "input segment_ids:index num_segments:index",
    "output",
    fb.UnsortedSegmentSumOptions,
)
UNSORTED_SEGMENT_PROD = OpDef(
    "UNSORTED_SEGMENT_PROD",
    "input segment_ids:index num_segments:index",
    "output",
    fb.UnsortedSegmentProdOptions,
)
UNSORTED_SEGMENT_MAX = OpDef(
    "UNSORTED_SEGMENT_MAX",
    "input segment_ids:index num_segments:index",
    "output",
    fb.UnsortedSegmentMaxOptions,
)
UNSORTED_SEGMENT_MIN = OpDef(
    "UNSORTED_SEGMENT_MIN",
    "input segment_ids:index num_segments:index",
    "output",
    fb.UnsortedSegmentMinOptions,
)
REDUCE_WINDOW = OpDef(
    "REDUCE_WINDOW",
    "input init_value window_shape:index window_strides:index window_dilations:index",
    "output",
    fb.ReduceWindowOptions,
)
