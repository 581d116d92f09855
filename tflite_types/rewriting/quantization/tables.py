"""Lookup tables in 8 bits with a scale for each row, which no integer lookup has by itself.

A second table holds the scales, and a MUL applies them.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from tflite_types.dtypes.affine import Affine, axis_grid, peaks
from tflite_types.dtypes.quantization import Quantization
from tflite_types.dtypes.table import TensorType
from tflite_types.graph.constant import Computed
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor, constant_of
from tflite_types.ops import operands
from tflite_types.ops.definition import Role
from tflite_types.ops.families.arithmetic import MUL
from tflite_types.ops.families.conversion import DEQUANTIZE
from tflite_types.ops.forms import Form
from tflite_types.ops.operand_type import F32, QI16
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.editing import new_operator, refresh
from tflite_types.rewriting.weights.naming import tied_tables
from tflite_types.targets.modes.table import MIN_ELEMENTS

_T = TensorType
_STEPS, _SCALE_STEPS = 127, 255


def scale_rows(context: Context, chosen: list[Operator], activations: TensorType) -> list[Operator]:
    """For 16x8, and for a table that a layer shares, which so stays one copy.

    Returns the operators that are now left to quantize.
    """
    tied, among = tied_tables(context.model), set(chosen)
    for graph in context.model.subgraphs:
        for op in filter(among.__contains__, graph.operators):
            position, table = operands.looked_up(op) or (0, None)
            if not (table and table.constant and table.type == _T.FLOAT32 and table.size):
                continue
            heads = [r.op for r in tied.get(table.data, ()) if not r.looks_up and r.op in among]
            if not (heads or _gains(context, op, table, activations)):
                continue
            if rows := context.shared.once(table, scale_rows, partial(_by_rows, table)):
                among.remove(op)
                among.add(_look_up(graph, op, position, *rows[:2]))
                _share(context, heads, rows[2])
                context.journal.change(
                    "table", "tables float32 -> int8, by row", table.name, lossy=True
                )
                context.prune(graph)
    return [op for op in context.model.operators() if op in among]


def _gains(context: Context, op: Operator, table: Tensor, activations: TensorType) -> bool:
    form = Form.of(op).swapped(F32, QI16, Role.DATA, Role.WEIGHT)
    return activations == _T.INT16 and (table.size >= MIN_ELEMENTS or not context.target.runs(form))


def _by_rows(table: Tensor) -> tuple[Tensor, Tensor, Tensor] | None:
    """Its integers with one scale, each row's factor, and the same integers with those scales."""
    largest = peaks(table.values(), axis_grid(table.shape, 0))
    if not np.isfinite(largest).all():
        return None
    unit = max(float(largest.max()), 1e-20) / _SCALE_STEPS
    counts = np.ceil(largest / unit).clip(1, _SCALE_STEPS)
    by_row = Quantization.of(counts * unit / _STEPS)
    data = Computed(Affine.of(by_row, table.shape).quantize(table.values(), _T.INT8), _T.INT8)
    factors = constant_of(f"{table.name}_scales", _T.INT8, (counts - 128).astype(np.int8)[:, None])
    factors.quantization = Quantization.of(unit, -128)
    plain, scaled = (
        Tensor(table.name, _T.INT8, table.shape, quantization, data)
        for quantization in (Quantization.of(1 / _STEPS), by_row)
    )
    return plain, factors, scaled


def _look_up(graph: Subgraph, op: Operator, position: int, *tables: Tensor) -> Operator:
    """Put two lookups and their product in the place of one, and return the MUL."""
    result, steps, parts = op.outputs[0], [], []
    for table in tables:
        rows = result.like(f"{result.name}_rows", _T.INT8, table.quantization)
        rows.shape = (*result.shape[:-1], table.shape[1])
        rows.shape_signature = result.shape_signature and (
            *result.shape_signature[:-1],
            table.shape[1],
        )
        inputs = [graph.add(table.copy()) if i == position else t for i, t in enumerate(op.inputs)]
        parts.append(graph.add(rows.like(f"{rows.name}_real", _T.FLOAT32)))
        steps += [op.copy(inputs, [graph.add(rows)]), new_operator(DEQUANTIZE, [rows], parts[-1])]
    product = new_operator(MUL, parts, result, MUL.default_options())
    graph.replace(op, [*steps, product])
    for step in steps:
        refresh(graph, step)
    return product


def _share(context: Context, heads: list[Operator], weights: Tensor) -> None:
    for graph in context.model.subgraphs:
        for op in (op for op in graph.operators if op in heads):
            old = op.input(1)
            if old and old.shape == weights.shape and operands.weight_axis(op) == 0:
                graph.set_input(op, 1, graph.add(weights.copy()))
                refresh(graph, op)
