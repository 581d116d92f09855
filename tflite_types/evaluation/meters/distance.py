"""How far two streams of arrays are apart, accumulated in constant memory."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tflite_types.format.table import Array

MIN_AGREEMENT = 0.8
"""For outputs that are indices, flags or text, SQNR means nothing: this share must be equal."""

_NEAR_EXACT_DB = 60.0
"""If this SQNR or more is demanded, it is not enough that most indices or flags are equal."""

CACHES = "caches"

WORST_DB = -200.0
"""The SQNR if only one side has a NaN or infinity. Strict JSON cannot hold minus infinity."""


@dataclass(frozen=True)
class Distance:
    """`sqnr_db` is None if the values are identical; `top1_agreement` if there are no classes."""

    name: str
    max_abs_error: float | None
    sqnr_db: float | None
    cosine: float | None
    top1_agreement: float | None
    equal_share: float
    real: bool
    worst_part: str | None = None
    """The joined tensor or the group of small channels that fares worse than the whole."""
    part_sqnr_db: float | None = None
    engine: str | None = None
    """The engine on which this output fares worst."""

    def within(self, min_sqnr: float) -> bool:
        """Whether the whole and each of its parts have this SQNR."""
        if lowest_db(self) >= min_sqnr:
            return True
        return not self.real and min_sqnr < _NEAR_EXACT_DB and self.equal_share >= MIN_AGREEMENT


def lowest_db(distance: Distance) -> float:
    """Return the lower SQNR of the whole and of its worst part; infinity if nothing differs."""
    levels = distance.sqnr_db, distance.part_sqnr_db
    return min([level for level in levels if level is not None], default=math.inf)


def worst(distances: Iterable[Distance]) -> Distance | None:
    """Pick the output with the lowest SQNR. Indices and flags that mostly agree come last."""
    return min(distances, key=lambda d: (_mostly_equal(d), lowest_db(d)), default=None)


def worse(old: list[Distance], new: list[Distance]) -> list[Distance]:
    """Keep the worse distance of each output. One list may cover fewer signatures."""
    common = [min(pair, key=lowest_db) for pair in zip(old, new, strict=False)]
    return common + max(old, new, key=len)[len(common) :]


def each_once(distances: Iterable[Distance]) -> list[Distance]:
    """The caches of a language model are many outputs, and were measured as one."""
    every = list(distances)
    return [d for i, d in enumerate(every) if not (d.name.endswith(CACHES) and d in every[:i])]


def _mostly_equal(distance: Distance) -> bool:
    return not distance.real and distance.equal_share >= MIN_AGREEMENT


def decibels(signal: float, noise: float) -> float:
    """Return the ratio of two powers in dB. Any noise on a signal of zero gives 0 dB."""
    if not noise:
        return math.inf
    if not math.isfinite(noise):
        return WORST_DB
    return max(10 * (math.log10(signal) - math.log10(noise)), WORST_DB + 1) if signal else 0.0


class Meter:
    """Compares a reference with another array, again and again."""

    def __init__(self) -> None:
        self.signal = self.other = self.noise = self.dot = self.worst = 0.0
        self.elements = self.equal = self.rows = self.agreeing = 0
        self.real = False

    @np.errstate(all="ignore")
    def add(self, reference: Array, other: Array) -> None:
        self.elements += max(reference.size, other.size)
        self.real |= reference.dtype.kind in "fc"
        if reference.size != other.size:
            self._add_unrelated(reference)
            return
        other = other.reshape(reference.shape)
        equal = int(np.sum(reference == other))
        self.equal += equal
        if reference.dtype.kind in "SUO":
            self.signal += reference.size
            self.noise += reference.size - equal
            return
        if reference.dtype.kind == "f" and reference.ndim and reference.shape[-1] > 1:
            same = reference.argmax(-1) == other.argmax(-1)
            self.rows, self.agreeing = self.rows + same.size, self.agreeing + int(same.sum())
        wide = np.complex128 if reference.dtype.kind == "c" else np.float64
        a, b = (x.astype(wide).reshape(-1).view(np.float64) for x in (reference, other))
        finite = np.isfinite(a) & np.isfinite(b)
        if not finite.all():
            # A NaN or infinity is no difference if both have it, and a total one otherwise.
            if not np.array_equal(a[~finite], b[~finite], equal_nan=True):
                self.noise = self.worst = math.inf
            a, b = a[finite], b[finite]
        error = a - b
        self.signal += float(np.einsum("i,i", a, a))
        self.other += float(np.einsum("i,i", b, b))
        self.dot += float(np.einsum("i,i", a, b))
        self.noise += float(np.einsum("i,i", error, error))
        self.worst = max(self.worst, float(np.abs(error).max(initial=0)))

    def _add_unrelated(self, reference: Array) -> None:
        """Count a result whose size differs from the reference's as wholly wrong."""
        numbers = reference.dtype.kind not in "SUO"
        power = float(np.nansum(np.abs(reference).astype(np.float64) ** 2)) if numbers else 0.0
        self.signal += power
        self.noise += power or 1.0
        self.worst = math.inf

    @property
    def sqnr_db(self) -> float:
        """Infinite for identical values."""
        return decibels(self.signal, self.noise)

    def distance(self, name: str) -> Distance:
        norms = math.sqrt(self.signal) * math.sqrt(self.other)
        return Distance(
            name,
            self.worst if math.isfinite(self.worst) else None,
            self.sqnr_db if self.noise else None,
            1.0 if not self.noise else min(self.dot / norms, 1.0) if norms else None,
            self.agreeing / self.rows if self.rows else None,
            self.equal / self.elements if self.elements else 1.0,
            self.real,
        )
