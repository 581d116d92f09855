"""The types that MediaPipe Tasks and the Task Library take, for a model with their metadata."""

from __future__ import annotations

from tflite_types.dtypes.table import TensorType, label
from tflite_types.format._generated import metadata as md
from tflite_types.graph.tensor import Tensor
from tflite_types.metadata.description import properties

_T = TensorType


def _objection(what: str, tensor: Tensor, who: str, taken: tuple[TensorType, ...]) -> str | None:
    if tensor.type in taken:
        return None
    types = " or ".join(map(label, taken))
    return (
        f"The metadata calls {tensor.name!r} {what}, and {who} only as {types}, "
        f"not {label(tensor.type)}."
    )


def objection_to_input(table: md.TensorMetadata, tensor: Tensor) -> str | None:
    if properties(table, md.ImageProperties):
        who = "MediaPipe Tasks and the Task Library take images"
        return _objection("an image", tensor, who, (_T.UINT8, _T.FLOAT32))
    if properties(table, md.AudioProperties):
        return _objection("audio", tensor, "MediaPipe Tasks takes that", (_T.FLOAT32, _T.FLOAT16))
    return None


def objection_to_output(graph: md.SubGraphMetadata, tensor: Tensor) -> str | None:
    outputs = graph.output_tensor_metadata
    labelled = any(
        file.type == md.AssociatedFileType.TENSOR_AXIS_LABELS
        for table in outputs
        for file in table.associated_files
    )
    if labelled and not any(properties(table, md.BoundingBoxProperties) for table in outputs):
        who = "MediaPipe Tasks takes those"
        return _objection("a classifier's scores", tensor, who, (_T.UINT8, _T.FLOAT32))
    who = "those of MediaPipe Tasks that are no classifiers, such as FaceDetector, may take it"
    return _objection("an output", tensor, who, (_T.FLOAT32,))
