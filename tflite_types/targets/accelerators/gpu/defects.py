"""What the GPU accelerator takes, and then crashes on or computes wrongly, beyond its types."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from tflite_types.advice import DIRECT_WEIGHTS, FIX, FLOAT_ACTIVATIONS, FLOAT_WEIGHTS, Remedy
from tflite_types.dtypes.table import TensorType, label
from tflite_types.format._generated.tflite import Padding
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor, named
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.families import arithmetic, comparison, reduction
from tflite_types.ops.families.activation import LEAKY_RELU, PRELU, SOFTMAX
from tflite_types.ops.families.control import STABLEHLO_COMPOSITE
from tflite_types.ops.families.conversion import DEQUANTIZE
from tflite_types.ops.families.convolution import CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV
from tflite_types.ops.families.creation import ONE_HOT
from tflite_types.ops.families.dense import EMBEDDING_LOOKUP, FULLY_CONNECTED
from tflite_types.ops.families.indexing import DYNAMIC_UPDATE_SLICE, GATHER, STRIDED_SLICE
from tflite_types.ops.families.movement import (
    CONCATENATION,
    PACK,
    REVERSE_V2,
    SPLIT,
    TRANSPOSE,
    UNPACK,
)
from tflite_types.ops.numerics import clamping
from tflite_types.targets.accelerators.gpu.constraints import BINARY, PADS
from tflite_types.targets.accelerators.gpu.forms import (
    computed_inputs,
    is_computed,
    is_constant,
    real_constant,
)
from tflite_types.targets.accelerators.gpu.layout import (
    LANES,
    RANK,
    as_image,
    padded,
    result_shape,
    shape_at,
)
from tflite_types.targets.base.reading import Shape, integers_of
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault, Outcome

DEFECTS = Limits()

_a, _c = arithmetic, comparison
_COMMUTING = (
    *(_a.ADD, _a.ADD_N, _a.MUL, _a.MAXIMUM, _a.MINIMUM, _a.SQUARED_DIFFERENCE),
    *(_c.EQUAL, _c.NOT_EQUAL, _c.LOGICAL_AND, _c.LOGICAL_OR),
)
_SIGNED = (TensorType.INT8, TensorType.INT4)
_UNREADABLE = (TensorType.INT16, TensorType.UINT16, TensorType.UINT32)


def wrong(code: str, what: str, remedy: Remedy | None = None) -> Fault:
    message = f"{what}; the GPU takes it, and computes wrong numbers without an error"
    return Fault(code, message, Outcome.WRONG, remedy, "gpu")


def fatal(code: str, what: str, remedy: Remedy | None = None) -> Fault:
    return Fault(
        code, f"{what}; the GPU takes it, and fails or crashes", remedy=remedy, variant="gpu"
    )


def _text(shape: Shape) -> str:
    return "x".join(map(str, shape)) or "scalar"


# Elementwise operators


@DEFECTS.on(*BINARY)
def aligned_with_constant(op: Operator, site: Site) -> Iterator[Fault]:
    """Beside a constant, both operands lie in the GPU's four axes as broadcasting has them."""
    if len(computed_inputs(op, site)) != 1:
        return
    result = result_shape(op, site)
    for position, tensor in enumerate(op.operands()[:2]):
        shape = shape_at(op, position, site)
        if _image_beside_constant(tensor, shape, site) != as_image(padded(shape, len(result))):
            what = f"{named(tensor)}, of {_text(shape)}, is lined up with the wrong axes"
            yield wrong("operand-shape", what)
            return
        repeated = is_computed(tensor, site) and as_image(shape)[0] != as_image(result)[0]
        if repeated and tensor.is_real:
            yield wrong("operand-shape", f"it repeats {named(tensor)} along the first axis")
            return


def _image_beside_constant(tensor: Tensor, shape: Shape, site: Site) -> Shape:
    return padded(shape) if is_constant(tensor, site) and tensor.is_real else as_image(shape)


@DEFECTS.on(*BINARY)
def quantized_of_one_rank(op: Operator, site: Site) -> Iterator[Fault]:
    """Two computed inputs of a quantized operator have the same rank."""
    ranks = {len(shape_at(op, position, site)) for position in (0, 1)}
    if len(computed_inputs(op, site)) == 2 and len(ranks) == 2 and operands.gives_quantized(op):
        yield wrong("operand-shape", "it is quantized, and its inputs have different ranks")


