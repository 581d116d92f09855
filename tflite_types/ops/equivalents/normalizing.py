"""Normalizations in a form that integer kernels compute accurately."""

from __future__ import annotations

from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def
from tflite_types.ops.equivalents.draft import Draft, Rule, require
from tflite_types.ops.families.arithmetic import ADD, MUL, RSQRT, SQUARED_DIFFERENCE, SUB
from tflite_types.ops.families.reduction import MEAN, SUM
from tflite_types.ops.numerics import clamping
from tflite_types.ops.patterns.normalization import Normalization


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
