"""A larger or smaller picture or sequence, in a model that was exported for one size."""

from __future__ import annotations

import math

from tflite_types.graph.operator import with_option
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def
from tflite_types.ops.equivalents.axes import AXISWISE
from tflite_types.ops.families.dense import FULLY_CONNECTED
from tflite_types.ops.families.indexing import SLICE, STRIDED_SLICE
from tflite_types.ops.families.movement import RESHAPE, requested_shape
from tflite_types.ops.families.spatial import (
    AVERAGE_POOL_2D,
    RESIZE_BILINEAR,
    RESIZE_NEAREST_NEIGHBOR,
)
from tflite_types.ops.patterns.decoding import boundary_twin
from tflite_types.ops.resizing.change import Change, Correction, Sizes
from tflite_types.ops.shape_rules.sizes import spelled
from tflite_types.ops.shape_rules.slicing import Run

_SIDES = {1: ("filter_height", "stride_h"), 2: ("filter_width", "stride_w")}


def correction(change: Change) -> Correction | None:
    if change.op.input(0) not in change.resized_inputs():
        return None
    if op_def(change.op) is AVERAGE_POOL_2D:
        return _whole_average(change)
    return _same_factors(change) if _has_fixed_result(change) else None


def _whole_average(change: Change) -> Correction | None:
    """An average over a whole side stays one."""
    op, options = change.op, change.op.options
    (before, after), result = change.both(change.new.tensor(0)), change.before(op.outputs[0])
    for axis, (window, stride) in _SIDES.items():
        if op.option(window) == before[axis] != after[axis] and before[axis] > result[axis] == 1:
            options = with_option(with_option(options, window, after[axis]), stride, after[axis])
    summary = "averages over a whole picture given its new size"
    return None if options is op.options else Correction(summary, options)


def _has_fixed_result(change: Change) -> bool:
    """Whether it resizes to a constant size, other than to prepare the model's own input."""
    if op_def(change.op) not in (RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR):
        return False
    prepares = boundary_twin(change.graph, change.new.tensor(0), is_input=True)
    return change.new.tensor(1).constant and not prepares


def _same_factors(change: Change) -> Correction | None:
    """Upsampling by a whole factor keeps that factor."""
    (before, after), result = change.both(change.new.tensor(0)), change.before(change.op.outputs[0])
    if any(not before[axis] or result[axis] % before[axis] for axis in _SIDES):
        return None
    sizes = tuple(result[axis] // before[axis] * after[axis] for axis in _SIDES)
    summary = "upsampling kept at its factor"
    return (
        None if sizes == change.new.integers(1) else Correction(summary, change.op.options, sizes)
    )


def problem(change: Change) -> str | None:
    """Why an operator that still runs no longer does what it did, if that can be seen."""
    op, definition = change.op, op_def(change.op)
    if (source := op.input(0)) is None or source not in change.resized_inputs():
        return None
    if definition in (SLICE, STRIDED_SLICE):
        return _short_slice(change, source)
    if definition in (RESHAPE, FULLY_CONNECTED):
        return _regrouping(change, source)
    if _has_fixed_result(change) and not change.changed_axes(op.outputs[0]):
        return f"it would still resize to {spelled(change.new.integers(1))}, which is a constant"
    return None


def _short_slice(change: Change, source: Tensor) -> str | None:
    (before, after), read = change.both(source), AXISWISE[op_def(change.op)].read
    old, new = read(change.old), read(change.new)
    for axis in change.changed_axes(source):
        if _reaches_end(old[axis], before[axis]) and not _reaches_end(new[axis], after[axis]):
            return f"its constants stop at {before[axis]} along an axis that now has {after[axis]}"
    return None


def _reaches_end(run: Run | None, size: int) -> bool:
    if run is None:
        return True
    taken = range(size)[run.as_slice()]
    return max(taken) + abs(taken.step) >= size


def _regrouping(change: Change, source: Tensor) -> str | None:
    """Each axis of the result that began where one of the source begins still has to."""
    result = change.op.outputs[0]
    sources, results = change.both(source), change.both(result)
    old, new = map(_shared_starts, sources, results)
    in_step = all(not was or was & now for was, now in zip(old, new, strict=False))
    if in_step and not (results[0] == results[1] and _goes_by_position(change)):
        return None
    return (
        f"it made {spelled(results[0])} of {spelled(sources[0])}, and would cut "
        f"{spelled(sources[1])} into {spelled(results[1])}"
    )


def _shared_starts(source: Sizes, result: Sizes) -> list[set[int]]:
    """For each axis of the result, those of the source that have as many elements before them."""
    starts = [math.prod(source[:axis]) for axis in range(len(source) + 1)]
    return [
        {axis for axis, start in enumerate(starts) if start == math.prod(result[:own])}
        for own in range(len(result))
    ]


def _goes_by_position(change: Change) -> bool:
    """Whether the places in its result have a fixed meaning, as they do for a dense layer."""
    layers = [change.op, *change.graph.consumers(change.op.outputs[0])]
    is_dense = any(op_def(op) is FULLY_CONNECTED for op in layers)
    return is_dense or -1 not in requested_shape(change.new)
