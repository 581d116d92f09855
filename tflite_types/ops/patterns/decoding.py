"""Looking through the operators that only change how values are represented."""

from __future__ import annotations

from typing import NamedTuple

from tflite_types.dtypes.affine import Affine
from tflite_types.dtypes.quantization import Quantization, for_range
from tflite_types.dtypes.table import TensorType, row
from tflite_types.dtypes.values import Values
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import OpDef, op_def
from tflite_types.ops.families.arithmetic import MUL
from tflite_types.ops.families.conversion import CAST, DENSIFY, DEQUANTIZE, FAKE_QUANT, QUANTIZE
from tflite_types.ops.uninterpreted import has_custom_quantization, uninterpreted

Route = tuple[OpDef, ...]
"""The operators that decode a constant, in order."""

SCALED_ROUTE: Route = (DEQUANTIZE, MUL)
"""DEQUANTIZE with scale 1, then MUL by a scale per channel: per-axis weights for any runtime."""

_CONVERSIONS = {definition.name for definition in (QUANTIZE, DEQUANTIZE, CAST)}
DECODERS = {definition.name for definition in (DEQUANTIZE, CAST, DENSIFY, MUL)}
_MAX_CONVERSIONS = 3


class Decoding(NamedTuple):
    """A constant as it is stored, and the operators that decode it, in order."""

    stored: Tensor
    steps: tuple[Operator, ...] = ()

    @property
    def route(self) -> Route:
        return tuple(map(op_def, self.steps))

    @property
    def dense_route(self) -> Route:
        """The route without the step that makes a sparse constant dense."""
        return self.route[1:] if self.steps and densifies(self.steps[0]) else self.route

    @property
    def factors(self) -> Tensor | None:
        """The per-channel scales of the scaled route."""
        return self.steps[-1].inputs[1] if self.steps and op_def(self.steps[-1]) is MUL else None

    @property
    def quantization(self) -> Quantization | None:
        if (factors := self.factors) is None:
            return self.stored.quantization
        return Quantization.of(factors.values().all(), 0, factors.shape.index(factors.size))

    def real_values(self) -> Values:
        if self.factors and (quantization := self.quantization):
            return Affine.of(quantization, self.stored.shape).dequantize(self.stored.values())
        return self.stored.real_values()


def decodings(graph: Subgraph) -> dict[Tensor, Decoding]:
    """Every tensor that is just a decoded constant."""
    found: dict[Tensor, Decoding] = {}
    for op in graph.operators:
        if op.code.kind not in DECODERS or len(op.outputs) != 1 or not (source := op.input(0)):
            continue
        before = Decoding(source) if source.constant else found.get(source)
        if before and before.stored.shape == op.outputs[0].shape and _decodes(op, source, before):
            found[op.outputs[0]] = Decoding(before.stored, (*before.steps, op))
    return found


def _decodes(op: Operator, source: Tensor, before: Decoding) -> bool:
    definition = op_def(op)
    if uninterpreted(op):
        return False
    if definition is DENSIFY:
        return source.sparsity is not None
    if op.outputs[0].type != TensorType.FLOAT32:
        return False
    if definition is MUL:
        return _scales_channels(op, before)
    return row(source.type).kind == "float" or (definition is DEQUANTIZE and source.quantized)


def _scales_channels(op: Operator, before: Decoding) -> bool:
    factors, stored = op.input(1), before.stored
    if before.route != (DEQUANTIZE,) or stored.quantization != Quantization.of(1):
        return False
    if op.option("fused_activation_function") or not (factors and factors.constant):
        return False
    return (
        factors.type == TensorType.FLOAT32
        and len(factors.shape) == len(stored.shape)
        and factors.size in factors.shape
        and all(n in (1, m) for n, m in zip(factors.shape, stored.shape, strict=True))
    )


def plain_route(stored: TensorType) -> Route:
    """The one operator that makes float32 of a constant of this type."""
    return (CAST,) if stored in (TensorType.BFLOAT16, TensorType.FLOAT64) else (DEQUANTIZE,)


def converting(*operands: Tensor) -> OpDef:
    """The kind of operator that converts between such tensors, or copies if they are alike."""
    return QUANTIZE if any(tensor.quantized for tensor in operands) else CAST


def may_convert(op: Operator) -> bool:
    """Whether it is of a kind that converts, whatever its operands."""
    return op.code.kind in _CONVERSIONS


def may_decode(op: Operator) -> bool:
    """Whether it is of a kind that converts or decodes, whatever its operands."""
    return op.code.kind in DECODERS or may_convert(op)


def dequantizes(op: Operator) -> bool:
    return op_def(op) is DEQUANTIZE


def densifies(op: Operator) -> bool:
    return op_def(op) is DENSIFY


def is_conversion(op: Operator) -> bool:
    """Whether an operator only changes how values are represented.

    CAST ignores quantization parameters, so on a quantized tensor it is real arithmetic.
    """
    if op.code.kind not in _CONVERSIONS or len(op.outputs) != 1:
        return False
    source, result = op.input(0), op.outputs[0]
    if source is None or has_custom_quantization(source) or has_custom_quantization(result):
        return False
    if op_def(op) is CAST:
        return not (source.quantized or result.quantized)
    return all(t.quantized or row(t.type).kind == "float" for t in (source, result))


def boundary_twin(graph: Subgraph, tensor: Tensor, is_input: bool) -> Tensor | None:
    """The input that a tensor is converted from, or the output that it is converted to."""
    for _ in range(_MAX_CONVERSIONS + 1):
        if tensor in (graph.inputs if is_input else graph.outputs):
            return tensor
        near = [graph.producer(tensor)] if is_input else graph.consumers(tensor)
        steps = [op for op in near if op and is_conversion(op)]
        if len(steps) != 1:
            break
        tensor = steps[0].operands()[0] if is_input else steps[0].outputs[0]
    return None


class FakeQuantization(NamedTuple):
    """Operators that round floats to 8 bits or fewer and give floats again, as in training."""

    steps: tuple[Operator, ...]
    type: TensorType
    quantization: Quantization

    @property
    def result(self) -> Tensor:
        return self.steps[-1].outputs[0]


def fake_quantization(graph: Subgraph, op: Operator) -> FakeQuantization | None:
    """The fake quantization that starts at an operator, if there is one."""
    source = op.input(0)
    if not (op_def(op).rounds and source and source.type == TensorType.FLOAT32 and op.outputs):
        return None
    if op_def(op) is FAKE_QUANT and op.option("num_bits") == 8:
        span = for_range(TensorType.UINT8, op.option("min"), op.option("max"))
        return FakeQuantization((op,), TensorType.UINT8, span)
    middle, back = op.outputs[0], graph.only_consumer(op.outputs[0])
    if middle.quantized and middle.quantization and (row(middle.type).bits or 0) <= 8:
        if back and dequantizes(back) and back.outputs[0].type == TensorType.FLOAT32:
            return FakeQuantization((op, back), middle.type, middle.quantization)
    return None
