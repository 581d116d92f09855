"""The operand counts, ranks and strides that every runtime's kernels insist on.

`COMMON_LIMITS` also takes in their limits on options and indices.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cache

from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import named
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, all_definitions, op_def
from tflite_types.ops.families.activation import L2_NORMALIZATION, LOG_SOFTMAX, PRELU, SOFTMAX
from tflite_types.ops.families.arithmetic import ADD_N, BINARY_ARITHMETIC
from tflite_types.ops.families.comparison import COMPARISONS, LOGICAL_AND, LOGICAL_OR, SELECT_V2
from tflite_types.ops.families.control import IF
from tflite_types.ops.families.convolution import (
    CONV_2D,
    CONV_3D,
    CONV_3D_TRANSPOSE,
    CONVOLUTIONS,
    DEPTHWISE_CONV_2D,
    TRANSPOSE_CONV,
)
from tflite_types.ops.families.creation import BROADCAST_ARGS, FILL
from tflite_types.ops.families.dense import BATCH_MATMUL, EMBEDDING_LOOKUP
from tflite_types.ops.families.indexing import DYNAMIC_UPDATE_SLICE
from tflite_types.ops.families.movement import (
    BROADCAST_TO,
    CONCATENATION,
    EXPAND_DIMS,
    MIRROR_PAD,
    PAD,
    PADV2,
    REVERSE_V2,
    SQUEEZE,
    TRANSPOSE,
)
from tflite_types.ops.families.recurrent import UNIDIRECTIONAL_SEQUENCE_LSTM
from tflite_types.ops.families.reduction import ARG_MAX, ARG_MIN, CUMSUM
from tflite_types.ops.families.spatial import (
    BATCH_TO_SPACE_ND,
    DEPTH_TO_SPACE,
    POOLS,
    RESIZE_BILINEAR,
    RESIZE_NEAREST_NEIGHBOR,
    SPACE_TO_BATCH_ND,
    SPACE_TO_DEPTH,
)
from tflite_types.ops.forms import Form
from tflite_types.targets.base.reading import input_shapes, operand_named, shape_of
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault
from tflite_types.targets.limits import common_indices, common_options
from tflite_types.targets.limits.rank_tables import (
    Ranks,
    RankTable,
    at_least,
    at_most,
    exactly,
    rank_faults,
)

COMMON_LIMITS = Limits(common_options.LIMITS, common_indices.LIMITS)

RANKS: RankTable = {
    **{pool: {"input": exactly(4)} for pool in POOLS},
    BATCH_MATMUL: {"x": Ranks(2, 5), "y": Ranks(2, 5)},
    BATCH_TO_SPACE_ND: {"input": Ranks(3, 4)},
    BROADCAST_ARGS: {"s0": exactly(1), "s1": exactly(1)},
    BROADCAST_TO: {"shape": exactly(1)},
    CONCATENATION: {"values": at_least(1)},
    CONV_2D: {"input": exactly(4), "filter": exactly(4)},
    CUMSUM: {"input": at_least(1)},
    DEPTHWISE_CONV_2D: {"input": exactly(4), "filter": exactly(4)},
    DEPTH_TO_SPACE: {"input": exactly(4)},
    DYNAMIC_UPDATE_SLICE: {"start_indices": exactly(1)},
    EMBEDDING_LOOKUP: {"lookup": exactly(1), "value": at_least(2)},
    FILL: {"dims": exactly(1), "input": exactly(0)},
    L2_NORMALIZATION: {"input": at_least(1)},
    LOG_SOFTMAX: {"input": at_least(1)},
    MIRROR_PAD: {"pad": exactly(2)},
    PAD: {"input": at_most(5)},
    PADV2: {"input": at_most(5)},
    RESIZE_BILINEAR: {"input": exactly(4), "size": exactly(1)},
    RESIZE_NEAREST_NEIGHBOR: {"input": exactly(4), "size": exactly(1)},
    REVERSE_V2: {"input": at_least(1), "axis": exactly(1)},
    SOFTMAX: {"input": at_least(1)},
    SPACE_TO_BATCH_ND: {"input": Ranks(3, 4)},
    SPACE_TO_DEPTH: {"input": exactly(4)},
    SQUEEZE: {"input": at_most(8)},
    TRANSPOSE: {"perm": exactly(1)},
    TRANSPOSE_CONV: {"weights": exactly(4), "input": exactly(4)},
    UNIDIRECTIONAL_SEQUENCE_LSTM: {"input": exactly(3)},
}

BROADCASTING = (*BINARY_ARITHMETIC, *COMPARISONS, LOGICAL_AND, LOGICAL_OR, PRELU, SELECT_V2)
"""The operators that broadcast their inputs on every runtime."""

SINGLE_VALUES = {
    ARG_MAX: "dim",
    ARG_MIN: "dim",
    CUMSUM: "axis",
    EXPAND_DIMS: "dim",
    IF: "cond",
    PADV2: "constant_values",
}
"""The operands that have exactly one element, at whatever rank."""


@cache
def count_faults(form: Form) -> Sequence[Fault]:
    """An operator has every operand that it needs, and no more than it takes."""
    definition, faults = form.definition, []
    for side, given, known in (
        ("inputs", form.inputs, definition.inputs),
        ("outputs", form.outputs, definition.outputs),
    ):
        if len(given) > len(known) > 0 and not known[-1].variadic:
            message = f"it has {len(given)} {side}, but {definition} takes at most {len(known)}"
            faults.append(Fault("operand-count", message, variant=side))
    if form.missing_operand:
        faults.append(Fault("operand-count", f"it lacks its operand {form.missing_operand!r}"))
    return faults


@COMMON_LIMITS.on(*RANKS)
def ranks(op: Operator, site: Site) -> Iterator[Fault]:
    """Operands have the ranks that the kernel was written for."""
    return rank_faults(op, site, RANKS)


@COMMON_LIMITS.on(*SINGLE_VALUES)
def single_values(op: Operator, site: Site) -> Iterator[Fault]:
    """An axis, a condition or a padding value is a single element."""
    name = SINGLE_VALUES[op_def(op)]
    shape = shape_of(operand_named(op, name), site)
    if shape is not None and math.prod(shape) != 1:
        message = f"its operand {name!r} has the shape {list(shape)}, but must be one element"
        yield Fault("operand-shape", message, variant="single")


@COMMON_LIMITS.on(ADD_N)
def several_equal_addends(op: Operator, site: Site) -> Iterator[Fault]:
    """There are at least two inputs, and they are not broadcast."""
    if len(op.inputs) < 2:
        yield Fault("operand-count", "it has 1 input, but ADD_N takes at least 2")
    yield from equal_shapes(op, site)


def equal_shapes(op: Operator, site: Site) -> Iterator[Fault]:
    """Inputs have the same shape: the kernel does not broadcast."""
    shapes = list(dict.fromkeys(input_shapes(op, site)))
    if len(shapes) > 1:
        message = (
            f"its inputs have the shapes {list(shapes[0])} and {list(shapes[1])}, "
            f"but {op.name} does not broadcast"
        )
        yield Fault("operand-shape", message, variant="broadcast")


@COMMON_LIMITS.on(*(definition for definition in all_definitions() if definition.recurrent))
def variable_states(op: Operator, site: Site) -> Iterator[Fault]:
    """The state of a recurrent operator is a variable tensor."""
    for state in operands.inputs(op, Role.STATE):
        if not state.is_variable:
            message = f"{named(state)} holds its state, but is not marked as a variable"
            yield Fault("dynamic-operand", message, variant="state")


@COMMON_LIMITS.on(*POOLS, *CONVOLUTIONS)
def positive_strides(op: Operator, site: Site) -> Iterator[Fault]:
    """Strides are at least 1."""
    strides = [op.option("stride_h", 0), op.option("stride_w", 0)]
    if op_def(op) in (CONV_3D, CONV_3D_TRANSPOSE):
        strides.insert(0, op.option("stride_d", 0))
    if min(strides) < 1:
        message = f"its strides are {' x '.join(map(str, strides))}, but must be at least 1"
        yield Fault("operand-shape", message, site.target.invalid_outcome, variant="strides")
