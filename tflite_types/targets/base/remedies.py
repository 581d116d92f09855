"""Why an operator's types do not run on a target, and which rewrite would make them."""

from __future__ import annotations

from typing import NamedTuple

from tflite_types.advice import (
    FIX,
    FLOAT_ACTIVATIONS,
    FLOAT_WEIGHTS,
    PER_TENSOR_WEIGHTS,
    Remedy,
    casting,
)
from tflite_types.dtypes.table import TensorType, label
from tflite_types.graph.operator import Operator
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.families.conversion import DEQUANTIZE
from tflite_types.ops.forms import Form, TypeKey
from tflite_types.ops.operand_type import (
    F32,
    I32,
    I64,
    QI8,
    QI16,
    QUI8,
    OperandType,
    Spread,
    plain,
    quantized,
    type_of,
)
from tflite_types.targets.base.capabilities import Capabilities
from tflite_types.targets.base.deviations import Deviation

_T = TensorType


class CastRemedy(NamedTuple):
    source: OperandType
    to: OperandType

    @property
    def remedy(self) -> Remedy:
        return casting(label(self.source.type), label(self.to.type))


CASTS = {
    source: CastRemedy(source, to)
    for source, to in (
        (QUI8, QI8),
        (plain(_T.FLOAT16), F32),
        (plain(_T.BFLOAT16), F32),
        (plain(_T.FLOAT64), F32),
        (I64, I32),
    )
}
"""The casts to types that more kernels take, by the type that they get rid of."""


def with_bias(op: Operator, form: Form) -> Form:
    """A layer's form with the bias that goes with its input."""
    data = next(iter(form.key.data), F32)
    bias = (I64 if data is QI16 else I32) if data.quantized else data
    return form.with_inputs({operands.bias_position(op): bias})


def diagnose(op: Operator, form: Form, target: Capabilities) -> tuple[str, Remedy | None]:
    """The most specific finding code for a form that does not run, and what would make it run."""
    wanted = form.definition.needs_bias or any(target.wants_bias(op, t.type) for t in op.outputs)
    if wanted and operands.first(op, Role.BIAS) is None:
        form = with_bias(op, form)
        if target.runs(form):
            return "missing-bias", FIX
    key = form.key
    if (
        form.output_types(Role.DATA) == [F32]
        and set(key.data) <= {F32}
        and set(key.weights) - {F32}
    ):
        return _diagnose_float_weights(op, form, target)
    if _runs_with_other_bias(op, form, target):
        return "bias-type", requantizing_remedy(op, form, target)
    types = key.data + key.outputs + key.weights
    legacy = QUI8 in types and target.rejects(Deviation.UINT8_ARITHMETIC)
    return "legacy-uint8" if legacy else "no-kernel", _retyping_remedy(op, form, target)


def _diagnose_float_weights(
    op: Operator, form: Form, target: Capabilities
) -> tuple[str, Remedy | None]:
    code = "hybrid" if operands.is_hybrid(op) else "no-kernel"
    decodable = all(t.constant and t.is_real for t in operands.inputs(op, Role.WEIGHT))
    if not decodable:
        return code, float_remedy(op, form, target)
    per_axis = quantized(_T.INT8, Spread.AXIS)
    per_tensor = form.swapped(per_axis, QI8, Role.WEIGHT)
    if per_tensor != form and target.takes(op, per_tensor):
        return code, PER_TENSOR_WEIGHTS
    return code, FLOAT_WEIGHTS


def _runs_with_other_bias(op: Operator, form: Form, target: Capabilities) -> bool:
    return any(
        target.runs(form.with_inputs({position: I64 if bias.type == _T.INT32 else I32}))
        for position, bias in operands.with_role(op, Role.BIAS)
        if bias.constant
    )


def _retyping_remedy(op: Operator, form: Form, target: Capabilities) -> Remedy | None:
    types = form.key.data + form.key.outputs + form.key.weights
    for cast in CASTS.values():
        if cast.source in types and target.runs(
            form.swapped(*cast, Role.DATA, Role.WEIGHT, Role.BIAS)
        ):
            return cast.remedy
    weights = dict(operands.with_role(op, Role.WEIGHT))
    if all(tensor.constant for tensor in weights.values()) and any(
        target.runs(form.with_inputs({position: other}))
        for position in weights
        for other in (quantized(_T.INT8, Spread.AXIS), QI8)
    ):
        return requantizing_remedy(op, form, target)
    return float_remedy(op, form, target)


def cause(code: str, op: Operator, key: TypeKey) -> str:
    """The start of the message for one of `diagnose`'s codes."""
    if code == "hybrid":
        return f"{op.name} is hybrid (dynamic-range), with {key.words}"
    if code == "missing-bias":
        return f"{op.name} has no bias"
    if code == "legacy-uint8":
        types = "" if key == TypeKey((QUI8,), outputs=(QUI8,)) else f", with {key.words}"
        return f"{op.name} is legacy uint8{types}"
    return f"{op.name} has the types {key.words}"


def requantizing_remedy(op: Operator, form: Form, target: Capabilities) -> Remedy | None:
    """The remedy for an operator whose types are right but whose parameters are not."""
    if op_def(op) is DEQUANTIZE:
        source = op.input(0)
        return FLOAT_WEIGHTS if source and source.constant else FLOAT_ACTIVATIONS
    if op_def(op).recurrent or not all(t.constant for t in operands.inputs(op, Role.WEIGHT)):
        return float_remedy(op, form, target)
    return FLOAT_WEIGHTS if operands.is_hybrid(op) else FIX


def _float_form(op: Operator, form: Form) -> Form:
    for type_ in {type_of(tensor) for tensor in op.operands() if tensor.is_real}:
        if type_.quantized:
            form = form.swapped(type_, F32, Role.DATA, Role.WEIGHT, Role.STATE)
    return form.with_inputs({i: F32 for i, _ in operands.with_role(op, Role.BIAS)})


def float_remedy(op: Operator, form: Form, target: Capabilities) -> Remedy | None:
    """Computing in float32, if the operator is quantized and the target has that kernel."""
    is_quantized = any(tensor.quantized and tensor.is_real for tensor in op.operands())
    return FLOAT_ACTIVATIONS if is_quantized and target.runs(_float_form(op, form)) else None
