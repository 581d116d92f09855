"""Arithmetic, element by element."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from tflite_types.dtypes.table import TensorType
from tflite_types.format._generated import tflite as fb
from tflite_types.format.table import Array, Table
from tflite_types.graph.operator import Operator, with_option
from tflite_types.ops.definition import ALL_QUANTIZED, NOT_NEGATIVE, IntegerFlaw, OpDef, op_def
from tflite_types.ops.shape_rules.node import Node
from tflite_types.ops.shape_rules.sizes import Shape, same_shape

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


def _divide(a: Array, b: Array) -> Array:
    """Integers are rounded towards zero. Sizes are not negative, so that is down for them."""
    if a.dtype.kind == "f":
        return np.asarray(a / b)
    if object in (a.dtype, b.dtype):
        return np.asarray(a // b)
    return np.asarray(np.abs(a) // np.abs(b) * np.sign(a) * np.sign(b))


def _floor_divide(a: Array, b: Array) -> Array:
    """Kernels round the quotient of floats, which NumPy's `//` does not."""
    return np.asarray(np.floor(a.astype(np.float64) / b) if a.dtype.kind == "f" else a // b)


def _common_shape(node: Node) -> Shape:
    return reduce(lambda a, b: same_shape(a, b, "its inputs' shapes"), node.shapes())


_sum = partial(
    OpDef,
    fuses_activation=True,
    least_output_scale=_least_sum_scale,
    typed_options=_sum_options,
    keeps_symbols=True,
)
_extreme = partial(OpDef, same_scale=ALL_QUANTIZED, clamps=True)

ADD = _sum("ADD", "lhs rhs", "output", fb.AddOptions, adds=True, function=np.add)
SUB = _sum("SUB", "lhs rhs", "output", fb.SubOptions, function=np.subtract)
MUL = OpDef(
    "MUL",
    "lhs rhs",
    "output",
    fb.MulOptions,
    fuses_activation=True,
    function=np.multiply,
    keeps_symbols=True,
)
DIV = OpDef(
    "DIV",
    "lhs rhs",
    "output",
    fb.DivOptions,
    integer_flaw=_DIVISION_FLAW,
    function=_divide,
    keeps_symbols=True,
)
ADD_N = OpDef(
    "ADD_N",
    "inputs*",
    "sum",
    fb.AddNOptions,
    same_scale=ALL_QUANTIZED,
    shape=_common_shape,
    evaluate=lambda node: sum(node.arrays()),
)
SQUARED_DIFFERENCE = OpDef(
    "SQUARED_DIFFERENCE",
    "lhs rhs",
    "output",
    fb.SquaredDifferenceOptions,
    bounds=NOT_NEGATIVE,
    least_output_scale=lambda _, scales: (2 * max(scales)) ** 2 / 2**14,
    function=lambda a, b: np.square(a - b),
)
MAXIMUM = _extreme("MAXIMUM", "lhs rhs", "max", fb.MaximumMinimumOptions, function=np.maximum)
MINIMUM = _extreme("MINIMUM", "lhs rhs", "min", fb.MaximumMinimumOptions, function=np.minimum)
POW = OpDef("POW", "lhs rhs", "output", fb.PowOptions, function=np.power)
FLOOR_DIV = OpDef(
    "FLOOR_DIV", "lhs rhs", "output", fb.FloorDivOptions, function=_floor_divide, keeps_symbols=True
)
FLOOR_MOD = OpDef("FLOOR_MOD", "lhs rhs", "output", fb.FloorModOptions, function=np.mod)
ATAN2 = OpDef("ATAN2", "y x", "output", fb.ATan2Options, function=np.arctan2)
BITWISE_XOR = OpDef(
    "BITWISE_XOR", "lhs rhs", "output", fb.BitwiseXorOptions, function=np.bitwise_xor
)
RIGHT_SHIFT = OpDef(
    "RIGHT_SHIFT", "lhs rhs", "output", fb.RightShiftOptions, function=np.right_shift
)
BINARY_ARITHMETIC = (ADD, SUB, MUL, DIV, FLOOR_DIV, FLOOR_MOD, MAXIMUM, MINIMUM, SQUARED_DIFFERENCE)
ABS = OpDef("ABS", "x", "y", fb.AbsOptions, bounds=NOT_NEGATIVE, function=np.abs)
NEG = OpDef("NEG", "x", "y", fb.NegOptions, function=np.negative)
SIGN = OpDef("SIGN", "x", "output", fb.SignOptions, function=np.sign)
SQUARE = OpDef("SQUARE", "x", "y", fb.SquareOptions, function=np.square)
SQRT = OpDef("SQRT", "x", "y", bounds=NOT_NEGATIVE, function=np.sqrt)
RSQRT = OpDef("RSQRT", "x", "y", bounds=NOT_NEGATIVE, function=lambda x: 1 / np.sqrt(x))
EXP = OpDef("EXP", "x", "y", fb.ExpOptions, bounds=NOT_NEGATIVE, function=np.exp)
LOG = OpDef("LOG", "x", "y", function=np.log)
SIN = OpDef("SIN", "x", "y", function=np.sin)
COS = OpDef("COS", "x", "y", fb.CosOptions, function=np.cos)
FLOOR = OpDef("FLOOR", "x", "y", function=np.floor)
CEIL = OpDef("CEIL", "x", "y", function=np.ceil)
ROUND = OpDef("ROUND", "x", "y", function=np.rint)
REAL = OpDef("REAL", "input", "output", function=np.real)
IMAG = OpDef("IMAG", "input", "output", function=np.imag)
COMPLEX_ABS = OpDef("COMPLEX_ABS", "input", "output", function=np.abs)
