"""Which of a target's engines can run a model here, and on which samples."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from tflite_types.checking.examining import runs_on
from tflite_types.graph.model import Model
from tflite_types.runtime.entries import Sample
from tflite_types.runtime.session import how_to_install
from tflite_types.targets.target import Engine, Target

SampleSource = Callable[[], Iterable[Sample]]


def can_feed(sample: Sample, model: Model, engine: Engine) -> bool:
    shapes = [x.shape for x in sample.values]
    return engine.flexible or (sample.entry == 0 and shapes == [t.shape for t in model.inputs])


def usable_engines(
    model: Model, target: Target, samples: SampleSource
) -> tuple[list[Engine], list[str]]:
    """Those of a target that can be tried here, and what they leave out."""
    stand_in = target.stand_in
    if stand_in is not target and not runs_on(model, stand_in) and runs_on(model, target):
        return [], [f"{stand_in.title}, which cannot compute all that the {target.title} takes"]
    usable, gaps = [], []
    for engine in target.engines:
        if not engine.installed:
            gaps.append(f"{engine.title}, which needs {how_to_install(engine)}")
            continue
        if not engine.flexible:
            fed = [can_feed(sample, model, engine) for sample in samples()]
            if left := fed.count(False):
                gaps.append(f"{engine.title} with {left} samples of other sizes or signatures")
            if not any(fed):
                continue
        usable.append(engine)
    return usable, gaps
