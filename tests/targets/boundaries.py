"""Pairs of operators: one just inside a limit of the kernels, and one just outside."""

from functools import partial
from typing import NamedTuple

import numpy as np

from tests.builder import Builder, options
from tests.targets.references import NONE, RELU, RELU6, SIGN_BIT, TANH, VALID
from tests.targets.single_operator import (
    Bias,
    Built,
    Case,
    Constant,
    Fed,
    Flags,
    Operand,
    Positive,
    State,
    Weights,
    WideState,
    WideWeights,
)

SHAPE, COUNT, OPTION, DYNAMIC = "operand-shape", "operand-count", "option", "dynamic-operand"
IMAGE, BLOCK = (2, 5, 6, 4), (4, 5, 6)


class Boundary(NamedTuple):
    """`make` gives a case for `inside` and for `outside`. Cases are built only when tested."""

    code: str
    make: object
    inside: object
    outside: object


def dims(rank):
    return (2, 3, 2, 2, 2, 2, 2, 2, 2)[:rank]


def every_other(rank, start):
    return tuple(size if i % 2 == start else 1 for i, size in enumerate(dims(rank)))


def option(name, inside, outside, kind, *inputs, code=OPTION, **fields):
    """A boundary between two values of one option."""
    return Boundary(
        code, lambda value: Case(kind, *inputs, **fields, **{name: value}), inside, outside
    )


activation = partial(option, "fusedActivationFunction")
table = partial(option, "bare", False, True)


def operand(inside, outside, kind, *inputs, code=SHAPE, **fields):
    """A boundary between two values of the input that is marked with `...`."""

    def make(value):
        return Case(kind, *(value if given is ... else given for given in inputs), **fields)

    return Boundary(code, make, inside, outside)


def rank(inside, outside, kind, inputs=lambda r: [dims(r)], **fields):
    """A boundary between two ranks, for which `inputs` gives the inputs."""
    return Boundary(SHAPE, lambda r: Case(kind, *inputs(r), **fields), inside, outside)


def pair(code, inside, outside):
    return Boundary(code, lambda case: case, inside, outside)


def broadcast(r):
    return [every_other(r, 0), Positive(*every_other(r, 1))]


def reversal(r):
    return [dims(r), list(range(r))[::-1]]


def first_half(r):
    return [dims(r), [0] * r, list(every_other(r, 0))]


def cut(begin, end, strides=(1, 1, 1), **fields):
    return Case("STRIDED_SLICE", BLOCK, begin, end, list(strides[: len(begin)]), **fields)


def lstm(kind="UNIDIRECTIONAL_SEQUENCE_LSTM", feature=None, count=24, **fields):
    def gates(operand, has=True):
        return [
            None if feature == "coupled" or not has else operand,
            *[operand if has else None] * 3,
        ]

    units = 3 if feature == "projection" else 5
    inputs = [
        (2, 4) if kind == "LSTM" else (2, 3, 4),
        *gates(Weights(5, 4)),
        *gates(Weights(5) if feature == "diagonal" else Weights(5, units)),
        *gates(Constant(5), feature == "peepholes")[:3],
        *gates(Bias(5)),
        Weights(units, 5) if feature == "projection" else None,
        None,
        (Operand if feature == "fed state" else State)(2, units),
        WideState(2, 5),
        *gates(Constant(5), feature == "normalization"),
    ]
    return Case(kind, *inputs[:count], **{"fusedActivationFunction": TANH} | fields)


def two_way_rnn(count=12, **fields):
    one_way = [Weights(5, 4), Weights(5, 5), Bias(5), State(2, 5)]
    inputs = [(2, 3, 4), *one_way, *one_way, None, None, None][:count]
    return Case("BIDIRECTIONAL_SEQUENCE_RNN", *inputs, fusedActivationFunction=TANH, **fields)


