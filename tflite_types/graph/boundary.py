"""A subgraph's inputs and outputs at one moment, and finding them again after edits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor


class Boundary(NamedTuple):
    inputs: list[Tensor]
    outputs: list[Tensor]

    @classmethod
    def of(cls, graph: Subgraph) -> Boundary:
        return cls([t.copy() for t in graph.inputs], [t.copy() for t in graph.outputs])


def former_positions(
    old: Sequence[Tensor], new: Sequence[Tensor], *, kept: bool
) -> list[int | None]:
    """Where each new tensor was among the old: the same place if that is `kept`, else by name."""
    if kept or [tensor.name for tensor in old] == [tensor.name for tensor in new]:
        return [i if i < len(old) else None for i in range(len(new))]
    by_name = {tensor.name: i for i, tensor in enumerate(old) if tensor.name}
    return [by_name.get(tensor.name) for tensor in new]
