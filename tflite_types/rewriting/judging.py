"""Whether a result is run before it is handed over, on which samples, and where."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from tflite_types.checking.examining import passes_on, runs_on
from tflite_types.checking.findings import Findings
from tflite_types.errors import RewriteError, RunError, UsageError
from tflite_types.evaluation.criteria import RUINED_DB
from tflite_types.evaluation.engines import usable_engines
from tflite_types.evaluation.evaluator import Evaluation, TaskMeter
from tflite_types.evaluation.latency import TIMED_ENGINE, Latency, time_briefly
from tflite_types.evaluation.pairing import MISMATCH
from tflite_types.evaluation.weight_noise import LEAST_SAFE_DB, is_very_large, weights_sqnr_db
from tflite_types.graph.model import Model
from tflite_types.rewriting.alternatives import changes_arithmetic, is_coarse
from tflite_types.rewriting.calibration import Calibration
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.passes.base import Pass
from tflite_types.rewriting.report import Verdict, Verification
from tflite_types.rewriting.scoring import make_runnable_on_litert, score_on_target
from tflite_types.rewriting.settings import Settings
from tflite_types.rewriting.validation import Validator
from tflite_types.rewriting.verify import Demand, Measured, Verifier
from tflite_types.samples.images import Scaling
from tflite_types.samples.samples import Samples
from tflite_types.targets import REFERENCE, all_targets
from tflite_types.targets.target import Target


class Judge(ExitStack):
    """Judges the result of a request, and others in its place on the same samples."""

    def __init__(
        self,
        original: Model,
        settings: Settings,
        meters: Callable[[], Sequence[TaskMeter]] = tuple,
    ) -> None:
        """`meters` makes further ones, for one engine."""
        super().__init__()
        self.original, self.settings, self._meters = original, settings, meters
        self.latest: tuple[Measured, Demand] | None = None
        """Of the last result that was run."""
        self.pixels = None if settings.pixels is None else Scaling.parse(settings.pixels)
        self.verifier: Verifier | None = None
        """Made for the first result that is run."""
        self.unused: dict[int, Samples] = {}
        """After a result has failed: by the `id` of some calibration data, the samples in it that
        the verifier does not have."""
        self._source: Calibration | None = None
        """The calibration that the verifier's samples are from, if they are."""

    def verdict(self, context: Context, validator: Validator, passes: Sequence[Pass]) -> Verdict:
        is_first, insists = self.verifier is None, self.settings.always_runs
        if not (insists or context.journal.lossy):
            return Verdict()
        if not insists and (reason := self._reason_not_to_run(context, passes)):
            return Verdict(not_run=reason)
        try:
            verifier = self.verifier = self.verifier or self._new_verifier(
                context, validator.before
            )
        except UsageError as error:
            if insists:
                raise
            return Verdict(not_run=str(error).removeprefix(f"{self.original.name}: "))
        if not verifier.fits:
            return Verdict(Verification(False, MISMATCH, None, []))
        demand, target, verifier.more_meters = self._demand(context), context.target, self._meters
        evaluation, _ = measured = self._measured(context, validator.latest, verifier, demand)
        self.latest = measured, demand
        if evaluation.original_failure and not (insists or evaluation.outputs):
            return Verdict(not_run=evaluation.original_failure)
        verification = verifier.verdict(context.model, target, measured, demand)
        if verification and context.effort.judges_twice:
            failed = self._failure_in_sample(context, validator.latest, verifier, demand)
            verification = verification if failed is None else failed
        if is_first and not verification:
            self.unused = {id(each.data): self._unused_of(each) for each in context.calibrations}
        timed = target.is_timed and verification
        return Verdict(verification, None, _latency(verifier, context, evaluation) if timed else [])

    def _failure_in_sample(
        self, context: Context, found: Findings, verifier: Verifier, demand: Demand
    ) -> Verification | None:
        """The held-back samples are few. A result that fails on the others is no better."""
        source = self._source
        if not (source and source in context.calibrations and source.score and source.held_back):
            return None
        if source.samples.are_passages:  # Hundreds of tokens are evidence enough.
            return None
        numbers = source.for_comparing
        measured = Measured(score_on_target(source, found, numbers), source.criteria)
        inputs = measured.evaluation.extent(len(numbers), "calibration ")
        verification = verifier.verdict(context.model, context.target, measured, demand, inputs)
        return None if verification else verification

    def _reason_not_to_run(self, context: Context, passes: Sequence[Pass]) -> str | None:
        if not any(engine.installed for engine in (*context.target.engines, *REFERENCE.engines)):
            return f"that needs {REFERENCE.engines[0].source}"
        of_weights = {each.code for each in context.journal.changes if each.lossy} == {"weights"}
        risky = any(is_coarse(step) or changes_arithmetic(step) for step in passes)
        if of_weights and not (risky or context.calibrations) and is_very_large(self.original):
            sqnr_db = weights_sqnr_db(self.original, context.model)
            if sqnr_db >= LEAST_SAFE_DB:
                return f"it is very large, and all its weights together keep {sqnr_db:.0f} dB"
        return None

    def _new_verifier(self, context: Context, before: Findings) -> Verifier:
        """On the samples to verify with, else on those held back, else on made-up ones."""
        data: Any = self.settings.verify if self.settings.verify is not True else None
        fitting = [each for each in context.calibrations if each.result is None]
        original, tokens = self._reference(before), context.effort.judged_tokens
        if data is not None or not fitting:
            return self.enter_context(Verifier(original, context.model, data, self.pixels, tokens))
        source = self._source = fitting[-1]
        with source.samples.copy(source.for_scoring) as samples:
            verifier = self.enter_context(Verifier(original, context.model, samples, None, tokens))
        verifier.origin = "held-back " if source.held_back else "calibration "
        return verifier

    def _reference(self, before: Findings) -> Model:
        """The original, or its nearest form that LiteRT gets right if no engine here does."""
        if any(passes_on(before, target) for target in _installed_targets(before.target)):
            return self.original
        copy = self.enter_context(self.original.copy())
        with suppress(RewriteError):
            make_runnable_on_litert(copy, keep_io=False)
        return copy if runs_on(copy, REFERENCE) else self.original

    def _demand(self, context: Context) -> Demand:
        assert self.verifier
        made_up = self.verifier.samples.made_up
        in_sample = self._source is not None and not self._source.held_back
        fitted = any(
            each.fitted and (in_sample or (made_up and each.samples.made_up))
            for each in context.calibrations
        )
        min_sqnr = self.settings.min_sqnr
        if self.settings.always_runs:
            return Demand.of(self.original, context.model, min_sqnr)._replace(fitted=fitted)
        # A user who sets a budget under the limit of ruin has chosen another limit.
        budgets = (each.min_sqnr for each in context.calibrations if each.min_sqnr is not None)
        lowest = min((budget for budget in budgets if budget < RUINED_DB), default=None)
        return Demand(lowest if min_sqnr is None else min_sqnr, fitted)

    def _measured(
        self, context: Context, found: Findings, verifier: Verifier, demand: Demand
    ) -> Measured:
        """Unless told to verify, a result that cannot run on its target here is run elsewhere."""
        model, target, source = context.model, context.target, self._source
        if source in context.calibrations and source.score and not source.follows_loss:
            return Measured(source.score, source.criteria)
        engines, gaps = usable_engines(model, target, verifier.samples)
        if self.settings.always_runs or (engines and passes_on(found, target.stand_in)):
            return verifier.measure(model, target, demand)
        if other := next((x for x in _installed_targets(target) if passes_on(found, x)), None):
            measured = verifier.measure(model, other, demand)
        else:
            with model.copy() as copy:
                engine = make_runnable_on_litert(copy)
                measured = verifier.measure(copy, REFERENCE, demand, [engine])
        measured.evaluation.gaps += gaps
        return measured

    def _unused_of(self, calibration: Calibration) -> Samples:
        taken = set(calibration.held_back if calibration is self._source else ())
        numbers = [number for number in range(len(calibration.samples)) if number not in taken]
        return self.enter_context(calibration.samples.copy(numbers))


def _latency(verifier: Verifier, context: Context, evaluation: Evaluation) -> list[Latency]:
    """From the runs that were made anyway, unless there were too few samples for that."""
    if verifier.samples.are_passages:
        return evaluation.latency
    if not evaluation.latency and TIMED_ENGINE.title in evaluation.engines and not evaluation.gaps:
        with suppress(RunError):  # The original may have run on another engine.
            return time_briefly(verifier.original, context.model, verifier.samples.firsts())
    return evaluation.latency


def _installed_targets(first: Target) -> list[Target]:
    """The targets whose own kernels can be run here."""
    others = [target for target in all_targets().values() if target.name != first.name]
    return [
        target
        for target in (first, *others)
        if target.stand_in is target and all(engine.installed for engine in target.engines)
    ]
