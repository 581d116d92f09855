"""Which columns of a CSV file feed which inputs, and which rows make a sample."""

from __future__ import annotations

import math
import re
from collections import Counter, deque
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tflite_types.advice import option
from tflite_types.errors import UsageError, suggest
from tflite_types.format.table import Array
from tflite_types.runtime.entries import EntryPoint
from tflite_types.samples.csv_rows import Line, Table, choosing_columns, label_column, open_table
from tflite_types.samples.images import tensor_sizes
from tflite_types.samples.items import Item, Misfit
from tflite_types.samples.reading import Reading
from tflite_types.text import counted, short

_TIME = re.compile(
    r"t|(?i:ts|(?:unix[ _]?)?time[ _]?(?:stamp)?|date(?:[ _]?time)?|millis|seconds_elapsed)"
    r"(?:[ _]?[(\[]?(?:[mnuµ]?s|sec|utc|UTC)[)\]]?)?"
)
"""What loggers call the column of the time, with or without a unit."""


class _Row(NamedTuple):
    line: int
    values: Array
    label: str | None


class _Columns:
    """Which cells hold values, going by the header and the first row."""

    def __init__(self, file: Path, table: Table) -> None:
        self.file, self._table, self.first = file, table, next(table.lines)
        header = table.header
        filled = [i for i, cell in enumerate(self.first.cells) if cell]
        named = [i for i, name in enumerate(header) if name]
        if len(named) < len(filled) - 1 or len(header) < filled[-1] + 1:  # A title.
            header, named = [], []
        self._label = label_column(header)
        index = 0 if named and header[0] in ("", "Unnamed: 0") else None
        # Empty columns around a table are no part of it, but a gap within it is a missing value.
        self._span = range(min(filled + named), max(filled + named) + 1)
        self.values = [i for i in self._span if i not in (self._label, index)]
        self.names = header

    def chosen(self, wanted: list[str]) -> list[int]:
        names = self.names or [str(i + 1) for i in range(self._span.stop)]
        for name in wanted:
            if names.count(name) != 1:
                fault = "several columns are" if name in names else "no column is"
                hint = "" if self.names else " Without a header, columns are numbered from 1."
                raise UsageError(
                    f"{self.file}: {fault} called {short(name)!r}.{hint or suggest(name, names)}"
                )
        return [names.index(name) for name in wanted]

    def without_time(self, point: EntryPoint) -> list[int]:
        times = set(filter(_TIME.fullmatch, self.names)).difference(point.input_names)
        return [i for i in self.values if not (times and self.names[i] in times)]

    def rows(self, columns: list[int]) -> Iterator[_Row]:
        for line in chain([self.first], self._table.lines):
            self._require_width(line)
            values = self._table.numbers.parse([line.cells[i] for i in columns], line.number)
            yield _Row(
                line.number, values, None if self._label is None else line.cells[self._label]
            )
        self._table.numbers.refuse_if_ambiguous()

    def _require_width(self, line: Line) -> None:
        cells, span = line.cells, self._span
        if len(cells) < span.stop or any(cells[span.stop :]) or any(cells[: span.start]):
            raise UsageError(
                f"{self.file}, line {line.number}: expected {counted(len(span), 'column')} as "
                f"above, got {sum(map(bool, cells))}"
            )


def read_labels(file: Path) -> Array:
    """The label column if there is one, or else each row's numbers."""
    with open_table(file) as table:
        if (column := label_column(table.header)) is not None:
            return np.array([[*line.cells[column:], ""][0] for line in table.lines])
        columns = _Columns(file, table)
        return np.array([row.values for row in columns.rows(columns.values)])


class TableReader:
    """Holds all files to one order of columns."""

    def __init__(self, point: EntryPoint, batched: bool, reading: Reading) -> None:
        self._point, self._reading = point, reading
        self._shapes = [tensor_sizes(tensor)[batched:] for tensor in point.inputs]
        self._orders: dict[frozenset[str], tuple[list[str], Path]] = {}

    def samples(self, file: Path) -> Iterator[Item]:
        with open_table(file) as table:
            columns, hop = _Columns(file, table), self._reading.hop
            by_input, steps = _fit(self._point, self._shapes, columns, self._reading)
            if hop and steps in (None, 1):
                raise Misfit(f"{file}: {option('hop')} is for a model that takes a window of rows")
            taken, ends = list(chain(*by_input)), np.cumsum(list(map(len, by_input)))[:-1]
            self._require_same_order([columns.names[i] for i in taken if columns.names], file)
            for rows in _windows(columns.rows(taken), steps, hop, file):
                parts = np.split(np.stack([row.values for row in rows]), ends, axis=1)
                arrays = list(map(np.reshape, parts, self._shapes))
                label = Counter(row.label for row in rows).most_common(1)[0][0]
                yield Item(f"{file}, line {rows[0].line}", arrays, [label])

    def _require_same_order(self, names: list[str], file: Path) -> None:
        earlier, other = self._orders.setdefault(frozenset(names), (names, file))
        if names != earlier:
            raise UsageError(
                f"{file}: it has the columns of {other} in another order. "
                f"Give the model's order with {choosing_columns()}."
            )


