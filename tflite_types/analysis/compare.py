"""Comparing two models: what differs in them, and then in what they compute."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tflite_types.advice import DEFAULT_TARGET, FIXED_SHAPE
from tflite_types.analysis.differences import Difference, differences
from tflite_types.analysis.measuring import Subject, measure
from tflite_types.analysis.metrics import Distance
from tflite_types.analysis.pairing import Pairing, by_meaning
from tflite_types.errors import RunError
from tflite_types.graph.model import Model, as_model
from tflite_types.runtime.random_inputs import Fed, random_samples
from tflite_types.runtime.samples import Samples, read_samples
from tflite_types.targets import target_named

MISMATCH = "the models differ in their input shapes, outputs or signatures"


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
    """The target's engines that could not be tried, each with the reason."""
    failures: list[str] = field(default_factory=list)
    """How the second model fails on one engine, though it runs on another."""
    random_inputs: bool = False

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
) -> Comparison:
    """Compare `b` with the reference `a`, running `b` on each engine of the target.

    `data` is sample data for `a`; by default the inputs are seeded random ones.
    """
    chosen = target_named(target)
    unrun = Comparison(differences(as_model(a), as_model(b)), [], [], 0, None, (a.name, b.name))
    if not (run and (pairings := by_meaning(a, b))):
        return replace(unrun, not_run=MISMATCH if run else "not asked to")
    with samples_for(a, pairings, data) as samples:
        subjects = Subject(a, a.name), Subject(b, b.name)
        found = measure(*subjects, pairings, samples.__iter__, chosen, layers=layers)
    if found.reference_failure and not found.outputs:
        advice = f" {asking_for_data(a, 'Give samples')}" if data is None else ""
        raise RunError(found.reference_failure + advice)
    if not found.engines:
        raise RunError(found.failures[0])
    return replace(
        unrun,
        outputs=found.outputs,
        layers=found.layers,
        samples=len(samples),
        paired_by=pairings[0].by,
        engines=found.engines,
        not_run_on=found.gaps,
        failures=found.failures,
        random_inputs=data is None,
    )


def samples_for(a: Model, pairings: Sequence[Pairing], data: Any) -> Samples:
    if data is not None:
        return read_samples(a, data)
    fed = [
        Fed(p.second.graph, [p.second.inputs[p.inputs.index(i)] for i in range(len(p.inputs))])
        for p in pairings
    ]
    return random_samples(a, fed)


def asking_for_data(model: Model, request: str) -> str:
    """For a model that does not run on random inputs."""
    open_sizes = any(-1 in tensor.shape_signature[1:] for tensor in model.inputs)
    why = "Random inputs take an open size as 1" if open_sizes else "The inputs were random"
    return f"{why}. {request}" + f", or choose a size with {FIXED_SHAPE.spelled}" * open_sizes + "."
