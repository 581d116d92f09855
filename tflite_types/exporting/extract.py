"""Taking things out of a model: its weights, its associated files, or the model itself."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from tflite_types.advice import Step, option, spell
from tflite_types.errors import UsageError, suggest
from tflite_types.exporting.save import header_of
from tflite_types.graph.model import Model, as_model
from tflite_types.io.atomic import replacing
from tflite_types.io.containers.base import MODEL_SUFFIXES
from tflite_types.io.extraction.array_files import WRITERS
from tflite_types.io.extraction.constants import NamedConstants
from tflite_types.io.extraction.folder import write_files
from tflite_types.io.layout import FileLayout
from tflite_types.io.save import Destination, header_beside, input_of, write_model
from tflite_types.io.unchanged import original_bytes


@dataclass
class Extraction:
    """What `extract` wrote."""

    kind: str
    """weights, model or files."""
    written: str
    size: int
    tensors: list[dict[str, Any]] = field(default_factory=list, repr=False)
    """For each, its `key` in the file, those of its `scale` and `zero_point`, and its origin."""
    files: list[dict[str, Any]] = field(default_factory=list, repr=False)
    """For each, its `name` in the model, its `file` in the folder and its `size`."""
    skipped: list[str] = field(default_factory=list)
    """Why each constant that was left out could not be read."""


def extract(
    model: Model,
    path: str | os.PathLike[str],
    *,
    dequantize: bool = False,
    header: bool = False,
    weights: bool = True,
) -> Extraction:
    """Write the weights (.npz, .safetensors), the model (.tflite, .cc, .json) or its files.

    Weights are as stored, with scales and zero points beside them, or with `dequantize` the real
    values. Raises UsageError if the model has nothing of the kind. `header` is as for `save`.
    Without `weights`, JSON is only for reading.
    """
    model = as_model(model)
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"cannot extract to {type(path).__name__}: give a path")
    out = os.fspath(path)
    is_folder = os.path.isdir(out) or out.endswith(("/", os.sep))
    suffix = "" if is_folder else Path(out).suffix.lower()
    if header:
        header_beside(Path(out))
    if not weights:
        _require_json(model, out, suffix)
    if suffix in WRITERS:
        return _weights(model, out, suffix, dequantize)
    if suffix not in MODEL_SUFFIXES and suffix[1:].isalpha():
        raise UsageError(
            f"{out}: cannot extract to {suffix}.{suggest(suffix, [*WRITERS, '.tflite', '.json'])} "
            "Name an .npz, .safetensors, .json or .tflite file, or a folder that ends in /."
        )
    if dequantize:
        raise UsageError(
            f"{option('dequantize')} applies to .npz and .safetensors files. "
            f"For a float model, rewrite it with {Step('Activations', 'float32')}."
        )
    if suffix in MODEL_SUFFIXES:
        if suffix == ".json":
            write = FileLayout.of(model).write
            return Extraction(
                "model", out, write_model(model, write, out, alone=True, weights=weights)
            )
        return Extraction("model", out, write_alone(model, out, header))
    if not (model.archive and model.associated_files):
        raise UsageError(
            f"{model.name}: nothing to extract: it has no associated files. "
            "For its weights, name an .npz or .safetensors file."
        )
    files = write_files(model.archive, Path(out), input_of(model))
    return Extraction("files", out, sum(file["size"] for file in files), files=files)


def _require_json(model: Model, out: str, suffix: str) -> None:
    if suffix != ".json":
        raise UsageError(f"{spell('weights=False', '--no-weights')} goes with a .json file")
    if os.path.exists(out) and os.path.exists(model.name) and os.path.samefile(out, model.name):
        raise UsageError(
            f"{out}: cannot write it: it is the model itself, which would lose its weights"
        )


def _weights(model: Model, out: str, suffix: str, dequantize: bool) -> Extraction:
    weights = NamedConstants(model, dequantize)
    if not weights.arrays:
        why = weights.skipped[0] if weights.skipped else "it has no constant tensors"
        raise UsageError(f"{model.name}: nothing to extract: {why}")
    reading = input_of(model)
    if reading and reading.storage.is_file(out):
        raise UsageError(f"{out}: cannot write it: it is the model itself")
    with replacing(out) as file:
        WRITERS[suffix](file, weights.arrays)
        size = file.tell()
    return Extraction("weights", out, size, weights.records, skipped=weights.skipped)


def write_alone(model: Model, out: Destination, header: bool = False) -> int:
    """The model without its container: its very bytes, unless it has been edited."""
    source = original_bytes(model)

    def write(file: IO[bytes]) -> None:
        if source is None:
            FileLayout.of(model).write(file)
        else:
            file.writelines(source.chunks())

    return write_model(model, write, out, header_of(model) if header else None, alone=True)
