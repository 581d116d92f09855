"""The shared cases, and what real engines make of them."""

import numpy as np

import tflite_types as tt
from tests import judges
from tests.support import shared


def case(name):
    return shared(f"cases/{name}.tflite")


def data(name):
    return shared(f"cases/{name}.npz")


def samples(model, path):
    """The arrays of an .npz, as one list of inputs for each sample."""
    with np.load(path) as arrays:
        columns = [arrays[key] for key in arrays]
    shapes = [tensor.shape for tensor in judges.boundary(model)[0]]
    return [list(map(np.reshape, row, shapes)) for row in zip(*columns, strict=True)]


def outputs(model, inputs, engine="builtin"):
    """Each output, stacked over the samples."""
    return [np.stack(x) for x in zip(*judges.run_many(model, inputs, engine), strict=True)]


def kept_db(before, after, inputs, engine="builtin"):
    return judges.sqnr(outputs(before, inputs), outputs(after, inputs, engine))


def findings(model, target="litert", **options):
    with tt.load(model) as loaded:
        return {f.code: f for f in tt.check(loaded, target=target, **options).findings}


def said(report):
    return " ".join([*report.warnings, *(skip.reason for skip in report.skipped)])
