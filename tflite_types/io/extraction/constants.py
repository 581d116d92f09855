"""A model's constants as named arrays of the types that NumPy has."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from tflite_types.dtypes.table import TensorType, row
from tflite_types.dtypes.values import Values
from tflite_types.errors import Error, ModelError
from tflite_types.format.table import to_bytes
from tflite_types.graph.model import Model
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.io.extraction.array_files import RESERVED_KEY, NamedArray
from tflite_types.io.names import Names
from tflite_types.ops.patterns.decoding import Decoding, decodings

MAX_KEY_LENGTH = 1000
MAX_STRING_BYTES = 1 << 30
"""For the strings of one tensor, once all are padded to the longest."""

_FLOAT32 = np.dtype(np.float32)


class NamedConstants:
    """The arrays to write, a record of each tensor behind them, and why others are left out."""

    def __init__(self, model: Model, dequantize: bool) -> None:
        self.arrays: list[NamedArray] = []
        self.records: list[dict[str, Any]] = []
        self.skipped: list[str] = []
        found = [
            (_key(decoding.stored.name) or f"tensor_{number}_{index}", number, index, decoding)
            for number, graph in enumerate(model.subgraphs)
            for index, decoding in _constants(graph)
        ]
        # NumPy takes "x.npy" for another spelling of "x".
        names = Names((key for key, *_ in found), lambda key: re.sub(r"(\.npy)+\Z", "", key))
        names.claim(RESERVED_KEY)
        # Tensors choose first, so that none loses its name to another's scales.
        keys = [names.claim(key) for key, *_ in found]
        for key, (_, number, index, decoding) in zip(keys, found, strict=True):
            tensor = decoding.stored
            try:
                main = _real(decoding) if dequantize and _is_narrow(tensor) else _stored(tensor)
                parameters = [] if dequantize else list(_parameters(tensor))
            except Error as error:
                self.skipped.append(str(error))
                continue
            record = {"key": key, "name": tensor.name, "subgraph": number, "index": index}
            record |= {"type": tensor.type.name, "shape": list(tensor.shape)}
            self.arrays.append(main._replace(key=key))
            for array in parameters:
                self.arrays.append(array._replace(key=names.claim(f"{key}.{array.key}")))
                record[array.key] = self.arrays[-1].key
            self.records.append(record)


def _constants(graph: Subgraph) -> Iterator[tuple[int, Decoding]]:
    """Each constant and its index, less those that are only another's block parameters."""
    parameters = {part for t in graph.tensors if t.blocks and t.constant for part in t.blocks.parts}
    parameters -= {tensor for op in graph.operators for tensor in op.inputs}
    rescaled = {found.stored: found for found in decodings(graph).values() if found.factors}
    for index, tensor in enumerate(graph.tensors):
        if (tensor.constant or tensor.external_buffer) and tensor not in parameters:
            yield index, rescaled.get(tensor) or Decoding(tensor)


def _key(name: str) -> str:
    """The name, with %XX for the bytes that a zip or JSON would not give back."""
    return "".join(
        c if c.isprintable() and c != "\\" else "".join(f"%{byte:02X}" for byte in to_bytes(c))
        for c in name[:MAX_KEY_LENGTH]
    )


def _is_narrow(tensor: Tensor) -> bool:
    entry = row(tensor.type)
    return tensor.quantized or (entry.kind == "float" and (entry.bits or 0) < 32)


def _checked(
    dtype: np.dtype[Any], shape: tuple[int, ...], read: Callable[[], Values]
) -> NamedArray:
    read()  # Raises now, before a header has promised the array.
    return NamedArray("", dtype, shape, read)


def _real(decoding: Decoding) -> NamedArray:
    return _checked(_FLOAT32, decoding.stored.shape, decoding.real_values)


def _stored(tensor: Tensor) -> NamedArray:
    values, entry = tensor.values(), row(tensor.type)
    if tensor.type == TensorType.STRING:
        width = max([1, *map(len, values.all())])
        if width * values.size > MAX_STRING_BYTES:
            raise ModelError(
                f"tensor {tensor.name!r}: padded to one length, its strings are over the limit of "
                f"{MAX_STRING_BYTES >> 20} MiB"
            )
        dtype = np.dtype(f"S{width}")
    elif entry.is_integer:
        dtype = np.dtype(f"{entry.kind}{max(entry.bits or 0, 8)}")
    else:
        dtype = entry.dtype if entry.dtype.isbuiltin == 1 else _FLOAT32
    return NamedArray("", dtype, tensor.shape, tensor.values)


def _parameters(tensor: Tensor) -> Iterator[NamedArray]:
    """Scales and zero points, with one element along each axis for each block or channel."""
    if not tensor.quantized:
        return
    if blocks := tensor.blocks:
        tensor.affine()  # Verifies that the blocks tile the tensor.
        extents = blocks.extents(tensor.shape)
        shape = tuple(n // extent for n, extent in zip(tensor.shape, extents, strict=True))
        for key, part in (("scale", blocks.scales), ("zero_point", blocks.zero_points)):
            if part:
                yield _stored(part)._replace(key=key, shape=shape)
    elif quantization := tensor.quantization:
        count, rank = len(quantization.scale), len(tensor.shape)
        shape = (count,) if count > 1 else ()
        if count > 1 and 0 <= quantization.axis < rank:
            shape = tuple(count if axis == quantization.axis else 1 for axis in range(rank))
        for key, array in (
            ("scale", quantization.scale),
            ("zero_point", quantization.zero_points()),
        ):
            yield NamedArray(key, array.dtype, shape, partial(Values.of, array))
