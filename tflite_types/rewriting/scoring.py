"""Scoring the model of a context on the samples of a calibration."""

from __future__ import annotations

from collections.abc import Sequence

from tflite_types.advice import option
from tflite_types.checking.examining import examine, passes_on
from tflite_types.checking.findings import Findings
from tflite_types.errors import RunError
from tflite_types.evaluation.engines import usable_engines
from tflite_types.evaluation.evaluator import Evaluation, Subject
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.io.layout import FileLayout
from tflite_types.rewriting.calibration import Calibration
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.selection import Only
from tflite_types.rewriting.transforms.dequantizing import dequantize
from tflite_types.rewriting.transforms.list_lowering import lower_tensor_lists
from tflite_types.rewriting.transforms.replacing import replace_operators
from tflite_types.targets import REFERENCE
from tflite_types.targets.target import Engine, Target

_NAME = "the quantized model"


def score_on_target(
    calibration: Calibration,
    found: Findings,
    numbers: Sequence[int],
    layout: FileLayout | None = None,
) -> Evaluation:
    """Score a model on every engine of the target that it was examined for.

    If those are not installed, or `check` knows that the model fails there, LiteRT stands in.
    """
    model, target = found.model, found.target.stand_in
    engines, gaps = usable_engines(model, target, calibration.samples.picked(numbers))
    subject = Subject(model, _NAME, layout=layout, task_meters=calibration.criteria.meters)
    if engines and passes_on(found, target):
        result = _evaluate(calibration, subject, numbers, engines)
    else:
        with model.copy() as copy:
            engine = make_runnable_on_litert(copy)
            subject = subject._replace(model=copy, layout=None)
            result = _evaluate(calibration, subject, numbers, [engine])
    result.gaps = gaps
    return result


def score_on_litert(calibration: Calibration, model: Model, numbers: Sequence[int]) -> Evaluation:
    """Score a model on LiteRT's fastest engine. It edits the model, so that LiteRT can run it."""
    engine = make_runnable_on_litert(model)
    return _evaluate(calibration, Subject(model, _NAME), numbers, [engine])


def make_runnable_on_litert(model: Model, *, keep_io: bool = True) -> Engine:
    """Replace or dequantize the operators that LiteRT lacks, and return the fastest engine."""
    lower_tensor_lists(Context(model, REFERENCE))
    found = with_replacements(model, REFERENCE)
    lacking = {op for group in found.errors for op in group.places if isinstance(op, Operator)}
    if lacking:
        dequantize(Context(model, REFERENCE), Only(lacking, ()), keep_io=keep_io)
        found = examine(model, REFERENCE)
    model.shares_structure = False  # That only makes the file smaller, and takes time.
    return REFERENCE.engines_for(model)[0 if found.errors else -1]


def with_replacements(model: Model, target: Target) -> Findings:
    """Replace the operators that a target cannot take, as the pipeline will, and examine it."""
    found = examine(model, target)
    if not found.replaceable:
        return found
    replace_operators(Context(model, target), found.replaceable)
    return examine(model, target)


def _evaluate(
    calibration: Calibration, subject: Subject, numbers: Sequence[int], engines: Sequence[Engine]
) -> Evaluation:
    """On made-up samples, it edits the model to give the inner tensors that are judged."""
    calibration.criteria.expose(subject.model)
    found = calibration.evaluator.evaluate(subject, REFERENCE, numbers, engines=engines)
    if found.original_failure:
        raise RunError(found.original_failure)
    if found.failures:
        advice = f" If one operator is at fault, leave it out with {option('skip')}."
        raise RunError(found.failures[0] + advice)
    return found
