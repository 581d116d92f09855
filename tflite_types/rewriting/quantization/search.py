"""Finding few layers to keep wider, so that the outputs reach a floor on their quality."""

from __future__ import annotations

import math
from bisect import bisect_left, insort
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import count
from typing import Generic, TypeVar

from tflite_types import progress
from tflite_types.rewriting.effort import Effort

_Layer = TypeVar("_Layer", bound=Hashable)

Levels = dict[_Layer, int]
"""How wide each layer is. Level 0 is what was asked for, and the highest is float."""

_FIRST_GROUPS = 12
"""A ranking of many layers starts with so many groups of neighbours."""


class Search(Generic[_Layer]):
    """A greedy search. `score` measures some levels, and the result has to reach `floor`."""

    def __init__(
        self,
        layers: Sequence[_Layer],
        widest: int,
        score: Callable[[Levels[_Layer]], float],
        floor: float,
        effort: Effort,
    ) -> None:
        self._layers, self._widest, self._floor, self._effort = layers, widest, floor, effort
        self._score = score
        self._scores: dict[tuple[int, ...], float] = {}

    def all_at(self, level: int) -> Levels[_Layer]:
        return dict.fromkeys(self._layers, level)

    def score(self, levels: Levels[_Layer]) -> float:
        if (key := tuple(levels.values())) not in self._scores:
            with progress.quiet():
                self._scores[key] = self._score(levels)
        return self._scores[key]

    def meets(self, levels: Levels[_Layer]) -> bool:
        return self.score(levels) >= self._floor

    def run(self, tolerance: Callable[[Sequence[_Layer]], float]) -> Levels[_Layer] | None:
        """Levels that reach the floor, or None if only the float model does, or not even that.

        `tolerance` says how well the model bears it if only some layers are narrow.
        """
        starts = (n for n in range(self._widest + 1) if self.meets(self.all_at(n)))
        if (start := next(starts, None)) is None:
            return None
        levels = self.all_at(start)
        groups = by_harm(self._layers, tolerance, self._effort.ranking_trials) if start else []
        for level in range(start):
            levels = self._narrowed(levels, [g for g in groups if levels[g[0]] == start], level)
        return None if levels == self.all_at(self._widest) else levels

    def _narrowed(
        self, start: Levels[_Layer], groups: Sequence[Sequence[_Layer]], level: int
    ) -> Levels[_Layer]:
        """Bring as many groups down to a level as the floor allows, the mildest first."""
        spare = self._effort.narrowing_trials
        done, most = count(1), len(groups).bit_length() + spare

        def narrowed(levels: Levels[_Layer], more: Iterable[Sequence[_Layer]]) -> Levels[_Layer]:
            return levels | {layer: level for group in more for layer in group}

        def meets(levels: Levels[_Layer]) -> bool:
            met = self.meets(levels)
            progress.report("Meeting the budget", next(done), most)
            return met

        kept = bisect_left(
            range(len(groups)), True, key=lambda n: meets(narrowed(start, groups[n:]))
        )
        chosen = narrowed(start, groups[kept:])
        # The ranking is rough, so some of the milder ones may fit after all.
        for group in groups[: max(kept - 1, 0)][::-1][:spare]:
            if meets(trial := narrowed(chosen, [group])):
                chosen = trial
        progress.report("Meeting the budget", most, most)
        return chosen


def by_harm(
    layers: Sequence[_Layer], tolerance: Callable[[Sequence[_Layer]], float], most_trials: int
) -> list[Sequence[_Layer]]:
    """The layers in groups, starting with the group that the model tolerates least.

    A few layers are tried one by one. Many are tried in runs, of which the worst are then halved.
    """
    size = 1 if len(layers) <= most_trials else math.ceil(len(layers) / _FIRST_GROUPS)
    pending = [layers[start : start + size] for start in range(0, len(layers), size)]
    trials = min(len(layers), most_trials)
    ranked: list[tuple[float, Sequence[_Layer]]] = []
    for done in range(1, trials + 1):
        group = pending.pop(0)
        with progress.quiet():
            insort(ranked, (tolerance(group), group), key=lambda pair: pair[0])
        progress.report("Ranking layers", done, trials)
        if not pending:
            worst = next((pair for pair in ranked if len(pair[1]) > 1), None)
            if worst is None or done + 2 > trials:
                break
            ranked.remove(worst)
            run = worst[1]
            pending = [run[: len(run) // 2], run[len(run) // 2 :]]
    progress.report("Ranking layers", trials, trials)
    return [group for _, group in ranked]
