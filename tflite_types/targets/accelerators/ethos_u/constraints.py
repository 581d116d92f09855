"""What every Ethos-U NPU needs beyond types.

Calibration also asks these of float operators, to foresee what becomes of them as integers.
"""

from __future__ import annotations

import math

import numpy as np

from tflite_types.dtypes.table import TensorType
from tflite_types.format._generated.tflite import Padding
from tflite_types.graph.operator import Operator
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.families.activation import SOFTMAX
from tflite_types.ops.families.arithmetic import MAXIMUM, MINIMUM
from tflite_types.ops.families.convolution import DEPTHWISE_CONV_2D, TRANSPOSE_CONV
from tflite_types.ops.families.indexing import SLICE, STRIDED_SLICE
from tflite_types.ops.families.movement import MIRROR_PAD, PAD, PADV2, TRANSPOSE
from tflite_types.ops.families.recurrent import UNIDIRECTIONAL_SEQUENCE_LSTM
from tflite_types.ops.families.reduction import MEAN
from tflite_types.ops.families.spatial import AVERAGE_POOL_2D, MAX_POOL_2D
from tflite_types.targets.accelerators.ethos_u import repertoire
from tflite_types.targets.accelerators.ethos_u.reading import image, integers, shape
from tflite_types.targets.base.accelerator import Constraints
from tflite_types.targets.base.reading import Shape
from tflite_types.targets.base.site import Site

COMMON = Constraints()

MOST_WEIGHT_SUM = 127 * 2**16

_LSTM_EXTRAS = {"peepholes": range(9, 12), "projection": range(16, 18), "norms": range(20, 24)}


@COMMON.on(*repertoire.U85)
def fixed_shapes(op: Operator, site: Site) -> str | None:
    """Every operand has a shape, in which only the first size may be dynamic. No scalars."""
    for tensor in op.operands():
        sizes = shape(tensor, site)
        if sizes and min(sizes) < 0:
            return "a size other than the batch is dynamic; fix the shapes of the inputs"
        if not sizes and op_def(op) not in repertoire.VARIABLE_ACCESSES:
            return "an operand is a scalar or has no stored shape; give it an axis of size 1"
    return None


@COMMON.on(
    *(definition for definition in repertoire.U85 if definition not in repertoire.SCALES_OPTIONAL)
)
def moderate_scales(op: Operator, site: Site) -> str | None:
    """Scales are below 2**32."""
    scales = (t.quantization.scale for t in op.operands() if t.quantization)
    return "a scale is 2**32 or more" if any(s.max(initial=0) >= 2**32 for s in scales) else None


@COMMON.on(SLICE, STRIDED_SLICE, MEAN, PAD, PADV2, MIRROR_PAD, TRANSPOSE)
def constant_settings(op: Operator, site: Site) -> str | None:
    """Every input but the first is a constant."""
    if all(tensor.constant for tensor in op.inputs[1:] if tensor):
        return None
    return "its axes, bounds or padding are computed, and have to be constants"


@COMMON.on(*repertoire.LAYERS)
def constant_bias(op: Operator, site: Site) -> str | None:
    """The bias is a constant vector."""
    bias = operands.first(op, Role.BIAS)
    if bias and not (bias.constant and bias.size == image(bias, site)[-1]):
        return "its bias has to be a constant vector"
    return None


def weight_sum_obstacle(op: Operator, most: int) -> str | None:
    weights = operands.first(op, Role.WEIGHT)
    if not (weights and weights.constant and weights.quantization and weights.size):
        return None
    axis = -1 if op_def(op) is DEPTHWISE_CONV_2D else 0
    channels = (weights.shape or (1,))[axis]
    if weights.size // channels * 255 <= most:
        return None
    rows = np.moveaxis(weights.numpy(), axis, 0).reshape(channels, -1)
    zero_points = np.resize(weights.quantization.zero_points(), channels)
    sums = (np.abs(row - zero).sum() for row, zero in zip(rows, zero_points, strict=True))
    if max(sums) <= most:
        return None
    return f"the integer weights of one output add up to over {most:,}; give it fewer inputs"


def bias_obstacle(op: Operator, bits: int) -> str | None:
    bias = operands.first(op, Role.BIAS)
    if bias and bias.type == TensorType.INT64 and max(integers(bias), default=0) >= 2**bits:
        return f"its bias needs over {bits} bits; give its weights or input a larger scale"
    return None


@COMMON.on(MAXIMUM, MINIMUM)
def one_scale(op: Operator, site: Site) -> str | None:
    """Inputs and output have the same scale and zero point."""
    if len({tensor.quantization for tensor in op.operands()}) > 1:
        return "its inputs and output need the same scale and zero point"
    return None


