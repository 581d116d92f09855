"""Bias correction: taking the mean effect of weight rounding back out."""

from __future__ import annotations

from collections.abc import Mapping

from tflite_types.dtypes.affine import Affine
from tflite_types.format.table import Array
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.patterns.decoding import Decoding
from tflite_types.rewriting.quantization.statistics import Observed
from tflite_types.rewriting.quantizers.base import shifted
from tflite_types.rewriting.retyping.biases import with_input
from tflite_types.rewriting.retyping.plan import Operands
from tflite_types.rewriting.retyping.representation import converted_values


def with_corrected_bias(
    op: Operator, planned: Operands, observed: Mapping[Tensor, Observed]
) -> Operator | None:
    """A draft whose float bias makes up for the quantized weights, if the operator has one."""
    position, bias = next(operands.with_role(op, Role.BIAS), (0, None))
    if bias is None:
        return None
    shift = _mean_error(op, planned, observed) if planned.bias_shift is None else planned.bias_shift
    return None if shift is None else with_input(op, position, shifted(Decoding(bias), shift))


def _mean_error(
    op: Operator, planned: Operands, observed: Mapping[Tensor, Observed]
) -> Array | None:
    bias_shift, data, weight = op_def(op).bias_shift, op.input(0), op.input(1)
    if not (bias_shift and data and data in observed and weight and weight.constant):
        return None
    if not ((rep := planned.inputs[1]) and rep.quantization):
        return None
    integers = planned.integers.get(1) or converted_values(weight, rep)
    rounded = Affine.of(rep.quantization, weight.shape).dequantize(integers)
    error = (weight.real_values().all() - rounded.all()).reshape(weight.shape)
    return bias_shift(error, observed[data].channel_means)
