"""Running a model before and after a rewrite."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from tflite_types.advice import DEFAULT_TARGET, verifying
from tflite_types.checking.examining import examine
from tflite_types.evaluation.criteria import RUINED_DB, Criteria
from tflite_types.evaluation.evaluator import (
    JUDGED_TOKENS,
    Evaluation,
    Evaluator,
    Subject,
    TaskMeter,
)
from tflite_types.evaluation.half_range import Overflow, described, overflows
from tflite_types.evaluation.inputs import asking_for_data, samples_for
from tflite_types.evaluation.kinds.base import Quality
from tflite_types.evaluation.meters.distance import Distance, lowest_db
from tflite_types.evaluation.meters.parts import standing
from tflite_types.evaluation.pairing import MISMATCH, by_position
from tflite_types.graph.model import Model, as_model
from tflite_types.rewriting import tolerances
from tflite_types.rewriting.report import Verification
from tflite_types.samples.images import Scaling
from tflite_types.samples.samples import Samples
from tflite_types.targets import target_named
from tflite_types.targets.target import Engine, Target


def verify(
    before: Model,
    after: Model,
    data: Any = None,
    target: str = DEFAULT_TARGET,
    min_sqnr: float | None = None,
) -> Verification:
    """Whether `after` is close enough to `before`, on every engine of the target.

    `data` is sample data; by default the inputs are made up. With `min_sqnr`, each output and each
    part of one needs so many dB. By default, a fine change such as float16 has a tolerance of its
    own, and any other must not ruin the model. Where a rewrite has cut the model or changed its
    shapes, `before` is compared at the new inputs and outputs, which `data` has to fit.

    A GPU or an NPU is not run: the processor computes the outputs, and `check` vouches for it.
    """
    chosen, before, after = target_named(target), as_model(before), as_model(after)
    with Verifier(before, after, data) as verifier:
        demand = Demand.of(before, after, min_sqnr)
        if not verifier.fits:
            return Verification(False, MISMATCH, demand.reported, [])
        return verifier.verdict(after, chosen, verifier.measure(after, chosen, demand), demand)


class Demand(NamedTuple):
    """What a result has to reach."""

    min_sqnr: float | None = None
    """Of each output and each part of one. Under 10 dB, it takes the place of the test for ruin."""
    fitted: bool = False
    """Whether the result was fitted to the samples, or to ones made up like them."""

    @classmethod
    def of(cls, before: Model, after: Model, min_sqnr: float | None) -> Demand:
        if min_sqnr is None and (suited := tolerances.between(before, after)) > RUINED_DB:
            return cls(suited)
        return cls(min_sqnr)

    @property
    def reported(self) -> float | None:
        if self.min_sqnr is None:
            return RUINED_DB
        return self.min_sqnr if math.isfinite(self.min_sqnr) else None


class Measured(NamedTuple):
    evaluation: Evaluation
    criteria: Criteria
    """They made the evaluation's task meters."""


