"""Finding and decoding the initializers that hold models: lists of bytes or words, and strings.

Every pattern is possessive or runs on a bounded window, so time is linear.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from tflite_types.errors import ModelError
from tflite_types.format._generated.tflite import IDENTIFIER
from tflite_types.format.source import CHUNK_BYTES
from tflite_types.format.table import to_text
from tflite_types.io.containers.base import is_model
from tflite_types.io.containers.c_text import UNCLOSED, CText, character_value

_UNITS = {1: "a byte", 2: "a 16-bit word", 4: "a 32-bit word"}
"""By width in bytes. Words are little-endian, as the model is."""


class Initializer(NamedTuple):
    """Where the elements or the literals are, without any braces around them."""

    start: int
    stop: int
    width: int
    """Of an element, in bytes."""
    is_string: bool
    is_whole: bool
    """False if it breaks off."""


def _element(number: bytes) -> bytes:
    """The pattern of a number with a cast such as (char) or char(...), and a suffix."""
    return rb"\s*+(?:\([a-z][\w\s:]*+\)|[a-z][\w\s:<>]*+\()?+\s*+%s[ul]*+\s*+\)?\s*+" % number


def _model_start(width: int) -> bytes:
    """The pattern of a list's first eight bytes, with TFL3 as the last four."""
    words = [int.from_bytes(IDENTIFIER[i : i + width], "little") for i in range(0, 4, width)]
    spelled = [f"\\+?(?:0x0*+{n:x}|0b0*+{n:b}|0++{n:o}|{n})(?![\\da-f])" for n in words]
    identifier = b",".join(_element(number.encode()) for number in spelled)
    return rb"(?P<width%d>(?:[^{},]*+,){%d}%s)" % (width, len(words), identifier)


_NUMBER = re.compile(
    _element(
        rb"(?P<sign>[-+]?)\s*+(?:0x(?P<hex>[\da-f]{1,16})|0b(?P<binary>[01]{1,64})"
        rb"|(?P<octal>0[0-7]{0,22})|(?P<decimal>[1-9]\d{0,9}))"
    ),
    re.IGNORECASE,
)
_BASES = {"hex": 16, "binary": 2, "octal": 8, "decimal": 10}
_LIST_START = b"(?:%s)" % b"|".join(map(_model_start, _UNITS))
_LIST = re.compile(rb"\{" + _LIST_START, re.IGNORECASE)
_BARE_LIST = re.compile(_LIST_START, re.IGNORECASE)
_LITERAL = re.compile(rb'"\s*+"')
_LITERALS = re.compile(rb'"\s*+"(?:\s*+"\s*+")*+')
_AFTER_LITERALS = re.compile(rb"\s*+(?:[;,})]|(?P<broken>%s|\Z))?" % UNCLOSED)
_CHARACTER = re.compile(rb"\\x[\da-fA-F]++|\\[0-7]{1,3}|\\?.", re.DOTALL)


def initializers(source: CText) -> Iterator[Initializer]:
    """Those that start as a model does: first the lists, then the strings."""
    code, after = source.code, 0
    # Fed from a pipe, xxd writes the elements alone, to be #included between braces.
    if b"{" not in code and (match := _BARE_LIST.match(code)):
        yield _list(code, match, 0, len(code))
    while match := _LIST.search(code, after):
        after = code.find(b"}", match.start())
        yield _list(code, match, match.start() + 1, after)
        if after < 0:
            return
    for match in _LITERALS.finditer(code):
        head = [character_value(c) for c in islice(_characters(source, *match.span()), 8)]
        if is_model(bytes(v if v is not None and v < 256 else 0 for v in head)):
            ending = _AFTER_LITERALS.match(code, match.end())
            is_whole = bool(ending and ending[0].strip() and ending["broken"] is None)
            yield Initializer(*match.span(), 1, True, is_whole)


