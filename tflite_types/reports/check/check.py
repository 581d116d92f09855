"""Will a model load and compute correctly on a target? Decided without running it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from tflite_types.advice import UNNAMED_TARGET, option
from tflite_types.checking.examining import examine
from tflite_types.checking.findings import Finding
from tflite_types.checking.placement import Partitioning, Placement
from tflite_types.errors import UsageError, choose
from tflite_types.graph.model import Model, as_model
from tflite_types.language import backends
from tflite_types.metadata import hosts
from tflite_types.reports.check import arena, fallbacks, outputs, purity
from tflite_types.targets.base.arena import Arena
from tflite_types.targets.target import Target

_ACCELERATED = "accelerated"
REQUIREMENTS = [*purity.REQUIREMENTS, _ACCELERATED]


@dataclass(frozen=True)
class CheckResult:
    """`ok` is false if any finding is an error: the model fails or miscomputes on the target."""

    ok: bool
    target: str
    findings: list[Finding]
    placement: Placement | None = None
    """None for a target without an accelerator, and for a model that is inconsistent."""
    arena: Arena | None = None
    """With `max_arena`, what the model needs."""

    def __bool__(self) -> bool:
        return self.ok


def check(
    model: Model,
    *,
    target: str = UNNAMED_TARGET,
    require: str | Iterable[str] | None = None,
    runtime: str | None = None,
    custom_ops: Iterable[str] = (),
    max_arena: int | str | None = None,
) -> CheckResult:
    """Check a model for a target: by default "litert", or the one that its container asks for.

    `require` is "integer", "float" or "accelerated", or several; `runtime` is the oldest release
    to support, such as "2.14" or "litert-1.2.0";
    `custom_ops` names the custom operators that the application registers;
    `max_arena` is the most RAM that TFLite Micro may need, in bytes or as text such as "64K".
    """
    chosen = backends.target_for(as_model(model), target, runtime)
    required = _requirements(require, chosen)
    limit = None if max_arena is None else arena.limit_for(chosen, max_arena)
    found = examine(model, chosen, custom_ops)
    outputs.check(found)
    if objection := backends.objection(model, chosen.name):
        found.add("backend", None, objection)
    for place, message in hosts.objections(model):
        found.add("metadata", place, message, error=chosen.has_tasks, variant=message)
    for name in filter(required.__contains__, purity.REQUIREMENTS):
        for graph in model.subgraphs:
            purity.REQUIREMENTS[name](found, graph)
    if found.inconsistencies:
        return CheckResult(False, chosen.name, found.located())
    if partitioning := Partitioning.of(found.inference, chosen):
        fallbacks.check(found, partitioning, required=_ACCELERATED in required)
    needed = arena.check(found, limit) if limit else None
    placement = partitioning.record() if partitioning else None
    return CheckResult(not found.errors, chosen.name, found.located(), placement, needed)


def _requirements(require: str | Iterable[str] | None, target: Target) -> set[str]:
    names = [require] if isinstance(require, str) else require or ()
    chosen = {choose("requirement", name, REQUIREMENTS) for name in names}
    if _ACCELERATED in chosen and target.accelerator is None:
        wish = option("require", _ACCELERATED)
        raise UsageError(f"{wish} needs a target with an accelerator, and {target.title} has none")
    return chosen
