"""Where LiteRT's kernels overflow because a channel's weights have mostly one sign."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from tflite_types import parallel
from tflite_types.advice import DECODED_WEIGHTS, FIX, FLOAT_WEIGHTS
from tflite_types.dtypes.quantization import largest_step
from tflite_types.dtypes.table import TensorType, row
from tflite_types.dtypes.values import Values
from tflite_types.errors import ModelError
from tflite_types.format.table import Array
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor, named
from tflite_types.ops import operands
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.convolution import CONV_2D
from tflite_types.ops.families.dense import BATCH_MATMUL, FULLY_CONNECTED
from tflite_types.ops.forms import Form
from tflite_types.ops.operand_type import OperandType, Spread
from tflite_types.targets.base.reading import hybrid_weights
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault, FormLimits, Outcome

FORM_LIMITS, SCALE_LIMITS = FormLimits(), Limits()

_LANES = 8
"""On x86, a hybrid kernel sums each channel's weights in so many 16-bit lanes, two at a time."""

_LANE_LIMIT = 2**15 * 0.98
_SUM_LIMIT = 2**31 * 0.98
"""Both leave room for the rounding of weights that are still float."""


def _depth(op: Operator, weight: Tensor) -> int:
    """How many weights go into one sum."""
    axis = operands.weight_axis(op)
    if op_def(op) not in (CONV_2D, FULLY_CONNECTED, BATCH_MATMUL) or len(weight.shape) < 2:
        return 0
    if op_def(op) is BATCH_MATMUL:
        return weight.shape[-1 if op.option("adj_y") else -2]
    return math.prod(weight.shape[1:]) if axis == 0 else 0


def _by_channel(op: Operator, weight: Tensor) -> Values:
    """The weights, with those of each channel together."""
    values = weight.values() if weight.quantized else weight.real_values()
    if op_def(op) is BATCH_MATMUL and not op.option("adj_y"):
        return Values.of(values.all().reshape(weight.shape).swapaxes(-1, -2))
    return values


def _lane_sums(channels: Array) -> Array:
    """Sum each channel's weights by lane. A lane takes two neighbouring weights at a time."""
    if spare := -channels.shape[1] % (2 * _LANES):
        channels = np.pad(channels, [(0, 0), (0, spare)])
    turns = channels.reshape(len(channels), -1, 2 * _LANES)
    sums = np.ones(turns.shape[1], np.float32) @ turns.astype(np.float32, copy=False)
    return np.asarray(sums[:, ::2] + sums[:, 1::2])


def _largest_sums(op: Operator, weight: Tensor, type_: TensorType) -> tuple[float, float]:
    """The largest sum of any channel's integers: in one lane, and in all."""
    depth = _depth(op, weight)
    step = math.ceil(parallel.CHUNK / depth) * depth

    def lanes_in(values: Values, start: int, stop: int) -> Array:
        channels = values.read(start, stop).reshape(-1, depth)
        lanes = _lane_sums(channels)
        if weight.type != type_:
            peaks = np.maximum(channels.max(1), -channels.min(1).astype(np.float32))
            lanes *= largest_step(type_) / np.maximum(peaks[:, None], 1e-30)
        return lanes

    def work(values: Values, job: tuple[int, int]) -> Array:
        return np.concatenate([lanes_in(values, *span) for span in parallel.spans(*job, step)])

    jobs = parallel.spans(0, weight.size, step * parallel.BATCH)
    try:
        parts = list(parallel.ordered_map(partial(work, _by_channel(op, weight)), jobs))
    except ModelError:
        return 0, 0
    lanes = np.concatenate(parts)
    return float(np.abs(lanes).max()), float(np.abs(lanes.sum(1)).max())


def _readable(op: Operator, weight: Tensor, least_depth: float) -> bool:
    return weight.constant and weight.size > 0 and _depth(op, weight) > least_depth


def _hybrid_overflow(op: Operator, weight: Tensor, stored: OperandType) -> str | None:
    if stored.spread in (Spread.BLOCK, Spread.TILE) or row(stored.type).kind != "int":
        return None
    # A rewrite that makes an operator hybrid also gives its inputs zero points.
    offsets = not operands.is_hybrid(op) or op.option("asymmetric_quantize_inputs")
    if op_def(op) is CONV_2D:
        offsets = stored.spread is Spread.AXIS
    safe_sum = 2**15 * _LANES if offsets else _SUM_LIMIT / 255
    if not _readable(op, weight, safe_sum / -row(stored.type).limits[0]):
        return None
    lane, total = _largest_sums(op, weight, stored.type)
    if offsets and lane > _LANE_LIMIT:
        return (
            "the built-in hybrid kernel sums a channel's weights in 16 bits, which these overflow"
        )
    return "the hybrid kernel's 32-bit sums overflow" if total * 255 > _SUM_LIMIT else None


@FORM_LIMITS.on(CONV_2D, FULLY_CONNECTED, BATCH_MATMUL)
def hybrid_sums_fit(op: Operator, form: Form) -> Iterator[Fault]:
    """The weights of a channel have a sum small enough for the hybrid kernel's accumulators."""
    for weight, type_ in hybrid_weights(op, form):
        mislabelled = operands.holds_signed_bytes(op, weight)
        if not mislabelled and (reason := _hybrid_overflow(op, weight, type_)):
            remedy = DECODED_WEIGHTS if type_.type == TensorType.INT8 else FLOAT_WEIGHTS
            yield Fault("overflow", f"{named(weight)}: {reason}", Outcome.WRONG, remedy)


def may_overflow_without_bias(op: Operator) -> bool:
    """Only an int64 bias gets a 16x8 FULLY_CONNECTED the kernel with 64-bit sums."""
    weight = op.input(1)
    is_dense = op_def(op) is FULLY_CONNECTED
    return bool(is_dense and weight and _depth(op, weight) * 127 * 2**15 > _SUM_LIMIT)


@SCALE_LIMITS.on(CONV_2D, FULLY_CONNECTED, BATCH_MATMUL)
def integer_sums_fit(op: Operator, site: Site) -> Iterator[Fault]:
    """The weights of a channel have a sum small enough for the integer kernel's 32 bits."""
    data, weight = op.input(0), op.input(1)
    if not (data and weight and weight.quantized) or operands.is_hybrid(op):
        return
    bias, wide = op.input(operands.BIAS), data.type == TensorType.INT16
    if wide and ((bias and bias.type == TensorType.INT64) or not may_overflow_without_bias(op)):
        return
    reach = 2**15 if wide else 255
    if row(weight.type).kind == "int" and _readable(op, weight, _SUM_LIMIT / reach / 128):
        if _largest_sums(op, weight, weight.type)[1] * reach > _SUM_LIMIT:
            message = f"{named(weight)}: large inputs overflow the kernel's 32-bit sums"
            yield Fault("overflow", message, Outcome.WRONG, FIX if wide else None)
