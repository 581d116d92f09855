"""Keeping many arrays on disk, so that memory does not grow with them."""

from __future__ import annotations

import pickle
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import Generic, Self, TypeVar

import numpy as np

from tflite_types.dtypes.values import Values
from tflite_types.format.table import Array

_Item = TypeVar("_Item")


class _TemporaryFile:
    """It goes when it is closed or collected."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self.close = weakref.finalize(self, self._file.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Spool(_TemporaryFile, Generic[_Item]):
    """Items that can be gone through again and again, even if a generator made them."""

    def __init__(self, items: Iterable[_Item] = ()) -> None:
        super().__init__()
        self._starts: list[int] = []
        for item in items:
            self.append(item)

    def append(self, item: _Item) -> None:
        self._starts.append(self._file.seek(0, 2))
        pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)

    def __len__(self) -> int:
        return len(self._starts)

    def __iter__(self) -> Iterator[_Item]:
        for start in self._starts:
            self._file.seek(start)
            yield pickle.load(self._file)


class Shelf(_TemporaryFile):
    """Large arrays, each read a range at a time and from any thread."""

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()

    def put(self, parts: Iterable[Array], dtype: type) -> Values:
        """The elements of all the parts, one after the other."""
        first, size = self._file.seek(0, 2), 0
        for part in parts:
            with self._lock:
                self._file.seek(0, 2)
                self._file.write(part.astype(dtype).tobytes())
            size += part.size
        width = np.dtype(dtype).itemsize

        def read(start: int, stop: int) -> Array:
            with self._lock:
                self._file.seek(first + start * width)
                return np.frombuffer(self._file.read((stop - start) * width), dtype)

        return Values(size, read)
