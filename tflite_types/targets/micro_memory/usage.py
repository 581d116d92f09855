"""The arena that a model needs, as Micro's Python interpreter counts it."""

from __future__ import annotations

from functools import cached_property

from tflite_types.errors import ModelError
from tflite_types.graph.model import COMPRESSION_ENTRY, MEMORY_PLAN_ENTRY, Model
from tflite_types.graph.operator import Operator
from tflite_types.metadata.memory_plan import read_offsets
from tflite_types.ops.families.custom import holds_arena_addresses
from tflite_types.targets.base.arena import Arena
from tflite_types.targets.micro_memory import tail
from tflite_types.targets.micro_memory.blocks import aligned, live_bytes
from tflite_types.targets.micro_memory.head import Head


class Usage:
    """Each property raises ModelError, with the reason, if its figures cannot be told."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.offsets = read_offsets(model.entry(MEMORY_PLAN_ENTRY) or b"", model)

    @cached_property
    def head(self) -> Head:
        return Head(self.model)

    @cached_property
    def arena(self) -> Arena:
        persistent = sum(self.persistent.values())
        persistent = aligned(persistent + tail.interpreter_bytes(self.model, self.offsets))
        activations = self.head.size(self.offsets)
        return Arena(activations, persistent, activations + persistent)

    @cached_property
    def persistent(self) -> dict[Operator, int]:
        if self.model.entry(COMPRESSION_ENTRY):
            raise ModelError("only a special build of TFLite Micro reads its compressed weights")
        if any(map(holds_arena_addresses, self.model.operators())):
            raise ModelError("it is compiled for an Ethos-U, and Vela reports what that needs")
        return tail.by_operator(self.model, self.offsets)

    @cached_property
    def live(self) -> dict[Operator, int]:
        """The most bytes in use in the head while each operator runs."""
        lifetimes = self.head.true_lifetimes()
        live = live_bytes(self.head.blocks(lifetimes, self.offsets), lifetimes.steps)
        return {op: max(live[step] for step in steps) for op, steps in lifetimes.runs.items()}
