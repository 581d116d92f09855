"""Comparing two models: what differs in them, and then in what they compute."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

from tflite_types.advice import DEFAULT_TARGET, option
from tflite_types.errors import RunError, UsageError
from tflite_types.evaluation.evaluator import (
    JUDGED_TOKENS,
    Evaluation,
    Evaluator,
    Subject,
    TaskMeter,
)
from tflite_types.evaluation.inputs import asking_for_data, samples_for
from tflite_types.evaluation.latency import Latency, time_models
from tflite_types.evaluation.meters.accuracy import Accuracy, AccuracyMeter, Task
from tflite_types.evaluation.meters.distance import Distance, each_once
from tflite_types.evaluation.meters.tokens import TokenMeter, TokenScores, token_outputs
from tflite_types.evaluation.pairing import MISMATCH, Pairing, by_meaning, with_pixels
from tflite_types.graph.model import Model, as_model
from tflite_types.language.layout import layout_of
from tflite_types.ops.numerics.work import multiply_accumulates
from tflite_types.reports.compare.channel_order import turned_images
from tflite_types.reports.compare.differences import Difference, differences
from tflite_types.runtime.entries import Sample, entries
from tflite_types.samples.images import Scaling
from tflite_types.samples.labels import read_labelled
from tflite_types.samples.reading import Images
from tflite_types.samples.samples import Samples
from tflite_types.samples.synthetic import synthetic_samples
from tflite_types.targets import target_named

_READING_WORK, _MOST_TOKENS = 1e11, 8192
"""The multiply-accumulates that a language model may spend on the text, and a limit for any."""


@dataclass(frozen=True, repr=False)
class Comparison:
    """The fields are the keys of `compare --json`."""

    differences: list[Difference]
    outputs: list[Distance]
    layers: list[Distance]
    samples: int
    not_run: str | None
    """Why there are no outputs to compare, if there are none."""
    _names: tuple[str, str] = field(default=("A", "B"), compare=False)
    paired_by: str | None = None
    """What told which outputs correspond: "signature", "name", "position" or "shape"."""
    engines: list[str] = field(default_factory=list)
    not_run_on: list[str] = field(default_factory=list)
    """The target's engines and the signatures that were not tried, each with the reason."""
    failures: list[str] = field(default_factory=list)
    """How the second model fails on one engine, though it runs on another."""
    random_inputs: bool = False
    passed_over: int = 0
    """Files in the folder of samples that were not read."""
    accuracy: Accuracy | None = None
    token_logits: list[TokenScores] = field(default_factory=list)
    latency: list[Latency] = field(default_factory=list)
    not_timed: str | None = None
    """Why there is no latency, if that was asked for."""
    sample_tokens: int | None = None
    """The tokens in the text for a language model, of which `token_logits` may cover fewer."""

    def __repr__(self) -> str:
        return f"<Comparison: {len(self.differences)} differences, outputs {self.outputs}>"


