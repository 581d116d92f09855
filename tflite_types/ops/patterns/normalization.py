"""Finding LayerNorm, GroupNorm and similar layers, which converters spell out in many ways.

All of them take the inverse root of a mean of squares, and multiply by that.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.families.arithmetic import (
    ADD,
    MAXIMUM,
    MUL,
    RSQRT,
    SQUARE,
    SQUARED_DIFFERENCE,
    SUB,
)
from tflite_types.ops.families.reduction import MEAN, SUM

_LINEAR = (ADD, SUB, MUL, MAXIMUM, MEAN, SUM)
_MOST_STEPS = 6
"""The most operators that may lie between the squares and the root."""


class Normalization(NamedTuple):
    root: Operator
    squares: Operator

    @property
    def variance(self) -> Tensor:
        return self.root.operands()[0]


def _squares(op: Operator) -> bool:
    definition = op_def(op)
    return definition in (SQUARE, SQUARED_DIFFERENCE) or (
        definition is MUL and op.input(0) is op.input(1)
    )


def _is_plain_arithmetic(op: Operator) -> bool:
    return op_def(op) in _LINEAR or op_def(op).reshapes or _squares(op)


def normalizations(graph: Subgraph) -> Iterator[Normalization]:
    for root in (op for op in graph.operators if op_def(op) is RSQRT):
        behind = [root]
        for _ in range(_MOST_STEPS):
            writers = (graph.producer(t) for op in behind for t in operands.inputs(op, Role.DATA))
            behind = list(dict.fromkeys(op for op in writers if op and _is_plain_arithmetic(op)))
            wider = (op for op in behind if op.outputs[0].size > root.outputs[0].size)
            if squares := next(filter(_squares, wider), None):
                yield Normalization(root, squares)
                break


def with_surroundings(graph: Subgraph, found: Iterable[Normalization]) -> set[Operator]:
    """The operators of these normalizations, and the arithmetic around them, such as residuals."""
    members = {normalization.root for normalization in found}
    pending = list(members)
    while pending:
        for tensor in (t for t in operands.data_operands(pending.pop()) if not t.constant):
            for op in (graph.producer(tensor), *graph.consumers(tensor)):
                if op and op not in members and _is_plain_arithmetic(op):
                    members.add(op)
                    pending.append(op)
    return members
