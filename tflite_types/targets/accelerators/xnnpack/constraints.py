"""What XNNPACK needs of an operator beyond its types. It goes by the shapes in the file."""

from __future__ import annotations

from tflite_types.dtypes.table import TensorType, label
from tflite_types.format._generated.tflite import ActivationFunctionType, Padding
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.families.activation import LEAKY_RELU, PRELU, SOFTMAX
from tflite_types.ops.families.arithmetic import ADD, DIV, MUL, SUB
from tflite_types.ops.families.control import READ_VARIABLE
from tflite_types.ops.families.conversion import DEQUANTIZE, QUANTIZE
from tflite_types.ops.families.convolution import CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV
from tflite_types.ops.families.dense import BATCH_MATMUL, FULLY_CONNECTED
from tflite_types.ops.families.indexing import SLICE, STRIDED_SLICE
from tflite_types.ops.families.movement import CONCATENATION, PAD, RESHAPE, SPLIT, TRANSPOSE
from tflite_types.ops.families.reduction import MEAN, REDUCE_MAX, REDUCE_MIN, SUM
from tflite_types.ops.families.spatial import (
    AVERAGE_POOL_2D,
    DEPTH_TO_SPACE,
    MAX_POOL_2D,
    RESIZE_BILINEAR,
    SPACE_TO_DEPTH,
)
from tflite_types.ops.forms import Form
from tflite_types.targets.accelerators.xnnpack.forms import DATA_TYPES
from tflite_types.targets.accelerators.xnnpack.unpacking import is_static, stays_float16
from tflite_types.targets.base.accelerator import Constraints
from tflite_types.targets.base.reading import integers_of, shifts_axes
from tflite_types.targets.base.site import Site

CONSTRAINTS = Constraints()

MOST_AXES = 6
BLOCK_MULTIPLE = 32

_T = TensorType
_PER_BYTE = {_T.INT4: 2, _T.INT2: 4}
_CONVOLUTIONS = (CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV)
_REDUCTIONS = (MEAN, SUM, REDUCE_MAX, REDUCE_MIN)
_ELEMENTWISE = [d for d in DATA_TYPES if d.elementwise or d in (QUANTIZE, DEQUANTIZE)]
_INDEXED = [d for d in DATA_TYPES if Role.INDEX in d.roles]
_RANKS = {
    **dict.fromkeys([*_ELEMENTWISE, RESHAPE], (0, MOST_AXES)),
    **dict.fromkeys([PAD, TRANSPOSE], (1, MOST_AXES)),
    **dict.fromkeys([*_CONVOLUTIONS, RESIZE_BILINEAR], (4, 4)),
}
_JUDGED_BY_OUTPUT_TOO = (*_CONVOLUTIONS, PAD, RESHAPE, RESIZE_BILINEAR)


@CONSTRAINTS.on(*_RANKS)
def ranks(op: Operator, site: Site) -> str | None:
    """At most 6 axes, or 4 for images, and none of size 0."""
    least, most = _RANKS[op_def(op)]
    outputs = op.outputs if op_def(op) in _JUDGED_BY_OUTPUT_TOO else []
    for tensor in (*operands.inputs(op, Role.DATA), *outputs):
        if len(tensor.shape) > most:
            return f"XNNPACK takes at most {most} axes"
        if len(tensor.shape) < least:
            return f"a stored shape has fewer axes than the {least} that XNNPACK needs"
        if 0 in tensor.shape:
            return "XNNPACK takes no empty tensors"
    return None


@CONSTRAINTS.on(*_INDEXED)
def constant_indices(op: Operator, site: Site) -> str | None:
    """Shapes, axes, sizes and paddings are constants."""
    for position, tensor in operands.with_role(op, Role.INDEX):
        if not tensor.constant:
            name = op_def(op).inputs[position].name
            return f"its operand {name} is computed, and XNNPACK needs a constant"
    return None


