"""The samples on which two models are compared: the user's, or else made-up ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tflite_types.advice import FIXED_SHAPE
from tflite_types.evaluation.engines import language_engine
from tflite_types.evaluation.evaluator import JUDGED_TOKENS
from tflite_types.evaluation.pairing import Pairing
from tflite_types.graph.model import Model
from tflite_types.language.layout import is_drivable
from tflite_types.runtime.entries import EntryPoint
from tflite_types.runtime.session import require_runtime
from tflite_types.samples.images import Scaling
from tflite_types.samples.samples import Samples, read_samples
from tflite_types.samples.synthetic import synthetic_samples


def samples_for(
    a: Model,
    pairings: Sequence[Pairing],
    data: Any,
    pixels: Scaling | None = None,
    tokens: int = JUDGED_TOKENS,
) -> Samples:
    """Without `data`, a language model writes so many `tokens`, with a passage for each prefill."""
    if data is not None:
        return read_samples(a, data)
    if is_drivable(a):
        require_runtime()
        samples = Samples()
        samples.add_written(a, language_engine(a), tokens, len(a.signatures), seed=0)
        return samples
    return synthetic_samples(a, list(map(_as_fed, pairings)), pixels=pixels)


def _as_fed(pairing: Pairing) -> EntryPoint:
    """The second's inputs in the first's order. One that takes raw pixels bounds no values."""
    inputs = [pairing.second.inputs[pairing.inputs.index(i)] for i in range(len(pairing.inputs))]
    pairs = zip(pairing.first.inputs, inputs, strict=True)
    return pairing.second._replace(inputs=[x if y in pairing.pixels else y for x, y in pairs])


def asking_for_data(model: Model, request: str) -> str:
    """Word the advice to give samples, for a model that does not run on made-up inputs."""
    open_sizes = any(-1 in tensor.shape_signature[1:] for tensor in model.inputs)
    why = "Made-up inputs may not suit its open sizes" if open_sizes else "The inputs were made up"
    return f"{why}. {request}" + f", or choose a size with {FIXED_SHAPE.spelled}" * open_sizes + "."