class Handmade(NamedTuple):
    """A case that takes more than one operator of numbers."""

    function: object
    argument: object

    def __repr__(self):
        return f"{self.function.__name__}-{self.argument}".replace(" ", "")

    def build(self):
        model, inputs, expected = self.function(Builder(), self.argument)
        return Built(model, inputs, [expected], [0])


def branch(builder, shape):
    x, flags = np.arange(2.0), np.ones(shape, bool)
    table = options("If", thenSubgraphIndex=1, elseSubgraphIndex=1)
    inputs = [builder.input(shape, "bool"), builder.input([2])]
    builder.graph.outputs = [builder.op("IF", inputs, [2], table=table)]
    builder.subgraph()
    return builder.finish(builder.op("NEG", [builder.input([2])], [2])), [flags, x], -x


def variable(builder, has_options):
    x, table = np.arange(2.0), options("VarHandle", container="", sharedName="v")
    handle = builder.op("VAR_HANDLE", [], [], "resource", table=table if has_options else None)
    builder.op("ASSIGN_VARIABLE", [handle, builder.input([2])], [])
    builder.graph.operators[-1].outputs = []
    return builder.finish(builder.op("READ_VARIABLE", [handle], [2])), [x], x


def strings(builder, shape):
    words = np.full(shape, b"word")
    inputs = [builder.input(shape, "string"), builder.constant(np.zeros(1, np.int32))]
    result = builder.op("GATHER", inputs, words[:1].shape, "string", table=options("Gather"))
    return builder.finish(result), [words], words[:1]


CONV = "CONV_2D", IMAGE, Weights(3, 2, 3, 4), Bias(3)
CONV_3D = "CONV_3D", (1, 3, 4, 5, 2), Weights(2, 2, 2, 2, 3), Bias(3)
DOUBLING_DEPTHWISE = "DEPTHWISE_CONV_2D", IMAGE, Weights(1, 2, 2, 8), Bias(8)
TRANSPOSE_CONV = "TRANSPOSE_CONV", [2, 5, 6, 3], Weights(3, 2, 3, 4), IMAGE, Bias(3)
DENSE = "FULLY_CONNECTED", (6, 16), Weights(8, 16), Bias(8)
SVDF = "SVDF", (2, 4), Weights(6, 4), WideWeights(6, 3), Bias(6), WideState(2, 18)
FROM_ZERO = 1 / 32, -128
ONES = np.ones(2, np.int64)

