"""Streaming named arrays to .npz and .safetensors files."""

from __future__ import annotations

import json
import math
import struct
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any, NamedTuple

import numpy as np

from tflite_types import progress
from tflite_types.dtypes.values import Values

RESERVED_KEY = "__metadata__"
"""What safetensors does not take as the name of an array."""


class NamedArray(NamedTuple):
    key: str
    dtype: np.dtype[Any]
    """One of NumPy's own types, to which the values convert exactly."""
    shape: tuple[int, ...]
    values: Callable[[], Values]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def chunks(self) -> Iterable[bytes]:
        return self.values().scan(lambda chunk, _: np.asarray(chunk, self.dtype).tobytes())


def write_npz(file: IO[bytes], arrays: Sequence[NamedArray]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for array in _reported(arrays):
            header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
            member = zipfile.ZipInfo(f"{array.key}.npy")
            with archive.open(member, "w", force_zip64=True) as stream:
                np.lib.format.write_array_header_1_0(stream, header)
                stream.writelines(array.chunks())


def write_safetensors(file: IO[bytes], arrays: Sequence[NamedArray]) -> None:
    # The format allows no gaps, so the widest elements go first to keep all aligned.
    arrays = sorted(arrays, key=lambda array: -_as_numbers(array)[0].itemsize)
    header, end = {}, 0
    for array in arrays:
        dtype, shape = _as_numbers(array)
        header[array.key] = {
            "dtype": "BOOL" if dtype.kind == "b" else f"{dtype.kind.upper()}{8 * dtype.itemsize}",
            "shape": shape,
            "data_offsets": (end, end := end + array.nbytes),
        }
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    file.write(struct.pack("<Q", len(text)) + text)
    for array in _reported(arrays):
        file.writelines(array.chunks())


def _as_numbers(array: NamedArray) -> tuple[np.dtype[Any], tuple[int, ...]]:
    """The same bytes as real numbers: strings and complex numbers get a further axis."""
    dtype = array.dtype
    part = {"S": np.dtype("u1"), "c": np.empty(0, dtype).real.dtype}.get(dtype.kind)
    if part is None:
        return dtype, array.shape
    return part, (*array.shape, dtype.itemsize // part.itemsize)


def _reported(arrays: Sequence[NamedArray]) -> Iterator[NamedArray]:
    done, total = 0, sum(array.nbytes for array in arrays)
    for array in arrays:
        yield array
        done += array.nbytes
        progress.report("Writing", done, total)


WRITERS = {".npz": write_npz, ".safetensors": write_safetensors}
