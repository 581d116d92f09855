"""What `check` still finds in a result."""

from __future__ import annotations

from tflite_types.advice import FIX, FIXED_SHAPE
from tflite_types.checking.findings import Findings, Group
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.report import IncompleteError, Report

_REGISTERED = ("custom-operator", "flex-operator")
"""The findings whose messages name the next step themselves."""


def cited(group: Group) -> str:
    return f"{group.code}: {group.message}"


def warn_of_findings(context: Context, found: Findings) -> None:
    if found.errors:
        failure = _failure(context, found)
        context.journal.warn(f"{failure[0].upper()}{failure[1:]}")
    for group in found.fragile:
        advice = f" {FIX.spelled} mends that." if group.remedy and not _fix_failed(context) else ""
        context.journal.warn(f"{group.message}.{advice}")


def require_passing(context: Context, found: Findings, report: Report, *, named: bool) -> None:
    """Raise IncompleteError if the result fails on a `named` target, or `Fix` was of no use.

    A `Fix` that has mended something hands over its result, with the errors that are left.
    """
    if not (found.errors or found.fragile):
        return
    if _fix_failed(context):
        if report.changed:
            return
        left = (found.errors or found.fragile)[0]
        problem = f"{FIX.spelled} can mend nothing ({cited(left)}).{_advice(context, found)}"
    elif named and found.errors:
        problem = _failure(context, found)
    else:
        return
    raise IncompleteError(f"{context.model.name}: {problem}", report)


def _fix_failed(context: Context) -> bool:
    return any(skip.code == "unmendable" for skip in context.journal.skipped)


def _failure(context: Context, found: Findings) -> str:
    inherited = "like the input, " * (found.errors[0].code in context.inherited_errors)
    return (
        f"{inherited}the result does not pass `check` for {context.target.title} "
        f"({cited(found.errors[0])}).{_advice(context, found)}"
    )


def _advice(context: Context, found: Findings) -> str:
    remedies = {group.remedy for group in found.errors}
    mendable = remedies - {None, FIXED_SHAPE} and not _fix_failed(context)
    advice = f" {FIX.spelled} mends some of that." if mendable else ""
    advice += f" Choose a size with {FIXED_SHAPE.spelled}." if FIXED_SHAPE in remedies else ""
    if advice or any(group.code in _REGISTERED for group in found.errors[:1]):
        return advice
    return " No rewrite mends that: change the model before it is exported, or the target."
