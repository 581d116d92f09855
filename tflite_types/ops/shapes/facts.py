"""`Shapes`: what has been worked out about a model's tensors."""

from __future__ import annotations

import math

import numpy as np

from tflite_types.dtypes.table import row
from tflite_types.errors import Error
from tflite_types.format.table import Array
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import OpDef, op_def
from tflite_types.ops.shape_rules.node import MAX_INDICES, Node, Unknowable
from tflite_types.ops.shape_rules.sizes import (
    Misfit,
    Shape,
    broadcast,
    declared_shape,
    known,
    merged,
    spelled,
)
from tflite_types.ops.shapes.evaluation import can_evaluate, evaluate

NONSENSE = (ArithmeticError, IndexError, TypeError, ValueError)
"""What a rule runs into on operands that are too odd for it to have a message of its own."""

_LARGEST = 2**31 - 1


class Shapes:
    """Shapes, and the values of small tensors. Anything not on record is as the file has it."""

    def __init__(self, limit: int = MAX_INDICES) -> None:
        self._limit = limit
        """The most elements of a constant that it reads."""
        self.found: dict[Tensor, Shape | None] = {}
        """The shapes that are not the stored ones, or not wholly known."""
        self.computed: dict[Tensor, Array] = {}
        self.origins: dict[Tensor, Operator] = {}
        """For a shape that is not wholly known, the operator at which it ceased to be."""
        self.misfits: dict[Operator, str] = {}
        self.varying: set[Tensor] = set()
        """The variables of loops that have another shape after a round."""
        self.graphs: set[Subgraph] = set()
        """Those that it covers."""

    def shape(self, tensor: Tensor) -> Shape | None:
        return self.found.get(tensor, tensor.shape)

    def values(self, tensor: Tensor) -> Array | None:
        if tensor.data is None or tensor.is_variable:
            return self.computed.get(tensor)
        if tensor.size > self._limit or row(tensor.type).bits is None:
            return None
        try:
            return tensor.numpy()
        except Error:
            return None

    def as_stored(self, op: Operator) -> bool:
        """Whether nothing is known of its operands but what the file says."""
        if not (self.found or self.computed):
            return True
        return not any(t in self.found or t in self.computed for t in op.operands())

    def inferred(self, tensor: Tensor) -> str:
        """What is known of a tensor beyond what the file says, as text that can be compared."""
        values = self.computed.get(tensor)
        return repr((self.found.get(tensor, "stored"), values is not None and values.tolist()))

    def record(self, tensor: Tensor, shape: Shape | None, origin: Operator | None = None) -> None:
        if shape == tensor.shape:
            self.found.pop(tensor, None)
            return
        self.found[tensor] = shape
        if origin and known(shape) is None:
            sources = (self.origins[t] for t in origin.inputs if t and t in self.origins)
            self.origins[tensor] = next(sources, origin)

    def infer(self, op: Operator) -> None:
        """Record the outputs of an operator that calls nothing."""
        definition = op_def(op)
        for tensor, shape in zip(op.outputs, self._results(op, definition), strict=True):
            self.record(tensor, shape, op)
        if can_evaluate(definition) and self._worth_evaluating(op, definition):
            self.computed.update(zip(op.outputs, evaluate(op, self) or (), strict=False))

    def _results(self, op: Operator, definition: OpDef) -> list[Shape | None]:
        rule = definition.shape or (_broadcast_inputs if definition.elementwise else None)
        if rule is None:
            return list(map(declared_shape, op.outputs))
        try:
            result = rule(Node(op, self))
            shapes: list[Shape | None] = [result] if isinstance(result, tuple) else list(result)
            if len(op.outputs) == 1 and shapes[0] == op.outputs[0].shape:
                return shapes[:1]
            _require_sizes(shapes)
            return (shapes + [None] * len(op.outputs))[: len(op.outputs)]
        except Unknowable:
            pass
        except Misfit as misfit:
            self.misfits[op] = str(misfit)
        except NONSENSE:
            given = ", ".join(spelled(self.shape(t) or ()) for t in op.inputs if t)
            self.misfits[op] = f"it cannot take the shapes {given} with its options"
        return [None] * len(op.outputs)

    def _worth_evaluating(self, op: Operator, definition: OpDef) -> bool:
        """Only what may become a shape is followed: integers, and whatever comes from them."""
        if not op.outputs or not definition.pure:
            return False
        integer = op.outputs[0].quantization is None and row(op.outputs[0].type).kind != "float"
        if not (integer or (self.computed and any(t in self.computed for t in op.inputs))):
            return False
        unknown_inputs = (t for t in op.inputs if t and t.data is None and t not in self.computed)
        if any(unknown_inputs) and not definition.reads_only_shape:
            return False
        shapes = [known(self.shape(tensor)) for tensor in op.outputs]
        return all(shape is not None and math.prod(shape) <= MAX_INDICES for shape in shapes)

    def absorb(self, other: Shapes) -> None:
        """Add what holds in one call. Of a subgraph that has had others, keep what all share."""
        for tensor in (t for graph in other.graphs & self.graphs for t in graph.tensors):
            other.record(tensor, merged(self.shape(tensor), other.shape(tensor)))
            self.found.pop(tensor, None)
            ours, theirs = self.computed.pop(tensor, None), other.computed.get(tensor)
            if ours is None or theirs is None or not np.array_equal(ours, theirs):
                other.computed.pop(tensor, None)
        self.found |= other.found
        self.computed |= other.computed
        self.origins |= other.origins
        self.misfits |= other.misfits
        self.varying |= other.varying
        self.graphs |= other.graphs


def _broadcast_inputs(node: Node) -> Shape:
    shape = node.shape(0)
    for position in range(1, len(node.op.inputs)):
        shape = broadcast(shape, node.shape(position))
    return shape


def _require_sizes(shapes: list[Shape | None]) -> None:
    for shape in filter(None, shapes):
        if any(isinstance(size, int) and not 0 <= size <= _LARGEST for size in shape):
            raise Misfit(f"its result would have the shape {spelled(shape)}")
