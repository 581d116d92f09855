"""Holds the weights and biases of a rewritten model to those of the original.

Two or four bits cost so much output SQNR that a fault can hide in it. It cannot hide here: each
weight must be the nearest that its grid has, which rules out a gain or an offset, and the grid
must be as fine as the type allows. A row of int4 may instead be clipped, if that makes it closer.
"""

import ml_dtypes
import numpy as np

from tests import judges
from tests.rewriting import decoding

STEPS_TO_PEAK = {"INT2": 1.5, "INT4": 7, "INT8": 127, "UINT8": 127, "INT16": 16383}
"""How many steps lie between 0 and the largest magnitude.

int2 spans -2 to 1. An int16 table shares the range of an activation, which has a bit to spare.
"""

HALF_STEP = 0.502
"""With room for a block's scale being rounded to float16."""

CORRECTION_MARGIN = 1.5
"""The largest correction of a bias in the calibration sweep needs 1.06."""

COARSEST_GRID = 1.05
FLOAT32_ERROR = 2.0**-22


def faults(original, written, corrected_biases=False):
    """What is wrong with the written weights. Calibration has `corrected_biases`."""
    before, after = decoding.layers(original), decoding.layers(written)
    if len(before) == len(after):
        after = list(map(as_it_was, before, after))
    if [layer.kind for layer in before] != [layer.kind for layer in after]:
        return ["weights: the operators that have them are not the original's"]
    found = [f"weights: {name} is read by no known layer" for name in unjudged(written, after)]
    for number, (old, new) in enumerate(zip(before, after, strict=True)):
        for fault in layer_faults(old, new, corrected_biases):
            found.append(f"{fault} (layer {number}, {old.kind})")
    return found


def as_it_was(old, new):
    """A dense layer that stands for a 1x1 convolution, with that one's kind and shapes."""
    if (old.kind, new.kind) != ("CONV_2D", "FULLY_CONNECTED"):
        return new
    matrix = new.weights[1]
    real, scales = (values[:, None, None, :] for values in (matrix.real, matrix.scales))
    return new._replace(kind=old.kind, weights={1: matrix._replace(real=real, scales=scales)})


def unjudged(written, layers):
    """The int4 and int2 tensors that `decoding.WEIGHT_OPERANDS` does not lead to."""
    tensors = [tensor for graph in judges.read(written).subgraphs for tensor in graph.tensors]
    packed = {t.name for t in tensors if judges.TYPE_NAMES[t.type] in decoding.PACKED_BITS}
    return packed - {weight.tensor.name for layer in layers for weight in layer.weights.values()}


def layer_faults(old, new, corrected_biases):
    if lost := old.weights.keys() - new.weights.keys():
        yield f"weights: operands {sorted(lost)} are gone"
        return
    for position, was in old.weights.items():
        now = new.weights[position]
        if (excess := error_over_allowed(within_range(was, now), now)) > 1:
            yield f"weights: off by {excess:.3g} times what rounding explains"
        if (coarseness := grid_coarseness(was, now)) > COARSEST_GRID:
            yield f"weights: steps {coarseness:.3g} times as large as {now.type} needs"
    leeway = largest_correction(old, new) if corrected_biases else 0
    for position, was in old.biases.items():
        if position not in new.biases:
            yield "bias: gone"
        elif (excess := error_over_allowed(was, new.biases[position], leeway)) > 1:
            yield f"bias: off by {excess:.3g} times what rounding explains"
    for position in new.biases.keys() - old.biases.keys():
        if np.any(np.abs(new.biases[position].real) > leeway):
            yield "bias: the original has none"


def within_range(was, now):
    """The original, with each row of int4 clipped where that loses less than holding all of it."""
    if now.type != "INT4" or now.real.ndim != 2 or now.scales.shape != (len(now.real), 1):
        return was
    steps = np.maximum(np.abs(was.real).max(1, keepdims=True) / 7, 1e-30)
    unclipped = np.rint(was.real / steps) * steps
    ours, plain = (((x - was.real) ** 2).sum(1, keepdims=True) for x in (now.real, unclipped))
    clipped = was.real.clip(np.minimum(-7 * now.scales, now.real), 7 * now.scales)
    return was._replace(real=np.where(ours <= plain * 1.001, clipped, was.real))


def error_over_allowed(was, now, leeway=0):
    """The largest error of any element, as a multiple of what rounding it can cause."""
    magnitudes = np.abs(was.real)
    if now.scales is None:
        limits = ml_dtypes.finfo(judges.dtype_of(now.tensor))
        rounding = np.maximum(magnitudes, float(limits.smallest_normal)) * float(limits.eps) / 2
    else:
        rounding = np.abs(decoding.spread(now.scales, now.real.shape)) * HALF_STEP
    allowed = rounding + magnitudes * FLOAT32_ERROR + leeway
    with np.errstate(divide="ignore", invalid="ignore"):
        excess = np.where(now.real == was.real, 0, np.abs(now.real - was.real) / allowed)
    return np.nan_to_num(excess, nan=np.inf, posinf=np.inf).max()


def grid_coarseness(was, now):
    """The mean step, as a multiple of the least that covers the original's values.

    A weight that was quantized already may keep its steps.
    """
    if now.scales is None or not was.real.any():
        return 0
    shape = was.real.shape
    # Some kernels need a scale per channel even where the tensor has but one.
    counts = now.scales.shape if np.ptp(now.scales) else (1,) * len(shape)
    needed = block_peaks(was.real, counts) / STEPS_TO_PEAK[now.type]
    if was.scales is not None:
        needed = np.maximum(needed, block_peaks(decoding.spread(was.scales, shape), counts))
    return now.scales.mean() / needed.mean()


def block_peaks(values, counts):
    """The largest magnitude in each block, with `counts` blocks along each axis."""
    split = []
    for length, count in zip(values.shape, counts, strict=True):
        split += [count, length // count]
    return np.abs(values).reshape(split).max(axis=tuple(range(1, len(split), 2)))


def largest_correction(old, new):
    """How far each channel's bias may move to make up for the rounding of its weights.

    The rounding errors are independent of the inputs, so they add up as a root sum of squares.
    """
    quantized = judges.parameters(new.first_input)
    if not quantized or 1 not in old.weights:
        return 0
    scale, zero_point = quantized
    limits = np.iinfo(judges.dtype_of(new.first_input))
    largest_input = scale * max(limits.max - zero_point, zero_point - limits.min)
    errors = new.weights[1].real - old.weights[1].real
    by_channel = np.moveaxis(errors, -1 if old.kind == "DEPTHWISE_CONV_2D" else 0, 0)
    norms = np.linalg.norm(by_channel.reshape(len(by_channel), -1), axis=1)
    return CORRECTION_MARGIN * largest_input * norms
