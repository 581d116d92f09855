"""The parts of an output: the values that were only joined and rearranged on their way to it."""

from __future__ import annotations

import math

import numpy as np

from tflite_types.dtypes.table import TensorType
from tflite_types.errors import ModelError
from tflite_types.format.table import Array
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import Range, op_def
from tflite_types.ops.families.movement import CONCATENATION, PACK, TRANSPOSE
from tflite_types.ops.patterns.decoding import is_conversion
from tflite_types.ops.shape_rules.node import Node, Unknowable
from tflite_types.ops.shape_rules.sizes import Misfit

_MOST_MAPPED = 1 << 24


def joins(op: Operator) -> bool:
    return op_def(op) in (CONCATENATION, PACK)


def _carried(op: Operator) -> list[Tensor]:
    """The inputs all of whose values an operator hands on."""
    if joins(op):
        return list(filter(None, op.inputs))
    carries = op_def(op).reshapes or op_def(op) is TRANSPOSE or is_conversion(op)
    return list(filter(None, op.inputs[:1])) if carries else []


class Parts:
    """The tensors that are joined and rearranged to make one tensor, the `whole`."""

    def __init__(self, graph: Subgraph, whole: Tensor) -> None:
        self.graph, self.whole = graph, whole
        self.sources: list[Tensor] = []
        """The tensors in which its values are first computed. Without a join, there is one."""
        self.tensors: dict[Tensor, None] = {}
        """Every tensor from the sources to the whole."""
        self.steps: list[Operator] = []
        """The operators between those tensors."""
        waiting = [whole]
        while waiting:
            if (tensor := waiting.pop()) in self.tensors:
                continue
            self.tensors[tensor] = None
            op = graph.producer(tensor)
            if op and len(op.outputs) == 1 and (carried := _carried(op)):
                self.steps.append(op)
                waiting += reversed(carried)
            else:
                self.sources.append(tensor)

    def carrying(self, source: Tensor) -> set[Tensor]:
        """The tensors that hold one source's values, itself included."""
        found, waiting = {source}, [source]
        while waiting:
            readers = self.graph.consumers(waiting.pop())
            results = {op.outputs[0] for op in readers if op.outputs and _carried(op)}
            new = [t for t in results if t in self.tensors and t not in found]
            found.update(new)
            waiting += new
        return found

    def numbering(self) -> Array | None:
        """For each element, the position of its source. None if the stored shapes do not tell."""
        if max(tensor.size for tensor in self.tensors) > _MOST_MAPPED:
            return None
        steps = set(self.steps)
        try:
            known = _Numbers({t: np.full(t.shape, i, np.int32) for i, t in enumerate(self.sources)})
            for op in filter(steps.__contains__, self.graph.operators):
                known[op.outputs[0]] = known.moved_by(op)
        except (Unknowable, Misfit, ModelError, ValueError, KeyError):
            return None
        return known[self.whole]


class _Numbers(dict[Tensor, Array]):
    """Stands in for the values of real tensors while operators move them."""

    def shape(self, tensor: Tensor) -> tuple[int, ...]:
        return tensor.shape

    def values(self, tensor: Tensor) -> Array | None:  # type: ignore[override]
        if tensor not in self and tensor.constant:
            return tensor.values().all().reshape(tensor.shape)
        return self.get(tensor)

    def moved_by(self, op: Operator) -> Array:
        evaluate = op_def(op).evaluate
        if evaluate and op_def(op).moves and not op_def(op).reshapes:
            return np.asarray(evaluate(Node(op, self)))
        return self[op.operands()[0]].reshape(op.outputs[0].shape)


def bounds(graph: Subgraph, source: Tensor) -> Range | None:
    """The range of a probability, or of another result that is confined to a small one."""
    op = graph.producer(source)
    if op and op_def(op).keeps_range and (averaged := op.input(0)):
        first, *others = Parts(graph, averaged).sources
        op = None if others else graph.producer(first)
    if op and op_def(op).fixed_outputs and all(map(math.isfinite, op_def(op).bounds)):
        return op_def(op).bounds
    return None


def too_coarse(whole: float, part: float, type_: TensorType) -> bool:
    """Whether a scale for the `whole` range leaves a `part` under 32 steps, or 512 in int16."""
    return whole > part * (128 if type_ == TensorType.INT16 else 8)
