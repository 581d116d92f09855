"""From JSON to the bytes of a model. A fault is named by the path of its field."""

from __future__ import annotations

import io
import json
import re
from functools import cache
from typing import Any, cast

import numpy as np

from tflite_types.errors import ModelError, suggest
from tflite_types.format import archive
from tflite_types.format._generated import tflite as fb
from tflite_types.format.source import Source
from tflite_types.format.table import NO_ITEMS, Array, Field, Kind, Table, to_bytes, to_text
from tflite_types.graph.constant import Constant, InMemory
from tflite_types.io.json_form import FILES_ENTRY, MAX_TEXT_BYTES, SHARING_ENTRY, TRAILER_ENTRY
from tflite_types.io.json_form.indices import check_indices
from tflite_types.io.json_form.syntax import parse
from tflite_types.io.layout import FileLayout
from tflite_types.text import short, size

_NAN = re.compile(r"([-+]?)nan\((0x[0-7]?[0-9a-f]{1,5})\)")


def is_json(source: Source) -> bool:
    """Whether it opens a table, after any byte order mark and comments, in UTF-8 or UTF-16."""
    head = source.read(0, 4096).tobytes().replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    return bool(re.match(rb"(?:\s++|//[^\n]*+|/\*(?s:.*?)\*/)*+\{", head))


def model_bytes(source: Source) -> bytes:
    if source.size > MAX_TEXT_BYTES:
        raise ModelError(f"it is over the limit of {size(MAX_TEXT_BYTES)} for JSON")
    tree = parse(_text(source.read(0, source.size).tobytes()))
    if not (isinstance(tree, dict) and "subgraphs" in tree):
        raise ModelError('this is JSON, but not that of a .tflite model: it has no "subgraphs"')
    root = cast(fb.Model, _table(fb.Model, tree, ""))
    check_indices(root)
    _require_data(root)
    shares, trailer, files = (
        _take_entry(root, n) for n in (SHARING_ENTRY, TRAILER_ENTRY, FILES_ENTRY)
    )
    file = io.BytesIO()
    FileLayout(
        root, trailer, archive.from_bytes(files.tobytes()) if files else None, bool(shares)
    ).write(file)
    return file.getvalue()


def _text(data: bytes) -> str:
    try:
        return data.decode(json.detect_encoding(data), "surrogateescape")
    except UnicodeDecodeError as error:
        raise ModelError(f"its JSON is not text: {error}") from None


def _require_data(root: fb.Model) -> None:
    for number, buffer in enumerate(root.buffers):
        if buffer.data is None and (buffer.size or buffer.offset > 1):
            raise ModelError(
                f"buffers[{number}] has a size but no data, so this JSON is only for reading. "
                "Extract it from the model again, with its weights."
            )
    if any(op.large_custom_options_offset > 1 for g in root.subgraphs for op in g.operators):
        raise ModelError(
            "its custom options lie outside the JSON. Extract it from the model again."
        )


def _take_entry(root: fb.Model, name: str) -> Constant | None:
    """Remove a metadata entry, with its buffer unless that would renumber others."""
    if not (entry := next((entry for entry in root.metadata if entry.name == name), None)):
        return None
    data = cast(Constant | None, root.buffers[entry.buffer].data) or InMemory(b"")
    root.metadata = [other for other in root.metadata if other is not entry] or NO_ITEMS
    later = list(root.buffers[entry.buffer + 1 :])
    root.buffers = [*root.buffers[: entry.buffer], *[fb.Buffer()] * bool(later), *later]
    return data


def _fault(path: str, value: Any, expected: str) -> ModelError:
    shown = {dict: "a table", list: "a list", np.ndarray: "a list"}.get(type(value))
    return ModelError(f"{path} takes {expected}, not {shown or short(json.dumps(value), 40)}")


