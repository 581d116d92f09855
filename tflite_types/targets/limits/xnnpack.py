"""Where LiteRT's default delegate, XNNPACK, takes an operator on and then fails or miscomputes."""

from __future__ import annotations

import math
from collections.abc import Iterator

from tflite_types.advice import FIX, FLOAT_WEIGHTS
from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import named
from tflite_types.ops import operands
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.activation import SOFTMAX
from tflite_types.ops.families.conversion import DENSIFY, DEQUANTIZE
from tflite_types.ops.families.convolution import CONV_2D, DEPTHWISE_CONV_2D
from tflite_types.ops.families.dense import BATCH_MATMUL, FULLY_CONNECTED
from tflite_types.ops.families.indexing import SLICE, STRIDED_SLICE
from tflite_types.ops.families.movement import CONCATENATION, SPLIT
from tflite_types.ops.families.reduction import MEAN, REDUCE_MAX, REDUCE_MIN, SUM
from tflite_types.ops.families.spatial import AVERAGE_POOL_2D, MAX_POOL_2D
from tflite_types.targets.accelerators.xnnpack import DELEGATE
from tflite_types.targets.accelerators.xnnpack.constraints import MOST_AXES
from tflite_types.targets.accelerators.xnnpack.unpacking import is_unpacked, unpacks
from tflite_types.targets.base.reading import (
    cuts,
    depth_multiplier_of_shapes,
    integers_of,
    shape_of,
    unless_resized,
)
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault, Outcome
from tflite_types.targets.limits.common_scales import output_scale
from tflite_types.targets.limits.rank_tables import RankTable, at_least, at_most, rank_faults

LIMITS, SCALE_LIMITS = Limits(), Limits()

_XNNPACK = "LiteRT's default delegate, XNNPACK,"
_LONGEST_INT8_ROW = 8192

RANKS: RankTable = {
    CONCATENATION: {"values": at_most(MOST_AXES)},
    FULLY_CONNECTED: {"input": at_most(MOST_AXES)},
    MEAN: {"input": at_most(MOST_AXES)},
    REDUCE_MAX: {"input": at_most(MOST_AXES)},
    REDUCE_MIN: {"input": at_most(MOST_AXES)},
    SLICE: {"input": at_least(1)},
    SOFTMAX: {"input": at_most(MOST_AXES)},
    SPLIT: {"value": at_most(MOST_AXES)},
    STRIDED_SLICE: {"input": at_least(1)},
    SUM: {"input": at_most(MOST_AXES)},
}
"""It declines other operators whose ranks it cannot handle."""


@LIMITS.on(*RANKS)
def ranks(op: Operator, site: Site) -> Iterator[Fault]:
    """Float and 8-bit operands have the ranks that XNNPACK takes, unless it declines the node."""
    for fault in rank_faults(op, site, RANKS, _XNNPACK):
        if DELEGATE.takes(op, site):
            yield fault


@LIMITS.on(AVERAGE_POOL_2D, MAX_POOL_2D)
def no_empty_images(op: Operator, site: Site) -> Iterator[Fault]:
    """The input has no axis of size 0, where XNNPACK computes the operator."""
    shape = shape_of(op.input(0), site)
    if shape and 0 in shape and DELEGATE.takes(op, site):
        message = f"its input has the shape {list(shape)}; {_XNNPACK} fails on an empty one"
        outcome = unless_resized(op.input(0), site, Outcome.FAILS)
        yield Fault("operand-shape", message, outcome, variant="empty")


@LIMITS.on(BATCH_MATMUL)
def no_empty_matrices(op: Operator, site: Site) -> Iterator[Fault]:
    """Float matrices have at least one row and one column."""
    shape = shape_of(op.input(0), site)
    if shape and 0 in shape[-2:] and operands.gives_float32(op):
        message = f"its input has the shape {list(shape)}; {_XNNPACK} fails on empty matrices"
        outcome = unless_resized(op.input(0), site, Outcome.FAILS)
        yield Fault("operand-shape", message, outcome, variant="empty")


@LIMITS.on(DEPTHWISE_CONV_2D)
def no_plausible_wrong_multiplier(op: Operator, site: Site) -> Iterator[Fault]:
    """A `depth_multiplier` that divides the number of output channels matches the shapes."""
    stated, actual = op.option("depth_multiplier", 0), depth_multiplier_of_shapes(op, site)
    weights = shape_of(op.input(1), site)
    if actual in (None, stated) or stated < 1 or not weights:
        return
    if weights[-1] % stated == 0 and DELEGATE.takes(op, site):
        message = (
            f"its option depth_multiplier is {stated}, but its shapes say {actual}; "
            f"{_XNNPACK} fails on that"
        )
        yield Fault("option", message, variant="depth_multiplier")


