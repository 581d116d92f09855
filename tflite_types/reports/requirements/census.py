"""A model's operators in groups that every mode treats alike, and what their constants weigh."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from tflite_types.dtypes.table import row
from tflite_types.graph.constant import Constant
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.io.layout import file_size
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.forms import Form
from tflite_types.ops.patterns.decoding import Decoding, decodings, is_conversion
from tflite_types.targets.modes.table import MIN_ELEMENTS, Mode, Scheme

_SCALE_BYTES = 12
"""A float32 scale and an int64 zero point."""

_PARAMETER_BYTES, _TENSOR_BYTES, _OPERATOR_BYTES = 30, 90, 70
"""What the tables take in a file, without scales, names or data."""

NORMALIZATION_BYTES = 600
"""What calibration adds to one, if it has to make it more accurate."""


def operator_bytes(op: Operator) -> int:
    """Those of one more like it, with its result."""
    return _OPERATOR_BYTES + _TENSOR_BYTES + len(op.label)


class Node(NamedTuple):
    subgraph: int
    position: int
    op: Operator


class RealConstant(NamedTuple):
    role: Role
    is_table: bool
    elements: int
    channels: int
    present_bytes: int
    largest: int
    """The elements of the largest that it goes together with."""
    repeated: bool
    """Another operator has it too, which in a static mode needs other scales for it."""
    recurrent: bool

    def narrowed_by(self, mode: Mode) -> bool:
        """Whether a float mode concerns it, were it large enough."""
        if self.role is Role.WEIGHT or self.is_table:
            return True
        return self.role in (Role.DATA, Role.BIAS) and not row(mode.weights).is_integer

    def bytes_in(self, mode: Mode) -> int:
        """What it and its scales would take in a mode."""
        type_, channels = mode.weights, self.channels
        if self.recurrent and mode.scheme is not Scheme.DECODED:
            channels = 1
        if self.repeated and not mode.static:
            return 0
        if mode.static:
            by_role = {Role.WEIGHT: mode.weights, Role.BIAS: mode.bias}
            type_ = mode.weights if self.is_table else by_role.get(self.role, mode.activations)
            if self.is_table:  # In 16x8 it has a byte for each row's scale.
                return self.elements + channels * (mode.activations != mode.weights)
            channels = 1 if mode.per_axis is False else channels
        elif self.largest < MIN_ELEMENTS:
            return self.present_bytes
        elif not row(type_).is_integer:
            channels = 0
        elif not self.narrowed_by(mode):
            return self.present_bytes
        tables = _PARAMETER_BYTES + _TENSOR_BYTES * self.repeated
        if mode.scheme is Scheme.DECODED:
            tables += _OPERATOR_BYTES + _TENSOR_BYTES
        return (row(type_).nbytes(self.elements) or 0) + _SCALE_BYTES * channels + tables


class Group(NamedTuple):
    nodes: list[Node]
    constants: Counter[RealConstant]

    @property
    def example(self) -> Operator:
        return self.nodes[0].op

    def growth(self, mode: Mode) -> int:
        """In bytes, were its operators in a mode."""
        data = sum(n * (c.bytes_in(mode) - c.present_bytes) for c, n in self.constants.items())
        stays = not mode.static and not (is_conversion(self.example) and self.constants)
        return data + (0 if stays else len(self.nodes) * self._table_growth())

    def _table_growth(self) -> int:
        op = self.example
        if is_conversion(op):
            return -operator_bytes(op)
        floats = sum(tensor.is_real and not tensor.quantized for tensor in op.outputs)
        gates = 5 * (_TENSOR_BYTES + _PARAMETER_BYTES) * (op_def(op).recurrent and floats)
        return floats * (_PARAMETER_BYTES + _SCALE_BYTES) + gates

    def gains(self, mode: Mode) -> bool:
        """Whether a mode has anything to change in its operators."""
        if mode.static:
            return any(tensor.is_real for tensor in self.example.operands())
        return any(constant.narrowed_by(mode) for constant in self.constants)


class Census:
    def __init__(self, model: Model) -> None:
        self.model, self.size = model, file_size(model)
        self.decoded: dict[Tensor, Decoding] = {}
        for graph in model.subgraphs:
            self.decoded |= decodings(graph)
        alike: dict[Any, list[Node]] = {}
        for number, graph in enumerate(model.subgraphs):
            for position, op in enumerate(graph.operators):
                if not op.writes(self.decoded):
                    fixed = [t is not None and (t.constant or t in self.decoded) for t in op.inputs]
                    key = (op.name, Form.of(op), *fixed)
                    alike.setdefault(key, []).append(Node(number, position, op))
        self._counted: set[Constant] = set()
        self.groups = [Group(nodes, Counter(self._constants(nodes))) for nodes in alike.values()]

    def _constants(self, nodes: list[Node]) -> Iterator[RealConstant]:
        for _, _, op in nodes:
            for tensor, role in zip(op.inputs, operands.roles(op)[0], strict=True):
                stored = self.decoded[tensor].stored if tensor in self.decoded else tensor
                if not (stored and stored.data):
                    continue
                repeated = stored.data in self._counted
                if role is Role.BIAS or (stored.is_real and not repeated):
                    self._counted.add(stored.data)
                    yield _real_constant(op, role, stored, repeated)


def _real_constant(op: Operator, role: Role, stored: Tensor, repeated: bool) -> RealConstant:
    definition, axis, largest = op_def(op), operands.constant_axis(op, role), stored.size
    is_table = definition.copies_weights or (role is Role.DATA and definition.reads_table)
    if definition.rounds and len(stored.shape) > 1:  # Weights, in a model trained for rounding.
        role, axis = Role.WEIGHT, 0
    channels = 1 if axis is None else math.prod(stored.shape[axis : axis + 1])
    if definition.recurrent and role is Role.WEIGHT:
        largest = max(weight.size for weight in operands.inputs(op, Role.WEIGHT))
        channels = math.prod(stored.shape[:1])
    elif role is Role.BIAS:
        channels = stored.size
    present = stored.data.nbytes if stored.data and not repeated else 0
    if stored.quantization and not repeated:
        present += _SCALE_BYTES * len(stored.quantization.scale) + _PARAMETER_BYTES
    return RealConstant(
        role, is_table, stored.size, channels, present, largest, repeated, definition.recurrent
    )
