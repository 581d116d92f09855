"""The options that TFLite Micro's kernels refuse, ignore or trust."""

from __future__ import annotations

from collections.abc import Iterator

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.ops.families.activation import SOFTMAX
from tflite_types.ops.families.arithmetic import ADD
from tflite_types.ops.families.control import VAR_HANDLE
from tflite_types.ops.families.convolution import DEPTHWISE_CONV_2D
from tflite_types.ops.families.movement import TRANSPOSE
from tflite_types.targets.base.reading import activation, depth_multiplier_of_shapes, integers_of
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault, Outcome

LIMITS = Limits()


@LIMITS.on(ADD)
def no_activation_in_int32(op: Operator, site: Site) -> Iterator[Fault]:
    """In int32 there is no fused activation: the kernel ignores it."""
    if activation(op) and op.outputs[0].type == TensorType.INT32:
        message = (
            f"its fused activation is {activation(op).name}, "
            f"which {site.target.title} ignores in int32"
        )
        yield Fault("option", message, Outcome.WRONG, variant="activation")


@LIMITS.on(DEPTHWISE_CONV_2D)
def true_depth_multiplier(op: Operator, site: Site) -> Iterator[Fault]:
    """`depth_multiplier` is the number of output channels for each input channel."""
    stated, actual = op.option("depth_multiplier", 0), depth_multiplier_of_shapes(op, site)
    if actual is not None and stated != actual:
        message = (
            f"its option depth_multiplier is {stated}, but its shapes say {actual}; "
            f"{site.target.effect(Outcome.WRONG)}"
        )
        yield Fault("option", message, Outcome.WRONG, variant="depth_multiplier")


@LIMITS.on(SOFTMAX)
def positive_beta_in_int8(op: Operator, site: Site) -> Iterator[Fault]:
    """In int8, `beta` is positive."""
    beta, source = op.option("beta", 0.0), op.input(0)
    if beta <= 0 and source and source.type == TensorType.INT8:
        message = f"its option beta is {beta:g}, but the int8 kernel needs a positive one"
        yield Fault("option", message, variant="beta")


@LIMITS.on(VAR_HANDLE)
def named_variable(op: Operator, site: Site) -> Iterator[Fault]:
    """The operator has an options table, which names the variable."""
    if op.option("shared_name") is None:
        yield Fault("option", "it has no options table to name its variable")


@LIMITS.on(TRANSPOSE)
def no_negative_axes(op: Operator, site: Site) -> Iterator[Fault]:
    """The permutation has no negative axes."""
    order = integers_of(op.input(1), site)
    if min(order, default=0) < 0:
        message = f"its permutation is {order}, but {site.target.title} takes no negative axes"
        yield Fault("operand-shape", message, variant="axis")
