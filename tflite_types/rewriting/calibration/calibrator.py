"""The steps from a model and samples to an integer model."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from tflite_types.advice import Step, option
from tflite_types.analysis.check import examine
from tflite_types.analysis.measuring import runs_on
from tflite_types.analysis.output_meter import standing
from tflite_types.analysis.summary import file_size
from tflite_types.dtypes.table import TensorType, label
from tflite_types.errors import BudgetError
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.graph.twins import Twins
from tflite_types.rewriting import tolerances
from tflite_types.rewriting.calibration import budget, doubts
from tflite_types.rewriting.calibration.assign import Assigner, Wide
from tflite_types.rewriting.calibration.goal import Goal
from tflite_types.rewriting.calibration.observe import Observed, observe
from tflite_types.rewriting.calibration.prepare import Candidates, drop_idle_clamps
from tflite_types.rewriting.calibration.scoring import Score, Scorer
from tflite_types.rewriting.calibration.wide import Crowding, crowded_inputs, crowded_outputs
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.retyping.apply import retype
from tflite_types.rewriting.transforms.boundary_types import retype_boundary
from tflite_types.rewriting.transforms.replacing import replace_operators
from tflite_types.rewriting.weights.request import Request
from tflite_types.rewriting.weights.store import store_weights
from tflite_types.runtime.entries import entries
from tflite_types.runtime.samples import Sample, Samples, read_samples
from tflite_types.runtime.session import Session, require_runtime
from tflite_types.targets import REFERENCE
from tflite_types.targets.base.target import Target
from tflite_types.targets.modes.measured import MeasuredSupport

_T = TensorType

HELD_BACK = 4
"""With a budget, every fourth sample is kept out of calibration to judge it."""

MAX_SCORED = 64
"""Samples per entry point on which a result's SQNR is measured."""

LOW_SQNR = 15.0

WORTHWHILE_DB = 6.0
"""What keeping an input in float has to gain."""

GOOD_SQNR = 30.0


def calibrate(context: Context, goal: Goal, data: Any) -> None:
    """Quantize what can be."""
    require_runtime()
    model = context.model
    samples = context.resources.enter_context(read_samples(model, data))
    fed = [entries(model)[number].graph for number in samples.counts]
    calibrator = _Calibrator(context, goal, samples)
    with model.copy() as original:
        candidates = Candidates(context, goal.mode(goal.activations), goal.selection, fed)
        chosen = []
        if not candidates.all_quantized():
            candidates.make_float32()
            candidates.replace_blocked()
            chosen = candidates.chosen()
        elif candidates.note_already():
            _adjust_quantized(context, goal)
        if chosen or goal.min_sqnr is not None:
            # Judge against the model as it came, unless the runtime cannot compute that.
            calibrator.run(original if runs_on(original, REFERENCE) else model, chosen)


def _adjust_quantized(context: Context, goal: Goal) -> None:
    """A model that has the right activations may still need other weights, inputs or outputs."""
    spec = goal.weights
    request = Request(spec.type, goal.selection, per_tensor=not spec.per_axis)
    store_weights(context, request._replace(min_elements=spec.min_elements))
    retype_boundary(context, goal.inputs, goal.outputs)


