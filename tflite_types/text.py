"""Sizes, names and lists as people read them, for the terminal and for pages alike."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any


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


def short(name: object, most: int = 48) -> str:
    """Converters make names of hundreds of characters; both ends help to tell them apart."""
    text, head = str(name), (most - 3) // 3
    return text if len(text) <= most else f"{text[:head]}...{text[head + 3 - most :]}"


def some(names: Sequence[object], limit: int = 3) -> str:
    shown = ", ".join(map(short, names[:limit]))
    return f"{shown} and {len(names) - limit:,} more" if len(names) > limit else shown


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
