"""The right answer for each sample: from an array, from the data itself, or from class folders."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tflite_types.advice import option, spell
from tflite_types.errors import UsageError, suggest
from tflite_types.format._generated import metadata as md
from tflite_types.format.table import Array
from tflite_types.graph.model import Model
from tflite_types.graph.tensor import Tensor
from tflite_types.metadata.description import described_tensors
from tflite_types.runtime.spool import Spool
from tflite_types.samples.csv_samples import read_labels
from tflite_types.samples.files import Kind, Listing, list_files, open_arrays, reading
from tflite_types.samples.samples import LABELS_KEY, SampleData, Samples, Taken
from tflite_types.text import counted, short, some


class Labels(Spool[tuple[int, Array] | None]):
    """For each sample, how many images, clips or rows it holds, and their numbers or names.

    They are for one entry point, the first that gets samples. The samples of others have None.
    """

    entry: int
    class_names: list[str] | None = None
    """The classes' names in the order of the model's scores, if the user has listed them."""


def read_labelled(
    model: Model, data: Any, labels: Any, resize: str | None = "stretch"
) -> tuple[Samples, Labels]:
    """`labels` is True for those within the data, the classes' names, or one for each sample."""
    source, samples, found = SampleData(data, resize), Samples(), Labels()
    samples.passed_over, samples.scaling = source.passed_over, source.scaling
    with ExitStack() as files:
        takens = source.take(model)
        first = next(takens)
        given = _open(labels, source, files)
        if isinstance(given, _Numbers):
            given = given.meaning(first.labels)
        if isinstance(given, list):
            found.class_names, given = given, None
        if given is not None and source.listing:
            _refuse_unclear_order(source.listing)
        used = 0
        for taken in chain([first], takens):
            if not len(samples):
                found.entry = taken.sample.entry
            samples.append(taken.sample)
            samples.add_variants(taken.variants)
            if taken.sample.entry != found.entry:
                found.append(None)
                continue
            theirs = _own(taken, source) if given is None else given[used : used + taken.items]
            found.append((taken.items, theirs))
            used += taken.items
        if given is not None and given.shape[0] != used:
            raise UsageError(
                f"{source.name}: there are {counted(used, 'sample')} "
                f"but {counted(given.shape[0], 'label')}"
            )
    return samples, found


class _Numbers(NamedTuple):
    """A text file of numbers: the class of each sample, or the names of classes such as digits."""

    path: Path
    lines: list[str]

    def meaning(self, own: Array | None) -> Any:
        """As `_open` gives it. `own` are the labels that the data has for its first sample."""
        distinct = len(set(self.lines)) == len(self.lines) > 1
        if distinct and self.lines == [str(i) for i in range(len(self.lines))]:
            if own is not None:
                return None
            raise UsageError(
                f"{self.path}: it counts from 0 to {self.lines[-1]}, so it may list the classes "
                "and not the class of each sample. Put each file in a folder named after its "
                "class, or save the class of each sample with numpy.save."
            )
        if distinct and own is not None and set(as_text(own)) <= set(self.lines):
            return self.lines
        return np.array([float(line) for line in self.lines])


def _own(taken: Taken, source: SampleData) -> Array:
    if taken.labels is None:
        raise UsageError(
            f"{source.name}: not every sample has a label. Put each file in a folder named after "
            f"its class, give an .npz a {LABELS_KEY!r} as long as its samples or a CSV file a "
            f'"label" column, or give an array: {spell("labels=ARRAY", "--labels FILE.npy")}.'
        )
    return taken.labels


def _open(labels: Any, source: SampleData, files: ExitStack) -> Any:
    """An array, a list of class names, `_Numbers`, or None for the data's own labels."""
    if labels is True:
        return None
    if isinstance(labels, str | os.PathLike):
        labels = _open_file(Path(labels), source, files)
        if isinstance(labels, _Numbers):
            return labels
    elif not (isinstance(labels, list | tuple) and all(isinstance(x, str) for x in labels)):
        try:
            labels = np.asarray(labels)
        except ValueError as error:
            raise UsageError(f"{option('labels')}: not an array ({error})") from error
    if isinstance(labels, list | tuple):
        return list(labels)
    if labels is not None and not (labels.shape and labels.dtype.kind in "biufSU"):
        raise UsageError(
            f"{option('labels')}: expected a number or a name for each sample, "
            f"got {labels.dtype} with shape {labels.shape}"
        )
    return labels


