"""Carrying out a `TypePlan`: the graph operation behind every change of type.

It retypes activations, re-encodes constants, and puts conversions where neighbours disagree.
Existing conversions bend to fit, and go when they have nothing left to convert.
"""

from __future__ import annotations

from tflite_types.dtypes.table import label
from tflite_types.dtypes.values import Values
from tflite_types.errors import RewriteError
from tflite_types.graph.constant import Computed
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.patterns.decoding import densifies, is_conversion
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.editing import new_operator, refresh
from tflite_types.rewriting.retyping.biases import adopt
from tflite_types.rewriting.retyping.plan import Operands, TypePlan
from tflite_types.rewriting.retyping.representation import (
    Rep,
    converted_values,
    converter,
    represent,
    route,
)
from tflite_types.targets.target import Target


def retype(context: Context, graph: Subgraph, plan: TypePlan) -> bool:
    """Carry out a plan, and return whether that changed anything."""
    if not plan:
        return False
    revision = graph.revision
    for op, draft in plan.drafts.items():
        adopt(graph, op, draft)
    _Retyper(context, graph, plan).run()
    if graph.revision == revision:
        return False
    context.prune(graph)
    return True


def conversions(graph: Subgraph, source: Tensor, result: Tensor, target: Target) -> list[Operator]:
    """New operators that turn one tensor into another; none if the target has no way to."""
    chain, steps = route(Rep.of(source), Rep.of(result), target) or [], []
    for step, rep in enumerate(chain, 1):
        output = result if step == len(chain) else _sibling(graph, result, rep)
        definition = converter(Rep.of(source), rep)
        assert definition
        steps.append(new_operator(definition, [source], output))
        source = output
    return steps


def _sibling(graph: Subgraph, tensor: Tensor, rep: Rep) -> Tensor:
    return graph.add(tensor.like(f"{tensor.name}_{label(rep.type)}", *rep))


