"""Running passes on a copy of a model, and reporting on the result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tflite_types.advice import DEFAULT_TARGET, FIX, FIXED_SHAPE, Step, option
from tflite_types.checking.findings import Findings, Group
from tflite_types.checking.placement import Partitioning
from tflite_types.errors import ModelError, QualityError, RewriteError, RunError, UsageError
from tflite_types.graph.boundary import former_positions
from tflite_types.graph.constant import InMemory
from tflite_types.graph.model import MIN_RUNTIME_ENTRY, Model, as_model
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.twins import Twins
from tflite_types.io.layout import FileLayout, file_size
from tflite_types.io.listings import tensor_record
from tflite_types.io.writable import require_writable
from tflite_types.rewriting.consequences import warn_of_arena, warn_of_fallbacks
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.effort import EFFORTS, Effort, effort_named
from tflite_types.rewriting.metadata.description import follow_boundary
from tflite_types.rewriting.metadata.indexed import IndexedMetadata
from tflite_types.rewriting.passes.base import Pass, Preserved
from tflite_types.rewriting.passes.repack import Repack
from tflite_types.rewriting.report import IncompleteError, Report
from tflite_types.rewriting.retyping.representation import Rep
from tflite_types.rewriting.transforms.shaping import store_true_shapes
from tflite_types.rewriting.validation import Validator
from tflite_types.targets import target_named
from tflite_types.targets.target import Target
from tflite_types.targets.versions import min_runtime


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


def rewrite(
    model: Model,
    *passes: Pass | Step,
    target: str = DEFAULT_TARGET,
    strict: bool = False,
    runtime: str | None = None,
    effort: str = "normal",
    verify: Any = False,
    min_sqnr: float | None = None,
) -> tuple[Model, Report]:
    """Apply passes in order, for a target. The input stays as it is; no weight is converted yet.

    `runtime` is the oldest release that has to run the result, as for `check`. `effort` is "fast",
    "normal" or "best": how much time the passes that have samples spend on accuracy. `verify` is
    sample data on which the result has to keep `min_sqnr` dB, by default what suits the changes;
    True takes the calibration data, or else random inputs.

    Raises RewriteError if the result would have an error on the target that the input lacked,
    QualityError if it fails `verify`, and with `strict` IncompleteError if nothing changed or the
    request was met only partly.
    """
    chosen = target_named(target, runtime)
    return run(model, passes, Settings(chosen, strict, effort_named(effort), verify, min_sqnr))[:2]


@np.errstate(all="ignore")  # A scale that overflows is caught by the check on the result.
def run(model: Model, steps: Sequence[Pass | Step], settings: Settings) -> Rewritten:
    passes = list(map(_as_pass, steps)) or [Repack()]
    require_writable(as_model(model))
    twins = Twins()
    context = Context(model.copy(twins), settings.target, settings.effort, model.storage_faults)
    with context.resources, ExitStack() as on_failure:
        on_failure.enter_context(context.model)
        with _blamed(model, model.name):
            validator = _apply(context, passes, model)
            layout = FileLayout.of(context.model)
            for calibration in context.calibrations:
                from tflite_types.rewriting.quality import score_result

                score_result(context, calibration, validator.latest, layout)
        context.model.tolerances += (context.journal.expected_db,)
        originals = {twin: graph for graph, twin in twins.subgraphs.items()}
        report = _report(context, validator, layout.size(), _boundary(context, originals))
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


def _apply(context: Context, passes: list[Pass], original: Model) -> Validator:
    model, validator = context.model, Validator(original, context.model, context.target)
    if any(Preserved.GRAPH not in step._preserves for step in passes):
        validator.require_editable()
    indexed = IndexedMetadata(model)
    for step in passes:
        revision = model.revision
        with _blamed(model, str(step._step())), _keeping_what_fits_the_samples(context):
            if Preserved.SHAPES in step._preserves and validator.latest.inference.stale():
                _apply_on_true_shapes(context, step)
            else:
                step._apply(context)
        context.keeps_boundary &= Preserved.BOUNDARY in step._preserves
        edited = model.revision != revision and Preserved.GRAPH not in step._preserves
        if edited:
            indexed.refresh(context.journal)
        if (broken := validator.examine()) and edited:
            _replace_broken(context, broken)
            indexed.refresh(context.journal)
            validator.examine()
        if edited:
            _state_min_runtime(validator.latest)
        validator.blame(step._step())
    validator.require_no_worse()
    for message, tensor_name in context.added_clamps.values():
        context.journal.change("clamp", message, tensor_name)
    follow_boundary(context)
    return validator


@contextmanager
def _keeping_what_fits_the_samples(context: Context) -> Iterator[None]:
    """If a pass changes the inputs or outputs, earlier samples score the model from before it."""
    waiting = [calibration for calibration in context.calibrations if calibration.result is None]
    before = context.resources.enter_context(context.model.copy()) if waiting else context.model
    yield
    if before.boundary_edits != context.model.boundary_edits:
        for calibration in waiting:
            calibration.result = before


def _state_min_runtime(found: Findings) -> None:
    repeats = set[Operator]().union(*map(found.inference.repeats, found.model.subgraphs))
    if release := min_runtime(found.model, repeats):
        found.model.set_entry(MIN_RUNTIME_ENTRY, InMemory(release.encode().ljust(16, b"\0")))


def _replace_broken(context: Context, broken: set[Operator]) -> None:
    """A pass chooses by types, and the new kernel may have limits that the old had not."""
    from tflite_types.rewriting.transforms.replacing import replace_operators

    replace_operators(context, broken)


def _apply_on_true_shapes(context: Context, step: Pass) -> None:
    """A pass that finds nothing to do leaves the model as it was, wrong shapes and all."""
    undo = context.checkpoint()
    store_true_shapes(context)
    revision = context.model.revision
    step._apply(context)
    if context.model.revision == revision:
        journal = context.journal.copy()
        undo()
        context.journal.take_remarks(journal)


@contextmanager
def _blamed(model: Model, culprit: str) -> Iterator[None]:
    """Start the message of an error with what it came from."""
    try:
        yield
    except (RewriteError, ModelError, RunError) as error:
        message = str(error).removeprefix(f"{model.name}: ")
        raise type(error)(f"{culprit}: {message}") from error


def _boundary(context: Context, originals: dict[Subgraph, Subgraph]) -> list[dict[str, Any]]:
    """The inputs and outputs that are new, or have another shape, type or parameters."""
    records, numbers = [], context.model.subgraph_numbers()
    for graph in context.model.entry_subgraphs():
        old = originals[graph]
        for side, before, now in (
            ("input", old.inputs, graph.inputs),
            ("output", old.outputs, graph.outputs),
        ):
            positions = former_positions(before, now, kept=context.keeps_boundary)
            was = {t: None if i is None else before[i] for i, t in zip(positions, now, strict=True)}
            reshaped = {t for t in now if not (old_t := was[t]) or old_t.shape != t.shape}
            changed = [t for t in now if t in reshaped or Rep.of(was[t] or t) != Rep.of(t)]
            index = {tensor: i for i, tensor in enumerate(graph.tensors)} if changed else {}
            records += [
                {"side": side, "reshaped": t in reshaped} | tensor_record(t, numbers[graph], index)
                for t in changed
            ]
    return records


def _report(
    context: Context, validator: Validator, size: int, boundary: list[dict[str, Any]]
) -> Report:
    journal, target = context.journal, context.target
    original, found = validator.before.model, validator.latest
    _warn_of_findings(context, found)
    arenas = target.arena(original), target.arena(context.model)
    if not any(record["side"] == "input" and record["reshaped"] for record in boundary):
        warn_of_arena(context, *arenas)
    shares = None if found.inconsistencies else Partitioning.of(found.inference, target)
    if shares:
        warn_of_fallbacks(context, validator.before.inference, shares)
    return Report(
        changed=bool(journal.changes) or any(context.model.graph_revision),
        complete=not any(skip.partial for skip in journal.skipped),
        changes=journal.changes,
        skipped=journal.skipped,
        warnings=journal.warnings,
        bytes_before=file_size(original),
        bytes_after=size,
        boundary=boundary,
        errors=list(map(_cited, found.errors)),
        sqnr_db=journal.sqnr_db,
        min_sqnr=journal.expected_db,
        arena_before=arenas[0],
        arena_after=arenas[1],
        placement=shares.record() if shares else None,
    )


def _cited(group: Group) -> str:
    return f"{group.code}: {group.message}"


def _warn_of_findings(context: Context, found: Findings) -> None:
    journal = context.journal
    if found.errors:
        tried = any(skip.code == "unmendable" for skip in journal.skipped)
        remedies = {group.remedy for group in found.errors}
        mendable = remedies - {None, FIXED_SHAPE} and not tried
        advice = f" {FIX.spelled} mends some of that." if mendable else ""
        advice += f" Choose a size with {FIXED_SHAPE.spelled}." if FIXED_SHAPE in remedies else ""
        journal.warn(
            f"Like the input, the result does not pass `check` for {context.target.title} "
            f"({_cited(found.errors[0])}).{advice}"
        )
    for group in found.fragile:
        advice = f" {FIX.spelled} mends that." if group.remedy else ""
        journal.warn(f"{group.message}.{advice}")
