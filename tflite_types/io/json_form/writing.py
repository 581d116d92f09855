"""From the bytes of a model to its JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from tflite_types.advice import spell
from tflite_types.errors import UsageError
from tflite_types.format import reader
from tflite_types.format._generated import tflite as fb
from tflite_types.format.source import Source
from tflite_types.format.table import Array, Field, Kind, Table
from tflite_types.graph.constant import Constant, InMemory
from tflite_types.io.blobs import Blobs
from tflite_types.io.json_form import FILES_ENTRY, MAX_MODEL_BYTES, SHARING_ENTRY, TRAILER_ENTRY
from tflite_types.text import size

_SMALL = 64
"""Without the weights, a buffer of at most so many bytes still shows: it holds shapes or axes."""
_PER_LINE = 24
_CHUNK = _PER_LINE << 14
_DECIMAL = [str(byte) for byte in range(256)]
_QUIET = 1 << 22


def write(file: IO[bytes], content: Source, weights: bool = True) -> None:
    if weights and content.size > MAX_MODEL_BYTES:
        raise UsageError(
            f"a model of {size(content.size)} is over the limit of {size(MAX_MODEL_BYTES)} for "
            f"JSON. To read its structure, add {spell('weights=False', '--no-weights')}."
        )
    file.writelines(text.encode() for text in _table(_root(content, weights), "\n"))
    file.write(b"\n")


def _root(content: Source, weights: bool) -> fb.Model:
    """Its blobs are Constants."""
    root, _, end, shares = reader.decode(content.map(), fb.Model)
    blobs = Blobs(content, end)
    for op in (op for graph in root.subgraphs for op in graph.operators):
        op.custom_options = _as_field(
            blobs.blob(
                op.custom_options, op.large_custom_options_offset, op.large_custom_options_size
            )
        )
        op.large_custom_options_offset = op.large_custom_options_size = 0
    data: list[Constant | None] = [blobs.blob(b.data, b.offset, b.size) for b in root.buffers]
    archive, trailer = blobs.tail()
    for name, extra in (
        (FILES_ENTRY, archive and InMemory(archive.tobytes())),
        (TRAILER_ENTRY, trailer),
        (SHARING_ENTRY, InMemory(b"") if shares else None),
    ):
        if extra:
            root.metadata = [*root.metadata, fb.Metadata(name, len(data))]
            data.append(extra)
    root.buffers = [
        fb.Buffer(size=each.nbytes)
        if each and each.nbytes > _SMALL and not weights
        else fb.Buffer(_as_field(each))
        for each in data
    ]
    return root


def _as_field(data: Constant | None) -> Any:
    return data


def _table(table: Table, newline: str) -> Iterator[str]:
    inner, lead = f"{newline}  ", "{"
    for field in table.FIELDS:
        value = getattr(table, field.name)
        if value is field.default or (field.kind is Kind.SCALAR and value == field.default):
            continue
        if field.kind is Kind.UNION:
            yield f'{lead}{inner}"{field.name}_type": "{type(value).__name__}"'
            lead = ","
        yield f'{lead}{inner}"{field.name}": '
        yield from _value(field, value, inner)
        lead = ","
    yield "{}" if lead == "{" else f"{newline}}}"


def _value(field: Field, value: Any, newline: str) -> Iterator[str]:
    if field.kind in (Kind.TABLE, Kind.UNION):
        yield from _table(value, newline)
    elif field.kind is Kind.TABLES:
        for number, item in enumerate(value):
            yield f"{',' if number else '['}{newline}  "
            yield from _table(item, f"{newline}  ")
        yield f"{newline}]" if value else "[]"
    elif field.kind is Kind.STRING:
        yield _string(value)
    elif field.kind is Kind.SCALAR:
        yield from _numbers(field, [value])
    elif field.kind in (Kind.BLOB, Kind.BYTES):
        data = value if isinstance(value, Constant) else InMemory(bytes(value))
        spans = (
            (start, min(start + _CHUNK, data.nbytes)) for start in range(0, data.nbytes, _CHUNK)
        )
        chunks = ([_DECIMAL[byte] for byte in data.read(*span).tobytes()] for span in spans)
        yield from _vector(chunks, data.nbytes, newline)
    else:
        yield from _vector(iter([_numbers(field, value)]), len(value), newline)


def _vector(chunks: Iterator[list[str]], count: int, newline: str) -> Iterator[str]:
    """A long one takes several lines, so that a diff shows where it changed."""
    if count <= _PER_LINE:
        yield f"[{', '.join(next(chunks, []))}]"
        return
    for number, items in enumerate(chunks):
        lines = (",".join(items[i : i + _PER_LINE]) for i in range(0, len(items), _PER_LINE))
        yield f"{',' if number else '['}{newline}" + f",{newline}".join(lines)
    yield "]"


def _string(text: str) -> str:
    """A byte that is no UTF-8 is spelled as flatc spells it, which is not JSON."""
    quoted = json.dumps(text, ensure_ascii=False)
    return re.sub("[\udc80-\udcff]", lambda match: f"\\x{ord(match[0]) & 0xFF:02X}", quoted)


def _numbers(field: Field, values: Any) -> list[str]:
    if "f" in field.dtype:
        return _floats(np.asarray(values, np.float32))
    names = {int(member): member.name for member in field.enum or ()}
    listed = np.asarray(values, field.dtype).tolist()
    return [f'"{names[value]}"' if value in names else str(value).lower() for value in listed]


def _floats(values: Array) -> list[str]:
    """The shortest digits that give the same bits, whether or not they are read as a double."""
    texts = values.astype(str).tolist()
    for place in np.flatnonzero(np.array(texts, np.float64).astype(np.float32) != values):
        texts[place] = repr(float(values[place]))
    for place in np.flatnonzero(~np.isfinite(values)):
        bits = int(values.view(np.uint32)[place])
        payload = bits & (2 * _QUIET - 1)
        word = "inf" if not payload else "nan" if payload == _QUIET else f"nan({payload:#x})"
        texts[place] = f'"{"-" * (bits >> 31)}{word}"'
    return list(texts)
