"""No-ops, shape arithmetic and operators with cheaper equivalents, and near misses of each."""

import numpy as np

from tests.random_graphs.draft import require
from tests.random_graphs.operands import (
    activation,
    any_axis,
    broadcast_dims,
    factors,
    make_positive,
    partner,
    pick,
    random_constant,
    replaced,
    reshape,
    reshape_to_rank,
    scale_of,
    shape_of,
    shape_operand,
    size_at,
    spelled,
    static_size,
    tensor_like,
    type_code,
)
from tests.random_graphs.program import REAL, is_dynamic
from tests.random_graphs.recipes.elementwise import apply_binary, apply_cast, apply_unary

_RANKS = range(1, 7)


def _constant_shape(g, x):
    return [1 if is_dynamic(dim) else dim for dim in broadcast_dims(g, x)]


def _nearly(g, values, other):
    """The values, sometimes with another in place of one."""
    values = np.array(values)
    if g.chance(0.2):
        values.flat[g.between(0, values.size - 1)] = other
    return values


def neutral_arithmetic(g):
    x = pick(g)
    kind, neutral = g.one_of(("MUL", 1.0), ("MUL", 1.0), ("DIV", 1.0), ("ADD", 0.0), ("SUB", 0.0))
    constant = _nearly(g, np.full(_constant_shape(g, x), neutral), neutral + g.one_of(0.5, 0.01))
    operands = [x, constant] if kind == "DIV" else g.shuffled([x, constant])
    g.op(kind, *operands, **activation(g, 0.2))


def neutral_movement(g):
    x = pick(g, _RANKS)
    zeros, ones, every_axis = [0] * x.rank, [1] * x.rank, (1 << x.rank) - 1
    open_shape = [-1 if is_dynamic(dim) else dim for dim in x.dims]
    whole = {"beginMask": every_axis, "endMask": every_axis}
    g.one_of(
        lambda: reshape(g, x, open_shape if g.chance(0.8) else g.shuffled(open_shape)),
        lambda: g.op("TRANSPOSE", x, list(range(x.rank))),
        lambda: g.op("TRANSPOSE", x, _moving_only_ones(g, x)),
        lambda: g.op("SLICE", x, zeros, _nearly(g, g.one_of(open_shape, x.shape()), 1)),
        lambda: g.op("STRIDED_SLICE", x, zeros, x.shape(), ones, beginMask=0),
        lambda: g.op("STRIDED_SLICE", x, zeros, zeros, _nearly(g, ones, -1), **whole),
        lambda: g.op("PAD", x, _nearly(g, [[0, 0]] * x.rank, 1)),
        lambda: g.op("CONCATENATION", x, axis=any_axis(g, x)),
        lambda: g.op("TILE", x, _nearly(g, ones, 2)),
        lambda: g.op("BROADCAST_TO", x, shape_operand(g, x, x.dims)),
        lambda: g.op("SPLIT", any_axis(g, x), x, numSplits=1),
    )()


def _moving_only_ones(g, x):
    """An order that leaves the elements in place at the stored size, but maybe not at others."""
    order = [axis for axis, size in enumerate(x.shape()) if size > 1]
    for axis in range(x.rank):
        if axis not in order:
            order.insert(g.between(0, len(order)), axis)
    return order


def reshape_chain(g):
    source = x = pick(g)
    for _ in range(g.between(1, 3)):
        x = reshape_to_rank(g, x, g.between(1, 5))
        if g.chance(0.15):
            x = apply_unary(g, x)
    if g.chance(0.4):
        reshape(g, x, [-1 if is_dynamic(dim) else dim for dim in source.dims])
    else:
        g.op("EXPAND_DIMS", x, g.between(0, x.rank))


def reshape_to_computed_shape(g):
    x = pick(g, range(2, 7))
    kept = g.between(1, min(2, x.rank - 1))
    rest = [-1]
    if not any(map(is_dynamic, x.dims[kept:])) and g.chance(0.6):
        rest = factors(g, int(np.prod(x.dims[kept:])), g.between(1, 3))
    if g.chance(0.7):
        shape = shape_operand(g, x, x.dims[:kept] + rest, computed=True)
    else:
        leading = g.op("STRIDED_SLICE", shape_of(g, x), [0], [kept], [1], beginMask=1)
        shape = g.op("CONCATENATION", leading, rest, axis=0)
    g.op("RESHAPE", x, shape)


def fill(g):
    x = pick(g, _RANKS)
    form = g.one_of("shape", "packed", "constant") if g.beyond_micro() else "constant"
    if form == "constant":
        shape = _constant_shape(g, x)
    else:
        shape = shape_of(g, x) if form == "shape" else shape_operand(g, x, x.dims, computed=True)
    apply_binary(g, x, g.op("FILL", shape, tensor_like(g, x, [])))


