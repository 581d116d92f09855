"""Telling from the weights alone that a change is safe, where a run would take too long."""

from __future__ import annotations

import math

import numpy as np

from tflite_types.evaluation.meters.distance import decibels
from tflite_types.evaluation.pairing import paired_layers
from tflite_types.graph.model import Model
from tflite_types.io.layout import file_size
from tflite_types.ops.patterns.decoding import Decoding, decodings

LEAST_SAFE_DB = 20.0
"""Of `weights_sqnr_db`. docs/performance.md has the measurements behind it."""

_MANY_BYTES, _MANY_OPERATORS = 1 << 28, 10_000

_MOST_LAYERS, _MOST_VALUES = 512, 1 << 14
"""It looks at so many layers from all over the model, and at so many values of each weight."""


def is_very_large(model: Model) -> bool:
    operators = sum(len(graph.operators) for graph in model.subgraphs)
    return operators > _MANY_OPERATORS or file_size(model) > _MANY_BYTES


def weights_sqnr_db(before: Model, after: Model) -> float:
    """The SQNR of the outputs, if the relative errors of all weights were to add up."""
    if len(before.subgraphs) != len(after.subgraphs):
        return -math.inf
    noise = 0.0
    for ours, theirs in zip(before.subgraphs, after.subgraphs, strict=True):
        layers, decoded = paired_layers(ours, theirs), decodings(ours) | decodings(theirs)
        step = math.ceil(len(layers) / _MOST_LAYERS) or 1
        for old, new in layers[::step]:
            for pair in zip(old.inputs, new.inputs, strict=False):
                a, b = (x and (Decoding(x) if x.constant else decoded.get(x)) for x in pair)
                if a and a.stored.is_real:
                    noise += step * (_relative_error(a, b) if b else math.inf)
    return decibels(1, noise)


def _relative_error(a: Decoding, b: Decoding) -> float:
    """Rows are weighed alike, since a later layer may amplify one with small values."""
    if a.stored.shape != b.stored.shape:
        return math.inf
    size, shape = a.stored.size, a.stored.shape
    width = (math.prod(shape[1:]) if len(shape) > 1 else size) or 1
    stop = min(max(_MOST_VALUES // width, 1) * width, size)
    ours, theirs = (x.real_values().read(0, stop).reshape(-1, width).astype(float) for x in (a, b))
    signal, noise = (np.einsum("ij,ij->i", x, x) for x in (ours, ours - theirs))
    return float(np.mean(noise[signal > 0] / signal[signal > 0])) if signal.any() else 0.0
