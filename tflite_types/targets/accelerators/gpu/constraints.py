"""What the GPU accelerator needs of an operator, beyond its types."""

from __future__ import annotations

import math

from tflite_types.dtypes.table import TensorType
from tflite_types.format._generated import tflite as fb
from tflite_types.graph.operator import Operator
from tflite_types.ops import operands
from tflite_types.ops.definition import Role
from tflite_types.ops.families import activation, arithmetic, comparison, reduction
from tflite_types.ops.families.conversion import BITCAST, CAST, DEQUANTIZE, QUANTIZE
from tflite_types.ops.families.convolution import CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV
from tflite_types.ops.families.creation import ONE_HOT
from tflite_types.ops.families.dense import BATCH_MATMUL, EMBEDDING_LOOKUP, FULLY_CONNECTED
from tflite_types.ops.families.indexing import DYNAMIC_UPDATE_SLICE, GATHER, SLICE, STRIDED_SLICE
from tflite_types.ops.families.movement import (
    CONCATENATION,
    MIRROR_PAD,
    PAD,
    PADV2,
    RESHAPE,
    REVERSE_V2,
    SPLIT_V,
    TILE,
    TRANSPOSE,
)
from tflite_types.ops.families.reduction import REDUCTIONS
from tflite_types.ops.families.spatial import (
    AVERAGE_POOL_2D,
    DEPTH_TO_SPACE,
    MAX_POOL_2D,
    RESIZE_BILINEAR,
    RESIZE_NEAREST_NEIGHBOR,
    SPACE_TO_DEPTH,
)
from tflite_types.targets.accelerators.gpu.forms import computed_inputs, is_computed, is_constant
from tflite_types.targets.accelerators.gpu.layout import as_image, padded, result_shape, shape_at
from tflite_types.targets.base.accelerator import Constraints
from tflite_types.targets.base.reading import cuts, depth_multiplier_of_shapes, integers_of
from tflite_types.targets.base.site import Site

CONSTRAINTS = Constraints()

_a, _b, _c, _r = activation, arithmetic, comparison, reduction
UNARY = (
    *(_b.ABS, _b.CEIL, _b.COS, _b.EXP, _b.FLOOR, _b.LOG, _b.NEG, _b.ROUND, _b.RSQRT, _b.SIGN),
    *(_b.SIN, _b.SQRT, _b.SQUARE, _c.LOGICAL_NOT, _a.ELU, _a.GELU, _a.HARD_SWISH, _a.LEAKY_RELU),
    *(_a.LOGISTIC, _a.RELU, _a.RELU6, _a.RELU_N1_TO_1, _a.SOFTMAX, _a.TANH),
)
BINARY = (
    *(*_b.BINARY_ARITHMETIC, _b.ADD_N, _b.ATAN2, _b.POW, _b.RIGHT_SHIFT),
    *(*_c.COMPARISONS, _c.LOGICAL_AND, _c.LOGICAL_OR),
)
PADS = (PAD, PADV2, MIRROR_PAD)
_WITH_SETTINGS = (
    *(*REDUCTIONS, *PADS, _r.ARG_MAX, _r.TOPK_V2, RESHAPE, REVERSE_V2, TILE, TRANSPOSE, SPLIT_V),
    *(RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR, SLICE),
)
"""Those whose inputs after the first say how to treat it."""

_FOLD = "which simplifying the model would compute ahead of time"


@CONSTRAINTS.on(*UNARY, *_WITH_SETTINGS, CAST, BITCAST, QUANTIZE, SPACE_TO_DEPTH, DEPTH_TO_SPACE)
@CONSTRAINTS.on(AVERAGE_POOL_2D, MAX_POOL_2D, CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED)
def computed_first_input(op: Operator, site: Site) -> str | None:
    """The first input is no constant."""
    if is_computed(op.input(0), site):
        return None
    if computed_inputs(op, site):
        return "its first input is a constant, which the GPU takes only as weights"
    return f"it has only constant inputs, {_FOLD}"


