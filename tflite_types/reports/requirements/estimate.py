"""What a model would become in a mode. The real rewrite tells, with placeholders for the ranges."""

from __future__ import annotations

from contextlib import suppress

from tflite_types import progress
from tflite_types.advice import FIX, Step
from tflite_types.errors import Error
from tflite_types.graph.model import Model
from tflite_types.rewriting.pipeline import run
from tflite_types.rewriting.quantization.quantize import PLACEHOLDERS
from tflite_types.rewriting.report import Report
from tflite_types.rewriting.settings import Settings
from tflite_types.targets.target import Target

Steps = tuple[Step, ...]


def estimate(model: Model, passes: Steps, target: Target) -> tuple[Steps, Report | None]:
    """The passes to advise, and their report unless they refuse the model.

    `Fix` is added if it moves more operators onto a GPU or an NPU.
    """
    report, accelerator = _report(model, passes, target), target.accelerator
    has_detours = accelerator and not accelerator.shares_processor and _on_host(report)
    if has_detours and passes[-1:] != FIX.passes:
        fixed = _report(model, passes + FIX.passes, target)
        if fixed and _on_host(fixed) < _on_host(report):
            return passes + FIX.passes, fixed
    return passes, report


def _report(model: Model, passes: Steps, target: Target) -> Report | None:
    with suppress(Error), progress.quiet():
        result, report, _ = run(
            model, list(map(_without_samples, passes)), Settings(target, verify=False)
        )
        result.close()
        return report
    return None


def _without_samples(step: Step) -> Step:
    if "calibration" not in step.options:
        return step
    return Step(step.name, *step.arguments, **step.options | {"calibration": PLACEHOLDERS})


def _on_host(report: Report | None) -> int:
    return (
        sum(group.count for group in report.placement.on_host) if report and report.placement else 0
    )
