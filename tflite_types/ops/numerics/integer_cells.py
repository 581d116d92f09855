"""The integer forms of recurrent operators: each operand's type, and its scale."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from tflite_types.dtypes.quantization import MIN_RANGE, Quantization, for_range
from tflite_types.dtypes.table import TensorType, row
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import OpDef, Role, op_def
from tflite_types.ops.families.activation import RELU, TANH
from tflite_types.ops.families.recurrent import LSTM, SVDF, UNIDIRECTIONAL_SEQUENCE_LSTM
from tflite_types.ops.numerics import clamping
from tflite_types.ops.operands import BIAS_TYPES, roles

_T = TensorType

_GATE_BIASES, _PEEPHOLES, _NORMS = range(12, 16), range(9, 12), range(20, 24)
_PROJECTION, _PROJECTION_BIAS, _HIDDEN, _CELL = range(16, 20)
_FEATURE, _TIME, _SVDF_BIAS, _MEMORY = range(1, 5)

GATE_SCALE = 2.0**-12
_CELL_EXPONENTS = -12, -9
"""Bounds on the cell scale's exponent: kernels take values up to 64; under 8 gains nothing."""

_ACTIVATIONS: dict[OpDef, OpDef] = {LSTM: TANH, UNIDIRECTIONAL_SEQUENCE_LSTM: TANH, SVDF: RELU}
"""What the integer kernels apply, whatever the option says."""


def obstacle(op: Operator) -> str | None:
    """Why a recurrent operator has no integer form, on any target."""
    if (applied := _ACTIVATIONS.get(op_def(op))) is None or op.option("kernel_type"):
        return "no runtime has an integer kernel for it"
    if clamping.fused(op) is not applied:
        return f"its integer kernel always applies {applied}"
    if any(map(op.input, _NORMS)):
        return "calibration cannot observe its gates, which it normalizes"
    matrices = [op.input(i) for i in range(5, 9)] if op_def(op) is not SVDF else []
    if any(matrix and len(matrix.shape) != 2 for matrix in matrices):
        return "its integer kernel takes no diagonal weights"
    return None


def input_types(op: Operator, activations: TensorType) -> list[TensorType]:
    by_role = {Role.WEIGHT: _T.INT8, Role.BIAS: BIAS_TYPES[activations]}
    wide = (_TIME, _MEMORY) if op_def(op) is SVDF else (*_PEEPHOLES, _CELL)
    return [
        _T.INT16 if position in wide else by_role.get(role, activations)
        for position, role in enumerate(roles(op)[0])
    ]


class Parameters(NamedTuple):
    inputs: dict[int, Quantization]
    """The parameters of every input but the data, by position."""
    intermediates: list[tuple[TensorType, Quantization]]


def parameters(
    op: Operator,
    activations: TensorType,
    data: Quantization,
    output: Quantization,
    peak: Callable[[Tensor], float],
) -> Parameters:
    """`peak` gives the largest magnitude of a constant, or that was seen in a state."""
    types = input_types(op, activations)
    peaks = {i: max(peak(t), MIN_RANGE) for i, t in enumerate(op.inputs) if t and i}
    scales = {i: peaks[i] / row(types[i]).limits[1] for i in peaks}
    if op_def(op) is SVDF:
        return Parameters(_as_parameters(_svdf_scales(op, scales, peaks)), [])
    hidden = for_range(activations, -1, 1) if _PROJECTION in scales else output
    for bias, weights in zip(_GATE_BIASES, range(1, 5), strict=True):
        if bias in scales:
            # The sums have to fit beside the bias.
            scales[weights] = max(scales[weights], 4 * scales[bias] / data.first[0])
            scales[bias] = data.first[0] * scales[weights]
    if _PROJECTION_BIAS in scales:
        scales[_PROJECTION_BIAS] = scales[_PROJECTION] * hidden.first[0]
    exponent = math.ceil(math.log2(2 * scales[_CELL]))
    scales[_CELL] = 2.0 ** min(max(exponent, _CELL_EXPONENTS[0]), _CELL_EXPONENTS[1])
    gates = [(_T.INT16, Quantization.of(GATE_SCALE))] * 4
    return Parameters(_as_parameters(scales) | {_HIDDEN: output}, [*gates, (activations, hidden)])


def _svdf_scales(
    op: Operator, scales: dict[int, float], peaks: dict[int, float]
) -> dict[int, float]:
    """Its memory times its time weights is summed in 32 bits."""
    terms = op.operands()[_TIME].shape[-1] * op.option("rank", 1)
    scales[_MEMORY] *= 2
    scales[_TIME] = peaks[_TIME] / max(2**15 // terms - 1, 1)
    if _SVDF_BIAS in scales:
        scales[_TIME] = max(scales[_TIME], 4 * scales[_SVDF_BIAS] / scales[_MEMORY])
        scales[_SVDF_BIAS] = scales[_MEMORY] * scales[_TIME]
    return scales


def _as_parameters(scales: dict[int, float]) -> dict[int, Quantization]:
    return {position: Quantization.of(scale) for position, scale in scales.items()}
