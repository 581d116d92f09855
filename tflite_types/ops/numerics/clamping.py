"""The ways to hold a result within bounds: fused activations, and operators of their own."""

from __future__ import annotations

import math

from tflite_types.dtypes.quantization import real_range
from tflite_types.format._generated.tflite import ActivationFunctionType as Activation
from tflite_types.format.table import Table
from tflite_types.graph.operator import Operator, with_option
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import OpDef, Range, defined, op_def
from tflite_types.ops.families.activation import RELU, RELU6, RELU_N1_TO_1
from tflite_types.ops.families.arithmetic import MAXIMUM, MINIMUM, RSQRT

FUSED = "fused_activation_function"
FUSABLE = (RELU6, RELU_N1_TO_1, RELU)
"""The activations that kernels fuse, the narrowest range first."""

POLES = {RSQRT: 1e-12}
"""The least input for an operator whose integer kernel saturates at 0, where a float one may give
NaN."""

MAX_RANK = 5
"""The highest rank of a tensor that kernels compare with a scalar bound."""


def fused(op: Operator) -> OpDef | None:
    """The activation that its options name."""
    activation = op.option(FUSED, Activation.NONE)
    return None if activation == Activation.NONE else defined(Activation(activation).name)


def bounds(op: Operator) -> Range:
    """What a node's result stays within, whatever its inputs."""
    definition = op_def(op)
    if definition.fuses_activation:
        return defined(op.option(FUSED, Activation.NONE).name).bounds
    return definition.bounds


def is_idle(activation: OpDef, result: Tensor) -> bool:
    """Whether the steps of a quantized result all lie within an activation's bounds."""
    if activation not in FUSABLE or not (result.quantized and result.quantization):
        return False
    (low, high), (least, most) = real_range(result.type, result.quantization), activation.bounds
    half_step = result.quantization.first[0] / 2
    return least - half_step < low and high < most + half_step


def least_scale_for_bound(op: Operator) -> float:
    """Kernels hold the bound of RELU6 and its like as a 32-bit count of output steps."""
    definition = fused(op) or op_def(op)
    high = definition.bounds[1]
    return high / 2**31 if math.isfinite(high) and not definition.fixed_outputs else 0.0


def together(first: OpDef | None, second: OpDef) -> OpDef | None:
    """`second`, if it alone does what both activations do in a row. Otherwise None."""
    return second if first is None or (first is RELU and second is RELU6) else None


def tightened(op: Operator, activation: OpDef) -> Table | None:
    """Its options with this activation fused, if that only adds to the clamping that it has."""
    if not (op_def(op).fuses_activation and op.options and together(fused(op), activation)):
        return None
    return with_option(op.options, FUSED, Activation[activation.name])


def at_least(bound: float) -> tuple[OpDef, float | None]:
    """The operator that enforces a lower bound, and its second input if it takes one."""
    return (RELU, None) if bound == 0 else (MAXIMUM, bound)


def at_most(bound: float) -> tuple[OpDef, float | None]:
    return MINIMUM, bound


def unclamped(op: Operator) -> Operator:
    """A copy without its fused activation if that is one of `FUSABLE`, in no subgraph."""
    copy = op.copy(op.inputs, op.outputs)
    if fused(op) in FUSABLE:
        copy.options = with_option(op.options, FUSED, Activation.NONE)
    return copy
