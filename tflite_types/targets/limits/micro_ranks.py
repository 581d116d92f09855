"""The ranks, sizes and operand counts that TFLite Micro's kernels take."""

from __future__ import annotations

from collections.abc import Iterator

from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import named
from tflite_types.ops import operands
from tflite_types.ops.definition import all_definitions
from tflite_types.ops.families.activation import L2_NORMALIZATION, PRELU
from tflite_types.ops.families.creation import FILL
from tflite_types.ops.families.dense import FULLY_CONNECTED
from tflite_types.ops.families.indexing import DYNAMIC_UPDATE_SLICE, GATHER_ND, SLICE, STRIDED_SLICE
from tflite_types.ops.families.movement import (
    BROADCAST_TO,
    CONCATENATION,
    EXPAND_DIMS,
    PAD,
    PADV2,
    REVERSE_V2,
    TRANSPOSE,
)
from tflite_types.ops.families.recurrent import SVDF, UNIDIRECTIONAL_SEQUENCE_LSTM
from tflite_types.ops.families.reduction import MEAN
from tflite_types.targets.base.reading import input_shapes, shape_of
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault, Outcome
from tflite_types.targets.limits.common_operands import BROADCASTING
from tflite_types.targets.limits.rank_tables import (
    Ranks,
    RankTable,
    at_least,
    at_most,
    exactly,
    rank_faults,
)

LIMITS = Limits()

RANKS: RankTable = {
    BROADCAST_TO: {"output": Ranks(1, 5)},
    CONCATENATION: {"values": at_most(6)},
    DYNAMIC_UPDATE_SLICE: {"operand": Ranks(1, 6)},
    EXPAND_DIMS: {"dim": at_most(1)},
    FILL: {"output": at_least(1)},
    L2_NORMALIZATION: {"input": at_most(4)},
    PAD: {"input": at_least(1)},
    PADV2: {"input": at_least(1)},
    REVERSE_V2: {"input": at_most(6)},
    SLICE: {"input": at_most(5)},
    STRIDED_SLICE: {"input": Ranks(1, 4)},
    SVDF: {"input": exactly(2)},
    TRANSPOSE: {"input": Ranks(1, 5)},
    UNIDIRECTIONAL_SEQUENCE_LSTM: {
        "recurrent_to_output_weights": exactly(2),
        "input_activation_state": exactly(2),
    },
}

FLOAT_RANKS: RankTable = {PRELU: {"input": at_most(4), "alpha": at_most(4)}}

_SHAPE_CAPACITY = 6
_MOST_JOINED = 10
_LONGEST_COORDINATE = 5


@LIMITS.on(*RANKS)
def ranks(op: Operator, site: Site) -> Iterator[Fault]:
    """Operands have the ranks that TFLite Micro's kernel was written for."""
    return rank_faults(op, site, RANKS, f"TFLite Micro's {op.name}")


@LIMITS.on(*FLOAT_RANKS)
def float_ranks(op: Operator, site: Site) -> Iterator[Fault]:
    """In float32, operands have at most rank 4."""
    if operands.gives_float32(op):
        yield from rank_faults(op, site, FLOAT_RANKS, f"TFLite Micro's float {op.name}")


@LIMITS.on(*BROADCASTING, EXPAND_DIMS, FULLY_CONNECTED)
def shapes_of_six_axes(op: Operator, site: Site) -> Iterator[Fault]:
    """Inputs have at most rank 6. Rank 7 overruns an array unnoticed, and more goes wrong."""
    rank = max(map(len, input_shapes(op, site)), default=0)
    if rank > _SHAPE_CAPACITY:
        outcome = Outcome.RUNS if rank == _SHAPE_CAPACITY + 1 else Outcome.WRONG
        message = (
            f"it has an input of rank {rank}, which overruns "
            f"the {_SHAPE_CAPACITY} axes that {site.target.title} has room for"
        )
        yield Fault("operand-shape", message, outcome, variant="capacity")


@LIMITS.on(*all_definitions())
def no_empty_outputs(op: Operator, site: Site) -> Iterator[Fault]:
    """No output has an axis of size 0, except for the shape [0], which passes for a scalar."""
    for tensor in op.outputs:
        shape = site.shape(tensor)
        if shape and 0 in shape and len(shape) > 1:
            message = (
                f"{named(tensor)} has the shape {list(shape)}, "
                f"but {site.target.title} takes no output with an axis of size 0"
            )
            yield Fault("operand-shape", message, variant="empty")


@LIMITS.on(MEAN)
def something_to_average(op: Operator, site: Site) -> Iterator[Fault]:
    """A float input has no axis of size 0."""
    shape = shape_of(op.input(0), site)
    if shape and 0 in shape and operands.gives_float32(op):
        message = f"its input has the shape {list(shape)}; {site.target.title} crashes on that"
        yield Fault("operand-shape", message, variant="empty")


@LIMITS.on(CONCATENATION)
def ten_inputs(op: Operator, site: Site) -> Iterator[Fault]:
    """There are at most 10 inputs."""
    if len(op.inputs) > _MOST_JOINED:
        message = (
            f"it has {len(op.inputs)} inputs, but {site.target.title} joins at most {_MOST_JOINED}"
        )
        yield Fault("operand-count", message, variant="inputs")


@LIMITS.on(GATHER_ND)
def five_coordinates(op: Operator, site: Site) -> Iterator[Fault]:
    """An index has at most 5 coordinates."""
    indices = shape_of(op.input(1), site)
    if indices and indices[-1] > _LONGEST_COORDINATE:
        message = (
            f"its indices have {indices[-1]} coordinates, "
            f"but {site.target.title} takes at most {_LONGEST_COORDINATE}"
        )
        yield Fault("operand-shape", message, variant="coordinates")
