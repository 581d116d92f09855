"""`requirements --op`: one operator, operand by operand."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tflite_types.dtypes.table import TensorType, row
from tflite_types.ops.declared.converter import Declaration, declaration
from tflite_types.ops.definition import OpDef, Operand, Role, definition_named
from tflite_types.targets.modes import support_named
from tflite_types.targets.modes.support import ModeSupport
from tflite_types.targets.modes.table import Mode


@dataclass(frozen=True)
class OperatorRequirements:
    """The fields are the keys of `operator_details` in `requirements --op --json`."""

    supported: bool | None
    """None if the target has the operator, but no probe has run it."""
    operands: list[dict[str, Any]]
    constraints: list[str]
    verified_forms: list[str]


def operator_requirements(
    operator: str, mode: str, *, target: str = "litert"
) -> OperatorRequirements:
    """What one operator needs to be in a mode."""
    support, definition = support_named(target), definition_named(operator)
    chosen = support.mode_named(mode)
    supported = support.admits(definition, chosen)
    forms = support.running_forms(definition, chosen) if supported else []
    return OperatorRequirements(
        supported if support.verified(definition) else None,
        list(_operands(definition, chosen, supported)),
        list(_constraints(definition, chosen, support, supported)),
        [key.words for key in forms],
    )


def _operands(definition: OpDef, mode: Mode, supported: bool) -> Iterator[dict[str, Any]]:
    converter = declaration(definition) or Declaration()
    for side, operands, lists in (
        ("input", definition.inputs, converter.inputs),
        ("output", definition.outputs, converter.outputs),
    ):
        for position, operand in enumerate(operands):
            declared = " ".join(lists[position : position + 1]).split()
            type_ = _operand_type(definition, operand, mode, declared)
            yield {
                "name": operand.name,
                "side": side,
                "role": operand.role.value,
                "optional": operand.optional,
                "types": [type_.name] if supported and type_ is not None else [],
                "declared": [word.upper() for word in declared],
            }


def _operand_type(
    definition: OpDef, operand: Operand, mode: Mode, declared: list[str]
) -> TensorType | None:
    only_int16 = [word for word in declared if word.startswith("q")] == ["qi16"]
    if mode.static and definition.recurrent and operand.role is Role.WEIGHT and only_int16:
        return TensorType.INT16  # Recurrent kernels keep some weights at 16 bits.
    by_role = {Role.DATA: mode.activations, Role.WEIGHT: mode.weights, Role.BIAS: mode.bias}
    return by_role.get(operand.role)


def _constraints(
    definition: OpDef, mode: Mode, support: ModeSupport, supported: bool
) -> Iterator[str]:
    if supported and mode.static:
        if fixed := definition.fixed_output(mode.data_type):
            yield "output scale {:.9g}, zero point {}".format(*fixed.first)
        elif support.shares_scale(definition, mode.data_type):
            yield "data inputs and outputs share scale and zero point"
        if Role.BIAS in definition.roles and not definition.recurrent:
            yield "bias scale = input scale x weight scale"
    may_be_per_axis = mode.per_axis is not False and row(mode.weights).is_integer
    if may_be_per_axis and definition.per_axis_dim is not None:
        if support.takes_per_axis(definition, mode):
            yield f"per-axis weights along axis {definition.per_axis_dim}"
