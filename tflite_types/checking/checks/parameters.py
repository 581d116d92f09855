"""Checks on each tensor's own scales and zero points."""

from __future__ import annotations

import math

from tflite_types.advice import FIX
from tflite_types.checking.findings import Findings
from tflite_types.dtypes.quantization import Quantization
from tflite_types.dtypes.table import TABLE, label, row
from tflite_types.errors import Error
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.patterns.decoding import dequantizes
from tflite_types.targets.base.deviations import Deviation
from tflite_types.text import counted

_LIMITS = {type_: entry.limits for type_, entry in TABLE.items() if entry.is_integer}


def check(found: Findings, graph: Subgraph) -> set[Tensor]:
    """Check a subgraph's tensors; return those whose parameters are too broken to compare."""
    invalid = set()
    for tensor in graph.tensors:
        if tensor.blocks:
            if not _check_blocks(found, graph, tensor):
                invalid.add(tensor)
        elif (quantization := tensor.quantization) and not _is_ordinary(tensor, quantization):
            fits = _check_counts(found, tensor, quantization)
            if not (_check_values(found, graph, tensor, quantization) and fits):
                invalid.add(tensor)
    return invalid


def _is_ordinary(tensor: Tensor, quantization: Quantization) -> bool:
    """The quick answer for nearly every activation: one valid scale and zero point."""
    scale, zero_point, axis = quantization
    if axis or len(scale) != 1 or len(zero_point) != 1 or tensor.type not in _LIMITS:
        return False
    low, high = _LIMITS[tensor.type]
    return bool(0 < scale.item() < math.inf and low <= zero_point.item() <= high)


def _kernels(graph: Subgraph, tensor: Tensor) -> list[Operator]:
    """The builtin operators that compute with a tensor's parameters."""
    users = [*graph.consumers(tensor), graph.producer(tensor)]
    return [op for op in users if op and not op.is_custom]


def _check_blocks(found: Findings, graph: Subgraph, tensor: Tensor) -> bool:
    try:
        tensor.affine()
    except Error as error:
        used = bool(_kernels(graph, tensor))
        found.add("constant-data", tensor, str(error), error=used, variant="blocks")
        return False
    return True


def _check_counts(found: Findings, tensor: Tensor, quantization: Quantization) -> bool:
    count, axis, rank = len(quantization.scale), quantization.axis, len(tensor.shape)
    if (points := len(quantization.zero_point)) != count:
        message = (
            f"it has {counted(count, 'scale')} but {counted(points, 'zero point')}; "
            f"{found.refusal(Deviation.ZERO_POINT_COUNT)}"
        )
        rejected = found.target.rejects(Deviation.ZERO_POINT_COUNT)
        found.add("zero-point-count", tensor, message, FIX, error=rejected)
    if axis < 0 or axis >= rank > 0:
        message = f"its quantized_dimension is {axis}, but its rank is {rank}"
        if count > 1 and tensor.shape != (count,):  # Then the axis that was meant is not evident.
            found.add("quantized-dimension", tensor, message)
            return False
        message += f"; {found.refusal(Deviation.AXIS_BEYOND_RANK)}"
        rejected = found.target.rejects(Deviation.AXIS_BEYOND_RANK)
        found.add("quantized-dimension", tensor, message, FIX, error=rejected)
    elif count > 1 and tensor.shape[axis : axis + 1] != (count,):
        message = f"it has {count} scales for axis {axis} of the shape {list(tensor.shape)}"
        found.add("quantized-dimension", tensor, message, variant="count")
        return False
    return True


def _check_values(
    found: Findings, graph: Subgraph, tensor: Tensor, quantization: Quantization
) -> bool:
    if not (tensor.quantized and tensor.is_real):
        return True
    scales, points = quantization.scale.tolist(), quantization.zero_point.tolist() or [0]
    low, high = row(tensor.type).limits
    finite = math.isfinite(sum(scales))
    positive, within = finite and min(scales) > 0, low <= min(points) and max(points) <= high
    if positive and within:
        return True
    kernels = _kernels(graph, tensor)
    # DEQUANTIZE applies the formula to a constant, whatever the numbers in it.
    decoded = tensor.constant and all(map(dequantizes, kernels))
    if not positive:
        value = next(scale for scale in scales if not 0 < scale < math.inf)
        has_dead_channel = tensor.constant and min(scales) == 0 < max(scales)
        rejected = any(found.target.rejects(Deviation.ZERO_WEIGHT_SCALE, op) for op in kernels)
        harmless = not kernels or (finite and (decoded or (has_dead_channel and not rejected)))
        message = f"it has the scale {value:.7g}, but scales must be positive and finite"
        found.add("scale", tensor, message, error=not harmless)
    if not within:
        value = next(point for point in points if not low <= point <= high)
        message = f"its zero point {value} is outside the {label(tensor.type)} range {low}..{high}"
        found.add("zero-point-range", tensor, message, error=bool(kernels) and not decoded)
    return False
