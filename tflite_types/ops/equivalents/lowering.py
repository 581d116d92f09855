"""Rules that bring an operator within a kernel's ranks, by reshaping around it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import groupby

from tflite_types.graph.tensor import Tensor
from tflite_types.ops.equivalents import axes
from tflite_types.ops.equivalents.draft import Draft, require
from tflite_types.ops.families import reduction
from tflite_types.ops.families.movement import BROADCAST_TO, permutation
from tflite_types.ops.shape_rules.sizes import Shape, axis_of, broadcast, product

Groups = Sequence[Sequence[int]]
"""Runs of axes, each of which becomes one."""


def _runs(kinds: dict[int, Hashable]) -> Groups:
    """Neighbouring axes of one kind."""
    return [list(run) for _, run in groupby(kinds, kinds.__getitem__)]


def _merged(draft: Draft, tensor: Tensor, groups: Groups, rank: int | None = None) -> Tensor:
    """With `rank`, the tensor is first broadcast to that."""
    shape = draft.shape_of(tensor)
    shape = (1,) * ((rank or 0) - len(shape)) + shape
    return draft.reshape(tensor, [product(shape[axis] for axis in group) for group in groups])


def around(shape: Shape, axis: int) -> Shape:
    return product(shape[:axis]), shape[axis], product(shape[axis + 1 :])


def elementwise(draft: Draft) -> list[Tensor]:
    """ranks lowered by reshaping"""
    require(draft.definition.elementwise)
    whole = draft.shape_of(draft.output)
    shapes = [(1,) * (len(whole) - len(shape)) + shape for shape in draft.shapes()]
    require(all(n in (1, m) for shape in shapes for n, m in zip(shape, whole, strict=True)))
    long_axes = [axis for axis, size in enumerate(whole) if size != 1]
    groups = _runs({axis: tuple(shape[axis] == 1 for shape in shapes) for axis in long_axes}) or [
        []
    ]
    require(len(groups) < len(whole))
    inputs = [
        tensor if not shape else _merged(draft, tensor, groups, len(whole))
        for tensor, shape in zip(filter(None, draft.op.inputs), draft.shapes(), strict=True)
    ]
    return draft.as_outputs(draft.again(draft.op, inputs))


def broadcast_first(draft: Draft) -> list[Tensor]:
    """operands broadcast beforehand, so that reshaping can lower their rank"""
    require(draft.definition.elementwise and len(set(draft.shapes())) > 1)
    whole = draft.shape_of(draft.output)
    inputs = []
    for tensor in draft.op.operands()[: len(draft.op.inputs)]:
        shape = draft.shape_of(tensor)
        if shape != whole:
            padded = draft.reshape(tensor, (1,) * (len(whole) - len(shape)) + shape)
            tensor = draft.add(BROADCAST_TO, padded, draft.indices(whole), like=tensor)
        inputs.append(draft.reshape(tensor, [product(whole)]))
    return draft.as_outputs(draft.again(draft.op, inputs))


def axiswise(draft: Draft) -> list[Tensor]:
    """ranks lowered by reshaping"""
    kind, data = axes.AXISWISE[draft.definition], axes.data_inputs(draft)
    settings, shape = kind.read(draft), draft.shape_of(data[0])
    kept = [axis for axis, size in enumerate(shape) if size != 1 or settings[axis] is not None]
    # Axes that are reduced together are as good as one.
    apart = draft.definition not in reduction.REDUCTIONS
    groups = _runs({a: None if settings[a] is None else a * apart for a in kept})
    require(0 < len(groups) < len(shape))
    inputs = [_merged(draft, tensor, groups) for tensor in data]
    return draft.as_outputs(kind.build(draft, inputs, [settings[group[0]] for group in groups]))


def last_axis(draft: Draft) -> list[Tensor]:
    """ranks lowered by reshaping"""
    shape = draft.shape(0)
    require(shape and len(shape) != 2)
    rows = draft.reshape(draft.tensor(0), (product(shape[:-1]), shape[-1]))
    return draft.as_outputs(draft.again(draft.op, [rows, *draft.op.inputs[1:]]))


def index_along_axis(draft: Draft) -> list[Tensor]:
    """ranks lowered by reshaping"""
    shape = draft.shape(0)
    data = draft.reshape(draft.tensor(0), around(shape, draft.axis(1, len(shape))))
    return draft.as_outputs(draft.again(draft.op, [data, draft.indices(1)]))


def gather(draft: Draft) -> list[Tensor]:
    """ranks lowered by reshaping"""
    shape = draft.shape(0)
    require(not draft.option("batch_dims") and len(draft.shape_of(draft.output)) > 3)
    table = draft.reshape(
        draft.tensor(0), around(shape, axis_of(draft.option("axis", 0), len(shape)))
    )
    indices = draft.reshape(draft.tensor(1), [product(draft.shape(1))])
    return draft.as_outputs(draft.again(draft.op, [table, indices], axis=1))


def unpack(draft: Draft) -> list[Tensor]:
    """ranks lowered by reshaping"""
    shape = draft.shape(0)
    data = draft.reshape(
        draft.tensor(0), around(shape, axis_of(draft.option("axis", 0), len(shape)))
    )
    return draft.as_outputs(draft.again(draft.op, [data], axis=1))


def matrix_product(draft: Draft) -> list[Tensor]:
    """ranks lowered by reshaping"""
    batch = broadcast(draft.shape(0)[:-2], draft.shape(1)[:-2])
    shapes = [(1,) * (len(batch) + 2 - len(shape)) + shape for shape in draft.shapes()]
    long_axes = [axis for axis, size in enumerate(batch) if size != 1]
    groups = [*_runs({axis: tuple(shape[axis] == 1 for shape in shapes) for axis in long_axes})]
    require(len(groups) < len(batch))
    groups += [[len(batch)], [len(batch) + 1]]
    inputs = [_merged(draft, draft.tensor(i), groups, len(batch) + 2) for i in (0, 1)]
    return draft.as_outputs(draft.again(draft.op, inputs))


def transpose(draft: Draft) -> Tensor:
    """ranks lowered by reshaping"""
    shape = draft.shape(0)
    long_axes = [axis for axis, size in enumerate(shape) if size != 1]
    order = [axis for axis in permutation(draft) if axis in long_axes]
    # Axes that follow each other both before and after stay together.
    moved = _runs({axis: long_axes.index(axis) - place for place, axis in enumerate(order)})
    require(len(moved) < len(shape))
    groups = sorted(map(list, moved))
    merged = _merged(draft, draft.tensor(0), groups)
    return draft.as_output(draft.transpose(merged, [groups.index(list(run)) for run in moved]))


def transpose_in_steps(draft: Draft) -> Tensor:
    """transposes of many axes split into several"""
    data, shape, wanted = draft.tensor(0), draft.shape(0), permutation(draft)
    order = list(range(len(shape)))
    require(len(shape) > 4)
    for place, axis in enumerate(wanted):
        if (now := order.index(axis)) != place:
            parts = order[:place], order[place:now], [axis], order[now + 1 :]
            data = draft.reshape(data, [product(shape[a] for a in part) for part in parts])
            data = draft.transpose(data, (0, 2, 1, 3))
            order.insert(place, order.pop(now))
    return draft.as_output(data)
