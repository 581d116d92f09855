"""The ranks and sizes that LiteRT's own kernels take."""

from __future__ import annotations

from collections.abc import Iterator

from tflite_types.dtypes.table import TensorType
from tflite_types.format._generated import tflite as fb
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import named
from tflite_types.ops.definition import defined, op_def
from tflite_types.ops.families.activation import LOCAL_RESPONSE_NORMALIZATION, LOG_SOFTMAX, SOFTMAX
from tflite_types.ops.families.comparison import WHERE
from tflite_types.ops.families.convolution import (
    CONV_2D,
    CONV_3D,
    CONV_3D_TRANSPOSE,
    DEPTHWISE_CONV_2D,
    TRANSPOSE_CONV,
)
from tflite_types.ops.families.creation import (
    MULTINOMIAL,
    RANDOM_STANDARD_NORMAL,
    RANDOM_UNIFORM,
    RANGE,
)
from tflite_types.ops.families.dense import FULLY_CONNECTED
from tflite_types.ops.families.indexing import (
    DYNAMIC_UPDATE_SLICE,
    GATHER,
    GATHER_ND,
    HASHTABLE_LOOKUP,
    MATRIX_DIAG,
    MATRIX_SET_DIAG,
    REVERSE_SEQUENCE,
    SCATTER_ND,
    SLICE,
    SPARSE_TO_DENSE,
    STRIDED_SLICE,
)
from tflite_types.ops.families.movement import (
    DILATE,
    MIRROR_PAD,
    PAD,
    PADV2,
    REVERSE_V2,
    SPLIT_V,
    TRANSPOSE,
    UNPACK,
)
from tflite_types.ops.families.recurrent import (
    BIDIRECTIONAL_SEQUENCE_LSTM,
    BIDIRECTIONAL_SEQUENCE_RNN,
    UNIDIRECTIONAL_SEQUENCE_RNN,
)
from tflite_types.ops.families.reduction import (
    ARG_MAX,
    ARG_MIN,
    REDUCE_WINDOW,
    SEGMENT_SUM,
    TOPK_V2,
    UNIQUE,
)
from tflite_types.ops.families.spatial import BATCH_TO_SPACE_ND, POOLS, SPACE_TO_BATCH_ND
from tflite_types.ops.families.special import NON_MAX_SUPPRESSION_V4, NON_MAX_SUPPRESSION_V5, RFFT2D
from tflite_types.targets.base.reading import operand_named, shape_of, unless_resized
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault, Outcome
from tflite_types.targets.limits.rank_tables import (
    Ranks,
    RankTable,
    at_least,
    at_most,
    exactly,
    rank_faults,
)

LIMITS = Limits()

_SCALAR, _VECTOR, _MATRIX = exactly(0), exactly(1), exactly(2)
_SUPPRESSION = {
    "boxes": _MATRIX,
    "scores": _VECTOR,
    "max_output_size": _SCALAR,
    "iou_threshold": _SCALAR,
    "score_threshold": _SCALAR,
}
RANKS: RankTable = {
    ARG_MAX: {"input": at_least(1)},
    ARG_MIN: {"input": at_least(1)},
    BATCH_TO_SPACE_ND: {"block_shape": _VECTOR, "indices": _MATRIX},
    BIDIRECTIONAL_SEQUENCE_LSTM: {"input": exactly(3)},
    BIDIRECTIONAL_SEQUENCE_RNN: {"input": exactly(3)},
    CONV_3D: {"input": exactly(5), "filter": exactly(5)},
    CONV_3D_TRANSPOSE: {"output_shape": _VECTOR, "filter": exactly(5), "input": exactly(5)},
    DEPTHWISE_CONV_2D: {"bias": _VECTOR},
    DILATE: {"input": at_least(1), "dilations": _VECTOR},
    DYNAMIC_UPDATE_SLICE: {"operand": at_most(8)},
    FULLY_CONNECTED: {"filter": _MATRIX},
    HASHTABLE_LOOKUP: {"lookup": _VECTOR, "keys": _VECTOR},
    LOCAL_RESPONSE_NORMALIZATION: {"input": exactly(4)},
    MATRIX_DIAG: {"diagonal": at_least(1)},
    MATRIX_SET_DIAG: {"input": at_least(2)},
    MULTINOMIAL: {"logits": _MATRIX, "num_samples": _SCALAR},
    NON_MAX_SUPPRESSION_V4: _SUPPRESSION,
    NON_MAX_SUPPRESSION_V5: _SUPPRESSION | {"soft_nms_sigma": _SCALAR},
    PAD: {"padding": _MATRIX},
    PADV2: {"padding": _MATRIX},
    RANDOM_STANDARD_NORMAL: {"shape": _VECTOR},
    RANDOM_UNIFORM: {"shape": _VECTOR},
    RANGE: {"start": _SCALAR, "limit": _SCALAR, "delta": _SCALAR},
    REDUCE_WINDOW: {"input": Ranks(1, 6)},
    REVERSE_SEQUENCE: {"seq_lengths": _VECTOR},
    REVERSE_V2: {"input": at_most(8)},
    RFFT2D: {"input": at_least(2), "fft_length": _VECTOR},
    SCATTER_ND: {"shape": _VECTOR},
    SEGMENT_SUM: {"segment_ids": _VECTOR},
    SLICE: {"begin": _VECTOR, "size": _VECTOR},
    SPACE_TO_BATCH_ND: {"block_shape": _VECTOR, "paddings": _MATRIX},
    SPARSE_TO_DENSE: {
        "sparse_indices": at_most(2),
        "output_shape": _VECTOR,
        "sparse_values": at_most(1),
        "output": at_most(4),
    },
    SPLIT_V: {"size_splits": _VECTOR},
    defined("STABLEHLO_PAD"): {"input": Ranks(1, 8)},
    STRIDED_SLICE: {"begin": _VECTOR, "end": _VECTOR, "strides": _VECTOR},
    TOPK_V2: {"input": at_least(1)},
    TRANSPOSE: {"input": at_most(8)},
    TRANSPOSE_CONV: {"output_shape": _VECTOR},
    UNIDIRECTIONAL_SEQUENCE_RNN: {"input": exactly(3)},
    UNIQUE: {"input": _VECTOR},
    WHERE: {"condition": at_least(1)},
}

