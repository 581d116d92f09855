""".litertlm files: a preamble, a flatbuffer header, and the sections that it lists."""

from __future__ import annotations

import hashlib
import struct
import uuid
from collections.abc import Mapping, Sequence
from enum import IntEnum
from itertools import chain
from typing import IO

from tflite_types.errors import ModelError, RewriteError
from tflite_types.format._generated import litertlm as fb
from tflite_types.format._generated import tflite
from tflite_types.format.reader import decode
from tflite_types.format.source import Source
from tflite_types.format.table import Table
from tflite_types.io.containers.base import Container, Item, check_item_count

MAGIC = b"LITERTLM"
SECTION_ALIGNMENT = 16 << 10

_PREAMBLE = struct.Struct("<8sI12sQ")
"""The magic, the major version, the rest of the version, and where the header ends."""

_OFFSET, _WORD = struct.Struct("<Q"), struct.Struct("<I")
_SCALARS = [t for f in fb.KeyValuePair.FIELDS for t in f.tables if t is not fb.StringValue]
"""Early versions store these as structs and later ones as tables. Nothing here needs them, so they
are not read, and a header is written by changing its offsets where they lie."""


class SectionType(IntEnum):
    """Those that we read. The others are only carried along."""

    SENTENCEPIECE = 4
    LLM_METADATA = 5
    ZLIB_TOKENIZER_JSON = 6
    WEIGHTS = 7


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
        self.items = list(map(self._item, range(len(self._sections))))
        if sum(item.size for item in self.items) > source.size:
            raise ModelError("the file is corrupt: its sections overlap")

    def _item(self, index: int) -> Item:
        pairs = self._sections[index].items
        backends = _text(pairs, "backend_constraint").lower().replace(",", " ").split()
        name = _text(pairs, "model_type") or f"section_{index}"
        return Item(name, self.content(index).size, backends=tuple(backends))

    def content(self, index: int) -> Source:
        begin, end = self._sections[index].begin_offset, self._sections[index].end_offset
        return self.source.part(f"section {index}", begin, end - begin)

    def section(self, type_: SectionType) -> Source | None:
        found = (i for i, section in enumerate(self._sections) if section.data_type == type_)
        return next(map(self.content, found), None)

    def weights(self, index: int) -> Source | None:
        return next(map(self.content, self._weights_sections(index)), None)

    def _weights_sections(self, index: int) -> list[int]:
        """A model's weights have its name."""
        return [
            i
            for i, section in enumerate(self._sections)
            if section.data_type == SectionType.WEIGHTS
            if self.items[i].name == self.items[index].name
        ]

    def write(self, file: IO[bytes], index: int, content: Source) -> None:
        self.write_all(file, {index: content})

    def write_all(self, file: IO[bytes], contents: Mapping[int, Source]) -> None:
        """As `write`, for several models. Each holds its weights, so their sections are dropped."""
        if self._unknown:
            raise RewriteError(
                f"{self.source.name}: its header uses a newer schema ({', '.join(self._unknown)}), "
                "and writing it would drop that. Write the model to a .tflite file instead."
            )
        header = _Header(self.source.read(0, self._header_end).data)
        places = header.offset_places()
        dropped = {i for index in contents for i in self._absorbed_weights(index)}
        kept = [i for i in range(len(places)) if i not in dropped]
        file.write(header)
        for i in sorted(kept, key=lambda i: self._sections[i].begin_offset):
            file.write(bytes(-file.tell() % SECTION_ALIGNMENT))
            _OFFSET.pack_into(header, places[i][0], file.tell())
            file.writelines((contents.get(i) or self.content(i)).chunks())
            _OFFSET.pack_into(header, places[i][1], file.tell())
        file.writelines(self.source.part("", self._end, self.source.size - self._end).chunks())
        header.keep_sections(kept)
        self._renew_uuid(header, contents)
        end = file.tell()
        file.seek(0)
        file.write(header)
        file.seek(end)

    def _absorbed_weights(self, index: int) -> list[int]:
        """The section that `load` has read a model's external buffers from, if it had any."""
        sections = self._weights_sections(index)[:1]
        refers = sections and decode(self.content(index).map(), tflite.Model).root.external_buffers
        return sections if refers else []

    def _renew_uuid(self, header: _Header, contents: Mapping[int, Source]) -> None:
        """Programs cache what they make of a file by it. The same change gives the same one."""
        changed = [
            digest
            for index, content in sorted(contents.items())
            if (digest := _digest(content)) != _digest(self.content(index))
        ]
        entries = (self._root.system_metadata or fb.SystemMetadata()).entries
        for position, entry in enumerate(entries if changed else ()):
            if old := _text([entry], "uuid"):
                new = uuid.uuid5(uuid.NAMESPACE_OID, ascii([old, *changed]))
                header.overwrite_entry(position, str(new).encode())


def _digest(content: Source) -> str:
    digest = hashlib.sha256()
    for chunk in content.chunks():
        digest.update(chunk)
    return digest.hexdigest()


def _text(pairs: Sequence[fb.KeyValuePair], key: str) -> str:
    values = (pair.value for pair in pairs if pair.key == key)
    return next((value.value for value in values if isinstance(value, fb.StringValue)), "")


class _Header(bytearray):
    """The bytes of a header that has been verified, for changes that move nothing."""

    def _place(self, table: int, kind: type[Table], name: str) -> int:
        """Where a field lies. One that is absent has the place of its table."""
        from flatbuffers.table import Table as View

        slot = next(field.slot for field in kind.FIELDS if field.name == name)
        return table + int(View(self, table).Offset(4 + 2 * slot))

    def _follow(self, at: int) -> int:
        return at + int(_WORD.unpack_from(self, at)[0])

    def _child(self, table: int, kind: type[Table], name: str) -> int:
        return self._follow(self._place(table, kind, name))

    def _top(self, name: str) -> int:
        return self._child(self._follow(_PREAMBLE.size), fb.LiteRTLMMetaData, name)

    def _tables(self, vector: int) -> list[int]:
        (count,) = _WORD.unpack_from(self, vector)
        return [self._follow(vector + 4 + 4 * i) for i in range(count)]

    def _section_list(self) -> int:
        return self._child(self._top("section_metadata"), fb.SectionMetadata, "objects")

    def offset_places(self) -> list[list[int]]:
        """Where it keeps each section's beginning and end."""
        sections = self._tables(self._section_list())
        places = [
            [self._place(at, fb.SectionObject, name) for name in ("begin_offset", "end_offset")]
            for at in sections
        ]
        if len({*sections, *chain(*places)}) < 3 * len(sections):
            raise RewriteError(
                "the .litertlm header has no room for each section's own offsets. "
                "Write the model to a .tflite file instead."
            )
        return places

    def keep_sections(self, indices: Sequence[int]) -> None:
        vector = self._section_list()
        sections = self._tables(vector)
        _WORD.pack_into(self, vector, len(indices))
        for position, index in enumerate(indices):
            at = vector + 4 + 4 * position
            _WORD.pack_into(self, at, sections[index] - at)

    def overwrite_entry(self, position: int, text: bytes) -> None:
        """Change the start of a string in the system metadata. It keeps its length."""
        entries = self._child(self._top("system_metadata"), fb.SystemMetadata, "entries")
        value = self._child(self._tables(entries)[position], fb.KeyValuePair, "value")
        string = self._child(value, fb.StringValue, "value")
        text = text[: _WORD.unpack_from(self, string)[0]]
        self[string + 4 : string + 4 + len(text)] = text
