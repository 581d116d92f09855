"""Custom operators, and the builtins that belong to no family."""

from __future__ import annotations

import contextlib

from tflite_types.format._generated import tflite as fb
from tflite_types.graph.constant import Constant
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import OpDef
from tflite_types.ops.shape_rules.node import Node, stated
from tflite_types.ops.shape_rules.sizes import Shape, declared_shape, unknown


def _spectrum_shape(node: Node) -> Shape:
    height, width = node.per_axis(1, 2)
    return *node.shape_from(0, 2)[:-2], height, width // 2 + 1


def _projection_shape(node: Node) -> Shape:
    hashes, bits = node.shape(0, rank=2)
    return (hashes * bits if node.option("type") == fb.LSHProjectionType.DENSE else hashes,)


def _custom_shapes(node: Node) -> list[Shape | None]:
    """Those in the file, except after an SSD, for which converters often store none."""
    if picks_detections(op := node.op):
        with contextlib.suppress(ValueError):
            count = custom_integer(op, "max_detections")
            count *= custom_integer(op, "max_classes_per_detection")
            return [(1, count, 4), (1, count), (1, count), (1,)]
    return list(map(declared_shape, op.outputs))


CUSTOM = OpDef(
    "CUSTOM", "input*", "output*", pure=False, fixed_types=True, in_place=True, shape=_custom_shapes
)
NON_MAX_SUPPRESSION_V4 = OpDef(
    "NON_MAX_SUPPRESSION_V4",
    "boxes scores max_output_size:index iou_threshold:other score_threshold:other",
    "selected_indices:index valid_outputs:index",
    fb.NonMaxSuppressionV4Options,
    shape=lambda node: [(node.size(2),), ()],
)
NON_MAX_SUPPRESSION_V5 = OpDef(
    "NON_MAX_SUPPRESSION_V5",
    "boxes scores max_output_size:index iou_threshold:other score_threshold:other "
    "soft_nms_sigma:other",
    "selected_indices:index selected_scores valid_outputs:index",
    fb.NonMaxSuppressionV5Options,
    shape=lambda node: [(node.size(2),), (node.size(2),), ()],
)
RFFT2D = OpDef(
    "RFFT2D", "input fft_length:index", "output", fb.Rfft2dOptions, shape=_spectrum_shape
)
LSH_PROJECTION = OpDef(
    "LSH_PROJECTION",
    "hash:other input weight:other?",
    "output:index",
    fb.LSHProjectionOptions,
    shape=_projection_shape,
)
SKIP_GRAM = OpDef("SKIP_GRAM", "input", "output", fb.SkipGramOptions, shape=lambda node: unknown(1))
CONCAT_EMBEDDINGS = OpDef(
    "CONCAT_EMBEDDINGS", options=fb.ConcatEmbeddingsOptions, pure=False, shape=stated
)
DELEGATE = OpDef("DELEGATE", pure=False)
PLACEHOLDER_FOR_GREATER_OP_CODES = OpDef("PLACEHOLDER_FOR_GREATER_OP_CODES", pure=False)


def has_file_offsets(custom_name: str, custom_options: Constant) -> bool:
    """Whether an NPU's operator points into the file. If its options are unreadable, assume so."""
    if custom_name != "DISPATCH_OP" or not custom_options.nbytes:
        return False
    from flatbuffers import flexbuffers

    with contextlib.suppress(Exception):  # The flexbuffer reader verifies nothing.
        options = flexbuffers.GetRoot(custom_options.tobytes()).AsMap
        return bool(options["bytecode_offset"].AsInt)
    return True


def custom_integer(op: Operator, name: str) -> int:
    """One of a custom operator's options. Raises ValueError if it cannot be read."""
    from flatbuffers import flexbuffers

    data = op.custom_options.tobytes() if op.custom_options else b""
    try:
        return int(flexbuffers.GetRoot(data).AsMap[name].AsInt)
    except Exception as error:  # The flexbuffer reader verifies nothing.
        raise ValueError(name) from error


def is_flex(op: Operator) -> bool:
    """Whether it is a TensorFlow operator, which needs the Flex delegate."""
    return op.is_custom and op.name.startswith("Flex")


def holds_arena_addresses(op: Operator) -> bool:
    """Whether it is Vela's code for an Ethos-U, which has its operands' offsets built in."""
    return op.is_custom and op.name == "ethos-u"


def picks_detections(op: Operator) -> bool:
    """Whether it is the last operator of an SSD, which gives boxes, classes, scores and a count."""
    named = op.is_custom and op.name == "TFLite_Detection_PostProcess"
    return named and len(op.outputs) == 4 and len(op.operands()) > 5


def holds_whole_numbers(graph: Subgraph, tensor: Tensor) -> bool:
    """Whether it is an SSD's classes or count. They are floats that programs truncate."""
    op = graph.producer(tensor)
    return op is not None and picks_detections(op) and tensor in op.outputs[1::2]
