"""Reading models out of C and C++ source: brace lists of bytes with TFL3 in the right place.

Nothing is preprocessed. Every pattern is possessive or runs on a bounded window, so time is linear.
"""

from __future__ import annotations

import io
import json
import re
from typing import IO, NamedTuple

from tflite_types.errors import ModelError
from tflite_types.format._generated.tflite import IDENTIFIER
from tflite_types.format.source import CHUNK_BYTES, Source, Storage
from tflite_types.io.containers.base import HEAD_BYTES, Container, Item, check_item_count

MAX_SOURCE_BYTES = 512 << 20
"""As xxd writes it, a model of about 80 MiB."""

MAX_COMMENTS = 1_500_000
"""Strings and character constants count too. One comment a line allows a model of 17 MiB."""

_DECLARATION_BYTES = 400
"""How far before its opening brace an array's name is looked for."""

_NOT_CODE = re.compile(
    rb"""//(?:[^\\\n]++|\\.?)*+
      | /\*(?:[^*]++|\*(?!/))*+(?:\*/)?
      | "(?:[^"\\\n]++|\\.?)*+"?
      | '(?P<character>[^'\\\n]|\\(?:x[0-9a-fA-F]{1,2}|[0-7]{1,3}|[abfnrtv\\'"?]))'
      | \\\n""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPES = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))


def _element(number: bytes) -> bytes:
    """The pattern of a number with a cast such as (char) or char(...), and a suffix."""
    return rb"\s*+(?:\([a-z][\w\s:]*+\)|[a-z][\w\s:<>]*+\()?+\s*+%s[ul]*+\s*+\)?\s*+" % number


_BYTE = re.compile(
    _element(
        rb"(?P<sign>[-+]?)\s*+(?:0x(?P<hex>[\da-f]{1,16})|0b(?P<binary>[01]{1,64})"
        rb"|(?P<octal>0[0-7]{0,22})|(?P<decimal>[1-9]\d{0,2}))"
    ),
    re.IGNORECASE,
)
_BASES = {"hex": 16, "binary": 2, "octal": 8, "decimal": 10}
_MODEL_START = re.compile(
    rb"\{(?:[^{},]*+,){4}"
    + b",".join(
        _element(f"\\+?(?:0x0*+{byte:x}|0b0*+{byte:b}|0++{byte:o}|{byte})".encode())
        for byte in IDENTIFIER
    ),
    re.IGNORECASE,
)


class _Array(NamedTuple):
    name: str
    extent: bytes
    """What its declaration gives as its length, if anything."""
    start: int
    stop: int


def _as_text(source: Source) -> IO[str]:
    encoding = json.detect_encoding(source.read(0, 4).tobytes())  # By the byte-order mark.
    return io.TextIOWrapper(source.open(), encoding, errors="replace")


def is_text(source: Source) -> bool:
    return not re.search("[\0-\x08]", _as_text(source).read(HEAD_BYTES))


class CSource(Container):
    """Its items are the arrays that hold models."""

    def __init__(self, source: Source) -> None:
        if source.size > MAX_SOURCE_BYTES:
            raise ModelError(
                f"this is text, and over the limit of {MAX_SOURCE_BYTES >> 20} MiB for C source. "
                "Use the .tflite file that it was made from."
            )
        self.source, self._code = source, _code(source)
        self._arrays: list[_Array] = []
        after = 0
        while match := _MODEL_START.search(self._code, after):
            start = match.start() + 1
            name, extent = _declared(self._code[max(after, start - _DECLARATION_BYTES) : start])
            after = self._code.find(b"}", start)
            if after < 0:
                raise ModelError(
                    f"the file is truncated: the array {name} on line {self._line(start)} has no "
                    "closing brace. Download or copy it again."
                )
            last = self._code.rfind(b",", start, after)
            stop = after if self._code[last + 1 : after].strip() else last
            self._arrays.append(_Array(name, extent, start, stop))
            check_item_count(len(self._arrays))
        self.items = [
            Item(a.name, self._code.count(b",", a.start, a.stop) + 1) for a in self._arrays
        ]

    def head(self, index: int) -> bytes:
        return bytes(4) + IDENTIFIER

    def content(self, index: int) -> Source:
        name, _, start, stop = self._arrays[index]
        pieces, values = [], _Values()
        while start <= stop:
            cut = self._code.find(b",", start + CHUNK_BYTES, stop)
            cut = stop if cut < 0 else cut
            elements = self._code[start:cut].split(b",")
            try:
                pieces.append(bytes(map(values.__getitem__, elements)))
            except KeyError as error:
                (bad,) = error.args
                start += sum(len(element) + 1 for element in elements[: elements.index(bad)])
                line = self._line(start + len(bad) - len(bad.lstrip()))
                text = " ".join(bad.strip()[:40].decode().split())
                raise ModelError(
                    f"line {line}: the array {name} has {text!r} where a byte should be. "
                    "Its elements must be numbers from -128 to 255, with commas between them."
                ) from None
            start = cut + 1
        return Source(Storage(b"".join(pieces), self.source.storage), name)

    def warnings(self, index: int) -> list[str]:
        """A length that disagrees is usually left from an older model, and runtimes ignore it."""
        array, size = self._arrays[index], self.items[index].size
        constant = re.compile(
            rb"\b%s_?(?:len|length|size)\b[\s={(]*+(\w++)[\s)}]*?[;\n]" % array.name.encode(),
            re.IGNORECASE,
        )
        stated = [array.extent]
        for span in ((0, array.start), (array.stop, len(self._code))):
            stated += constant.findall(self._code, *span)
        numbers = (re.fullmatch(rb"(?i)(0x[\da-f]{1,16}|[1-9]\d{0,18})[ul]*", s) for s in stated)
        wrong = sorted({int(number[1], 0) for number in numbers if number} - {size})
        return [
            f"the array has {size:,} bytes, but its length is given as {n:,}" for n in wrong[:1]
        ]

    @property
    def holds_more(self) -> bool:
        first = self._arrays[0]
        before, after = self._code[: first.start].rstrip(b"{ \n"), self._code[first.stop :]
        return any(re.search(rb"[=\])]\s*+\{", part) for part in (before, after))

    def _line(self, position: int) -> int:
        return self._code.count(b"\n", 0, position) + 1


def _code(source: Source) -> bytes:
    """The source in ASCII, line for line, without comments and strings."""
    stream = _as_text(source)
    chunks = iter(lambda: stream.read(CHUNK_BYTES), "")
    text = b"".join(chunk.encode("ascii", "replace") for chunk in chunks)
    code, position = io.BytesIO(), 0
    for count, match in enumerate(_NOT_CODE.finditer(text)):
        if count == MAX_COMMENTS:
            raise ModelError(
                f"this is text, and over the limit of {MAX_COMMENTS:,} comments, strings and "
                "characters for C source. Use the .tflite file that it was made from."
            )
        code.write(memoryview(text)[position : match.start()])
        code.write(_replacement(match))
        position = match.end()
    code.write(memoryview(text)[position:])
    result = code.getvalue()
    # Fed from a pipe, xxd writes the elements alone, to be #included between braces.
    return result if b"{" in result else b"{%s}" % result


def _replacement(match: re.Match[bytes]) -> bytes:
    character = match["character"]
    if character is None:
        return (b'""' if match[0].startswith(b'"') else b" ") + b"\n" * match[0].count(b"\n")
    if len(character) == 1:
        return b" %d " % character[0]
    if character[1:].isdigit() or character.startswith(b"\\x"):
        return b" 0%s " % character[1:]
    return b" %d " % _ESCAPES.get(character[1], character[1])


def _declared(before: bytes) -> tuple[str, bytes]:
    """The name and the extent in the text that leads up to an array's first element."""
    text = re.sub(rb"#.*+|\[\[[^][]*+\]\]", b" ", re.split(rb"[;}]", before)[-1])
    if found := re.findall(rb"\b(\w++)\s*+\[([^][]*+)\]", text):
        name, extent = found[-1]
    elif found := re.findall(rb"\barray\s*+<[^,<]*+,([^<>]*+)>\s*+(?:const\b)?\s*+(\w+)", text):
        extent, name = found[-1]
    else:
        name, extent = [b"model", *re.findall(rb"\b(\w++)\s*+(?:=|\{\Z)", text)][-1], b""
    return name.decode(), extent.strip()


class _Values(dict[bytes, int]):
    """The byte that each spelling of an element stands for. A file uses few, so they are kept."""

    def __missing__(self, element: bytes) -> int:
        match = _BYTE.fullmatch(element)
        if not match or not match.lastgroup:
            raise KeyError(element)
        value = int(match["sign"] + match[match.lastgroup], _BASES[match.lastgroup])
        if not -128 <= value <= 255:
            raise KeyError(element)
        if len(self) < 1 << 16:
            self[element] = value % 256
        return value % 256
