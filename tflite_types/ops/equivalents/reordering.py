"""Doing an operator on data whose axes are in another order."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence

import numpy as np

from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def
from tflite_types.ops.equivalents import axes
from tflite_types.ops.equivalents.draft import Draft, require
from tflite_types.ops.families import reduction
from tflite_types.ops.shape_rules.node import Node, Unknowable
from tflite_types.ops.shape_rules.sizes import Misfit, product

Order = tuple[int, ...]


def inverse(order: Order) -> Order:
    return tuple(np.argsort(order).tolist())


def laid_out(node: Node, order: Order) -> list[Tensor] | None:
    """The data inputs of an operator that works in any order of axes; None for any other.

    An input of one element is the same in every order, and is left out.
    """
    with contextlib.suppress(Unknowable, Misfit):
        definition, tensors = op_def(node.op), node.op.operands()
        require(not any(t.blocks or (t.quantization and t.quantization.per_axis) for t in tensors))
        shapes = {tensor: node.knowledge.shape(tensor) for tensor in tensors}
        if definition.elementwise:
            require(
                len(shapes[node.op.outputs[0]] or ()) == len(order) and None not in shapes.values()
            )
            wide = [t for t in node.op.inputs if t and product(shapes[t] or ()) != 1]
            return wide or None
        require(definition in axes.AXISWISE)
        settings = axes.AXISWISE[definition].read(node)
        require(len(settings) == len(order))
        if len(shapes[node.op.outputs[0]] or ()) != len(order):
            # Axes that a reduction drops leave the others, which must not have changed places.
            left = [axis for axis in order if settings[axis] is None]
            require(definition in reduction.REDUCTIONS and left == sorted(left))
        return axes.data_inputs(node)
    return None


def reordered(draft: Draft, order: Order, twin: Callable[[Tensor], Tensor]) -> Sequence[Tensor]:
    """An operator's results with their axes in an order. `twin` gives an input in that order."""
    data = laid_out(draft, order) or []
    if draft.definition.elementwise:
        return draft.again(draft.op, [twin(t) if t and t in data else t for t in draft.op.inputs])
    kind = axes.AXISWISE[draft.definition]
    before = kind.read(draft)
    settings = [before[axis] for axis in order]
    if draft.definition in reduction.REDUCTIONS:
        return draft.again(draft.op, [twin(data[0]), draft.indices(axes.touched(settings))])
    return kind.build(draft, list(map(twin, data)), settings)
