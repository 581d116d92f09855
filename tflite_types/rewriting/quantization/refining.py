"""Trying each refinement on a plan, and keeping those that measure better."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tflite_types import progress
from tflite_types.dtypes.table import TensorType
from tflite_types.rewriting.context import Context, Undo
from tflite_types.rewriting.quantization.apply import try_plan
from tflite_types.rewriting.quantization.plan import Plan
from tflite_types.rewriting.quantization.refinements import REFINEMENTS
from tflite_types.rewriting.quantization.refinements.base import Refinement
from tflite_types.rewriting.quantization.statistics import Observer


class _Candidate(NamedTuple):
    plan: Plan
    sqnr_db: float
    cost_db: float
    """The sum of what its refinements have to gain."""
    restore: Undo
    """Brings the float model and the journal to the state that goes with the plan."""


def refine(context: Context, plan: Plan, observer: Observer) -> Plan:
    """Return the best plan that was found, and leave the float model as that plan needs it."""
    stages = [[REFINEMENTS[name] for name in stage] for stage in context.effort.stages]
    asked = plan.weights
    if plan.activations and {asked.type, *asked.types.values()} != {TensorType.INT8}:
        # Compare refinements with int8 weights: int4 error would hide their effect.
        early = [stage for stage in stages if not stage[0].about_weights]
        plan = _best(context, plan.with_weights(type=TensorType.INT8, types={}), observer, early)
        plan = plan.with_weights(type=asked.type, types=asked.types)
        stages = [stage for stage in stages if stage[0].about_weights]
    return _best(context, plan, observer, stages)


def _best(
    context: Context, plan: Plan, observer: Observer, stages: Sequence[Sequence[Refinement]]
) -> Plan:
    def measured(plan: Plan, cost_db: float) -> _Candidate:
        sqnr_db = try_plan(context, observer.calibration, plan)
        return _Candidate(plan, sqnr_db, cost_db, context.checkpoint())

    kept = [measured(plan, 0)]
    for stage in progress.counting("Refining", stages, len(stages)):
        for start, refinement in [(start, each) for start in kept for each in stage]:
            best = max(kept, key=_merit)
            if best.sqnr_db < refinement.only_below_db:
                start.restore()
                if proposal := _proposal(context, start.plan, observer, refinement):
                    kept.append(measured(proposal, start.cost_db + refinement.cost_db))
        kept = sorted(kept, key=_merit, reverse=True)[: context.effort.kept_plans]
    kept[0].restore()
    return kept[0].plan


def _merit(candidate: _Candidate) -> float:
    return candidate.sqnr_db - candidate.cost_db


def _proposal(
    context: Context, plan: Plan, observer: Observer, refinement: Refinement
) -> Plan | None:
    proposal = refinement.propose(context, plan, observer)
    for name in refinement.repeats:
        if proposal and any(name in stage for stage in context.effort.stages):
            proposal = REFINEMENTS[name].propose(context, proposal, observer) or proposal
    return proposal