def _list(code: bytes, match: re.Match[bytes], start: int, end: int) -> Initializer:
    width = int(str(match.lastgroup).removeprefix("width"))
    return Initializer(start, len(code) if end < 0 else end, width, False, end >= 0)


def _characters(source: CText, start: int, stop: int) -> Iterator[bytes]:
    """The characters and escapes of adjacent literals. An escape ends with its literal."""
    spans = map(re.Match.span, _LITERAL.finditer(source.code, start, stop))
    insides = (source.text[a + 1 : b - 1].replace(b"\\\n", b"") for a, b in spans)
    return map(re.Match.group, chain.from_iterable(map(_CHARACTER.finditer, insides)))


def _last_element_end(code: bytes, found: Initializer) -> int:
    comma = code.rfind(b",", found.start, found.stop)
    return found.stop if code[comma + 1 : found.stop].strip() else comma


def element_count(source: CText, found: Initializer) -> int:
    """Of a string, without the NUL that the compiler adds."""
    if found.is_string:
        return sum(1 for _ in _characters(source, found.start, found.stop))
    return source.code.count(b",", found.start, _last_element_end(source.code, found)) + 1


def decode(source: CText, found: Initializer, name: str) -> bytes:
    """The bytes that a compiler would make of it. `name` is for messages."""
    return (_decode_string if found.is_string else _decode_list)(source, found, name)


def _decode_string(source: CText, found: Initializer, name: str) -> bytes:
    pieces, values = [], _CharacterValues()
    for literal in _LITERAL.finditer(source.code, found.start, found.stop):
        try:
            pieces.append(bytes(map(values.__getitem__, _characters(source, *literal.span()))))
        except KeyError as error:
            bad = to_text(error.args[0][:40])
            what = f"'{bad}'" if bad.isascii() else "a character that is not ASCII"
            raise ModelError(
                f"line {source.line(literal.start())}: the string {name} has {what} where a byte "
                "should be. Write each byte as an escape from \\x00 to \\xff."
            ) from None
    return b"".join(pieces)


def _decode_list(source: CText, found: Initializer, name: str) -> bytes:
    code, pieces, values = source.code, [], _NumberValues(found.width)
    start, stop = found.start, _last_element_end(source.code, found)
    while start <= stop:
        cut = code.find(b",", start + CHUNK_BYTES, stop)
        cut = stop if cut < 0 else cut
        elements = code[start:cut].split(b",")
        try:
            pieces.append(b"".join(map(values.__getitem__, elements)))
        except KeyError as error:
            (bad,) = error.args
            start += sum(len(element) + 1 for element in elements[: elements.index(bad)])
            line = source.line(start + len(bad) - len(bad.lstrip()))
            text = " ".join(bad.strip()[:40].decode(errors="replace").split())
            raise ModelError(
                f"line {line}: the array {name} has {text!r} where {_UNITS[found.width]} should "
                f"be. Its elements must be numbers from {values.lowest} to {values.highest}, "
                "with commas between them."
            ) from None
        start = cut + 1
    return b"".join(pieces)


class _CharacterValues(dict[bytes, int]):
    def __missing__(self, spelling: bytes) -> int:
        value = character_value(spelling)
        if value is None or value > 255:
            raise KeyError(spelling)
        return self.setdefault(spelling, value)


class _NumberValues(dict[bytes, bytes]):
    """The bytes that each spelling of an element stands for. Bytes have few, so they are kept."""

    def __init__(self, width: int) -> None:
        self.width, self.lowest, self.highest = width, -(256**width) // 2, 256**width - 1

    def __missing__(self, element: bytes) -> bytes:
        match = _NUMBER.fullmatch(element)
        if not match or not match.lastgroup:
            raise KeyError(element)
        value = int(match["sign"] + match[match.lastgroup], _BASES[match.lastgroup])
        if not self.lowest <= value <= self.highest:
            raise KeyError(element)
        stored: bytes = (value & self.highest).to_bytes(self.width, "little")
        if len(self) < 1 << 16:
            self[element] = stored
        return stored
