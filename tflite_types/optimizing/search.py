"""Which recipes to try, in which order, and which to drop because they cannot win."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

from tflite_types import progress
from tflite_types.language.layout import is_drivable
from tflite_types.optimizing.goal import Candidate
from tflite_types.optimizing.recipes import (
    Line,
    Recipe,
    Weight,
    halfway,
    integer_lines,
    weight_lines,
)
from tflite_types.optimizing.trials import Trials

_WORTH_A_TRIAL = 0.97
"""A recipe has to promise at most this share of the best one's size or time."""

_CLOSE_ENOUGH, _MOST_FITTINGS = 0.995, 6
"""A model fills its room with this share of it. No more sizes are tried for that."""

_NEARLY_EXACT_DB = 60.0
"""A model that keeps this leaves no accuracy to gain."""

_MOST_GAIN_DB = 25.0
"""To gain more, nearly all layers would have to stay wider."""


class Search:
    """Fills `trials` with candidates."""

    def __init__(self, trials: Trials, may_change_io: bool) -> None:
        self.trials, self.goal, self.target = trials, trials.goal, trials.settings.target
        self._may_change_io = may_change_io
        self._done, self._total = 0, 1

    def run(self) -> None:
        self._measure(Recipe())
        for lines in self._rounds():
            self._total = self._done + len(lines) * self._trials_per_line
            for left, line in zip(range(len(lines), 0, -1), lines, strict=True):
                self._total = self._done + left * self._trials_per_line
                self._follow(line)
            best = self.goal.ranked(self.trials.candidates)[:1]
            if best and best[0].placement <= self._placement(lines[0]):
                break
        progress.report("Optimizing", self._total, self._total)

    @property
    def _trials_per_line(self) -> int:
        return 1 if self.goal.seeks_accuracy else 2

    def _rounds(self) -> Iterator[list[Line]]:
        """A later round is needed only if the earlier ones have found nothing that fits."""
        needs_integers = self._may_change_io and self.target.planner is not None
        lines = [*integer_lines(self.target, io=True)] * needs_integers
        yield from self._by_placement(lines + self._lines())
        if self._may_change_io and self.goal.max_arena and not needs_integers:
            yield from self._by_placement(list(integer_lines(self.target, io=True)))

    def _lines(self) -> list[Line]:
        """A microcontroller decodes weights into RAM, which is worth it only to meet a limit."""
        goal, target = self.goal, self.target
        decodes = not target.builds or (goal.max_size and not self.trials.has_samples)
        lines = list(weight_lines(for_speed=goal.prefers_speed)) if decodes else []
        if not is_drivable(self.trials.model):  # Integer activations make its prefill far slower.
            lines += integer_lines(target, io=False)
        if goal.prefers_speed:
            ends = [Line(line.widest) for line in lines if line.wider == "int8"]
            lines += ends + [Line(x) for line in ends for x in self._partly_float(line.widest)]
        return lines

    def _partly_float(self, recipe: Recipe) -> Iterator[Recipe]:
        """What the delegate declines in integers may be faster in float."""
        if not (recipe.activations and self.target.is_timed):
            return
        with progress.quiet():
            kinds = sorted(self.trials.declined(recipe) - self.trials.declined(Recipe()))
        for chosen in dict.fromkeys([tuple(kinds), *zip(kinds)]):
            yield from [recipe._replace(in_float=chosen)] * bool(chosen)

    def _by_placement(self, lines: Sequence[Line]) -> Iterator[list[Line]]:
        """In groups, first those that an accelerator takes most of. For speed, fastest first."""
        possible = [line for line in dict.fromkeys(lines) if self._sketch(line.widest)]
        if self.goal.prefers_speed:
            possible.sort(key=lambda line: self._cost(line.narrowest))
        for _, group in groupby(sorted(possible, key=self._placement), self._placement):
            yield list(group)

    def _placement(self, line: Line) -> tuple[float, int]:
        ends = filter(None, map(self._sketch, (line.narrowest, line.widest)))
        return min(sketch.placement for sketch in ends)

    def _follow(self, line: Line) -> None:
        if self.goal.seeks_accuracy:
            best = self._best(line)
            if not best or (best.sqnr_db or math.inf) < _NEARLY_EXACT_DB:
                self._fill(line)
        elif self.goal.prefers_speed:
            self._speed_up(line)
        else:
            self._shrink(line)

    def _fill(self, line: Line) -> None:
        """Samples can make a model a little larger than its sketch."""
        room = self.goal.max_size or 0
        for _ in range(2):
            found = self._measure(self._at(line, self._share_within(line, room)))
            if not found or found.drop is None or found.size <= (self.goal.max_size or 0):
                return
            room -= found.size - (self.goal.max_size or 0)

    def _shrink(self, line: Line) -> None:
        """If the largest of a line that would win is not good, no smaller one is."""
        if self._cost(line.narrowest) > (room := self._cost_to_beat(line)):
            if self._cost(line.widest) > room:
                return
        share = self._share_within(line, room)
        if not self._is_good(self._at(line, share)):
            self._widen(self._at(line, share))
        elif not self._is_good(line.narrowest):
            self._halve(line, share)

    def _speed_up(self, line: Line) -> None:
        """Each line that ends in int8 is followed by one that starts there."""
        if self._cost(line.narrowest) > self._cost_to_beat(line) or self._is_good(line.narrowest):
            return
        if line.wider is None:
            self._widen(line.narrowest)
        elif self._cost(line.narrowest) < _WORTH_A_TRIAL * self._cost(line.widest):
            if self._is_good(line.widest):
                self._halve(line, 1.0)

    def _halve(self, line: Line, good: float) -> None:
        """Between the narrowest, which is not good, and a share that is."""
        poor = 0.0
        for _ in range(self.trials.settings.effort.halvings):
            middle = halfway(poor, good, self._weights)
            if self._is_good(self._at(line, middle)):
                good = middle
            else:
                poor = middle

    def _widen(self, recipe: Recipe) -> None:
        """Where int8 activations lose too much, a budget in dB finds the layers to keep wider."""
        is_plain = (recipe.activations, recipe.weights, recipe.per_tensor) == (
            "int8",
            "int8",
            False,
        )
        pays = self.goal.prefers_speed or self.target.builds
        found = self._measure(recipe) if is_plain and pays and self.trials.has_samples else None
        if not (found and found.drop and found.sqnr_db):
            return
        excess_db = 10 * math.log10(max(found.drop / (self.goal.allowed_drop or 1e-9), 1))
        # A loss grows with the power of the error, or like changed answers with its amplitude.
        for gain_db in (excess_db, 2 * excess_db):
            min_sqnr = math.ceil(max(found.sqnr_db + gain_db, self.goal.min_sqnr or 0) + 1)
            if min_sqnr > found.sqnr_db + _MOST_GAIN_DB:
                return
            wider = self._measure(recipe._replace(min_sqnr=min_sqnr))
            if not wider or self.goal.is_met_by(wider):
                return
            if self.goal.cost(wider) > self._cost_to_beat(Line(recipe)):
                return

    def _share_within(self, line: Line, room: float) -> float:
        """The largest share of wider weights that fits so many bytes; 0 if none does."""
        low, high = [0.0, self._size(line.narrowest)], [1.0, self._size(line.widest)]
        if high[1] <= room or low[1] > room:
            return float(high[1] <= room)
        for turn in range(_MOST_FITTINGS):
            # The size is nearly linear in the share, but a large weight makes a step.
            way = 0.5 if turn % 3 == 2 else (room - low[1]) / (high[1] - low[1])
            share = low[0] + way * (high[0] - low[0])
            size = self._size(self._at(line, share))
            (low if size <= room else high)[:] = share, size
            if low[1] >= _CLOSE_ENOUGH * room:
                break
        return low[0]

    def _at(self, line: Line, share: float) -> Recipe:
        if share in (0, 1):
            return line.widest if share else line.narrowest
        return line.at(share, self._weights)

    @property
    def _weights(self) -> list[Weight]:
        with progress.quiet():
            return self.trials.mildest_first

    def _best(self, line: Line) -> Candidate | None:
        """The best so far that meets the goal, unless an accelerator takes less of it."""
        best = self.goal.ranked(self.trials.candidates)[:1]
        usable = (
            x for x in best if self.goal.is_met_by(x) and x.placement <= self._placement(line)
        )
        return next(usable, None)

    def _cost_to_beat(self, line: Line) -> float:
        best = self._best(line)
        return _WORTH_A_TRIAL * self.goal.cost(best) if best else math.inf

    def _is_good(self, recipe: Recipe) -> bool:
        found = self._measure(recipe)
        return found is not None and self.goal.is_met_by(found)

    def _cost(self, recipe: Recipe) -> float:
        return self.goal.cost(sketch) if (sketch := self._sketch(recipe)) else math.inf

    def _size(self, recipe: Recipe) -> float:
        return sketch.size if (sketch := self._sketch(recipe)) else math.inf

    def _sketch(self, recipe: Recipe) -> Candidate | None:
        with progress.quiet():
            return self.trials.sketch(recipe)

    def _measure(self, recipe: Recipe) -> Candidate | None:
        self._total = max(self._total, self._done + 2)
        progress.report("Optimizing", self._done, self._total)
        self._done += 1
        with progress.quiet():
            return self.trials.measure(recipe)
