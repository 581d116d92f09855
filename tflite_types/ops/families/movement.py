"""Reshaping, joining, splitting and repeating."""

from __future__ import annotations

from functools import partial

import numpy as np

from tflite_types.dtypes.table import TensorType
from tflite_types.format._generated import tflite as fb
from tflite_types.format.table import Array
from tflite_types.ops.definition import ALL_QUANTIZED, OpDef, moving
from tflite_types.ops.operand_type import QI8, QI16
from tflite_types.ops.shape_rules.node import Node, certain, like
from tflite_types.ops.shape_rules.sizes import (
    Misfit,
    Shape,
    Size,
    Unknown,
    axis_of,
    differ,
    divided,
    exceeds,
    known,
    product,
    same,
    same_shape,
    spelled,
    unknown,
    with_axis,
)


def requested_shape(node: Node) -> list[Size]:
    """What a RESHAPE asks for, perhaps with a -1. Only an int32 vector overrides the options."""
    given = node.op.input(1) if len(node.op.inputs) == 2 else None
    if given and given.type == TensorType.INT32 and len(node.shape(1)) == 1:
        return node.sizes(1)
    sizes = list(node.option("new_shape", ()))
    return [] if sizes == [0] else sizes


def _reshaped(node: Node) -> Shape:
    sizes, source = requested_shape(node), node.knowledge.shape(node.tensor(0))
    count = Unknown() if source is None else product(source)
    open_axes = [axis for axis, size in enumerate(sizes) if size == -1]
    given = product(size for size in sizes if size != -1)
    if open_axes and given == 0:  # Kernels then leave the empty axes out of the division.
        count, given = (product(filter(None, shape)) for shape in (source or (), sizes))
        given *= -1
    fits = len(open_axes) == 1 and not ((both := known((count, given))) and both[0] % both[1])
    if fits:
        return with_axis(tuple(sizes), open_axes[0], count // given)
    if open_axes or differ(count, given):
        raise Misfit(f"{spelled(source or ())} cannot be reshaped to {spelled(sizes)}")
    return tuple(sizes)


def _reshape(node: Node) -> Array:
    return node.array(0).reshape(node.result)


def _squeezed(node: Node) -> Shape:
    shape = node.shape(0)
    axes = {axis_of(axis, len(shape)) for axis in node.option("squeeze_dims", ())}
    if not axes:
        return tuple(size for size in certain(known(shape)) if size != 1)
    if any(differ(shape[axis], 1) for axis in axes):
        raise Misfit(f"it cannot drop the axes {sorted(axes)} of {spelled(shape)}")
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def _expanded(node: Node) -> Shape:
    shape = node.shape(0)
    axis = node.axis(1, len(shape) + 1)
    return (*shape[:axis], 1, *shape[axis:])


def permutation(node: Node) -> tuple[int, ...]:
    """For each axis of a TRANSPOSE's output, the axis of its input."""
    given = node.integers(1)
    axes = tuple(axis_of(axis, len(given)) for axis in given)
    if len(set(axes)) != len(axes):
        raise Misfit(f"{spelled(given)} is no order of axes")
    return axes


def _transposed(node: Node) -> Shape:
    shape = node.shape(0, rank=len(node.sizes(1)))
    if known(node.sizes(1)) is None:
        return unknown(len(shape))
    return tuple(shape[axis] for axis in permutation(node))


def joined_shape(node: Node, option: str = "axis") -> Shape:
    first, *others = (shape or (1,) for shape in node.shapes())
    axis = axis_of(node.option(option, 0), len(first))
    for shape in others:
        rest = with_axis(shape, axis, first[axis]) if len(shape) == len(first) else shape
        if len(rest) != len(first) or any(map(differ, rest, first)):
            raise Misfit(f"{spelled(first)} and {spelled(shape)} cannot be joined on axis {axis}")
        first = with_axis(same_shape(first, rest, ""), axis, first[axis] + shape[axis])
    return first


def _packed(node: Node) -> Shape:
    shape, *others = node.shapes()
    for other in others:
        shape = same_shape(shape, other, "its inputs' shapes")
    axis = axis_of(node.option("axis", 0), len(shape) + 1)
    return (*shape[:axis], len(node.op.inputs), *shape[axis:])


def _unpacked(node: Node) -> list[Shape]:
    shape, count = node.shape(0), len(node.op.outputs)
    axis = axis_of(node.option("axis", 0), len(shape))
    same(shape[axis], count, "the axis that it unpacks and the number of its outputs")
    return [with_axis(shape, axis)] * count


def _split(node: Node) -> list[Shape]:
    shape, count = node.shape(1), len(node.op.outputs)
    axis = node.axis(0, len(shape))
    return [with_axis(shape, axis, divided(shape[axis], count, "the axis that it splits"))] * count


def _part_sizes(node: Node) -> tuple[int, list[Size]]:
    shape, sizes = node.shape(0), node.per_axis(1, len(node.op.outputs))
    axis = node.axis(2, len(shape))
    rest = shape[axis] - sum(size for size in sizes if size != -1)
    if sizes.count(-1) > 1 or (-1 not in sizes and differ(rest, 0)):
        raise Misfit(f"the parts {spelled(sizes)} do not make an axis of {shape[axis]}")
    return axis, [rest if size == -1 else size for size in sizes]


def _split_unevenly(node: Node) -> list[Shape]:
    axis, sizes = _part_sizes(node)
    return [with_axis(node.shape(0), axis, size) for size in sizes]


def _uneven_parts(node: Node) -> list[Array]:
    axis, sizes = _part_sizes(node)
    return np.split(node.array(0), np.cumsum(known(sizes) or ())[:-1], axis)


def _tiled(node: Node) -> Shape:
    shape = node.shape(0)
    return tuple(a * b for a, b in zip(shape, node.per_axis(1, len(shape)), strict=True))


def _broadcast_shape(node: Node) -> Shape:
    shape, wanted = node.shape(0), tuple(node.sizes(1))
    pairs = zip(reversed(shape), reversed(wanted), strict=False)
    if len(shape) > len(wanted) or any(differ(a, b) and a != 1 for a, b in pairs):
        raise Misfit(f"{spelled(shape)} does not broadcast to {spelled(wanted)}")
    return wanted


def _padded(node: Node) -> Shape:
    shape = node.shape(0)
    pairs = node.pairs(1, len(shape))
    if any(exceeds(0, amount) for pair in pairs for amount in pair):
        raise Misfit("one of its paddings is negative")
    return tuple(size + before + after for size, (before, after) in zip(shape, pairs, strict=True))


def _pad(node: Node) -> Array:
    value = node.array(2).item() if node.has(2) else 0
    return np.pad(node.array(0), node.array(1), constant_values=value)


def _mirrored(node: Node) -> Shape:
    shape, spared = node.shape(0), int(node.option("mode") != fb.MirrorPadMode.SYMMETRIC)
    for size, pair in zip(shape, node.pairs(1, len(shape)), strict=True):
        if any(amount and exceeds(amount, size - spared) for amount in pair):
            raise Misfit(f"an axis of {size} is too short to mirror {spelled(pair)} elements")
    return _padded(node)


def _dilated(node: Node) -> Shape:
    shape = node.shape(0)
    pairs = zip(shape, node.per_axis(1, len(shape)), strict=True)
    return tuple((size - 1) * factor + 1 for size, factor in pairs)


_reshaping = partial(moving, reshapes=True, evaluate=_reshape)
_padding = partial(OpDef, same_scale=ALL_QUANTIZED, shape=_padded, evaluate=_pad)

RESHAPE = _reshaping(
    "RESHAPE", "input shape:index?", "output", fb.ReshapeOptions, in_place=True, shape=_reshaped
)
SQUEEZE = _reshaping("SQUEEZE", "input", "output", fb.SqueezeOptions, shape=_squeezed)
EXPAND_DIMS = _reshaping(
    "EXPAND_DIMS", "input dim:index", "output", fb.ExpandDimsOptions, shape=_expanded
)
TRANSPOSE = moving(
    "TRANSPOSE",
    "input perm:index",
    "output",
    fb.TransposeOptions,
    shape=_transposed,
    evaluate=lambda node: node.array(0).transpose(permutation(node)),
)
REVERSE_V2 = OpDef(
    "REVERSE_V2",
    "input axis:index",
    "output",
    fb.ReverseV2Options,
    keeps_range=True,
    shape=like(0),
    evaluate=lambda node: np.flip(node.array(0), node.integers(1)),
    moves=True,
)
CONCATENATION = OpDef(
    "CONCATENATION",
    "values*",
    "output",
    fb.ConcatenationOptions,
    same_scale=(QI8, QI16),
    shape=joined_shape,
    evaluate=lambda node: np.concatenate(
        [np.atleast_1d(part) for part in node.arrays()], node.option("axis", 0)
    ),
    moves=True,
)
PACK = moving(
    "PACK",
    "values*",
    "output",
    fb.PackOptions,
    shape=_packed,
    evaluate=lambda node: np.stack(node.arrays(), node.option("axis", 0)),
)
UNPACK = moving(
    "UNPACK",
    "input",
    "outputs*",
    fb.UnpackOptions,
    shape=_unpacked,
    evaluate=lambda node: list(np.moveaxis(node.array(0), node.option("axis", 0), 0)),
)
SPLIT = moving(
    "SPLIT",
    "split_dim:index value",
    "outputs*",
    fb.SplitOptions,
    shape=_split,
    evaluate=lambda node: np.split(node.array(1), len(node.op.outputs), node.integers(0)[0]),
)
SPLIT_V = moving(
    "SPLIT_V",
    "value size_splits:index split_dim:index",
    "outputs*",
    fb.SplitVOptions,
    shape=_split_unevenly,
    evaluate=_uneven_parts,
)
TILE = moving(
    "TILE",
    "input multiples:index",
    "output",
    fb.TileOptions,
    shape=_tiled,
    evaluate=lambda node: np.tile(node.array(0), node.integers(1)),
)
BROADCAST_TO = moving(
    "BROADCAST_TO",
    "input shape:index",
    "output",
    fb.BroadcastToOptions,
    shape=_broadcast_shape,
    evaluate=lambda node: np.broadcast_to(node.array(0), node.result),
)
PAD = _padding("PAD", "input padding:index", "output", fb.PadOptions)
PADV2 = _padding("PADV2", "input padding:index constant_values", "output", fb.PadV2Options)
MIRROR_PAD = OpDef(
    "MIRROR_PAD",
    "input pad:index",
    "output",
    fb.MirrorPadOptions,
    same_scale=ALL_QUANTIZED,
    shape=_mirrored,
)
DILATE = OpDef(
    "DILATE", "input dilations:index padding_value", "output", fb.DilateOptions, shape=_dilated
)
