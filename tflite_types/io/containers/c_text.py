"""C source as text, and beside it as bare code that patterns can search."""

from __future__ import annotations

import codecs
import io
import json
import re

from tflite_types.errors import ModelError
from tflite_types.format.source import CHUNK_BYTES, Source
from tflite_types.format.table import to_bytes
from tflite_types.io.containers.base import HEAD_BYTES

MAX_COMMENTS = 1_500_000
"""Strings and character constants count too. One comment a line allows a model of 17 MiB."""

_NOT_CODE = re.compile(
    rb"""//(?:[^\\\n]++|\\.?)*+
      | /\*(?:[^*]++|\*(?!/))*+(?:\*/)?
      | "(?:[^"\\\n]++|\\.?)*+(?P<closed>")?
      | '(?P<character>[^'\\\n\x80-\xff]|\\(?:x[0-9a-fA-F]{1,2}|[0-7]{1,3}|[abfnrtv\\'"?]))'
      | \\\n""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPES = dict(zip(b"abfnrtv\\'\"?", b"\a\b\f\n\r\t\v\\'\"?", strict=True))
_BLANKS = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))


def _opened(source: Source) -> io.TextIOWrapper:
    encoding = json.detect_encoding(source.read(0, 4).tobytes())  # By the byte-order mark.
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    return io.TextIOWrapper(source.open(), encoding, errors)


def is_text(source: Source) -> bool:
    return not re.search("[\0-\x08]", _opened(source).read(HEAD_BYTES))


class CText:
    """A position means the same in `text` and in `code`."""

    def __init__(self, source: Source) -> None:
        stream = _opened(source)
        self.text = b"".join(map(to_bytes, iter(lambda: stream.read(CHUNK_BYTES), "")))
        """In UTF-8, with a line feed for each line's end."""
        self.code = _code(self.text)
        """With comments and the insides of strings blank, and characters as numbers."""
        self.newline = b"\r\n" if stream.newlines == "\r\n" else b"\n"
        self.mark = b"" if stream.encoding == "utf-8" else codecs.BOM_UTF8

    def line(self, position: int) -> int:
        return self.code.count(b"\n", 0, position) + 1


def character_value(spelling: bytes) -> int | None:
    """What one character or escape stands for, if that is the same for every compiler."""
    if len(spelling) == 1:
        return spelling[0] if spelling.isascii() and spelling != b"\\" else None
    if spelling[1:2] == b"x" and spelling[2:]:
        return int(spelling[2:], 16)
    return int(spelling[1:], 8) if spelling[1] in b"01234567" else _ESCAPES.get(spelling[1])


def _code(text: bytes) -> bytes:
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
    return code.getvalue()


def _replacement(match: re.Match[bytes]) -> bytes:
    if match["character"]:
        return str(character_value(match["character"])).encode().rjust(len(match[0]))
    blank = match[0].translate(_BLANKS)
    if match["closed"]:
        return b'"%s"' % blank[1:-1]
    return UNCLOSED + blank[1:] if match[0].startswith(b'"') else blank


UNCLOSED = b"`"
"""In the code, what stands for the quote of a string that does not end."""
