"""A convolution's sizes and padding along each axis, as TFLite Micro's kernels work them out."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from tflite_types.format._generated.tflite import Padding
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.convolution import TRANSPOSE_CONV
from tflite_types.ops.shape_rules.windows import reach, same_padding

ShapeOf = Callable[[Tensor], tuple[int, ...] | None]


class Axis(NamedTuple):
    """For TRANSPOSE_CONV, it is that of the convolution which leads from its output to its data."""

    input: int
    kernel: int
    output: int
    stride: int
    dilation: int
    before: int
    """The padding at its start."""

    @property
    def overhang(self) -> int:
        """How far the windows reach beyond the input. It is negative if they leave some out."""
        return (self.output - 1) * self.stride + reach(self.kernel, self.dilation) - self.input

    @property
    def padded_windows(self) -> tuple[int, int]:
        """How many reach into the padding, at its start and at its end."""
        after = max(self.overhang, 0) - self.before
        return -(-self.before // self.stride), -(-after // self.stride)


def window_axes(op: Operator, shape_of: ShapeOf) -> tuple[Axis, Axis] | None:
    """The rows and the columns. None if the operands or options make no sense."""
    transposed = op_def(op) is TRANSPOSE_CONV
    tensors = op.input(2 if transposed else 0), op.input(1), *op.outputs[:1]
    shapes = [(tensor and shape_of(tensor)) or () for tensor in tensors]
    if list(map(len, shapes)) != [4, 4, 4]:
        return None
    axes = []
    for index, letter in ((1, "h"), (2, "w")):
        size, kernel, result = [shape[index] for shape in shapes][:: -1 if transposed else 1]
        stride = op.option(f"stride_{letter}", 0)
        dilation = op.option(f"dilation_{letter}_factor", 1)
        if stride < 1:
            return None
        same = op.option("padding") == Padding.SAME
        padding = same_padding(size, reach(kernel, dilation), stride) if same else None
        axes.append(Axis(size, kernel, result, stride, dilation, padding[0] if padding else 0))
    return axes[0], axes[1]


def is_pointwise(rows: Axis, columns: Axis) -> bool:
    return all(axis.kernel == axis.dilation == 1 for axis in (rows, columns))


def runs_as_convolution(rows: Axis, columns: Axis, channels: int) -> bool:
    """Whether CMSIS-NN computes a TRANSPOSE_CONV as a CONV_2D of the data, spread out."""
    return max(rows.stride, columns.stride) <= 2 and channels > 16


def row_of(op: Operator, shape_of: ShapeOf) -> Axis | None:
    """The columns of a convolution that slides along a single row, without dilation."""
    if not (axes := window_axes(op, shape_of)) or is_pointwise(*axes):
        return None
    rows, columns = axes
    return columns if rows.input == rows.kernel == columns.dilation == 1 else None
