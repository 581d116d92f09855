"""What older releases of LiteRT get wrong, in forms that the probes saw them get right."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tflite_types.dtypes.table import TensorType
from tflite_types.errors import ModelError
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.dense import FULLY_CONNECTED
from tflite_types.ops.forms import Form
from tflite_types.ops.operand_type import F32, QI16, Spread

_SAMPLED = 1 << 14
"""A quantizer that uses the lowest integer uses it early on."""


class Mended(NamedTuple):
    release: str
    feature: str


def in_layer(op: Operator, form: Form) -> Iterator[Mended]:
    """For an operator that has, or is to be given, the types of `form`."""
    data, weights = (*form.inputs, None, None)[:2]
    if op_def(op) is FULLY_CONNECTED and weights and op.outputs:
        if data is QI16 and weights.spread is Spread.AXIS and len(op.outputs[0].shape) > 2:
            yield Mended("litert-1.1.2", "16x8 with per-axis weights and more than two axes")


def in_weights(op: Operator, form: Form) -> Iterator[Mended]:
    weight = op.input(1)
    if op_def(op) is FULLY_CONNECTED and form.inputs[0] is F32 and weight and _has_minus_8(weight):
        yield Mended("litert-2.4.1", "dynamic-range int4 weights of -8")


def _has_minus_8(weight: Tensor) -> bool:
    if weight.type != TensorType.INT4 or not (weight.constant and weight.size) or weight.blocks:
        return False
    try:
        return bool(weight.values().read(0, min(weight.size, _SAMPLED)).min() < -7)
    except ModelError:
        return False
