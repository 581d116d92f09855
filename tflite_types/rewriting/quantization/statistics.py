"""Running the float model on the samples, and keeping statistics of each activation."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from tflite_types import progress
from tflite_types.dtypes.table import TensorType
from tflite_types.evaluation.engines import fastest_engine
from tflite_types.format.table import Array
from tflite_types.graph.model import Model
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.graph.twins import Twins
from tflite_types.ops.patterns.carried import keeps_state
from tflite_types.rewriting.calibration import Calibration
from tflite_types.runtime import digests
from tflite_types.runtime.entries import entries
from tflite_types.runtime.pieces import piece

_IMAGE_ROWS = 1024
"""A tensor with more rows than this in one sample is taken for an image or a feature map."""

_LEAST_COUNTED_SAMPLES = 16
"""A histogram is of at least so many samples, however large the model is."""


class Observed:
    """The values that one tensor took, in constant memory."""

    def __init__(self, low: float = 0.0, high: float = 0.0, *, learned: bool = False) -> None:
        self.low, self.high = low, high
        self.learned = learned
        """Whether quantization-aware training gave it this range."""
        self.masked = False
        """Whether it held values that stand for minus infinity, as an attention mask does."""
        self.is_image = False
        self.histogram: Array | None = None
        """Counts the non-zero values, from `low` to `high`; zero itself is always exact."""
        self.extremes: tuple[Array, Array] | None = None
        """The lowest and highest value at each index of the last axis."""
        self._sums: Array | float = 0.0
        self.rows = 0

    def see(
        self, lows: Array, highs: Array, sums: Array, rows: int, runs: int, masked: bool
    ) -> None:
        """Add the result of `digests.by_channel` for some more runs."""
        self.low, self.high = min(self.low, float(lows.min())), max(self.high, float(highs.max()))
        self.is_image, self.masked = self.is_image or rows > _IMAGE_ROWS, self.masked or masked
        if np.shape(self._sums) in ((), sums.shape):
            self._sums, self.rows = self._sums + sums, self.rows + rows * runs
            old = self.extremes or (lows, highs)
            self.extremes = np.minimum(old[0], lows), np.maximum(old[1], highs)

    def scaled(self, factors: Array) -> Observed:
        """The statistics after each channel is multiplied by its positive factor."""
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


Statistics = Mapping[Tensor, Observed]


class Observer:
    """Watches the float32 activations and states of the subgraphs that the samples reach."""

    def __init__(self, calibration: Calibration, model: Model) -> None:
        self.calibration, self.model = calibration, model
        self.session, self.engine = calibration.session, fastest_engine(model)
        self.feeds = calibration.range_feeds(model)
        self._driven = calibration.samples.are_passages
        self._is_stream = self._driven or keeps_state(model)

    def ranges(self, known: Statistics) -> dict[Tensor, Observed]:
        """Run the model, and return `known` with the statistics of the tensors that it lacks."""
        found: dict[Tensor, Observed] = {}
        for graph in self.feeds:
            new = [tensor for tensor in float_activations(graph) if tensor not in known]
            found |= {tensor: Observed() for tensor in new}
            watched = {tensor: () for tensor in new if _is_written(graph, tensor)}
            for tensor, digest in self._digests(graph, digests.by_channel, watched, math.inf):
                found[tensor].see(*digest)
        return {**known, **found}

    def with_histograms(self, observed: Statistics, values: float) -> dict[Tensor, Observed]:
        """Run the model again, and count about so many of its values into histograms."""
        found = {tensor: copy.copy(seen) for tensor, seen in observed.items()}
        for graph in self.feeds:
            watched = {
                tensor: (seen.low, seen.high)
                for tensor in float_activations(graph)
                if (seen := found[tensor]).high - seen.low > 1e-30
                if not (seen.masked or seen.learned)
            }
            most = values / max(sum(tensor.size for tensor in watched), 1)
            for tensor, counts in self._digests(graph, digests.histogram, watched, most):
                old = found[tensor].histogram
                found[tensor].histogram = counts if old is None else old + counts
        return found

    def _digests(
        self,
        graph: Subgraph,
        function: Callable[..., Any],
        watched: Mapping[Tensor, tuple[Any, ...]],
        most: float,
    ) -> Iterator[tuple[Tensor, Any]]:
        """Apply a function to each watched tensor, for about `most` samples from all over."""
        feed, twins = self.feeds[graph], Twins()
        number, total = self._load(graph, list(watched), twins), len(feed)
        wanted = {twins.tensors[tensor]: arguments for tensor, arguments in watched.items()}
        step = 1 if self._is_stream else math.ceil(total / max(most, _LEAST_COUNTED_SAMPLES))
        picked, tensors = feed.picked(range(0, total, step or 1)), list(watched)
        runs = progress.counting("Calibrating", picked, len(picked))
        for position, digest in self.session.digest(number, runs, function, wanted):
            if digest is not None:
                yield tensors[position], digest

    def _load(self, graph: Subgraph, watched: list[Tensor], twins: Twins) -> int:
        """Returns the number of the entry point to run."""
        graphs = [entry.graph for entry in entries(self.model)]
        if graph in graphs and (not self.engine.delegates or self._is_stream):
            twins.tensors |= {tensor: tensor for tensor in watched}
            self.session.load(self.model, "calibration", keep_tensors=True, driven=self._driven)
            return graphs.index(graph)
        # A delegate shows only outputs, and an input's memory may be used again.
        outputs = list(dict.fromkeys([*graph.outputs, *watched]))
        alone = piece(graph.operators, graph.inputs, outputs, twins)
        self.session.load(alone, "calibration", self.engine)
        return 0


def _is_written(graph: Subgraph, tensor: Tensor) -> bool:
    """LiteRT leaves out the results of a loop that nothing reads, and their memory is garbage."""
    op = graph.producer(tensor)
    return not (op and op.callees) or bool(graph.consumers(tensor)) or tensor in graph.outputs


def placeholders(model: Model, known: Statistics) -> Statistics:
    """Return `known`, with one made-up range for every activation that it lacks."""
    tensors = (tensor for graph in model.subgraphs for tensor in float_activations(graph))
    return {**dict.fromkeys(tensors, Observed(-2.0, 2.0)), **known}


def float_activations(graph: Subgraph) -> list[Tensor]:
    made = [t for op in graph.operators for t in op.outputs]
    states = [tensor for tensor in graph.tensors if tensor.is_variable]
    return [
        t for t in dict.fromkeys([*graph.inputs, *made, *states]) if t.type == TensorType.FLOAT32
    ]
