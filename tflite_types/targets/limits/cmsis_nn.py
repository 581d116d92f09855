"""What TFLite Micro's reference kernels get right, and the CMSIS-NN ones for Cortex-M do not."""

from __future__ import annotations

from collections.abc import Callable

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import OpDef
from tflite_types.ops.families.arithmetic import MAXIMUM, MINIMUM
from tflite_types.ops.families.convolution import CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV
from tflite_types.ops.families.dense import BATCH_MATMUL, FULLY_CONNECTED
from tflite_types.ops.families.movement import PAD, PADV2, TRANSPOSE
from tflite_types.ops.forms import Form, TypeKey
from tflite_types.ops.operand_type import I32, QI8, QI16, Spread

_MOST_AXES = 4


def objection(form: Form, op: Operator | None) -> str | None:
    """Without `op`, only what holds for every operator of the form."""
    rule = _RULES.get(form.definition)
    what = _types(form) or (rule(op, form.key) if op and rule and op.outputs else None)
    return what and f"CMSIS-NN, which Cortex-M builds of TFLite Micro use, {what}"


def _is_int4(key: TypeKey) -> bool:
    return any(weights.type == TensorType.INT4 for weights in key.weights)


def _types(form: Form) -> str | None:
    key = form.key
    if form.definition is FULLY_CONNECTED:
        if any(w.spread is Spread.AXIS for w in key.weights) and (
            QI16 in key.data or _is_int4(key)
        ):
            return "refuses per-axis weights unless they and the data are int8"
        if QI16 in key.data and I32 in key.bias:
            return "miscomputes int16 data with an int32 bias"
    if form.definition is TRANSPOSE_CONV and QI16 in key.data and not key.bias:
        return "crashes on int16 data without a bias"
    return None


def _rank(op: Operator) -> int:
    return max(len(tensor.shape) for tensor in op.operands())


def _dense(op: Operator, key: TypeKey) -> str | None:
    rank, weights = len(op.outputs[0].shape), op.input(1)
    if rank == 1 or rank > _MOST_AXES:
        return "takes only outputs of 2 to 4 axes"
    as_convolution = rank > 2 and weights and weights.shape[-1:] and weights.shape[-1] % 4 == 0
    if as_convolution and key.data == key.weights == (QI8,):
        return "asserts on per-tensor int8 weights with an output of more than 2 axes"
    return None


def _few_axes(op: Operator, key: TypeKey) -> str | None:
    return "takes at most 4 axes" if _rank(op) > _MOST_AXES else None


def _few_int8_axes(op: Operator, key: TypeKey) -> str | None:
    return _few_axes(op, key) if key.data == (QI8,) else None


def _convolution(op: Operator, key: TypeKey) -> str | None:
    data, weights = op.input(0), op.input(1)
    grouped = data and weights and data.shape[3:] != weights.shape[3:]
    if grouped and (QI16 in key.data or _is_int4(key)):
        return "miscomputes groups with int16 data or int4 weights"
    return None


def _depthwise(op: Operator, key: TypeKey) -> str | None:
    if _is_int4(key) and op.option("depth_multiplier", 1) > 1:
        return "miscomputes int4 weights with a depth multiplier"
    return None


def _transposed(op: Operator, key: TypeKey) -> str | None:
    if QI16 in key.data and op.option("fused_activation_function"):
        return "ignores a fused activation on int16 data"
    return None


_RULES: dict[OpDef, Callable[[Operator, TypeKey], str | None]] = {
    BATCH_MATMUL: _few_axes,
    CONV_2D: _convolution,
    DEPTHWISE_CONV_2D: _depthwise,
    FULLY_CONNECTED: _dense,
    MAXIMUM: _few_axes,
    MINIMUM: _few_axes,
    PAD: _few_int8_axes,
    PADV2: _few_int8_axes,
    TRANSPOSE: _few_int8_axes,
    TRANSPOSE_CONV: _transposed,
}
