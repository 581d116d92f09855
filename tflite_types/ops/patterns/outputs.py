"""What the last operators before an output say about its meaning."""

from __future__ import annotations

from collections.abc import Sequence

from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.activation import L2_NORMALIZATION, LOGISTIC, SOFTMAX
from tflite_types.ops.families.arithmetic import DIV, MUL
from tflite_types.ops.families.custom import picks_detections
from tflite_types.ops.patterns.parts import Parts

_MOST_CLAMPS = 2


def origin(graph: Subgraph, tensor: Tensor) -> Operator | None:
    """The one operator that computes a tensor's values, before any clamp or rearrangement."""
    for _ in range(_MOST_CLAMPS + 1):
        first, *others = Parts(graph, tensor).sources
        op = None if others else graph.producer(first)
        if not (op and op_def(op).clamps and (clamped := op.input(0))):
            break
        tensor = clamped
    return op


def logits_of(graph: Subgraph, tensor: Tensor) -> Tensor | None:
    """The input of the softmax or sigmoid that a tensor comes from, if it does."""
    op = origin(graph, tensor)
    return op.input(0) if op and op_def(op) in (SOFTMAX, LOGISTIC) else None


def is_softmax(graph: Subgraph, tensor: Tensor) -> bool:
    return bool((op := origin(graph, tensor)) and op_def(op) is SOFTMAX)


def is_unit_vector(graph: Subgraph, tensor: Tensor) -> bool:
    """Whether its rows are divided by a number that is computed for each, such as their length."""
    op = origin(graph, tensor)
    if op is None or op_def(op) not in (MUL, DIV):
        return bool(op and op_def(op) is L2_NORMALIZATION)
    return any(t and not t.constant and t.shape[-1:] == (1,) for t in op.inputs)


def picked_detections(graph: Subgraph, outputs: Sequence[Tensor]) -> list[Tensor]:
    """The outputs that hold an SSD's boxes, classes, scores and count, or none."""
    for op in filter(picks_detections, graph.operators):
        by_source = {Parts(graph, output).sources[0]: output for output in outputs}
        if all(tensor in by_source for tensor in op.outputs):
            return [by_source[tensor] for tensor in op.outputs]
    return []