@CONSTRAINTS.on(GATHER, BATCH_MATMUL)
def some_computed_input(op: Operator, site: Site) -> str | None:
    """Some input is no constant."""
    return None if computed_inputs(op, site) else f"it has only constant inputs, {_FOLD}"


@CONSTRAINTS.on(*_WITH_SETTINGS, _r.CUMSUM, STRIDED_SLICE)
def constant_settings(op: Operator, site: Site) -> str | None:
    """Shapes, axes, bounds and amounts are constants."""
    if not any(is_computed(tensor, site) for tensor in op.inputs[1:]):
        return None
    return "its shape, axes or amounts are computed; fixed input shapes can make them constants"


@CONSTRAINTS.on(*REDUCTIONS, *PADS, REVERSE_V2, _r.CUMSUM, SLICE, STRIDED_SLICE, GATHER)
def int32_indices(op: Operator, site: Site) -> str | None:
    """Indices, axes and amounts are int32."""
    wide = any(tensor.type != TensorType.INT32 for tensor in operands.inputs(op, Role.INDEX))
    return "its indices, axes or amounts are not int32" if wide else None


@CONSTRAINTS.on(*(d for d in BINARY if d not in (_b.ADD, _b.ADD_N, _b.MUL)))
def distinct_inputs(op: Operator, site: Site) -> str | None:
    """Two computed inputs are different tensors."""
    same = op.input(0) is op.input(1) and is_computed(op.input(0), site)
    return "both its inputs are one tensor, which only ADD and MUL may have" if same else None


@CONSTRAINTS.on(_b.ADD_N)
def two_inputs(op: Operator, site: Site) -> str | None:
    """It adds two tensors."""
    return None if len(op.inputs) == 2 else "it does not have exactly two inputs; use ADD"


@CONSTRAINTS.on(*BINARY)
def constants_of_one_rank(op: Operator, site: Site) -> str | None:
    """Two constants have the same rank."""
    ranks = {len(shape_at(op, position, site)) for position in (0, 1)}
    if computed_inputs(op, site) or len(ranks) == 1:
        return None
    return f"it has only constant inputs, {_FOLD}"


@CONSTRAINTS.on(*BINARY)
def no_computed_scalar(op: Operator, site: Site) -> str | None:
    """A scalar that meets a tensor of higher rank is a constant, or that tensor is."""
    ranks = {len(shape_at(op, position, site)) for position in (0, 1)}
    if len(computed_inputs(op, site)) == 2 and len(ranks) == 2 and 0 in ranks:
        return "it broadcasts a computed scalar; give that the shape [1]"
    return None


@CONSTRAINTS.on(*BINARY)
def readable_single_constant(op: Operator, site: Site) -> str | None:
    """A constant of one element is float, int32, or quantized to 8 bits or fewer."""
    for tensor in op.inputs:
        if tensor and tensor.constant and tensor.size == 1:
            narrow = tensor.quantized and tensor.type != TensorType.INT16
            plain = (TensorType.FLOAT32, TensorType.FLOAT16, TensorType.INT32)
            if not narrow and tensor.type not in plain:
                return "its constant of one element is not float, int32 or quantized to 8 bits"
    return None


@CONSTRAINTS.on(_a.SOFTMAX)
def beta_of_one(op: Operator, site: Site) -> str | None:
    """`beta` is 1."""
    return None if op.option("beta") == 1 else "its beta is not 1; multiply its input instead"


@CONSTRAINTS.on(_a.PRELU)
def slopes_per_channel(op: Operator, site: Site) -> str | None:
    """The slopes are a constant, with one for each channel or for each element of an image."""
    image, slopes = as_image(shape_at(op, 0, site)), shape_at(op, 1, site)
    if not is_constant(op.input(1), site):
        return "its slopes are computed"
    if slopes and math.prod(slopes[:-1]) == 1:
        fits = slopes[-1] == image[3]
    else:
        fits = slopes in (image[1:], (1, *image[1:]))
    return None if fits else "it has neither a slope for each channel nor one for each element"


