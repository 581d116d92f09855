"""Sequences around convolutions that simplifiers merge, and near misses of each."""

import numpy as np

from tests.random_graphs.operands import (
    activation,
    constant_expression,
    partner,
    pick,
    random_constant,
    replaced,
    reshape,
    scale_of,
    static_size,
)
from tests.random_graphs.program import is_dynamic
from tests.random_graphs.recipes import weighted
from tests.random_graphs.recipes.elementwise import CLAMPS, apply_binary, apply_unary
from tests.random_graphs.references.windows import SAME, VALID, same_padding

_TO_NHWC, _TO_NCHW = [0, 2, 3, 1], [0, 3, 1, 2]
_UNIT_STEPS = {"strideH": 1, "strideW": 1, "dilationHFactor": 1, "dilationWFactor": 1}


def _layer(g, activated):
    makers = (*[weighted.convolution] * 3, *[weighted.fully_connected] * 2, weighted.transpose_conv)
    return g.one_of(*makers)(g, **activation(g, activated))


def _channels_last_step(g, x):
    if g.chance(0.3):
        return weighted.apply_pool(g, x, *weighted.window(g, x, dilates=False))
    return weighted.apply_convolution(g, x, *weighted.window(g, x))


def _layout_free_step(g, x):
    """An operator through which a transposition can move, if its operands follow."""
    form = g.one_of("unary", "unary", "binary", "binary", "pad", "concatenate", "mean")
    if form == "unary":
        return apply_unary(g, x)
    if form == "binary":
        return apply_binary(g, x, partner(g, x))
    if form == "pad":
        return g.op("PAD", x, g.rng.integers(0, 2, (x.rank, 2)))
    axis = g.between(-x.rank, x.rank - 1)
    if form == "concatenate":
        return g.op("CONCATENATION", x, apply_unary(g, x), axis=axis)
    return g.op("MEAN", x, [axis], keepDims=True)


def channels_first_model(g):
    """Each convolution stands between its own two transpositions."""
    x = pick(g, [4])
    for _ in range(g.between(1, 2)):
        source = x
        x = g.op("TRANSPOSE", _channels_last_step(g, g.op("TRANSPOSE", x, _TO_NHWC)), _TO_NCHW)
        if x.dims == source.dims:
            x = g.op("ADD", x, source, **activation(g))
        if g.chance(0.6):
            x = _layout_free_step(g, x)


def transposed_and_back(g):
    x = pick(g, range(2, 6))
    order = g.one_of(_TO_NHWC, _TO_NCHW) if x.rank == 4 else g.shuffled(range(x.rank))
    y = g.op("TRANSPOSE", x, order)
    for _ in range(g.between(0, 2)):
        y = _layout_free_step(g, y)
    if g.chance(0.2):
        y = apply_binary(g, y, g.op("TRANSPOSE", apply_unary(g, x), order))
    g.op("TRANSPOSE", y, np.argsort(order) if g.chance(0.8) else g.shuffled(range(x.rank)))


def _missed_margins(g, margins):
    form = g.one_of("mirrored", "wider", "channels", "batch")
    if form == "mirrored":
        return [pair[::-1] for pair in margins]
    axis = {"wider": g.between(1, 2), "channels": 3, "batch": 0}[form]
    return replaced(margins, axis, (margins[axis][0] + 1, margins[axis][1]))


def padded_window(g):
    """Explicit padding, mostly the one that SAME would add at the stored size."""
    x, pools = pick(g, [4]), g.chance(0.35)
    kernel, options = weighted.window(g, x, dilates=not pools, padding=SAME)
    margins = [(0, 0)] * 4
    for axis, name, size in zip((1, 2), "HW", kernel, strict=True):
        extent = (size - 1) * options.get(f"dilation{name}Factor", 1) + 1
        margins[axis] = same_padding(x.shape()[axis], extent, options[f"stride{name}"])
    if g.chance(0.3):
        margins = _missed_margins(g, margins)
    if g.chance(0.8):
        x = g.op("PAD", x, margins)
    else:
        x = g.op("PADV2", x, margins, g.one_of(0.0, scale_of(x), -16 * scale_of(x)))
    options["padding"] = VALID if g.chance(0.9) else SAME
    (weighted.apply_pool if pools else weighted.apply_convolution)(g, x, kernel, options)


