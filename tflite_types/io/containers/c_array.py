"""Writing a model as a C array, in a file that is both valid C and valid C++."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import IO, Literal, NamedTuple

import numpy as np

from tflite_types.format.source import Source
from tflite_types.format.writer import ALIGNMENT

HEADER_SUFFIXES = (".h", ".hpp")
SUFFIXES = (*HEADER_SUFFIXES, ".c", ".cc", ".cpp")

HEADER_OPENING = b"/* The declarations of a TensorFlow Lite model, written by tflite-types. */"

_BYTES_PER_LINE = 12

# Without the declarations, C++ would keep the constants private to the file.
_OPENING = """\
/* A TensorFlow Lite model, written by tflite-types. To use it from another file, declare: */
extern const unsigned char {name}[];
extern const unsigned int {length};
{weak}
#if defined(__GNUC__)
__attribute__((aligned({alignment})))
#elif defined(__cplusplus)
alignas({alignment})
#else
_Alignas({alignment})
#endif
const unsigned char {name}[] = {{"""
_WEAK = """
#if defined(__GNUC__)
extern const unsigned char {name}[] __attribute__((weak));
extern const unsigned int {length} __attribute__((weak));
#endif
"""
_HEADER = """
#ifndef {guard}
#define {guard}

{declarations}
#endif
"""
_DECLARATIONS = """\
extern const unsigned char {name}[];
extern const unsigned int {length};
"""
_C_LINKAGE = """\
#ifdef __cplusplus
extern "C" {{
#endif
{}#ifdef __cplusplus
}}
#endif
"""
_ARENA = """
/* With a tensor arena of so many bytes, AllocateTensors succeeds for {target}.
   arena_used_bytes() gives less than that takes. */
#define {prefix}_ARENA_SIZE {arena}
"""
_VARIABLES = """
/* The count for MicroResourceVariables::Create. */
#define {prefix}_RESOURCE_VARIABLES {variables}
"""


class Header(NamedTuple):
    """What a header states beside the declarations."""

    target: str
    arena: int | None
    variables: int


class Symbols(NamedTuple):
    """What an array and the constant with its length are called."""

    name: str
    length: str

    @classmethod
    def of(cls, name: str, length: str | None = None) -> Symbols:
        return cls(name, length or f"{name}_len")

    @classmethod
    def after(cls, path: PurePath) -> Symbols:
        """The prefix keeps them clear of keywords, macros and library functions."""
        words = re.findall("[A-Za-z0-9]+", path.stem.removeprefix("g_"))
        return cls.of("g_" + ("_".join(words) or "model"))


def language(path: PurePath) -> str | None:
    """Text that suits one file suits another of the same language."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        return None
    return "header" if suffix in HEADER_SUFFIXES else "C" if suffix == ".c" else "C++"


def has_header(path: PurePath) -> bool:
    """Whether it is a file of the kind that a header goes with."""
    return language(path) in ("C", "C++")


def write(file: IO[bytes], content: Source, path: PurePath, symbols: Symbols) -> None:
    """In a header the definitions are weak, so that several files of a program can include it."""
    names, header = symbols._asdict(), language(path) == "header"
    opening = _OPENING.format(**names, alignment=ALIGNMENT, weak=_WEAK.format(**names) * header)
    closing = f"}};\nconst unsigned int {symbols.length} = {content.size};\n"
    if header:
        guard = f"{symbols.name.upper()}_TFLITE_INCLUDED"
        opening, closing = f"#ifndef {guard}\n#define {guard}\n\n{opening}", f"{closing}\n#endif\n"
    file.write(opening.encode())
    file.writelines(elements(content, 1, "hex"))
    file.write(closing.encode())


def header_for(path: PurePath, symbols: Symbols, header: Header) -> bytes:
    """The declarations of what `write` defines in the source file at `path`."""
    declarations = _DECLARATIONS.format(**symbols._asdict())
    if language(path) == "C":
        declarations = _C_LINKAGE.format(declarations)
    sizes = _ARENA * bool(header.arena) + _VARIABLES * bool(header.variables)
    declarations += sizes.format(prefix=symbols.name.upper(), **header._asdict())
    guard = f"{symbols.name.upper()}_TFLITE_DECLARED"
    return HEADER_OPENING + _HEADER.format(guard=guard, declarations=declarations).encode()


def elements(
    content: Source, width: int, spelling: Literal["hex", "signed", "character"]
) -> Iterator[bytes]:
    """The text between a list's braces. Zeros fill up the last word."""
    form = {"hex": b" 0x%%0%dx," % (2 * width), "signed": b" %d,", "character": b" '\\x%02x',"}
    dtype = f"<{'i' if spelling == 'signed' else 'u'}{width}"
    yield b"\n"
    yield from _lines(content, np.dtype(dtype), form[spelling], b" %s\n")


def literals(content: Source) -> Iterator[bytes]:
    """Adjacent string literals, from the first quote to the last."""
    lines = _lines(content, np.dtype("u1"), b"\\x%02x", b'\n  "%s"')
    yield next(lines).lstrip()
    yield from lines


def _lines(
    content: Source, dtype: np.dtype[np.integer], form: bytes, frame: bytes
) -> Iterator[bytes]:
    per_line = _BYTES_PER_LINE // dtype.itemsize
    full_line = frame % (form * per_line)
    for chunk in content.chunks(_BYTES_PER_LINE << 15):
        values = np.frombuffer(chunk + bytes(-len(chunk) % dtype.itemsize), dtype)
        lines, rest = divmod(len(values), per_line)
        yield (full_line * lines + (frame % (form * rest) if rest else b"")) % tuple(
            values.tolist()
        )
