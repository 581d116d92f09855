"""Sizes, names and lists as people read them, for the terminal and for pages alike."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from itertools import chain
from typing import Any

from tflite_types.names import Names

_known: ContextVar[Names] = ContextVar("known_names")

_LONG = 64
_CITED = rf"(?<=['(])(?P<name>[^\s']{{{_LONG + 1},}})(?=[')])"
_TO_BE_TYPED = r"(?:--[a-z-]+|nearest name is) '[^']*'"


def visible(text: str) -> str:
    """Text with control characters and undecodable bytes spelled out."""
    if text.isprintable():
        return text
    text = re.sub("[\udc80-\udcff]", lambda match: f"\\x{ord(match[0]) - 0xDC00:02x}", text)
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def size(count: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if count < 1024:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1024
    return f"{count:.2f} GiB"


def tell_apart(names: Iterable[str]) -> None:
    """From now on, `short` keeps these names distinct. The command does so for what it opens."""
    _known.set(Names(chain(_known.get(Names()).all, names)))


def short(name: object, most: int = 48) -> str:
    """A long name's layer number, and what else tells it from the others."""
    return _known.get(Names()).short(str(name), most)


def some(names: Sequence[object], limit: int = 3) -> str:
    texts = list(map(str, names[:limit]))
    known = _known.get(Names(texts))
    shown = ", ".join(known.short(text, 48) for text in texts)
    return f"{shown} and {len(names) - limit:,} more" if len(names) > limit else shown


def with_short_names(message: str) -> str:
    """For names in quotes or brackets, apart from those that the reader may have to type."""

    def replacement(match: re.Match[str]) -> str:
        name = match["name"] or ""
        if name and name in _known.get(Names()).all:
            return short(name, _LONG)
        return match[0]

    return re.sub(f"{_TO_BE_TYPED}|{_CITED}", replacement, message)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def shape_text(record: dict[str, Any]) -> str:
    if record["ir_type"].startswith("tensor<*"):
        return "unranked"
    return "x".join("?" if n < 0 else str(n) for n in record["shape_signature"]) or "scalar"


def quantization_text(record: dict[str, Any]) -> str:
    quantization = record["quantization"]
    if not quantization:
        return ""
    if "block_shape" in quantization:
        return f"blocks of {'x'.join(map(str, quantization['block_shape']))}"
    if quantization["axis"] is not None:
        return f"{len(quantization['scale'])} scales along axis {quantization['axis']}"
    scale, zero_points = quantization["scale"][0], quantization["zero_point"] or [0]
    return f"scale {'not finite' if scale is None else f'{scale:.8g}'}, zero point {zero_points[0]}"
