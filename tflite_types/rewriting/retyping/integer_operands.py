"""Given how an integer operator's data should be quantized, what all its operands must be."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tflite_types.advice import option
from tflite_types.dtypes.quantization import Quantization
from tflite_types.dtypes.table import TensorType, row
from tflite_types.errors import Refusal, RewriteError
from tflite_types.format.table import Array
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.numerics.clamping import least_scale_for_bound
from tflite_types.ops.operand_type import OperandType, Spread, plain, quantized
from tflite_types.ops.patterns.decoding import Decoding
from tflite_types.rewriting.quantizers.base import WeightFormat
from tflite_types.rewriting.retyping.plan import Operands
from tflite_types.rewriting.retyping.representation import Rep
from tflite_types.rewriting.selection import EVERYTHING
from tflite_types.rewriting.weight_request import Request
from tflite_types.targets.target import Target

_T = TensorType

_BIAS_LIMITS = {_T.INT32: 2.0**30, _T.INT64: 2.0**39}
"""Half of what the accumulators hold, leaving the rest to the products."""


def complete(
    op: Operator, wanted: Operands, target: Target, request: Request | None = None
) -> Operands | None:
    """Operands as near to `wanted` as the target computes correctly; None if there are none.

    Constant weights follow `request`, or without one stay as `wanted` has them where that is legal.
    """
    if op_def(op).recurrent:
        return None
    result = wanted.copy()
    _tie_data(op, result, target)
    _fit_bound(op, result)
    _keep_int8_input(op, result)
    if not _fit_input_scale(op, result, target):
        return None
    position, weight = next(operands.with_role(op, Role.WEIGHT), (0, None))
    data = next((result.inputs[i] for i, _ in operands.with_role(op, Role.DATA)), None)
    if not (weight and data and data.quantization):
        return result if target.runs(result.form(op)) else None
    if data.type not in operands.BIAS_TYPES or (weight.constant and not weight.size):
        return None
    layer = _Layer(op, result, target, position, weight, data)
    return result if layer.complete(request and request.among_integers(weight)) else None


def least_scale_for_bias(op: Operator, activations: TensorType) -> float:
    """The output scale below which a rescaled int64 bias overflows the kernel's 32 bits."""
    bias = operands.first(op, Role.BIAS)
    if activations != _T.INT16 or not (bias and bias.constant):
        return 0.0
    return max(map(abs, bias.real_values().extremes())) / _BIAS_LIMITS[_T.INT32]


def _tie_data(op: Operator, reps: Operands, target: Target) -> None:
    """Apply the fixed-output and same-scale constraints."""
    definition, data_outputs = op_def(op), operands.data_outputs(op)
    sources = [i for i, tensor in operands.with_role(op, definition.value_role) if tensor.is_real]
    results = [i for i, tensor in enumerate(op.outputs) if tensor in data_outputs]
    first = reps.inputs[sources[0]] if sources else None
    if not (first and first.quantization) or (
        results and reps.outputs[results[0]].type != first.type
    ):
        return
    if fixed := definition.fixed_output(first.operand_type):
        reps.outputs[0] = Rep(first.type, fixed)
    elif target.shares_scale(definition, first.operand_type):
        # Where several inputs meet, only the output's range is sure to cover what matters of them.
        common = reps.outputs[results[0]] if len(sources) > 1 and results else first
        for i in sources:
            reps.inputs[i] = common
        for i in results:
            reps.outputs[i] = common


def _fit_bound(op: Operator, reps: Operands) -> None:
    """Widen an output's steps until the kernel can count them up to its activation's bound."""
    old, least = reps.outputs[0] if reps.outputs else None, least_scale_for_bound(op)
    if old and old.quantization and old.quantization.first[0] <= least:
        new = Rep(old.type, Quantization.of(2 * least, old.quantization.first[1]))
        reps.inputs = [new if rep == old else rep for rep in reps.inputs]
        reps.outputs[0] = new


def _fit_input_scale(op: Operator, reps: Operands, target: Target) -> bool:
    """Bring the first input's scale within the kernel's limits, where that changes no result."""
    rep = reps.inputs[0] if reps.inputs else None
    if not (rep and rep.quantization):
        return True
    (scale, zero_point), (low, high) = rep.quantization.first, target.scale_range(op, rep.type)
    if scale < low:
        reps.inputs[0] = Rep(rep.type, Quantization.of(2 * low, zero_point))
    return scale <= high


def _keep_int8_input(op: Operator, reps: Operands) -> None:
    position = op_def(op).int8_input
    if position is None or (tensor := op.input(position)) is None:
        return
    if (rep := reps.inputs[position]) and rep.type == _T.INT16:
        reps.inputs[position] = Rep.of(tensor) if tensor.type == _T.INT8 else rep.as_type(_T.INT8)


