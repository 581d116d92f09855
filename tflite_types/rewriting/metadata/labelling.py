"""Giving an output its label files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tflite_types.advice import option
from tflite_types.errors import UsageError, suggest
from tflite_types.format._generated import metadata as md
from tflite_types.graph.model import Model
from tflite_types.graph.tensor import Tensor, named
from tflite_types.metadata import labels
from tflite_types.metadata.labels import BY_AXIS, BY_VALUE, class_count, detection_role
from tflite_types.text import some

LabelSource = str | os.PathLike[str] | Sequence[str]
"""The path of a file with one label in each line, or the labels themselves."""


class LabelFile(NamedTuple):
    name: str
    locale: str
    labels: list[str]
    data: bytes


def read_file(path: str | os.PathLike[str]) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise UsageError(f"{os.fspath(path)}: cannot read it: {error.strerror}") from error


def label_file(source: LabelSource, locale: str) -> LabelFile:
    """It is stored as hosts read it: in UTF-8, without a byte order mark or carriage returns."""
    if not isinstance(source, str | os.PathLike):
        name, given = f"labels{'_' * bool(locale)}{locale}.txt", list(source)
        if not all(isinstance(label, str) and not {"\n", "\r"} & set(label) for label in given):
            raise UsageError("each label is one line of text")
        return LabelFile(name, locale, given, "".join(f"{label}\n" for label in given).encode())
    try:
        text = read_file(source).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{os.fspath(source)}: it is not in UTF-8. Save it as that.") from None
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    data = (text.rstrip("\n") + "\n" * text.endswith("\n")).encode()
    return LabelFile(Path(source).name, locale, labels.labels_in(data), data)


def labelled_output(
    model: Model, tables: Sequence[md.TensorMetadata], file: LabelFile, chosen: str | None
) -> int:
    """The position of the output that the labels are for. Raises UsageError if that is unclear."""
    graph = model.subgraphs[0]
    counts = {i: n for i, t in enumerate(graph.outputs) if (n := class_count(graph, t))}
    if chosen is not None:
        counts = {i: counts[i] for i in counts.keys() & _called(model, tables, chosen)}
    fitting = [i for i, count in counts.items() if count == len(file.labels)]
    with_labels = [
        i for i in fitting if any(f.type in (BY_AXIS, BY_VALUE) for f in tables[i].associated_files)
    ]
    if len(found := with_labels or fitting) == 1:
        return found[0]
    if found:
        names = some([graph.outputs[i].name for i in found])
        raise UsageError(
            f"the labels fit several outputs: {names}. Name one with {option('labels_for')}."
        )
    raise UsageError(_why_none_fits(graph.outputs, counts, file))


def _called(model: Model, tables: Sequence[md.TensorMetadata], name: str) -> set[int]:
    """The outputs that have a name in the graph, in a signature or in the metadata."""
    pairs = [(tensor.name, i) for i, tensor in enumerate(model.outputs)]
    pairs += [(table.name, i) for i, table in enumerate(tables)]
    signed = (pair for signature in model.signatures for pair in signature.outputs)
    pairs += [(alias, model.outputs.index(t)) for alias, t in signed if t in model.outputs]
    if not (found := {i for known, i in pairs if known == name}):
        raise UsageError(
            f"no output is named {name!r}.{suggest(name, [known for known, _ in pairs])}"
        )
    return found


def _why_none_fits(outputs: list[Tensor], counts: dict[int, int], file: LabelFile) -> str:
    given = len(file.labels)
    has = ", and ".join(f"{named(outputs[i])} has {n:,}" for i, n in [*counts.items()][:3])
    problem = f"{file.name} has {given:,} labels, but {has or 'no output has'} classes."
    if given + 1 in counts.values():
        return f"{problem} If the first class is the background, add a first line for it."
    if given - 1 in counts.values():
        return f"{problem} If its first line, {file.labels[0]!r}, is no class, remove that."
    return f"{problem} Give one line for each class."


def attach(model: Model, root: md.ModelMetadata, position: int, file: LabelFile) -> str:
    """Replace the file of that locale, or add one. Returns the name that it is stored under.

    Hosts take an output's first file for the names, so one without a locale comes first.
    """
    table = root.subgraph_metadata[0].output_tensor_metadata[position]
    kind = BY_VALUE if detection_role(model.subgraphs[0], model.outputs[position]) else BY_AXIS
    present = [each for each in table.associated_files if each.type == kind]
    old = next((each for each in present if not file.locale or each.locale == file.locale), None)
    entry = old or md.AssociatedFile(type=kind, **{"locale": file.locale} if file.locale else {})
    table.associated_files = [*table.associated_files, *([] if old else [entry])]
    others = {each.name for each in labels.named_files(root) if each is not entry}
    if entry.name in model.associated_files and entry.name not in others:
        model.write_file(entry.name, None)
    entry.name = _unused(file.name, others.union(model.associated_files))
    model.write_file(entry.name, file.data)
    return entry.name


def _unused(name: str, taken: set[str]) -> str:
    stem, suffix = os.path.splitext(name)
    names = (f"{stem}_{number}{suffix}" for number in range(2, len(taken) + 3))
    return next(each for each in (name, *names) if each not in taken)
