"""Comparisons, logic, and choosing by a condition."""

from __future__ import annotations

import numpy as np

from tflite_types.format._generated import tflite as fb
from tflite_types.format.table import Array, Table
from tflite_types.ops.definition import OpDef, moving
from tflite_types.ops.shape_rules.node import Node
from tflite_types.ops.shape_rules.sizes import Shape, Unknown, product, same_shape

SCALE_LIMIT = 1.0
RESOLUTION = 1 / 256
"""Quantized comparisons rescale to this step in real terms, and overflow above that scale."""


def _selected_shape(node: Node) -> Shape:
    """The condition is a scalar, or has an entry for each row, or one for each element."""
    condition, x, y = node.shapes()
    if all(product(shape) == 1 for shape in (condition, x, y)) and not condition == x == y:
        return node.op.outputs[0].shape
    shape = same_shape(x, y, "the shapes that it chooses from")
    same_shape(
        condition,
        shape[: len(condition)] if len(condition) < 2 else shape,
        "its condition and its values",
    )
    return shape


def _select(node: Node) -> Array:
    condition, x, y = node.arrays()
    spread = condition.reshape(condition.shape + (1,) * (x.ndim - condition.ndim))
    return np.where(spread, x, y).reshape(node.result)


def _true_count(node: Node) -> Shape:
    values = node.knowledge.values(node.tensor(0))
    return Unknown() if values is None else int(np.count_nonzero(values)), len(node.shape(0))


def _comparison(name: str, options: type[Table], test: np.ufunc, inputs: str = "lhs rhs") -> OpDef:
    return OpDef(name, inputs, "output:other", options, compares=True, function=test)


EQUAL = _comparison("EQUAL", fb.EqualOptions, np.equal, inputs="x y")
NOT_EQUAL = _comparison("NOT_EQUAL", fb.NotEqualOptions, np.not_equal)
GREATER = _comparison("GREATER", fb.GreaterOptions, np.greater)
GREATER_EQUAL = _comparison("GREATER_EQUAL", fb.GreaterEqualOptions, np.greater_equal)
LESS = _comparison("LESS", fb.LessOptions, np.less)
LESS_EQUAL = _comparison("LESS_EQUAL", fb.LessEqualOptions, np.less_equal)
LOGICAL_AND = OpDef(
    "LOGICAL_AND", "lhs rhs", "output", fb.LogicalAndOptions, function=np.logical_and
)
LOGICAL_OR = OpDef("LOGICAL_OR", "lhs rhs", "output", fb.LogicalOrOptions, function=np.logical_or)
LOGICAL_NOT = OpDef("LOGICAL_NOT", "lhs", "output", fb.LogicalNotOptions, function=np.logical_not)
SELECT = moving(
    "SELECT",
    "condition:other x y",
    "output",
    fb.SelectOptions,
    shape=_selected_shape,
    evaluate=_select,
)
SELECT_V2 = moving(
    "SELECT_V2", "condition:other x y", "output", fb.SelectV2Options, function=np.where
)
WHERE = OpDef(
    "WHERE",
    "condition",
    "index:index",
    fb.WhereOptions,
    shape=_true_count,
    evaluate=lambda node: np.argwhere(node.array(0)),
)
BUCKETIZE = OpDef(
    "BUCKETIZE",
    "input",
    "output:index",
    fb.BucketizeOptions,
    function=lambda x, bounds: np.searchsorted(bounds, x, "right"),
    function_options=["boundaries"],
)
COMPARISONS = (EQUAL, NOT_EQUAL, GREATER, GREATER_EQUAL, LESS, LESS_EQUAL)
