"""The modes as a runtime's kernels were measured to run them."""

from __future__ import annotations

from collections.abc import Collection

from tflite_types.dtypes.table import TensorType
from tflite_types.errors import Refusal
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import OpDef, Role, op_def
from tflite_types.ops.families.conversion import DENSIFY, DEQUANTIZE
from tflite_types.ops.forms import Form, TypeKey
from tflite_types.ops.numerics import integer_cells
from tflite_types.ops.operand_type import F32, QI8, OperandType, Spread, plain, quantized, type_of
from tflite_types.ops.patterns.calls import is_observable
from tflite_types.targets.base.verdicts import Outcome
from tflite_types.targets.modes.support import ModeSupport, computes_in
from tflite_types.targets.modes.table import INT8, INT16_MLIR, MODES, Mode, Scheme
from tflite_types.targets.target import Target

UNVERIFIED = "unverified"
"""The code of a blocker that a new probe might lift."""


class MeasuredSupport(ModeSupport):
    def __init__(self, target: Target) -> None:
        self.name, self.title, self.runtime = target.name, target.title, target
        self.modes = [mode for mode in MODES.values() if mode is not INT16_MLIR]

    def has(self, definition: OpDef) -> bool:
        return self.runtime.kernel(definition) is not None

    def verified(self, definition: OpDef) -> bool:
        kernel = self.runtime.kernel(definition)
        return kernel is None or kernel.probed

    def admits(self, definition: OpDef, mode: Mode) -> bool:
        if mode.scheme is Scheme.SPARSE and not self.has(DENSIFY):
            return False
        decoder = Form(DEQUANTIZE, (quantized(mode.weights),), (F32,))
        if mode.scheme is Scheme.DECODED and not self.runtime.runs(decoder):
            return False
        return bool(self.running_forms(definition, mode))

    def running_forms(self, definition: OpDef, mode: Mode) -> list[TypeKey]:
        kernel = self.runtime.kernel(definition)
        keys = kernel.forms.running() if kernel else []
        return [key for key in keys if _has_data(definition, key, mode) and _has_weights(key, mode)]

    def takes_per_axis(self, definition: OpDef, mode: Mode) -> bool:
        keys = self.running_forms(definition, mode)
        return any(type_.spread is Spread.AXIS for key in keys for type_ in key.weights)

    def shares_scale(self, definition: OpDef, type_: OperandType) -> bool:
        return self.runtime.shares_scale(definition, type_)

    def weight_blocker(self, definition: OpDef, mode: Mode) -> Refusal:
        if mode.scheme is Scheme.HYBRID:
            reason = f"{self.title} has no verified kernel for float data with int8 weights"
            return Refusal("no-kernel", reason)
        return Refusal("no-kernel", f"{self.title} cannot decode {mode.name} weights for it")

    def integer_blocker(
        self, op: Operator, mode: Mode, decoded: Collection[Tensor]
    ) -> Refusal | None:
        already, flaw = computes_in(op, mode), op_def(op).integer_flaw
        if op.callees or op_def(op).recurrent:
            if already and not self.runtime.outcome(Form.of(op)).broken:
                return None
            return _call_blocker(op) if op.callees else self._cell_blocker(op, mode, decoded)
        if (position := _float_input(op, decoded)) is not None:
            return Refusal("float-input", f"its input {position} has to stay float")
        if flaw and not already:
            return Refusal("inexact", flaw.blocker)
        _, table = operands.looked_up(op) or (0, None)
        if table and (table.constant or table in decoded) and mode.activations == TensorType.INT16:
            mode = INT8  # Its table is a weight, and has 8 bits as they all do.
        # A layer gets one scale where the target's kernel for it takes no more.
        if mode.per_axis and self.runtime.runs(static_form(op, INT8, decoded)):
            return None
        return self._kernel_blocker(static_form(op, mode, decoded))

    def _cell_blocker(
        self, op: Operator, mode: Mode, decoded: Collection[Tensor]
    ) -> Refusal | None:
        if reason := integer_cells.obstacle(op):
            return Refusal("no-kernel", reason)
        learnt = operands.inputs(op, Role.WEIGHT) + operands.inputs(op, Role.BIAS)
        if not all(tensor.constant or tensor in decoded for tensor in learnt):
            return Refusal("float-input", "its weights or biases are not constants")
        types = zip(op.inputs, integer_cells.input_types(op, mode.activations), strict=True)
        inputs = tuple(quantized(type_) if tensor else None for tensor, type_ in types)
        return self._kernel_blocker(Form(op_def(op), inputs, (mode.data_type,)))

    def _kernel_blocker(self, form: Form) -> Refusal | None:
        if self.runtime.runs(form):
            return None
        outcome, types = self.runtime.outcome(form), form.key.words
        if outcome is Outcome.RUNS:
            reason = f"{self.title} has no kernel for its index types ({form.index_key.words})"
            return Refusal("index-type", reason)
        if outcome is Outcome.UNVERIFIED:
            return Refusal(UNVERIFIED, f"unverified: no probe has run {types} on {self.title}")
        does = "has no kernel" if outcome is Outcome.FAILS else "computes wrong numbers"
        return Refusal("no-kernel", f"{self.title} {does} for {types}")


