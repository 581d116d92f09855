"""Planted faults in types and quantization parameters."""

import numpy as np
from ai_edge_litert.schema_py_generated import TensorType

from tests.analysis.planting import (
    BF16,
    F16,
    F32,
    F64,
    I8,
    I16,
    U8,
    Case,
    Q,
    conversion,
    lookup,
    recipe,
    simple,
    weighted,
)
from tests.builder import options

FC, CONV, DEPTHWISE = "FULLY_CONNECTED", "CONV_2D", "DEPTHWISE_CONV_2D"
TRANSPOSED, MATMUL, LOOKUP = "TRANSPOSE_CONV", "BATCH_MATMUL", "EMBEDDING_LOOKUP"
AXES = {FC: 0, CONV: 0, DEPTHWISE: 3, TRANSPOSED: 0, MATMUL: 2, LOOKUP: 0}
NO, HYBRID, LEGACY, ZERO = "no-kernel", "hybrid", "legacy-uint8", "weight-zero-point"
LAYOUT, SAME, FIXED, ZERO16 = "weight-layout", "same-scale", "fixed-output", "int16-zero-point"
W8, WU8 = Q("int8"), Q("uint8", zero=120)


def spelled(value):
    if not isinstance(value, Q):
        return str(value)
    parts = [f"{k}={v:.3g}" if isinstance(v, float) else f"{k}={v}" for k, v in
             value._asdict().items() if v != Q._field_defaults.get(k, v)]  # fmt: skip
    return value.type + (f"({','.join(parts)})" if parts else "")


def case(function, arguments, litert, tflm, says="", at=Case.at, **keywords):
    words = [function.__name__, *map(spelled, arguments)]
    name = " ".join(words + [f"{key}={value}" for key, value in keywords.items()])
    return Case(name, recipe(function, *arguments, **keywords), litert, tflm, says, at)


def layer(kind, w, x, litert, tflm, says="", **keywords):
    if kind == LOOKUP:
        return case(lookup, [w], litert, tflm, says, **keywords)
    return case(weighted, [kind, w, x], litert, tflm, says, **keywords)


def axis(kind, type_="int8", zero=0):
    return Q(type_, zero=zero, axis=AXES[kind])


def decoded(w, via, litert, tflm, kind=FC):
    return layer(kind, w, F32, litert, tflm, w.type, via=via)


def block(type_, form, scales="float16", zero=0):
    return Q(type_, zero=zero, blocks=form, block_scales=scales)


def other(spec):
    return spec._replace(scale=spec.scale * 2)


def computed_matrix(b):
    """A hybrid BATCH_MATMUL whose integer operand is an input."""
    x, y = b.x((1, 4, 32)), b.x((1, 32, 8), I8._replace(zero=0), "matrix")
    return b.y(MATMUL, [x, y], (1, 4, 8), table=options("BatchMatMul"))


def leftover_scale(b, type_):
    x, table = b.input((1, 4), type_, None if b.healthy else (1.0, 0)), options("Unpack", num=1)
    return b.op("UNPACK", [x], (4,), type_, table=table)


def gathered(b, w):
    ids, table = b.input((3,), "int32"), b.weights((4, 64), w)[0]
    table = b.convert("DEQUANTIZE", table, (4, 64), name="decoded")
    return b.y("GATHER", [table, ids], (3, 64), table=options("Gather"))


def dequantized_to_float16(b):
    """The sum fails if the runtime has made the tensor float32 instead."""
    half = b.convert("DEQUANTIZE", b.x((4, 16), I8), (4, 16), F16, "half")
    return b.y("ADD", [half, b.weights((4, 16), F16)[0]], (4, 16), F16, table=options("Add"))


def zeros_like(b, spec):
    """x + ZEROS_LIKE(x), since zeros alone have no signal to measure against."""
    x = b.x((4, 16), spec)
    zeros = b.y("ZEROS_LIKE", [x], (4, 16), spec, "zeros")
    return b.y("ADD", [x, zeros], (4, 16), spec, table=options("Add"))


