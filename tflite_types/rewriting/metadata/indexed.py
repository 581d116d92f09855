"""Keeping true what depends on how tensors, operators and their codes are numbered."""

from __future__ import annotations

from contextlib import suppress

from tflite_types.errors import ModelError, RewriteError
from tflite_types.graph.constant import InMemory
from tflite_types.graph.model import DEPENDENCIES_ENTRY, MEMORY_PLAN_ENTRY, Model
from tflite_types.metadata import dependencies, memory_plan
from tflite_types.ops.families.custom import holds_arena_addresses
from tflite_types.rewriting.journal import Journal
from tflite_types.targets.target import Target


class IndexedMetadata:
    """Made before the passes, so that it can turn indices into references while they hold."""

    def __init__(self, model: Model, target: Target) -> None:
        self._model, self._target, plan = model, target, model.entry(MEMORY_PLAN_ENTRY)
        self._plan = plan if plan and not memory_plan.plan_problem(plan, model) else None
        self._invalid = None if self._plan else plan
        offsets = memory_plan.read_offsets(plan, model) if plan else {}
        self._placed = {tensor: (offset, tensor.type) for tensor, offset in offsets.items()}
        compiled = filter(holds_arena_addresses, model.operators() if plan else ())
        self._pinned = {op: [offsets.get(tensor) for tensor in op.operands()] for op in compiled}
        """The offsets that have to go with an operator's operands, whichever tensors they are."""
        data = model.entry(DEPENDENCIES_ENTRY)
        self._edges = dependencies.read_edges(data, model) if data else None

    def refresh(self, journal: Journal) -> None:
        model = self._model
        model.forget_numbering()
        for name, write in (
            (MEMORY_PLAN_ENTRY, self._memory_plan),
            (DEPENDENCIES_ENTRY, self._dependencies),
        ):
            data = write() if model.entry(name) else None
            if data is None and name == MEMORY_PLAN_ENTRY and self._pinned:
                raise RewriteError(
                    f"its Ethos-U code depends on the arena offsets in {name}, which cannot be "
                    "kept. Rewrite the model from before Vela, then compile that."
                )
            if not model.entry(name):
                continue
            model.set_entry(name, None if data is None else InMemory(data))
            if data is None:
                journal.warn(
                    f"{name} could not be updated and was dropped; it is only a runtime hint."
                )

    def _memory_plan(self) -> bytes | None:
        """The input's offsets if they still serve as well as new ones would."""
        from tflite_types.targets.micro_memory.planning import Planner

        model = self._model
        if model.entry(MEMORY_PLAN_ENTRY) == self._invalid:
            return None
        carried = self._carried_plan(self._plan) if self._plan else None
        with suppress(ModelError):
            planner = Planner(model, self._target.builds)
            fresh = planner.best()
            if carried is None or fresh.cost < planner.stored(carried).cost:
                return memory_plan.written(model, fresh.offsets)
        return carried

    def _carried_plan(self, old: bytes) -> bytes | None:
        offsets = {
            tensor: at for tensor, (at, type_) in self._placed.items() if tensor.type == type_
        }
        for op, pinned in self._pinned.items():
            offsets |= {
                t: at for t, at in zip(op.operands(), pinned, strict=True) if at is not None
            }
        plan = memory_plan.with_offsets(old, self._model, offsets)
        return None if memory_plan.plan_problem(plan, self._model) else plan

    def _dependencies(self) -> bytes | None:
        return None if self._edges is None else dependencies.write_edges(self._edges, self._model)
