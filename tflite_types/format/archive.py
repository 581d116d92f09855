"""Zip archives: bundles of models, and the one appended to a model, which holds its labels."""

from __future__ import annotations

import io
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any

from tflite_types.errors import ModelError
from tflite_types.format.source import CHUNK_BYTES, Source, Storage

MAX_EXPANSION = 200
"""Members may unpack to this multiple of the archive's size, plus 64 MiB."""

MAX_DIRECTORY_BYTES = 4 << 20
"""The list of an archive's entries, which takes about 100 bytes for each."""

_UNIX = 3
"""The system that a new member names, so that the bytes are the same on each."""

_LOCAL_HEADER = struct.Struct("<4s22xHH")
"""The signature, and the lengths of the name and of the extra field that follow."""

_ZIP_FAULTS = (
    *(zipfile.BadZipFile, zlib.error, struct.error, EOFError),
    *(NotImplementedError, RuntimeError, ValueError, OverflowError, OSError),
)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except _ZIP_FAULTS as fault:
        raise ModelError(
            f"its zip archive is truncated, corrupt or encrypted ({fault}). "
            "Download or copy the file again."
        ) from fault


def is_zip(source: Source) -> bool:
    with _reading():
        return zipfile.is_zipfile(source.open())


def check_expansion(packed: int, unpacked: int) -> None:
    if unpacked > MAX_EXPANSION * packed + (64 << 20):
        raise ModelError(
            f"its zip archive is over the limit on expansion ({MAX_EXPANSION} times its size)"
        )


class _BoundedReads(io.BufferedReader):
    """zipfile reads the whole list of entries in one call, and then spends seconds on a million."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > MAX_DIRECTORY_BYTES:
            raise ModelError(
                "its zip archive has too many entries: their list is over the limit of "
                f"{MAX_DIRECTORY_BYTES >> 20} MiB"
            )
        return super().read(size)


class Archive:
    """A zip that ends a source. Members are read when asked for."""

    def __init__(self, source: Source) -> None:
        with _reading():
            self._zip = zipfile.ZipFile(source.open(_BoundedReads))
        self._source, self.comment = source, self._zip.comment
        self.members = self._zip.infolist()
        self._owners = dict.fromkeys(self.members, self._zip)
        self.start = min([m.header_offset for m in self.members], default=self._zip.start_dir)
        self.size = source.size - self.start
        with _reading():
            if not 0 <= self.start <= source.size:
                raise zipfile.BadZipFile("its entries lie outside the file")
        check_expansion(self.size, sum(m.file_size for m in self.members))

    @classmethod
    def of(cls, files: Mapping[str, bytes]) -> Archive:
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as target:
            for name, data in files.items():
                member = zipfile.ZipInfo(name)
                member.create_system, member.external_attr = _UNIX, 0o644 << 16
                target.writestr(member, data)
        return from_bytes(packed.getvalue())

    def tobytes(self) -> bytes:
        self.append_to(packed := io.BytesIO())
        return packed.getvalue()

    def __reduce__(self) -> tuple[Any, ...]:
        return from_bytes, (self.tobytes(),)

    def _with_members(self, members: list[zipfile.ZipInfo]) -> Archive:
        twin = object.__new__(Archive)
        vars(twin).update(vars(self), members=members)
        return twin

    def without(self, name: str) -> Archive:
        return self._with_members([m for m in self.members if m.filename != name])

    @property
    def names(self) -> list[str]:
        return [m.filename for m in self.members if not m.filename.endswith("/")]

    def including(self, other: Archive | None) -> Archive:
        """This archive, and the members of another that have other names."""
        if other is None:
            return self
        merged = self._with_members(
            self.members + [m for m in other.members if m.filename not in self.names]
        )
        merged._owners = self._owners | other._owners
        return merged

    def chunks(self, member: zipfile.ZipInfo | str, size: int = CHUNK_BYTES) -> Iterator[bytes]:
        if isinstance(member, str):
            member = [m for m in self.members if m.filename == member][-1]
        # zipfile unpacks other methods without a bound, whatever size the member declares.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ModelError(
                f"its zip archive has {member.filename!r} compressed with a method other than "
                "deflate. Pack it again without compression, as the runtimes need it."
            )
        with _reading(), self._owners[member].open(member) as stream:
            while chunk := stream.read(size):
                yield chunk

    def raw(self, member: zipfile.ZipInfo) -> Source:
        """A member's bytes as they lie in the file, compressed or not."""
        header = self._source.part(member.filename, member.header_offset, _LOCAL_HEADER.size)
        with _reading():
            signature, *lengths = _LOCAL_HEADER.unpack(header.read(0, header.size).data)
            if signature != b"PK\3\4":
                raise zipfile.BadZipFile(f"{member.filename!r} has no header")
        offset = member.header_offset + header.size + sum(lengths)
        return self._source.part(member.filename, offset, member.compress_size)

    def append_to(self, file: IO[bytes]) -> None:
        """Write the archive at the file's position, uncompressed, as the runtimes need it.

        Offsets count from the start of the file, which is what `unzip` expects.
        """
        with zipfile.ZipFile(file, "w") as target:
            target.comment = self.comment
            for member in self.members:
                twin = zipfile.ZipInfo(member.filename, member.date_time)
                for name in ("comment", "create_system", "external_attr", "file_size"):
                    setattr(twin, name, getattr(member, name))
                with target.open(twin, "w") as stream:
                    stream.writelines(self.chunks(member))


def from_bytes(data: bytes) -> Archive:
    return Archive(Source(Storage(data), "<zip>"))
