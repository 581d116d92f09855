"""Fitting images, WAV files and CSV rows to the inputs of an entry point."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tflite_types import progress
from tflite_types.dtypes.table import TensorType
from tflite_types.errors import UsageError
from tflite_types.format._generated import metadata as md
from tflite_types.format.table import Array
from tflite_types.graph.tensor import Tensor
from tflite_types.runtime.entries import EntryPoint
from tflite_types.samples.audio import WaveLayout, WavReader
from tflite_types.samples.csv_rows import Row, read_rows
from tflite_types.samples.files import Kind, Listing
from tflite_types.samples.images import ImageLayout, read_image, tensor_sizes
from tflite_types.text import counted, short


class Item(NamedTuple):
    """One picture, clip or row, or a batch of them."""

    where: str
    arrays: list[Array]
    labels: list[str | None]
    """The class of each picture, clip or row that the user gave, or None if it is unknown."""


class Reader(NamedTuple):
    read: Callable[[Path], Iterator[Item]]
    batch: int | None
    """How many items make a sample, if the inputs have an axis for that."""


class Misfit(UsageError):
    """The data does not suit one entry point, but may suit another."""


def reader_for(kind: Kind, point: EntryPoint, table: md.TensorMetadata | None) -> Reader | None:
    """None if this kind of file cannot feed the entry point. `table` describes its first input."""
    if not point.inputs or any(tensor.type == TensorType.STRING for tensor in point.inputs):
        return None
    tensor = point.inputs[0]
    if kind is Kind.CSV:
        batched = all(len(t.shape) > 1 and t.shape[0] == tensor.shape[0] for t in point.inputs)
        return Reader(partial(_table, point, batched), _batch(tensor, batched))
    if len(point.inputs) > 1:
        return None
    if kind is Kind.IMAGE and (image := ImageLayout.of(tensor)):
        return Reader(partial(_picture, image), _batch(tensor, image.batched))
    if kind is Kind.WAV and (wave := WaveLayout.of(tensor, table)):
        return Reader(partial(_clips, WavReader(tensor, table, wave)), _batch(tensor, wave.batched))
    return None


def _batch(tensor: Tensor, batched: bool) -> int | None:
    return max(tensor.shape[0], 1) if batched else None


def read_items(listing: Listing, reader: Reader) -> Iterator[Item]:
    """Yield an item for each invocation. A last batch that is not full is filled with repeats."""

    def singles() -> Iterator[Item]:
        for file in progress.counting("Reading samples", listing.files, len(listing.files)):
            for item in reader.read(file):
                yield item._replace(labels=[item.labels[0] or listing.class_folder(file)])

    items = singles()
    if reader.batch is None:
        yield from items
        return
    while group := list(islice(items, reader.batch)):
        if len({tuple(array.shape for array in item.arrays) for item in group}) > 1:
            raise UsageError(
                f"{group[0].where}: the model takes {reader.batch} samples at once, "
                "and this one and those after it differ in size"
            )
        filled = [item.arrays for item in islice(cycle(group), reader.batch)]
        arrays = [np.stack(column) for column in zip(*filled, strict=True)]
        yield Item(group[0].where, arrays, [item.labels[0] for item in group])


def _picture(layout: ImageLayout, file: Path) -> Iterator[Item]:
    yield Item(str(file), [read_image(file, layout)], [None])


def _clips(reader: WavReader, file: Path) -> Iterator[Item]:
    return (Item(str(file), [clip], [None]) for clip in reader.clips(file))


def _table(point: EntryPoint, batched: bool, file: Path) -> Iterator[Item]:
    rows = read_rows(file)
    first = next(rows)
    shapes = [tensor_sizes(tensor)[batched:] for tensor in point.inputs]
    steps: int | None = 1
    if len(shapes) > 1:
        columns = _named_columns(point, shapes, first, file)
    else:
        columns = [list(range(len(first.values)))]
        steps = _rows_per_sample(point.inputs[0], shapes[0], first, file)
    rows, count = chain([first], rows), 0
    while group := list(islice(rows, steps)):
        if steps and len(group) < steps:
            raise UsageError(
                f"{file}: a sample takes {steps} rows of {counted(len(first.values), 'value')}, "
                f"but it has {counted(count * steps + len(group), 'row')}. "
                f"Remove the rows from line {group[0].line} on, or complete them."
            )
        values, count = np.stack([row.values for row in group]), count + 1
        arrays = [values[:, at].reshape(shape) for at, shape in zip(columns, shapes, strict=True)]
        labels = {row.label for row in group}
        yield Item(
            f"{file}, line {group[0].line}", arrays, [labels.pop() if len(labels) == 1 else None]
        )


def _rows_per_sample(tensor: Tensor, shape: list[int], first: Row, file: Path) -> int | None:
    """Return how many rows make one sample, or None if the whole file is one series."""
    width, fixed = len(first.values), math.prod(size for size in shape if size >= 0)
    long = [size for size in shape if size != 1]
    step = math.prod(long[1:]) if len(long) > 1 and -1 not in long[1:] else None
    if width and fixed and shape.count(-1) < 2:
        if width == step:
            return long[0] if long[0] > 0 else None
        if width == fixed or (-1 in shape and width % fixed == 0):
            return 1
    series = f", or {step} for each step of a series" if step else ""
    raise Misfit(
        f"{file}, line {first.line}: expected {counted(fixed, 'value')} in a row for input "
        f"{short(tensor.name)!r}{series}; got {width}. Remove other columns; "
        'one with the header "label" may stay.'
    )


def _named_columns(
    point: EntryPoint, shapes: list[list[int]], first: Row, file: Path
) -> list[list[int]]:
    """For each input, the columns called by its name, or by that and a number."""
    columns = []
    for name, shape in zip(point.input_names, shapes, strict=True):
        stems = [
            header if header in point.input_names else header.rstrip("0123456789").rstrip("_.")
            for header in first.names
        ]
        columns.append([i for i, stem in enumerate(stems) if stem == name])
        if -1 in shape or len(columns[-1]) != math.prod(shape):
            break
    else:
        if sum(map(len, columns)) == len(first.values):
            return columns
    wanted = ", ".join(
        f"{math.prod(map(abs, shape))} for {name!r}"
        for name, shape in zip(point.input_names, shapes, strict=True)
    )
    raise Misfit(
        f"{file}: the model has several inputs, so a header must name the input of each column, "
        f"as NAME or NAME_0, NAME_1 and so on: {wanted}"
    )
