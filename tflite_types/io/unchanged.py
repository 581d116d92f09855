"""Telling whether a loaded model still is what its file holds, whatever was assigned to it."""

from __future__ import annotations

from typing import Any

from tflite_types.format import writer
from tflite_types.format._generated import tflite as fb
from tflite_types.format.source import Source
from tflite_types.graph.constant import Stored
from tflite_types.graph.model import Model
from tflite_types.io.from_tables import read_model
from tflite_types.io.to_tables import to_tables


def original_bytes(model: Model) -> Source | None:
    """The very bytes that a model was loaded from, unless it has become another model since."""
    if not (model.source and model.storage_faults) or model.own_edits:
        return None
    with read_model(model.source) as fresh:
        return model.source if _content(model) == _content(fresh) else None


def _content(model: Model) -> tuple[bytes, list[Any]]:
    """The structure as it would be written, and where each buffer's data comes from."""
    encoded = writer.encode(to_tables(model), fb.IDENTIFIER)
    places = [
        (blob.source, blob.offset, blob.nbytes) if isinstance(blob, Stored) else blob
        for _, blob in encoded.blobs
    ]
    return encoded.head, places
