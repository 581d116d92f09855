"""Offsets for OfflineMemoryAllocation that are no worse than those that Micro would choose."""

from __future__ import annotations

from typing import NamedTuple

from tflite_types.errors import ModelError
from tflite_types.graph.lifetimes import NEVER
from tflite_types.graph.model import Model
from tflite_types.graph.tensor import Tensor
from tflite_types.metadata.memory_plan import read_offsets, unplaceable
from tflite_types.ops.families.custom import holds_arena_addresses
from tflite_types.targets.micro_memory.blocks import (
    Block,
    aligned,
    greedy_offsets,
    height,
    live_bytes,
)
from tflite_types.targets.micro_memory.custom_kernels import keeps_state_in_output
from tflite_types.targets.micro_memory.head import Head
from tflite_types.targets.micro_memory.kernels import tensor_bytes
from tflite_types.targets.micro_memory.packing import packed

_LARGEST_OFFSET = 2**31 - 1


class Plan(NamedTuple):
    offsets: dict[Tensor, int]
    size: int
    """Of the head, once Micro has put the scratch buffers between the tensors."""
    least: int
    """The most bytes that are live at once."""
    excuse: str = "no tighter packing of its tensors was found"
    """Why `size` may be more than that."""


def require_plannable(model: Model) -> None:
    """Raise ModelError if the model depends on where its tensors are."""
    for op in model.operators():
        if holds_arena_addresses(op):
            raise ModelError("its Ethos-U code holds the offsets that Vela planned")
        if keeps_state_in_output(op):
            raise ModelError(f"{op.name} keeps its state in a tensor that is no variable")


def size_with(model: Model, plan: bytes) -> int:
    """That of the head under a stored plan, less any variables that it puts there."""
    offsets = read_offsets(plan, model)
    variables = sum(aligned(tensor_bytes(tensor)) for tensor in offsets if tensor.is_variable)
    return Head(model).size(offsets) - variables


def best_plan(model: Model) -> Plan:
    """For the operators in their present order. Raises ModelError if there can be none."""
    require_plannable(model)
    head = Head(model)
    lifetimes = head.true_lifetimes()
    used = [tensor for tensor in head.sizes if lifetimes.of(tensor).last != NEVER]
    blocks = [Block(head.sizes[tensor], *lifetimes.of(tensor)) for tensor in used]
    # No plan can place scratch buffers, but they all fit into a gap of their total size.
    blocks += [Block(sum(sizes), *lifetimes.of(op)) for op, sizes in head.scratch.items()]
    live = live_bytes(blocks, lifetimes.steps)
    offsets = dict.fromkeys(head.sizes, 0) | dict(zip(used, packed(blocks, live), strict=False))
    plan = _judged(head, offsets, max(live))
    if plan.size > plan.least:
        plan = min(plan, _own_plan(head, plan.least), key=lambda plan: plan.size)
    if plan.size == max(head.sizes.values(), default=0):
        plan = plan._replace(excuse="Micro makes room even for a tensor that nothing uses")
    if plan.size > _LARGEST_OFFSET:
        raise ModelError("its activations take more than the 2 GiB that offsets can reach")
    return plan


def _judged(head: Head, offsets: dict[Tensor, int], least: int) -> Plan:
    left = unplaceable(head.model)
    offsets = {tensor: at for tensor, at in offsets.items() if tensor not in left}
    return Plan(offsets, head.size(offsets), least)


def _own_plan(head: Head, least: int) -> Plan:
    """Micro's choice. Written out, it spares the device the search."""
    blocks = head.blocks(head.lifetimes(), {})
    offsets = greedy_offsets(blocks)
    written = _judged(head, dict(zip(head.sizes, offsets, strict=False)), least)
    return min(written, Plan({}, height(blocks, offsets), least), key=lambda plan: plan.size)
