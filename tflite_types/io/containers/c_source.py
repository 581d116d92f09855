"""C and C++ source as a container: its items are the arrays that hold models.

Nothing is preprocessed. A model goes back in by an edit to the text, which leaves names, types,
linkage and attributes as the project's header expects them.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import PurePath
from typing import IO, NamedTuple

from tflite_types.errors import ModelError
from tflite_types.format._generated.tflite import IDENTIFIER
from tflite_types.format.source import Source, Storage
from tflite_types.format.writer import ALIGNMENT
from tflite_types.io.containers import c_array
from tflite_types.io.containers.base import Container, Item, check_item_count
from tflite_types.io.containers.c_initializers import (
    Initializer,
    decode,
    element_count,
    initializers,
)
from tflite_types.io.containers.c_text import CText

MAX_SOURCE_BYTES = 512 << 20
"""As xxd writes it, a model of about 80 MiB."""

_DECLARATION_BYTES = 400
"""How far before its first element an array's name is looked for."""

_NAME = rb"\b(?P<name>[A-Za-z_]\w*+)"
_DECLARATORS = (
    re.compile(_NAME + rb"\s*+\[(?P<extent>[^][]*+)\]"),
    re.compile(rb"\barray\s*+<[^,<]*+,(?P<extent>[^<>]*+)>\s*+(?:const\b)?\s*+" + _NAME),
    re.compile(_NAME + rb"(?P<extent>)\s*+(?:=|\{\Z)"),
)
"""From the most telling on."""

_NUMBER = rb"(?P<number>0[xX][\da-fA-F]{1,16}|[1-9]\d{0,18})[uUlL]*+"
_CONSTANT = re.compile(_NAME + rb"[\s={(]*+" + _NUMBER + rb"[ \t)}]*+(?:[;,\n]|\Z)")
_IS_LENGTH = re.compile(rb"(?i)(?!.*(?:arena|input|output)).*(?:len|size|bytes)")
_IS_ALIGNED = re.compile(rb"(?i)align\w*+\W*+(?:16|32|64|128)\b")
_ALIGNED = b"\n#if defined(__GNUC__)\n__attribute__((aligned(%d)))\n#endif\n" % ALIGNMENT


class _Array(NamedTuple):
    name: str
    """Empty if nothing declares it."""
    declaration: tuple[int, int]
    extent: tuple[int, int]
    """Where its declaration gives its number of elements; an empty span if it does not."""
    found: Initializer
    elements: int

    @property
    def label(self) -> str:
        return self.name or "model"

    @property
    def lengths(self) -> list[int]:
        """What may rightly be given as its length: in bytes less any padding, or in elements."""
        size = self.elements * self.found.width
        return [*range(size, size - self.found.width, -1), self.elements + self.found.is_string]


class _Constant(NamedTuple):
    name: str
    value: int
    span: tuple[int, int]


_Edit = tuple[int, int, Iterable[bytes]]
"""A span of the text, and what takes its place."""


