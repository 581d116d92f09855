"""`Target`: one place where models run, and every question that can be put to it."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from importlib.util import find_spec
from typing import ClassVar, NamedTuple

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import NOT_NEGATIVE, OpDef, Range, op_def
from tflite_types.ops.families.activation import LOGISTIC, SOFTMAX, TANH
from tflite_types.ops.families.conversion import DEQUANTIZE
from tflite_types.ops.forms import Form, TypeKey
from tflite_types.ops.operand_type import F32, QI16, OperandType, Spread, plain
from tflite_types.targets.base import placement
from tflite_types.targets.base.accelerator import Accelerator
from tflite_types.targets.base.arena import Arena
from tflite_types.targets.base.deviations import Condition, Deviation
from tflite_types.targets.base.history import Release
from tflite_types.targets.base.kernels import Kernel, KernelTable
from tflite_types.targets.base.verdicts import Fault, Limits, Need, Outcome, Placement, Site

_EFFECTS = {
    Outcome.FAILS: "fails on that",
    Outcome.WRONG: "then computes wrong numbers without an error",
    Outcome.RUNS: "tolerates that",
    Outcome.UNVERIFIED: "has not been probed with that",
}

INT16_INPUT_SCALES = {(d, TensorType.INT16): (0.0, 5.0) for d in (LOGISTIC, SOFTMAX, TANH)}
"""Every runtime multiplies the input in 32 bits, which larger steps overflow."""


class Engine(NamedTuple):
    """One way to run a model here. `name` is a method of the runtime's worker."""

    name: str
    title: str
    package: str
    extra: str
    """The extra of tflite-types that installs `package`."""
    flexible: bool = True
    """It resizes inputs, and calls every signature."""
    delegates: bool = False
    """It hides the tensors between operators."""

    @property
    def installed(self) -> bool:
        return find_spec(self.package) is not None


class Target:
    """A subclass states the facts below, and overrides the methods under "Particulars"."""

    name: ClassVar[str]
    """As `--target` takes it."""
    title: str
    kernels: KernelTable
    """Of the runtime, which for an accelerator is that of its host."""
    release: Release | None = None
    """The oldest that a model has to run on, if one was named."""
    engines: ClassVar[Sequence[Engine]] = ()
    accelerator: Accelerator | None = None
    planner: ClassVar[str | None] = None
    """The compiler that a model has to go through, and that plans its arena."""
    limits: ClassVar[Limits] = Limits()
    scale_limits: ClassVar[Limits] = Limits()
    """Those that are asked only of quantized operators whose parameters are sound."""
    minded: ClassVar[Mapping[Deviation, Condition | None]] = {}
    """What makes it fail or miscompute: always, or at the operators that meet a condition."""
    input_scales: ClassVar[Mapping[tuple[OpDef, TensorType], Range]] = INT16_INPUT_SCALES
    """What the scale of an operator's input has to stay within."""
    unknown_types: ClassVar[Collection[TensorType]] = ()
    """It refuses a model that holds one of these anywhere."""
    unknown_spreads: ClassVar[Collection[Spread]] = (Spread.MULTI,)
    sparse_inputs: ClassVar[Mapping[OpDef, int]] = {}
    """The only inputs at which it understands a sparse tensor."""
    computes_shapes: ClassVar[bool] = True
    """It works shapes out as it runs. Otherwise it trusts those in the file."""
    invalid_outcome: ClassVar[Outcome] = Outcome.FAILS
    """What comes of an option or index that makes no sense, where not every runtime checks it."""

    def __repr__(self) -> str:
        return f"<Target {self.name}>"

    @cache  # noqa: B019 - targets live as long as the process.
    def at(self, release: Release) -> Target:
        """The target, for a model that has to run from this release on."""
        older = copy.copy(self)
        older.release = release
        return older

    @property
    def stand_in(self) -> Target:
        """The target whose kernels its `engines` have: itself, unless it cannot be run here."""
        return self

    # Operators in a model

    def place(self, op: Operator, site: Site) -> Placement:
        """Whether an operator runs, fails, is wrong or is unverified."""
        return placement.place(op, site)

    def minds(self, deviation: Deviation, op: Operator | None = None) -> bool:
        condition = self.minded.get(deviation)
        return condition(op) if condition and op else deviation in self.minded

    def scale_range(self, op: Operator, type_: TensorType) -> Range:
        """What the scale of an operator's first input has to stay within."""
        low, high = self.input_scales.get((op_def(op), type_), NOT_NEGATIVE)
        beta = abs(op.option("beta", 1)) or 1
        return low / beta, high / beta

    def effect(self, outcome: Outcome) -> str:
        """What it does, as the end of a sentence."""
        return f"{self.title} {_EFFECTS[outcome]}"

    # Forms, which need no model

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
        """Whether a rewrite may write this form."""
        runs = self.outcome(form) is Outcome.RUNS and not self.index_outcome(form).broken
        return runs and not self.fragile(form)

    def takes(self, op: Operator, form: Form) -> bool:
        """As `runs`, for an operator of these shapes and options."""
        late = self.release and any(self.release.lacks(n.release) for n in self.needs(op, form))
        return self.runs(form) and not (late or self.fragile(form, op))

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

    @property
    def converts_int16_zero_points(self) -> bool:
        kernel = self.kernel(DEQUANTIZE)
        key = TypeKey((QI16,), outputs=(F32,))
        return kernel is not None and kernel.int16_zero_point(key) is Outcome.RUNS

    # Particulars

    @classmethod
    def needs(cls, op: Operator, form: Form) -> Iterator[Need]:
        """What an operator in this form has that came with a later release."""
        yield from ()

    def fragile(self, form: Form, op: Operator | None = None) -> str | None:
        """Why another build of its kernels gets a form wrong: always, or in this operator."""
        return None

    def wants_bias(self, op: Operator, activations: TensorType) -> bool:
        """Whether an operator that may do without a bias is safer with one."""
        return False

    def sum_hazard(self, op: Operator, weight: Tensor, stored: OperandType) -> str | None:
        """Why its sums would overflow in a float operator, with these weights stored so."""
        return None

    def arena(self, model: Model) -> Arena | None:
        """The memory that a model needs, if the runtime takes it from one block of known size."""
        return None

    def awaits_planner(self, model: Model) -> bool:
        """Whether a model has yet to go through the `planner`."""
        return False

    def trusts_shapes(self, op: Operator, site: Site) -> bool:
        """Whether it takes the shapes of an operator's outputs from the file."""
        return not self.computes_shapes

    def misreads_signature(self, tensor: Tensor) -> bool:
        """Whether the marks of dynamic sizes make it take a tensor for another shape."""
        return False

    def exception(self, op: Operator, form: Form, site: Site) -> Placement | None:
        """The verdict on an operator whose form is listed as broken, if it knows better."""
        return None

    def weight_hazard(
        self, op: Operator, weights: OperandType, shape: tuple[int, ...], *, resizable: bool = False
    ) -> Fault | None:
        """Why it miscomputes or fails on weights fed to `op` in a form that otherwise runs.

        With `resizable`, at any size that a dynamic dimension may take.
        """
        return None


def _without_ignored_parameters(form: Form) -> TypeKey:
    """Old converters put parameters on plain int32 and int64 tensors too. CAST ignores anyone's."""

    def read_as(operand: OperandType) -> OperandType:
        ignored = form.definition.reinterprets or operand.type in _WIDE
        return plain(operand.type) if ignored and not operand.spread else operand

    return TypeKey(*(tuple(map(read_as, types)) for types in form.key))


_WIDE = (TensorType.INT32, TensorType.INT64)
