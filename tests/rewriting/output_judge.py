"""Holds each output of a rewritten model to the original's, on each engine of its target."""

import math

import numpy as np

from tests import judges
from tests.rewriting import pins

USUAL_SQNR = {
    "weights float32": 120,
    "weights float16": 58,
    "weights bfloat16": 35,
    "weights int8": 30,
    "weights int8 per-tensor": 28,
    "weights int8 weight-only": 30,
    "weights int8 blocks": 30,
    "weights int4": 14,
    "weights int4 weight-only": 14,
    "weights int4 blocks": 14,
    "weights int4 blocks weight-only": 14,
    "weights int2": 4,
    "weights int2 blocks": 4,
    "cast float32:float16": 55,
    "cast float32:float16 keep-io": 55,
    "cast float32:bfloat16 keep-io": 40,
    "cast float32:float64": 120,
    "cast float16:float32": 120,
    "cast bfloat16:float32": 52,
    "cast float64:float32": 120,
    "cast to bfloat16 and back": 46,
    "cast int64:int32": 120,
    "cast int32:int64": 120,
    "cast uint8:int8": 28,
    "cast int8:uint8": 35,
    "cast int8:int16": 33,
    "activations float32": 32,
    "io float32": 120,
    "io float16": 56,
    "io int8": 33,
    "io uint8": 33,
    "io int16": 72,
    "fix": 120,
    "calibrate int8": 29,
    "calibrate int8 nearest": 29,
    "calibrate int16": 38,
}
"""In dB, what each rewrite leaves of every output that is not pinned in pinned_losses.toml.

120 dB is float32 summed in another order. An output of zeros scores 0 dB, so it never passes.
"""

SLACK = 3
"""How many dB another processor's kernels may move a figure, from the usual or from its pin.

The figures are from AVX2 kernels. Those for SSE4.2 stay within this, but for the models that have
a slack of their own in pinned_losses.toml.
"""


def outputs(model, samples, engine):
    """One array for each output, holding its values for all the samples."""
    runs = judges.run_many(model, samples, engine)
    return [np.stack(values) for values in zip(*runs, strict=True)]


def measure(expected, written, samples):
    """The SQNR of each output, by engine. `expected` has the original's outputs by engine."""
    figures = {}
    for engine, references in expected.items():
        pairs = zip(references, outputs(written, samples, engine), strict=True)
        figures[engine] = [judges.sqnr([reference], [actual]) for reference, actual in pairs]
    return figures


def faults(case, figures):
    """The outputs that are worse than usual and not pinned, and those that left their pin."""
    usual, slack = USUAL_SQNR[case.rewrite], pins.slack(case) or SLACK
    found = []
    for engine, measured in figures.items():
        pinned = pins.losses(case, engine) or [pins.USUAL] * len(measured)
        if pinned == pins.RUINED:
            advice = pins.advice(case, engine, measured, usual)
            found += [f"output: it is not ruined on {engine}. {advice}"] * (min(measured) >= 10)
            continue
        for number, (sqnr, pin) in enumerate(zip(measured, pinned, strict=True)):
            if complaint := complaint_about(sqnr, pin, usual, slack):
                found.append(
                    f"output: number {number} has {sqnr:.1f} dB on {engine}, {complaint}. "
                    + pins.advice(case, engine, measured, usual)
                )
    return found


def complaint_about(sqnr, pin, usual, slack):
    if pin == pins.USUAL:
        return f"where {usual} dB is usual" if sqnr < usual - slack else None
    if pin == pins.UNORDERED:
        return None
    if pin < pins.NOISE:
        return f"and its pin of {pin} dB is noise"
    if pin > usual:
        return f"and its pin of {pin} dB is no loss"
    return None if math.isclose(sqnr, pin, abs_tol=slack) else f"but is pinned at {pin} dB"
