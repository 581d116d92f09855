"""How the scales and zero points of an operator's operands have to fit together."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from tflite_types.advice import FIX
from tflite_types.dtypes.quantization import Quantization
from tflite_types.dtypes.table import TensorType, label, row
from tflite_types.errors import ModelError
from tflite_types.format.table import Array
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor, named
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, ScaleBound
from tflite_types.ops.families import comparison
from tflite_types.ops.families.conversion import DEQUANTIZE
from tflite_types.ops.families.dense import FULLY_CONNECTED
from tflite_types.ops.forms import Form
from tflite_types.ops.numerics.clamping import least_scale_for_bound
from tflite_types.ops.operand_type import OperandType, Spread, type_of
from tflite_types.ops.options import BIAS_TYPE
from tflite_types.targets.base.capabilities import Capabilities
from tflite_types.targets.base.deviations import Deviation
from tflite_types.targets.base.kernels import Kernel
from tflite_types.targets.base.remedies import float_remedy, requantizing_remedy
from tflite_types.targets.base.site import Site
from tflite_types.targets.base.verdicts import Fault, Outcome


def faults(
    op: Operator, form: Form, site: Site, own_faults: Callable[[Operator, Site], list[Fault]]
) -> list[Fault]:
    """Those of the weights, then the target's `own_faults`, then those of the bias and the data."""
    required = _requirements(form, site.target)
    if required is None or not op.outputs:
        return []
    check = _ScaleCheck(op, form, site.target, required)
    found = [fault for position in required.weights for fault in check.weight(position)]
    found += own_faults(op, site)
    if required.weights:
        found += check.bias()
    if required.data:
        found += check.data()
    return found


class _Requirements(NamedTuple):
    """What a kernel asks of the operands of one form. Outputs have negative positions."""

    kernel: Kernel
    weights: list[int]
    data: list[int]
    """The quantized data operands."""
    fixed: Quantization | None
    shares_scale: bool


def _holds_reals(type_: OperandType | None) -> bool:
    """Wider integers with parameters are biases, or shapes from old converters."""
    return type_ is not None and type_.quantized and (row(type_.type).bits or 0) <= 16


@cache
def _requirements(form: Form, target: Capabilities) -> _Requirements | None:
    definition, types = form.definition, form.inputs + form.outputs
    kernel = target.kernel(definition)
    if kernel is None or not any(type_ and type_.quantized for type_ in types):
        return None
    inputs, outputs = form.roles
    weight_role = Role.DATA if definition is DEQUANTIZE else Role.WEIGHT
    weights = [i for i, role in enumerate(inputs) if role is weight_role and types[i]]
    data = [
        i if i < len(inputs) else i - len(types)
        for i, role in enumerate(inputs + outputs)
        if role is Role.DATA and _holds_reals(types[i])
    ]
    if not (data and (first := types[data[0]])):
        return _Requirements(kernel, weights, data, None, False)
    fixed, shares_scale = definition.fixed_output(first), target.shares_scale(definition, first)
    return _Requirements(kernel, weights, data, fixed, shares_scale)


