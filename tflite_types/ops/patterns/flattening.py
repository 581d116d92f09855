"""A dense layer reads its input as rows of its own depth, whatever shape that input has."""

from __future__ import annotations

from collections.abc import Sequence

from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.dense import FULLY_CONNECTED
from tflite_types.ops.shape_rules.sizes import Size


def flattens(op: Operator, shape: Sequence[Size] | None) -> bool:
    """Whether it is a dense layer that makes each row from several of an input of this shape."""
    weights = op.input(1)
    if op_def(op) is not FULLY_CONNECTED or not (weights and weights.shape and shape):
        return False
    return isinstance(shape[-1], int) and shape[-1] < weights.shape[-1]
