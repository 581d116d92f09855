"""Running a model on each engine of a target, beside a reference where that is right."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from tflite_types import progress
from tflite_types.checking.examining import runs_on
from tflite_types.errors import RunError
from tflite_types.evaluation.engines import SampleSource, can_feed, usable_engines
from tflite_types.evaluation.meters.distance import Distance, Meter, worse
from tflite_types.evaluation.meters.parts import OutputMeter
from tflite_types.evaluation.pairing import Pairing, paired_results
from tflite_types.format.table import Array
from tflite_types.graph.model import Model
from tflite_types.graph.tensor import Tensor
from tflite_types.runtime.entries import Sample
from tflite_types.runtime.failures import with_operator
from tflite_types.runtime.session import Session, require_runtime
from tflite_types.targets import REFERENCE, all_targets
from tflite_types.targets.target import Engine, Target


class Grader(Protocol):
    """Sees both models' outputs, in the reference's order, with the sample and its number."""

    def add(self, number: int, sample: Sample, a: Sequence[Array], b: Sequence[Array]) -> None: ...


@dataclass
class Measurement:
    outputs: list[Distance] = field(default_factory=list)
    """Each where it fares worst."""
    layers: list[Distance] = field(default_factory=list)
    engines: list[str] = field(default_factory=list)
    """The titles of those that ran the model."""
    gaps: list[str] = field(default_factory=list)
    """What of the target was not tried, and why."""
    failures: list[str] = field(default_factory=list)
    reference_failure: str | None = None
    """Set if the reference runs nowhere."""
    across_engines: bool = False
    """The reference ran on other kernels, which round in their own way."""
    graders: dict[str, Sequence[Grader]] = field(default_factory=dict)
    """By the title of the engine."""


class Subject(NamedTuple):
    model: Model
    name: str
    """For messages."""


def measure(
    reference: Subject,
    subject: Subject,
    pairings: Sequence[Pairing],
    samples: SampleSource,
    target: Target,
    *,
    layers: bool = False,
    graders: Callable[[], Sequence[Grader]] = tuple,
) -> Measurement:
    """Where none of the target's engines can be tried, the reference runtime stands in.

    `graders` makes new ones for each engine.
    """
    engines, gaps = usable_engines(subject.model, target, samples)
    if not engines:
        require_runtime()
    with Session() as first, Session() as second:
        bench = _Bench(reference, subject, pairings, samples, target, (first, second), graders)
        for number, engine in enumerate(engines or REFERENCE.engines[:1]):
            bench.try_on(engine, layers and not number)
    return replace(bench.found, gaps=gaps)


class _Watched(NamedTuple):
    """A value in both models."""

    name: str
    first: Tensor
    second: Tensor
    meter: Meter


class _Bench:
    def __init__(
        self,
        reference: Subject,
        subject: Subject,
        pairings: Sequence[Pairing],
        samples: SampleSource,
        target: Target,
        sessions: tuple[Session, Session],
        new_graders: Callable[[], Sequence[Grader]],
    ) -> None:
        self.reference, self.subject, self.pairings = reference, subject, pairings
        self.samples, self.target, (self.first, self.second) = samples, target, sessions
        self.new_graders, self.found = new_graders, Measurement()
        self.sample: Sample | None = None
        """The one being run, as the subject takes it."""
        self.native = runs_on(reference.model, target.stand_in)
        self.hopeless: set[Engine] = set()
        """Those on which the reference has failed."""

    def reference_engines(self, engine: Engine) -> Iterable[Engine]:
        """The same kernels if they are right for it, so that only the change shows."""
        if self.native:
            yield engine
        for other in all_targets().values():
            if (
                other.engines
                and other.stand_in is other
                and other.name != self.target.stand_in.name
                and runs_on(self.reference.model, other)
            ):
                yield other.engines[0]
        yield from (REFERENCE.engines[0], engine)

    def try_on(self, engine: Engine, layers: bool) -> None:
        found, problem = self.found, self.found.reference_failure
        try:
            for other in self.reference_engines(engine):
                if other.installed and other not in self.hopeless:
                    try:
                        return self.compare(other, engine, layers)
                    except RunError as error:
                        if not self.first.failed:
                            raise
                        self.hopeless.add(other)
                        problem = problem or str(error)
            found.reference_failure = problem
            self.run_alone(engine)
        except RunError as error:
            assert self.sample
            found.failures.append(
                str(with_operator(error, self.subject.model, engine, self.sample))
            )

    def fed(self, *engines: Engine) -> Iterable[tuple[int, Sample]]:
        """The samples that all these engines take, each with its number among all samples."""
        for number, sample in enumerate(self.samples()):
            if all(can_feed(sample, self.reference.model, engine) for engine in engines):
                yield number, sample

    def for_subject(self, sample: Sample) -> Sample:
        order = self.pairings[sample.entry].inputs
        self.sample = Sample(sample.entry, [sample.values[i] for i in order])
        return self.sample

    def run_alone(self, engine: Engine) -> None:
        for number, sample in enumerate(self.for_subject(x) for _, x in self.fed(engine)):
            if not number:
                self.second.load(*self.subject, engine)
            self.second.run(*sample)
        self.found.engines.append(engine.title)

    def compare(self, other: Engine, engine: Engine, layers: bool) -> None:
        outputs = [self.watch_outputs(pairing) for pairing in self.pairings]
        inner = [self.watch_layers(pairing) if layers else [] for pairing in self.pairings]
        self.first.load(*self.reference, other, keep_tensors=layers)
        total, entered = sum(1 for _ in self.fed(other, engine)), set[int]()
        graders = self.new_graders()
        for done, (number, sample) in enumerate(self.fed(other, engine), 1):
            watched = outputs[sample.entry] + inner[sample.entry]
            expected = self.first.run(*sample, [w.first for w in watched])
            theirs = self.for_subject(sample)
            if not entered:
                self.second.load(*self.subject, engine, keep_tensors=layers)
            entered.add(sample.entry)
            actual = self.second.run(*theirs, [w.second for w in watched])
            for each, x, y in zip(watched, expected, actual, strict=True):
                each.meter.add(x, y)
            for grader in graders:
                grader.add(number, sample, expected, actual)
            progress.report(f"Running on {engine.title}", done, total)
        at_outputs, inside = (
            [
                replace(w.meter.distance(w.name), engine=engine.title)
                for entry in sorted(entered)
                for w in side[entry]
            ]
            for side in (outputs, inner)
        )
        found = self.found
        found.outputs, found.layers = worse(found.outputs, at_outputs), found.layers or inside
        found.engines.append(engine.title)
        found.graders[engine.title] = graders
        found.across_engines |= other != engine

    def prefix(self, pairing: Pairing) -> str:
        return f"{pairing.first.key}/" if len(self.pairings) > 1 else ""

    def watch_outputs(self, pairing: Pairing) -> list[_Watched]:
        ours, theirs, prefix = pairing.first, pairing.second.outputs, self.prefix(pairing)
        return [
            _Watched(prefix + tensor.name, tensor, theirs[i], OutputMeter(ours.graph, tensor))
            for tensor, i in zip(ours.outputs, pairing.outputs, strict=True)
        ]

    def watch_layers(self, pairing: Pairing) -> list[_Watched]:
        pairs = paired_results(pairing.first.graph, pairing.second.graph)
        return [_Watched(self.prefix(pairing) + x.name, x, y, Meter()) for x, y in pairs]
