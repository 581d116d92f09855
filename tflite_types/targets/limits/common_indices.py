"""The axes, indices and paddings that every runtime's kernels insist on."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import cycle, pairwise

from tflite_types.format._generated import tflite as fb
from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.dense import EMBEDDING_LOOKUP
from tflite_types.ops.families.indexing import GATHER, GATHER_ND, SLICE, STRIDED_SLICE
from tflite_types.ops.families.movement import (
    CONCATENATION,
    EXPAND_DIMS,
    MIRROR_PAD,
    PAD,
    PADV2,
    REVERSE_V2,
)
from tflite_types.ops.families.reduction import (
    ARG_MAX,
    ARG_MIN,
    CUMSUM,
    REDUCE_PROD,
    REDUCTIONS,
    SUM,
)
from tflite_types.ops.families.spatial import BATCH_TO_SPACE_ND, SPACE_TO_BATCH_ND
from tflite_types.targets.base.reading import (
    Shape,
    cuts,
    integers_of,
    operand_named,
    shape_of,
    shifts_axes,
    unless_resized,
)
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault, Outcome

LIMITS = Limits()


def _absent_axes(axes: list[int], shape: Shape | None, outcome: Outcome) -> Iterator[Fault]:
    """Kernels that take a scalar at all do not look at the axes then."""
    if not shape:
        return
    for axis in axes:
        if not -len(shape) <= axis < len(shape):
            message = f"it names axis {axis}, but the axes are {-len(shape)} to {len(shape) - 1}"
            yield Fault("operand-shape", message, outcome, variant="axis")


@LIMITS.on(*REDUCTIONS, ARG_MAX, ARG_MIN, CUMSUM, REVERSE_V2)
def existing_axes(op: Operator, site: Site) -> Iterator[Fault]:
    """The axes to work along exist. Negative ones count from the end."""
    axes = integers_of(op.input(1), site)
    return _absent_axes(axes, shape_of(op.input(0), site), Outcome.FAILS)


@LIMITS.on(REDUCE_PROD, SUM)
def something_to_reduce(op: Operator, site: Site) -> Iterator[Fault]:
    """A quantized sum or product has at least one element for each result."""
    data = op.input(0)
    shape, result = shape_of(data, site), shape_of(operand_named(op, "output"), site)
    if data and data.quantized and shape and 0 in shape and 0 not in (result or ()):
        message = f"it reduces an axis of size 0 in {list(shape)}, which integer kernels get wrong"
        outcome = unless_resized(data, site, Outcome.WRONG)
        yield Fault("operand-shape", message, outcome, variant="empty")


@LIMITS.on(CONCATENATION, GATHER)
def existing_axis_option(op: Operator, site: Site) -> Iterator[Fault]:
    """The option `axis` names an axis of the input. A negative one counts from the end."""
    return _absent_axes([op.option("axis", 0)], shape_of(op.input(0), site), Outcome.FAILS)


@LIMITS.on(EXPAND_DIMS)
def existing_new_axis(op: Operator, site: Site) -> Iterator[Fault]:
    """The new axis is an axis of the output. A negative one counts from the end."""
    shape = shape_of(op.input(0), site)
    if shape is not None:
        yield from _absent_axes(integers_of(op.input(1), site), (*shape, 1), Outcome.FAILS)


@LIMITS.on(REVERSE_V2)
def adjacent_axes(op: Operator, site: Site) -> Iterator[Fault]:
    """There is at least one axis to reverse. Several are adjacent, and each is named once."""
    if shape_of(op.input(1), site) == (0,):
        yield Fault("operand-shape", "it names no axis to reverse", variant="adjacent")
    shape, axes = shape_of(op.input(0), site), integers_of(op.input(1), site)
    if not (shape and axes):
        return
    ordered = sorted(axis % len(shape) for axis in axes)
    if any(after != before + 1 for before, after in pairwise(ordered)):
        message = f"it reverses the axes {axes}, but the kernel takes only adjacent ones"
        yield Fault("operand-shape", message, variant="adjacent")


@LIMITS.on(GATHER)
def batch_axes_first(op: Operator, site: Site) -> Iterator[Fault]:
    """`batch_dims` is at most `axis`, and at most the rank of the indices."""
    table, indices = shape_of(op.input(0), site), shape_of(op.input(1), site)
    stated = op.option("batch_dims", 0)
    if not (stated and table) or indices is None:
        return
    count = stated + len(indices) if stated < 0 else stated
    most = min(op.option("axis", 0) % len(table), len(indices))
    if not 0 <= count <= most:
        message = f"its option batch_dims is {stated}, but it can have 0 to {most} batch axes"
        yield Fault("option", message, variant="batch_dims")


def _absent_entries(
    indices: list[int], sizes: Shape, negative: Outcome, beyond: Outcome
) -> Iterator[Fault]:
    """`sizes` are those of the axes that successive indices choose from, over and over."""
    for index, size in zip(indices, cycle(sizes)):
        if not 0 <= index < size:
            message = f"it has the constant index {index}, but takes only 0 to {size - 1}"
            yield Fault(
                "operand-shape", message, negative if index < 0 else beyond, variant="index"
            )


@LIMITS.on(EMBEDDING_LOOKUP, GATHER)
def existing_entries(op: Operator, site: Site) -> Iterator[Fault]:
    """Constant indices lie within their axis. Negative ones do not count from the end."""
    table, indices = op.inputs[:2] if op_def(op) is GATHER else (op.input(1), op.input(0))
    if shape := shape_of(table, site):
        size = shape[op.option("axis", 0) % len(shape)]
        beyond = unless_resized(table, site, Outcome.FAILS)
        yield from _absent_entries(integers_of(indices, site), (size,), Outcome.FAILS, beyond)


@LIMITS.on(GATHER_ND)
def existing_coordinates(op: Operator, site: Site) -> Iterator[Fault]:
    """Constant coordinates lie within their axes. Negative ones do not count from the end."""
    table, indices = shape_of(op.input(0), site), shape_of(op.input(1), site)
    if table and indices:
        values, outcome = integers_of(op.input(1), site), site.target.invalid_outcome
        beyond = unless_resized(op.input(0), site, outcome)
        yield from _absent_entries(values, table[: indices[-1]], outcome, beyond)


@LIMITS.on(MIRROR_PAD, PAD, PADV2)
def no_negative_padding(op: Operator, site: Site) -> Iterator[Fault]:
    """Paddings are not negative."""
    if (least := min(integers_of(op.input(1), site), default=0)) < 0:
        message = f"it pads by {least}, but paddings must be at least 0"
        yield Fault("operand-shape", message, site.target.invalid_outcome, variant="negative")


@LIMITS.on(MIRROR_PAD)
def one_reflection(op: Operator, site: Site) -> Iterator[Fault]:
    """A padding is at most the size of its axis, or in REFLECT mode one less."""
    shape, amounts = shape_of(op.input(0), site), integers_of(op.input(1), site)
    skipped = int(op.option("mode") == fb.MirrorPadMode.REFLECT)
    for size, before, after in zip(shape or (), amounts[::2], amounts[1::2], strict=False):
        if (amount := max(before, after)) > max(size - skipped, 0):
            message = f"it pads an axis of {size} by {amount}, but can mirror only {size - skipped}"
            outcome = unless_resized(op.inputs[0], site, site.target.invalid_outcome)
            yield Fault("operand-shape", message, outcome, variant="reflection")


@LIMITS.on(BATCH_TO_SPACE_ND, SPACE_TO_BATCH_ND)
def block_for_each_inner_axis(op: Operator, site: Site) -> Iterator[Fault]:
    """`block_shape` has an entry for every axis but the first and the last."""
    shape, block = shape_of(op.input(0), site), shape_of(op.input(1), site)
    if shape and block and math.prod(block) != len(shape) - 2:
        message = (
            f"its block_shape has length {math.prod(block)}, "
            f"but an input of rank {len(shape)} needs {len(shape) - 2}"
        )
        yield Fault("operand-shape", message, site.target.invalid_outcome, variant="block")


@LIMITS.on(SLICE)
def slice_within_input(op: Operator, site: Site) -> Iterator[Fault]:
    """A slice lies within its axis. `begin` is not negative, and only a `size` of -1 is."""
    begins, lengths = integers_of(op.input(1), site), integers_of(op.input(2), site)
    shape, outcome = shape_of(op.input(0), site), site.target.invalid_outcome
    for begin, length, size in zip(begins, lengths, shape or (), strict=False):
        negative = begin < 0 or length < -1
        if negative or begin + max(length, 0) > size:
            message = f"its slice of size {length} from {begin} is not within an axis of {size}"
            seen = outcome if negative else unless_resized(op.input(0), site, outcome)
            yield Fault("operand-shape", message, seen, variant="slice")


@LIMITS.on(STRIDED_SLICE)
def usable_strides(op: Operator, site: Site) -> Iterator[Fault]:
    """No stride is 0, and that of an axis in `shrink_axis_mask` is positive."""
    for cut in cuts(op, site):
        if cut.stride == 0 and not shifts_axes(op):
            yield Fault("operand-shape", "it has a stride of 0", variant="strides")
        elif cut.stride < 0 and cut.shrinks:
            message = f"it drops an axis with the stride {cut.stride}, which must be positive"
            yield Fault("operand-shape", message, Outcome.WRONG, variant="strides")