def _table(kind: type[Table], given: Any, path: str) -> Table:
    if not isinstance(given, dict):
        raise _fault(path, given, f"a table, {kind.__name__}")
    fields, values, prefix = (
        {field.name: field for field in kind.FIELDS},
        {},
        f"{path}." if path else "",
    )
    for name, value in given.items():
        union = fields.get(name.removesuffix("_type")) if name not in fields else None
        if union and union.kind is Kind.UNION:
            if member := _member(union, value, prefix + name):
                values[union.name] = _table(
                    member, given.get(union.name) or {}, prefix + union.name
                )
        elif name not in fields:
            where = short(prefix + name, 200)
            raise ModelError(f"{where}: {kind.__name__} has no such field.{suggest(name, fields)}")
        elif fields[name].kind is not Kind.UNION and value is not None:
            values[name] = _value(fields[name], value, prefix + name)
        elif value is not None and given.get(f"{name}_type", 0) in (0, "NONE", None):
            raise ModelError(
                f"{prefix}{name} needs {name}_type beside it, to say which table it is"
            )
    return kind(**values)


def _member(union: Field, tag: Any, path: str) -> type[Table] | None:
    names = ["NONE", *(table.__name__ for table in union.tables)]
    if isinstance(tag, str) and tag not in names:
        raise ModelError(f"{path}: there is no table {short(tag, 40)!r}.{suggest(tag, names)}")
    number = names.index(tag) if isinstance(tag, str) else 0 if tag is None else tag
    if not (isinstance(number, int) and 0 <= number < len(names)):
        raise _fault(path, tag, "the name of a table")
    return union.tables[number - 1] if number else None


def _value(field: Field, value: Any, path: str) -> Any:
    if field.kind is Kind.TABLE:
        return _table(field.tables[0], value, path)
    if field.kind is Kind.STRING:
        return _string(value, path)
    if field.kind is Kind.SCALAR:
        return _number(field, value, path)
    if not isinstance(value, list | np.ndarray):
        raise _fault(path, value, "a list")
    if field.kind is Kind.TABLES:
        items = value if isinstance(value, list) else value[:1].tolist()
        return [_table(field.tables[0], item, f"{path}[{i}]") for i, item in enumerate(items)]
    array = _array(field, value, path)
    if field.kind is Kind.TUPLE:
        return tuple(array.tolist())
    if field.kind is Kind.ARRAY:
        return array
    return InMemory(array.tobytes()) if field.kind is Kind.BLOB else array.tobytes()


def _string(value: Any, path: str) -> str:
    try:
        return to_text(to_bytes(value))
    except (AttributeError, UnicodeError):
        raise _fault(path, value, "text") from None


def _array(field: Field, values: Any, path: str) -> Array:
    if isinstance(values, np.ndarray):
        if field.dtype != "?" and ((array := values.astype(field.dtype)) == values).all():
            return array
        values = values.tolist()
    return np.array([_number(field, x, f"{path}[{i}]") for i, x in enumerate(values)], field.dtype)


def _number(field: Field, value: Any, path: str) -> Any:
    if "f" in field.dtype:
        return _float(value, path)
    if field.enum and isinstance(value, str):
        if value not in (names := field.enum.__members__):
            problem = f"{short(value, 40)!r} is no {field.enum.__name__}"
            raise ModelError(f"{path}: {problem}.{suggest(value, names)}")
        return names[value]
    low, high = _limits(field.dtype)
    is_hex = isinstance(value, str) and re.fullmatch(r"[-+]?0[xX][0-9a-fA-F]{1,16}", value)
    if not (
        isinstance(number := int(value, 16) if is_hex else value, int) and low <= number <= high
    ):
        raise _fault(
            path, value, "true or false" if high == 1 else f"a whole number from {low} to {high}"
        )
    return number


@cache
def _limits(dtype: str) -> tuple[int, int]:
    return (0, 1) if dtype == "?" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def _float(value: Any, path: str) -> np.float32:
    if isinstance(value, str) and (match := _NAN.fullmatch(value)):
        bits = (match[1] == "-") << 31 | 0xFF << 23 | int(match[2], 16)
        return np.uint32(bits).view(np.float32)
    try:
        with np.errstate(over="raise"):
            return np.float64(float(value)).astype(np.float32)
    except (TypeError, ValueError, ArithmeticError):
        raise _fault(path, value, "a number that float32 holds") from None
