"""model_control_dependencies: pairs of operators that must run in their order.

It is varints: a version, the subgraph count, then per subgraph a count and zigzag index pairs.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph

Edges = dict[Subgraph, list[tuple[Operator, Operator]]]
_VERSION = 1


def _read_varints(data: bytes) -> Iterator[int]:
    value = shift = 0
    for byte in data:
        value, shift = value | (byte & 127) << shift, min(shift + 7, 63)
        if byte < 128:
            yield value
            value = shift = 0


def read_edges(data: bytes, model: Model) -> Edges | None:
    """None if the entry does not fit the model."""
    numbers, edges = _read_varints(data), Edges()
    if list(islice(numbers, 2)) != [_VERSION, len(model.subgraphs)]:
        return None
    for graph in model.subgraphs:
        count = min(next(numbers, len(data)), len(data))
        ends = [
            graph.operators[n // 2]
            for n in islice(numbers, 2 * count)
            if n % 2 == 0 and n // 2 < len(graph.operators)
        ]
        if len(ends) != 2 * count:
            return None
        edges[graph] = list(zip(ends[::2], ends[1::2], strict=True))
    return edges


def write_edges(edges: Edges, model: Model) -> bytes:
    numbers = [_VERSION, len(model.subgraphs)]
    for graph in model.subgraphs:
        index = {op: i for i, op in enumerate(graph.operators)}
        # Passes remove only operators without side effects, whose order needs no edge.
        pairs = [(index[a], index[b]) for a, b in edges.get(graph, ()) if a in index and b in index]
        numbers += [len(pairs), *(2 * end for pair in pairs for end in pair)]
    data = bytearray()
    for number in numbers:
        while number >= 128:
            data.append(number & 127 | 128)
            number >>= 7
        data.append(number)
    return bytes(data)
