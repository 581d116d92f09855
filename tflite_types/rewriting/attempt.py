"""One attempt at a request: applying some passes to a copy, reporting, and judging."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, NamedTuple

from tflite_types.advice import option
from tflite_types.graph.model import Model
from tflite_types.graph.twins import Twins
from tflite_types.io.layout import FileLayout
from tflite_types.rewriting.applying import apply_passes, blamed
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.passes.base import Pass
from tflite_types.rewriting.remaining import require_passing
from tflite_types.rewriting.report import IncompleteError, Report, Verdict
from tflite_types.rewriting.reporting import changed_boundary, report_on
from tflite_types.rewriting.settings import Settings

if TYPE_CHECKING:
    from tflite_types.rewriting.judging import Judge


class Rewritten(NamedTuple):
    model: Model
    report: Report
    layout: FileLayout
    """Made to know the size, and kept because laying out a large graph takes time."""


def attempt(
    model: Model,
    passes: Sequence[Pass],
    settings: Settings,
    judge: Judge | None = None,
    *,
    rescuing: bool = False,
) -> Rewritten:
    """The caller closes the result, whatever the verdict in its report."""
    twins = Twins()
    context = Context(model.copy(twins), settings.target, settings.effort, model.storage_faults)
    context.rescuing, context.as_asked = rescuing, settings.verify is False
    context.custom_ops, context.pixels = settings.custom_ops, settings.pixels
    context.saves_time = settings.saves_time
    with context.resources, ExitStack() as on_failure:
        on_failure.enter_context(context.model)
        with blamed(model, model.name):
            validator = apply_passes(context, list(passes), model)
            layout = FileLayout.of(context.model)
            for calibration in context.calibrations:
                from tflite_types.rewriting.quality import score_result

                score_result(context, calibration, validator.latest, layout)
        context.model.tolerances += (context.journal.expected_db,)
        originals = {twin: graph for graph, twin in twins.subgraphs.items()}
        verdict = judge.verdict(context, validator, passes) if judge else Verdict()
        boundary = changed_boundary(context, originals)
        report = report_on(context, validator, layout.size(), boundary, verdict)
        if not context.as_asked:
            require_passing(context, validator.latest, report, named=settings.names_target)
        if settings.strict and not (report.changed and report.complete):
            problem = "the request is met only partly" if report.changed else "nothing would change"
            raise IncompleteError(f"{model.name}: {option('strict', True)}: {problem}", report)
        on_failure.pop_all()
    return Rewritten(context.model, report, layout)
