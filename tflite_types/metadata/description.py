"""TFLITE_METADATA: the flatbuffer that tells applications how to feed a model."""

from __future__ import annotations

import contextlib
from typing import TypeVar

from tflite_types.errors import ModelError
from tflite_types.format import reader, writer
from tflite_types.format._generated import metadata as md
from tflite_types.format._generated.metadata import IDENTIFIER, ModelMetadata
from tflite_types.graph.constant import InMemory
from tflite_types.graph.model import Model
from tflite_types.graph.tensor import Tensor

ENTRY = "TFLITE_METADATA"

_Root = TypeVar("_Root", bound=ModelMetadata)
_Properties = TypeVar("_Properties")


def read_description(model: Model) -> reader.Decoded[ModelMetadata] | None:
    """The decoded metadata, or None if there is none. Raises ModelError if it is corrupt."""
    data = model.entry(ENTRY)
    return None if data is None else decode_description(data, ModelMetadata)


def decode_description(data: bytes, root: type[_Root]) -> reader.Decoded[_Root]:
    if data[4:8] != IDENTIFIER:
        raise ModelError(f"{ENTRY} is not a metadata flatbuffer")
    return reader.decode(memoryview(data), root)


def described_tensors(model: Model) -> dict[Tensor, md.TensorMetadata]:
    """What the metadata says of the main inputs and outputs. Corrupt metadata says nothing."""
    with contextlib.suppress(ModelError):
        if (described := read_description(model)) and described.root.subgraph_metadata:
            graph = described.root.subgraph_metadata[0]
            outputs = dict(zip(model.outputs, graph.output_tensor_metadata, strict=False))
            return outputs | dict(zip(model.inputs, graph.input_tensor_metadata, strict=False))
    return {}


def properties(table: md.TensorMetadata | None, kind: type[_Properties]) -> _Properties | None:
    """Those of a tensor's content, if it is of this kind."""
    found = table.content.content_properties if table and table.content else None
    return found if isinstance(found, kind) else None


def normalization(table: md.TensorMetadata) -> md.NormalizationOptions | None:
    """The first that can be computed."""
    for unit in (unit.options for unit in table.process_units):
        if isinstance(unit, md.NormalizationOptions) and unit.mean and unit.std:
            if min(unit.std) > 0 and len({len(unit.mean), len(unit.std)} - {1}) < 2:
                return unit
    return None


def encode_description(description: ModelMetadata) -> bytes:
    return bytes(writer.encode(description, IDENTIFIER).head)


def write_description(model: Model, description: ModelMetadata) -> None:
    model.set_entry(ENTRY, InMemory(encode_description(description)))
