"""The samples of a language model: runs of tokens that fit its cache."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, count, islice
from typing import Any

import numpy as np

from tflite_types import progress
from tflite_types.errors import UsageError
from tflite_types.format.table import Array
from tflite_types.graph.model import Model
from tflite_types.language.layout import Part, layout_of, part_of, why_not_drivable
from tflite_types.language.tokenizer import own_tokenizer, start_tokens
from tflite_types.runtime.driver import Driver
from tflite_types.runtime.entries import Sample
from tflite_types.runtime.session import Session
from tflite_types.samples.reading import Reading
from tflite_types.samples.text import Document, cut, tokenizer_for
from tflite_types.targets.target import Engine

_TOKEN_KEYS = ("tokens", "token_ids", "input_ids", "x", "X", "arr_0")


def driver_for(model: Model) -> Driver:
    layout = layout_of(model)
    assert layout
    if reason := why_not_drivable(model, layout):
        raise UsageError(
            f"{model.name}: we cannot run this language model on text: {reason}. "
            "Give an .npz with an array for each input of a signature."
        )
    return Driver(model)


def _passages(driver: Driver, parts: Iterable[list[int]], start: list[int]) -> Iterator[Sample]:
    caller = driver.caller
    for run in cut(parts, max(caller.passage - len(start), 1)):
        tokens = np.array([*start, *run])
        if tokens.min() < 0 or tokens.max() >= caller.vocabulary:
            raise UsageError(
                f"the samples have tokens within {tokens.min()}..{tokens.max()}, and the model "
                f"knows {caller.vocabulary:,}. Use the tokenizer that belongs to it."
            )
        if len(tokens) > 1:
            yield Sample(driver.entries[-1], [tokens.astype(np.int32)])


def from_text(model: Model, texts: Iterable[Document], how: Reading) -> Iterator[Sample]:
    """Each passage begins with the start token, as each prompt does."""
    driver, tokenizer = driver_for(model), tokenizer_for(model, how)
    encoder = tokenizer.encoder()
    start = start_tokens(model, tokenizer) or encoder.framing()[0]
    for text in texts:
        yield from _passages(driver, map(encoder.tokens, text), start)


def holds_tokens(batch: Any) -> bool:
    """Whether some arrays are only tokens, and not all the inputs of a signature."""
    if isinstance(batch, Mapping):
        parts = {part_of(str(key).rpartition("/")[2]) for key in batch}
        return Part.CACHE not in parts and any(key in batch for key in _TOKEN_KEYS)
    return not (isinstance(batch, list | tuple) and all(np.ndim(x) for x in batch))


def from_tokens(model: Model, batch: Any, where: str) -> Iterator[Sample]:
    """Each row is a text, and is taken as it is, without what its attention_mask leaves out."""
    driver, mask = driver_for(model), None
    if isinstance(batch, Mapping):
        mask, batch = batch.get("attention_mask"), next(batch[k] for k in _TOKEN_KEYS if k in batch)
    tokens = _whole(batch)
    if tokens.dtype.kind not in "iu" or not tokens.ndim or not tokens.size:
        raise UsageError(
            f"{where}: a language model takes text, or whole numbers with a row of tokens for "
            f"each text; got {tokens.dtype} {list(tokens.shape)}"
        )
    present = np.ones(tokens.shape, bool) if mask is None else _whole(mask) != 0
    if present.shape != tokens.shape:
        raise UsageError(f"{where}: its attention_mask does not have the shape of its tokens")
    for own, kept in zip(*(x.reshape(-1, x.shape[-1]) for x in (tokens, present)), strict=True):
        yield from _passages(driver, [own[kept].tolist()], [])


def _whole(array: Any) -> Array:
    return np.asarray(array[...] if hasattr(array, "shape") else array)


def written(
    model: Model, engine: Engine, tokens: int, passages: int, seed: int
) -> Iterator[Sample]:
    """So many tokens of the model's own, in at least so many passages.

    Each begins with a random token, so that they are about different things.
    """
    rng, start = np.random.default_rng(seed), start_tokens(model, own_tokenizer(model))
    with Driver(model) as driver, Session() as session:
        session.load(model, model.name, engine, driven=True)
        length = min(driver.caller.passage, max(tokens // passages, 2))
        openings = ([*start, int(rng.integers(driver.caller.vocabulary))] for _ in count())
        texts = (islice(driver.write(session, opening, rng), length) for opening in openings)
        stream = progress.counting(
            "Writing text", islice(chain.from_iterable(texts), tokens), tokens
        )
        while run := list(islice(stream, length)):
            yield from _passages(driver, [run], [])
