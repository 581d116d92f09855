"""Activation functions, and the normalizations that have a fixed output range."""

from __future__ import annotations

import math

from tflite_types.format._generated import tflite as fb
from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import (
    NOT_NEGATIVE,
    OpDef,
)
from tflite_types.ops.operand_type import QI8, QI16, QUI8

_ZERO_TO_ONE = {QI8: (1 / 256, -128), QUI8: (1 / 256, 0), QI16: (1 / 32768, 0)}
_WITHIN_ONE = {QI8: (1 / 128, 0), QUI8: (1 / 128, 128), QI16: (1 / 32768, 0)}


def _weightless_logit(op: Operator) -> float:
    return 12.0 / float(op.option("beta") or 1)


RELU = OpDef("RELU", "x", "y", bounds=NOT_NEGATIVE, flat_outside=NOT_NEGATIVE, clamps=True)
RELU6 = OpDef("RELU6", "x", "y", bounds=(0, 6), flat_outside=(0, 6))
RELU_N1_TO_1 = OpDef("RELU_N1_TO_1", "x", "y", bounds=(-1, 1))
RELU_0_TO_1 = OpDef("RELU_0_TO_1", "x", "y", bounds=(0, 1))
LEAKY_RELU = OpDef("LEAKY_RELU", "input", "output", fb.LeakyReluOptions)
PRELU = OpDef("PRELU", "input alpha", "output", int8_input=1)
ELU = OpDef("ELU", "x", "y")
GELU = OpDef("GELU", "input", "output", fb.GeluOptions)
HARD_SWISH = OpDef(
    "HARD_SWISH",
    "input",
    "output",
    fb.HardSwishOptions,
    least_output_scale=lambda _, scales: scales[0] / 128,
)
LOGISTIC = OpDef(
    "LOGISTIC", "x", "y", bounds=(0, 1), flat_outside=(-12, 12), fixed_outputs=_ZERO_TO_ONE
)
TANH = OpDef(
    "TANH", "input", "output", bounds=(-1, 1), flat_outside=(-6, 6), fixed_outputs=_WITHIN_ONE
)
SOFTMAX = OpDef(
    "SOFTMAX",
    "input",
    "output",
    fb.SoftmaxOptions,
    bounds=(0, 1),
    fixed_outputs=_ZERO_TO_ONE,
    mask_depth=_weightless_logit,
)
LOG_SOFTMAX = OpDef(
    "LOG_SOFTMAX",
    "input",
    "output",
    fb.LogSoftmaxOptions,
    bounds=(-math.inf, 0),
    fixed_outputs={QI8: (1 / 16, 127), QUI8: (1 / 16, 255)},
)
L2_NORMALIZATION = OpDef(
    "L2_NORMALIZATION",
    "input",
    "output",
    fb.L2NormOptions,
    bounds=(-1, 1),
    fixed_outputs=_WITHIN_ONE,
)
LOCAL_RESPONSE_NORMALIZATION = OpDef(
    "LOCAL_RESPONSE_NORMALIZATION", "input", "output", fb.LocalResponseNormalizationOptions
)
