"""A model's inputs and outputs in a few lines."""

from __future__ import annotations

from typing import Any, NamedTuple

import tflite_types as tt
from tflite_types.text import quantization_text, shape_text, short, visible

_MOST_LINES = 10

_Record = dict[str, Any]


class _Row(NamedTuple):
    side: str
    name: str
    type: str = ""
    shape: str = ""
    quantization: str = ""


def boundary_lines(found: tt.Summary, width: int) -> list[str]:
    """All, if they fit. Else one for each type and shape, and then only the first of those."""
    sides = {"in": found.inputs, "out": found.outputs}
    groups = {side: [[record] for record in records] for side, records in sides.items()}
    if len(_lines(groups, _MOST_LINES, width)) > _MOST_LINES:
        groups = {side: _alike(records) for side, records in sides.items()}
    for most in range(_MOST_LINES, 0, -1):
        if len(lines := _lines(groups, most, width)) <= _MOST_LINES:
            break
    return lines


def _alike(records: list[_Record]) -> list[list[_Record]]:
    groups: dict[tuple[str, str, bool], list[_Record]] = {}
    for record in records:
        key = record["type"], shape_text(record), bool(record["quantization"])
        groups.setdefault(key, []).append(record)
    return list(groups.values())


def _lines(sides: dict[str, list[list[_Record]]], most: int, width: int) -> list[str]:
    rows = []
    for side, groups in sides.items():
        rows += [_row(side, group, width) for group in groups[:most]]
        if left := sum(map(len, groups[most:])):
            rows.append(_Row(side, f"and {left:,} more; --json lists all"))
    full = [row for row in rows if row.type]
    widths = [max(map(len, column)) for column in zip(*full, strict=True)]
    aligned = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if max(map(len, aligned), default=0) <= width:
        return aligned
    return [line for row in rows for line in _folded(row, width)]


def _row(side: str, group: list[_Record], width: int) -> _Row:
    first, others = group[0], f" and {len(group) - 1:,} like it" * (len(group) > 1)
    name, alias = first["name"], first["signature_name"]
    room = width - len(f"out  {others}")
    if alias in (None, name):
        label = short(name, max(room, 24))
    elif others or not name:
        label = short(alias)
    else:
        label = f"{short(alias)} ({short(name, max(room - len(short(alias)) - 3, 24))})"
    scales = {quantization_text(record) for record in group}
    quantization = scales.pop() if len(scales) == 1 else "various scales"
    label = visible(label) + others
    return _Row(side, label, first["type"].lower(), shape_text(first), quantization)


def _folded(row: _Row, width: int) -> list[str]:
    """What does not fit beside the name goes under it."""
    lines = [f"{row.side:<3}  {row.name}"]
    for cell in filter(None, [f"{row.type}  {row.shape}".strip(), row.quantization]):
        if len(lines[-1]) + 2 + len(cell) > width:
            lines.append(" " * 5)
        lines[-1] += f"  {cell}"
    return lines
