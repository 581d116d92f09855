"""Finding few layers to keep wider, so that the outputs reach a budget."""

from __future__ import annotations

import math
from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from typing import Generic, TypeVar

from tflite_types import progress
from tflite_types.dtypes.table import TensorType

_Layer = TypeVar("_Layer")

Choice = dict[_Layer, TensorType]
"""The type of each layer that is narrowed; the others stay float."""

_MOST_TRIALS = 8
"""For giving layers back, at each of the two widths."""

_MOST_RANKED, _FIRST_RUNS = 40, 12
"""The trials that a ranking may take, and how many of them first cover all layers."""


class Search(Generic[_Layer]):
    """`score` gives the SQNR of a choice. `between` has the type between `base` and float."""

    def __init__(
        self,
        base: Choice[_Layer],
        between: Mapping[_Layer, TensorType],
        score: Callable[[Choice[_Layer]], float],
        budget: float,
    ) -> None:
        self.base, self.between, self.budget = base, between, budget
        self._score, self._scores = score, dict[object, float]()

    def score(self, choice: Choice[_Layer]) -> float:
        key = tuple(map(choice.get, self.base))
        if key not in self._scores:
            self._scores[key] = self._score({k: choice[k] for k in self.base if k in choice})
        return self._scores[key]

    def meets(self, choice: Choice[_Layer]) -> bool:
        return self.score(choice) >= self.budget

    def run(self, ranked: Callable[[], Sequence[Sequence[_Layer]]]) -> Choice[_Layer]:
        """A choice that meets the budget, or else the all-float one.

        `ranked` gives the layers in groups that go together, the most harmful first.
        """
        if self.meets(self.base) or not self.meets({}):
            return self.base if self.meets(self.base) else {}
        groups = ranked()
        middle = {layer: self.between[layer] for layer in self.base if layer in self.between}
        if middle and self.meets(middle):
            return self._narrowed(middle, groups, self.base)
        chosen = self._narrowed({}, groups, self.base)
        left = [group for group in groups if not all(layer in chosen for layer in group)]
        return self._narrowed(chosen, left, middle) if middle else chosen

    def _narrowed(
        self, start: Choice[_Layer], groups: Sequence[Sequence[_Layer]], types: Choice[_Layer]
    ) -> Choice[_Layer]:
        """`start`, with as many of the groups in `types` as the budget bears."""

        def with_groups(choice: Choice[_Layer], more: Iterable[Sequence[_Layer]]) -> Choice[_Layer]:
            return choice | {k: types[k] for group in more for k in group if k in types}

        done, most = count(1), len(groups).bit_length() + _MOST_TRIALS

        def meets(choice: Choice[_Layer]) -> bool:
            with progress.quiet():
                met = self.meets(choice)
            progress.report("Meeting the budget", next(done), most)
            return met

        counts = range(len(groups))
        kept = bisect_left(counts, True, key=lambda n: meets(with_groups(start, groups[n:])))
        chosen = with_groups(start, groups[kept:])
        # The ranking is rough, so some of the milder ones may fit after all.
        for group in groups[: max(kept - 1, 0)][::-1][:_MOST_TRIALS]:
            if meets(trial := with_groups(chosen, [group])):
                chosen = trial
        progress.report("Meeting the budget", most, most)
        return {layer: chosen[layer] for layer in self.base if layer in chosen}


def by_harm(
    layers: Sequence[_Layer], sqnr_alone: Callable[[Sequence[_Layer]], float]
) -> list[Sequence[_Layer]]:
    """The layers in groups, by the error that each group causes as the only narrow one.

    A few layers are tried one by one. Many are tried in runs, of which the worst are then halved.
    """
    size = 1 if len(layers) <= _MOST_RANKED else math.ceil(len(layers) / _FIRST_RUNS)
    pending = [layers[start : start + size] for start in range(0, len(layers), size)]
    trials = min(len(layers), _MOST_RANKED)
    ranked: list[tuple[float, Sequence[_Layer]]] = []
    for done in range(1, trials + 1):
        group = pending.pop(0)
        with progress.quiet():
            insort(ranked, (sqnr_alone(group), group), key=lambda pair: pair[0])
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
