"""Saving a model to a path, in the form that the path's ending asks for, or to bytes."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

from tflite_types.advice import option
from tflite_types.errors import UsageError
from tflite_types.format.source import Origin, Source, Storage
from tflite_types.graph.model import Model
from tflite_types.io.atomic import replacing
from tflite_types.io.containers import c_array
from tflite_types.io.containers.base import MODEL_SUFFIXES, Contained, is_model, nesting
from tflite_types.io.layout import FileLayout

CONTAINER_SUFFIXES = (".task", ".litertlm")

Writer = Callable[[IO[bytes]], None]
"""Fills an empty file."""


Destination = str | os.PathLike[str] | IO[bytes]

_Wrapper = Callable[..., None]
"""Fills an empty file with something that holds its `content`."""


def write_model(
    model: Model,
    write: Writer,
    path: Destination,
    header: c_array.Header | None = None,
    *,
    alone: bool = False,
    weights: bool = True,
) -> int:
    """Save a model whose bytes `write` gives. `alone` leaves out all that was around it.

    `weights` is for JSON.
    """
    if not isinstance(path, str | os.PathLike):
        _require_binary(path, bool(header))
        wrappers = _wrappers(model, Path(str(getattr(path, "name", ""))), False, alone, weights)
        return _stream(_wrapped(write, wrappers, None), path)
    target, reading = Path(path), input_of(model)
    in_place = reading is not None and reading.storage.is_file(path)
    wrappers = _wrappers(model, target, in_place, alone or bool(header), weights)
    with ExitStack() as stack:
        if header:
            declarations = c_array.header_for(target, symbols_for(model, target), header)
            stack.enter_context(replacing(header_beside(target))).write(declarations)
        file = stack.enter_context(replacing(path, _origin_of_rest(model)))
        _wrapped(write, wrappers, os.path.dirname(file.name))(file)
        return file.tell()


def _stream(write: Writer, file: IO[bytes]) -> int:
    """Containers are written with seeks, and from the start of a file."""
    with _staged(write, None) as whole:
        for chunk in whole.chunks():
            file.write(chunk)
        return whole.size


def require_whole_container(model: Model, path: Destination | None) -> None:
    """Raise UsageError unless a file of this name can hold all the models of a .litertlm file."""
    suffix = Path(path).suffix.lower() if isinstance(path, str | os.PathLike) else ""
    if suffix in (*MODEL_SUFFIXES, ".task"):
        raise UsageError(
            f"{path}: the input holds several models. Name a .litertlm file to rewrite them all, "
            f"or pick one with {option('member')}: {', '.join(_members_beside(model))}"
        )


def _members_beside(model: Model) -> list[str]:
    container = nesting(model.source)[0].container
    return [item.name for i, item in enumerate(container.items) if is_model(container.head(i))]


def write_members(writers: Mapping[Model, Writer], path: Destination) -> int:
    """Save a .litertlm file with new bytes for some of its models."""
    from tflite_types.io.containers.litertlm import LiteRtLm

    first = next(iter(writers))
    container = nesting(first.source)[0].container
    assert isinstance(container, LiteRtLm)

    def write_all(folder: str | None, file: IO[bytes]) -> None:
        with ExitStack() as stack:
            contents = {
                nesting(model.source)[0].index: stack.enter_context(_staged(write, folder))
                for model, write in writers.items()
            }
            container.write_all(file, contents)

    if not isinstance(path, str | os.PathLike):
        return _stream(partial(write_all, None), path)
    with replacing(path, _origin_of_rest(first)) as file:
        write_all(os.path.dirname(file.name), file)
        return file.tell()


def _origin_of_rest(model: Model) -> Origin | None:
    """Where the model's container came from, if that holds more, which others may be editing."""
    outermost = [level.container for level in nesting(model.source)[-1:]]
    return outermost[0].source.storage.origin if outermost and outermost[0].holds_more else None


def _require_binary(file: object, header: bool) -> None:
    if hasattr(file, "encoding"):
        raise UsageError('the file is open as text: open it with "wb"')
    if not hasattr(file, "write"):
        raise UsageError(f"cannot save to {type(file).__name__}: give a path or a binary file")
    if isinstance(file, io.IOBase) and (file.closed or not file.writable()):
        raise UsageError('the file is not open for writing: open it with "wb"')
    if header:
        raise UsageError(f"{option('header', True)} needs the path of a .c, .cc or .cpp file")


def _wrappers(
    model: Model, target: Path, in_place: bool, alone: bool, weights: bool
) -> list[_Wrapper]:
    """What goes around the model, from the inside out."""
    levels, suffix = nesting(model.source), target.suffix.lower()
    came_from = levels[-1].container.SUFFIX if levels else ""
    if suffix in CONTAINER_SUFFIXES and suffix != came_from and not in_place:
        raise UsageError(
            f"{target}: the model did not come from a {suffix} file, so there is none to put it "
            "in. Name a .tflite file."
        )
    if levels and not alone and levels[-1].container.suits(levels[-1].index, target, in_place):
        return [partial(level.container.write, index=level.index) for level in levels]
    if levels and in_place and levels[-1].container.holds_more:
        raise UsageError(
            f"{target}: writing the model over it would lose what else it holds. "
            "Name another output file."
        )
    if suffix == ".json":
        from tflite_types.io.json_form import writing

        return [partial(writing.write, weights=weights)]
    if suffix in c_array.SUFFIXES:
        return [partial(c_array.write, path=target, symbols=symbols_for(model, target))]
    return []


def symbols_for(model: Model, path: Path) -> c_array.Symbols:
    """What a C array of the model is called: as it was, if it came from one."""
    source = model.source
    kept = source.container.symbols(source.index) if isinstance(source, Contained) else None
    return kept or c_array.Symbols.after(path)


def header_beside(path: Path) -> Path:
    """Where the header of a C source file goes. Raises UsageError if none can."""
    if not c_array.has_header(path):
        raise UsageError(f"{option('header', True)} goes with a .c, .cc or .cpp file as the output")
    header = path.with_suffix(".h")
    with suppress(OSError), open(header, "rb") as file:
        if file.read(len(c_array.HEADER_OPENING)) != c_array.HEADER_OPENING:
            raise UsageError(
                f"{header}: cannot write the header: it would replace one that tflite-types did "
                f"not make for this. Remove it, or drop {option('header', True)}."
            )
    return header


def suffix_keeping(model: Model) -> str:
    """The ending of a file that keeps whatever the model came in."""
    levels = nesting(model.source)
    if not levels:
        return ".tflite"
    outermost = levels[-1].container
    own = Path(outermost.source.name).suffix
    return outermost.SUFFIX or (own if own.lower() in c_array.SUFFIXES else ".cc")


def input_of(model: Model) -> Source | None:
    """The whole input that a model came from."""
    levels = nesting(model.source)
    return levels[-1].container.source if levels else model.source


def _wrapped(write: Writer, wrappers: list[_Wrapper], folder: str | None) -> Writer:
    for wrap in wrappers:
        write = partial(_write_wrapped, write, wrap, folder)
    return write


def _write_wrapped(inner: Writer, wrap: _Wrapper, folder: str | None, file: IO[bytes]) -> None:
    with _staged(inner, folder) as content:
        wrap(file, content=content)


@contextmanager
def _staged(write: Writer, folder: str | None) -> Iterator[Source]:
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
