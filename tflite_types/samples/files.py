"""Finding the files of sample data, and reading .npy and .npz files a block at a time."""

from __future__ import annotations

import enum
import math
import os
import stat
import tempfile
import tokenize
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import EllipsisType
from typing import Literal, NamedTuple

import numpy as np

from tflite_types.errors import Error, UsageError
from tflite_types.format.source import CHUNK_BYTES
from tflite_types.format.table import Array
from tflite_types.runtime.spool import writing_temporary
from tflite_types.text import counted, some


class Kind(enum.Enum):
    """What a file is called, and how its name ends."""

    IMAGE = "image", ".avif .bmp .gif .heic .heif .jfif .jpeg .jpg .pgm .png .ppm .tif .tiff .webp"
    SOUND = "sound file", ".aif .aiff .flac .mp3 .ogg .opus .wav"
    CSV = "CSV file", ".csv .tsv"
    ARRAYS = "NumPy file", ".npy .npz"
    TEXT = "text file", ".jsonl .txt"

    def __init__(self, noun: str, suffixes: str) -> None:
        self.noun, self.suffixes = noun, suffixes.split()


def _kind(file: Path) -> Kind | None:
    return next((kind for kind in Kind if file.suffix.lower() in kind.suffixes), None)


class Listing(NamedTuple):
    """The files that a path stands for, in the order of their names."""

    path: Path
    kind: Kind
    files: list[Path]
    passed_over: list[Path]

    def class_folder(self, file: Path) -> str | None:
        parts = file.relative_to(self.path).parts
        return parts[0] if len(parts) > 1 else None

    def note(self) -> str | None:
        """What the user should know of the files that are not read."""
        if not self.passed_over:
            return None
        return (
            f"{self.path}: reading {counted(len(self.files), self.kind.noun)}; passed over "
            f"{counted(len(self.passed_over), 'other file')} ({_names(self.passed_over)})"
        )


def _names(files: list[Path]) -> str:
    return some([file.name for file in files])


def list_files(path: Path) -> Listing:
    """A folder gives one kind of file: its own NumPy files, or else the kind it has most of.

    Text counts only where there is nothing else, since notes and labels are text too.
    """
    with reading(path, "a file or a folder"):
        if not stat.S_ISDIR(path.stat().st_mode):
            return Listing(path, _kind(path) or Kind.ARRAYS, [path], [])
        found = list(_walk(path, set()))
    # A link to nowhere stays in, so that it is reported. A pipe would block.
    kinds = {
        file: kind
        for file in found
        if (kind := _kind(file)) and file.name[0] != "." and (file.is_file() or not file.exists())
    }
    at_top: dict[Path, Kind] = {
        f: k for f, k in kinds.items() if k is Kind.ARRAYS and f.parent == path
    }
    kinds = at_top or {f: k for f, k in kinds.items() if k is not Kind.TEXT} or kinds
    if not kinds:
        others = f", only {counted(len(found), 'other file')} ({_names(found)})" if found else ""
        raise UsageError(
            f"{path}: there are no samples: the folder has no .npy, .npz, sound, CSV or text file "
            f"and no image ({Kind.IMAGE.value[1]}){others}"
        )
    most = max(Kind, key=Counter(kinds.values()).__getitem__)
    files = [file for file in kinds if kinds[file] is most]
    return Listing(path, most, files, [file for file in found if kinds.get(file) is not most])


def _walk(folder: Path, above: set[Path]) -> Iterator[Path]:
    """Yield the files below a folder. It follows links, but skips circles and hidden folders."""
    above = above | {folder.resolve()}
    for name in sorted(os.listdir(folder)):
        child = folder / name
        if not child.is_dir():
            yield child
        elif name[0] != "." and child.resolve() not in above:
            yield from _walk(child, above)


@contextmanager
def reading(file: Path, expected: str) -> Iterator[None]:
    """Turn whatever a decoder raises on a damaged file into a UsageError that names the file."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            where = error.filename or file
            raise UsageError(f"{where}: cannot read it: {error.strerror}") from error
        raise UsageError(f"{file}: expected {expected} ({error})") from error


_ARRAYS = "numeric arrays saved by numpy.save or numpy.savez"

_BLOCK_BYTES = 1 << 18
"""Mapping a file costs more than reading a small sample, so several are read at once."""


class ArrayFile:
    """An .npy file that maps itself anew for each block, so that read pages do not pile up."""

    def __init__(self, path: Path) -> None:
        try:
            whole = np.lib.format.open_memmap(path, "r")
        except (SyntaxError, tokenize.TokenError) as error:
            raise ValueError("its header is damaged") from error
        self.shape, self.dtype = whole.shape, whole.dtype
        order: Literal["C", "F"] = "C" if whole.flags.c_contiguous else "F"
        self._map = partial(np.memmap, str(path), self.dtype, "r", whole.offset, self.shape, order)
        self._block_rows = _BLOCK_BYTES * math.prod(self.shape[:1]) // max(whole.nbytes, 1)
        self._first_row, self._block = 0, np.empty(0)

    def __getitem__(self, key: slice | EllipsisType) -> Array:
        """Read the whole array for `...`, or a range of rows for a slice."""
        if not isinstance(key, slice):
            return self._read(key)
        if not self._first_row <= key.start < key.stop <= self._first_row + len(self._block):
            rows = slice(key.start, max(key.stop, key.start + self._block_rows))
            self._first_row, self._block = key.start, self._read(rows)
        return self._block[key.start - self._first_row : key.stop - self._first_row]

    def _read(self, key: slice | EllipsisType) -> Array:
        return np.array(self._map()[key], order="C")


@contextmanager
def open_arrays(file: Path) -> Iterator[ArrayFile | dict[str, ArrayFile]]:
    expected = _ARRAYS if _kind(file) else f"{_ARRAYS}, or an image, a .wav, a .flac or a .csv"
    with reading(file, expected), open(file, "rb") as stream:
        array = None if stream.read(2) == b"PK" else ArrayFile(file)
    if array:
        yield array
        return
    with writing_temporary():
        scratch = tempfile.TemporaryDirectory()
    with scratch as folder:
        yield _unpack(file, Path(folder))


def _unpack(file: Path, folder: Path) -> dict[str, ArrayFile]:
    arrays = {}
    with reading(file, _ARRAYS), zipfile.ZipFile(file) as archive:
        for number, member in enumerate(archive.infolist()):
            _check_packing(file, member)
            copy = folder / f"{number}.npy"
            with archive.open(member) as stream:
                while chunk := stream.read(CHUNK_BYTES):
                    with writing_temporary(copy), open(copy, "ab") as out:
                        out.write(chunk)
            if not copy.exists():
                raise ValueError(f"{member.filename!r} is empty")
            arrays[member.filename.removesuffix(".npy")] = ArrayFile(copy)
    return arrays


def _check_packing(file: Path, member: zipfile.ZipInfo) -> None:
    methods = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA
    if member.flag_bits & 1:
        fault = "is encrypted"
    elif member.compress_type not in methods:
        fault = "is compressed with a method that Python cannot read, such as Deflate64"
    else:
        return
    raise UsageError(
        f"{file}: {member.filename!r} {fault}. Unpack it, and give the .npy file or save the "
        "arrays again with numpy.savez."
    )
