"""Operators that make a tensor from a shape, or a shape from a tensor."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from tflite_types.format._generated import tflite as fb
from tflite_types.format.table import Array
from tflite_types.ops.definition import OpDef, moving
from tflite_types.ops.shape_rules.node import Node, fixed, given_by, like
from tflite_types.ops.shape_rules.sizes import Misfit, Shape, Unknown, axis_of, broadcast


def _broadcast_sizes(node: Node) -> Shape:
    return broadcast(tuple(node.sizes(0)), tuple(node.sizes(1)))


def _range_shape(node: Node) -> Shape:
    given = [node.knowledge.values(node.tensor(position)) for position in range(3)]
    numbers: list[Any] = [Unknown() if values is None else values.flat[0] for values in given]
    start, limit, step = numbers
    if any(isinstance(value, Unknown) for value in numbers):
        return (limit if (start, step) == (0, 1) else Unknown(),)
    if step == 0 or (limit - start) * np.sign(step) < 0:
        raise Misfit(f"steps of {step} do not lead from {start} to {limit}")
    return (math.ceil(abs((limit - start) / step)),)


def _range(node: Node) -> Array:
    """Kernels add the step again and again, which floats can tell from multiplying it."""
    start, _, step = node.arrays()
    terms = np.full(node.result, step, step.dtype)
    terms[:1] = start
    return np.cumsum(terms)


def _one_hot_shape(node: Node) -> Shape:
    shape = node.shape(0)
    axis = axis_of(node.option("axis", 0), len(shape) + 1)
    return (*shape[:axis], node.size(1), *shape[axis:])


def _one_hot(node: Node) -> Array:
    indices, depth, on, off = node.arrays()
    hot = indices[..., None] == np.arange(depth.item())
    values: Array = np.where(hot, on.item(), off.item())
    return np.moveaxis(values, -1, node.option("axis", 0))


_from_shape = partial(OpDef, reads_only_shape=True, keeps_symbols=True)

SHAPE = _from_shape(
    "SHAPE",
    "input",
    "output:index",
    fb.ShapeOptions,
    type_option=("out_type", 0),
    shape=lambda node: (len(node.shape(0)),),
    evaluate=lambda node: np.array(node.shape(0), object),
)
RANK = _from_shape(
    "RANK",
    "input",
    "output:index",
    fb.RankOptions,
    shape=fixed(),
    evaluate=lambda node: len(node.shape(0)),
)
BROADCAST_ARGS = OpDef(
    "BROADCAST_ARGS",
    "s0:index s1:index",
    "r0:index",
    shape=lambda node: (len(_broadcast_sizes(node)),),
    evaluate=lambda node: np.array(_broadcast_sizes(node), object),
    keeps_symbols=True,
)
FILL = moving(
    "FILL",
    "dims:index input",
    "result",
    fb.FillOptions,
    shape=given_by(0),
    evaluate=lambda node: np.broadcast_to(node.array(1), node.result),
)
ZEROS_LIKE = _from_shape(
    "ZEROS_LIKE",
    "input",
    "output",
    fb.ZerosLikeOptions,
    shape=like(0),
    evaluate=lambda node: np.broadcast_to(0, node.result),
)
RANGE = OpDef(
    "RANGE", "start limit delta", "result", fb.RangeOptions, shape=_range_shape, evaluate=_range
)
ONE_HOT = OpDef(
    "ONE_HOT",
    "indices:index depth:index on_value off_value",
    "output",
    fb.OneHotOptions,
    shape=_one_hot_shape,
    evaluate=_one_hot,
)
RANDOM_UNIFORM = OpDef(
    "RANDOM_UNIFORM", "shape:index", "out", fb.RandomOptions, pure=False, shape=given_by(0)
)
RANDOM_STANDARD_NORMAL = OpDef(
    "RANDOM_STANDARD_NORMAL", "shape:index", "out", fb.RandomOptions, pure=False, shape=given_by(0)
)
MULTINOMIAL = OpDef(
    "MULTINOMIAL",
    "logits num_samples:index",
    "out:index",
    fb.RandomOptions,
    pure=False,
    shape=lambda node: (node.shape(0, rank=2)[0], node.size(1)),
)
