"""Reductions, running sums and searches."""

from tests.random_graphs.operands import (
    any_axis,
    constant_expression,
    new_input,
    pick,
    pick_number,
    spelled,
    type_code,
)
from tests.random_graphs.program import INTEGER, smallest
from tests.random_graphs.recipes.elementwise import apply_cast, pick_condition

_RANKS = range(1, 7)


def apply_reduction(g, kind, x):
    axes = g.shuffled(range(x.rank))[: g.one_of(1, 1, 2, g.between(1, x.rank))]
    if g.chance(0.05):
        axes = g.one_of([], axes + axes[:1])
    axes = [spelled(g, axis, x.rank) for axis in axes]
    scalar = len(axes) == 1 and g.chance(0.3)
    return g.op(kind, x, axes[0] if scalar else axes, keepDims=g.chance(0.5))


def reduce(g):
    kind = g.one_of("MEAN", "MEAN", "SUM", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")
    averages_or_overflows = kind in ("MEAN", "REDUCE_PROD")
    apply_reduction(g, kind, (pick if averages_or_overflows else pick_number)(g, _RANKS))


def global_average(g):
    g.op("MEAN", pick(g, [4]), [1, 2], keepDims=g.chance(0.5))


def reduce_conditions(g):
    apply_reduction(g, g.one_of("REDUCE_ALL", "REDUCE_ANY", "REDUCE_ANY"), pick_condition(g))


def running_sum(g):
    x = pick_number(g, _RANKS)
    axis = spelled(g, any_axis(g, x), x.rank)
    g.op("CUMSUM", x, axis, exclusive=g.chance(0.5), reverse=g.chance(0.5))


def position_of_extreme(g):
    x = pick_number(g, _RANKS)
    axis = spelled(g, any_axis(g, x), x.rank)
    dtype = "int64" if g.chance(0.3) and g.beyond_micro() else INTEGER
    kind = g.one_of("ARG_MAX", "ARG_MIN")
    found = g.op(kind, x, g.one_of(axis, [axis]), dtype=dtype, outputType=type_code(dtype))
    if dtype != INTEGER and g.chance(0.5):
        apply_cast(g, found, INTEGER)


def top(g):
    x = pick(g, _RANKS)
    g.op("TOPK_V2", x, g.between(1, min(smallest(x.dims[-1]), 4)))


def long_reduction(g):
    """Sums thousands of terms, which may all be positive."""
    length = g.one_of(1_000, 5_000, 20_000, 50_000, g.between(1_000, 50_000))
    positive = g.chance(0.5)
    rows = g.settings.dynamic_dims.get(0, g.between(1, 3))
    kind = g.one_of("SUM", "MEAN", "FULLY_CONNECTED", "BATCH_MATMUL")
    if kind in ("SUM", "MEAN"):
        dims, axes = g.one_of(([rows, length], [1]), ([rows, length // 50, 50, 2], [1, 2]))
        g.op(kind, new_input(g, dims, positive=positive), axes, keepDims=g.chance(0.5))
        return
    x = new_input(g, [rows, length], positive=positive)
    weights = constant_expression(g, [g.between(1, 3), length], 1 / 128, positive)
    if kind == "FULLY_CONNECTED":
        g.op(kind, x, weights, None, keepNumDims=False)
    else:
        g.op(kind, x, weights, adjX=False, adjY=True)


RECIPES = {
    reduce: 7,
    global_average: 1.5,
    reduce_conditions: 7,
    running_sum: 1.3,
    position_of_extreme: 3,
    top: 1.5,
}
