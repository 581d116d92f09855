"""Rules that move the same elements with other operators."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tflite_types.format._generated import tflite as fb
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def
from tflite_types.ops.equivalents import axes
from tflite_types.ops.equivalents.draft import Draft, require, same_type
from tflite_types.ops.families import spatial
from tflite_types.ops.families.indexing import GATHER, STRIDED_SLICE
from tflite_types.ops.families.movement import CONCATENATION, TILE
from tflite_types.ops.families.reduction import MEAN
from tflite_types.ops.numerics import clamping
from tflite_types.ops.shape_rules.node import certain
from tflite_types.ops.shape_rules.sizes import known, product

MAX_JOINED = 10
"""The most inputs that every runtime's CONCATENATION takes."""


def _joined(draft: Draft, parts: Sequence[Tensor], axis: int) -> Tensor:
    options = fb.ConcatenationOptions(axis)
    while len(parts) > MAX_JOINED:
        groups = [parts[i : i + MAX_JOINED] for i in range(0, len(parts), MAX_JOINED)]
        parts = [_joined(draft, group, axis) for group in groups]
    if len(parts) == 1:
        return parts[0]
    return draft.add(CONCATENATION, *parts, options=options, like=draft.output)


def shorter_concatenations(draft: Draft) -> Tensor:
    """long CONCATENATIONs split into shorter ones"""
    require(len(draft.op.inputs) > MAX_JOINED and not clamping.fused(draft.op))
    return _joined(draft, axes.data_inputs(draft), draft.option("axis", 0))


def pack_as_concatenation(draft: Draft) -> Tensor:
    """PACK written with RESHAPE and CONCATENATION"""
    shape = list(draft.shape_of(draft.output))
    shape[axis := draft.option("axis", 0)] = 1
    return _joined(draft, [draft.reshape(part, shape) for part in axes.data_inputs(draft)], axis)


def _one_count(draft: Draft) -> tuple[int, int]:
    """The one axis that a TILE repeats, and how often."""
    counts = axes.AXISWISE[TILE].read(draft)
    require(len(axes.touched(counts)) == 1)
    (axis,) = axes.touched(counts)
    require(counts[axis] > 0)
    return axis, counts[axis]


def tile_as_upsampling(draft: Draft) -> Tensor:
    """TILE written as RESIZE_NEAREST_NEIGHBOR"""
    (axis, count), shape = _one_count(draft), draft.shape(0)
    rows, writer = product(shape[:axis]), draft.graph.producer(draft.tensor(0))
    image = writer.operands()[0] if writer and op_def(writer).reshapes else None
    sizes = draft.shape_of(image) if image and same_type(image, draft.tensor(0)) else ()
    side = next((k for k in (1, 2) if len(sizes) == 4 and product(sizes[: k + 1]) == rows), None)
    if image is None or side is None:
        require(count > MAX_JOINED)  # Fewer copies are as cheaply joined.
        sizes, side = (rows, 1, 1, product(shape[axis:])), 2
        image = draft.reshape(draft.tensor(0), sizes)
    old = certain(known(sizes[1:3]))
    new = [n * count if k == side else n for k, n in enumerate(old, 1)]
    require(all(map(spatial.repeats_exactly, old, new)))
    return draft.as_output(draft.add(spatial.RESIZE_NEAREST_NEIGHBOR, image, draft.indices(new)))


def tile_as_concatenation(draft: Draft) -> Tensor:
    """TILE written as CONCATENATION"""
    axis, count = _one_count(draft)
    return _repeated(draft, draft.tensor(0), axis, count)


def _repeated(draft: Draft, tensor: Tensor, axis: int, count: int) -> Tensor:
    """Made from blocks of ten, a hundred and so on, so that few operators serve any count."""
    blocks, rest = divmod(count, MAX_JOINED)
    if count <= MAX_JOINED:
        return _joined(draft, [tensor] * count, axis)
    most = _repeated(draft, _joined(draft, [tensor] * MAX_JOINED, axis), axis, blocks)
    return _joined(draft, [most, *[tensor] * rest], axis)


