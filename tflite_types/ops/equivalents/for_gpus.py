"""Rules that give an operator the very axes and options that a GPU expects."""

from __future__ import annotations

import math

import numpy as np

from tflite_types.dtypes.table import TensorType
from tflite_types.format._generated import tflite as fb
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import op_def
from tflite_types.ops.equivalents import axes
from tflite_types.ops.equivalents.draft import Draft, require
from tflite_types.ops.equivalents.lowering import around
from tflite_types.ops.families.arithmetic import ADD, DIV, MUL, RSQRT, SQRT, SUB
from tflite_types.ops.families.indexing import SLICE, STRIDED_SLICE
from tflite_types.ops.families.movement import UNPACK, permutation
from tflite_types.ops.families.reduction import MEAN, reduced_axes
from tflite_types.ops.numerics import clamping
from tflite_types.ops.shape_rules.node import certain
from tflite_types.ops.shape_rules.sizes import Size, axis_of, known, product

_RANK = 4

_LONG_SUM = 256
"""From so many values on, a sum overflows float16 although none of them is over 256."""


def _with_four_axes(draft: Draft, tensor: Tensor) -> Tensor:
    shape = draft.shape_of(tensor)
    return draft.reshape(tensor, (1,) * (_RANK - len(shape)) + shape)


def elementwise(draft: Draft) -> list[Tensor]:
    """operands reshaped to four axes"""
    require(draft.definition.elementwise and len(draft.op.inputs) > 1)
    require(len(draft.shape_of(draft.output)) <= _RANK)
    inputs = [_with_four_axes(draft, draft.tensor(i)) for i in range(len(draft.op.inputs))]
    require(inputs != draft.op.inputs)
    return draft.as_outputs(draft.again(draft.op, inputs))


def flat(draft: Draft) -> list[Tensor]:
    """operands reshaped to one row"""
    shape = draft.shape_of(draft.output)
    require(all(other == shape for other in draft.shapes()))
    inputs = [draft.reshape(tensor, (1, product(shape))) for tensor in draft.op.inputs if tensor]
    require(inputs != draft.op.inputs)
    return draft.as_outputs(draft.again(draft.op, inputs))


def axiswise(draft: Draft) -> list[Tensor]:
    """operands reshaped to four axes"""
    kind, data = axes.AXISWISE[draft.definition], axes.data_inputs(draft)
    settings = kind.read(draft)
    require(len(settings) < _RANK)
    inputs = [_with_four_axes(draft, tensor) for tensor in data]
    return draft.as_outputs(
        kind.build(draft, inputs, [*[None] * (_RANK - len(settings)), *settings])
    )


def inner_axis(draft: Draft) -> list[Tensor]:
    """operands reshaped to four axes"""
    kind, data = axes.AXISWISE[draft.definition], axes.data_inputs(draft)
    settings = kind.read(draft)
    require(len(axes.touched(settings)) == 1)
    (axis,) = axes.touched(settings)
    require(axis in (0, len(settings) - 1))
    inputs = [draft.reshape(tensor, (1, *around(draft.shape_of(tensor), axis))) for tensor in data]
    return draft.as_outputs(kind.build(draft, inputs, [None, None, settings[axis], None]))


def dense_on_rows(draft: Draft) -> list[Tensor]:
    """the input of FULLY_CONNECTED reshaped to rows"""
    count = product(draft.shape_of(draft.output)[:-1])
    rows = draft.reshape(draft.tensor(0), (count, draft.shape(1)[-1]))
    require(rows is not draft.tensor(0))
    return draft.as_outputs(draft.again(draft.op, [rows, *draft.op.inputs[1:]]))


def flat_indices(draft: Draft) -> list[Tensor]:
    """the indices of GATHER reshaped to one axis"""
    require(len(draft.shape(1)) != 1 and not draft.option("batch_dims"))
    indices = draft.reshape(draft.tensor(1), [product(draft.shape(1))])
    axis = axis_of(draft.option("axis", 0), len(draft.shape(0)))
    return draft.as_outputs(draft.again(draft.op, [draft.tensor(0), indices], axis=axis))


def padding_of_rows(draft: Draft) -> list[Tensor]:
    """padding kept apart from the next operator by reshaping"""
    kind, (batch, height, width, depth) = axes.AXISWISE[draft.definition], draft.shape(0)
    *outer, columns, channels = kind.read(draft)
    require(channels is None and isinstance(depth, int))
    rows = draft.reshape(draft.tensor(0), (batch, height, 1, product((width, depth))))
    amounts = columns and [amount * depth for amount in columns]
    return draft.as_outputs(kind.build(draft, [rows], [*outer, None, amounts]))


