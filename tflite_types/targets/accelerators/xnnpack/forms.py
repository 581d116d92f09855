"""The operators and types that XNNPACK takes."""

from __future__ import annotations

from functools import cache

from tflite_types.dtypes.table import TensorType
from tflite_types.ops.definition import OpDef, Role, defined
from tflite_types.ops.families.conversion import DEQUANTIZE, QUANTIZE
from tflite_types.ops.families.convolution import CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV
from tflite_types.ops.families.dense import BATCH_MATMUL, FULLY_CONNECTED
from tflite_types.ops.families.indexing import SLICE
from tflite_types.ops.forms import Form, TypeKey
from tflite_types.ops.operand_type import F32, I32, I64, QI8, QUI8, OperandType, plain

F16 = plain(TensorType.FLOAT16)

_OPERATORS_BY_DATA = {
    (F32, F16): """ABS AVERAGE_POOL_2D CEIL COS DIV EXP FLOOR GELU HARD_SWISH LOG MAXIMUM MINIMUM
        NEG PRELU RELU RELU6 RELU_N1_TO_1 ROUND RSQRT SIN SOFTMAX SQRT SQUARE SQUARED_DIFFERENCE""",
    (F32, F16, QI8): "BATCH_MATMUL ELU",
    (F32, QI8, QUI8): "MAX_POOL_2D RESIZE_BILINEAR SPACE_TO_DEPTH TRANSPOSE_CONV",
    (F32, F16, QI8, QUI8): """ADD ASSIGN_VARIABLE CONCATENATION CONV_2D DEPTH_TO_SPACE
        DEPTHWISE_CONV_2D DEQUANTIZE FULLY_CONNECTED LEAKY_RELU LOGISTIC MEAN MUL PAD QUANTIZE
        READ_VARIABLE REDUCE_MAX REDUCE_MIN RESHAPE SLICE SPLIT STRIDED_SLICE SUB SUM TANH
        TRANSPOSE""",
}
DATA_TYPES = {
    defined(name): types for types, names in _OPERATORS_BY_DATA.items() for name in names.split()
}


def _types(text: str) -> tuple[OperandType, ...]:
    return tuple(map(OperandType.parse, text.split()))


_INT8 = _types("qi8 qi8/axis")
_NARROW = _types("qi4 qi4/axis qi4/block qi2/axis")
_ALIKE = {F32: (F32,), F16: (F16,), QI8: _INT8, QUI8: (QUI8,)}
_WEIGHTS: dict[OpDef, dict[OperandType, tuple[OperandType, ...]]] = {
    CONV_2D: _ALIKE | {F32: (F32, *_INT8)},
    DEPTHWISE_CONV_2D: _ALIKE,
    TRANSPOSE_CONV: _ALIKE | {F32: (F32, F16, *_INT8)},
    BATCH_MATMUL: _ALIKE | {F32: (F32, *_INT8), QI8: (QI8,)},
    FULLY_CONNECTED: _ALIKE
    | {F32: (F32, *_INT8, *_NARROW), F16: (F16, *_INT8, *_NARROW), QI8: (*_INT8, *_NARROW)},
}
"""By the type of the data."""

_BIASES = (F32, F16, I32)


@cache
def objection(form: Form) -> str | None:
    """Why it declines any operator with these types."""
    definition, key = form.definition, form.key
    if definition not in DATA_TYPES:
        return "XNNPACK has no such operator"
    taken = DATA_TYPES[definition]
    if other := next((t for t in key.data + key.outputs if t not in taken), None):
        return f"XNNPACK has no {TypeKey((other,)).words} kernel for it"
    if not (_converts_as_it_can(form) and _has_its_weights(form)):
        return f"XNNPACK has no kernel for {key.words}"
    indices = (I32, I64) if definition is SLICE else (I32,)
    if any(plain(t.type) not in indices for t in form.input_types(Role.INDEX)):
        return "XNNPACK takes only int32 indices"
    return None


def _converts_as_it_can(form: Form) -> bool:
    data, outputs = form.key.data, form.key.outputs
    if form.definition is DEQUANTIZE:
        return all(t.quantized for t in data) and not any(t.quantized for t in outputs)
    if form.definition is QUANTIZE and not any(t.quantized for t in data):
        return True
    return not form.key.mixes_types


def _has_its_weights(form: Form) -> bool:
    key = form.key
    if not (key.weights and key.data):
        return form.definition not in _WEIGHTS
    fitting = _WEIGHTS[form.definition].get(key.data[0], ())
    return key.weights[0] in fitting and all(bias in _BIASES for bias in key.bias)
