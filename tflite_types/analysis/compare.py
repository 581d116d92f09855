"""Comparing two models: what differs in them, and then in what they compute."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tflite_types import progress
from tflite_types.analysis.differences import Difference, differences, paired_results
from tflite_types.analysis.metrics import Distance, Meter
from tflite_types.errors import RunError
from tflite_types.graph.model import Model, as_model
from tflite_types.graph.tensor import Tensor
from tflite_types.runtime.entries import entries
from tflite_types.runtime.random_inputs import random_samples
from tflite_types.runtime.samples import Sample, Samples, read_samples
from tflite_types.runtime.session import Session
from tflite_types.targets.base.target import Engine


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

    def __repr__(self) -> str:
        return f"<Comparison: {len(self.differences)} differences, outputs {self.outputs}>"


def compare(
    a: Model, b: Model, *, data: Any = None, layers: bool = False, run: bool = True
) -> Comparison:
    """Compare `b` with the reference `a`, running both on LiteRT's built-in kernels.

    `data` is sample data for `a`; by default the inputs are seeded random ones.
    """
    found, names = differences(as_model(a), as_model(b)), (a.name, b.name)
    if not run:
        return Comparison(found, [], [], 0, "not asked to", names)
    if reason := mismatch(a, b):
        return Comparison(found, [], [], 0, reason, names)
    with samples_for(a, b, data) as samples:
        outputs, inner = measure(a, b, samples, names, layers=layers)
        return Comparison(found, outputs, inner, len(samples), None, names)


def mismatch(a: Model, b: Model) -> str | None:
    ours, theirs = (
        [([t.shape for t in entry.inputs], len(entry.outputs)) for entry in entries(model)]
        for model in (a, b)
    )
    return (
        None
        if ours == theirs
        else "the models differ in their input shapes, output count or signatures"
    )


def samples_for(a: Model, b: Model, data: Any) -> Samples:
    return random_samples(a, b) if data is None else read_samples(a, data)


class _Watched(NamedTuple):
    """A value in both models."""

    name: str
    first: Tensor
    second: Tensor
    meter: Meter


def measure(
    a: Model, b: Model, samples: Samples, names: tuple[str, str], *, layers: bool = False
) -> tuple[list[Distance], list[Distance]]:
    """The distances at the outputs, and with `layers` at each operator that both models have."""
    points = list(zip(entries(a), entries(b), strict=True))
    outputs, inner = [], []
    for ours, theirs in points:
        prefix = f"{ours.key}/" if len(points) > 1 else ""
        outputs.append(_watch(prefix, zip(ours.outputs, theirs.outputs, strict=True)))
        inner.append(_watch(prefix, paired_results(ours.graph, theirs.graph) if layers else ()))
    with Session() as first, Session() as second:
        for session, model, name in zip((first, second), (a, b), names, strict=True):
            session.load(model, name, keep_tensors=layers)
        for done, (entry, values) in enumerate(samples, 1):
            watched = outputs[entry] + inner[entry]
            expected = first.run(entry, values, [w.first for w in watched])
            actual = second.run(entry, values, [w.second for w in watched])
            for each, x, y in zip(watched, expected, actual, strict=True):
                each.meter.add(x, y)
            progress.report("Running", done, len(samples))
    at_outputs, inside = (
        [w.meter.distance(w.name) for entry in sorted(samples.counts) for w in side[entry]]
        for side in (outputs, inner)
    )
    return at_outputs, inside


def _watch(prefix: str, pairs: Iterable[tuple[Tensor, Tensor]]) -> list[_Watched]:
    return [_Watched(prefix + x.name, x, y, Meter()) for x, y in pairs]


def failure(model: Model, name: str, samples: Iterable[Sample], engine: Engine) -> str | None:
    """Why a model does not run on these samples, if it does not."""
    try:
        with Session() as session:
            session.load(model, name, engine)
            for sample in samples:
                session.run(*sample)
    except RunError as error:
        return str(error)
    return None