@DEFECTS.on(*(definition for definition in BINARY if definition not in _COMMUTING))
def integer_constant_second(op: Operator, site: Site) -> Iterator[Fault]:
    """An integer constant of several elements is not the first input, where the order matters."""
    first = op.operands()[0]
    if first.constant and not first.is_real and first.size > 1 and computed_inputs(op, site):
        yield wrong("dynamic-operand", "its first input is an integer constant")


@DEFECTS.on(_a.ADD, _a.SUB, _a.MUL, _a.DIV)
def no_activation_on_integers(op: Operator, site: Site) -> Iterator[Fault]:
    """Plain integers have no fused activation."""
    if clamping.fused(op) and not op.outputs[0].is_real:
        yield wrong("option", "it has a fused activation on plain integers")


@DEFECTS.on(*BINARY, CONCATENATION, PACK, GATHER, _c.SELECT, _c.SELECT_V2)
def readable_constants(op: Operator, site: Site) -> Iterator[Fault]:
    """No constant among its data is int16, uint16 or uint32."""
    for tensor in operands.inputs(op, Role.DATA):
        if tensor.constant and tensor.type in _UNREADABLE:
            remedy = FLOAT_ACTIVATIONS if tensor.quantized else None
            yield fatal("no-kernel", f"it has a constant of {label(tensor.type)}", remedy)


@DEFECTS.on(_a.POW)
def sign_of_odd_powers(op: Operator, site: Site) -> Iterator[Fault]:
    """No exponent is odd, but for a single 3, unless the base cannot be negative."""
    exponents = real_constant(op.input(1), site)
    if exponents is not None and (exponents.tolist() == [3] or not np.any(exponents % 2 == 1)):
        return
    bases, writer = real_constant(op.input(0), site), site.graph.producer(op.operands()[0])
    if (bases is not None and np.all(bases >= 0)) or (writer and clamping.bounds(writer)[0] >= 0):
        return
    if exponents is not None:
        yield wrong("dynamic-operand", "its exponent is odd, and its base may be negative")
        return
    message = "the GPU drops the sign of a negative base with an odd exponent"
    yield Fault("inexact", message, Outcome.RUNS)


@DEFECTS.on(PRELU)
def one_image_for_slopes(op: Operator, site: Site) -> Iterator[Fault]:
    """With a slope for each element of an image, the batch is 1."""
    if math.prod(shape_at(op, 1, site)[:-1]) != 1 and shape_at(op, 0, site)[:1] != (1,):
        yield fatal("operand-shape", "it has a slope for each element, and several images")


@DEFECTS.on(LEAKY_RELU)
def gentle_slope(op: Operator, site: Site) -> Iterator[Fault]:
    """`alpha` is from 0 to 1."""
    if not 0 <= op.option("alpha", 0) <= 1:
        yield wrong("option", "its alpha is not between 0 and 1")


@DEFECTS.on(_c.SELECT_V2)
def condition_of_full_rank(op: Operator, site: Site) -> Iterator[Fault]:
    """The condition has as many axes as the result, or is one flag."""
    shape = shape_at(op, 0, site)
    if len(shape) != len(result_shape(op, site)) and math.prod(shape) != 1:
        yield wrong("operand-shape", f"its condition, of {_text(shape)}, has too few axes")


@DEFECTS.on(_c.SELECT, _c.SELECT_V2, PACK, DYNAMIC_UPDATE_SLICE, FULLY_CONNECTED, CONV_2D)
def nothing_read_twice(op: Operator, site: Site) -> Iterator[Fault]:
    """No computed tensor is two of the inputs, unless they are all that PACK has."""
    computed = computed_inputs(op, site)
    if len(set(computed)) < len(computed) and (op_def(op) is not PACK or len(op.inputs) > 2):
        yield fatal("dynamic-operand", "it reads one tensor twice")


# Layers


@DEFECTS.on(TRANSPOSE_CONV)
def no_fused_activation(op: Operator, site: Site) -> Iterator[Fault]:
    """No activation is fused."""
    if clamping.fused(op):
        yield wrong("option", "it has a fused activation")


