"""Rules that make a convolution or a dense layer do the work of its neighbours."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from tflite_types.dtypes.table import TensorType
from tflite_types.dtypes.values import Values
from tflite_types.format._generated.tflite import ActivationFunctionType, Padding
from tflite_types.format.table import Array
from tflite_types.graph.constant import Computed
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import DEFINITIONS, op_def
from tflite_types.ops.equivalents.draft import Draft, require, same_type
from tflite_types.ops.families.arithmetic import ADD, DIV, MUL, SUB
from tflite_types.ops.families.convolution import CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV
from tflite_types.ops.families.dense import FULLY_CONNECTED
from tflite_types.ops.families.movement import PAD
from tflite_types.ops.families.spatial import BATCH_TO_SPACE_ND, SPACE_TO_BATCH_ND
from tflite_types.ops.numerics import clamping
from tflite_types.ops.shape_rules.node import Unknowable, certain
from tflite_types.ops.shape_rules.sizes import Shape, known
from tflite_types.ops.shape_rules.windows import reach, same_padding
from tflite_types.ops.uninterpreted import uninterpreted

CONVOLUTIONS = (CONV_2D, DEPTHWISE_CONV_2D)
LAYERS = (*CONVOLUTIONS, TRANSPOSE_CONV, FULLY_CONNECTED)
_FUSING = [definition for definition in DEFINITIONS.values() if definition.fuses_activation]
"""TRANSPOSE_CONV has the option too, but OpenVINO and some kernels for devices ignore it."""


def fused_activation(draft: Draft) -> Tensor:
    """activations fused into the operator before them"""
    source = draft.before_reshapes(draft.tensor(0))
    # The range of an integer result will do the work, and quantizing then takes the option out.
    writer = draft.own_writer(source, *_FUSING, *[TRANSPOSE_CONV] * draft.around.for_integers)
    activation = certain(clamping.together(clamping.fused(writer), draft.definition))
    require(source.is_real and same_type(source, draft.output))
    require(not any(t and t.blocks for t in writer.inputs))  # Older releases would ignore it.
    changes = {clamping.FUSED: ActivationFunctionType[activation.name]}
    return draft.as_output(draft.again(writer, writer.inputs, **changes)[0])


# Arithmetic by channel


def fused_arithmetic(draft: Draft) -> Tensor:
    """per-channel MUL and ADD folded into weights and biases"""
    side = int(draft.around.constants.has(draft.tensor(0)))
    require(side == 0 or draft.definition in (ADD, MUL))
    source = draft.before_reshapes(draft.tensor(side))
    layer = draft.own_writer(source, *LAYERS)
    require(source.type == TensorType.FLOAT32 and not clamping.fused(layer))
    activation = clamping.fused(draft.op)
    require(activation in (None, *clamping.FUSABLE))
    amounts = _by_channel(draft, draft.tensor(1 - side), draft.shape(side), draft.shape_of(source))
    bias = operands.bias_position(layer)
    inputs = layer.inputs + [None] * (bias + 1 - len(layer.inputs))
    given = inputs[bias]
    offsets = draft.real_constant(given).reshape(-1) if given else np.zeros_like(amounts)
    if draft.definition in (ADD, SUB):
        offsets = offsets + (amounts if draft.definition is ADD else -amounts)
    else:
        require(draft.definition is not DIV or amounts.all())
        factors = amounts if draft.definition is MUL else 1 / amounts
        inputs[1], offsets = _scaled(draft, layer, factors), offsets * factors
    require(np.isfinite(offsets.astype(np.float32)).all())
    inputs[bias] = draft.stored(offsets, TensorType.FLOAT32)
    if activation and op_def(layer) not in _FUSING:
        return draft.add(activation, draft.as_output(draft.again(layer, inputs)[0]))
    fused = {clamping.FUSED: draft.option(clamping.FUSED, ActivationFunctionType.NONE)}
    return draft.as_output(draft.again(layer, inputs, **fused)[0])


def _by_channel(draft: Draft, constant: Tensor, data: Shape, layer: Shape) -> Array:
    """A value for each of the layer's output channels, of a constant that varies only by those."""
    shape, channels = draft.shape_of(constant), layer[-1] if layer else None
    if not isinstance(channels, int):
        raise Unknowable
    require(draft.shape_of(draft.output) == data and all(size == 1 for size in shape[:-1]))
    require(shape[-1:] in ((), (1,)) or data[-1] == channels)
    values = draft.real_constant(constant).reshape(-1).astype(np.float64)
    require(np.isfinite(values).all())
    return np.broadcast_to(values, channels)


