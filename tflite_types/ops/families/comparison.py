"""Comparisons, logic, and choosing by a condition."""

from __future__ import annotations

from tflite_types.format._generated import tflite as fb
from tflite_types.ops.definition import (
    ALL_QUANTIZED,
    OpDef,
)

SCALE_LIMIT = 1.0
RESOLUTION = 1 / 256
"""Quantized comparisons rescale to this step in real terms, and overflow above that scale."""

EQUAL = OpDef("EQUAL", "x y", "output:other", fb.EqualOptions, compares=True)
NOT_EQUAL = OpDef("NOT_EQUAL", "lhs rhs", "output:other", fb.NotEqualOptions, compares=True)
GREATER = OpDef("GREATER", "lhs rhs", "output:other", fb.GreaterOptions, compares=True)
GREATER_EQUAL = OpDef(
    "GREATER_EQUAL", "lhs rhs", "output:other", fb.GreaterEqualOptions, compares=True
)
LESS = OpDef("LESS", "lhs rhs", "output:other", fb.LessOptions, compares=True)
LESS_EQUAL = OpDef("LESS_EQUAL", "lhs rhs", "output:other", fb.LessEqualOptions, compares=True)
LOGICAL_AND = OpDef("LOGICAL_AND", "lhs rhs", "output", fb.LogicalAndOptions)
LOGICAL_OR = OpDef("LOGICAL_OR", "lhs rhs", "output", fb.LogicalOrOptions)
LOGICAL_NOT = OpDef("LOGICAL_NOT", "lhs", "output", fb.LogicalNotOptions)
SELECT = OpDef(
    "SELECT", "condition:other x y", "output", fb.SelectOptions, same_scale=ALL_QUANTIZED
)
SELECT_V2 = OpDef(
    "SELECT_V2", "condition:other x y", "output", fb.SelectV2Options, same_scale=ALL_QUANTIZED
)
WHERE = OpDef("WHERE", "condition", "index:index", fb.WhereOptions)
BUCKETIZE = OpDef("BUCKETIZE", "input", "output:index", fb.BucketizeOptions)
