"""Convolutions."""

from __future__ import annotations

import numpy as np

from tflite_types.format._generated import tflite as fb
from tflite_types.format.table import Array
from tflite_types.ops.definition import (
    OpDef,
)
from tflite_types.ops.families.dense import dense_bias_shift, least_product_scale


def _depthwise_bias_shift(error: Array, means: Array) -> Array:
    shift: Array = error.sum((0, 1, 2)) * np.repeat(means, error.shape[3] // len(means))
    return shift


CONV_2D = OpDef(
    "CONV_2D",
    "input filter:weight bias:bias?",
    "output",
    fb.Conv2DOptions,
    per_axis_dim=0,
    needs_bias=True,
    fuses_activation=True,
    least_output_scale=least_product_scale,
    bias_shift=dense_bias_shift,
)
DEPTHWISE_CONV_2D = OpDef(
    "DEPTHWISE_CONV_2D",
    "input filter:weight bias:bias?",
    "output",
    fb.DepthwiseConv2DOptions,
    per_axis_dim=3,
    needs_bias=True,
    fuses_activation=True,
    least_output_scale=least_product_scale,
    bias_shift=_depthwise_bias_shift,
)
TRANSPOSE_CONV = OpDef(
    "TRANSPOSE_CONV",
    "output_shape:index weights:weight input bias:bias?",
    "output",
    fb.TransposeConvOptions,
    per_axis_dim=0,
)
CONV_3D = OpDef("CONV_3D", "input filter:weight bias:bias?", "output", fb.Conv3DOptions)
CONV_3D_TRANSPOSE = OpDef(
    "CONV_3D_TRANSPOSE",
    "output_shape:index filter:weight input bias:bias?",
    "output",
    fb.Conv3DOptions,
)
