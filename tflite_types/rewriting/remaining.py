"""What `check` still finds in a result."""

from __future__ import annotations

from tflite_types.advice import FIX, FIXED_SHAPE
from tflite_types.checking.findings import Findings, Group
from tflite_types.rewriting.context import Context


def cited(group: Group) -> str:
    return f"{group.code}: {group.message}"


def warn_of_findings(context: Context, found: Findings) -> None:
    journal = context.journal
    if found.errors:
        tried = any(skip.code == "unmendable" for skip in journal.skipped)
        remedies = {group.remedy for group in found.errors}
        mendable = remedies - {None, FIXED_SHAPE} and not tried
        advice = f" {FIX.spelled} mends some of that." if mendable else ""
        advice += f" Choose a size with {FIXED_SHAPE.spelled}." if FIXED_SHAPE in remedies else ""
        journal.warn(
            f"Like the input, the result does not pass `check` for {context.target.title} "
            f"({cited(found.errors[0])}).{advice}"
        )
    for group in found.fragile:
        advice = f" {FIX.spelled} mends that." if group.remedy else ""
        journal.warn(f"{group.message}.{advice}")