def _channel_shape(g, x):
    """The shape of one value per channel or one for all, or of something close."""
    sizes = [1 if is_dynamic(dim) else dim for dim in x.dims]
    if g.chance(0.8):
        return g.one_of(sizes[-1:], sizes[-1:], [1] * (x.rank - 1) + sizes[-1:], [], [1])
    return g.one_of([*sizes[-2:-1], 1], sizes[-2:], [1] * x.rank + sizes[-1:])


def _apply_per_channel(g, x):
    kind = g.one_of("MUL", "MUL", "ADD", "ADD", "SUB", "DIV")
    scale = 1.0 if kind in ("MUL", "DIV") else scale_of(x)
    constant = constant_expression(g, _channel_shape(g, x), scale, positive=kind == "DIV")
    operands = [x, constant] if kind == "DIV" else g.shuffled([x, constant])
    return g.op(kind, *operands, **activation(g, 0.25))


def scaled_layer(g):
    x = _layer(g, activated=0.25)
    for _ in range(g.between(1, 3)):
        x = _apply_per_channel(g, x)


def shared_weights(g):
    """Two layers have the same weights, and only one is scaled."""
    first = _layer(g, activated=0)
    node = g.nodes[-1]
    second = g.op(node.kind, *node.inputs, **node.options | activation(g))
    apply_binary(g, _apply_per_channel(g, first), second)


def separate_activation(g):
    if g.chance(0.6):
        x = _layer(g, activated=0.2)
    else:
        x = pick(g)
        x = g.op(g.one_of("ADD", "ADD", "SUB", "MUL"), x, partner(g, x), **activation(g, 0.2))
    for _ in range(g.one_of(1, 1, 1, 2)):
        x = g.op(g.one_of("RELU", "RELU6", *CLAMPS, "TANH"), x)


def _blocks(g, x, kernel):
    """Block sizes, paddings and crops with which a plain convolution acts as a dilated one."""
    same, rows = g.chance(0.7), []
    for axis, size in enumerate(kernel, 1):
        rate = 1 if is_dynamic(x.dims[axis]) else g.one_of(2, 2, 3)
        before, after = same_padding(1, (size - 1) * rate + 1, 1) if same else (0, 0)
        if g.chance(0.1):
            before += 1
        extra = -(x.shape()[axis] + before + after) % rate
        rows.append((rate, (before, after + extra), (g.chance(0.05), extra)))
    return [np.array(column, int) for column in zip(*rows, strict=True)]


def _undilated_options(g):
    options = _UNIT_STEPS | {"padding": VALID} | activation(g, 0.2)
    if g.chance(0.15):
        options |= g.one_of({"padding": SAME}, {"strideW": 2}, {"dilationWFactor": 2})
    return options


def dilated_by_blocks(g):
    x, kernel = pick(g, [4]), [g.between(2, 3), g.between(1, 3)]
    block, paddings, crops = _blocks(g, x, kernel)
    x = g.op("SPACE_TO_BATCH_ND", x, block, paddings)
    x = weighted.apply_convolution(g, x, kernel, _undilated_options(g))
    x = g.op("BATCH_TO_SPACE_ND", x, block[::-1] if g.chance(0.1) else block, crops)
    if g.chance(0.5):
        g.op("ADD", x, random_constant(g, x.dims[-1:], scale=scale_of(x)), **activation(g))


def dilated_by_blocks_in_one_dimension(g):
    x, size, unit_axis = pick(g, [3]), g.between(2, 3), g.one_of(1, 1, 2)
    block, paddings, crops = _blocks(g, x, [size])
    x = g.op("SPACE_TO_BATCH_ND", x, block, paddings)
    if g.chance(0.7):
        x = g.op("EXPAND_DIMS", x, unit_axis - 4)
    else:
        x = reshape(g, x, [-1, *replaced([static_size(x, 1)] * 2, unit_axis - 1, 1), x.shape()[2]])
    kernel = replaced([size, size], unit_axis - 1, 1)
    x = weighted.apply_convolution(g, x, kernel, _undilated_options(g))
    if g.chance(0.7):
        x = reshape(g, x, [-1, static_size(x, 3 - unit_axis), x.dims[3]])
    else:
        x = g.op("SQUEEZE", x, squeezeDims=[unit_axis - 4])
    g.op("BATCH_TO_SPACE_ND", x, block, crops)


RECIPES = {
    channels_first_model: 8,
    transposed_and_back: 4,
    padded_window: 8,
    scaled_layer: 9,
    shared_weights: 2,
    separate_activation: 6,
    dilated_by_blocks: 5,
    dilated_by_blocks_in_one_dimension: 6,
}
