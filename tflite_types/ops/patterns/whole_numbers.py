"""The floats that hold indices, counts or flags. Quantized, 17 could come back as 16.97."""

from __future__ import annotations

from tflite_types.dtypes.table import row
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import op_def
from tflite_types.ops.families import arithmetic, reduction
from tflite_types.ops.families.conversion import CAST
from tflite_types.ops.families.custom import picks_detections

_ROUNDING = arithmetic.FLOOR, arithmetic.CEIL, arithmetic.ROUND, arithmetic.FLOOR_DIV
_KEEPING_WHOLE = (
    *(arithmetic.ADD, arithmetic.SUB, arithmetic.MUL, arithmetic.FLOOR_MOD),
    *(arithmetic.MAXIMUM, arithmetic.MINIMUM, arithmetic.NEG, arithmetic.ABS),
    *(reduction.SUM, reduction.REDUCE_MAX, reduction.REDUCE_MIN, reduction.CUMSUM),
)

_LARGEST_CONSTANT = 1 << 16


def whole_numbers(graph: Subgraph) -> set[Tensor]:
    """The float tensors in which whole numbers travel to an output, or to a cast to integers.

    They may hold other values too. All of an SSD's results count: its unused rows have no range.
    """
    if not any(op_def(op) in (CAST, *_ROUNDING) or op.is_custom for op in graph.operators):
        return set()
    casts = (op for op in graph.operators if op_def(op) is CAST)
    indices = {t for op in casts if not any(x.is_real for x in op.outputs) for t in _data(op)}
    holders = _holding(graph, _feeding(graph, indices, set()).intersection(graph.inputs))
    return holders & _feeding(graph, holders & {*indices, *graph.outputs}, holders)


def _is_float(tensor: Tensor) -> bool:
    return row(tensor.type).kind == "float"


def _data(op: Operator) -> list[Tensor]:
    return operands.inputs(op, op_def(op).value_role)


def _holding(graph: Subgraph, inputs: set[Tensor]) -> set[Tensor]:
    """What whole numbers get into, from these inputs and from the operators that make some."""
    found, throughout = set(filter(_is_float, inputs)), set[Tensor]()
    for op in graph.operators:
        definition, data = op_def(op), _data(op)
        results = [tensor for tensor in op.outputs if _is_float(tensor)]
        makes = definition in _ROUNDING or (definition is CAST and not all(t.is_real for t in data))
        carries = (definition.moves or definition is CAST) and not found.isdisjoint(data)
        keeps = (carries or definition in _KEEPING_WHOLE) and not found.isdisjoint(data)
        keeps = keeps and all(t in throughout or _is_whole_constant(t) for t in data)
        if makes or keeps or carries or picks_detections(op):
            found.update(results)
        if makes or keeps or picks_detections(op):
            throughout.update(results[1::2] if op.is_custom else results)
    return found


def _is_whole_constant(tensor: Tensor) -> bool:
    if not tensor.constant or tensor.size > _LARGEST_CONSTANT:
        return False
    values = tensor.dequantize()
    return bool((values == values.round()).all())


def _feeding(graph: Subgraph, ends: set[Tensor], holders: set[Tensor]) -> set[Tensor]:
    """These tensors, those that are moved into them, and those that `holders` are computed from."""
    found = set(ends)
    for op in reversed(graph.operators):
        definition = op_def(op)
        if (
            definition.moves
            or definition is CAST
            or (definition in _KEEPING_WHOLE and op.writes(holders))
        ):
            found.update(_data(op) if not found.isdisjoint(op.outputs) else ())
    return found
