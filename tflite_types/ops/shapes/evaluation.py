"""Computing an operator's results from known operands, as its kernel would."""

from __future__ import annotations

import numpy as np

from tflite_types.dtypes import casts
from tflite_types.dtypes.quantization import Quantization
from tflite_types.dtypes.table import TensorType, row
from tflite_types.format.table import Array
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import OpDef, op_def
from tflite_types.ops.numerics import clamping
from tflite_types.ops.shape_rules.node import Knowledge, Node, Unknowable, certain
from tflite_types.ops.shape_rules.sizes import Misfit, Shape, is_known, known
from tflite_types.ops.uninterpreted import uninterpreted

_FAULTS = (Unknowable, Misfit, ArithmeticError, IndexError, TypeError, ValueError)
"""What NumPy raises for operands that a kernel would refuse too."""


def can_evaluate(definition: OpDef) -> bool:
    return definition.evaluate is not None or definition.function is not None


def evaluate(op: Operator, knowledge: Knowledge) -> list[Array] | None:
    """The stored elements of each output, or None if they cannot be had for certain."""
    if uninterpreted(op):
        return None
    definition = op_def(op)
    as_stored = definition.reinterprets or definition.reads_only_shape or _only_moves(op)
    node = Node(op, knowledge if as_stored else _RealValues(knowledge))
    try:
        with np.errstate(all="raise", under="ignore"):
            results = [_clamped(op, np.asarray(result)) for result in _results(definition, node)]
            return [
                _stored(result, tensor, knowledge.shape(tensor), as_stored)
                for result, tensor in zip(results, op.outputs, strict=True)
            ]
    except _FAULTS:
        return None


def _only_moves(op: Operator) -> bool:
    data = operands.data_operands(op)
    return op_def(op).moves and len({_parameters(tensor) for tensor in data}) == 1


def _parameters(tensor: Tensor) -> Quantization | None:
    """Old converters gave shape tensors parameters too, which mean nothing."""
    return tensor.quantization if tensor.quantized and tensor.is_real else None


def _results(definition: OpDef, node: Node) -> list[Array]:
    if not (definition.moves or definition.keeps_symbols):
        data = (node.knowledge.values(t) for t in node.op.inputs if t)
        if any(values is not None and values.dtype == object for values in data):
            raise Unknowable
    if definition.function:
        settings = [node.option(name, 0) for name in definition.function_options]
        return [definition.function(*node.arrays(), *settings)]
    result = certain(definition.evaluate)(node)
    return result if isinstance(result, list) else [result]


def _clamped(op: Operator, result: Array) -> Array:
    activation = clamping.fused(op)
    if activation is None:
        return result
    if activation not in clamping.FUSABLE or op_def(op).moves or result.dtype == object:
        raise Unknowable
    assert activation.function
    return np.asarray(activation.function(result))


def _stored(result: Array, tensor: Tensor, shape: Shape | None, as_stored: bool) -> Array:
    entry = row(tensor.type)
    if result.shape != known(shape) or entry.bits is None or tensor.blocks:
        raise Unknowable
    if result.dtype == object and not is_known(result.flat):
        if tensor.type not in (TensorType.INT32, TensorType.INT64):
            raise Unknowable
        return result
    if _parameters(tensor) and not as_stored:
        return _quantized(result, tensor)
    return _converted(result, tensor.type)


def _converted(result: Array, type_: TensorType) -> Array:
    entry = row(type_)
    if result.dtype == entry.dtype and type_ != TensorType.BFLOAT16:
        return result
    if result.dtype.kind == "c":
        raise Unknowable
    if entry.kind == "float":
        return casts.cast(result.astype(np.float64).reshape(-1), type_).reshape(result.shape)
    # Kernels differ on what they do with a value that the type cannot hold.
    if entry.is_integer and result.size:
        low, high = entry.limits
        if not low <= result.min() <= result.max() <= high:
            raise Unknowable
    return result.astype(entry.dtype)


def _spread(values: Array, tensor: Tensor, rank: int) -> Array:
    """Scales or zero points, shaped to broadcast against the tensor."""
    assert tensor.quantization
    axis = tensor.quantization.axis
    return values.reshape([-1 if i == axis else 1 for i in range(rank)] if len(values) > 1 else [])


def _quantized(real: Array, tensor: Tensor) -> Array:
    """Rounded half away from zero, as the reference kernels do."""
    assert tensor.quantization
    steps = real.astype(np.float32) / _spread(tensor.quantization.scale, tensor, real.ndim)
    steps = np.trunc(steps.astype(np.float64) + np.copysign(0.5, steps))
    steps = steps + _spread(tensor.quantization.zero_points(), tensor, real.ndim)
    return np.asarray(np.clip(steps, *row(tensor.type).limits)).astype(row(tensor.type).dtype)


class _RealValues:
    """Other knowledge, with the real numbers that quantized tensors stand for."""

    def __init__(self, knowledge: Knowledge) -> None:
        self.knowledge = knowledge

    def shape(self, tensor: Tensor) -> Shape | None:
        return self.knowledge.shape(tensor)

    def values(self, tensor: Tensor) -> Array | None:
        stored, quantization = self.knowledge.values(tensor), _parameters(tensor)
        if tensor.blocks or stored is None:
            return None
        if quantization is None:  # Wide integers show an overflow, where narrow ones would wrap.
            return stored.astype(np.int64) if stored.dtype.kind == "i" else stored
        steps = stored.astype(np.int64) - _spread(quantization.zero_points(), tensor, stored.ndim)
        return np.asarray(
            steps.astype(np.float32) * _spread(quantization.scale, tensor, stored.ndim)
        )
