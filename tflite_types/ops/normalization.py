"""Finding LayerNorm, GroupNorm and their kin, which converters spell out in many ways.

All of them take the inverse root of a mean of squares, and multiply by that.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import clamping, operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.equivalents.draft import Draft, Rule, require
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
"""From the squares to the root."""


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
    """Their operators, and the plain arithmetic that joins them, such as a residual stream."""
    members = {normalization.root for normalization in found}
    pending = list(members)
    while pending:
        for tensor in (t for t in operands.data_operands(pending.pop()) if not t.constant):
            for op in (graph.producer(tensor), *graph.consumers(tensor)):
                if op and op not in members and _is_plain_arithmetic(op):
                    members.add(op)
                    pending.append(op)
    return members


def in_two_steps(normalization: Normalization, floor: float) -> list[Rule]:
    """For variances that differ widely: a rough root of them plus `floor` brings them together.

    The first rule evens the values out before they are squared. The second suits any spelling.
    """

    def rough_root(draft: Draft) -> Tensor:
        variance = draft.tensor(0)
        return draft.add(RSQRT, draft.add(ADD, variance, draft.constant([floor], variance)))

    def before_squaring(draft: Draft) -> Tensor:
        """normalizations done in two steps, for variances of very different sizes"""
        squares, adding = (
            normalization.squares,
            draft.writer(draft.before_reshapes(draft.tensor(0)), ADD),
        )
        epsilon, variance = sorted(adding.operands()[:2], key=lambda t: not t.constant)
        reducing = draft.writer(draft.before_reshapes(variance), MEAN, SUM)
        require(epsilon.size == 1 and reducing.input(0) is squares.outputs[0])
        require(not any(map(clamping.fused, (adding, squares))))
        deviation, rough = squares.operands()[0], rough_root(draft)
        if op_def(squares) is SQUARED_DIFFERENCE:
            deviation = draft.add(SUB, *squares.inputs)
        evened = draft.add(MUL, deviation, _with_dropped_axes(draft, rough, reducing))
        (mean,) = draft.again(reducing, [draft.add(MUL, evened, evened), reducing.inputs[1]])
        slack = draft.constant([draft.real_constant(epsilon).item()], rough)
        slack = draft.add(MUL, draft.add(MUL, rough, rough), slack)
        return draft.add(MUL, rough, draft.add(RSQRT, draft.add(ADD, draft.as_output(mean), slack)))

    def after_squaring(draft: Draft) -> Tensor:
        """roots taken in two steps, for variances of very different sizes"""
        rough = rough_root(draft)
        evened = draft.add(MUL, draft.add(MUL, draft.tensor(0), rough), rough)
        return draft.add(MUL, rough, draft.add(RSQRT, evened))

    return [before_squaring, after_squaring]


def _with_dropped_axes(draft: Draft, reduced: Tensor, reducing: Operator) -> Tensor:
    shape = draft.shape_of(reducing.operands()[0])
    axes = {axis % len(shape) for axis in draft.at(reducing).integers(1)}
    return draft.reshape(reduced, [1 if i in axes else n for i, n in enumerate(shape)])
