"""The variants of recurrent operators that LiteRT refuses or miscomputes."""

from __future__ import annotations

from collections.abc import Iterator

from tflite_types.format._generated import tflite as fb
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import named
from tflite_types.ops import operands
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.recurrent import (
    BIDIRECTIONAL_SEQUENCE_LSTM,
    BIDIRECTIONAL_SEQUENCE_RNN,
    LSTM,
    SVDF,
    UNIDIRECTIONAL_SEQUENCE_LSTM,
)
from tflite_types.targets.base.reading import activation, operand_named
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault, Outcome

LIMITS = Limits()

_Activation = fb.ActivationFunctionType
_LSTMS = (BIDIRECTIONAL_SEQUENCE_LSTM, LSTM, UNIDIRECTIONAL_SEQUENCE_LSTM)

INPUT_COUNTS = {
    BIDIRECTIONAL_SEQUENCE_LSTM: (48,),
    BIDIRECTIONAL_SEQUENCE_RNN: (12,),
    LSTM: (20, 24),
    UNIDIRECTIONAL_SEQUENCE_LSTM: (20, 24),
}


@LIMITS.on(*INPUT_COUNTS)
def all_inputs_listed(op: Operator, site: Site) -> Iterator[Fault]:
    """Absent inputs are listed as -1. Only a one-way LSTM's last four may be left off, together."""
    counts = INPUT_COUNTS[op_def(op)]
    if len(op.inputs) not in counts:
        wanted = " or ".join(map(str, counts))
        message = f"it lists {len(op.inputs)} inputs, but {op.name} takes {wanted}"
        yield Fault("operand-count", message, variant="inputs")


@LIMITS.on(BIDIRECTIONAL_SEQUENCE_LSTM, BIDIRECTIONAL_SEQUENCE_RNN)
def merged_or_two_outputs(op: Operator, site: Site) -> Iterator[Fault]:
    """There is one output with `merge_outputs`, and two without."""
    merges = bool(op.option("merge_outputs"))
    if len(op.outputs) != (wanted := 1 if merges else 2):
        message = f"its outputs number {len(op.outputs)}, but its merge_outputs asks for {wanted}"
        yield Fault("operand-count", message, variant="outputs")


@LIMITS.on(*_LSTMS)
def some_activation(op: Operator, site: Site) -> Iterator[Fault]:
    """An LSTM has an activation, and in integers that is TANH."""
    if operands.gives_quantized(op) and activation(op) != _Activation.TANH:
        message = f"its activation is {activation(op).name}, but the integer kernel applies TANH"
        yield Fault("option", message, Outcome.WRONG, variant="activation")
    elif activation(op) == _Activation.NONE:
        message = f"its activation is NONE; {site.target.effect(Outcome.WRONG)}"
        yield Fault("option", message, Outcome.WRONG, variant="activation")


@LIMITS.on(*_LSTMS)
def no_negative_clips(op: Operator, site: Site) -> Iterator[Fault]:
    """`cell_clip` and `proj_clip` are not negative."""
    for name in ("cell_clip", "proj_clip"):
        if (value := op.option(name, 0)) < 0:
            message = f"its option {name} is {value:g}, but must be at least 0"
            yield Fault("option", message, variant=name)


@LIMITS.on(UNIDIRECTIONAL_SEQUENCE_LSTM)
def diagonal_weights_in_float(op: Operator, site: Site) -> Iterator[Fault]:
    """Recurrent weights are diagonal, of rank 1, only if they are float."""
    weights = operand_named(op, "recurrent_to_output_weights")
    if weights and weights.quantized and len(site.shape(weights) or ()) == 1:
        outcome = Outcome.WRONG if operands.is_hybrid(op) else Outcome.FAILS
        message = f"{named(weights)} is quantized and has rank 1; {site.target.effect(outcome)}"
        yield Fault("operand-shape", message, outcome, variant="diagonal")


@LIMITS.on(SVDF)
def relu_in_integers(op: Operator, site: Site) -> Iterator[Fault]:
    """In integers, the activation is RELU."""
    if operands.gives_quantized(op) and activation(op) != _Activation.RELU:
        message = f"its activation is {activation(op).name}, but the integer kernel takes only RELU"
        yield Fault("option", message, variant="integer activation")
