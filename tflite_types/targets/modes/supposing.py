"""An operator as it would be in other types, to ask an accelerator about. It is in no subgraph."""

from __future__ import annotations

import numpy as np

from tflite_types.dtypes.quantization import Quantization
from tflite_types.dtypes.table import TensorType, row
from tflite_types.dtypes.values import Values
from tflite_types.graph.constant import Computed
from tflite_types.graph.operator import OpCode, Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.numerics import integer_cells
from tflite_types.ops.operand_type import quantized, type_of
from tflite_types.ops.patterns.decoding import Decoding, plain_route
from tflite_types.targets.base.remedies import CASTS
from tflite_types.targets.base.site import Site
from tflite_types.targets.modes.table import MIN_ELEMENTS, Mode, Scheme

_SCALE = 1 / 64
"""Any that no kernel objects to."""


def narrowed(op: Operator) -> Operator:
    """With int32 for int64, and float32 for other floats."""

    def cast(tensor: Tensor) -> Tensor:
        found = None if tensor.is_real and tensor.quantized else CASTS.get(type_of(tensor))
        if found is None:
            return tensor
        result = tensor.like(tensor.name, found.to.type)
        if tensor.constant:
            values, dtype = tensor.values(), row(result.type).dtype
            elements = Values(values.size, lambda *span: values.read(*span).astype(dtype))
            result.data = Computed(elements, result.type)
        return result

    return op.copy([tensor and cast(tensor) for tensor in op.inputs], list(map(cast, op.outputs)))


def in_mode(op: Operator, mode: Mode, site: Site) -> Operator:
    """`site.decoded` learns of the weights that it would have decoded."""
    if op.is_custom:
        return op
    input_roles, output_roles = operands.roles(op)
    types = [mode.activations] * len(op.inputs)
    is_cell = mode.static and op_def(op).recurrent and not integer_cells.obstacle(op)
    if is_cell:
        types = integer_cells.input_types(op, mode.activations)
    supposed = _Supposed(op, mode, site)
    inputs = [
        tensor and supposed.operand(tensor, role, type_, own_type=is_cell)
        for tensor, role, type_ in zip(op.inputs, input_roles, types, strict=True)
    ]
    outputs = list(map(supposed.result, op.outputs, output_roles))
    result = op.copy(inputs, outputs)
    if is_cell:
        result.intermediates = [supposed.result(op.outputs[0], Role.DATA) for _ in range(5)]
    return result


class _Supposed:
    def __init__(self, op: Operator, mode: Mode, site: Site) -> None:
        self.op, self.mode, self.site = op, mode, site

    def result(self, tensor: Tensor, role: Role) -> Tensor:
        if not tensor.is_real:
            return tensor
        result = self.retyped(tensor, self.mode.activations)
        fixed = op_def(self.op).fixed_output(quantized(result.type))
        result.quantization = fixed or result.quantization
        return result

    def operand(self, tensor: Tensor, role: Role, type_: TensorType, *, own_type: bool) -> Tensor:
        mode = self.mode
        if not (tensor.is_real or role is Role.BIAS):
            return tensor
        if own_type or not self.is_constant(tensor):
            return self.retyped(tensor, type_)
        if mode.static:
            type_ = {Role.WEIGHT: mode.weights, Role.BIAS: mode.bias}.get(role, type_)
            return self.retyped(tensor, type_, self.axis(role))
        concerned = role is Role.WEIGHT or not row(mode.weights).is_integer
        if tensor.size < MIN_ELEMENTS or not concerned:
            return self.retyped(tensor, type_)
        stored = self.retyped(tensor, mode.weights, self.axis(role))
        return stored if mode.scheme is Scheme.HYBRID else self.decoded(stored)

    def is_constant(self, tensor: Tensor) -> bool:
        return tensor.constant or tensor in self.site.decoded

    def axis(self, role: Role) -> int | None:
        axis = operands.weight_axis(self.op)
        if axis is None or self.mode.per_axis is False:
            return None
        return {Role.WEIGHT: axis, Role.BIAS: 0}.get(role)

    def retyped(self, tensor: Tensor, type_: TensorType, axis: int | None = None) -> Tensor:
        result = tensor.like(tensor.name, type_)
        result.shape, result.is_variable = self.site.shape(tensor) or (), tensor.is_variable
        if row(type_).is_integer:
            channels = 1 if axis is None else max(result.shape[axis : axis + 1], default=1)
            result.quantization = Quantization.of(np.full(channels, _SCALE), 0, axis or 0)
        if self.is_constant(tensor):
            dtype = row(type_).dtype
            zeros = Values(result.size, lambda start, stop: np.zeros(stop - start, dtype))
            result.data = Computed(zeros, type_)
        return result

    def decoded(self, stored: Tensor) -> Tensor:
        result = stored.like(stored.name, TensorType.FLOAT32)
        decoder = Operator(OpCode(plain_route(stored.type)[0].name), [stored], [result])
        self.site.decoded[result] = Decoding(stored, (decoder,))
        return result
