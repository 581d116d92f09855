"""The first description of a model's inputs and outputs, worked out from its graph."""

from __future__ import annotations

from tflite_types.format._generated import metadata as md
from tflite_types.graph.model import Model
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.metadata import labels
from tflite_types.metadata.labels import BOXES, COUNT, DETECTIONS, detection_role, source_of
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.activation import L2_NORMALIZATION, LOGISTIC, SOFTMAX

_SECOND_AXIS, _PIXELS = md.ValueRange(2, 2), md.ValueRange(1, 2)
_TOP_FIRST = 1, 0, 3, 2
"""Where the detection operator has a box's left, top, right and bottom."""


def complete(model: Model, root: md.ModelMetadata) -> md.SubGraphMetadata:
    """The main subgraph's table, now with one for each of its inputs and outputs."""
    root.subgraph_metadata = root.subgraph_metadata or [md.SubGraphMetadata()]
    table, graph = root.subgraph_metadata[0], model.subgraphs[0]
    if not table.input_tensor_metadata:
        table.input_tensor_metadata = [md.TensorMetadata(tensor.name) for tensor in graph.inputs]
    if not table.output_tensor_metadata:
        table.output_tensor_metadata = [_output(graph, tensor) for tensor in graph.outputs]
        if {each.name for each in table.output_tensor_metadata} == set(DETECTIONS):
            table.output_tensor_groups = [md.TensorGroup("detection_result", [*DETECTIONS[:3]])]
    return table


def is_mask(output: Tensor) -> bool:
    return output.is_real and len(output.shape) == 4 and min(output.shape[1:3]) > 1


def _output(graph: Subgraph, tensor: Tensor) -> md.TensorMetadata:
    features = md.FeatureProperties()
    if (role := detection_role(graph, tensor)) == BOXES:
        boxes = md.BoundingBoxProperties(_TOP_FIRST, md.BoundingBoxType.BOUNDARIES)
        return md.TensorMetadata(role, content=md.Content(boxes, _SECOND_AXIS))
    if role:
        return md.TensorMetadata(
            role, content=md.Content(features, None if role == COUNT else _SECOND_AXIS)
        )
    if is_mask(tensor):
        masks = md.ImageProperties(md.ColorSpaceType.GRAYSCALE)
        return md.TensorMetadata(tensor.name, content=md.Content(masks, _PIXELS))
    return md.TensorMetadata(tensor.name, content=md.Content(features))


def task_of(model: Model, labelled: bool) -> str | None:
    """What a model is for, as far as its outputs tell."""
    graph = model.subgraphs[0]
    if any(labels.detection_role(graph, tensor) for tensor in graph.outputs):
        return "a detector"
    if all(map(is_mask, graph.outputs)):
        return "a segmenter"
    if any(len(tensor.shape) > 2 and max(tensor.shape[1:-1]) > 1 for tensor in graph.outputs):
        return None
    last = {op_def(op) for op, _ in (source_of(graph, t) for t in graph.outputs) if op}
    if labelled or last & {SOFTMAX, LOGISTIC}:
        return "a classifier"
    return "an embedder" if L2_NORMALIZATION in last else "an embedder or a classifier"
