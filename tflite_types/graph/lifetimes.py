"""When each tensor holds a value, on one clock for a subgraph and all that it runs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from tflite_types.errors import ModelError
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor

NEVER = -1
"""The time of what no operator gets to."""

_MAX_DEPTH = 64
_MAX_VISITS = 100
"""Of an operator, on average."""


class Span(NamedTuple):
    """Both ends count."""

    first: int
    last: int


class Lifetimes:
    """Each operator takes a step, and the subgraphs that it runs take theirs within it.

    What is run from several places counts as live from the first of them to the last.
    """

    def __init__(self, model: Model, starts: Iterable[Subgraph]) -> None:
        """`starts` run one after another. Raises ModelError if the calls have no end."""
        self._first: dict[Tensor | Operator, int] = {}
        self._last: dict[Tensor | Operator, int] = {}
        self._most = 1000 + _MAX_VISITS * sum(len(g.operators) + 1 for g in model.subgraphs)
        self.steps = 0
        self.graphs: set[Subgraph] = set()
        self.runs: dict[Operator, list[int]] = {}
        """Each operator's own steps: where it starts, and where it enters a subgraph."""
        for graph in starts:
            if graph not in self.graphs:
                self._walk(graph, 0)

    def of(self, part: Tensor | Operator) -> Span:
        return Span(self._first.get(part, NEVER), self._last.get(part, NEVER))

    def _walk(self, graph: Subgraph, depth: int) -> None:
        if depth > _MAX_DEPTH or self.steps > self._most:
            raise ModelError("its subgraphs call each other in a circle, or too deeply to follow")
        self.graphs.add(graph)
        self.steps += 1
        self._begin(graph.inputs)
        self._use(graph.inputs)
        for op in graph.operators:
            self.runs.setdefault(op, []).append(self.steps)
            self.steps += 1
            self._begin([op, *op.outputs])
            for callee in op.callees:
                self.runs[op].append(self.steps)
                self._walk(callee, depth + 1)
            self._use([op, *op.operands()])
        self._begin(graph.outputs)
        self._use(graph.outputs)

    def _begin(self, parts: Iterable[Tensor | Operator]) -> None:
        for part in parts:
            self._first.setdefault(part, self.steps - 1)

    def _use(self, parts: Iterable[Tensor | Operator]) -> None:
        self._last.update(dict.fromkeys(parts, self.steps - 1))
