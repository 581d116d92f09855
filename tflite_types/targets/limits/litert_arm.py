"""What LiteRT gets right on x86, and not on 64-bit Arm.

Several Arm kernels add two products of bytes in 16 bits. That holds every sum but the one of two
products of -128 and -128. The kernels take uint8's 0 for -128.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from tflite_types import parallel
from tflite_types.advice import DECODED_WEIGHTS, FIX
from tflite_types.dtypes.table import TensorType, row
from tflite_types.errors import ModelError
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor, named
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.families.convolution import CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV
from tflite_types.ops.families.dense import BATCH_MATMUL, FULLY_CONNECTED
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault, Outcome

SCALE_LIMITS = Limits()

_T = TensorType
_LAYERS = (CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV, FULLY_CONNECTED, BATCH_MATMUL)
_BYTES = (_T.INT8, _T.UINT8)

_BLOCK = 16
"""The two weights of a sum lie within so many of a channel's."""
_SAMPLED = 1 << 16
"""Where so many weights have no -128 among them, two so close together are not to be expected."""


def has_lowest_pair(op: Operator, weight: Tensor) -> bool:
    """Whether a layer's constant weights hold their type's lowest value twice within one sum."""
    if op_def(op) not in _LAYERS or weight.type not in _BYTES or len(weight.shape) < 2:
        return False
    try:
        places = _lowest_places(weight)
    except ModelError:
        return False
    by_column = op_def(op) is DEPTHWISE_CONV_2D or (
        op_def(op) is BATCH_MATMUL and not op.option("adj_y")
    )
    if by_column:
        steps, channels = np.divmod(places, weight.shape[-1])
        order = np.argsort(channels, kind="stable")
        steps, channels = steps[order], channels[order]
    else:
        depth = weight.shape[-1] if op_def(op) is BATCH_MATMUL else math.prod(weight.shape[1:])
        channels, steps = np.divmod(places, max(depth, 1))
    reach = weight.size if op_def(op) is DEPTHWISE_CONV_2D else _BLOCK
    return bool(((np.diff(channels) == 0) & (np.diff(steps) < reach)).any())


def _lowest_places(weight: Tensor) -> np.ndarray:
    values, lowest = weight.values(), row(weight.type).limits[0]
    if not (values.read(0, min(weight.size, _SAMPLED)) == lowest).any():
        return np.zeros(0, np.int64)
    spans = parallel.spans(0, weight.size, parallel.CHUNK)
    return np.concatenate([np.flatnonzero(values.read(*s) == lowest) + s[0] for s in spans])


@SCALE_LIMITS.on(*_LAYERS)
def no_pairs_of_the_lowest_value(op: Operator, site: Site) -> Iterator[Fault]:
    """No two weights of -128 lie close together. If the weights are computed, they or the data
    have a zero point other than -128.
    """
    data, weight = operands.first(op, Role.DATA), op.input(1)
    if not (data and weight and weight.quantization and weight.type in _BYTES):
        return
    hybrid = operands.is_hybrid(op)
    if not (hybrid or data.type in _BYTES) or _is_safe_in_uint8(op, weight):
        return
    lowest = row(weight.type).limits[0]
    if weight.constant:
        wraps, what = has_lowest_pair(op, weight), f"holds {lowest} twice close together"
    else:
        zero_points = [t.quantization.first[1] for t in (data, weight) if t.quantization]
        wraps, what = zero_points == [lowest] * 2, f"and the data have the zero point {lowest}"
    if wraps:
        message = (
            f"{named(weight)} {what}; on 64-bit Arm, {site.target.title} adds two such products "
            "in 16 bits, which overflow"
        )
        yield Fault("overflow", message, Outcome.WRONG, DECODED_WEIGHTS if hybrid else FIX)


def _is_safe_in_uint8(op: Operator, weight: Tensor) -> bool:
    """These have kernels of their own, which widen first."""
    one_row = op_def(op) is FULLY_CONNECTED and [t.size for t in op.outputs] == [*weight.shape[:1]]
    unsigned = weight.type == _T.UINT8 and not operands.is_hybrid(op)
    return unsigned and (one_row or op_def(op) is DEPTHWISE_CONV_2D)
