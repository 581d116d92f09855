"""The two indexes behind a subgraph's edits: who uses each tensor, and which operator is next."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor


class Uses:
    """The operator that writes each tensor, and those that read it."""

    def __init__(self, operators: Iterable[Operator]) -> None:
        self.producers: dict[Tensor, Operator] = {}
        self.consumers: defaultdict[Tensor | None, dict[Operator, None]] = defaultdict(dict)
        for op in operators:
            self.add(op)

    def add(self, op: Operator) -> None:
        for tensor in op.inputs:
            self.consumers[tensor][op] = None
        for tensor in op.outputs:
            self.producers[tensor] = op

    def remove(self, op: Operator) -> None:
        for tensor in op.inputs:
            self.consumers[tensor].pop(op, None)
        for tensor in op.outputs:
            if self.producers.get(tensor) is op:
                del self.producers[tensor]


class Order:
    """Operators as a ring of links, so that an edit costs the same anywhere. None closes it."""

    def __init__(self, operators: Sequence[Operator]) -> None:
        self.next = dict(zip([None, *operators], [*operators, None], strict=True))
        self.previous = {later: earlier for earlier, later in self.next.items()}

    def __iter__(self) -> Iterator[Operator]:
        op = self.next[None]
        while op is not None:
            yield op
            op = self.next[op]

    def insert(self, op: Operator, before: Operator | None) -> None:
        after = self.previous[before]
        self.next[after] = self.previous[before] = op
        self.next[op], self.previous[op] = before, after

    def remove(self, op: Operator) -> None:
        earlier, later = self.previous.pop(op), self.next.pop(op)
        self.next[earlier], self.previous[later] = later, earlier
