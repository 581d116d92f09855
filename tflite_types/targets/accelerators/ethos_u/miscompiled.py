"""What Vela accepts for the NPU and then compiles into something else.

No NPU was run. For each, two models that mean different things compile to the same commands.
"""

from __future__ import annotations

from collections.abc import Iterator

from tflite_types.advice import FIX, FIXED_SHAPE
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import named
from tflite_types.ops import operands
from tflite_types.ops.families.activation import TANH
from tflite_types.ops.families.dense import FULLY_CONNECTED
from tflite_types.ops.families.indexing import STRIDED_SLICE
from tflite_types.ops.families.movement import MIRROR_PAD
from tflite_types.ops.families.recurrent import UNIDIRECTIONAL_SEQUENCE_LSTM
from tflite_types.ops.families.reduction import SUM
from tflite_types.ops.numerics import clamping
from tflite_types.targets.accelerators.ethos_u.dilation import Dilation
from tflite_types.targets.accelerators.ethos_u.reading import data_inputs, integers, shape
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault, Outcome

MISCOMPILED = Limits()


def _wrong(how: str) -> Fault:
    message = f"Vela {how}, so the NPU computes wrong numbers without an error"
    return Fault("compiler", message, Outcome.WRONG, variant=how)


@MISCOMPILED.on(SUM)
def one_axis_summed(op: Operator, site: Site) -> Iterator[Fault]:
    """Only the first of its axes has more than one element."""
    sizes = op.operands()[0].shape or (1,)
    axes = [axis % len(sizes) for axis in integers(op.input(1))]
    if any(sizes[axis] != 1 and axis != axes[0] for axis in axes):
        yield _wrong("sums only along the first of several axes")


@MISCOMPILED.on(MIRROR_PAD)
def mirrors_the_plane(op: Operator, site: Site) -> Iterator[Fault]:
    """Only the two axes before the last are padded."""
    amounts = integers(op.input(1))
    if any(amounts[:-6] + amounts[-2:]):
        yield _wrong("mirrors only height and width, the two axes before the last")


@MISCOMPILED.on(STRIDED_SLICE)
def ends_not_offsets(op: Operator, site: Site) -> Iterator[Fault]:
    """The option offset is not set."""
    if op.option("offset") and any(integers(op.input(1))):
        yield _wrong("ignores the option offset")


@MISCOMPILED.on(FULLY_CONNECTED)
def unshuffled_weights(op: Operator, site: Site) -> Iterator[Fault]:
    """The weights are not in the shuffled format."""
    if operands.has_shuffled_weights(op):
        yield _wrong("reads shuffled weights as plain ones")


@MISCOMPILED.on(UNIDIRECTIONAL_SEQUENCE_LSTM)
def tanh_cell(op: Operator, site: Site) -> Iterator[Fault]:
    """The activation is TANH."""
    if clamping.fused(op) is not TANH:
        yield _wrong("gives every LSTM the activation TANH")


def batches(op: Operator, site: Site) -> Iterator[Fault]:
    """A first axis that is marked as dynamic has size 1."""
    for tensor in data_inputs(op) + op.outputs:
        if tensor.shape and shape(tensor, site)[0] != tensor.shape[0]:
            message = (
                f"the first axis of {named(tensor)} has size {tensor.shape[0]} but is marked as "
                "dynamic, and Vela then compiles for size 1"
            )
            if tensor in site.graph.inputs:
                yield Fault("dynamic-shape", message, Outcome.WRONG, FIXED_SHAPE, "batch")
            else:
                yield Fault("stale-shape", message, Outcome.WRONG, FIX, "batch")
            return


def dilated(op: Operator, found: Dilation) -> Iterator[Fault]:
    """Vela works the padding of a dilated convolution out for itself, and centres it."""
    if op is not found.spread:
        return
    added, cropped = integers(op.input(2)), integers(found.gather.input(2))
    margins = [more - less for more, less in zip(added, cropped, strict=False)]
    sides = zip(margins[::2], margins[1::2], strict=False)
    if any(after - before not in (0, 1) or before < 0 for before, after in sides):
        yield _wrong("centres the padding of this dilated convolution, which is uneven")
    elif len(margins) == 2 and found.convolution.operands()[1].shape[1:2] != (1,):
        yield _wrong("takes this dilated convolution to run along the width")
