"""Finding a node's operands by role, and what follows from their types."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from tflite_types.dtypes.table import TensorType
from tflite_types.format.table import Array
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import Role, op_def

BIAS_TYPES = {
    TensorType.INT8: TensorType.INT32,
    TensorType.UINT8: TensorType.INT32,
    TensorType.INT16: TensorType.INT64,
}
"""The type of an integer bias, by the type of the activations."""

BIAS = 2
"""The position of the bias in the operators that need one."""


def roles(op: Operator) -> tuple[list[Role], list[Role]]:
    return op_def(op).roles_for(len(op.inputs), len(op.outputs))


def with_role(op: Operator, role: Role) -> Iterator[tuple[int, Tensor]]:
    """The present inputs of one role, with their positions."""
    all_inputs = op.inputs
    for position in op_def(op).positions_of(role, len(all_inputs)):
        if tensor := all_inputs[position]:
            yield position, tensor


def inputs(op: Operator, role: Role) -> list[Tensor]:
    return [tensor for _, tensor in with_role(op, role)]


def first(op: Operator, role: Role) -> Tensor | None:
    return next(with_role(op, role), (0, None))[1]


def weights_and_tables(op: Operator) -> list[Tensor]:
    return inputs(op, Role.WEIGHT) + (inputs(op, Role.DATA) if op_def(op).reads_table else [])


def bias_position(op: Operator) -> int:
    """The position of the bias, for an operator whose definition has one."""
    return [operand.role for operand in op_def(op).inputs].index(Role.BIAS)


def data_outputs(op: Operator) -> list[Tensor]:
    return [t for t, role in zip(op.outputs, roles(op)[1], strict=True) if role is Role.DATA]


def data_operands(op: Operator) -> list[Tensor]:
    return inputs(op, Role.DATA) + data_outputs(op)


def gives_float32(op: Operator) -> bool:
    return bool(op.outputs) and op.outputs[0].type == TensorType.FLOAT32


def gives_quantized(op: Operator) -> bool:
    return bool(op.outputs) and op.outputs[0].quantized


def is_hybrid(op: Operator) -> bool:
    """Whether a float operator takes integer weights directly."""
    for tensor in op.inputs:
        if tensor and (tensor.quantization or tensor.blocks):
            return gives_float32(op) and any(w.quantized for _, w in with_role(op, Role.WEIGHT))
    return False


def holds_signed_bytes(op: Operator, weight: Tensor) -> bool:
    """The first hybrid models labelled their int8 weights UINT8, and kernels read them as int8."""
    return (
        weight.type == TensorType.UINT8
        and weight.quantization is not None
        and not weight.quantization.zero_point.any()
        and is_hybrid(op)
    )


def has_shuffled_weights(op: Operator) -> bool:
    return bool(op.option("weights_format"))


def weight_axis(op: Operator) -> int | None:
    """The axis of the weights along which a kernel applies per-axis scales."""
    definition = op_def(op)
    return definition.channel_axis(op) if definition.channel_axis else definition.per_axis_dim


def constant_axis(op: Operator, role: Role) -> int | None:
    """The channel axis of a constant input that is a weight, by its role or as a table."""
    if role is Role.WEIGHT:
        return weight_axis(op)
    return op_def(op).table_axis if role is Role.DATA else None


def bias_scale(op: Operator) -> Array | None:
    """The scale that a kernel assumes for the bias: input scale times weight scale."""
    data, weight = first(op, Role.DATA), first(op, Role.WEIGHT)
    if not (data and weight and data.quantization and weight.quantization):
        return None
    return data.quantization.first[0] * weight.quantization.scale.astype(np.float64)


def looked_up(op: Operator) -> tuple[int, Tensor] | None:
    """The position and the table of an operator that copies whole rows of one, by their numbers."""
    definition = op_def(op)
    if not (definition.copies_weights or (definition.moves and op.option("axis") == 0)):
        return None
    tables = (pair for pair in with_role(op, definition.value_role) if len(pair[1].shape) == 2)
    plain = definition.copies_weights or (definition.reads_table and not op.option("batch_dims"))
    return next(tables, None) if plain else None


def handed_over(
    op: Operator,
) -> Iterator[tuple[Subgraph, str, Sequence[Tensor | None], list[Tensor]]]:
    """Per callee and side: the operator's operands, and the callee's tensors that they match."""
    call = op_def(op).call
    if call is None or call.first_argument is None:
        return
    for position, callee in enumerate(op.callees):
        yield callee, "inputs", op.inputs[call.first_argument :], callee.inputs
        if position >= call.tests:
            yield callee, "outputs", op.outputs, callee.outputs