SKEWED, CENTRED = Q("int8", 1 / 70, 40), Q("int8", 1 / 70)
SKEWED16 = Q("int16", 1 / 20000, 9000)
PROBABILITY, UNIT = Q("int8", 1 / 256, -128), Q("int8", 1 / 128)
_QUOTIENT = [np.linspace(-1, 1, 64).reshape(1, 4, 4, 4), np.full((1, 4, 4, 4), 0.9)]
_QUOTIENT = [values.astype(np.float32) for values in _QUOTIENT]

# fmt: off
DECODED = [
    decoded(F16, "DEQUANTIZE", "", NO),
    *[decoded(w, "CAST", "", NO) for w in (F16, BF16, F64)],
    *[decoded(w, "DEQUANTIZE", NO, NO) for w in (BF16, F64)],
    *[decoded(Q(type_), via, NO, NO)
      for type_ in ("float8_e4m3fn", "float8_e5m2") for via in ("DEQUANTIZE", "CAST")],
    *[decoded(w, "DEQUANTIZE", "", "") for w in (W8, Q("int8", zero=30), WU8, Q("int16"))],
    *[decoded(w, "DEQUANTIZE", "", NO) for w in (axis(FC), axis(FC, "uint8", 120))],
    layer(FC, Q("int16", zero=9000), F32, ZERO16, f"~{ZERO16}", "9000", via="DEQUANTIZE"),
    decoded(axis(FC, "int16"), "DEQUANTIZE", NO, NO),
    *[decoded(w, "DEQUANTIZE", "", NO)
      for type_ in ("int4", "int2", "uint4") for w in (Q(type_), axis(FC, type_))],
    *[layer(kind, F16, F32, NO, NO, "float16") for kind in (FC, DEPTHWISE, MATMUL, CONV, LOOKUP)],
]

DYNAMIC_RANGE = [
    *[layer(kind, axis(kind), F32, "", HYBRID, "per-axis int8") for kind in AXES],
    *[layer(kind, W8, F32, "", HYBRID, "int8") for kind in (FC, CONV, TRANSPOSED, MATMUL)],
    layer(DEPTHWISE, W8, F32, HYBRID, HYBRID, "int8"),
    layer(LOOKUP, W8, F32, "", ""),
    *[layer(kind, axis(kind, zero=40), F32, ZERO, HYBRID) for kind in AXES],
    *[layer(kind, axis(kind, "int4"), F32, "", HYBRID, "int4") for kind in (FC, CONV, LOOKUP)],
    *[layer(kind, axis(kind, "int2"), F32, "", HYBRID, "int2") for kind in (FC, LOOKUP)],
    layer(CONV, axis(CONV, "int2"), F32, HYBRID, HYBRID, "int2"),
    *[layer(kind, axis(kind, type_), F32, HYBRID, HYBRID, type_)
      for kind in (DEPTHWISE, TRANSPOSED, MATMUL) for type_ in ("int4", "int2")],
    layer(LOOKUP, Q("int4"), F32, LAYOUT, HYBRID, row=7),
    Case("computed hybrid matrix", computed_matrix, HYBRID, HYBRID, "int8"),
]

BLOCKWISE = [
    layer(FC, block("int4", "size"), F32, "", HYBRID, "blockwise int4"),
    layer(FC, block("int4", "size", "float32"), F32, LAYOUT, HYBRID),
    layer(FC, block("int4", "size", zero=3), F32, LAYOUT, HYBRID),
    *[layer(FC, block(type_, "size"), F32, HYBRID, HYBRID, type_) for type_ in ("int8", "int2")],
    *[layer(LOOKUP, block(type_, "size"), F32, "", HYBRID, type_) for type_ in ("int4", "int2")],
    layer(LOOKUP, block("int4", "size", "float32"), F32, LAYOUT, HYBRID),
    layer(LOOKUP, block("int4", "size", zero=3), F32, LAYOUT, HYBRID),
    *[layer(kind, block(type_, "shape", "float32", 1), F32, "", HYBRID, type_)
      for kind in (FC, LOOKUP) for type_ in ("int4", "uint4", "int2", "int8")],
    *[decoded(block(type_, "size"), "DEQUANTIZE", NO, NO) for type_ in ("int4", "int8")],
    *[decoded(block(type_, "shape"), "DEQUANTIZE", "", NO) for type_ in ("int4", "uint4", "int2")],
    decoded(block("int8", "shape"), "DEQUANTIZE", NO, NO),
    decoded(block("int8", "shape"), "DEQUANTIZE", NO, NO, CONV),
    case(gathered, [block("int8", "shape")], "", NO, "(block_shape) int8"),
    decoded(block("int4", "shape"), "DEQUANTIZE", "", NO, CONV),
    layer(CONV, block("int4", "shape"), F32, HYBRID, HYBRID, "(block_shape) int4"),
    decoded(block("int4", "multi"), "DEQUANTIZE", NO, NO),
]

