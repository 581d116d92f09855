"""What the kernels of CMSIS-NN and ESP-NN ask for, where that is not what Micro's own do."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.ops import operands
from tflite_types.ops.definition import OpDef, Role
from tflite_types.ops.families import activation, convolution, dense, recurrent, spatial
from tflite_types.targets.micro_memory import kernels
from tflite_types.targets.micro_memory.kernels import INT, Request, operand, rule
from tflite_types.targets.micro_windows import (
    Axis,
    is_pointwise,
    row_of,
    runs_as_convolution,
    window_axes,
)

_T = TensorType
_CHANNEL_BLOCK = 124
"""The MVE kernel for depthwise convolutions takes so many channels at a time."""

CmsisRule = Callable[[Operator, bool], Request]
"""Its second argument tells whether the processor has MVE."""


def _cmsis_rule(definition: OpDef) -> Callable[[CmsisRule], CmsisRule]:
    def register(function: CmsisRule) -> CmsisRule:
        rule(definition, library="dsp")(lambda op: function(op, False))
        rule(definition, library="mve")(lambda op: function(op, True))
        return function

    return register


def _round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _axes(op: Operator) -> tuple[Axis, Axis]:
    if not (axes := window_axes(op, lambda tensor: tensor.shape)):
        raise ValueError
    return axes


def _request(kept: list[int], *scratch: int) -> Request:
    """These kernels ask for no scratch buffer of size 0."""
    return Request(kept, [size for size in scratch if size])


def _windows(values: int, mve: bool) -> int:
    """The room in which an int8 convolution lays out a few windows of so many values."""
    return 4 * _round_up(values, 16 if mve else 4)


def _int8_convolution(op: Operator, depth: int, mve: bool) -> int:
    rows, columns = _axes(op)
    channels = operand(op, 0).shape[3]
    if is_pointwise(rows, columns) and depth == channels:
        return 0
    row = row_of(op, lambda tensor: tensor.shape)
    if mve and row and depth == channels and row.stride * channels % 4 == 0:
        if sum(row.padded_windows) <= row.output:
            after = row.padded_windows[1] if row.overhang % 2 else row.before
            return channels * (row.kernel + max(row.before, after - 1))
    return _windows(rows.kernel * columns.kernel * channels, mve)


@_cmsis_rule(convolution.CONV_2D)
def _convolution(op: Operator, mve: bool) -> Request:
    data, (filters, height, width, depth) = operand(op, 0), operand(op, 1).shape
    kept, values = [INT * filters] * 2, height * width * data.shape[3]
    if data.type == _T.INT8:
        return _request(kept, _int8_convolution(op, depth, mve))
    if data.type == _T.INT16:
        return _request(kept, 8 * _round_up(values, 8) if mve else 4 * values)
    return Request()


@_cmsis_rule(convolution.DEPTHWISE_CONV_2D)
def _depthwise(op: Operator, mve: bool) -> Request:
    data, weights, axes = operand(op, 0), operand(op, 1), _axes(op)
    batch, _, _, channels = data.shape
    kept = [INT * weights.shape[3]] * 2 if data.quantized else []
    in_int8, window = weights.type == _T.INT8, math.prod(weights.shape[1:3])
    if data.type != _T.INT8:
        return Request(kept)
    if mve and in_int8 and channels == 1 < weights.shape[3]:
        as_convolution = 0 if is_pointwise(*axes) else _windows(window, mve)
        return _request(kept, as_convolution + weights.size)
    if channels != weights.shape[3] or batch != 1 or any(axis.dilation > 1 for axis in axes):
        return Request(kept)
    if mve:
        return _request(kept, 4 * _CHANNEL_BLOCK * window)
    has_own_routine = in_int8 and all(axis.kernel == 3 and axis.before <= 1 for axis in axes)
    return _request(kept, 0 if has_own_routine else 2 * channels * window)


@_cmsis_rule(convolution.TRANSPOSE_CONV)
def _transposed_convolution(op: Operator, mve: bool) -> Request:
    plain, weights = kernels.transposed_convolution(op), operand(op, 1)
    if operand(op, 2).type != _T.INT8:
        return plain
    (rows, columns), (filters, _, _, channels) = _axes(op), weights.shape
    if runs_as_convolution(rows, columns, channels):
        return Request(plain.kept, [_windows(weights.size // filters, mve), weights.size])
    width = (columns.output - 1) * columns.stride + max(columns.kernel, rows.stride)
    return Request(plain.kept, [INT * width * filters * max(rows.kernel, rows.stride), 0])


@_cmsis_rule(dense.FULLY_CONNECTED)
def _fully_connected(op: Operator, mve: bool) -> Request:
    """With MVE it keeps the sum of each row of the weights, if it can work those out ahead."""
    weights = operand(op, 1)
    kept, sums = kernels.per_channel(weights), INT * weights.shape[0]
    if not operand(op, 0).type == weights.type == _T.INT8:
        return Request(kept)
    if len(op.outputs[0].shape) > 2 and weights.shape[-1] % 4 == 0:
        return _request(kept, 0 if kept else 2 * sums)
    if all(tensor.constant for tensor in op.operands()[1:-1]):
        return Request(kept + [sums] * mve)
    return _request(kept, sums * mve)


@_cmsis_rule(dense.BATCH_MATMUL)
def _matrix_product(op: Operator, mve: bool) -> Request:
    sums = INT * op.outputs[0].shape[-1] if mve and operand(op, 0).type == _T.INT8 else 0
    return _request(list(kernels.matrix_product(op).kept), sums)


@_cmsis_rule(spatial.AVERAGE_POOL_2D)
def _average_pool(op: Operator, mve: bool) -> Request:
    data = operand(op, 0)
    return _request([], INT * data.shape[3] if data.quantized and not mve else 0)


@_cmsis_rule(recurrent.SVDF)
def _svdf(op: Operator, mve: bool) -> Request:
    sums = [INT * operand(op, 1).shape[0]] if mve and operand(op, 0).quantized else []
    return Request(sums, kernels.svdf(op).scratch)


@_cmsis_rule(recurrent.UNIDIRECTIONAL_SEQUENCE_LSTM)
def _lstm(op: Operator, mve: bool) -> Request:
    """In integers it keeps a bias for each matrix, and its cell state is one of the buffers."""
    data, cell = operand(op, 0), kernels.tensor_bytes(operand(op, 19))
    if not data.quantized:
        return Request(scratch=[cell] * 4)
    matrices, width = operands.inputs(op, Role.WEIGHT), 4 if data.type == _T.INT8 else 8
    kept = [size for weights in matrices for size in kernels.per_channel(weights)]
    return Request(kept + [width * weights.shape[0] for weights in matrices], [cell] * 3)


_esp_rule = partial(rule, library="esp-nn")


@_esp_rule(activation.SOFTMAX)
def _softmax(op: Operator) -> Request:
    data = operand(op, 0)
    in_int8 = data.type == op.outputs[0].type == _T.INT8
    return _request([], INT * data.shape[min(1, len(data.shape) - 1)] if in_int8 else 0)
