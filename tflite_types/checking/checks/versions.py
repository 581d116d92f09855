"""Checks on operator versions, against LiteRT and against an older release."""

from __future__ import annotations

from tflite_types.advice import FIX, FLOAT_WEIGHTS
from tflite_types.checking.findings import Findings
from tflite_types.graph.operator import OpCode, Operator
from tflite_types.ops.declared.versions import version_feature
from tflite_types.ops.definition import defined
from tflite_types.ops.operands import is_hybrid
from tflite_types.targets.base.deviations import Deviation
from tflite_types.targets.base.history import Release, first_release, oldest_probed
from tflite_types.targets.base.months import oldest_month
from tflite_types.targets.base.site import Site
from tflite_types.targets.base.verdicts import Outcome
from tflite_types.targets.target import Target
from tflite_types.targets.versions import late_features, needed_version, past_faults


def check(found: Findings) -> None:
    if found.target.rejects(Deviation.UNREGISTERED_VERSION):
        _check_registered(found)
    if (oldest := found.target.release) and found.target.has_releases:
        _check_features(found, oldest)
        _check_regressions(found, oldest)
    elif oldest and oldest.lacks(oldest_month()):
        message = (
            f"no copy of TFLite Micro before {oldest_month().name} was probed, so only what that "
            f"lacks was checked, and {oldest.name} may lack more"
        )
        found.add("unverified", None, message, error=False)


def _check_regressions(found: Findings, oldest: Release) -> None:
    """A regression is an error if the named release has it, and a warning if later ones do."""
    for graph in found.model.subgraphs:
        site = Site(found.target, found.inference, graph)
        for op in graph.operators:
            for fault in found.target.regressions.faults(op, site):
                if fault.since and oldest.lacks(fault.since):
                    found.add_fault(op, fault._replace(outcome=Outcome.RUNS))
                elif fault.affects(oldest):
                    found.add_fault(op, fault)


def _check_features(found: Findings, oldest: Release) -> None:
    known = {p for group in found.errors if group.code == "runtime-version" for p in group.places}
    for op in found.model.operators():
        if op not in known:
            _check_release(found, op, oldest)
    _check_unused_codes(found, oldest)
    for place, fault in late_features(found.model, found.model.operators()):
        if fault.affects(oldest):
            found.add_fault(place, fault)
    if oldest.lacks(oldest_probed()):
        message = (
            f"no release before {oldest_probed().name} was probed, so for {oldest.name} only "
            f"operator versions and types were checked. "
            f"For ai-edge-litert, write litert-{oldest.name}"
        )
        found.add("unverified", None, message, error=False)


def _check_unused_codes(found: Findings, oldest: Release) -> None:
    """A code has to stay if it is a guard: if the release would get the model wrong."""
    model = found.model
    for code in set(model.codes) - {op.code for op in model.operators()}:
        if not ((first := first_release(code)) and oldest.lacks(first)):
            continue
        message = f"it lists {code.name} at version {code.version}, from release {first.name}"
        if any(fault.affects(oldest) for fault in past_faults(model, list(model.operators()))):
            message += ", so older releases refuse the file and cannot miscompute it"
            found.add("runtime-version", None, message, variant=code[:2])
        else:
            found.add(
                "runtime-version", None, f"{message}, and never uses it", FIX, variant=code[:2]
            )


def _check_registered(found: Findings) -> None:
    """The runtime looks up every operator code in the file, used or not."""
    used = {op.code for op in found.model.operators()}
    refused = {
        code: reason
        for code in [*found.model.codes, *used]
        if (reason := _why_unregistered(found.target, code, code in used))
    }
    if not refused:
        return
    for op in found.model.operators():
        if op.code in refused:
            found.add("operator-version", op, refused[op.code], FIX, variant=op.version)
    for code, message in refused.items():
        if code not in used:
            message += "; no operator uses that code, but listing it is enough"
            found.add("operator-version", None, message, FIX, variant=code[:2])


def _why_unregistered(target: Target, code: OpCode, used: bool) -> str | None:
    kernel = type(target).kernels.get(defined(code.kind))  # Today's: older releases come below.
    if kernel is None:  # If an operator uses the code, that one has been reported.
        return None if used or code.is_custom else f"{target.title} has no {code.name}"
    if kernel.versions is None or kernel.versions[0] <= code.version <= kernel.versions[1]:
        return None
    low, high = kernel.versions
    return (
        f"{code.name} is at version {code.version}, but {target.title} has versions {low} to {high}"
    )


def _check_release(found: Findings, op: Operator, oldest: Release) -> None:
    needed = op.code._replace(version=needed_version(op))
    stored, real = (
        release.name if release and oldest.lacks(release) else None
        for release in (first_release(op.code), first_release(needed))
    )
    if real:
        feature = version_feature(op)
        message = f"{op.name} needs version {needed.version}, from release {real}, for: {feature}"
        if not stored:
            message += f". It is marked version {op.version}, so an older release may try to run it"
        remedy = FLOAT_WEIGHTS if is_hybrid(op) else None
        variant = needed.version, feature
        found.add("runtime-version", op, message, remedy, error=bool(stored), variant=variant)
    elif stored:
        message = (
            f"{op.name} is marked version {op.version}, from release {stored}, "
            f"though it needs only version {needed.version}"
        )
        found.add("runtime-version", op, message, FIX, variant=op.version)
