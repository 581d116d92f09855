"""StableHLO operators, of which runtimes have few. Composites and CASE are control flow."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from tflite_types.format._generated import tflite as fb
from tflite_types.ops.definition import OpDef
from tflite_types.ops.families.indexing import updated_shape
from tflite_types.ops.families.movement import joined_shape
from tflite_types.ops.shape_rules.node import Node, like, stated
from tflite_types.ops.shape_rules.sizes import Shape, Size, exceeds
from tflite_types.ops.shape_rules.windows import window_counts


def _picked(shape: Shape, axes: Iterable[int]) -> Shape:
    return tuple(shape[axis] for axis in axes)


def _without(shape: Sequence[Size], axes: Collection[int]) -> Shape:
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def _each_axis(node: Node, name: str, rank: int, default: int = 1) -> Sequence[int]:
    return node.option(name) or [default] * rank


def _stretched(sizes: Shape, dilations: Sequence[int], padding: Sequence[int]) -> Shape:
    """Sizes with holes put between their elements, and with padding before and after."""
    axes = zip(sizes, dilations, padding[::2], padding[1::2], strict=True)
    return tuple((size - 1) * factor + 1 + before + after for size, factor, before, after in axes)


def _sliced(node: Node) -> Shape:
    bounds = map(node.option, ("start_indices", "limit_indices", "strides"))
    return tuple(len(range(*axis)) for axis in zip(*bounds, strict=True))


def _reduced(node: Node) -> list[Shape]:
    return [_without(node.shape(0), node.option("dimensions"))] * len(node.op.outputs)


def _padded(node: Node) -> Shape:
    edges = zip(node.option("edge_padding_low"), node.option("edge_padding_high"), strict=True)
    dilations = [holes + 1 for holes in node.option("interior_padding")]
    shape = _stretched(node.shape(0), dilations, [amount for pair in edges for amount in pair])
    return tuple(0 if exceeds(0, size) else size for size in shape)


def _windows(node: Node) -> list[Shape]:
    rank = len(node.shape(0))
    padding = _each_axis(node, "padding", 2 * rank, 0)
    sizes = _stretched(node.shape(0), _each_axis(node, "base_dilations", rank), padding)
    steps = (_each_axis(node, name, rank) for name in ("window_strides", "window_dilations"))
    return [window_counts(sizes, node.option("window_dimensions"), *steps)] * len(node.op.outputs)


def _convolved(node: Node) -> Shape:
    data, kernel, option = node.shape(0), node.shape(1), node.option
    count = len(data) - 2
    sides = _picked(data, option("input_spatial_dimensions"))
    padding = _each_axis(node, "padding", 2 * count, 0)
    sides = _stretched(sides, _each_axis(node, "lhs_dilation", count), padding)
    steps = (_each_axis(node, name, count) for name in ("window_strides", "rhs_dilation"))
    sides = window_counts(sides, _picked(kernel, option("kernel_spatial_dimensions")), *steps)
    sizes = dict(zip(option("output_spatial_dimensions"), sides, strict=True))
    batch = data[option("input_batch_dimension")] // (option("batch_group_count") or 1)
    sizes[option("output_batch_dimension")] = batch
    sizes[option("output_feature_dimension")] = kernel[option("kernel_output_feature_dimension")]
    return tuple(size for _, size in sorted(sizes.items()))


def _contracted(node: Node) -> Shape:
    shape = _picked(node.shape(0), node.option("lhs_batching_dimensions"))
    for position, side in enumerate(("lhs", "rhs")):
        used = (node.option(f"{side}_{use}_dimensions") for use in ("batching", "contracting"))
        shape += _without(node.shape(position), {axis for axes in used for axis in axes})
    return shape


def _gathered(node: Node) -> Shape:
    shape = list(_without(node.shape(1), [node.option("index_vector_dim")]))
    offsets = _without(node.option("slice_sizes"), node.option("collapsed_slice_dims"))
    for axis, size in zip(node.option("offset_dims"), offsets, strict=True):
        shape.insert(axis, size)
    return tuple(shape)


_UNARY = "ABS CBRT CONVERT COSINE EXPONENTIAL FLOOR LOG LOGISTIC NEGATE RSQRT TANH"
_BINARY = "ADD AND DIVIDE MAXIMUM MINIMUM MULTIPLY OR POWER REMAINDER SUBTRACT"

for _name in _UNARY.split():
    OpDef(f"STABLEHLO_{_name}", "input", "output", shape=like(0))
for _name in _BINARY.split():
    OpDef(f"STABLEHLO_{_name}", "lhs rhs", "output", shape=like(0))

OpDef("STABLEHLO_RESHAPE", "input", "output", shape=stated)
OpDef("STABLEHLO_CLAMP", pure=False, shape=like(1))
OpDef(
    "STABLEHLO_CONCATENATE",
    options=fb.StablehloConcatenateOptions,
    pure=False,
    shape=lambda node: joined_shape(node, "dimension"),
)
OpDef(
    "STABLEHLO_BROADCAST_IN_DIM", "input", "output", fb.StablehloBroadcastInDimOptions, shape=stated
)
OpDef("STABLEHLO_CONVOLUTION", options=fb.StablehloConvolutionOptions, pure=False, shape=_convolved)
OpDef("STABLEHLO_SLICE", "input", "output", fb.StablehloSliceOptions, shape=_sliced)
OpDef("STABLEHLO_CUSTOM_CALL", options=fb.StablehloCustomCallOptions, pure=False, shape=stated)
OpDef("STABLEHLO_REDUCE", options=fb.StablehloReduceOptions, pure=False, shape=_reduced)
OpDef("STABLEHLO_SELECT", pure=False, shape=like(1))
OpDef(
    "STABLEHLO_SCATTER",
    "input scatter_indices:index updates",
    "output",
    fb.StablehloScatterOptions,
    shape=like(0),
)
OpDef("STABLEHLO_COMPARE", options=fb.StablehloCompareOptions, pure=False, shape=like(0))
OpDef(
    "STABLEHLO_DYNAMIC_SLICE",
    options=fb.StablehloDynamicSliceOptions,
    pure=False,
    shape=lambda node: tuple(node.option("slice_sizes")),
)
OpDef("STABLEHLO_DYNAMIC_UPDATE_SLICE", pure=False, shape=updated_shape)
OpDef("STABLEHLO_PAD", "input padding_value", "output", fb.StablehloPadOptions, shape=_padded)
OpDef("STABLEHLO_IOTA", options=fb.StablehloIotaOptions, pure=False, shape=stated)
OpDef("STABLEHLO_DOT_GENERAL", options=fb.StablehloDotGeneralOptions, pure=False, shape=_contracted)
OpDef(
    "STABLEHLO_REDUCE_WINDOW",
    "input init_value",
    "output",
    fb.StablehloReduceWindowOptions,
    shape=_windows,
)
OpDef("STABLEHLO_SORT", options=fb.StablehloSortOptions, pure=False, shape=Node.shapes)
OpDef("STABLEHLO_WHILE", options=fb.StablehloWhileOptions, pure=False, shape=Node.shapes)
OpDef(
    "STABLEHLO_GATHER",
    "operand start_indices:index",
    "output",
    fb.StablehloGatherOptions,
    shape=_gathered,
)
OpDef(
    "STABLEHLO_TRANSPOSE",
    "input",
    "output",
    fb.StablehloTransposeOptions,
    shape=lambda node: _picked(node.shape(0), node.option("permutation")),
)
OpDef(
    "STABLEHLO_RNG_BIT_GENERATOR",
    "initial_state:other",
    "output_state:other output",
    fb.StablehloRngBitGeneratorOptions,
    pure=False,
    shape=lambda node: [node.shape(0), *stated(node)[1:]],
)
OpDef("STABLEHLO_SHIFT_LEFT", "lhs rhs", "output", fb.StablehloShiftLeftOptions, shape=like(0))
