"""Arithmetic, element by element."""

from __future__ import annotations

from collections.abc import Sequence

from tflite_types.dtypes.table import TensorType
from tflite_types.format._generated import tflite as fb
from tflite_types.format.table import Table
from tflite_types.graph.operator import Operator, with_option
from tflite_types.ops.definition import (
    ALL_QUANTIZED,
    NOT_NEGATIVE,
    IntegerFlaw,
    OpDef,
    op_def,
)

_DIVISION_FLAW = IntegerFlaw(
    "the integer kernel aborts on a divisor of 0 and miscomputes some small dividends",
    "quantized DIV gives wrong results for dividends within a few steps of 0 "
    "when the quotient is well under one output step",
)


def _least_sum_scale(type_: TensorType, scales: Sequence[float]) -> float:
    """Kernels rescale with a fixed-point multiplier of limited range, and abort outside it."""
    return max(scales) / 2.0 ** (14 if type_ == TensorType.INT16 else 19)


def _sum_options(op: Operator) -> Table | None:
    """In int16, the default asks for a legacy kernel that takes only power-of-two scales."""
    if op.outputs[0].type != TensorType.INT16:
        return op.options
    return with_option(op.options or op_def(op).default_options(), "pot_scale_int16", False)


ADD = OpDef(
    "ADD",
    "lhs rhs",
    "output",
    fb.AddOptions,
    fuses_activation=True,
    adds=True,
    least_output_scale=_least_sum_scale,
    typed_options=_sum_options,
)
SUB = OpDef(
    "SUB",
    "lhs rhs",
    "output",
    fb.SubOptions,
    fuses_activation=True,
    least_output_scale=_least_sum_scale,
    typed_options=_sum_options,
)
MUL = OpDef("MUL", "lhs rhs", "output", fb.MulOptions, fuses_activation=True)
DIV = OpDef("DIV", "lhs rhs", "output", fb.DivOptions, integer_flaw=_DIVISION_FLAW)
ADD_N = OpDef("ADD_N", "inputs*", "sum", fb.AddNOptions, same_scale=ALL_QUANTIZED)
SQUARED_DIFFERENCE = OpDef(
    "SQUARED_DIFFERENCE", "lhs rhs", "output", fb.SquaredDifferenceOptions, bounds=NOT_NEGATIVE
)
MAXIMUM = OpDef(
    "MAXIMUM", "lhs rhs", "max", fb.MaximumMinimumOptions, same_scale=ALL_QUANTIZED, clamps=True
)
MINIMUM = OpDef(
    "MINIMUM", "lhs rhs", "min", fb.MaximumMinimumOptions, same_scale=ALL_QUANTIZED, clamps=True
)
POW = OpDef("POW", "lhs rhs", "output", fb.PowOptions)
FLOOR_DIV = OpDef("FLOOR_DIV", "lhs rhs", "output", fb.FloorDivOptions)
FLOOR_MOD = OpDef("FLOOR_MOD", "lhs rhs", "output", fb.FloorModOptions)
ATAN2 = OpDef("ATAN2", "y x", "output", fb.ATan2Options)
BITWISE_XOR = OpDef("BITWISE_XOR", "lhs rhs", "output", fb.BitwiseXorOptions)
RIGHT_SHIFT = OpDef("RIGHT_SHIFT", "lhs rhs", "output", fb.RightShiftOptions)
ABS = OpDef("ABS", "x", "y", fb.AbsOptions, bounds=NOT_NEGATIVE)
NEG = OpDef("NEG", "x", "y", fb.NegOptions)
SIGN = OpDef("SIGN", "x", "output", fb.SignOptions)
SQUARE = OpDef("SQUARE", "x", "y", fb.SquareOptions)
SQRT = OpDef("SQRT", "x", "y", bounds=NOT_NEGATIVE)
RSQRT = OpDef("RSQRT", "x", "y", bounds=NOT_NEGATIVE)
EXP = OpDef("EXP", "x", "y", fb.ExpOptions, bounds=NOT_NEGATIVE)
LOG = OpDef("LOG", "x", "y")
SIN = OpDef("SIN", "x", "y")
COS = OpDef("COS", "x", "y", fb.CosOptions)
FLOOR = OpDef("FLOOR", "x", "y")
CEIL = OpDef("CEIL", "x", "y")
ROUND = OpDef("ROUND", "x", "y")
REAL = OpDef("REAL", "input", "output")
IMAG = OpDef("IMAG", "input", "output")
COMPLEX_ABS = OpDef("COMPLEX_ABS", "input", "output")