class CSource(Container):
    def __init__(self, source: Source) -> None:
        if source.size > MAX_SOURCE_BYTES:
            raise ModelError(
                f"this is text, and over the limit of {MAX_SOURCE_BYTES >> 20} MiB for C source. "
                "Use the .tflite file that it was made from."
            )
        self.source, self._c = source, CText(source)
        self._arrays: list[_Array] = []
        for found in initializers(self._c):
            self._arrays.append(self._declared(found))
            check_item_count(len(self._arrays))
        self._arrays.sort(key=lambda array: array.found.start)
        self.items = [Item(a.label, a.elements * a.found.width) for a in self._arrays]

    def _declared(self, found: Initializer) -> _Array:
        start = max(found.start - _DECLARATION_BYTES, 0)
        before = re.split(rb"[;}]", self._c.code[start : found.start])[-1]
        before = re.sub(rb"#.*+|\[\[[^][]*+\]\]", lambda match: b" " * len(match[0]), before)
        start = found.start - len(before)
        name, extent = "", (start, start)
        if matches := next(filter(None, (list(p.finditer(before)) for p in _DECLARATORS)), None):
            first, last = matches[-1].span("extent")
            name, extent = matches[-1]["name"].decode(), (start + first, start + last)
        array = _Array(name, (start, found.start), extent, found, 0)
        if not found.is_whole:
            where = f"{array.label} on line {self._c.line(found.start)}"
            if found.is_string:
                raise ModelError(
                    f"the string {where} breaks off on line {self._c.line(found.stop)}: the file "
                    "is truncated, or something other than literals is among its parts"
                )
            raise ModelError(
                f"the file is truncated: the array {where} has no closing brace. "
                "Download or copy it again."
            )
        return array._replace(elements=element_count(self._c, found))

    def head(self, index: int) -> bytes:
        return bytes(4) + IDENTIFIER

    def content(self, index: int) -> Source:
        array = self._arrays[index]
        data = decode(self._c, array.found, array.label)
        for length in self._lengths(array):
            if 0 < len(data) - length.value < array.found.width and not any(data[length.value :]):
                data = data[: length.value]  # The last word was filled up.
                break
        return Source(Storage(data, self.source.storage), array.label)

    def warnings(self, index: int) -> list[str]:
        """A length that disagrees is usually left from an older model, and runtimes ignore it."""
        array, size = self._arrays[index], self.items[index].size
        stated = {length.value for length in self._lengths(array)}
        if extent := re.fullmatch(_NUMBER, self._extent(array)):
            stated.add(int(extent["number"], 0))
        wrong = sorted(stated.difference(array.lengths))
        return [
            f"the array has {size:,} bytes, but its length is given as {n:,}" for n in wrong[:1]
        ]

    @property
    def holds_more(self) -> bool:
        code, first = self._c.code, self._arrays[0].found
        before, after = code[: first.start].rstrip(b"{ \n"), code[first.stop :]
        others = any(re.search(rb"[=\])]\s*+\{", part) for part in (before, after))
        return others or len(self._arrays) > 1

    def symbols(self, index: int) -> c_array.Symbols | None:
        """What the source calls an array and its length. None if nothing declares the array."""
        array = self._arrays[index]
        variables = [c.name for c in self._lengths(array) if not c.name.isupper()]
        return c_array.Symbols.of(array.name, *variables[:1]) if array.name else None

    def length_is_elsewhere(self, index: int) -> bool:
        return not self._lengths(self._arrays[index]) and b"sizeof" not in self._c.code

    def suits(self, index: int, target: PurePath, in_place: bool) -> bool:
        language = c_array.language(PurePath(self.source.name))
        alike = in_place or (language is not None and language == c_array.language(target))
        return alike and bool(self._arrays[index].name)

    def write(self, file: IO[bytes], index: int, content: Source) -> None:
        """Write the source with another model in one array, and that array's lengths to suit."""
        text, position = self._c.text, 0
        file.write(self._c.mark)
        for start, stop, pieces in sorted(self._edits(self._arrays[index], content), key=_start):
            file.write(text[position:start].replace(b"\n", self._c.newline))
            file.writelines(piece.replace(b"\n", self._c.newline) for piece in pieces)
            position = stop
        file.write(text[position:].replace(b"\n", self._c.newline))

    def _edits(self, array: _Array, content: Source) -> Iterator[_Edit]:
        found, lengths = array.found, self._lengths(array)
        elements = -(-content.size // found.width) + found.is_string
        extent = self._extent(array)
        for length in lengths:
            is_extent = length.name.encode() == extent
            counts_elements = is_extent or length.value == array.lengths[-1]
            yield *length.span, [b"%d" % (elements if counts_elements else content.size)]
        if extent and all(length.name.encode() != extent for length in lengths):
            yield *array.extent, [b"%d" % elements]
        declaration = self._c.code[slice(*array.declaration)]
        equals = self._c.code.rfind(b"=", array.extent[1], found.start)
        is_array = bool(extent) or b"[" in declaration  # Not a pointer, nor a vector.
        if equals >= 0 and is_array and not _IS_ALIGNED.search(declaration):
            yield equals, equals, [_ALIGNED]
        yield found.start, found.stop, self._initializer(array, content)

    def _initializer(self, array: _Array, content: Source) -> Iterator[bytes]:
        """C++ refuses an element that its type cannot hold, so they are spelled for that type."""
        found, code = array.found, self._c.code
        if found.is_string:
            return c_array.literals(content)
        words = set(re.findall(rb"\w++", code[slice(*array.declaration)]))
        is_signed = b"unsigned" not in words and not words.isdisjoint(_SIGNED_TYPES)
        if is_signed or code.find(b"-", found.start, found.stop) >= 0:
            return c_array.elements(content, found.width, "signed")
        is_char = b"char" in words and b"unsigned" not in words and found.width == 1
        return c_array.elements(content, found.width, "character" if is_char else "hex")

    def _extent(self, array: _Array) -> bytes:
        return self._c.code[slice(*array.extent)].strip()

    def _lengths(self, array: _Array) -> list[_Constant]:
        """The constants that give its length: by their names, or by their values if it is alone."""
        named = re.compile(rf"(?i){array.name}_?(?:len|length|size)")
        return [
            constant
            for constant in self._constants
            if named.fullmatch(constant.name)
            or (len(self._arrays) == 1 and constant.value in array.lengths)
        ]

    @cached_property
    def _constants(self) -> list[_Constant]:
        """The numbers outside the models that have a name such as a length has."""
        edges = [0, *(edge for a in self._arrays for edge in a.found[:2]), len(self._c.code)]
        return [
            _Constant(match["name"].decode(), int(match["number"], 0), match.span("number"))
            for start, stop in zip(edges[::2], edges[1::2], strict=True)
            for match in _CONSTANT.finditer(self._c.code, start, stop)
            if _IS_LENGTH.match(match["name"])
        ]


_SIGNED_TYPES = {b"signed", b"short", b"int", b"long", b"int8_t", b"int16_t", b"int32_t"}


def _start(edit: _Edit) -> int:
    return edit[0]
