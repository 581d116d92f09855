"""Timing two models on this machine's CPU, by turns, so that both meet the same load."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tflite_types import progress
from tflite_types.graph.model import Model
from tflite_types.runtime.entries import Sample, entries
from tflite_types.runtime.session import Seconds, Session, require_runtime
from tflite_types.targets import REFERENCE

TIMED_ENGINE = REFERENCE.engines[-1]
"""Models are timed on LiteRT with its default delegate, as applications run them."""

_TURN_SECONDS, _MOST_RUNS_IN_TURN = 0.02, 500
_LEAST_TURNS, _MOST_TURNS = 5, 20


@dataclass(frozen=True)
class Latency:
    """The median time of one invocation, with the lower and upper quartile as its spread."""

    signature: str | None
    a_ms: float
    b_ms: float
    a_spread_ms: tuple[float, float]
    b_spread_ms: tuple[float, float]
    a_runs: int
    b_runs: int
    engine: str

    @property
    def factor(self) -> float:
        """How many times as long the second model takes."""
        return self.b_ms / self.a_ms


def latency_of_runs(model: Model, a: Seconds, b: Seconds) -> list[Latency]:
    """From runs that were made anyway. The first of each, which allocates, is left out."""
    points, timed = entries(model), [n for n in a if min(len(a[n]), len(b.get(n, ()))) > 2]
    return [_latency(points[n].key, a[n][1:], b[n][1:]) for n in timed]


def time_models(
    a: Model, b: Model, inputs: Iterable[tuple[Sample, Sample]], seconds: float = 5.0
) -> list[Latency]:
    """`inputs` has a sample for `a` and one for `b`, for each entry point to time.

    Slow models get fewer turns, to end in about so many `seconds`.
    """
    require_runtime()
    with Session() as first, Session() as second:
        first.load(a, a.name, TIMED_ENGINE)
        second.load(b, b.name, TIMED_ENGINE)
        return [
            _latency(entries(a)[x.entry].key, *_take_turns([(first, x), (second, y)], seconds))
            for x, y in inputs
        ]


def time_briefly(a: Model, b: Model, samples: Iterable[Sample]) -> list[Latency]:
    """For two models that take the same samples."""
    return time_models(a, b, [(sample, sample) for sample in samples], seconds=0.2)


def _take_turns(sides: Sequence[tuple[Session, Sample]], seconds: float) -> list[list[float]]:
    estimates = [_warm_up(*side) for side in sides]
    runs = list(map(_runs_in_turn, estimates))
    affordable = int(seconds / sum(max(estimate, _TURN_SECONDS) for estimate in estimates))
    turns = min(max(affordable, _LEAST_TURNS), _MOST_TURNS)
    times: list[list[float]] = [[], []]
    for turn in progress.counting(f"Timing on {TIMED_ENGINE.title}", range(turns), turns):
        for side in (1, 0) if turn % 2 else (0, 1):
            session, sample = sides[side]
            times[side] += session.time(*sample, runs[side])
    return times


def _warm_up(session: Session, sample: Sample) -> float:
    """Estimate the seconds of a run, ignoring the first, which allocates and packs weights."""
    _, second = session.time(*sample, 2)
    if second > _TURN_SECONDS:
        return second
    return statistics.median(session.time(*sample, _runs_in_turn(second)))


def _runs_in_turn(seconds: float) -> int:
    return math.ceil(_TURN_SECONDS / max(seconds, _TURN_SECONDS / _MOST_RUNS_IN_TURN))


def _latency(signature: str | None, a: list[float], b: list[float]) -> Latency:
    (a_low, a_ms, a_high), (b_low, b_ms, b_high) = (
        [1000 * seconds for seconds in statistics.quantiles(times, method="inclusive")]
        for times in (a, b)
    )
    spreads = (a_low, a_high), (b_low, b_high)
    return Latency(signature, a_ms, b_ms, *spreads, len(a), len(b), TIMED_ENGINE.title)
