"""Rules for operators that do nothing, or less than they seem to."""

from __future__ import annotations

import numpy as np

from tflite_types.dtypes.table import TensorType, row
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import OpDef, op_def
from tflite_types.ops.equivalents import axes
from tflite_types.ops.equivalents.draft import Draft, require, same_type
from tflite_types.ops.families import (
    activation,
    arithmetic,
    conversion,
    movement,
    reduction,
    spatial,
)
from tflite_types.ops.numerics import clamping
from tflite_types.ops.shape_rules.node import certain
from tflite_types.ops.shape_rules.sizes import known

RESHAPERS = (movement.RESHAPE, movement.SQUEEZE, movement.EXPAND_DIMS)
CLAMPS = (*clamping.FUSABLE, activation.RELU_0_TO_1)
POOLS = (spatial.AVERAGE_POOL_2D, spatial.MAX_POOL_2D)
RESIZERS = (spatial.RESIZE_BILINEAR, spatial.RESIZE_NEAREST_NEIGHBOR)

NEUTRAL: dict[OpDef, tuple[float, tuple[int, ...]]] = {
    arithmetic.ADD: (0, (0, 1)),
    arithmetic.SUB: (0, (1,)),
    arithmetic.MUL: (1, (0, 1)),
    arithmetic.DIV: (1, (1,)),
    arithmetic.POW: (1, (1,)),
}
"""The value that leaves the other operand as it is, and the positions at which it does."""


def _unchanged(draft: Draft, source: Tensor) -> Tensor:
    require(draft.shape_of(source) == draft.shape_of(draft.output) and not clamping.fused(draft.op))
    return source


def same_shape(draft: Draft) -> Tensor:
    """operators that change nothing removed"""
    if draft.definition in POOLS:
        require(draft.option("filter_height") == draft.option("filter_width") == 1)
    if draft.definition in (movement.CONCATENATION, movement.SPLIT, movement.SPLIT_V):
        require(len(axes.data_inputs(draft)) == len(draft.op.outputs) == 1)
    return _unchanged(draft, axes.data_inputs(draft)[0])


def no_axis_touched(draft: Draft) -> Tensor:
    """operators that change nothing removed"""
    source, *others = axes.data_inputs(draft)
    settings, shape = axes.AXISWISE[draft.definition].read(draft), draft.shape_of(source)
    if draft.definition in (*reduction.REDUCTIONS, movement.REVERSE_V2):
        settings = [s for s, size in zip(settings, shape, strict=True) if size != 1]
    require(not others and not axes.touched(settings))
    return draft.as_output(source)


def neutral_operand(draft: Draft) -> Tensor:
    """operators that change nothing removed"""
    value, positions = NEUTRAL[draft.definition]
    constant = next((i for i in positions if draft.around.constants.has(draft.tensor(i))), None)
    require(constant is not None and np.all(draft.real_constant(draft.tensor(constant)) == value))
    return _unchanged(draft, draft.tensor(0 if constant else 1))


def same_representation(draft: Draft) -> Tensor:
    """operators that change nothing removed"""
    return draft.tensor(0)


def there_and_back(draft: Draft) -> Tensor:
    """conversions that undo each other removed"""
    first = draft.writer(draft.tensor(0), conversion.DEQUANTIZE, conversion.CAST)
    source, middle = first.operands()[0], draft.tensor(0)
    if op_def(first) is conversion.DEQUANTIZE and source.quantized:
        require(draft.definition is conversion.QUANTIZE and middle.type == TensorType.FLOAT32)
    else:
        holds_all = np.can_cast(row(source.type).dtype, row(middle.type).dtype)
        plain = not (source.quantized or middle.quantized) and middle.type != TensorType.BFLOAT16
        require(draft.definition is conversion.CAST and holds_all and plain)
        require(row(source.type).kind == row(middle.type).kind)
    return source


def already_clamped(draft: Draft) -> Tensor:
    """operators that change nothing removed"""
    writer = certain(draft.graph.producer(draft.tensor(0)))
    (low, high), (least, most) = clamping.bounds(writer), draft.definition.bounds
    require(least <= low and high <= most)
    return draft.tensor(0)


def merged_reshapes(draft: Draft) -> Tensor:
    """consecutive reshapes merged"""
    source = draft.writer(draft.tensor(0), *RESHAPERS).operands()[0]
    require(same_type(source, draft.tensor(0)))
    return draft.as_output(source)


def constant_new_shape(draft: Draft) -> Tensor:
    """computed shapes replaced by constants"""
    require(draft.has(1) and not draft.tensor(1).constant)
    return draft.as_output(draft.tensor(0))


def merged_transposes(draft: Draft) -> Tensor:
    """consecutive transposes merged or cancelled"""
    first = draft.writer(draft.tensor(0), movement.TRANSPOSE)
    inner, source = movement.permutation(draft.at(first)), first.operands()[0]
    require(same_type(source, draft.tensor(0)))
    return draft.transpose(source, [inner[axis] for axis in movement.permutation(draft)])


def transpose_in_order(draft: Draft) -> Tensor:
    """operators that change nothing removed"""
    order = movement.permutation(draft)
    require(list(order) == sorted(order))
    return draft.tensor(0)


def as_reshape(draft: Draft) -> Tensor:
    """SQUEEZE and EXPAND_DIMS written as RESHAPE"""
    return draft.as_output(draft.tensor(0))


def transpose_of_unit_axes(draft: Draft) -> Tensor:
    """transposes that move no data made reshapes"""
    require(not moves_data(draft.shape(0), movement.permutation(draft)))
    return draft.as_output(draft.tensor(0))


def moves_data(shape: tuple[object, ...], order: tuple[int, ...]) -> bool:
    long_axes = [axis for axis in order if shape[axis] != 1]
    return long_axes != sorted(long_axes)


def merged_upsamplings(draft: Draft) -> Tensor:
    """consecutive upsamplings merged"""
    first = draft.own_writer(draft.tensor(0), spatial.RESIZE_NEAREST_NEIGHBOR)
    source = first.operands()[0]
    shapes = [known(draft.shape_of(t)[1:3]) for t in (source, draft.tensor(0), draft.output)]
    plain = not any(op.option(n) for op in (first, draft.op) for n in spatial.SAMPLING_OPTIONS)
    require(plain and all(shapes) and same_type(source, draft.tensor(0)))
    for before, between, after in zip(*filter(None, shapes), strict=True):
        steps = (before, between), (between, after), (before, after)
        require(all(spatial.repeats_exactly(*step) for step in steps))
    return draft.again(draft.op, [source, draft.tensor(1)])[0]
