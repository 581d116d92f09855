"""The arena that a model needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from tflite_types.errors import ModelError
from tflite_types.graph.model import COMPRESSION_ENTRY, MEMORY_PLAN_ENTRY, Model
from tflite_types.graph.operator import Operator
from tflite_types.metadata.memory_plan import read_offsets
from tflite_types.ops.families.custom import holds_arena_addresses
from tflite_types.targets.base.arena import Arena
from tflite_types.targets.base.builds import Build
from tflite_types.targets.micro_memory import setup, tail
from tflite_types.targets.micro_memory.blocks import aligned, live_bytes
from tflite_types.targets.micro_memory.head import Head

_MARGIN, _MARGIN_PER_OPERATOR = 64, 4
"""For an arena that is not aligned, and for more padding in the tail than is usual."""


def arena_on(builds: Sequence[Build], model: Model) -> Arena:
    """What is in use on the first build, and what the one that needs most needs."""
    arenas = [Usage(model, build).arena for build in builds]
    return replace(arenas[0], needed=max(arena.needed for arena in arenas))


class Usage:
    """Each property raises ModelError, with the reason, if its figures cannot be told."""

    def __init__(self, model: Model, build: Build) -> None:
        self.model, self.build = model, build
        self.offsets = read_offsets(model.entry(MEMORY_PLAN_ENTRY) or b"", model)

    @cached_property
    def head(self) -> Head:
        return Head(self.model, self.build)

    @cached_property
    def arena(self) -> Arena:
        model, build = self.model, self.build
        persistent = sum(self.persistent.values())
        persistent = aligned(persistent + tail.interpreter_bytes(model, self.offsets, build))
        activations = self.head.size(self.offsets)
        total = activations + persistent
        meanwhile = setup.peak(self.head, build, persistent - tail.boundary_bytes(model, build))
        margin = _MARGIN + _MARGIN_PER_OPERATOR * len(self.persistent)
        return Arena(activations, persistent, total, aligned(max(total, meanwhile) + margin))

    @cached_property
    def persistent(self) -> dict[Operator, int]:
        if self.model.entry(COMPRESSION_ENTRY):
            raise ModelError("only a special build of TFLite Micro reads its compressed weights")
        if any(map(holds_arena_addresses, self.model.operators())):
            raise ModelError("it is compiled for an Ethos-U, and Vela reports what that needs")
        return tail.by_operator(self.model, self.offsets, self.build)

    @cached_property
    def live(self) -> dict[Operator, int]:
        """The most bytes in use in the head while each operator runs."""
        lifetimes = self.head.true_lifetimes()
        live = live_bytes(self.head.blocks(lifetimes, self.offsets), lifetimes.steps)
        return {op: max(live[step] for step in steps) for op, steps in lifetimes.runs.items()}