BOTH = [
    # Ranks and counts.
    rank(5, 6, "BATCH_MATMUL", lambda r: [(*dims(r - 2), 3, 4), (4, 2)]),
    rank(1, 0, "SOFTMAX"),
    rank(1, 0, "LOG_SOFTMAX", type_="qi8"),
    rank(1, 0, "CUMSUM", lambda r: [dims(r), 0]),
    rank(5, 6, "PAD", lambda r: [dims(r), [[1, 0]] * r], type_="qi8"),
    rank(4, 5, "SPACE_TO_DEPTH", lambda r: [(2,) * r]),
    rank(4, 3, "RESIZE_BILINEAR", lambda r: [dims(r), [4, 5]]),
    rank(4, 5, "SPACE_TO_BATCH_ND", lambda r: [(2,) * r, [2] * (r - 2), [[0, 0]] * (r - 2)]),
    operand([1, 0], [[1, 0]], "EMBEDDING_LOOKUP", ..., Weights(3, 2)),
    operand((), (1,), "FILL", [2, 3], ...),
    operand(Constant(1), Constant(2), "PADV2", (2, 3), [[1, 1], [0, 1]], ...),
    Boundary(SHAPE, partial(Handmade, branch), (1,), (2,)),
    Boundary(COUNT, lambda count: Case("ADD_N", *[(2, 3)] * count), 2, 1),
    operand((2, 3), (3,), "ADD_N", (2, 3), ...),
    pair(DYNAMIC, lstm(), lstm(feature="fed state")),
    # Options.
    option("strideH", 1, 0, "L2_POOL_2D", IMAGE, code=SHAPE),
    option("dilationHFactor", 2, 0, *CONV),
    option("filterWidth", 1, 0, "MAX_POOL_2D", IMAGE),
    option("blockSize", 1, 0, "DEPTH_TO_SPACE", IMAGE),
    option("rank", 1, 0, *SVDF),
    activation(RELU6, TANH, "ADD", IMAGE, IMAGE),
    activation(RELU, SIGN_BIT, "MUL", IMAGE, (4,), type_="qi8"),
    activation(RELU, TANH, *CONV),
    activation(RELU6, TANH, *TRANSPOSE_CONV, type_="qi16"),
    activation(RELU, TANH, "AVERAGE_POOL_2D", IMAGE),
    activation(RELU, TANH, *DENSE),
    activation(NONE, RELU, "CONCATENATION", BLOCK, BLOCK),
    activation(NONE, RELU, "L2_NORMALIZATION", BLOCK),
    option("output_q", FROM_ZERO, (1 / 32, 0), *SVDF, type_="qi8", fusedActivationFunction=RELU),
    option("newShape", [1] * 7 + [2], [1] * 8 + [2], "RESHAPE", (2,)),
    option("valuesCount", 3, 2, "PACK", BLOCK, BLOCK, BLOCK),
    option("num", 4, 3, "UNPACK", BLOCK),
    option("alignCorners", False, True, "RESIZE_BILINEAR", IMAGE, [8, 9], halfPixelCenters=True),
    option("weightsFormat", 0, 1, "FULLY_CONNECTED", (4, 32), Weights(8, 32), Bias(8), type_="qi8"),
    table("MIRROR_PAD", (3, 4), [[1, 1], [1, 1]]),
    option("beta", 0.5, -1.0, "SOFTMAX", BLOCK, type_="qi16"),
    # Axes, indices and paddings.
    operand([-4], [-5], "MEAN", IMAGE, ...),
    operand([3, 3], [4], "SUM", IMAGE, ..., type_="qi8"),
    operand((3, 1), (3, 0), "SUM", ..., [1], type_="qi8"),
    pair(
        SHAPE,
        Case("CONCATENATION", BLOCK, BLOCK, axis=-3),
        Case("CONCATENATION", BLOCK, BLOCK, axis=3, gives=BLOCK),
    ),
    pair(SHAPE, Case("EXPAND_DIMS", BLOCK, 3), Case("EXPAND_DIMS", BLOCK, 4, gives=(*BLOCK, 1))),
    operand([-1, 1], [0, 2], "REVERSE_V2", BLOCK, ...),
    operand([0], [], "REVERSE_V2", BLOCK, ...),
    pair(
        OPTION,
        Case("GATHER", BLOCK, [[1, 0]] * 4, axis=1, batchDims=-1),
        Case("GATHER", BLOCK, [[1, 0]] * 4, batchDims=1, gives=(2, 5, 6)),
    ),
    operand([3, 0], [4, 0], "GATHER", BLOCK, ...),
    operand([0], [-1], "EMBEDDING_LOOKUP", ..., Weights(3, 2)),
    operand([[1, 4]], [[1, -1]], "GATHER_ND", BLOCK, ...),
    operand([[0, 0], [0, 1]], [[0, 0], [-1, 1]], "PAD", (3, 4), ...),
    operand([[2, 0], [1, 1]], [[3, 0], [1, 1]], "MIRROR_PAD", (3, 4), ...),
    operand([[3, 0], [1, 1]], [[4, 0], [1, 1]], "MIRROR_PAD", (3, 4), ..., mode=1),
    Boundary(SHAPE, lambda n: Case("BATCH_TO_SPACE_ND", (8, 2, 2, 2), [2] * n, [[0, 0]] * n), 2, 1),
    operand([3, -1, 5], [3, -1, 6], "SLICE", BLOCK, [1, 1, 1], ...),
    operand([1, 1, 1], [-3, 1, 1], "SLICE", BLOCK, ..., [2, 2, 2]),
    Boundary(SHAPE, lambda n: cut([3, 0, 0], [0, 2, 2], (-1, n, 1)), 1, 0),
    Boundary(SHAPE, lambda n: cut([1, 1, 1], [0, 2, 2], (n, 1, 1), shrinkAxisMask=1), 1, -1),
]