@LIMITS.on(STRIDED_SLICE)
def no_end_at_zero(op: Operator, site: Site) -> Iterator[Fault]:
    """No slice ends at 0, which XNNPACK takes for the end of the axis."""
    ends_at_zero = any(
        cut.end == 0 and not (op.option("offset") and cut.begin) for cut in cuts(op, site)
    )
    if ends_at_zero and DELEGATE.takes(op, site):
        message = f"a slice ends at 0 and is empty, but {_XNNPACK} runs it to the end of its axis"
        yield Fault("operand-shape", message, Outcome.WRONG, variant="end")


@LIMITS.on(MEAN, SUM)
def short_int8_rows(op: Operator, site: Site) -> Iterator[Fault]:
    """An int8 sum runs over at most 8,192 adjacent elements, or XNNPACK's AVX2 kernel overflows."""
    data, shape = op.input(0), shape_of(op.input(0), site)
    if not (data and shape and data.type == TensorType.INT8 and DELEGATE.takes(op, site)):
        return
    axes, adjacent = {axis % len(shape) for axis in integers_of(op.input(1), site)}, 1
    for axis in reversed(range(len(shape))):
        if axis not in axes and shape[axis] > 1:
            break
        adjacent *= shape[axis]
    if adjacent > _LONGEST_INT8_ROW:
        message = (
            f"it sums {adjacent:,} adjacent int8 elements; past {_LONGEST_INT8_ROW:,}, "
            f"{_XNNPACK} overflows on processors that have AVX2 but no VNNI"
        )
        yield Fault("overflow", message, Outcome.WRONG)


@LIMITS.on(CONV_2D, FULLY_CONNECTED)
def plain_bias_if_hybrid(op: Operator, site: Site) -> Iterator[Fault]:
    """XNNPACK takes a hybrid operator on, and then fails if its bias comes from DEQUANTIZE."""
    bias = op.input(operands.BIAS)
    if bias is None or bias.constant or not operands.is_hybrid(op):
        return
    if bias in site.decoded and site.decoded[bias].route == (DEQUANTIZE,):
        message = (
            f"{op.name} is hybrid (dynamic-range) and its bias has to be decoded; "
            f"{_XNNPACK} fails on that"
        )
        yield Fault("hybrid", message, Outcome.FAILS, FLOAT_WEIGHTS, "bias")


@LIMITS.on(FULLY_CONNECTED)
def stored_rank_if_hybrid(op: Operator, site: Site) -> Iterator[Fault]:
    """The input of a hybrid layer has a stored shape, from which XNNPACK plans its quantization."""
    data = op.operands()[0]
    if not data.shape and operands.is_hybrid(op) and DELEGATE.takes(op, site):
        message = f"{named(data)} has no stored shape; {_XNNPACK} fails on that in a hybrid layer"
        inferred = site.inference.at_stored_size.shape(data)
        yield Fault("stale-shape", message, remedy=FIX if inferred else FLOAT_WEIGHTS)


@LIMITS.on(DEQUANTIZE, DENSIFY)
def decoded_constant_is_no_output(op: Operator, site: Site) -> Iterator[Fault]:
    """XNNPACK decodes constants into memory of its own, and never fills in the tensor."""
    source, result = op.operands()[0], op.outputs[0]
    # A result without a stored shape is unpacked too, though it is not among `site.decoded`.
    directly = source.constant and unpacks((op_def(op),), source.type)
    if result not in site.outputs or not (directly or is_unpacked(result, site)):
        return
    if all(DELEGATE.takes(reader, site) for reader in site.graph.consumers(result)):
        message = (
            f"{op.name} of a constant writes the output {named(result)}; "
            f"{_XNNPACK} fails on that or leaves the output unset"
        )
        yield Fault("decoded-output", message, Outcome.WRONG, FIX)


@SCALE_LIMITS.on(CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED)
def small_multiplier(op: Operator, site: Site) -> Iterator[Fault]:
    """In 8 bits, input scale times weight scale is at most 256 times the output scale."""
    data = op.operands()[0]
    if data.quantized and data.type == op.outputs[0].type != TensorType.INT16:
        yield from output_scale(op, site.target, lambda _, scales: math.prod(scales) / 256)
