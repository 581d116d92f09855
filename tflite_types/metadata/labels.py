"""Label files: which the metadata names, and how many labels an output takes."""

from __future__ import annotations

from collections.abc import Iterator

from tflite_types.format._generated import metadata as md
from tflite_types.format.table import Kind, Table
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.custom_options import custom_options
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.custom import DETECTION_POSTPROCESS
from tflite_types.ops.patterns.decoding import is_conversion

BY_AXIS, BY_VALUE = (
    md.AssociatedFileType.TENSOR_AXIS_LABELS,
    md.AssociatedFileType.TENSOR_VALUE_LABELS,
)

DETECTIONS = BOXES, CLASSES, SCORES, COUNT = "location", "category", "score", "number of detections"
"""The outputs of the detection operator, by the names that MediaPipe knows them by."""


def named_files(table: Table) -> Iterator[md.AssociatedFile]:
    """Those that any part of the metadata names."""
    if isinstance(table, md.AssociatedFile):
        yield table
    for field in table.FIELDS:
        value = getattr(table, field.name)
        for inner in value if field.kind is Kind.TABLES else [value]:
            if isinstance(inner, Table):
                yield from named_files(inner)


def labels_in(data: bytes) -> list[str]:
    """One for each line, as the hosts read them: a blank line is a label too, unless it is last."""
    lines = data.decode("utf-8-sig", "replace").split("\n")
    return [line.removesuffix("\r") for line in (lines if lines[-1] else lines[:-1])]


def source_of(graph: Subgraph, output: Tensor) -> tuple[Operator | None, Tensor]:
    """The operator that computes an output, and its own result, before conversions and reshapes."""
    seen = set()
    while (op := graph.producer(output)) and (is_conversion(op) or op_def(op).reshapes):
        if op in seen or not (source := op.input(0)):
            break
        seen.add(op)
        output = source
    return op, output


def detection_role(graph: Subgraph, output: Tensor) -> str | None:
    """One of `DETECTIONS`, if the detection operator writes it."""
    op, result = source_of(graph, output)
    if op is None or op_def(op) is not DETECTION_POSTPROCESS:
        return None
    return dict(zip(op.outputs, DETECTIONS, strict=False)).get(result)


def class_count(graph: Subgraph, output: Tensor) -> int | None:
    """How many labels an output takes, if that is known."""
    op, _ = source_of(graph, output)
    if op and (role := detection_role(graph, output)):
        count = (custom_options(op) or {}).get("num_classes") if role == CLASSES else None
        return count if isinstance(count, int) else None
    sizes = output.shape_signature or output.shape
    return sizes[-1] if output.is_real and sizes and sizes[-1] > 0 else None
