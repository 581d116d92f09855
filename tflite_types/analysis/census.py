"""A model's operators in groups that every mode treats alike, and what their constants weigh."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from tflite_types.analysis.summary import file_size
from tflite_types.dtypes.table import row
from tflite_types.graph.constant import Constant
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.decoding import Decoding, decodings
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.forms import Form
from tflite_types.targets.modes.table import MIN_ELEMENTS, Mode

_SCALE_BYTES = 12
"""A float32 scale and an int64 zero point."""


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

    def narrowed_by(self, mode: Mode) -> bool:
        """Whether a float mode concerns it, were it large enough."""
        if self.role is Role.WEIGHT or self.is_table:
            return True
        return self.role in (Role.DATA, Role.BIAS) and not row(mode.weights).is_integer

    def bytes_in(self, mode: Mode) -> int:
        """What it and its scales would take in a mode."""
        type_, channels = mode.weights, self.channels
        if mode.static:
            type_ = {Role.WEIGHT: mode.weights, Role.BIAS: mode.bias}.get(
                self.role, mode.activations
            )
            channels = 1 if self.is_table or mode.per_axis is False else channels
        elif self.elements < MIN_ELEMENTS:
            return self.present_bytes
        elif not row(type_).is_integer:
            channels = 0
        elif not self.narrowed_by(mode):
            return self.present_bytes
        return (row(type_).nbytes(self.elements) or 0) + _SCALE_BYTES * channels


class Group(NamedTuple):
    nodes: list[Node]
    constants: Counter[RealConstant]

    @property
    def example(self) -> Operator:
        return self.nodes[0].op

    def growth(self, mode: Mode) -> int:
        """In bytes, were its operators in a mode."""
        return sum(n * (c.bytes_in(mode) - c.present_bytes) for c, n in self.constants.items())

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
                if not (stored and stored.data) or stored.data in self._counted:
                    continue
                if role is Role.BIAS or stored.is_real:
                    self._counted.add(stored.data)
                    yield _real_constant(op, role, stored, stored.data)


def _real_constant(op: Operator, role: Role, stored: Tensor, data: Constant) -> RealConstant:
    is_table = role is Role.DATA and op_def(op).reads_table
    axis = operands.constant_axis(op, role)
    channels = 1 if axis is None else math.prod(stored.shape[axis : axis + 1])
    scales = len(stored.quantization.scale) if stored.quantization else 0
    present = data.nbytes + _SCALE_BYTES * scales
    return RealConstant(
        role, is_table, stored.size, stored.size if role is Role.BIAS else channels, present
    )