def strides_as_slice(draft: Draft) -> list[Tensor]:
    """the strides of 1x1 convolutions written as STRIDED_SLICE"""
    strides = [1, draft.option("stride_h"), draft.option("stride_w"), 1]
    require(draft.shape(1)[1:3] == (1, 1) and max(strides) > 1)
    bounds, whole = draft.indices([0] * _RANK), (1 << _RANK) - 1
    options = fb.StridedSliceOptions(begin_mask=whole, end_mask=whole)
    inputs = draft.tensor(0), bounds, bounds, draft.indices(strides)
    picked = draft.add(STRIDED_SLICE, *inputs, options=options)
    return draft.again(draft.op, [picked, *draft.op.inputs[1:]], stride_h=1, stride_w=1)


def bias_as_sum(draft: Draft) -> Tensor:
    """the bias of FULLY_CONNECTED written as ADD"""
    require(draft.has(2) and not draft.output.quantized and not clamping.fused(draft.op))
    (product_,) = draft.again(draft.op, [*draft.op.inputs[:2], None])
    return draft.add(ADD, product_, draft.tensor(2))


def sum_as_difference(draft: Draft) -> Tensor:
    """ADD written with MUL and SUB"""
    first, second = draft.tensor(0), draft.tensor(1)
    require(operands.gives_float32(draft.op) and not clamping.fused(draft.op))
    require(not (first.constant or second.constant) and draft.shape(0) == draft.shape(1))
    return draft.add(SUB, first, draft.add(MUL, second, draft.constant(-1, second)))


def axes_from_the_front(draft: Draft) -> Tensor:
    """negative axes of TRANSPOSE counted from the front"""
    require(min(draft.integers(1), default=0) < 0)
    return draft.transpose(draft.tensor(0), permutation(draft))


def split_as_slices(draft: Draft) -> list[Tensor]:
    """splits written as SLICE"""
    (data,) = axes.data_inputs(draft)
    shape = draft.shape_of(data)
    if draft.definition is UNPACK:
        axis = axis_of(draft.option("axis", 0), len(shape))
        lengths: list[Size] = [1] * len(draft.op.outputs)
    else:
        (axis,) = axes.touched(axes.AXISWISE[draft.definition].read(draft))
        lengths = [draft.shape_of(tensor)[axis] for tensor in draft.op.outputs]
    parts, begin, size = [], [0] * len(shape), [-1] * len(shape)
    for length in certain(known(lengths)):
        size[axis] = length
        parts.append(draft.add(SLICE, data, draft.indices(begin), draft.indices(size)))
        begin[axis] += length
    return draft.as_outputs(parts)


def padding_as_crop(draft: Draft) -> Tensor:
    """the padding of TRANSPOSE_CONV written as SLICE"""
    result, same = certain(known(draft.shape_of(draft.output))), fb.Padding.SAME
    whole, begin = list(result), [0] * _RANK
    for axis, stride in ((1, draft.option("stride_h")), (2, draft.option("stride_w"))):
        size, kernel = certain(known([draft.shape(2)[axis], draft.shape(1)[axis]]))
        reached = (size - 1) * stride + kernel
        whole[axis] = max(reached, size * stride, result[axis])
        begin[axis] = max(reached - result[axis], 0) // 2 if draft.option("padding") == same else 0
    require(draft.option("padding") == same or whole != list(result))
    inputs = draft.indices(whole), *draft.op.inputs[1:]
    (uncropped,) = draft.again(draft.op, inputs, padding=fb.Padding.VALID)
    return draft.add(SLICE, uncropped, draft.indices(begin), draft.indices(result))


def sum_as_mean(draft: Draft) -> Tensor:
    """long sums that are then scaled down written as MEAN, to stay within float16"""
    data, reader = draft.tensor(0), certain(draft.graph.only_consumer(draft.output))
    count = math.prod(certain(known([draft.shape(0)[axis] for axis in reduced_axes(draft)])))
    require(count >= _LONG_SUM and data.type == TensorType.FLOAT32)
    require(not reader.option("fused_activation_function"))
    total, kind = draft.output, op_def(reader)
    mean = draft.add(MEAN, data, draft.tensor(1), options=draft.op.options)
    draft.replaced = reader
    if kind in (SQRT, RSQRT):
        return draft.add(
            MUL,
            draft.add(kind, mean),
            draft.constant(count ** (0.5 if kind is SQRT else -0.5), data),
        )
    require(kind is MUL or (kind is DIV and reader.inputs[0] is total))
    other = certain(next((t for t in reader.inputs if t is not total), None))
    factor = np.float64(draft.real_constant(other)) ** (1 if kind is MUL else -1)
    require((abs(factor) < 1).all())
    return draft.add(MUL, mean, draft.constant(factor * count, data))
