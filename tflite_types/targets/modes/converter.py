"""The modes as the converter declares them, which differs both ways from what kernels run."""

from __future__ import annotations

from collections.abc import Collection

from tflite_types.dtypes.table import label
from tflite_types.errors import Refusal
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.declared.converter import Declaration, declaration
from tflite_types.ops.definition import OpDef, Role, op_def
from tflite_types.ops.forms import TypeKey
from tflite_types.ops.operand_type import OperandType
from tflite_types.targets import REFERENCE
from tflite_types.targets.modes import table
from tflite_types.targets.modes.support import ModeSupport
from tflite_types.targets.modes.table import Mode


class DeclaredSupport(ModeSupport):
    def __init__(self) -> None:
        self.name, self.title, self.runtime = "converter", "the converter", REFERENCE
        self.modes = list(table.MODES.values())

    def has(self, definition: OpDef) -> bool:
        return True

    def verified(self, definition: OpDef) -> bool:
        return True

    def admits(self, definition: OpDef, mode: Mode) -> bool:
        declared = declaration(definition)
        if declared is None:
            return False
        if mode.static:
            takes_axis = declared.per_axis or not mode.per_axis
            return takes_axis and _lists_static(declared, mode, declared.activation)
        return {
            table.DYNAMIC_RANGE: declared.dynamic_range == "kernel",
            table.WEIGHT_ONLY: declared.dynamic_range == "weight_only",
            table.FLOAT16: Role.WEIGHT in definition.roles,
            table.SPARSE: declared.sparse,
        }[mode]

    def running_forms(self, definition: OpDef, mode: Mode) -> list[TypeKey]:
        return []

    def takes_per_axis(self, definition: OpDef, mode: Mode) -> bool:
        return self.admits(definition, mode)

    def shares_scale(self, definition: OpDef, type_: OperandType) -> bool:
        return definition.ties_scales(type_)

    def weight_blocker(self, definition: OpDef, mode: Mode) -> Refusal | None:
        # Where it has a hybrid kernel, the converter can fall back to decoding the weights.
        if mode is table.WEIGHT_ONLY and self.admits(definition, table.DYNAMIC_RANGE):
            return None
        return Refusal("undeclared", f"the converter does not declare {mode.name} weights for it")

    def integer_blocker(
        self, op: Operator, mode: Mode, decoded: Collection[Tensor]
    ) -> Refusal | None:
        if op_def(op).call:
            return None
        declared, roles = declaration(op_def(op)), operands.roles(op)[0]
        if not (declared and declared.quantizable):
            return Refusal("undeclared", "the converter does not quantize it")
        # The published lists test an axis or a condition for a few operators; test the data.
        position = next(
            (roles.index(role) for role in (Role.DATA, Role.WEIGHT) if role in roles), 0
        )
        if _lists_static(declared, mode, position):
            return None
        reason = f"the converter does not declare {label(mode.activations)} for it in this mode"
        return Refusal("undeclared", reason)


def _lists_static(declared: Declaration, mode: Mode, position: int) -> bool:
    types, wanted = declared.input_types(position), repr(mode.data_type)
    in_variant = wanted in " ".join(declared.variant_inputs[:1]).split()
    if not (declared.quantizable and ("any" in types or {"f32", wanted} <= {*types} or in_variant)):
        return False
    if mode is table.INT16_MLIR:
        return declared.mlir_int16
    return not (mode is table.INT16 and declared.left_out_of_16x8)