_ALL_AXES, _LAST_AXIS, _PAST_BATCH = slice(None), slice(-1, None), slice(1, None)
FILLED_AXES = {
    CONV_2D: ("input", _PAST_BATCH),
    CONV_3D: ("input", _PAST_BATCH),
    DEPTHWISE_CONV_2D: ("input", _PAST_BATCH),
    FULLY_CONNECTED: ("input", _LAST_AXIS),
    GATHER_ND: ("params", _ALL_AXES),
    LOG_SOFTMAX: ("input", _LAST_AXIS),
    MIRROR_PAD: ("input", _ALL_AXES),
    REVERSE_V2: ("input", _ALL_AXES),
    SOFTMAX: ("input", _LAST_AXIS),
    TRANSPOSE_CONV: ("input", _PAST_BATCH),
    UNPACK: ("input", _ALL_AXES),
}
"""An operand, and the axes of it that cannot have size 0."""


@LIMITS.on(*RANKS)
def ranks(op: Operator, site: Site) -> Iterator[Fault]:
    """Operands have the ranks that LiteRT's kernel was written for."""
    return rank_faults(op, site, RANKS, f"{site.target.title}'s {op.name}")


@LIMITS.on(TRANSPOSE)
def no_scalar(op: Operator, site: Site) -> Iterator[Fault]:
    """The input is not a scalar, which would leave the output unset."""
    if shape_of(op.input(0), site) == ():
        message = f"its input has rank 0; {site.target.effect(Outcome.WRONG)}"
        yield Fault("operand-shape", message, Outcome.WRONG, variant="scalar")


@LIMITS.on(GATHER)
def flat_strings(op: Operator, site: Site) -> Iterator[Fault]:
    """A table of strings has rank 1."""
    table = op.input(0)
    if table and table.type == TensorType.STRING:
        yield from rank_faults(op, site, {GATHER: {"params": _VECTOR}}, "GATHER of strings")


@LIMITS.on(DEPTHWISE_CONV_2D)
def one_filter(op: Operator, site: Site) -> Iterator[Fault]:
    """The first axis of the filter has size 1."""
    shape = shape_of(op.input(1), site)
    if shape and len(shape) == 4 and shape[0] != 1:
        message = f"its filter has the shape {list(shape)}, but must start with an axis of size 1"
        yield Fault("operand-shape", message, variant="filters")


@LIMITS.on(*FILLED_AXES)
def no_empty_inputs(op: Operator, site: Site) -> Iterator[Fault]:
    """The axes that the kernel works along do not have size 0."""
    name, axes = FILLED_AXES[op_def(op)]
    tensor = operand_named(op, name)
    if tensor and (shape := site.shape(tensor)) and 0 in shape[axes]:
        message = f"{named(tensor)} has the shape {list(shape)}, but {op.name} needs elements there"
        outcome = unless_resized(tensor, site, Outcome.FAILS)
        yield Fault("operand-shape", message, outcome, variant="empty")


@LIMITS.on(*POOLS)
def window_within_image(op: Operator, site: Site) -> Iterator[Fault]:
    """With VALID padding, the window is no larger than the image."""
    shape = shape_of(op.input(0), site)
    if op.option("padding") != fb.Padding.VALID or not shape or len(shape) != 4:
        return
    height, width = op.option("filter_height", 0), op.option("filter_width", 0)
    if height > shape[1] or width > shape[2]:
        message = f"its window of {height} x {width} exceeds its image of {shape[1]} x {shape[2]}"
        outcome = unless_resized(op.input(0), site, Outcome.WRONG)
        yield Fault("operand-shape", message, outcome, variant="window")
