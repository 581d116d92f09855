"""The options that LiteRT's own kernels refuse."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise

from tflite_types.dtypes.table import TensorType
from tflite_types.format._generated import tflite as fb
from tflite_types.graph.operator import Operator
from tflite_types.ops import operands
from tflite_types.ops.definition import defined, op_def
from tflite_types.ops.families.comparison import BUCKETIZE
from tflite_types.ops.families.control import HASHTABLE
from tflite_types.ops.families.conversion import FAKE_QUANT
from tflite_types.ops.families.convolution import (
    CONV_2D,
    CONV_3D,
    DEPTHWISE_CONV_2D,
    TRANSPOSE_CONV,
)
from tflite_types.ops.families.creation import ONE_HOT, SHAPE
from tflite_types.ops.families.dense import FULLY_CONNECTED
from tflite_types.ops.families.indexing import REVERSE_SEQUENCE
from tflite_types.ops.families.movement import RESHAPE, SPLIT, SPLIT_V
from tflite_types.ops.families.reduction import ARG_MAX, ARG_MIN, UNIQUE
from tflite_types.ops.families.spatial import POOLS
from tflite_types.targets.base.reading import shape_of
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault, Outcome
from tflite_types.targets.limits.common_options import DILATIONS, miscount

LIMITS = Limits()

_LARGEST_STEP = 2**15 - 1


@LIMITS.on(
    ARG_MAX,
    ARG_MIN,
    HASHTABLE,
    SHAPE,
    UNIQUE,
    defined("STABLEHLO_GATHER"),
    defined("STABLEHLO_PAD"),
)
def options_table(op: Operator, site: Site) -> Iterator[Fault]:
    """The operator has its options table."""
    if type(op.options) is not op_def(op).options:
        yield Fault("option", f"it has no options table, which {site.target.title} needs here")


@LIMITS.on(FULLY_CONNECTED)
def int2_under_a_quant_spec(op: Operator, site: Site) -> Iterator[Fault]:
    """With a `quant_spec`, the data is float32 and the weights are int2."""
    types = [tensor.type for tensor in op.operands()[:2]]
    if op.option("quant_spec") and types != [TensorType.FLOAT32, TensorType.INT2]:
        yield Fault("option", "its quant_spec needs float32 data and int2 weights")


@LIMITS.on(FULLY_CONNECTED)
def options_table_in_int16(op: Operator, site: Site) -> Iterator[Fault]:
    """From int16 to int16, the operator has its options table."""
    if op.options is None:
        if all(tensor.type == TensorType.INT16 for tensor in operands.data_operands(op)):
            yield from options_table(op, site)


@LIMITS.on(CONV_2D, CONV_3D, DEPTHWISE_CONV_2D, *POOLS)
def known_padding(op: Operator, site: Site) -> Iterator[Fault]:
    """`padding` is SAME or VALID."""
    padding = op.option("padding", fb.Padding.SAME)
    if padding not in (fb.Padding.SAME, fb.Padding.VALID):
        message = f"its option padding is {padding}, which is neither SAME nor VALID"
        yield Fault("option", message, variant="padding")


@LIMITS.on(CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV)
def steps_of_16_bits(op: Operator, site: Site) -> Iterator[Fault]:
    """Strides and dilation factors are at most 32,767."""
    for name in ("stride_h", "stride_w", *DILATIONS):
        if (value := op.option(name, 1)) > _LARGEST_STEP:
            message = f"its option {name} is {value:,}, but can be at most {_LARGEST_STEP:,}"
            yield Fault("option", message, variant=name)


@LIMITS.on(SPLIT, SPLIT_V)
def counted_pieces(op: Operator, site: Site) -> Iterator[Fault]:
    """`num_splits` is the number of outputs."""
    return miscount(op, "num_splits", "outputs", Outcome.FAILS)


@LIMITS.on(RESHAPE)
def stated_shape(op: Operator, site: Site) -> Iterator[Fault]:
    """The new shape is a second input of rank 1, or the option `new_shape`."""
    operand, source = op.input(1), shape_of(op.input(0), site)
    if operand is None and len(op.inputs) > 1:
        yield Fault("operand-count", "it lists its operand 'shape' as -1, instead of not at all")
        return
    if operand and ((stated := site.shape(operand)) is None or len(stated) == 1):
        return
    if source and math.prod(source) != 1 and not op.option("new_shape"):
        message = (
            "it has neither a shape operand of rank 1 nor the option new_shape, "
            f"and {site.target.title} does not read the output's shape"
        )
        yield Fault("option", message, variant="new_shape")


@LIMITS.on(ONE_HOT)
def last_or_positive_axis(op: Operator, site: Site) -> Iterator[Fault]:
    """The only negative `axis` is -1."""
    if (axis := op.option("axis", 0)) < -1:
        yield Fault("option", f"its option axis is {axis}, but must be at least -1")


@LIMITS.on(REVERSE_SEQUENCE)
def two_positive_axes(op: Operator, site: Site) -> Iterator[Fault]:
    """`seq_dim` and `batch_dim` differ, and are not negative."""
    sequence, batch = op.option("seq_dim", 0), op.option("batch_dim", 0)
    if sequence == batch or min(sequence, batch) < 0:
        message = (
            f"its options seq_dim and batch_dim are {sequence} and {batch}, "
            "but must differ and be at least 0"
        )
        yield Fault("option", message)


@LIMITS.on(BUCKETIZE)
def sorted_boundaries(op: Operator, site: Site) -> Iterator[Fault]:
    """`boundaries` are in ascending order."""
    for before, after in pairwise(op.option("boundaries", ())):
        if after < before:
            message = f"its boundary {after:g} follows {before:g}, but they must ascend"
            yield Fault("option", message)


@LIMITS.on(FAKE_QUANT)
def full_range(op: Operator, site: Site) -> Iterator[Fault]:
    """`narrow_range` is not set."""
    if op.option("narrow_range"):
        yield Fault(
            "option", f"its option narrow_range is set; {site.target.effect(Outcome.FAILS)}"
        )
