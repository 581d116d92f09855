"""Which of a target's engines can run a model here, and on which samples."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from tflite_types.checking.examining import runs_on
from tflite_types.dtypes.table import TensorType
from tflite_types.graph.model import Model
from tflite_types.runtime.entries import Sample
from tflite_types.targets import REFERENCE, all_targets
from tflite_types.targets.target import Engine, Target

_MOST_PACKED_BYTES = 1 << 30


def can_feed(sample: Sample, model: Model, engine: Engine) -> bool:
    shapes = [x.shape for x in sample.values]
    return engine.flexible or (sample.entry == 0 and shapes == [t.shape for t in model.inputs])


def usable_engines(
    model: Model, target: Target, samples: Iterable[Sample]
) -> tuple[list[Engine], list[str]]:
    """The engines of a target that can be tried here, and a reason for each that is left out."""
    stand_in = target.stand_in
    if stand_in is not target and not runs_on(model, stand_in) and runs_on(model, target):
        return [], [f"{stand_in.title}, which cannot compute all that the {target.title} takes"]
    usable, gaps = [], []
    for engine in target.engines:
        if not engine.installed:
            gaps.append(f"{engine.title}, which needs {engine.source}")
            continue
        if engine not in stand_in.engines_for(model):
            gaps.append(f"{engine.title} without its delegate, which lacks a custom operator")
            continue
        if not engine.flexible:
            fed = [can_feed(sample, model, engine) for sample in samples]
            if left := fed.count(False):
                gaps.append(f"{engine.title} with {left} samples of other sizes or signatures")
            if not any(fed):
                continue
        usable.append(engine)
    return usable, gaps


def reference_engines(original: Model, target: Target, engine: Engine) -> Iterator[Engine]:
    """The engines on which to try the original, when the other model runs on `engine`.

    The same kernels come first if they are right for it, so that only the change shows.
    """
    if runs_on(original, target.stand_in) and engine in target.stand_in.engines_for(original):
        yield engine
    for other in all_targets().values():
        if other.stand_in is other and other.name != target.stand_in.name:
            if other.engines and other.engines[0].installed and runs_on(original, other):
                yield other.engines_for(original)[0]
    plainest = REFERENCE.engines_for(original)[0]
    yield from [plainest] * plainest.installed + [engine]


def fastest_engine(model: Model) -> Engine:
    """LiteRT with its delegate, unless `check` doubts the model there."""
    return REFERENCE.engines_for(model)[-1 if runs_on(model, REFERENCE) else 0]


def language_engine(model: Model) -> Engine:
    """The engine for an original language model. It is LiteRT-LM's, if memory allows.

    The delegate holds a copy of the weights for each signature. The built-in kernels read the file.
    """
    floats = {t.data for t in model.tensors() if t.data and t.type == TensorType.FLOAT32}
    is_huge = sum(data.nbytes for data in floats) > _MOST_PACKED_BYTES
    return REFERENCE.engines_for(model)[0 if is_huge else -1]
