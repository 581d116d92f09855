"""Seeded models of one operator, over ranks, sizes, options and which operands are constants."""

import math
import random

import numpy as np

import tflite_types as tt
from tests import judges
from tests.targets.references import BINARY, REDUCERS, UNARY
from tests.targets.single_operator import (
    Bias,
    Case,
    Constant,
    Fed,
    Flags,
    Operand,
    Positive,
    Weights,
)
from tflite_types.ops.definition import defined
from tflite_types.targets.versions import needed_version

MAKERS = {}
_DIVIDING = ("DIV", "FLOOR_DIV", "FLOOR_MOD", "POW", "RIGHT_SHIFT")


class Dice(random.Random):
    def of(self, *choices):
        return self.choice(choices)

    def flag(self):
        return self.random() < 0.5

    def shape(self, *ranks):
        rank = self.choice(ranks or (0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5))
        return tuple(self.of(1, 1, 2, 3, 4, 5) for _ in range(rank))

    def ranked(self):
        return self.shape(1, 2, 2, 3, 3, 4, 4, 4, 5)

    def image(self, channels=None):
        return self.of(1, 1, 2), self.randint(3, 7), self.randint(3, 7), channels or self.width()

    def width(self):
        return self.of(1, 2, 3, 4, 5, 8, 16)

    def axis(self, rank):
        return self.randrange(-rank, rank)

    def narrower(self, shape):
        """A shape that broadcasts to this one."""
        kept = shape[self.of(0, self.randint(0, len(shape))) :]
        return tuple(size if self.random() < 0.7 else 1 for size in kept)

    def data(self, shape, share=0.25):
        return Constant(*shape) if self.random() < share else Operand(*shape)

    def rarely_fed(self, operand):
        return Fed(operand) if self.random() < 0.12 else operand

    def type(self, *more):
        return self.of("float32", "float32", "float32", "qi8", *more)

    def activation(self):
        return {"fusedActivationFunction": self.of(0, 0, 1, 2, 3)}

    def window(self):
        return {"padding": self.of(0, 1), "strideH": self.of(1, 1, 2, 3), "strideW": self.of(1, 2)}

    def dilation(self):
        return {"dilationHFactor": self.of(1, 1, 2), "dilationWFactor": self.of(1, 1, 2)}

    def bias(self, size):
        return self.of(None, self.rarely_fed(Bias(size)), Bias(size), Bias(size))


def makes(*kinds):
    def add(maker):
        MAKERS.update(dict.fromkeys(kinds, maker))

    return add


@makes(*UNARY.keys() - {"LOG_SOFTMAX", "ZEROS_LIKE"}, "LEAKY_RELU", "SOFTMAX")
def _unary(kind, d):
    fields = {"beta": d.of(1.0, 1.0, 0.5)} if kind == "SOFTMAX" else {}
    type_ = "bool" if kind == "LOGICAL_NOT" else d.type("int32")
    return Case(kind, d.data(d.shape(), 0.05), type_=type_, **fields)


@makes(*(kind for kind in BINARY if "STABLEHLO" not in kind and kind != "PRELU"), "ADD_N")
def _binary(kind, d):
    shape = d.shape()
    shapes = [shape, shape] if kind == "ADD_N" else d.sample([shape, d.narrower(shape)], 2)
    if d.random() < 0.2 and kind != "ADD_N":
        shapes = [d.narrower(shape), d.narrower(shape)]
    type_ = "int32" if kind in ("RIGHT_SHIFT", "BITWISE_XOR") else d.type("int32")
    type_ = "bool" if "LOGICAL" in kind else type_
    operands = [d.data(shape) for shape in shapes]
    if kind in _DIVIDING:
        fixed = type_ != "qi8" and d.flag()
        values = np.arange(math.prod(shapes[1])).reshape(shapes[1]) % 3 + 1
        operands[1] = np.asarray(values, type_) if fixed else Positive(*shapes[1])
    fields = d.activation() if defined(kind).fuses_activation else {}
    return Case(kind, *operands, type_=type_, **fields)


