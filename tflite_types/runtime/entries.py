"""The ways to call a model."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from tflite_types.format.table import Array
from tflite_types.graph.model import Model
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor


class EntryPoint(NamedTuple):
    """A subgraph that a program can invoke, with its signature's names if it has one."""

    key: str | None
    graph: Subgraph
    inputs: list[Tensor]
    outputs: list[Tensor]
    input_names: list[str]
    output_names: list[str]


class Sample(NamedTuple):
    """One invocation: the number of an entry point, and a real-valued array per input."""

    entry: int
    values: list[Array]


def entries(model: Model) -> list[EntryPoint]:
    found = []
    for graph in model.entry_subgraphs():
        signature = next((s for s in model.signatures if s.subgraph is graph), None)
        key = signature.key if signature else None
        inputs = _names(graph.inputs, signature.inputs if signature else ())
        outputs = _names(graph.outputs, signature.outputs if signature else ())
        found.append(EntryPoint(key, graph, graph.inputs, graph.outputs, inputs, outputs))
    return found


def _names(tensors: list[Tensor], named: Iterable[tuple[str, Tensor]]) -> list[str]:
    names = {tensor: name for name, tensor in named}
    return [names.get(tensor, tensor.name) for tensor in tensors]
