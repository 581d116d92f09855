"""Bias correction: taking the mean effect of weight rounding back out."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from tflite_types.dtypes.affine import Affine
from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor, constant_of
from tflite_types.ops.definition import op_def
from tflite_types.ops.operands import BIAS
from tflite_types.rewriting.calibration.observe import Observed
from tflite_types.rewriting.retyping.biases import with_input
from tflite_types.rewriting.retyping.plan import Operands
from tflite_types.rewriting.retyping.representation import converted_values


def with_corrected_bias(
    op: Operator, planned: Operands, observed: Mapping[Tensor, Observed]
) -> Operator | None:
    """A draft whose float bias makes up for the quantized weights, if the operator has one."""
    bias_shift, data, weight, bias = op_def(op).bias_shift, op.input(0), op.input(1), op.input(BIAS)
    if not (bias_shift and data and data in observed and weight and weight.constant and bias):
        return None
    if not ((rep := planned.inputs[1]) and rep.quantization):
        return None
    integers = planned.integers.get(1) or converted_values(weight, rep)
    rounded = Affine.of(rep.quantization, weight.shape).dequantize(integers)
    error = (weight.real_values().all() - rounded.all()).reshape(weight.shape)
    if (shift := bias_shift(error, observed[data].channel_means)) is None:
        return None
    corrected = (bias.dequantize() + shift.reshape(bias.shape)).astype(np.float32)
    return with_input(op, BIAS, constant_of(bias.name, TensorType.FLOAT32, corrected))
