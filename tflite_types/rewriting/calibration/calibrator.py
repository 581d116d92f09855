"""The steps from a model and samples to an integer model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from tflite_types.advice import DATA, Step, option
from tflite_types.checking.examining import examine
from tflite_types.checking.findings import Findings
from tflite_types.dtypes.table import TensorType, label
from tflite_types.errors import UsageError
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.ops import operands
from tflite_types.ops.definition import op_def
from tflite_types.ops.patterns.carried import keeps_state
from tflite_types.rewriting import tolerances
from tflite_types.rewriting.calibration import doubts
from tflite_types.rewriting.calibration.goal import Goal
from tflite_types.rewriting.calibration.judging import Judge, Work
from tflite_types.rewriting.calibration.learned import Learned
from tflite_types.rewriting.calibration.observe import Observer
from tflite_types.rewriting.calibration.prepare import Candidates, drop_idle_clamps
from tflite_types.rewriting.calibration.refining import Refiner
from tflite_types.rewriting.calibration.setting import Setting
from tflite_types.rewriting.calibration.tables import scale_rows
from tflite_types.rewriting.calibration.trials import Trials
from tflite_types.rewriting.calibration.wide import Crowding, crowded_inputs, crowded_outputs
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.selection import EVERYTHING, Only
from tflite_types.rewriting.transforms.boundary_types import retype_boundary
from tflite_types.rewriting.weights.naming import selected_types
from tflite_types.rewriting.weights.request import Request
from tflite_types.rewriting.weights.store import store_weights
from tflite_types.runtime.entries import entries
from tflite_types.samples.feeds import feeds
from tflite_types.targets import REFERENCE
from tflite_types.targets.modes.measured import MeasuredSupport
from tflite_types.targets.modes.table import DYNAMIC_RANGE, MIN_ELEMENTS
from tflite_types.text import counted, short

_T = TensorType

WORTHWHILE_DB = 6.0
"""What keeping an input in float has to gain, and what another mode has to, to be advised."""

GOOD_SQNR = 30.0

_RUINED_DB, _RESCUED_DB = 12.0, 18.0
"""At 8 bits, fitting a larger model is worth its time only if min/max leaves it under the first,
and the other refinements under the second."""


def calibrate(context: Context, goal: Goal, data: Any) -> None:
    """Quantize what can be. Without `data`, the model has to have learned its ranges."""
    model = context.model
    judge = None if data is None else Judge(context, data, goal.min_sqnr)
    points = [entry.graph for entry in entries(model)]
    fed = [points[number] for number in judge.samples.counts] if judge else points
    candidates = Candidates(context, goal.mode(goal.activations), goal.selection, fed)
    if candidates.all_quantized():
        if candidates.note_already():
            _adjust_quantized(context, goal)
        _narrow_weights(context, candidates.blocked)
        if judge and goal.min_sqnr is not None:
            stand_in = context.resources.enter_context(model.copy())
            judge.at_the_end(lambda: examine(stand_in, REFERENCE))
        return
    learned = Learned(context, goal.selection)
    candidates.make_float32()
    candidates.replace_blocked()
    chosen = scale_rows(context, candidates.chosen(), goal.activations)
    learned.spread(model.operators())
    goal = goal._replace(weights=goal.weights._replace(learned=learned.scales))
    setting = Setting(goal, fed, dict.fromkeys(chosen, goal.activations), learned.ranges)
    if judge:
        judge.accept_stand_in()
        _Calibrator(context, judge).run(setting)
    else:
        _require_ranges(learned, chosen)
        _with_overrides(context, setting).apply(context)
    context.journal.expect(min(tolerances.CALIBRATED, tolerances.WEIGHTS[goal.weights.type]))
    _narrow_weights(context, candidates.blocked)


def _require_ranges(learned: Learned, chosen: list[Operator]) -> None:
    some = bool(learned.ranges)
    if lacking := list(dict.fromkeys(learned.lacking(chosen))):
        partly = f"The model has learned none for {counted(len(lacking), 'tensor')}, such as "
        raise UsageError(
            "integer activations need sample inputs to measure their ranges: give "
            f"{option('calibration', DATA)}. "
            + f"{partly}{short(lacking[0].name)!r}. " * some
            + f"Without data, {Step('Weights', 'int8')} shrinks the weights."
        )


def _with_overrides(context: Context, setting: Setting) -> Setting:
    goal = setting.goal
    weights = goal.weights._replace(
        types=selected_types(context.model, goal.overrides, context.journal)
    )
    return replace(setting, goal=goal._replace(weights=weights))


def _adjust_quantized(context: Context, goal: Goal) -> None:
    """A model that has the right activations may still need other weights, inputs or outputs."""
    spec, types = goal.weights, selected_types(context.model, goal.overrides, context.journal)
    request = Request(spec.type, goal.selection, per_tensor=not spec.per_axis, types=types)
    store_weights(context, request._replace(min_elements=spec.min_elements))
    retype_boundary(context, goal.inputs, goal.outputs)


def _narrow_weights(context: Context, blocked: list[Operator]) -> None:
    """Those of the operators that stay float, where a kernel takes them without decoding."""
    support = MeasuredSupport(context.target)
    hybrid = {op for op in blocked if support.admits(op_def(op), DYNAMIC_RANGE)}
    if hybrid := set(filter(operands.gives_float32, hybrid)):
        request = Request(_T.INT8, Only(hybrid, ()), min_elements=MIN_ELEMENTS, static=False)
        store_weights(context, request)


class _Calibrator:
    def __init__(self, context: Context, judge: Judge) -> None:
        self.context, self.judge = context, judge
        self.trials = Trials(context, judge)

    def run(self, setting: Setting) -> None:
        context, judge, goal = self.context, self.judge, setting.goal
        if not setting.types:
            if goal.min_sqnr is not None:
                judge.at_the_end(self.stand_in(setting))
            return
        judge.hold_back(for_fitting=goal.tuning.fit_weights is not False)
        inputs = feeds(judge.session, context.model, judge.samples, judge.observing())
        observer = Observer(judge.session, judge.engine, context.model, inputs)
        setting = self.with_wide_boundary(self.observed(setting, observer))
        # The refinements are told apart with weights that do not drown them.
        eight_bits = goal._replace(
            weights=goal.weights._replace(type=_T.INT8),
            tuning=goal.tuning._replace(histograms=not self.gains_little_by_clipping(goal)),
        )
        setting, sqnr_db, min_max_db = Refiner(context, observer, self.trials.quick_score).best(
            replace(setting, goal=eight_bits)
        )
        tuning = setting.goal.tuning
        needs_fit = min_max_db <= _RUINED_DB and sqnr_db <= _RESCUED_DB
        if goal.is_plain_int8 and not (needs_fit or self.judge.is_small()):
            tuning = tuning._replace(fit_weights=False)
        setting = replace(setting, goal=goal._replace(tuning=tuning))
        setting = _with_overrides(context, setting)
        if tuning.fit_weights is not False or goal.min_sqnr is not None:
            from tflite_types.rewriting.calibration.fitting import fitted_within_budget

            setting = fitted_within_budget(self.trials, setting, sqnr_db)
        stand_in = self.stand_in(setting)
        setting.apply(context)
        stream = " as one stream" if keeps_state(context.model) else ""
        did = f"calibrated on {len(judge.observing())} samples{stream}"
        judge.at_the_end(stand_in, Work(did, judge.observing(), partial(self.advice, goal)))

    def gains_little_by_clipping(self, goal: Goal) -> bool:
        """A larger image model in plain int8: histograms would take a second run, for little."""
        takes_images = all(len(tensor.shape) == 4 for tensor in self.context.model.inputs)
        time_counts = goal.is_plain_int8 and goal.min_sqnr is None
        return time_counts and takes_images and not self.judge.is_small()

    def stand_in(self, setting: Setting) -> Callable[[], Findings]:
        """To be scored if the final model cannot be."""
        twin, context = setting.copied(self.context)
        return lambda: twin.for_reference(context)

    def observed(self, setting: Setting, observer: Observer) -> Setting:
        context, journal = self.context, self.context.journal
        observed = observer.ranges(setting.observed)
        for doubt in doubts.about(context.model, self.judge.samples, observed):
            journal.warn(doubt)
        dropped = set(drop_idle_clamps(context, observed))
        reached = {op for graph in observer.feeds for op in graph.operators}
        types = {}
        for op in (op for op in setting.types if op not in dropped):
            if op in reached or op_def(op).accesses_variable:
                types[op] = setting.types[op]
            else:
                journal.skip(
                    "blocked", f"{op.name} stays float: no sample took its branch", op.label
                )
        return replace(setting, types=types, observed=observed)

    def with_wide_boundary(self, setting: Setting) -> Setting:
        type_ = setting.goal.activations
        for graph in setting.entries:
            for crowding in crowded_outputs(graph, setting.observed, type_):
                setting = self.widen(setting, crowding, graph)
            for crowding in crowded_inputs(graph, setting.observed, type_):
                if (plain := self.trials.quick_score(setting)) < GOOD_SQNR:
                    wide = self.trials.quick_score(self.widened(setting, crowding))
                    if wide >= plain + WORTHWHILE_DB:
                        setting = self.widen(setting, crowding, graph)
        return setting

    def widened(self, setting: Setting, crowding: Crowding) -> Setting:
        types = {op: type_ for op, type_ in setting.types.items() if op not in crowding.floats}
        for op in filter(types.__contains__, crowding.finer):
            if self.trials.can_be_int16(op, setting.goal):
                types[op] = _T.INT16
            else:
                del types[op]
        return replace(setting, types=types, wide=setting.wide | {crowding.tensor: crowding.type})

    def widen(self, setting: Setting, crowding: Crowding, graph: Subgraph) -> Setting:
        journal = self.context.journal
        if setting.goal.insists_on_integers(crowding.tensor, graph):
            journal.warn(f"{crowding.cause}. It is an integer as asked. {crowding.advice}")
            return setting
        wider = self.widened(setting, crowding)
        journal.warn(f"{crowding.cause}, so it is kept wide. {crowding.advice}")
        for op, before in setting.types.items():
            if (type_ := wider.types.get(op, _T.FLOAT32)) != before:
                reason = f"kept in {label(type_)}, for values of very different sizes"
                journal.skip("mixed-range", reason, op.label, partial=type_ == _T.FLOAT32)
        return wider

    def advice(self, goal: Goal, sqnr_db: float) -> str:
        """For a poor result: what is measured to do better, if anything simple is."""
        ways = [f"{option('min_sqnr', 30)} keeps the most sensitive layers wider."]
        with self.judge.reference.copy() as copy:
            request = Request(_T.INT8, EVERYTHING, min_elements=MIN_ELEMENTS)
            store_weights(Context(copy, self.context.target), request)
            usable = any(copy.graph_revision) and any(map(operands.is_hybrid, copy.operators()))
            hybrid = self.judge.scorer.on_reference(examine(copy, REFERENCE)) if usable else None
        if hybrid and hybrid.sqnr_db >= sqnr_db + WORTHWHILE_DB:
            ways.append(f"{Step('Weights', 'int8')} alone keeps {hybrid.sqnr_db:.1f} dB.")
        if goal.activations == _T.INT8:
            ways.append(f"{Step('Activations', 'int16')} has the same size and finer steps.")
        return " ".join(ways)
