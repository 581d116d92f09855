"""The factor for each channel of an activation that leaves its readers the least rounding noise."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tflite_types.format.table import Array
from tflite_types.ops import operands
from tflite_types.ops.definition import Role
from tflite_types.ops.numerics import channels
from tflite_types.ops.numerics.matrices import Product
from tflite_types.rewriting.quantization.statistics import Observed

_LEAST_GAIN = 1.25
"""The factor by which the noise has to fall."""

_FLOOR = 1 / 8
"""A channel counts as at least this share of the median one: the samples may have missed it."""

_POWERS = ((0.25, 0.25), (0.5, 0.5), (0.5, 0), (0.75, 0), (1, 0))
"""The exponents to try, for the inverse of a channel's size and for its weights' size."""

_WEIGHT_STEPS = 127


class _Reader:
    """The noise in a layer's products."""

    def __init__(self, layer: Product, count: int) -> None:
        columns = channels.input_channels(layer)
        assert columns is not None
        weights = np.abs(layer.matrix(operands.inputs(layer.op, Role.WEIGHT)[0].values().all()))
        self.columns, self.weights = columns, weights
        squares = np.einsum("ij,ij->j", weights, weights) if len(columns) == 1 else weights**2
        self.power = np.bincount(columns.ravel(), squares.ravel(), count)

    def noise(self, factors: Array, step: float, variances: Array) -> float:
        """From rounding the activation to `step`, and from rounding the weights by row."""
        by_column = factors.astype(np.float32)[self.columns]
        weight_steps = (self.weights / by_column).max(1) / _WEIGHT_STEPS
        inputs = (variances[self.columns] * by_column**2).sum(1)
        return float(step**2 * np.sum(self.power / factors**2) + np.sum(weight_steps**2 * inputs))


def _peaks(seen: Observed) -> Array:
    assert seen.extremes
    return np.asarray(np.maximum(-seen.extremes[0], seen.extremes[1]), np.float64)


def _with_floor(sizes: Array) -> Array:
    middle = np.median(sizes[sizes > 0]) if (sizes > 0).any() else 1.0
    return np.where(sizes > 0, np.maximum(sizes, _FLOOR * middle), middle)


def best_factors(
    seen: Sequence[Observed],
    ceilings: Sequence[tuple[Observed, float]],
    layers: Sequence[Product],
    read_otherwise: bool,
    steps: int,
) -> Array | None:
    """The factors for a group of tensors that have so many `steps`. None if none gain enough."""
    shares = np.max([_peaks(each) / (each.peak or 1) for each in seen], 0)
    if len(shares) < 2 or not shares.any():
        return None
    variances = (shares / 4) ** 2
    # The fewer values there were, the further an unseen one may lie beyond them.
    room = 1 + 4 / math.sqrt(min(each.rows for each in seen))
    sizes = np.minimum(_with_floor(shares) * room, 1)
    readers = [_Reader(layer, len(shares)) for layer in layers]
    weight_sizes = _with_floor(
        np.sqrt(sum((r.power / (r.power.mean() or 1) for r in readers), 0 * shares))
    )
    signed = any(each.low < 0 for each in seen)

    def noises(factors: Array) -> Array:
        step = (sizes * factors).max() / (steps if signed else 2 * steps)
        others = [step**2 * np.sum(factors**-2.0)] * read_otherwise
        return np.array([reader.noise(factors, step, variances) for reader in readers] + others)

    def candidate(evenness: float, weighting: float) -> Array:
        factors = sizes**-evenness * weight_sizes**weighting
        factors /= (factors * sizes).max()
        for each, ceiling in ceilings:
            # What reaches a ceiling has to stay where it is, and nothing else may reach it.
            most = ceiling / np.maximum(room * _peaks(each), ceiling * _FLOOR**2)
            factors = factors.clip(1, np.maximum(most, 1))
        return np.asarray(factors)

    before = noises(np.ones(len(shares)))
    if not (before.size and np.isfinite(before).all() and before.all()):
        return None
    tried = [candidate(*powers) for powers in _POWERS]
    after = [float(np.mean(noises(factors) / before)) for factors in tried]
    return tried[int(np.argmin(after))] if min(after) * _LEAST_GAIN < 1 else None
