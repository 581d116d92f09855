"""What a change of type should do to one subgraph, before any of it is done."""

from __future__ import annotations

from dataclasses import dataclass, field

from tflite_types.dtypes.values import Values
from tflite_types.format.table import Array
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def
from tflite_types.ops.forms import Form
from tflite_types.rewriting.retyping.representation import Rep


@dataclass(slots=True)
class Operands:
    """The representation that an operator has, or should have, for each operand."""

    inputs: list[Rep | None]
    outputs: list[Rep]
    integers: dict[int, Values] = field(default_factory=dict, compare=False)
    """By input position, the elements that a quantizer chose for a constant."""
    bias_shift: Array | None = field(default=None, compare=False)
    """What that quantizer would add to the bias."""

    @classmethod
    def of(cls, op: Operator) -> Operands:
        return cls([Rep.of(t) if t else None for t in op.inputs], [Rep.of(t) for t in op.outputs])

    def copy(self) -> Operands:
        return Operands([*self.inputs], [*self.outputs], {**self.integers}, self.bias_shift)

    def form(self, op: Operator) -> Form:
        inputs = tuple([rep.operand_type if rep else None for rep in self.inputs])
        return Form(op_def(op), inputs, tuple([rep.operand_type for rep in self.outputs]))


@dataclass
class TypePlan:
    """Anything not named keeps its representation."""

    operators: dict[Operator, Operands] = field(default_factory=dict)
    inputs: dict[Tensor, Rep] = field(default_factory=dict)
    outputs: dict[Tensor, Rep] = field(default_factory=dict)
    drafts: dict[Operator, Operator] = field(default_factory=dict)
    """For an operator that first needs other constants, such as a bias, a copy that reads them."""

    def __bool__(self) -> bool:
        return bool(self.operators or self.inputs or self.outputs)

    def add(self, op: Operator, draft: Operator, operands: Operands) -> None:
        self.operators[op] = operands
        if draft is not op:
            self.drafts[op] = draft
