"""How the values of a constant are spread, from a bounded number of them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tflite_types.dtypes.table import TensorType, row
from tflite_types.dtypes.values import Values
from tflite_types.errors import ModelError
from tflite_types.format.table import Array
from tflite_types.graph.tensor import Tensor

BINS = 32

_DIGITS = np.frombuffer(b"0123456789abcdefghijklmnopqrstuvwxyz", np.uint8)

_BUDGET = 1 << 25
"""Elements to read from a whole model."""

_FEWEST, _MOST = 1 << 12, 1 << 20
"""Bounds on the size of one constant's sample."""

_RUNS = 61
"""The evenly spaced runs that make up a sample. A prime keeps them out of step with the rows."""


class Histogram(NamedTuple):
    """`bars` has a base-36 height for each bin from `low` to `high`; only an empty bin has 0."""

    bars: str = ""
    low: float | None = None
    high: float | None = None
    note: str = ""


def sample_size(sizes: list[int]) -> int:
    """How many elements to read from each of the constants that have these sizes."""
    limit = _MOST
    while limit > _FEWEST and sum(min(max(size, 0), limit) for size in sizes) > _BUDGET:
        limit //= 2
    return limit


def histogram(tensor: Tensor, limit: int) -> Histogram:
    """The real values of a constant, from at most `limit` of them, or a note on why not."""
    if tensor.type == TensorType.STRING:
        return Histogram(note="text")
    if not tensor.size:
        return Histogram(note="empty")
    try:
        with np.errstate(all="ignore"):
            sample = _sample(tensor.real_values() if tensor.quantized else tensor.values(), limit)
            is_complex = row(tensor.type).kind == "complex"
            numbers = (np.abs(sample) if is_complex else sample).astype(np.float64)
    except ModelError as error:
        cause = str(error).removeprefix(f"tensor {tensor.name!r}: ")
        return Histogram(note=f"unreadable: {cause}")
    finite = numbers[np.isfinite(numbers)]
    notes = ["magnitudes"] * is_complex + ["sampled"] * (len(numbers) < tensor.size)
    if len(finite) < len(numbers):
        notes.append(f"{len(numbers) - len(finite):,} NaN or infinite")
    if not len(finite):
        return Histogram(note=", ".join(notes))
    low, high = float(finite.min()), float(finite.max())
    return Histogram(_bars(finite, low, high), low, high, ", ".join(notes))


def _sample(values: Values, limit: int) -> Array:
    if values.size <= limit:
        return values.all()
    length = limit // _RUNS
    starts = (run * (values.size - length) // (_RUNS - 1) for run in range(_RUNS))
    return np.concatenate([values.read(start, start + length) for start in starts])


def _bars(finite: Array, low: float, high: float) -> str:
    # Halves, because the span of float64 values can overflow.
    if not (span := high / 2 - low / 2):
        return ""
    bins = ((finite / 2 - low / 2) / span * BINS).astype(np.intp)
    counts = np.bincount(np.minimum(bins, BINS - 1), minlength=BINS)
    heights = -(-counts * (len(_DIGITS) - 1) // counts.max())
    return bytes(_DIGITS[heights]).decode()
