"""The options of custom operators: a FlexBuffers map, or for some the bytes of a C struct."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from typing import Any

from tflite_types.graph.constant import Constant, InMemory
from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import CustomDef, op_def

Value = bool | int | float | str

_MOST_BYTES = 1 << 16
"""Larger options are a compiled program, not settings."""


def custom_options(op: Operator) -> dict[str, Value]:
    """Those that are numbers, flags or text. It is empty if none can be read."""
    return {name: value for name, value in _stored(op).items() if value is not None}


def custom_integer(op: Operator, name: str) -> int:
    """Raises ValueError if the operator has no such whole number."""
    if not isinstance(value := _stored(op).get(name), int):
        raise ValueError(name)
    return value


def changed_options(op: Operator, changes: Mapping[str, Value]) -> Constant:
    """Raises ValueError if the operator has options that would be lost."""
    from flatbuffers import flexbuffers

    stored = _stored(op)
    if None in stored.values() or (op.custom_options and op.custom_options.nbytes and not stored):
        raise ValueError("its options hold more than numbers, flags and text")
    if op.custom_options and (fields := _struct_fields(op)):
        numbers = [{**stored, **changes}[name] for name in fields]
        head = struct.pack(f"<{len(fields)}i", *numbers)
        return InMemory(head + op.custom_options.tobytes()[len(head) :])
    return InMemory(bytes(flexbuffers.Dumps({**stored, **changes})))


def _struct_fields(op: Operator) -> list[str]:
    definition = op_def(op)
    return definition.struct_fields.split() if isinstance(definition, CustomDef) else []


def _stored(op: Operator) -> dict[str, Value | None]:
    """None stands for a list, a map or bytes."""
    from flatbuffers import flexbuffers

    if not op.custom_options or op.custom_options.nbytes > _MOST_BYTES:
        return {}
    data = op.custom_options.tobytes()
    try:
        if fields := _struct_fields(op):
            return dict(zip(fields, struct.unpack_from(f"<{len(fields)}i", data), strict=True))
        entries = flexbuffers.GetRoot(data).AsMap
        count = min(len(entries), len(data))
        return {entries.Keys[i].AsKey: _plain(entries.Values[i]) for i in range(count)}
    except Exception:  # The FlexBuffers reader verifies nothing.
        return {}


def _plain(entry: Any) -> Value | None:
    return entry.Value if entry.IsBool or entry.IsNumeric or entry.IsString else None
