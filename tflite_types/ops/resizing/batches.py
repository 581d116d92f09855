"""Another batch: each sample has to keep its own rows, from the inputs to the outputs.

Nothing else changes meanwhile, so the one axis of a tensor that changes holds the batch.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import NamedTuple

from tflite_types.graph.operator import with_option
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.equivalents.axes import AXISWISE, touched
from tflite_types.ops.families.activation import L2_NORMALIZATION, LOG_SOFTMAX, SOFTMAX
from tflite_types.ops.families.dense import FULLY_CONNECTED
from tflite_types.ops.families.movement import RESHAPE, requested_shape
from tflite_types.ops.resizing.change import Change, Correction, Sizes
from tflite_types.ops.shape_rules.node import certain
from tflite_types.ops.shape_rules.sizes import known, spelled


class Batches(NamedTuple):
    old: int
    new: int

    def correction(self, change: Change) -> Correction | None:
        """A RESHAPE that has the old batch among its constants gets the new one."""
        op = change.op
        if op_def(op) is not RESHAPE or not change.changed_axes(change.new.tensor(0)):
            return None
        sizes = list(certain(known(requested_shape(change.new))))
        if (given := op.input(1)) and not given.constant:
            return None
        axis = self._axis_for_batch(change, sizes)
        if axis is None or sizes[axis] == -1:
            return None
        wanted = change.before(op.outputs[0])[axis] // self.old * self.new
        if sizes[axis] == wanted:
            return None
        sizes[axis] = wanted
        stated = bool(op.option("new_shape"))
        options = with_option(op.options, "new_shape", tuple(sizes)) if stated else op.options
        return Correction("the new batch written into reshapes", options, sizes if given else None)

    def _axis_for_batch(self, change: Change, requested: list[int]) -> int | None:
        """The axis of a RESHAPE's result in which the samples come one after another."""
        result, outer = change.before(change.op.outputs[0]), _outer(change, change.new.tensor(0))
        starting = [axis for axis in range(len(result)) if math.prod(result[:axis]) == outer]
        exact = [axis for axis in starting if result[axis] == self.old]
        if exact:
            return next((axis for axis in exact if requested[axis] == -1), exact[0])
        return 0 if outer == 1 and result and result[0] % self.old == 0 else None

    def problem(self, change: Change) -> str | None:
        """How an operator mixes the samples, if it does."""
        op, resized = change.op, change.resized_inputs()
        if not resized or op_def(op).reads_only_shape or op.is_custom:
            return None
        for result in op.outputs:
            if not self._holds_batch(*change.both(result)):
                return f"it would give {spelled(change.both(result)[1])}, not rows for each sample"
        for tensor in set(resized).intersection(operands.inputs(op, Role.DATA)):
            if change.changed_axes(tensor)[0] in _axes_worked_along(change, tensor):
                return "it works along the axis that holds the batch, and would mix the samples"
        if op_def(op).reshapes or op_def(op) is FULLY_CONNECTED:
            if _outer(change, resized[0]) != _outer(change, op.outputs[0]):
                shapes = [spelled(change.both(t)[1]) for t in (resized[0], op.outputs[0])]
                return f"it would make {shapes[1]} of {shapes[0]}, which interleaves the samples"
        return None

    def _holds_batch(self, before: Sizes, after: Sizes) -> bool:
        changed = [(a, b) for a, b in zip(before, after, strict=False) if a != b]
        in_step = len(changed) == 1 and changed[0][0] * self.new == changed[0][1] * self.old
        return in_step and len(before) == len(after)


def _outer(change: Change, tensor: Tensor) -> int:
    """How often the whole batch comes round in a tensor."""
    return math.prod(change.before(tensor)[: change.changed_axes(tensor)[0]])


def _axes_worked_along(change: Change, tensor: Tensor) -> Collection[int]:
    definition, rank = op_def(change.op), len(change.before(tensor))
    if definition in AXISWISE:
        return touched(AXISWISE[definition].read(change.new))
    if definition.on_images:
        return range(1, rank)
    if definition.recurrent and rank == 3:
        return [0 if change.op.option("time_major") else 1]
    return [rank - 1] if definition in (SOFTMAX, LOG_SOFTMAX, L2_NORMALIZATION) else []
