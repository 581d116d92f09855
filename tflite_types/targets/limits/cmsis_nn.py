"""What TFLite Micro's reference kernels get right, and the CMSIS-NN ones for Cortex-M do not.

The types that CMSIS-NN lacks are in each device's data file.
"""

from __future__ import annotations

from collections.abc import Iterator

from tflite_types.advice import FIX, FLOAT_WEIGHTS, Remedy
from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.families.activation import SOFTMAX
from tflite_types.ops.families.arithmetic import MAXIMUM, MINIMUM
from tflite_types.ops.families.convolution import CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV
from tflite_types.ops.families.dense import BATCH_MATMUL, FULLY_CONNECTED
from tflite_types.ops.families.movement import PAD, PADV2, TRANSPOSE
from tflite_types.ops.families.recurrent import UNIDIRECTIONAL_SEQUENCE_LSTM
from tflite_types.ops.forms import Form
from tflite_types.ops.numerics import clamping
from tflite_types.ops.operand_type import QI8, QI16
from tflite_types.targets.base.reading import integers_of, operand_named, shape_of
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault, FormLimits, Outcome
from tflite_types.targets.micro_windows import Axis, row_of, runs_as_convolution, window_axes

LIMITS, FORM_LIMITS = Limits(), FormLimits()
VECTOR_LIMITS = Limits()
"""Those of its kernels for MVE, beside the others."""

_T = TensorType
_MOST_AXES = 4
_FEW_STEPS = 4
"""So many steps of an LSTM are more likely part of a stream than a whole sequence."""


def _fault(
    op: Operator, what: str, outcome: Outcome = Outcome.WRONG, remedy: Remedy | None = None
) -> Fault:
    message = f"{op.name}: CMSIS-NN, which Cortex-M builds of TFLite Micro use, {what}"
    return Fault("cmsis-nn", message, outcome, remedy, what)


def _data_type(op: Operator) -> TensorType | None:
    data = operands.first(op, Role.DATA)
    return data.type if data else None


def _has_int4_weights(op: Operator) -> bool:
    return any(weights.type == _T.INT4 for weights in operands.inputs(op, Role.WEIGHT))


def has_groups(op: Operator) -> bool:
    """Whether each filter of a CONV_2D reads only some of the channels."""
    data, weights = op.input(0), op.input(1)
    return bool(data and weights and data.shape and data.shape[3:] != weights.shape[3:])


def is_optimized(form: Form) -> bool:
    return QI8 in form.key.data or (QI16 in form.key.data and form.definition is not TRANSPOSE_CONV)


# Ranks


@LIMITS.on(FULLY_CONNECTED)
def dense_output_rank(op: Operator, site: Site) -> Iterator[Fault]:
    """The output has 2 to 4 axes. It has 2 if int8 weights have one scale and a depth that is a
    multiple of 4.
    """
    weights, rank = op.operands()[1], len(shape_of(operand_named(op, "output"), site) or ())
    if rank == 1 or rank > _MOST_AXES:
        yield _fault(op, "takes only outputs of 2 to 4 axes", Outcome.FAILS)
    elif rank > 2 and _data_type(op) == weights.type == _T.INT8 and weights.quantization:
        if not weights.quantization.per_axis and any(n % 4 == 0 for n in weights.shape[-1:]):
            what = "asserts on int8 weights with one scale and an output of more than 2 axes"
            yield _fault(op, what, Outcome.FAILS)


@LIMITS.on(BATCH_MATMUL, MAXIMUM, MINIMUM, PAD, PADV2, TRANSPOSE)
def four_axes(op: Operator, site: Site) -> Iterator[Fault]:
    """Operands have at most 4 axes. For PAD, PADV2 and TRANSPOSE that holds only in int8."""
    moves = op_def(op) in (PAD, PADV2, TRANSPOSE)
    if any(len(site.shape(tensor) or ()) > _MOST_AXES for tensor in op.operands()):
        if not moves or _data_type(op) == _T.INT8:
            yield _fault(op, "takes at most 4 axes", Outcome.WRONG if moves else Outcome.FAILS)


@LIMITS.on(MAXIMUM, MINIMUM)
def no_broadcast_by_row(op: Operator, site: Site) -> Iterator[Fault]:
    """No int8 operand is broadcast over just the last two axes."""
    images = [(1, 1, 1, *(site.shape(tensor) or ()))[-3:] for tensor in op.operands()]
    per_row = any(height > 1 and (width, depth) == (1, 1) for height, width, depth in images)
    if _data_type(op) == _T.INT8 and per_row and images[-1][1] > 1:
        yield _fault(op, "miscomputes an int8 operand that is broadcast over the last two axes")


@LIMITS.on(TRANSPOSE)
def matrix_is_transposed(op: Operator, site: Site) -> Iterator[Fault]:
    """The permutation of an int8 matrix is not the identity."""
    if _data_type(op) == _T.INT8 and integers_of(op.input(1), site) == [0, 1]:
        yield _fault(op, "swaps two int8 axes that should stay")


# Values


@LIMITS.on(SOFTMAX)
def several_classes_in_int16(op: Operator, site: Site) -> Iterator[Fault]:
    """In int16 there is more than one class."""
    classes = (shape_of(op.input(0), site) or (1,))[-1]
    if _data_type(op) == _T.INT16 and classes == 1:
        yield _fault(op, "gives a single int16 class the probability -1")


@LIMITS.on(TRANSPOSE_CONV)
def no_ignored_activation(op: Operator, site: Site) -> Iterator[Fault]:
    """In integers it has no fused activation, unless the output's range does that one's work."""
    result, activation = op.outputs[0], clamping.fused(op)
    if activation and result.quantized and not clamping.is_idle(activation, result):
        yield _fault(op, "ignores its fused activation on integer data")


