"""How a model's input holds a picture: the order of its axes, and its range of values."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tflite_types.advice import spell
from tflite_types.dtypes.quantization import real_range
from tflite_types.dtypes.table import TensorType
from tflite_types.errors import UsageError
from tflite_types.format._generated import metadata as md
from tflite_types.format.table import Array
from tflite_types.graph.tensor import Tensor
from tflite_types.metadata.description import normalization, properties
from tflite_types.text import short

MODES = {1: "L", 3: "RGB", 4: "RGBA"}
"""Pillow's names, by the number of channels."""

_ROUNDING = 0.02
"""Pixel ranges that differ by less than this share mean the same."""


class Scaling(NamedTuple):
    """The real values of pixels 0 and 255: one of each, or one per channel."""

    black: Array
    white: Array

    @classmethod
    def normalizing(cls, mean: Any, deviation: Any) -> Scaling:
        return cls(*((pixel - np.array(mean, float)) / deviation for pixel in (0, 255)))

    @classmethod
    def parse(cls, pixels: Any) -> Scaling:
        if isinstance(pixels, str) and pixels.lower() == "imagenet":
            mean, deviation = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]) * 255
            return cls.normalizing(mean, deviation)
        try:
            low, high = map(float, pixels.split(":") if isinstance(pixels, str) else pixels)
        except (TypeError, ValueError):
            low = high = math.nan
        if low == high or not math.isfinite(high - low):
            forms = spell(
                'pixels is a range such as (-1, 1), or "imagenet"',
                "--pixels takes MIN:MAX, such as -1:1, or imagenet",
            )
            raise UsageError(f"{forms}; got {pixels!r}")
        return cls(np.array([low]), np.array([high]))

    @property
    def span(self) -> tuple[float, float]:
        """The lowest and the highest value of any pixel."""
        ends = np.append(self.black, self.white)
        return float(ends.min()), float(ends.max())

    def agrees_with(self, black: Any, white: Any) -> bool:
        """Whether other values for black and white are the same, but for rounding."""
        sizes = {np.size(end) for end in (*self, black, white)} - {1}
        return len(sizes) < 2 and all(
            (abs(ours - theirs) <= _ROUNDING * abs(self.white - self.black)).all()
            for ours, theirs in zip(self, (black, white), strict=True)
        )

    def __str__(self) -> str:
        by_colour = " (by colour)" if np.ptp(self.black) or np.ptp(self.white) else ""
        return f"{self.black.min():.3g}..{self.white.max():.3g}{by_colour}"

    def apply(self, pixels: Array, tensor: Tensor) -> Array:
        """Turn pixels, which are laid out as the tensor is, into the values that it takes."""
        shape = [1] * pixels.ndim
        if (channels := max(self.black.size, self.white.size)) > 1:
            layout = ImageLayout.of(tensor)
            if layout is None or layout.channels != channels:
                raise UsageError(
                    f"the pixel range is for {channels} colours, which input "
                    f"{short(tensor.name)!r} does not have. Give one range: {_example('0', '1')}."
                )
            shape[layout.channel_axis] = -1
        black, white = self.black.reshape(shape), self.white.reshape(shape)
        values: Array = black + pixels * ((white - black) / 255)
        return values if tensor.is_real else np.rint(values)


def _example(low: str, high: str) -> str:
    return spell(f"Images(DATA, pixels=({low}, {high}))", f"--pixels {low}:{high}")


def described_scaling(tensor: Tensor, table: md.TensorMetadata | None, where: Path) -> Scaling:
    """Read the pixel range from the metadata, or raise a UsageError that asks for it."""
    if scaling := stated_scaling(tensor, table):
        return scaling
    hint = ""
    if tensor.quantized and tensor.quantization:
        low, high = real_range(tensor.type, tensor.quantization)
        hint = f" The input's quantization holds real values within {low:.3g}..{high:.3g}."
    others = spell('(-1, 1), (0, 255) or "imagenet"', "-1:1, 0:255 or imagenet")
    raise UsageError(
        f"{where}: the model does not say what values input {short(tensor.name)!r} takes for "
        f"pixels 0 to 255. Give the range that it was trained with: {_example('0', '1')}, "
        f"or {others}.{hint}"
    )


def stated_scaling(tensor: Tensor, table: md.TensorMetadata | None) -> Scaling | None:
    """What the metadata says of an input's pixels, if that makes sense."""
    if not (table and (scaling := _stated(tensor, table))):
        return None
    if len({scaling.black.size, scaling.white.size} - {1}) > 1:
        return None
    span = scaling.white - scaling.black
    return scaling if np.isfinite(span).all() and span.all() else None


def _stated(tensor: Tensor, table: md.TensorMetadata) -> Scaling | None:
    def real(stored: Any) -> Array:
        if not (tensor.quantized and tensor.quantization):
            return np.array(stored, float)
        scale, zero_point = tensor.quantization.first
        return np.asarray((np.array(stored, float) - zero_point) * scale)

    # The libraries that read the metadata give a uint8 input the pixels as they are.
    image = properties(table, md.ImageProperties)
    if image and tensor.type == TensorType.UINT8:
        return Scaling(real([0]), real([255]))
    if unit := normalization(table):
        return Scaling.normalizing(unit.mean, unit.std)
    if table.stats and table.stats.min and table.stats.max:
        return Scaling(real(table.stats.min), real(table.stats.max))
    return None


class ImageLayout(NamedTuple):
    """How an input holds one picture. A size of -1 means that any size fits."""

    height: int
    width: int
    channels: int
    order: str
    """"HWC", "CHW" or "HW"."""
    batched: bool

    @classmethod
    def of(cls, tensor: Tensor) -> ImageLayout | None:
        sizes = tensor_sizes(tensor)
        if tensor.type == TensorType.STRING or 0 in sizes:
            return None
        for order in {4: ("NHWC", "NCHW"), 3: ("HWC", "NHW", "CHW")}.get(len(sizes), ()):
            size = {"C": 1} | dict(zip(order, sizes, strict=True))
            one_picture = order != "NHW" or size["N"] in (-1, 1)
            if size["C"] in MODES and one_picture and 1 not in (size["H"], size["W"]):
                return cls(size["H"], size["W"], size["C"], order.lstrip("N"), order[0] == "N")
        return None

    @property
    def channel_axis(self) -> int:
        return self.order.index("C") - len(self.order)

    def arranged(self, pixels: Array) -> Array:
        """A picture of height x width x channels, in this layout's order."""
        if self.order == "HW":
            return pixels[..., 0]
        return pixels.transpose(2, 0, 1) if self.order == "CHW" else pixels


def tensor_sizes(tensor: Tensor) -> list[int]:
    """The stored sizes, with -1 where a size is open and the stored one only a placeholder."""
    if len(tensor.shape_signature) != len(tensor.shape):
        return list(tensor.shape)
    pairs = zip(tensor.shape, tensor.shape_signature, strict=True)
    return [-1 if declared < 0 and stored <= 1 else stored for stored, declared in pairs]
