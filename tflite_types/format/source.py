"""Random access to the bytes of an input, whether a file, part of one, or memory."""

from __future__ import annotations

import io
import mmap
import os
import threading
import time
import weakref
from collections.abc import Iterable, Iterator
from typing import IO, Any, Self

import numpy as np

from tflite_types.errors import ModelError, UsageError
from tflite_types.format.table import Array

CHUNK_BYTES = 1 << 20
"""How much is copied at a time."""

_WINDOW_BYTES = 1 << 16
_TICK = 0.02
"""In seconds: the most by which file times usually lag."""


class Origin:
    """The path that an input came from, and the file that we last read or wrote there."""

    def __init__(self, path: str, status: os.stat_result) -> None:
        self.path, self.status = os.path.realpath(path), status

    def was_replaced(self) -> bool:
        now = os.stat(self.path)
        return not os.path.samestat(now, self.status) or now.st_mtime != self.status.st_mtime


class Storage:
    """An open file or a block of memory. It closes once every holder has released it.

    Storage that was unpacked from a `parent` holds that until then.
    """

    def __init__(self, content: IO[bytes] | bytes, parent: Storage | None = None) -> None:
        self._parent = parent
        if parent:
            parent.hold()
        self.origin: Origin | None = None
        self._holders = 0
        self._lock = threading.Lock()
        self._adopt(content)
        _ALL_STORAGE.add(self)
        self.size = len(content) if isinstance(content, bytes) else content.seek(0, os.SEEK_END)

    def _adopt(self, content: IO[bytes] | bytes) -> None:
        self._content: IO[bytes] | bytes | None = content
        self._close = weakref.finalize(self, getattr(content, "close", lambda: None))
        self._stamp = self._current_stamp()

    def _current_stamp(self) -> tuple[int, int] | None:
        if self._content is None or isinstance(self._content, bytes):
            return None
        status = os.fstat(self._content.fileno())
        return status.st_size, status.st_mtime_ns

    def outlast_clock_tick(self) -> None:
        """A second write within the tick of the first would leave the file's time as it is."""
        if self._stamp and 0 < (left := _TICK - (time.time_ns() - self._stamp[1]) / 1e9) <= _TICK:
            time.sleep(left)

    def require_unchanged(self, name: str) -> None:
        if self._content is not None and self._current_stamp() != self._stamp:
            raise ModelError(
                f"{name}: the file was overwritten while it was open, so the model's data is gone. "
                "Load it again."
            )

    @classmethod
    def spool(cls, chunks: Iterable[bytes], parent: Storage | None = None) -> Storage:
        """Storage for bytes that come only in order, by way of a temporary file."""
        return cls(_temporary_copy(chunks), parent)

    def __enter__(self) -> Self:
        self.hold()
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def hold(self) -> None:
        self._holders += 1

    def release(self) -> None:
        self._holders -= 1
        if self._holders <= 0:
            self.close()

    def close(self) -> None:
        self._content = None
        self._close()
        parent, self._parent = self._parent, None
        if parent:
            parent.release()

    @property
    def closed(self) -> bool:
        return self._content is None

    def is_file(self, path: str | os.PathLike[str]) -> bool:
        if self._content is None or isinstance(self._content, bytes) or not os.path.exists(path):
            return False
        if self._content.closed:  # By whoever lent it.
            return False
        return os.path.samestat(os.fstat(self._content.fileno()), os.stat(path))

    def detach(self) -> None:
        """Go on with a private copy, so that the file can be replaced where open ones cannot."""
        copy = _temporary_copy(Source(self, "").chunks())
        self._close()
        self._adopt(copy)

    def _open_content(self) -> IO[bytes] | bytes:
        if self._content is None:
            raise UsageError("the model is closed: read its data inside the `with` block")
        return self._content

    def map(self) -> memoryview:
        content = self._open_content()
        if isinstance(content, bytes) or not self.size:
            return memoryview(content if self.size and isinstance(content, bytes) else b"")
        return memoryview(mmap.mmap(content.fileno(), 0, access=mmap.ACCESS_READ))

    def read_into(self, target: memoryview, offset: int) -> int:
        """Fill as much of `target` as one read gives. Safe to call from several threads."""
        content = self._open_content()
        if isinstance(content, bytes):
            piece = memoryview(content)[offset : offset + len(target)]
            target[: len(piece)] = piece
            return len(piece)
        if hasattr(os, "preadv"):
            return os.preadv(content.fileno(), [target], offset)
        with self._lock:
            content.seek(offset)
            return int(content.readinto(target))  # type: ignore[attr-defined]


