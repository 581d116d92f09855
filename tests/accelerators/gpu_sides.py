"""An operator on each side of each rule about the GPU: first one that meets it."""

import numpy as np

from tests.targets.references import RELU
from tests.targets.single_operator import (
    Bias,
    Case,
    Constant,
    Fed,
    Flags,
    Positive,
    Weights,
)

IMAGE, KERNEL = (1, 6, 6, 4), Weights(4, 2, 2, 4)
ROWS = np.array([2, 0, 1], np.int32)
STRIDE_2 = {"strideH": 2, "strideW": 2}
SPREAD_OUT = {"padding": 1, "strideH": 3, "strideW": 2, "dilationWFactor": 2}
PADDING = [[0, 0], [1, 1], [1, 0], [0, 0]]


def strided(end=(4, 4), strides=(1, 1), **fields):
    begin = [3 if stride < 0 else 0 for stride in strides]
    return Case("STRIDED_SLICE", (4, 4), begin, list(end), list(strides), **fields)


def depthwise(weights, multiplier=2, **fields):
    return Case("DEPTHWISE_CONV_2D", IMAGE, weights, Bias(8), depthMultiplier=multiplier, **fields)


def transposed(bias, **fields):
    return Case("TRANSPOSE_CONV", list(IMAGE), KERNEL, IMAGE, bias, **fields)


def updated(shape=(1, 4, 4, 4), update=(1, 2, 4, 4), start=None):
    return Case("DYNAMIC_UPDATE_SLICE", shape, update, start or Fed([0] * len(shape)))


def one_hot(shape=(3,), axis=-1):
    values = np.array(1, np.float32), np.array(0, np.float32)
    return Case("ONE_HOT", Fed(ROWS.reshape(shape)), 5, *values, axis=axis)


def shuffled(*shape):
    """Distinct and negative, so that a lane of zeros would outrank them."""
    return Fed(
        -1 - np.random.default_rng(0).permutation(np.prod(shape)).reshape(shape).astype("f4")
    )


TAKEN_OR_NOT = {
    "computed_first_input": [Case("ABS", x) for x in ((2, 3), Constant(2, 3))],
    "some_computed_input": [Case("GATHER", Constant(3, 4), at) for at in (Fed(ROWS), ROWS)],
    "constant_settings": [Case("SLICE", (4, 4), at, [2, 2]) for at in ([0, 1], Fed([0, 1]))],
    "int32_indices": [Case("GATHER", (3, 4), ROWS.astype(t)) for t in (np.int32, np.int64)],
    "constants_of_one_rank": [Case("SUB", x, Constant(3)) for x in ((1, 3), Constant(1, 3))],
    "two_inputs": [Case("ADD_N", *[(2, 3)] * count) for count in (2, 3)],
    "no_computed_scalar": [Case("ADD", (1, 3), other) for other in ((1,), ())],
    "readable_single_constant": [
        Case("ADD", (1, 3), Constant(1), type_=type_) for type_ in ("qi8", "qi16")
    ],
    "beta_of_one": [Case("SOFTMAX", (2, 3), beta=beta) for beta in (1.0, 2.0)],
    "slopes_per_channel": [Case("PRELU", IMAGE, Constant(size)) for size in (4, 1)],
    "two_computed_inputs_at_most": [
        Case("CONV_2D", IMAGE, Fed(KERNEL), bias) for bias in (Bias(4), Fed(Bias(4)))
    ],
    "constant_integer_bias": [
        Case("CONV_2D", IMAGE, KERNEL, bias, type_="qi8") for bias in (Bias(4), Fed(Bias(4)))
    ],
    "computed_image": [transposed(Bias(4)), transposed(Fed(Bias(4)))],
    "true_depth_multiplier": [depthwise(Weights(1, 2, 2, 8), n) for n in (2, 1)],
    "constant_on_the_right": [
        Case("BATCH_MATMUL", x, (1, 3, 2)) for x in ((1, 2, 3), Constant(1, 2, 3))
    ],
    "same_batches": [Case("BATCH_MATMUL", (2, 2, 3), (n, 3, 2)) for n in (2, 1)],
    "vector_of_indices": [Case("GATHER", (3, 4), at) for at in (ROWS, ROWS[None])],
    "constant_table": [
        Case("EMBEDDING_LOOKUP", Fed(ROWS), table) for table in (Weights(3, 4), Fed(Weights(3, 4)))
    ],
    "computed_start": [updated(), updated(start=[0, 0, 0, 0])],
    "new_last_axis": [one_hot(), one_hot(axis=0)],
    "three_or_four_axes": [Case("PAD", IMAGE, PADDING), Case("PAD", (2, 3), PADDING[:2])],
    "reflecting": [Case("MIRROR_PAD", IMAGE, PADDING, mode=mode) for mode in (0, 1)],
    "two_axes_or_more": [Case("TRANSPOSE", (2, 3), [1, 0]), Case("TRANSPOSE", (3,), [0])],
    "real_blocks": [Case("SPACE_TO_DEPTH", IMAGE, blockSize=size) for size in (2, 1)],
    "whole_or_single_choices": [
        Case("SELECT_V2", Flags(2, 3), (2, 3), other) for other in ((2, 3), (3,))
    ],
    "no_axis_added_or_dropped": [strided(), strided(shrinkAxisMask=1)],
    "forward_within_bounds": [strided(strides=(1, 2)), strided((4, 0), (1, -1))],
}

