"""Making the data, the tensors and the decoding operators of a weight in some storage."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tflite_types.dtypes import casts
from tflite_types.dtypes.quantization import Quantization
from tflite_types.dtypes.table import TensorType, label, row
from tflite_types.errors import Refusal
from tflite_types.format._generated import tflite as fb
from tflite_types.format.table import Array
from tflite_types.graph.constant import Computed, Constant
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Blocks, Tensor, constant_of
from tflite_types.ops.families.movement import RESHAPE
from tflite_types.ops.numerics import clamping
from tflite_types.ops.operand_type import Spread
from tflite_types.ops.patterns.decoding import SCALED_ROUTE, Decoding
from tflite_types.ops.patterns.flattening import flattens
from tflite_types.ops.patterns.pointwise import matrix
from tflite_types.rewriting.editing import new_operator
from tflite_types.rewriting.quantizers.base import QuantizedWeight, WeightQuantizer
from tflite_types.rewriting.weights.storage import Storage

_T = TensorType


class StoredWeight(NamedTuple):
    """A weight in its new storage. The data is computed only when the file is written."""

    data: Constant
    quantization: Quantization | None = None
    block_scales: Constant | None = None
    bias_shift: Array | None = None


def in_storage(
    op: Operator, weight: Decoding, storage: Storage, quantizer: WeightQuantizer
) -> StoredWeight | Refusal:
    if not row(storage.type).is_integer:
        return _as_float(weight, storage.type)
    result = _same_integers(weight, storage) or quantizer.quantize(op, weight, storage.layout)
    if isinstance(result, Refusal):
        return result
    scales = None if result.block_scales is None else Computed(result.block_scales, _T.FLOAT16)
    data = Computed(result.integers, storage.type)
    return StoredWeight(data, result.quantization, scales, result.bias_shift)


def _as_float(weight: Decoding, type_: TensorType) -> StoredWeight | Refusal:
    # float64 goes to a narrow float in one rounding, not two.
    stored, wide = weight.stored, weight.stored.type == _T.FLOAT64
    real = stored.values() if wide else weight.real_values()
    extremes = real.extremes() if type_ != _T.FLOAT32 or wide else (0, 0)
    if (value := casts.misfit(extremes, type_)) is not None:
        reason = f"{stored.name!r} holds {value:.9g}, which overflows {label(type_)}"
        return Refusal("overflow", reason)
    if type_ == _T.FLOAT16 and (value := casts.vanishing(extremes)) is not None:
        reason = f"{stored.name!r} holds nothing over {value:.3g}, which underflows float16"
        return Refusal("underflow", reason)
    return StoredWeight(Computed(casts.lazy_cast(real, type_), type_))


def _same_integers(weight: Decoding, storage: Storage) -> QuantizedWeight | None:
    """Keep a weight's integers if only the layout of its scales or its decoder changes."""
    stored, old = weight.stored, weight.quantization
    if stored.type != storage.type or old is None or storage.block_size or old.zero_point.any():
        return None
    if old.per_axis and (storage.uniform or old.axis != storage.axis):
        return None
    scales = np.broadcast_to(old.scale, 1 if storage.axis is None else stored.shape[storage.axis])
    return QuantizedWeight(stored.values(), Quantization.of(scales, 0, storage.axis or 0))


def build(
    graph: Subgraph, like: Tensor, storage: Storage, weight: StoredWeight, reader: Operator
) -> Tensor:
    """Put a weight in the graph, decoded before `reader`, and return the tensor to read."""
    name, shape = like.name, matrix(like.shape) if storage.dense else like.shape
    tensor = Tensor(name, storage.type, shape, weight.quantization, weight.data)
    if storage.route == SCALED_ROUTE:
        tensor.quantization = Quantization.of(1)
    graph.add(tensor)
    if weight.block_scales:
        graph.update(tensor, blocks=_blocks(graph, tensor, storage, weight.block_scales))
    if not storage.route:
        return tensor
    decoded = graph.add(Tensor(f"{name}_decoded", _T.FLOAT32, shape))
    graph.insert([new_operator(storage.route[0], [tensor], decoded)], reader)
    if storage.route != SCALED_ROUTE:
        return decoded
    assert weight.quantization
    along_axis = [n if i == storage.axis else 1 for i, n in enumerate(shape)]
    scales = weight.quantization.scale.reshape(along_axis)
    factors = graph.add(constant_of(f"{name}_scales", _T.FLOAT32, scales))
    scaled = graph.add(Tensor(f"{name}_scaled", _T.FLOAT32, shape))
    multiply = storage.route[1]
    graph.insert(
        [new_operator(multiply, [decoded, factors], scaled, multiply.default_options())], reader
    )
    return scaled


def _blocks(graph: Subgraph, like: Tensor, storage: Storage, scales: Constant) -> Blocks:
    extents = storage.extents(like.shape)
    counts = tuple(n // extent for n, extent in zip(like.shape, extents, strict=True))
    table = fb.BlockwiseQuantization(block_size=storage.block_size)
    if storage.spread is Spread.TILE:
        table = fb.BlockwiseQuantization(block_shape=extents)
    return Blocks(
        graph.add(Tensor(f"{like.name}_scales", _T.FLOAT16, counts, data=scales)), None, table
    )


def split_off_activation(graph: Subgraph, op: Operator) -> bool:
    """Have a fused activation follow its float operator instead. False if there is none to."""
    activation, result = clamping.fused(op), op.outputs[0]
    if activation is None or activation not in clamping.FUSABLE:
        return False
    unclamped = graph.add(result.like(f"{result.name}_unclamped", result.type))
    graph.update(op, outputs=[unclamped], options=clamping.unclamped(op).options)
    graph.insert_after(op, [new_operator(activation, [unclamped], result)])
    return True


def flatten_apart(graph: Subgraph, op: Operator) -> bool:
    """Have a RESHAPE do the flattening that a dense layer does itself. False if it does none."""
    source = op.operands()[0]
    if not flattens(op, source.shape) or op.option("keep_num_dims"):
        return False
    depth = op.operands()[1].shape[-1]
    rows = Tensor(f"{source.name}_rows", source.type, (source.size // depth, depth))
    if -1 in source.shape_signature:
        rows.shape_signature = (-1, depth)
    sizes = constant_of(f"{source.name}_row_shape", _T.INT32, np.array([-1, depth], np.int32))
    graph.insert([new_operator(RESHAPE, [source, graph.add(sizes)], graph.add(rows))], before=op)
    graph.set_input(op, 0, rows)
    return True
