"""Element and tensor types in IR (MLIR) spelling: parsing, printing and derived types."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from tflite_types.dtypes.float_text import format_float, parse_float
from tflite_types.dtypes.quantization import Quantization
from tflite_types.dtypes.table import TABLE, TensorType, row
from tflite_types.errors import UsageError, suggest

_ACCUMULATES_IN = {"f16": "f32", "bf16": "f32", "i8": "i32", "i16": "i32"}

_TF_QUANTIZED = {
    "qint8": TensorType.INT8,
    "qint16": TensorType.INT16,
    "qint32": TensorType.INT32,
    "quint8": TensorType.UINT8,
    "quint16": TensorType.UINT16,
}

_NAMES = {
    name.lower(): entry.type
    for entry in TABLE.values()
    for name in (entry.type.name, entry.ir, entry.numpy, entry.token, *entry.aliases)
    if name
}

_MOST_AXES = 64

_NUMBER = r"(?:0x[0-9a-f]{1,16}|[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?)"
_INTEGER = r"[-+]?\d{1,18}"
_PAIR = rf"({_NUMBER})(?::({_INTEGER}))?"
_UNIFORM = (
    rf"!quant\.uniform<(?P<storage>[a-z]+\d+)(?:<(?P<low>{_INTEGER}):(?P<high>{_INTEGER})>)?"
    r":(?P<expressed>\w+)(?::(?P<axis>\d{1,9}),\{(?P<pairs>[^{}]+)\}|,(?P<pair>[^{},]+)"
    r"|:\{(?P<sizes>\d{1,9}:\d{1,18}(?:,\d{1,9}:\d{1,18})*)\},(?P<blocks>\{[^<>]+\}))>"
)
_CALIBRATED = rf"!quant\.calibrated<(\w+)<({_NUMBER}):({_NUMBER})>>"
_TENSOR = r"tensor<(\*x|(?:(?:\?|\d{1,18})x)*)(.+)>"


@dataclass(frozen=True, repr=False)
class ElementType:
    """The type of one element. Get one from `element_type`."""

    tensor_type: TensorType
    ir_type: str
    quantization: Quantization | None = field(default=None, compare=False)
    block_sizes: Mapping[int, int] | None = field(default=None, compare=False)
    """For a sub-channel type, by axis. `quantization` then has one scale for each block, flat."""

    @property
    def bits(self) -> int | None:
        """The stored width; None for strings and handles."""
        return row(self.tensor_type).bits

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy or ml_dtypes type of the stored values."""
        return row(self.tensor_type).dtype

    @property
    def storage_type(self) -> ElementType:
        """The integer type that stores a quantized type; any other type is its own."""
        quantized = self.ir_type.startswith(("!quant.", "!tf_type.q"))
        return _plain(self.tensor_type) if quantized else self

    @property
    def accumulation_type(self) -> ElementType:
        """The type in which sums of this one are accumulated."""
        wider = _ACCUMULATES_IN.get(self.ir_type)
        return element_type(wider) if wider else self

    def __str__(self) -> str:
        return self.ir_type

    def __repr__(self) -> str:
        return f"element_type({self.ir_type!r})"


@dataclass(frozen=True, repr=False)
class ShapedType:
    """A `tensor<...>`. A dynamic dimension is -1, and an unranked shape None."""

    shape: tuple[int, ...] | None
    element: ElementType

    def with_element(self, element: TypeSpec) -> ShapedType:
        """The same shape with another element type, in any form that `element_type` takes."""
        return ShapedType(self.shape, element_type(element))

    def __str__(self) -> str:
        dims = ["*"] if self.shape is None else ["?" if n < 0 else str(n) for n in self.shape]
        return f"tensor<{'x'.join([*dims, self.element.ir_type])}>"

    def __repr__(self) -> str:
        return f"shaped_type({str(self)!r})"


TypeSpec = ElementType | ShapedType | TensorType | str | int | np.dtype[Any] | type
"""Any way to name a type that `element_type` takes."""


