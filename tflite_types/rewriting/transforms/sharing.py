"""Letting equal constants use one buffer, where no runtime can take one for the other.

Equal bytes are not enough. A runtime may repack a weight and cache the result under its buffer.
That result depends on the weight's shape, on the operator that reads it, and on the scales of all
that operator's operands.
"""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable

from tflite_types import parallel
from tflite_types.dtypes.table import row
from tflite_types.graph.constant import Constant
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.patterns.decoding import may_decode

_GLANCE_BYTES = 64
"""Weights that differ nearly always do so this early, and then are not read any further."""

_MOST_DECODING_STEPS = 4


def share_equal_buffers(model: Model, apart: Collection[Tensor]) -> list[Tensor]:
    """Return the tensors that were given another's buffer. Those in `apart` take no part."""
    holders: dict[Constant, list[tuple[Subgraph, Tensor]]] = defaultdict(list)
    for graph in model.subgraphs:
        for tensor in graph.tensors:
            if tensor.data and tensor.data.nbytes:
                holders[tensor.data].append((graph, tensor))

    def purpose(data: Constant) -> Hashable:
        found = {_alone() if t in apart else _purpose(graph, t) for graph, t in holders[data]}
        return found.pop() if len(found) == 1 else _alone()

    def block_parameters(data: Constant) -> Hashable:
        parts = [part for _, t in holders[data] if t.blocks for part in t.blocks.parts]
        return tuple(dict.fromkeys(_digest(p.data) if p.data else _alone() for p in parts))

    groups = [list(holders)]
    for key in (lambda data: data.nbytes, _glance, purpose, block_parameters, _digest):
        groups = [alike for group in groups for alike in _repeats(group, key)]
    return [
        graph.update(tensor, data=first)
        for first, *others in groups
        for data in others
        for graph, tensor in holders[data]
    ]


def _repeats(
    constants: Iterable[Constant], key: Callable[[Constant], Hashable]
) -> list[list[Constant]]:
    """The groups of two or more that have one key."""
    groups: dict[Hashable, list[Constant]] = defaultdict(list)
    for data in constants:
        groups[key(data)].append(data)
    return [group for group in groups.values() if len(group) > 1]


def _alone() -> Hashable:
    """A key that equals no other."""
    return object()


def _glance(data: Constant) -> bytes:
    return data.read(0, min(data.nbytes, _GLANCE_BYTES)).tobytes()


def _digest(data: Constant) -> bytes:
    digest = hashlib.sha256()
    for start, stop in parallel.spans(0, data.nbytes, data.chunk_bytes(parallel.CHUNK)):
        digest.update(data.read(start, stop).tobytes())
    return digest.digest()


def _purpose(graph: Subgraph, tensor: Tensor) -> Hashable:
    """All but its bytes that decides what a runtime makes of a constant."""
    if tensor.sparsity or graph.producer(tensor):
        return _alone()
    is_index = row(tensor.type).is_integer and not tensor.quantized
    reading = None if is_index else _reading(graph, tensor, _MOST_DECODING_STEPS)
    blocks = tensor.blocks and tensor.blocks.table.replace(scales=0, zero_points=0)
    return tensor.shape, _representation(tensor), blocks, reading


def _reading(graph: Subgraph, tensor: Tensor, steps_left: int) -> Hashable:
    """The one way in which operators read a tensor, directly or once it is decoded."""
    ways: set[Hashable] = set()
    for op in graph.consumers(tensor):
        later = None
        if may_decode(op) and op.outputs:
            later = _reading(graph, op.outputs[0], steps_left - 1) if steps_left else _alone()
        ways.add((_kernel(op), tuple(operand is tensor for operand in op.inputs), later))
    return frozenset(ways) if len(ways) <= 1 else _alone()


def _kernel(op: Operator) -> Hashable:
    if op.is_custom:
        return _alone()
    return op.name, repr(op.options), *map(_representation, op.operands())


def _representation(tensor: Tensor) -> Hashable:
    if tensor.quantization is None:
        return tensor.type
    scale, zero_point, axis = tensor.quantization
    return tensor.type, scale.tobytes(), zero_point.tobytes(), axis
