"""Rounding each weight to its nearest step, without samples."""

from __future__ import annotations

import numpy as np

from tflite_types import parallel
from tflite_types.dtypes.affine import Affine, axis_grid, block_peaks, peaks
from tflite_types.dtypes.quantization import Quantization, largest_step, symmetric_scales
from tflite_types.dtypes.table import TensorType, row
from tflite_types.dtypes.values import Values
from tflite_types.errors import Refusal
from tflite_types.format.table import Array
from tflite_types.graph.operator import Operator
from tflite_types.ops.patterns.decoding import Decoding
from tflite_types.rewriting.quantizers.base import QuantizedWeight, WeightFormat

_CLIPS = (1.0, 0.86, 0.72, 0.6)
"""For rows of int4."""

_LEAST_SEARCHED = 1 << 17
"""In elements. The search helps the large matrices of transformers. On convolutions it does not,
and it cost a small dense autoencoder 5 dB."""

_INT4_ENDS = 7.49, 8.49
"""The steps at which a block's highest or its lowest weight goes. Both still round into range."""

_SAMPLED = 4096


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
            return _in_blocks(weight, layout, float(largest.max()))
        scales, least = symmetric_scales(largest, layout.type), layout.least_scale
        large_matrix = len(stored.shape) == 2 and stored.size >= _LEAST_SEARCHED
        if searched := layout.type == TensorType.INT4 and large_matrix and axis == 0:
            scales = _searched(real, scales)
        scales = np.maximum(scales, least if np.size(least) == len(scales) else np.max(least))
        low, high = row(layout.type).limits
        middle = (low + high + 1) // 2
        affine = Affine.of(Quantization.of(scales, middle, axis or 0), stored.shape)
        channels = 1 if layout.axis is None else stored.shape[layout.axis]
        integers = affine.quantize(real, layout.type, fits=_fits(layout.type))
        return QuantizedWeight(
            integers.map(lambda chunk: chunk.clip(-high, high)) if searched else integers,
            Quantization.of(np.broadcast_to(scales, channels), middle, layout.axis or 0),
        )


NEAREST = Nearest()


def _fits(type_: TensorType) -> bool:
    """Whether scales made from the largest magnitudes leave nothing to saturate."""
    return largest_step(type_) <= row(type_).limits[1]


def is_exact(weight: Decoding, rounded: QuantizedWeight, layout: WeightFormat) -> bool:
    """Whether its first elements lay on these steps already, as after training for them."""
    count = min(weight.stored.size, _SAMPLED)
    real = weight.real_values().read(0, count)
    errors = real - rounded.real(weight.stored.shape, layout).read(0, count)
    tolerance = 1e-3 if layout.block_size else 1e-5
    return bool(real.any() and (np.abs(errors) <= tolerance * np.abs(real)).all())


def _searched(real: Values, scales: Array) -> Array:
    """For each row, the share of its scale that loses least in int4."""
    depth = real.size // len(scales)

    def best(span: tuple[int, int]) -> Array:
        steps = real.read(span[0] * depth, span[1] * depth).reshape(-1, depth)
        steps = steps / scales[slice(*span), None]
        losses = []
        for clip in _CLIPS:
            errors = steps - np.rint(steps / clip).clip(-7, 7) * clip
            losses.append(np.einsum("ij,ij->i", errors, errors))
        return np.asarray(np.take(_CLIPS, np.argmin(losses, 0)), np.float32)

    spans = parallel.spans(0, len(scales), max(parallel.CHUNK // depth, 1))
    return np.asarray(scales * np.concatenate(list(parallel.ordered_map(best, spans))))


def _in_blocks(weight: Decoding, layout: WeightFormat, largest: float) -> QuantizedWeight | Refusal:
    steps = largest_step(layout.type)
    if largest / steps > np.finfo(np.float16).max:
        reason = f"{weight.stored.name!r} holds {largest:.9g}, whose block scale overflows float16"
        return Refusal("overflow", reason)
    plain = _blocks_ending_at(weight, layout, steps, steps)
    if layout.type != TensorType.INT4 or is_exact(weight, plain, layout):
        return plain
    return _blocks_ending_at(weight, layout, *_INT4_ENDS)


def _blocks_ending_at(
    weight: Decoding, layout: WeightFormat, up: float, down: float
) -> QuantizedWeight:
    def to_scales(magnitudes: Array) -> Array:
        exact = magnitudes / np.float32(up)
        scales = exact.astype(np.float16)
        # Among the subnormals rounding is coarse: round those up, so no block clips or has scale 0.
        scales.view(np.uint16)[...] += exact < np.finfo(np.float16).tiny
        return scales

    real = weight.real_values().keeping_last_chunk()
    scales = block_peaks(real, layout.block_size, up / down).map(to_scales).remembered()
    affine = Affine(layout.grid(weight.stored.shape), scales, None)
    return QuantizedWeight(
        affine.quantize(real, layout.type, fits=_fits(layout.type)), None, scales
    )
