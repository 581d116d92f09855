"""Encode tables as a flatbuffer, a column at a time, parents before their children.

Blobs go last and are only given a position, so that the caller can stream them.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import chain, repeat
from operator import is_not
from typing import Any, NamedTuple

import numpy as np

from tflite_types.format.reader import ranges
from tflite_types.format.table import Array, Blob, Columns, Field, Kind, Table, to_bytes

ALIGNMENT = 16
MAX_SIZE = 2**31 - 2
"""The largest flatbuffer that the runtimes' verifier accepts."""


class Encoded(NamedTuple):
    """A flatbuffer: `head`, then each blob at its position with a uint32 length just before it.

    It is valid only if `size` is at most MAX_SIZE.
    """

    head: bytes
    blobs: list[tuple[int, Blob]]
    size: int


def encode(root: Table, identifier: bytes, *, share: bool = False) -> Encoded:
    """With `share`, equal values of one field are stored once, which takes longer."""
    writer = _Writer(share)
    writer.append(bytes(4) + identifier, 4)
    writer.link(np.zeros(1, np.int64), writer.tables(type(root), [root]))
    return writer.finish()


def aligned(position: Any, alignment: int = ALIGNMENT) -> Any:
    return position + -position % alignment


class _Column(NamedTuple):
    """What one slot holds, for every table."""

    slot: int
    inline: Array
    present: Array


