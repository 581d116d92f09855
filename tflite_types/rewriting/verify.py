"""Running a model before and after a rewrite."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from tflite_types.advice import DEFAULT_TARGET
from tflite_types.analysis.compare import failure, measure, mismatch, samples_for
from tflite_types.analysis.metrics import Distance
from tflite_types.errors import RunError
from tflite_types.graph.model import Model, as_model
from tflite_types.runtime.samples import Samples
from tflite_types.targets import REFERENCE, target_named
from tflite_types.targets.base.target import Target

NAMES = ("the input model", "the rewritten model")


@dataclass(frozen=True)
class Verification:
    """True when `ok`. `min_sqnr` is None where the outputs had to be identical."""

    ok: bool
    message: str
    min_sqnr: float | None
    outputs: list[Distance]

    def __bool__(self) -> bool:
        return self.ok


def verify(
    before: Model,
    after: Model,
    data: Any = None,
    target: str = DEFAULT_TARGET,
    min_sqnr: float = 30,
) -> Verification:
    """Whether the target runs `after`, and each output has `min_sqnr` dB against `before`'s.

    `data` is sample data; by default the inputs are seeded random ones. A rewrite's
    `report.min_sqnr` is the tolerance that suits its changes. Where it has cut the model or changed
    its shapes, `before` is compared at the new inputs and outputs, which `data` has to fit.
    """
    if len(as_model(after).boundary_edits) > len(as_model(before).boundary_edits):
        with before.aligned_with(after) as aligned:
            return verify(aligned, after, data, target, min_sqnr)
    chosen, limit = target_named(target), min_sqnr if math.isfinite(min_sqnr) else None
    if reason := mismatch(before, after):
        return Verification(False, reason, limit, [])
    with samples_for(before, after, data) as samples:
        ok, message, outputs = _compared(before, after, samples, min_sqnr, chosen)
        for engine in chosen.engines[1:]:
            if ok and (problem := failure(after, NAMES[1], samples, engine)):
                ok, message = False, problem
    return Verification(ok, message, limit, outputs)


def _compared(
    before: Model, after: Model, samples: Samples, min_sqnr: float, target: Target
) -> tuple[bool, str, list[Distance]]:
    try:
        outputs, _ = measure(before, after, samples, NAMES)
    except RunError as error:
        problem = failure(after, NAMES[1], samples, REFERENCE.engines[0])
        if problem is None:
            return True, f"the result runs, but there is nothing to compare it with ({error})", []
        if not target.engines:
            problem += f" Only {REFERENCE.title} can verify; `check` judges {target.title}."
        return False, problem, []
    worst = min(outputs, key=lambda d: (d.within(min_sqnr), d.sqnr_db or math.inf), default=None)
    if worst is None or worst.sqnr_db is None:
        return True, f"outputs are identical on {len(samples)} samples", outputs
    needed = f"{min_sqnr:g} dB" if math.isfinite(min_sqnr) else "identical outputs"
    message = (
        f"{worst.name} has {worst.sqnr_db:.1f} dB SQNR on {len(samples)} samples; needed: {needed}"
    )
    return worst.within(min_sqnr), message, outputs