RIGHT_OR_NOT = {
    "aligned_with_constant": [Case("ADD", x, Constant(2, 3, 4)) for x in ((1, 2, 3, 4), (2, 3, 4))],
    "quantized_of_one_rank": [Case("ADD", (2, 3, 4), y, type_="qi8") for y in ((2, 3, 4), (3, 4))],
    "integer_constant_second": [
        Case("SUB", *operands, type_="int32")
        for operands in ([(1, 4), Constant(1, 4)], [Constant(1, 4), Positive(1, 4)])
    ],
    "no_activation_on_integers": [
        Case("ADD", (2, 4), (2, 4), type_="int32", fusedActivationFunction=f) for f in (0, RELU)
    ],
    "readable_constants": [
        Case("ADD", (1, 4), Constant(1, 4), type_=type_) for type_ in ("qi8", "qi16")
    ],
    "rows_along_last_axis": [
        Case("FULLY_CONNECTED", x, Weights(4, 12), Bias(4)) for x in ((2, 12), (2, 3, 4))
    ],
    "integer_weights_keep_axes": [
        Case("FULLY_CONNECTED", (2, 3, 4), Weights(4, 4), Bias(4), type_="qi8", keepNumDims=keeps)
        for keeps in (True, False)
    ],
    "constant_weights_for_groups": [
        Case("CONV_2D", (1, 6, 6, 8), Fed(Weights(8, 2, 2, width)), Bias(8)) for width in (8, 4)
    ],
    "constant_weights_for_multiplier": [
        depthwise(Weights(1, 2, 2, 8)),
        depthwise(Fed(Weights(1, 2, 2, 8))),
    ],
    "window_for_multiplier": [depthwise(Weights(1, size, size, 8)) for size in (2, 1)],
    "plain_pointwise_integers": [
        Case("CONV_2D", IMAGE, Weights(4, 1, 1, 4), Bias(4), type_="qi8", strideH=n, strideW=n)
        for n in (1, 2)
    ],
    "no_bias_for_computed_weights": [
        Case("FULLY_CONNECTED", (2, 4), Fed(Weights(4, 4)), bias) for bias in (None, Bias(4))
    ],
    "constant_bias": [Case("CONV_2D", IMAGE, KERNEL, bias) for bias in (Bias(4), Fed(Bias(4)))],
    "computed_rows_of_matrix": [
        Case("EMBEDDING_LOOKUP", rows, Weights(3, 4)) for rows in (Fed(ROWS), ROWS)
    ],
    "computed_data": [Case("SPLIT", 1, x, numSplits=2) for x in ((2, 4), Constant(2, 4))],
    "first_axis_left_alone": [Case("PAD", (n, 3, 4), PADDING[:3]) for n in (1, 2)],
    "plain_running_sum": [Case("CUMSUM", IMAGE, 1, reverse=flag) for flag in (False, True)],
    "axes_from_the_front": [Case("TRANSPOSE", (2, 3), [first, 0]) for first in (1, -1)],
    "rows_to_normalize": [Case("SOFTMAX", shape, beta=1.0) for shape in ((1, 5), (5,))],
    "no_lone_constant": [Case("PACK", x, valuesCount=1) for x in ((1, 2), Constant(1, 2))],
    "some_result": [
        Case("DEPTHWISE_CONV_2D", (2, 4, n, 2), Weights(1, 3, 3, 2), Bias(2), **SPREAD_OUT)
        for n in (5, 4)
    ],
    "whole_lanes_reversed": [Case("REVERSE_V2", (1, 2, 2, n), [3]) for n in (8, 5)],
    "whole_lanes_ranked": [Case("TOPK_V2", shuffled(1, n), 2) for n in (8, 5)],
    "whole_lanes_searched": [Case("ARG_MAX", shuffled(1, 2, 2, n), 3) for n in (8, 6)],
    "whole_first_axis": [updated((4, 4), (n, 2), Fed([4 - n, 1])) for n in (4, 2)],
    "flat_indices": [one_hot((3, 1, 1)), one_hot((1, 3, 1))],
    "sign_of_odd_powers": [Case("POW", (1, 4), np.array([n], np.float32)) for n in (3, 5)],
    "one_image_for_slopes": [Case("PRELU", (n, 2, 2, 4), Constant(2, 2, 4)) for n in (1, 2)],
    "gentle_slope": [Case("LEAKY_RELU", IMAGE, alpha=alpha) for alpha in (0.5, 2.0)],
    "condition_of_full_rank": [
        Case("SELECT_V2", flags, (4, 8), (4, 8)) for flags in (Flags(4, 8), Flags(8))
    ],
    "margin_follows_from_input": [
        Case("TRANSPOSE_CONV", [1, n, n, 4], Weights(4, 3, 3, 4), (1, 3, 3, 4), **STRIDE_2)
        for n in (5, 6)
    ],
    "something_to_join": [Case("CONCATENATION", *[IMAGE] * count, axis=3) for count in (2, 1)],
    "no_batch_axes": [Case("GATHER", (3, 4), ROWS, axis=1, batchDims=n) for n in (0, 1)],
}
