"""Will a model load and compute correctly on a target? Decided without running it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from tflite_types.analysis.checks import outputs, purity, shapes, storage, structure, versions
from tflite_types.analysis.checks.operators import OperatorCheck
from tflite_types.analysis.findings import Finding, Findings
from tflite_types.analysis.placement import Placement, Shares
from tflite_types.errors import choose
from tflite_types.graph.model import Model, as_model
from tflite_types.targets import target_named
from tflite_types.targets.base.target import Target


@dataclass(frozen=True)
class CheckResult:
    """`ok` is false if any finding is an error: the model fails or miscomputes on the target."""

    ok: bool
    target: str
    findings: list[Finding]
    placement: Placement | None = None
    """None for a target without an accelerator, and for a model that is inconsistent."""

    def __bool__(self) -> bool:
        return self.ok


def check(
    model: Model,
    *,
    target: str = "litert",
    require: str | None = None,
    runtime: str | None = None,
    custom_ops: Iterable[str] = (),
) -> CheckResult:
    """Check a model for a target.

    `require` is "integer" or "float"; `runtime` is the oldest release to support, such as "2.14"
    or "litert-1.2.0";
    `custom_ops` names the custom operators that the application registers.
    """
    found = examine(as_model(model), target_named(target, runtime), custom_ops)
    outputs.check(found)
    shares = None if found.inconsistencies else Shares.of(found.inference, found.target)
    if shares:
        for op, reason in shares.on_host.items():
            message = f"{op.name} stays on the CPU: {reason}"
            found.add("on-host", op, message, error=False, variant=reason)
    if require is not None:
        requirement = purity.REQUIREMENTS[choose("requirement", require, list(purity.REQUIREMENTS))]
        for graph in model.subgraphs:
            requirement(found, graph)
    placement = shares.record() if shares else None
    return CheckResult(not found.errors, found.target.name, found.located(), placement)


def examine(model: Model, target: Target, custom_ops: Iterable[str] = ()) -> Findings:
    found = Findings(model, target)
    storage.check(found)
    structure.check(found)
    registered = {custom_ops} if isinstance(custom_ops, str) else set(custom_ops)
    shapes.check_inputs(found)
    operator_check = OperatorCheck(found, registered)
    for graph in model.subgraphs:
        operator_check.check(graph)
    versions.check(found)
    return found
