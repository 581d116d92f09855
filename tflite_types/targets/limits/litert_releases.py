"""What older releases of LiteRT lack or get wrong."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from tflite_types.dtypes.table import TensorType
from tflite_types.errors import ModelError
from tflite_types.format._generated.tflite import Padding
from tflite_types.graph.operator import Operator
from tflite_types.ops import operands
from tflite_types.ops.definition import CUSTOM_DEFINITIONS, OpDef, Role, all_definitions, op_def
from tflite_types.ops.families.activation import L2_NORMALIZATION, PRELU, SOFTMAX
from tflite_types.ops.families.arithmetic import ADD, DIV, MAXIMUM, MINIMUM, MUL, SUB
from tflite_types.ops.families.comparison import SELECT_V2
from tflite_types.ops.families.control import STABLEHLO_COMPOSITE
from tflite_types.ops.families.convolution import CONV_2D, CONV_3D, DEPTHWISE_CONV_2D
from tflite_types.ops.families.custom import MEDIAPIPE
from tflite_types.ops.families.dense import BATCH_MATMUL, FULLY_CONNECTED
from tflite_types.ops.families.indexing import SLICE, STRIDED_SLICE
from tflite_types.ops.families.movement import PADV2, REVERSE_V2
from tflite_types.ops.families.reduction import SUM
from tflite_types.ops.forms import Form, TypeKey
from tflite_types.ops.numerics import clamping
from tflite_types.ops.operand_type import F32, I64, QI8, QI16, OperandType, Spread
from tflite_types.targets.base.history import gains, release_named
from tflite_types.targets.base.reading import stored_shape
from tflite_types.targets.base.verdicts import Fault, FormLimits
from tflite_types.targets.limits.common_releases import (
    FixedBug,
    broadcasts,
    gained_later,
    highest_rank,
    needs_release,
)

FORM_LIMITS = FormLimits()

_SAMPLED = 1 << 14
"""A quantizer that uses the lowest integer uses it early on."""


def _skips_input(op: Operator, form: Form) -> bool:
    """Whether SAME padding would have to be negative along an axis. XNNPACK pads no 1x1 kernel."""
    data, kernel = stored_shape(op, 0), stored_shape(op, 1)
    if op.option("padding") != Padding.SAME or len(data) != 4 or kernel[1:3] in ((1, 1), ()):
        return False
    for size, extent, axis in zip(data[1:3], kernel[1:3], "hw", strict=False):
        stride = max(op.option(f"stride_{axis}", 1), 1)
        reach = (extent - 1) * op.option(f"dilation_{axis}_factor", 1) + 1
        if reach < (size - 1) % stride + 1:
            return True
    return False


def _is_per_axis_16x8(op: Operator, form: Form) -> bool:
    per_axis = any(weights.spread is Spread.AXIS for weights in form.key.weights)
    return per_axis and QI16 in form.key.data and any(len(t.shape) != 2 for t in op.outputs)


def _has_minus_8(op: Operator, form: Form) -> bool:
    weight = op.input(1)
    if F32 not in form.key.data or not weight or weight.type != TensorType.INT4 or weight.blocks:
        return False
    try:
        return weight.constant and bool(
            (weight.values().read(0, min(weight.size, _SAMPLED)) < -7).any()
        )
    except ModelError:
        return False


def _fuses_into_blocks(op: Operator, form: Form) -> bool:
    """The built-in kernel ignored the activation."""
    return any(t.spread is Spread.BLOCK for t in form.key.weights) and bool(clamping.fused(op))


def _is_per_axis_hybrid(form: Form) -> bool:
    return F32 in form.key.data and any(t.spread is Spread.AXIS for t in form.key.weights)


def _repeats_one_scale(op: Operator, form: Form) -> bool:
    """The kernel took such weights for per-tensor ones, and then read their scale as 0."""
    weight = op.input(1)
    scales = weight.quantization.scale if weight and weight.quantization else None
    return _is_per_axis_hybrid(form) and scales is not None and bool((scales == scales[0]).all())


def _has_several_matrices(op: Operator, form: Form) -> bool:
    return _is_per_axis_hybrid(form) and max((1, *stored_shape(op, 1)[:-2])) > 1


def _shares_adjoint_matrix(op: Operator, form: Form) -> bool:
    return (
        bool(op.option("adj_x"))
        and stored_shape(op, 1)[-3:-2] == (1,) != stored_shape(op, 0)[-3:-2]
    )


def _dilates(op: Operator, form: Form) -> bool:
    return any(op.option(f"dilation_{axis}_factor", 1) > 1 for axis in "dhw")


def _size(op: Operator, position: int) -> int:
    tensor = op.input(position)
    return tensor.size if tensor else 0


def _keeps_int8_scale(op: Operator, form: Form) -> bool:
    parameters = {tensor.quantization for tensor in op.operands() if tensor.quantized}
    return QI8 in form.key.data and len(parameters) == 1


def _lacks_bias_per_axis(op: Operator, form: Form) -> bool:
    per_axis = any(weights.spread is Spread.AXIS for weights in form.key.weights)
    return per_axis and QI8 in form.key.data and not form.key.bias


def _takes_four_rows(op: Operator, form: Form) -> bool:
    """Whether a hybrid product would get Arm's routine for four rows at a time, which crashed."""
    data, weights = op.input(0), stored_shape(op, 1)[-2:]
    if not (data and len(weights) == 2 and (form.key.data, form.key.weights) == ((F32,), (QI8,))):
        return False
    by_row = form.definition is FULLY_CONNECTED or op.option("adj_y")
    units, depth = weights if by_row else weights[::-1]
    counts = {data.size // max(depth, 1)}
    if form.definition is BATCH_MATMUL:
        counts.update(data.shape[-1:] if op.option("adj_x") else data.shape[-2:-1])
    if -1 in data.shape_signature[1:]:
        counts.add(4)
    return depth % 16 == units % 2 == 0 and any(n % 4 == 0 and n <= units for n in counts)


_FOUR_ROWS = FixedBug(
    "litert-1.1.2", "per-tensor dynamic-range weights of this shape on 64-bit Arm", _takes_four_rows
)
_FIVE_AXES = FixedBug("litert-2.1.6", "broadcasting over 5 axes", lambda op, _: broadcasts(op, 5))
_SIX_AXES = FixedBug("litert-2.1.6", "broadcasting over 6 axes", lambda op, _: broadcasts(op, 6))
_ARITHMETIC = FixedBug(
    "2.15.0",
    "broadcasting over so many axes",
    lambda op, form: broadcasts(op, 6 if F32 in form.key.data else 5),
)
_SKIPPING = FixedBug("litert-2.2.0", "SAME padding with a stride beyond the kernel", _skips_input)
_DELEGATED = FixedBug("litert-1.0.1", "MediaPipe's operators in XNNPACK", lambda op, _: True)
_SLICING = FixedBug("litert-2.2.0", "6 axes", lambda op, _: max(highest_rank(op), _size(op, 1)) > 5)

_FIXED_BUGS: dict[OpDef, list[FixedBug]] = {
    **{definition: [_ARITHMETIC] for definition in (ADD, SUB, MUL)},
    **{definition: [_SIX_AXES] for definition in (DIV, MAXIMUM, MINIMUM, SELECT_V2)},
    **{definition: [_DELEGATED] for definition in MEDIAPIPE},
    BATCH_MATMUL: [
        _FOUR_ROWS,
        FixedBug("litert-2.1.6", "adj_x with a shared matrix", _shares_adjoint_matrix),
        FixedBug("litert-1.3.0", "per-axis scales for several matrices", _has_several_matrices),
    ],
    CONV_2D: [
        _SKIPPING,
        FixedBug(
            "litert-1.2.0", "dynamic-range weights whose scales are equal", _repeats_one_scale
        ),
    ],
    CONV_3D: [FixedBug("litert-2.3.0", "dilation", _dilates)],
    DEPTHWISE_CONV_2D: [_SKIPPING],
    FULLY_CONNECTED: [
        _FOUR_ROWS,
        FixedBug(
            "litert-1.1.2", "per-axis int8 without a bias on 64-bit Arm", _lacks_bias_per_axis
        ),
        FixedBug("litert-1.1.2", "per-axis 16x8 on other than 2 axes", _is_per_axis_16x8),
        FixedBug("litert-2.4.1", "dynamic-range int4 weights of -8", _has_minus_8),
        FixedBug("litert-2.4.1", "blocks with a fused activation", _fuses_into_blocks),
        FixedBug("litert-2.4.1", "a quant_spec", lambda op, _: op.option("quant_spec")),
    ],
    L2_NORMALIZATION: [FixedBug("litert-2.1.6", "5 axes", lambda op, _: highest_rank(op) > 4)],
    PADV2: [FixedBug("litert-1.1.2", "int64 paddings", lambda _, form: I64 in form.index_key.data)],
    PRELU: [
        _FIVE_AXES,
        FixedBug(
            "2.17.0",
            "one slope for several channels",
            lambda op, form: (
                F32 in form.key.data and _size(op, 1) == 1 < max((1, *stored_shape(op, 0)[-1:]))
            ),
        ),
    ],
    REVERSE_V2: [FixedBug("2.15.0", "several axes", lambda op, _: _size(op, 1) > 1)],
    SLICE: [_SLICING],
    SOFTMAX: [
        FixedBug(
            "litert-2.1.6",
            "5 int16 axes",
            lambda op, f: QI16 in f.key.data and highest_rank(op) > 4,
        )
    ],
    STABLEHLO_COMPOSITE: [
        FixedBug(
            "litert-1.2.0",
            "attention as one operator, on which XNNPACK crashes",
            lambda op, _: op.option("name") == "odml.scaled_dot_product_attention",
        )
    ],
    STRIDED_SLICE: [_SLICING],
    SUM: [
        FixedBug("litert-1.3.0", "int16", lambda _, form: QI16 in form.key.data),
        FixedBug("2.14.0", "an int8 output with its input's scale", _keeps_int8_scale),
    ],
}
"""Random graphs and sweeps found these, and each was then tried on the older releases."""


def may_crash_without_bias(op: Operator) -> bool:
    """On 64-bit Arm, 2.14's per-axis int8 FULLY_CONNECTED reads a bias even if there is none.

    It is asked before a rewrite, which gives float weights a scale per axis.
    """
    weight = op.input(1)
    if op_def(op) is not FULLY_CONNECTED or not (weight and weight.constant):
        return False
    return not weight.quantized or bool(weight.quantization and weight.quantization.per_axis)


@FORM_LIMITS.on(*all_definitions(), *CUSTOM_DEFINITIONS.values())
def new_enough(op: Operator, form: Form) -> Iterator[Fault]:
    """The release has the operator in these types, and no known bug that affects it."""
    yield from gained_later(form, gains)
    default = [_FIVE_AXES] if form.definition.elementwise else []
    for release, feature, applies in _FIXED_BUGS.get(form.definition, default):
        if applies(op, form):
            yield needs_release(release_named(release), op.name, feature)


def late_parameters(op: Operator, form: Form) -> Iterator[Fault]:
    """Its scales and zero points that only later kernels heed.

    `check` finds these in a release's own table of kernels, so they are not among the limits.
    """
    for release, feature, applies in _parameters_gained_later(form):
        if applies(op, form):
            yield needs_release(release_named(release), op.name, feature)


@cache
def _parameters_gained_later(form: Form) -> list[FixedBug]:
    found = []
    for release, gain in gains(form.definition.name).items():
        if set(form.key.data[:1]) & set(map(OperandType.parse, gain.get("scale_change", ()))):
            found.append(FixedBug(release.name, "a change of scale", _changes_scale))
        if form.key in map(TypeKey.parse, gain.get("weight_zero_point", ())):
            found.append(FixedBug(release.name, "weights with a zero point", _has_skewed_weights))
    return found


def _changes_scale(op: Operator, form: Form) -> bool:
    if fixed := form.definition.fixed_output(form.key.data[0]):
        return any(tensor.quantization != fixed for tensor in op.outputs)
    return len({t.quantization for t in operands.data_operands(op) if t.quantized}) > 1


def _has_skewed_weights(op: Operator, form: Form) -> bool:
    weights = operands.inputs(op, Role.WEIGHT)
    return any(t.quantization and t.quantization.zero_point.any() for t in weights)
