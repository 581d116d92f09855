"""The one kind of LSTM that TFLite Micro has."""

from __future__ import annotations

from collections.abc import Iterator

from tflite_types.format._generated import tflite as fb
from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.recurrent import UNIDIRECTIONAL_SEQUENCE_LSTM
from tflite_types.targets.base.reading import activation, operand_named
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault, Outcome

LIMITS = Limits()

LSTM_EXTRAS = {
    "peepholes": ("cell_to_input_weights", "cell_to_forget_weights", "cell_to_output_weights"),
    "a projection": ("projection_weights", "projection_bias"),
    "layer normalization": (
        "input_layer_norm_coefficients",
        "forget_layer_norm_coefficients",
        "cell_layer_norm_coefficients",
        "output_layer_norm_coefficients",
    ),
}
"""The features that it lacks, and the operands that ask for them."""

_INPUT_GATE = ("input_to_input_weights", "recurrent_to_input_weights", "input_gate_bias")


@LIMITS.on(UNIDIRECTIONAL_SEQUENCE_LSTM)
def all_inputs_listed(op: Operator, site: Site) -> Iterator[Fault]:
    """All 24 inputs are listed, with -1 for the absent ones."""
    count = len(op_def(op).inputs)
    if len(op.inputs) < count:
        message = f"it lists {len(op.inputs)} inputs, but {site.target.title} needs all {count}"
        yield Fault("operand-count", message, variant="inputs")


@LIMITS.on(UNIDIRECTIONAL_SEQUENCE_LSTM)
def no_extras(op: Operator, site: Site) -> Iterator[Fault]:
    """There are no peepholes, no projection and no layer normalization."""
    for feature, names in LSTM_EXTRAS.items():
        if any(operand_named(op, name) for name in names):
            message = f"it has {feature}, which TFLite Micro's LSTM lacks"
            yield Fault("operand-count", message, variant=feature)


@LIMITS.on(UNIDIRECTIONAL_SEQUENCE_LSTM)
def own_input_gate(op: Operator, site: Site) -> Iterator[Fault]:
    """The input gate has weights of its own, and is not coupled to the forget gate (CIFG)."""
    if not all(operand_named(op, name) for name in _INPUT_GATE):
        message = "it has no input gate of its own (CIFG), which TFLite Micro's LSTM needs"
        yield Fault("operand-count", message, variant="input gate")


@LIMITS.on(UNIDIRECTIONAL_SEQUENCE_LSTM)
def tanh_activation(op: Operator, site: Site) -> Iterator[Fault]:
    """The activation is TANH."""
    if activation(op) != fb.ActivationFunctionType.TANH:
        message = (
            f"its activation is {activation(op).name}, "
            f"but TFLite Micro's LSTM is right only with TANH"
        )
        yield Fault("option", message, Outcome.WRONG, variant="activation")
