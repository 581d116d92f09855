"""The lengths that LiteRT-LM chooses when it loads a model.

The file has a prime above 10 in the place of each, which LiteRT calls a magic number. Its
multiples are replaced in all shapes, and in the operands that give a size to a few operators.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Mapping

import numpy as np

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.constant import Constant, InMemory
from tflite_types.graph.model import Model, Signature, reachable
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.language.layout import DECODE, PREFILL
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.creation import FILL, RANGE
from tflite_types.ops.families.indexing import SLICE
from tflite_types.ops.families.movement import BROADCAST_TO, RESHAPE

_SIZE_OPERANDS = {FILL: 0, RESHAPE: 1, BROADCAST_TO: 1, RANGE: 1, SLICE: 2}

LONGEST = 512
"""We choose no longer cache or prefill, since a longer one only takes more time."""

_Lengths = dict[Subgraph, dict[int, int]]


def _is_magic(number: int) -> bool:
    return number > 10 and all(number % factor for factor in range(2, math.isqrt(number) + 1))


def _magic_sizes(pairs: list[tuple[str, Tensor]], word: str, axis: int) -> set[int]:
    sizes = (tensor.shape[axis] for name, tensor in pairs if word in name and tensor.shape)
    return set(filter(_is_magic, sizes))


def _chosen(magic: int) -> int:
    return min(1 << (magic.bit_length() - 1), LONGEST)


def _lengths(model: Model) -> _Lengths:
    """For each subgraph that has magic numbers, what we replace them with."""

    def of_kind(prefix: str) -> list[Signature]:
        return [signature for signature in model.signatures if signature.key.startswith(prefix)]

    def sizes(prefix: str, word: str) -> set[int]:
        return {n for s in of_kind(prefix) for n in _magic_sizes(s.inputs, word, -1)}

    cache = {n: _chosen(n) for n in sizes(PREFILL, "mask") | sizes(DECODE, "mask")}
    prompt = {n: min([_chosen(n), *cache.values()]) for n in sizes(PREFILL, "pos")}
    answers = {n: 1 for s in of_kind(DECODE) for n in _magic_sizes(s.outputs, "logits", 0)}
    found: _Lengths = {}
    for prefix, lengths in (("", cache), (PREFILL, prompt), (DECODE, answers)):
        for graph in reachable(s.subgraph for s in of_kind(prefix)) if lengths else ():
            found[graph] = lengths | found.get(graph, {})
    return found


def has_magic_numbers(model: Model) -> bool:
    return bool(_lengths(model))


def _replaced(sizes: Iterable[int], lengths: Mapping[int, int]) -> tuple[int, ...]:
    for magic, length in lengths.items():
        sizes = [size if size % magic else size // magic * length for size in sizes]
    return tuple(sizes)


def _size_operand(op: Operator) -> Tensor | None:
    position = _SIZE_OPERANDS.get(op_def(op))
    return None if position is None else op.input(position)


def _sizes_in(tensor: Tensor | None) -> list[int]:
    """The values of a constant that may give a shape."""
    if tensor and tensor.data and tensor.type in (TensorType.INT32, TensorType.INT64):
        return tensor.data.values(tensor.type).all().tolist() if len(tensor.shape) < 2 else []
    return []


def choose_lengths(model: Model) -> None:
    """Edit a model as LiteRT-LM does: in place, so that all who share a buffer see the change."""
    buffers: dict[Constant | None, Constant] = {}
    for graph, lengths in _lengths(model).items():
        for tensor in graph.tensors:
            graph.update(tensor, shape=_replaced(tensor.shape, lengths))
            if tensor.shape_signature:
                graph.update(tensor, shape_signature=_replaced(tensor.shape_signature, lengths))
        for operand in filter(None, map(_size_operand, graph.operators)):
            if (new := _replaced(old := _sizes_in(operand), lengths)) != tuple(old):
                buffers[operand.data] = InMemory(np.array(new, operand.type.name.lower()).tobytes())
    for graph in model.subgraphs if buffers else ():
        for tensor in (tensor for tensor in graph.tensors if tensor.data in buffers):
            graph.update(tensor, data=buffers[tensor.data])


def _depends(sizes: Iterable[int], magic_numbers: Collection[int]) -> bool:
    return any(size and not size % magic for size in sizes for magic in magic_numbers)


def elastic_tensors(model: Model) -> Iterator[Tensor]:
    """The tensors whose shape depends on such a length, and the integers that may hold one."""
    for graph, lengths in _lengths(model).items():
        found = {t for t in graph.tensors if _depends([*t.shape, *_sizes_in(t)], lengths)}
        for op in graph.operators:
            if not found.isdisjoint(op.inputs):
                found.update(tensor for tensor in op.outputs if not tensor.is_real)
        yield from found
