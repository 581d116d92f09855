"""`Capabilities`: what a target's kernels can do, asked without looking at a subgraph."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any, ClassVar

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import NOT_NEGATIVE, OpDef, Range, op_def
from tflite_types.ops.families.activation import LOGISTIC, SOFTMAX, TANH
from tflite_types.ops.families.conversion import DEQUANTIZE
from tflite_types.ops.forms import Form, TypeKey
from tflite_types.ops.operand_type import F32, QI16, OperandType, Spread, plain
from tflite_types.ops.patterns.decoding import Route
from tflite_types.targets.base.builds import Build
from tflite_types.targets.base.deviations import Deviation
from tflite_types.targets.base.history import Release
from tflite_types.targets.base.kernels import Kernel, KernelTable
from tflite_types.targets.base.verdicts import Fault, FormLimits, Outcome, Rules

_EFFECTS = {
    Outcome.FAILS: "fails on that",
    Outcome.WRONG: "then computes wrong numbers without an error",
    Outcome.RUNS: "tolerates that",
    Outcome.UNVERIFIED: "has not been probed with that",
}

INT16_INPUT_SCALES = {(d, TensorType.INT16): (0.0, 5.0) for d in (LOGISTIC, SOFTMAX, TANH)}
"""Every runtime multiplies the input in 32 bits, which larger steps overflow."""


class Capabilities:
    """The half of `Target` that its rules may ask. The other half applies those rules."""

    title: str
    kernels: KernelTable
    """The measured kernels of the runtime. For an accelerator, that is its host's."""
    release: Release | None = None
    """The oldest release that a model has to run on, if the user named one."""
    form_limits: FormLimits = FormLimits()
    custom_limits: ClassVar[Rules[Any]] = Rules()
    """What its kernels for custom operators need. These rules get a `Site`."""
    delegated_custom: ClassVar[Collection[str]] = ()
    """The custom operators that only its default delegate has."""
    rejected: ClassVar[Collection[Deviation]] = ()
    """The deviations that make it fail or miscompute. Any other is only a warning."""
    input_scales: ClassVar[Mapping[tuple[OpDef, TensorType], Range]] = INT16_INPUT_SCALES
    """By operator and type, the range that the scale of the input has to stay within."""
    unknown_types: ClassVar[Collection[TensorType]] = ()
    """It refuses a model that holds one of these anywhere."""
    unknown_spreads: ClassVar[Collection[Spread]] = (Spread.MULTI,)
    sparse_inputs: ClassVar[Mapping[OpDef, int]] = {}
    """The only inputs at which it understands a sparse tensor."""
    computes_shapes: ClassVar[bool] = True
    """It works shapes out as it runs. Otherwise it trusts those in the file."""
    invalid_outcome: ClassVar[Outcome] = Outcome.FAILS
    """The outcome of an invalid option or index, which not every runtime checks."""
    builds: ClassVar[Sequence[Build]] = ()
    """The builds of TFLite Micro that its arena has to suit."""
    block_multiple: ClassVar[int] = 1
    """Weights in the `block_size` form are fast only with blocks of a multiple of this size."""

    def rejects(self, deviation: Deviation, op: Operator | None = None) -> bool:
        """Whether a deviation makes it fail or miscompute: at `op`, or else anywhere."""
        return deviation in self.rejected

    def scale_range(self, op: Operator, type_: TensorType) -> Range:
        """The range that the scale of an operator's first input has to stay within."""
        low, high = self.input_scales.get((op_def(op), type_), NOT_NEGATIVE)
        beta = abs(op.option("beta", 1)) or 1
        return low / beta, high / beta

    def effect(self, outcome: Outcome) -> str:
        """The end of a message, such as "LiteRT fails on that"."""
        return f"{self.title} {_EFFECTS[outcome]}"

    # Forms

    def kernel(self, definition: OpDef) -> Kernel | None:
        return self.kernels.get(definition)

    @cache  # noqa: B019
    def outcome(self, form: Form) -> Outcome:
        """What it does with these data, weight, bias and state types."""
        kernel = self.kernel(form.definition)
        if kernel is None:
            return Outcome.FAILS
        outcome = kernel.forms.get(form.key) or kernel.forms[_without_ignored_parameters(form)]
        if outcome is Outcome.UNVERIFIED and self._evidently_fails(form, kernel.forms.running()):
            return Outcome.FAILS
        return outcome

    def _evidently_fails(self, form: Form, running: list[TypeKey]) -> bool:
        """No probe tries every mix of types, nor every layout with every operator."""
        if not running or form.definition.call:
            return False
        if form.key.mixes_types and not any(key.mixes_types for key in running):
            return True
        return any(t.spread in self.unknown_spreads for types in form.key for t in types)

    def index_outcome(self, form: Form) -> Outcome:
        kernel = self.kernel(form.definition)
        if form.index_key.empty or kernel is None:
            return Outcome.RUNS
        return kernel.indices[form.index_key]

    @cache  # noqa: B019
    def runs(self, form: Form) -> bool:
        """Whether a kernel is known to compute these types, in at least some operators."""
        return self.outcome(form) is Outcome.RUNS and not self.index_outcome(form).broken

    def form_faults(self, op: Operator, form: Form) -> list[Fault]:
        """The faults that an operator of these shapes and options has in a form."""
        return [fault for fault in self.form_limits.faults(op, form) if fault.affects(self.release)]

    def takes(self, op: Operator, form: Form) -> bool:
        """Whether a rewrite may give an operator this form."""
        return self.runs(form) and not self.form_faults(op, form)

    def is_fast(self, op: Operator, form: Form) -> bool:
        """False if it has kernels that are much faster than its others, and none for this form."""
        return True

    def is_optimized(self, op: Operator, form: Form) -> bool:
        """False for a layer that a device leaves to the reference kernels, which are far slower."""
        return True

    def decodes_once(self, route: Route, stored: TensorType) -> bool:
        """Whether its fast kernels take a weight that is decoded so for a constant."""
        return False

    def shares_scale(self, definition: OpDef, type_: OperandType) -> bool:
        """Whether data inputs and outputs of this type must have the same scale and zero point."""
        if definition.fixed_outputs:
            return False
        kernel = self.kernel(definition)
        outcome = kernel.scale_change[type_] if kernel else Outcome.UNVERIFIED
        if outcome is Outcome.UNVERIFIED:
            return definition.ties_scales(type_)
        return outcome.broken

    def takes_weight_zero_point(self, form: Form) -> bool:
        """Whether a kernel is right with signed weights whose zero point is not 0."""
        kernel = self.kernel(form.definition)
        return kernel is not None and kernel.weight_zero_point[form.key] is Outcome.RUNS

    def overflows_on(self, op: Operator, weight: Tensor) -> bool:
        """Whether the weights of an 8-bit layer have to stay above their type's lowest value."""
        return False

    @property
    def converts_int16_zero_points(self) -> bool:
        kernel = self.kernel(DEQUANTIZE)
        key = TypeKey((QI16,), outputs=(F32,))
        return kernel is not None and kernel.int16_zero_point(key) is Outcome.RUNS

    def takes_decoded_weights(self, op: Operator) -> bool:
        """False if its kernel insists that the weights are constants."""
        return True

    # Biases

    def wants_bias(self, op: Operator, activations: TensorType) -> bool:
        """Whether an integer operator whose bias is optional is safer with one."""
        return False

    def takes_decoded_bias(self, op: Operator) -> bool:
        """Whether a float operator's bias may be stored in another type, and decoded for it.

        No runtime is known to take that in a hybrid operator, and XNNPACK fails on it.
        """
        return not operands.is_hybrid(op)

    def stored_bias_type(self, op: Operator, weights: TensorType, bias: TensorType) -> TensorType:
        """The type to store a float operator's bias in: `bias`, if that goes with `weights`."""
        return bias


def _without_ignored_parameters(form: Form) -> TypeKey:
    """Old converters put parameters on plain int32 and int64 tensors too. CAST ignores anyone's."""

    def read_as(operand: OperandType) -> OperandType:
        ignored = form.definition.reinterprets or operand.type in _WIDE
        return plain(operand.type) if ignored and not operand.spread else operand

    return TypeKey(*(tuple(map(read_as, types)) for types in form.key))


_WIDE = (TensorType.INT32, TensorType.INT64)
