"""Reading text, and making a model's inputs of it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from tflite_types import progress
from tflite_types.advice import spell
from tflite_types.dtypes.table import TensorType, row
from tflite_types.errors import UsageError
from tflite_types.format.table import Array
from tflite_types.graph.model import Model
from tflite_types.graph.tensor import Tensor
from tflite_types.language.tokenizer import Tokenizer, own_tokenizer
from tflite_types.runtime.entries import EntryPoint, Sample, entries
from tflite_types.samples.files import Listing, reading
from tflite_types.samples.reading import Reading

Document = Iterable[str]
"""One text, in parts that end with a line."""

_PART_BYTES = 1 << 18

_OPEN_LENGTH = 128
"""The most tokens in a sample, for a model that takes any number."""


def documents(data: Any, listing: Listing | None) -> Iterator[Document]:
    """A .txt file is one document, and so is a line of a .jsonl file, or a string."""
    if listing is None:
        for text in data if isinstance(data, Iterable) else [data]:
            if not isinstance(text, str):
                raise UsageError(f"Text takes a path or strings, not {type(text).__name__}")
            yield [text]
        return
    for file in progress.counting("Reading samples", listing.files, len(listing.files)):
        yield from _records(file) if file.suffix.lower() == ".jsonl" else [_parts(file)]


def _parts(file: Path) -> Iterator[str]:
    with reading(file, "text in UTF-8"), open(file, encoding="utf-8-sig") as stream:
        yield from map("".join, iter(partial(stream.readlines, _PART_BYTES), []))


def _records(file: Path) -> Iterator[Document]:
    lines = chain.from_iterable(part.removesuffix("\n").split("\n") for part in _parts(file))
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                yield [_text_of(json.loads(line))]
            except (ValueError, LookupError, TypeError, RecursionError):
                raise UsageError(
                    f'{file}, line {number}: expected JSON: a string, or an object with "text" '
                    'or with "messages"'
                ) from None


def _text_of(record: Any) -> str:
    if isinstance(record, str):
        return record.encode().decode()  # JSON can spell half of a character.
    if "text" in record:
        return _text_of(record["text"])
    return "\n\n".join(_text_of(message["content"]) for message in record["messages"])


def tokenizer_for(model: Model, how: Reading) -> Tokenizer:
    if how.tokenizer is not None:
        with reading(path := Path(how.tokenizer), "a tokenizer"):
            return Tokenizer(path.read_bytes(), str(path))
    if tokenizer := own_tokenizer(model):
        return tokenizer
    give = spell("Text(data, tokenizer=FILE)", "--tokenizer FILE")
    raise UsageError(f"{model.name}: text needs a tokenizer, and it came with none. Give {give}.")


def cut(parts: Iterable[list[int]], length: int) -> Iterator[list[int]]:
    """Runs of so many tokens. The last may be shorter."""
    tokens = chain.from_iterable(parts)
    return iter(lambda: list(islice(tokens, length)), [])


def text_samples(model: Model, texts: Iterable[Document], how: Reading) -> Iterator[Sample]:
    """For a model that reads a whole text in one call, such as an encoder."""
    for number, point in enumerate(entries(model)):
        if [tensor.type for tensor in point.inputs] == [TensorType.STRING]:
            shape = point.inputs[0].shape
            return (Sample(number, [np.full(shape, line.encode())]) for line in _lines(texts))
        if (roles := _roles(point)) and roles.count("tokens") == 1:
            return _Encoded(point, roles, tokenizer_for(model, how)).samples(number, texts)
    raise UsageError(
        f"{model.name}: text needs a model that takes a string, or token numbers with at most a "
        "mask, positions and segment numbers. Save arrays with numpy.savez instead."
    )


def _lines(texts: Iterable[Document]) -> Iterator[str]:
    lines = (line for text in texts for part in text for line in part.splitlines())
    return filter(None, map(str.strip, lines))


_WORDS = {"mask": "mask", "type": "segments", "segment": "segments", "pos": "positions"}


def _roles(point: EntryPoint) -> list[str]:
    """What each input is, by a word in its name. Empty unless all have one value for each token."""
    roles = [
        next((role for word, role in _WORDS.items() if word in name.lower()), "tokens")
        for name in point.input_names
    ]
    fits = all(
        tensor.shape == point.inputs[0].shape
        and len(tensor.shape) in (1, 2)
        and (role == "mask" or tensor.type in (TensorType.INT32, TensorType.INT64))
        for role, tensor in zip(roles, point.inputs, strict=True)
    )
    return roles if fits else []


class _Encoded:
    """With a mask or an open length, each line is a sample. Otherwise the text fills them all."""

    def __init__(self, point: EntryPoint, roles: list[str], tokenizer: Tokenizer) -> None:
        self.inputs, self.roles, self.encoder = point.inputs, roles, tokenizer.encoder()
        first = point.inputs[0]
        self.batch = first.shape[0] if len(first.shape) == 2 else 1
        self.is_open = (first.shape_signature or first.shape)[-1] < 0
        self.length = _OPEN_LENGTH if self.is_open else first.shape[-1]

    def samples(self, number: int, texts: Iterable[Document]) -> Iterator[Sample]:
        rows = self._rows(texts)
        while batch := list(islice(rows, self.batch)):
            batch = (batch * self.batch)[: self.batch]
            pairs = zip(self.roles, self.inputs, strict=True)
            yield Sample(number, [self._array(role, tensor, batch) for role, tensor in pairs])

    def _rows(self, texts: Iterable[Document]) -> Iterator[list[int]]:
        before, after = self.encoder.framing()
        room = max(self.length - len(before) - len(after), 1)
        if "mask" in self.roles or self.is_open or after:
            runs = (run for line in _lines(texts) for run in cut([self.encoder.tokens(line)], room))
        else:
            every = cut(map(self.encoder.tokens, chain.from_iterable(texts)), room)
            runs = (run for i, run in enumerate(every) if len(run) == room or not i)
        return ([*before, *run, *after][: self.length] for run in runs)

    def _array(self, role: str, tensor: Tensor, batch: list[list[int]]) -> Array:
        length = max(map(len, batch)) if self.is_open else self.length
        values = np.zeros(
            (len(batch), length), np.float32 if tensor.is_real else row(tensor.type).dtype
        )
        for line, tokens in zip(values, batch, strict=True):
            own = {"tokens": tokens, "mask": 1, "positions": range(len(tokens)), "segments": 0}
            line[: len(tokens)] = own[role]
        return values if len(tensor.shape) == 2 else values[0]
