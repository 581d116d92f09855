"""What Micro's reference kernels ask for, beyond their operands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tflite_types.dtypes.table import TensorType, label, row
from tflite_types.errors import ModelError
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor, named
from tflite_types.ops import operands
from tflite_types.ops.definition import OpDef, Role, op_def
from tflite_types.ops.families import (
    arithmetic,
    convolution,
    dense,
    indexing,
    movement,
    recurrent,
    reduction,
    spatial,
)
from tflite_types.ops.shapes.facts import NONSENSE
from tflite_types.targets.base.builds import Build
from tflite_types.targets.base.data import data_file
from tflite_types.targets.micro_memory.blocks import aligned

POINTER, INT = 8, 4
"""The rules count pointers at their largest. They add a few bytes too many for a 32-bit device."""

_INTEGERS = (TensorType.INT8, TensorType.INT16)
_LARGEST = 2**40
"""Far beyond any arena, and sums of such sizes still fit 64 bits."""


class Request(NamedTuple):
    """The sizes of the buffers that depend on an operator's shapes and options."""

    kept: Sequence[int] = ()
    scratch: Sequence[int] = ()
    """Needed only while it runs."""


Rule = Callable[[Operator], Request]
_RULES: dict[tuple[str, str], Rule] = {}


def rule(*kernels: OpDef | str, library: str = "reference") -> Callable[[Rule], Rule]:
    """For builtins, or for custom operators by name."""

    def register(function: Rule) -> Rule:
        _RULES.update({(library, k if isinstance(k, str) else k.name): function for k in kernels})
        return function

    return register


def request(op: Operator, build: Build) -> Request:
    """With every size aligned. Raises ModelError if the operator makes no sense."""
    if not (asking := _RULES.get((build.library, op.name)) or _RULES.get(("reference", op.name))):
        return Request()
    try:
        kept, scratch = asking(op)
        if not all(0 <= size < _LARGEST for size in (*kept, *scratch)):
            raise ValueError
    except NONSENSE as error:
        raise ModelError(f"the operands or options of {op.name} are not what it takes") from error
    return Request(list(map(aligned, kept)), list(map(aligned, scratch)))


def fixed_bytes(op: Operator, build: Build) -> int | None:
    """Its node, its options and its kernel's own data. None if Micro has no such kernel."""
    sizes: int | dict[str, int] | None = data_file(build.data_file)["arena"].get(op.name)
    return sizes.get(type_key(op), max(sizes.values())) if isinstance(sizes, dict) else sizes


def type_key(op: Operator) -> str:
    """What tells apart the fixed sizes of a kernel that has several."""
    data = operands.first(op, Role.DATA)
    return label(data.type) if data else ""


def tensor_bytes(tensor: Tensor) -> int:
    """Micro gives a whole byte to an element of 4 bits, and stores a handle as an int."""
    bits = 8 * INT if tensor.type == TensorType.RESOURCE else row(tensor.type).bits
    if bits is None:
        raise ModelError(f"{named(tensor)} is of type {label(tensor.type)}, which has no size")
    size = abs(tensor.size) * max(bits // 8, 1)
    if size >= _LARGEST:
        raise ModelError(f"{named(tensor)} has {tensor.size:,} elements")
    return size


def operand(op: Operator, position: int) -> Tensor:
    if (tensor := op.input(position)) is None:
        raise IndexError(position)
    return tensor


def int_array(count: int) -> int:
    """A TfLiteIntArray, which starts with its length."""
    return INT * (count + 1)


def _unpacked(weights: Tensor) -> list[int]:
    return [weights.size] if weights.type == TensorType.INT4 else []


@rule(convolution.CONV_2D, convolution.DEPTHWISE_CONV_2D)
def _convolution(op: Operator) -> Request:
    """A multiplier and a shift for each channel, even in float."""
    weights = operand(op, 1)
    channels = weights.shape[0 if op_def(op) is convolution.CONV_2D else 3]
    return Request([INT * channels] * 2, _unpacked(weights))


@rule(convolution.TRANSPOSE_CONV)
def transposed_convolution(op: Operator) -> Request:
    """In integers it sums the whole output in a wider type."""
    type_, bias, scratch = operand(op, 2).type, op.input(3), []
    if type_ in _INTEGERS:
        scratch.append(op.outputs[0].size * (4 if type_ == TensorType.INT8 else 8))
    if bias and bias.type == type_ == TensorType.INT16:
        scratch.append(8 * bias.size)
    return Request([INT * operand(op, 1).shape[0]] * 2, scratch)


def per_channel(weights: Tensor) -> list[int]:
    scales = len(weights.quantization.scale) if weights.quantization else 1
    return [INT * scales] * 2 if scales > 1 else []


@rule(dense.FULLY_CONNECTED)
def _fully_connected(op: Operator) -> Request:
    return Request(per_channel(operand(op, 1)), _unpacked(operand(op, 1)))


@rule(dense.BATCH_MATMUL)
def matrix_product(op: Operator) -> Request:
    """It keeps a transposed copy of an operand that is not laid out as it likes."""
    kept = [int_array(len(op.outputs[0].shape))]
    for position, copied in enumerate([op.option("adj_x"), not op.option("adj_y")]):
        if copied:
            source = operand(op, position)
            kept += [3 * POINTER, int_array(len(source.shape)), tensor_bytes(source)]
    return Request(kept)


@rule(
    dense.EMBEDDING_LOOKUP,
    indexing.GATHER,
    indexing.GATHER_ND,
    spatial.DEPTH_TO_SPACE,
    spatial.SPACE_TO_DEPTH,
    spatial.L2_POOL_2D,
)
def _own_output_shape(op: Operator) -> Request:
    return Request([int_array(len(op.outputs[0].shape))])


@rule(movement.RESHAPE)
def _reshape(op: Operator) -> Request:
    return _own_output_shape(op) if -1 in op.outputs[0].shape else Request()


@rule(reduction.REDUCE_MAX, reduction.REDUCE_MIN, reduction.REDUCE_ALL)
def _reduction(op: Operator) -> Request:
    return Request(scratch=[INT * len(operand(op, 0).shape), INT * operand(op, 1).size])


@rule(reduction.MEAN, reduction.SUM)
def _sum(op: Operator) -> Request:
    sums = [INT * op.outputs[0].size] if operand(op, 0).type in _INTEGERS else []
    return Request(scratch=[*sums, *_reduction(op).scratch])


@rule(arithmetic.ADD_N)
def _add_n(op: Operator) -> Request:
    return Request(scratch=[POINTER * len(op.inputs)])


@rule(movement.MIRROR_PAD)
def _mirror_pad(op: Operator) -> Request:
    return Request(scratch=[INT * len(operand(op, 0).shape)] * 2)


@rule(recurrent.SVDF)
def svdf(op: Operator) -> Request:
    source, filters = operand(op, 0), operand(op, 1).shape[0]
    widths = [filters, filters // op.option("rank")] if source.type in _INTEGERS else [filters]
    return Request(scratch=[4 * source.shape[0] * width for width in widths])


@rule(recurrent.UNIDIRECTIONAL_SEQUENCE_LSTM)
def _lstm(op: Operator) -> Request:
    """Each gate is two dense layers, and needs a buffer like the cell state."""
    gates = operands.inputs(op, Role.WEIGHT) if operand(op, 0).type in _INTEGERS else []
    kept = [size for weights in gates for size in per_channel(weights)]
    return Request(kept, [tensor_bytes(operand(op, 19))] * 4)
