"""The scales that LiteRT's own kernels refuse or ignore."""

from __future__ import annotations

import math
from collections.abc import Iterator

from tflite_types.advice import FIX
from tflite_types.dtypes.table import TensorType, label
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor, named
from tflite_types.ops import operands
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.arithmetic import ADD, SUB
from tflite_types.ops.families.creation import FILL
from tflite_types.ops.families.movement import EXPAND_DIMS, PACK, UNPACK
from tflite_types.ops.families.reduction import REDUCE_PROD
from tflite_types.ops.forms import Form
from tflite_types.targets.base.reading import input_shapes, shape_of
from tflite_types.targets.base.remedies import float_remedy
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault, Outcome

LIMITS, SCALE_LIMITS = Limits(), Limits()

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


@SCALE_LIMITS.on(ADD, SUB)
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


@SCALE_LIMITS.on(REDUCE_PROD)
def same_scale_for_one_factor(op: Operator, site: Site) -> Iterator[Fault]:
    """A product of one factor keeps its input's scale and zero point, for it is only copied."""
    data, result = op.input(0), op.outputs[0]
    before, after = shape_of(data, site), shape_of(result, site)
    if not data or before is None or after is None or data.quantization == result.quantization:
        return
    if math.prod(before) == math.prod(after) > 0:
        message = (
            f"it has one factor for each result, so it copies {named(data)} without rescaling; "
            f"{site.target.effect(Outcome.WRONG)}"
        )
        yield Fault(
            "same-scale", message, Outcome.WRONG, float_remedy(op, Form.of(op), site.target)
        )


@LIMITS.on(EXPAND_DIMS, FILL, PACK, UNPACK)
def same_unused_scale(op: Operator, site: Site) -> Iterator[Fault]:
    """Float and wide integer operands have the same leftover scale and zero point, or none."""
    data = operands.data_operands(op)
    if any(tensor.quantized and tensor.is_real for tensor in data):
        return
    if len({t.quantization.first if t.quantization else (0, 0) for t in data}) > 1:
        message = (
            f"its {label(data[0].type)} operands differ in a leftover scale or zero point; "
            f"{site.target.effect(Outcome.FAILS)}"
        )
        yield Fault("same-scale", message, Outcome.FAILS)
