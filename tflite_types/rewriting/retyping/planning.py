"""Planning a change of type across a whole model: every subgraph, and the calls between them."""

from __future__ import annotations

from collections.abc import Mapping

from tflite_types.errors import Refusal
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.patterns.decoding import is_conversion
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.retyping.plan import Operands, TypePlan
from tflite_types.rewriting.retyping.representation import Rep, converts
from tflite_types.rewriting.selection import Selection


class TypeChange:
    """A subclass says what each tensor should become, and what the target's kernels allow."""

    def convert(self, tensor: Tensor, role: Role) -> Rep | None:
        """The new representation of a tensor in a role, or None if it is not concerned."""
        raise NotImplementedError

    def fit(self, op: Operator, wanted: Operands) -> Operands | Refusal:
        """Operands near those wanted that the target runs, or why there are none."""
        raise NotImplementedError

    def draft(self, op: Operator) -> Operator:
        """The operator with any constant that it has to gain for this change."""
        return op


class Planner:
    def __init__(
        self, context: Context, change: TypeChange, selection: Selection, keep_io: bool
    ) -> None:
        self.context, self.change, self.selection = context, change, selection
        self.concerned = self.taken = 0
        """How many operators have an operand that should change, and how many change."""
        self.called = context.model.called_subgraphs()
        self.frozen = self._frozen_subgraphs(keep_io)
        """Those whose inputs and outputs keep their types."""
        accessors = (op for op in context.model.operators() if op_def(op).accesses_variable)
        self.variables_frozen = not all(map(self._can_follow, accessors))

    def plans(self) -> list[tuple[Subgraph, TypePlan]]:
        return [(graph, self._plan(graph)) for graph in self.context.model.subgraphs]

    def _frozen_subgraphs(self, keep_io: bool) -> set[Subgraph]:
        model = self.context.model
        calls = {op: set(op.callees) for op in model.operators() if op.callees}
        frozen = set(model.entry_subgraphs() if keep_io else ())
        for op, callees in calls.items():
            if not (op_def(op).call and self.selection.admits(op)):
                frozen |= callees
        # The subgraphs of one call have one boundary between them.
        while grown := [c for c in calls.values() if c & frozen and not c <= frozen]:
            frozen.update(*grown)
        return frozen

    def _can_follow(self, op: Operator) -> bool:
        wanted = self._wanted(op, {})
        if wanted == Operands.of(op):
            return True
        return self.selection.admits(op) and not isinstance(self.change.fit(op, wanted), Refusal)

    def _plan(self, graph: Subgraph) -> TypePlan:
        plan, made = TypePlan(), dict[Tensor, Rep]()
        for op in graph.operators:
            if not is_conversion(op):
                self._plan_operator(op, plan, made)
        if graph not in self.frozen:
            self._plan_boundary(graph, plan, made)
        self._plan_conversions(graph, plan)
        return plan

    def _plan_operator(self, op: Operator, plan: TypePlan, made: dict[Tensor, Rep]) -> None:
        draft = self.change.draft(op)
        wanted, present = self._wanted(draft, made), Operands.of(draft)
        if wanted == present:
            return
        self.concerned += 1
        if not self.selection.admits(op):
            self.selection.note_excluded(self.context.journal, op, op.label)
            return
        fitted = self._fit(draft, wanted)
        if isinstance(fitted, Refusal):
            self.context.journal.skip(fitted.code, f"{op.name}: {fitted.reason}", op.label)
        elif fitted != present:
            self.taken += 1
            plan.add(op, draft, fitted)
            # Otherwise readers get the range that they had, which may have been clamping.
            ranges = {Rep.of(tensor) for tensor in operands.data_operands(op)}
            if len(ranges) == 1 or op_def(op).fixed_outputs:
                made.update(zip(op.outputs, fitted.outputs, strict=True))

    def _wanted(self, op: Operator, made: Mapping[Tensor, Rep]) -> Operands:
        definition, (input_roles, output_roles) = op_def(op), operands.roles(op)
        if definition.call or definition.accesses_variable:
            made = {}  # The other side knows only what `convert` gives.

        def rep(tensor: Tensor, role: Role) -> Rep:
            new = self.change.convert(tensor, Role.DATA if definition.call else role)
            if new is None:
                return Rep.of(tensor)
            return made[tensor] if tensor in made and made[tensor].type == new.type else new

        return Operands(
            [rep(t, role) if t else None for t, role in zip(op.inputs, input_roles, strict=True)],
            list(map(rep, op.outputs, output_roles)),
        )

    def _fit(self, op: Operator, wanted: Operands) -> Operands | Refusal:
        definition = op_def(op)
        if definition.fixed_types or not definition.inputs:
            return no_kernel("its operands must keep their types")
        if op.callees:
            free = self.frozen.isdisjoint(op.callees)
            return wanted if free else no_kernel("its subgraphs keep their types")
        if definition.accesses_variable and self.variables_frozen:
            return no_kernel("variables keep their type unless every reader and writer can change")
        return self.change.fit(op, wanted)

    def _plan_boundary(self, graph: Subgraph, plan: TypePlan, made: Mapping[Tensor, Rep]) -> None:
        plan.inputs = {t: rep for t in graph.inputs if (rep := self.change.convert(t, Role.DATA))}
        plan.outputs = {t: rep for t in graph.outputs if (rep := self.change.convert(t, Role.DATA))}
        if graph in self.called:
            return  # Callers convert to exactly what `convert` gives; a program takes what it gets.
        plan.outputs = {tensor: made.get(tensor, rep) for tensor, rep in plan.outputs.items()}
        # An input or output keeps its type next to a custom or an unselected operator.
        for op in graph.operators:
            if op.is_custom or not self.selection.admits(op):
                for tensor in op.operands():
                    plan.inputs.pop(tensor, None)
                for tensor in op.outputs:
                    plan.outputs.pop(tensor, None)

    def _plan_conversions(self, graph: Subgraph, plan: TypePlan) -> None:
        """A conversion's result takes the new type only if what reads it gains by that."""
        moved = set(plan.outputs)
        converted_to: dict[Tensor | None, list[Rep]] = {}
        for op in reversed(graph.operators):
            if not is_conversion(op):
                reps = plan.operators[op].inputs if op in plan.operators else []
                moved.update(
                    t for t, rep in zip(op.inputs, reps, strict=False) if t and rep != Rep.of(t)
                )
                continue
            wanted, result = self._wanted(op, {}), op.outputs[0]
            if not (result in moved or self._converts_onward(wanted, converted_to.get(result, []))):
                wanted.outputs[0] = Rep.of(result)
            if wanted != Operands.of(op) and (result in moved or self.selection.admits(op)):
                plan.operators[op] = wanted
            converted_to.setdefault(op.inputs[0], []).extend(wanted.outputs)

    def _converts_onward(self, wanted: Operands, further: list[Rep]) -> bool:
        """Whether the conversions that read this one's result could start from the new type."""
        new = wanted.outputs[0]
        hops = [(wanted.inputs[0] or new, new), *((new, rep) for rep in further)]
        return bool(further) and all(a == b or converts(a, b, self.context.target) for a, b in hops)


def no_kernel(reason: str) -> Refusal:
    return Refusal("no-kernel", reason)


READS_STORED_INTEGERS = no_kernel("it reads stored integers as they are")
