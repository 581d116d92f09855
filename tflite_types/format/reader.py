"""Verify and decode a flatbuffer in one pass.

All tables of one field are decoded together, a column at a time, so the cost per table is a few
NumPy operations. No position is dereferenced before it has been bounds-checked. Neither schema is
recursive, so nesting is bounded by the schema itself.
"""

from __future__ import annotations

import mmap
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from tflite_types.errors import ModelError
from tflite_types.format.table import Array, Field, Kind, Span, Table, to_text

MAX_TABLES = 10_000_000
MAX_DECODED_BYTES = 1 << 30
"""Memory for names, shapes, scales and other vectors; weights are not decoded."""

MAX_SHARING = 4
"""Tables may share vectors, but decode to at most this multiple of the file, plus 16 MiB."""

_TUPLE_ITEM_BYTES = 40
_WINDOW_BYTES = 16 << 20

_Root = TypeVar("_Root", bound=Table)


class Decoded(NamedTuple, Generic[_Root]):
    root: _Root
    unknown: tuple[str, ...]
    """Fields and union members in the file that the schema lacks, and `root` therefore too."""
    end: int
    """One past the last byte that anything refers to."""
    shares: bool = False
    """Whether some vector or table is referred to more than once."""


def decode(
    data: memoryview, root: type[_Root], unread: Collection[type[Table]] = ()
) -> Decoded[_Root]:
    """Decode a whole flatbuffer, or raise ModelError. The result does not refer to `data`.

    Union members of the types in `unread` are not looked at, and decode as None.
    """
    reader = _Reader(data, unread)
    (table,) = reader.tables(root, reader.follow(np.zeros(1, np.int64), root.__name__))
    return Decoded(table, tuple(reader.unknown), reader.end, reader.shares)


def most_decoded(file_size: int) -> int:
    """How large a file's structure may be, counting what is shared each time that it is used."""
    return MAX_SHARING * file_size + (16 << 20)


def ranges(starts: Array, counts: Array, step: int) -> Array:
    """The concatenation of `start + step * arange(count)` over all pairs."""
    firsts = np.cumsum(counts) - counts
    bases: Array = np.repeat(starts - firsts * step, counts)
    return bases + np.arange(len(bases)) * step


def _split(flat: Any, counts: Array) -> list[Any]:
    return [flat[a:b] for a, b in pairwise([0, *np.cumsum(counts).tolist()])]


def _scatter(column: list[Any], rows: Array, values: Sequence[Any]) -> None:
    if len(rows) == len(column):
        column[:] = values
    else:
        for row, value in zip(rows.tolist(), values, strict=True):
            column[row] = value


def _python_values(field: Field, values: Array) -> list[Any]:
    plain: list[Any] = values.tolist()
    if field.enum is None:
        return plain
    members = {value: field.enum(value) for value in set(plain)}
    return [members[value] for value in plain]


