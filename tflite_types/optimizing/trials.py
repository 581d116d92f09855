"""Carrying out a recipe: quickly, to learn its size and time, or in full, to learn its quality."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from tflite_types.checking.placement import Partitioning
from tflite_types.dtypes.table import TensorType
from tflite_types.errors import BudgetError, RewriteError, RunError, UsageError
from tflite_types.evaluation.drop import Drop, drops
from tflite_types.evaluation.latency import Latency, time_models
from tflite_types.evaluation.meters.distance import lowest_db
from tflite_types.graph.model import Model
from tflite_types.ops.shapes.inference import Inference
from tflite_types.optimizing.data import Data, Part
from tflite_types.optimizing.goal import Candidate, Goal
from tflite_types.optimizing.recipes import LEAST_ELEMENTS, Recipe, Weight
from tflite_types.reports.inspect.scheme import scheme
from tflite_types.rewriting.attempt import Rewritten, attempt
from tflite_types.rewriting.calibration import MadeUp
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.judging import Judge
from tflite_types.rewriting.options import Options
from tflite_types.rewriting.passes.base import Pass
from tflite_types.rewriting.passes.fix import Fix
from tflite_types.rewriting.passes.plan_memory import PlanMemory
from tflite_types.rewriting.passes.strip import Strip
from tflite_types.rewriting.quantization.budget import harms, savings
from tflite_types.rewriting.quantization.plan import Plan
from tflite_types.rewriting.quantization.quantize import PLACEHOLDERS, calibrate_on
from tflite_types.rewriting.quantization.refinements import error_feedback
from tflite_types.rewriting.quantization.statistics import Observer
from tflite_types.rewriting.report import IncompleteError, Report, Verification
from tflite_types.rewriting.selection import EVERYTHING
from tflite_types.rewriting.settings import Settings
from tflite_types.rewriting.weight_request import Request
from tflite_types.targets import REFERENCE
from tflite_types.targets.instructions import instructions

_TIMING_SECONDS = 0.6
_HOPELESS_DROP = 40.0


class Outcome(NamedTuple):
    """A result that was run. The caller closes its model."""

    result: Rewritten
    candidate: Candidate
    drops: list[Drop]


class Trials(ExitStack):
    """Remembers what each recipe gave. Close it when done."""

    def __init__(
        self,
        model: Model,
        simplified: Model,
        data: Data,
        base: Options,
        settings: Settings,
        goal: Goal,
    ) -> None:
        """`base` has the user's options, which every recipe gets too."""
        super().__init__()
        self.model, self.data, self.settings, self.goal = model, data, settings, goal
        self._simplified, self._base = simplified, base
        self._judge = self.enter_context(self.judge_on(data.choosing))
        self._sketches: dict[Recipe, tuple[Candidate, Report] | None] = {}
        self._measured: dict[object, Candidate | None] = {}
        self.errors: list[Exception] = []
        """Why some recipes could not be carried out."""
        self.failed: dict[Recipe, Exception] = {}
        """Those whose sketch could be made, but not the model itself."""
        self.original_ms: float | None = None
        self.on_measured: Callable[[Candidate], None] = lambda _: None

    @property
    def candidates(self) -> list[Candidate]:
        """The measured ones, and then the sketches."""
        sketches = (found[0] for found in self._sketches.values() if found)
        return [*filter(None, self._measured.values()), *sketches]

    def judge_on(self, part: Part) -> Judge:
        return Judge(self.model, self.settings._replace(verify=part.samples), part.meters)

    def sketch(self, recipe: Recipe) -> Candidate | None:
        """Made without samples, so it has all but its quality. None if it cannot be made."""
        return found[0] if (found := self._sketch(recipe)) else None

    def declined(self, recipe: Recipe) -> set[str]:
        """The kinds of operator that the accelerator would leave."""
        placement = found[1].placement if (found := self._sketch(recipe)) else None
        return {group.operator for group in placement.on_host} if placement else set()

    def sketched(self, recipe: Recipe) -> Rewritten:
        """The caller closes its model."""
        data = PLACEHOLDERS if recipe.activations and self.has_samples else None
        return self._attempt(recipe._replace(min_sqnr=None), data, None)

    def _sketch(self, recipe: Recipe) -> tuple[Candidate, Report] | None:
        if recipe not in self._sketches:
            self._sketches[recipe] = None
            try:
                result = self.sketched(recipe)
            except (RewriteError, UsageError) as error:
                self.errors.append(error)
                return None
            with result.model, suppress(RunError):
                self._sketches[recipe] = self._candidate(recipe, result, []), result.report
        return self._sketches[recipe]

    def measure(self, recipe: Recipe) -> Candidate | None:
        """A sketch that breaks a budget is not run, and two that are alike are run once."""
        if not (found := self._sketch(recipe._replace(min_sqnr=None))):
            return None
        sketch, report = found
        if not self.goal.fits(sketch):
            return sketch
        key = recipe.min_sqnr, sketch.size, repr([(c.message, c.names) for c in report.changes])
        if key not in self._measured:
            self._measured[key] = None
            if outcome := self.run(recipe, self.data.calibrating, self._judge):
                outcome.result.model.close()
                self._measured[key] = outcome.candidate
                self.on_measured(outcome.candidate)
        return self._measured[key]

    @property
    def has_samples(self) -> bool:
        return not isinstance(self.data.calibrating, MadeUp)

    def run(self, recipe: Recipe, data: Any, judge: Judge) -> Outcome | None:
        """None if the recipe fails. Raises RunError if the input model does not run."""
        fits = recipe.weights in ("int8", "int4") and (self.has_samples or not recipe.activations)
        try:
            result = self._attempt(recipe, data if fits else None, judge)
        except (RewriteError, RunError) as error:
            self.errors.append(error)
            if not isinstance(error, BudgetError):
                self.failed[recipe] = error
            return None
        with ExitStack() as on_failure:
            on_failure.enter_context(result.model)
            outcome = self._outcome(recipe, result, judge)
            on_failure.pop_all()
        return outcome

    def _outcome(self, recipe: Recipe, result: Rewritten, judge: Judge) -> Outcome:
        verification = result.report.verification
        assert verification is not None and judge.latest
        (evaluation, criteria), demand = judge.latest
        if evaluation.original_failure and not evaluation.outputs:
            raise RunError(
                f"{self.model.name}: choosing needs the model to run, and it does not: "
                f"{evaluation.original_failure.rstrip('.')}. `rewrite` can change it without a run."
            )
        found = (
            [] if evaluation.failures else list(drops(evaluation, criteria, fitted=demand.fitted))
        )
        sqnr_db = min((lowest_db(each) for each in verification.outputs), default=math.inf)
        candidate = replace(
            self._candidate(recipe, result, result.report.latency),
            drop=max((max(drop.expected, 0) for drop in found), default=100.0),
            _most_drop=max((drop.most for drop in found), default=100.0),
            sqnr_db=sqnr_db if math.isfinite(sqnr_db) else None,
        )
        candidate = replace(candidate, _fault=self.fault(verification, candidate.drop))
        return Outcome(result, candidate, found)

    def fault(self, verification: Verification, drop: float | None = None) -> str | None:
        """Why a result is of no use, if it is not."""
        if not verification:
            worst = next(iter(verification.quality), None)
            return str(worst) if worst and worst.margin_db < 0 else verification.message
        # A few samples prove no ruin, but such a figure is no ground for choosing it either.
        is_hopeless = self.settings.min_sqnr is None and (drop or 0) > _HOPELESS_DROP
        return f"it loses about {drop:.0f} points" if is_hopeless else None

    def _passes(self, recipe: Recipe, data: Any) -> list[Pass]:
        more = self._finishing(recipe)
        given: dict[str, Any] = recipe.options | {"calibration": data, "keep_io": more["keep_io"]}
        # Only the user can forbid `Fix` to change a type that the target cannot take.
        passes = [*replace(self._base, **given).passes(), Fix(keep_io=self._base.keep_io)]
        return passes + [PlanMemory()] * more["plan_memory"] + [Strip()] * more["strip"]

    def _finishing(self, recipe: Recipe) -> dict[str, bool]:
        """The options of `rewrite` that a recipe gets beside its own."""
        base, target = self._base, self.settings.target
        names_both = base.io or (base.inputs and base.outputs)
        return {
            "keep_io": bool(recipe.activations and not (recipe.changes_io or names_both)),
            "simplify": True,
            "fix": True,
            "plan_memory": bool(target.builds and not target.planner),
            "strip": self.goal.max_size is not None or not self.goal.prefers_speed,
        }

    def _attempt(self, recipe: Recipe, data: Any, judge: Judge | None) -> Rewritten:
        """Raises IncompleteError if the result does not pass `check`."""
        settings = judge.settings if judge else self.settings._replace(verify=False)
        result = attempt(self.model, self._passes(recipe, data), settings, judge)
        if result.report.errors:
            result.model.close()
            said = (text for text in result.report.warnings if result.report.errors[0] in text)
            raise IncompleteError(f"{self.model.name}: {next(said)}", result.report)
        return result

    def _candidate(self, recipe: Recipe, result: Rewritten, latency: list[Latency]) -> Candidate:
        (model, report, _), target = result, self.settings.target
        shares = None
        if target.accelerator and not target.is_timed:
            shares = Partitioning.of(Inference(model), target)
        return Candidate(
            str(recipe) or self._plain_description(model),
            recipe.flags(self._finishing(recipe)),
            report.bytes_after,
            report.arena_after.needed if report.arena_after else None,
            len(shares.on_host) if shares else None,
            self._milliseconds(model, latency) if target.is_timed else None,
            None if target.accelerator else instructions(model, target),
            _recipe=recipe,
            _host_share=shares.host_share if shares else 0.0,
        )

    def _plain_description(self, model: Model) -> str:
        before, after = scheme(self.model), scheme(model)
        return f"{after}, as it was" if after == before else f"{after}, as the target needs"

    def _milliseconds(self, model: Model, latency: list[Latency]) -> float | None:
        """The machine's load changes, so each time is taken as a share of the original's."""
        verifier = self._judge.verifier
        if self.goal.prefers_speed and verifier and not verifier.samples.are_passages:
            inputs = [(sample, sample) for sample in verifier.samples.firsts()]
            latency = time_models(verifier.original, model, inputs, _TIMING_SECONDS)
        if not latency:
            return None
        before, after = sum(each.a_ms for each in latency), sum(each.b_ms for each in latency)
        self.original_ms = self.original_ms or before
        return self.original_ms * after / before

    @cached_property
    def mildest_first(self) -> list[Weight]:
        """Each weight alone is tried in int4. Those that do least harm for their saving lead."""
        context = Context(self._simplified.copy(), REFERENCE, self.settings.effort)
        context.saves_time, context.as_asked = self.goal.prefers_speed, True
        plan = Plan(Request(TensorType.INT4, EVERYTHING, True, min_elements=LEAST_ELEMENTS))
        with context.model, context.resources:
            calibration = calibrate_on(context, self.data.calibrating, None)
            if calibration.samples.are_photos or not calibration.samples.made_up:
                observer = Observer(calibration, context.model)
                plan = error_feedback.propose(context, plan, observer) or plan
            saved, by_name = savings(context), dict[str, Weight]()
            for weight, harm in harms(context, calibration, plan).items():
                name, saving, total = by_name.get(weight.name, (weight.name, 0, 0.0))
                more = saved[weight.data]
                by_name[name] = Weight(name, saving + more, total + harm * more)
        return sorted(by_name.values(), key=lambda weight: weight.harm / weight.saving)
