"""The arithmetic of a window that slides over padded data."""

from __future__ import annotations

from collections.abc import Sequence

from tflite_types.format._generated.tflite import Padding
from tflite_types.ops.shape_rules.node import Node
from tflite_types.ops.shape_rules.sizes import Misfit, Shape, Size, Unknown, exceeds


def reach(window: int, dilation: int) -> int:
    """How many elements a window spans."""
    return (window - 1) * dilation + 1


def positions(size: Size, span: Size, stride: int, padding: Padding) -> Size:
    if stride < 1:
        raise Misfit(f"it has a stride of {stride}")
    if padding == Padding.SAME:
        return (size + (stride - 1)) // stride
    if isinstance(size, Unknown) or isinstance(span, Unknown):
        return (size - (span - 1) + (stride - 1)) // stride
    if size + stride - span <= -stride:
        raise Misfit(f"its window of {span} does not fit an axis of {size}")
    return max(size + stride - span, 0) // stride


def same_padding(size: Size, span: int, stride: int) -> tuple[int, int] | None:
    """What SAME adds before and after an axis, if that is known."""
    if isinstance(size, Unknown):
        if stride != 1:
            return None
        size = 1
    total = max((-(-size // stride) - 1) * stride + span - size, 0)
    return total // 2, total - total // 2


def slid(node: Node, sizes: Shape, windows: Shape, axes: str) -> Shape:
    """The output sizes along the axes that the options name by these letters, such as "hw"."""
    padding = node.option("padding", Padding.SAME)
    return tuple(
        positions(
            size,
            (window - 1) * node.option(f"dilation_{axis}_factor", 1) + 1,
            node.option(f"stride_{axis}", 0),
            padding,
        )
        for size, window, axis in zip(sizes, windows, axes, strict=True)
    )


def window_counts(
    sizes: Sequence[Size], windows: Sequence[Size], strides: Sequence[int], dilations: Sequence[int]
) -> Shape:
    """How often a window fits along each axis, without padding. It may not fit at all."""
    counts: list[Size] = []
    for size, window, stride, dilation in zip(sizes, windows, strides, dilations, strict=True):
        span = (window - 1) * dilation + 1
        counts.append(0 if exceeds(span, size) else positions(size, span, stride, Padding.VALID))
    return tuple(counts)