@DEFECTS.on(TRANSPOSE_CONV)
def margin_follows_from_input(op: Operator, site: Site) -> Iterator[Fault]:
    """SAME padding crops as much as the same convolution, not transposed, would pad its input."""
    if op.option("padding") != Padding.SAME:
        return
    shapes = shape_at(op, 2, site), shape_at(op, 1, site), result_shape(op, site)
    strides = op.option("stride_h"), op.option("stride_w")
    for stride, size, kernel, result in zip(strides, *(s[1:3] for s in shapes), strict=False):
        true, assumed = (
            (size - 1) * stride + kernel - result,
            kernel - 1 - (size - 1) % (stride or 1),
        )
        if max(true, 0) // 2 != max(assumed, 0) // 2:
            yield wrong("operand-shape", f"it has SAME padding, and an input side of {size}")
            return


@DEFECTS.on(FULLY_CONNECTED)
def rows_along_last_axis(op: Operator, site: Site) -> Iterator[Fault]:
    """The input has several axes, of which the last is as long as a row of the weights."""
    shape, weights = shape_at(op, 0, site), shape_at(op, 1, site)
    if as_image(shape)[-1:] != weights[-1:]:
        yield wrong("operand-shape", f"it flattens its input of {_text(shape)} itself")


@DEFECTS.on(FULLY_CONNECTED)
def integer_weights_keep_axes(op: Operator, site: Site) -> Iterator[Fault]:
    """With integer weights, it does not merge its input's leading axes."""
    weights, shape = op.input(1), shape_at(op, 0, site)
    merges = as_image(shape)[:-1] != as_image(result_shape(op, site))[:-1]
    if weights and weights.constant and weights.quantized and merges:
        yield wrong(
            "operand-shape", f"it has integer weights, and merges the axes of {_text(shape)}"
        )


@DEFECTS.on(CONV_2D)
def constant_weights_for_groups(op: Operator, site: Site) -> Iterator[Fault]:
    """A grouped convolution has constant weights."""
    grouped = shape_at(op, 0, site)[-1:] != shape_at(op, 1, site)[-1:]
    if grouped and is_computed(op.input(1), site):
        what = "it has groups, and its weights are computed or decoded from integers"
        yield wrong("dynamic-operand", what, _undecoding(op, site))


@DEFECTS.on(DEPTHWISE_CONV_2D)
def constant_weights_for_multiplier(op: Operator, site: Site) -> Iterator[Fault]:
    """With a depth multiplier, the weights are constant."""
    if op.option("depth_multiplier") != 1 and is_computed(op.input(1), site):
        what = "it has a depth multiplier, and its weights are computed or decoded from integers"
        yield fatal("dynamic-operand", what, _undecoding(op, site))


@DEFECTS.on(DEPTHWISE_CONV_2D)
def window_for_multiplier(op: Operator, site: Site) -> Iterator[Fault]:
    """With a depth multiplier and several input channels, the kernel is larger than 1x1."""
    pointwise = shape_at(op, 1, site)[1:3] == (1, 1) and shape_at(op, 0, site)[-1:] != (1,)
    if pointwise and op.option("depth_multiplier") != 1:
        yield wrong("option", "it has a depth multiplier, and a kernel of 1x1")


@DEFECTS.on(CONV_2D)
def plain_pointwise_integers(op: Operator, site: Site) -> Iterator[Fault]:
    """With signed integer weights of 1x1, there are neither groups nor strides."""
    image, weights = shape_at(op, 0, site), op.operands()[1]
    if not (weights.constant and weights.type in _SIGNED and weights.shape[1:3] == (1, 1)):
        return
    if image[-1:] != weights.shape[-1:]:
        remedy = FLOAT_WEIGHTS if operands.gives_float32(op) else FLOAT_ACTIVATIONS
        yield wrong("weight-layout", "it has groups, and integer weights of 1x1", remedy)
    elif (op.option("stride_h"), op.option("stride_w")) != (1, 1):
        yield wrong("operand-shape", "it has strides, and integer weights of 1x1")


@DEFECTS.on(FULLY_CONNECTED)
def no_bias_for_computed_weights(op: Operator, site: Site) -> Iterator[Fault]:
    """With computed weights there is no bias."""
    if is_computed(op.input(1), site) and operands.first(op, Role.BIAS):
        what = "it has a bias, and its weights are computed or decoded from integers"
        yield wrong("dynamic-operand", what, _undecoding(op, site))


