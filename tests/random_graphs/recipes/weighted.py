"""Convolutions, pools and matrix products."""

import math

from tests.random_graphs.draft import require
from tests.random_graphs.operands import (
    activation,
    constant_expression,
    new_input,
    pick,
    scale_of,
    shape_operand,
    static_size,
    tensor_like,
)
from tests.random_graphs.program import smallest
from tests.random_graphs.references.windows import SAME, VALID


def _weights(g, shape, fan_in):
    require(math.prod(shape) <= 4_000_000)
    if g.chance(0.04):
        return new_input(g, shape)
    return constant_expression(g, shape, 1 / math.sqrt(fan_in))


def _bias(g, x, channels, absent=0.0):
    """The operands that follow the weights: a bias, -1 or nothing."""
    if g.chance(absent):
        return g.one_of([None], [])
    if g.chance(0.15):
        return [g.constant([0.0] * channels)]
    return [constant_expression(g, [channels], scale_of(x) / 2)]


def window(g, x, axes="HW", dilates=True, **fixed):
    """A kernel's sizes, and options under which it fits `x`. `fixed` options are kept."""
    options = {"padding": g.one_of(SAME, VALID)} | fixed
    kernel = []
    for axis, dim in zip(axes, x.dims[1:-1], strict=True):
        options.setdefault(f"stride{axis}", g.one_of(1, 1, 1, 2, 2, 3))
        if dilates:
            options.setdefault(f"dilation{axis}Factor", g.one_of(1, 1, 1, 1, 2, 3))
        fitting = (smallest(dim) - 1) // options.get(f"dilation{axis}Factor", 1) + 1
        size = g.one_of(1, 2, 3, 3, 3, 4)
        kernel.append(size if options["padding"] == SAME else min(size, fitting))
    return kernel, activation(g) | options


def apply_conv(g, x, kernel, options):
    channels = static_size(x, 3)
    divisors = [count for count in range(2, channels + 1) if channels % count == 0]
    groups = g.one_of(*divisors) if divisors and g.chance(0.2) else 1
    filters = groups * g.between(1, 6 if groups == 1 else 2)
    shape = [filters, *kernel, channels // groups]
    weights = _weights(g, shape, math.prod(shape[1:]))
    return g.op("CONV_2D", x, weights, *_bias(g, x, filters, absent=0.02), **options)


def apply_depthwise(g, x, kernel, options):
    multiplier = g.one_of(1, 1, 1, 2, 3)
    filters = static_size(x, 3) * multiplier
    operands = _weights(g, [1, *kernel, filters], math.prod(kernel)), *_bias(g, x, filters, 0.04)
    return g.op("DEPTHWISE_CONV_2D", x, *operands, depthMultiplier=multiplier, **options)


def apply_convolution(g, x, kernel, options):
    return g.one_of(apply_conv, apply_conv, apply_depthwise)(g, x, kernel, options)


def apply_pool(g, x, kernel, options):
    kind = g.one_of(*["AVERAGE_POOL_2D", "MAX_POOL_2D"] * 2, "L2_POOL_2D")
    return g.op(kind, x, filterHeight=kernel[0], filterWidth=kernel[1], **options)


def convolution(g, **fixed):
    x = pick(g, [4])
    return apply_convolution(g, x, *window(g, x, **fixed))


def pool(g):
    x = pick(g, [4])
    apply_pool(g, x, *window(g, x, dilates=False))


def conv_3d(g):
    x = pick(g, [5])
    kernel, options = window(g, x, "DHW")
    shape = [*kernel, static_size(x, 4), g.between(1, 4)]
    weights = _weights(g, shape, math.prod(shape[:-1]))
    g.op("CONV_3D", x, weights, *_bias(g, x, shape[-1], absent=0.3), **options)


def transpose_conv(g, **fixed):
    x, padding = pick(g, [4]), g.one_of(SAME, VALID)
    kernel, strides = ([g.between(1, 3), g.between(1, 3)] for _ in range(2))
    sizes = []
    for axis, size, stride in zip((1, 2), kernel, strides, strict=True):
        least = (static_size(x, axis) - 1) * stride + (1 if padding == SAME else size)
        usual = least + (stride - 1 if padding == SAME else 0)
        sizes.append(g.one_of(usual, usual, g.between(least, least + stride - 1)))
    filters, channels = g.between(1, 4), static_size(x, 3)
    shape = shape_operand(g, x, [x.dims[0], *sizes, filters])
    weights = _weights(g, [filters, *kernel, channels], channels * 2)
    bias = [] if g.chance(0.4) else _bias(g, x, filters)
    options = activation(g) | {"padding": padding, "strideH": strides[0], "strideW": strides[1]}
    return g.op("TRANSPOSE_CONV", shape, weights, x, *bias, **options | fixed)


def fully_connected(g, **fixed):
    x, keep = pick(g, range(1, 7)), g.chance(0.5)
    depth, units = static_size(x, -1), g.between(1, 8)
    if not keep and x.rank > 2 and g.chance(0.4):
        depth *= static_size(x, -2)
    operands = _weights(g, [units, depth], depth), *_bias(g, x, units, absent=0.3)
    return g.op("FULLY_CONNECTED", x, *operands, keepNumDims=keep, **activation(g) | fixed)


def batch_matmul(g):
    x = pick(g, range(2, 7))
    on_left, own_adjoint, other_adjoint = g.chance(0.75), g.chance(0.3), g.chance(0.4)
    shared = x.dims[-1 if on_left != own_adjoint else -2]
    matrix = [shared, g.between(1, 6)]
    batch = [1 if g.chance(0.3) else dim for dim in x.dims[g.between(0, x.rank - 2) : -2]]
    other = tensor_like(g, x, batch + (matrix if on_left != other_adjoint else matrix[::-1]))
    if on_left:
        g.op("BATCH_MATMUL", x, other, adjX=own_adjoint, adjY=other_adjoint)
    else:
        g.op("BATCH_MATMUL", other, x, adjX=other_adjoint, adjY=own_adjoint)


RECIPES = {
    convolution: 12,
    pool: 7,
    conv_3d: 5,
    transpose_conv: 3.5,
    fully_connected: 5,
    batch_matmul: 4,
}
