"""Sample inputs: matched to a model's entry points, checked, and kept on disk for many passes."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tflite_types.advice import option, spell
from tflite_types.dtypes.table import TensorType, label, row
from tflite_types.errors import UsageError, suggest
from tflite_types.format.table import Array
from tflite_types.graph.model import Model
from tflite_types.graph.tensor import Tensor
from tflite_types.language.layout import layout_of
from tflite_types.metadata.description import described_tensors
from tflite_types.runtime.entries import EntryPoint, Sample, entries
from tflite_types.runtime.session import to_real
from tflite_types.runtime.spool import Spool
from tflite_types.samples.files import ArrayFile, Kind, Listing, list_files, open_arrays
from tflite_types.samples.images import Scaling, described_scaling
from tflite_types.samples.items import Misfit
from tflite_types.samples.reading import Reading, unwrapped
from tflite_types.targets.target import Engine

INPUT_KEYS, LABELS_KEY = {"x", "X"}, "y"
"""In an .npz or a mapping, unless the model has inputs of these names."""

_MOST_LISTED = 5
"""Inputs, keys or signatures in a message."""

_NEEDS = {
    Kind.IMAGE: "images need a model with one input, of 1, 3 or 4 channels, a height and a width",
    Kind.SOUND: "sound files need a model with one input that is a waveform, not a spectrogram",
    Kind.CSV: "CSV files need a model whose inputs are numbers",
}

KINDS_BY_OPTION = {
    "resize": Kind.IMAGE,
    "sample_rate": Kind.SOUND,
    "columns": Kind.CSV,
    "hop": Kind.CSV,
    "tokenizer": Kind.TEXT,
}


class Samples(Spool[Sample]):
    def __init__(self, samples: Iterable[Sample] = ()) -> None:
        self.entries: list[int] = []
        """The number of the entry point that each sample is for."""
        self.passed_over = 0
        """How many files in the folder of samples were not read."""
        self.made_up = self.are_photos = False
        """Whether they are synthetic, and then whether they stand for photographs."""
        self.lengths: list[int] = []
        """If they are passages for a language model, the number of tokens in each."""
        self.written = 0
        """How many of those tokens the model wrote itself."""
        self.scaling: Scaling | None = None
        """The pixel range that the user gave for them, if any."""
        self._variants: Spool[Sample] | None = None
        self._variants_of: dict[int, range] = {}
        super().__init__(samples)

    def append(self, item: Sample) -> None:
        super().append(item)
        self.entries.append(item.entry)

    def add_passage(self, passage: Sample) -> None:
        self.append(passage)
        self.lengths.append(len(passage.values[0]))

    def add_written(
        self, model: Model, engine: Engine, tokens: int, passages: int, seed: int
    ) -> None:
        """Let a language model write some more."""
        from tflite_types.samples.passages import written

        for passage in written(model, engine, tokens, passages, seed):
            self.add_passage(passage)
            self.written += self.lengths[-1]

    @property
    def are_passages(self) -> bool:
        return bool(self.lengths)

    def holding(self, tokens: int, numbers: Sequence[int]) -> list[int]:
        """The fewest of these passages, from all over, that have so many tokens. Else all."""
        least = max(tokens // max(self.lengths), 1)
        for count in range(least, len(numbers)):
            picked = spread(numbers, count)
            if sum(self.lengths[number] for number in picked) >= tokens:
                return picked
        return list(numbers)

    def add_variants(self, variants: Sequence[Sample]) -> None:
        """Other forms of the last sample, which count only for the ranges of activations."""
        for variant in variants:
            self._variants = self._variants or Spool()
            self._variants.append(variant)
        if self._variants and variants:
            end = len(self._variants)
            self._variants_of[len(self) - 1] = range(end - len(variants), end)

    def variants(self, number: int) -> list[Sample]:
        kept = self._variants
        return list(kept.picked(self._variants_of.get(number, ()))) if kept else []

    @property
    def has_variants(self) -> bool:
        return bool(self._variants_of)

    def copy(self, numbers: Sequence[int] | None = None) -> Samples:
        """All or some of them, in a file of their own."""
        other = Samples()
        for number in range(len(self)) if numbers is None else numbers:
            (other.add_passage if self.are_passages else other.append)(self.read(number))
            other.add_variants(self.variants(number))
        other.made_up, other.are_photos = self.made_up, self.are_photos
        other.scaling, other.written = self.scaling, self.written
        return other

    def some_of(
        self, numbers: Sequence[int], how_many: Callable[[int], int], end: int | None = None
    ) -> list[int]:
        """Pick among those of each entry point: evenly, or from a stream's `end`, 0 or -1."""
        picked: list[int] = []
        for entry in self.counts:
            own = [number for number in numbers if self.entries[number] == entry]
            count = how_many(len(own))
            if end is None:
                picked += spread(own, count)
            else:
                picked += own[len(own) - count :] if end else own[:count]
        return sorted(picked)

    def firsts(self) -> list[Sample]:
        """The first of each entry point."""
        return [self.read(self.entries.index(entry)) for entry in sorted(self.counts)]

    @property
    def counts(self) -> Counter[int]:
        """The number of samples for each entry point."""
        return Counter(self.entries)


