"""What we need to know of arrays. It runs in the worker, so it imports only NumPy.

Each digest is of a stack: a tensor's values in one or several runs, which are its first axis.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

BINS = 1024
MASK = -1e8
"""A value below this stands for minus infinity, in an attention mask or the padding of a pool."""

_LONG_ROW = 1024
"""NumPy reduces over short rows slowly, so several are taken as one."""

_MOST_COUNTED = 1 << 15

_SMALL_BYTES, _HELD_BYTES = 1 << 17, 1 << 23


class Digester:
    """Digests some runs. A call costs more than a small array does, so those are stacked."""

    def __init__(
        self, function: Callable[..., Any], arguments: Sequence[Sequence[Any]], runs: int
    ) -> None:
        """`arguments` are the function's further ones, for each position in a run."""
        self._function, self._arguments, self._runs = function, arguments, runs
        self._found: list[tuple[int, Any]] = []
        self._stacks: dict[tuple[int, tuple[int, ...]], Any] = {}
        self._depths: Counter[tuple[int, tuple[int, ...]]] = Counter()
        self._held_bytes = 0

    def add(self, run: Sequence[Any]) -> None:
        """Take one run's arrays. None is kept, so they may be the runtime's own memory."""
        for position, array in enumerate(run):
            if array is None:
                continue
            if array.nbytes < _SMALL_BYTES and self._held_bytes < _HELD_BYTES:
                self._hold(position, array)
            else:
                self._digest(position, array[None])

    def finish(self) -> list[tuple[int, Any]]:
        """Return every digest, each with the position of its tensor."""
        for key, stack in self._stacks.items():
            self._digest(key[0], stack[: self._depths[key]])
        return self._found

    def _hold(self, position: int, array: Any) -> None:
        if (key := (position, array.shape)) not in self._stacks:
            self._stacks[key] = np.empty((self._runs, *array.shape), array.dtype)
        self._stacks[key][self._depths[key]] = array
        self._depths[key] += 1
        self._held_bytes += array.nbytes

    def _digest(self, position: int, stack: Any) -> None:
        self._found.append((position, self._function(stack, *self._arguments[position])))


def by_channel(values: Any) -> tuple[Any, Any, Any, int, int, bool] | None:
    """The lowest, highest and sum along the last axis; rows a run; runs; whether any is a mask."""
    if not values.size:
        return None
    width = values.shape[-1] if values.ndim > 1 else 1
    count = values.size // width
    rows = values.reshape(-1, width * math.gcd(count, 1 << (_LONG_ROW // width).bit_length()))
    lows, highs = rows.min(0).reshape(-1, width).min(0), rows.max(0).reshape(-1, width).max(0)
    if lows.min() > MASK and highs.max() < math.inf:
        sums = (np.ones(len(rows), rows.dtype) @ rows).reshape(-1, width).sum(0, np.float64)
        return lows, highs, sums, count // len(values), len(values), False
    plain = by_channel(np.where((values > MASK) & (values < math.inf), values, 0))
    return plain and (*plain[:5], bool((values <= MASK).any()))


def histogram(values: Any, low: float, high: float) -> Any:
    """Count the non-zero values by bin. A large array is sampled, across all its channels."""
    step = -(-values.size // _MOST_COUNTED) or 1
    while math.gcd(step, values.size) > 1 and step > 1:
        step += 1
    values = values.reshape(-1)[::step]
    if not np.isfinite(values).all():
        values = values[np.isfinite(values)]
    # Counting the zeros and taking them out again is quicker than picking the others.
    values = np.append(values, values.dtype.type(0))
    bins = ((values - low) * (BINS / (high - low))).clip(0, BINS - 1).astype(np.intp)
    counts = np.bincount(bins, minlength=BINS)
    counts[bins[-1]] -= np.count_nonzero(values == 0)
    return counts


def extremes(values: Any) -> Any:
    """The lowest and the highest among zero and the finite values, in their own type."""
    finite = values[np.isfinite(values)]
    return np.array([finite.min(initial=0), finite.max(initial=0)], values.dtype)
