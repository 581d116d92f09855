"""What TFLite Micro's reference kernels get right, and the CMSIS-NN ones for Cortex-M do not."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from tflite_types.advice import FIX
from tflite_types.dtypes.table import TensorType
from tflite_types.format._generated.tflite import Padding
from tflite_types.graph.operator import Operator
from tflite_types.ops import operands
from tflite_types.ops.definition import OpDef, Role, op_def
from tflite_types.ops.families.arithmetic import ADD, MAXIMUM, MINIMUM
from tflite_types.ops.families.convolution import CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV
from tflite_types.ops.families.dense import BATCH_MATMUL, FULLY_CONNECTED
from tflite_types.ops.families.movement import PAD, PADV2, TRANSPOSE
from tflite_types.ops.families.recurrent import UNIDIRECTIONAL_SEQUENCE_LSTM
from tflite_types.ops.forms import Form, TypeKey
from tflite_types.ops.operand_type import I32, QI8, QI16, Spread
from tflite_types.targets.base.verdicts import Fault, Limits, Outcome, Site

LIMITS = Limits()

SYMMETRIC_WEIGHTS = (FULLY_CONNECTED, UNIDIRECTIONAL_SEQUENCE_LSTM)

_CMSIS_NN = "CMSIS-NN, which Cortex-M builds of TFLite Micro use,"
_MOST_AXES = 4

DEPTHWISE_WITHOUT_BIAS = Fault(
    "cmsis-nn", f"DEPTHWISE_CONV_2D: {_CMSIS_NN} asserts that there is a bias", Outcome.FRAGILE, FIX
)


def objection(form: Form, op: Operator | None) -> str | None:
    """Without `op`, only what holds for every operator of the form."""
    rule = _RULES.get(form.definition)
    what = _types(form) or (rule(op, form.key) if op and rule and op.outputs else None)
    return what and f"{_CMSIS_NN} {what}"


def _is_int4(key: TypeKey) -> bool:
    return any(weights.type == TensorType.INT4 for weights in key.weights)


def _types(form: Form) -> str | None:
    key = form.key
    if form.definition is FULLY_CONNECTED:
        if QI16 in key.data and any(weights.spread is Spread.AXIS for weights in key.weights):
            return "refuses per-axis weights with int16 data"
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


def _extreme(op: Operator, key: TypeKey) -> str | None:
    images = [(1, 1, 1, *tensor.shape)[-3:] for tensor in op.operands()]
    per_row = any(height > 1 and (width, depth) == (1, 1) for height, width, depth in images)
    if key.data == (QI8,) and per_row and images[-1][1] > 1:
        return "miscomputes an int8 operand that is broadcast over the last two axes"
    return _few_axes(op, key)


def _transpose(op: Operator, key: TypeKey) -> str | None:
    order = op.input(1)
    if key.data == (QI8,) and order and order.constant and order.size == 2:
        return "swaps two int8 axes that should stay" if order.values().all()[0] == 0 else None
    return _few_int8_axes(op, key)


def _depthwise(op: Operator, key: TypeKey) -> str | None:
    if _is_int4(key) and op.option("depth_multiplier", 1) > 1:
        return "miscomputes int4 weights with a depth multiplier"
    return None


def _transposed(op: Operator, key: TypeKey) -> str | None:
    if QI16 in key.data and op.option("fused_activation_function"):
        return "ignores a fused activation on int16 data"
    if key.data == (QI8,) and _leaves_gaps(op):
        return "miscomputes int8 outputs that the kernel does not wholly cover"
    return None


def _leaves_gaps(op: Operator) -> bool:
    """Between the rows or columns, or after the last."""
    shapes = [tensor.shape for tensor in (op.input(1), op.input(2), op.outputs[0]) if tensor]
    if list(map(len, shapes)) != [4, 4, 4]:
        return False
    kernel, data, result = shapes
    strides = {1: op.option("stride_h", 1), 2: op.option("stride_w", 1)}
    beyond = any(result[i] > (data[i] - 1) * strides[i] + kernel[i] for i in strides)
    between = any(strides[i] > kernel[i] for i in strides)
    return between or (beyond and op.option("padding") == Padding.VALID)


_RULES: dict[OpDef, Callable[[Operator, TypeKey], str | None]] = {
    BATCH_MATMUL: _few_axes,
    CONV_2D: _convolution,
    DEPTHWISE_CONV_2D: _depthwise,
    FULLY_CONNECTED: _dense,
    MAXIMUM: _extreme,
    MINIMUM: _extreme,
    PAD: _few_int8_axes,
    PADV2: _few_int8_axes,
    TRANSPOSE: _transpose,
    TRANSPOSE_CONV: _transposed,
}


@LIMITS.on(ADD, *SYMMETRIC_WEIGHTS)
def zero_points_of_0(op: Operator, site: Site) -> Iterator[Fault]:
    """For CMSIS-NN, weights and int16 data have zero points of 0."""
    int16 = [t for t in operands.data_operands(op) if t.type == TensorType.INT16]
    for tensor in operands.inputs(op, Role.WEIGHT) + int16:
        if tensor.quantization and tensor.quantization.zero_point.any():
            message = f"{op.name}: {_CMSIS_NN} refuses weights or int16 data with a zero point"
            mends = tensor not in int16 and not op_def(op).recurrent
            yield Fault("cmsis-nn", message, Outcome.FRAGILE, FIX if mends else None, "zero point")
            return
