"""A model on each side of each rule about the Ethos-U NPUs.

`python -m tests.accelerators.ethos_sides` has Vela judge them all for all three NPUs. With `forms`,
it judges the probe of every operator that an NPU has, in every form.
"""

import sys

import numpy as np

import tflite_types as tt
from probes import build
from probes.accelerators import vela
from probes.operators import DEFINITIONS
from tests import judges
from tests.accelerators import agreement
from tests.builder import Builder, options
from tests.targets.boundaries import lstm
from tests.targets.single_operator import Bias, Case, Fed, Weights
from tflite_types.targets.accelerators.ethos_u import repertoire

U55, U65, U85 = vela.CONFIGURATIONS
IMAGE, KERNEL = (1, 12, 12, 4), Weights(4, 3, 3, 4)
SAME, VALID = 0, 1
Q = (0.1, 0)


def one(kind, *inputs, type_="qi8", **fields):
    return Case(kind, *inputs, type_=type_, **fields).build().model


def edited(model, index, **fields):
    """With other fields for one tensor, or for its quantization."""
    tree = judges.read(model)
    tensor = tree.subgraphs[0].tensors[index]
    for name, value in fields.items():
        setattr(tensor if hasattr(tensor, name) else tensor.quantization, name, value)
    return judges.pack(tree)


def dense(inputs=8, bias=0, type_="int8"):
    """Every weight is 127."""
    b = Builder()
    operands = [
        b.input((1, inputs), type_, Q),
        b.constant(np.full((1, inputs), 127, np.int8), Q),
        b.constant(np.array([bias], np.int64 if type_ == "int16" else np.int32), (0.01, 0)),
    ]
    table = options("FullyConnected")
    return b.finish(b.op("FULLY_CONNECTED", operands, (1, 1), type_, Q, table=table))


def prelu(slopes):
    b = Builder()
    operands = [b.input(IMAGE, "int16", Q), b.constant(slopes, Q)]
    return b.finish(b.op("PRELU", operands, IMAGE, "int16", Q))


def scaled_int32(zero_point):
    b = Builder()
    x = b.input((2, 3), "int32", (0.1, zero_point))
    return b.finish(b.op("ADD", [x, x], (2, 3), "int32", Q, table=options("Add")))


def convolution(weights=KERNEL, stride=1, padding=SAME, bias=None):
    fields = {"strideH": stride, "strideW": stride, "padding": padding}
    return one("CONV_2D", (1, 13, 13, 4), weights, bias or Bias(4), **fields)


def depthwise(stride=1, **fields):
    size = 12 // stride
    fields |= {"strideH": stride, "strideW": stride, "gives": (1, size, size, 4)}
    return one("DEPTHWISE_CONV_2D", IMAGE, Weights(1, 3, 3, 4), Bias(4), **fields)


def transposed(stride=2, size=None, weights=KERNEL):
    gives = [1, size or 12 * stride, size or 12 * stride, 4]
    return one("TRANSPOSE_CONV", gives, weights, IMAGE, gives=gives, strideH=stride, strideW=stride)


def resized(size, batch=1):
    return one("RESIZE_BILINEAR", (batch, 2, 2, 4), [size, size])


def mean(shape, axes):
    return one("MEAN", shape, axes, keepDims=True)


def scattered(rows):
    return one("SCATTER_ND", [[row] for row in rows], (2, 3), [4, 3], gives=(4, 3))