def compare(
    a: Model,
    b: Model,
    *,
    data: Any = None,
    layers: bool = False,
    run: bool = True,
    target: str = DEFAULT_TARGET,
    labels: Any = None,
    latency: bool = False,
) -> Comparison:
    """Compare `b` with the reference `a`, running `b` on each engine of the target.

    `data` is sample data for `a`; by default the inputs are seeded random ones. `labels` asks for
    both models' accuracy: an array or a file with a class for each sample, True for the labels
    within the data, or a list of the classes' names to match those with. `latency` times both.
    """
    chosen, labelled = target_named(target), labels is not None and labels is not False
    if labelled and data is None:
        raise UsageError(f"{option('labels')} goes with {option('data')}")
    if not run and (labelled or latency):
        raise UsageError(f"{option('labels')} and {option('latency')} need the models to run")
    result = Comparison(differences(as_model(a), as_model(b)), [], [], 0, None, (a.name, b.name))
    if not run:
        return replace(result, not_run="not asked to")
    if not (pairings := by_meaning(a, b, turned_images(a, b))):
        result = replace(result, not_run=MISMATCH)
        return _timed(result, a, b, _separate_inputs(a, b)) if latency else result
    given = data.pixels if isinstance(data, Images) else None
    pairings = [
        with_pixels(p, a, None if given is None else Scaling.parse(given)) for p in pairings
    ]
    with ExitStack() as stack:
        if labelled:
            samples, answers = read_labelled(a, data, labels)
            task = Task(a, stack.enter_context(answers))
        else:
            samples, task = samples_for(a, pairings, data), None
        stack.enter_context(samples)
        logits = list(token_outputs(a))

        def task_meters() -> list[TaskMeter]:
            meters = [TokenMeter(output, real_text=data is not None) for output in logits]
            return [*meters, *([AccuracyMeter(task)] if task else [])]

        with Evaluator(a, a.name, samples, tokens=_affordable_tokens(a)) as evaluator:
            found = evaluator.evaluate(
                Subject(b, b.name, pairings, task_meters=task_meters), chosen, layers=layers
            )
        _refuse_if_nothing_ran(found, a, data)
        result = replace(
            _with_evaluation(result, found),
            samples=len(samples),
            sample_tokens=sum(samples.lengths) or None,
            paired_by=pairings[0].by,
            random_inputs=data is None,
            passed_over=samples.passed_over,
        )
        if labelled and result.accuracy is None:
            raise UsageError("there is no accuracy: no sample that ran has a label of 0 or more")
        if latency and samples.are_passages:  # It was timed while it read.
            why_not = None if found.latency else "the text is too short, or A too large"
            return replace(result, latency=found.latency, not_timed=why_not)
        return _timed(result, a, b, _common_inputs(samples, pairings)) if latency else result


def _affordable_tokens(model: Model) -> int:
    """A larger language model reads less of the text, so that the time stays about the same."""
    layout = layout_of(model)
    work = sum(map(multiply_accumulates, layout.decode.subgraph.operators)) if layout else 0
    return min(max(int(_READING_WORK / (work or 1)), JUDGED_TOKENS), _MOST_TOKENS)


def _refuse_if_nothing_ran(found: Evaluation, a: Model, data: Any) -> None:
    if found.original_failure and not found.outputs:
        advice = f" {asking_for_data(a, 'Give samples')}" if data is None else ""
        raise RunError(found.original_failure + advice)
    if not found.engines:
        raise RunError(found.failures[0])


def _with_evaluation(result: Comparison, found: Evaluation) -> Comparison:
    """Each score is from the engine where it is worst, of those that ran the most samples."""
    accuracies: list[Accuracy] = []
    rate_a, rate_b = found.tokens_per_second
    tokens: dict[str, list[TokenScores]] = {}
    for engine, meters in found.task_meters.items():
        for meter in meters:
            if isinstance(meter, AccuracyMeter):
                accuracies += meter.results(engine)
            elif isinstance(meter, TokenMeter):
                for scores in meter.results(engine):
                    timed = replace(scores, tokens_per_second_a=rate_a, tokens_per_second_b=rate_b)
                    tokens.setdefault(scores.output, []).append(timed)
    return replace(
        result,
        outputs=each_once(found.outputs),
        layers=found.layers,
        engines=found.engines,
        not_run_on=found.left_out,
        failures=found.failures,
        accuracy=min(accuracies, key=lambda x: (-x.count, x.b), default=None),
        token_logits=[
            max(each, key=lambda x: (x.tokens, x.kl_divergence)) for each in tokens.values()
        ],
    )


def _timed(
    result: Comparison, a: Model, b: Model, inputs: list[tuple[Sample, Sample]]
) -> Comparison:
    if not inputs:
        return replace(result, not_timed="the models have different numbers of signatures")
    try:
        return replace(result, latency=time_models(a, b, inputs))
    except RunError as error:
        return replace(result, not_timed=str(error))


def _common_inputs(samples: Samples, pairings: Sequence[Pairing]) -> list[tuple[Sample, Sample]]:
    return [(x, Sample(x.entry, pairings[x.entry].fed(x.values))) for x in samples.firsts()]


def _separate_inputs(a: Model, b: Model) -> list[tuple[Sample, Sample]]:
    """Make up inputs for each model on its own, for models that take different shapes."""
    sides = []
    for model in (a, b):
        with synthetic_samples(model, entries(model)) as samples:
            sides.append(samples.firsts())
    return list(zip(*sides, strict=True)) if len(sides[0]) == len(sides[1]) else []
