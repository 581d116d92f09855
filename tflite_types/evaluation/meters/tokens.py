"""How far two language models are apart. SQNR says little there: it hears unlikely tokens too."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tflite_types.dtypes.table import row
from tflite_types.format.table import Array
from tflite_types.graph.model import Model
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.language.layout import layout_of
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.patterns.parts import Parts, bounds
from tflite_types.runtime.entries import Sample, entries

_BLOCK = 1 << 20
"""Logits that are held as float64 at a time."""


@dataclass(frozen=True)
class TokenScores:
    """`kl_divergence` is of `b` from `a`, in nats per token.

    Perplexity is on each sample's own next tokens: None for made-up inputs, or if there are none.
    """

    output: str
    kl_divergence: float
    perplexity_a: float | None
    perplexity_b: float | None
    tokens: int
    engine: str
    """The engine on which `b` fares worst."""
    top_token_agreement: float = 1.0
    tokens_per_second_a: float | None = None
    tokens_per_second_b: float | None = None
    """Of decoding, for a language model that was run on text."""


class TokenOutput(NamedTuple):
    """An output with a score for each row of the table that an input looks up."""

    name: str
    entry: int
    position: int
    ids: int
    masks: list[int]
    """This and `ids` are positions of inputs."""
    is_probability: bool


def token_outputs(model: Model) -> Iterator[TokenOutput]:
    points, layout = entries(model), layout_of(model)
    for number, point in enumerate(points):
        masks = [i for i, name in enumerate(point.input_names) if "mask" in name.lower()]
        tables = {
            i: _table_sizes(tensor, point.graph)
            for i, tensor in enumerate(point.inputs)
            if _is_index(tensor) and i not in masks
        }
        for position, output in enumerate(point.outputs):
            if not (output.is_real and len(output.shape) in (2, 3) and output.shape[-1] > 1):
                continue
            ids = next((i for i, sizes in tables.items() if output.shape[-1] in sizes), None)
            if layout and output is layout.logits and ids is None:
                ids = 0  # Its table is in another model.
            if ids is not None:
                name = f"{point.key}/" * (len(points) > 1) + output.name
                sources = Parts(point.graph, output).sources
                softmax = all(bounds(point.graph, source) == (0, 1) for source in sources)
                yield TokenOutput(name, number, position, ids, masks, softmax)


def _is_index(tensor: Tensor) -> bool:
    return row(tensor.type).is_integer and not tensor.is_real


def _table_sizes(ids: Tensor, graph: Subgraph) -> set[int]:
    """Find the sizes of the tables that these integers index, also after arithmetic on them."""
    derived, sizes = {ids}, set()
    for op in graph.operators:
        if derived.isdisjoint(op.inputs):
            continue
        definition, indices = op_def(op), operands.inputs(op, Role.INDEX)
        looks_up = definition.reads_table or definition.copies_weights
        if looks_up and not derived.isdisjoint(indices):
            if definition.index_limit:
                sizes.add(definition.index_limit(op))
            else:
                sizes.update(t.shape[0] for t in op.inputs if t and t.shape and t not in indices)
        derived.update(filter(_is_index, op.outputs))
    return sizes


class TokenMeter:
    def __init__(self, output: TokenOutput, *, real_text: bool) -> None:
        self._output, self._real_text = output, real_text
        self._divergence, self._knowledge, self._tokens = 0.0, 0.0, 0
        self._surprise, self._predicted, self._agreeing = np.zeros(2), 0, 0

    @np.errstate(all="ignore")
    def add(self, number: int, sample: Sample, a: Sequence[Array], b: Sequence[Array]) -> None:
        output = self._output
        if sample.entry != output.entry or not a[output.position].size:
            return
        first, second = a[output.position], b[output.position]
        if first.size != second.size:
            second = np.full_like(first, np.nan)
        classes = first.shape[-1]
        first, second = first.reshape(-1, classes), second.reshape(-1, classes)
        present, following = self._text(sample, len(first))
        step = max(_BLOCK // classes, 1)
        places = np.flatnonzero(present)
        for start in range(0, len(places), step):
            rows = places[start : start + step]
            log_p, log_q = (
                self._log_probabilities(first[rows]),
                self._log_probabilities(second[rows]),
            )
            p = np.exp(log_p)
            self._divergence += float(np.sum(p * (log_p - log_q), where=log_p != -np.inf))
            self._agreeing += int(np.sum(log_p.argmax(1) == log_q.argmax(1)))
            gains = p * (log_p + np.log(classes))
            self._knowledge += float(np.sum(gains, where=np.isfinite(gains)))
            known = np.flatnonzero((following[rows] >= 0) & (following[rows] < classes))
            self._surprise -= [x[known, following[rows][known]].sum() for x in (log_p, log_q)]
            self._tokens, self._predicted = self._tokens + len(rows), self._predicted + len(known)

    @property
    def knowledge(self) -> float:
        """By how many nats per token the first model expects to beat a blind guess."""
        return self._knowledge / max(self._tokens, 1)

    def _text(self, sample: Sample, places: int) -> tuple[Array, Array]:
        """For each place, whether it is no padding, and the next token or -1."""
        is_passage = len(sample.values) == 1
        ids = np.atleast_1d(sample.values[0 if is_passage else self._output.ids])
        if ids.size != places:
            return np.ones(places, bool), np.full(places, -1)
        present = np.ones(ids.shape, bool)
        for mask in (sample.values[i] for i in self._output.masks if not is_passage):
            if mask.shape == ids.shape and np.isin(mask, (0, 1)).all():
                present &= mask == 1
        following = np.full(ids.shape, -1)
        if self._real_text:
            following[..., :-1] = np.where(present[..., 1:], ids[..., 1:].astype(np.int64), -1)
        return present.ravel(), following.ravel()

    def _log_probabilities(self, scores: Array) -> Array:
        logits = scores.astype(np.float64)
        if self._output.is_probability:
            logits = np.log(logits)
        logits -= logits.max(1, keepdims=True)
        return np.asarray(logits - np.log(np.exp(logits).sum(1, keepdims=True)))

    @np.errstate(all="ignore")
    def results(self, engine: str) -> list[TokenScores]:
        if not self._tokens:
            return []
        a, b = (
            np.exp(self._surprise / self._predicted).tolist() if self._predicted else (None, None)
        )
        divergence = np.inf if np.isnan(self._divergence) else max(self._divergence, 0.0)
        name, count = self._output.name, self._tokens
        return [TokenScores(name, divergence / count, a, b, count, engine, self._agreeing / count)]
