"""The arena that is estimated for a mode, against that of the model once it is in that mode."""

import numpy as np

import tflite_types as tt
from probes.allocations import allocations
from tests import judges

PASSES = {
    "int8": lambda data: tt.Activations("int8", data, per_tensor=True),
    "int8-per-axis": lambda data: tt.Activations("int8", data),
    "int16": lambda data: tt.Activations("int16", data),
    "weight-only": lambda data: tt.Weights("int8", weight_only=True),
}


def estimate(model, mode):
    arena = tt.requirements(model, mode, target="tflm").arena
    return arena and arena.total


def measured(data, mode):
    """What Micro takes for the rewritten model. None if the rewrite is refused or does nothing."""
    samples = [[np.asarray(v)[None] for v in judges.random_inputs(data, seed)] for seed in range(2)]
    try:
        result, report = tt.rewrite(
            tt.load(data), PASSES[mode](samples), target="tflm", verify=False
        )
    except tt.Error:
        return None
    real = allocations(tt.to_bytes(result)) if report.changed else None
    return real and sum(real)
