"""Running the float model on samples, and what to remember of each tensor."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from tflite_types import progress
from tflite_types.dtypes.table import TensorType
from tflite_types.format.table import Array
from tflite_types.graph.model import Model
from tflite_types.graph.tensor import Tensor
from tflite_types.runtime.entries import entries
from tflite_types.runtime.samples import Sample
from tflite_types.runtime.session import Session

BINS = 1024
MASK = -1e8
"""A value below this stands for minus infinity, in an attention mask or the padding of a pool."""

_MOST_ROWS = 1024


class Observed:
    """The values that one tensor took, in constant memory."""

    def __init__(self) -> None:
        self.low = self.high = 0.0
        self.masked = False
        self.histogram: Array | None = None
        """Of the non-zero values, from `low` to `high`; zero itself is always exact."""
        self.extremes: tuple[Array, Array] | None = None
        """The lowest and highest value at each index of the last axis, unless it is an image."""
        self._sums: Array | float = 0.0
        self.rows = 0

    def see(self, values: Array) -> None:
        if not values.size:
            return
        low, high = float(values.min()), float(values.max())
        if not MASK < low <= high < math.inf:
            self.masked |= bool((values <= MASK).any())
            values = np.where((values > MASK) & (values < math.inf), values, 0)
            low, high = float(values.min()), float(values.max())
        self.low, self.high = min(self.low, low), max(self.high, high)
        rows = values.reshape(-1, values.shape[-1] if values.ndim else 1)
        if np.shape(self._sums) in ((), rows.shape[1:]):
            self._sums = self._sums + rows.sum(0, np.float64)
            self.rows += len(rows)
            if len(rows) <= _MOST_ROWS:
                lows, highs = self.extremes or (rows[0], rows[0])
                self.extremes = np.minimum(lows, rows.min(0)), np.maximum(highs, rows.max(0))

    def count(self, values: Array) -> None:
        """The second pass, once the range is known."""
        if self.high - self.low > 1e-30 and not self.masked:
            values = values[(values != 0) & np.isfinite(values)]
            bins = ((values - self.low) * (BINS / (self.high - self.low))).clip(0, BINS - 1)
            counts = np.bincount(bins.astype(np.intp), minlength=BINS)
            self.histogram = counts if self.histogram is None else self.histogram + counts

    @property
    def channel_means(self) -> Array:
        """The mean of each index of the last axis."""
        return np.atleast_1d(self._sums / max(self.rows, 1))


def observe(
    session: Session,
    model: Model,
    samples: Callable[[], Iterable[Sample]],
    total: int,
    *,
    histograms: bool,
) -> dict[Tensor, Observed]:
    """What the float32 activations of the entry points take on the samples."""
    watched = []
    for entry in entries(model):
        made = [t for op in entry.graph.operators for t in op.outputs]
        watched.append(
            [t for t in dict.fromkeys(entry.inputs + made) if t.type == TensorType.FLOAT32]
        )
    session.load(model, "calibration", keep_tensors=True)

    def values(task: str) -> Iterator[tuple[Tensor, Array]]:
        for done, (entry, inputs) in enumerate(samples(), 1):
            yield from zip(watched[entry], session.run(entry, inputs, watched[entry]), strict=True)
            progress.report(task, done, total)

    found: dict[Tensor, Observed] = {}
    for tensor, array in values("Calibrating ranges"):
        (found.get(tensor) or found.setdefault(tensor, Observed())).see(array)
    if histograms:
        for tensor, array in values("Calibrating distributions"):
            found[tensor].count(array)
    return found