@CONSTRAINTS.on(*_CONVOLUTIONS, FULLY_CONNECTED, AVERAGE_POOL_2D, MAX_POOL_2D, ADD, SUB, MUL, DIV)
def clamping_activation(op: Operator, site: Site) -> str | None:
    """A fused activation only clamps."""
    if op.option("fused_activation_function", 0) >= ActivationFunctionType.TANH:
        return "XNNPACK fuses only activations that clamp"
    return None


# Weights


@CONSTRAINTS.on(*_CONVOLUTIONS, FULLY_CONNECTED)
def static_weights(op: Operator, site: Site) -> str | None:
    """Weights and biases are constants, or decoded from float16, int8 or sparse ones."""
    for role in (Role.WEIGHT, Role.BIAS):
        for tensor in operands.inputs(op, role):
            if is_static(tensor, site):
                continue
            if decoding := site.decoded.get(tensor):
                stored = label(decoding.stored.type)
                return f"its {role} is decoded from {stored} in every run, so it is no constant"
            return f"its {role} is computed, and XNNPACK needs a constant"
    return None


@CONSTRAINTS.on(PRELU)
def static_slopes(op: Operator, site: Site) -> str | None:
    """The slopes are constants."""
    slopes = op.input(1)
    return None if slopes and is_static(slopes, site) else "XNNPACK needs constant slopes"


@CONSTRAINTS.on(CONV_2D, DEPTHWISE_CONV_2D)
def has_bias(op: Operator, site: Site) -> str | None:
    """There is a bias."""
    return None if op.input(operands.BIAS) else "XNNPACK needs a bias"


@CONSTRAINTS.on(CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED)
def bias_as_wide_as_weights(op: Operator, site: Site) -> str | None:
    """A bias is stored as float16 only if the weights are."""
    weight, bias = op.input(1), op.input(operands.BIAS)
    if weight and bias and not weight.quantized and stays_float16(bias, site):
        if not stays_float16(weight, site):
            return "its bias is stored as float16 and its weights are not"
    return None


@CONSTRAINTS.on(*_CONVOLUTIONS, FULLY_CONNECTED)
def bias_with_scales(op: Operator, site: Site) -> str | None:
    """An integer bias has scales, and zero point 0."""
    bias = operands.first(op, Role.BIAS)
    if bias and bias.type == _T.INT32 and (not bias.quantization or bias.quantization.first[1]):
        return "XNNPACK needs a bias with a scale, and zero point 0"
    return None


@CONSTRAINTS.on(*_CONVOLUTIONS, FULLY_CONNECTED, BATCH_MATMUL)
def scales_by_output(op: Operator, site: Site) -> str | None:
    """Per-axis scales run along the output channels."""
    weight, axis = operands.first(op, Role.WEIGHT), operands.weight_axis(op)
    if not (weight and weight.quantization and weight.quantization.per_axis) or axis is None:
        return None
    if weight.quantization.axis != axis % max(len(weight.shape), 1):
        return "its weights' scales do not run along the output channels"
    return None


@CONSTRAINTS.on(*_CONVOLUTIONS, FULLY_CONNECTED, BATCH_MATMUL)
def symmetric_weights(op: Operator, site: Site) -> str | None:
    """int8 weights have zero point 0: per-axis ones in convolutions, all in int8 products."""
    weight = op.input(1)
    if not (weight and weight.type == _T.INT8 and weight.quantization):
        return None
    convolves = op_def(op) in _CONVOLUTIONS
    matters = weight.quantization.per_axis if convolves else operands.gives_quantized(op)
    if matters and weight.quantization.first[1]:
        return "XNNPACK needs zero point 0 in its second operand"
    return None


def fills_bytes(op: Operator, form: Form) -> bool:
    """Whether the rows of an operator's weights fill whole bytes in a form."""
    pairs = zip(operands.inputs(op, Role.WEIGHT), form.input_types(Role.WEIGHT), strict=False)
    return not any(w.shape and w.shape[-1] % _PER_BYTE.get(t.type, 1) for w, t in pairs)