def window(op: Operator, site: Site) -> Shape:
    """The height and width of a pool or of a convolution's kernel."""
    if weights := operands.first(op, Role.WEIGHT):
        return image(weights, site)[1:3]
    return op.option("filter_height", 1), op.option("filter_width", 1)


def strides(op: Operator) -> Shape:
    return max(op.option("stride_h", 1), 1), max(op.option("stride_w", 1), 1)


def pads(op: Operator, site: Site) -> bool:
    """Whether a window without dilation reaches beyond the input."""
    sizes = zip(image(op.input(0), site)[1:3], window(op, site), strides(op), strict=True)
    reaches = any(extent > (size % stride or stride) for size, extent, stride in sizes)
    return reaches and op.option("padding") == Padding.SAME


@COMMON.on(AVERAGE_POOL_2D, MAX_POOL_2D)
def pool_size(op: Operator, site: Site) -> str | None:
    """At most 256 rows and 65,536 elements in a window; 8 by 8 for an average with padding."""
    height, width = window(op, site)
    if op_def(op) is AVERAGE_POOL_2D and max(height, width) > 8 and pads(op, site):
        return "with SAME padding its window may be 8 by 8 at most; use VALID padding"
    if height > 256 or height * width > 2**16:
        return "its window has over 256 rows or 65,536 elements; pool in two steps"
    return None


@COMMON.on(TRANSPOSE_CONV)
def whole_output(op: Operator, site: Site) -> str | None:
    """The output is the input times the stride, plus for VALID padding the kernel's overhang."""
    valid = op.option("padding") == Padding.VALID
    sizes = zip(image(op.input(2), site)[1:3], window(op, site), strides(op), strict=True)
    whole = tuple(n * stride + valid * max(extent - stride, 0) for n, extent, stride in sizes)
    if whole != image(op.outputs[0], site)[1:3]:
        return "its output has to be its input times the stride; crop or pad in a step of its own"
    return None


@COMMON.on(SOFTMAX)
def softmax_rows(op: Operator, site: Site) -> str | None:
    """The two axes before the last have at most 65,536 elements together."""
    many = math.prod(image(op.input(0), site)[1:3]) > 2**16
    return "it has over 65,536 rows; split them, or move some into the batch" if many else None


@COMMON.on(MEAN)
def mean_axes(op: Operator, site: Site) -> str | None:
    """A batch of 1, and at most 4,096 elements along each reduced axis.

    The last axis is reduced only if one of the last three has size 1.
    """
    sizes = shape(op.input(0), site)
    batch, *rest = image(op.input(0), site)
    axes = {axis % len(sizes) for axis in integers(op.input(1))}
    if batch > 1:
        return "the fourth axis from the end has to be of size 1; reshape it to three axes"
    if len(sizes) <= 4 and len(sizes) - 1 in axes and 1 not in rest:
        return "it averages the channels of an image; reshape that to one row per pixel"
    if any(sizes[axis] > 4096 for axis in axes):
        return "it averages over 4,096 elements along one axis; average in two steps"
    most = {TensorType.INT16: 2**16, TensorType.UINT8: 2**23}.get(op.outputs[0].type, 2**24)
    if math.prod(sizes[axis] for axis in axes) > most:
        return f"it averages over {most:,} elements; average in two steps"
    return None


@COMMON.on(STRIDED_SLICE)
def steps_in_the_plane(op: Operator, site: Site) -> str | None:
    """Steps are positive, and other than 1 only along the two axes before the last."""
    steps, rank = integers(op.input(3)), len(shape(op.input(0), site))
    ellipsis = op.option("ellipsis_mask", 0).bit_length() - 1
    for entry, step in enumerate(steps):
        from_end = len(steps) - entry if 0 <= ellipsis < entry else rank - entry
        if entry == ellipsis or step == 1:
            continue
        if step < 0:
            return "it steps backwards"
        if from_end not in (2, 3):
            return "it may skip elements only along height and width, the axes before the last"
    return None


@COMMON.on(UNIDIRECTIONAL_SEQUENCE_LSTM)
def plain_lstm(op: Operator, site: Site) -> str | None:
    """All four gates, and no peepholes, projection or layer normalization."""
    if not all(map(op.input, range(1, 9))):
        return "its input gate is coupled to its forget gate, and needs weights of its own"
    extras = [name for name, places in _LSTM_EXTRAS.items() if any(map(op.input, places))]
    return f"the NPU takes only a plain LSTM, without {' or '.join(extras)}" if extras else None
