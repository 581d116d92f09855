"""The ways to store the weights of an operator that computes in float."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from tflite_types.dtypes.quantization import Quantization
from tflite_types.dtypes.table import TensorType, label, row
from tflite_types.ops.operand_type import OperandType, Spread, quantized, type_of
from tflite_types.ops.patterns.decoding import SCALED_ROUTE, Decoding, Route
from tflite_types.rewriting.quantizers.base import WeightFormat


class Storage(NamedTuple):
    """A stored type, how its scales are spread, and the operators that decode it."""

    type: TensorType
    route: Route = ()
    spread: Spread = Spread.NONE
    axis: int | None = None
    block_size: int = 0
    uniform: bool = False
    """One scale, repeated per channel for a kernel that reads one per channel regardless."""
    dense: bool = False
    """Its pointwise convolution becomes a dense layer, whose kernel is faster with it."""

    @property
    def operand_type(self) -> OperandType:
        return quantized(self.type, Spread.NONE if self.route == SCALED_ROUTE else self.spread)

    @property
    def contents(self) -> Storage:
        """Storages that agree in this hold the same bytes, however those are read."""
        return self._replace(route=(), dense=False)

    @property
    def clamps_apart(self) -> bool:
        """Whether its layer's activation follows as an operator. Older kernels would ignore it."""
        return self.spread is Spread.BLOCK

    @property
    def layout(self) -> WeightFormat:
        # Until lately, the dynamic-range kernels for per-axis int4 misread -8.
        return WeightFormat(
            self.type, self.axis, self.uniform, self.block_size, full_range=bool(self.block_size)
        )

    def extents(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*[1] * (len(shape) - 1), self.block_size)

    def holds(self, weight: Decoding) -> bool:
        """Whether a weight is stored like this already, or would gain nothing from it."""
        stored = weight.stored
        if stored.type != self.type or (stored.sparsity and self.type == TensorType.FLOAT32):
            return False
        if weight.dense_route != self.route:
            return False
        if stored.blocks or self.block_size:
            extents = stored.blocks.extents(stored.shape) if stored.blocks else None
            return type_of(stored) is self.operand_type and extents == self.extents(stored.shape)
        if (quantization := weight.quantization) is None:
            return not row(self.type).is_integer
        return self._has_scales(quantization, stored.shape)

    def _has_scales(self, quantization: Quantization, shape: tuple[int, ...]) -> bool:
        if not self.route and quantization.zero_point.any():
            return False
        if not quantization.per_axis:
            return self.axis is None or shape[self.axis] == 1
        equal = bool((quantization.scale == quantization.scale[0]).all())
        return quantization.axis == self.axis and (equal or not self.uniform)


FLOAT32 = Storage(TensorType.FLOAT32)


@cache
def describe(storage: Storage) -> str:
    name = label(storage.type)
    if not row(storage.type).is_integer:
        return f"{name}, decoded by {storage.route[0]}" if storage.route else name
    spread = "per-axis" if storage.spread is Spread.AXIS and not storage.uniform else "per-tensor"
    spread = f"blocks of {storage.block_size}" if storage.block_size else spread
    steps = ", ".join(map(str, storage.route))
    return f"{name}, {spread}, {f'weight-only ({steps})' if steps else 'dynamic-range'}"
