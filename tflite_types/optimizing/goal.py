"""What the user wants of a model, and which candidate comes nearest."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tflite_types.advice import option
from tflite_types.optimizing.recipes import Recipe
from tflite_types.text import size

USUAL_DROP = 1.0
"""The points that may be lost, where the user sets no budget on quality and none on size."""

_MARGIN_DB = 1.0

_TIMING_DOUBT = 1.05
"""Other types have to be timed faster by this factor, so that chance picks none that is slower."""

_CLEARLY, _SAME_DROP = 1.2, 0.25
"""A smaller factor, or fewer points, could be chance, and is worth no row of the report."""


@dataclass(frozen=True)
class Candidate:
    """One rewrite that was tried. What does not apply to the target is None."""

    description: str
    rewrite_options: str
    size: int
    arena: int | None
    on_host: int | None
    """The operators that a GPU or an NPU leaves to the processor."""
    milliseconds: float | None
    instructions: int | None
    """An estimate for one run on a Cortex-M."""
    drop: float | None = None
    """The points that it is expected to lose. None if its size or its time ruled it out first."""
    sqnr_db: float | None = None
    chosen: bool = False
    _recipe: Recipe = field(default=Recipe(), repr=False)
    _most_drop: float = field(default=0.0, repr=False)
    """The drop with a margin for the luck of the samples."""
    _host_share: float = field(default=0.0, repr=False)
    _fault: str | None = field(default=None, repr=False)
    """Why it would be refused, as a ruined model is."""

    @property
    def time(self) -> float:
        return self.milliseconds or self.instructions or 0

    @property
    def placement(self) -> tuple[float, int]:
        """The less, the more of it is on the accelerator."""
        return round(self._host_share, 1), self.on_host or 0

    @property
    def loss(self) -> tuple[float, float]:
        """Orders candidates by quality. The SQNR tells those apart that lose next to nothing."""
        drop = math.inf if self.drop is None else round(self.drop, 2)
        return drop, -min(round(self.sqnr_db or 80), 80)


class Goal(NamedTuple):
    prefers_speed: bool = False
    max_size: int | None = None
    max_arena: int | None = None
    max_drop: float | None = None
    min_sqnr: float | None = None

    @property
    def seeks_accuracy(self) -> bool:
        return self.max_size is not None and not self.prefers_speed

    @property
    def allowed_drop(self) -> float:
        if self.max_drop is not None:
            return self.max_drop
        return math.inf if self.seeks_accuracy or self.min_sqnr is not None else USUAL_DROP

    def cost(self, candidate: Candidate) -> float:
        if not (self.prefers_speed and candidate.time):
            return candidate.size
        is_changed = candidate.milliseconds and candidate._recipe != Recipe()
        return candidate.time * (_TIMING_DOUBT if is_changed else 1)

    def misses(self, candidate: Candidate) -> Iterator[tuple[float, str]]:
        """Each budget that it breaks: by which factor, and in words."""
        arena, drop, sqnr_db = candidate.arena or math.inf, candidate.drop, candidate.sqnr_db
        if self.max_size and candidate.size > self.max_size:
            over = f"{size(candidate.size - self.max_size)} over {option('max_size')}"
            yield candidate.size / self.max_size, f"has {size(candidate.size)}, {over}"
        if self.max_arena and arena > self.max_arena:
            over = f"{size(arena)}, {size(arena - self.max_arena)} over {option('max_arena')}"
            needed = over if candidate.arena else "unknown size"
            yield arena / self.max_arena, f"needs an arena of {needed}"
        if self.max_drop is not None and drop is not None and drop > self.max_drop:
            over = option("max_drop", self.max_drop)
            yield (1 + drop) / (1 + self.max_drop), f"loses about {drop:.2g} points, over {over}"
        if self.min_sqnr is not None and sqnr_db is not None and sqnr_db < self.min_sqnr:
            under = option("min_sqnr", self.min_sqnr)
            yield 10 ** ((self.min_sqnr - sqnr_db) / 20), f"keeps {sqnr_db:.1f} dB, under {under}"
        if candidate._fault:
            yield 1 + (drop or 0) / 100, f"would be refused: {candidate._fault.rstrip('.')}"

    def admits(self, candidate: Candidate) -> bool:
        """Whether it was measured, and meets every budget that the user has set."""
        return candidate.drop is not None and not any(self.misses(candidate))

    def is_met_by(self, candidate: Candidate) -> bool:
        """A budget of the user's gets a margin, so that it is likely to hold on other samples."""
        least_db = -math.inf if self.min_sqnr is None else self.min_sqnr + _MARGIN_DB
        is_clear = candidate.sqnr_db is None or candidate.sqnr_db >= least_db
        drop = (candidate.drop or 0) if self.max_drop is None else candidate._most_drop
        return self.admits(candidate) and is_clear and drop <= self.allowed_drop

    def fits(self, candidate: Candidate) -> bool:
        """Whether it is within the limits on memory."""
        return not any(self.misses(replace(candidate, drop=None, sqnr_db=None, _fault=None)))

    def ranked(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """Those that it admits, the best first. If all lose too much, that is the most accurate."""

        def rank(each: Candidate) -> tuple[object, ...]:
            by_cost = self.is_met_by(each) and not self.seeks_accuracy
            merits = (self.cost(each), each.loss) if by_cost else (each.loss, each.size)
            return each.placement, not by_cost, *merits

        return sorted(filter(self.admits, candidates), key=rank)

    def nearest(self, candidates: Sequence[Candidate]) -> Candidate:
        """Of some that miss a budget. One that fits, but loses too much, comes first."""

        def distance(each: Candidate) -> tuple[bool, float]:
            return each.drop is None, math.prod(factor for factor, _ in self.misses(each))

        return min(candidates, key=distance)


def unbeaten(candidates: Sequence[Candidate]) -> list[Candidate]:
    """By size, the chosen one and each that is clearly better in something than all smaller."""

    def beats(a: Candidate, b: Candidate) -> bool:
        return (
            (a.drop or 0) <= _CLEARLY * (b.drop or 0) + _SAME_DROP
            and a.time <= _CLEARLY * b.time
            and (a.arena or 0) <= _CLEARLY * (b.arena or 0)
            and a.placement <= b.placement
        )

    front: list[Candidate] = []
    measured = (each for each in candidates if each.drop is not None and not each._fault)
    for each in sorted(measured, key=lambda each: (each.size, not each.chosen, each.loss)):
        if each.chosen or not any(beats(other, each) for other in front):
            front.append(each)
    return front
