"""Quantizing and dequantizing lazily, whichever way the scales are spread over a tensor."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tflite_types import parallel
from tflite_types.dtypes.quantization import Quantization
from tflite_types.dtypes.table import TensorType, row
from tflite_types.dtypes.values import Values
from tflite_types.errors import ModelError
from tflite_types.format.table import Array


class _Box(NamedTuple):
    """A flat range of elements that is a whole sub-array, and the parameters that cover it."""

    start: int
    stop: int
    shape: tuple[int, ...]
    first_parameter: int
    parameter_shape: tuple[int, ...]

    @property
    def parameters(self) -> tuple[int, int]:
        return self.first_parameter, self.first_parameter + math.prod(self.parameter_shape)


class Grid(NamedTuple):
    """A reshaping of a tensor against which its parameters broadcast."""

    shape: tuple[int, ...]
    parameter_shape: tuple[int, ...]

    def boxes(self, start: int, stop: int) -> Iterator[_Box]:
        while start < stop:
            # Descend to the outermost axis along which whole slices fit, from `start` on.
            axis, stride, first, rest = -1, math.prod(self.shape), 0, start
            while axis < 0 or rest or stride > stop - start:
                axis += 1
                stride //= self.shape[axis]
                index, rest = divmod(rest, stride)
                first = first * self.parameter_shape[axis] + index % self.parameter_shape[axis]
            count = min((stop - start) // stride, self.shape[axis] - index)
            inner = self.parameter_shape[axis + 1 :]
            yield _Box(
                start,
                start + count * stride,
                (count, *self.shape[axis + 1 :]),
                first * math.prod(inner),
                (min(count, self.parameter_shape[axis]), *inner),
            )
            start += count * stride


@lru_cache(maxsize=1024)
def block_grid(shape: tuple[int, ...], block: tuple[int, ...]) -> Grid:
    """The grid for one parameter per block of the given extents."""
    if len(block) != len(shape) or any(b <= 0 or n % b for n, b in zip(shape, block, strict=True)):
        raise ModelError(f"blocks of {list(block)} do not tile the shape {list(shape)}")
    sizes, varies = [1], [False]
    for length, extent in zip(shape, block, strict=True):
        for size, vary in ((length // extent, True), (extent, False)):
            if size == 1:
                continue
            if varies[-1] == vary or sizes[-1] == 1:
                sizes[-1], varies[-1] = sizes[-1] * size, vary
            else:
                sizes.append(size)
                varies.append(vary)
    return Grid(tuple(sizes), tuple(n if v else 1 for n, v in zip(sizes, varies, strict=True)))


def axis_grid(shape: tuple[int, ...], axis: int | None) -> Grid:
    """The grid for one parameter per slice along `axis`, or for a single one."""
    return block_grid(shape, tuple(1 if i == axis else max(n, 1) for i, n in enumerate(shape)))


class Affine(NamedTuple):
    """Scales and zero points laid over a tensor."""

    grid: Grid
    scale: Values
    zero_point: Values | None

    @classmethod
    def of(cls, quantization: Quantization, shape: tuple[int, ...]) -> Affine:
        axis, count = None, len(quantization.scale)
        if quantization.per_axis:
            # Old converters gave rank-1 biases the axis of their weights.
            axis = 0 if len(shape) == 1 else quantization.axis
            if not 0 <= axis < len(shape) or shape[axis] != count:
                raise ModelError(f"its {count} scales do not fit axis {axis} of {list(shape)}")
        zero_points = quantization.zero_points()
        return cls(
            axis_grid(shape, axis),
            Values.of(quantization.scale),
            Values.of(zero_points) if zero_points.any() else None,
        )

    def _apply(self, values: Values, step: Callable[[Array, Array, Array | None], Array]) -> Values:
        def read(start: int, stop: int) -> Array:
            chunk, pieces = values.read(start, stop), []
            with np.errstate(all="ignore"):
                if self.scale.size == 1:
                    zero = self.zero_point.all() if self.zero_point else None
                    return step(chunk, self.scale.all(), zero)
                for box in self.grid.boxes(start, stop):
                    scale = self.scale.read(*box.parameters).reshape(box.parameter_shape)
                    zero = None
                    if self.zero_point:
                        zero = self.zero_point.read(*box.parameters).reshape(box.parameter_shape)
                    piece = chunk[box.start - start : box.stop - start].reshape(box.shape)
                    pieces.append(step(piece, scale, zero).reshape(-1))
                pieces = pieces or [step(chunk, np.ones(1, np.float32), None)]
            return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

        return Values(values.size, read)

    def dequantize(self, stored: Values, dtype: type = np.float32) -> Values:
        def step(piece: Array, scale: Array, zero: Array | None) -> Array:
            real: Array = piece.astype(np.float64 if piece.itemsize > 2 else dtype)
            if zero is not None:
                real -= zero.astype(real.dtype)
            real *= scale.astype(real.dtype, copy=False)
            return real.astype(dtype, copy=False)

        return self._apply(stored, step)

    def quantize(self, real: Values, type_: TensorType, *, fits: bool = False) -> Values:
        """Round to nearest even and saturate. `fits` promises that nothing needs saturating."""
        entry = row(type_)
        assert entry.bits
        low, high = entry.limits[0], min(entry.limits[1], 2**63 - 1024)
        dtype = np.dtype(f"{entry.kind}{max(entry.bits, 8)}")
        wide = np.float64 if entry.bits > 16 else np.float32

        def step(piece: Array, scale: Array, zero: Array | None) -> Array:
            steps: Array = piece / scale.astype(wide, copy=False)
            np.rint(steps, out=steps)
            if zero is not None:
                steps += zero.astype(steps.dtype)
            return (steps if fits else steps.clip(low, high, out=steps)).astype(dtype)

        return self._apply(real, step)


def peaks(values: Values, grid: Grid) -> Array:
    """The largest magnitude under each parameter of the grid; NaN if there is a NaN."""

    def visit(chunk: Array, start: int) -> list[tuple[tuple[int, int], Array]]:
        found = []
        for box in grid.boxes(start, start + len(chunk)):
            piece = chunk[box.start - start : box.stop - start].reshape(box.shape)
            axes = tuple(i for i, n in enumerate(box.parameter_shape) if n == 1)
            found.append((box.parameters, np.abs(piece).max(axes).reshape(-1)))
        return found

    result = np.zeros(math.prod(grid.parameter_shape), np.float32)
    for found in values.scan(visit):
        for (first, last), peak in found:
            np.maximum(result[first:last], peak, out=result[first:last])
    return result


def block_peaks(values: Values, size: int, negative_share: float = 1) -> Values:
    """The largest magnitude in each run of `size` finite float32 values, computed when read.

    Negative values count for `negative_share` of theirs.
    """

    def read(start: int, stop: int) -> Array:
        largest = np.empty(stop - start, np.int32)
        for first, last in parallel.spans(start, stop, max(parallel.CHUNK // size, 1)):
            # Magnitudes order like their bits, and integers reduce with far less overhead per run.
            chunk = values.read(first * size, last * size)
            magnitudes = (chunk * np.float32(-negative_share)).view(np.int32)
            np.maximum(magnitudes, chunk.view(np.int32), out=magnitudes)
            runs = np.arange(0, len(magnitudes), size)
            np.maximum.reduceat(magnitudes, runs, out=largest[first - start : last - start])
        return largest.view(np.float32)

    return Values(values.size // size, read)
