"""What MediaPipe Tasks, ML Kit and Android Studio refuse in a model's TFLITE_METADATA."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tflite_types.advice import spell
from tflite_types.dtypes.table import TensorType
from tflite_types.errors import ModelError
from tflite_types.format._generated import metadata as md
from tflite_types.graph.model import Model
from tflite_types.graph.tensor import Tensor, named
from tflite_types.metadata import labels
from tflite_types.metadata.description import ENTRY, normalization, properties, read_description


class Objection(NamedTuple):
    place: Tensor | None
    message: str


def _annotating(argument: str, flags: str) -> str:
    return spell(f"Annotate({argument})", f"`annotate {flags}`")


def objections(model: Model) -> Iterator[Objection]:
    try:
        decoded = read_description(model)
        if decoded:
            yield from _of_files(model, decoded.root)
            for graph in decoded.root.subgraph_metadata[:1]:
                yield from _of_tensors(model, graph)
    except ModelError as error:
        yield Objection(None, f"{ENTRY} or its files cannot be read: {error}")


def _of_files(model: Model, root: md.ModelMetadata) -> Iterator[Objection]:
    for name in dict.fromkeys(file.name for file in labels.named_files(root)):
        if name not in model.associated_files:
            remedy = _annotating("files=[FILE]", "--file FILE")
            yield Objection(
                None, f"the metadata names the file {name!r}, which is missing. {remedy} adds it"
            )


def _of_tensors(model: Model, graph: md.SubGraphMetadata) -> Iterator[Objection]:
    for side, tensors, tables in (
        ("inputs", model.inputs, graph.input_tensor_metadata),
        ("outputs", model.outputs, graph.output_tensor_metadata),
    ):
        if tables and len(tables) != len(tensors):
            yield Objection(None, f"the metadata describes {len(tables)} {side}, of {len(tensors)}")
            return
    for tensor, table in zip(model.inputs, graph.input_tensor_metadata, strict=False):
        if lacks_normalization(tensor, table):
            remedy = _annotating("pixels=(MIN, MAX)", "--pixels MIN:MAX")
            yield Objection(
                tensor, f"the float image {named(tensor)} has no normalization. {remedy} adds it"
            )
    for tensor, table in zip(model.outputs, graph.output_tensor_metadata, strict=False):
        for file in table.associated_files:
            yield from _of_labels(model, tensor, file)


def lacks_normalization(tensor: Tensor, table: md.TensorMetadata | None) -> bool:
    if not (table and properties(table, md.ImageProperties)):
        return False
    return tensor.type == TensorType.FLOAT32 and not normalization(table)


def _of_labels(model: Model, tensor: Tensor, file: md.AssociatedFile) -> Iterator[Objection]:
    """Class numbers may leave some labels unused."""
    graph = model.subgraphs[0]
    wanted = labels.BY_VALUE if labels.detection_role(graph, tensor) else labels.BY_AXIS
    if file.type != wanted or file.name not in model.associated_files:
        return
    count, classes = (
        len(labels.labels_in(model.read_file(file.name))),
        labels.class_count(graph, tensor),
    )
    if classes and (count < classes or (count > classes and wanted == labels.BY_AXIS)):
        remedy = _annotating("labels=FILE", "--labels FILE")
        yield Objection(
            tensor,
            f"{file.name!r} has {count:,} labels, but {named(tensor)} has {classes:,} classes. "
            f"{remedy} replaces it",
        )
