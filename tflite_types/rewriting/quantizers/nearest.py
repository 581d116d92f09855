"""Rounding each weight to its nearest step, with scales that just hold the largest."""

from __future__ import annotations

import numpy as np

from tflite_types.dtypes.affine import Affine, axis_grid, block_grid, block_peaks, peaks
from tflite_types.dtypes.quantization import Quantization, largest_step, symmetric_scales
from tflite_types.dtypes.table import TensorType, row
from tflite_types.dtypes.values import Values
from tflite_types.errors import Refusal
from tflite_types.format.table import Array
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.decoding import Decoding
from tflite_types.rewriting.quantizers.base import QuantizedWeight, WeightFormat


class Nearest:
    """It needs no samples, and reads the weights once now and once when they are written."""

    def quantize(
        self, op: Operator, weight: Decoding, layout: WeightFormat
    ) -> QuantizedWeight | Refusal:
        stored, real = weight.stored, weight.real_values()
        axis = None if layout.uniform else layout.axis
        largest = peaks(real, axis_grid(stored.shape, axis))
        if not np.isfinite(largest).all():
            reason = f"{stored.name!r} holds NaN or infinity, which no integer can stand for"
            return Refusal("overflow", reason)
        if layout.block_size:
            return _in_blocks(stored, real, layout, float(largest.max()))
        scales, least = symmetric_scales(largest, layout.type), layout.least_scale
        scales = np.maximum(scales, least if np.size(least) == len(scales) else np.max(least))
        low, high = row(layout.type).limits
        middle = (low + high + 1) // 2
        affine = Affine.of(Quantization.of(scales, middle, axis or 0), stored.shape)
        channels = 1 if layout.axis is None else stored.shape[layout.axis]
        return QuantizedWeight(
            affine.quantize(real, layout.type, fits=_fits(layout.type)),
            Quantization.of(np.broadcast_to(scales, channels), middle, layout.axis or 0),
        )


NEAREST = Nearest()


def _fits(type_: TensorType) -> bool:
    """Whether scales made from the largest magnitudes leave nothing to saturate."""
    return largest_step(type_) <= row(type_).limits[1]


def _in_blocks(
    stored: Tensor, real: Values, layout: WeightFormat, largest: float
) -> QuantizedWeight | Refusal:
    steps = np.float32(largest_step(layout.type))
    if largest / steps > np.finfo(np.float16).max:
        reason = f"{stored.name!r} holds {largest:.9g}, whose block scale overflows float16"
        return Refusal("overflow", reason)

    def to_scales(magnitudes: Array) -> Array:
        exact = magnitudes / steps
        scales = exact.astype(np.float16)
        # Among the subnormals rounding is coarse: round those up, so no block clips or has scale 0.
        scales.view(np.uint16)[...] += exact < np.finfo(np.float16).tiny
        return scales

    scales = block_peaks(real, layout.block_size).map(to_scales).remembered()
    grid = block_grid(stored.shape, (*[1] * (len(stored.shape) - 1), layout.block_size))
    integers = Affine(grid, scales, None).quantize(real, layout.type, fits=_fits(layout.type))
    return QuantizedWeight(integers, None, scales)
