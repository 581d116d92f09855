"""Measuring an output by its parts, since a pooled SQNR hears only the largest values."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tflite_types.evaluation.meters.distance import Distance, Meter, decibels
from tflite_types.format.table import Array
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.patterns.parts import Parts
from tflite_types.text import short, some

_QUIET = 1e-3
"""Channels with this share of the largest one's power, and of its variance, are a part."""

_LEAST_SHARE = 0.1
"""Fewer small channels than this are the dead ones that any trained layer has."""

_LEAST_VALUES = 4
_MOST_CHANNELS = 1024


class OutputMeter(Meter):
    def __init__(self, graph: Subgraph, output: Tensor) -> None:
        super().__init__()
        parts = Parts(graph, output)
        numbering = parts.numbering() if len(parts.sources) > 1 else None
        self._sources = parts.sources
        self._numbering = None if numbering is None else numbering.ravel()
        self._by_source = np.zeros((2, len(parts.sources)))
        """The sums of the squares of the values, and of the errors."""
        self._by_channel: dict[tuple[int, int], Array] = {}
        """By axis and its size: those two, and the sums of the values, of non-zeros and of all."""
        self._probabilities = True

    @np.errstate(all="ignore")
    def add(self, reference: Array, other: Array) -> None:
        super().add(reference, other)
        if reference.dtype.kind != "f" or reference.size != other.size or not reference.size:
            return
        values = _finite(reference).astype(np.float64)
        errors = _finite(other.reshape(values.shape) - reference)
        squares = values**2, errors.astype(np.float64) ** 2
        if self._numbering is not None and len(self._numbering) == values.size:
            count = len(self._sources)
            self._by_source += [np.bincount(self._numbering, x.ravel(), count) for x in squares]
        self._probabilities &= bool(values.min() >= 0 and values.max() <= 1)
        for axis in {1, values.ndim - 1} & set(range(values.ndim)):
            if 1 < (size := values.shape[axis]) <= _MOST_CHANNELS:
                others = tuple(i for i in range(values.ndim) if i != axis)
                sums = [x.sum(others) for x in (*squares, values, values != 0)]
                sums.append(np.full(size, values.size // size))
                self._by_channel[axis, size] = self._by_channel.get((axis, size), 0) + np.array(
                    sums
                )

    def _parts(self) -> Iterator[tuple[float, str]]:
        for source, signal, noise in zip(self._sources, *self._by_source, strict=True):
            if signal:
                yield decibels(signal, noise), repr(short(source.name))
        # Most classes are unlikely, and no one needs their probabilities to many digits.
        if self._probabilities:
            return
        for (axis, _), sums in self._by_channel.items():
            if channels := _quiet_channels(*sums):
                signal, noise = sums[:2, channels].sum(1)
                yield decibels(signal, noise), f"channels {_runs(channels)} of axis {axis}"

    def distance(self, name: str) -> Distance:
        whole, part = super().distance(name), min(self._parts(), default=None)
        if part is None or part[0] >= self.sqnr_db:
            return whole
        return replace(whole, part_sqnr_db=part[0], worst_part=part[1])


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0)


def _quiet_channels(
    signal: Array, _: Array, total: Array, nonzero: Array, count: Array
) -> list[int]:
    """Find the channels whose values are all small, other than those that are mostly zero."""
    variance = signal - total**2 / count
    small = (signal < _QUIET * signal.max()) & (variance < _QUIET * variance.max())
    quiet = small & (nonzero > 0.9 * count)
    enough = count[0] >= _LEAST_VALUES and quiet.mean() >= _LEAST_SHARE
    return np.flatnonzero(quiet).tolist() if enough else []


def _runs(numbers: list[int]) -> str:
    """Such as "0, 4-83"."""
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    return some([f"{run[0]}-{run[-1]}" if len(run) > 1 else run[0] for run in runs])


def standing(distance: Distance) -> str:
    """Word the SQNR of an output that differs, and that of its worst part, as a clause."""
    whole = f"{short(distance.name)} has {distance.sqnr_db:.1f} dB SQNR"
    if distance.worst_part is None:
        return whole
    return f"{whole}, but only {distance.part_sqnr_db:.1f} dB in {distance.worst_part}"
