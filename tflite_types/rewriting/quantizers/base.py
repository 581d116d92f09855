"""What a weight quantizer is asked, and what it answers."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from tflite_types.dtypes.affine import Affine, Grid, block_grid
from tflite_types.dtypes.quantization import Quantization
from tflite_types.dtypes.table import TensorType
from tflite_types.dtypes.values import Values
from tflite_types.errors import Refusal
from tflite_types.format.table import Array
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor, constant_of
from tflite_types.ops.patterns.decoding import Decoding


class WeightFormat(NamedTuple):
    """How a kernel needs symmetric integer weights laid out."""

    type: TensorType
    axis: int | None = None
    """The axis along which scales are listed, if there is more than one."""
    uniform: bool = False
    """The listed scales are all the same."""
    block_size: int = 0
    """In place of `axis`: a float16 scale for so many weights along the last axis."""
    least_scale: Array | float = 0.0
    """For all channels, or for each."""
    full_range: bool = False
    """The kernel also takes the lowest integer, which has no positive twin."""
    data: tuple[TensorType, Quantization] | None = None
    """How the layer's input is to be rounded, if it is."""

    def grid(self, shape: tuple[int, ...]) -> Grid:
        """Of its blocks."""
        return block_grid(shape, (*[1] * (len(shape) - 1), self.block_size))


class QuantizedWeight(NamedTuple):
    """Integers, with either parameters or block scales. All are computed only when read."""

    integers: Values
    quantization: Quantization | None = None
    block_scales: Values | None = None
    bias_shift: Array | None = None
    """What to add to the layer's bias, if the quantizer knows."""

    def real(self, shape: tuple[int, ...], layout: WeightFormat) -> Values:
        if self.quantization:
            return Affine.of(self.quantization, shape).dequantize(self.integers)
        assert self.block_scales
        return Affine(layout.grid(shape), self.block_scales, None).dequantize(self.integers)


class WeightQuantizer(Protocol):
    def quantize(
        self, op: Operator, weight: Decoding, layout: WeightFormat
    ) -> QuantizedWeight | Refusal:
        """The integers and scales for a weight that `op` reads."""


def shifted(bias: Decoding, shift: Array) -> Tensor:
    """A new float32 bias, in no subgraph."""
    values = (bias.real_values().all() + shift).astype(np.float32).reshape(bias.stored.shape)
    return constant_of(bias.stored.name, TensorType.FLOAT32, values)
