"""Element-wise operators, casts and normalizations."""

import numpy as np

from tests.random_graphs.draft import require
from tests.random_graphs.operands import (
    activation,
    broadcast_dims,
    make_positive,
    partner,
    pick,
    pick_number,
    random_constant,
    scale_of,
    static_size,
    tensor_like,
    type_code,
)
from tests.random_graphs.program import BOOL, INTEGER, REAL, is_dynamic

CLAMPS = ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1")
_CURVES = ("ABS", "COS", "ELU", "EXP", "HARD_SWISH", "LOGISTIC", "NEG", "SIN", "SQUARE", "TANH")


def apply_unary(g, x):
    """A function that is continuous everywhere."""
    kind = g.one_of(*CLAMPS, *_CURVES, "GELU", "GELU", "LEAKY_RELU")
    if kind == "GELU":
        return g.op(kind, x, approximate=g.chance(0.5))
    if kind == "LEAKY_RELU":
        return g.op(kind, x, alpha=g.one_of(0.125, 0.25, 0.0, 1.5, -0.5))
    return g.op(kind, x)


def apply_binary(g, x, y):
    """A function that is continuous everywhere, with its operands in either order."""
    operands = g.shuffled([x, y])
    if g.chance(0.7):
        return g.op(g.one_of("ADD", "SUB", "MUL"), *operands, **activation(g, 0.2))
    return g.op(g.one_of("MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"), *operands)


def unary(g):
    apply_unary(g, pick(g))


def unary_of_positive(g):
    g.op(g.one_of("LOG", "SQRT", "RSQRT"), make_positive(g, pick(g)))


def step(g):
    g.op(g.one_of("FLOOR", "CEIL", "ROUND", "SIGN", "SIGN"), pick(g))


def binary(g):
    x = pick_number(g)
    apply_binary(g, x, x if g.chance(0.05) else partner(g, x))


def join(g):
    """Brings two branches together."""
    x, y = pick(g), pick(g)
    require(x is not y)
    apply_binary(g, x, y)


def divide(g):
    x = pick_number(g)
    if g.chance(0.3):
        operands = partner(g, x), make_positive(g, x)
    else:
        operands = x, partner(g, x, positive=True)
    g.op("DIV", *operands, dtype=x.dtype, **activation(g, 0.2))


def floor_divide(g):
    x = pick_number(g)
    divisor = partner(g, x, positive=True)
    if divisor.data is not None and g.chance(0.4):
        divisor = g.op("NEG", divisor)
    g.op(g.one_of("FLOOR_DIV", "FLOOR_MOD"), x, divisor)


def power(g):
    x = pick(g)
    if g.chance(0.5):
        g.op("POW", partner(g, x, positive=True), x)
    else:
        g.op("POW", make_positive(g, x), partner(g, x))


def angle(g):
    x = pick(g)
    g.op("ATAN2", *g.shuffled([x, tensor_like(g, x, x.dims)]))


def parametric_relu(g):
    x = pick(g, range(1, 7))
    shape = [1 if is_dynamic(dim) or g.chance(0.5) else dim for dim in x.dims]
    g.op("PRELU", x, random_constant(g, shape[g.between(0, x.rank - 1) :], scale=0.25))


def add_many(g):
    x = pick_number(g)
    g.op("ADD_N", x, *(tensor_like(g, x, x.dims) for _ in range(g.between(1, 3))))


def apply_comparison(g, x, dims):
    kind = g.one_of("GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "EQUAL", "NOT_EQUAL")
    if x.real and kind in ("EQUAL", "NOT_EQUAL"):
        shape = [1 if is_dynamic(dim) else dim for dim in dims]
        return g.op(kind, g.op("ROUND", x), g.rng.integers(-1, 2, shape).astype(float))
    return g.op(kind, *g.shuffled([x, tensor_like(g, x, dims)]))


def compare(g):
    x = pick_number(g)
    return apply_comparison(g, x, broadcast_dims(g, x))


def pick_condition(g):
    return pick(g, dtype=BOOL) if g.chance(0.6) else compare(g)


def logical(g):
    x = pick_condition(g)
    kind = g.one_of("LOGICAL_AND", "LOGICAL_OR", "LOGICAL_NOT")
    g.op(kind, *([x] if kind == "LOGICAL_NOT" else g.shuffled([x, partner(g, x)])))


def select_broadcasting(g):
    x = pick_number(g)
    computed = g.chance(0.5)
    condition = apply_comparison(g, x, broadcast_dims(g, x)) if computed else partner(g, x, BOOL)
    g.op("SELECT_V2", condition, *g.shuffled([x, partner(g, x)]))


def select(g):
    x = pick_number(g)
    if g.chance(0.4):
        condition = apply_comparison(g, x, [])
    else:
        condition = tensor_like(g, x, g.one_of(x.dims, x.dims, x.dims[:1], []), BOOL)
    g.op("SELECT", condition, *g.shuffled([x, tensor_like(g, x, x.dims)]))


def apply_cast(g, x, dtype):
    types = {"inDataType": type_code(x.dtype), "outDataType": type_code(dtype)}
    return g.op("CAST", x, dtype=dtype, **(types if g.chance(0.5) else {}))


def cast(g):
    source, target = g.one_of(
        *[(REAL, INTEGER), (INTEGER, REAL), (INTEGER, REAL), (BOOL, REAL), (BOOL, REAL)],
        *[(BOOL, INTEGER), (INTEGER, BOOL), (REAL, REAL)],
    )
    require(target != BOOL or g.beyond_micro())
    apply_cast(g, pick(g, dtype=source), target)


def quantize_and_back(g):
    x = pick(g)
    quantization = scale_of(x) / g.one_of(4, 8, 32, 64), g.between(-20, 20)
    g.op("DEQUANTIZE", g.op("QUANTIZE", x, dtype="int8", quantization=quantization))


def zeros_like(g):
    x = pick_number(g)
    apply_binary(g, g.op("ZEROS_LIKE", x), x)


def normalize(g):
    x = pick(g, range(1, 7))
    require(np.min(x.dims[-1]) > 1)
    kind = g.one_of("SOFTMAX", "SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION")
    options = {
        "SOFTMAX": {"beta": g.one_of(1.0, 1.0, 0.5, 2.0)},
        "L2_NORMALIZATION": activation(g, 0),
    }
    g.op(kind, x, **options.get(kind, {}))


def response_normalization(g):
    x = pick(g, [4])
    g.op(
        "LOCAL_RESPONSE_NORMALIZATION",
        x,
        radius=g.between(0, static_size(x, 3)),
        bias=g.one_of(1.0, 2.0),
        alpha=g.one_of(0.125, 1.0),
        beta=g.one_of(0.5, 0.75, 1.0),
    )


RECIPES = {
    unary: 14,
    unary_of_positive: 4,
    step: 4.5,
    binary: 12,
    join: 12,
    divide: 2,
    floor_divide: 2,
    power: 1.5,
    angle: 1.5,
    parametric_relu: 1.2,
    add_many: 1,
    compare: 2,
    logical: 4.5,
    select_broadcasting: 1.5,
    select: 1.5,
    cast: 5,
    quantize_and_back: 1.5,
    zeros_like: 0.7,
    normalize: 4,
    response_normalization: 2,
}
