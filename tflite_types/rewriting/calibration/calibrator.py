"""The steps from a model and samples to an integer model."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from tflite_types.advice import Step, option
from tflite_types.analysis.check import examine
from tflite_types.analysis.compare import measure
from tflite_types.analysis.metrics import MIN_AGREEMENT, Meter
from tflite_types.analysis.summary import file_size
from tflite_types.dtypes.table import TensorType, label
from tflite_types.errors import BudgetError, RunError
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.graph.twins import Twins
from tflite_types.rewriting import tolerances
from tflite_types.rewriting.calibration import budget
from tflite_types.rewriting.calibration.assign import Assigner
from tflite_types.rewriting.calibration.goal import Goal
from tflite_types.rewriting.calibration.observe import Observed, observe
from tflite_types.rewriting.calibration.prepare import Candidates, drop_idle_clamps
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.retyping.apply import retype
from tflite_types.rewriting.transforms.boundary_types import retype_boundary
from tflite_types.rewriting.verify import NAMES
from tflite_types.rewriting.weights.request import Request
from tflite_types.rewriting.weights.store import store_weights
from tflite_types.runtime.entries import entries
from tflite_types.runtime.samples import Sample, Samples, read_samples
from tflite_types.runtime.session import Session, require_runtime
from tflite_types.targets import REFERENCE
from tflite_types.targets.modes.measured import MeasuredSupport

_T = TensorType

HELD_BACK = 4
"""With a budget, every fourth sample is kept out of calibration to judge it."""

MAX_SCORED = 64
"""Samples per entry point on which a result's SQNR is measured."""

LOW_SQNR = 15.0


def calibrate(context: Context, goal: Goal, data: Any) -> None:
    """Quantize what can be."""
    require_runtime()
    model = context.model
    samples = context.resources.enter_context(read_samples(model, data))
    fed = [entries(model)[number].graph for number in samples.counts]
    scored = None
    with model.copy() as original:
        candidates = Candidates(context, goal.mode(goal.activations), goal.selection, fed)
        if not candidates.all_quantized():
            candidates.make_float32()
            candidates.replace_blocked()
            if chosen := candidates.chosen():
                # Judge against the model as it came, unless the runtime cannot compute that.
                reference = model if examine(original, REFERENCE).errors else original
                with Session() as session:
                    _Calibrator(context, goal, samples, session, chosen).run(reference)
            scored = model.graph_revision
        elif candidates.note_already():
            _adjust_quantized(context, goal)
    if goal.min_sqnr is not None:
        context.final_checks.append(partial(_hold_budget, context, samples, goal.min_sqnr, scored))


def _adjust_quantized(context: Context, goal: Goal) -> None:
    """A model that has the right activations may still need other weights, inputs or outputs."""
    spec = goal.weights
    request = Request(spec.type, goal.selection, per_tensor=not spec.per_axis)
    store_weights(context, request._replace(min_elements=spec.min_elements))
    retype_boundary(context, goal.inputs, goal.outputs)


def _hold_budget(
    context: Context,
    samples: Samples,
    min_sqnr: float,
    scored: tuple[int, ...] | None,
    original: Model,
) -> None:
    """The budget is for the final model, so judge that again if it changed after it was scored."""
    revision = context.model.graph_revision
    if revision == scored or not any(revision):
        return
    with original.aligned_with(context.model) as aligned:
        outputs, _ = measure(aligned, context.model, samples, NAMES)
    for output in outputs:
        if not output.within(min_sqnr):
            raise BudgetError(
                f"the budget of {min_sqnr:g} dB cannot be met: with the other changes asked for, "
                f"{output.name!r} has {output.sqnr_db:.1f} dB. Lower it, or leave those out."
            )
    context.journal.sqnr_db = min(
        [d.sqnr_db for d in outputs if d.real and d.sqnr_db], default=None
    )


