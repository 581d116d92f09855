"""Forms: an operator with the type of each operand, and the keys that the measured tables list."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.ops import operands
from tflite_types.ops.definition import OpDef, Role, op_def
from tflite_types.ops.operand_type import QI8, QUI8, OperandType, plain, type_of

Types = tuple[OperandType, ...]

_PREFIXES = ("", "w:", "b:", "s:")
_ROLE_WORDS = ("", "weights", "bias", "state")
_USUALLY_QUANTIZED = tuple(map(plain, (TensorType.INT8, TensorType.UINT8, TensorType.INT16)))


class TypeKey(NamedTuple):
    """Types by role. `qi8 w:qi8/axis b:i32->qi8` is int8 data, per-axis weights, an int32 bias."""

    data: Types = ()
    weights: Types = ()
    bias: Types = ()
    state: Types = ()
    outputs: Types = ()

    @classmethod
    def parse(cls, text: str) -> TypeKey:
        inputs, outputs = text.split("->")
        parts = {part[: part.find(":") + 1]: part.rpartition(":")[2] for part in inputs.split()}
        lists = [*(parts.get(prefix, "") for prefix in _PREFIXES), outputs]
        return cls(*(tuple(map(OperandType.parse, filter(None, x.split(",")))) for x in lists))

    @property
    def empty(self) -> bool:
        return not any(self)

    @property
    def mixes_types(self) -> bool:
        """Whether its data is of more than one element type."""
        return len({operand.type for operand in self.data + self.outputs}) > 1

    @property
    def words(self) -> str:
        """Such as "float32, per-axis int8 weights -> float32"."""
        parts = zip(self[:4], _ROLE_WORDS, strict=True)
        left = ", ".join(_words(types, role) for types, role in parts if types)
        right = _words(self.outputs, "")
        return f"{left} -> {right}" if left and right and left != right else left or right


def _words(types: Types, role: str) -> str:
    names = [
        f"unquantized {t.words}" if t in _USUALLY_QUANTIZED and not role else t.words for t in types
    ]
    return f"{' and '.join(names)} {role}".strip()


class Form(NamedTuple):
    """An operator with one type per operand; None for an absent input."""

    definition: OpDef
    inputs: tuple[OperandType | None, ...]
    outputs: Types

    @classmethod
    def of(cls, op: Operator) -> Form:
        inputs = [type_of(tensor) if tensor else None for tensor in op.inputs]
        if QUI8 in inputs:
            for i, weight in operands.with_role(op, Role.WEIGHT):
                if operands.holds_signed_bytes(op, weight):
                    inputs[i] = QI8
        return cls(op_def(op), tuple(inputs), tuple([type_of(t) for t in op.outputs]))

    @property
    def roles(self) -> tuple[list[Role], list[Role]]:
        return self.definition.roles_for(len(self.inputs), len(self.outputs))

    def input_types(self, role: Role) -> list[OperandType]:
        return [t for t, has in zip(self.inputs, self.roles[0], strict=True) if t and has is role]

    def output_types(self, role: Role) -> list[OperandType]:
        return [t for t, has in zip(self.outputs, self.roles[1], strict=True) if has is role]

    def with_inputs(self, types: Mapping[int, OperandType]) -> Form:
        padded = [*self.inputs, *[None] * (max(types, default=0) + 1 - len(self.inputs))]
        return self._replace(inputs=tuple(types.get(i, old) for i, old in enumerate(padded)))

    def swapped(self, old: OperandType, new: OperandType, *roles: Role) -> Form:
        """The form with one type replaced in the operands of some roles."""
        inputs = zip(self.inputs, self.roles[0], strict=True)
        outputs = zip(self.outputs, self.roles[1], strict=True)
        return Form(
            self.definition,
            tuple(new if type_ is old and role in roles else type_ for type_, role in inputs),
            tuple(new if type_ is old and role in roles else type_ for type_, role in outputs),
        )

    @property
    def missing_operand(self) -> str | None:
        """The name of the first required operand that it lacks."""
        return _missing_operand(self)

    @property
    def key(self) -> TypeKey:
        """The distinct types of its data, weights, bias and state."""
        return _key(self)

    @property
    def index_key(self) -> TypeKey:
        """The type of each index operand."""
        return _index_key(self)


def _distinct(types: Iterable[OperandType]) -> Types:
    return tuple(dict.fromkeys(types))


def _unquantized(types: Iterable[OperandType]) -> Types:
    return tuple(plain(operand.type) for operand in types)


@cache
def _key(form: Form) -> TypeKey:
    return TypeKey(
        _distinct(form.input_types(Role.DATA)),
        _distinct(form.input_types(Role.WEIGHT)),
        _distinct(_unquantized(form.input_types(Role.BIAS))),
        _distinct(form.input_types(Role.STATE)),
        _distinct(form.output_types(Role.DATA)),
    )


@cache
def _index_key(form: Form) -> TypeKey:
    inputs, outputs = form.input_types(Role.INDEX), form.output_types(Role.INDEX)
    return TypeKey(_unquantized(inputs), outputs=_unquantized(outputs))


@cache
def _missing_operand(form: Form) -> str | None:
    inputs, absent_outputs = form.definition.inputs, form.definition.outputs[len(form.outputs) :]
    present = {i for i, type_ in enumerate(form.inputs) if type_}
    missing = [o for i, o in enumerate(inputs) if not o.optional and i not in present]
    missing += [o for o in absent_outputs if not (o.variadic or o.optional)]
    return missing[0].name if missing else None
