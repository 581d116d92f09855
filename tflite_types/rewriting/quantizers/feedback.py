"""Choosing integers for a matrix so that its products stay right, rather than its elements.

Each column is rounded after taking on what the earlier ones' rounding did to the products: the
method of GPTQ (Frantar et al., 2022), in the LDL form of QuIP (Chee et al., 2023). Arrays are
groups x channels x depth, and each group has statistics of its own.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tflite_types import parallel
from tflite_types.format.table import Array

_DAMPING, _DAMPING_IF_SCARCE = 0.002, 0.4
"""What is added to the covariance's diagonal, as a share of its mean. The second is for one row
of inputs per column, and shrinks as there are more."""

_MANY_STEPS, _LEAST_CLIPS = 64, 7
_BLOCK_CLIPS = np.linspace(1.06, 0.7, 13)
_BATCH = 64
_ROWS_AT_ONCE, _WEIGHTS_AT_ONCE = 2048, 1 << 20


class Steps(NamedTuple):
    """The integers that there are, and how many weights share a scale."""

    low: int
    high: int
    least_scale: Array
    """For each channel."""
    block_size: int = 0
    per_tensor: bool = False
    fixed: bool = False
    """The least scales are the very ones to use."""
    trials: int = 1
    """How many scales to try for each channel, at least."""

    @property
    def clips(self) -> Array:
        """The shares of a channel's largest magnitude that are tried as the end of its steps.

        With many steps, clipping saves nothing. But each scale rounds the weights differently,
        and in a short channel the luckiest of several is much better than the first.
        """
        if self.high < _MANY_STEPS:
            return np.linspace(1, 0.58, max(self.trials, _LEAST_CLIPS))
        return np.linspace(1, 1.1, self.trials)


class Rounded(NamedTuple):
    integers: Array
    scales: Array
    """Groups x channels x blocks."""

    def real(self) -> Array:
        return self.integers * _spread(self.scales, self.integers.shape[-1])


class Statistics:
    """Of the rows that a layer gets in the quantized model, and how the float model's differ."""

    def __init__(self) -> None:
        self.count = 0
        self._waiting: list[tuple[Array, Array]] = []
        self._origin: Array | None = None
        self._sums: list[Array] = []

    def add(self, rows: Array, true_rows: Array) -> None:
        self._waiting.append((rows, true_rows - rows))
        if sum(x.shape[1] for x, _ in self._waiting) >= _ROWS_AT_ONCE:
            self._settle()

    def _settle(self) -> None:
        if not self._waiting:
            return
        rows, lacks = (np.concatenate(side, 1) for side in zip(*self._waiting, strict=True))
        self._waiting = []
        if not np.isfinite(lacks).all():
            usable = np.isfinite(lacks).all((0, 2))
            rows, lacks = rows[:, usable], lacks[:, usable]
        if self._origin is None and rows.size:
            self._origin = rows.mean(1, keepdims=True)
        if self._origin is not None:
            rows -= self._origin  # So that float32 keeps the digits of the variance.
            ones = np.ones((1, rows.shape[1]), np.float32)
            sums = [
                rows.mT @ rows,
                lacks.mT @ rows,
                ones @ rows,
                ones @ lacks,
                np.einsum("gij,gij->g", lacks, lacks),
            ]
            for total, more in zip(self._sums, sums, strict=False):
                total += more
            self._sums, self.count = self._sums or sums, self.count + rows.shape[1]

    def moments(self, *, centred: bool) -> Moments | None:
        """None if there were no finite rows. The statistics are used up."""
        self._settle()
        if self._origin is None or not all(np.isfinite(total).all() for total in self._sums):
            return None
        square, cross, offset, lack, power = (np.divide(x, self.count, out=x) for x in self._sums)
        mean, self._sums = self._origin + offset, []
        square -= offset.mT * offset
        cross -= lack.mT * offset
        power -= centred * (lack**2).sum((1, 2))
        if not centred:
            square += mean.mT * mean
            cross += lack.mT * mean
        return Moments(square, cross, mean, lack, power, self.count)