class _Calibrator:
    def __init__(
        self,
        context: Context,
        goal: Goal,
        samples: Samples,
        session: Session,
        chosen: list[Operator],
    ) -> None:
        self.context, self.goal, self.samples, self.session = context, goal, samples, session
        self.base: budget.Types = dict.fromkeys(chosen, goal.activations)
        self.holding_back = goal.min_sqnr is not None and min(samples.counts.values()) >= HELD_BACK
        self.observed: dict[Tensor, Observed] = {}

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

    def run(self, reference: Model) -> None:
        context, goal = self.context, self.goal
        total = sum(1 for _ in self.part(False))
        histograms = goal.tuning.minimize_error and goal.activations == _T.INT8
        self.observed = observe(
            self.session, context.model, partial(self.part, False), total, histograms=histograms
        )
        for op in drop_idle_clamps(context, self.observed):
            self.base.pop(op, None)
        self.session.load(reference, "calibration")
        results = (Sample(s.entry, self.session.run(*s)) for s in self.part(True, MAX_SCORED))
        with Samples(results) as expected:
            score = partial(self.score, expected)
            if goal.min_sqnr is None:
                choice = budget.Choice(self.base, score(self.base))
            else:
                choice = self.within_budget(score, goal.min_sqnr)
            judged = (
                f"{len(expected)} {'held-back' if self.holding_back else 'calibration'} samples"
            )
        self.apply(context, choice.types, self.observed)
        self.note(f"calibrated on {total} samples", choice.sqnr_db, judged)

    def note(self, done: str, sqnr_db: float, judged: str) -> None:
        journal = self.context.journal
        journal.sqnr_db = sqnr_db if math.isfinite(sqnr_db) else None
        journal.change("calibrate", f"{done}; output SQNR {sqnr_db:.1f} dB on {judged}", None)
        journal.expect(min(tolerances.CALIBRATED, tolerances.WEIGHTS[self.goal.weights.type]))
        if sqnr_db < LOW_SQNR and self.goal.min_sqnr is None:
            journal.warn(
                f"The outputs keep only {sqnr_db:.1f} dB SQNR, which may ruin the model. "
                f"{option('min_sqnr', 30)} keeps the most sensitive layers wider."
            )

    def within_budget(
        self, score: Callable[[budget.Types], float], min_sqnr: float
    ) -> budget.Choice:
        if not self.holding_back:
            self.context.journal.warn(
                f"With fewer than {HELD_BACK} samples, none was held back to judge the budget."
            )
        support, wide = MeasuredSupport(self.context.target), self.goal.mode(_T.INT16)
        wider = {
            op: t != _T.INT16 and not support.blocker(op, wide, ()) for op, t in self.base.items()
        }
        choice = budget.search(self.base, wider, score, min_sqnr)
        if not choice.types:
            widening = f", or widen the inputs and outputs with {Step('IO', 'float32')}"
            raise BudgetError(
                f"the budget of {min_sqnr:g} dB cannot be met with any layer quantized. "
                f"All of them give {score(self.base):.1f} dB and none {choice.sqnr_db:.1f} dB. "
                f"Lower the budget{widening if choice.sqnr_db < min_sqnr else ''}."
            )
        if choice.types != self.base:
            self.note_budget(choice.types, score(self.base))
        return choice

    def note_budget(self, types: budget.Types, plain_db: float) -> None:
        journal, asked = self.context.journal, self.goal.activations
        for op in self.base:
            if (type_ := types.get(op, _T.FLOAT32)) != asked:
                journal.change(
                    "budget", f"{op.name} kept in {label(type_)} for the budget", op.label
                )
        cost = file_size(self.trial(types)) - file_size(self.trial(self.base))
        message = (
            f"the budget costs {cost:,} bytes over plain {label(asked)}, "
            f"which gives {plain_db:.1f} dB"
        )
        journal.change("budget-cost", message, None)

    def trial(self, types: budget.Types) -> Model:
        """A quantized copy. It holds nothing that the model does not, so it needs no closing."""
        model, twins = self.context.model, Twins()
        with model.copy(twins) as copy:
            operators = dict(zip(model.operators(), copy.operators(), strict=True))
            observed = {
                twins.tensors[t]: seen for t, seen in self.observed.items() if t in twins.tensors
            }
            twin_types = {operators[op]: type_ for op, type_ in types.items()}
            self.apply(Context(copy, self.context.target), twin_types, observed)
            return copy

    def score(self, expected: Samples, types: budget.Types) -> float:
        """The lowest SQNR of any output, but for indices and flags that mostly agree."""
        # The score comes from the reference runtime, so what it cannot run is scored in float.
        support = MeasuredSupport(REFERENCE)
        types = {op: t for op, t in types.items() if not support.blocker(op, self.goal.mode(t), ())}
        meters: dict[tuple[int, int], Meter] = {}
        try:
            self.session.load(self.trial(types), "the quantized model")
            for sample, (_, references) in zip(self.part(True, MAX_SCORED), expected, strict=True):
                for i, pair in enumerate(zip(references, self.session.run(*sample), strict=True)):
                    meters.setdefault((sample.entry, i), Meter()).add(*pair)
        except RunError as error:
            raise RunError(f"{error} Leave that operator out with {option('skip')}.") from error
        judges = [m for m in meters.values() if m.real or m.equal < MIN_AGREEMENT * m.elements]
        return min((meter.sqnr_db for meter in judges or meters.values()), default=math.inf)

    def apply(
        self, context: Context, types: budget.Types, observed: dict[Tensor, Observed]
    ) -> None:
        points = entries(context.model)
        for graph in (points[number].graph for number in self.samples.counts):
            here = {op: types[op] for op in graph.operators if op in types}
            retype(context, graph, Assigner(context, graph, here, observed, self.goal).plan())
