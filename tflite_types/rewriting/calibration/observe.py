"""Running the float model on samples, and what to remember of each tensor."""

from __future__ import annotations

import copy
import math
from collections.abc import Collection, Iterator, Mapping
from itertools import islice

import numpy as np

from tflite_types import progress
from tflite_types.dtypes.table import TensorType
from tflite_types.format.table import Array
from tflite_types.graph.model import Model
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.graph.twins import Twins
from tflite_types.runtime.entries import entries
from tflite_types.runtime.pieces import Feed, piece
from tflite_types.runtime.session import Session

BINS = 1024
MASK = -1e8
"""A value below this stands for minus infinity, in an attention mask or the padding of a pool."""

_IMAGE_ROWS = 1024
_LONG_ROW = 1024
"""NumPy reduces over short rows slowly, so several are taken as one."""

_COUNTED_VALUES, _LEAST_COUNTED_SAMPLES = 3e7, 16
"""How much of the samples goes into the histograms."""


class Observed:
    """The values that one tensor took, in constant memory."""

    def __init__(self, low: float = 0.0, high: float = 0.0, *, learned: bool = False) -> None:
        self.low, self.high = low, high
        self.learned = learned
        """The model was trained for this very range."""
        self.masked = self.is_image = False
        self.histogram: Array | None = None
        """Of the non-zero values, from `low` to `high`; zero itself is always exact."""
        self.extremes: tuple[Array, Array] | None = None
        """The lowest and highest value at each index of the last axis."""
        self._sums: Array | float = 0.0
        self.rows = 0

    def see(self, values: Array) -> None:
        if not values.size:
            return
        width = values.shape[-1] if values.ndim else 1
        count = values.size // width
        rows = values.reshape(-1, width * math.gcd(count, 1 << (_LONG_ROW // width).bit_length()))
        lows, highs = rows.min(0).reshape(-1, width).min(0), rows.max(0).reshape(-1, width).max(0)
        low, high = float(lows.min()), float(highs.max())
        if not MASK < low <= high < math.inf:
            self.masked |= bool((values <= MASK).any())
            self.see(np.where((values > MASK) & (values < math.inf), values, 0))
            return
        self.low, self.high = min(self.low, low), max(self.high, high)
        self.is_image |= count > _IMAGE_ROWS
        if np.shape(self._sums) in ((), (width,)):
            self._sums = self._sums + rows.sum(0).reshape(-1, width).sum(0, np.float64)
            self.rows += count
            old = self.extremes or (lows, highs)
            self.extremes = np.minimum(old[0], lows), np.maximum(old[1], highs)

    def count(self, values: Array) -> None:
        """The second pass, once the range is known."""
        if self.high - self.low > 1e-30 and not self.masked:
            values = values[(values != 0) & np.isfinite(values)]
            bins = ((values - self.low) * (BINS / (self.high - self.low))).clip(0, BINS - 1)
            counts = np.bincount(bins.astype(np.intp), minlength=BINS)
            self.histogram = counts if self.histogram is None else self.histogram + counts

    def scaled(self, factors: Array) -> Observed:
        """Of the same tensor, had each channel been multiplied by its positive factor."""
        assert self.extremes
        new = copy.copy(self)
        new.extremes = lows, highs = self.extremes[0] * factors, self.extremes[1] * factors
        new.low, new.high = min(float(lows.min()), 0), max(float(highs.max()), 0)
        new._sums, new.histogram = self._sums * factors, None
        return new

    @property
    def peak(self) -> float:
        return max(-self.low, self.high)

    @property
    def channel_means(self) -> Array:
        """The mean of each index of the last axis."""
        return np.atleast_1d(self._sums / max(self.rows, 1))


Observations = Mapping[Tensor, Observed]


class Observer:
    """Watches the float32 activations and states of the subgraphs that `feeds` reach."""

    def __init__(self, session: Session, model: Model, feeds: Mapping[Subgraph, Feed]) -> None:
        self.session, self.model, self.feeds = session, model, feeds

    def ranges(self, known: Observations) -> dict[Tensor, Observed]:
        """`known`, and whatever else there is."""
        found: dict[Tensor, Observed] = {}
        for tensor, array in self._values("Calibrating ranges", known, math.inf):
            (found.get(tensor) or found.setdefault(tensor, Observed())).see(array)
        return {**known, **found}

    def with_histograms(self, observed: Observations) -> dict[Tensor, Observed]:
        found = {tensor: copy.copy(seen) for tensor, seen in observed.items()}
        passed_over = {tensor for tensor, seen in found.items() if seen.learned}
        for tensor, array in self._values(
            "Calibrating distributions", passed_over, _COUNTED_VALUES
        ):
            found[tensor].count(array)
        return found

    def _values(
        self, task: str, passed_over: Collection[Tensor], most: float
    ) -> Iterator[tuple[Tensor, Array]]:
        for graph, feed in self.feeds.items():
            made = [t for op in graph.operators for t in op.outputs]
            states = [tensor for tensor in graph.tensors if tensor.is_variable]
            floats = (t for t in [*graph.inputs, *made, *states] if t.type == TensorType.FLOAT32)
            watched = [tensor for tensor in dict.fromkeys(floats) if tensor not in passed_over]
            affordable = most / max(sum(tensor.size for tensor in watched), 1)
            total = int(min(sum(1 for _ in feed()), max(affordable, _LEAST_COUNTED_SAMPLES)))
            number, wanted = self._load(graph, watched)
            for done, inputs in enumerate(islice(feed(), total), 1):
                yield from zip(watched, self.session.run(number, inputs, wanted), strict=True)
                progress.report(task, done, total)

    def _load(self, graph: Subgraph, watched: list[Tensor]) -> tuple[int, list[Tensor]]:
        """The number of the entry point to run, and what stands there for the watched tensors."""
        graphs = [entry.graph for entry in entries(self.model)]
        if graph in graphs:
            self.session.load(self.model, "calibration", keep_tensors=True)
            return graphs.index(graph), watched
        twins = Twins()
        alone = piece(graph.operators, graph.inputs, graph.outputs, twins)
        self.session.load(alone, "calibration", keep_tensors=True)
        return 0, [twins.tensors[tensor] for tensor in watched]