class Moments(NamedTuple):
    square: Array
    cross: Array
    """The covariance of the rows with what they lack, against those of the float model."""
    mean: Array
    mean_lack: Array
    lack_power: Array
    """The mean square of what a row lacks, for each group."""
    rows: int


class Solver:
    """For any number of matrices that see the same inputs."""

    def __init__(self, moments: Moments, *, noisy: bool) -> None:
        """`noisy` rows have been rounded to 8 bits."""
        covariance = _damped(moments)
        self._importance = np.diagonal(covariance, 0, 1, 2)[:, None].astype(np.float32)
        self._order = order = np.argsort(-self._importance.sum((0, 1)), kind="stable")
        """The columns that matter most go first, while many are left to make up for them."""
        self._feedback, self._costs = _factors(covariance[:, order[:, None], order])
        self._correction = _correction(moments, covariance, noisy) if moments.cross.any() else None
        self._mean, self._true_mean = moments.mean, moments.mean + moments.mean_lack
        self.groups = len(covariance)

    def mean_error(self, weights: Array, rounded: Array) -> Array:
        """By how much each channel's product falls short on average."""
        return np.asarray((weights * self._true_mean - rounded * self._mean).sum(-1))

    def fit(self, weights: Array, steps: Steps) -> Rounded:
        if self._correction is not None:
            weights = weights + weights @ self._correction
        order, channels = self._order, weights.shape[1]
        ordered = np.ascontiguousarray(weights[..., order].mT)
        blocks = order // steps.block_size if steps.block_size else np.zeros_like(order)
        candidates = list(_candidates(weights, self._importance, steps))
        best, at_once = _Best(steps), max(_WEIGHTS_AT_ONCE // weights.size, 1)
        for batch in (candidates[i : i + at_once] for i in range(0, len(candidates), at_once)):
            # Each candidate rounds its own copy of the channels.
            copies, scales = np.tile(ordered, len(batch)), np.concatenate(batch, 1)
            integers, misses = _round(copies, scales.mT, blocks, self._feedback, steps)
            losses = (self._costs * misses**2).sum(1)
            for part in (slice(i * channels, (i + 1) * channels) for i in range(len(batch))):
                best.offer(Rounded(integers.mT[:, part], scales[:, part]), losses[:, part])
        return Rounded(best.integers[..., np.argsort(order)], best.scales)


class _Best:
    """For each channel, the best of the offers so far."""

    integers: Array
    scales: Array

    def __init__(self, steps: Steps) -> None:
        self._together = steps.per_tensor
        self._losses: Array | None = None

    def offer(self, rounded: Rounded, losses: Array) -> None:
        losses = np.full_like(losses, losses.sum()) if self._together else losses
        if self._losses is None:
            self.integers, self.scales = rounded.integers.astype(np.int8), rounded.scales.copy()
            self._losses = losses
            return
        better = losses < self._losses
        self.integers[better], self.scales[better] = (part[better] for part in rounded)
        self._losses = np.minimum(losses, self._losses)


def _spread(scales: Array, depth: int) -> Array:
    return scales if scales.shape[-1] == 1 else scales.repeat(depth // scales.shape[-1], -1)


def _damped(moments: Moments) -> Array:
    """Dead inputs, and fewer rows than columns, would leave it singular."""
    covariance = moments.square.astype(np.float64)
    depth = covariance.shape[-1]
    diagonal = np.einsum("gii->gi", covariance)
    level = np.maximum(diagonal, 0).mean(1, keepdims=True)
    share = _DAMPING + _DAMPING_IF_SCARCE * depth / moments.rows
    diagonal += np.where(level > 0, share * level, 1) + 1e-5 * (moments.mean[:, 0] ** 2).mean(
        1, keepdims=True
    )
    return covariance


def _correction(moments: Moments, covariance: Array, noisy: bool) -> Array:
    """By least squares, the map that makes up for the errors of the layers before.

    With few noisy rows it also fits their noise, so it is shrunk by the share of its gain that
    chance explains (James and Stein, 1961).
    """
    if not noisy:
        return np.linalg.solve(covariance, moments.cross.mT).mT.astype(np.float32)
    inverse = np.linalg.inv(covariance)
    solution = moments.cross @ inverse
    gain = np.einsum("gij,gij->g", solution, moments.cross)
    freedom = np.einsum("gij,gij->g", inverse, moments.square)
    by_chance = moments.lack_power * freedom / moments.rows
    trust = np.clip(1 - by_chance / np.maximum(gain, np.finfo(float).tiny), 0, 1)
    return np.asarray(solution * trust[:, None, None], np.float32)


def _factors(covariance: Array) -> tuple[Array, Array]:
    """How much of each column's error a later one takes on, and what its own miss then costs."""
    upper = np.linalg.cholesky(covariance[:, ::-1, ::-1])[:, ::-1, ::-1]
    pivots = np.diagonal(upper, axis1=1, axis2=2)[:, None]
    return np.ascontiguousarray((upper / pivots).mT, np.float32), (pivots.mT**2).astype(np.float32)


def _round(
    weights: Array, scales: Array, blocks: Array, feedback: Array, steps: Steps
) -> tuple[Array, Array]:
    """The integers, and how far each is from what was aimed at. Here the depth is axis 1."""
    integers, misses, errors = (np.empty_like(weights) for _ in range(3))
    for start, stop in parallel.spans(0, weights.shape[1], _BATCH):
        aims = weights[:, start:stop] + feedback[:, start:stop, :start] @ errors[:, :start]
        for i in range(start, stop):
            aim = aims[:, i - start] + (feedback[:, i, None, start:i] @ errors[:, start:i])[:, 0]
            scale = scales[:, blocks[i]]
            integers[:, i] = np.rint(aim / scale).clip(steps.low, steps.high)
            real = integers[:, i] * scale
            misses[:, i], errors[:, i] = aim - real, weights[:, i] - real
    return integers, misses


def _candidates(weights: Array, importance: Array, steps: Steps) -> Iterator[Array]:
    groups, channels, depth = weights.shape
    if steps.fixed:
        yield steps.least_scale.reshape(groups, channels, 1)
        return
    blocks = weights.reshape(groups, channels, -1, steps.block_size or depth)
    full = np.maximum(blocks.max(-1) / steps.high, blocks.min(-1) / steps.low)
    if steps.block_size:
        by_block = importance.reshape(*importance.shape[:-1], -1, steps.block_size)
        yield _block_scales(blocks, full, by_block, steps)
        return
    least = np.maximum(steps.least_scale.reshape(full.shape), (full.max() or 1) * 2.0**-24)
    for clip in steps.clips:
        scales = np.maximum(full * clip, least).astype(np.float32)
        yield np.full_like(scales, scales.max()) if steps.per_tensor else scales


def _block_scales(blocks: Array, full: Array, importance: Array, steps: Steps) -> Array:
    """Those float16 numbers with which plain rounding loses least."""
    best, lowest = full, np.full_like(full, np.inf)
    half = np.finfo(np.float16)
    for clip in _BLOCK_CLIPS if steps.high < _MANY_STEPS else [1.001]:
        scales = (full * clip).clip(half.smallest_subnormal, half.max).astype(np.float16)
        wide = scales.astype(np.float32)[..., None]
        errors = blocks - np.rint(blocks / wide).clip(steps.low, steps.high) * wide
        losses = np.einsum("...i,...i->...", errors * importance, errors)
        best, lowest = np.where(losses < lowest, wide[..., 0], best), np.minimum(losses, lowest)
    return best
