"""Turning text into tokens, with the tokenizer in a model's container or in a file."""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterator
from importlib import import_module
from typing import Any, NamedTuple

from tflite_types.errors import ModelError, UsageError
from tflite_types.format.source import Source
from tflite_types.graph.model import Model
from tflite_types.io.containers.base import Contained
from tflite_types.io.containers.litertlm import LiteRtLm, SectionType
from tflite_types.language.layout import member_beside
from tflite_types.text import short

_MOST_BYTES = 1 << 28
_VOCABULARY_FILE = "vocab.txt"


class Tokenizer(NamedTuple):
    """A tokenizer.json, the vocab.txt of a BERT, or a SentencePiece model, with its source."""

    data: bytes
    name: str

    @property
    def _is_json(self) -> bool:
        return self.data.lstrip(b"\xef\xbb\xbf \r\n")[:1] == b"{"

    @property
    def _is_word_list(self) -> bool:
        return b"[CLS]" in self.data.splitlines()

    def encoder(self) -> Encoder:
        library = _library("tokenizers" if self._is_json or self._is_word_list else "sentencepiece")
        try:
            if self._is_json or self._is_word_list:
                settings = json.loads(self.data) if self._is_json else _word_pieces(self.data)
                whole_texts = json.dumps(settings | {"padding": None, "truncation": None})
                tokenizer = library.Tokenizer.from_str(whole_texts)
                # From release 1.0 on, only a compiled one encodes.
                return _HuggingFace(getattr(tokenizer, "compile", lambda: tokenizer)())
            processor = library.SentencePieceProcessor()
            processor.LoadFromSerializedProto(self.data)
            return Encoder(processor)
        except Exception as error:  # The libraries have no common class for theirs.
            raise UsageError(
                f"{self.name}: expected a tokenizer.json, a SentencePiece model or a vocab.txt "
                f"({short(str(error), 100)})"
            ) from error

    def number_of(self, token: str) -> int | None:
        """The number of a special token. This needs neither library."""
        if self._is_json:
            added = json.loads(self.data).get("added_tokens", ())
            return next((int(each["id"]) for each in added if each["content"] == token), None)
        pieces = [next(_fields(piece, 1), b"") for piece in _fields(self.data, 1)]
        return pieces.index(token.encode()) if token.encode() in pieces else None


class Encoder:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer

    def tokens(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text))

    def framing(self) -> tuple[list[int], list[int]]:
        """The tokens that go before and after each text, such as [CLS] and [SEP]."""
        return [], []


class _HuggingFace(Encoder):
    def tokens(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def framing(self) -> tuple[list[int], list[int]]:
        framed, own = list(self._tokenizer.encode("a").ids), self.tokens("a")
        start = framed.index(own[0]) if own else len(framed)
        return framed[:start], framed[start + len(own) :]


def _word_pieces(word_list: bytes) -> dict[str, Any]:
    """The tokenizer.json of a BERT. One whose words have no capitals is uncased."""
    numbers = {word.decode("utf-8-sig"): i for i, word in enumerate(word_list.splitlines())}
    cleaning = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None}
    pieces = {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "vocab": numbers}
    first, last = ([word, numbers[word]] for word in ("[CLS]", "[SEP]"))
    return {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "BertNormalizer", "lowercase": "The" not in numbers} | cleaning,
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {"type": "WordPiece", "max_input_chars_per_word": 100} | pieces,
        "post_processor": {"type": "BertProcessing", "cls": first, "sep": last},
    }


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise UsageError(
            f"reading text needs {name}, which is missing. Install the extra tflite-types[text]."
        ) from None


def _section(model: Model, type_: SectionType) -> bytes | None:
    container = model.source.container if isinstance(model.source, Contained) else None
    found = container.section(type_) if isinstance(container, LiteRtLm) else None
    return _whole(found) if found else None


def _whole(source: Source) -> bytes:
    with source.storage:
        return source.read(0, _MOST_BYTES).tobytes()


def own_tokenizer(model: Model) -> Tokenizer | None:
    name = f"the tokenizer of {model.name}"
    if packed := _section(model, SectionType.ZLIB_TOKENIZER_JSON):
        try:  # Its first eight bytes are the unpacked size.
            return Tokenizer(zlib.decompressobj().decompress(packed[8:], _MOST_BYTES), name)
        except zlib.error as error:
            raise ModelError(f"{name} is corrupt ({error})") from error
    if data := _section(model, SectionType.SENTENCEPIECE):
        return Tokenizer(data, name)
    if member := member_beside(model, "tokenizer_model"):
        return Tokenizer(_whole(member), name)
    if _VOCABULARY_FILE in model.associated_files:
        return Tokenizer(model.read_file(_VOCABULARY_FILE), name)
    return None


def start_tokens(model: Model, tokenizer: Tokenizer | None) -> list[int]:
    """What LiteRT-LM puts before every prompt: the container gives it as numbers or as text."""
    try:
        for start in _fields(_section(model, SectionType.LLM_METADATA) or b"", 1):
            for listing in _fields(start, 1):
                return [n for packed in _fields(listing, 1) for n in _numbers(packed)]
            for text in _fields(start, 2) if tokenizer else ():
                number = tokenizer.number_of(text.decode()) if tokenizer else None
                return [] if number is None else [number]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ModelError(f"{model.name}: its start token or its tokenizer is corrupt") from error
    return []


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """A number in Protocol Buffers' encoding, and where it ends."""
    value = 0
    for count in range(10):
        value |= (data[at + count] & 0x7F) << (7 * count)
        if data[at + count] < 0x80:
            return value, at + count + 1
    raise ValueError("a number is too long")


def _numbers(packed: bytes) -> Iterator[int]:
    at = 0
    while at < len(packed):
        number, at = _varint(packed, at)
        yield number


def _fields(message: bytes, wanted: int) -> Iterator[bytes]:
    """The strings or messages in one field of a protocol buffer."""
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        if tag & 7 == 0:
            _, at = _varint(message, at)
        elif tag & 7 == 2:
            size, start = _varint(message, at)
            at = start + size
            if tag >> 3 == wanted:
                yield message[start:at]
        else:
            at += {1: 8, 5: 4}[tag & 7]