CONVERSIONS = [
    *[case(conversion, ["CAST", F32, y], "", NO, y.type) for y in (F16, F64)],
    *[case(conversion, ["CAST", Q(x), F32], "", NO, x) for x in ("uint8", "int64")],
    case(conversion, ["CAST", Q("uint64"), F32], NO, NO, "uint64"),
    *[case(conversion, ["CAST", F32, Q(y)], NO, NO, y) for y in ("complex128", "float8_e5m2")],
    case(conversion, ["CAST", Q("int32"), Q("int4")], NO, NO, "int4"),
    *[case(conversion, ["QUANTIZE", *pair], "", "")
      for pair in ((F32, I8), (F32, I16), (I8, U8), (U8, I8), (I8, I16), (I16, I8))],
    case(conversion, ["QUANTIZE", F32, U8], "", LEGACY, "uint8"),
    case(conversion, ["QUANTIZE", U8, I16], "", LEGACY, "uint8"),
    case(conversion, ["QUANTIZE", F16, I8], "", NO, "float16"),
    case(conversion, ["QUANTIZE", I16, U8], NO, LEGACY, "uint8"),
    case(conversion, ["QUANTIZE", I8, Q("int32", 1e-4)], NO, "", "int32"),
    Case("DEQUANTIZE to float16", dequantized_to_float16, NO, NO, "int8 -> float16"),
]

NATIVE_FLOATS = [
    *[case(simple, [kind, F16], "", NO, "float16") for kind in ("ADD", "MUL", "SOFTMAX", "TANH")],
    case(simple, ["RESHAPE", F16], "", ""),
    *[case(simple, [kind, BF16], NO, NO, "bfloat16") for kind in ("ADD", "MUL", "SOFTMAX")],
    *[case(simple, [kind, F16], NO, NO, "float16")
      for kind in ("SUB", "AVERAGE_POOL_2D", "RELU", "RELU6", "HARD_SWISH", "EXP", "ABS", "MEAN",
                   "SUM", "DIV", "SQRT", "RSQRT")],
    *[layer(kind, F16, F16, NO, NO, "float16") for kind in (CONV, DEPTHWISE, FC, MATMUL)],
    *[layer(TRANSPOSED, x, x, NO, NO, x.type) for x in (F16, BF16, F64)],
    *[case(simple, [kind, x], NO, NO, x.type)
      for kind in ("MAX_POOL_2D", "RESIZE_BILINEAR") for x in (F16, BF16, F64)],
    case(simple, ["ADD", F64], NO, NO, "float64"),
    case(simple, ["TRANSPOSE", F64], "", NO, "float64"),
]

