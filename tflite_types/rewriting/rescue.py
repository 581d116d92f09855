"""What follows a verdict: handing a result over, rescuing it, or refusing with what would work."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from tflite_types.advice import DATA, Step, option, spell
from tflite_types.errors import QualityError, RewriteError, RunError, UsageError
from tflite_types.rewriting.alternatives import can_widen, is_coarse, safer, with_data
from tflite_types.rewriting.attempt import Rewritten, attempt
from tflite_types.rewriting.calibration import MadeUp
from tflite_types.rewriting.judging import Judge
from tflite_types.rewriting.passes.base import Pass
from tflite_types.rewriting.passes.weights import Weights
from tflite_types.rewriting.report import IncompleteError, Report
from tflite_types.text import size


def usable_result(passes: Sequence[Pass], judge: Judge) -> Rewritten:
    """The result as asked if it passes, or else a rescued one. Raises QualityError otherwise."""
    asked = attempt(judge.original, passes, judge.settings, judge)
    report = asked.report
    if (reason := _why_unjudged(report)) and any(map(is_coarse, passes)):
        asked.model.close()
        raise _unjudged(passes, judge, report, reason)
    if report.verification is None or report.verification.ok:
        return asked
    asked.model.close()
    passes = [_with_unused_samples(step, judge) for step in passes]
    reasons = [report.verification.message]
    if _is_ruined(report) and any(map(can_widen, passes)):
        try:
            return _rescued(passes, judge, report)
        except QualityError as error:
            reasons.append(str(error))
    raise QualityError(_refusal(passes, judge, report, reasons), report)


def _why_unjudged(report: Report) -> str | None:
    if (verification := report.verification) and not verification.outputs:
        return "the input model does not run"
    return report.not_run


def _is_ruined(report: Report) -> bool:
    quality = report.verification.quality if report.verification is not None else []
    return bool(quality) and quality[0].margin_db < 0


def _with_unused_samples(step: Pass, judge: Judge) -> Pass:
    data = getattr(step, "calibration", None)
    return _given(step, judge.unused[id(data)]) if id(data) in judge.unused else step


def _given(step: Pass, data: object) -> Pass:
    return replace(step, calibration=data)  # type: ignore[type-var]


def _rescued(passes: Sequence[Pass], judge: Judge, asked: Report) -> Rewritten:
    """Raises QualityError with a sentence that says why there is no rescue."""
    made_up = MadeUp(judge.pixels)
    passes = [
        _given(step, made_up) if isinstance(step, Weights) and step.calibration is None else step
        for step in passes
    ]
    try:
        result = attempt(judge.original, passes, judge.settings, judge, rescuing=True)
    except IncompleteError:
        raise
    except (RewriteError, RunError, UsageError) as error:
        reason = error.__cause__
        while reason and reason.__cause__:
            reason = reason.__cause__
        raise QualityError(f"It cannot be rescued: {reason or error}") from error
    if not result.report.verification:
        result.model.close()
        raise QualityError("Keeping some layers wider did not rescue it")
    assert asked.verification is not None
    remedies = [change.message for change in result.report.changes if change.code == "rescue"]
    remedy = " and ".join(remedies) or "it was calibrated again"
    said = f"As asked, {asked.verification.quality[0]}. So {remedy}."
    return result._replace(report=replace(result.report, rescue=said))


def _refusal(passes: Sequence[Pass], judge: Judge, report: Report, reasons: list[str]) -> str:
    name = judge.original.name
    if not _is_ruined(report):
        return f"{name}: the result fails verification: {reasons[0]}"
    reasons += [next(_working_alternatives(passes, judge), "No milder change of this kind works")]
    if any(isinstance(step, Weights) and step.calibration is None for step in passes):
        reasons.append(f"With {option('calibration', DATA)}, more of the request can often be kept")
    if judge.verifier and judge.verifier.samples.has_variants:
        reasons.append(
            f"With {option('resize')}, the ranges need to hold for only one way of resizing"
        )
    said = ". ".join(reason.rstrip(".") for reason in reasons)
    return f"{name}: the result would be ruined: {said}. {_writing_anyway()}"


def _working_alternatives(passes: Sequence[Pass], judge: Judge) -> Iterator[str]:
    settings = judge.settings._replace(strict=False)
    for position, step in enumerate(passes):
        for other in safer(step):
            changed = [*passes]
            changed[position] = with_data(other, getattr(step, "calibration", None))
            with suppress(RewriteError, RunError, UsageError):
                model, report, _ = attempt(judge.original, changed, settings, judge)
                model.close()
                if report.changed and report.verification and report.verification.quality:
                    yield _recommended(other, report)


def _recommended(step: Step, report: Report) -> str:
    assert report.verification is not None
    return f"{step} works: {report.verification.quality[0]}, at {size(report.bytes_after)}"


def _unjudged(passes: Sequence[Pass], judge: Judge, report: Report, why: str) -> QualityError:
    coarse = next(filter(is_coarse, passes))
    return QualityError(
        f"{judge.original.name}: {coarse._step()}: this form ruins many models, and the result "
        f"could not be run to tell: {why.rstrip('.')}. "
        f"{next(safer(coarse), 'Leaving it out')} seldom does harm. {_writing_anyway()}",
        report,
    )


def _writing_anyway() -> str:
    return spell("verify=False returns it as asked.", "--no-verify writes it as asked.")
