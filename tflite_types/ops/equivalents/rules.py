"""Which rules apply to which operators, in the order in which they are tried."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cache

from tflite_types.ops.definition import DEFINITIONS, OpDef
from tflite_types.ops.equivalents import (
    arithmetic,
    arranging,
    folding,
    for_custom,
    for_devices,
    for_gpus,
    for_loops,
    fusing,
    idle,
    lowering,
)
from tflite_types.ops.equivalents.axes import AXISWISE
from tflite_types.ops.equivalents.draft import Rule
from tflite_types.ops.families import activation as act
from tflite_types.ops.families import arithmetic as arith
from tflite_types.ops.families import (
    comparison,
    conversion,
    convolution,
    creation,
    custom,
    dense,
    indexing,
    reduction,
    spatial,
)
from tflite_types.ops.families import movement as move
from tflite_types.ops.numerics import clamping

_ANY = list(DEFINITIONS.values())
_ELEMENTWISE = [definition for definition in _ANY if definition.elementwise]
_CONVERTERS = (conversion.CAST, conversion.QUANTIZE)
_BLOCKS = (spatial.SPACE_TO_DEPTH, spatial.DEPTH_TO_SPACE)


class Rules:
    def __init__(self, *entries: tuple[Rule, Collection[OpDef]]) -> None:
        self.entries = entries

    def __add__(self, other: Rules) -> Rules:
        return Rules(*self.entries, *other.entries)

    @cache  # noqa: B019 - there are only a few, and they live as long as the process.
    def on(self, definition: OpDef) -> Sequence[Rule]:
        return [rule for rule, kinds in self.entries if definition in kinds]


FOLDS = Rules(
    (folding.computed, _ANY),
    (folding.moved_before_decoding, (move.TRANSPOSE, *idle.RESHAPERS)),
)

SHAPE_FOLDS = FOLDS + Rules((idle.constant_new_shape, [move.RESHAPE]))

TIDYING = Rules(
    (idle.same_shape, (*idle.RESHAPERS, *idle.POOLS, *idle.RESIZERS, *_BLOCKS, move.BROADCAST_TO)),
    (idle.same_shape, (move.CONCATENATION, move.SPLIT, move.SPLIT_V)),
    (idle.merged_reshapes, idle.RESHAPERS),
    (idle.merged_upsamplings, [spatial.RESIZE_NEAREST_NEIGHBOR]),
)
"""What also clears up after a replacement."""

FUSIONS = Rules(
    (idle.already_clamped, idle.CLAMPS),
    (fusing.fused_activation, clamping.FUSABLE),
    (fusing.fused_arithmetic, (arith.ADD, arith.SUB, arith.MUL, arith.DIV)),
    (fusing.fused_padding, fusing.CONVOLUTIONS),
    (fusing.dilated_convolution, [spatial.SPACE_TO_BATCH_ND]),
)
"""Each has one operator do the work of several."""

CLEAN_UPS = (
    SHAPE_FOLDS
    + TIDYING
    + Rules(
        (idle.no_axis_touched, AXISWISE),
        (idle.neutral_operand, idle.NEUTRAL),
        (idle.same_representation, _CONVERTERS),
        (idle.there_and_back, _CONVERTERS),
        (idle.merged_transposes, [move.TRANSPOSE]),
        (idle.transpose_in_order, [move.TRANSPOSE]),
        (for_custom.transposed_convolution, [custom.TRANSPOSE_CONV_BIAS]),
    )
    + FUSIONS
)
"""Each leaves fewer operators, or simpler ones."""

LATE_CLEAN_UPS = CLEAN_UPS + Rules((idle.transpose_of_unit_axes, [move.TRANSPOSE]))
"""These would hide transposes that cancel each other, so they come after those are gone."""

FOR_LOOPS = Rules((for_loops.row_update, [move.CONCATENATION]))
"""After these, a loop's variables keep their shapes."""

