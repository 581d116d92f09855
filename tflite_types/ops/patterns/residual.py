"""A transformer's residual stream: the activations that may be rotated, if its weights follow.

RMS normalization takes only the length of each row, which a rotation keeps.
"""

from __future__ import annotations

from typing import NamedTuple

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.arithmetic import ADD, MUL
from tflite_types.ops.families.dense import FULLY_CONNECTED
from tflite_types.ops.families.movement import RESHAPE
from tflite_types.ops.families.reduction import MEAN, SUM


class Gain(NamedTuple):
    """A factor for each channel, which only dense layers read."""

    op: Operator
    factors: Tensor
    readers: list[Operator]


class Stream:
    """All the tensors that are joined to `start`. It can be rotated only if it `is_closed`."""

    def __init__(self, graph: Subgraph, start: Tensor) -> None:
        self.graph, self.start, self.width = graph, start, start.shape[-1]
        self.writers: list[Operator] = []
        """The dense layers whose results are added to it."""
        self.gains: list[Gain] = []
        self._found, self._waiting = {start}, [start]
        self.is_closed = True
        while self._waiting and self.is_closed:
            self.is_closed = self._follow(self._waiting.pop())

    def _follow(self, tensor: Tensor) -> bool:
        graph, writer = self.graph, self.graph.producer(tensor)
        if tensor.type != TensorType.FLOAT32 or tensor in graph.outputs:
            return False
        if writer and _is_dense(writer) and not _activates(writer):
            self.writers.append(writer)
        elif tensor is not self.start and not (writer and self._carries(writer)):
            return False
        return all(self._reads(op, tensor) for op in graph.consumers(tensor))

    def _reads(self, op: Operator, tensor: Tensor) -> bool:
        if _measures_rows(self.graph, op) or self._carries(op):
            return True
        factors = next(filter(_is_plain, filter(None, op.inputs)), None)
        scales = _multiplies(op) or (op.input(0) is tensor and _is_rms_norm(op))
        if not (scales and factors and factors.size == self.width in factors.shape[-1:]):
            return False
        result = op.outputs[0]
        readers = list(self.graph.consumers(result))
        self.gains.append(Gain(op, factors, readers))
        takes_rows = (_is_dense(x) and x.operands()[1].shape[-1] == self.width for x in readers)
        return result not in self.graph.outputs and all(takes_rows)

    def _carries(self, op: Operator) -> bool:
        """Whether it does the same to rotated rows. If so, its operands join the stream."""
        definition, given = op_def(op), filter(None, op.inputs)
        rows = [t for t in given if t.is_real and t.shape[-1:] == (self.width,)]
        if definition is ADD:
            fits = len(rows) == 2 and not _activates(op)
        else:
            fits = len(rows) == 1 and (definition is RESHAPE or _multiplies(op))
        if not fits or op.outputs[0].shape[-1:] != (self.width,):
            return False
        joined = [tensor for tensor in (*rows, op.outputs[0]) if tensor not in self._found]
        self._found.update(joined)
        self._waiting += dict.fromkeys(joined)
        return True


def _is_plain(tensor: Tensor) -> bool:
    return tensor.constant and tensor.type == TensorType.FLOAT32 and not tensor.sparsity


def _activates(op: Operator) -> bool:
    return bool(op.option("fused_activation_function"))


def _is_dense(op: Operator) -> bool:
    return op_def(op) is FULLY_CONNECTED and all(map(_is_plain, filter(None, op.inputs[1:])))


def _multiplies(op: Operator) -> bool:
    return op_def(op) is MUL and not _activates(op) and op.inputs[0] is not op.inputs[1]


def _measures_rows(graph: Subgraph, op: Operator) -> bool:
    """Whether it squares values that are then only summed along their rows."""
    squares = op_def(op) is MUL and op.inputs[0] is op.inputs[1] and not _activates(op)
    total = graph.only_consumer(op.outputs[0]) if squares else None
    if not (total and op_def(total) in (MEAN, SUM) and (axes := total.input(1)) and axes.constant):
        return False
    return axes.numpy().ravel().tolist() in ([-1], [len(op.outputs[0].shape) - 1])


def _is_rms_norm(op: Operator) -> bool:
    """Whether it is a composite that scales each row by its length, and then by its input 1."""
    if len(op.callees) != 1 or (len(op.inputs), len(op.outputs)) != (2, 1):
        return False
    graph = op.callees[0]
    (rows, factors), last = graph.inputs, graph.producer(graph.outputs[0])
    if not (last and _multiplies(last) and list(graph.consumers(factors)) == [last]):
        return False
    others = [each for each in graph.consumers(rows) if not _measures_rows(graph, each)]
    return (
        len(others) == 1
        and _multiplies(others[0])
        and graph.only_consumer(others[0].outputs[0]) is last
        and any(t.shape[-1:] == (1,) for t in others[0].inputs if t)
    )