@DEFECTS.on(CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED)
def constant_bias(op: Operator, site: Site) -> Iterator[Fault]:
    """The bias is a constant."""
    bias = operands.first(op, Role.BIAS)
    if is_computed(bias, site):
        remedy = FLOAT_WEIGHTS if bias in site.decoded else None
        yield fatal("dynamic-operand", "its bias is computed", remedy)


def _undecoding(op: Operator, site: Site) -> Remedy | None:
    return DIRECT_WEIGHTS if op.input(1) in site.decoded else None


@DEFECTS.on(DEQUANTIZE)
def decoded_as_image(op: Operator, site: Site) -> Iterator[Fault]:
    """An integer constant that it decodes has four axes, or a first axis of size 1."""
    source = op.operands()[0]
    if source.constant and source.quantized and padded(source.shape) != as_image(source.shape):
        what = f"it decodes the integer constant {named(source)}, which has fewer than four axes"
        yield fatal("weight-layout", what, DIRECT_WEIGHTS)


@DEFECTS.on(DEQUANTIZE)
def decoded_half_is_no_output(op: Operator, site: Site) -> Iterator[Fault]:
    """A float16 constant that it decodes is no output."""
    if op.outputs[0] in site.outputs and is_constant(op.outputs[0], site):
        yield wrong("decoded-output", "it decodes a constant that is also an output", FLOAT_WEIGHTS)


@DEFECTS.on(EMBEDDING_LOOKUP)
def computed_rows_of_matrix(op: Operator, site: Site) -> Iterator[Fault]:
    """The row numbers are computed, and the table has two axes."""
    if is_constant(op.input(0), site):
        yield fatal("dynamic-operand", "its row numbers are constant")
    elif len(shape_at(op, 1, site)) != 2:
        yield fatal("operand-shape", "its table does not have two axes")


@DEFECTS.on(STABLEHLO_COMPOSITE)
def no_composite(op: Operator, site: Site) -> Iterator[Fault]:
    """The accelerator crashes on the composites for which it has kernels."""
    yield fatal("no-operator", f"it is the composite {op.option('name')!r}", FIX)


# Along axes


@DEFECTS.on(CONCATENATION)
def something_to_join(op: Operator, site: Site) -> Iterator[Fault]:
    """There are several inputs."""
    if len(op.inputs) == 1:
        yield wrong("operand-shape", "it has only one input")


@DEFECTS.on(DYNAMIC_UPDATE_SLICE, UNPACK, SPLIT, STRIDED_SLICE, reduction.CUMSUM, ONE_HOT, PRELU)
def computed_data(op: Operator, site: Site) -> Iterator[Fault]:
    """What it works on is no constant."""
    data = op.inputs[:1] if op_def(op) in (ONE_HOT, PRELU) else operands.inputs(op, Role.DATA)
    if any(is_constant(tensor, site) for tensor in data):
        yield fatal("dynamic-operand", "it works on a constant")


@DEFECTS.on(*PADS)
def first_axis_left_alone(op: Operator, site: Site) -> Iterator[Fault]:
    """Of three axes, the first has size 1. A first axis of size 1 is not padded."""
    shape = shape_at(op, 0, site)
    if shape[:1] == (1,) and any(integers_of(op.input(1), site)[:2]):
        yield wrong("operand-shape", "it pads a first axis of size 1")
    elif shape[:1] != (1,) and len(shape) < RANK:
        yield wrong("operand-shape", "it has three axes, of which the first is longer than 1")


@DEFECTS.on(reduction.CUMSUM)
def plain_running_sum(op: Operator, site: Site) -> Iterator[Fault]:
    """It is neither exclusive nor reversed, and its axis is not negative, nor a short first one."""
    shape, axes = shape_at(op, 0, site), integers_of(op.input(1), site)
    if op.option("exclusive") or op.option("reverse"):
        yield wrong("option", "it is exclusive or reversed")
    elif any(axis < 0 for axis in axes):
        yield wrong("option", "its axis is negative")
    elif axes == [0] and len(shape) < RANK and shape[:1] != (1,):
        yield wrong("operand-shape", "it sums along the first of fewer than four axes")


