"""The operators of each NPU generation, with the types that it takes for them."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from tflite_types.dtypes.table import TensorType, label, row
from tflite_types.ops.definition import OpDef, Role
from tflite_types.ops.families import activation as act
from tflite_types.ops.families import arithmetic as arith
from tflite_types.ops.families import comparison, control, indexing, reduction, spatial
from tflite_types.ops.families import movement as move
from tflite_types.ops.families.conversion import CAST, DEQUANTIZE, QUANTIZE
from tflite_types.ops.families.convolution import CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV
from tflite_types.ops.families.dense import BATCH_MATMUL, FULLY_CONNECTED
from tflite_types.ops.families.recurrent import UNIDIRECTIONAL_SEQUENCE_LSTM
from tflite_types.ops.forms import Form
from tflite_types.ops.operand_type import OperandType
from tflite_types.targets.accelerators.ethos_u.reading import data_positions

_T = TensorType

TypeTable = Mapping[OpDef, Collection[TensorType]]
"""The types that an operator's activations may have."""

LAYERS = (CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV, FULLY_CONNECTED)
VARIABLE_ACCESSES = (control.READ_VARIABLE, control.ASSIGN_VARIABLE)

_BYTES = (_T.INT8, _T.UINT8)
_NARROW = (*_BYTES, _T.INT16)
_UP_TO_INT32 = (*_NARROW, _T.INT32)
_EVERY_TYPE = (*_UP_TO_INT32, _T.INT64, _T.BOOL)

_ON_EVERY_NPU = (
    *(CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV, UNIDIRECTIONAL_SEQUENCE_LSTM, QUANTIZE),
    *(act.RELU, act.RELU6, act.RELU_0_TO_1, act.RELU_N1_TO_1, act.LEAKY_RELU, act.PRELU),
    *(act.LOGISTIC, act.TANH, act.SOFTMAX),
    *(arith.ABS, arith.EXP, arith.MAXIMUM, arith.MINIMUM, arith.SQUARED_DIFFERENCE),
    *(spatial.AVERAGE_POOL_2D, spatial.MAX_POOL_2D),
    *(spatial.RESIZE_BILINEAR, spatial.RESIZE_NEAREST_NEIGHBOR),
    *(move.CONCATENATION, move.PACK, move.UNPACK, move.SPLIT, move.SPLIT_V, move.TILE),
    *(move.PAD, move.PADV2, move.REVERSE_V2, indexing.SLICE, indexing.STRIDED_SLICE),
    *(reduction.REDUCE_MAX, reduction.REDUCE_MIN),
)
_WITH_INT32_ON_EVERY_NPU = (
    *(arith.ADD, arith.SUB, arith.MUL, arith.NEG, reduction.SUM, FULLY_CONNECTED, BATCH_MATMUL),
    *(move.RESHAPE, move.SQUEEZE, move.EXPAND_DIMS, move.TRANSPOSE, move.MIRROR_PAD),
)
_NEW_IN_U85 = (
    *(comparison.EQUAL, comparison.NOT_EQUAL, comparison.GREATER, comparison.GREATER_EQUAL),
    *(comparison.LESS, comparison.LESS_EQUAL, comparison.SELECT, comparison.SELECT_V2),
    *(comparison.LOGICAL_AND, comparison.LOGICAL_OR, comparison.LOGICAL_NOT),
    *(reduction.REDUCE_ALL, reduction.REDUCE_ANY, indexing.GATHER, indexing.SCATTER_ND),
    *(arith.DIV, CAST, *VARIABLE_ACCESSES),
)
_ALIKE: TypeTable = {
    act.ELU: (_T.INT8,),
    act.GELU: _BYTES,
    act.HARD_SWISH: _BYTES,
    arith.LOG: (_T.INT8, _T.INT16),
    arith.RSQRT: (_T.INT8, _T.INT16),
    reduction.MEAN: _NARROW,
    reduction.ARG_MAX: (*_BYTES, _T.INT32, _T.INT64),
}

U55: TypeTable = {
    **dict.fromkeys(_ON_EVERY_NPU, _NARROW),
    **dict.fromkeys(_WITH_INT32_ON_EVERY_NPU, _UP_TO_INT32),
    **_ALIKE,
}
U85: TypeTable = {
    **dict.fromkeys(_ON_EVERY_NPU + _WITH_INT32_ON_EVERY_NPU + _NEW_IN_U85, _EVERY_TYPE),
    **_ALIKE,
}

SCALES_OPTIONAL = {
    *(move.PAD, move.PADV2, move.MIRROR_PAD, move.TRANSPOSE, move.EXPAND_DIMS, QUANTIZE),
    *(reduction.ARG_MAX, reduction.REDUCE_ALL, reduction.REDUCE_ANY, *VARIABLE_ACCESSES),
    *(indexing.GATHER, indexing.SCATTER_ND, comparison.SELECT, comparison.SELECT_V2),
}


def obstacle(form: Form, table: TypeTable) -> str | None:
    """Why an NPU with this table takes no operator of a form."""
    if form.definition is DEQUANTIZE:
        return "it gives floats, which the NPU has none of; let what reads them take integers"
    if (taken := table.get(form.definition)) is None:
        newer = form.definition in U85
        return "of the Ethos-U NPUs, only the U85 has it" if newer else "no Ethos-U NPU has it"
    inputs = [form.inputs[i] for i in data_positions(form.definition, len(form.inputs))]
    for operand in filter(None, [*inputs, *form.outputs]):
        if reason := _activation_obstacle(operand, form.definition, taken):
            return reason
    if form.definition in LAYERS:
        return _layer_obstacle(form)
    if any(operand and operand.spread for operand in form.inputs + form.outputs):
        return "it has a scale per channel, where the NPU needs one for the whole tensor"
    return None


def _activation_obstacle(
    operand: OperandType, definition: OpDef, taken: Collection[TensorType]
) -> str | None:
    if row(operand.type).kind == "float":
        if definition is QUANTIZE:
            return "it reads floats, which the NPU has none of; give it integers"
        return "it computes in floats, and the NPU only in integers; quantize the activations"
    if operand.type not in taken:
        listed = ", ".join(map(label, taken))
        return f"it has {label(operand.type)} data, and the NPU takes it only with {listed}"
    if operand.type in _NARROW and not operand.quantized and definition not in SCALES_OPTIONAL:
        return f"its {label(operand.type)} data needs a scale and a zero point"
    return None


def _layer_obstacle(form: Form) -> str | None:
    for weights in form.input_types(Role.WEIGHT):
        if weights.type not in _BYTES or not weights.quantized:
            return f"it has {label(weights.type)} weights, and the NPU needs quantized 8-bit ones"
    if any(bias.type not in (_T.INT32, _T.INT64) for bias in form.input_types(Role.BIAS)):
        return "its bias has to be int32 or int64"
    return None
