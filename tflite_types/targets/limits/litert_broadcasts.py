"""How far LiteRT's own kernels broadcast."""

from __future__ import annotations

from collections.abc import Iterator

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import defined, op_def
from tflite_types.ops.families.activation import PRELU
from tflite_types.ops.families.arithmetic import ADD, ATAN2, BITWISE_XOR, POW, RIGHT_SHIFT
from tflite_types.ops.families.comparison import SELECT
from tflite_types.targets.base.reading import input_shapes, shape_of, unless_resized
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault, Outcome
from tflite_types.targets.limits.common_operands import BROADCASTING, equal_shapes

LIMITS = Limits()

_HIGHEST_BROADCAST = 8


def _always_broadcasts(op: Operator) -> bool:
    return op_def(op) is ADD and all(
        tensor.type == TensorType.INT16 and not tensor.quantized for tensor in op.outputs
    )


@LIMITS.on(*BROADCASTING, BITWISE_XOR, POW, RIGHT_SHIFT)
def broadcasts_of_eight_axes(op: Operator, site: Site) -> Iterator[Fault]:
    """Inputs of different shapes have at most rank 8, as do those of an unquantized int16 ADD."""
    shapes = input_shapes(op, site)
    rank = max(map(len, shapes), default=0)
    if rank > _HIGHEST_BROADCAST and (len(set(shapes)) > 1 or _always_broadcasts(op)):
        message = (
            f"it broadcasts at rank {rank}, "
            f"but {site.target.title} does that only up to rank {_HIGHEST_BROADCAST}"
        )
        yield Fault("operand-shape", message, variant="broadcast")


@LIMITS.on(
    ATAN2,
    *(
        defined(f"STABLEHLO_{name}")
        for name in ("ADD", "AND", "MAXIMUM", "MINIMUM", "MULTIPLY", "SHIFT_LEFT")
    ),
)
def no_broadcast(op: Operator, site: Site) -> Iterator[Fault]:
    """Both inputs have the same shape."""
    if not any(tensor and -1 in tensor.shape_signature for tensor in op.inputs):
        yield from equal_shapes(op, site)


@LIMITS.on(PRELU)
def slopes_within_input(op: Operator, site: Site) -> Iterator[Fault]:
    """`alpha` is broadcast to the input, never the input to `alpha`."""
    shape, slopes = shape_of(op.input(0), site), shape_of(op.input(1), site)
    if shape is None or slopes is None:
        return
    pairs = zip(reversed(shape), reversed(slopes), strict=False)
    if len(slopes) > len(shape) or any(size == 1 and count > 1 for size, count in pairs):
        message = f"its alpha of shape {list(slopes)} is larger than its input, {list(shape)}"
        outcome = unless_resized(op.input(0), site, Outcome.FAILS)
        yield Fault("operand-shape", message, outcome, variant="broadcast")


@LIMITS.on(SELECT)
def whole_or_flat_condition(op: Operator, site: Site) -> Iterator[Fault]:
    """The condition is a scalar, a vector along the first axis, or has the rank of the values."""
    condition, values = shape_of(op.input(0), site), shape_of(op.input(1), site)
    if condition and values and len(condition) not in (1, len(values)):
        message = f"its condition has rank {len(condition)}, but must have 0, 1 or {len(values)}"
        yield Fault("operand-shape", message, variant="broadcast")
