"""Laying a model out, and streaming it to a binary file in bounded memory."""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING, Any, NamedTuple, cast

from tflite_types import parallel, progress
from tflite_types.format import reader, writer
from tflite_types.format._generated import tflite as fb
from tflite_types.graph.constant import Constant, InMemory
from tflite_types.graph.model import Model, as_model
from tflite_types.io.to_tables import to_tables
from tflite_types.io.writable import require_writable

if TYPE_CHECKING:
    from tflite_types.format.archive import Archive

_INLINE_OPTIONS = 1 << 20
"""In a file over 2 GiB, custom options up to this size stay inside the flatbuffer."""

_MIN_PIECE_COST = 1024
"""In parts per chunk: what the smallest constant costs, so that a job holds boundedly many."""


class _Part(NamedTuple):
    """Some literal bytes (padding, a length), then a constant."""

    lead: bytes
    data: Constant


class FileLayout:
    """Where every byte of a file will go."""

    def __init__(
        self, root: fb.Model, trailer: Constant | None, archive: Archive | None, share: bool = False
    ) -> None:
        """The blobs of `root` are Constants. Past 2 GiB it is edited to refer to them by offset."""
        self._archive, outside = archive, []
        encoded = writer.encode(root, fb.IDENTIFIER)
        if share:
            shared = writer.encode(root, fb.IDENTIFIER, share=True)
            # The reader takes a file that unfolds too far for an attack.
            share = len(encoded.head) <= reader.most_decoded(shared.size)
            encoded = shared if share else encoded
        if encoded.size > writer.MAX_SIZE:
            outside = _move_outside(root)
            encoded = writer.encode(root, fb.IDENTIFIER, share=share)
        self._parts = [_Part(b"", InMemory(encoded.head))]
        self._end = len(encoded.head)
        for position, blob in encoded.blobs:
            lead = bytes(position - 4 - self._end) + struct.pack("<I", blob.nbytes)
            self._add(lead, cast(Constant, blob))
        if outside:
            for table, field, data in outside:
                setattr(table, field, writer.aligned(self._end))
                self._add(bytes(-self._end % writer.ALIGNMENT), data)
            # Only offsets have changed, from one non-zero value to another, so nothing moves.
            head = writer.encode(root, fb.IDENTIFIER, share=share).head
            self._parts[0] = _Part(b"", InMemory(head))
        if trailer:
            self._add(b"", trailer)

    @classmethod
    def of(cls, model: Model) -> FileLayout:
        require_writable(as_model(model))
        return cls(to_tables(model), model.trailer, model.archive, model.shares_structure)

    def _add(self, lead: bytes, data: Constant) -> None:
        self._parts.append(_Part(lead, data))
        self._end += len(lead) + data.nbytes

    def size(self) -> int:
        """The size of the file, without converting any weights."""
        tail = io.BytesIO()
        if self._archive:
            self._archive.append_to(tail)
        return self._end + tail.tell()

    def write(self, file: IO[bytes]) -> None:
        """Write to an empty file."""
        done = 0
        for pieces in parallel.ordered_map(_produce, self._jobs()):
            done += sum(map(file.write, pieces))
            progress.report("Writing", done, self._end)
        assert done == self._end
        if self._archive:
            self._archive.append_to(file)

    def _jobs(self) -> Iterator[list[tuple[_Part, int, int]]]:
        job, cost = [], 0.0
        for part in self._parts:
            step = part.data.chunk_bytes(parallel.CHUNK)
            for start in range(0, part.data.nbytes or 1, step):
                stop = min(start + step, part.data.nbytes)
                job.append((part, start, stop))
                cost += max((stop - start) / step, 1 / _MIN_PIECE_COST)
                if cost >= parallel.BATCH:
                    yield job
                    job, cost = [], 0.0
        yield job


def file_size(model: Model) -> int:
    """That of the file, for a loaded model that was not edited; else what `save` writes."""
    edited = model.own_edits or any(isinstance(t.data, InMemory) for t in model.tensors())
    loaded = model.storage_faults and not edited
    return model.source.size if model.source and loaded else FileLayout.of(model).size()


def _produce(job: list[tuple[_Part, int, int]]) -> list[Any]:
    pieces: list[Any] = []
    for part, start, stop in job:
        pieces += [b"" if start else part.lead, part.data.read(start, stop)]
    return pieces


def _move_outside(root: fb.Model) -> list[tuple[Any, str, Constant]]:
    """Take tensor data and large options out of the flatbuffer, leaving placeholder offsets."""
    moved: list[tuple[Any, str, Constant]] = []
    root.buffers = list(root.buffers)  # They may be columns, whose tables cannot be edited.
    for graph in root.subgraphs:
        graph.operators = list(graph.operators)
    # Runtimes look for metadata only inline.
    for slot in sorted({tensor.buffer for graph in root.subgraphs for tensor in graph.tensors}):
        buffer, data = root.buffers[slot], cast(Constant | None, root.buffers[slot].data)
        if data and data.nbytes:
            moved.append((buffer, "offset", data))
            buffer.data, buffer.offset, buffer.size = None, 1, data.nbytes
    for op in (op for graph in root.subgraphs for op in graph.operators):
        data = cast(Constant | None, op.custom_options)
        if data and data.nbytes > _INLINE_OPTIONS:
            moved.append((op, "large_custom_options_offset", data))
            op.large_custom_options_size = data.nbytes
            op.custom_options, op.large_custom_options_offset = None, 1
    return moved