MICRO = [
    rank(4, 5, "L2_NORMALIZATION"),
    rank(4, 5, "STRIDED_SLICE", lambda r: [*first_half(r), [1] * r]),
    rank(5, 6, "SLICE", first_half),
    rank(5, 6, "TRANSPOSE", reversal),
    rank(1, 0, "TRANSPOSE", reversal),
    rank(5, 6, "BROADCAST_TO", lambda r: [(1,), list(dims(r))]),
    rank(6, 7, "CONCATENATION", lambda r: [dims(r), dims(r)]),
    rank(6, 7, "REVERSE_V2", lambda r: [dims(r), [0]]),
    rank(6, 7, "DYNAMIC_UPDATE_SLICE", lambda r: [dims(r), every_other(r, 0), [1] * r]),
    rank(1, 0, "FILL", lambda r: [list(dims(r)), ()]),
    operand([1], [[1]], "EXPAND_DIMS", BLOCK, ...),
    rank(4, 5, "PRELU", lambda r: [dims(r), Constant(2)]),
    rank(7, 8, "PRELU", lambda r: [dims(r), Constant(2)], type_="qi8"),
    rank(7, 8, "ADD", broadcast),
    rank(7, 8, "LESS", broadcast, type_="int32"),
    rank(5, 6, "GATHER_ND", lambda r: [dims(r), [[1] * r]]),
    operand((0,), (2, 0), "ABS", ...),
    operand((1, 3), (0, 3), "MEAN", ..., [1]),
    operand([1, 3], [0, 4], "SPLIT_V", BLOCK, ..., 0, numSplits=2),
    Boundary(COUNT, lambda count: Case("CONCATENATION", *[(2, 3)] * count), 10, 11),
    activation(NONE, RELU, "ADD", BLOCK, BLOCK, type_="int32"),
    option("depthMultiplier", 2, 0, *DOUBLING_DEPTHWISE),
    option("depthMultiplier", 2, 1, *DOUBLING_DEPTHWISE, type_="qi8"),
    option("beta", 0.5, 0.0, "SOFTMAX", BLOCK, type_="qi8"),
    Boundary(OPTION, partial(Handmade, variable), True, False),
    operand([2, 0, 1], [-1, 0, 1], "TRANSPOSE", BLOCK, ...),
    pair(SHAPE, cut([1, 1, 0], [3, 3, 6]), cut([1, 1], [3, 3])),
    Boundary(OPTION, lambda mask: cut([0, 1, 1], [1, 3, 3], newAxisMask=mask), 0, 1),
    Boundary(OPTION, lambda end: cut([0, 0, 1], [end, 5, 3], ellipsisMask=1), 4, 1),
    Boundary(OPTION, lambda begin: cut([begin, 0, 0], [2, 2, 2], offset=True), 0, 1),
    Boundary(COUNT, lambda count: lstm(count=count), 24, 20),
    *(
        Boundary(COUNT, lambda feature: lstm(feature=feature), None, feature)
        for feature in ("coupled", "peepholes", "projection", "normalization")
    ),
    pair(SHAPE, lstm(timeMajor=False), lstm(feature="diagonal")),
    Boundary(OPTION, lambda function: lstm(fusedActivationFunction=function), TANH, RELU),
]