@makes("PRELU")
def _prelu(kind, d):
    shape = d.ranked()
    return Case(kind, shape, d.data(d.of(d.narrower(shape), shape[-1:]), 0.85), type_=d.type())


@makes(*REDUCERS)
def _reduction(kind, d):
    shape = d.ranked()
    axes = d.of([d.axis(len(shape)) for _ in range(d.of(1, 1, 2, 3))], d.axis(len(shape)))
    type_ = "bool" if kind in ("REDUCE_ALL", "REDUCE_ANY") else d.type("int32")
    if kind == "REDUCE_PROD":
        shape = tuple(min(size, 2) for size in shape)
    return Case(kind, shape, d.rarely_fed(axes), type_=type_, keepDims=d.flag())


@makes("ARG_MAX", "CUMSUM", "REVERSE_V2", "TOPK_V2")
def _along_axis(kind, d):
    shape = d.ranked()
    axis = d.axis(len(shape))
    operand = {"REVERSE_V2": [axis], "TOPK_V2": d.randint(1, shape[-1])}.get(kind, axis)
    fields = {"exclusive": d.flag(), "reverse": d.flag()} if kind == "CUMSUM" else {}
    distinct = np.random.default_rng(0).permutation(math.prod(shape)).reshape(shape)
    return Case(kind, Fed(distinct.astype(np.float32)), d.rarely_fed(operand), **fields)


@makes("CONV_2D", "DEPTHWISE_CONV_2D")
def _convolution(kind, d):
    groups, width, kernel = d.of(1, 1, 1, 2, 3), d.width(), d.of((1, 1), (2, 2), (1, 2), (3, 3))
    fields = d.window() | d.dilation() | d.activation()
    if kind == "CONV_2D":
        outputs = groups * d.width()
        image, weights = d.image(groups * width), Weights(outputs, *kernel, width)
    else:
        outputs, fields["depthMultiplier"] = groups * width, groups
        image, weights = d.image(width), Weights(1, *kernel, outputs)
    inputs = image, d.rarely_fed(weights), d.rarely_fed(Bias(outputs))
    return Case(kind, *inputs, type_=d.type("hybrid", "qui8"), **fields)


@makes("TRANSPOSE_CONV")
def _transposed(kind, d):
    image, outputs, fields = d.image(), d.width(), d.window() | d.activation()
    kernel, strides = (d.randint(1, 4), d.randint(1, 4)), (fields["strideH"], fields["strideW"])
    sizes = [
        (size - 1) * stride + (extent if fields["padding"] else d.of(stride, stride, 1))
        for size, stride, extent in zip(image[1:3], strides, kernel, strict=True)
    ]
    weights, bias = d.rarely_fed(Weights(outputs, *kernel, image[3])), d.bias(outputs)
    inputs = [d.rarely_fed([image[0], *sizes, outputs]), weights, image, *filter(None, [bias])]
    return Case(kind, *inputs, type_=d.type(), **fields)


@makes("FULLY_CONNECTED")
def _dense(kind, d):
    shape, outputs, keeps = (*d.ranked()[1:], d.width()), d.width(), d.flag()
    width = shape[-1] if keeps or d.flag() else math.prod(shape[d.randrange(len(shape)) :])
    inputs = d.data(shape, 0.05), d.rarely_fed(Weights(outputs, width)), d.bias(outputs)
    return Case(kind, *inputs, type_=d.type("hybrid", "qui8"), keepNumDims=keeps, **d.activation())


@makes("BATCH_MATMUL")
def _product(kind, d):
    batch, (rows, inner, columns) = d.shape(0, 1, 1, 2, 2, 3), (d.width() for _ in range(3))
    flip_x, flip_y = d.random() < 0.25, d.random() < 0.35
    x = (*d.of(batch, batch, d.narrower(batch)), *((inner, rows) if flip_x else (rows, inner)))
    y = (*d.of(batch, d.narrower(batch)), *((columns, inner) if flip_y else (inner, columns)))
    inputs = d.data(x, 0.08), d.of(y, Weights(*y))
    return Case(kind, *inputs, type_=d.type("hybrid"), adjX=flip_x, adjY=flip_y)


