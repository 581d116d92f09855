"""Running a language model on tokens, as LiteRT-LM does."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import numpy as np

from tflite_types.errors import RunError
from tflite_types.format.table import Array
from tflite_types.graph.model import Model
from tflite_types.graph.tensor import Tensor
from tflite_types.io.from_tables import read_model
from tflite_types.language.calls import Call, Caller
from tflite_types.language.layout import EMBEDDERS, Part, layout_of, member_beside
from tflite_types.runtime.entries import Sample, entries
from tflite_types.runtime.session import Session

_MOST_REMEMBERED = 1 << 28
"""The bytes of embeddings that are kept, so that a token is looked up once."""


class Driver(ExitStack):
    """For a model that can be driven. Close it when done."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        layout = layout_of(model)
        assert layout
        self._model, self.caller, self.logits = model, Caller(model), layout.logits
        graphs = [point.graph for point in entries(model)]
        self.entries = [graphs.index(signature.subgraph) for signature in layout.signatures]
        """The entry point of each signature of the layout."""
        self._embedders: dict[Part, _Embedder] = {}

    def sample(self, call: Call) -> Sample:
        return Sample(self.entries[call.signature], self.caller.values(call, self._embed))

    def _embed(self, part: Part, tokens: Array) -> Array:
        if part not in self._embedders:
            source = member_beside(self._model, EMBEDDERS[part])
            assert source
            with source.storage, read_model(source) as model:
                self._embedders[part] = _Embedder(self.enter_context(Session()), model)
        return np.stack(list(map(self._embedders[part].row, tokens.tolist())))

    def score(
        self, session: Session, tokens: Array, turn: int, wanted: Sequence[Tensor]
    ) -> list[Array]:
        """The logits after each token, and decode's other `wanted` tensors after the last."""
        *calls, last = self.caller.scoring(tokens, turn)
        asked: list[list[Tensor]] = [[] for _ in entries(self._model)]
        asked[self.entries[-1]] = [self.logits]
        rows = [x for found in session.run_each(map(self.sample, calls), asked) for x in found]
        final, *results = session.run(*self.sample(last), [self.logits, *wanted])
        logits = np.concatenate([*rows, final], 1)
        return [logits if t is self.logits else x for t, x in zip(wanted, results, strict=True)]

    def write(
        self, session: Session, start: Sequence[int], rng: np.random.Generator
    ) -> Iterator[int]:
        """The start, then tokens that are drawn as the model expects them, until it is full."""
        tokens = [*start]
        for position in range(self.caller.passage):
            yield tokens[position]
            call = Call(-1, np.array(tokens[position : position + 1]), position)
            [logits] = session.run(*self.sample(call), [self.logits])
            if position + 1 == len(tokens):
                scores = logits.reshape(-1, self.caller.vocabulary)[0]
                tokens.append(int(np.argmax(scores + rng.gumbel(size=len(scores)))))


class _Embedder:
    """Its entry point with the fewest tokens is run with one token in every place."""

    def __init__(self, session: Session, model: Model) -> None:
        points = [(n, p) for n, p in enumerate(entries(model)) if len(p.inputs) == 1 and p.outputs]
        if not points:
            raise RunError(f"{model.name}: we cannot run this embedder on tokens alone")
        self._entry, point = min(points, key=lambda pair: pair[1].inputs[0].size)
        self._session, self._shape = session, point.inputs[0].shape
        self._rows: dict[int, Array] = {}
        session.load(model, model.name)

    def row(self, token: int) -> Array:
        if (row := self._rows.get(token)) is None:
            tokens = np.full(self._shape, token, np.int32)
            row = self._session.run(self._entry, [tokens])[0].reshape(tokens.size, -1)[0].copy()
            if len(self._rows) * row.nbytes < _MOST_REMEMBERED:
                self._rows[token] = row
        return row
