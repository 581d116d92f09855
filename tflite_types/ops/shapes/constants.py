"""`Constants`: the tensors that follow from constants and known shapes, whatever their size."""

from __future__ import annotations

import math
from functools import cached_property

from tflite_types.dtypes.table import row
from tflite_types.errors import Error
from tflite_types.format.table import Array
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def
from tflite_types.ops.shape_rules.sizes import Shape, known
from tflite_types.ops.shapes.evaluation import can_evaluate, evaluate
from tflite_types.ops.shapes.facts import Shapes

MAX_ELEMENTS = 1 << 28
"""Of a result that is worked out."""

_MAX_CHAIN = 100


class Constants:
    def __init__(self, model: Model, shapes: Shapes) -> None:
        self._model, self._shapes, self.shape = model, shapes, shapes.shape
        self._chain: dict[Tensor, Array | None] = {}
        self._depth = 0

    @cached_property
    def _writers(self) -> dict[Tensor, Operator]:
        found: dict[Tensor, Operator] = {}
        for op in self._model.operators():
            if all(t in found or self._is_given(t) for t in op.inputs if t) and self._computable(
                op
            ):
                found.update(dict.fromkeys(op.outputs, op))
        return found

    def _is_given(self, tensor: Tensor) -> bool:
        if tensor.constant:
            return not tensor.is_variable and row(tensor.type).bits is not None
        values = self._shapes.computed.get(tensor)
        return values is not None and values.dtype != object

    def _computable(self, op: Operator) -> bool:
        return op_def(op).pure and can_evaluate(op_def(op)) and all(map(self._fits, op.outputs))

    def _fits(self, tensor: Tensor) -> bool:
        shape: Shape | None = self.shape(tensor)
        return (sizes := known(shape)) is not None and math.prod(sizes) <= MAX_ELEMENTS

    def has(self, tensor: Tensor) -> bool:
        """Whether its values can probably be had, without working them out."""
        return self._is_given(tensor) or tensor in self._writers

    def values(self, tensor: Tensor) -> Array | None:
        """Its stored elements."""
        if not self._is_given(tensor):
            return self._worked_out(tensor) if tensor in self._writers else None
        try:
            return tensor.numpy() if tensor.constant else self._shapes.computed[tensor]
        except Error:
            return None

    def results(self, op: Operator) -> list[Array] | None:
        """The stored elements of an operator's outputs."""
        found = evaluate(op, self) if self._computable(op) else None
        return None if found is None or any(array.dtype == object for array in found) else found

    def _worked_out(self, tensor: Tensor) -> Array | None:
        """Values are remembered only until the outermost question has its answer."""
        if tensor not in self._chain and self._depth < _MAX_CHAIN:
            op = self._writers[tensor]
            self._depth += 1
            results = self.results(op)
            self._depth -= 1
            self._chain |= dict.fromkeys(op.outputs)
            self._chain |= zip(op.outputs, results or (), strict=False)
        found = self._chain.get(tensor)
        if not self._depth:
            self._chain.clear()
        return found