@LIMITS.on(UNIDIRECTIONAL_SEQUENCE_LSTM)
def state_need_not_last(op: Operator, site: Site) -> Iterator[Fault]:
    """An integer LSTM gets more than one step in a run, for each run starts from a state of 0."""
    shape = shape_of(op.input(0), site) or ()
    if _data_type(op) not in (_T.INT8, _T.INT16) or len(shape) != 3:
        return
    steps = shape[0 if op.option("time_major") else 1]
    what = "starts an integer LSTM from a state of 0 in each run"
    if steps == 1:
        fault = _fault(op, f"{what}, so with one step in a run it remembers nothing", remedy=FIX)
    elif steps <= _FEW_STEPS:
        fault = _fault(op, f"{what}, which is wrong for a stream", Outcome.FRAGILE, FIX)
    else:
        advice = f"That suits whole sequences. For a stream, give it up to {_FEW_STEPS} steps a run"
        fault = _fault(op, f"{what}. {advice}", Outcome.FRAGILE)
    yield fault._replace(code="lost-state")


@LIMITS.on(UNIDIRECTIONAL_SEQUENCE_LSTM)
def constant_gates(op: Operator, site: Site) -> Iterator[Fault]:
    """The weights and biases of an LSTM are constants."""
    given = operands.inputs(op, Role.WEIGHT) + operands.inputs(op, Role.BIAS)
    if computed := [tensor for tensor in given if not tensor.constant]:
        remedy = FLOAT_WEIGHTS if all(tensor in site.decoded for tensor in computed) else None
        yield _fault(op, "takes only constants as weights and biases", Outcome.FAILS, remedy)


# Convolutions


@LIMITS.on(CONV_2D)
def groups_only_in_int8(op: Operator, site: Site) -> Iterator[Fault]:
    """An integer convolution with groups has int8 data, int8 weights and a bias."""
    if not (has_groups(op) and op.outputs[0].quantized):
        return
    if _data_type(op) == _T.INT16 or _has_int4_weights(op):
        yield _fault(op, "miscomputes groups with int16 data or int4 weights")
    elif op.input(operands.BIAS) is None:
        yield _fault(op, "miscomputes groups without a bias", remedy=FIX)


@FORM_LIMITS.on(DEPTHWISE_CONV_2D)
def plain_depthwise_in_int4(op: Operator, form: Form) -> Iterator[Fault]:
    """With int4 weights, the depth multiplier is 1. With a batch or a dilation, the number of
    channels is even.
    """
    data = op.input(0)
    if not (data and data.shape and any(t.type == _T.INT4 for t in form.key.weights)):
        return
    dilates = any(op.option(f"dilation_{axis}_factor", 1) > 1 for axis in "hw")
    if op.option("depth_multiplier", 1) > 1:
        yield _fault(op, "miscomputes int4 weights with a depth multiplier")
    elif data.shape[-1] % 2 and (data.shape[0] > 1 or dilates):
        yield _fault(op, "miscomputes an odd number of int4 channels with a batch or a dilation")


@LIMITS.on(TRANSPOSE_CONV)
def whole_rows(op: Operator, site: Site) -> Iterator[Fault]:
    """In int8 with at most 16 input channels, or a stride above 2, the output starts at a row of
    the input, and the kernel reaches just its last row and at least its last column.
    """
    if _data_type(op) != _T.INT8 or not (axes := window_axes(op, site.shape)):
        return
    rows, columns = axes
    if runs_as_convolution(rows, columns, op.operands()[1].shape[3]):
        return
    # Its buffer has room for a stride between rows where it needs one between columns.
    room = (columns.output - 1) * columns.stride + max(columns.kernel, rows.stride)
    fits = columns.before + columns.input <= _spread(columns) <= room
    written = rows.output * rows.stride - rows.before
    starts = rows.before % rows.stride == 0 and written >= 0
    if not (fits and starts and written <= rows.input <= _spread(rows) - rows.before):
        yield _fault(op, "miscomputes int8 with this kernel size, stride and padding")


def _spread(axis: Axis) -> int:
    return (axis.output - 1) * axis.stride + max(axis.kernel, axis.stride)


@VECTOR_LIMITS.on(CONV_2D, DEPTHWISE_CONV_2D)
def rows_that_are_padded_right(op: Operator, site: Site) -> Iterator[Fault]:
    """An int8 convolution of one row uses all of it, and any padding at its end suits the stride.
    A depthwise one that makes several channels of one has more than one row.
    """
    if _data_type(op) != _T.INT8 or not (row := row_of(op, site.shape)):
        return
    int4, channels = _has_int4_weights(op), (site.shape(op.operands()[0]) or (1,))[-1]
    if op_def(op) is DEPTHWISE_CONV_2D:
        # It sizes its scratch buffer by a stride that it has not set.
        wrong = channels == 1 < op.operands()[1].shape[3] and not int4
    else:
        has_own_routine = row.stride * channels % 4 == 0 and not has_groups(op)
        wrong = has_own_routine and not _is_padded_right(row, int4, channels)
    if wrong:
        what = "miscomputes a convolution of one row with this stride and padding"
        yield _fault(op, f"{what} on a Cortex-M55 or M85")


def _is_padded_right(row: Axis, int4: bool, channels: int) -> bool:
    if row.overhang <= 0:
        return row.overhang == 0
    if sum(row.padded_windows) > row.output:
        return not int4  # int8 falls back on the general routine.
    if int4:
        return channels % 2 == 0
    after = row.overhang - row.before
    return after == 1 or row.stride == 1 or (after == row.before and (after - 1) % row.stride == 0)