def broadcast_to_common_shape(g):
    x = pick(g, _RANKS)
    y = partner(g, x)
    shape = g.op("BROADCAST_ARGS", shape_of(g, x), shape_of(g, y))
    apply_binary(g, x, g.op("BROADCAST_TO", y, shape) if g.beyond_micro() else y)


def positions(g):
    """Adds or multiplies by each element's position along the last axis."""
    x = pick(g, _RANKS)
    if g.chance(0.5):
        counted = g.op("RANGE", 0, size_at(g, shape_of(g, x), x.rank - 1), 1)
        apply_binary(g, x, apply_cast(g, counted, REAL))
    else:
        start, step = g.one_of(0.0, 1.5, -2.0), g.one_of(1.0, 0.25, -0.5)
        limit = start + step * (static_size(x, -1) - g.one_of(0, 0.5))
        apply_binary(g, x, g.op("RANGE", start, limit, step))


def reduce_all_axes(g):
    x = pick(g, _RANKS)
    axes = g.op("RANGE", g.between(0, 1), g.op("RANK", x), 1)
    g.op(g.one_of("SUM", "MEAN", "REDUCE_MAX"), x, axes, keepDims=g.chance(0.5))


def divide_by_size(g):
    x = pick(g, _RANKS)
    dtype = "int64" if g.chance(0.3) and g.beyond_micro() else "int32"
    shape = g.op("SHAPE", x, dtype=dtype, outType=type_code(dtype))
    size = g.op("STRIDED_SLICE", shape, [-1], [0], [1], shrinkAxisMask=1, dtype=dtype)
    g.op("DIV", x, apply_cast(g, size, REAL))


def resize_to_computed_size(g):
    require(g.beyond_micro())
    x = pick(g, [4])
    size = g.op("MUL", g.op("STRIDED_SLICE", shape_of(g, x), [1], [3], [1], beginMask=0), [2, 2])
    kind = g.one_of("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
    g.op(kind, x, size, alignCorners=False, halfPixelCenters=g.chance(0.5))


def upsample_by_tiling(g):
    """Repeats each element, or as a near miss the whole axis."""
    x = pick(g, [3, 4])
    for axis in range(1, g.between(2, x.rank - 1)):
        times, new_axis = g.between(2, 3), axis + g.chance(0.85)
        shape = [-1 if is_dynamic(dim) else dim for dim in x.dims]
        shape[axis] = max(shape[axis] * times, -1)
        expanded = g.op("EXPAND_DIMS", x, new_axis)
        tiled = g.op("TILE", expanded, replaced([1] * expanded.rank, new_axis, times))
        x = reshape(g, tiled, shape)


def divide_by_constant(g):
    x = pick(g)
    shape = _constant_shape(g, x)
    divisor = g.rng.uniform(0.5, 4, shape) * g.rng.choice([1, 1, -1], shape)
    g.op("DIV", x, g.one_of(divisor, divisor, 2.0, 3.0), **activation(g, 0.2))


def constant_power(g):
    x, exponent = pick(g), g.one_of(2.0, 2.0, 3.0, 0.5, -1.0, -0.5, 1.0, 2.5, 4.0)
    if exponent not in (1, 2, 3, 4):
        x = make_positive(g, x)
    shape = g.one_of([], [], _constant_shape(g, x))
    g.op("POW", x, _nearly(g, np.full(shape, exponent), 2.0))


def square(g):
    x = pick(g)
    g.one_of(lambda: g.op("SQUARE", x), lambda: g.op("MUL", x, x))()


def wide_concatenation(g):
    x = pick(g, _RANKS)
    axis = any_axis(g, x)
    sources = [x, apply_unary(g, x), tensor_like(g, x, replaced(x.dims, axis, 1))]
    if x.static:
        sources.append(random_constant(g, replaced(x.dims, axis, 2), scale=scale_of(x)))
    count = g.between(11, 30) if g.chance(0.85) and g.beyond_micro() else 10
    parts = [g.one_of(*sources) for _ in range(count - len(sources))]
    g.op("CONCATENATION", *g.shuffled(sources + parts), axis=spelled(g, axis, x.rank))


def repeated_subexpression(g):
    """An earlier operator again, with the same operands."""
    node = g.one_of(*g.nodes)
    original = node.outputs[0]
    require(all(output.dtype == REAL for output in node.outputs) and not node.callees)
    repeated = g.op(node.kind, *node.inputs, dtype=REAL, **node.options)
    g.op("ADD", apply_unary(g, repeated), original)


RECIPES = {
    neutral_arithmetic: 3,
    neutral_movement: 5,
    reshape_chain: 2.5,
    reshape_to_computed_shape: 4,
    fill: 2,
    broadcast_to_common_shape: 1.2,
    positions: 1.5,
    reduce_all_axes: 2.5,
    divide_by_size: 0.7,
    resize_to_computed_size: 1.5,
    upsample_by_tiling: 7,
    divide_by_constant: 2,
    constant_power: 4,
    square: 1,
    wide_concatenation: 3,
    repeated_subexpression: 1.5,
}