class _Layer:
    """An operator with quantized data and weights, whose weight and bias operands it fills in."""

    def __init__(
        self, op: Operator, reps: Operands, target: Target, position: int, weight: Tensor, data: Rep
    ) -> None:
        assert data.quantization
        self.op, self.reps, self.target = op, reps, target
        self.position, self.weight = position, weight
        self.data = data.type, data.quantization
        self.data_type, self.data_scale = data.type, data.quantization.first[0]
        self.bias = operands.first(op, Role.BIAS)
        self.bias_at = next((i for i, _ in operands.with_role(op, Role.BIAS)), 0)
        self.bias_type = operands.BIAS_TYPES[data.type]
        self.form = reps.form(op)
        if self.bias:
            self.form = self.form.with_inputs({self.bias_at: plain(self.bias_type)})

    def complete(self, request: Request | None) -> bool:
        chosen, result = self.choose_weight(request), self.reps.outputs[0].quantization
        if chosen is None or chosen.quantization is None:
            return False
        if result and result.first[0] < least_scale_for_bias(self.op, self.data_type):
            return False
        self.reps.inputs[self.position] = chosen
        if self.bias:
            scale = self.data_scale * chosen.quantization.scale.astype(np.float64)
            self.reps.inputs[self.bias_at] = _bias(self.bias, self.bias_type, scale)
        return True

    def runs(self, weights: OperandType, *, with_zero_points: bool = False) -> bool:
        form = self.form.with_inputs({self.position: weights})
        if with_zero_points and not self.target.takes_weight_zero_point(form):
            return False
        return self.target.takes(self.op, form)

    def choose_weight(self, request: Request | None) -> Rep | None:
        present = self.reps.inputs[self.position]
        assert present
        in_bytes = row(self.data_type).bits == row(present.type).bits == 8
        overflows = in_bytes and self.target.overflows_on(self.op, self.weight)
        if overflows and not self.weight.constant:
            present, overflows = _above_lowest(present, self.data[1].first[1]), False
        runs = self.runs(present.operand_type, with_zero_points=_is_skewed(present))
        if runs and not overflows and self.may_stay(present, request):
            return present
        if not self.weight.constant:
            usable = present.quantization and self.runs(present.operand_type)
            return _symmetric(present) if usable else None
        request = request or Request(present.type, EVERYTHING)
        layout = next(self.layouts(request), None)
        return None if layout is None else self.quantize(layout, request)

    def may_stay(self, rep: Rep, request: Request | None) -> bool:
        if not rep.quantization or self.weight.sparsity:
            return False
        if rep.quantization.per_axis and rep.quantization.axis != operands.weight_axis(self.op):
            return False
        if request is None or not self.weight.constant:
            return True
        return rep.type == request.type and not (request.per_tensor and rep.quantization.per_axis)

    def layouts(self, request: Request) -> Iterator[WeightFormat]:
        """Those that the target runs, from the one asked for on."""
        fallback = _T.UINT8 if self.data_type == _T.UINT8 else _T.INT8
        for type_ in (request.type, fallback, self.data_type):
            for listed in (not request.per_tensor, request.per_tensor):
                spread = Spread.AXIS if listed else Spread.NONE
                if row(type_).is_integer and self.runs(quantized(type_, spread)):
                    axis = operands.weight_axis(self.op) if listed else None
                    yield WeightFormat(type_, axis, uniform=request.per_tensor, full_range=True)

    def quantize(self, layout: WeightFormat, request: Request) -> Rep:
        least, trained = self.least_scale(layout), request.trained_scales.get(self.weight.data)
        if trained is not None and len(trained) in (1, self.weight.shape[layout.axis or 0]):
            least = np.maximum(trained, least if len(trained) in (1, len(least)) else least.max())
        result = request.quantizer.quantize(
            self.op, Decoding(self.weight), layout._replace(least_scale=least, data=self.data)
        )
        if isinstance(result, Refusal) or not np.isfinite(least).all():
            raise RewriteError(
                f"the weights {self.weight.name!r} or their bias hold NaN or infinity, which no "
                f"integer can stand for. Leave that operator out with {option('skip')}."
            )
        self.reps.integers[self.position], self.reps.bias_shift = result.integers, result.bias_shift
        return Rep(layout.type, result.quantization)

    def least_scale(self, layout: WeightFormat) -> Array:
        """The weight scales at which the bias still fits its type."""
        least: Array = np.zeros(1)
        if self.bias and self.bias.constant and self.bias.size:
            magnitudes = np.abs(self.bias.real_values().all())
            least = magnitudes / self.data_scale / _BIAS_LIMITS[self.bias_type]
        old = self.weight.quantization
        if old is None or row(self.weight.type).bits != row(layout.type).bits:
            return least
        if old.per_axis and old.axis != layout.axis:
            return least
        # Channels that fit on their old grid stay exact, which about halves the error.
        return np.maximum(old.scale, least if len(old.scale) in (1, len(least)) else least.max())


def _is_skewed(rep: Rep) -> bool:
    """Whether signed weights have a zero point."""
    signed = row(rep.type).kind == "int"
    return bool(signed and rep.quantization and rep.quantization.zero_point.any())


def _above_lowest(rep: Rep, data_zero_point: int) -> Rep:
    """The same range, without the lowest integer if that stands for 0 here and in the data."""
    low, high = row(rep.type).limits
    if not (rep.quantization and rep.quantization.first[1] == data_zero_point == low):
        return rep
    return Rep(rep.type, Quantization.of(rep.range[1] / (high - low - 1), low + 1))


def _symmetric(rep: Rep) -> Rep:
    low, high = rep.range
    return Rep(rep.type, Quantization.of(max(-low, high) / row(rep.type).limits[1]))


def _bias(bias: Tensor, type_: TensorType, scale: Array) -> Rep:
    old = bias.quantization
    if old and bias.type == type_ and len(old.scale) == len(scale) and not old.zero_point.any():
        if np.allclose(old.scale, scale, rtol=1e-5, atol=0):
            return Rep.of(bias)
    axis = max(len(bias.shape) - 1, 0) if len(scale) > 1 else 0
    return Rep(type_, Quantization.of(scale, 0, axis))
