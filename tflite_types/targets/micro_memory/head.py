"""The head of the arena: activations and scratch buffers, which share memory over time."""

from __future__ import annotations

from collections.abc import Mapping

from tflite_types.errors import ModelError
from tflite_types.graph.lifetimes import Lifetimes
from tflite_types.graph.model import Model, StorageFaults
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.control import VAR_HANDLE
from tflite_types.targets.base.builds import Build
from tflite_types.targets.micro_memory import custom_kernels, device_kernels  # noqa: F401 - rules.
from tflite_types.targets.micro_memory.blocks import Block, aligned, greedy_offsets, height
from tflite_types.targets.micro_memory.kernels import request, tensor_bytes


def needs_scratch(op: Operator, build: Build) -> bool:
    try:
        return bool(request(op, build).scratch)
    except ModelError:
        return False


class Head:
    """What needs room there. Raises ModelError if that cannot be told."""

    def __init__(self, model: Model, build: Build) -> None:
        self.model = model
        faults = model.storage_faults or StorageFaults()
        unseen = set(faults.by_offset)  # Micro finds no data there, and takes them for activations.
        held = {t for t in model.tensors() if t.constant and t not in unseen}
        held.update(faults.in_buffer_zero)
        handles = {t for op in model.operators() if op_def(op) is VAR_HANDLE for t in op.outputs}
        self.sizes: dict[Tensor, int] = {
            tensor: size
            for tensor in model.tensors()
            if not (tensor in held or tensor.is_variable or tensor in handles)
            if (size := aligned(tensor_bytes(tensor)))
        }
        self.scratch: dict[Operator, list[int]] = {
            op: list(sizes) for op in model.operators() if (sizes := request(op, build).scratch)
        }

    def lifetimes(self) -> Lifetimes:
        """Micro follows only the main subgraph. It takes all else to be live at once, before."""
        return Lifetimes(self.model, self.model.subgraphs[:1])

    def true_lifetimes(self) -> Lifetimes:
        """With each other signature run on its own, after the main subgraph."""
        main, *others = self.model.subgraphs
        called = self.model.called_subgraphs()
        return Lifetimes(self.model, [main, *sorted(others, key=called.__contains__)])

    def blocks(self, lifetimes: Lifetimes, offsets: Mapping[Tensor, int]) -> list[Block]:
        """Those of `sizes`, then variables that have an offset, then scratch buffers."""
        variables = {t: aligned(tensor_bytes(t)) for t in offsets if t.is_variable}
        sizes = self.sizes | variables
        return [
            *(Block(size, *lifetimes.of(t), offsets.get(t)) for t, size in sizes.items()),
            *(Block(n, *lifetimes.of(op)) for op, buffers in self.scratch.items() for n in buffers),
        ]

    def size(self, offsets: Mapping[Tensor, int]) -> int:
        """After Micro has planned all that has no offset."""
        blocks = self.blocks(self.lifetimes(), offsets)
        return height(blocks, greedy_offsets(blocks))