def _windows(
    rows: Iterator[_Row], steps: int | None, hop: int | None, file: Path
) -> Iterator[list[_Row]]:
    """Rows at the end that fill no window are left over. Without `steps`, all are one window."""
    window, count = deque[_Row](maxlen=steps), 0
    for count, row in enumerate(rows, 1):
        window.append(row)
        if steps and count >= steps and (count - steps) % (hop or steps) == 0:
            yield list(window)
    if not steps:
        yield list(window)
    elif count < steps:
        raise UsageError(
            f"{file}: a sample takes {steps} rows, but it has only {count}. Leave it out."
        )


def _fit(
    point: EntryPoint, shapes: list[list[int]], columns: _Columns, reading: Reading
) -> tuple[list[list[int]], int | None]:
    """The columns of each input, and the rows of a sample."""
    choice = columns.chosen(reading.columns) if reading.columns else columns.without_time(point)
    if len(shapes) > 1:
        if by_input := _of_several(point, shapes, choice, columns.names, reading):
            return by_input, 1
    elif (steps := _rows_per_sample(shapes[0], len(choice), reading)) != 0:
        return [choice if reading.columns else _of_one(point, choice, columns)], steps
    times = [] if reading.columns else [columns.names[i] for i in columns.values if i not in choice]
    raise Misfit(_why_not(point, shapes, f"{len(choice)}{_besides(times)}", columns))


def _besides(times: list[str]) -> str:
    return f", besides the time in {short(times[0])!r}" if times else ""


def _step(shape: list[int]) -> int | None:
    """How many values each step has, if the shape is that of a series."""
    long = [size for size in shape if size != 1]
    if len(long) == 1 and shape[-1] == 1:
        return 1
    return math.prod(long[1:]) if len(long) > 1 and -1 not in long[1:] else None


def _rows_per_sample(shape: list[int], width: int, reading: Reading) -> int | None:
    """None if the whole file is one series, and 0 if rows of this width do not fit."""
    fixed = math.prod(size for size in shape if size >= 0)
    if not (width and fixed and shape.count(-1) < 2):
        return 0
    if width == _step(shape):
        return None if -1 in shape else fixed // width
    if width == fixed or (-1 in shape and width % fixed == 0):
        return 1
    # A flat input may take features, so only a hop shows that it takes a window.
    is_flat = max(shape, default=1) == fixed and -1 not in shape
    return fixed // width if reading.hop and is_flat and fixed % width == 0 else 0


def _numbered(name: str) -> tuple[str, int]:
    """The parts of a name such as x_10. Without a number at its end, that is -1."""
    found = re.fullmatch(r"(.*?)[_.]?(\d{1,9})", name, re.ASCII)
    return (found[1], int(found[2])) if found else (name, -1)


def _of_one(point: EntryPoint, choice: list[int], columns: _Columns) -> list[int]:
    """The order of the file, unless its columns have the input's name and a number."""
    names = [columns.names[i] for i in choice] if columns.names else []
    stems = {_numbered(name)[0] for name in names}
    if len(stems) != 1:
        return choice
    by_number = sorted(choice, key=lambda i: _numbered(columns.names[i]))
    if stems == set(point.input_names):
        return by_number
    if by_number != choice and names == sorted(names):
        raise UsageError(
            f"{columns.file}: its numbered columns are sorted as text, with 10 before 2, so the "
            "model may take them in this order or in that of their numbers. Give the order with "
            f"{choosing_columns()}; or save them in the model's order, without a header."
        )
    return choice


def _of_several(
    point: EntryPoint,
    shapes: list[list[int]],
    choice: list[int],
    names: list[str],
    reading: Reading,
) -> list[list[int]] | None:
    """For each input, the columns with its name, or with that and a number, in that order."""
    keys = {
        i: (names[i], -1) if names[i] in point.input_names else _numbered(names[i])
        for i in (choice if names else ())
    }
    order = list(keys) if reading.columns else sorted(keys, key=keys.__getitem__)
    by_input = [[i for i in order if keys[i][0] == name] for name in point.input_names]
    sizes = [math.prod(shape) if -1 not in shape else -1 for shape in shapes]
    return by_input if list(map(len, by_input)) == sizes and sum(sizes) == len(choice) else None


def _why_not(point: EntryPoint, shapes: list[list[int]], width: str, columns: _Columns) -> str:
    sizes = [math.prod(map(abs, shape)) for shape in shapes]
    if len(shapes) > 1:
        pairs = zip(point.input_names, sizes, strict=True)
        return (
            f"{columns.file}: the model has several inputs, so a header must name the input of "
            "each column, as NAME or NAME_0, NAME_1 and so on: "
            + ", ".join(f"{size} for {name!r}" for name, size in pairs)
        )
    series = f", or {step} for each step of a series" if (step := _step(shapes[0])) else ""
    return (
        f"{columns.file}, line {columns.first.number}: expected {counted(sizes[0], 'value')} in a "
        f"row for input {short(point.inputs[0].name)!r}{series}; got {width}. "
        f"Choose the model's columns with {choosing_columns()}."
    )
