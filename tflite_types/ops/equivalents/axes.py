"""Operators that treat each axis on its own, so that axes can be reordered, merged or split up."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tflite_types.format._generated import tflite as fb
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import OpDef, Role, op_def
from tflite_types.ops.equivalents.draft import Draft, require
from tflite_types.ops.families import indexing, movement, reduction
from tflite_types.ops.families.arithmetic import ADD_N
from tflite_types.ops.shape_rules.node import Node, certain
from tflite_types.ops.shape_rules.sizes import Size, axis_of, known
from tflite_types.ops.shape_rules.slicing import Run, strided_slicing

Settings = Sequence[Any]
"""What an operator does along each axis of its data: None where it does nothing."""


class Axiswise(NamedTuple):
    read: Callable[[Node], Settings]
    build: Callable[[Draft, Sequence[Tensor], Settings], list[Tensor]]
    """The draft's operator on other data with other settings. Its results have the data's rank."""
    in_steps: bool = False
    """Doing one axis after another comes to the same."""


def data_inputs(node: Node) -> list[Tensor]:
    """The inputs that the settings are about."""
    tensors = operands.inputs(node.op, Role.DATA)
    return tensors[:1] if op_def(node.op) is movement.PADV2 else tensors


def _rank(node: Node) -> int:
    return len(certain(node.knowledge.shape(data_inputs(node)[0])))


def _marking(node: Node, axes: Sequence[int]) -> Settings:
    marked = {axis_of(axis, _rank(node)) for axis in axes}
    return [True if axis in marked else None for axis in range(_rank(node))]


def touched(settings: Settings) -> list[int]:
    return [axis for axis, setting in enumerate(settings) if setting is not None]


def _one_axis(settings: Settings) -> int:
    (axis,) = touched(settings)
    return axis


# Slices


def _slice_runs(node: Node) -> Settings:
    begins, lengths, shape = node.integers(1), node.integers(2), node.shape(0)
    runs = [
        Run(b, size - b if n == -1 else n)
        for b, n, size in zip(begins, lengths, shape, strict=True)
    ]
    return _partial(runs, shape)


def _partial(runs: Sequence[Run], shape: Sequence[Size]) -> Settings:
    settings = [None if run.covers(size) else run for run, size in zip(runs, shape, strict=True)]
    require(all(run.as_slice() and run.length for run in settings if run))
    return settings


def _slice(draft: Draft, data: Sequence[Tensor], runs: Settings) -> list[Tensor]:
    begin = draft.indices([run.start if run else 0 for run in runs])
    size = draft.indices([run.length if run else -1 for run in runs])
    return draft.again(draft.op, [data[0], begin, size])


def _strided_slice(draft: Draft, data: Sequence[Tensor], runs: Settings) -> list[Tensor]:
    slices = [run.as_slice() if run else slice(None) for run in runs]
    options = fb.StridedSliceOptions(
        begin_mask=sum(1 << i for i, s in enumerate(slices) if s.start is None),
        end_mask=sum(1 << i for i, s in enumerate(slices) if s.stop is None),
    )
    bounds = zip(*[(s.start or 0, s.stop or 0, s.step or 1) for s in slices], strict=True)
    inputs = [data[0], *map(draft.indices, bounds)]
    return draft.add_many(indexing.STRIDED_SLICE, inputs, draft.op.outputs, options)


# Padding and repeating


def _paddings(node: Node) -> Settings:
    pairs = node.pairs(1, _rank(node))
    require(all(known(pair) for pair in pairs))
    return [pair if any(pair) else None for pair in pairs]


def _pad(draft: Draft, data: Sequence[Tensor], pairs: Settings) -> list[Tensor]:
    amounts = draft.indices([pair or (0, 0) for pair in pairs])
    return draft.again(draft.op, [data[0], amounts, *draft.op.inputs[2:]])


def _tile(draft: Draft, data: Sequence[Tensor], counts: Settings) -> list[Tensor]:
    return draft.again(draft.op, [data[0], draft.indices([1 if n is None else n for n in counts])])


# Along named axes


def _along_axes(draft: Draft, data: Sequence[Tensor], settings: Settings) -> list[Tensor]:
    return draft.again(draft.op, [data[0], draft.indices(touched(settings))])


def _along_axis(draft: Draft, data: Sequence[Tensor], settings: Settings) -> list[Tensor]:
    return draft.again(draft.op, [data[0], draft.indices(_one_axis(settings))])


def _reduce(draft: Draft, data: Sequence[Tensor], settings: Settings) -> list[Tensor]:
    return draft.again(draft.op, [data[0], draft.indices(touched(settings))], keep_dims=True)


def _join(draft: Draft, data: Sequence[Tensor], settings: Settings) -> list[Tensor]:
    return draft.again(draft.op, data, axis=_one_axis(settings))


def _split(draft: Draft, data: Sequence[Tensor], settings: Settings) -> list[Tensor]:
    return draft.again(draft.op, [draft.indices(_one_axis(settings)), data[0]])


def _split_unevenly(draft: Draft, data: Sequence[Tensor], settings: Settings) -> list[Tensor]:
    return draft.again(draft.op, [data[0], draft.tensor(1), draft.indices(_one_axis(settings))])


AXISWISE: dict[OpDef, Axiswise] = {
    indexing.SLICE: Axiswise(_slice_runs, _slice, in_steps=True),
    indexing.STRIDED_SLICE: Axiswise(
        lambda node: _partial(strided_slicing(node).runs, node.shape(0)),
        _strided_slice,
        in_steps=True,
    ),
    **dict.fromkeys(
        (movement.PAD, movement.PADV2, movement.MIRROR_PAD),
        Axiswise(_paddings, _pad, in_steps=True),
    ),
    movement.TILE: Axiswise(
        lambda node: [None if n == 1 else n for n in node.integers(1)], _tile, in_steps=True
    ),
    movement.REVERSE_V2: Axiswise(
        lambda node: _marking(node, node.integers(1)), _along_axes, in_steps=True
    ),
    **dict.fromkeys(
        reduction.REDUCTIONS,
        Axiswise(lambda node: _marking(node, reduction.reduced_axes(node)), _reduce, in_steps=True),
    ),
    reduction.CUMSUM: Axiswise(lambda node: _marking(node, node.integers(1)), _along_axis),
    movement.CONCATENATION: Axiswise(lambda node: _marking(node, [node.option("axis", 0)]), _join),
    movement.SPLIT: Axiswise(lambda node: _marking(node, node.integers(0)), _split),
    movement.SPLIT_V: Axiswise(lambda node: _marking(node, node.integers(2)), _split_unevenly),
    ADD_N: Axiswise(
        lambda node: _marking(node, []), lambda draft, data, _: draft.again(draft.op, data)
    ),
}
