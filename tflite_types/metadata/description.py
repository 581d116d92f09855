"""TFLITE_METADATA: the flatbuffer that tells applications how to feed a model."""

from __future__ import annotations

from typing import TypeVar

from tflite_types.errors import ModelError
from tflite_types.format import reader, writer
from tflite_types.format._generated.metadata import IDENTIFIER, ModelMetadata
from tflite_types.graph.constant import InMemory
from tflite_types.graph.model import Model

ENTRY = "TFLITE_METADATA"

_Root = TypeVar("_Root", bound=ModelMetadata)


def read_description(model: Model) -> reader.Decoded[ModelMetadata] | None:
    """The decoded metadata, or None if there is none. Raises ModelError if it is corrupt."""
    data = model.entry(ENTRY)
    return None if data is None else decode_description(data, ModelMetadata)


def decode_description(data: bytes, root: type[_Root]) -> reader.Decoded[_Root]:
    if data[4:8] != IDENTIFIER:
        raise ModelError(f"{ENTRY} is not a metadata flatbuffer")
    return reader.decode(memoryview(data), root)


def write_description(model: Model, description: ModelMetadata) -> None:
    model.set_entry(ENTRY, InMemory(writer.encode(description, IDENTIFIER).head))
