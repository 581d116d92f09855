"""`PlanMemory`: the order of operators and the arena offsets that need the least RAM."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from tflite_types.advice import FIX, Remedy
from tflite_types.errors import ModelError, UsageError
from tflite_types.graph.constant import InMemory
from tflite_types.graph.model import DEPENDENCIES_ENTRY, MEMORY_PLAN_ENTRY, Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import named
from tflite_types.metadata import dependencies, memory_plan
from tflite_types.ops.shapes.inference import Inference
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.journal import Journal
from tflite_types.rewriting.passes.base import Pass, Preserved
from tflite_types.rewriting.transforms.ordering import Budget, Ordering
from tflite_types.targets.base.builds import REFERENCE
from tflite_types.targets.micro_devices import MICRO
from tflite_types.targets.micro_memory.kernels import fixed_bytes
from tflite_types.targets.micro_memory.planning import Plan, Planner
from tflite_types.text import some

_NEAR = 1.1
"""A plan within this factor of the most bytes live at once needs no explanation."""


@dataclass(frozen=True)
class PlanMemory(Pass):
    """Order the operators and store arena offsets, for the least RAM on TFLite Micro.

    The results stay the same to the bit, and the arena that the target needs never grows. Other
    runtimes ignore the offsets.
    """

    _preserves = Preserved.BOUNDARY | Preserved.GRAPH

    def _apply(self, context: Context) -> None:
        model, journal, target = context.model, context.journal, context.target
        if target.planner:
            raise UsageError(
                f"{target.planner} plans the memory for the {target.title}, and a plan made "
                f"beforehand ruins the model that it writes. Leave {self._step()} out."
            )
        undo, stored = context.checkpoint(), model.entry(MEMORY_PLAN_ENTRY)
        invalid = stored is not None and memory_plan.plan_problem(stored, model)
        try:
            _require_true_sizes(model)
            planner = Planner(model, target.builds)
            before = None if invalid else planner.stored(stored or b"")
            moved, plan = _with_better_order(context, planner)
        except ModelError as error:
            journal.skip("plan-memory", f"memory is not planned: {error}", None)
            return
        if stored and before and plan.cost >= before.cost:
            undo()
            journal.skip("already", "its memory plan is as good as any found", None, partial=False)
            return
        model.set_entry(MEMORY_PLAN_ENTRY, InMemory(memory_plan.written(model, plan.offsets)))
        for op in moved:
            journal.change("plan-memory", "operators moved, so that less is live at once", op.label)
        _report(journal, model, plan, before.size if before else None)


def _require_true_sizes(model: Model) -> None:
    """A kernel that writes more than its output's stored size would run into its neighbour."""
    for tensor, shape in Inference(model).stale().items():
        if math.prod(shape) != tensor.size:
            raise ModelError(
                f"{named(tensor)} is stored as {list(tensor.shape)}, but a run makes it "
                f"{list(shape)}. Add {Remedy(*FIX.passes, target=MICRO.name).spelled}"
            )


def _with_better_order(context: Context, planner: Planner) -> tuple[list[Operator], Plan]:
    """Reorder the model if that gives a smaller plan. Returns what moved, and the plan."""
    model, plan = context.model, planner.best()
    data = model.entry(DEPENDENCIES_ENTRY)
    edges = dependencies.read_edges(data, model) if data else {}
    # If the entry is unreadable, any operators may have to keep their order.
    if edges is None or not (orders := _Orders(planner, edges).changed()):
        return [], plan
    old = {graph: graph.operators for graph in orders}
    undo = context.checkpoint()
    for graph, order in orders.items():
        for op in order:
            graph.remove(op)
            graph.insert([op])
    if (new := Planner(model, context.target.builds).best()).cost >= plan.cost:
        undo()
        return [], plan
    if data:
        model.set_entry(DEPENDENCIES_ENTRY, InMemory(dependencies.write_edges(edges, model)))
    return [op for graph in orders for op in _moved(old[graph], orders[graph])], new


def _moved(old: Sequence[Operator], new: Sequence[Operator]) -> list[Operator]:
    """Those that now follow another operator."""
    followed = dict(zip(old, [None, *old], strict=False))
    return [op for op, before in zip(new, [None, *new], strict=False) if followed[op] is not before]


class _Orders:
    """Finds each subgraph's order once, those that it runs first."""

    def __init__(self, planner: Planner, edges: dependencies.Edges) -> None:
        self.model, self.planner, self.edges, self.budget = planner.model, planner, edges, Budget()
        self.found: dict[Subgraph, tuple[list[Operator], int]] = {}

    def changed(self) -> dict[Subgraph, list[Operator]]:
        orders = {graph: self.best(graph)[0] for graph in self.model.subgraphs}
        return {graph: order for graph, order in orders.items() if order != list(graph.operators)}

    def best(self, graph: Subgraph) -> tuple[list[Operator], int]:
        if graph not in self.found:
            extra = {
                op: self.planner.scratch(op)
                + max((self.best(callee)[1] for callee in op.callees), default=0)
                for op in graph.operators
            }
            edges = self.edges.get(graph, ())
            self.found[graph] = Ordering(graph, self.planner.sizes, extra, edges).best(self.budget)
        return self.found[graph]


def _report(journal: Journal, model: Model, plan: Plan, before: int | None) -> None:
    gain = f", down from {before:,}" if before and before > plan.size else ""
    journal.change(
        "plan-memory",
        f"arena offsets stored: activations take {plan.size:,} bytes on TFLite Micro{gain}, "
        f"and {plan.least:,} are live at once",
        None,
    )
    if plan.size > _NEAR * plan.least:
        journal.warn(
            f"The memory plan is {plan.size / plan.least - 1:.0%} above the most bytes live at "
            f"once: {plan.excuse}."
        )
    if unknown := sorted(
        {op.name for op in model.operators() if fixed_bytes(op, REFERENCE) is None}
    ):
        journal.warn(
            f"TFLite Micro lacks {some(unknown)}. The memory plan is valid, but leaves no room "
            "for any scratch buffers that your own kernels ask for: those come on top."
        )
