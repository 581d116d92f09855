"""Operators that make a tensor from a shape, or a shape from a tensor."""

from __future__ import annotations

from tflite_types.format._generated import tflite as fb
from tflite_types.ops.definition import (
    ALL_QUANTIZED,
    OpDef,
)

SHAPE = OpDef("SHAPE", "input", "output:index", fb.ShapeOptions, type_option=("out_type", 0))
RANK = OpDef("RANK", "input", "output:index", fb.RankOptions)
BROADCAST_ARGS = OpDef("BROADCAST_ARGS", "s0:index s1:index", "r0:index")
FILL = OpDef("FILL", "dims:index input", "result", fb.FillOptions, same_scale=ALL_QUANTIZED)
ZEROS_LIKE = OpDef("ZEROS_LIKE", "input", "output", fb.ZerosLikeOptions)
RANGE = OpDef("RANGE", "start limit delta", "result", fb.RangeOptions)
ONE_HOT = OpDef(
    "ONE_HOT", "indices:index depth:index on_value off_value", "output", fb.OneHotOptions
)
RANDOM_UNIFORM = OpDef("RANDOM_UNIFORM", "shape:index", "out", fb.RandomOptions, pure=False)
RANDOM_STANDARD_NORMAL = OpDef(
    "RANDOM_STANDARD_NORMAL", "shape:index", "out", fb.RandomOptions, pure=False
)
MULTINOMIAL = OpDef(
    "MULTINOMIAL", "logits num_samples:index", "out:index", fb.RandomOptions, pure=False
)
