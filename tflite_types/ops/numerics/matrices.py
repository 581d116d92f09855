"""Viewing a convolution or a dense layer as rows of inputs times a matrix."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from tflite_types.format._generated.tflite import Padding
from tflite_types.format.table import Array
from tflite_types.graph.operator import Operator
from tflite_types.ops import operands
from tflite_types.ops.definition import OpDef, op_def
from tflite_types.ops.families.convolution import CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV
from tflite_types.ops.families.dense import BATCH_MATMUL, FULLY_CONNECTED
from tflite_types.ops.shape_rules.windows import reach, same_padding


class Product:
    """A dense layer. Its matrix has a row for each output channel, and `depth` columns.

    The channels of a convolution may form groups, each of which sees its own rows of inputs.
    """

    def __init__(self, op: Operator, shape: tuple[int, ...], axis: int) -> None:
        self.op, self.shape, self.axis = op, shape, axis
        self.channels = shape[axis]
        self.depth = math.prod(shape) // self.channels

    def matrix(self, weights: Array) -> Array:
        return np.moveaxis(weights.reshape(self.shape), self.axis, 0).reshape(self.channels, -1)

    def weights(self, matrix: Array) -> Array:
        """The inverse of `matrix`."""
        others = self.shape[: self.axis] + self.shape[self.axis + 1 :]
        return np.ascontiguousarray(np.moveaxis(matrix.reshape(-1, *others), 0, self.axis))

    def rows(self, data: Array, most: int, seed: int) -> Array:
        """Sample the input rows that the matrix multiplies, as groups x rows x depth."""
        data = data.swapaxes(-1, -2) if self.op.option("adj_x") else data
        rows = data.reshape(-1, self.depth)
        return rows[_chosen(len(rows), most, seed)][None]


class _Convolution(Product):
    def rows(self, data: Array, most: int, seed: int) -> Array:
        windows = np.moveaxis(self.windows(data), 3, -1)  # Channels lie side by side.
        picked = _chosen(math.prod(windows.shape[:3]), most, seed)
        patches = windows[np.unravel_index(picked, windows.shape[:3])]
        height, width = self.shape[1:3]
        grouped = patches.reshape(len(picked), height, width, -1, self.depth // (height * width))
        by_group = np.ascontiguousarray(grouped.transpose(3, 0, 1, 2, 4))  # For quick products.
        return by_group.reshape(len(by_group), len(picked), self.depth)

    def by_axis(self, name: str) -> list[int]:
        return [self.op.option(name.format(axis), 1) for axis in "hw"]

    def windows(self, data: Array) -> Array:
        """A view, as batch x rows x columns x channels x kernel rows x kernel columns."""
        strides, gaps = self.by_axis("stride_{}"), self.by_axis("dilation_{}_factor")
        spans = list(map(reach, self.shape[1:3], gaps))
        if self.op.option("padding") == Padding.SAME:
            data = _padded(data, list(map(same_padding, data.shape[1:3], spans, strides)))
        view = np.lib.stride_tricks.sliding_window_view(data, spans, (1, 2))
        return np.asarray(view[:, :: strides[0], :: strides[1], :, :: gaps[0], :: gaps[1]])


class _Transposed(_Convolution):
    def windows(self, data: Array) -> Array:
        """It convolves the input, spread out by its strides, with the flipped kernel."""
        (batch, height, width, channels), (down, across) = data.shape, self.by_axis("stride_{}")
        spread = np.zeros((batch, height * down, width * across, channels), data.dtype)
        spread[:, ::down, ::across] = data
        kernel = self.shape[1:3]
        padded = _padded(spread, [(size - 1, 0) for size in kernel])
        view = np.lib.stride_tricks.sliding_window_view(padded, kernel, (1, 2))
        return np.asarray(view[..., ::-1, ::-1])


def _padded(data: Array, amounts: list[tuple[int, int] | None]) -> Array:
    (top, bottom), (left, right) = (amount or (0, 0) for amount in amounts)
    if not (top or bottom or left or right):
        return data
    batch, height, width, channels = data.shape
    padded = np.zeros((batch, top + height + bottom, left + width + right, channels), data.dtype)
    padded[:, top : top + height, left : left + width] = data
    return padded


@lru_cache(maxsize=1)  # The same rows are taken from the float model and the quantized one.
def _chosen(count: int, most: int, seed: int) -> Array:
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(seed).choice(count, most, replace=False))


_PRODUCTS: dict[OpDef, type[Product]] = {
    BATCH_MATMUL: Product,
    CONV_2D: _Convolution,
    DEPTHWISE_CONV_2D: _Convolution,
    FULLY_CONNECTED: Product,
    TRANSPOSE_CONV: _Transposed,
}


def as_product(op: Operator) -> Product | None:
    """None for any other operator, for a batch of matrices, and for a layer without results."""
    kind, weight, axis = _PRODUCTS.get(op_def(op)), op.input(1), operands.weight_axis(op)
    if not (kind and weight and weight.size) or axis is None or operands.has_shuffled_weights(op):
        return None
    if not op.outputs[0].size:
        return None
    if kind is Product and math.prod(weight.shape[:-2]) > 1:
        return None
    return kind(op, weight.shape, axis)
