"""Replacements for the custom operators whose meaning we know."""

from __future__ import annotations

import numpy as np

from tflite_types.dtypes.table import TensorType
from tflite_types.format._generated import tflite as fb
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.custom_options import custom_integer, custom_options
from tflite_types.ops.definition import op_def
from tflite_types.ops.equivalents.draft import Draft, require
from tflite_types.ops.families.comparison import EQUAL, SELECT_V2
from tflite_types.ops.families.conversion import CAST, DEQUANTIZE, QUANTIZE
from tflite_types.ops.families.convolution import TRANSPOSE_CONV
from tflite_types.ops.families.custom import MAX_UNPOOL, padding_of
from tflite_types.ops.families.reduction import ARG_MAX
from tflite_types.ops.families.spatial import DEPTH_TO_SPACE, MAX_POOL_2D, SPACE_TO_DEPTH
from tflite_types.ops.shape_rules.node import certain

_T = TensorType


def float_inputs(draft: Draft) -> list[Tensor]:
    """the inputs of TFLite_Detection_PostProcess converted to float32"""
    inputs = [draft.tensor(position) for position in range(3)]
    require(any(tensor.quantized for tensor in inputs))
    return draft.again(draft.op, [_as_float(draft, tensor) for tensor in inputs])


def _as_float(draft: Draft, tensor: Tensor) -> Tensor:
    if not tensor.quantized:
        return tensor
    if tensor.constant:
        return draft.stored(tensor.dequantize(), _T.FLOAT32)
    writer = draft.graph.producer(tensor)
    if writer and op_def(writer) is QUANTIZE and _holds_the_same(writer.operands()[0], tensor):
        tensor = writer.operands()[0]
    return draft.add(DEQUANTIZE, tensor, like=tensor.like("", _T.FLOAT32))


def _holds_the_same(signed: Tensor, unsigned: Tensor) -> bool:
    if not (signed.type == _T.INT8 and signed.quantization and unsigned.quantization):
        return False
    scale, zero_point = signed.quantization.first
    return unsigned.type == _T.UINT8 and unsigned.quantization.first == (scale, zero_point + 128)


def transposed_convolution(draft: Draft) -> Tensor:
    """Convolution2DTransposeBias written as TRANSPOSE_CONV"""
    options = fb.TransposeConvOptions(
        padding=certain(padding_of(draft.op)),
        stride_w=custom_integer(draft.op, "stride_width"),
        stride_h=custom_integer(draft.op, "stride_height"),
    )
    data, weights, bias = (draft.tensor(position) for position in range(3))
    shape = draft.indices(draft.shape_of(draft.output))
    return draft.add(TRANSPOSE_CONV, shape, weights, data, bias, options=options)


def _tile_side(op: Operator) -> int:
    """The side of a pool's square window, which has to be its stride too."""
    names = "filter_width", "filter_height", "stride_width", "stride_height"
    side, *others = {custom_integer(op, name) for name in names}
    require(not others and not custom_options(op)["activation"])
    return side


def pooling_with_indices(draft: Draft) -> list[Tensor]:
    """MaxPoolingWithArgmax2D written with MAX_POOL_2D and ARG_MAX"""
    side, data, indices = _tile_side(draft.op), draft.tensor(0), draft.op.outputs[1]
    readers = draft.graph.consumers(indices)
    require(indices not in draft.graph.outputs and all(op_def(op) is MAX_UNPOOL for op in readers))
    options = fb.Pool2DOptions(fb.Padding.VALID, side, side, side, side)
    pooled = draft.add(MAX_POOL_2D, data, options=options)
    batch, height, width, channels = draft.shape_of(pooled)
    tiles = draft.add(SPACE_TO_DEPTH, data, options=fb.SpaceToDepthOptions(side))
    # The kernel goes through a window column by column, and keeps the first of equal values.
    tiles = draft.transpose(
        draft.reshape(tiles, (batch * height * width, side, side, channels)), (0, 2, 1, 3)
    )
    tiles = draft.reshape(tiles, (batch * height * width, side * side, channels))
    places = draft.add(ARG_MAX, tiles, draft.indices(1), like=data.like("", _T.INT32))
    places = draft.reshape(places, draft.shape_of(pooled))
    return [pooled, draft.add(CAST, places, like=indices)]


def unpooling(draft: Draft) -> Tensor:
    """MaxUnpooling2D written with SELECT_V2 and DEPTH_TO_SPACE"""
    side, data = _tile_side(draft.op), draft.tensor(0)
    # Only a pool that has been replaced numbers its places as this does.
    places = draft.writer(draft.tensor(1), CAST).operands()[0]
    draft.writer(draft.before_reshapes(places), ARG_MAX)
    batch, height, width, channels = draft.shape(0, rank=4)
    rows, count = (batch * height * width, 1, channels), side * side
    every_place = draft.indices(np.arange(count).reshape(side, side).T.reshape(1, count, 1))
    chosen = draft.add(EQUAL, draft.reshape(places, rows), every_place, like=data.like("", _T.BOOL))
    values = draft.reshape(data, rows)
    tiles = draft.add(SELECT_V2, chosen, values, draft.constant(0, data), like=data)
    tiles = draft.reshape(tiles, (batch, height, width, channels * count))
    return draft.add(DEPTH_TO_SPACE, tiles, options=fb.DepthToSpaceOptions(side))
