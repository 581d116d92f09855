"""The builtins that belong to no family."""

from __future__ import annotations

from tflite_types.format._generated import tflite as fb
from tflite_types.ops.definition import OpDef
from tflite_types.ops.shape_rules.node import Node, stated
from tflite_types.ops.shape_rules.sizes import Shape, unknown


def _spectrum_shape(node: Node) -> Shape:
    height, width = node.per_axis(1, 2)
    return *node.shape_from(0, 2)[:-2], height, width // 2 + 1


def _projection_shape(node: Node) -> Shape:
    hashes, bits = node.shape(0, rank=2)
    return (hashes * bits if node.option("type") == fb.LSHProjectionType.DENSE else hashes,)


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
