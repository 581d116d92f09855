"""Seeded inputs for comparing models when the user has no data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from tflite_types.dtypes.quantization import real_range
from tflite_types.dtypes.table import TensorType, row
from tflite_types.errors import UsageError
from tflite_types.format._generated import metadata as md
from tflite_types.format.table import Array
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.metadata.description import described_tensors, normalization, properties
from tflite_types.ops import operands
from tflite_types.ops.definition import Range, Role, op_def
from tflite_types.ops.patterns.decoding import is_conversion
from tflite_types.runtime.entries import EntryPoint, Sample, entries
from tflite_types.runtime.session import to_real, to_stored
from tflite_types.samples.samples import Samples

COUNT = 8
MAX_ELEMENTS = 1 << 28


def random_samples(first: Model, second: Sequence[EntryPoint]) -> Samples:
    """Make inputs within the ranges that two models take.

    `second` are the other model's entry points, with their inputs in the order of the first's.
    """
    return Samples(_generate(first, second))


def _generate(first: Model, second: Sequence[EntryPoint]) -> Iterator[Sample]:
    rng = np.random.default_rng(0)
    for number, (ours, theirs) in enumerate(zip(entries(first), second, strict=True)):
        described = described_ranges(first) if number == 0 else {}
        for tensor in ours.inputs:
            if not 0 <= tensor.size <= MAX_ELEMENTS or min(tensor.shape, default=0) < 0:
                raise UsageError(
                    f"{first.name}: input {tensor.name!r} is too large for random data; "
                    "give samples"
                )
        for _ in range(COUNT):
            values = [
                _real(
                    rng, (a, b), held_range((a, ours.graph), (b, theirs.graph)) or described.get(a)
                )
                if a.is_real
                else _plain(rng, a, ours.graph)
                for a, b in zip(ours.inputs, theirs.inputs, strict=True)
            ]
            for i, (name, tensor) in enumerate(zip(ours.input_names, ours.inputs, strict=True)):
                # Random numbers are no attention mask: they turn its minus infinity into plus.
                if "mask" in name.lower() and tensor.type != TensorType.STRING:
                    values[i] = np.ones_like(values[i])
            yield Sample(number, values)


def held_range(*inputs: tuple[Tensor, Subgraph]) -> Range | None:
    """What every quantized form of these inputs can hold, if they have any."""
    near = [tensor for tensor, _ in inputs]
    near += [op.outputs[0] for t, graph in inputs for op in graph.consumers(t) if is_conversion(op)]
    ranges = [real_range(t.type, t.quantization) for t in near if t.quantization and t.quantized]
    return (max(low for low, _ in ranges), min(high for _, high in ranges)) if ranges else None


def _real(rng: np.random.Generator, tensors: tuple[Tensor, Tensor], span: Range | None) -> Array:
    low, high = span or (-1.0, 1.0)
    value = np.array(low + (high - low) * rng.random(tensors[0].shape), np.float32)
    # Both models should see the same numbers, so pick ones that each can hold.
    for tensor in reversed(tensors):
        value = to_real(tensor, to_stored(tensor, value)) if tensor.is_real else value
    return value


def described_ranges(model: Model) -> dict[Tensor, Range]:
    """What TFLITE_METADATA says that the float inputs stay within."""
    return {
        tensor: span
        for tensor, table in described_tensors(model).items()
        if tensor in model.inputs and not tensor.quantized and (span := _described_range(table))
    }


def _described_range(table: md.TensorMetadata) -> Range | None:
    if (stats := table.stats) and stats.min and stats.max:
        return min(stats.min), max(stats.max)
    if properties(table, md.ImageProperties) and (unit := normalization(table)):
        return -max(unit.mean) / min(unit.std), (255 - min(unit.mean)) / min(unit.std)
    return None


def _plain(rng: np.random.Generator, tensor: Tensor, graph: Subgraph) -> Array:
    """Values that are valid as whatever the tensor is used for: a row, a size, a divisor."""
    if tensor.type == TensorType.STRING:
        return np.array(rng.choice([b"one", b"two words", b"a few more words"], tensor.shape))
    low, high = (0, 2) if tensor.type == TensorType.BOOL else (1, 4)
    for op in _indexed_by(tensor, graph):
        if limit := op_def(op).index_limit:
            low, high = 0, limit(op)
        else:
            low, high = 1, 2
            break
    return np.array(rng.integers(low, high, tensor.shape), row(tensor.type).dtype)


def _indexed_by(tensor: Tensor, graph: Subgraph) -> Iterator[Operator]:
    """The operators that take a tensor as an index, also once it is reshaped or cast."""
    holders = {tensor}
    for op in graph.operators:
        if holders.isdisjoint(op.inputs):
            continue
        if not holders.isdisjoint(operands.inputs(op, Role.INDEX)):
            yield op
        elif op_def(op).reshapes or is_conversion(op):
            holders.update(op.outputs)