def broadcast_as_tile(draft: Draft) -> Tensor:
    """BROADCAST_TO written as TILE"""
    wanted = draft.shape_of(draft.output)
    shape = (1,) * (len(wanted) - len(draft.shape(0))) + draft.shape(0)
    counts = [1 if old == new else new for old, new in zip(shape, wanted, strict=True)]
    return draft.add(TILE, draft.reshape(draft.tensor(0), shape), draft.indices(counts))


def blocks_as_transpose(draft: Draft) -> Tensor:
    """SPACE_TO_DEPTH and DEPTH_TO_SPACE written with RESHAPE and TRANSPOSE"""
    deepens, block = draft.definition is spatial.SPACE_TO_DEPTH, draft.option("block_size")
    batch, rows, columns, depth = draft.shape_of(draft.output if deepens else draft.tensor(0))
    middle = (block, columns) if deepens else (columns, block)
    split = draft.reshape(draft.tensor(0), (batch * rows, *middle, depth // block))
    return draft.as_output(draft.transpose(split, (0, 2, 1, 3)))


def reduced_axes_together(draft: Draft) -> Tensor:
    """the axes of a reduction brought together, and made one"""
    kind, shape = axes.AXISWISE[draft.definition], draft.shape(0)
    reduced = axes.touched(kind.read(draft))
    require(len(reduced) > 1)
    before = range(reduced[0])
    after = [axis for axis in range(reduced[0], len(shape)) if axis not in reduced]
    moved = draft.transpose(draft.tensor(0), [*before, *reduced, *after])
    sizes = [product(shape[axis] for axis in part) for part in (before, reduced, after)]
    (result,) = kind.build(draft, [draft.reshape(moved, sizes)], [None, True, None])
    return draft.as_output(result)


def batch_as_channels(draft: Draft) -> Tensor:
    """a batch of images resized as the channels of one"""
    batch, height, width, depth = draft.shape(0)
    require(batch != 1)
    pixels = draft.transpose(draft.tensor(0), (1, 2, 0, 3))
    image = draft.reshape(pixels, (1, height, width, product((batch, depth))))
    (resized,) = draft.again(draft.op, [image, draft.tensor(1)])
    pixels = draft.reshape(resized, (*draft.shape_of(resized)[1:3], batch, depth))
    return draft.transpose(pixels, (2, 0, 1, 3))


def spelled_out(draft: Draft) -> list[Tensor]:
    """masks and axes of slices and reductions spelled out"""
    kind = axes.AXISWISE[draft.definition]
    return draft.as_outputs(kind.build(draft, axes.data_inputs(draft), kind.read(draft)))


def one_axis_at_a_time(draft: Draft) -> Tensor:
    """operators on several axes split into one for each"""
    kind, data = axes.AXISWISE[draft.definition], draft.tensor(0)
    settings = kind.read(draft)
    require(kind.in_steps and len(axes.touched(settings)) > 1)
    require(not data.quantized or (draft.definition.same_scale and same_type(data, draft.output)))
    require(data.is_real or draft.definition is not MEAN)
    for axis in axes.touched(settings):
        only = [setting if i == axis else None for i, setting in enumerate(settings)]
        (data,) = kind.build(draft, [data], only)
    return draft.as_output(data)


def slice_as_strided(draft: Draft) -> list[Tensor]:
    """SLICE written as STRIDED_SLICE"""
    runs = axes.AXISWISE[draft.definition].read(draft)
    return axes.AXISWISE[STRIDED_SLICE].build(draft, [draft.tensor(0)], runs)


def points_as_rows(draft: Draft) -> Tensor:
    """GATHER_ND with constant indices written as GATHER"""
    shape, points = certain(known(draft.shape(0))), draft.real_constant(draft.tensor(1))
    indexed = shape[: points.shape[-1]]
    rows = np.ravel_multi_index(tuple(points.reshape(-1, len(indexed)).T), indexed)
    table = draft.reshape(draft.tensor(0), (product(indexed), product(shape[len(indexed) :])))
    return draft.as_output(draft.add(GATHER, table, draft.indices(rows)))
