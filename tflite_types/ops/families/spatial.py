"""Pooling, resizing and rearranging images."""

from __future__ import annotations

from tflite_types.format._generated import tflite as fb
from tflite_types.ops.definition import (
    ALL_QUANTIZED,
    OpDef,
)

AVERAGE_POOL_2D = OpDef(
    "AVERAGE_POOL_2D", "input", "output", fb.Pool2DOptions, same_scale=ALL_QUANTIZED
)
MAX_POOL_2D = OpDef("MAX_POOL_2D", "input", "output", fb.Pool2DOptions, same_scale=ALL_QUANTIZED)
L2_POOL_2D = OpDef("L2_POOL_2D", "input", "output", fb.Pool2DOptions)
RESIZE_BILINEAR = OpDef(
    "RESIZE_BILINEAR",
    "input size:index",
    "output",
    fb.ResizeBilinearOptions,
    same_scale=ALL_QUANTIZED,
)
RESIZE_NEAREST_NEIGHBOR = OpDef(
    "RESIZE_NEAREST_NEIGHBOR",
    "input size:index",
    "output",
    fb.ResizeNearestNeighborOptions,
    same_scale=ALL_QUANTIZED,
)
SPACE_TO_DEPTH = OpDef(
    "SPACE_TO_DEPTH", "input", "output", fb.SpaceToDepthOptions, same_scale=ALL_QUANTIZED
)
DEPTH_TO_SPACE = OpDef(
    "DEPTH_TO_SPACE", "input", "output", fb.DepthToSpaceOptions, same_scale=ALL_QUANTIZED
)
SPACE_TO_BATCH_ND = OpDef(
    "SPACE_TO_BATCH_ND",
    "input block_shape:index paddings:index",
    "output",
    fb.SpaceToBatchNDOptions,
    same_scale=ALL_QUANTIZED,
)
BATCH_TO_SPACE_ND = OpDef(
    "BATCH_TO_SPACE_ND",
    "input block_shape:index indices:index",
    "output",
    fb.BatchToSpaceNDOptions,
    same_scale=ALL_QUANTIZED,
)
