"""The rows of numbers in a CSV file, as spreadsheets, pandas and loggers write them."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tflite_types.errors import UsageError
from tflite_types.format.table import Array
from tflite_types.samples.files import reading
from tflite_types.text import counted, short

LABEL_COLUMNS = ("label", "class", "target")

_DELIMITERS = ";\t, "
"""In order of preference: a file with semicolons has commas in its numbers."""

_HEAD_LINES = 20

_NUMBER = re.compile(
    r"[+-]?(?:(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?|nan|inf|infinity)", re.ASCII | re.IGNORECASE
)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_COMMENT = re.compile(r"#(?![A-Z/0#]+[!?]?$)")
"""Matches the start of a comment, but not a spreadsheet's error such as #DIV/0! or #N/A."""


class Row(NamedTuple):
    line: int
    values: Array
    label: str | None
    names: list[str]
    """The names of the values' columns. It is empty if the file has no header."""


class _Line(NamedTuple):
    number: int
    cells: list[str]


def read_rows(file: Path) -> Iterator[Row]:
    """Every row has the same columns. An index column and a label column are not among them."""
    with _open(file) as (header, lines, delimiter):
        first, numbers = next(lines), _Numbers(file, delimiter)
        columns = _Columns(header, first.cells)
        for line in chain([first], lines):
            cells, label = columns.split(line, file)
            yield Row(line.number, numbers.parse(cells, line.number), label, columns.names)
        numbers.refuse_if_ambiguous()


def read_labels(file: Path) -> Array:
    """The label column if there is one, or else each row's numbers."""
    with _open(file) as (header, lines, _):
        if (column := _label_column(header)) is not None:
            return np.array([[*line.cells[column:], ""][0] for line in lines])
    return np.array([row.values for row in read_rows(file)])


def _label_column(header: list[str]) -> int | None:
    return next((i for i, name in enumerate(header) if name.lower() in LABEL_COLUMNS), None)


@contextmanager
def _open(file: Path) -> Iterator[tuple[list[str], Iterator[_Line], str]]:
    """The header, the lines below it, and the delimiter."""
    with reading(file, "a CSV file"):
        # Only numbers matter, and those are the same in every encoding that extends ASCII.
        stream = open(file, encoding="utf-8-sig", errors="replace", newline="")  # noqa: SIM115
    with stream:
        delimiter = _delimiter(list(islice(filter(str.strip, stream), _HEAD_LINES)))
        stream.seek(0)
        yield *_take_header(file, _lines(file, stream, delimiter)), delimiter


def _delimiter(head: list[str]) -> str:
    """Choose the first of the known delimiters that most lines with numbers contain."""
    numeric = [line for line in head if re.search(r"(?<![\w.])\d", line)]
    numeric = [line.strip(" \r\n") for line in numeric[len(numeric) // 2 :]]
    return next((d for d in _DELIMITERS if 2 * sum(d in x for x in numeric) > len(numeric)), ",")


def _lines(file: Path, stream: Iterator[str], delimiter: str) -> Iterator[_Line]:
    """Yield the lines that are not blank, split into cells."""
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield _Line(reader.line_num, cells)
    except csv.Error as error:
        raise UsageError(f"{file}, line {reader.line_num}: expected CSV ({error})") from error


def _take_header(file: Path, lines: Iterator[_Line]) -> tuple[list[str], Iterator[_Line]]:
    """The line that names the columns, if any, and the lines from there on."""
    header: list[str] = []
    for line in lines:
        if not _COMMENT.match(line.cells[0]) and any(map(_NUMBER.fullmatch, line.cells)):
            following = list(islice(lines, 1))
            if following and _numbers_the_columns(line.cells, following[0].cells):
                return line.cells, chain(following, lines)
            return header, chain([line], following, lines)
        names = [cell.lstrip("# ") for cell in line.cells if cell != "#"]
        gives_units = len(names) == len(header) and _label_column(header) is not None
        header = header if gives_units else names
    raise UsageError(f"{file}: there are no samples: expected rows of numbers, as UTF-8 text")


def _numbers_the_columns(cells: list[str], below: list[str]) -> bool:
    """Whether this is the header 0, 1, 2... that pandas gives columns without names."""
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    if numbers != [str(i) for i in range(len(numbers))]:
        return False
    over_index = not cells[0] and bool(below[0])
    over_labels = _label_column(cells) is not None
    over_fractions = len(numbers) > 1 and all(re.search("[.,]", cell) for cell in below if cell)
    return over_index or over_labels or over_fractions


class _Columns:
    """Which cells hold values, going by the header and the first row."""

    def __init__(self, header: list[str], first: list[str]) -> None:
        filled = [i for i, cell in enumerate(first) if cell]
        named = [i for i, name in enumerate(header) if name]
        if len(named) < len(filled) - 1 or len(header) < filled[-1] + 1:  # A title.
            header, named = [], []
        self._label = _label_column(header)
        has_index = bool(named) and header[0] in ("", "Unnamed: 0")
        self._other = {self._label, 0 if has_index else None}
        used = sorted({*filled, *named})
        # Empty columns around a table are no part of it, but a gap within it is a missing value.
        self._values = [i for i in range(used[0], used[-1] + 1) if i not in self._other]
        self._width = used[-1] + 1
        self._start = used[0]
        self.names = [header[i] for i in self._values] if header else []

    def split(self, line: _Line, file: Path) -> tuple[list[str], str | None]:
        cells = line.cells
        if len(cells) < self._width or any(cells[self._width :]) or any(cells[: self._start]):
            raise UsageError(
                f"{file}, line {line.number}: expected "
                f"{counted(self._width - self._start, 'column')} as above, "
                f"got {sum(map(bool, cells))}"
            )
        return [cells[i] for i in self._values], None if self._label is None else cells[self._label]


class _Numbers:
    """Reads cells with a decimal point or a decimal comma, but only one of the two in a file."""

    def __init__(self, file: Path, delimiter: str) -> None:
        self._file = file
        self._usual_mark = "," if delimiter == ";" else "."
        self._first_with: dict[str, tuple[int, str]] = {}
        """For each decimal mark, the line number and the cell in which it first occurs."""
        self._mark_is_decimal = False

    def parse(self, cells: list[str], line: int) -> Array:
        if not all(map(_NUMBER.fullmatch, cells)):
            at, cell = next(x for x in enumerate(cells, 1) if not _NUMBER.fullmatch(x[1]))
            got = repr(short(cell)) if cell else "an empty cell"
            raise UsageError(
                f"{self._file}, line {line}: expected a number as value {at}, got {got}. "
                'Correct it, or remove columns that are no input; one headed "label" may stay.'
            )
        for mark in ".,":
            if marked := [cell for cell in cells if mark in cell]:
                self._first_with.setdefault(mark, (line, marked[0]))
                self._mark_is_decimal |= not all(map(_THOUSANDS.fullmatch, marked))
        if len(self._first_with) > 1:
            both = " and ".join(f"{short(c)} in line {n}" for n, c in self._first_with.values())
            raise UsageError(
                f"{self._file}: it has numbers with a point and with a comma: {both}. "
                "Save it with one decimal mark and no thousands separators."
            )
        return np.array([float(cell.replace(",", ".")) for cell in cells])

    def refuse_if_ambiguous(self) -> None:
        for mark, (line, cell) in self._first_with.items():
            if mark != self._usual_mark and not self._mark_is_decimal:
                raise UsageError(
                    f"{self._file}, line {line}: {cell} may be a fraction or "
                    f"{cell.replace(mark, '')}. Save the file with commas between the columns, "
                    "decimal points and no thousands separators."
                )