class Verifier(ExitStack):
    """Verifies any number of results of one model, on the same samples. Close it when done."""

    def __init__(
        self,
        before: Model,
        after: Model,
        data: Any,
        pixels: Scaling | None = None,
        tokens: int = JUDGED_TOKENS,
    ) -> None:
        """All results have to take and give what `after` does. `tokens` is as for `Evaluator`."""
        super().__init__()
        self._tokens = tokens
        self.more_meters: Callable[[], Sequence[TaskMeter]] = tuple
        """Makes further meters, for one engine."""
        with ExitStack() as opened:
            if len(after.boundary_edits) > len(before.boundary_edits):
                before = opened.enter_context(before.aligned_with(after))
            pairings = by_position(before, after)
            self.original, self.fits = before, pairings is not None
            samples = samples_for(before, pairings, data, pixels, tokens) if pairings else Samples()
            self.samples = opened.enter_context(samples)
            self.origin = "made-up " if data is None or samples.made_up else ""
            self.push(opened.pop_all())

    def measure(
        self, after: Model, target: Target, demand: Demand, engines: Sequence[Engine] = ()
    ) -> Measured:
        """Run both models on `engines`, by default those of the target."""
        inside = after if demand.min_sqnr is None else None
        criteria, models = Criteria(self.original, self.samples, inside), [self.original, after]
        with ExitStack() as stack:
            if criteria.exposes:
                models = [stack.enter_context(model.copy()) for model in models]
                for model in models:
                    criteria.expose(model)
            evaluator = stack.enter_context(
                Evaluator(models[0], "the input model", self.samples, tokens=self._tokens)
            )
            subject = Subject(
                models[1],
                "the rewritten model",
                task_meters=lambda: [*criteria.meters(), *self.more_meters()],
            )
            return Measured(evaluator.evaluate(subject, target, engines=engines), criteria)

    def verdict(
        self, after: Model, target: Target, measured: Measured, demand: Demand, inputs: str = ""
    ) -> Verification:
        """`inputs` says in words what was measured on, if not its own samples."""
        found, made_up = measured.evaluation, self.samples.made_up
        if found.across_engines and demand.min_sqnr == math.inf:
            demand = demand._replace(min_sqnr=tolerances.across_engines(after))
        outputs = measured.criteria.outputs(found)
        quality = measured.criteria.judge(found, fitted=demand.fitted)
        inputs = inputs or found.extent(len(self.samples), self.origin)
        ok, message = _unmeasured(found) or _close_enough(found, outputs, quality, demand, inputs)
        if not ok and made_up:
            message = f"{message.rstrip('.')}. {_advice(found, self.original)}"
        if ok and target.accelerator and not target.accelerator.shares_processor:
            if errors := examine(after, target).errors:
                ok, message = False, f"the result does not pass `check`: {errors[0].message}"
        ran, gaps = found.engines and not found.failures, [*found.left_out, *_not_runnable(target)]
        observed = () if made_up or self.samples.are_passages else self.samples
        too_large = overflows(after, target, observed) if ran else []
        # A constant that overflows is mostly a mask, which minus infinity serves as well.
        if ok and too_large and not any(overflow.constant for overflow in too_large):
            ok, message = False, described(too_large, target)
        notes = list(_notes(target, gaps, too_large if ok else [], made_up))
        message = ". ".join([message.rstrip("."), *notes]) if notes else message
        return Verification(
            ok, message, demand.reported, outputs, found.engines, gaps, made_up, too_large, quality
        )


def _not_runnable(target: Target) -> Iterator[str]:
    """What a target includes that cannot be run here."""
    if target.accelerator and not target.accelerator.shares_processor:
        yield f"{target.accelerator.title} itself, for which only `check` vouches"
    elif target.part_of and target.name != target.stand_in.name:
        yield f"the optimized kernels of {target.title}, for which only `check` vouches"
    if target.release and not target.release.is_current:
        yield f"release {target.release.name}, for which only `check` vouches"


def _notes(
    target: Target, gaps: list[str], too_large: list[Overflow], made_up: bool
) -> Iterator[str]:
    if gaps:
        yield f"Not verified on {'; nor on '.join(gaps)}"
    if too_large:
        yield described(too_large, target)
    if target.accelerator and target.accelerator.computes_in_half and made_up:
        yield f"To find the tensors that overflow float16, give samples with {verifying()}"


def _unmeasured(found: Evaluation) -> tuple[bool, str] | None:
    """The verdict, if one of the models did not run."""
    if found.original_failure and not found.engines:
        return False, f"nothing can be compared, for {found.original_failure}"
    if found.failures:
        return False, found.failures[0]
    if found.original_failure and not found.outputs:
        return True, (
            f"the result runs on {' and '.join(found.engines)}, but there is nothing to compare "
            f"it with ({found.original_failure.rstrip('.')})"
        )
    return None


def _close_enough(
    found: Evaluation, outputs: list[Distance], quality: list[Quality], demand: Demand, inputs: str
) -> tuple[bool, str]:
    engines, min_sqnr = " and ".join(found.engines), demand.min_sqnr
    if all(distance.sqnr_db is None for distance in found.outputs):
        return True, f"outputs are identical on {inputs}, on {engines}"
    tests = []
    if min_sqnr is not None:
        worst = min(outputs, key=lambda distance: (distance.within(min_sqnr), lowest_db(distance)))
        needed = f"{min_sqnr:g} dB" if math.isfinite(min_sqnr) else "identical outputs"
        tests.append((worst.within(min_sqnr), standing(worst), worst.engine, needed))
    if min_sqnr is None or min_sqnr >= RUINED_DB:
        poorest = quality[0]
        tests.append((poorest.margin_db >= 0, str(poorest), poorest.engine, poorest.needed))
    ok, clause, engine, needed = min(tests, key=lambda test: test[0])
    return ok, f"{clause} on {inputs}, on {engines if ok else engine}; needed: {needed}"


def _advice(found: Evaluation, before: Model) -> str:
    request = f"Give real ones with {verifying()}"
    if found.original_failure:
        return asking_for_data(before, request)
    return f"Made-up inputs can mislead. {request}."
