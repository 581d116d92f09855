"""Operators that change how values are stored."""

from __future__ import annotations

import numpy as np

from tflite_types.dtypes.table import row
from tflite_types.format._generated import tflite as fb
from tflite_types.format.table import Array, Table
from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import OpDef
from tflite_types.ops.shape_rules.node import Node, like
from tflite_types.ops.shape_rules.sizes import Shape, same


def _cast_options(op: Operator) -> Table | None:
    source = op.input(0)
    return fb.CastOptions(source.type, op.outputs[0].type) if op.options and source else op.options


def _bitcast_shape(node: Node) -> Shape:
    """The last axis holds the parts of the wider type."""
    shape = node.shape(0)
    before, after = (row(t.type).bits or 8 for t in (node.tensor(0), node.op.outputs[0]))
    if before >= after:
        return shape if before == after else (*shape, before // after)
    same(node.shape_from(0, 1)[-1], after // before, "its last axis and the ratio of the widths")
    return shape[:-1]


def _fake_quantize(x: Array, low: float, high: float, bits: int) -> Array:
    """The range is first moved so that zero falls on a step."""
    top = np.float32(2**bits - 1)
    step = (np.float32(high) - np.float32(low)) / top
    zero = np.clip(np.floor(np.float32(-low) / step + np.float32(0.5)), 0, top)
    start, end = -zero * step, (top - zero) * step
    steps = np.floor((np.clip(x, start, end) - start) / step + np.float32(0.5))
    return np.asarray(steps * step + start)


QUANTIZE = OpDef(
    "QUANTIZE", "input", "output", fb.QuantizeOptions, rounds=True, function=np.asarray
)
DEQUANTIZE = OpDef(
    "DEQUANTIZE", "input", "output", fb.DequantizeOptions, rounds=True, function=np.asarray
)
CAST = OpDef(
    "CAST",
    "input",
    "output",
    fb.CastOptions,
    reinterprets=True,
    typed_options=_cast_options,
    function=np.asarray,
    keeps_symbols=True,
)
BITCAST = OpDef(
    "BITCAST",
    "input",
    "output",
    fb.BitcastOptions,
    reinterprets=True,
    fixed_types=True,
    shape=_bitcast_shape,
)
FAKE_QUANT = OpDef(
    "FAKE_QUANT",
    "input",
    "output",
    fb.FakeQuantOptions,
    rounds=True,
    function=_fake_quantize,
    function_options=["min", "max", "num_bits"],
)
DENSIFY = OpDef("DENSIFY", "input", "output", fb.DensifyOptions, shape=like(0))
