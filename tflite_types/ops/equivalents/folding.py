"""Rules that do ahead of time what does not depend on the inputs."""

from __future__ import annotations

import math

import numpy as np

from tflite_types.dtypes.quantization import Quantization
from tflite_types.dtypes.table import row
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import Role
from tflite_types.ops.equivalents.draft import Draft, require, same_type
from tflite_types.ops.families.conversion import CAST, DEQUANTIZE, QUANTIZE
from tflite_types.ops.families.movement import TRANSPOSE, permutation
from tflite_types.ops.patterns.decoding import is_conversion
from tflite_types.ops.shape_rules.node import certain
from tflite_types.ops.shape_rules.sizes import exceeds, known, product

_SMALL = 4096
"""In elements."""


def computed(draft: Draft) -> list[Tensor]:
    """operators on constants replaced by their results"""
    op, definition = draft.op, draft.definition
    rounds = any(t.quantized and t.is_real for t in op.outputs) and not definition.reinterprets
    data = operands.data_operands(op)
    copies = definition.moves and all(same_type(tensor, data[0]) for tensor in data)
    # An integer kernel rounds in its own way, which only it can repeat.
    require(not rounds or copies or (definition is QUANTIZE and not draft.tensor(0).quantized))
    results = certain(draft.around.constants.results(op))
    return [
        draft.stored(values, tensor.type, tensor.quantization)
        for values, tensor in zip(results, op.outputs, strict=True)
    ]


def computed_if_small(draft: Draft) -> list[Tensor]:
    """operators on constants replaced by their results"""
    sizes = [product(draft.shape_of(tensor)) for tensor in draft.op.outputs]
    require(not exceeds(sum(sizes), max([_SMALL, *(t.size for t in draft.op.inputs if t)])))
    return computed(draft)


def known_indices(draft: Draft) -> list[Tensor]:
    """computed shapes replaced by constants"""
    inputs = list(draft.op.inputs)
    for position, tensor in operands.with_role(draft.op, Role.INDEX):
        if not tensor.constant and (values := draft.around.constants.values(tensor)) is not None:
            inputs[position] = draft.stored(values, tensor.type)
    require(draft.definition.pure and inputs != draft.op.inputs)
    return draft.again(draft.op, inputs)


def moved_before_decoding(draft: Draft) -> Tensor:
    """transposes and reshapes of compressed weights done ahead of time"""
    decoder = draft.own_writer(draft.tensor(0), DEQUANTIZE, CAST)
    source = decoder.operands()[0]
    require(draft.is_private(source) and not (source.blocks or source.sparsity))
    require(is_conversion(decoder) and draft.output not in draft.graph.outputs)
    moved = (
        _transposed(draft, source) if draft.definition is TRANSPOSE else _reshaped(draft, source)
    )
    moved.name = source.name
    return draft.again(decoder, [moved])[0]


def _transposed(draft: Draft, source: Tensor) -> Tensor:
    order, quantization = permutation(draft), source.quantization
    if quantization and quantization.per_axis:
        quantization = quantization._replace(axis=order.index(quantization.axis))
    require(row(source.type).bits)
    return draft.stored(np.transpose(source.numpy(), order), source.type, quantization)


def _reshaped(draft: Draft, source: Tensor) -> Tensor:
    shape = certain(known(draft.shape_of(draft.output)))
    moved = draft.keep(source.copy())
    moved.shape, moved.shape_signature = shape, ()
    if source.quantization and source.quantization.per_axis:
        moved.quantization = _on_same_channels(source.quantization, source.shape, moved.shape)
    return moved


def _on_same_channels(
    old: Quantization, before: tuple[int, ...], after: tuple[int, ...]
) -> Quantization:
    """Per-axis parameters survive a reshape that leaves their axis whole."""
    place = math.prod(before[: old.axis]), before[old.axis]
    axes = [axis for axis, size in enumerate(after) if (math.prod(after[:axis]), size) == place]
    require(axes)
    return old._replace(axis=axes[0])