@CONSTRAINTS.on(CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV, FULLY_CONNECTED)
def two_computed_inputs_at_most(op: Operator, site: Site) -> str | None:
    """The weights or the bias is a constant."""
    many = len(computed_inputs(op, site)) > 2
    return "both its weights and its bias are computed or decoded" if many else None


@CONSTRAINTS.on(CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV, FULLY_CONNECTED)
def constant_integer_bias(op: Operator, site: Site) -> str | None:
    """An integer bias is a constant."""
    bias = operands.first(op, Role.BIAS)
    return "its integer bias is computed" if bias and not (bias.constant or bias.is_real) else None


@CONSTRAINTS.on(CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV)
def one_scale_beside_computed(op: Operator, site: Site) -> str | None:
    """With computed weights or a computed bias, the weights have one scale."""
    weights = op.input(1)
    if weights and weights.quantization and weights.quantization.per_axis:
        if len(computed_inputs(op, site)) == 2:
            return "its weights have per-axis scales, and they or its bias are computed"
    return None


@CONSTRAINTS.on(TRANSPOSE_CONV)
def computed_image(op: Operator, site: Site) -> str | None:
    """The image is computed, and the bias is not."""
    if is_computed(op.input(2), site) and not is_computed(op.input(3), site):
        return None
    return "its image is a constant, or its bias is computed"


@CONSTRAINTS.on(DEPTHWISE_CONV_2D)
def true_depth_multiplier(op: Operator, site: Site) -> str | None:
    """`depth_multiplier` agrees with the shapes."""
    if depth_multiplier_of_shapes(op, site) in (None, op.option("depth_multiplier")):
        return None
    return "its depth_multiplier contradicts its shapes"


@CONSTRAINTS.on(FULLY_CONNECTED)
def plain_weights(op: Operator, site: Site) -> str | None:
    """The weights are not shuffled, and there is no `quant_spec`."""
    if op.option("quant_spec"):
        return "it has a quant_spec"
    return "its weights are shuffled" if operands.has_shuffled_weights(op) else None


@CONSTRAINTS.on(BATCH_MATMUL)
def constant_on_the_right(op: Operator, site: Site) -> str | None:
    """Only the second input may be a constant."""
    return "its first input is a constant" if is_constant(op.input(0), site) else None


@CONSTRAINTS.on(BATCH_MATMUL)
def same_batches(op: Operator, site: Site) -> str | None:
    """Both inputs have the same batch axes, unless the second is a constant matrix."""
    first, second = shape_at(op, 0, site), shape_at(op, 1, site)
    if len(second) == 2 and is_constant(op.input(1), site):
        return None
    if padded(first)[:-2] == padded(second)[:-2]:
        return None
    return "it broadcasts a batch axis; repeat that input, or merge the axis into the rows"


@CONSTRAINTS.on(DEQUANTIZE)
def matrix_or_more(op: Operator, site: Site) -> str | None:
    """An integer constant has at least two axes."""
    source = op.input(0)
    if source and source.constant and source.quantized and len(source.shape) < 2:
        return "it decodes an integer constant of fewer than two axes; store that as a float"
    return None


@CONSTRAINTS.on(GATHER)
def vector_of_indices(op: Operator, site: Site) -> str | None:
    """The indices have one axis."""
    if len(shape_at(op, 1, site)) == 1:
        return None
    return "its indices do not have exactly one axis; flatten them, and reshape the result"


@CONSTRAINTS.on(EMBEDDING_LOOKUP)
def constant_table(op: Operator, site: Site) -> str | None:
    """The table is a constant, which has two axes if it is quantized."""
    table, shape = op.input(1), shape_at(op, 1, site)
    if table and table.quantized and len(shape) != 2 and shape[1:-1] != (1, 1):
        return "its quantized table does not have two axes"
    if table and not table.constant:
        return "its table is computed or decoded; constants of float32, int8 and int4 are taken"
    return None


@CONSTRAINTS.on(DYNAMIC_UPDATE_SLICE)
def computed_start(op: Operator, site: Site) -> str | None:
    """The start is int32, and no constant."""
    start = op.input(2)
    if start and not start.constant and start.type == TensorType.INT32:
        return None
    return "its start is a constant, or is not int32"