class _Writer:
    def __init__(self, share: bool) -> None:
        self.share = share
        self.data = bytearray()
        self.links: list[tuple[Array, Array]] = []
        self.blobs: list[tuple[Array, Sequence[Blob]]] = []

    def append(self, block: Any, alignment: int, lead: int = 0) -> int:
        """Add a block so that its byte `lead` is aligned, and return its position."""
        self.data += bytes(-(len(self.data) + lead) % alignment)
        position = len(self.data)
        self.data.extend(block)
        return position

    def link(self, where: Array, targets: Array) -> None:
        self.links.append((where, targets))

    def finish(self) -> Encoded:
        self.append(b"", 4)
        size, placed = len(self.data), list[tuple[int, Blob]]()
        for where, blobs in self.blobs:
            positions = []
            for blob in blobs:
                positions.append(aligned(size + 4))
                size = positions[-1] + blob.nbytes
            placed += zip(positions, blobs, strict=True)
            self.link(where, np.array(positions, np.int64) - 4)
        words = np.frombuffer(self.data, "<u4")
        for where, targets in self.links:
            words[where // 4] = targets - where
        return Encoded(bytes(self.data), placed, size)

    def tables(self, table: type[Table], rows: Sequence[Table] | Columns) -> Array:
        values = Columns.of(table, rows).values
        columns = [c for pair in zip(table.FIELDS, values, strict=True) for c in _columns(*pair)]
        columns.sort(key=lambda column: -column.inline.itemsize)
        patterns = np.zeros(len(rows), np.int64)
        for column in columns:
            patterns |= column.present.astype(np.int64) << column.slot
        positions = np.zeros(len(rows), np.int64)
        where = {column.slot: np.full(len(rows), -1) for column in columns}
        for pattern in sorted(set(patterns.tolist())):
            group = np.flatnonzero(patterns == pattern)
            present = [column for column in columns if pattern >> column.slot & 1]
            positions[group], offsets = self.same_fields(present, group)
            for slot, offset in offsets.items():
                where[slot][group] = positions[group] + offset
        for field, column_values in zip(table.FIELDS, values, strict=True):
            if field.kind is not Kind.SCALAR and field.slot in where:
                children = [value for value in column_values if value is not field.default]
                self.children(field, children, where[field.slot][where[field.slot] >= 0])
        return positions

    def same_fields(self, columns: list[_Column], group: Array) -> tuple[Array, dict[int, int]]:
        """Write tables that share one vtable; return their positions and each slot's offset."""
        offsets, size = {}, 4
        for column in columns:
            offsets[column.slot] = size
            size += column.inline.itemsize
        entries = [offsets.get(slot, 0) for slot in range(max(offsets, default=-1) + 1)]
        vtable = self.append(np.array([4 + 2 * len(entries), size, *entries], "<u2").tobytes(), 2)
        # The widest field comes first, right after the 4-byte vtable offset.
        alignment = max([4] + [column.inline.itemsize for column in columns])
        block = np.zeros((len(group), aligned(size, alignment)), np.uint8)
        positions = self.append(b"", alignment, 4) + np.arange(len(group)) * block.shape[1]
        block[:, :4] = (positions - vtable).astype("<i4")[:, None].view(np.uint8)
        for column in columns:
            cells = column.inline[group][:, None].view(np.uint8)
            block[:, offsets[column.slot] : offsets[column.slot] + cells.shape[1]] = cells
        self.append(block.tobytes(), 1)
        return positions, offsets

    def children(self, field: Field, values: list[Any], where: Array) -> None:
        """Write what the offset fields at `where` point to."""
        if field.kind is Kind.BLOB:
            self.blobs.append((where, values))
        elif self.share:
            distinct, which = _distinct(field, values)
            self.link(where, self.values(field, distinct)[which])
        else:
            self.link(where, self.values(field, values))

    def values(self, field: Field, values: list[Any]) -> Array:
        """Write values that are stored apart from their tables, and return their positions."""
        if field.kind in (Kind.TABLE, Kind.UNION):
            groups: dict[type[Table], list[int]] = {}
            for row, value in enumerate(values):
                groups.setdefault(type(value), []).append(row)
            positions = np.zeros(len(values), np.int64)
            for table, rows in groups.items():
                positions[rows] = self.tables(table, [values[row] for row in rows])
            return positions
        if field.kind is Kind.STRING:
            return self.strings(values)
        if field.kind in (Kind.TABLES, Kind.STRINGS):
            counts = _counts(values)
            flat = values[0] if len(values) == 1 else list(chain.from_iterable(values))
            vectors = self.vectors(bytes(4 * len(flat)), counts, 4, 4)
            items = self.tables(field.tables[0], flat) if field.tables else self.strings(flat)
            self.link(ranges(vectors + 4, counts, 4), items)
            return vectors
        if field.kind is Kind.BYTES:
            data = b"".join(values)
        elif field.kind is Kind.ARRAY:
            data = b"".join([np.asarray(value, field.dtype).tobytes() for value in values])
        else:
            data = np.fromiter(chain.from_iterable(values), field.dtype).tobytes()
        width = np.dtype(field.dtype).itemsize
        return self.vectors(data, _counts(values), width, max(width, field.align))

    def strings(self, values: list[str]) -> Array:
        encoded = list(map(to_bytes, values))
        return self.vectors(b"".join(encoded), _counts(encoded), 1, 4, terminator=1)

    def vectors(
        self, data: bytes, counts: Array, width: int, alignment: int, terminator: int = 0
    ) -> Array:
        """Write consecutive pieces of `data`, each behind its length; return their positions."""
        sizes = counts * width
        strides = aligned(sizes + (4 + terminator), alignment)
        starts: Array = strides.cumsum() - strides
        block = np.zeros(int(strides.sum()), np.uint8)
        block.view("<u4")[starts // 4] = counts
        # Each piece is three runs of bytes: its length, its payload, its padding.
        runs, is_payload = np.full((len(counts), 3), 4), np.zeros((len(counts), 3), bool)
        runs[:, 1], runs[:, 2], is_payload[:, 1] = sizes, strides - 4 - sizes, True
        block[is_payload.repeat(runs.ravel())] = np.frombuffer(data, np.uint8)
        return starts + self.append(block.data, alignment, 4)


def _distinct(field: Field, values: list[Any]) -> tuple[list[Any], list[int]]:
    """The values without repeats, and for each value its position among those."""
    distinct, which, positions = list[Any](), list[int](), dict[Hashable, int]()
    for value in values:
        which.append(positions.setdefault(_stored_form(field, value), len(positions)))
        if len(positions) > len(distinct):
            distinct.append(value)
    return distinct, which


def _stored_form(field: Field, value: Any) -> Hashable:
    """Equal only for values that are written as the same bytes, and that may lie in one place."""
    if value is field.default:
        return None
    if field.kind in (Kind.TABLE, Kind.UNION):
        return type(value), *[_stored_form(f, getattr(value, f.name)) for f in value.FIELDS]
    if field.kind in (Kind.TABLES, Kind.STRINGS, Kind.BLOB):
        return object()
    if field.kind is Kind.STRING:
        return str(value)
    if field.kind is Kind.BYTES:
        return bytes(value)
    # TFLite Micro reads shapes where they lie, and its RESHAPE writes over a size below 1.
    if field.name == "shape" and min(value, default=1) < 1:
        return object()
    return np.asarray(value, field.dtype).tobytes()


def _counts(values: Sequence[Any]) -> Array:
    return np.fromiter(map(len, values), np.int64, len(values))


def _columns(field: Field, values: list[Any]) -> list[_Column]:
    """The slots that a field fills: none if every table leaves it out, two for a union."""
    default = field.default
    if field.kind is Kind.SCALAR:
        if values.count(default) == len(values):
            return []
        inline = np.fromiter(values, field.dtype, len(values))
        present = inline != default
        if not present.any():  # A value may round to the default.
            return []
    elif not any(map(is_not, values, repeat(default))):
        return []
    else:
        inline = np.zeros(len(values), "<u4")
        present = np.fromiter(map(is_not, values, repeat(default)), bool, len(values))
    columns = [_Column(field.slot, inline, present)]
    if field.kind is Kind.UNION:
        tags: dict[type, int] = {table: tag for tag, table in enumerate(field.tables, 1)}
        tags[type(None)] = 0
        columns.append(
            _Column(field.slot - 1, np.array([tags[type(v)] for v in values], "u1"), present)
        )
    return columns
