"""What LiteRT's older int16 kernels, which rescale by shifting, refuse."""

from __future__ import annotations

import math
from collections.abc import Iterator

from tflite_types.advice import FIX
from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.arithmetic import ADD, SUB
from tflite_types.targets.base.known import input_shapes
from tflite_types.targets.base.verdicts import Fault, Limits, Site

LIMITS = Limits()

_NEAR_WHOLE = 1e-3
"""LiteRT takes a scale for a power of two if its logarithm is this near to a whole number."""


def _exponent(tensor: Tensor) -> int | None:
    """That of an int16 tensor's scale, if it is a power of two."""
    if tensor.type != TensorType.INT16 or tensor.quantization is None:
        return None
    scale = tensor.quantization.scale[0]
    if not 0 < scale < math.inf:
        return None
    exact = math.log2(scale)
    return round(exact) if abs(exact - round(exact)) < _NEAR_WHOLE else None


@LIMITS.on(ADD, SUB)
def one_shift_down(op: Operator, site: Site) -> Iterator[Fault]:
    """With `pot_scale_int16` and only powers of two as scales, the larger input scale is the
    output's, and ADD does not broadcast.
    """
    if not op.option("pot_scale_int16"):
        return
    exponents = [n for n in map(_exponent, op.operands()) if n is not None]
    if len(exponents) != 3:
        return
    broadcasts = op_def(op) is ADD and len(set(input_shapes(op, site))) > 1
    if broadcasts or max(exponents[:2]) != exponents[2]:
        what = "broadcast" if broadcasts else "take these scales"
        message = f"its option pot_scale_int16 asks for a kernel that cannot {what}"
        yield Fault("option-type", message, remedy=FIX, variant="pot_scale_int16")
