"""Rules that steer a layer clear of the faults in a microcontroller's optimized kernels."""

from __future__ import annotations

import numpy as np

from tflite_types.dtypes.quantization import Quantization
from tflite_types.dtypes.table import TensorType
from tflite_types.format._generated import tflite as fb
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.equivalents.draft import Draft, require
from tflite_types.ops.families.comparison import NOT_EQUAL
from tflite_types.ops.families.movement import CONCATENATION, PAD, SPLIT
from tflite_types.ops.shape_rules.node import certain
from tflite_types.ops.shape_rules.sizes import known

_CHANNELS = 3


def row_as_column(draft: Draft) -> list[Tensor]:
    """convolutions along a row turned to run along a column"""
    (batch, height, width, channels), weights = draft.shape(0), draft.tensor(1)
    require(height == weights.shape[1] == 1 and weights.constant)
    require(not (weights.sparsity or weights.blocks))
    turned = draft.keep(weights.copy())
    turned.shape = tuple(weights.shape[axis] for axis in (0, 2, 1, 3))
    turned.shape_signature = ()
    inputs = draft.reshape(draft.tensor(0), (batch, width, 1, channels)), turned
    results = draft.again(
        draft.op,
        [*inputs, *draft.op.inputs[2:]],
        stride_h=draft.option("stride_w"),
        stride_w=1,
        dilation_h_factor=draft.option("dilation_w_factor", 1),
        dilation_w_factor=1,
    )
    return draft.as_outputs(results)


def groups_apart(draft: Draft) -> Tensor:
    """grouped convolutions written as one CONV_2D for each group"""
    data = draft.tensor(0)
    channels, depth = certain(known([draft.shape(0)[_CHANNELS], draft.shape(1)[_CHANNELS]]))
    require((groups := channels // depth) > 1)
    inputs, options = [draft.indices(_CHANNELS), data], fb.SplitOptions(num_splits=groups)
    parts = draft.add_many(SPLIT, inputs, [data] * groups, options)
    constants = [_by_group(draft, tensor, groups) for tensor in draft.op.inputs[1:] if tensor]
    results = [draft.again(draft.op, own)[0] for own in zip(parts, *constants, strict=True)]
    return draft.add(CONCATENATION, *results, options=fb.ConcatenationOptions(axis=_CHANNELS))


def _by_group(draft: Draft, constant: Tensor, groups: int) -> list[Tensor]:
    """Weights or a bias, split along the first axis with their scales."""
    require(constant.constant and not (constant.sparsity or constant.blocks))
    parameters = [constant.quantization] * groups
    if (whole := constant.quantization) and whole.per_axis:
        pairs = zip(
            np.split(whole.scale, groups), np.split(whole.zero_points(), groups), strict=True
        )
        parameters = [Quantization(scale, zero_points, 0) for scale, zero_points in pairs]
    parts = zip(np.split(constant.numpy(), groups), parameters, strict=True)
    return [draft.stored(values, constant.type, own) for values, own in parts]


def kernel_up_to_the_edge(draft: Draft) -> list[Tensor]:
    """the kernel of TRANSPOSE_CONV filled up with zeros, so that it reaches every output"""
    weights, result = draft.tensor(1), certain(known(draft.shape_of(draft.output)))
    require(draft.option("padding") == fb.Padding.VALID and weights.constant)
    require(not (weights.quantization and weights.quantization.zero_point.any()))
    data, amounts = certain(known(draft.shape(2))), [(0, 0)] * 4
    for axis, stride in ((1, draft.option("stride_h")), (2, draft.option("stride_w"))):
        amounts[axis] = 0, max(result[axis] - (data[axis] - 1) * stride - weights.shape[axis], 0)
    require(np.any(amounts))
    wider = draft.stored(np.pad(weights.numpy(), amounts), weights.type, weights.quantization)
    return draft.again(draft.op, [draft.tensor(0), wider, *draft.op.inputs[2:]])


def padding_first(draft: Draft) -> list[Tensor]:
    """the padding of SPACE_TO_BATCH_ND written as PAD"""
    amounts = np.reshape(draft.integers(2), (-1, 2))
    require(amounts.any())
    padded = draft.add(PAD, draft.tensor(0), draft.indices([(0, 0), *amounts, (0, 0)]))
    return draft.again(draft.op, [padded, draft.tensor(1), draft.indices(0 * amounts)])


def cast_as_comparison(draft: Draft) -> Tensor:
    """CAST to bool written as NOT_EQUAL"""
    data = draft.tensor(0)
    require(draft.output.type == TensorType.BOOL and not data.quantized)
    return draft.add(NOT_EQUAL, data, draft.constant(0, data), like=draft.output)
