"""The options that every runtime's kernels refuse or ignore."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from tflite_types.dtypes.table import TensorType, row
from tflite_types.format._generated import tflite as fb
from tflite_types.graph.operator import Operator
from tflite_types.ops import operands
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.activation import L2_NORMALIZATION, SOFTMAX
from tflite_types.ops.families.arithmetic import ADD, DIV, MUL, SUB
from tflite_types.ops.families.convolution import (
    CONV_2D,
    CONV_3D,
    CONV_3D_TRANSPOSE,
    CONVOLUTIONS,
    DEPTHWISE_CONV_2D,
)
from tflite_types.ops.families.dense import FULLY_CONNECTED
from tflite_types.ops.families.movement import (
    CONCATENATION,
    MIRROR_PAD,
    PACK,
    RESHAPE,
    SQUEEZE,
    UNPACK,
)
from tflite_types.ops.families.recurrent import SVDF
from tflite_types.ops.families.spatial import DEPTH_TO_SPACE, POOLS, RESIZE_BILINEAR, SPACE_TO_DEPTH
from tflite_types.targets.base.reading import activation
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault, Outcome

LIMITS = Limits()

_Activation = fb.ActivationFunctionType
_CLAMPS = (_Activation.NONE, _Activation.RELU, _Activation.RELU_N1_TO_1, _Activation.RELU6)

DILATIONS = ("dilation_d_factor", "dilation_h_factor", "dilation_w_factor")

LIST_OPTIONS = {RESHAPE: "new_shape", SQUEEZE: "squeeze_dims"}
_LONGEST_LIST = 8


@LIMITS.on(ADD, SUB, MUL, DIV, *CONVOLUTIONS, *POOLS)
def clamping_activations(op: Operator, site: Site) -> Iterator[Fault]:
    """A fused activation is RELU, RELU6 or RELU_N1_TO_1; any other is ignored."""
    if activation(op) not in _CLAMPS:
        yield _unfused_fault(op, Outcome.WRONG)


@LIMITS.on(FULLY_CONNECTED)
def clamping_activations_unless_hybrid(op: Operator, site: Site) -> Iterator[Fault]:
    """A fused activation is RELU, RELU6 or RELU_N1_TO_1, unless the operator is hybrid."""
    if activation(op) not in _CLAMPS and not operands.is_hybrid(op):
        yield _unfused_fault(op, site.target.invalid_outcome)


def _unfused_fault(op: Operator, outcome: Outcome) -> Fault:
    message = (
        f"its fused activation is {activation(op).name}, "
        "but the kernel applies only RELU, RELU6 and RELU_N1_TO_1"
    )
    return Fault("option", message, outcome, variant="activation")


@LIMITS.on(CONCATENATION, L2_NORMALIZATION)
def no_activation(op: Operator, site: Site) -> Iterator[Fault]:
    """There is no fused activation."""
    if activation(op):
        message = f"its fused activation is {activation(op).name}, but {op.name} takes none"
        yield Fault("option", message, variant="activation")


@LIMITS.on(SVDF)
def activation_implied_by_range(op: Operator, site: Site) -> Iterator[Fault]:
    """The integer kernel ignores its activation: a RELU needs an output range that starts at 0."""
    result = op.outputs[0]
    if not (activation(op) and result.quantized and result.quantization):
        return
    zero_point, lowest = result.quantization.first[1], row(result.type).limits[0]
    if activation(op) != _Activation.RELU or zero_point != lowest:
        message = (
            f"the integer kernel ignores its activation {activation(op).name}, and its output has "
            f"zero point {zero_point}; only RELU with zero point {lowest} comes out right"
        )
        yield Fault("option", message, Outcome.WRONG, variant="activation")


def _below_one(op: Operator, names: Iterable[str], outcome: Outcome) -> Iterator[Fault]:
    for name in names:
        if (value := op.option(name, 0)) < 1:
            message = f"its option {name} is {value}, but must be at least 1"
            yield Fault("option", message, outcome, variant=name)


@LIMITS.on(CONV_2D, CONV_3D, CONV_3D_TRANSPOSE, DEPTHWISE_CONV_2D)
def positive_dilations(op: Operator, site: Site) -> Iterator[Fault]:
    """Dilation factors are at least 1."""
    names = [name for name in DILATIONS if hasattr(op.options, name)]
    return _below_one(op, names, site.target.invalid_outcome)


@LIMITS.on(*POOLS)
def positive_window(op: Operator, site: Site) -> Iterator[Fault]:
    """The window is at least 1 x 1."""
    return _below_one(op, ("filter_height", "filter_width"), Outcome.WRONG)


@LIMITS.on(DEPTH_TO_SPACE, SPACE_TO_DEPTH)
def positive_block_size(op: Operator, site: Site) -> Iterator[Fault]:
    """`block_size` is at least 1."""
    return _below_one(op, ("block_size",), Outcome.FAILS)


@LIMITS.on(SVDF)
def positive_filter_rank(op: Operator, site: Site) -> Iterator[Fault]:
    """The option `rank` is at least 1."""
    return _below_one(op, ("rank",), Outcome.FAILS)


@LIMITS.on(*LIST_OPTIONS)
def short_lists(op: Operator, site: Site) -> Iterator[Fault]:
    """`new_shape` and `squeeze_dims` have at most 8 entries."""
    name = LIST_OPTIONS[op_def(op)]
    if (count := len(op.option(name, ()))) > _LONGEST_LIST:
        message = f"its option {name} has {count} entries, but can hold only {_LONGEST_LIST}"
        yield Fault("option", message, variant=name)


def miscount(op: Operator, name: str, side: str, outcome: Outcome) -> Iterator[Fault]:
    """The fault of an option that should repeat the number of "inputs" or "outputs"."""
    stated, count = op.option(name, 0), len(getattr(op, side))
    if stated != count:
        message = f"its option {name} is {stated}, but its {side} number {count}"
        yield Fault("option", message, outcome, variant=name)


@LIMITS.on(PACK)
def counted_inputs(op: Operator, site: Site) -> Iterator[Fault]:
    """`values_count` is the number of inputs."""
    return miscount(op, "values_count", "inputs", site.target.invalid_outcome)


@LIMITS.on(UNPACK)
def counted_outputs(op: Operator, site: Site) -> Iterator[Fault]:
    """`num` is the number of outputs."""
    return miscount(op, "num", "outputs", site.target.invalid_outcome)


@LIMITS.on(RESIZE_BILINEAR)
def one_pixel_convention(op: Operator, site: Site) -> Iterator[Fault]:
    """`align_corners` and `half_pixel_centers` are not both set."""
    if op.option("align_corners") and op.option("half_pixel_centers"):
        message = "it sets both align_corners and half_pixel_centers, which exclude each other"
        yield Fault("option", message)


@LIMITS.on(FULLY_CONNECTED)
def unshuffled_weights(op: Operator, site: Site) -> Iterator[Fault]:
    """Only the uint8 kernel, given a second output to work in, reads shuffled weights."""
    weights = op.input(1)
    if not (weights and operands.has_shuffled_weights(op)):
        return
    if weights.type != TensorType.UINT8 or len(op.outputs) != 2:
        message = "its weights_format is shuffled, which needs uint8 weights and two outputs"
        yield Fault("option", message, site.target.invalid_outcome, variant="weights_format")


@LIMITS.on(MIRROR_PAD)
def stated_mode(op: Operator, site: Site) -> Iterator[Fault]:
    """The operator has an options table, for `mode` has no default."""
    if op.option("mode") is None:
        message = "it has no options table, so its mode is neither REFLECT nor SYMMETRIC"
        yield Fault("option", message, site.target.invalid_outcome)


@LIMITS.on(SOFTMAX)
def positive_beta(op: Operator, site: Site) -> Iterator[Fault]:
    """`beta`, which is 0 without an options table, is positive; in int16 it is not negative."""
    beta = op.option("beta", 0.0)
    if beta == 0:
        message = "its option beta is 0 or missing, so its output does not depend on its input"
        yield Fault("option", message, Outcome.RUNS, variant="beta")
    elif beta < 0 and op.outputs[0].type == TensorType.INT16:
        message = f"its option beta is {beta:g}, but the int16 kernel needs a positive one"
        yield Fault("option", message, Outcome.WRONG, variant="beta")