@CONSTRAINTS.on(FULLY_CONNECTED)
def plain_rows(op: Operator, site: Site) -> str | None:
    """Weights are a dense matrix whose rows fill whole bytes, in blocks of a multiple of 32."""
    weight = op.input(1)
    if not weight or len(weight.shape) != 2 or 0 in weight.shape:
        return "its weights are not stored as a matrix"
    if operands.has_shuffled_weights(op) or weight.sparsity:
        return "XNNPACK takes no shuffled or sparse weights here"
    if op.option("quant_spec"):
        return "XNNPACK takes no quant_spec"
    if not fills_bytes(op, Form.of(op)):
        return "the rows of its weights do not fill whole bytes"
    if weight.blocks and weight.blocks.extents(weight.shape)[-1] % BLOCK_MULTIPLE:
        return f"XNNPACK needs a block size that is a multiple of {BLOCK_MULTIPLE}"
    return None


@CONSTRAINTS.on(BATCH_MATMUL)
def matrices(op: Operator, site: Site) -> str | None:
    """The stored shapes have two axes or more."""
    flat = any(len(tensor.shape) < 2 for tensor in op.inputs if tensor)
    return "a stored shape has fewer axes than the 2 that XNNPACK needs" if flat else None


# Windows


@CONSTRAINTS.on(DEPTHWISE_CONV_2D)
def dividing_multiplier(op: Operator, site: Site) -> str | None:
    """`depth_multiplier` divides the number of output channels."""
    stated, weight = op.option("depth_multiplier", 0), op.input(1)
    if stated < 1 or not (weight and weight.shape) or weight.shape[-1] % stated:
        return "its option depth_multiplier does not divide its channels"
    return None


@CONSTRAINTS.on(AVERAGE_POOL_2D, MAX_POOL_2D)
def pools_without_gaps(op: Operator, site: Site) -> str | None:
    """No stride is longer than the window."""
    pairs = ("stride_h", "filter_height"), ("stride_w", "filter_width")
    if any(op.option(stride, 0) > op.option(window, 0) for stride, window in pairs):
        return "its stride is longer than its window"
    return None


@CONSTRAINTS.on(TRANSPOSE_CONV)
def kernel_covers_stride(op: Operator, site: Site) -> str | None:
    """With SAME padding, no stride is longer than the kernel."""
    weight, strides = op.input(1), (op.option("stride_h", 0), op.option("stride_w", 0))
    if weight and op.option("padding") == Padding.SAME:
        if any(stride > size for stride, size in zip(strides, weight.shape[1:], strict=False)):
            return "its stride is longer than its kernel"
    return None


@CONSTRAINTS.on(DEPTH_TO_SPACE, SPACE_TO_DEPTH)
def real_blocks(op: Operator, site: Site) -> str | None:
    """The block size is 2 or more."""
    return "its block size is 1" if op.option("block_size", 0) < 2 else None


# Movement


@CONSTRAINTS.on(CONCATENATION)
def few_inputs(op: Operator, site: Site) -> str | None:
    """There are 2 to 5 inputs, whose stored shapes have the axis."""
    if not 2 <= len(op.inputs) <= 5:
        return "XNNPACK joins 2 to 5 inputs"
    if any(op.option("axis", 0) >= len(tensor.shape) for tensor in op.inputs if tensor):
        return "a stored shape lacks its axis"
    return None


@CONSTRAINTS.on(SPLIT)
def few_outputs(op: Operator, site: Site) -> str | None:
    """There are 2 to 4 outputs."""
    return None if 2 <= len(op.outputs) <= 4 else "XNNPACK splits into 2 to 4 parts"


@CONSTRAINTS.on(CONCATENATION, RESHAPE)
def no_rescaling(op: Operator, site: Site) -> str | None:
    """Quantized inputs have the output's scale and zero point."""
    result = op.outputs[0]
    if not result.quantized or (op_def(op) is CONCATENATION and result.type == _T.INT8):
        return None
    if any(tensor.quantization != result.quantization for tensor in operands.inputs(op, Role.DATA)):
        return "XNNPACK does not rescale here"
    return None


