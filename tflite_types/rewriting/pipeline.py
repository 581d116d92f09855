"""Running passes on a copy of a model, and reporting on the result."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tflite_types.advice import DEFAULT_TARGET, Step, option
from tflite_types.errors import QualityError, UsageError
from tflite_types.graph.model import Model, as_model
from tflite_types.graph.twins import Twins
from tflite_types.io.layout import FileLayout
from tflite_types.io.writable import require_writable
from tflite_types.rewriting.applying import apply_passes, blamed
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.effort import EFFORTS, Effort, effort_named
from tflite_types.rewriting.passes.base import Pass
from tflite_types.rewriting.passes.repack import Repack
from tflite_types.rewriting.remaining import require_passing
from tflite_types.rewriting.report import IncompleteError, Report
from tflite_types.rewriting.reporting import changed_boundary, report_on
from tflite_types.targets import target_named
from tflite_types.targets.target import Target


class Rewritten(NamedTuple):
    model: Model
    report: Report
    layout: FileLayout
    """Made to know the size, and kept because laying out a large graph takes time."""


class Settings(NamedTuple):
    """The arguments of `rewrite` that concern all passes."""

    target: Target
    strict: bool = False
    effort: Effort = EFFORTS["normal"]
    verify: Any = False
    min_sqnr: float | None = None
    names_target: bool = False
    """Whether the user chose the target, so that the result has to run there."""
    custom_ops: Iterable[str] = ()


def rewrite(
    model: Model,
    *passes: Pass | Step,
    target: str | None = None,
    strict: bool = False,
    runtime: str | None = None,
    effort: str = "normal",
    verify: Any = False,
    min_sqnr: float | None = None,
    custom_ops: Iterable[str] = (),
) -> tuple[Model, Report]:
    """Apply passes in order, for a target. The input stays as it is; no weight is converted yet.

    `runtime` is the oldest release that has to run the result, as for `check`. `effort` is "fast",
    "normal" or "best": how much time the passes that have samples spend on accuracy. `verify` is
    sample data on which the result has to keep `min_sqnr` dB, by default what suits the changes;
    True takes the calibration data, or else random inputs.

    Raises RewriteError if the result would have an error on the target that the input lacked,
    QualityError if it fails `verify`, and with `strict` IncompleteError if nothing changed or the
    request was met only partly. If `target` is given, errors that the input had too raise
    IncompleteError; `custom_ops` is as for `check`.
    """
    chosen = target_named(DEFAULT_TARGET if target is None else target, runtime)
    settings = Settings(chosen, strict, effort_named(effort), verify, min_sqnr)
    registered = (custom_ops,) if isinstance(custom_ops, str) else tuple(custom_ops)
    settings = settings._replace(names_target=target is not None, custom_ops=registered)
    return run(model, passes, settings)[:2]


@np.errstate(all="ignore")  # A scale that overflows is caught by the check on the result.
def run(model: Model, steps: Sequence[Pass | Step], settings: Settings) -> Rewritten:
    passes = list(map(_as_pass, steps)) or [Repack()]
    require_writable(as_model(model))
    twins = Twins()
    context = Context(model.copy(twins), settings.target, settings.effort, model.storage_faults)
    context.custom_ops = settings.custom_ops
    with context.resources, ExitStack() as on_failure:
        on_failure.enter_context(context.model)
        with blamed(model, model.name):
            validator = apply_passes(context, passes, model)
            layout = FileLayout.of(context.model)
            for calibration in context.calibrations:
                from tflite_types.rewriting.quality import score_result

                score_result(context, calibration, validator.latest, layout)
        context.model.tolerances += (context.journal.expected_db,)
        originals = {twin: graph for graph, twin in twins.subgraphs.items()}
        report = report_on(context, validator, layout.size(), changed_boundary(context, originals))
        require_passing(context, validator.latest, report, named=settings.names_target)
        if settings.strict and not (report.changed and report.complete):
            problem = "the request is met only partly" if report.changed else "nothing would change"
            raise IncompleteError(f"{model.name}: {option('strict', True)}: {problem}", report)
        if settings.verify is not False and settings.verify is not None:
            report = _verified(context, model, report, settings)
        on_failure.pop_all()
    return Rewritten(context.model, report, layout)


def _verified(context: Context, original: Model, report: Report, settings: Settings) -> Report:
    from tflite_types.rewriting.verify import verify_on

    data = settings.verify
    if data is True:
        data = next((c.samples for c in context.calibrations if c.result is None), None)
    found = verify_on(context.target, original, context.model, data, settings.min_sqnr)
    report = replace(report, verification=found)
    if not found.ok:
        raise QualityError(f"{original.name}: {option('verify', True)}: {found.message}", report)
    return report


def _as_pass(step: object) -> Pass:
    if isinstance(step, Step):
        from tflite_types.rewriting.passes.by_name import pass_for

        return pass_for(step)
    if not isinstance(step, Pass):
        raise UsageError(f"{step!r} is not a pass such as Weights('float16')")
    return step
