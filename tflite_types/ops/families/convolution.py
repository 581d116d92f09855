"""Convolutions."""

from __future__ import annotations

import numpy as np

from tflite_types.format._generated import tflite as fb
from tflite_types.format.table import Array, Table
from tflite_types.graph.operator import Operator, with_option
from tflite_types.ops.definition import OpDef
from tflite_types.ops.families.dense import biased, dense_bias_shift
from tflite_types.ops.shape_rules.node import Node
from tflite_types.ops.shape_rules.sizes import Misfit, Shape, Size, differ, divided, same, spelled
from tflite_types.ops.shape_rules.windows import slid


def _depthwise_bias_shift(error: Array, means: Array) -> Array:
    shift: Array = error.sum((0, 1, 2)) * np.repeat(means, error.shape[3] // len(means))
    return shift


def _true_multiplier(op: Operator) -> Table | None:
    """LiteRT works it out from the shapes, but other runtimes believe the option."""
    data, weights = (tensor.shape if tensor else () for tensor in map(op.input, (0, 1)))
    if not (len(data) == len(weights) == 4 and data[3]):
        return op.options
    return with_option(op.options, "depth_multiplier", weights[3] // data[3])


_CHANNELS = "the channels of its input and of its filter"


def _conv_shape(node: Node) -> Shape:
    data, weights = node.shape(0, rank=4), node.shape(1, rank=4)
    groups = divided(data[3], weights[3], _CHANNELS)
    divided(weights[0], groups, "its output channels and its groups")
    return data[0], *slid(node, data[1:3], weights[1:3], "hw"), biased(node, 2, weights[0])


def _depthwise_shape(node: Node) -> Shape:
    data, weights = node.shape(0, rank=4), node.shape(1, rank=4)
    same(weights[0], 1, "the first axis of its filter and 1")
    divided(weights[3], data[3], "the channels of its filter and of its input")
    return data[0], *slid(node, data[1:3], weights[1:3], "hw"), biased(node, 2, weights[3])


def _conv_3d_shape(node: Node) -> Shape:
    data, weights = node.shape(0, rank=5), node.shape(1, rank=5)
    same(data[4], weights[3], _CHANNELS)
    return data[0], *slid(node, data[1:4], weights[:3], "dhw"), biased(node, 2, weights[4])


def _transposed_shape(node: Node) -> Shape:
    weights = node.shape(1, rank=4)
    return _transposed(node, weights[1:3], "hw", weights[3], weights[0])


def _transposed_3d_shape(node: Node) -> Shape:
    weights = node.shape(1, rank=5)
    return _transposed(node, weights[:3], "dhw", weights[4], weights[3])


def _transposed(node: Node, window: Shape, axes: str, inward: Size, outward: Size) -> Shape:
    """It is told its output's shape, of which the plain convolution must give its input's."""
    data, told = node.shape(2, len(axes) + 2), tuple(node.per_axis(0, len(axes) + 2))
    same(data[-1], inward, _CHANNELS)
    forward = (told[0], *slid(node, told[1:-1], window, axes), data[-1])
    if any(map(differ, forward, data)):
        raise Misfit(f"it is told to give {spelled(told)}, which {spelled(data)} does not lead to")
    channels = same(told[-1], biased(node, 3, outward), "the channels of its output and filter")
    return same(data[0], told[0], "its batches"), *told[1:-1], channels


CONV_2D = OpDef(
    "CONV_2D",
    "input filter:weight bias:bias?",
    "output",
    fb.Conv2DOptions,
    per_axis_dim=0,
    needs_bias=True,
    fuses_activation=True,
    bias_shift=dense_bias_shift,
    shape=_conv_shape,
    on_images=True,
)
DEPTHWISE_CONV_2D = OpDef(
    "DEPTHWISE_CONV_2D",
    "input filter:weight bias:bias?",
    "output",
    fb.DepthwiseConv2DOptions,
    per_axis_dim=3,
    needs_bias=True,
    fuses_activation=True,
    bias_shift=_depthwise_bias_shift,
    typed_options=_true_multiplier,
    shape=_depthwise_shape,
    on_images=True,
)
TRANSPOSE_CONV = OpDef(
    "TRANSPOSE_CONV",
    "output_shape:index weights:weight input bias:bias?",
    "output",
    fb.TransposeConvOptions,
    per_axis_dim=0,
    shape=_transposed_shape,
    on_images=True,
)
CONV_3D = OpDef(
    "CONV_3D", "input filter:weight bias:bias?", "output", fb.Conv3DOptions, shape=_conv_3d_shape
)
CONV_3D_TRANSPOSE = OpDef(
    "CONV_3D_TRANSPOSE",
    "output_shape:index filter:weight input bias:bias?",
    "output",
    fb.Conv3DOptions,
    shape=_transposed_3d_shape,
)
CONVOLUTIONS = (CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV, CONV_3D, CONV_3D_TRANSPOSE)
