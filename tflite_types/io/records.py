"""Turning results into the plain values of strict JSON."""

from __future__ import annotations

import dataclasses
import enum
import math
from typing import Any

import numpy as np

from tflite_types.format.table import Kind, Table


def plain(value: Any) -> Any:
    """Dicts, lists, text and finite numbers only; NaN and infinity become None."""
    if isinstance(value, enum.Enum):
        return value.value if isinstance(value, str) else value.name
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, bytes):
        return value.hex()
    if (fields := _fields(value)) is not None:
        return {key: plain(item) for key, item in fields.items()}
    return [plain(item) for item in value]


def _fields(value: Any) -> dict[str, Any] | None:
    if isinstance(value, Table):
        return _table_fields(value)
    if dataclasses.is_dataclass(value):
        names = [f.name for f in dataclasses.fields(value) if not f.name.startswith("_")]
        return {name: getattr(value, name) for name in names}
    return value if isinstance(value, dict) else None


def _table_fields(table: Table) -> dict[str, Any]:
    """Those that are present, and the name of each union's member."""
    found = {}
    for field in table.FIELDS:
        item = getattr(table, field.name)
        if field.kind is Kind.UNION and item is not None:
            found[f"{field.name}_type"] = type(item).__name__
        if field.kind is Kind.SCALAR or item is not field.default:
            found[field.name] = item
    return found
