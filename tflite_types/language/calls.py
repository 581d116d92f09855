"""The inputs with which LiteRT-LM calls a language model, for some tokens."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tflite_types.dtypes.table import TensorType
from tflite_types.format.table import Array
from tflite_types.graph.model import Model, Signature
from tflite_types.graph.tensor import Tensor
from tflite_types.language.layout import Part, find, layout_of, part_of
from tflite_types.language.lengths import LONGEST, choose_lengths

KEPT = np.empty(0, np.float32)
"""In place of a cache's values: it holds what the last call left there."""

_OPEN_PREFILL = 128
"""The length of a prefill whose size is open."""

_MASKED = {TensorType.FLOAT32: -0.7 * float(np.finfo(np.float32).max), TensorType.FLOAT16: -45824.0}

Embed = Callable[[Part, Array], Array]
"""Gives a row of embeddings for each token."""


class Call(NamedTuple):
    """One invocation. At position 0, the cache is empty."""

    signature: int
    """A position in the layout's signatures, so that -1 is decode."""
    tokens: Array
    start: int


class Caller:
    """It knows a model's lengths as they are once it is loaded, and nothing of its weights."""

    def __init__(self, model: Model) -> None:
        with model.copy() as loaded:
            choose_lengths(loaded)
            layout = layout_of(loaded)
        assert layout
        self._signatures = layout.signatures
        self.vocabulary = layout.logits.shape[-1]
        self.context = _context(layout.decode, list(layout.caches))
        """The most tokens that the cache holds."""
        self.lengths = [min(_length(signature), self.context) for signature in layout.prefills]
        """How many tokens each prefill signature takes."""
        self.longest = self.lengths.index(
            max([n for n in self.lengths if n <= LONGEST] or [min(self.lengths)])
        )
        """The prefill signature that reads most of a passage at once."""
        self.passage = min(max(LONGEST, min(self.lengths)), self.context)
        """The most tokens that we give the model before it starts afresh."""
        self._inputs = [list(self._parts(signature)) for signature in layout.signatures]
        self._zeros: dict[tuple[int, ...], Array] = {}

    def scoring(self, tokens: Array, turn: int) -> Iterator[Call]:
        """Calls that give the logits after each token.

        Prefill gives none, so decode reads the prompt first. Then a prefill signature reads it
        again, and the rest is decoded from that cache. The signatures take turns.
        """
        prefill = turn % len(self.lengths)
        prompt = min(self.lengths[prefill], len(tokens) // 2)
        for position in range(len(tokens)):
            if position == prompt > 0:
                yield Call(prefill, tokens[:prompt], 0)
            yield Call(-1, tokens[position : position + 1], position)

    def reading(self, tokens: Array, signature: int) -> list[Call]:
        """Calls of one signature that read all the tokens, and are filled up with the first."""
        length = [*self.lengths, 1][signature]
        passage = max(self.passage // length, 1) * length
        filled = np.resize(tokens, -(-len(tokens) // length) * length)
        starts = range(0, len(filled), length)
        return [Call(signature, filled[at : at + length], at % passage) for at in starts]

    def values(self, call: Call, embed: Embed) -> list[Array]:
        """The real values of the inputs, in the order of their subgraph."""
        return [self._value(*each, call, embed) for each in self._inputs[call.signature]]

    def _parts(self, signature: Signature) -> Iterator[tuple[Part | None, Tensor]]:
        names = {tensor: name for name, tensor in signature.inputs}
        return ((part_of(names.get(t, t.name)), t) for t in signature.subgraph.inputs)

    def _value(self, part: Part | None, tensor: Tensor, call: Call, embed: Embed) -> Array:
        count, length = len(call.tokens), [*self.lengths, 1][call.signature]
        if part is Part.CACHE and call.start:
            return KEPT
        if part is Part.MASK:
            return self._mask(tensor, call, length)
        if part is Part.SPAN:
            span = np.array([call.start, call.start + count, call.start + count], np.int32)
            return _padded(span, tensor.size).reshape(tensor.shape)
        if part is Part.TOKENS:
            rows = call.tokens.astype(np.int32)
        elif part is Part.POSITIONS:
            rows = np.arange(call.start, call.start + count, dtype=np.int32)
        elif part in (Part.EMBEDDINGS, Part.LAYER_EMBEDDINGS):
            rows = embed(part, call.tokens)
        else:
            shape = _shape(tensor, self.context)
            return self._zeros.setdefault(shape, np.zeros(shape, np.float32))
        return _padded(rows, length).reshape(_shape(tensor, length))

    def _mask(self, tensor: Tensor, call: Call, length: int) -> Array:
        """Each token sees itself and those before it. Padding sees nothing."""
        ends = _padded(call.start + 1 + np.arange(len(call.tokens)), length)
        seen = np.arange(self.context) < ends[:, None]
        seen = seen.reshape(*_shape(tensor, length)[:-1], self.context)
        if tensor.type == TensorType.BOOL:
            return seen
        return np.where(seen, 0, _MASKED.get(tensor.type, -np.inf)).astype(np.float32)


def _padded(rows: Array, length: int) -> Array:
    return np.concatenate([rows, np.zeros((length - len(rows), *rows.shape[1:]), rows.dtype)])


def _shape(tensor: Tensor, open_size: int) -> tuple[int, ...]:
    return tuple(open_size if n < 0 else n for n in tensor.shape_signature or tensor.shape)


def _length(signature: Signature) -> int:
    positions = find(signature.inputs, Part.POSITIONS)
    assert positions
    return _shape(positions, _OPEN_PREFILL)[-1]


def _context(decode: Signature, caches: Sequence[Tensor]) -> int:
    """Without a mask to tell, it is the longest axis of a cache that is not a head's."""
    if mask := find(decode.inputs, Part.MASK):
        return _shape(mask, LONGEST)[-1]
    return max(_shape(caches[0], LONGEST)[1:3])
