"""Operators that change how values are stored."""

from __future__ import annotations

from tflite_types.format._generated import tflite as fb
from tflite_types.format.table import Table
from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import (
    OpDef,
)


def _cast_options(op: Operator) -> Table | None:
    source = op.input(0)
    return fb.CastOptions(source.type, op.outputs[0].type) if op.options and source else op.options


QUANTIZE = OpDef("QUANTIZE", "input", "output", fb.QuantizeOptions, rounds=True)
DEQUANTIZE = OpDef("DEQUANTIZE", "input", "output", fb.DequantizeOptions, rounds=True)
CAST = OpDef(
    "CAST", "input", "output", fb.CastOptions, reinterprets=True, typed_options=_cast_options
)
BITCAST = OpDef(
    "BITCAST", "input", "output", fb.BitcastOptions, reinterprets=True, fixed_types=True
)
FAKE_QUANT = OpDef("FAKE_QUANT", "input", "output", fb.FakeQuantOptions, rounds=True)
DENSIFY = OpDef("DENSIFY", "input", "output", fb.DensifyOptions)
