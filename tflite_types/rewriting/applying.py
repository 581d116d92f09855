"""Applying passes one after another, and checking the model after each."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from tflite_types.checking.findings import Findings
from tflite_types.errors import ModelError, RewriteError, RunError
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.litert_lm import require_same_reach
from tflite_types.rewriting.metadata.description import follow_boundary
from tflite_types.rewriting.metadata.indexed import IndexedMetadata
from tflite_types.rewriting.metadata.tasks import warn_of_tasks
from tflite_types.rewriting.passes.base import Pass, Preserved
from tflite_types.rewriting.releases import mark_releases
from tflite_types.rewriting.sealed import Seals
from tflite_types.rewriting.transforms.shaping import store_true_shapes
from tflite_types.rewriting.validation import Validator, losing_state


def apply_passes(context: Context, passes: list[Pass], original: Model) -> Validator:
    model = context.model
    validator = Validator(original, model, context.target, context.custom_ops)
    context.inherited_errors = {group.code for group in validator.before.errors}
    if any(Preserved.GRAPH not in step._preserves for step in passes):
        validator.require_editable()
    indexed, any_edited = IndexedMetadata(model, context.target), False
    start = model.revision
    for step in passes:
        revision, seals = model.revision, Seals(model)
        with blamed(model, str(step._step())), _keeping_what_fits_the_samples(context, step):
            if Preserved.SHAPES in step._preserves and validator.latest.inference.correctable():
                _apply_on_true_shapes(context, step)
            else:
                step._apply(context)
            if Preserved.GRAPH not in step._preserves:
                cuts = Preserved.BOUNDARY not in step._preserves
                seals.require_unbroken(context.journal, may_drop=cuts)
            context.keeps_boundary &= Preserved.BOUNDARY in step._preserves
            follow_boundary(context)
        edited = model.revision != revision and Preserved.GRAPH not in step._preserves
        if edited:
            indexed.refresh(context.journal)
        if (broken := validator.examine()) and edited:
            _replace_broken(context, validator.latest, broken)
            indexed.refresh(context.journal)
            validator.examine()
        any_edited |= edited
        validator.blame(step._step())
    validator.require_no_worse()
    if model.revision != start:
        require_same_reach(context, original)
    mark_releases(context, validator.before, validator.latest, any_edited)
    for message, tensor_name in context.added_clamps.values():
        context.journal.change("clamp", message, tensor_name)
    warn_of_tasks(context, original)
    return validator


@contextmanager
def _keeping_what_fits_the_samples(context: Context, step: Pass) -> Iterator[None]:
    """If a pass changes the inputs or outputs, earlier samples score the model from before it."""
    calibrations = [] if Preserved.SAMPLES in step._preserves else context.calibrations
    waiting = [calibration for calibration in calibrations if calibration.result is None]
    before = context.resources.enter_context(context.model.copy()) if waiting else context.model
    yield
    if before.boundary_edits != context.model.boundary_edits:
        for calibration in waiting:
            calibration.result = before


def _replace_broken(context: Context, found: Findings, broken: set[Operator]) -> None:
    """A pass chooses by types, and the new kernel may have limits that the old had not."""
    from tflite_types.rewriting.transforms.lstm_state import carry_state
    from tflite_types.rewriting.transforms.replacing import replace_faulty

    if replaceable := broken & found.replaceable:
        replace_faulty(context, found, replaceable)
    for group in losing_state(found):
        carry_state(context, broken.intersection(group.places))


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
def blamed(model: Model, culprit: str) -> Iterator[None]:
    """Start the message of an error with what it came from."""
    try:
        yield
    except (RewriteError, ModelError, RunError) as error:
        message = str(error).removeprefix(f"{model.name}: ")
        raise type(error)(f"{culprit}: {message}") from error