class _ScaleCheck:
    def __init__(
        self, op: Operator, form: Form, target: Capabilities, required: _Requirements
    ) -> None:
        self.op, self.form, self.target, self.required = op, form, target, required

    def fault(self, code: str, message: str, outcome: Outcome) -> Fault:
        """A fault that requantizing repairs. That loses precision, so only errors advise it."""
        remedy = requantizing_remedy(self.op, Form.of(self.op), self.target)
        return Fault(code, message, outcome, remedy if outcome.broken else None)

    def with_effect(self, code: str, message: str, outcome: Outcome) -> Fault:
        return self.fault(code, f"{message}; {self.target.effect(outcome)}", outcome)

    def needing_float(self, code: str, message: str, outcome: Outcome) -> Fault:
        return Fault(code, message, outcome, float_remedy(self.op, self.form, self.target))

    def weight(self, position: int) -> Iterator[Fault]:
        weight, type_ = self.op.inputs[position], self.form.inputs[position]
        if not (weight and type_ and weight.quantized):
            return
        if weight.blocks:
            yield from self.blocks(weight, type_)
        elif weight.quantization:
            yield from self.weight_parameters(weight, weight.quantization)

    def blocks(self, weight: Tensor, type_: OperandType) -> Iterator[Fault]:
        assert weight.blocks
        scales, zero_points, _ = weight.blocks
        if type_.spread is Spread.BLOCK and (scales.type != TensorType.FLOAT16 or zero_points):
            has = "zero points" if zero_points else f"{label(scales.type)} scales"
            message = f"{named(weight)} has {has}; the block_size form takes float16 scales alone"
            yield self.fault("weight-layout", message, Outcome.WRONG)

    def weight_parameters(self, weight: Tensor, quantization: Quantization) -> Iterator[Fault]:
        axis = operands.weight_axis(self.op) if quantization.per_axis else None
        if axis not in (None, quantization.axis):
            message = (
                f"{named(weight)} has scales along axis {quantization.axis}, "
                f"but the kernel applies them along axis {axis}"
            )
            yield self.fault("quantized-dimension", message, Outcome.WRONG)
        if self.form.definition is DEQUANTIZE or row(weight.type).kind != "int":
            return
        if np.count_nonzero(points := quantization.zero_point):
            outcome = self.required.kernel.weight_zero_point[self.form.key]
            if outcome.broken or weight.constant:
                message = f"{named(weight)} has zero point {_nonzero(points)}, not 0"
                yield self.with_effect("weight-zero-point", message, outcome)

    def bias(self) -> Iterator[Fault]:
        op = self.op
        result, bias = op.outputs[0], operands.first(op, Role.BIAS)
        if (
            not (bias and result.quantization and result.quantized)
            or self.form.definition.recurrent
        ):
            return
        if (stated := op.option(BIAS_TYPE)) and stated != bias.type:
            message = (
                f"its option {BIAS_TYPE} is {label(stated)}, but the bias is {label(bias.type)}"
            )
            refused = self.target.rejects(Deviation.STALE_BIAS_TYPE_OPTION, op)
            yield Fault("option-type", message, Outcome.FAILS if refused else Outcome.RUNS, FIX)
        expected, step = operands.bias_scale(op), result.quantization.first[0]
        if bias.quantization and bias.quantized and expected is not None:
            yield from self.bias_zero_point(bias, bias.quantization, step)
            yield from self.bias_scale(
                bias, bias.quantization.scale.astype(np.float64), expected, step
            )

    def bias_zero_point(self, bias: Tensor, stored: Quantization, step: float) -> Iterator[Fault]:
        if not np.count_nonzero(points := stored.zero_points()):
            return
        matters = np.abs(points * stored.scale.astype(np.float64)).max() > step / 2
        outcome = Outcome.WRONG if matters else Outcome.RUNS
        if self.target.rejects(Deviation.BIAS_ZERO_POINT, self.op):
            outcome = Outcome.FAILS
        message = f"{named(bias)} has zero point {_nonzero(points)}, not 0"
        yield self.with_effect("bias-zero-point", message, outcome)

    def bias_scale(
        self, bias: Tensor, stored: Array, expected: Array, step: float
    ) -> Iterator[Fault]:
        if {len(stored), len(expected)} - {1, bias.size}:
            return
        gap = np.abs(stored - expected)
        if (gap <= 1e-4 * expected).all():
            return
        with np.errstate(all="ignore"):
            worst = int(np.argmax(np.nan_to_num(gap / expected, nan=np.inf)))
            # Kernels never apply the stored scale, so the bias is off by the gap times its value.
            outcome = Outcome.RUNS if (gap * _magnitudes(bias) <= step / 2).all() else Outcome.WRONG
        uint8 = self.op.outputs[0].type == TensorType.UINT8
        kernel_compares = len(expected) == 1 and (self.form.definition is FULLY_CONNECTED or uint8)
        if kernel_compares and gap[0] > 0.02 * step:
            outcome = Outcome.FAILS
        message = (
            f"{named(bias)} has scale {stored[worst % len(stored)]:.7g}, but the kernel assumes "
            f"input scale x weight scale = {expected[worst % len(expected)]:.7g}"
        )
        yield self.fault("bias-scale", message, outcome)

    def data(self) -> Iterator[Fault]:
        tensors, definition = self.op.inputs + self.op.outputs, self.form.definition
        data = [
            (tensor, tensor.quantization)
            for position in self.required.data
            if (tensor := tensors[position]) and tensor.quantization
        ]
        for tensor, quantization in data:
            yield from self.one_operand(tensor, *quantization.first)
        if data:
            yield from self.bound(self.op.outputs[0])
            yield from self.input_scale(data[0][0], data[0][1].first[0])
        if len(data) < 2 or data[0][0].type != data[-1][0].type:
            return
        if definition.least_output_scale:
            yield from output_scale(self.op, self.target, definition.least_output_scale)
        if definition.integer_flaw:
            yield self.needing_float("inexact", definition.integer_flaw.warning, Outcome.RUNS)
        if self.required.fixed:
            yield from self.fixed_output(data[0][0], data[-1][1], self.required.fixed)
        elif self.required.shares_scale:
            yield from self.same_scale(data)

    def one_operand(self, tensor: Tensor, scale: float, zero_point: int) -> Iterator[Fault]:
        if tensor.type == TensorType.INT16 and zero_point:
            outcome = self.required.kernel.int16_zero_point(self.form.key)
            if outcome is not None:
                message = f"{named(tensor)} is int16 with zero point {zero_point}, not 0"
                yield self.with_effect("int16-zero-point", message, outcome)
        if self.form.definition.compares and scale > comparison.SCALE_LIMIT:
            message = (
                f"{named(tensor)} has scale {scale:.3g}; above 1 the kernel aborts or is wrong"
            )
            yield self.needing_float("scale-ratio", message, Outcome.WRONG)

    def input_scale(self, tensor: Tensor, scale: float) -> Iterator[Fault]:
        low, high = self.target.scale_range(self.op, tensor.type)
        if not low <= scale <= high:
            limit = f"at least {low:.3g}" if scale < low else f"at most {high:.3g}"
            message = f"{named(tensor)} has scale {scale:.3g}; the kernel needs {limit}"
            if scale < low:
                yield self.fault("input-scale", message, Outcome.WRONG)
            else:
                yield self.needing_float("input-scale", message, Outcome.WRONG)

    def bound(self, result: Tensor) -> Iterator[Fault]:
        scale = result.quantization.first[0] if result.quantization else math.inf
        if scale <= (least := least_scale_for_bound(self.op)):
            message = f"its output scale is {scale:.3g}, but its activation needs over {least:.3g}"
            yield self.fault("scale-ratio", message, Outcome.FAILS)

    def fixed_output(
        self, source: Tensor, result: Quantization, fixed: Quantization
    ) -> Iterator[Fault]:
        allowance = 32 if source.type == TensorType.INT16 else 0.25
        if result != fixed and _steps_apart(result, fixed, source.type) > allowance:
            outcome = self.required.kernel.scale_change[type_of(source)]
            message = f"its output has {_pair(result)}, not {_pair(fixed)}"
            yield self.with_effect("fixed-output", message, outcome)

    def same_scale(self, data: list[tuple[Tensor, Quantization]]) -> Iterator[Fault]:
        first, reference = data[0]
        for tensor, quantization in data[1:]:
            if quantization.first == reference.first or quantization.per_axis or reference.per_axis:
                continue
            outcome = self.required.kernel.scale_change[type_of(first)]
            if (
                outcome is Outcome.WRONG
                and _steps_apart(quantization, reference, first.type) <= 0.5
            ):
                outcome = Outcome.RUNS
            message = (
                f"{named(first)} has {_pair(reference)} "
                f"but {named(tensor)} has {_pair(quantization)}"
            )
            yield self.with_effect("same-scale", message, outcome)


