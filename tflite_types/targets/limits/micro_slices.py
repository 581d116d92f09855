"""What TFLite Micro's STRIDED_SLICE leaves out. It reads one plain entry for each axis."""

from __future__ import annotations

import math
from collections.abc import Iterator

from tflite_types.graph.operator import Operator
from tflite_types.ops.families.indexing import STRIDED_SLICE
from tflite_types.targets.base.reading import cuts, shape_of, shifts_axes, takes_all
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault

LIMITS = Limits()


@LIMITS.on(STRIDED_SLICE)
def entry_for_each_axis(op: Operator, site: Site) -> Iterator[Fault]:
    """`begin`, `end` and `strides` have an entry for every axis of the input."""
    shape, entries = shape_of(op.input(0), site), shape_of(op.input(1), site)
    if shape and entries and math.prod(entries) < len(shape) and not shifts_axes(op):
        message = (
            f"it has bounds for {math.prod(entries)} of its input's {len(shape)} axes, "
            f"but {site.target.title} needs them for all"
        )
        yield Fault("operand-shape", message, variant="entries")


@LIMITS.on(STRIDED_SLICE)
def no_new_axes(op: Operator, site: Site) -> Iterator[Fault]:
    """`new_axis_mask` is 0."""
    if mask := op.option("new_axis_mask"):
        yield _ignored("new_axis_mask", mask, site)


@LIMITS.on(STRIDED_SLICE)
def no_ellipsis(op: Operator, site: Site) -> Iterator[Fault]:
    """`ellipsis_mask` is 0, or marks an entry that is surplus or takes one whole axis anyway."""
    if not (mask := op.option("ellipsis_mask")):
        return
    shape, entries = shape_of(op.input(0), site), cuts(op, site)
    if shape is None or not entries:
        return
    marked = [pair for i, pair in enumerate(zip(entries, shape, strict=False)) if mask >> i & 1]
    if marked and (len(entries) != len(shape) or not all(takes_all(*pair) for pair in marked)):
        yield _ignored("ellipsis_mask", mask, site)


@LIMITS.on(STRIDED_SLICE)
def no_offset(op: Operator, site: Site) -> Iterator[Fault]:
    """`offset` is not set, unless every slice with an end begins at 0."""
    if not op.option("offset"):
        return
    if any(cut.begin and cut.end is not None and not cut.shrinks for cut in cuts(op, site)):
        yield _ignored("offset", "set", site)


def _ignored(name: str, value: object, site: Site) -> Fault:
    """The kernel then finds that the output has another shape than it expects."""
    message = f"its option {name} is {value}, which {site.target.title} does not implement"
    return Fault("option", message, variant=name)
