"""Saying by how much a result is slower than its input, and which request would be faster."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from tflite_types.errors import RewriteError, RunError
from tflite_types.evaluation.latency import Latency, time_briefly
from tflite_types.rewriting.alternatives import faster, with_data
from tflite_types.rewriting.attempt import Rewritten, attempt
from tflite_types.rewriting.judging import Judge
from tflite_types.rewriting.passes.base import Pass
from tflite_types.rewriting.report import Report
from tflite_types.runtime.entries import Sample

_NOTICEABLE_FACTOR, _NOTICEABLE_MS = 1.3, 0.2


def with_speed_warning(result: Rewritten, passes: Sequence[Pass], judge: Judge) -> Report:
    report = result.report
    if not any(map(_is_slower, report.latency)):
        return report
    assert judge.verifier
    if judge.verifier.samples.are_passages:  # Its two models did not run at the same time.
        worst = max(report.latency, key=_extra_ms)
        warning = f"On LiteRT, {worst.signature} takes {worst.factor:.1f} times as long as before."
        return replace(report, warnings=[*report.warnings, warning])
    firsts, original = judge.verifier.samples.firsts(), judge.verifier.original
    latency = report.latency
    # The runs so far were not taken in turns, so other programs may have slowed one side.
    with suppress(RunError):
        latency = time_briefly(original, result.model, firsts)
    report, worst = replace(report, latency=latency), max(latency, key=_extra_ms)
    if not _is_slower(worst):
        return report
    groups = report.placement.on_host if report.placement else []
    said = [f"On LiteRT the result takes {worst.factor:.1f} times as long as the input"]
    said += [
        f"{group.operator} stays on the built-in kernels: {group.reason}" for group in groups[:1]
    ]
    # After a rescue, it is the wider layers that are slow, whatever their kind.
    names = [] if report.rescue else list(dict.fromkeys(group.operator for group in groups))
    sample = firsts[latency.index(worst)]
    if advice := next(_faster_requests(passes, judge, names, sample, worst.factor), None):
        said.append(advice)
    return replace(report, warnings=[*report.warnings, ". ".join(said) + "."])


def _faster_requests(
    passes: Sequence[Pass], judge: Judge, on_host: list[str], sample: Sample, factor: float
) -> Iterator[str]:
    """Each is made without samples, since the time does not depend on the ranges."""
    from tflite_types.rewriting.quantization.quantize import PLACEHOLDERS

    assert judge.verifier
    settings = judge.settings._replace(strict=False)
    for position, step in enumerate(passes):
        others = [*passes[:position], *passes[position + 1 :]]
        if any(getattr(each, "calibration", None) is not None for each in others):
            continue  # Their samples would have to be read again.
        for other in faster(step, on_host):
            changed = [*others[:position], with_data(other, PLACEHOLDERS), *others[position:]]
            with suppress(RewriteError, RunError):
                model, report, _ = attempt(judge.original, changed, settings)
                with model:
                    [latency] = time_briefly(judge.verifier.original, model, [sample])
                if report.changed and latency.factor * _NOTICEABLE_FACTOR < factor:
                    yield f"With {other}, it takes {latency.factor:.1f} times as long"


def _extra_ms(latency: Latency) -> float:
    return latency.b_ms - latency.a_ms


def _is_slower(latency: Latency) -> bool:
    return latency.factor > _NOTICEABLE_FACTOR and _extra_ms(latency) > _NOTICEABLE_MS
