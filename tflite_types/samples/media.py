"""Fitting images, sound and CSV rows to the inputs of an entry point."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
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
from tflite_types.samples.csv_samples import TableReader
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
    kind: Kind, point: EntryPoint, table: md.TensorMetadata | None, reading: Reading
) -> Reader | None:
    """None if this kind of file cannot feed the entry point. `table` describes its first input."""
    if not point.inputs or any(tensor.type == TensorType.STRING for tensor in point.inputs):
        return None
    tensor = point.inputs[0]
    if kind is Kind.CSV:
        batched = all(len(t.shape) > 1 and t.shape[0] == tensor.shape[0] for t in point.inputs)
        return Reader(TableReader(point, batched, reading).samples, _batch(tensor, batched))
    if len(point.inputs) > 1:
        return None
    if kind is Kind.IMAGE and (image := ImageLayout.of(tensor)):
        ways = deque([reading.resize] if reading.resize else RESIZES)
        return Reader(partial(_picture, image, ways), _batch(tensor, image.batched))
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
        filled = list(islice(cycle(group), reader.batch))
        arrays = _stacked(item.arrays for item in filled)
        variants = _stacked(item.variants for item in filled)
        yield Item(group[0].where, arrays, [item.labels[0] for item in group], variants)


def _stacked(rows: Iterable[Sequence[Array]]) -> list[Array]:
    return [np.stack(column) for column in zip(*rows, strict=True)]


def _picture(layout: ImageLayout, ways: deque[str], file: Path) -> Iterator[Item]:
    """The ways of resizing take turns to be the sample itself, and the others are its variants."""
    image = read_image(file, layout)
    first, *others = (fitted(image, layout, resize) for resize in ways)
    ways.rotate(-1)
    yield Item(str(file), [first], [None], others)


def _clips(reader: SoundReader, file: Path) -> Iterator[Item]:
    return (Item(str(file), [clip], [None]) for clip in reader.clips(file))
