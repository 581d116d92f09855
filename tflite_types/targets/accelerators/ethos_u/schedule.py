"""The order in which Vela runs a subgraph, which decides how many `ethos-u` operators it makes."""

from __future__ import annotations

from collections.abc import Container

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.families.spatial import RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR
from tflite_types.targets.base.site import Site

_SIZED_BY_AN_INPUT = (RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR)

Step = Operator | Tensor
"""A tensor stands for the NPU's conversion of a bool input or output."""


def converted_flags(graph: Subgraph) -> list[Tensor]:
    """The inputs and outputs that Vela has the NPU convert to and from its own form of bool."""
    ends = [*filter(graph.consumers, graph.inputs), *filter(graph.producer, graph.outputs)]
    return [t for t in ends if t.type == TensorType.BOOL and (t.shape or t.shape_signature)]


def unread(site: Site) -> set[Operator]:
    """The operators that lead to no output. Vela does not look at them."""
    return Schedule(site.graph, set(site.graph.operators)).dropped()


class Schedule:
    def __init__(self, graph: Subgraph, declined: Container[Step]) -> None:
        self.graph, self.declined, self.flags = graph, declined, set(converted_flags(graph))
        self.steps: dict[Step, list[Step]] = {}
        """Those that it keeps, in order, each with those that it waits for."""
        ends = [*map(self._source, graph.outputs), *(o for o in graph.operators if not o.outputs)]
        # Depth first from the outputs, and the last operand first.
        pending: list[tuple[Step, list[Step] | None]] = [(step, None) for step in ends if step]
        seen = set()
        while pending:
            step, sources = pending.pop()
            if sources is not None:
                self.steps[step] = sources
            elif step not in seen:
                seen.add(step)
                sources = self._sources(step)
                pending += [(step, sources), *((source, None) for source in sources)]

    def _source(self, tensor: Tensor) -> Step | None:
        return tensor if tensor in self.flags else self.graph.producer(tensor)

    def _sources(self, step: Step) -> list[Step]:
        if isinstance(step, Tensor):
            return [writer] if (writer := self.graph.producer(step)) else []
        # The NPU goes by the stored shape of a result, so whatever computes one is dropped.
        sized = op_def(step).reshapes or op_def(step) in _SIZED_BY_AN_INPUT
        by_file = sized and step not in self.declined
        inputs = operands.inputs(step, Role.DATA) if by_file else step.inputs
        return [source for tensor in inputs if tensor and (source := self._source(tensor))]

    def dropped(self) -> set[Operator]:
        return {op for op in self.graph.operators if op not in self.steps}

    def partitions(self) -> int:
        """Host operators go first if they can. Else each waits for its reader, or the next one."""
        first: set[Step] = set()
        for step, sources in self.steps.items():
            if step in self.declined and first.issuperset(sources):
                first.add(step)
        # Going back from the end, `closed` of the NPU's `met` steps are in the `count` partitions.
        count = closed = met = 0
        met_at_first_reader: dict[Step, int] = {}
        for step, sources in reversed(self.steps.items()):
            if step not in self.declined:
                met += 1
                met_at_first_reader |= dict.fromkeys(sources, met)
            elif step not in first and met_at_first_reader.get(step, 0) > closed:
                count, closed = count + 1, met_at_first_reader[step]
        return count + (met > closed)
