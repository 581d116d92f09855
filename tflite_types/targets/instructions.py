"""About how many instructions one run of a model takes on a Cortex-M.

probes/instructions.py has fitted the costs in instructions.json to single operators on emulated
boards. A build without costs of its own gets those of the Cortex-M4.
"""

from __future__ import annotations

import math

from tflite_types.dtypes.table import TensorType, label
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.ops import operands
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.convolution import CONV_2D, DEPTHWISE_CONV_2D
from tflite_types.ops.numerics.work import multiply_accumulates
from tflite_types.targets.base import builds
from tflite_types.targets.base.data import data_file
from tflite_types.targets.target import Target

OTHER = "other"
"""The kind that stands for the operators which were not measured."""


def board_of(target: Target) -> str:
    return target.name if target.name in data_file("instructions") else builds.CORTEX_M4.name


def instructions(model: Model, target: Target) -> int:
    """The body of a loop counts once."""
    costs, total = data_file("instructions")[board_of(target)], 0.0
    for op in model.operators():
        for by_types in (costs.get(kind_of(op), {}), costs.get(op.name, {}), costs[OTHER]):
            if factors := by_types.get(types_of(op)):
                break
        total += sum(
            map(math.prod, zip(factors or costs[OTHER]["float32"], amounts(op), strict=True))
        )
    return round(total)


def kind_of(op: Operator) -> str:
    """Convolutions have kernels of their own for one size of window."""
    special = {CONV_2D: (1, 1), DEPTHWISE_CONV_2D: (3, 3)}.get(op_def(op))
    weights = op.input(1)
    is_special = special and weights and weights.shape[1:3] == special
    return f"{op.name} {special[0]}x{special[1]}" if special and is_special else op.name


def types_of(op: Operator) -> str:
    """The narrowest type of its data, and int4 if its weights are."""
    data = [t.type for t in op.operands() if t.is_real and not t.constant]
    main = next((t for t in (TensorType.INT8, TensorType.INT16) if t in data), TensorType.FLOAT32)
    narrow = any(t.type == TensorType.INT4 for t in operands.weights_and_tables(op))
    return label(main) + " int4" * narrow


def amounts(op: Operator) -> list[int]:
    """What its cost grows with: multiply-accumulates, the elements of its weights, inputs and
    outputs, and a constant."""
    weights = sum(tensor.size for tensor in operands.weights_and_tables(op))
    taken = sum(t.size for t in op.inputs if t and not t.constant)
    return [max(multiply_accumulates(op), 0), weights, taken, sum(t.size for t in op.outputs), 1]