REPLACEMENTS = Rules(
    (for_custom.float_inputs, [custom.DETECTION_POSTPROCESS]),
    (for_custom.transposed_convolution, [custom.TRANSPOSE_CONV_BIAS]),
    (for_custom.pooling_with_indices, [custom.MAX_POOL_ARGMAX]),
    (for_custom.unpooling, [custom.MAX_UNPOOL]),
    (for_gpus.sum_as_mean, [reduction.SUM]),
    (folding.computed_if_small, _ANY),
    (folding.known_indices, _ANY),
    (idle.constant_new_shape, [move.RESHAPE]),
    (arithmetic.restated, _ANY),
    (arithmetic.unfused, _ANY),
    (idle.no_axis_touched, AXISWISE),
    (fusing.dilated_convolution, [spatial.SPACE_TO_BATCH_ND]),
    (arithmetic.gelu, [act.GELU]),
    (arithmetic.hard_swish, [act.HARD_SWISH]),
    (arithmetic.elu, [act.ELU]),
    (arithmetic.parametric_relu, [act.PRELU]),
    (arithmetic.clamp, (act.RELU_N1_TO_1, act.RELU_0_TO_1)),
    (arithmetic.square, [arith.SQUARE]),
    (arithmetic.squared_difference, [arith.SQUARED_DIFFERENCE]),
    (arithmetic.negation, [arith.NEG]),
    (arithmetic.sum_of_many, [arith.ADD_N]),
    (arithmetic.division_by_constant, [arith.DIV]),
    (arithmetic.division_by_root, [arith.DIV]),
    (arithmetic.power_by_constant, [arith.POW]),
    (arithmetic.power_of_constant, [arith.POW]),
    (arithmetic.sign, [arith.SIGN]),
    (arithmetic.integer_remainder, [arith.FLOOR_MOD]),
    (arithmetic.any_as_not_all, [reduction.REDUCE_ANY]),
    (arithmetic.select, [comparison.SELECT]),
    (arithmetic.one_hot, [creation.ONE_HOT]),
    (arithmetic.product_as_dense, [dense.BATCH_MATMUL]),
    (arranging.shorter_concatenations, [move.CONCATENATION]),
    (arranging.pack_as_concatenation, [move.PACK]),
    (arranging.tile_as_upsampling, [move.TILE]),
    (arranging.tile_as_concatenation, [move.TILE]),
    (arranging.broadcast_as_tile, [move.BROADCAST_TO]),
    (arranging.blocks_as_transpose, _BLOCKS),
    (arranging.points_as_rows, [indexing.GATHER_ND]),
    (arranging.spelled_out, AXISWISE),
    (lowering.elementwise, _ELEMENTWISE),
    (lowering.axiswise, AXISWISE),
    (
        lowering.last_axis,
        (act.SOFTMAX, act.LOG_SOFTMAX, act.L2_NORMALIZATION, dense.FULLY_CONNECTED),
    ),
    (lowering.index_along_axis, (reduction.ARG_MAX, reduction.ARG_MIN)),
    (lowering.gather, [indexing.GATHER]),
    (lowering.unpack, [move.UNPACK]),
    (lowering.matrix_product, [dense.BATCH_MATMUL]),
    (lowering.transpose, [move.TRANSPOSE]),
    (lowering.transpose_in_steps, [move.TRANSPOSE]),
    (lowering.broadcast_first, (arith.MAXIMUM, arith.MINIMUM)),
    (arranging.batch_as_channels, idle.RESIZERS),
    (arranging.one_axis_at_a_time, AXISWISE),
    (arranging.reduced_axes_together, reduction.REDUCTIONS),
    (idle.as_reshape, (move.SQUEEZE, move.EXPAND_DIMS)),
    (for_devices.groups_apart, [convolution.CONV_2D]),
    (for_devices.row_as_column, fusing.CONVOLUTIONS),
    (for_devices.padding_first, [spatial.SPACE_TO_BATCH_ND]),
    (for_devices.cast_as_comparison, [conversion.CAST]),
    (for_gpus.split_as_slices, (move.SPLIT, move.SPLIT_V, move.UNPACK)),
    (for_devices.kernel_up_to_the_edge, [convolution.TRANSPOSE_CONV]),
    (for_gpus.padding_as_crop, [convolution.TRANSPOSE_CONV]),
    (for_gpus.flat, (arith.DIV, arith.FLOOR_DIV, arith.FLOOR_MOD, arith.RSQRT, arith.POW)),
    (for_gpus.axes_from_the_front, [move.TRANSPOSE]),
    (for_gpus.elementwise, _ELEMENTWISE),
    (for_gpus.axiswise, AXISWISE),
    (for_gpus.inner_axis, AXISWISE),
    (for_gpus.dense_on_rows, [dense.FULLY_CONNECTED]),
    (for_gpus.padding_of_rows, (move.PAD, move.PADV2)),
    (arranging.slice_as_strided, [indexing.SLICE]),
    (for_gpus.bias_as_sum, [dense.FULLY_CONNECTED]),
    (for_gpus.strides_as_slice, [convolution.CONV_2D]),
    (for_gpus.flat_indices, [indexing.GATHER]),
    (for_gpus.sum_as_difference, [arith.ADD]),
    (for_loops.flags_as_numbers, [definition for definition in _ANY if definition.moves]),
    (arithmetic.lookup_table, _ELEMENTWISE),
    (folding.computed, _ANY),
)
"""For an operator that a target lacks, or cannot take as it is."""
