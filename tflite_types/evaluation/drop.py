"""How many points a model has lost, and how far the samples can tell that."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from tflite_types.evaluation.criteria import FITTED_OPTIMISM, Criteria
from tflite_types.evaluation.evaluator import Evaluation, TaskMeter
from tflite_types.evaluation.kinds.answers import Answers
from tflite_types.evaluation.kinds.base import Quality
from tflite_types.evaluation.kinds.classes import Classes
from tflite_types.evaluation.kinds.detections import AnchorScores
from tflite_types.evaluation.meters.accuracy import AccuracyMeter
from tflite_types.format.table import Array
from tflite_types.runtime.entries import Sample

_Z = 1.96
"""So many standard errors hold 95% of the cases."""

_MOST_ANSWERS = 16
"""More answers than this to one sample, such as a segmenter's, are far from independent."""

_MEASURES = {
    "top1_kept": "agreement",
    "detections_kept": "detections",
    "cosine": "cosine",
    "perplexity_ratio": "perplexity",
    "equal_share": "agreement",
    "sqnr_db": "signal power",
}


@dataclass(frozen=True)
class Drop:
    """What one output has lost, in hundredths. With 95% confidence, it is in `low`..`high`."""

    output: str
    measure: str
    points: float
    low: float
    high: float
    _error: float = field(repr=False)
    """The standard error of `points`."""
    estimate: float
    """What the size of the error foretells. It varies less with the samples than a count."""
    _estimate_error: float = field(repr=False)

    @property
    def least(self) -> float:
        """The samples make it likely that no less is lost."""
        return self.points - self._error

    @property
    def expected(self) -> float:
        """The figure by which to compare models on few samples."""
        return max(self.estimate, self.least)

    @property
    def most(self) -> float:
        """The samples make it likely that no more is lost."""
        return max(self.estimate + self._estimate_error, self.least)


class Scatter:
    """Measures how much the power of the error varies from one sample to the next."""

    def __init__(self) -> None:
        self.samples = 0
        self._sums: dict[tuple[int, int], Array] = {}

    @np.errstate(all="ignore")
    def add(self, number: int, sample: Sample, a: Sequence[Array], b: Sequence[Array]) -> None:
        self.samples += 1
        for position, (x, y) in enumerate(zip(a, b, strict=False)):
            if x.dtype.kind == "f" and x.size == y.size:
                power = np.nansum(np.square(x.ravel() - y.ravel(), dtype=np.float64))
                key = sample.entry, position
                self._sums[key] = self._sums.get(key, 0) + np.array([1, power, power**2])

    @property
    def relative_error(self) -> float:
        """The standard error of the mean power, as a share of that, for the worst output."""
        found = [
            math.sqrt(max(count * squares / total**2 - 1, 0) / (count - 1)) if count > 1 else 1.0
            for count, total, squares in self._sums.values()
            if total > 0 and squares < math.inf
        ]
        return max(found, default=0.0)


def drops(evaluation: Evaluation, criteria: Criteria, *, fitted: bool) -> Iterator[Drop]:
    """One for each output and engine. The task meters have to include a `Scatter`.

    `fitted` is as for `Criteria.judge`.
    """
    for quality in criteria.judge(evaluation, fitted=fitted):
        for engine, meters in evaluation.task_meters.items():
            if quality.engine in (None, engine) or quality.measure == Classes.measure:
                yield _drop(quality, meters, FITTED_OPTIMISM if fitted else 1.0)


def _drop(quality: Quality, meters: Sequence[TaskMeter], optimism: float) -> Drop:
    name, lost = quality.output, _lost(quality)
    [scatter] = (meter for meter in meters if isinstance(meter, Scatter))
    predicted = lost, lost * scatter.relative_error
    for meter in meters:
        if isinstance(meter, AccuracyMeter) and name.endswith(meter.task.output.name):
            for accuracy in meter.results(""):
                net, count = accuracy.a - accuracy.b, accuracy.count
                # Two more disputed answers keep the interval from vanishing with few samples.
                spread = _Z * math.sqrt(meter.disputed + 2) / count
                counted = net, net - spread, net + spread, math.sqrt(meter.disputed) / count
                return _in_points(name, "accuracy", *counted, *(x * accuracy.a for x in predicted))
    kind = next((m for m in meters if isinstance(m, Answers) and m.name == name), None)
    if isinstance(kind, Classes) and (rows := kind.answers):
        lost, mean = kind.changed / rows, kind.swaps / rows
        error = math.sqrt(max(kind.squared_swaps / rows - mean**2, 0) / rows)
        predicted = mean * math.sqrt(optimism), error * math.sqrt(optimism)
    elif isinstance(kind, AnchorScores) and kind.power:
        moved = max(min(kind.error_power / kind.power, 1), lost)
        predicted = moved, moved * scatter.relative_error
    if kind and kind.answers <= _MOST_ANSWERS * scatter.samples:
        error = math.sqrt(lost * (1 - lost) / max(kind.answers, 1))
        low, high = _wilson(lost, kind.answers)
    else:
        error = lost * scatter.relative_error
        low, high = max(lost - _Z * error, 0), lost + _Z * error
    return _in_points(name, _MEASURES[quality.measure], lost, low, high, error, *predicted)


def _lost(quality: Quality) -> float:
    if quality.measure == "sqnr_db":
        return min(float(10 ** (-quality.value / 10)), 1.0)
    return min(abs(1 - quality.value), 1.0)


def _in_points(name: str, measure: str, *shares: float) -> Drop:
    return Drop(name, measure, *(100 * share for share in shares))


def _wilson(share: float, count: float) -> tuple[float, float]:
    """Wilson's interval for a share of so many."""
    if not count:
        return 0.0, 1.0
    centre = share + _Z**2 / (2 * count)
    spread = _Z * math.sqrt(share * (1 - share) / count + (_Z / (2 * count)) ** 2)
    return max(centre - spread, 0) / (1 + _Z**2 / count), (centre + spread) / (1 + _Z**2 / count)
