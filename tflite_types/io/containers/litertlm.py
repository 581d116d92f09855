""".litertlm files: a preamble, a flatbuffer header, and the sections that it lists."""

from __future__ import annotations

import struct
from itertools import chain
from typing import IO

from tflite_types.errors import ModelError, RewriteError
from tflite_types.format._generated import litertlm as fb
from tflite_types.format.reader import decode
from tflite_types.format.source import Source
from tflite_types.format.table import Table
from tflite_types.io.containers.base import Container, Item, check_item_count

MAGIC = b"LITERTLM"
SECTION_ALIGNMENT = 16 << 10

_PREAMBLE = struct.Struct("<8sI12sQ")
"""The magic, the major version, the rest of the version, and where the header ends."""

_OFFSET = struct.Struct("<Q")
_SCALARS = [t for f in fb.KeyValuePair.FIELDS for t in f.tables if t is not fb.StringValue]
"""Early versions store these as structs and later ones as tables. Nothing here needs them, so they
are not read, and a header is written by changing its offsets where they lie."""


class LiteRtLm(Container):
    SUFFIX = ".litertlm"

    def __init__(self, source: Source) -> None:
        self.source = source
        preamble = source.part("the .litertlm header", 0, _PREAMBLE.size)
        _, major, _, end = _PREAMBLE.unpack(preamble.read(0, preamble.size).data)
        if major != 1:
            raise ModelError(f"it is a .litertlm file of version {major}; only version 1 is known")
        header = source.part("the .litertlm header", preamble.size, end - preamble.size)
        self._root, self._unknown, *_ = decode(header.map(), fb.LiteRTLMMetaData, _SCALARS)
        self._header_end = end
        self._sections = (self._root.section_metadata or fb.SectionMetadata()).objects
        check_item_count(len(self._sections))
        self._end = max([end, *(section.end_offset for section in self._sections)])
        self.items = [
            Item(_model_type(section) or f"section_{index}", self.content(index).size)
            for index, section in enumerate(self._sections)
        ]
        if sum(item.size for item in self.items) > source.size:
            raise ModelError("the file is corrupt: its sections overlap")

    def content(self, index: int) -> Source:
        begin, end = self._sections[index].begin_offset, self._sections[index].end_offset
        return self.source.part(f"section {index}", begin, end - begin)

    def write(self, file: IO[bytes], index: int, content: Source) -> None:
        if self._unknown:
            raise RewriteError(
                f"{self.source.name}: its header uses a newer schema ({', '.join(self._unknown)}), "
                "and writing it would drop that. Write the model to a .tflite file instead."
            )
        header = bytearray(self.source.read(0, self._header_end).data)
        places = _offset_places(header)
        file.write(header)
        for i in sorted(range(len(places)), key=lambda i: self._sections[i].begin_offset):
            file.write(bytes(-file.tell() % SECTION_ALIGNMENT))
            _OFFSET.pack_into(header, places[i][0], file.tell())
            file.writelines((content if i == index else self.content(i)).chunks())
            _OFFSET.pack_into(header, places[i][1], file.tell())
        file.writelines(self.source.part("", self._end, self.source.size - self._end).chunks())
        end = file.tell()
        file.seek(0)
        file.write(header)
        file.seek(end)


def _offset_places(header: bytearray) -> list[tuple[int, int]]:
    """Where a header that has been verified keeps each section's beginning and end."""
    from flatbuffers.table import Table as View

    def place(table: int, kind: type[Table], name: str) -> int:
        slot = next(field.slot for field in kind.FIELDS if field.name == name)
        return table + int(View(header, table).Offset(4 + 2 * slot))

    follow = View(header, 0).Indirect
    listing = follow(place(follow(_PREAMBLE.size), fb.LiteRTLMMetaData, "section_metadata"))
    vector = follow(place(listing, fb.SectionMetadata, "objects"))
    (count,) = struct.unpack_from("<I", header, vector)
    sections = [follow(vector + 4 + 4 * i) for i in range(count)]
    places = [
        (place(at, fb.SectionObject, "begin_offset"), place(at, fb.SectionObject, "end_offset"))
        for at in sections
    ]
    # A field that is absent has the place of its table.
    if len({*sections, *chain(*places)}) < 3 * count:
        raise RewriteError(
            "the .litertlm header has no room for each section's own offsets. "
            "Write the model to a .tflite file instead."
        )
    return places


def _model_type(section: fb.SectionObject) -> str | None:
    for item in section.items:
        if item.key == "model_type" and isinstance(item.value, fb.StringValue):
            return item.value.value
    return None
