"""Reshaping, joining, splitting and repeating."""

from __future__ import annotations

from tflite_types.format._generated import tflite as fb
from tflite_types.ops.definition import (
    ALL_QUANTIZED,
    OpDef,
)
from tflite_types.ops.operand_type import QI8, QI16

RESHAPE = OpDef(
    "RESHAPE",
    "input shape:index?",
    "output",
    fb.ReshapeOptions,
    same_scale=ALL_QUANTIZED,
    in_place=True,
)
SQUEEZE = OpDef("SQUEEZE", "input", "output", fb.SqueezeOptions, same_scale=ALL_QUANTIZED)
EXPAND_DIMS = OpDef(
    "EXPAND_DIMS", "input dim:index", "output", fb.ExpandDimsOptions, same_scale=ALL_QUANTIZED
)
TRANSPOSE = OpDef(
    "TRANSPOSE", "input perm:index", "output", fb.TransposeOptions, same_scale=ALL_QUANTIZED
)
REVERSE_V2 = OpDef(
    "REVERSE_V2", "input axis:index", "output", fb.ReverseV2Options, keeps_range=True
)
CONCATENATION = OpDef(
    "CONCATENATION", "values*", "output", fb.ConcatenationOptions, same_scale=(QI8, QI16)
)
PACK = OpDef("PACK", "values*", "output", fb.PackOptions, same_scale=ALL_QUANTIZED)
UNPACK = OpDef("UNPACK", "input", "outputs*", fb.UnpackOptions, same_scale=ALL_QUANTIZED)
SPLIT = OpDef(
    "SPLIT", "split_dim:index value", "outputs*", fb.SplitOptions, same_scale=ALL_QUANTIZED
)
SPLIT_V = OpDef(
    "SPLIT_V",
    "value size_splits:index split_dim:index",
    "outputs*",
    fb.SplitVOptions,
    same_scale=ALL_QUANTIZED,
)
TILE = OpDef("TILE", "input multiples:index", "output", fb.TileOptions, same_scale=ALL_QUANTIZED)
BROADCAST_TO = OpDef(
    "BROADCAST_TO", "input shape:index", "output", fb.BroadcastToOptions, same_scale=ALL_QUANTIZED
)
PAD = OpDef("PAD", "input padding:index", "output", fb.PadOptions, same_scale=ALL_QUANTIZED)
PADV2 = OpDef(
    "PADV2",
    "input padding:index constant_values",
    "output",
    fb.PadV2Options,
    same_scale=ALL_QUANTIZED,
)
MIRROR_PAD = OpDef(
    "MIRROR_PAD", "input pad:index", "output", fb.MirrorPadOptions, same_scale=ALL_QUANTIZED
)
DILATE = OpDef("DILATE", "input dilations:index padding_value", "output", fb.DilateOptions)
