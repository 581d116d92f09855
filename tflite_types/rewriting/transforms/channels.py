"""Finding the inputs and outputs that are images with their channels first, and moving those."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor, constant_of
from tflite_types.ops import operands
from tflite_types.ops.definition import op_def
from tflite_types.ops.equivalents.idle import moves_data
from tflite_types.ops.equivalents.reordering import Order, laid_out
from tflite_types.ops.families.movement import TRANSPOSE, permutation
from tflite_types.ops.shape_rules.node import Node, Unknowable
from tflite_types.ops.shape_rules.sizes import Misfit
from tflite_types.ops.shapes.facts import Shapes
from tflite_types.rewriting.editing import new_operator

_Size = TypeVar("_Size")

TO_LAST, TO_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)


def channels_first(graph: Subgraph, shapes: Shapes) -> list[Tensor]:
    """The inputs and outputs that are a transpose away from what a kernel takes as an image."""
    images = [
        t for op in graph.operators if op_def(op).on_images for t in operands.data_operands(op)
    ]
    last = _in_same_layout(graph, shapes, images)
    turned = []
    for op in graph.operators:
        if op.writes(last) and _reorders(op, shapes, TO_LAST):
            turned.append(op.operands()[0])
        elif op.input(0) in last and _reorders(op, shapes, TO_FIRST):
            turned.append(op.outputs[0])
    first = _in_same_layout(graph, shapes, turned) - last
    passed_through = set(graph.inputs) & set(graph.outputs)
    boundary = dict.fromkeys(graph.inputs + graph.outputs)
    return [tensor for tensor in boundary if tensor in first - passed_through and tensor.is_real]


def _reorders(op: Operator, shapes: Shapes, order: Order) -> bool:
    """Converters write a RESHAPE where a transpose would move no data."""
    with contextlib.suppress(Unknowable, Misfit):
        node = Node(op, shapes)
        if op_def(op) is TRANSPOSE:
            return permutation(node) == order
        if op_def(op).reshapes and not moves_data(shape := node.shape(0, rank=4), order):
            return shapes.shape(op.outputs[0]) == _ordered(shape, order) != shape
    return False


def _in_same_layout(graph: Subgraph, shapes: Shapes, seeds: Iterable[Tensor]) -> set[Tensor]:
    found, tried, pending = set(), set(), list(seeds)
    while pending:
        tensor = pending.pop()
        if tensor in found or tensor.constant or len(shapes.shape(tensor) or ()) != 4:
            continue
        found.add(tensor)
        for op in filter(None, [graph.producer(tensor), *graph.consumers(tensor)]):
            if op not in tried and (data := laid_out(Node(op, shapes), (0, 1, 2, 3))):
                tried.add(op)
                pending += data + op.outputs
    return found


def _ordered(sizes: Sequence[_Size], order: Order) -> tuple[_Size, ...]:
    return tuple(sizes[axis] for axis in order) if sizes else ()


def move_channels(model: Model, places: Iterable[tuple[int, int]]) -> None:
    """A place is an entry point's number, and a position among its inputs and outputs."""
    for number, position in places:
        graph = model.entry_subgraphs()[number]
        outer = (graph.inputs + graph.outputs)[position]
        inner = graph.add(outer.copy())
        inner.name = f"{outer.name}_channels_first"
        graph.substitute(outer, inner)
        graph.update(outer, shape=_ordered(outer.shape, TO_LAST))
        graph.update(outer, shape_signature=_ordered(outer.shape_signature, TO_LAST))
        if outer in graph.inputs:
            graph.insert([_transpose(graph, outer, TO_FIRST, inner)], graph.operators[0])
        else:
            graph.insert([_transpose(graph, inner, TO_LAST, outer)])


def _transpose(graph: Subgraph, source: Tensor, order: Order, result: Tensor) -> Operator:
    axes = constant_of(f"{result.name}_order", TensorType.INT32, np.array(order, np.int32))
    return new_operator(TRANSPOSE, [source, graph.add(axes)], result, TRANSPOSE.default_options())
