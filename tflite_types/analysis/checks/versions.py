"""Checks on operator versions, against LiteRT and against an older release."""

from __future__ import annotations

from tflite_types.advice import FIX, FLOAT_WEIGHTS
from tflite_types.analysis.findings import Findings
from tflite_types.graph.operator import OpCode, Operator
from tflite_types.ops.definition import defined
from tflite_types.ops.operands import is_hybrid
from tflite_types.ops.versions import first_release, version_feature
from tflite_types.targets.base.deviations import Deviation
from tflite_types.targets.base.target import Target
from tflite_types.targets.releases import Release, late_features, needed_version, parse_release


def check(found: Findings, runtime: str | None) -> None:
    if found.target.minds(Deviation.UNREGISTERED_VERSION):
        _check_registered(found)
    if runtime is not None:
        oldest = parse_release(runtime)
        for op in found.model.operators():
            _check_release(found, op, oldest)
        for place, release, feature in late_features(found.model):
            if parse_release(release) > oldest:
                message = f"it needs release {release} or later, for: {feature}"
                found.add("runtime-version", place, message, variant=feature)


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
    kernel = target.kernel(defined(code.kind))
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
        release if release and parse_release(release) > oldest else None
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
