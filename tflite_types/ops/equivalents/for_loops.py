"""Replacements for what converters write into the loop of a recurrent layer."""

from __future__ import annotations

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.equivalents.draft import Draft, require, same_type
from tflite_types.ops.families.arithmetic import ADD
from tflite_types.ops.families.comparison import GREATER
from tflite_types.ops.families.conversion import CAST
from tflite_types.ops.families.indexing import DYNAMIC_UPDATE_SLICE, SLICE
from tflite_types.ops.families.movement import CONCATENATION


def row_update(draft: Draft) -> Tensor:
    """slices joined around a new row written as DYNAMIC_UPDATE_SLICE"""
    require(draft.definition is CONCATENATION and not draft.option("fused_activation_function"))
    require(len(draft.op.inputs) == 3 and draft.option("axis", 0) == 0)
    row = draft.tensor(1)
    before, after = (draft.at(draft.writer(draft.tensor(i), SLICE)) for i in (0, 2))
    table = before.tensor(0)
    require(after.tensor(0) is table and same_type(table, row) and draft.shape_of(row)[0] == 1)
    require(set(before.integers(1)) == {0} and set(after.integers(2)) == {-1})
    number, _ = _first_of(draft, before.tensor(2), rest=-1)
    following, zeros = _first_of(draft, after.tensor(1), rest=0)
    step = draft.at(draft.writer(_before_reshape(draft, following), ADD))
    require(step.tensor(0) is _before_reshape(draft, number) and step.integers(1) == (1,))
    start = draft.add(CONCATENATION, number, zeros)
    return draft.add(DYNAMIC_UPDATE_SLICE, table, row, start)


def _first_of(draft: Draft, indices: Tensor, rest: int) -> tuple[Tensor, Tensor]:
    """The two parts of a list of indices of which all but the first are `rest`."""
    joined = draft.at(draft.writer(indices, CONCATENATION))
    require(len(joined.op.inputs) == 2 and joined.shape(0) == (1,))
    require(set(joined.integers(1)) == {rest})
    return joined.tensor(0), joined.tensor(1)


def _before_reshape(draft: Draft, tensor: Tensor) -> Tensor:
    op = draft.graph.producer(tensor)
    return op.operands()[0] if op and op_def(op).reshapes else tensor


def flags_as_numbers(draft: Draft) -> list[Tensor]:
    """flags moved as float32 numbers"""
    flags = operands.inputs(draft.op, Role.DATA)
    require(draft.definition.moves and all(t.type == TensorType.BOOL for t in flags))
    numbers = {t: draft.add(CAST, t, like=t.like("", TensorType.FLOAT32)) for t in flags}
    inputs = [numbers.get(tensor, tensor) if tensor else None for tensor in draft.op.inputs]
    likes = [tensor.like("", TensorType.FLOAT32) for tensor in draft.op.outputs]
    moved = draft.add_many(draft.definition, inputs, likes, draft.op.options)
    zero = draft.stored(0, TensorType.FLOAT32)
    return [draft.add(GREATER, tensor, zero, like=draft.output) for tensor in moved]
