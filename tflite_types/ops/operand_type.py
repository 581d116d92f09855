"""The type of one operand as kernels tell types apart: `f32`, `qi8`, `qi4/block`."""

from __future__ import annotations

import enum
from functools import cache

from tflite_types.dtypes.table import TABLE, TensorType, label, row
from tflite_types.format._generated.tflite import BlockwiseQuantization
from tflite_types.graph.tensor import Tensor


class Spread(enum.StrEnum):
    """How the scales of a quantized tensor vary."""

    NONE = ""
    AXIS = "axis"
    BLOCK = "block"
    """Blocks along the last axis, in the older `block_size` form."""
    TILE = "tile"
    """Blocks of any extents, in the `block_shape` form."""
    MULTI = "multi"


_SPREAD_WORDS = {
    Spread.AXIS: "per-axis",
    Spread.BLOCK: "blockwise",
    Spread.TILE: "blockwise (block_shape)",
    Spread.MULTI: "multi-axis",
}
_BY_TOKEN = {entry.token: entry.type for entry in TABLE.values()}


class OperandType:
    """Get one from `plain`, `quantized` or `type_of`. Equal types are the same object."""

    __slots__ = ("quantized", "spread", "type")

    def __init__(self, type_: TensorType, is_quantized: bool, spread: Spread) -> None:
        self.type, self.quantized, self.spread = type_, is_quantized, spread

    def __repr__(self) -> str:
        token = row(self.type).token
        if not self.quantized:
            return token
        return f"q{token}/{self.spread}" if self.spread else f"q{token}"

    @staticmethod
    def parse(text: str) -> OperandType:
        """The inverse of `repr`."""
        token, _, spread = text.partition("/")
        if token.startswith("q"):
            return quantized(_BY_TOKEN[token[1:]], Spread(spread))
        return plain(_BY_TOKEN[token])

    @property
    def words(self) -> str:
        name = label(self.type) if self.type in TABLE else self.type.name
        return f"{_SPREAD_WORDS[self.spread]} {name}" if self.spread else name


@cache
def plain(type_: TensorType) -> OperandType:
    return OperandType(type_, False, Spread.NONE)


def quantized(type_: TensorType, spread: Spread = Spread.NONE) -> OperandType:
    """The quantized form of an integer type. Any other type has only its plain form."""
    return _quantized(type_, spread)


@cache
def _quantized(type_: TensorType, spread: Spread) -> OperandType:
    return OperandType(type_, True, spread) if row(type_).is_integer else plain(type_)


def type_of(tensor: Tensor) -> OperandType:
    if tensor.blocks is not None:
        table = tensor.blocks.table
        if not isinstance(table, BlockwiseQuantization):
            return _quantized(tensor.type, Spread.MULTI)
        return _quantized(tensor.type, Spread.TILE if table.block_shape else Spread.BLOCK)
    if tensor.quantization is None:
        return plain(tensor.type)
    return _quantized(tensor.type, Spread.AXIS if tensor.quantization.per_axis else Spread.NONE)


F32 = plain(TensorType.FLOAT32)
I32 = plain(TensorType.INT32)
I64 = plain(TensorType.INT64)
QI8 = quantized(TensorType.INT8)
QUI8 = quantized(TensorType.UINT8)
QI16 = quantized(TensorType.INT16)
