""".litertlm files: a preamble, a flatbuffer header, and the sections that it lists."""

from __future__ import annotations

import struct
from typing import IO

from tflite_types.errors import ModelError, RewriteError
from tflite_types.format import writer
from tflite_types.format._generated import litertlm as fb
from tflite_types.format.reader import decode
from tflite_types.format.source import Source
from tflite_types.io.containers.base import Item, Writable, check_item_count

MAGIC = b"LITERTLM"
SECTION_ALIGNMENT = 16 << 10

_PREAMBLE = struct.Struct("<8sI12sQ")
"""The magic, the major version, the rest of the version, and where the header ends."""


class LiteRtLm(Writable):
    SUFFIX = ".litertlm"

    def __init__(self, source: Source) -> None:
        self.source = source
        preamble = source.part("the .litertlm header", 0, _PREAMBLE.size)
        _, major, self._version, end = _PREAMBLE.unpack(preamble.read(0, preamble.size).data)
        if major != 1:
            raise ModelError(f"it is a .litertlm file of version {major}; only version 1 is known")
        header = source.part("the .litertlm header", preamble.size, end - preamble.size)
        self._root, self._unknown, *_ = decode(header.map(), fb.LiteRTLMMetaData)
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
        # Any offsets but zero give a header of the final size.
        sections = [section.replace(begin_offset=1, end_offset=1) for section in self._sections]
        root = self._root.replace(section_metadata=fb.SectionMetadata(sections))
        file.write(bytes(_PREAMBLE.size + writer.encode(root, fb.IDENTIFIER).size))
        for i in sorted(range(len(sections)), key=lambda i: self._sections[i].begin_offset):
            file.write(bytes(-file.tell() % SECTION_ALIGNMENT))
            sections[i].begin_offset = file.tell()
            file.writelines((content if i == index else self.content(i)).chunks())
            sections[i].end_offset = file.tell()
        file.writelines(self.source.part("", self._end, self.source.size - self._end).chunks())
        header, end = writer.encode(root, fb.IDENTIFIER).head, file.tell()
        file.seek(0)
        file.write(_PREAMBLE.pack(MAGIC, 1, self._version, _PREAMBLE.size + len(header)) + header)
        file.seek(end)


def _model_type(section: fb.SectionObject) -> str | None:
    for item in section.items:
        if item.key == "model_type" and isinstance(item.value, fb.StringValue):
            return item.value.value
    return None
