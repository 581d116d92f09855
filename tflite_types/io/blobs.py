"""The parts of a file that are bytes and not tables: buffers, label files and any other tail."""

from __future__ import annotations

from typing import Any

from tflite_types.format.source import Source
from tflite_types.graph.constant import Constant, Stored


class Blobs:
    """Finds a file's data, whether inside the flatbuffer or after it."""

    def __init__(self, source: Source, end: int) -> None:
        self.source, self.end = source, end

    def blob(self, inline: Any, offset: int, size: int) -> Stored | None:
        if inline is not None and (inline.nbytes or offset <= 1):
            return Stored(self.source, *inline)
        if offset <= 1:
            return None
        self.source.part("a buffer stored by offset", offset, size)
        self.end = max(self.end, offset + size)
        return Stored(self.source, offset, size)

    def tail(self) -> tuple[Any, Constant | None]:
        """The zip after the model, and any other bytes there but padding. Ask after `blob`."""
        source, archive, stop = self.source, None, self.source.size
        first = source.read(self.end, 1 << 16).tobytes().lstrip(b"\0")
        if first or stop - self.end > 1 << 16:
            from tflite_types.format.archive import Archive, is_zip

            if b"PK".startswith(first[:2] or b"-") or is_zip(source):
                archive = Archive(source)
                stop = archive.start
        if stop - self.end <= 1 << 16 and not source.read(self.end, stop - self.end).any():
            return archive, None
        return archive, Stored(source, self.end, stop - self.end)