@makes("EMBEDDING_LOOKUP")
def _lookup(kind, d):
    table = Weights(6, *d.of((d.width(),), (d.width(),), d.shape(2, 3)))
    rows = [d.randrange(6) for _ in range(d.randint(1, 4))]
    return Case(kind, d.of(rows, Fed(rows), Fed(rows)), d.rarely_fed(table))


@makes("AVERAGE_POOL_2D", "MAX_POOL_2D")
def _pool(kind, d):
    sizes = {"filterHeight": d.randint(1, 3), "filterWidth": d.randint(1, 3)}
    return Case(kind, d.image(), type_=d.type(), **d.window(), **sizes, **d.activation())


@makes("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def _resize(kind, d):
    image, option = d.image(), d.of({}, {"alignCorners": True}, {"halfPixelCenters": True})
    size = d.of([d.randint(1, 12), d.randint(1, 12)], [2 * image[1], 2 * image[2]])
    return Case(kind, image, d.rarely_fed(size), type_=d.type(), **option)


@makes("SPACE_TO_DEPTH", "DEPTH_TO_SPACE")
def _blocks(kind, d):
    (batch, height, width, channels), n = d.shape(4), d.of(1, 2, 2, 3)
    deep, wide = (batch, height, width, channels * n * n), (batch, height * n, width * n, channels)
    return Case(kind, wide if kind == "SPACE_TO_DEPTH" else deep, type_=d.type(), blockSize=n)


@makes("CONCATENATION", "PACK")
def _joining(kind, d):
    shape, count = d.ranked() if kind != "PACK" else d.shape(), d.of(1, 2, 2, 3, 4)
    axis, shapes = d.axis(len(shape) + (kind == "PACK")), [list(shape) for _ in range(count)]
    if kind != "PACK" and d.flag():
        for each in shapes:
            each[axis] = d.randint(1, 5)
    fields = {"valuesCount": count} if kind == "PACK" else {}
    inputs = [d.data(each, 0.15) for each in shapes]
    return Case(kind, *inputs, type_=d.type("int32"), axis=axis, **fields)


@makes("SPLIT", "SPLIT_V", "UNPACK")
def _parting(kind, d):
    shape, count, type_ = list(d.ranked()), d.of(1, 2, 2, 3), d.type()
    axis = d.axis(len(shape))
    if kind == "UNPACK":
        return Case(kind, d.data(shape, 0.05), type_=type_, axis=axis, num=shape[axis])
    sizes = [shape[axis] if kind == "SPLIT" else d.randint(1, 5) for _ in range(count)]
    shape[axis], sizes[0] = sum(sizes), d.of(sizes[0], -1)
    data = d.data(shape, 0.05)
    inputs = (d.rarely_fed(axis), data) if kind == "SPLIT" else (data, d.rarely_fed(sizes), axis)
    return Case(kind, *inputs, type_=type_, numSplits=count)


@makes("RESHAPE", "TRANSPOSE", "TILE")
def _arranging(kind, d):
    shape = d.ranked()
    operand = {
        "RESHAPE": d.of([-1], [1, *d.sample(shape, len(shape))], [*shape[1:-1], -1]),
        "TRANSPOSE": d.sample(range(*d.of(*[(0, len(shape))] * 3, (-len(shape), 0))), len(shape)),
        "TILE": [d.of(1, 1, 2, 3) for _ in shape],
    }[kind]
    return Case(kind, d.data(shape, 0.05), d.rarely_fed(operand), type_=d.type("int32"))


@makes("PAD", "PADV2", "MIRROR_PAD")
def _padding(kind, d):
    shape = d.ranked()
    most = [size - 1 if kind == "MIRROR_PAD" else 2 for size in shape]
    amounts = [[d.of(0, d.randint(0, limit)) for _ in range(2)] for limit in most]
    value = [d.data(d.of((), (1,)), 0.85)] * (kind == "PADV2")
    fields = {"mode": d.of(0, 0, 1)} if kind == "MIRROR_PAD" else {}
    return Case(kind, shape, d.rarely_fed(amounts), *value, type_=d.type("int32"), **fields)


@makes("SLICE", "STRIDED_SLICE")
def _slicing(kind, d):
    shape, type_ = d.ranked(), d.type("int32")
    data, begin = d.data(shape, 0.05), [d.randrange(size) for size in shape]
    end = [d.randint(start + 1, size) for start, size in zip(begin, shape, strict=True)]
    if kind == "SLICE":
        sizes = [d.of(b - a, b - a, -1) for a, b in zip(begin, end, strict=True)]
        return Case(kind, data, d.rarely_fed(begin), sizes, type_=type_)
    begin = [d.of(a, a, a, a - size) for a, size in zip(begin, shape, strict=True)]
    end = [d.of(*[b] * 12, b - size or b, size + 2) for b, size in zip(end, shape, strict=True)]
    strides = [d.of(*[1] * 12, 2, 2, 2, -1) for _ in shape]
    count, every = len(shape) - (len(shape) > 1 and d.random() < 0.15), 1 << len(shape)
    masks = {name: d.of(0, d.randrange(every)) for name in ("beginMask", "endMask")}
    masks |= d.of(*[{}] * 8, {"shrinkAxisMask": 1}, {"newAxisMask": 1})
    inputs = d.rarely_fed(begin[:count]), end[:count], strides[:count]
    return Case(kind, data, *inputs, type_=type_, **masks)


@makes("GATHER")
def _gathering(kind, d):
    shape = d.ranked()
    axis = d.axis(len(shape))
    at = np.random.default_rng(0).integers(0, shape[axis], d.shape(0, 1, 1, 1, 1, 2), np.int32)
    return Case(kind, d.data(shape), d.of(at, Fed(at)), type_=d.type("int32"), axis=axis)


@makes("SELECT", "SELECT_V2")
def _selecting(kind, d):
    shape = d.shape()
    if kind == "SELECT":
        shapes = [d.of(shape, shape, shape[:1]), shape, shape]
    else:
        shapes = [d.of(shape, shape, d.narrower(shape), ()) for _ in range(3)]
    return Case(kind, Flags(*shapes[0]), *map(d.data, shapes[1:]), type_=d.type("int32"))


@makes("ONE_HOT")
def _one_hot(kind, d):
    shape, depth = d.shape(0, 1, 1, 2, 2, 3, 4), d.randint(2, 6)
    at = np.random.default_rng(0).integers(0, depth, shape, np.int32)
    values = d.data((), 0.9), np.array(-0.5, np.float32)
    return Case(kind, Fed(at), depth, *values, axis=d.of(-1, -1, d.randint(0, len(shape))))


@makes("DYNAMIC_UPDATE_SLICE")
def _updating(kind, d):
    shape = d.ranked()
    update = tuple(d.randint(1, size) for size in shape)
    start = [d.randint(0, size - part) for size, part in zip(shape, update, strict=True)]
    inputs = d.data(shape, 0.1), d.data(update, 0.1), d.of(start, Fed(start), Fed(start))
    return Case(kind, *inputs, type_=d.type())


def case_of(kind, seed):
    return MAKERS[kind](kind, Dice(f"{kind} {seed}"))


def built(case):
    """With the operator version that the converter would give it, which the accelerator minds."""
    with np.errstate(all="ignore"):
        result = case.build()
    tree = judges.read(result.model)
    tree.operatorCodes[0].version = needed_version(tt.load(result.model).subgraphs[0].operators[0])
    result.model = judges.pack(tree)
    return result
