"""Which weights a pattern or a selector means."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.constant import Constant
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.language.layout import Layout, layout_of
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.patterns.decoding import decodings
from tflite_types.rewriting.journal import Journal
from tflite_types.rewriting.selection import Matching, Patterns
from tflite_types.rewriting.weight_request import Request

TABLES = "tables"
"""The selector for lookup tables."""

HEAD = "lm_head"
"""A name that also matches a table which is the output head, since converters drop it."""

Buffer = Constant | None


class Reading(NamedTuple):
    """One use of a weight: the operator, the tensor that it reads, and the stored constant."""

    op: Operator
    operand: Tensor
    stored: Tensor

    @property
    def looks_up(self) -> bool:
        return op_def(self.op).copies_weights or op_def(self.op).moves


def readings(model: Model) -> Iterator[Reading]:
    for graph in model.subgraphs:
        decoded = decodings(graph)
        for op in graph.operators:
            for tensor in operands.weights_and_tables(op):
                stored = decoded[tensor].stored if tensor in decoded else tensor
                if stored.constant and stored.is_real:
                    yield Reading(op, tensor, stored)


def narrowed_weights(model: Model, request: Request) -> list[Tensor]:
    """The weights for which a request asks fewer bits, one for each buffer."""
    found = {
        r.stored.data: r.stored
        for r in readings(model)
        if (asked := request.of(r.stored)) and asked.narrows(r.stored)
        if asked.selection.admits(r.op, [r.operand, r.stored])
        if r.stored.size >= asked.min_elements
    }
    return list(found.values())


def is_head(layout: Layout | None, reading: Reading) -> bool:
    """Whether it is a language model's layer that has a row for each token."""
    return layout is not None and reading.stored.shape[:1] == layout.logits.shape[-1:]


def tables(model: Model) -> list[Reading]:
    """The lookup tables. A language model's head counts as one, tied or not."""
    layout = layout_of(model)
    return [reading for reading in readings(model) if reading.looks_up or is_head(layout, reading)]


def tied_tables(model: Model) -> dict[Buffer, list[Reading]]:
    """The lookup tables that a layer also multiplies by."""
    if not any(op_def(op).copies_weights or op_def(op).reads_table for op in model.operators()):
        return {}
    by_buffer: dict[Buffer, list[Reading]] = {}
    for reading in readings(model):
        by_buffer.setdefault(reading.stored.data, []).append(reading)
    return {data: each for data, each in by_buffer.items() if len({r.looks_up for r in each}) == 2}


class MatchingWeights(Matching):
    """A tied table goes by the names of all its readers, so that it stays one copy.

    A pattern that finds no operator and no constant is tried on the layers' outputs.
    """

    def __init__(self, model: Model, only: Patterns, skip: Patterns) -> None:
        super().__init__(only, skip)
        self._aliases: dict[Buffer, list[str]] = {}
        self._own: set[str] = set()
        if self._given:
            for data, each in tied_tables(model).items():
                self._aliases[data] = [HEAD, *(n for r in each for n in (r.op.name, r.stored.name))]
            self._own = {op.name for op in model.operators()}.union(*self._aliases.values())
            self._own.update(tensor.name for tensor in model.tensors() if tensor.constant)
            self._own.update(t.name for graph in model.subgraphs for t in decodings(graph))
        self._by_layer = {p for p in self._only + self._skip if not any(map(p.search, self._own))}

    def _finds(self, pattern: re.Pattern[str], op: Operator, tensors: Iterable[Tensor]) -> bool:
        if pattern in self._by_layer:
            return super()._finds(pattern, op, op.outputs)
        aliases = (name for tensor in tensors for name in self._aliases.get(tensor.data, ()))
        return super()._finds(pattern, op, tensors) or any(map(pattern.search, aliases))

    def _names(self, model: Model) -> Iterable[str]:
        return [*super()._names(model), *self._own]

    def warn_if_idle(self, model: Model, journal: Journal) -> None:
        super().warn_if_idle(model, journal)
        for pattern in sorted(self._by_layer, key=lambda pattern: pattern.pattern):
            found = [op for op in model.operators() if self._finds(pattern, op, ())]
            if any(map(pattern.search, self._names(model))):
                if not any(
                    operands.first(op, Role.WEIGHT) or op_def(op).reads_table for op in found
                ):
                    journal.warn(f"{pattern.pattern!r} matches only tensors that have no weights.")


def selected_types(
    model: Model, overrides: Mapping[str, TensorType], journal: Journal
) -> dict[Buffer, TensorType]:
    """The type for each weight that a selector matches. If several match, the last one wins."""
    types: dict[Buffer, TensorType] = {}
    for selector, type_ in overrides.items():
        if selector == TABLES:
            found = tables(model)
        else:
            matching = MatchingWeights(model, selector, None)
            found = [r for r in readings(model) if matching.admits(r.op, [r.operand, r.stored])]
        if not found:
            journal.warn(f"The selector {selector!r} finds no weights.")
        types |= {reading.stored.data: type_ for reading in found}
    return types
