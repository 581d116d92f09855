"""Activation functions, and the normalizations that have a fixed output range."""

from __future__ import annotations

import math

import numpy as np

from tflite_types.format._generated import tflite as fb
from tflite_types.format.table import Array
from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import NOT_NEGATIVE, OpDef
from tflite_types.ops.operand_type import QI8, QI16, QUI8
from tflite_types.ops.shape_rules.node import Node, like

_ZERO_TO_ONE = {QI8: (1 / 256, -128), QUI8: (1 / 256, 0), QI16: (1 / 32768, 0)}
_WITHIN_ONE = {QI8: (1 / 128, 0), QUI8: (1 / 128, 128), QI16: (1 / 32768, 0)}

GELU_SLOPE, GELU_CUBE = math.sqrt(2 / math.pi), 0.044715
"""The constants in the tanh form of GELU, from Hendrycks and Gimpel (2016)."""


def _weightless_logit(op: Operator) -> float:
    return 12.0 / float(op.option("beta") or 1)


def _leaky(x: Array, alpha: Array) -> Array:
    return np.where(x < 0, x * alpha, x)


def _gelu(x: Array, approximate: bool) -> Array:
    wide = x.astype(np.float64)
    if approximate:
        curve = np.tanh(GELU_SLOPE * (wide + GELU_CUBE * wide**3))
    else:
        curve = np.vectorize(math.erf, [np.float64])(wide / math.sqrt(2))
    return np.asarray(wide * (1 + curve) / 2)


def _softmax(node: Node) -> Array:
    logits = node.array(0).astype(np.float64) * node.option("beta", 0)
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(powers / powers.sum(-1, keepdims=True))


RELU = OpDef(
    "RELU",
    "x",
    "y",
    bounds=NOT_NEGATIVE,
    flat_outside=NOT_NEGATIVE,
    clamps=True,
    function=lambda x: np.maximum(x, 0),
)
RELU6 = OpDef(
    "RELU6", "x", "y", bounds=(0, 6), flat_outside=(0, 6), function=lambda x: np.clip(x, 0, 6)
)
RELU_N1_TO_1 = OpDef("RELU_N1_TO_1", "x", "y", bounds=(-1, 1), function=lambda x: np.clip(x, -1, 1))
RELU_0_TO_1 = OpDef("RELU_0_TO_1", "x", "y", bounds=(0, 1), function=lambda x: np.clip(x, 0, 1))
LEAKY_RELU = OpDef(
    "LEAKY_RELU",
    "input",
    "output",
    fb.LeakyReluOptions,
    function=_leaky,
    function_options=["alpha"],
)
PRELU = OpDef("PRELU", "input alpha", "output", int8_input=1, function=_leaky)
ELU = OpDef("ELU", "x", "y", function=lambda x: np.where(x < 0, np.expm1(np.minimum(x, 0)), x))
GELU = OpDef(
    "GELU", "input", "output", fb.GeluOptions, function=_gelu, function_options=["approximate"]
)
HARD_SWISH = OpDef(
    "HARD_SWISH",
    "input",
    "output",
    fb.HardSwishOptions,
    least_output_scale=lambda _, scales: scales[0] / 128,
    function=lambda x: x * np.clip(x + 3, 0, 6) / 6,
)
LOGISTIC = OpDef(
    "LOGISTIC",
    "x",
    "y",
    bounds=(0, 1),
    flat_outside=(-12, 12),
    fixed_outputs=_ZERO_TO_ONE,
    function=lambda x: np.exp(-np.logaddexp(0, -x)),
)
TANH = OpDef(
    "TANH",
    "input",
    "output",
    bounds=(-1, 1),
    flat_outside=(-6, 6),
    fixed_outputs=_WITHIN_ONE,
    function=np.tanh,
)
SOFTMAX = OpDef(
    "SOFTMAX",
    "input",
    "output",
    fb.SoftmaxOptions,
    bounds=(0, 1),
    fixed_outputs=_ZERO_TO_ONE,
    mask_depth=_weightless_logit,
    shape=like(0),
    evaluate=_softmax,
)
LOG_SOFTMAX = OpDef(
    "LOG_SOFTMAX",
    "input",
    "output",
    fb.LogSoftmaxOptions,
    bounds=(-math.inf, 0),
    fixed_outputs={QI8: (1 / 16, 127), QUI8: (1 / 16, 255)},
    shape=like(0),
)
L2_NORMALIZATION = OpDef(
    "L2_NORMALIZATION",
    "input",
    "output",
    fb.L2NormOptions,
    bounds=(-1, 1),
    fixed_outputs=_WITHIN_ONE,
    shape=like(0),
)
LOCAL_RESPONSE_NORMALIZATION = OpDef(
    "LOCAL_RESPONSE_NORMALIZATION",
    "input",
    "output",
    fb.LocalResponseNormalizationOptions,
    shape=lambda node: node.shape(0, rank=4),
)
