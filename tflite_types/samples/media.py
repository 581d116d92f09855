"""Fitting images, sound and CSV rows to the inputs of an entry point."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice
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
from tflite_types.samples.audio import SoundReader, WaveLayout, waveform_rate
from tflite_types.samples.csv_samples import read_table
from tflite_types.samples.files import Kind, Listing
from tflite_types.samples.image_files import fitted, read_image
from tflite_types.samples.images import ImageLayout
from tflite_types.samples.items import Item
from tflite_types.samples.reading import RESIZES, Reading


class Reader(NamedTuple):
    read: Callable[[Path], Iterator[Item]]
    batch: int | None
    """How many items make a sample, if the inputs have an axis for that."""


def reader_for(
    listing: Listing, point: EntryPoint, table: md.TensorMetadata | None, reading: Reading
) -> Reader | None:
    """None if this kind of file cannot feed the entry point. `table` describes its first input."""
    if not point.inputs or any(tensor.type == TensorType.STRING for tensor in point.inputs):
        return None
    tensor, kind = point.inputs[0], listing.kind
    if kind is Kind.CSV:
        batched = all(len(t.shape) > 1 and t.shape[0] == tensor.shape[0] for t in point.inputs)
        return Reader(partial(read_table, point, batched, reading), _batch(tensor, batched))
    if len(point.inputs) > 1:
        return None
    if kind is Kind.IMAGE and (image := ImageLayout.of(tensor)):
        ways = [reading.resize] if reading.resize else RESIZES
        each = len(ways) if len(listing.files) < len(ways) else 1
        return Reader(partial(_pictures, image, cycle(ways), each), _batch(tensor, image.batched))
    if kind is Kind.SOUND and (wave := WaveLayout.of(tensor, table)):
        sounds = SoundReader(tensor, wave, waveform_rate(tensor, table, reading.sample_rate))
        return Reader(partial(_clips, sounds), _batch(tensor, wave.batched))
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


def _pictures(layout: ImageLayout, ways: Iterator[str], each: int, file: Path) -> Iterator[Item]:
    """The photos take turns among the ways of resizing, `each` turns for one photo."""
    image, done = read_image(file, layout), list[Array]()
    for resize in islice(ways, each):
        pixels = fitted(image, layout, resize)
        if not any(np.array_equal(pixels, other) for other in done):
            done.append(pixels)
            yield Item(str(file), [pixels], [None])


def _clips(reader: SoundReader, file: Path) -> Iterator[Item]:
    return (Item(str(file), [clip], [None]) for clip in reader.clips(file))
