"""MediaPipe .task bundles: zip files of models, further bundles and other assets."""

from __future__ import annotations

import math
import struct
import zipfile
from typing import IO

from tflite_types.errors import ModelError, RewriteError
from tflite_types.format.archive import Archive
from tflite_types.format.source import Source, Storage
from tflite_types.format.writer import ALIGNMENT
from tflite_types.io.containers.base import HEAD_BYTES, Container, Item

_PAGE = 4096
_ENCRYPTED, _SIZES_FOLLOW, _UTF8_NAME = 0x1, 0x8, 0x800
_ZIP64_RECORD, _PADDING_RECORD = 0x0001, 0xD935
_ZIP64_FROM = 2_000_000_000
"""A little below the size at which zipfile itself turns to the wide header."""


class Bundle(Container):
    SUFFIX = ".task"

    def __init__(self, source: Source) -> None:
        self.source, self._archive = source, Archive(source)
        self._members = self._archive.members
        # Cut short, a bundle ends with the directory of a zip inside it, and reads as that one.
        lead = source.read(0, min(self._archive.start, HEAD_BYTES)).tobytes()
        if lead.lstrip(b"\0").startswith(b"PK\3\4"):
            raise ModelError("its zip archive is truncated. Download or copy the file again.")
        if sum(member.compress_size for member in self._members) > source.size:
            raise ModelError("its zip archive is corrupt: its members overlap")
        self.items = [Item(m.filename, m.file_size, not _is_plain(m)) for m in self._members]

    def content(self, index: int) -> Source:
        member = self._members[index]
        if _is_plain(member):
            return self._archive.raw(member)
        storage = Storage.spool(self._archive.chunks(member), self.source.storage)
        return Source(storage, member.filename)

    def head(self, index: int) -> bytes:
        member = self._members[index]
        if _is_plain(member):
            return super().head(index)
        return next(self._archive.chunks(member, HEAD_BYTES), b"")

    def write(self, file: IO[bytes], index: int, content: Source) -> None:
        """MediaPipe uses members where they lie, so all are written aligned and uncompressed."""
        file.writelines(self.source.part("", 0, self._archive.start).chunks())
        twins = {member: _Twin(member) for member in self._members}
        with zipfile.ZipFile(file, "w") as target:
            for member in sorted(self._members, key=lambda member: member.header_offset):
                twin, raw = twins[member], self._archive.raw(member)
                replaced = member is self._members[index]
                twin.file_size = twin.compress_size = content.size if replaced else member.file_size
                wide = twin.file_size > _ZIP64_FROM
                twin.header_offset, extra = file.tell(), twin.extra
                # Keep a wider alignment that a member had.
                twin.align(max(math.gcd(raw.start - self.source.start, _PAGE), ALIGNMENT), wide)
                if replaced or not _is_plain(member):
                    with target.open(twin, "w", force_zip64=wide) as stream:
                        stream.writelines(
                            content.chunks() if replaced else self._archive.chunks(member)
                        )
                else:
                    file.write(twin.FileHeader(wide))
                    file.writelines(raw.chunks())
                twin.extra, twin.external_attr = extra, member.external_attr
                target.start_dir = file.tell()
            target.filelist, target.comment = list(twins.values()), self._archive.comment


def _is_plain(member: zipfile.ZipInfo) -> bool:
    return member.compress_type == zipfile.ZIP_STORED and not member.flag_bits & _ENCRYPTED


class _Twin(zipfile.ZipInfo):
    """A member's description, to be written at another offset with its sizes in its header."""

    def __init__(self, member: zipfile.ZipInfo) -> None:
        super().__init__(member.filename, member.date_time)
        for name in (
            *("comment", "create_system", "create_version", "extract_version"),
            *("internal_attr", "external_attr", "CRC"),
        ):
            setattr(self, name, getattr(member, name))
        self.flag_bits = member.flag_bits & ~_SIZES_FOLLOW
        self.extra = _without_layout(member.extra)
        self._utf8 = member.flag_bits & _UTF8_NAME
        self._name = member.orig_filename.encode("utf-8" if self._utf8 else "cp437")

    def _encodeFilenameFlags(self) -> tuple[bytes, int]:
        """zipfile would change the bytes of a name that is neither ASCII nor marked as UTF-8."""
        return self._name, self.flag_bits | self._utf8

    def align(self, alignment: int, wide: bool) -> None:
        """Pad the extra field, as Android's tools do, so that the data is aligned."""
        if len(self.extra) > 0xFFFF - 2 * _PAGE:
            raise RewriteError(f"the zip header of {self.filename!r} has no room to align it")
        if missing := -(self.header_offset + len(self.FileHeader(wide))) % alignment:
            zeros = (missing - 6) % alignment
            self.extra += struct.pack("<3H", _PADDING_RECORD, 2 + zeros, alignment) + bytes(zeros)


def _without_layout(extra: bytes) -> bytes:
    """The records of an extra field, less those that are true only of the old layout."""
    kept, at = [], 0
    while at + 4 <= len(extra):
        kind, size = struct.unpack_from("<2H", extra, at)
        if kind not in (0, _ZIP64_RECORD, _PADDING_RECORD):
            kept.append(extra[at : at + 4 + size])
        at += 4 + size
    return b"".join(kept)
