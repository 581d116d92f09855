"""How much arithmetic an operator does."""

from __future__ import annotations

import math
from collections.abc import Callable

from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.families import convolution, dense

ShapeOf = Callable[[Tensor], tuple[int, ...]]


def stored_shape(tensor: Tensor) -> tuple[int, ...]:
    return tensor.shape


def multiply_accumulates(op: Operator, shape_of: ShapeOf = stored_shape) -> int:
    """Count those of layers and matrix products. Other arithmetic is small beside them."""
    definition, data = op_def(op), operands.first(op, Role.DATA)
    weights = list(map(shape_of, operands.inputs(op, Role.WEIGHT)))
    if not (weights and data and op.outputs) or definition.copies_weights:
        return 0
    first, taken, given = weights[0], shape_of(data), shape_of(op.outputs[0])
    if definition.recurrent:
        return math.prod(taken[:-1]) * sum(map(math.prod, weights))
    if definition is dense.BATCH_MATMUL:
        return math.prod(given) * math.prod(first[-1:] if op.option("adj_y") else first[-2:-1])
    if definition in (convolution.TRANSPOSE_CONV, convolution.CONV_3D_TRANSPOSE):
        return math.prod(taken[:-1]) * math.prod(first)
    if definition is dense.EMBEDDING_LOOKUP_SPARSE:
        return 0
    return math.prod(given) // max(math.prod(given[-1:]), 1) * math.prod(first)
