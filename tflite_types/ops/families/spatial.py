"""Pooling, resizing and rearranging images."""

from __future__ import annotations

from functools import partial

import numpy as np

from tflite_types.format._generated import tflite as fb
from tflite_types.ops.definition import ALL_QUANTIZED, OpDef
from tflite_types.ops.shape_rules.node import Node
from tflite_types.ops.shape_rules.sizes import Shape, Size, divided, product
from tflite_types.ops.shape_rules.windows import slid


def _pooled(node: Node) -> Shape:
    shape = node.shape(0, rank=4)
    window = node.option("filter_height", 0), node.option("filter_width", 0)
    return shape[0], *slid(node, shape[1:3], window, "hw"), shape[3]


def _resized(node: Node) -> Shape:
    shape = node.shape(0, rank=4)
    return shape[0], *node.per_axis(1, 2), shape[3]


def _deepened(node: Node) -> Shape:
    (batch, *sides, channels), block = node.shape(0, rank=4), node.option("block_size", 0)
    return batch, *(divided(n, block, "a side and its block") for n in sides), channels * block**2


def _spread(node: Node) -> Shape:
    (batch, *sides, channels), block = node.shape(0, rank=4), node.option("block_size", 0)
    return batch, *(n * block for n in sides), divided(channels, block**2, "its channels and block")


def _blocks(node: Node) -> list[tuple[Size, Size, Size]]:
    """For each spatial axis: its size, its block, and how much is padded or cropped."""
    sides = node.shape_from(0, 3)[1:-1]
    margins = [before + after for before, after in node.pairs(2, len(sides))]
    return list(zip(sides, node.per_axis(1, len(sides)), margins, strict=True))


def _batched(node: Node) -> Shape:
    shape, blocks = node.shape(0), _blocks(node)
    sides = [divided(n + extra, block, "a padded side and its block") for n, block, extra in blocks]
    return shape[0] * product(block for _, block, _ in blocks), *sides, shape[-1]


def _unbatched(node: Node) -> Shape:
    shape, blocks = node.shape(0), _blocks(node)
    batch = divided(shape[0], product(block for _, block, _ in blocks), "its batch and its blocks")
    return batch, *(n * block - cropped for n, block, cropped in blocks), shape[-1]


_resampling = partial(OpDef, on_images=True, same_scale=ALL_QUANTIZED)
"""Defines an operator whose result is an image with the scale of its input."""

AVERAGE_POOL_2D = _resampling("AVERAGE_POOL_2D", "input", "output", fb.Pool2DOptions, shape=_pooled)
MAX_POOL_2D = _resampling("MAX_POOL_2D", "input", "output", fb.Pool2DOptions, shape=_pooled)
L2_POOL_2D = OpDef("L2_POOL_2D", "input", "output", fb.Pool2DOptions, shape=_pooled, on_images=True)
POOLS = (AVERAGE_POOL_2D, L2_POOL_2D, MAX_POOL_2D)
RESIZE_BILINEAR = _resampling(
    "RESIZE_BILINEAR", "input size:index", "output", fb.ResizeBilinearOptions, shape=_resized
)
RESIZE_NEAREST_NEIGHBOR = _resampling(
    "RESIZE_NEAREST_NEIGHBOR",
    "input size:index",
    "output",
    fb.ResizeNearestNeighborOptions,
    shape=_resized,
)
SPACE_TO_DEPTH = _resampling(
    "SPACE_TO_DEPTH", "input", "output", fb.SpaceToDepthOptions, shape=_deepened
)
DEPTH_TO_SPACE = _resampling(
    "DEPTH_TO_SPACE", "input", "output", fb.DepthToSpaceOptions, shape=_spread
)
SPACE_TO_BATCH_ND = _resampling(
    "SPACE_TO_BATCH_ND",
    "input block_shape:index paddings:index",
    "output",
    fb.SpaceToBatchNDOptions,
    shape=_batched,
)
BATCH_TO_SPACE_ND = _resampling(
    "BATCH_TO_SPACE_ND",
    "input block_shape:index indices:index",
    "output",
    fb.BatchToSpaceNDOptions,
    shape=_unbatched,
)


SAMPLING_OPTIONS = ("align_corners", "half_pixel_centers")


def repeats_exactly(old: int, new: int) -> bool:
    """Whether a plain nearest-neighbour resize gives each element the same number of copies.

    Kernels find the source of an element in float32 or in 16-bit fixed point, which may be off.
    """
    if not 0 < old <= new <= 2**15 or new % old:
        return False
    places = np.arange(new)
    by_float = np.floor(places.astype(np.float32) * (np.float32(old) / np.float32(new)))
    by_integer = places * ((old << 16) // new + 1) >> 16
    return bool(((by_float == places // (new // old)) & (by_integer == by_float)).all())