@CONSTRAINTS.on(RESHAPE)
def sized_vector(op: Operator, site: Site) -> str | None:
    """The new shape is not just `[-1]`."""
    shape = integers_of(op.input(1), site) if len(op.inputs) > 1 else op.option("new_shape", ())
    return "XNNPACK does not reshape to [-1]" if list(shape) in ([-1], [0]) else None


@CONSTRAINTS.on(SLICE)
def some_elements(op: Operator, site: Site) -> str | None:
    """No size is 0, and one of -1 follows from the stored shape."""
    data, sizes = op.input(0), integers_of(op.input(2), site)
    if -1 in sizes and not (data and len(data.shape) == len(sizes)):
        return "a size is -1, and the stored shape does not tell what that comes to"
    return "XNNPACK takes no empty slice" if 0 in sizes else None


@CONSTRAINTS.on(STRIDED_SLICE)
def plain_slice(op: Operator, site: Site) -> str | None:
    """It has one entry for each axis, with stride 1, and adds or drops no axis."""
    data, strides = op.input(0), integers_of(op.input(3), site)
    if shifts_axes(op) or op.option("shrink_axis_mask"):
        return "XNNPACK takes no slice that adds or drops an axis, or has an ellipsis"
    if any(stride != 1 for stride in strides):
        return "XNNPACK slices only with stride 1"
    if not data or len(strides) != len(data.shape):
        return "XNNPACK needs bounds for every axis"
    return None


@CONSTRAINTS.on(*_REDUCTIONS)
def few_axes(op: Operator, site: Site) -> str | None:
    """It reduces over 1 to 6 axes, and not a scalar."""
    data, axes = op.input(0), integers_of(op.input(1), site)
    if not 1 <= len(axes) <= MOST_AXES or (axes == [0] and not (data and data.shape)):
        return f"XNNPACK reduces over 1 to {MOST_AXES} axes"
    return None


@CONSTRAINTS.on(READ_VARIABLE)
def ranked_variable(op: Operator, site: Site) -> str | None:
    """The variable is no scalar."""
    return None if op.outputs[0].shape else "XNNPACK reads no scalar variable"


# Options and scales


@CONSTRAINTS.on(SOFTMAX)
def unit_beta(op: Operator, site: Site) -> str | None:
    """`beta` is 1."""
    return None if op.option("beta") == 1 else "XNNPACK needs beta 1"


def _scale(tensor: Tensor | None) -> float:
    return tensor.quantization.first[0] if tensor and tensor.quantization else 1.0


def _scale_ratios(op: Operator) -> list[tuple[float, float, float]]:
    """Each with the least and the most that it may be."""
    definition, result = op_def(op), _scale(op.outputs[0]) or 1.0
    first, second = _scale(op.input(0)) / result, _scale(op.input(1))
    if definition is MUL:
        return [(first * second, 2**-16, 255.9999)]
    if definition is LEAKY_RELU:
        return [(first, 2**-8, 128), (abs(first * op.option("alpha", 0)), 2**-8, 128)]
    if definition is QUANTIZE:
        return [(first, 2**-8, 128)]
    return [(ratio, 2**-10, 255.9999) for ratio in (first, second / result)]


@CONSTRAINTS.on(ADD, SUB, MUL, LEAKY_RELU, QUANTIZE)
def near_scales(op: Operator, site: Site) -> str | None:
    """Input and output scales are within a few hundred times of each other."""
    data = op.input(0)
    if data and data.quantized and op.outputs[0].quantized:
        if not all(least <= ratio <= most for ratio, least, most in _scale_ratios(op)):
            return "its input and output scales are too far apart for XNNPACK"
    return None


@CONSTRAINTS.on(LEAKY_RELU)
def some_slope(op: Operator, site: Site) -> str | None:
    """`alpha` is not 0."""
    return None if op.option("alpha") else "XNNPACK needs a slope other than 0"
