"""How close a quantized model comes to the float one, on the engines of its target."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from tflite_types import progress
from tflite_types.advice import option
from tflite_types.checking.examining import passes_on
from tflite_types.checking.findings import Findings
from tflite_types.errors import RunError
from tflite_types.evaluation.engines import can_feed, usable_engines
from tflite_types.evaluation.meters.distance import Distance, lowest_db, worse, worst
from tflite_types.evaluation.meters.parts import OutputMeter
from tflite_types.graph.model import Model
from tflite_types.io.layout import FileLayout
from tflite_types.rewriting.context import Context
from tflite_types.runtime.entries import entries
from tflite_types.runtime.failures import with_operator
from tflite_types.runtime.session import Session
from tflite_types.runtime.spool import Spool
from tflite_types.samples.samples import Samples
from tflite_types.targets import REFERENCE
from tflite_types.targets.target import Engine


class Score(NamedTuple):
    worst: Distance | None
    engines: Sequence[Engine]

    @property
    def sqnr_db(self) -> float:
        """The lowest of any output or part of one."""
        return lowest_db(self.worst) if self.worst else math.inf


class Scorer:
    """Runs the reference once, and any number of models against its outputs."""

    def __init__(
        self,
        context: Context,
        session: Session,
        quickest: Engine,
        reference: Model,
        samples: Samples,
        numbers: Sequence[int],
    ) -> None:
        """`numbers` are those of the samples to score on."""
        self.target, self.session = context.target.stand_in, session
        self.samples, self.entries = samples.picked(numbers), [samples.entries[n] for n in numbers]
        self.reference = context.resources.enter_context(reference.copy())
        self.engines, self.gaps = usable_engines(reference, self.target, self.samples.__iter__)
        self.quickest = quickest
        session.load(reference, "calibration", quickest)
        self.expected = context.resources.enter_context(Spool(session.run_each(self.samples)))

    def on_target(self, examined: Findings, layout: FileLayout | None = None) -> Score | None:
        """None if that cannot be run here, or `check` knows that the model fails there."""
        if not (self.engines and passes_on(examined, self.target)):
            return None
        model, (first, *others) = examined.model, self.engines
        found = self._distances(model, first, partial(self._load, model, layout=layout))
        for engine in others:
            found = worse(found, self._distances(model, engine, self.session.reload))
        return Score(worst(found), self.engines)

    def on_reference(self, examined: Findings) -> Score:
        model = examined.model
        engine = self.quickest if passes_on(examined, REFERENCE) else REFERENCE.engines[0]
        return Score(worst(self._distances(model, engine, partial(self._load, model))), [engine])

    def roughly(self, model: Model) -> float:
        """An SQNR that is good enough for ranking: on a few samples and the fastest engine."""
        few = max(len(self.expected) // 4, 1)
        found = self._distances(model, self.quickest, partial(self._load, model), few)
        return Score(worst(found), [self.quickest]).sqnr_db

    def _load(self, model: Model, engine: Engine, layout: FileLayout | None = None) -> None:
        self.session.load(model, "the quantized model", engine, layout=layout)

    def _distances(
        self, model: Model, engine: Engine, load: Callable[[Engine], None], most: int | None = None
    ) -> list[Distance]:
        points, meters = entries(self.reference), dict[int, list[OutputMeter]]()
        numbers = [
            number
            for number in range(most or len(self.samples))
            if engine.flexible or can_feed(self.samples.read(number), model, engine)
        ]
        runs = self.session.run_each(self.samples.picked(numbers))
        for number in progress.counting(f"Scoring on {engine.title}", numbers, len(numbers)):
            try:
                if not meters:
                    load(engine)
                results = next(runs)
            except RunError as error:
                located = with_operator(error, model, engine, self.samples.read(number))
                advice = "" if located is error else f" Leave it out with {option('skip')}."
                raise RunError(f"{located}{advice}") from error
            entry, references = self.entries[number], self.expected.read(number)
            if entry not in meters:
                meters[entry] = [OutputMeter(points[entry].graph, t) for t in points[entry].outputs]
            for meter, reference, result in zip(meters[entry], references, results, strict=True):
                meter.add(reference, result)
        return [
            replace(meter.distance(tensor.name), engine=engine.title)
            for entry in sorted(meters)
            for meter, tensor in zip(meters[entry], points[entry].outputs, strict=True)
        ]
