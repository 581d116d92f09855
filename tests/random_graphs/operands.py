"""Finds or makes the tensors that recipes work on. `g` is a Draft."""

import math

import numpy as np
from ai_edge_litert.schema_py_generated import TensorType

from tests.random_graphs.conditioning import root_mean_square
from tests.random_graphs.draft import FIRST, require, varies
from tests.random_graphs.program import BOOL, INTEGER, REAL, is_dynamic, smallest

ANY_RANK = range(7)
_RANK_WEIGHTS = (3, 8, 20, 18, 40, 7, 4)


def type_code(dtype):
    return getattr(TensorType, dtype.upper())


def random_magnitude(rng):
    return float(f"1e{rng.integers(-8, 7)}")


def scale_of(tensor):
    """The power of two nearest to a tensor's typical value."""
    typical = root_mean_square(tensor.trials[FIRST].astype(float))
    return 2.0 ** round(math.log2(typical) + 0.01) if typical else 1.0


def spelled(g, axis, rank):
    """An axis, sometimes counted from the end."""
    return axis - rank if g.chance(0.3) else axis


def any_axis(g, x):
    return g.between(0, x.rank - 1)


def static_axis(g, x, at_least=1):
    axes = [axis for axis, dim in enumerate(x.dims) if not is_dynamic(dim) and dim >= at_least]
    return g.one_of(*axes)


def static_size(x, axis):
    require(not is_dynamic(x.dims[axis]))
    return x.dims[axis]


def replaced(items, position, item):
    items = list(items)
    items[position] = item
    return items


def activation(g, probability=0.3):
    """Options with a fused activation, or none."""
    return {"fusedActivationFunction": g.one_of(1, 1, 2, 3) if g.chance(probability) else 0}


def index_vector(g, values):
    """A constant of the kind that may be int32 or int64."""
    return g.constant(values, "int64" if g.chance(0.08) and g.beyond_micro() else INTEGER)


def new_input(g, dims, dtype=REAL, positive=False):
    if dtype != REAL:
        return g.input(dims, dtype, (0, 1) if dtype == BOOL else (1 if positive else -6, 9))
    own_magnitude = g.settings.mixed_magnitudes and g.chance(0.5)
    scale = random_magnitude(g.rng) if own_magnitude else g.settings.magnitude
    scale *= g.one_of(1, 2, 2, 4, 8)
    return g.input(dims, REAL, (scale / 4 if positive or g.chance(0.1) else -scale, scale))


def _input_dims(g, ranks):
    weights = np.array([_RANK_WEIGHTS[rank] for rank in ranks])
    rank = int(g.rng.choice(ranks, p=weights / weights.sum()))
    dims = [g.between(1, (0, 12, 9, 7, 8, 4, 3)[rank]) for _ in range(rank)]
    if rank == 4:
        dims = [g.one_of(1, 1, 1, 2, 3), g.between(2, 8), g.between(2, 8), g.one_of(dims[3], 4)]
    return [g.settings.dynamic_dims.get(axis, dim) for axis, dim in enumerate(dims)]


def factors(g, count, rank):
    """A random shape with this many elements."""
    require(rank or count == 1)
    shape, prime = [1] * rank, 2
    while count > 1:
        if count % prime:
            prime += 1
        else:
            shape[g.between(0, rank - 1)] *= prime
            count //= prime
    return shape


def reshape(g, x, shape):
    """A RESHAPE with its shape as an input, as an option or as both."""
    form = g.one_of("input", "input", "input", "both", "option") if shape else "input"
    inputs = [x] if form == "option" else [x, shape]
    return g.op("RESHAPE", *inputs, **({} if form == "input" else {"newShape": list(shape)}))


def reshape_to_rank(g, x, rank):
    if x.static:
        shape = factors(g, math.prod(x.dims), rank)
        inferred = rank and g.chance(0.3)
        return reshape(g, x, replaced(shape, g.between(0, rank - 1), -1) if inferred else shape)
    count = math.prod(dim for dim in x.dims if not is_dynamic(dim))
    require(rank)
    return reshape(g, x, [-1, *factors(g, count, rank - 1)])


def _live(g, dtype):
    return [x for x in g.tensors if x.data is None and x.dtype == dtype and varies(x)]


def pick(g, ranks=ANY_RANK, dtype=REAL):
    """A tensor that depends on the inputs: mostly the latest, sometimes a new input."""
    live = _live(g, dtype)
    fitting = [x for x in live if x.rank in ranks]
    if fitting and (fitting[-1] is live[-1] or g.chance(0.5)):
        return fitting[-1] if g.chance(0.75) else g.one_of(*fitting)
    if live and g.chance(0.3):
        return reshape_to_rank(g, live[-1], g.one_of(*ranks))
    require(not g.nodes or g.chance(0.15))
    return new_input(g, _input_dims(g, ranks), dtype)


def pick_number(g, ranks=ANY_RANK):
    """Mostly a real tensor, but integers are put to use where there are some."""
    integers = g.chance(0.3 if _live(g, INTEGER) else 0.03)
    return pick(g, ranks, INTEGER if integers and g.beyond_micro() else REAL)


def pick_movable(g, ranks=ANY_RANK):
    if _live(g, BOOL) and g.chance(0.15) and g.beyond_micro():
        return pick(g, ranks, BOOL)
    return pick_number(g, ranks)


