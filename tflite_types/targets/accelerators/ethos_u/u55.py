"""What the Ethos-U55 and U65 need, beyond what every NPU does."""

from __future__ import annotations

import math
from itertools import combinations

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.convolution import CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV
from tflite_types.ops.families.dense import BATCH_MATMUL, FULLY_CONNECTED
from tflite_types.ops.families.movement import REVERSE_V2, TRANSPOSE
from tflite_types.ops.families.reduction import ARG_MAX
from tflite_types.ops.families.spatial import (
    AVERAGE_POOL_2D,
    MAX_POOL_2D,
    RESIZE_BILINEAR,
    RESIZE_NEAREST_NEIGHBOR,
)
from tflite_types.targets.accelerators.ethos_u import constraints, repertoire
from tflite_types.targets.accelerators.ethos_u.constraints import pads, strides, window
from tflite_types.targets.accelerators.ethos_u.reading import data_inputs, image, integers, shape
from tflite_types.targets.base.accelerator import Constraints
from tflite_types.targets.base.site import Site

U55 = Constraints(constraints.COMMON)

_MOST_STRIDE = 3
_MOST_SIZE = 2**16


@U55.on(*repertoire.LAYERS)
def sums_of_40_bits(op: Operator, site: Site) -> str | None:
    """The weights of one output add up to at most 8,323,072, and the bias has at most 40 bits."""
    too_heavy = constraints.weight_sum_obstacle(op, constraints.MOST_WEIGHT_SUM)
    return too_heavy or constraints.bias_obstacle(op, 40)


@U55.on(*(definition for definition, taken in repertoire.U55.items() if TensorType.INT32 in taken))
def centred_int32(op: Operator, site: Site) -> str | None:
    """int32 data has no zero point."""
    for tensor in data_inputs(op) + op.outputs:
        if tensor.type == TensorType.INT32 and tensor.quantization and tensor.quantization.first[1]:
            return "its int32 data needs a zero point of 0"
    return None


@U55.on(CONV_2D, AVERAGE_POOL_2D, MAX_POOL_2D)
def long_strides_unpadded(op: Operator, site: Site) -> str | None:
    """A stride above 3 goes with neither padding nor dilation."""
    steps = zip(strides(op), image(op.outputs[0], site)[1:3], strict=True)
    if all(stride <= _MOST_STRIDE or size == 1 for stride, size in steps):
        return None
    if max(op.option("dilation_h_factor", 1), op.option("dilation_w_factor", 1)) > 1:
        return "a stride above 3 does not go with dilation"
    return "a stride above 3 needs VALID padding; pad beforehand" if pads(op, site) else None


@U55.on(DEPTHWISE_CONV_2D)
def short_strides(op: Operator, site: Site) -> str | None:
    """Strides of at most 3."""
    return "its stride may be 3 at most" if max(strides(op)) > _MOST_STRIDE else None


@U55.on(TRANSPOSE_CONV)
def doubling_at_most(op: Operator, site: Site) -> str | None:
    """Strides of 1 by 1 or 2 by 2, or of 2 along a single row or column."""
    extents = zip(image(op.input(2), site)[1:3], window(op, site), strict=True)
    steps = list(zip(strides(op), extents, strict=True))
    doubles = all(stride == 2 or (stride, extent) == (1, (1, 1)) for stride, extent in steps)
    if doubles or strides(op) == (1, 1):
        return None
    return "its strides have to be 1 by 1 or 2 by 2"


@U55.on(BATCH_MATMUL, FULLY_CONNECTED)
def int8_products(op: Operator, site: Site) -> str | None:
    """A product that is not with the constant weights of FULLY_CONNECTED is of int8.

    It has at most 65,536 terms in a sum, and as many columns.
    """
    data, other = op.input(0), op.input(1)
    if not (data and other) or (op_def(op) is FULLY_CONNECTED and other.constant):
        return None
    if data.type not in (TensorType.INT8, TensorType.FLOAT32):
        return "a product of two activations has to be int8"
    terms = image(data, site)[-2 if op.option("adj_x") else -1]
    if max(terms, image(op.outputs[0], site)[-1]) > _MOST_SIZE:
        return "its matrices have over 65,536 columns"
    return None


@U55.on(ARG_MAX)
def few_classes(op: Operator, site: Site) -> str | None:
    """Along the last axis, which has at most 127 elements."""
    sizes = shape(op.input(0), site)
    if integers(op.input(1))[:1] not in ([-1], [len(sizes) - 1]):
        return "it has to search along the last axis"
    return "it may choose among 127 elements at most" if sizes[-1] > 127 else None


@U55.on(REVERSE_V2)
def nothing_reversed(op: Operator, site: Site) -> str | None:
    """No axis is reversed."""
    return (
        "of the Ethos-U NPUs, only the U85 can reverse an axis" if op.operands()[1].size else None
    )


@U55.on(TRANSPOSE)
def transposable(op: Operator, site: Site) -> str | None:
    """All axes but any two have at most 65,536 elements together.

    int32 data has at most four axes, and swaps the last but one with a neighbour.
    """
    sizes, order = shape(op.input(0), site), integers(op.input(1))
    moved = [axis - len(order) for place, axis in enumerate(order) if place != axis]
    if op.outputs[0].type == TensorType.INT32:
        swaps = not moved or moved == [-1, -2] or (moved == [-2, -3] and math.prod(sizes[:-3]) == 1)
        if len(sizes) > 4 or not swaps:
            return "in int32 it can only swap the last axis but one with a neighbour"
    elif moved:
        one_image = math.prod(sizes[:-3]) == 1 and min(moved) >= -3
        parts = combinations(sizes, 1 if one_image else len(sizes) - 2)
        if max(map(math.prod, parts)) > _MOST_SIZE:
            return "all its axes but any two may have 65,536 elements together at most"
    return None


@U55.on(RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR)
def enlarges_by_2_4_or_8(op: Operator, site: Site) -> str | None:
    """Both sides grow 2, 4 or 8 times; bilinear with half-pixel centres, only 2 times."""
    before, after = (image(tensor, site)[1:3] for tensor in (op.input(0), op.outputs[0]))
    halves = op_def(op) is RESIZE_BILINEAR and op.option("half_pixel_centers")
    if before == (1, 1) or (before == after and not halves):
        return None
    ends = bool(op.option("align_corners"))
    sides = [(old, new) for old, new in zip(before, after, strict=True) if halves or old * new > 1]
    for factor in (2,) if halves else (2, 4, 8):
        if all(new - ends == factor * (old - ends) for old, new in sides):
            return None
    if halves:
        return "with half-pixel centres it has to double both height and width"
    return "it has to enlarge height and width alike, 2, 4 or 8 times"
