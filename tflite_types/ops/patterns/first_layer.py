"""The first layer that an input reaches. Its weights show how large the inputs were in training."""

from __future__ import annotations

import math

import numpy as np

from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.families.arithmetic import ADD, DIV, MUL, SUB
from tflite_types.ops.patterns.decoding import Decoding, decodings, is_conversion

_MOST_STEPS, _MOST_WEIGHTS = 8, 1 << 20


def input_gain(graph: Subgraph, tensor: Tensor) -> float | None:
    """By how much the model amplifies an input, up to the sums of its first layer.

    None unless the input only moves, or is scaled and shifted by constants, on its way there.
    """
    decoded, factor = decodings(graph), 1.0

    def constant(operand: Tensor | None) -> Decoding | None:
        found = operand and (Decoding(operand) if operand.constant else decoded.get(operand))
        return found if found and found.stored.size else None

    for _ in range(_MOST_STEPS):
        readers = (op for op in graph.consumers(tensor) if not op_def(op).reads_only_shape)
        if (op := next(readers, None)) is None or not op.outputs:
            return None
        definition = op_def(op)
        if weight := constant(operands.first(op, Role.WEIGHT)):
            gain = factor * layer_gain(op, weight)
            return gain if 0 < gain < math.inf else None
        if definition in (ADD, SUB, MUL, DIV) and (other := constant(op.input(1))):
            size = max(map(abs, other.real_values().extremes())) or 1.0
            factor *= {MUL: size, DIV: 1 / size}.get(definition, 1.0)
        elif not (definition.moves or definition.same_scale or is_conversion(op)):
            return None
        tensor = op.outputs[0]
    return None


def layer_gain(op: Operator, weight: Decoding) -> float:
    """By how much a typical channel of a layer amplifies independent inputs. 0 if unknown."""
    axis, shape, values = operands.weight_axis(op), weight.stored.shape, weight.real_values()
    if axis not in range(len(shape)) or axis is None or op_def(op).recurrent or not values.size:
        return 0.0
    depth = values.size // shape[axis]
    if values.size > _MOST_WEIGHTS:
        return math.sqrt(depth * float(np.mean(values.read(0, _MOST_WEIGHTS) ** 2)))
    channels = np.moveaxis(values.all().reshape(shape), axis, 0).reshape(-1, depth)
    return float(np.median(np.linalg.norm(channels, axis=1)))