class _Calibrator:
    scorer: Scorer

    def __init__(self, context: Context, goal: Goal, samples: Samples) -> None:
        self.context, self.goal, self.samples = context, goal, samples
        self.base: budget.Types = {}
        self.holding_back = goal.min_sqnr is not None and min(samples.counts.values()) >= HELD_BACK
        self.observed: dict[Tensor, Observed] = {}
        self.wide: Wide = {}

    def part(self, held_back: bool, limit: float = math.inf) -> Iterator[Sample]:
        """The samples that calibrate, or those that judge; the same ones without a budget."""
        seen, taken = dict.fromkeys(self.samples.counts, 0), dict.fromkeys(self.samples.counts, 0)
        for sample in self.samples:
            # The pick shifts in each run, lest it always meet the same one of four classes.
            run, place = divmod(seen[sample.entry], HELD_BACK)
            seen[sample.entry] += 1
            if not self.holding_back or (place == (run + 3) % HELD_BACK) == held_back:
                taken[sample.entry] += 1
                if taken[sample.entry] <= limit:
                    yield sample

    def run(self, reference: Model, chosen: list[Operator]) -> None:
        context, goal = self.context, self.goal
        session = context.resources.enter_context(Session())
        self.base = dict.fromkeys(chosen, goal.activations)
        total = sum(1 for _ in self.part(False)) if chosen else 0
        if chosen:
            self.observe(session, total)
        self.scorer = Scorer(context, session, reference, partial(self.part, True, MAX_SCORED))
        types = self.choose() if chosen else {}
        stand_in = self.for_reference(types)
        if chosen:
            self.apply(context, types, self.observed, self.wide)
        edits = context.model.boundary_edits
        context.final_checks.append(partial(self.judge, stand_in, edits, total))

    def observe(self, session: Session, total: int) -> None:
        context, goal = self.context, self.goal
        histograms = goal.tuning.minimize_error and goal.activations == _T.INT8
        self.observed = observe(
            session, context.model, partial(self.part, False), total, histograms=histograms
        )
        for doubt in doubts.about(context.model, self.samples, self.observed):
            context.journal.warn(doubt)
        for op in drop_idle_clamps(context, self.observed):
            self.base.pop(op, None)

    def choose(self) -> budget.Types:
        goal = self.goal
        for number in self.samples.counts:
            graph = entries(self.context.model)[number].graph
            for crowding in crowded_outputs(graph, self.observed, goal.activations):
                self.widen(crowding, goal.insists_on_integers(crowding.tensor, graph))
            for crowding in crowded_inputs(graph, self.observed, goal.activations):
                if self.gains_by(crowding):
                    self.widen(crowding, goal.insists_on_integers(crowding.tensor, graph))
        return self.base if goal.min_sqnr is None else self.within_budget(goal.min_sqnr).types

    def widened(self, crowding: Crowding) -> budget.Types:
        types = {op: type_ for op, type_ in self.base.items() if op not in crowding.floats}
        for op in filter(types.__contains__, crowding.finer):
            if self.can_be_int16(op):
                types[op] = _T.INT16
            else:
                del types[op]
        return types

    def gains_by(self, crowding: Crowding) -> bool:
        if (plain := self.quick_score(self.base)) >= GOOD_SQNR:
            return False
        trial = self.for_reference(self.widened(crowding), {crowding.tensor: crowding.type})
        return self.scorer.on_reference(trial).sqnr_db >= plain + WORTHWHILE_DB

    def widen(self, crowding: Crowding, insisted: bool) -> None:
        journal = self.context.journal
        if insisted:
            journal.warn(f"{crowding.cause}. It is an integer as asked. {crowding.advice}")
            return
        before, self.base = self.base, self.widened(crowding)
        self.wide[crowding.tensor] = crowding.type
        journal.warn(f"{crowding.cause}, so it is kept wide. {crowding.advice}")
        for op in before:
            if (type_ := self.base.get(op, _T.FLOAT32)) != before[op]:
                reason = f"kept in {label(type_)}, for values of very different sizes"
                journal.skip("mixed-range", reason, op.label, partial=type_ == _T.FLOAT32)

    def can_be_int16(self, op: Operator) -> bool:
        return not MeasuredSupport(self.context.target).blocker(op, self.goal.mode(_T.INT16), ())

    def judge(self, stand_in: Model, edits: object, total: int, original: Model) -> None:
        """Score the final model; or `stand_in`, if that cannot be run or takes other inputs."""
        context, min_sqnr = self.context, self.goal.min_sqnr
        if not any(context.model.graph_revision):
            return
        score = self.final_score(stand_in, context.model.boundary_edits == edits)
        context.journal.sqnr_db = score.sqnr_db if math.isfinite(score.sqnr_db) else None
        if score.worst and min_sqnr is not None and not score.worst.within(min_sqnr):
            raise BudgetError(
                f"the budget of {min_sqnr:g} dB cannot be met: with the other changes asked for, "
                f"{standing(score.worst)} on {score.worst.engine}. Lower it, or leave those out."
            )
        if total:
            self.note(score, total)

    def final_score(self, stand_in: Model, same_boundary: bool) -> Score:
        model = self.context.model
        if same_boundary and (score := self.scorer.on_target(model)):
            return score
        runs = same_boundary and runs_on(model, REFERENCE)
        return self.scorer.on_reference(model if runs else stand_in)

    def note(self, score: Score, total: int) -> None:
        journal, engines = self.context.journal, " and ".join(e.title for e in score.engines)
        kind = "held-back" if self.holding_back else "calibration"
        part = score.worst and score.worst.worst_part
        message = (
            f"calibrated on {total} samples; output SQNR {score.sqnr_db:.1f} dB"
            f"{f' in the worst part, {part},' if part else ''} "
            f"on {len(self.scorer.expected)} {kind} samples, on {engines}"
        )
        journal.change("calibrate", message, None)
        journal.expect(min(tolerances.CALIBRATED, tolerances.WEIGHTS[self.goal.weights.type]))
        for gap in self.scorer.gaps:
            journal.warn(f"The SQNR was not measured on {gap}.")
        if score.worst and score.sqnr_db < LOW_SQNR and self.goal.min_sqnr is None:
            journal.warn(
                f"The outputs keep only {score.sqnr_db:.1f} dB SQNR, which may ruin the model "
                f"({standing(score.worst)} on {score.worst.engine}). "
                f"{option('min_sqnr', 30)} keeps the most sensitive layers wider."
            )

    def within_budget(self, min_sqnr: float) -> budget.Choice:
        if not self.holding_back:
            self.context.journal.warn(
                f"With fewer than {HELD_BACK} samples, none was held back to judge the budget."
            )
        wider = {op: t != _T.INT16 and self.can_be_int16(op) for op, t in self.base.items()}
        choice = budget.search(self.base, wider, self.score, self.quick_score, min_sqnr)
        if not choice.types:
            widening = f", or widen the inputs and outputs with {Step('IO', 'float32')}"
            raise BudgetError(
                f"the budget of {min_sqnr:g} dB cannot be met with any layer quantized. "
                f"All of them give {self.score(self.base):.1f} dB and none {choice.sqnr_db:.1f} dB."
                f" Lower the budget{widening if choice.sqnr_db < min_sqnr else ''}."
                + "".join(f" {warning}" for warning in self.context.journal.warnings)
            )
        if choice.types != self.base:
            self.note_budget(choice.types, self.score(self.base))
        return choice

    def note_budget(self, types: budget.Types, plain_db: float) -> None:
        journal = self.context.journal
        for op, asked in self.base.items():
            if (type_ := types.get(op, _T.FLOAT32)) != asked:
                journal.change(
                    "budget", f"{op.name} kept in {label(type_)} for the budget", op.label
                )
        cost = file_size(self.trial(types)) - file_size(self.trial(self.base))
        message = (
            f"the budget costs {cost:,} bytes over plain {label(self.goal.activations)}, "
            f"which gives {plain_db:.1f} dB"
        )
        journal.change("budget-cost", message, None)

    def score(self, types: budget.Types) -> float:
        score = self.scorer.on_target(self.trial(types))
        return score.sqnr_db if score else self.quick_score(types)

    def quick_score(self, types: budget.Types) -> float:
        return self.scorer.on_reference(self.for_reference(types)).sqnr_db

    def for_reference(self, types: budget.Types, wide: Wide | None = None) -> Model:
        """A trial in which what the reference runtime cannot compute in integers is float."""
        support = MeasuredSupport(REFERENCE)
        types = {op: t for op, t in types.items() if not support.blocker(op, self.goal.mode(t), ())}
        return self.trial(types, wide, REFERENCE)

    def trial(
        self, types: budget.Types, wide: Wide | None = None, host: Target | None = None
    ) -> Model:
        """A quantized copy. It holds nothing that the model does not, so it needs no closing."""
        model, twins = self.context.model, Twins()
        with model.copy(twins) as copy:
            if not self.observed:
                return copy
            operators = dict(zip(model.operators(), copy.operators(), strict=True))
            observed = {
                twins.tensors[t]: seen for t, seen in self.observed.items() if t in twins.tensors
            }
            self.apply(
                Context(copy, self.context.target),
                {operators[op]: type_ for op, type_ in types.items()},
                observed,
                {twins.tensors[t]: type_ for t, type_ in (self.wide | (wide or {})).items()},
            )
            host = host or self.context.target
            if lacking := examine(copy, host).replaceable:
                replace_operators(Context(copy, host), lacking)
            return copy

    def apply(
        self,
        context: Context,
        types: budget.Types,
        observed: dict[Tensor, Observed],
        wide: Wide,
    ) -> None:
        points = entries(context.model)
        for graph in (points[number].graph for number in self.samples.counts):
            here = {op: types[op] for op in graph.operators if op in types}
            retype(context, graph, Assigner(context, graph, here, observed, self.goal).plan(wide))
