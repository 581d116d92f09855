"""Writing a model as a C array, in a file that is both valid C and valid C++."""

from __future__ import annotations

import re
from pathlib import PurePath
from typing import IO

import numpy as np

from tflite_types.format.source import Source
from tflite_types.format.writer import ALIGNMENT

HEADER_SUFFIXES = (".h", ".hpp")
SUFFIXES = (*HEADER_SUFFIXES, ".c", ".cc", ".cpp")

_PER_LINE = 12

# Without the declarations, C++ would keep the constants private to the file.
_OPENING = """\
/* A TensorFlow Lite model, written by tflite-types. To use it from another file, declare: */
extern const unsigned char {name}[];
extern const unsigned int {name}_len;
{weak}
#if defined(__GNUC__)
__attribute__((aligned({alignment})))
#elif defined(__cplusplus)
alignas({alignment})
#else
_Alignas({alignment})
#endif
const unsigned char {name}[] = {{
"""
_WEAK = """
#if defined(__GNUC__)
extern const unsigned char {name}[] __attribute__((weak));
extern const unsigned int {name}_len __attribute__((weak));
#endif
"""


def identifier(path: PurePath) -> str:
    """The array's name. The prefix keeps it clear of keywords, macros and library functions."""
    return "g_" + ("_".join(re.findall("[A-Za-z0-9]+", path.stem.removeprefix("g_"))) or "model")


def write(file: IO[bytes], content: Source, path: PurePath) -> None:
    """In a header the definitions are weak, so that several files of a program can include it."""
    name, header = identifier(path), path.suffix.lower() in HEADER_SUFFIXES
    opening = _OPENING.format(name=name, alignment=ALIGNMENT, weak=_WEAK.format(name=name) * header)
    closing = f"}};\nconst unsigned int {name}_len = {content.size};\n"
    if header:
        guard = f"{name.upper()}_TFLITE_INCLUDED"
        opening, closing = f"#ifndef {guard}\n#define {guard}\n\n{opening}", f"{closing}\n#endif\n"
    file.write(opening.encode())
    spellings = np.array([b" 0x%02x," % byte for byte in range(256)])
    for chunk in content.chunks(_PER_LINE << 15):
        text = spellings[np.frombuffer(chunk, np.uint8)]
        lines, rest = np.split(text, [len(text) - len(text) % _PER_LINE])
        for block in (lines.reshape(-1, _PER_LINE), rest.reshape(1, -1)):
            if block.size:
                framed = np.pad(block.view(np.uint8), ((0, 0), (1, 1)), constant_values=(32, 10))
                file.write(framed.data)
    file.write(closing.encode())
