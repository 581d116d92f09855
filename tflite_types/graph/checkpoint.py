"""Taking back every edit since some moment, with each object keeping its identity."""

from __future__ import annotations

from dataclasses import fields
from operator import attrgetter
from typing import Any

from tflite_types.graph.model import Model, Signature
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor

_FIELDS = {kind: [f.name for f in fields(kind)] for kind in (Tensor, Operator, Signature, Model)}
_READERS = {kind: attrgetter(*names) for kind, names in _FIELDS.items()}


class Checkpoint:
    """It can hold on to the fields' values, since edits replace a list and never change one."""

    def __init__(self, model: Model) -> None:
        parts: list[Any] = [model, *model.signatures, *model.operators(), *model.tensors()]
        self._values = [(part, _READERS[type(part)](part)) for part in parts]
        self._graphs = [(graph, graph.state()) for graph in model.subgraphs]

    def restore(self) -> None:
        for part, values in self._values:
            for name, value in zip(_FIELDS[type(part)], values, strict=True):
                object.__setattr__(part, name, value)
        for graph, state in self._graphs:
            vars(graph).update(state)
            vars(graph).update(graph.state())  # Its own lists, so that this can be done again.