def spread(numbers: Sequence[int], count: int) -> list[int]:
    """One number from each of `count` equal runs.

    The place within a run shifts, so that samples whose classes take turns give every class.
    """
    ends = [len(numbers) * run // count for run in range(1, count + 1)]
    runs = [numbers[start:end] for start, end in zip([0, *ends], ends, strict=False)]
    return [run[(i - 1) % len(run)] for i, run in enumerate(runs)]


class Taken(NamedTuple):
    """A sample, and what the data says beside it."""

    sample: Sample
    items: int
    """How many of the user's images, clips or rows it holds: more than one in a batch."""
    labels: Array | None
    """The labels of those items, from `y`, a label column or class folders."""
    variants: Sequence[Sample] = ()
    is_passage: bool = False


class SampleData:
    """A path, an array, a mapping of arrays by input name, or an iterable of those.

    An item of an iterable may also be a list with one array per input. `Images`, `Audio`, `Csv` or
    `Text` may be wrapped around the data. `resize` applies where they give none; with None,
    photos are resized in all ways.
    """

    def __init__(self, data: Any, resize: str | None = "stretch") -> None:
        self._data, reading = unwrapped(data)
        self._reading = reading._replace(resize=reading.resize or resize)
        self.scaling = reading.scaling
        is_path = isinstance(self._data, str | os.PathLike)
        self.listing = list_files(Path(self._data)) if is_path else None
        self.passed_over = len(self.listing.passed_over) if self.listing else 0
        self.name = str(self._data) if is_path else "the data"
        self._kind = self.listing.kind if self.listing else Kind.ARRAYS
        if reading.is_text and not (
            self.listing and self.listing.path.suffix in Kind.ARRAYS.suffixes
        ):
            self._kind = Kind.TEXT if self._kind is Kind.ARRAYS else self._kind
        for name, kind in KINDS_BY_OPTION.items():
            if getattr(reading, name) and self._kind is not kind:
                raise UsageError(f"{self.name}: {option(name)} is for {kind.noun}s")

    def take(self, model: Model) -> Iterator[Taken]:
        points, listing = entries(model), self.listing
        if self._kind is Kind.TEXT:
            found = self._from_text(model)
        elif listing and listing.kind is not Kind.ARRAYS:
            found = _from_media(model, listing, self._reading)
        else:
            batches = _array_files(listing) if listing else _batches(self._data)
            found = (x for at, batch in batches for x in self._from_arrays(model, batch, at))
        if (first := next(found, None)) is None:
            expected = "some words" if self._kind is Kind.TEXT else _expected(points)
            raise UsageError(f"{self.name}: there are no samples. Expected {expected}.")
        yield first
        for taken in found:
            if taken.is_passage != first.is_passage:
                raise UsageError(f"{self.name}: it mixes rows of tokens with a signature's inputs")
            yield taken

    def _from_text(self, model: Model) -> Iterator[Taken]:
        from tflite_types.samples import passages, text

        if self.scaling:
            raise UsageError(f"{self.name}: {spell('Images', '--pixels')} is not for text")
        is_language = layout_of(model) is not None
        make = passages.from_text if is_language else text.text_samples
        samples = make(model, text.documents(self._data, self.listing), self._reading)
        return (Taken(sample, 1, None, is_passage=is_language) for sample in samples)

    def _from_arrays(self, model: Model, batch: Any, where: str) -> Iterator[Taken]:
        if layout_of(model):
            from tflite_types.samples.passages import from_tokens, holds_tokens

            if holds_tokens(batch):
                return (
                    Taken(x, 1, None, is_passage=True) for x in from_tokens(model, batch, where)
                )
        return _split(entries(model), batch, where, self.scaling)


def given_scaling(data: Any) -> Scaling | None:
    """The pixel range that the user gave with some sample data."""
    return data.scaling if isinstance(data, Samples) else unwrapped(data)[1].scaling


def read_samples(model: Model, data: Any, resize: str | None = "stretch") -> Samples:
    """Read whatever `SampleData` takes, or copy samples that were already read for this model."""
    if isinstance(data, Samples):
        return data.copy()
    source = SampleData(data, resize)
    samples = Samples()
    for taken in source.take(model):
        (samples.add_passage if taken.is_passage else samples.append)(taken.sample)
        samples.add_variants(taken.variants)
    samples.passed_over, samples.scaling = source.passed_over, source.scaling
    return samples


def _from_media(model: Model, listing: Listing, reading: Reading) -> Iterator[Taken]:
    from tflite_types.samples.media import read_items, reader_for

    points, tables, misfits = entries(model), described_tensors(model), []
    readers = {
        number: reader
        for number, point in enumerate(points)
        if point.inputs
        and (reader := reader_for(listing.kind, point, tables.get(point.inputs[0]), reading))
    }
    if not readers:
        raise UsageError(
            f"{listing.path}: {_NEEDS[listing.kind]}. Save arrays with numpy.savez instead: "
            f"{_expected(points)}."
        )
    if reading.scaling and listing.kind is Kind.SOUND:
        raise UsageError(f"{listing.path}: {spell('Images', '--pixels')} is not for sound files")
    for number, reader in readers.items():
        tensors, scaling, started = points[number].inputs, reading.scaling, False
        if listing.kind is Kind.IMAGE and not scaling:
            scaling = described_scaling(tensors[0], tables.get(tensors[0]), listing.path)
        try:
            for where, arrays, labels, others in read_items(listing, reader):
                pairs = zip(tensors, arrays, strict=True)
                values = [_value(tensor, array, where, scaling) for tensor, array in pairs]
                known, started = None if None in labels else np.array(labels), True
                variants = [
                    Sample(number, [_value(tensors[0], other, where, scaling)])
                    for other in others
                    if not np.array_equal(other, arrays[0])
                ]
                yield Taken(Sample(number, values), len(labels), known, variants)
        except Misfit as misfit:
            misfits.append(misfit)
            if started or len(misfits) == len(readers):
                raise UsageError(str(misfit)) from None


def _array_files(listing: Listing) -> Iterator[tuple[str, Any]]:
    """Each file's name and content. The content is valid until the next one is asked for."""
    for file in listing.files:
        with open_arrays(file) as content:
            yield str(file), content


def _batches(data: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(data, np.ndarray | Mapping):
        yield "the data", data
    elif callable(data) or isinstance(data, Iterable):
        for number, item in enumerate(data() if callable(data) else data):
            yield f"item {number} of the data", item
    else:
        raise UsageError(
            f"sample data is a path, an array, a mapping or an iterable, not {type(data).__name__}"
        )


def _dims(tensor: Tensor) -> tuple[int, ...]:
    return tuple(tensor.shape_signature or tensor.shape)


def _shape_text(tensor: Tensor) -> str:
    sizes = ["any" if size < 0 else str(size) for size in _dims(tensor)]
    return f"({', '.join(['N', *sizes])})"


def _few(texts: Iterable[str], joint: str = ", ") -> str:
    every = list(texts)
    more = f" and {len(every) - _MOST_LISTED:,} more" * (len(every) > _MOST_LISTED)
    return joint.join(every[:_MOST_LISTED]) + more


def _expected(points: list[EntryPoint]) -> str:
    def of(point: EntryPoint) -> str:
        pairs = zip(point.input_names, point.inputs, strict=True)
        return _few(f"{name!r} with shape {_shape_text(t)}" for name, t in pairs) or "no inputs"

    return _few(map(of, points), "; or ")


def _split(
    points: list[EntryPoint], batch: Any, where: str, scaling: Scaling | None
) -> Iterator[Taken]:
    batch, labels = _without_labels(points, batch, where)
    fed = _assign(points, batch, where)
    problems = []
    for number, arrays in fed.items():
        tensors = points[number].inputs
        layouts = [
            _layout(tensor, array.shape) for tensor, array in zip(tensors, arrays, strict=True)
        ]
        if None in layouts:
            problems.append(f"{where}: {_misshapen(points[number], arrays, layouts)}")
            continue
        counts = [layout.count_ for layout in layouts if layout]
        if len(set(counts)) > 1:
            raise UsageError(
                f"{where}: the inputs have {' or '.join(map(str, dict.fromkeys(counts)))} samples; "
                "expected the same number for each"
            )
        for i in range(min(counts, default=0)):
            values = [
                _value(tensor, layout.sample(array, i), f"{where}, sample {i}", scaling)
                for tensor, array, layout in zip(tensors, arrays, layouts, strict=True)
                if layout
            ]
            first = next(filter(None, layouts))
            yield Taken(Sample(number, values), first.rows or 1, first.labels(labels, i))
    # Signatures may use one input name for different shapes, so the data need only fit some.
    if len(problems) == len(fed):
        raise UsageError(problems[0])


def _misshapen(point: EntryPoint, arrays: list[Any], layouts: list[_Layout | None]) -> str:
    """Of many inputs, it names only those at fault."""
    shown = [i for i, layout in enumerate(layouts) if not layout or len(layouts) <= _MOST_LISTED]
    names, inputs = [point.input_names[i] for i in shown], [point.inputs[i] for i in shown]
    return (
        f"expected {_expected([point._replace(inputs=inputs, input_names=names)])}, where a batch "
        f"axis of 1 may be left out; got {_few(str(tuple(arrays[i].shape)) for i in shown)}"
    )


def _without_labels(points: list[EntryPoint], batch: Any, where: str) -> tuple[Any, Any]:
    """Split a batch into its inputs and its labels, which are None if it has none."""
    if not isinstance(batch, Mapping):
        return batch, None
    names = {name for p in points for name in (*p.input_names, *(t.name for t in p.inputs))}
    inputs, labels = dict(batch), None
    if LABELS_KEY in inputs and LABELS_KEY not in names and len(inputs) > 1:
        labels = _array(inputs.pop(LABELS_KEY), where)
    if len(inputs) == 1 and inputs.keys() <= INPUT_KEYS - names:
        return _array(inputs.popitem()[1], where), labels
    return inputs, labels


def _assign(points: list[EntryPoint], batch: Any, where: str) -> dict[int, list[Any]]:
    """The arrays for each entry point that the batch has all the inputs of."""
    if not isinstance(batch, Mapping):
        several = isinstance(batch, list | tuple) and all(
            hasattr(x, "shape") and x.shape for x in batch
        )
        arrays = [_array(x, where) for x in (batch if several else [batch])]
        fed = {n: arrays for n, point in enumerate(points) if len(point.inputs) == len(arrays)}
        if not fed:
            raise UsageError(
                f"{where}: got {len(arrays)} unnamed array(s); "
                f"expected an .npz or mapping with {_expected(points)}"
            )
        return fed
    if list(batch) == ["arr_0"]:  # What numpy.savez calls an unnamed array.
        return _assign(points, batch["arr_0"], where)
    fed, known = {}, set[str]()
    for number, point in enumerate(points):
        aliases = [
            (f"{point.key}/{name}", tensor.name, name)
            for name, tensor in zip(point.input_names, point.inputs, strict=True)
        ]
        known.update(*aliases)
        keys = [next((key for key in names if key in batch), None) for names in aliases]
        if keys and None not in keys:
            fed[number] = [_array(batch[key], where) for key in keys]
    unknown = [str(key) for key in batch if key not in known]
    if unknown or not fed:
        hint = (
            suggest(unknown[0], [name for p in points for name in p.input_names]) if unknown else ""
        )
        if not hint and any(len(point.inputs) == 1 for point in points):
            hint = f" The samples may also be called 'x', and their labels {LABELS_KEY!r}."
        raise UsageError(
            f"{where}: got the keys [{_few(map(repr, batch))}]; expected {_expected(points)}.{hint}"
        )
    return fed


def _array(value: Any, where: str) -> Any:
    if isinstance(value, os.PathLike):
        raise UsageError(f"{where}: got a path, {value}. Give the folder itself as the data.")
    try:
        return value if isinstance(value, ArrayFile) else np.asarray(value)
    except ValueError as error:
        raise UsageError(f"{where}: not an array ({error})") from error


class _Layout(NamedTuple):
    """How an array divides into samples."""

    count_: int
    rows: int | None
    """How much of the first axis one sample takes; None if the array is one sample."""
    shape: tuple[int, ...]

    def sample(self, array: Any, i: int) -> Array:
        part = array[...] if self.rows is None else array[i * self.rows : (i + 1) * self.rows]
        return np.reshape(part, self.shape)

    def labels(self, array: Any, i: int) -> Array | None:
        """Return the labels of sample `i`, or None unless the array has labels for every sample."""
        if array is None:
            return None
        if self.count_ == 1:
            return np.atleast_1d(array[...])
        if not self.rows or array.shape[:1] != (self.count_ * self.rows,):
            return None
        return np.asarray(array[i * self.rows : (i + 1) * self.rows])


def _layout(tensor: Tensor, shape: tuple[int, ...]) -> _Layout | None:
    dims = _dims(tensor)

    def fits(candidate: tuple[int, ...]) -> bool:
        if not (dims or tensor.has_rank):
            return True
        return len(candidate) == len(dims) and all(
            d in (-1, n) for d, n in zip(dims, candidate, strict=True)
        )

    for sample in (shape[1:], (1, *shape[1:])) if shape else ():
        if fits(sample):
            return _Layout(shape[0], 1, sample)
    if shape and dims and dims[0] > 1 and shape[0] % dims[0] == 0 and fits((dims[0], *shape[1:])):
        return _Layout(shape[0] // dims[0], dims[0], (dims[0], *shape[1:]))
    return next((_Layout(1, None, one) for one in (shape, (1, *shape)) if fits(one)), None)


def _value(tensor: Tensor, array: Array, where: str, scaling: Scaling | None) -> Array:
    if array.dtype.kind in "VMm" and not np.can_cast(array.dtype, np.float64):
        advice = (
            "It has named fields: give one of them, or a plain array."
            if array.dtype.names
            else "A file keeps no type that NumPy lacks, such as bfloat16: save it as float32."
        )
        raise UsageError(f"{where}: expected numbers, got {array.dtype}. {advice}")
    if scaling and array.dtype != np.uint8:
        whole = array.dtype.kind in "iuf" and np.isin(array, np.arange(256)).all()
        if not whole:
            raise UsageError(
                f"{where}: {spell('Images', '--pixels')} is for pixels, which are whole numbers "
                "from 0 to 255. Leave it out for values that are ready for the model."
            )
    return _real(tensor, scaling.apply(array, tensor) if scaling else array, where)


def _real(tensor: Tensor, array: Array, where: str) -> Array:
    """Check an input's data. For a quantized input, integers are stored values and floats real."""
    entry, kind = row(tensor.type), array.dtype.kind
    if (tensor.type == TensorType.STRING) != (kind in "SUO") or (
        kind == "c" and entry.kind != "complex"
    ):
        raise UsageError(
            f"{where}: expected {label(tensor.type)} data for {tensor.name!r}, got {array.dtype}"
        )
    if tensor.type == TensorType.STRING:
        return array
    if kind not in "biuc":
        with np.errstate(over="ignore"):
            array = array.astype(
                np.float64
                if tensor.type == TensorType.FLOAT64 or not tensor.is_real
                else np.float32
            )
        if not np.isfinite(array).all():
            what = "NaN" if np.isnan(array).any() else "infinity"
            raise UsageError(f"{where}: expected finite values for {tensor.name!r}, got {what}")
        if tensor.is_real:
            return array
    if entry.is_integer and array.size:
        low, high = entry.limits
        if array.min() < low or array.max() > high or (array != np.rint(array)).any():
            advice = (
                " Save real values as floats to have them quantized." if tensor.quantized else ""
            )
            raise UsageError(
                f"{where}: expected integers within {low}..{high} for {tensor.name!r}, got "
                f"{array.dtype} within {array.min()}..{array.max()}.{advice}"
            )
    return to_real(tensor, array.astype(entry.dtype))
