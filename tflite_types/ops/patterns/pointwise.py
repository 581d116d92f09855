"""A convolution with a 1x1 kernel is a dense layer on each pixel."""

from __future__ import annotations

from tflite_types.format._generated import tflite as fb
from tflite_types.graph.operator import OpCode, Operator
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.convolution import CONV_2D
from tflite_types.ops.families.dense import FULLY_CONNECTED
from tflite_types.ops.numerics.clamping import FUSED


def as_dense(op: Operator) -> Operator | None:
    """The dense layer that computes the same once its weights are a `matrix`, in no subgraph."""
    data, weights = op.input(0), op.input(1)
    if op_def(op) is not CONV_2D or not (data and weights) or len(data.shape) != 4:
        return None
    strides = op.option("stride_h"), op.option("stride_w")
    if strides != (1, 1) or weights.shape[1:] != (1, 1, data.shape[3]):
        return None
    dense = op.copy(list(op.inputs), op.outputs)
    dense.code = OpCode(FULLY_CONNECTED.name)
    dense.options = fb.FullyConnectedOptions(op.option(FUSED), keep_num_dims=True)
    return dense


def matrix(shape: tuple[int, ...]) -> tuple[int, int]:
    """The shape that such a convolution's weights have in the dense layer."""
    return shape[0], shape[-1]
