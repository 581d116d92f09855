"""The operand counts, ranks and strides that every runtime's kernels insist on."""

from __future__ import annotations

from collections.abc import Iterator

from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import named
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.convolution import CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV
from tflite_types.ops.families.movement import PAD, PADV2, SQUEEZE
from tflite_types.ops.families.spatial import AVERAGE_POOL_2D, MAX_POOL_2D
from tflite_types.ops.forms import Form
from tflite_types.targets.base.verdicts import Fault, Limits, Outcome, Site

OPERAND_LIMITS = Limits()

_IMAGE = 4, 4
_RANKS = {
    AVERAGE_POOL_2D: {0: _IMAGE},
    CONV_2D: {0: _IMAGE, 1: _IMAGE},
    DEPTHWISE_CONV_2D: {0: _IMAGE, 1: _IMAGE},
    MAX_POOL_2D: {0: _IMAGE},
    PAD: {0: (0, 5)},
    PADV2: {0: (0, 5)},
    SQUEEZE: {0: (0, 8)},
    TRANSPOSE_CONV: {1: _IMAGE, 2: _IMAGE},
}
"""The lowest and highest rank of inputs, by position."""


def surplus_operands(form: Form) -> Iterator[Fault]:
    definition = form.definition
    for side, given, known in (
        ("inputs", form.inputs, definition.inputs),
        ("outputs", form.outputs, definition.outputs),
    ):
        if len(given) > len(known) > 0 and not known[-1].variadic:
            message = f"it has {len(given)} {side}, but {definition} takes at most {len(known)}"
            yield Fault("operand-count", message, variant=side)


def missing_operand(form: Form) -> Fault | None:
    definition = form.definition
    present = {i for i, type_ in enumerate(form.inputs) if type_}
    missing = [o for i, o in enumerate(definition.inputs) if not o.optional and i not in present]
    missing += [o for o in definition.outputs[len(form.outputs) :] if not o.variadic]
    return Fault("operand-count", f"it lacks its operand {missing[0].name!r}") if missing else None


@OPERAND_LIMITS.on(*_RANKS)
def ranks(op: Operator, site: Site) -> Iterator[Fault]:
    """Inputs have the ranks that the kernel was written for."""
    for position, (low, high) in _RANKS[op_def(op)].items():
        tensor = op.input(position)
        # An activation without a shape gets one when the model is prepared.
        if tensor and (tensor.shape or tensor.constant) and not low <= len(tensor.shape) <= high:
            wanted = f"rank {low}" if low == high else f"ranks up to {high}"
            message = f"{named(tensor)} has rank {len(tensor.shape)}, but {op.name} takes {wanted}"
            yield Fault("operand-shape", message, variant=position)


@OPERAND_LIMITS.on(AVERAGE_POOL_2D, MAX_POOL_2D, CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV)
def positive_strides(op: Operator, site: Site) -> Iterator[Fault]:
    """Strides are at least 1."""
    strides = op.option("stride_h", 0), op.option("stride_w", 0)
    if min(strides) < 1:
        message = "its strides are {} x {}, but must be at least 1".format(*strides)
        yield Fault("operand-shape", message, variant="strides")


@OPERAND_LIMITS.on(SQUEEZE)
def squeezed_axes(op: Operator, site: Site) -> Iterator[Fault]:
    """The axes to drop have size 1."""
    tensor = op.inputs[0]
    if tensor is None or not (tensor.shape or tensor.has_rank or tensor in site.model.inputs):
        return
    shape = tensor.shape
    resizable = site.target.computes_shapes and -1 in tensor.shape_signature
    for axis in op.option("squeeze_dims", ()):
        if not -len(shape) <= axis < len(shape) or shape[axis] != 1:
            message = f"it drops axis {axis} of the shape {list(shape)}, which is no axis of size 1"
            outcome = Outcome.RUNS if resizable else Outcome.FAILS
            yield Fault("operand-shape", message, outcome, variant="axis")
