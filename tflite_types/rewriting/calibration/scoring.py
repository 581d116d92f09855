"""How close a quantized model comes to the float one, on the engines of its target."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from tflite_types import progress
from tflite_types.advice import option
from tflite_types.analysis.measuring import SampleSource, runs_on, usable_engines, worse
from tflite_types.analysis.metrics import Distance, lowest_db, worst
from tflite_types.analysis.output_meter import OutputMeter
from tflite_types.errors import RunError
from tflite_types.graph.model import Model
from tflite_types.rewriting.context import Context
from tflite_types.runtime.entries import entries
from tflite_types.runtime.failures import feedable, with_operator
from tflite_types.runtime.samples import Sample, Samples
from tflite_types.runtime.session import Session
from tflite_types.targets import REFERENCE
from tflite_types.targets.base.target import Engine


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
        samples: SampleSource,
    ) -> None:
        self.target, self.session, self.samples = context.target.stand_in, session, samples
        self.reference = context.resources.enter_context(reference.copy())
        self.engines, self.gaps = usable_engines(reference, self.target, samples)
        self.quickest = quickest
        session.load(reference, "calibration", quickest)
        results = map(Sample, [sample.entry for sample in samples()], session.run_each(samples()))
        self.expected = context.resources.enter_context(Samples(results))

    def on_target(self, model: Model) -> Score | None:
        """None if that cannot be run here, or `check` knows that the model fails there."""
        usable = self.engines and runs_on(model, self.target)
        return self._score(model, self.engines) if usable else None

    def on_reference(self, model: Model) -> Score:
        engine = self.quickest if runs_on(model, REFERENCE) else REFERENCE.engines[0]
        return self._score(model, [engine])

    def roughly(self, model: Model) -> float:
        """An SQNR that is good enough for ranking: on a few samples and the fastest engine."""
        few = max(len(self.expected) // 4, 1)
        return self._score(model, [self.quickest], few).sqnr_db

    def _score(self, model: Model, engines: Sequence[Engine], most: int | None = None) -> Score:
        found: list[Distance] = []
        for engine in engines:
            found = worse(found, self._distances(model, engine, most, is_loaded=bool(found)))
        return Score(worst(found), engines)

    def _distances(
        self, model: Model, engine: Engine, most: int | None, is_loaded: bool
    ) -> list[Distance]:
        points, meters = entries(self.reference), dict[int, list[OutputMeter]]()
        pairs = islice(zip(self.samples(), self.expected, strict=True), most)
        counted = progress.counting(f"Scoring on {engine.title}", pairs, most or len(self.expected))
        runs = self.session.run_each(feedable(islice(self.samples(), most), model, engine))
        for sample, (entry, references) in counted:
            if not any(feedable([sample], model, engine)):
                continue
            try:
                if is_loaded and not meters:
                    self.session.reload(engine)
                elif not meters:
                    self.session.load(model, "the quantized model", engine)
                results = next(runs)
            except RunError as error:
                located = with_operator(error, model, engine, sample)
                advice = "" if located is error else f" Leave it out with {option('skip')}."
                raise RunError(f"{located}{advice}") from error
            if entry not in meters:
                meters[entry] = [OutputMeter(points[entry].graph, t) for t in points[entry].outputs]
            for meter, reference, result in zip(meters[entry], references, results, strict=True):
                meter.add(reference, result)
        return [
            replace(meter.distance(tensor.name), engine=engine.title)
            for entry in sorted(meters)
            for meter, tensor in zip(meters[entry], points[entry].outputs, strict=True)
        ]
