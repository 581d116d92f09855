"""Running a model before and after a rewrite."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from tflite_types.advice import DEFAULT_TARGET, verifying
from tflite_types.checking.examining import examine
from tflite_types.evaluation.evaluator import Evaluation, Evaluator, Subject
from tflite_types.evaluation.half_range import Overflow, described, overflows
from tflite_types.evaluation.inputs import asking_for_data, samples_for
from tflite_types.evaluation.meters.distance import lowest_db
from tflite_types.evaluation.meters.parts import standing
from tflite_types.evaluation.pairing import MISMATCH, by_position
from tflite_types.graph.model import Model, as_model
from tflite_types.rewriting import tolerances
from tflite_types.rewriting.report import Verification
from tflite_types.targets import target_named
from tflite_types.targets.target import Target
from tflite_types.text import counted


def verify(
    before: Model,
    after: Model,
    data: Any = None,
    target: str = DEFAULT_TARGET,
    min_sqnr: float | None = None,
) -> Verification:
    """Whether each output of `after`, and each part of one, has `min_sqnr` dB on every engine.

    `data` is sample data; by default the inputs are seeded random ones. The default tolerance
    suits the changes that were made. Where a rewrite has cut the model or changed its shapes,
    `before` is compared at the new inputs and outputs, which `data` has to fit.

    A GPU or an NPU is not run: the processor computes the outputs, and `check` vouches for it.
    """
    return verify_on(target_named(target), as_model(before), as_model(after), data, min_sqnr)


def verify_on(
    target: Target, before: Model, after: Model, data: Any, min_sqnr: float | None
) -> Verification:
    if min_sqnr is None:
        min_sqnr = tolerances.between(before, after)
    if len(after.boundary_edits) > len(before.boundary_edits):
        with before.aligned_with(after) as aligned:
            return verify_on(target, aligned, after, data, min_sqnr)
    if (pairings := by_position(before, after)) is None:
        return Verification(False, MISMATCH, _finite(min_sqnr), [])
    with samples_for(before, pairings, data) as samples:
        with Evaluator(before, "the input model", samples) as evaluator:
            found = evaluator.evaluate(Subject(after, "the rewritten model"), target)
        ran = found.engines and not found.failures
        too_large = overflows(after, target, () if data is None else samples) if ran else []
    if found.across_engines and not math.isfinite(min_sqnr):
        min_sqnr = tolerances.across_engines(after)
    inputs = counted(len(samples), "random input" if data is None else "sample")
    ok, message = _verdict(found, min_sqnr, inputs)
    if not ok and data is None:
        message = f"{message.rstrip('.')}. {_advice(found, before)}"
    gaps = found.gaps + list(_not_runnable(target))
    if ok and target.accelerator and not target.accelerator.shares_processor:
        if errors := examine(after, target).errors:
            ok, message = False, f"the result does not pass `check`: {errors[0].message}"
    notes = list(_notes(target, gaps, too_large, data is None))
    message = ". ".join([message.rstrip("."), *notes]) if notes else message
    return Verification(
        ok, message, _finite(min_sqnr), found.outputs, found.engines, gaps, data is None, too_large
    )


def _not_runnable(target: Target) -> Iterator[str]:
    """What a target includes that cannot be run here."""
    if target.accelerator and not target.accelerator.shares_processor:
        yield f"{target.accelerator.title} itself, for which only `check` vouches"
    if target.release and not target.release.is_current:
        yield f"release {target.release.name}, for which only `check` vouches"


def _notes(
    target: Target, gaps: list[str], too_large: list[Overflow], random: bool
) -> Iterator[str]:
    if gaps:
        yield f"Not verified on {'; nor on '.join(gaps)}"
    if too_large:
        yield described(too_large, target)
    if target.accelerator and target.accelerator.computes_in_half and random:
        yield f"To find the tensors that overflow float16, give samples with {verifying()}"


def _finite(min_sqnr: float) -> float | None:
    return min_sqnr if math.isfinite(min_sqnr) else None


def _verdict(found: Evaluation, min_sqnr: float, inputs: str) -> tuple[bool, str]:
    engines = " and ".join(found.engines)
    if found.original_failure and not found.engines:
        return False, f"nothing can be compared, for {found.original_failure}"
    if found.failures:
        return False, found.failures[0]
    if found.original_failure and not found.outputs:
        return True, (
            f"the result runs on {engines}, but there is nothing to compare it with "
            f"({found.original_failure.rstrip('.')})"
        )
    worst = min(found.outputs, key=lambda d: (d.within(min_sqnr), lowest_db(d)), default=None)
    if worst is None or worst.sqnr_db is None:
        return True, f"outputs are identical on {inputs}, on {engines}"
    needed = f"{min_sqnr:g} dB" if math.isfinite(min_sqnr) else "identical outputs"
    ok = worst.within(min_sqnr)
    return (
        ok,
        f"{standing(worst)} on {inputs}, on {engines if ok else worst.engine}; needed: {needed}",
    )


def _advice(found: Evaluation, before: Model) -> str:
    request = f"Give real ones with {verifying()}"
    if found.original_failure:
        return asking_for_data(before, request)
    return f"Random inputs can mislead. {request}."
