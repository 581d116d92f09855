"""StableHLO operators, of which runtimes have few. Composites and CASE are control flow."""

from __future__ import annotations

from tflite_types.format._generated import tflite as fb
from tflite_types.ops.definition import (
    OpDef,
)

OpDef("STABLEHLO_LOGISTIC", "input", "output")
OpDef("STABLEHLO_ADD", "lhs rhs", "output")
OpDef("STABLEHLO_DIVIDE", "lhs rhs", "output")
OpDef("STABLEHLO_MULTIPLY", "lhs rhs", "output")
OpDef("STABLEHLO_MAXIMUM", "lhs rhs", "output")
OpDef("STABLEHLO_RESHAPE", "input", "output")
OpDef("STABLEHLO_CLAMP", pure=False)
OpDef("STABLEHLO_CONCATENATE", options=fb.StablehloConcatenateOptions, pure=False)
OpDef("STABLEHLO_BROADCAST_IN_DIM", "input", "output", fb.StablehloBroadcastInDimOptions)
OpDef("STABLEHLO_CONVOLUTION", options=fb.StablehloConvolutionOptions, pure=False)
OpDef("STABLEHLO_SLICE", "input", "output", fb.StablehloSliceOptions)
OpDef("STABLEHLO_CUSTOM_CALL", options=fb.StablehloCustomCallOptions, pure=False)
OpDef("STABLEHLO_REDUCE", options=fb.StablehloReduceOptions, pure=False)
OpDef("STABLEHLO_ABS", "input", "output")
OpDef("STABLEHLO_AND", "lhs rhs", "output")
OpDef("STABLEHLO_COSINE", "input", "output")
OpDef("STABLEHLO_EXPONENTIAL", "input", "output")
OpDef("STABLEHLO_FLOOR", "input", "output")
OpDef("STABLEHLO_LOG", "input", "output")
OpDef("STABLEHLO_MINIMUM", "lhs rhs", "output")
OpDef("STABLEHLO_NEGATE", "input", "output")
OpDef("STABLEHLO_OR", "lhs rhs", "output")
OpDef("STABLEHLO_POWER", "lhs rhs", "output")
OpDef("STABLEHLO_REMAINDER", "lhs rhs", "output")
OpDef("STABLEHLO_RSQRT", "input", "output")
OpDef("STABLEHLO_SELECT", pure=False)
OpDef("STABLEHLO_SUBTRACT", "lhs rhs", "output")
OpDef("STABLEHLO_TANH", "input", "output")
OpDef(
    "STABLEHLO_SCATTER", "input scatter_indices:index updates", "output", fb.StablehloScatterOptions
)
OpDef("STABLEHLO_COMPARE", options=fb.StablehloCompareOptions, pure=False)
OpDef("STABLEHLO_CONVERT", "input", "output")
OpDef("STABLEHLO_DYNAMIC_SLICE", options=fb.StablehloDynamicSliceOptions, pure=False)
OpDef("STABLEHLO_DYNAMIC_UPDATE_SLICE", pure=False)
OpDef("STABLEHLO_PAD", "input padding_value", "output", fb.StablehloPadOptions)
OpDef("STABLEHLO_IOTA", options=fb.StablehloIotaOptions, pure=False)
OpDef("STABLEHLO_DOT_GENERAL", options=fb.StablehloDotGeneralOptions, pure=False)
OpDef("STABLEHLO_REDUCE_WINDOW", "input init_value", "output", fb.StablehloReduceWindowOptions)
OpDef("STABLEHLO_SORT", options=fb.StablehloSortOptions, pure=False)
OpDef("STABLEHLO_WHILE", options=fb.StablehloWhileOptions, pure=False)
OpDef("STABLEHLO_GATHER", "operand start_indices:index", "output", fb.StablehloGatherOptions)
OpDef("STABLEHLO_TRANSPOSE", "input", "output", fb.StablehloTransposeOptions)
OpDef(
    "STABLEHLO_RNG_BIT_GENERATOR",
    "initial_state:other",
    "output_state:other output",
    fb.StablehloRngBitGeneratorOptions,
    pure=False,
)
OpDef("STABLEHLO_SHIFT_LEFT", "lhs rhs", "output", fb.StablehloShiftLeftOptions)
OpDef("STABLEHLO_CBRT", "input", "output")