_ALL_STORAGE: weakref.WeakSet[Storage] = weakref.WeakSet()


def let_go_of(path: str | os.PathLike[str]) -> None:
    """Detach all storage from a file, whichever models it belongs to."""
    for storage in list(_ALL_STORAGE):
        if storage.is_file(path):
            storage.detach()


def _temporary_copy(chunks: Iterable[bytes]) -> IO[bytes]:
    import tempfile

    file = tempfile.TemporaryFile()  # noqa: SIM115 - the Storage closes it.
    try:
        file.writelines(chunks)
        file.flush()
    except BaseException:
        file.close()
        raise
    return file


class Source:
    """A named range of a Storage.

    Structure is decoded from a short-lived mapping. Weights are copied out instead, so resident
    memory stays flat and the arrays outlive the file.
    """

    def __init__(self, storage: Storage, name: str, start: int = 0, size: int | None = None):
        self.storage, self.name, self.start = storage, name, start
        self.size = storage.size - start if size is None else size
        self._window: tuple[int, Array] = 0, np.empty(0, np.uint8)

    def part(self, name: str, offset: int, size: int) -> Source:
        if offset < 0 or size < 0 or offset + size > self.size:
            raise ModelError(f"the file is truncated or corrupt: {name} lies outside it")
        return Source(self.storage, name, self.start + offset, size)

    def map(self) -> memoryview:
        self.storage.require_unchanged(self.name)
        return self.storage.map()[self.start : self.start + self.size]

    def read(self, offset: int, size: int) -> Array:
        """Up to `size` bytes, as a new array."""
        result = np.empty(max(min(size, self.size - offset), 0), np.uint8)
        done = 0
        while done < len(result):
            count = self.storage.read_into(result.data[done:], self.start + offset + done)
            if not count:
                raise ModelError(f"{self.name}: the file was cut short while it was open")
            done += count
        self.storage.require_unchanged(self.name)
        return result

    def peek(self, offset: int, size: int) -> Array:
        """As `read`, but not to be written to: small neighbouring ranges share one system call."""
        if size > _WINDOW_BYTES // 16 or self.storage.closed:
            return self.read(offset, size)
        start, window = self._window
        if not start <= offset <= start + len(window) - size:
            # Aligned, since converters store buffers in descending order.
            start = offset - offset % _WINDOW_BYTES
            window = self.read(start, max(_WINDOW_BYTES, offset + size - start))
            self._window = start, window
        return window[offset - start : offset - start + size]

    def chunks(self, size: int = CHUNK_BYTES) -> Iterator[bytes]:
        return (self.read(offset, size).tobytes() for offset in range(0, self.size, size))

    def open(self, kind: type[io.BufferedReader] = io.BufferedReader) -> IO[bytes]:
        """A seekable binary file with its own position."""
        return kind(_Cursor(self))


class _Cursor(io.RawIOBase):
    def __init__(self, source: Source) -> None:
        self._source, self._position = source, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._source.size)[whence]
        if position < 0:
            raise OSError("seek before the start of the file")
        self._position = position
        return position

    def readinto(self, target: Any) -> int:
        piece = self._source.read(self._position, len(target))
        memoryview(target)[: len(piece)] = piece.data
        self._position += len(piece)
        return len(piece)
