"""Flat sequences of elements that are computed a range at a time and never held whole."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from tflite_types import parallel
from tflite_types.format.table import Array

_Result = TypeVar("_Result")


class Values(NamedTuple):
    """`read(start, stop)` gives those elements. Callers must not write to what it returns."""

    size: int
    read: Callable[[int, int], Array]

    @classmethod
    def of(cls, array: Array) -> Values:
        flat = array.reshape(-1)
        return cls(len(flat), lambda start, stop: flat[start:stop])

    @classmethod
    def made_by(cls, make: Callable[[], Array], size: int) -> Values:
        """The elements of an array that is made when read. Only the last few such are kept."""
        return cls(size, lambda start, stop: _made(make)[start:stop])

    def map(self, step: Callable[[Array], Array]) -> Values:
        """These values with an elementwise step applied."""
        return Values(self.size, partial(_mapped, step, self.read))

    def remembered(self) -> Values:
        """These values, for when each is dear to compute and is read twice in quick succession."""

        def read(start: int, stop: int) -> Array:
            first = start - start % _PAGE
            pages = [_page(self, at) for at in range(first, max(stop, first + 1), _PAGE)]
            return np.concatenate(pages)[start - first : stop - first]

        return Values(self.size, read)

    def keeping_last_chunk(self) -> Values:
        """These values, for when each chunk is read twice in a row."""

        def read(start: int, stop: int) -> Array:
            is_chunk = stop - start == parallel.CHUNK
            return _chunk(self, start, stop) if is_chunk else self.read(start, stop)

        return Values(self.size, read)

    def all(self) -> Array:
        return self.read(0, self.size)

    def scan(self, visit: Callable[[Array, int], _Result]) -> Iterable[_Result]:
        """Call `visit(chunk, start)` over all chunks in parallel; give the results in order."""
        chunk = parallel.CHUNK
        if 0 < self.size <= chunk:
            return [visit(self.read(0, self.size), 0)]

        def work(job: tuple[int, int]) -> list[_Result]:
            return [visit(self.read(a, b), a) for a, b in parallel.spans(*job, chunk)]

        jobs = parallel.spans(0, self.size, chunk * parallel.BATCH)
        return chain.from_iterable(parallel.ordered_map(work, jobs))

    def extremes(self) -> tuple[float, float]:
        """The lowest and highest among zero and the finite elements."""
        least = most = 0.0
        for low, high in self.scan(_finite_extremes):
            least, most = min(least, low), max(most, high)
        return least, most


def _mapped(
    step: Callable[[Array], Array], read: Callable[[int, int], Array], start: int, stop: int
) -> Array:
    return step(read(start, stop))


@lru_cache(maxsize=4)
def _made(make: Callable[[], Array]) -> Array:
    return make().reshape(-1)


@lru_cache(maxsize=parallel.THREADS)
def _chunk(values: Values, start: int, stop: int) -> Array:
    return values.read(start, stop)


_PAGE = 1 << 13


@lru_cache(maxsize=256)
def _page(values: Values, start: int) -> Array:
    return values.read(start, min(start + _PAGE, values.size))


def _finite_extremes(chunk: Array, _: int) -> tuple[float, float]:
    low, high = chunk.item(chunk.argmin()), chunk.item(chunk.argmax())
    if low - low == high - high:  # False if either is infinite or NaN.
        return low, high
    finite = chunk[np.isfinite(chunk)]
    return finite.min(initial=0).item(), finite.max(initial=0).item()