def element_type(spec: TypeSpec) -> ElementType:
    """The element type meant by a name, an IR type, a TensorType or its code, or a NumPy type."""
    if isinstance(spec, ElementType):
        return spec
    if isinstance(spec, ShapedType):
        return spec.element
    if isinstance(spec, str):
        text = _squeeze(spec)
        return shaped_type(text).element if text.startswith("tensor<") else _parse(text)
    if isinstance(spec, int | np.integer) and not isinstance(spec, bool):
        if int(spec) not in TABLE:
            raise UsageError(f"{spec} is not a TensorType code; those run to {len(TABLE) - 1}")
        return _plain(TensorType(int(spec)))
    if not isinstance(spec, np.dtype | type):
        raise UsageError(f"{spec!r} is not a type")
    dtype = np.dtype(spec)
    if dtype.kind in "SUT":
        return _plain(TensorType.STRING)
    if dtype.name not in _NAMES:
        raise UsageError(f"the NumPy type {dtype.name} has no TensorType")
    return _plain(_NAMES[dtype.name])


def shaped_type(text: str) -> ShapedType:
    """Parse a ranked, dynamic or unranked `tensor<...>`."""
    match = re.fullmatch(_TENSOR, _squeeze(text))
    if not match:
        raise UsageError(f"{text!r} is not a tensor type such as tensor<?x12xf32>")
    dims = match[1].split("x")[:-1]
    shape = None if dims == ["*"] else tuple(-1 if n == "?" else int(n) for n in dims)
    return ShapedType(shape, _parse(match[2]))


def stored_type(type_: TensorType, quantization: Quantization | None) -> ElementType:
    """The element type of a tensor with this type and these parameters."""
    if quantization is None or not row(type_).is_integer:
        return _plain(type_)
    scales = quantization.scale.tolist()
    zero_points = quantization.zero_points().tolist()
    axis = quantization.axis if quantization.per_axis else None
    parameters = _by_axis(axis, list(zip(scales, zero_points, strict=True)))
    return ElementType(type_, _uniform(type_, None, "f32", parameters), quantization)


def block_type(
    type_: TensorType, quantization: Quantization, sizes: Mapping[int, int], counts: Sequence[int]
) -> ElementType:
    """A sub-channel type, with so many blocks along each axis. An axis of one is left out."""
    sizes = {axis: size for axis, size in sizes.items() if counts[axis] > 1} or sizes
    pairs = zip(quantization.scale.tolist(), quantization.zero_points().tolist(), strict=True)
    text = _uniform(type_, None, "f32", _by_block(sizes, counts, list(pairs)))
    return ElementType(type_, text, quantization, sizes)


def _squeeze(text: str) -> str:
    return "".join(text.split()).lower()


def _plain(type_: TensorType) -> ElementType:
    return ElementType(type_, row(type_).ir)


_Pairs = Sequence[tuple[float, int]]
"""Scales, each with its zero point."""


def _uniform(
    storage: TensorType, limits: tuple[int, int] | None, expressed: str, parameters: str
) -> str:
    entry = row(storage)
    head = entry.ir.replace("ui", "u")
    if limits and limits != entry.limits:
        head += f"<{limits[0]}:{limits[1]}>"
    return f"!quant.uniform<{head}:{expressed}{parameters}>"


def _spelled(pairs: _Pairs) -> list[str]:
    return [format_float(scale) + (f":{zero}" if zero else "") for scale, zero in pairs]


def _by_axis(axis: int | None, pairs: _Pairs) -> str:
    text = ",".join(_spelled(pairs))
    return f", {text}" if axis is None else f":{axis}, {{{text}}}"


def _by_block(sizes: Mapping[int, int], counts: Sequence[int], pairs: _Pairs) -> str:
    listed = ", ".join(f"{axis}:{size}" for axis, size in sizes.items())
    return f":{{{listed}}}, {_nested(_spelled(pairs), counts, ', ')}"


def _nested(items: list[str], counts: Sequence[int], comma: str) -> str:
    for count in reversed(counts):
        items = [f"{{{comma.join(items[i : i + count])}}}" for i in range(0, len(items), count)]
    return comma.join(items)


