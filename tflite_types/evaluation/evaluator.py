"""Running a model on each engine of a target, and measuring it against its original."""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, Protocol

from tflite_types import progress
from tflite_types.errors import RunError
from tflite_types.evaluation.engines import (
    can_feed,
    language_engine,
    reference_engines,
    usable_engines,
)
from tflite_types.evaluation.latency import TIMED_ENGINE, Latency, latency_of_runs
from tflite_types.evaluation.meters.distance import CACHES, Distance, Meter, lowest_db, worse, worst
from tflite_types.evaluation.meters.parts import OutputMeter
from tflite_types.evaluation.pairing import Pairing, in_order, paired_results
from tflite_types.format.table import Array
from tflite_types.graph.model import Model
from tflite_types.graph.tensor import Tensor
from tflite_types.io.layout import FileLayout
from tflite_types.io.unchanged import original_bytes
from tflite_types.language.layout import caches_of
from tflite_types.runtime.driver import Driver
from tflite_types.runtime.entries import Sample, entries
from tflite_types.runtime.failures import with_operator
from tflite_types.runtime.session import Seconds, Session, require_runtime
from tflite_types.runtime.spool import Spool
from tflite_types.samples.passages import driver_for
from tflite_types.samples.samples import Samples
from tflite_types.targets import REFERENCE
from tflite_types.targets.target import Engine, Target
from tflite_types.text import counted, some

JUDGED_TOKENS = 512
"""So many tell how much a language model's perplexity has risen, to within a few percent."""


class TaskMeter(Protocol):
    """Sees both models' outputs, in the original's order, with the sample and its number."""

    def add(self, number: int, sample: Sample, a: Sequence[Array], b: Sequence[Array]) -> None: ...


@dataclass
class Evaluation:
    outputs: list[Distance] = field(default_factory=list)
    """Each output, on the engine where it fares worst."""
    layers: list[Distance] = field(default_factory=list)
    engines: list[str] = field(default_factory=list)
    """The titles of the engines that ran the model."""
    gaps: list[str] = field(default_factory=list)
    """The engines of the target that were not tried, each with the reason."""
    unrun: list[str] = field(default_factory=list)
    """The signatures that no sample was for."""
    failures: list[str] = field(default_factory=list)
    original_failure: str | None = None
    """Why the original runs on no engine, if it does not."""
    across_engines: bool = False
    """Whether the original ran on other kernels, which round in their own way."""
    task_meters: dict[str, Sequence[TaskMeter]] = field(default_factory=dict)
    """By the title of the engine."""
    tokens: int = 0
    """How many a language model read."""
    tokens_per_second: tuple[float | None, float | None] = None, None
    """Of decoding: the original's, if it ran on the same engine, and the subject's."""
    latency: list[Latency] = field(default_factory=list)
    """From the runs themselves, if both models had enough of them on LiteRT with its delegate."""

    def extent(self, samples: int, origin: str) -> str:
        """What it was measured on, such as "8 held-back samples"."""
        if self.tokens:
            return counted(self.tokens, f"{origin}token")
        return counted(samples, f"{origin}input" if origin == "made-up " else f"{origin}sample")

    @property
    def left_out(self) -> list[str]:
        """The engines and the signatures that were not tried, each with the reason."""
        which = "the signatures" if len(self.unrun) > 1 else "the signature"
        return self.gaps + [f"{which} {some(self.unrun)}, which no sample is for"] * bool(
            self.unrun
        )

    @property
    def worst(self) -> Distance | None:
        return worst(self.outputs)

    @property
    def sqnr_db(self) -> float:
        """The lowest SQNR of any output, or of any part of one."""
        return lowest_db(self.worst) if self.worst else math.inf


class Subject(NamedTuple):
    """A model to evaluate."""

    model: Model
    name: str
    """What messages call it."""
    pairings: Sequence[Pairing] = ()
    """How its inputs and outputs go with the original's. By default, in their order."""
    layout: FileLayout | None = None
    """Its file, if the caller has laid that out already."""
    task_meters: Callable[[], Sequence[TaskMeter]] = tuple
    """Makes further meters, for one engine."""


class _OriginalError(RunError):
    """The original failed, which says nothing of the subject."""


class _Watched(NamedTuple):
    """A value that both models compute."""

    name: str
    original: Tensor
    subject: Tensor
    meter: Meter


