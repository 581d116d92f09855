"""What LiteRT's own kernels ask of the values in index operands, and which must be constant."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import named
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.conversion import DENSIFY
from tflite_types.ops.families.indexing import STRIDED_SLICE
from tflite_types.ops.families.movement import DILATE
from tflite_types.ops.families.reduction import REDUCE_WINDOW, SEGMENT_SUM
from tflite_types.ops.families.spatial import BATCH_TO_SPACE_ND
from tflite_types.ops.families.special import RFFT2D
from tflite_types.targets.base.reading import (
    cuts,
    integers_of,
    operand_named,
    shape_of,
    shifts_axes,
    takes_all,
    unless_resized,
)
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault, Outcome

LIMITS = Limits()

CONSTANT_OPERANDS = {
    DENSIFY: ("input",),
    REDUCE_WINDOW: ("window_shape", "window_strides", "window_dilations"),
}


@LIMITS.on(*CONSTANT_OPERANDS)
def constant_operands(op: Operator, site: Site) -> Iterator[Fault]:
    """A sparse tensor to densify, and the geometry of a window, are constants."""
    for name in CONSTANT_OPERANDS[op_def(op)]:
        tensor = operand_named(op, name)
        if tensor and not (tensor.constant or tensor.external_buffer):
            message = f"{named(tensor)} is not a constant; {site.target.effect(Outcome.FAILS)}"
            yield Fault("dynamic-operand", message, variant=name)


@LIMITS.on(BATCH_TO_SPACE_ND)
def no_negative_crops(op: Operator, site: Site) -> Iterator[Fault]:
    """Crops are not negative."""
    if (least := min(integers_of(op.input(2), site), default=0)) < 0:
        message = f"it crops by {least}, but crops must be at least 0"
        yield Fault("operand-shape", message, variant="negative")


@LIMITS.on(DILATE)
def positive_factors(op: Operator, site: Site) -> Iterator[Fault]:
    """Dilations are at least 1."""
    if (least := min(integers_of(op.input(1), site), default=1)) < 1:
        message = f"it dilates by {least}, but dilations must be at least 1"
        yield Fault("operand-shape", message, variant="factor")


@LIMITS.on(RFFT2D)
def lengths_in_powers_of_two(op: Operator, site: Site) -> Iterator[Fault]:
    """Both lengths are powers of two, and the last is at least 2."""
    lengths = integers_of(op.input(1), site)
    if any(length < 1 or length.bit_count() != 1 for length in lengths):
        message = f"its lengths are {lengths}, but must be powers of two"
        yield Fault("operand-shape", message, variant="length")
    elif lengths and lengths[-1] == 1:
        message = f"its lengths are {lengths}, but the last must be at least 2"
        yield Fault("operand-shape", message, Outcome.WRONG, variant="length")


@LIMITS.on(SEGMENT_SUM)
def consecutive_segments(op: Operator, site: Site) -> Iterator[Fault]:
    """Segment numbers start at 0, and rise by at most 1 at a time."""
    numbers = integers_of(op.input(1), site)
    skips = any(after - before not in (0, 1) for before, after in pairwise(numbers))
    if numbers and (numbers[0] or skips):
        message = f"its segments are {numbers}, but must count up from 0 without a gap"
        yield Fault("operand-shape", message, variant="segments")


@LIMITS.on(STRIDED_SLICE)
def exact_lengths_with_offset(op: Operator, site: Site) -> Iterator[Fault]:
    """With `offset`, `end` is the exact length: it is neither masked nor cut to the axis."""
    shape = shape_of(op.input(0), site)
    if not (op.option("offset") and shape) or shifts_axes(op):
        return
    for cut, length, size in zip(
        cuts(op, site), integers_of(op.input(2), site), shape, strict=False
    ):
        if cut.shrinks or cut.stride < 1:
            continue
        room = size - slice(cut.begin, None).indices(max(size, 0))[0]
        if length > room or (cut.end is None and length < room):
            message = (
                f"its option offset is set and its end is {length}, which {site.target.title} "
                f"takes for the length of a slice of {room}"
            )
            outcome = unless_resized(op.input(0), site, Outcome.WRONG)
            yield Fault("option", message, outcome, variant="offset")


@LIMITS.on(STRIDED_SLICE)
def no_empty_ellipsis(op: Operator, site: Site) -> Iterator[Fault]:
    """An ellipsis stands for at least one axis, unless nothing is cut after it."""
    shape, entries = shape_of(op.input(0), site), cuts(op, site)
    mask, added = op.option("ellipsis_mask", 0), op.option("new_axis_mask", 0)
    if shape is None or not mask or len(entries) - added.bit_count() <= len(shape):
        return
    # The kernel gives it one axis all the same, so the later entries meet the wrong axes.
    later = entries[mask.bit_length() :]
    harmless = len(later) <= 1 and all(takes_all(cut, shape[-1] if shape else 1) for cut in later)
    if not harmless or added >> mask.bit_length():
        message = f"its ellipsis stands for no axis; {site.target.effect(Outcome.WRONG)}"
        yield Fault("option", message, Outcome.WRONG, variant="ellipsis_mask")