@DEFECTS.on(SOFTMAX)
def rows_to_normalize(op: Operator, site: Site) -> Iterator[Fault]:
    """The input has at least two axes, or one element."""
    shape = shape_at(op, 0, site)
    if len(shape) == 1 and shape != (1,):
        yield wrong("operand-shape", "its input has only one axis")


@DEFECTS.on(PACK)
def no_lone_constant(op: Operator, site: Site) -> Iterator[Fault]:
    """A single input is no constant."""
    if len(op.inputs) == 1 and is_constant(op.input(0), site):
        yield fatal("dynamic-operand", "its only input is a constant")


@DEFECTS.on(CONV_2D, DEPTHWISE_CONV_2D)
def some_result(op: Operator, site: Site) -> Iterator[Fault]:
    """The result is not empty."""
    if 0 in result_shape(op, site):
        yield fatal("operand-shape", "its kernel is larger than its input, so its result is empty")


@DEFECTS.on(TRANSPOSE)
def axes_from_the_front(op: Operator, site: Site) -> Iterator[Fault]:
    """No axis is negative."""
    if any(axis < 0 for axis in integers_of(op.input(1), site) or ()):
        yield fatal("option", "one of its axes is negative")


@DEFECTS.on(REVERSE_V2)
def whole_lanes_reversed(op: Operator, site: Site) -> Iterator[Fault]:
    """A last axis that is reversed has at most four elements, or a multiple of four."""
    shape, axes = shape_at(op, 0, site), integers_of(op.input(1), site)
    if len(shape) > 1 and {-1, len(shape) - 1} & set(axes):
        if shape[-1] > LANES and shape[-1] % LANES:
            yield wrong("operand-shape", f"it reverses a last axis of {shape[-1]}")


@DEFECTS.on(reduction.TOPK_V2)
def whole_lanes_ranked(op: Operator, site: Site) -> Iterator[Fault]:
    """The last axis is a multiple of four."""
    length = math.prod(shape_at(op, 0, site)[-1:])
    if length % LANES:
        yield wrong("operand-shape", f"its last axis of {length} is no multiple of {LANES}")


@DEFECTS.on(reduction.ARG_MAX)
def whole_lanes_searched(op: Operator, site: Site) -> Iterator[Fault]:
    """The last of several axes is searched only if it is a multiple of four, or never negative."""
    shape, writer = shape_at(op, 0, site), site.graph.producer(op.operands()[0])
    if len(shape) < 2 or shape[-1] % LANES == 0 or (writer and clamping.bounds(writer)[0] >= 0):
        return
    if {-1, len(shape) - 1} & set(integers_of(op.input(1), site) or ()):
        what = f"zeros fill its {shape[-1]} channels up to a multiple of {LANES}"
        yield wrong("operand-shape", f"{what}, and beat negative values")


@DEFECTS.on(DYNAMIC_UPDATE_SLICE)
def whole_first_axis(op: Operator, site: Site) -> Iterator[Fault]:
    """With fewer than four axes, the update covers all of the first."""
    shape, update = shape_at(op, 0, site), shape_at(op, 1, site)
    if len(shape) < RANK and shape[:1] != update[:1]:
        yield wrong("operand-shape", "it updates a part of the first of fewer than four axes")


@DEFECTS.on(GATHER)
def no_batch_axes(op: Operator, site: Site) -> Iterator[Fault]:
    """`batch_dims` is 0."""
    if op.option("batch_dims"):
        yield wrong("option", "it has batch_dims")


@DEFECTS.on(ONE_HOT)
def stored_values(op: Operator, site: Site) -> Iterator[Fault]:
    """The values for on and off are plain constants."""
    if not all(tensor.constant for tensor in op.inputs[2:] if tensor):
        yield fatal("dynamic-operand", "its values for on and off are computed or decoded")


@DEFECTS.on(ONE_HOT)
def flat_indices(op: Operator, site: Site) -> Iterator[Fault]:
    """The indices have one or two axes, or three with a middle one of size 1."""
    shape = shape_at(op, 0, site)
    if not shape or math.prod(shape[1:-1]) != 1:
        yield wrong("operand-shape", f"its indices have the shape {_text(shape)}")
