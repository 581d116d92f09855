"""`check` places operators where XNNPACK does."""

import numpy as np
import pytest

import tflite_types as tt
from probes import build
from probes.operators import DEFINITIONS
from tests import judges
from tests.accelerators import agreement, corpus
from tests.analysis.cases import CASES
from tests.builder import Builder, normal, options
from tests.targets.references import TANH
from tests.targets.single_operator import Bias, Case, Constant, Fed, Weights
from tflite_types.ops.shapes.inference import Inference
from tflite_types.targets import REFERENCE
from tflite_types.targets.accelerators.xnnpack.constraints import CONSTRAINTS
from tflite_types.targets.base.site import Site

IMAGE, KERNEL = (1, 6, 6, 4), Weights(4, 2, 2, 4)


def one(kind, *inputs, **fields):
    return Case(kind, *inputs, **fields).build().model


def edited(model, edit):
    tree = judges.read(model)
    edit(tree.subgraphs[0])
    return judges.pack(tree)


def dense(weights=np.float32, bias=np.float32):
    b = Builder()

    def stored(array, dtype):
        constant = b.constant(array.astype(dtype))
        return constant if dtype is np.float32 else b.op("DEQUANTIZE", [constant], array.shape)

    operands = [b.input((1, 8)), stored(normal(4, 8), weights), stored(normal(4), bias)]
    return b.finish(b.op("FULLY_CONNECTED", operands, (1, 4), table=options("FullyConnected")))


def int8_convolution(weights=([0.1] * 4, 0, 0), bias=([0.01] * 4, 0, 0)):
    b = Builder()
    operands = [
        b.input(IMAGE, "int8", (0.1, 0)),
        b.constant(np.ones((4, 1, 1, 4), np.int8), weights),
        b.constant(np.ones(4, np.int32), bias),
    ]
    table = options("Conv2D", strideW=1, strideH=1)
    return b.finish(b.op("CONV_2D", operands, IMAGE, "int8", (0.1, 0), table=table))


def int4_dense(columns):
    b = Builder()
    weights = b.tensor((4, columns), "int4", ([0.1] * 4, 0), data=bytes(2 * columns))
    operands = [b.input((1, columns)), weights, -1]
    return b.finish(b.op("FULLY_CONNECTED", operands, (1, 4), table=options("FullyConnected")))


def variable(shape):
    b = Builder()
    handle = b.op("VAR_HANDLE", [], (), "resource", table=options("VarHandle", sharedName="v"))
    return b.finish(b.op("READ_VARIABLE", [handle], shape))


def product_after_relu(stored):
    b = Builder()
    x = b.op("RELU", [b.input((2, 3))], stored)
    return b.finish(
        b.op("BATCH_MATMUL", [x, b.input((3, 2))], (2, 2), table=options("BatchMatMul"))
    )


def transposed(stride):
    size = [1, 6 * stride, 6 * stride, 4]
    fields = {"strideH": stride, "strideW": stride}
    return one("TRANSPOSE_CONV", size, KERNEL, IMAGE, gives=size, **fields)


def concatenation(count, **fields):
    return one("CONCATENATION", *[(2, 3)] * count, **fields)


def strided(stride):
    return one("STRIDED_SLICE", (4, 4), [0, 0], [4, 4], [1, stride])


def depthwise(multiplier):
    return one("DEPTHWISE_CONV_2D", IMAGE, Weights(1, 2, 2, 4), Bias(4), depthMultiplier=multiplier)


def pool(**fields):
    return one("MAX_POOL_2D", IMAGE, **{"gives": (1, 2, 2, 4), "strideH": 1} | fields)


def added(scale):
    return one("ADD", (2, 3), (2, 3), type_="qi8", output_q=(scale, 0))


