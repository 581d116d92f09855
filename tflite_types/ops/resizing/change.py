"""`Change`: one operator, at the old input sizes and at the new ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tflite_types.format.table import Table
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.shape_rules.node import Node, certain
from tflite_types.ops.shape_rules.sizes import known
from tflite_types.ops.shapes.facts import Shapes

Sizes = tuple[int, ...]


class Change:
    """Each question raises Unknowable if a shape that it needs is not known."""

    def __init__(self, graph: Subgraph, op: Operator, old: Shapes, new: Shapes) -> None:
        self.graph, self.op, self.old, self.new = graph, op, Node(op, old), Node(op, new)

    def before(self, tensor: Tensor) -> Sizes:
        return certain(known(self.old.knowledge.shape(tensor)))

    def both(self, tensor: Tensor) -> tuple[Sizes, Sizes]:
        return self.before(tensor), certain(known(self.new.knowledge.shape(tensor)))

    def changed_axes(self, tensor: Tensor) -> list[int]:
        pairs = zip(*self.both(tensor), strict=False)
        return [axis for axis, (before, after) in enumerate(pairs) if before != after]

    def resized_inputs(self) -> list[Tensor]:
        old, new = self.old.knowledge, self.new.knowledge
        pairs = ((t, known(old.shape(t)), known(new.shape(t))) for t in self.op.inputs if t)
        return [t for t, before, after in pairs if None not in (before, after) and before != after]


class Correction(NamedTuple):
    """What an operator needs in order to do at the new sizes what it did at the old ones."""

    summary: str
    options: Table | None
    sizes: Sequence[int] | None = None
    """The new constant for its second input."""