def output_scale(op: Operator, target: Capabilities, least_for: ScaleBound) -> Iterator[Fault]:
    """The output scale is at least what the kernel needs for the scales of its inputs."""
    inputs, result = [t.quantization for t in op.inputs[:2] if t], op.outputs[0]
    scales = [max(quantization.scale.tolist()) for quantization in inputs if quantization]
    scale = result.quantization.first[0] if result.quantization else math.inf
    if scale < (least := least_for(result.type, scales or [0])):
        message = (
            f"its output scale {scale:.3g} is too small for its inputs; "
            f"the kernel needs over {least:.3g}"
        )
        yield Fault("scale-ratio", message, remedy=float_remedy(op, Form.of(op), target))


def _pair(quantization: Quantization) -> str:
    return "scale {:.7g}, zero point {}".format(*quantization.first)


def _nonzero(values: Array) -> int:
    return int(values[values != 0][0])


def _magnitudes(bias: Tensor) -> Array | float:
    try:
        return np.abs(bias.values().all().astype(np.float64)) if bias.constant else np.inf
    except ModelError:
        return np.inf


def _steps_apart(a: Quantization, b: Quantization, type_: TensorType) -> float:
    """By how many steps of `b` a stored value can differ in meaning under the two."""
    (scale_a, zero_a), (scale_b, zero_b) = a.first, b.first
    return max(abs((q - zero_a) * scale_a / scale_b - (q - zero_b)) for q in row(type_).limits)
