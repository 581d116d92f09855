"""The biases that integer kernels need and files sometimes lack."""

from __future__ import annotations

import numpy as np

from tflite_types.dtypes.quantization import Quantization
from tflite_types.dtypes.table import row
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor, constant_of
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.operands import BIAS_TYPES


def with_input(op: Operator, position: int, constant: Tensor) -> Operator:
    """A draft of an operator that reads a new constant. Neither is in any subgraph."""
    inputs = [*op.inputs[:position], constant, *op.inputs[position + 1 :]]
    return op.copy(inputs, op.outputs)


def with_kernel_bias(op: Operator, wanted: bool = False) -> Operator:
    """The operator, or a draft with the bias that kernels insist on, at the scale they assume.

    With `wanted`, it gets one even if its definition does not need it.
    """
    weight, data = operands.first(op, Role.WEIGHT), operands.first(op, Role.DATA)
    if not (weight and data) or op_def(op).recurrent:
        return op
    needed = op_def(op).needs_bias and len(weight.shape) == 4
    if (needed or wanted) and operands.first(op, Role.BIAS) is None:
        type_ = BIAS_TYPES.get(data.type, data.type)
        zeros = np.zeros(weight.shape[operands.weight_axis(op) or 0], row(type_).dtype)
        bias = constant_of(f"{weight.name}_bias", type_, zeros)
        op = with_input(op, operands.bias_position(op), bias)
    for position, bias in operands.with_role(op, Role.BIAS):
        lacks_scale = bias.constant and row(bias.type).is_integer and not bias.quantized
        if lacks_scale and (scale := operands.bias_scale(op)) is not None:
            scaled = bias.copy()
            scaled.quantization = Quantization.of(scale)
            return with_input(op, position, scaled)
    return op


def adopt(graph: Subgraph, op: Operator, draft: Operator) -> None:
    """Make an operator read what its draft does."""
    for tensor in (*draft.inputs, *draft.intermediates):
        if tensor and tensor not in (*op.inputs, *op.intermediates):
            graph.add(tensor)
    graph.update(op, inputs=draft.inputs, intermediates=draft.intermediates)