SIDES = {
    # What every NPU needs.
    "fixed_shapes": lambda: [one("ABS", shape) for shape in ((1,), ())],
    "moderate_scales": lambda: [edited(one("ABS", (4,)), 0, scale=[2.0**e]) for e in (31, 32)],
    "constant_settings": lambda: [one("TRANSPOSE", (2, 3), p) for p in ([1, 0], Fed([1, 0]))],
    "constant_bias": lambda: [convolution(), convolution(bias=Fed(Bias(4)))],
    "one_scale": lambda: [one("MAXIMUM", (4,), (4,), output_q=q) for q in (None, (0.5, 9))],
    "pool_size": lambda: [one("AVERAGE_POOL_2D", IMAGE, filterWidth=n) for n in (8, 9)],
    "whole_output": lambda: [transposed(size=24), transposed(size=23)],
    "softmax_rows": lambda: [one("SOFTMAX", (rows, 2)) for rows in (2**16, 2**16 + 1)],
    "mean_axes": lambda: [mean(shape, [2]) for shape in ((2, 1, 3, 4, 2), (1, 2, 3, 4, 2))],
    "steps_in_the_plane": lambda: [
        one("STRIDED_SLICE", (4, 4), [0, 0], [4, 4], steps) for steps in ([2, 1], [1, 2])
    ],
    "plain_lstm": lambda: [lstm(feature=f, type_="qi8").build().model for f in (None, "coupled")],
    # The U55 and U65.
    "sums_of_40_bits": lambda: [dense(2**16), dense(2**16 + 1)],
    "centred_int32": lambda: [scaled_int32(0), scaled_int32(3)],
    "long_strides_unpadded": lambda: [convolution(stride=4, padding=p) for p in (VALID, SAME)],
    "short_strides": lambda: [depthwise(3), depthwise(4)],
    "doubling_at_most": lambda: [transposed(2), transposed(3)],
    "int8_products": lambda: [
        one("BATCH_MATMUL", (2, 3), (3, 2), type_=t) for t in ("qi8", "qi16")
    ],
    "few_classes": lambda: [one("ARG_MAX", (2, count), 1) for count in (127, 128)],
    "nothing_reversed": lambda: [
        one("REVERSE_V2", (2, 3), np.array(axes, np.int32), gives=(2, 3)) for axes in ([], [1])
    ],
    "transposable": lambda: [
        one("TRANSPOSE", (2, 3, 4), order, type_="int32") for order in ([0, 2, 1], [2, 1, 0])
    ],
    "enlarges_by_2_4_or_8": lambda: [resized(16), resized(32)],
    # The U85.
    "sums_of_48_bits": lambda: [dense(bias=2**bits - 1, type_="int16") for bits in (47, 49)],
    "centred_wide_data": lambda: [scaled_int32(0), scaled_int32(3)],
    "resizable": lambda: [resized(32), resized(6)],
    "gathers_rows": lambda: [one("GATHER", (3, 4), Fed([1, 0]), axis=axis) for axis in (0, 1)],
    "scatters_distinct_rows": lambda: [scattered([0, 2]), scattered([2, 2])],
    # What Vela aborts on.
    "compilable_types": lambda: [one("HARD_SWISH", (4,), type_=t) for t in ("qi8", "float32")],
    "whole_lstm": lambda: [
        lstm(count=n, type_="qi8", gives=(2, 3, 5)).build().model for n in (24, 20)
    ],
    "constant_axes": lambda: [mean(IMAGE, axes) for axes in ([1], Fed([1]))],
    "split_axis": lambda: [one("SPLIT", axis, (4, 2), numSplits=2) for axis in (-1, -2)],
    "true_multiplier": lambda: [depthwise(depthMultiplier=n) for n in (1, 2)],
    "only_reshapes": lambda: [one("RESHAPE", (2, 3), [6], output_q=q) for q in (None, (0.5, 3))],
    "slopes_like_data": lambda: [prelu(np.arange(4, dtype=t)) for t in (np.int16, np.int8)],
    "mean_of_channels": lambda: [mean((1, 1, rows, 4, 2), [4]) for rows in (1, 3)],
    "scaled_differences": lambda: [
        one("SQUARED_DIFFERENCE", (4,), (4,), type_=t) for t in ("qi8", "int32")
    ],
    "constant_weights": lambda: [transposed(weights=w) for w in (KERNEL, Fed(KERNEL))],
    "one_image": lambda: [resized(4, batch) for batch in (1, 2)],
}
"""For each rule, a model that meets it and one that does not."""


def disagreements(name, model, target):
    """With Vela: on the places of operators, on partitions, and on whether it aborts."""
    seen, checked = agreement.observe(model, target), tt.check(tt.load(model), target=target)
    foreseen = any("Vela aborts" in finding.message for finding in checked.findings)
    if seen.failure:
        return [] if not checked.ok else [f"{name}: passes, but {seen.failure}"]
    if checked.placement is None:  # The host cannot run it either.
        return [] if seen.on_host else [f"{name}: {checked.findings[0].message}"]
    ours = set(agreement.reasons_on_host(checked.placement)), checked.placement.partitions
    if foreseen or ours != (seen.on_host, seen.partitions):
        return [f"{name}: {'an abort' if foreseen else ours} is expected, but Vela gives {seen}"]
    return []


def sides():
    for name, make in SIDES.items():
        yield from zip((f"inside {name}", f"outside {name}"), make(), strict=True)


def forms(step=1):
    names = [definition.name for definition in repertoire.U85 if definition.name in DEFINITIONS]
    pairs = [(name, variant) for name in sorted(names) for variant in DEFINITIONS[name].variants]
    for name, variant in pairs[::step]:
        case = DEFINITIONS[name].make(variant)
        yield f"{name} [{case.form}]", build.model(case)[0]


if __name__ == "__main__":
    models = list(forms() if sys.argv[1:] == ["forms"] else sides())
    for target in (U55, U65, U85):
        found = [line for name, model in models for line in disagreements(name, model, target)]
        print(*found, f"{target}: {len(found)} of {len(models)} models disagree", sep="\n")
