"""What TFLite Micro's reference kernels get right, and the CMSIS-NN ones for Cortex-M do not."""

from __future__ import annotations

from collections.abc import Iterator

from tflite_types.advice import FIX, Remedy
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
from tflite_types.ops.forms import Form
from tflite_types.ops.operand_type import I32, QI8, QI16, Spread
from tflite_types.targets.base.reading import stored_shape
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault, FormLimits, Outcome

FORM_LIMITS, SCALE_LIMITS = FormLimits(), Limits()

SYMMETRIC_WEIGHTS = (FULLY_CONNECTED, UNIDIRECTIONAL_SEQUENCE_LSTM)

_MOST_AXES = 4


def fragile(definition: OpDef, what: str, remedy: Remedy | None = None) -> Fault:
    message = f"{definition}: CMSIS-NN, which Cortex-M builds of TFLite Micro use, {what}"
    return Fault("cmsis-nn", message, Outcome.FRAGILE, remedy, what)


def type_faults(form: Form) -> Iterator[Fault]:
    """The faults that every operator of a form has."""
    definition, key = form.definition, form.key
    if definition is FULLY_CONNECTED and QI16 in key.data:
        if any(weights.spread is Spread.AXIS for weights in key.weights):
            yield fragile(definition, "refuses per-axis weights with int16 data")
        if I32 in key.bias:
            yield fragile(definition, "miscomputes int16 data with an int32 bias")
    if definition is TRANSPOSE_CONV and QI16 in key.data and not key.bias:
        yield fragile(definition, "crashes on int16 data without a bias")


@FORM_LIMITS.on(FULLY_CONNECTED, TRANSPOSE_CONV)
def int16_operands(op: Operator, form: Form) -> Iterator[Fault]:
    """In int16, a dense layer has one weight scale and no int32 bias; TRANSPOSE_CONV has a bias."""
    return type_faults(form)


@FORM_LIMITS.on(FULLY_CONNECTED)
def dense_output_rank(op: Operator, form: Form) -> Iterator[Fault]:
    """The output has 2 to 4 axes. It has 2 if int8 weights have one scale and a depth that is a
    multiple of 4.
    """
    rank, weights = len(op.outputs[0].shape) if op.outputs else 0, stored_shape(op, 1)
    if rank == 1 or rank > _MOST_AXES:
        yield fragile(FULLY_CONNECTED, "takes only outputs of 2 to 4 axes")
    as_convolution = rank > 2 and weights and weights[-1] % 4 == 0
    if as_convolution and form.key.data == form.key.weights == (QI8,):
        what = "asserts on per-tensor int8 weights with an output of more than 2 axes"
        yield fragile(FULLY_CONNECTED, what)


@FORM_LIMITS.on(CONV_2D)
def groups_only_in_int8(op: Operator, form: Form) -> Iterator[Fault]:
    """A grouped convolution has neither int16 data nor int4 weights."""
    grouped = stored_shape(op, 0)[3:] != stored_shape(op, 1)[3:]
    if grouped and (QI16 in form.key.data or _has_int4_weights(form)):
        yield fragile(CONV_2D, "miscomputes groups with int16 data or int4 weights")


@FORM_LIMITS.on(DEPTHWISE_CONV_2D)
def no_multiplier_in_int4(op: Operator, form: Form) -> Iterator[Fault]:
    """With int4 weights, the depth multiplier is 1."""
    if _has_int4_weights(form) and op.option("depth_multiplier", 1) > 1:
        yield fragile(DEPTHWISE_CONV_2D, "miscomputes int4 weights with a depth multiplier")


def _has_int4_weights(form: Form) -> bool:
    return any(weights.type == TensorType.INT4 for weights in form.key.weights)


@FORM_LIMITS.on(MAXIMUM, MINIMUM)
def no_broadcast_by_row(op: Operator, form: Form) -> Iterator[Fault]:
    """No int8 operand is broadcast over just the last two axes."""
    images = [(1, 1, 1, *tensor.shape)[-3:] for tensor in op.operands()]
    per_row = any(height > 1 and (width, depth) == (1, 1) for height, width, depth in images)
    if form.key.data == (QI8,) and per_row and images[-1][1] > 1:
        what = "miscomputes an int8 operand that is broadcast over the last two axes"
        yield fragile(form.definition, what)


@FORM_LIMITS.on(TRANSPOSE)
def matrix_is_transposed(op: Operator, form: Form) -> Iterator[Fault]:
    """The permutation of an int8 matrix is not the identity."""
    order = op.input(1)
    if form.key.data == (QI8,) and order and order.constant and order.size == 2:
        if order.values().all()[0] == 0:
            yield fragile(TRANSPOSE, "swaps two int8 axes that should stay")


@FORM_LIMITS.on(BATCH_MATMUL, MAXIMUM, MINIMUM, PAD, PADV2, TRANSPOSE)
def four_axes(op: Operator, form: Form) -> Iterator[Fault]:
    """Operands have at most 4 axes. For PAD, PADV2 and TRANSPOSE that holds only in int8."""
    matters = form.key.data == (QI8,) or form.definition not in (PAD, PADV2, TRANSPOSE)
    if matters and any(len(tensor.shape) > _MOST_AXES for tensor in op.operands()):
        yield fragile(form.definition, "takes at most 4 axes")


@FORM_LIMITS.on(TRANSPOSE_CONV)
def plain_transposed_convolution(op: Operator, form: Form) -> Iterator[Fault]:
    """In int16 there is no fused activation, and in int8 the kernel covers the whole output."""
    if QI16 in form.key.data and op.option("fused_activation_function"):
        yield fragile(TRANSPOSE_CONV, "ignores a fused activation on int16 data")
    if form.key.data == (QI8,) and _leaves_gaps(op):
        yield fragile(
            TRANSPOSE_CONV, "miscomputes int8 outputs that the kernel does not wholly cover"
        )


def _leaves_gaps(op: Operator) -> bool:
    """Whether it leaves outputs unwritten between its rows or columns, or after the last."""
    shapes = [tensor.shape for tensor in (op.input(1), op.input(2), *op.outputs[:1]) if tensor]
    if list(map(len, shapes)) != [4, 4, 4]:
        return False
    kernel, data, result = shapes
    strides = {1: op.option("stride_h", 1), 2: op.option("stride_w", 1)}
    beyond = any(result[i] > (data[i] - 1) * strides[i] + kernel[i] for i in strides)
    between = any(strides[i] > kernel[i] for i in strides)
    return between or (beyond and op.option("padding") == Padding.VALID)


@SCALE_LIMITS.on(ADD, *SYMMETRIC_WEIGHTS)
def zero_points_of_0(op: Operator, site: Site) -> Iterator[Fault]:
    """Weights and int16 data have zero points of 0."""
    int16 = [t for t in operands.data_operands(op) if t.type == TensorType.INT16]
    for tensor in operands.inputs(op, Role.WEIGHT) + int16:
        if tensor.quantization and tensor.quantization.zero_point.any():
            remedy = None if tensor in int16 or op_def(op).recurrent else FIX
            yield fragile(op_def(op), "refuses weights or int16 data with a zero point", remedy)
            return
