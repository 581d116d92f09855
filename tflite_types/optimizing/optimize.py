"""From a request to the chosen model, judged on samples that the search never used."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from tflite_types.advice import DATA, UNNAMED_TARGET, option, spell
from tflite_types.dtypes.ir import TypeSpec
from tflite_types.errors import BudgetError, QualityError, UsageError, choose
from tflite_types.evaluation.criteria import RUINED_DB
from tflite_types.evaluation.drop import Drop
from tflite_types.evaluation.meters.distance import WORST_DB
from tflite_types.graph.model import Model, as_model, handed_out
from tflite_types.io.writable import require_writable
from tflite_types.language.backends import target_for
from tflite_types.optimizing.data import Data
from tflite_types.optimizing.explaining import is_identical, obstacle, remarks
from tflite_types.optimizing.goal import Candidate, Goal, unbeaten
from tflite_types.optimizing.search import Search
from tflite_types.optimizing.trials import Outcome, Trials
from tflite_types.reports.check.arena import byte_count, limit_for
from tflite_types.rewriting.attempt import Rewritten, attempt
from tflite_types.rewriting.effort import effort_named
from tflite_types.rewriting.judging import Judge
from tflite_types.rewriting.options import Options
from tflite_types.rewriting.passes.base import require_budget
from tflite_types.rewriting.report import Report
from tflite_types.rewriting.settings import Settings
from tflite_types.rewriting.verify import verify
from tflite_types.runtime.session import require_runtime
from tflite_types.samples.samples import Samples
from tflite_types.targets.target import Target

_MOST_RECHECKED = 64

_RUINOUS_DROP = 10
"""A user who allows so many points has chosen another limit than that of ruin."""


@dataclass(frozen=True, repr=False)
class Optimization:
    """The fields are the keys of `optimize --json`."""

    target: str
    candidates: list[Candidate]
    """Those that no other beats in everything, by size. One is `chosen`, if any fits."""
    tried: int
    """How many were run."""
    drop: Drop | None = None
    """What the worst output of the result has lost, on the `samples`."""
    samples: int = 0
    """How many the result was judged on."""
    warnings: list[str] = field(default_factory=list)
    rewrite: Report | None = None
    _judged_on: str = ""
    _name: str = ""
    _goal: Goal = field(default=Goal())

    @property
    def verdict(self) -> str:
        """The `drop` as a sentence."""
        if not (drop := self.drop):
            return "No model meets the budgets"
        if self.rewrite and self.rewrite.verification and is_identical(self.rewrite.verification):
            return f"Its outputs are identical on {self._judged_on}"
        said = (
            f"It loses {drop.points:.1f} points of {drop.measure} on {self._judged_on} "
            f"(95% interval: {drop.low:.1f} to {drop.high:.1f})"
        )
        differs = f"{drop.estimate:.1f}" != f"{drop.points:.1f}"
        return said + f". The size of its error there suggests {drop.estimate:.1f}" * differs

    def __repr__(self) -> str:
        chosen = next((each.description for each in self.candidates if each.chosen), "nothing")
        return f"<Optimization: {chosen}, of {self.tried} tried>"


def optimize(
    model: Model,
    samples: Any = None,
    *,
    labels: Any = None,
    target: str = UNNAMED_TARGET,
    prefer: str = "size",
    max_size: int | str | None = None,
    max_arena: int | str | None = None,
    max_drop: float | None = None,
    min_sqnr: float | None = None,
    runtime: str | None = None,
    effort: str = "normal",
    io: TypeSpec | None = None,
    inputs: TypeSpec | None = None,
    outputs: TypeSpec | None = None,
    keep_io: bool = False,
    shapes: Sequence[Any] = (),
    pixels: Any = None,
    custom_ops: Iterable[str] = (),
) -> tuple[Model, Optimization]:
    """Find the best rewrite for a target, within some budgets. The input stays as it is.

    With `max_size`, that is the most accurate model. Otherwise it is the smallest, or with
    `prefer="speed"` the fastest, that loses about one point, or what `max_drop` and `min_sqnr`
    allow. Points are of accuracy with `labels`, which are as for `compare`, and else of agreement.
    The other arguments are as for `rewrite` and its passes.

    Raises BudgetError, whose `report` has the candidates, if no model meets the budgets.
    """
    chosen = target_for(as_model(model), target, runtime)
    goal = goal_of(chosen, prefer, max_size, max_arena, max_drop, min_sqnr)
    names = (custom_ops,) if isinstance(custom_ops, str) else tuple(custom_ops)
    settings = Settings(chosen, effort=effort_named(effort), pixels=pixels, custom_ops=names)
    base = Options(io=io, inputs=inputs, outputs=outputs, keep_io=keep_io, shapes=shapes)
    result, report = find_best(model, samples, labels, goal, base, settings)
    return handed_out(result.model), report


def goal_of(
    target: Target,
    prefer: str,
    max_size: object,
    max_arena: object,
    max_drop: float | None,
    min_sqnr: float | None,
) -> Goal:
    require_budget(min_sqnr)
    if max_drop is not None and not (isinstance(max_drop, Real) and 0 <= max_drop <= 100):
        raise UsageError(f"{option('max_drop')} takes points from 0 to 100, not {max_drop!r}")
    return Goal(
        choose("preference", prefer, ("size", "speed")) == "speed",
        None if max_size is None else byte_count("max_size", max_size),
        None if max_arena is None else limit_for(target, max_arena),
        max_drop,
        min_sqnr,
    )


@np.errstate(all="ignore")
def find_best(
    model: Model,
    samples: Any,
    labels: Any,
    goal: Goal,
    base: Options,
    settings: Settings,
    on_measured: Callable[[Candidate], None] = lambda _: None,
) -> tuple[Rewritten, Optimization]:
    """`base` has what the user asks of inputs and outputs."""
    labels = None if labels is False else labels
    if labels is not None and samples is None:
        raise UsageError(
            f"{option('labels')} goes with {spell('samples', option('calibration', DATA))}"
        )
    if base.keep_io and (base.io or (base.inputs and base.outputs)):
        raise UsageError(f"{option('keep_io')} does not go with types for both inputs and outputs")
    require_writable(model)
    require_runtime()
    settings = _for_trials(settings, goal)
    base = replace(base, simplify=True, pixels=settings.pixels)
    shaping = Options(shapes=base.shapes, simplify=True).passes()
    with ExitStack() as stack:
        simplified = attempt(model, shaping, settings._replace(verify=False)).model
        stack.enter_context(simplified)
        data = stack.enter_context(
            Data(simplified, samples, labels, settings.pixels, settings.effort)
        )
        for problem in data.problems(simplified):
            raise QualityError(f"{model.name}: {problem}")
        trials = stack.enter_context(Trials(model, simplified, data, base, settings, goal))
        trials.on_measured = on_measured
        names_io = base.keep_io or base.io or base.inputs or base.outputs
        Search(trials, may_change_io=not names_io).run()
        return _chosen(trials)


def _for_trials(settings: Settings, goal: Goal) -> Settings:
    by_sqnr = goal.min_sqnr is not None and goal.min_sqnr < RUINED_DB
    allows_ruin = by_sqnr or (goal.max_drop or 0) >= _RUINOUS_DROP
    return settings._replace(
        effort=settings.effort._replace(holds_back=False),
        min_sqnr=WORST_DB + 1 if allows_ruin else None,
        names_target=True,
        saves_time=goal.prefers_speed,
    )


def _chosen(trials: Trials) -> tuple[Rewritten, Optimization]:
    """The samples for judging choose nothing. They can only reject, for a more accurate model."""
    goal, candidates = trials.goal, trials.candidates
    ranked, rejected = goal.ranked(candidates), list[Candidate]()
    with trials.judge_on(trials.data.judging) as judge:
        while ranked:
            best, *others = ranked
            ranked = [each for each in others if each.loss < best.loss]
            if not (outcome := _final(trials, best, judge)):
                continue
            least = max((drop.least for drop in outcome.drops), default=100.0)
            found = replace(outcome.candidate, drop=max(least, 0))
            found = replace(found, _fault=found._fault or _fault_in_sample(trials, outcome))
            if goal.admits(found) and (least <= goal.allowed_drop or not ranked):
                return outcome.result, _report(trials, best, outcome, len(rejected))
            outcome.result.model.close()
            rejected.append(outcome.candidate if any(goal.misses(outcome.candidate)) else found)
    missing = [each for each in rejected + candidates if any(goal.misses(each))]
    if not missing:
        raise trials.errors[0]
    raise BudgetError(obstacle(trials, goal.nearest(missing)), _report(trials))


def _final(trials: Trials, best: Candidate, judge: Judge) -> Outcome | None:
    """It is calibrated on the samples for choosing too, unless that could change its layers."""
    recipe, data = best._recipe, trials.data
    if recipe.min_sqnr is None and (outcome := trials.run(recipe, data.all_but_judging, judge)):
        if trials.goal.fits(outcome.candidate):
            return outcome
        outcome.result.model.close()
    return trials.run(recipe, data.calibrating, judge)


def _fault_in_sample(trials: Trials, outcome: Outcome) -> str | None:
    """The samples for judging may be few. A result that fails on the others is no better."""
    samples, settings = trials.data.all_but_judging, trials.settings
    if not isinstance(samples, Samples) or samples.are_passages:
        return None
    everything = range(len(samples))
    with samples.copy(samples.some_of(everything, lambda n: min(n, _MOST_RECHECKED), 0)) as some:
        model, target = outcome.result.model, settings.target.name
        return trials.fault(verify(trials.model, model, some, target, settings.min_sqnr))


def _report(
    trials: Trials, best: Candidate | None = None, outcome: Outcome | None = None, rejected: int = 0
) -> Optimization:
    candidates = [each for each in trials.candidates if each.drop is not None]
    report = Optimization(trials.settings.target.name, unbeaten(candidates), len(candidates))
    report = replace(report, _name=trials.model.name, _goal=trials.goal)
    if not (best and outcome):
        return report
    final = outcome.candidate
    marked = replace(best, size=final.size, arena=final.arena, chosen=True)
    drop = max(outcome.drops, key=lambda each: (each.points, each.high))
    return replace(
        report,
        candidates=unbeaten([marked if each is best else each for each in candidates]),
        drop=drop,
        samples=len(trials.data.judging.samples),
        _judged_on=trials.data.judged_on(trials.settings.effort),
        warnings=[
            *remarks(trials, marked, outcome, drop, rejected),
            *outcome.result.report.warnings,
        ],
        rewrite=outcome.result.report,
    )