class _Reader:
    def __init__(self, data: memoryview, unread: Collection[type[Table]]) -> None:
        self.data, self.unread = data, unread
        self.end = 0
        self.unknown: dict[str, None] = {}
        self.tables_left = MAX_TABLES
        self.memory_left = MAX_DECODED_BYTES
        self.stored_left = most_decoded(len(data))
        self.shares = False

    def require(self, starts: Array, sizes: Array | int, what: str) -> None:
        if not len(starts):
            return
        end = int((starts + sizes).max())
        if end > len(self.data) or starts.min() < 0:
            raise ModelError(
                f"the file is truncated or corrupt: {what} lies outside its "
                f"{len(self.data):,} bytes. Download or copy it again."
            )
        self.end = max(self.end, end)

    def charge(self, stored: int, memory: int) -> None:
        self.stored_left -= stored
        self.memory_left -= memory
        if self.stored_left < 0 or self.memory_left < 0:
            raise ModelError(
                f"the structure is over the limit on decoded size ({MAX_DECODED_BYTES >> 20} MiB, "
                f"and {MAX_SHARING} times the file), which only a corrupt file reaches"
            )

    def view(self, dtype: str) -> Array:
        """The value of this type at every byte position."""
        count = max(len(self.data) - np.dtype(dtype).itemsize + 1, 0)
        return np.ndarray((count,), "u1" if dtype == "?" else dtype, self.data, strides=(1,))

    def load(self, at: Array, dtype: str, what: str) -> Array:
        self.require(at, np.dtype(dtype).itemsize, what)
        view, mapping = self.view(dtype), self.data.obj
        scattered = len(at) > 1 and np.ptp(at) > max(_WINDOW_BYTES, 4096 * len(at))
        if not (scattered and isinstance(mapping, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED")):
            return view[at].astype(dtype, copy=False)
        # Converters put each buffer's table beside its data, and a touch can map 2 MiB of that.
        values, windows = np.empty(len(at), dtype), at // _WINDOW_BYTES
        for window in set(windows.tolist()):
            values[windows == window] = view[at[windows == window]]
            mapping.madvise(mmap.MADV_DONTNEED)
        return values

    def follow(self, at: Array, what: str) -> Array:
        """The positions that the offsets stored at `at` point to."""
        targets: Array = at + self.load(at, "<u4", what)
        if (targets & 3).any() or (targets == at).any():
            raise ModelError(f"the file is corrupt: {what} has an invalid offset")
        if len(targets) > 1 and not self.shares:
            self.shares = not np.diff(np.sort(targets)).all()
        return targets

    def vectors(self, at: Array, width: int, what: str) -> tuple[Array, Array]:
        """The first element's position and the length of each vector."""
        counts = self.load(at, "<u4", what).astype(np.int64)
        self.require(at + 4, counts * width, what)
        return at + 4, counts

    def tables(self, table: type[Table], at: Array) -> list[Any]:
        name = table.__name__
        self.tables_left -= len(at)
        if self.tables_left < 0:
            raise ModelError(f"the model is over the limit of {MAX_TABLES:,} tables")
        self.charge(8 * len(at), 0)
        vtables, which = np.unique(at - self.load(at, "<i4", name), return_inverse=True)
        offsets = self.field_offsets(table, vtables)
        columns = []
        for field in table.FIELDS:
            column = [field.default] * len(at)
            if offsets[field.slot].any():
                offset, what = offsets[field.slot][which], f"{name}.{field.name}"
                rows = np.flatnonzero(offset)
                where = (at + offset)[rows]
                if field.kind is Kind.UNION:
                    tag_offset = offsets[field.slot - 1][which][rows]
                    tags = self.load(at[rows] + tag_offset, "u1", what) * (tag_offset > 0)
                    _scatter(column, rows, self.unions(field, where, tags, what))
                else:
                    _scatter(column, rows, self.values(field, where, what))
            columns.append(column)
        return list(map(table, *columns)) if columns else [table()] * len(at)

    def field_offsets(self, table: type[Table], vtables: Array) -> list[Array]:
        """Per slot and vtable, the field's offset in its table; 0 if absent."""
        name = table.__name__
        sizes = self.load(vtables, "<u2", name).astype(np.int64)
        self.require(vtables, sizes, name)
        if ((sizes | vtables) & 1).any() or (sizes < 4).any():
            raise ModelError(f"the file is corrupt: {name} has an invalid field table")
        known = table.FIELDS[-1].slot + 1 if table.FIELDS else 0
        entries, slots = self.view("<u2"), sizes // 2 - 2
        surplus = np.maximum(slots - known, 0)
        if count := int(surplus.sum()):
            self.charge(2 * count, 24 * count)
            if entries[ranges(vtables + 4 + 2 * known, surplus, 2)].any():
                self.unknown[f"a new field of {name}"] = None
        return [
            entries[np.where(slot < slots, vtables + 4 + 2 * slot, 0)] * (slot < slots)
            for slot in range(known)
        ]

    def unions(self, field: Field, where: Array, tags: Array, what: str) -> list[Any]:
        column: list[Any] = [None] * len(where)
        for tag in sorted(set(tags.tolist()) - {0}):
            if tag > len(field.tables):
                self.unknown[f"member {tag} of {what}"] = None
                continue
            if field.tables[tag - 1] in self.unread:
                continue
            rows = np.flatnonzero(tags == tag)
            members = self.tables(field.tables[tag - 1], self.follow(where[rows], what))
            _scatter(column, rows, members)
        return column

    def values(self, field: Field, where: Array, what: str) -> list[Any]:
        """Decode a field that is stored at each of the positions `where`."""
        if field.kind is Kind.SCALAR:
            return _python_values(field, self.load(where, field.dtype, what))
        at = self.follow(where, what)
        if field.kind is Kind.TABLE:
            return self.tables(field.tables[0], at)
        if field.kind is Kind.STRING:
            return self.strings(at, what)
        if field.kind in (Kind.TABLES, Kind.STRINGS):
            starts, counts = self.vectors(at, 4, what)
            self.charge(4 * int(counts.sum()), _TUPLE_ITEM_BYTES * int(counts.sum()))
            at = self.follow(ranges(starts, counts, 4), what)
            flat = self.tables(field.tables[0], at) if field.tables else self.strings(at, what)
            return _split(flat, counts)

        width = np.dtype(field.dtype).itemsize
        starts, counts = self.vectors(at, width, what)
        if field.kind is Kind.BLOB:
            return list(map(Span, starts.tolist(), counts.tolist()))
        if field.kind is Kind.TUPLE:
            self.charge(width * int(counts.sum()), _TUPLE_ITEM_BYTES * int(counts.sum()))
            items = self.load(ranges(starts, counts, width), field.dtype, what)
            return _split(tuple(_python_values(field, items)), counts)
        pieces = self.copies(starts, counts * width)
        if field.kind is Kind.ARRAY:
            return _split(np.frombuffer(b"".join(pieces), field.dtype), counts)
        return pieces

    def copies(self, starts: Array, sizes: Array) -> list[bytes]:
        self.charge(int(sizes.sum()), int(sizes.sum()))
        data, stops = self.data, (starts + sizes).tolist()
        return [data[a:b].tobytes() for a, b in zip(starts.tolist(), stops, strict=True)]

    def strings(self, at: Array, what: str) -> list[str]:
        starts, counts = self.vectors(at, 1, what)
        if self.load(starts + counts, "u1", what).any():
            raise ModelError(f"the file is corrupt: {what} is not a terminated string")
        return list(map(to_text, self.copies(starts, counts)))