def _call_blocker(op: Operator) -> Refusal | None:
    reason = "calibration cannot observe inside it, as it uses variables, tables or lists"
    return None if is_observable(op) else Refusal("unobservable", reason)


def _has_data(definition: OpDef, key: TypeKey, mode: Mode) -> bool:
    data = key.data
    if definition.int8_input is not None and data[1:] == (QI8,):
        data = data[:1]
    return {*data, *key.outputs} == {mode.data_type}


def _has_weights(key: TypeKey, mode: Mode) -> bool:
    if not key.weights:
        return mode.static and not mode.per_axis
    if mode.scheme in (Scheme.DECODED, Scheme.SPARSE):
        return key.weights[0] is F32
    per_tensor = key.weights[0] is quantized(mode.weights) and not mode.per_axis
    return per_tensor or key.weights[0] is quantized(mode.weights, Spread.AXIS)


def _float_input(op: Operator, decoded: Collection[Tensor]) -> int | None:
    """The position of a real input that has no integer form: a computed bias, or a threshold."""
    biases = operands.with_role(op, Role.BIAS)
    computed = [(i, tensor) for i, tensor in biases if not (tensor.constant or tensor in decoded)]
    candidates = [*computed, *operands.with_role(op, Role.OTHER)]
    return next((i for i, tensor in candidates if tensor.is_real), None)


def static_form(op: Operator, mode: Mode, decoded: Collection[Tensor]) -> Form:
    """An operator's form in a static mode."""
    definition, (input_roles, output_roles) = op_def(op), operands.roles(op)
    per_axis = mode.per_axis and definition.per_axis_dim is not None
    weights = quantized(mode.weights, Spread.AXIS if per_axis else Spread.NONE)

    def in_mode(tensor: Tensor, role: Role) -> OperandType:
        if role is Role.BIAS:
            return plain(mode.bias)
        if (
            role is Role.WEIGHT
            and Role.DATA in input_roles
            and (tensor.constant or tensor in decoded)
        ):
            return weights
        computes = role in (Role.DATA, Role.WEIGHT) and tensor.is_real
        return mode.data_type if computes else type_of(tensor)

    inputs = (
        in_mode(t, role) if t else None for t, role in zip(op.inputs, input_roles, strict=True)
    )
    form = Form(definition, tuple(inputs), tuple(map(in_mode, op.outputs, output_roles)))
    if definition.int8_input is not None and mode.activations == TensorType.INT16:
        return form.with_inputs({definition.int8_input: QI8})
    return form.with_inputs({operands.BIAS: plain(mode.bias)}) if definition.needs_bias else form