LITERT = [
    rank(8, 9, "TRANSPOSE", reversal),
    rank(1, 0, "TRANSPOSE", reversal),
    rank(8, 9, "REVERSE_V2", lambda r: [dims(r), [0]]),
    rank(8, 9, "DYNAMIC_UPDATE_SLICE", lambda r: [dims(r), every_other(r, 0), [1] * r]),
    rank(4, 5, "SPARSE_TO_DENSE", lambda r: [[[1] * r], list(dims(r)), (1,), ()]),
    rank(4, 3, "LOCAL_RESPONSE_NORMALIZATION"),
    rank(1, 0, "ARG_MAX", lambda r: [dims(r), 0]),
    operand(Weights(3, 4), Weights(1, 3, 4), "FULLY_CONNECTED", (2, 4), ..., Bias(3)),
    operand(Bias(4), Bias(1, 4), "DEPTHWISE_CONV_2D", IMAGE, Weights(1, 2, 2, 4), ...),
    operand(Weights(1, 2, 2, 4), Weights(2, 2, 2, 4), "DEPTHWISE_CONV_2D", IMAGE, ..., Bias(4)),
    operand([[0, 0], [1, 1]], [0, 0, 1, 1], "PAD", (3, 4), ...),
    Boundary(SHAPE, partial(Handmade, strings), (2,), (2, 2)),
    operand((0, 5, 6, 4), (2, 0, 6, 4), "CONV_2D", ..., *CONV[2:]),
    operand((2, 1), (2, 0), "UNPACK", ..., num=2),
    option("filterWidth", 6, 7, "MAX_POOL_2D", IMAGE, padding=VALID, code=SHAPE),
    # Broadcasts.
    rank(8, 9, "MUL", broadcast),
    rank(8, 9, "FLOOR_DIV", broadcast, type_="int32"),
    operand((2, 3), (1, 3), "ATAN2", (2, 3), ...),
    operand((2, 3), (), "STABLEHLO_ADD", (2, 3), ...),
    operand((3, 4), (1, 4), "PRELU", ..., Constant(3, 4)),
    operand(Flags(4), Flags(4, 5), "SELECT", ..., BLOCK, BLOCK),
    # Options.
    table("ARG_MAX", BLOCK, 1),
    table("SHAPE", BLOCK),
    table(*DENSE, type_="qi16"),
    option("strideD", 1, 0, *CONV_3D, code=SHAPE),
    option("dilationDFactor", 2, 0, *CONV_3D),
    option("padding", VALID, 2, *CONV),
    option("strideW", 2**15 - 1, 2**15, *CONV),
    pair(
        OPTION,
        Case(*DENSE, type_="hybrid", fusedActivationFunction=TANH),
        Case(*DENSE, type_="qi8", fusedActivationFunction=TANH),
    ),
    option("numSplits", 2, 3, "SPLIT_V", BLOCK, [1, 3], 0),
    table("RESHAPE", BLOCK, newShape=[20, 6]),
    operand([20, 6], [[20, 6]], "RESHAPE", BLOCK, ..., code=OPTION),
    operand([20, 6], None, "RESHAPE", BLOCK, ..., newShape=[20, 6], code=COUNT),
    option("axis", -1, -2, "ONE_HOT", [[0, 1], [2, 1]], 3, (), ()),
    option("seqDim", 1, -2, "REVERSE_SEQUENCE", BLOCK, [1, 2, 3, 4]),
    option("boundaries", [0.0, 0.0, 1.0], [1.0, 0.0], "BUCKETIZE", BLOCK),
    option("narrowRange", False, True, "FAKE_QUANT", BLOCK, min=-1, max=1, numBits=16),
    Boundary(
        "weight-layout",
        lambda adjoint: Case(
            "BATCH_MATMUL", (2, 2, 4, 4), Weights(1, 4, 2), type_="hybrid", adjX=adjoint
        ),
        False,
        True,
    ),
    # Index operands.
    operand(
        ONES,
        Fed(ONES),
        "REDUCE_WINDOW",
        (2, 3),
        np.zeros((), np.float32),
        ...,
        ONES,
        ONES,
        reduceFunction=1,
        code=DYNAMIC,
    ),
    operand([[1, 0], [0, 0]], [[-1, 0], [0, 0]], "BATCH_TO_SPACE_ND", (4, 3, 3, 2), [2, 2], ...),
    operand([1, 2], [0, 2], "DILATE", (2, 3), ..., ()),
    operand([4, 8], [4, 6], "RFFT2D", (4, 6), ...),
    operand([4, 2], [4, 1], "RFFT2D", (4, 2), ...),
    operand((3, 1), (3, 0), "REDUCE_PROD", ..., [1], type_="qi16"),
    operand(
        (9, 2),
        (9, 1),
        "REDUCE_PROD",
        ...,
        [1],
        type_="qi8",
        output_q=(1 / 16, 3),
        code="same-scale",
    ),
    operand([0, 1, 1], [0, 2, 2], "SEGMENT_SUM", (3, 2), ...),
    Boundary(OPTION, lambda length: cut([1, 0, 0], [length, 2, 2], offset=True), 3, 4),
    Boundary(OPTION, lambda mask: cut([1] * 4, [2] * 4, [1] * 4, ellipsisMask=mask), 8, 1),
    Boundary(OPTION, lambda length: cut([1, 0, 0], [length, 2, 2], offset=True, endMask=1), 3, 2),
    # Recurrent operators.
    pair(COUNT, lstm("LSTM", count=20), lstm("LSTM", count=23, gives=(2, 5))),
    pair(COUNT, two_way_rnn(), two_way_rnn(count=11)),
    pair(COUNT, two_way_rnn(mergeOutputs=True), two_way_rnn(gives=(2, 3, 5))),
    Boundary(OPTION, lambda function: lstm(fusedActivationFunction=function), RELU, NONE),
    Boundary(
        OPTION, lambda function: lstm(type_="qi8", fusedActivationFunction=function), TANH, RELU
    ),
    Boundary(OPTION, lambda clip: lstm("LSTM", cellClip=clip), 0.25, -1.0),
    Boundary(SHAPE, lambda type_: lstm(feature="diagonal", type_=type_), "float32", "hybrid"),
    activation(RELU, NONE, *SVDF, type_="qi8", output_q=FROM_ZERO),
    # XNNPACK, and what it declines.
    rank(6, 7, "SOFTMAX"),
    option("beta", 2.0, 1.0, "SOFTMAX", dims(7), code=SHAPE),
    rank(6, 7, "MEAN", lambda r: [dims(r), [0]], type_="qi8"),
    operand(Fed([0]), [0], "SUM", dims(7), ...),
    option("type_", "qi16", "qui8", "REDUCE_MAX", dims(7), [0], code=SHAPE),
    rank(6, 7, "FULLY_CONNECTED", lambda r: [(*dims(r - 1), 4), Weights(3, 4), Bias(3)]),
    Boundary(SHAPE, lambda count: Case("CONCATENATION", *[dims(7)] * count), 6, 5),
    option("numSplits", 5, 4, "SPLIT", 0, (20, 1, 1, 1, 1, 1, 2), code=SHAPE),
    option("type_", "int32", "float32", "SLICE", (), [], [], code=SHAPE),
    option("type_", "qi16", "qi8", "MAX_POOL_2D", (0, 5, 6, 4), code=SHAPE),
    option("type_", "qi8", "float32", "BATCH_MATMUL", (0, 4), (4, 2), code=SHAPE),
    option("depthMultiplier", 3, 4, *DOUBLING_DEPTHWISE),
    option("type_", "qi16", "qi8", *DOUBLING_DEPTHWISE),
    Boundary(SHAPE, lambda stride: cut([0, 0, 0], [2, 0, 2], (1, 1, stride)), 2, 1),
]

BOUNDARIES = {"litert": BOTH + LITERT, "tflm": BOTH + MICRO}