def _random_values(g, shape, dtype, scale, positive):
    if dtype == BOOL:
        return g.rng.random(shape) < 0.5
    if dtype == INTEGER:
        return g.rng.integers(1 if positive else -4, 6, shape)
    if g.chance(0.2):
        scale *= g.settings.magnitude
    return scale * g.rng.uniform(0.5 if positive else -2, 2, shape)


def random_constant(g, shape, dtype=REAL, scale=1.0, positive=False):
    """A new constant, or an earlier one that can stand in for it."""
    for known in g.tensors:
        if known.data is not None and (known.dims, known.dtype) == (list(shape), dtype):
            if known.real and known.positive >= positive and g.chance(0.25):
                return known
    return g.constant(_random_values(g, shape, dtype, scale, positive), dtype)


def constant_expression(g, shape, scale=1.0, positive=False):
    """Real values that no input affects: mostly a constant, else an operator on constants."""
    if g.chance(0.8):
        return random_constant(g, shape, REAL, scale, positive)
    form = g.one_of("TRANSPOSE", "RESHAPE", "DEQUANTIZE", "arithmetic")
    if form == "TRANSPOSE" and len(shape) > 1:
        order = g.shuffled(range(len(shape)))
        stored = random_constant(g, [shape[i] for i in np.argsort(order)], REAL, scale, positive)
        return g.op("TRANSPOSE", stored, order)
    if form == "RESHAPE":
        return reshape(g, random_constant(g, [math.prod(shape)], REAL, scale, positive), shape)
    fits_float16 = all(1e-3 < size < 1e3 for size in (scale, scale * g.settings.magnitude))
    if form == "DEQUANTIZE" and fits_float16 and g.beyond_micro():
        return g.op("DEQUANTIZE", random_constant(g, shape, "float16", scale, positive))
    first = constant_expression(g, shape, scale, positive)
    kind, trailing = g.one_of("ADD", "MUL", "DIV", "MAXIMUM"), shape[g.between(0, len(shape)) :]
    if kind in ("MUL", "DIV"):
        return g.op(kind, first, constant_expression(g, trailing, positive=True))
    return g.op(kind, first, constant_expression(g, trailing, scale, positive))


def make_positive(g, x):
    if x.positive:
        return x
    require(x.real)
    way = g.one_of("ABS", "SQUARE", "MAXIMUM", "LOGISTIC", "EXP")
    if way in ("LOGISTIC", "EXP"):
        return g.op(way, x)
    if way == "MAXIMUM":
        result = g.op(way, x, scale_of(x) / 2)
    else:
        unsigned = g.op(way, x)
        result = g.op("ADD", unsigned, scale_of(unsigned) / 2)
    result.positive = True
    return result


def tensor_like(g, x, dims, dtype=None, positive=False):
    """Another operand with these dimensions: an earlier tensor, a new input or a constant."""
    dtype = dtype or x.dtype
    known = [y for y in _live(g, dtype) if y.dims == dims and y is not x and y.positive >= positive]
    if known and g.chance(0.6):
        return g.one_of(*known)
    if any(map(is_dynamic, dims)) or g.chance(0.25):
        return new_input(g, dims, dtype, positive)
    if dtype == REAL:
        return constant_expression(g, dims, scale_of(x), positive)
    return random_constant(g, dims, dtype, positive=positive)


def broadcast_dims(g, x):
    """Dimensions that broadcast with those of `x`, and may enlarge either side."""
    form = g.one_of("same", "same", "same", "scalar", "last", "ones", "ones", "larger")
    if form in ("same", "scalar", "last"):
        return {"same": x.dims, "scalar": [], "last": x.dims[-1:]}[form]
    dims = [1 if g.chance(0.5) else dim for dim in x.dims]
    if form == "ones":
        return dims[g.one_of(0, g.between(0, x.rank)) :]
    grown = [g.between(1, 3) if own == 1 else dim for own, dim in zip(x.dims, dims, strict=True)]
    return [g.between(1, 3), *grown] if g.chance(0.3) else grown


def partner(g, x, dtype=None, positive=False):
    """A second operand for an operator that broadcasts."""
    return tensor_like(g, x, broadcast_dims(g, x), dtype, positive)


def indices(g, dims, limit):
    """Positions along an axis of size `limit`, as an input or a constant."""
    last = smallest(limit) - 1
    if any(map(is_dynamic, dims)) or g.chance(0.4):
        return g.input(dims, INTEGER, (0, last))
    return index_vector(g, g.rng.integers(0, last, dims, endpoint=True))


def shape_of(g, x):
    return g.op("SHAPE", x, outType=type_code(INTEGER))


def size_at(g, shape, axis):
    return g.op("STRIDED_SLICE", shape, [axis], [axis + 1], [1], shrinkAxisMask=1)


def shape_operand(g, x, dims, computed=False):
    """`dims` as a vector. Dynamic ones, and the first if `computed`, are read from `x`'s shape."""
    read = [is_dynamic(dim) or (computed and not axis) for axis, dim in enumerate(dims)]
    if not any(read):
        return g.constant(dims)
    shape = shape_of(g, x)
    sizes = [
        size_at(g, shape, x.dims.index(dim)) if is_read else dim
        for dim, is_read in zip(dims, read, strict=True)
    ]
    return g.op("PACK", *sizes, valuesCount=len(sizes), axis=0)
