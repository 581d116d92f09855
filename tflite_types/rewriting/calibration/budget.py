"""Finding few layers to keep wider, so that the outputs reach a budget."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Generic, TypeVar

from tflite_types import progress
from tflite_types.dtypes.table import TensorType

_Layer = TypeVar("_Layer")

Choice = dict[_Layer, TensorType]
"""The type of each layer that is narrowed; the others stay float."""

_MOST_TRIALS = 12
"""For giving layers back, at each of the two widths."""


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
            progress.report("Meeting the budget", len(self._scores), None)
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

        counts = range(len(groups))
        kept = bisect_left(counts, True, key=lambda n: self.meets(with_groups(start, groups[n:])))
        chosen = with_groups(start, groups[kept:])
        # The ranking is rough, so some of the milder ones may fit after all.
        for group in groups[: max(kept - 1, 0)][::-1][:_MOST_TRIALS]:
            if self.meets(trial := with_groups(chosen, [group])):
                chosen = trial
        return {layer: chosen[layer] for layer in self.base if layer in chosen}


def by_harm(
    groups: Sequence[Sequence[_Layer]], sqnr_alone: Callable[[Sequence[_Layer]], float]
) -> list[Sequence[_Layer]]:
    """By the error that each causes as the only narrow one."""
    found = []
    for group in groups:
        found.append(sqnr_alone(group))
        progress.report("Ranking layers", len(found), len(groups))
    return [groups[i] for i in sorted(range(len(groups)), key=found.__getitem__)]
