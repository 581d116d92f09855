"""Offsets for OfflineMemoryAllocation that are no worse than those that Micro would choose."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from tflite_types.errors import ModelError
from tflite_types.graph.lifetimes import NEVER
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.metadata.memory_plan import read_offsets, unplaceable
from tflite_types.ops.families.custom import holds_arena_addresses
from tflite_types.targets.base.builds import ALL, Build
from tflite_types.targets.micro_memory.blocks import (
    Block,
    aligned,
    greedy_offsets,
    live_bytes,
)
from tflite_types.targets.micro_memory.custom_kernels import keeps_state_in_output
from tflite_types.targets.micro_memory.head import Head
from tflite_types.targets.micro_memory.kernels import tensor_bytes
from tflite_types.targets.micro_memory.packing import packed
from tflite_types.targets.micro_memory.tail import by_operator, interpreter_bytes

_LARGEST_OFFSET = 2**31 - 1


class Plan(NamedTuple):
    offsets: dict[Tensor, int]
    cost: tuple[int, int]
    """The head and tail of the build that needs most, and then the heads of all together."""
    size: int
    """Of that build's head, once Micro has put the scratch buffers between the tensors."""
    least: int
    """The most bytes that are live at once there."""
    excuse: str = "no tighter packing of its tensors was found"
    """Why `size` may be more than that."""


def require_plannable(model: Model) -> None:
    """Raise ModelError if the model depends on where its tensors are."""
    for op in model.operators():
        if holds_arena_addresses(op):
            raise ModelError("its Ethos-U code holds the offsets that Vela planned")
        if keeps_state_in_output(op):
            raise ModelError(f"{op.name} keeps its state in a tensor that is no variable")


class Planner:
    """Plans for several builds at once, with the operators in their present order."""

    def __init__(self, model: Model, builds: Sequence[Build]) -> None:
        """A target that has no builds of its own gets a plan for all."""
        builds = builds or ALL
        self.model, self.heads = model, [Head(model, build) for build in builds]
        self.sizes = self.heads[0].sizes
        self._lifetimes = self.heads[0].true_lifetimes()
        self._tails = [_tail_bytes(model, build) for build in builds]

    def scratch(self, op: Operator) -> int:
        """No plan can place scratch buffers, but they all fit into a gap of their total size."""
        return max(sum(head.scratch.get(op, ())) for head in self.heads)

    def stored(self, plan: bytes) -> Plan:
        return self._judged(read_offsets(plan, self.model))

    def best(self) -> Plan:
        """Raises ModelError if there can be none."""
        require_plannable(self.model)
        plan = self._placing(self._packed())
        if plan.size > plan.least:
            own = [self._placing(_greedy(head)) for head in self.heads]
            plan = min(plan, *own, self._judged({}), key=lambda plan: plan.cost)
        if plan.size == max(self.sizes.values(), default=0):
            plan = plan._replace(excuse="Micro makes room even for a tensor that nothing uses")
        if plan.size > _LARGEST_OFFSET:
            raise ModelError("its activations take more than the 2 GiB that offsets can reach")
        return plan

    @cached_property
    def _used(self) -> dict[Tensor, Block]:
        blocks = {t: Block(size, *self._lifetimes.of(t)) for t, size in self.sizes.items()}
        return {tensor: block for tensor, block in blocks.items() if block.last != NEVER}

    def _with_gaps(self, gaps: Mapping[Operator, int]) -> list[Block]:
        of = self._lifetimes.of
        return [*self._used.values(), *(Block(size, *of(op)) for op, size in gaps.items() if size)]

    def _packed(self) -> dict[Tensor, int]:
        blocks = self._with_gaps({op: self.scratch(op) for op in self.model.operators()})
        offsets = packed(blocks, live_bytes(blocks, self._lifetimes.steps))
        return dict.fromkeys(self.sizes, 0) | dict(zip(self._used, offsets, strict=False))

    def _placing(self, offsets: dict[Tensor, int]) -> Plan:
        left = unplaceable(self.model)
        return self._judged({tensor: at for tensor, at in offsets.items() if tensor not in left})

    def _judged(self, offsets: dict[Tensor, int]) -> Plan:
        """Variables that a plan puts into the head count as part of the tail."""
        variables = sum(aligned(tensor_bytes(tensor)) for tensor in offsets if tensor.is_variable)
        sizes = [head.size(offsets) - variables for head in self.heads]
        totals = [size + tail for size, tail in zip(sizes, self._tails, strict=True)]
        worst = totals.index(max(totals))
        blocks = self._with_gaps({op: sum(s) for op, s in self.heads[worst].scratch.items()})
        least = max(live_bytes(blocks, self._lifetimes.steps))
        return Plan(offsets, (max(totals), sum(sizes)), sizes[worst], least)


def _tail_bytes(model: Model, build: Build) -> int:
    """0 if Micro lacks an operator."""
    try:
        return sum(by_operator(model, (), build).values()) + interpreter_bytes(model, (), build)
    except ModelError:
        return 0


def _greedy(head: Head) -> dict[Tensor, int]:
    """Micro's choice. Written out, it spares the device the search."""
    return dict(zip(head.sizes, greedy_offsets(head.blocks(head.lifetimes(), {})), strict=False))
