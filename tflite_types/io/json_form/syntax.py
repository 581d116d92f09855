"""Reading flatc's dialect of JSON.

It may have comments, bare words, a comma after the last item, and `\\x` for a byte in a string.
"""

from __future__ import annotations

import json
import re
from typing import Any

import numpy as np

from tflite_types.errors import ModelError
from tflite_types.format.table import Array

_TOKEN = re.compile(
    r"""(?P<string>"(?:[^"\\\n]++|\\.)*+"?)
    |(?P<comment>//[^\n]*+|/\*(?s:.*?)(?:\*/|\Z))
    |(?P<numbers>\[[0-9,\ \t\r\n]{200,}+\])
    |(?P<comma>,(?=\s*+[\]}]))
    |(?P<word>(?<![\w.])[-+]?+(?:[A-Za-z_]|0[xX])[\w.]*+)""",
    re.VERBOSE | re.ASCII,
)
_STANDS_FOR_NUMBERS = "\0numbers"
_LONGEST = 18
"""Digits that always fit 64 bits."""


def parse(text: str) -> Any:
    """A long list of whole numbers comes as an array, which takes a tenth of the memory."""
    arrays: list[Array] = []

    def standard(match: re.Match[str]) -> str:
        token, kind = match[0], match.lastgroup
        if kind == "string":
            return re.sub(r"\\(?:x([0-9a-fA-F]{2})|.)", _escape, token) if "\\x" in token else token
        if kind == "word":
            return token if token in ("true", "false", "null") else f'"{token}"'
        stand_in = ""
        if kind == "numbers":
            if (array := _whole_numbers(token[1:-1])) is None:
                return re.sub(r",(?=\s*+\])", "", token)
            stand_in = json.dumps({_STANDS_FOR_NUMBERS: len(arrays)})
            arrays.append(array)
        return stand_in + "\n" * token.count("\n")

    def table(pairs: list[tuple[str, Any]]) -> Any:
        fields = dict(pairs)
        if len(fields) < len(pairs):
            twice = next(
                key for number, (key, _) in enumerate(pairs) if key in dict(pairs[:number])
            )
            raise ModelError(f"its JSON gives the field {twice!r} twice in one table")
        number = fields.get(_STANDS_FOR_NUMBERS)
        return arrays[number] if isinstance(number, int) and 0 <= number < len(arrays) else fields

    try:
        return json.loads(_TOKEN.sub(standard, text), object_pairs_hook=table)
    except json.JSONDecodeError as error:
        raise ModelError(f"its JSON is broken in line {error.lineno}: {error.msg}") from None
    except (RecursionError, ValueError):
        raise ModelError("its JSON is nested too deeply, or has too long a number") from None


def _escape(match: re.Match[str]) -> str:
    """A byte becomes the code that `to_bytes` takes for it."""
    if not match[1]:
        return match[0]
    return f"\\u{'dc' if int(match[1], 16) > 127 else '00'}{match[1]}"


def _whole_numbers(text: str) -> Array | None:
    """None unless it is just numbers between commas."""
    if not re.fullmatch(rf"(?:\s*+\d{{1,{_LONGEST}}}+\s*+,)*+\s*+\d{{1,{_LONGEST}}}+\s*+", text):
        return None
    values = np.fromstring(text, np.int64, sep=",")
    return values.astype(np.uint8) if values.max() < 256 else values
