"""What a model tells of the values that it expects: by its metadata, its scales and its weights."""

from __future__ import annotations

from tflite_types.dtypes.quantization import real_range
from tflite_types.format._generated import metadata as md
from tflite_types.graph.model import Model
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.metadata.description import described_tensors, normalization, properties
from tflite_types.ops.definition import Range
from tflite_types.ops.patterns.decoding import is_conversion

_BYTE_GAIN, _UNIT_GAIN = 0.3, 0.05
"""A model for pixels up to 255 has an input gain under the first, and one for pixels up to 1 has
one over the second. Those that were measured have 0.009 to 0.02, and 0.6 to 2.8."""


def held_range(*inputs: tuple[Tensor, Subgraph]) -> Range | None:
    """What every quantized form of these inputs can hold, if they have any."""
    near = [tensor for tensor, _ in inputs]
    near += [op.outputs[0] for t, graph in inputs for op in graph.consumers(t) if is_conversion(op)]
    ranges = [real_range(t.type, t.quantization) for t in near if t.quantization and t.quantized]
    return (max(low for low, _ in ranges), min(high for _, high in ranges)) if ranges else None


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


def likely_pixels(gain: float | None) -> list[Range]:
    """The usual values for black and white that suit a model with this input gain."""
    small: list[Range] = [(-1, 1), (0, 1)] if gain is None or gain > _UNIT_GAIN else []
    return small + [(0, 255)] * (gain is None or gain < _BYTE_GAIN)