LEGACY_AND_FIXED = [
    *[layer(kind, WU8, U8, "", LEGACY, "uint8") for kind in (FC, CONV, DEPTHWISE)],
    *[case(simple, [kind, U8], "", LEGACY, "uint8") for kind in ("MUL", "AVERAGE_POOL_2D")],
    *[case(simple, [kind, I8, y], "", "") for kind, y in (
        ("SOFTMAX", PROBABILITY), ("LOGISTIC", PROBABILITY), ("TANH", UNIT),
        ("L2_NORMALIZATION", UNIT), ("LOG_SOFTMAX", Q("int8", 1 / 16, 127)))],
    *[case(simple, [kind, I8, Q("int8", 0.02)], FIXED, FIXED, "scale 0.02, zero point 0")
      for kind in ("SOFTMAX", "LOGISTIC", "L2_NORMALIZATION", "LOG_SOFTMAX")],
    case(simple, ["TANH", I8, Q("int8", 0.012)], f"~{FIXED}", FIXED, "not scale 0.0078125"),
    *[case(simple, [kind, Q("int16", 2**-12), Q("int16", 2**-14)], FIXED, FIXED, "3.051758e-05")
      for kind in ("SOFTMAX", "LOGISTIC", "TANH")],
    *[case(simple, [kind, I16, Q("int16", scale)], NO, NO, "int16")
      for kind, scale in (("L2_NORMALIZATION", 2**-15), ("LOG_SOFTMAX", 2**-12))],
    case(simple, ["SOFTMAX", U8, Q("uint8", 0.005)], f"~{FIXED}", LEGACY),
]

STATIC = [
    *[layer(kind, axis(kind), x, "", "")
      for kind in (FC, CONV, DEPTHWISE, TRANSPOSED) for x in (I8, I16)],
    *[layer(kind, axis(kind, zero=40), I8, ZERO, ZERO, "zero point 40")
      for kind in (CONV, DEPTHWISE, TRANSPOSED, FC)],
    *[layer(kind, Q("int8", zero=20), I8, f"~{ZERO}", f"~{ZERO}", "zero point 20")
      for kind in (FC, MATMUL)],
    layer(MATMUL, axis(MATMUL), I8, NO, NO, "per-axis int8"),
    *[layer(kind, w, I8, "bias-scale", "bias-scale", "'b' has scale", bias_factor=2)
      for kind, w in ((FC, W8), (CONV, axis(CONV)), (DEPTHWISE, axis(DEPTHWISE)))],
    layer(FC, W8, I8, "~bias-scale", "~bias-scale", "'b' has scale", bias_factor=1.001),
    *[layer(kind, axis(kind), I8, "bias-zero-point", "~bias-zero-point", "point 5", bias_zero=5)
      for kind in (CONV, DEPTHWISE, TRANSPOSED)],
    layer(FC, W8, I8, "~bias-zero-point", "~bias-zero-point", "point -5", bias_zero=-5),
    *[layer(kind, W8, I8, "bias-zero-point", "bias-zero-point", "point 50000", bias_zero=50000)
      for kind in (FC, CONV)],
    *[layer(kind, axis(kind), I8, "bias-type", "bias-type", "int64 bias", bias="int64")
      for kind in (FC, CONV, DEPTHWISE, TRANSPOSED)],
    *[layer(kind, axis(kind), I16, "", "", bias="int32") for kind in (FC, CONV)],
    layer(DEPTHWISE, axis(DEPTHWISE), I16, "bias-type", "bias-type", "int32 bias", bias="int32"),
    layer(TRANSPOSED, axis(TRANSPOSED), I16, "", "bias-type", "int32 bias", bias="int32"),
    *[layer(kind, axis(kind), I16, "option-type", "~option-type", "quantized_bias_type is int32",
            quantizedBiasType=TensorType.INT32) for kind in (FC, CONV, TRANSPOSED)],
    layer(CONV, axis(CONV), I8, "~option-type", "~option-type", "quantized_bias_type is int64",
          quantizedBiasType=TensorType.INT64),
    *[layer(kind, W8, I8, code, code, "'b' has scale", bias_factor=1000, bias_peak=0)
      for kind, code in ((FC, "bias-scale"), (CONV, "~bias-scale"))],
    *[layer(kind, axis(kind), SKEWED16, ZERO16, ZERO16, "9000") for kind in (CONV, DEPTHWISE)],
    layer(FC, W8, SKEWED16, ZERO16, f"~{ZERO16}", "9000"),
    case(simple, ["MUL", SKEWED16], ZERO16, ZERO16, "9000"),
    *[layer(kind, w, x, "missing-bias", tflm, "no bias", bias=bias)
      for kind, bias, tflm in ((CONV, "-1", ""), (CONV, "omitted", ""),
                               (DEPTHWISE, "-1", "missing-bias"))
      for w, x in ((F32, F32), (W8, I8))],
    *[layer(DEPTHWISE, w, x, "missing-bias", "", "no bias", bias="omitted")
      for w, x in ((F32, F32), (W8, I8))],
    layer(CONV, Q("int8", axis=3), I8, "quantized-dimension", "quantized-dimension", "axis 3"),
    *[layer(kind, axis(kind, "int4"), I8, "", "") for kind in (CONV, DEPTHWISE)],
    layer(FC, Q("int4"), I8, "", ""),
    layer(FC, axis(FC, "int4"), I8, "", NO, "per-axis int4"),
    *[layer(kind, axis(kind, "int4"), I16, "", NO, "int4") for kind in (FC, CONV)],
    layer(DEPTHWISE, axis(DEPTHWISE, "int4"), I16, NO, NO, "int4"),
    layer(FC, Q("int16"), Q("int16", 1 / 10000), "", NO, "int16 weights"),
    layer(MATMUL, Q("int16"), I16, "", ""),
    *[layer(kind, Q("int16"), I16, NO, NO, "int16 weights")
      for kind in (CONV, DEPTHWISE, TRANSPOSED)],
    layer(MATMUL, W8, I16, "", NO, "int8 weights"),
    *[case(simple, [kind, I16], "", NO, "int16")
      for kind in ("GATHER", "RESIZE_BILINEAR", "REDUCE_MAX")],
]