SIDES = {
    "ranks": lambda: [one("ABS", (2,) * rank) for rank in (6, 7)],
    "constant_indices": lambda: [one("TRANSPOSE", (2, 3), p) for p in ([1, 0], Fed([1, 0]))],
    "clamping_activation": lambda: [pool(), pool(fusedActivationFunction=TANH)],
    "static_weights": lambda: [one("CONV_2D", IMAGE, w, Bias(4)) for w in (KERNEL, Fed(KERNEL))],
    "static_slopes": lambda: [one("PRELU", IMAGE, slopes) for slopes in (Constant(4), (4,))],
    "has_bias": lambda: [
        one("DEPTHWISE_CONV_2D", IMAGE, Weights(1, 2, 2, 4), *bias) for bias in ([Bias(4)], [])
    ],
    "bias_as_wide_as_weights": lambda: [dense(np.float16, np.float16), dense(bias=np.float16)],
    "bias_with_scales": lambda: [int8_convolution(), int8_convolution(bias=None)],
    "scales_by_output": lambda: [int8_convolution(), int8_convolution(([0.1] * 4, 0, 3))],
    "symmetric_weights": lambda: [
        one("BATCH_MATMUL", (2, 3), second, type_="qi8") for second in (Weights(3, 2), (3, 2))
    ],
    "plain_rows": lambda: [int4_dense(8), int4_dense(7)],
    "matrices": lambda: [product_after_relu((2, 3)), product_after_relu(())],
    "dividing_multiplier": lambda: [depthwise(1), depthwise(3)],
    "pools_without_gaps": lambda: [pool(strideW=2), pool(strideW=3)],
    "kernel_covers_stride": lambda: [transposed(2), transposed(3)],
    "real_blocks": lambda: [one("SPACE_TO_DEPTH", IMAGE, blockSize=size) for size in (2, 1)],
    "few_inputs": lambda: [concatenation(5), concatenation(6)],
    "few_outputs": lambda: [one("SPLIT", 0, (20, 2), numSplits=count) for count in (4, 5)],
    "no_rescaling": lambda: [concatenation(2, type_="qui8", output_q=q) for q in (None, (0.5, 9))],
    "sized_vector": lambda: [one("RESHAPE", (2, 3), shape) for shape in ([6], [-1])],
    "some_elements": lambda: [one("SLICE", (4,), [1], [size]) for size in (-1, 0)],
    "plain_slice": lambda: [strided(1), strided(2)],
    "few_axes": lambda: [one("SUM", (2, 3), np.array(a, np.int32)) for a in ([1], [])],
    "ranked_variable": lambda: [variable((2,)), variable(())],
    "unit_beta": lambda: [one("SOFTMAX", (2, 3), beta=beta) for beta in (1.0, 2.0)],
    "near_scales": lambda: [added(16.0), added(64.0)],
    "some_slope": lambda: [one("LEAKY_RELU", (2, 3), alpha=alpha) for alpha in (0.5, 0.0)],
}
"""For each constraint, a model that meets it and one that does not."""


@pytest.mark.parametrize("constraint", CONSTRAINTS.listing(), ids=lambda c: c.__name__)
def test_both_sides_of_each_constraint(constraint):
    inside, outside = SIDES[constraint.__name__]()
    found = agreement.tally([("inside", inside), ("outside", outside)], "litert")
    assert (found["models"], found.disagreements) == (2, [])
    assert not agreement.observe(inside, "litert").on_host
    model = tt.load(outside)
    site = Site(REFERENCE, Inference(model), model.subgraphs[0])
    reached = [op for op in model.operators() if constraint in CONSTRAINTS.of(op)]
    assert any(constraint(op, site) for op in reached)


def forms(step):
    pairs = [(name, variant) for name in DEFINITIONS for variant in DEFINITIONS[name].variants]
    for name, variant in pairs[::step]:
        case = DEFINITIONS[name].make(variant)
        yield f"{name} [{case.form}]", build.model(case)[0]


FAMILIES = {
    "models": lambda: corpus.models(4),
    "cases": lambda: corpus.cases(3),
    "random": lambda: corpus.random_graphs(range(900, 960), [None, "float16", "int4"], "litert"),
    "planted": lambda: [(case.name, case.model) for case in CASES if "buffer 0" not in case.name],
    "forms": lambda: forms(7),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_placement_agrees(family):
    models = list(FAMILIES[family]())
    if not models:
        pytest.skip("../shared is not beside this checkout")
    found = agreement.tally(models, "litert")
    assert [line for line in found.disagreements if "passes, but" not in line] == []
    assert found["operators on the host"] < found["operators"]


def test_partitions_go_by_what_is_ready_not_by_the_order_in_the_file():
    b = Builder()
    x = b.input((4,))
    ends = [b.op(kind, [x], (4,)) for kind in ("ABS", "SIGN", "NEG", "SIGN", "FLOOR")]
    ends.append(b.op("ABS", [ends[1]], (4,)))
    model = b.finish(*ends)
    assert agreement.observe(model, "litert").partitions == 2
    assert tt.check(tt.load(model)).placement.partitions == 2
