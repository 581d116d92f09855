"""What an operator does with a positive factor on each channel, along the last axis."""

from __future__ import annotations

import math

import numpy as np

from tflite_types.format.table import Array
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.families import activation, arithmetic, movement, reduction, spatial
from tflite_types.ops.families.convolution import DEPTHWISE_CONV_2D
from tflite_types.ops.numerics import clamping
from tflite_types.ops.numerics.matrices import Product

_RECTIFIERS = (activation.RELU, activation.RELU6, activation.LEAKY_RELU, activation.PRELU)
_BY_CHANNEL = (
    *(spatial.AVERAGE_POOL_2D, spatial.MAX_POOL_2D),
    *(spatial.RESIZE_BILINEAR, spatial.RESIZE_NEAREST_NEIGHBOR),
    *(spatial.SPACE_TO_BATCH_ND, spatial.BATCH_TO_SPACE_ND),
    *(movement.PAD, movement.MIRROR_PAD),
)
_JOINS = (arithmetic.ADD, arithmetic.SUB, arithmetic.MAXIMUM, arithmetic.MINIMUM)
_REDUCERS = (reduction.MEAN, reduction.SUM, reduction.REDUCE_MAX, reduction.REDUCE_MIN)


def ceiling(op: Operator) -> float | None:
    """The upper bound that an operator clamps to. None for an activation but RELU or RELU6."""
    applied = clamping.fused(op) or (activation.RELU6 if op_def(op) is activation.RELU6 else None)
    if applied is None:
        return math.inf
    return applied.bounds[1] if applied in (activation.RELU, activation.RELU6) else None


def passed_through(op: Operator) -> list[Tensor]:
    """Inputs that may all get the same factors, which the output then has too."""
    definition, data = op_def(op), operands.inputs(op, Role.DATA)
    data = data if definition in _JOINS else data[:1]
    known = definition.reshapes or definition in (*_RECTIFIERS, *_BY_CHANNEL, *_JOINS)
    if not (known or (definition in _REDUCERS and _keeps_last_axis(op))) or ceiling(op) is None:
        return []
    alike = all(not t.constant and t.shape[-1:] == op.outputs[0].shape[-1:] for t in data)
    return data if alike else []


def _keeps_last_axis(op: Operator) -> bool:
    data, axes = op.input(0), op.input(1)
    if not (data and data.shape and axes and axes.constant):
        return False
    return len(data.shape) - 1 not in axes.values().all() % len(data.shape)


def input_channels(product: Product) -> Array | None:
    """For each element of a layer's matrix, the input channel that it multiplies."""
    op, depth = product.op, product.depth
    count = (operands.inputs(op, Role.DATA)[0].shape or (0,))[-1]
    if op.option("adj_x") or count == 0:
        return None
    if len(product.shape) < 4 or not op_def(op).on_images:
        return np.arange(depth)[None] % count if depth % count == 0 else None
    width = 1 if op_def(op) is DEPTHWISE_CONV_2D else product.shape[3]
    if width == count:
        return np.arange(depth)[None] % count
    groups = np.arange(product.channels) // (product.channels // (count // width))
    return np.asarray(groups[:, None] * width + np.arange(depth) % width)