SCALES = [
    *[case(simple, [kind, I8, other(I8)], SAME, SAME, "scale 0.01666667") for kind in (
        "RESHAPE", "GATHER", "MAXIMUM", "RESIZE_NEAREST_NEIGHBOR", "TRANSPOSE", "PAD", "SLICE",
        "STRIDED_SLICE", "RESIZE_BILINEAR", "MAX_POOL_2D", "AVERAGE_POOL_2D", "REDUCE_MAX",
        "CONCATENATION")],
    *[case(leftover_scale, [type_], SAME, "", "leftover") for type_ in ("float32", "int32")],
    case(simple, ["RELU6", I8, other(I8)], "", SAME, "scale 0.01666667"),
    *[case(simple, [kind, I8, other(I8)], "", "")
      for kind in ("ADD", "SUB", "MUL", "MEAN", "RELU")],
    *[case(simple, [kind, I16, other(I16)], SAME, SAME, "scale 6.666667e-05")
      for kind in ("CONCATENATION", "TRANSPOSE")],
    case(simple, ["CONCATENATION", U8, other(U8)], "", LEGACY, "uint8"),
    Case("tiny output scale", recipe(simple, "ADD", UNIT, Q("int8", 1e-9)), "scale-ratio",
         "scale-ratio", "1e-09", inputs=[_QUOTIENT[0] / 2, -_QUOTIENT[0] / 2]),
    Case("DIV", recipe(simple, "DIV", I8, other(I8)), "~inexact", "~inexact", "DIV",
         inputs=_QUOTIENT),
    *[case(simple, [kind, spec, spec if litert == "" else other(spec)], litert, tflm)
      for kind, litert in (("SPACE_TO_BATCH_ND", ""), ("ADD_N", NO), ("CUMSUM", NO))
      for spec, tflm in ((SKEWED, "data-zero-point"), (CENTRED, ""))],
    case(zeros_like, [SKEWED], NO, "data-zero-point"),
    case(zeros_like, [CENTRED], NO, ""),
]
# fmt: on


def per_axis_round_trip(b, x):
    """QUANTIZE to per-axis int8 and back, since the judges read one scale only."""
    shape = 4, 16
    inner = b.convert("QUANTIZE", b.x(shape, x), shape, Q("int8", 1 / 120, axis=0), "inner")
    return b.convert("DEQUANTIZE", inner, shape)


CONVERSIONS += [
    case(per_axis_round_trip, [F32], "", NO, "per-axis int8"),
    case(per_axis_round_trip, [I8], NO, NO, "per-axis int8"),
]
CASES = [
    *(*DECODED, *DYNAMIC_RANGE, *BLOCKWISE, *CONVERSIONS),
    *(*NATIVE_FLOATS, *LEGACY_AND_FIXED, *STATIC, *SCALES),
]