@CONSTRAINTS.on(ONE_HOT)
def new_last_axis(op: Operator, site: Site) -> str | None:
    """`axis` is -1."""
    # The accelerator compares the axis with a size, and so lets some others through.
    allowed = op.option("axis") in (-1, *shape_at(op, 0, site)[-1:])
    return None if allowed else "its axis is not -1"


@CONSTRAINTS.on(*PADS)
def three_or_four_axes(op: Operator, site: Site) -> str | None:
    """The input has three or four axes."""
    few = len(shape_at(op, 0, site)) < 3
    return "it has fewer than three axes; reshape it before and after" if few else None


@CONSTRAINTS.on(MIRROR_PAD)
def reflecting(op: Operator, site: Site) -> str | None:
    """The mode is REFLECT."""
    return "its mode is SYMMETRIC" if op.option("mode") == fb.MirrorPadMode.SYMMETRIC else None


@CONSTRAINTS.on(TRANSPOSE)
def two_axes_or_more(op: Operator, site: Site) -> str | None:
    """The input has at least two axes."""
    return "it has one axis, and so changes nothing" if len(shape_at(op, 0, site)) < 2 else None


@CONSTRAINTS.on(SPACE_TO_DEPTH, DEPTH_TO_SPACE)
def real_blocks(op: Operator, site: Site) -> str | None:
    """`block_size` is above 1."""
    return "its block size is 1, so it changes nothing" if op.option("block_size") == 1 else None


@CONSTRAINTS.on(CONCATENATION)
def no_sign_bit(op: Operator, site: Site) -> str | None:
    """No SIGN_BIT is fused."""
    fused = op.option("fused_activation_function") == fb.ActivationFunctionType.SIGN_BIT
    return "it has a fused SIGN_BIT" if fused else None


@CONSTRAINTS.on(_c.SELECT, _c.SELECT_V2)
def whole_or_single_choices(op: Operator, site: Site) -> str | None:
    """Each choice has the shape of the result, or is one number."""
    allowed = (result_shape(op, site), (), (1,))
    if shape_at(op, 1, site) in allowed and shape_at(op, 2, site) in allowed:
        return None
    return "it broadcasts a choice that is not one number; give that the shape of the result"


@CONSTRAINTS.on(STRIDED_SLICE)
def no_axis_added_or_dropped(op: Operator, site: Site) -> str | None:
    """There is no `shrink_axis_mask`, `new_axis_mask` or `ellipsis_mask`."""
    for mask in ("shrink_axis_mask", "new_axis_mask", "ellipsis_mask"):
        if op.option(mask):
            return f"it has a {mask}; slice every axis, and then reshape"
    return None


@CONSTRAINTS.on(STRIDED_SLICE)
def forward_within_bounds(op: Operator, site: Site) -> str | None:
    """Every axis has bounds, which lie within it, and a positive stride."""
    shape, entries = shape_at(op, 0, site), cuts(op, site)
    if any(cut.stride <= 0 for cut in entries):
        return "it has a negative stride; use REVERSE_V2"
    if len(entries) < len(shape) - 1:
        return "it gives no bounds for some axes"
    if tuple(map(len, slice_as_read(op, site))) != result_shape(op, site):
        return "its bounds lie outside its input, or some axis has none"
    return None


def slice_as_read(op: Operator, site: Site) -> list[range]:
    """The places along each axis. Bounds are not clamped, and too few go with the last axes."""
    shape = shape_at(op, 0, site)
    begins, ends, strides = (integers_of(op.input(position), site) for position in (1, 2, 3))
    if len(begins) < len(shape):
        begins, ends, strides = [0, *begins], [shape[0], *ends], [1, *strides]
    found = []
    for axis, (size, begin, end, stride) in enumerate(
        zip(shape, begins, ends, strides, strict=False)
    ):
        begin = 0 if op.option("begin_mask", 0) >> axis & 1 else begin + size * (begin < 0)
        end = size if op.option("end_mask", 0) >> axis & 1 else end + size * (end < 0)
        found.append(range(begin, end, stride or 1))
    return found
