"""The cells and numbers of a CSV file, as spreadsheets, pandas and loggers write them."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tflite_types.advice import spell
from tflite_types.errors import UsageError
from tflite_types.format.table import Array
from tflite_types.samples.files import reading
from tflite_types.text import short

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


class Line(NamedTuple):
    number: int
    cells: list[str]


class Table(NamedTuple):
    header: list[str]
    lines: Iterator[Line]
    """Those below the header. There is at least one."""
    numbers: Numbers


def label_column(header: list[str]) -> int | None:
    return next((i for i, name in enumerate(header) if name.lower() in LABEL_COLUMNS), None)


def choosing_columns() -> str:
    return spell("Csv(DATA, columns=[...])", "--columns A,B,C")


@contextmanager
def open_table(file: Path) -> Iterator[Table]:
    with reading(file, "a CSV file"):
        # Only numbers matter, and those are the same in every encoding that extends ASCII.
        stream = open(file, encoding="utf-8-sig", errors="replace", newline="")  # noqa: SIM115
    with stream:
        delimiter = _delimiter(list(islice(filter(str.strip, stream), _HEAD_LINES)))
        stream.seek(0)
        yield Table(*_take_header(file, _lines(file, stream, delimiter)), Numbers(file, delimiter))


def _delimiter(head: list[str]) -> str:
    """Choose the first of the known delimiters that most lines with numbers contain."""
    numeric = [line for line in head if re.search(r"(?<![\w.])\d", line)]
    numeric = [line.strip(" \r\n") for line in numeric[len(numeric) // 2 :]]
    return next((d for d in _DELIMITERS if 2 * sum(d in x for x in numeric) > len(numeric)), ",")


def _lines(file: Path, stream: Iterator[str], delimiter: str) -> Iterator[Line]:
    """Yield the lines that are not blank, split into cells."""
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield Line(reader.line_num, cells)
    except csv.Error as error:
        raise UsageError(f"{file}, line {reader.line_num}: expected CSV ({error})") from error


def _take_header(file: Path, lines: Iterator[Line]) -> tuple[list[str], Iterator[Line]]:
    """The line that names the columns, if any, and the lines from there on."""
    header: list[str] = []
    for line in lines:
        if not _COMMENT.match(line.cells[0]) and any(map(_NUMBER.fullmatch, line.cells)):
            following = list(islice(lines, 1))
            if following and _numbers_the_columns(line.cells, following[0].cells):
                return line.cells, chain(following, lines)
            return header, chain([line], following, lines)
        names = [cell.lstrip("# ") for cell in line.cells if cell != "#"]
        as_wide = len(names) == len(header) and sum(map(bool, names)) <= sum(map(bool, header))
        gives_units = as_wide and label_column(names) is None
        header = header if gives_units else names
    raise UsageError(f"{file}: there are no samples: expected rows of numbers, as UTF-8 text")


def _numbers_the_columns(cells: list[str], below: list[str]) -> bool:
    """Whether this is the header, such as 0, 1, 2, that pandas gives columns without names."""
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    first = int(numbers[0]) if numbers[0].isdigit() and len(numbers[0]) < 9 else 0
    counting = [str(first + i) for i in range(len(numbers))]
    if numbers not in (counting, sorted(counting)):
        return False
    over_index = not cells[0] and bool(below[0])
    over_labels = label_column(cells) is not None
    over_fractions = len(numbers) > 1 and all(re.search("[.,]", cell) for cell in below if cell)
    if first:
        return len(numbers) > 2 and over_fractions
    return len(numbers) > 2 or over_index or over_labels or over_fractions


class Numbers:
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
                f"Correct it, or choose the model's columns with {choosing_columns()}."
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
