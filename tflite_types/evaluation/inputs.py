"""The samples on which two models are compared: the user's, or else random ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tflite_types.advice import FIXED_SHAPE
from tflite_types.evaluation.pairing import Pairing
from tflite_types.graph.model import Model
from tflite_types.samples.random_inputs import random_samples
from tflite_types.samples.samples import Samples, read_samples


def samples_for(a: Model, pairings: Sequence[Pairing], data: Any) -> Samples:
    if data is not None:
        return read_samples(a, data)
    fed = [
        p.second._replace(inputs=[p.second.inputs[p.inputs.index(i)] for i in range(len(p.inputs))])
        for p in pairings
    ]
    return random_samples(a, fed)


def asking_for_data(model: Model, request: str) -> str:
    """Word the advice to give samples, for a model that does not run on random inputs."""
    open_sizes = any(-1 in tensor.shape_signature[1:] for tensor in model.inputs)
    why = "Random inputs take an open size as 1" if open_sizes else "The inputs were random"
    return f"{why}. {request}" + f", or choose a size with {FIXED_SHAPE.spelled}" * open_sizes + "."