class _Retyper:
    def __init__(self, context: Context, graph: Subgraph, plan: TypePlan) -> None:
        self.context, self.graph, self.plan = context, graph, plan
        self.current: Operator | None = None
        """New conversions go before this one, or at the end."""
        self.old = {tensor: Rep.of(tensor) for tensor in graph.tensors}
        self.exits = {t: plan.outputs.get(t, self.old[t]) for t in graph.outputs}
        self.versions: dict[Tensor, dict[Rep, Tensor]] = {}
        """Per original tensor, what holds it in each representation. The first is its source."""
        self.claimed: set[Tensor] = set()
        self.conversions = {op for op in graph.operators if self.bends(op)}
        self.operands = {op: plan.operators.get(op) or Operands.of(op) for op in graph.operators}
        self.wanted: dict[Tensor, list[Rep]] = {t: [rep] for t, rep in self.exits.items()}
        for op, operands in self.operands.items():
            for tensor, rep in zip(op.inputs, operands.inputs, strict=True):
                if tensor and rep and op not in self.conversions:
                    self.wanted.setdefault(tensor, []).append(rep)

    def bends(self, op: Operator) -> bool:
        # Re-encoding a sparse constant makes it dense, which leaves nothing to densify.
        return is_conversion(op) or (densifies(op) and op in self.plan.operators)

    def run(self) -> None:
        for tensor in self.graph.inputs:
            self.claim(tensor, self.plan.inputs.get(tensor, self.old[tensor]))
        for op in self.graph.operators:
            self.current = op
            (self.conversion if op in self.conversions else self.operator)(op)
        self.current = None
        renamed: dict[Tensor, Tensor] = {}
        for tensor, rep in self.exits.items():
            self.exit(tensor, self.version(tensor, rep), renamed)
        for holder, tensor in renamed.items():
            self.graph.substitute(holder, tensor)

    def claim(self, tensor: Tensor, rep: Rep) -> Tensor:
        """Let the original tensor object, with its name and place, hold one representation."""
        if rep != self.old[tensor]:
            represent(self.graph, tensor, rep)
        self.claimed.add(tensor)
        self.versions.setdefault(tensor, {})[rep] = tensor
        return tensor

    def holder(self, tensor: Tensor, rep: Rep) -> Tensor:
        """A tensor for an operator to write this value to. A subgraph's output keeps its object."""
        if tensor not in self.claimed and self.exits.get(tensor, rep) == rep:
            return self.claim(tensor, rep)
        fresh = _sibling(self.graph, tensor, rep)
        self.versions.setdefault(tensor, {})[rep] = fresh
        return fresh

    def source(self, tensor: Tensor, rep: Rep) -> tuple[Rep, Tensor]:
        """The form in which a value is made. One that nothing writes can be made in `rep`."""
        if tensor not in self.versions:
            self.claim(tensor, self.old[tensor] if tensor.constant else rep)
        return next(iter(self.versions[tensor].items()))

    def version(self, tensor: Tensor, rep: Rep, integers: Values | None = None) -> Tensor:
        """A tensor that holds this value in this representation by now."""
        _, source = self.source(tensor, rep)
        if rep not in self.versions[tensor]:
            if source.constant:
                self.versions[tensor][rep] = self.reencoded(source, rep, integers)
            else:
                self.convert(source, self.holder(tensor, rep))
        return self.versions[tensor][rep]

    def reencoded(self, constant: Tensor, rep: Rep, integers: Values | None = None) -> Tensor:
        copy = constant.like(constant.name, *rep)
        copy.data = self.context.shared.once(
            constant,
            rep,
            lambda: Computed(integers or converted_values(constant, rep), rep.type),
            flat=rep.quantization is None,
        )
        return self.graph.add(copy)

    def convert(self, source: Tensor, result: Tensor) -> None:
        steps = conversions(self.graph, source, result, self.context.target)
        if not steps:
            original = min(source.name, result.name, key=len)
            raise RewriteError(
                f"tensor {original!r} would have to be converted from {Rep.of(source)} to "
                f"{Rep.of(result)}, and {self.context.target.title} has no operator for that"
            )
        self.graph.insert(steps, self.current)

    def operator(self, op: Operator) -> None:
        before = Operands(
            [self.old[t] if t else None for t in op.inputs], [self.old[t] for t in op.outputs]
        )
        planned = self.operands[op]
        inputs = [
            self.version(tensor, rep, planned.integers.get(i)) if tensor and rep else None
            for i, (tensor, rep) in enumerate(zip(op.inputs, planned.inputs, strict=True))
        ]
        outputs = [self.holder(t, rep) for t, rep in zip(op.outputs, planned.outputs, strict=True)]
        self.graph.update(op, inputs=inputs, outputs=outputs)
        if before != planned:
            refresh(self.graph, op)

    def conversion(self, op: Operator) -> None:
        tensor, result, planned = op.inputs[0], op.outputs[0], self.operands[op]
        planned_input = planned.inputs[0]
        assert tensor and planned_input
        rep, source = self.source(tensor, planned_input)
        if source.constant and (source is tensor or rep == self.old[tensor]):
            rep, source = planned_input, self.version(tensor, planned_input)
        new = self.converted_to(rep, tensor, result, planned.outputs[0])
        unchanged = (rep, new) == (self.old[tensor], self.old[result])
        if unchanged and (rep != new or result in self.exits or source.blocks):
            self.graph.update(op, inputs=[source], outputs=[self.holder(result, new)])
            return
        if rep == new:
            self.versions[result] = {rep: source}
        elif source.constant and new.quantization:
            self.versions[result] = {new: self.reencoded(source, new)}
        else:
            self.convert(source, self.holder(result, new))
        self.graph.remove(op)

    def converted_to(self, rep: Rep, tensor: Tensor, result: Tensor, planned: Rep) -> Rep:
        """What a conversion from `rep` should give: nothing new if its readers can do without."""
        old, wanted = self.old[result], self.wanted.get(result, [planned])
        new = next((choice for choice in (rep, old) if choice in wanted), wanted[0])
        if rep == self.old[tensor] and rep != new and not route(rep, new, self.context.target):
            return old  # The target lacks this conversion either way; do not add to the damage.
        return new

    def exit(self, tensor: Tensor, holder: Tensor, renamed: dict[Tensor, Tensor]) -> None:
        """Make a subgraph's output the tensor that ends up holding its value."""
        if holder is tensor:
            return
        if tensor in self.claimed:
            self.context.model.replace_output(self.graph, tensor, holder)
            return
        self.claim(tensor, self.exits[tensor])
        is_taken = holder in self.exits or holder in renamed or holder in self.graph.inputs
        if holder.constant or is_taken:
            self.convert(holder, tensor)
        else:
            renamed[holder] = tensor