def _block_counts(nested: str) -> list[int]:
    """The shape of scales in nested braces. Raises UsageError if they are ragged."""
    skeleton = re.sub(r"[^{},]+", "x", nested)
    rank = min(len(skeleton) - len(skeleton.lstrip("{")), _MOST_AXES)
    totals = [skeleton.partition("}" * depth)[0].count("x") for depth in range(1, rank + 1)]
    counts = [outer // max(inner, 1) for inner, outer in pairwise([1, *totals])][::-1]
    if 0 in counts or _nested(["x"] * totals[-1], counts, ",") != skeleton:
        raise UsageError("the scales of a sub-channel type are nested lists of equal lengths")
    return counts


def _parse(text: str) -> ElementType:
    text = re.sub(r"^!tf\.", "!tf_type.", text)
    if text in _NAMES:
        return _plain(_NAMES[text])
    if (name := text.removeprefix("!tf_type.")) in _TF_QUANTIZED:
        return ElementType(_TF_QUANTIZED[name], f"!tf_type.{name}")
    if text.startswith("si") and text[1:] in _NAMES and row(_NAMES[text[1:]]).kind == "int":
        return ElementType(_NAMES[text[1:]], text)
    if match := re.fullmatch(r"(!tf_type\.(?:resource|variant))<tensor<.+>>", text):
        return ElementType(_NAMES[match[1]], text)
    if match := re.fullmatch(_UNIFORM, text):
        return _parse_uniform(match)
    if match := re.fullmatch(_CALIBRATED, text):
        expressed, low, high = _expressed(match[1]), parse_float(match[2]), parse_float(match[3])
        if not low < high:
            raise UsageError(f"{text}: the minimum must be below the maximum")
        range_ = f"{format_float(low)}:{format_float(high)}"
        return ElementType(expressed, f"!quant.calibrated<{row(expressed).ir}<{range_}>>")
    if text.startswith("!quant."):
        raise UsageError(
            f"cannot read {text!r}. Expected a form such as !quant.uniform<i8:f32, 0.5:-3>, "
            "!quant.uniform<i8<-127:127>:f32:0, {0.5,0.25}>, "
            "!quant.uniform<i4:f32:{0:1, 1:32}, {{0.5, 0.25}, {1.0, 2.0}}> or "
            "!quant.calibrated<f32<-1.0:1.0>>"
        )
    if re.fullmatch(r"(?:[su]?i|u?int|f|float)\d+|index|tf32|f[468]e\w+|complex<.*>", text):
        raise UsageError(f"{text} has no TensorType. `tflite-types types` lists the types that do")
    raise UsageError(f"unknown type {text!r}.{suggest(text, _NAMES)}")


def _expressed(name: str) -> TensorType:
    type_ = _parse(name).tensor_type
    if row(type_).kind != "float":
        raise UsageError(f"a quantized type expresses a float type, not {name}")
    return type_


def _parse_uniform(match: re.Match[str]) -> ElementType:
    storage = _parse(re.sub(r"^u(?=\d)", "ui", match["storage"])).tensor_type
    if not row(storage).is_integer:
        raise UsageError(f"a quantized type is stored as an integer, not {match['storage']}")
    low, high = row(storage).limits
    limits = (int(match["low"]), int(match["high"])) if match["low"] else None
    if limits and not low <= limits[0] < limits[1] <= high:
        raise UsageError(f"{limits[0]}:{limits[1]} is not a range within {match['storage']}")
    pairs = []
    for item in re.sub("[{}]", "", match["pairs"] or match["pair"] or match["blocks"]).split(","):
        pair = re.fullmatch(_PAIR, item)
        if not pair or not 0 < parse_float(pair[1]) < float("inf"):
            raise UsageError(f"{item!r} is not a positive scale with an optional :zero_point")
        pairs.append((parse_float(pair[1]), int(pair[2] or 0)))
    axis = None if match["axis"] is None else int(match["axis"])
    sizes, parameters = (
        _parse_blocks(match, pairs) if match["sizes"] else (None, _by_axis(axis, pairs))
    )
    text = _uniform(storage, limits, row(_expressed(match["expressed"])).ir, parameters)
    scales, zero_points = zip(*pairs, strict=True)
    with np.errstate(over="ignore"):
        return ElementType(storage, text, Quantization.of(scales, zero_points, axis or 0), sizes)


def _parse_blocks(match: re.Match[str], pairs: _Pairs) -> tuple[dict[int, int], str]:
    """The block sizes by axis, and the parameters as they are printed."""
    listed = [(int(axis), int(size)) for axis, size in re.findall(r"(\d+):(\d+)", match["sizes"])]
    sizes, counts = dict(listed), _block_counts(match["blocks"])
    blocked = {axis for axis, count in enumerate(counts) if count > 1}
    if (
        len(sizes) < len(listed)
        or 0 in sizes.values()
        or not blocked <= sizes.keys() <= {*range(len(counts))}
    ):
        raise UsageError(
            f"the block sizes {{{match['sizes']}}} do not fit scales of the shape {counts}: each "
            "axis that has several takes one size above 0"
        )
    return sizes, _by_block(sizes, counts, pairs)