class Evaluator(ExitStack):
    """Measures any number of models against one original. Close it when done."""

    def __init__(
        self,
        original: Model,
        name: str,
        samples: Samples,
        *,
        engine: Engine | None = None,
        session: Session | None = None,
        tokens: int = JUDGED_TOKENS,
    ) -> None:
        """With an `engine`, the original runs only there, and its outputs are kept on disk.

        Otherwise it runs beside each subject, on the same kernels where they are right for it.
        Of the passages for a language model, it reads only enough for so many `tokens`.
        """
        super().__init__()
        self.original, self.name, self.samples = original, name, samples
        self._engine, self._tokens = engine, tokens
        self._session = session or self.enter_context(Session())
        self._original_session = self._session if engine else self.enter_context(Session())
        self._places: dict[int, int] = {}
        """For the number of a sample, where its outputs are kept."""
        self._failures: dict[Engine, str] = {}
        """How the original has failed on each engine."""
        self._seconds: Seconds = {}
        """The times of its latest runs."""

    def evaluate(
        self,
        subject: Subject,
        target: Target,
        numbers: Sequence[int] | None = None,
        *,
        engines: Sequence[Engine] = (),
        layers: bool = False,
    ) -> Evaluation:
        """Run a model on the samples with these `numbers`, by default all.

        It runs on `engines`, by default the target's. If none of those can be tried, LiteRT
        stands in. With `layers`, the tensors between operators are compared too.
        """
        numbers = range(len(self.samples)) if numbers is None else numbers
        model, found = subject.model, Evaluation()
        pairings = subject.pairings or in_order(self.original, model)
        if self.samples.are_passages:  # LiteRT-LM has no other engine for the processor.
            numbers, engines = self.samples.holding(self._tokens, numbers), [TIMED_ENGINE]
            found.tokens = sum(len(self._read(number).values[0]) for number in numbers)
            require_runtime()
        if not engines:
            fed = (self._as_taken(number, pairings) for number in numbers)
            engines, found.gaps = usable_engines(model, target, fed)
        if not engines:
            require_runtime()
        subject = subject._replace(
            pairings=pairings,
            layout=subject.layout or (None if original_bytes(model) else FileLayout.of(model)),
        )
        for position, engine in enumerate(engines or REFERENCE.engines_for(model)[:1]):
            try:
                self._try_on(engine, subject, target, numbers, layers and not position, found)
            except RunError as error:
                found.failures.append(str(error))
        found.unrun = self._unrun(numbers)
        return found

    def _read(self, number: int) -> Sample:
        entry, values = sample = self.samples.read(number)
        return Sample(entry, [values[0][: self._tokens]]) if self.samples.are_passages else sample

    def _unrun(self, numbers: Sequence[int]) -> list[str]:
        """The keys of the signatures that these samples do not call."""
        called = {self.samples.entries[number] for number in numbers}
        if self.samples.are_passages:
            called.update(Driver(self.original).entries[: len(numbers)])
        return [
            str(p.key) for n, p in enumerate(entries(self.original)) if p.key and n not in called
        ]

    def _try_on(
        self,
        engine: Engine,
        subject: Subject,
        target: Target,
        numbers: Sequence[int],
        layers: bool,
        found: Evaluation,
    ) -> None:
        fixed = language_engine(self.original) if self.samples.are_passages else self._engine
        for other in [fixed] if fixed else reference_engines(self.original, target, engine):
            if other not in self._failures:
                try:
                    fed = self._fed(numbers, other, engine)
                    return self._compare(other, engine, subject, fed, layers, found)
                except _OriginalError as error:
                    self._failures[other] = str(error)
        found.original_failure = next(iter(self._failures.values()), None)
        for _ in self._run_subject(engine, subject, self._fed(numbers, engine), None, False):
            pass
        found.engines.append(engine.title)

    def _as_taken(self, number: int, pairings: Sequence[Pairing]) -> Sample:
        """A sample as the subject takes it."""
        entry, values = self._read(number)
        return Sample(entry, values if self.samples.are_passages else pairings[entry].fed(values))

    def _fed(self, numbers: Sequence[int], *engines: Engine) -> list[int]:
        """The numbers of the samples that all these engines take."""
        fixed = [engine for engine in engines if not engine.flexible]
        read = self.samples.read
        return [n for n in numbers if all(can_feed(read(n), self.original, e) for e in fixed)]

    def _compare(
        self,
        other: Engine,
        engine: Engine,
        subject: Subject,
        numbers: list[int],
        layers: bool,
        found: Evaluation,
    ) -> None:
        """Run the original on `other` and the subject on `engine`, and add to what was found."""
        outputs = [_outputs(pairing, subject) for pairing in subject.pairings]
        inner = [_layers(pairing, subject) if layers else [] for pairing in subject.pairings]
        watched, meters = (
            [a + b for a, b in zip(outputs, inner, strict=True)],
            subject.task_meters(),
        )
        expected = self._expected(
            other, numbers, [[w.original for w in x] for x in watched], layers
        )
        wanted = [[w.subject for w in each] for each in watched]
        actual = self._run_subject(engine, subject, numbers, wanted, layers)
        runs = zip(numbers, expected, actual, strict=True)
        for number, a, raw in progress.counting(f"Running on {engine.title}", runs, len(numbers)):
            entry = self.samples.entries[number]
            b = list(map(subject.pairings[entry].turned_back, wanted[entry], raw))
            for each, x, y in zip(watched[entry], a, b, strict=True):
                each.meter.add(x, y)
            for meter in meters:
                meter.add(number, self._read(number), a, b)
        entered = sorted({self.samples.entries[number] for number in numbers})
        at_outputs, inside = (
            [replace(w.meter.distance(w.name), engine=engine.title) for i in entered for w in x[i]]
            for x in (outputs, inner)
        )
        found.outputs, found.layers = worse(found.outputs, at_outputs), found.layers or inside
        found.engines.append(engine.title)
        found.task_meters[engine.title] = meters
        found.across_engines |= other != engine
        if self.samples.are_passages:
            a_rate, b_rate = (
                1 / statistics.median(seconds[entered[0]]) if entered[0] in seconds else None
                for seconds in (self._seconds, self._session.seconds)
            )
            found.tokens_per_second = a_rate if other == engine else None, b_rate
        if other == engine == TIMED_ENGINE:
            found.latency = latency_of_runs(self.original, self._seconds, self._session.seconds)

    @cached_property
    def _kept(self) -> Spool[list[Array]]:
        return self.enter_context(Spool())

    def _expected(
        self, engine: Engine, numbers: list[int], wanted: list[list[Tensor]], layers: bool
    ) -> Iterator[list[Array]]:
        if not self._engine:
            return self._run_original(engine, numbers, wanted, layers)
        if new := [number for number in numbers if number not in self._places]:
            for number, values in zip(new, self._run_original(engine, new), strict=True):
                self._places[number] = len(self._kept)
                self._kept.append(values)
        return (self._kept.read(self._places[number]) for number in numbers)

    def _run_original(
        self,
        engine: Engine,
        numbers: list[int],
        wanted: list[list[Tensor]] | None = None,
        layers: bool = False,
    ) -> Iterator[list[Array]]:
        try:
            session, original = self._original_session, Subject(self.original, self.name)
            self._load(session, original, engine, layers)
            self._seconds = session.seconds
            yield from self._run(session, self.original, map(self._read, numbers), wanted)
        except RunError as error:
            raise _OriginalError(str(error)) from error

    def _run_subject(
        self,
        engine: Engine,
        subject: Subject,
        numbers: list[int],
        wanted: list[list[Tensor]] | None,
        layers: bool,
    ) -> Iterator[list[Array]]:
        """If it fails, the error names the operator."""
        model, pairings = subject.model, subject.pairings
        reordered, done = partial(self._as_taken, pairings=pairings), 0
        try:
            self._load(self._session, subject, engine, layers)
            for values in self._run(self._session, model, map(reordered, numbers), wanted):
                yield values
                done += 1
        except RunError as error:
            if self.samples.are_passages:
                raise
            raise with_operator(error, model, engine, reordered(numbers[done])) from error

    def _load(self, session: Session, subject: Subject, engine: Engine, layers: bool) -> None:
        model, name, _, layout, _ = subject
        driven = self.samples.are_passages
        session.load(model, name, engine, keep_tensors=layers, layout=layout, driven=driven)

    def _run(
        self,
        session: Session,
        model: Model,
        samples: Iterable[Sample],
        wanted: list[list[Tensor]] | None,
    ) -> Iterator[list[Array]]:
        if not self.samples.are_passages:
            yield from session.run_each(samples, wanted)
            return
        with driver_for(model) as driver:
            for turn, (entry, [tokens]) in enumerate(samples):
                asked = wanted[entry] if wanted else entries(model)[entry].outputs
                yield driver.score(session, tokens, turn, asked)


def _prefix(pairing: Pairing, subject: Subject) -> str:
    return f"{pairing.first.key}/" if len(subject.pairings) > 1 else ""


def _outputs(pairing: Pairing, subject: Subject) -> list[_Watched]:
    """The caches of a language model share one name and one meter."""
    ours, theirs, prefix = pairing.first, pairing.second.outputs, _prefix(pairing, subject)
    caches, shared = caches_of(subject.model), Meter()
    return [
        _Watched(prefix + CACHES, tensor, theirs[i], shared)
        if theirs[i] in caches
        else _Watched(prefix + tensor.name, tensor, theirs[i], OutputMeter(ours.graph, tensor))
        for tensor, i in zip(ours.outputs, pairing.outputs, strict=True)
    ]


def _layers(pairing: Pairing, subject: Subject) -> list[_Watched]:
    pairs = paired_results(pairing.first.graph, pairing.second.graph)
    return [_Watched(_prefix(pairing, subject) + x.name, x, y, Meter()) for x, y in pairs]
