"""The options that have to follow an operator's operand types."""

from __future__ import annotations

from tflite_types.dtypes.table import TensorType
from tflite_types.format.table import Table
from tflite_types.graph.operator import Operator, with_option
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def

BIAS_TYPE = "quantized_bias_type"
_ASYMMETRIC = "asymmetric_quantize_inputs"


def options_for_types(op: Operator) -> Table | None:
    """Its options, brought in line with its present operands."""
    definition, options = op_def(op), op.options
    if definition.type_option:
        name, position = definition.type_option
        options = with_option(
            options or definition.default_options(), name, op.outputs[position].type
        )
    elif definition.typed_options:
        options = definition.typed_options(op)
    elif op.option(BIAS_TYPE):
        bias = operands.first(op, Role.BIAS)
        stated = bias.type if bias and op.outputs[0].quantized else TensorType.FLOAT32
        options = with_option(options, BIAS_TYPE, stated)
    if op.option(_ASYMMETRIC) and not operands.is_hybrid(op):
        options = with_option(options, _ASYMMETRIC, False)
    return options


def hybrid_options(op: Operator) -> Table | None:
    """The options of an operator that has just become hybrid: its inputs get a zero point."""
    return with_option(op.options, _ASYMMETRIC, True)
