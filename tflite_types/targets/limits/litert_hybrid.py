"""What LiteRT's hybrid kernels, which take float data and integer weights, get wrong."""

from __future__ import annotations

from collections.abc import Iterator

from tflite_types.dtypes.table import TensorType, label
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor, named
from tflite_types.ops import operands
from tflite_types.ops.definition import Role
from tflite_types.ops.families.convolution import CONV_2D
from tflite_types.ops.families.dense import BATCH_MATMUL, EMBEDDING_LOOKUP, FULLY_CONNECTED
from tflite_types.ops.families.recurrent import BIDIRECTIONAL_SEQUENCE_RNN
from tflite_types.ops.forms import Form
from tflite_types.ops.operand_type import Spread
from tflite_types.targets.base.reading import hybrid_weights, stored_shape
from tflite_types.targets.base.remedies import requantizing_remedy
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault, FormLimits, Outcome

FORM_LIMITS, SCALE_LIMITS = FormLimits(), Limits()

_PER_BYTE = {TensorType.INT4: 2, TensorType.INT2: 4}


def _misread(weight: Tensor, why: str, outcome: Outcome = Outcome.WRONG) -> Fault:
    return Fault("weight-layout", f"{named(weight)}: {why}", outcome)


@FORM_LIMITS.on(EMBEDDING_LOOKUP)
def rows_of_whole_bytes(op: Operator, form: Form) -> Iterator[Fault]:
    """Each row of a packed table fills whole bytes."""
    for weight, type_ in hybrid_weights(op, form):
        if (width := weight.shape[-1]) % _PER_BYTE.get(type_.type, 1):
            why = f"rows of {width} packed elements do not fill whole bytes and are misread"
            yield _misread(weight, why)


@FORM_LIMITS.on(FULLY_CONNECTED)
def large_enough_for_blocks(op: Operator, form: Form) -> Iterator[Fault]:
    """Blockwise int4 weights have at least 4 rows and 32 columns."""
    for weight, type_ in hybrid_weights(op, form):
        is_blockwise = type_.spread is Spread.BLOCK and type_.type == TensorType.INT4
        if is_blockwise and (weight.shape[0] < 4 or weight.shape[-1] < 32):
            why = "the built-in kernel for blocks needs at least 4 rows and 32 columns"
            yield _misread(weight, why, Outcome.FAILS)


@FORM_LIMITS.on(BATCH_MATMUL, CONV_2D, FULLY_CONNECTED)
def data_of_known_rank(op: Operator, form: Form) -> Iterator[Fault]:
    """A rewrite makes an operator hybrid only if the rank of its input is known."""
    for weight, _ in hybrid_weights(op, form):
        if not stored_shape(op, 0):
            why = "nothing tells the shape of the input, on which the hybrid kernel depends"
            yield _misread(weight, why, Outcome.RISKY)


@FORM_LIMITS.on(CONV_2D)
def per_axis_if_grouped(op: Operator, form: Form) -> Iterator[Fault]:
    """A grouped hybrid convolution has per-axis scales."""
    for weight, type_ in hybrid_weights(op, form):
        if not type_.spread and stored_shape(op, 0)[3:] not in ((), weight.shape[3:]):
            yield _misread(weight, "a grouped hybrid convolution needs per-axis scales")


@FORM_LIMITS.on(BATCH_MATMUL)
def one_batch_axis(op: Operator, form: Form) -> Iterator[Fault]:
    """The input of a hybrid product has at most one batch axis of a size other than 1."""
    why = "the hybrid kernel mixes up its input scales over several batch axes"
    for weight, _ in hybrid_weights(op, form):
        data = op.operands()[0]
        # The kernel folds the innermost batch axis away if the weights do not have it.
        end = -3 if weight.shape[-3:-2] == (1,) and not op.option("adj_x") else -2
        for shape, outcome in (data.shape, Outcome.WRONG), (data.shape_signature, Outcome.RISKY):
            if sum(size != 1 for size in shape[:end]) > 1:
                yield _misread(weight, why, outcome)


@FORM_LIMITS.on(BIDIRECTIONAL_SEQUENCE_RNN)
def batch_major(op: Operator, form: Form) -> Iterator[Fault]:
    """A hybrid RNN is not time-major."""
    if op.option("time_major"):
        for weight, _ in hybrid_weights(op, form):
            yield _misread(weight, "the hybrid kernel miscomputes time-major sequences")


@SCALE_LIMITS.on(BATCH_MATMUL)
def constant_weights_if_hybrid(op: Operator, site: Site) -> Iterator[Fault]:
    """The hybrid kernel takes its integer operand for a constant."""
    weight = operands.first(op, Role.WEIGHT)
    if weight and not weight.constant and operands.is_hybrid(op):
        message = (
            f"{op.name} is hybrid (dynamic-range), but its {label(weight.type)} operand "
            f"{named(weight)} is not a constant; {site.target.effect(Outcome.WRONG)}"
        )
        remedy = requantizing_remedy(op, Form.of(op), site.target)
        yield Fault("hybrid", message, Outcome.WRONG, remedy)