def _scaled(draft: Draft, layer: Operator, factors: Array) -> Tensor:
    """Only float32 weights take a factor without being rounded to a coarser step again."""
    weights, axis = layer.inputs[1], operands.weight_axis(layer)
    assert weights and axis is not None
    require(
        weights.type == TensorType.FLOAT32 and draft.is_private(weights) and not weights.sparsity
    )
    old, run = weights.values(), math.prod(weights.shape[axis + 1 :])
    require(max(map(abs, old.extremes())) * np.abs(factors).max() < np.finfo(np.float32).max)
    scaled = draft.keep(weights.copy())
    scaled.data = Computed(Values(old.size, partial(_times, old, factors, run)), weights.type)
    return scaled


def _times(values: Values, factors: Array, run: int, start: int, stop: int) -> Array:
    channels = np.arange(start, stop) // run % len(factors)
    return np.asarray(values.read(start, stop) * factors[channels], np.float32)


# Padding and dilation


def fused_padding(draft: Draft) -> Tensor:
    """padding folded into convolutions"""
    padded = draft.before_reshapes(draft.tensor(0))
    pad = draft.at(draft.writer(padded, PAD))
    require(draft.option("padding") == Padding.VALID and same_type(pad.tensor(0), padded))
    pairs = pad.pairs(1, len(pad.shape(0)))
    by_axis = dict(zip(_same_axes(draft.shape_of(padded), draft.shape(0)), pairs, strict=True))
    amounts = [by_axis.get(axis, (0, 0)) for axis in range(4)]
    require(amounts[0] == amounts[3] == (0, 0))
    shape = [n - before - after for n, (before, after) in zip(draft.shape(0), amounts, strict=True)]
    for axis, letter in ((1, "h"), (2, "w")):
        (window,) = certain(known([draft.shape(1)[axis]]))
        span = reach(window, draft.option(f"dilation_{letter}_factor", 1))
        require(same_padding(shape[axis], span, draft.option(f"stride_{letter}")) == amounts[axis])
    source = pad.tensor(0) if padded is draft.tensor(0) else draft.reshape(pad.tensor(0), shape)
    return draft.again(draft.op, [source, *draft.op.inputs[1:]], padding=Padding.SAME)[0]


def _same_axes(sequence: Shape, image: Shape) -> list[int]:
    """Where a tensor's axes are in an image that it was made by adding an axis of 1, if any."""
    if sequence == image:
        return [0, 1, 2, 3]
    for added in (1, 2):
        if image[added] == 1 and image[:added] + image[added + 1 :] == sequence:
            return [axis for axis in range(4) if axis != added]
    raise Unknowable


def dilated_convolution(draft: Draft) -> Tensor:
    """SPACE_TO_BATCH pairs folded into dilated convolutions"""
    conv = _next_past_reshapes(draft, draft.op)
    draft.replaced = back = _next_past_reshapes(draft, conv)
    require(op_def(conv) in CONVOLUTIONS and op_def(back) is BATCH_TO_SPACE_ND)
    require(
        draft.definition is SPACE_TO_BATCH_ND and draft.integers(1) == draft.at(back).integers(1)
    )
    steps = ("stride_h", "stride_w", "dilation_h_factor", "dilation_w_factor")
    require(conv.option("padding") == Padding.VALID and all(conv.option(n) == 1 for n in steps))
    axes = _same_axes(draft.shape_of(draft.op.outputs[0]), draft.at(conv).shape(0))
    require(axes == _same_axes(draft.at(back).shape(0), draft.shape_of(conv.outputs[0])))
    require(same_type(draft.tensor(0), draft.op.outputs[0]))
    # What was cropped from the result need not be added to the data in the first place.
    margins = np.subtract(draft.integers(2), draft.at(back).integers(2)).reshape(-1, 2)
    require((margins >= 0).all())
    data = draft.tensor(0)
    if margins.any():
        data = draft.add(PAD, data, draft.indices([(0, 0), *margins, (0, 0)]))
    sizes = dict(zip(axes, draft.shape_of(data), strict=True))
    data = draft.reshape(data, [sizes.get(axis, 1) for axis in range(4)])
    blocks = dict(zip(axes[1:-1], draft.integers(1), strict=True))
    dilations = {"dilation_h_factor": blocks.get(1, 1), "dilation_w_factor": blocks.get(2, 1)}
    (result,) = draft.again(conv, [data, *conv.inputs[1:]], **dilations)
    return result if len(axes) == 4 else draft.as_output(result)


def _next_past_reshapes(draft: Draft, op: Operator) -> Operator:
    """The one operator that takes another's result as its first input."""
    while True:
        tensor = op.outputs[0]
        reader = certain(draft.graph.only_consumer(tensor))
        require(reader.inputs[0] is tensor and tensor not in reader.inputs[1:])
        require(not uninterpreted(reader))
        if not op_def(reader).reshapes:
            return reader
        require(same_type(tensor, reader.outputs[0]))
        op = reader