def _open_file(path: Path, source: SampleData, files: ExitStack) -> Any:
    if source.listing and path.resolve() == source.listing.path.resolve():
        return None
    if path.is_dir():
        raise UsageError(f"{path}: class folders must be the sample data itself")
    if path.suffix.lower() == ".txt":
        with reading(path, "UTF-8 text"):
            lines = _lines(path.read_text("utf-8-sig"))
        return _Numbers(path, lines) if all(map(_is_number, lines)) else lines
    if list_files(path).kind is Kind.CSV:
        return read_labels(path)
    content = files.enter_context(open_arrays(path))
    if not isinstance(content, dict):
        return content
    if LABELS_KEY not in content and len(content) != 1:
        raise UsageError(f"{path}: expected the key {LABELS_KEY!r}, got {list(content)}")
    return content.get(LABELS_KEY) or next(iter(content.values()))


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.rstrip().splitlines()]


def _refuse_unclear_order(listing: Listing) -> None:
    """Refuse names such as 2.png and 10.png, which sort differently as text and as numbers."""

    def by_number(file: Path) -> list[str]:
        return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in file.parts]

    for one, other in zip(listing.files, listing.files[1:], strict=False):
        if by_number(one) > by_number(other):
            raise UsageError(
                f"{listing.path}: it is unclear whether the label of {one} comes before or after "
                f"that of {other}. Pad the numbers with zeros, or use class folders."
            )


def label_file(model: Model, output: Tensor) -> str | None:
    """The associated file that names an output's classes."""
    table = described_tensors(model).get(output)
    for file in table.associated_files if table else ():
        if file.type == md.AssociatedFileType.TENSOR_AXIS_LABELS:
            if file.name in model.associated_files:
                return file.name
    return None


def class_names(model: Model, output: Tensor) -> list[str] | None:
    name = label_file(model, output)
    if name is None:
        return None
    return _lines(model.read_file(name).decode("utf-8-sig", "replace"))


def names_in(labels: Labels) -> Iterator[str]:
    for _, array in filter(None, labels):
        if array.dtype.kind in "SU":
            yield from as_text(array)


def as_text(array: Array) -> list[str]:
    names = array.ravel().tolist()
    return [x.decode("utf-8", "replace") if isinstance(x, bytes) else x for x in names]


def number_classes(used: Iterable[str], names: Sequence[str] | None) -> dict[str, int]:
    """The class that each folder or label stands for: all by name, or else all by number."""
    classes = [_Class.named(number, name) for number, name in enumerate(names or ())]
    matches = {label: _matching(label, classes) for label in sorted(set(used))}
    if all(map(_is_number, matches)):
        numbers = {label: int(float(label)) for label in matches}
        for label, found in matches.items():
            if found and numbers[label] not in found:
                raise UsageError(
                    f"the label {label!r} may be class {numbers[label]}, or class {found[0]}, "
                    f"which has that name. Give an array of class numbers as {option('labels')}."
                )
        return numbers
    for label, found in matches.items():
        if len(found) != 1:
            raise UsageError(_why_unmatched(label, found, names))
    return {label: found[0] for label, found in matches.items()}


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"-?\d{1,15}(\.0*)?", text, re.ASCII))


class _Class(NamedTuple):
    line: str
    whole: list[str]
    synonyms: list[str]
    """Without the class's number or WordNet id, with which some label files start a line."""

    @classmethod
    def named(cls, number: int, line: str) -> _Class:
        name = re.sub(rf"^(0*{number}|n\d{{8}})[\s:,.]+", "", line)
        return cls(line, _synonyms(line), _synonyms(name))


def _matching(label: str, classes: Sequence[_Class]) -> list[int]:
    """The classes with this very name, or else with it loosely, or else among their synonyms."""
    ours = _synonyms(label)
    return (
        [i for i, each in enumerate(classes) if label == each.line]
        or [i for i, each in enumerate(classes) if ours in (each.whole, each.synonyms)]
        or [i for i, each in enumerate(classes) if ours[0] == each.synonyms[0]]
        or [i for i, each in enumerate(classes) if ours[0] in each.synonyms]
    )


def _synonyms(name: str) -> list[str]:
    loose = re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFC", name).casefold())
    return [synonym.strip() for synonym in loose.split(",")]


def _why_unmatched(label: str, found: list[int], names: Sequence[str] | None) -> str:
    quoted, by_number = repr(short(label)), "Name all classes by their numbers"
    if found:
        return f"the label {quoted} is the name of classes {some(found)}. {by_number}."
    for number, name in enumerate(names or ()):
        if re.fullmatch(rf"\d+\W+{re.escape(label)}", name):
            return (
                f"the line {short(name)!r} stands where class {number} belongs, so it is unclear "
                "which is meant. List the classes in the order of the scores, from 0."
            )
    if names:
        return f"no class is called {quoted}.{suggest(label, names)} {by_number}, or all by name."
    return (
        f"the model has no label file to say which class {quoted} is. {by_number}, or list their "
        f"names in order: {spell('labels=[NAME, ...]', '--labels NAMES.txt')}."
    )
