"""Running a model before and after a rewrite."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

from tflite_types.advice import DEFAULT_TARGET, verifying
from tflite_types.checking.examining import examine
from tflite_types.evaluation.evaluator import Measurement, Subject, measure
from tflite_types.evaluation.half_range import Overflow, described, overflows
from tflite_types.evaluation.inputs import asking_for_data, samples_for
from tflite_types.evaluation.meters.distance import Distance, lowest_db
from tflite_types.evaluation.meters.parts import standing
from tflite_types.evaluation.pairing import MISMATCH, by_position
from tflite_types.graph.model import Model, as_model
from tflite_types.rewriting import tolerances
from tflite_types.targets import target_named
from tflite_types.text import counted


@dataclass(frozen=True)
class Verification:
    """True when `ok`. `min_sqnr` is None where the outputs had to be identical."""

    ok: bool
    message: str
    min_sqnr: float | None
    outputs: list[Distance]
    engines: list[str] = field(default_factory=list)
    """Those that ran the result."""
    not_run_on: list[str] = field(default_factory=list)
    """The target's engines that could not be tried, each with the reason."""
    random_inputs: bool = False
    overflows: list[Overflow] = field(default_factory=list)
    """The tensors beyond float16, if the target may compute in that. They leave `ok` as it is."""

    def __bool__(self) -> bool:
        return self.ok


def verify(
    before: Model,
    after: Model,
    data: Any = None,
    target: str = DEFAULT_TARGET,
    min_sqnr: float = 30,
) -> Verification:
    """Whether each output of `after`, and each part of one, has `min_sqnr` dB on every engine.

    `data` is sample data; by default the inputs are seeded random ones. A rewrite's
    `report.min_sqnr` is the tolerance that suits its changes. Where it has cut the model or changed
    its shapes, `before` is compared at the new inputs and outputs, which `data` has to fit.

    A GPU or an NPU is not run: the processor computes the outputs, and `check` vouches for it.
    """
    if len(as_model(after).boundary_edits) > len(as_model(before).boundary_edits):
        with before.aligned_with(after) as aligned:
            return verify(aligned, after, data, target, min_sqnr)
    chosen, pairings = target_named(target), by_position(before, after)
    if pairings is None:
        return Verification(False, MISMATCH, _finite(min_sqnr), [])
    with samples_for(before, pairings, data) as samples:
        subjects = Subject(before, "the input model"), Subject(after, "the rewritten model")
        found = measure(*subjects, pairings, samples.__iter__, chosen)
        ran = found.engines and not found.failures
        too_large = overflows(after, chosen, () if data is None else samples) if ran else []
    if found.across_engines and not math.isfinite(min_sqnr):
        min_sqnr = tolerances.across_engines(after)
    inputs = counted(len(samples), "random input" if data is None else "sample")
    ok, message = _verdict(found, min_sqnr, inputs)
    if not ok and data is None:
        message = f"{message.rstrip('.')}. {_advice(found, before)}"
    gaps, notes = found.gaps, []
    if (accelerator := chosen.accelerator) and not accelerator.shares_processor:
        gaps = [*gaps, f"{accelerator.title} itself, for which only `check` vouches"]
        if ok and (errors := examine(after, chosen).errors):
            ok, message = False, f"the result does not pass `check`: {errors[0].message}"
    if gaps:
        notes.append(f"Not verified on {'; nor on '.join(gaps)}")
    if too_large:
        notes.append(described(too_large, chosen))
    if accelerator and accelerator.computes_in_half and data is None:
        notes.append(f"To find the tensors that overflow float16, give samples with {verifying()}")
    message = ". ".join([message.rstrip("."), *notes]) if notes else message
    return Verification(
        ok, message, _finite(min_sqnr), found.outputs, found.engines, gaps, data is None, too_large
    )


def _finite(min_sqnr: float) -> float | None:
    return min_sqnr if math.isfinite(min_sqnr) else None


def _verdict(found: Measurement, min_sqnr: float, inputs: str) -> tuple[bool, str]:
    engines = " and ".join(found.engines)
    if found.reference_failure and not found.engines:
        return False, f"nothing can be compared, for {found.reference_failure}"
    if found.failures:
        return False, found.failures[0]
    if found.reference_failure and not found.outputs:
        return True, (
            f"the result runs on {engines}, but there is nothing to compare it with "
            f"({found.reference_failure.rstrip('.')})"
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


def _advice(found: Measurement, before: Model) -> str:
    request = f"Give real ones with {verifying()}"
    if found.reference_failure:
        return asking_for_data(before, request)
    return f"Random inputs can mislead. {request}."
