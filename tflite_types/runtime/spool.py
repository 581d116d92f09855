"""Keeping many arrays on disk, so that memory does not grow with them."""

from __future__ import annotations

import contextlib
import pickle
import shutil
import tempfile
import threading
import weakref
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any, Generic, Self, TypeVar

import numpy as np

from tflite_types.dtypes.values import Values
from tflite_types.errors import Error
from tflite_types.format.table import Array
from tflite_types.text import size

_Item = TypeVar("_Item")

_MAKE_ROOM = "Free some space, or set TMPDIR to a folder on another disk."


@contextlib.contextmanager
def writing_temporary(file: Path | None = None) -> Iterator[None]:
    """Says where the disk is full: the user did not choose this file, and it may have no name."""
    try:
        yield
    except OSError as error:
        what = f"the temporary file {file}" if file else "a temporary file of sample values"
        folder = f" in {tempfile.tempdir}" if tempfile.tempdir and not file else ""
        raise Error(
            f"cannot write {what}{folder}: {error.strerror or error}. {_MAKE_ROOM}"
        ) from error


def require_room(nbytes: int) -> None:
    """Before long work, which would otherwise find the disk full only after many minutes."""
    with writing_temporary():
        free = shutil.disk_usage(folder := tempfile.gettempdir()).free
    if free < nbytes:
        raise Error(
            f"this needs about {size(nbytes)} of temporary files, and {folder} has {size(free)} "
            f"free. {_MAKE_ROOM}"
        )


def _discard(file: IO[bytes]) -> None:
    with contextlib.suppress(OSError):  # Closing tries once more to write what did not fit.
        file.close()


class _TemporaryFile:
    """A temporary file that is deleted when it is closed or garbage-collected."""

    def __init__(self) -> None:
        with writing_temporary():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self.close = weakref.finalize(self, _discard, self._file)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Series(Generic[_Item]):
    """Items that are read anew whenever they are asked for, each by its key."""

    def __init__(self, read_key: Callable[[int], _Item], keys: Sequence[int]) -> None:
        self._read_key, self._keys = read_key, keys

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[_Item]:
        return map(self.read, range(len(self)))

    def read(self, number: int) -> _Item:
        return self._read_key(self._keys[number])

    def picked(self, numbers: Sequence[int]) -> Series[_Item]:
        return Series(self.read, numbers)


class Spool(_TemporaryFile, Series[_Item]):
    """Items that can be gone through again and again, even if a generator made them."""

    def __init__(self, items: Iterable[_Item] = ()) -> None:
        _TemporaryFile.__init__(self)
        self._starts = array("q")
        Series.__init__(self, partial(_unpickled, self._file), self._starts)
        for item in items:
            self.append(item)

    def append(self, item: _Item) -> None:
        with writing_temporary():
            start = self._file.seek(0, 2)
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        self._starts.append(start)


def _unpickled(file: IO[bytes], start: int) -> Any:
    file.seek(start)
    return pickle.load(file)


class Shelf(_TemporaryFile):
    """Large arrays, each read a range at a time and from any thread."""

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()

    def put(self, parts: Iterable[Array], dtype: type) -> Values:
        """Store the parts one after the other, and return their elements, read on demand."""
        first, size = self._file.seek(0, 2), 0
        for part in parts:
            with self._lock, writing_temporary():
                self._file.seek(0, 2)
                self._file.write(part.astype(dtype).tobytes())
                self._file.flush()
            size += part.size
        width = np.dtype(dtype).itemsize

        def read(start: int, stop: int) -> Array:
            with self._lock:
                self._file.seek(first + start * width)
                return np.frombuffer(self._file.read((stop - start) * width), dtype)

        return Values(size, read)
