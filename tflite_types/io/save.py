"""Saving a model to a path, in the form that the path's ending asks for, or to bytes."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from tflite_types.errors import UsageError
from tflite_types.format.source import Source, Storage
from tflite_types.graph.model import Model
from tflite_types.io.atomic import replacing
from tflite_types.io.containers import c_array
from tflite_types.io.containers.base import Writable, nesting
from tflite_types.io.layout import FileLayout

MODEL_SUFFIXES = (".tflite", *c_array.SUFFIXES)
"""The endings that ask for the model alone, without a container that it came from."""

_CONTAINER_SUFFIXES = (".task", ".litertlm")

Writer = Callable[[IO[bytes]], None]
"""Fills an empty file."""


def save(model: Model, path: str | os.PathLike[str]) -> int:
    """Write a model and return the size of the file, which may be the one it was loaded from.

    A path ending in .h, .hpp, .c, .cc or .cpp gets a C array, and one in .tflite the bare model.
    With any other, a member of a .task or .litertlm file is written inside a copy of that.
    On any failure, what was at `path` stays as it was.
    """
    return write_model(model, FileLayout.of(model).write, path)


def write_model(model: Model, write: Writer, path: str | os.PathLike[str]) -> int:
    """`save`, for a model whose bytes `write` gives."""
    target, levels = Path(path), nesting(model.source)
    suffix = target.suffix.lower()
    wrappers: list[Callable[..., None]] = [
        partial(level.container.write, index=level.index)
        for level in levels
        if suffix not in MODEL_SUFFIXES and isinstance(level.container, Writable)
    ]
    reading = input_of(model)
    in_place = reading is not None and reading.storage.is_file(path)
    came_from = levels[-1].container.SUFFIX if levels else ""
    if suffix in _CONTAINER_SUFFIXES and suffix != came_from and not in_place:
        raise UsageError(
            f"{path}: the model did not come from a {suffix} file, so there is none to put it in. "
            "Name a .tflite file."
        )
    if levels and not wrappers and in_place:
        if levels[-1].container.holds_more:
            raise UsageError(
                f"{path}: writing the model over it would lose what else it holds. "
                "Name another output file."
            )
    if suffix in c_array.SUFFIXES:
        wrappers = [partial(c_array.write, path=target)]
    with replacing(path, reading) as file:
        for wrap in wrappers:
            write = partial(_write_wrapped, write, wrap, os.path.dirname(file.name))
        write(file)
        return file.tell()


def input_of(model: Model) -> Source | None:
    """The whole input that a model came from."""
    levels = nesting(model.source)
    return levels[-1].container.source if levels else model.source


def _write_wrapped(inner: Writer, wrap: Callable[..., None], folder: str, file: IO[bytes]) -> None:
    with _staged(inner, folder) as content:
        wrap(file, content=content)


@contextmanager
def _staged(write: Writer, folder: str) -> Iterator[Source]:
    """What `write` gives, kept beside the output: the temporary folder may be small, or memory."""
    import tempfile

    with tempfile.TemporaryFile(dir=folder) as file:
        write(file)
        file.flush()
        yield Source(Storage(file), "")


def to_bytes(model: Model) -> bytes:
    """The model as a .tflite file in memory."""
    file = io.BytesIO()
    FileLayout.of(model).write(file)
    return file.getvalue()
