"""Dividing the samples, and holding a result to those that judge it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from tflite_types.checking.examining import passes_on, runs_on
from tflite_types.checking.findings import Findings
from tflite_types.errors import BudgetError
from tflite_types.evaluation.meters.parts import standing
from tflite_types.graph.model import Model
from tflite_types.io.layout import FileLayout
from tflite_types.ops.numerics.work import multiply_accumulates
from tflite_types.ops.patterns.carried import keeps_state
from tflite_types.rewriting.calibration.scoring import Score, Scorer
from tflite_types.rewriting.context import Context
from tflite_types.runtime.session import Session, require_runtime
from tflite_types.samples.samples import read_samples
from tflite_types.targets import REFERENCE
from tflite_types.targets.target import Engine

HELD_BACK = 4
"""With a budget, every fourth sample is kept out of calibration to judge it."""

LEAST_SCORED, MOST_SCORED = 4, 64
"""Samples per entry point on which a result's SQNR is measured."""

_SCORING_WORK, _QUICK_FITTING_WORK = 1e9, 4e8
"""In multiply-accumulates. A large model has large outputs too, so it needs fewer samples."""

_LEAST_FITTED = 16

_HEAVY_WORK = 2e6
"""From here on, XNNPACK is worth using."""

LOW_SQNR = 15.0


class Work(NamedTuple):
    """What a pass did, for the report."""

    summary: str
    seen: list[int]
    """The numbers of the samples that it learned from."""
    advice: Callable[[float], str]
    """For a low score."""


class Judge:
    """Made before the model is changed."""

    def __init__(self, context: Context, data: Any, min_sqnr: float | None) -> None:
        require_runtime()
        self.context, self.min_sqnr, keep = context, min_sqnr, context.resources.enter_context
        self.session = keep(Session())
        self.samples = keep(read_samples(context.model, data))
        self.reference = self._copy_to_run()
        self._work = max(sum(map(multiply_accumulates, context.model.operators())), 1)
        self._scored = int(min(max(_SCORING_WORK // self._work, LEAST_SCORED), MOST_SCORED))
        self.holding_back = False
        self.hold_back(for_fitting=False)

    def hold_back(self, *, for_fitting: bool) -> None:
        """Fitted weights do better on their own samples, so they too are judged on others."""
        least = min(self.samples.counts.values())
        self.holding_back = least >= (HELD_BACK if self.min_sqnr is not None else 3 * HELD_BACK)
        self.holding_back &= for_fitting or self.min_sqnr is not None

    def calibrating(self) -> list[int]:
        """The numbers of some samples, as the next three methods give too."""
        return [i for i, judges in enumerate(self._divided()) if not (judges and self.holding_back)]

    def observing(self) -> list[int]:
        """For the ranges, which need every extreme. Only a budget is worth missing some."""
        return list(range(len(self.samples))) if self.min_sqnr is None else self.calibrating()

    def a_few_calibrating(self) -> list[int]:
        """From all over the samples, as many as a fit takes little time for."""
        numbers = self.calibrating()
        if keeps_state(self.reference):
            return numbers
        total = len(numbers) // len(self.samples.counts)
        step = max(int(total // max(_QUICK_FITTING_WORK / self._work, _LEAST_FITTED)), 1)
        seen, few = Counter[int](), []
        for number in numbers:
            entry = self.samples.entries[number]
            # The pick shifts in each run, as in `_divided`.
            run, place = divmod(seen[entry], step)
            seen[entry] += 1
            if place == run % step:
                few.append(number)
        return few

    def judging(self) -> list[int]:
        return [i for i, judges in enumerate(self._divided()) if judges]

    def is_small(self) -> bool:
        """Whether running all samples takes no more work than a few of a typical model do."""
        return self.a_few_calibrating() == self.calibrating()

    def _divided(self) -> Iterator[bool]:
        """Whether each sample judges."""
        seen, counts, streams = Counter[int](), self.samples.counts, keeps_state(self.reference)
        for entry in self.samples.entries:
            number, count = seen[entry], counts[entry]
            seen[entry] += 1
            scored = min(count // HELD_BACK if self.holding_back else count, self._scored)
            # The pick shifts in each run, lest it always meet the same one of four classes.
            run, place = divmod(number, count // scored)
            spread = run < scored and place == (run + 3) % (count // scored)
            # The end of a stream, so that neither part has gaps.
            yield number >= count - scored if streams else spread

    def accept_stand_in(self) -> None:
        """Judge against the model as it is now, if the runtime cannot compute it as it came."""
        if not runs_on(self.reference, REFERENCE):
            self.reference = self._copy_to_run()

    def _copy_to_run(self) -> Model:
        copy = self.context.resources.enter_context(self.context.model.copy())
        copy.shares_structure = False  # That only makes the file smaller, and takes time.
        return copy

    @cached_property
    def engine(self) -> Engine:
        """The fastest that is right for the float model."""
        heavy = self._work >= _HEAVY_WORK and runs_on(self.context.model, REFERENCE)
        return REFERENCE.engines[-1 if heavy else 0]

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(
            self.context, self.session, self.engine, self.reference, self.samples, self.judging()
        )

    def warn_if_none_held_back(self) -> None:
        if not self.holding_back:
            self.context.journal.warn(
                f"With fewer than {HELD_BACK} samples, none was held back to judge the budget."
            )

    def at_the_end(self, stand_in: Callable[[], Findings], work: Work | None = None) -> None:
        """Score the final model; or `stand_in`, if that cannot be run or takes other inputs."""
        context, edits = self.context, self.context.model.boundary_edits
        scorer = self.scorer

        def judge(result: Findings, layout: FileLayout) -> None:
            model = result.model
            if not any(model.graph_revision):
                return
            same = model.boundary_edits == edits
            score = scorer.on_target(result, layout) if same else None
            runs = same and not score and passes_on(result, REFERENCE)
            self._hold(score or scorer.on_reference(result if runs else stand_in()), work)

        context.final_checks.append(judge)

    def _hold(self, score: Score, work: Work | None) -> None:
        journal, min_sqnr = self.context.journal, self.min_sqnr
        journal.sqnr_db = score.sqnr_db if math.isfinite(score.sqnr_db) else None
        if score.worst and min_sqnr is not None and not score.worst.within(min_sqnr):
            raise BudgetError(
                f"the budget of {min_sqnr:g} dB cannot be met: with the other changes asked for, "
                f"{standing(score.worst)} on {score.worst.engine}. Lower it, or leave those out."
            )
        if work is None:
            return
        journal.change("calibrate", self._summary(score, work), None)
        for gap in self.scorer.gaps:
            journal.warn(f"The SQNR was not measured on {gap}.")
        if score.worst and score.sqnr_db < LOW_SQNR and min_sqnr is None:
            journal.warn(
                f"The outputs keep only {score.sqnr_db:.1f} dB SQNR, which may ruin the model "
                f"({standing(score.worst)} on {score.worst.engine}). {work.advice(score.sqnr_db)}"
            )

    def _summary(self, score: Score, work: Work) -> str:
        engines = " and ".join(engine.title for engine in score.engines)
        kind = "held-back" if set(work.seen).isdisjoint(self.judging()) else "calibration"
        part = score.worst and score.worst.worst_part
        return (
            f"{work.summary}; "
            f"output SQNR {score.sqnr_db:.1f} dB{f' in the worst part, {part},' if part else ''} "
            f"on {len(self.scorer.expected)} {kind} samples, on {engines}"
        )
