"""`ModeSupport`: which operators a mode admits, and why one in a model cannot be in it."""

from __future__ import annotations

from collections.abc import Collection

from tflite_types.advice import option
from tflite_types.errors import Refusal, UsageError, choose
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import OpDef, Role, op_def
from tflite_types.ops.forms import TypeKey
from tflite_types.ops.operand_type import OperandType
from tflite_types.ops.patterns.decoding import decodings, may_convert
from tflite_types.ops.patterns.whole_numbers import whole_numbers
from tflite_types.targets.modes.table import MODES, Mode
from tflite_types.targets.target import Target

WHOLE_NUMBERS = Refusal(
    "whole-numbers", "it holds indices, counts or flags, which rounding changes"
)

_ALIASES = {"int16x8": "int16", "16x8": "int16", "fp16": "float16"}


class ModeSupport:
    name: str
    title: str
    runtime: Target
    """The target that a rewrite into one of its modes is for."""
    modes: list[Mode]

    def mode_named(self, name: str) -> Mode:
        mode = MODES[choose("mode", _ALIASES.get(name.lower(), name), list(MODES))]
        if mode not in self.modes:
            advice = option("target", "converter")
            raise UsageError(f"{mode.name} is a mode of the converter only: add {advice}")
        return mode

    def blocker(self, op: Operator, mode: Mode, decoded: Collection[Tensor]) -> Refusal | None:
        """Why an operator cannot be in a mode, if it cannot. `decoded` count as constants.

        Calibration asks the same question, so it does what `requirements` predicts.
        """
        definition = op_def(op)
        if mode.static and definition.inlines:
            return None
        if not (op.is_custom or self.has(definition)):
            return Refusal("no-operator", f"{self.title} has no such operator")
        if mode.static:
            return self._static_blocker(op, mode, decoded)
        weights = operands.inputs(op, Role.WEIGHT)
        if self.admits(definition, mode) or not any(t.constant or t in decoded for t in weights):
            return None
        return self.weight_blocker(definition, mode)

    def blockers(self, graph: Subgraph, mode: Mode) -> dict[Operator, Refusal | None]:
        """The `blocker` of each operator of a subgraph, other than those that decode a constant."""
        decoded, whole = decodings(graph), whole_numbers(graph) if mode.static else set()
        return {
            op: self.blocker(op, mode, decoded) or (WHOLE_NUMBERS if op.writes(whole) else None)
            for op in graph.operators
            if not op.writes(decoded)
        }

    def _static_blocker(
        self, op: Operator, mode: Mode, decoded: Collection[Tensor]
    ) -> Refusal | None:
        real = [tensor.is_real for tensor in op.operands()]
        if not any(real) or (may_convert(op) and all(real)):
            return None
        if op.is_custom:
            reason = "it is a custom operator, so its operands keep their types"
            return None if computes_in(op, mode) else Refusal("custom", reason)
        if op_def(op).reinterprets:
            reason = (
                "it converts between real numbers and plain integers, which takes a float tensor"
            )
            return Refusal("reinterprets", reason)
        return self.integer_blocker(op, mode, decoded)

    # What subclasses answer

    def has(self, definition: OpDef) -> bool:
        raise NotImplementedError

    def verified(self, definition: OpDef) -> bool:
        """False for an operator that it has, but about whose types nothing is known."""
        raise NotImplementedError

    def admits(self, definition: OpDef, mode: Mode) -> bool:
        """Whether an operator is on a mode's list."""
        raise NotImplementedError

    def running_forms(self, definition: OpDef, mode: Mode) -> list[TypeKey]:
        """The forms in which an operator was seen to run in a mode."""
        raise NotImplementedError

    def takes_per_axis(self, definition: OpDef, mode: Mode) -> bool:
        raise NotImplementedError

    def shares_scale(self, definition: OpDef, type_: OperandType) -> bool:
        raise NotImplementedError

    def weight_blocker(self, definition: OpDef, mode: Mode) -> Refusal | None:
        """Why an operator with constant weights is not on the list of a float mode."""
        raise NotImplementedError

    def integer_blocker(
        self, op: Operator, mode: Mode, decoded: Collection[Tensor]
    ) -> Refusal | None:
        """Why a builtin operator that computes with real numbers cannot be in a static mode."""
        raise NotImplementedError


def computes_in(op: Operator, mode: Mode) -> bool:
    """Whether an operator's real data already has a mode's activation type."""
    return all(t.type == mode.activations for t in operands.data_operands(op) if t.is_real)
