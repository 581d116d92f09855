"""`Target`: one place where models run, and the order in which its rules judge an operator."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from typing import ClassVar, NamedTuple

from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def
from tflite_types.ops.forms import Form
from tflite_types.targets.base.accelerator import Accelerator
from tflite_types.targets.base.arena import Arena
from tflite_types.targets.base.capabilities import Capabilities
from tflite_types.targets.base.history import Release, release_named
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault, Outcome, Verdict
from tflite_types.targets.limits import common_kernels, common_scales
from tflite_types.targets.limits.common_operands import COMMON_LIMITS, count_faults


class Engine(NamedTuple):
    """One way to run a model here. `name` is a method of the runtime's worker."""

    name: str
    title: str
    package: str
    source: str
    """How to get `package`, in words."""
    flexible: bool = True
    """It resizes inputs, and calls every signature."""
    delegates: bool = False
    """It hides the tensors between operators."""

    @property
    def installed(self) -> bool:
        return find_spec(self.package) is not None


class Target(Capabilities):
    """A subclass states the facts here and in `Capabilities`, and overrides what differs."""

    name: ClassVar[str]
    """The value of `--target`."""
    aliases: ClassVar[Sequence[str]] = ()
    """The names of other devices that run the same kernels."""
    part_of: ClassVar[str | None] = None
    """The name of a target that includes this one."""
    engines: ClassVar[Sequence[Engine]] = ()
    accelerator: Accelerator | None = None
    has_releases: ClassVar[bool] = False
    """Whether the numbered releases of LiteRT are its releases."""
    has_tasks: ClassVar[bool] = False
    """MediaPipe Tasks runs models here."""
    planner: ClassVar[str | None] = None
    """The compiler that a model has to go through, and that plans its arena."""
    limits: ClassVar[Limits] = Limits()
    scale_limits: ClassVar[Limits] = Limits()
    """The limits that are asked only of quantized operators whose parameters are valid."""
    regressions: ClassVar[Limits] = Limits()
    """The limits of a range of releases, which are asked only if the user names a release."""

    def __repr__(self) -> str:
        return f"<Target {self.name}>"

    def release_named(self, text: str) -> Release:
        """Parse the value of `--runtime`."""
        return release_named(text)

    @cache  # noqa: B019 - targets live as long as the process.
    def at(self, release: Release) -> Target:
        """This target, for a model that has to run on every release from this one on."""
        older = copy.copy(self)
        older.release = release
        return older

    @property
    def stand_in(self) -> Target:
        """The target whose kernels its `engines` have: itself, unless it cannot be run here."""
        return self

    @property
    def is_timed(self) -> bool:
        """Whether it runs on a processor like this machine's, so that times here say something."""
        return self.accelerator is not None and self.accelerator.shares_processor

    def engines_for(self, model: Model) -> Sequence[Engine]:
        """Its engines, but for those that lack a custom operator which the delegate has."""
        needs_delegate = any(op.name in self.delegated_custom for op in model.operators())
        return [engine for engine in self.engines if engine.delegates or not needs_delegate]

    # Operators

    def judge(self, op: Operator, site: Site) -> Verdict:
        """Every fault of an operator, other than its `scale_faults`."""
        if (faults := common_kernels.without_kernel(op, site)) is not None:
            verdict = Verdict(faults)
        elif op_def(op).call:
            verdict = Verdict(COMMON_LIMITS.faults(op, site) + self.limits.faults(op, site))
        else:
            verdict = self._with_kernel(op, Form.of(op), site)
        return common_kernels.with_form_faults(site.as_run(op), verdict, self)

    def _with_kernel(self, op: Operator, form: Form, site: Site) -> Verdict:
        if form.missing_operand:
            return Verdict(count_faults(form))
        type_faults, kernel_form = self._judge_types(op, form, site)
        faults = [
            *count_faults(form),
            *COMMON_LIMITS.faults(op, site),
            *type_faults,
            *common_kernels.index_faults(op, form, self),
            *common_kernels.sparse_faults(op, site),
            *self.limits.faults(op, site),
        ]
        return Verdict(faults, kernel_form)

    def _judge_types(self, op: Operator, form: Form, site: Site) -> Verdict:
        outcome = self.outcome(form)
        if outcome is Outcome.RUNS:
            return Verdict(form=form)
        if outcome is Outcome.UNVERIFIED:
            return Verdict([common_kernels.unverified_types(op, form, self)], form)
        per_axis = common_kernels.one_channel_as_per_axis(op, form)
        if verdict := self.special_case(op, form, site) or self.special_case(op, per_axis, site):
            return verdict
        if self.outcome(per_axis) is Outcome.RUNS:
            return Verdict(form=per_axis)
        return Verdict([common_kernels.broken_types(op, form, site)])

    def special_case(self, op: Operator, form: Form, site: Site) -> Verdict | None:
        """A better verdict on a form that the table lists as broken, if it is not always so."""
        return None

    def scale_faults(self, op: Operator, form: Form, site: Site) -> list[Fault]:
        """The faults in the scales and zero points of an operator that a kernel of `form` takes."""
        return common_scales.faults(op, form, site, self.own_scale_faults)

    def own_scale_faults(self, op: Operator, site: Site) -> list[Fault]:
        return self.scale_limits.faults(op, site)

    def computes(self, op: Operator, site: Site) -> bool:
        """Whether it is known to compute an operator correctly."""
        verdict = self.judge(op, site)
        if verdict.outcome is not Outcome.RUNS:
            return False
        faults = self.scale_faults(op, verdict.form, site) if verdict.form else ()
        return not any(fault.outcome.broken for fault in faults)

    def accelerates(self, op: Operator, site: Site) -> bool:
        """Whether its accelerator takes an operator, and computes it correctly."""
        taken = self.accelerator is not None and self.accelerator.takes(op, site)
        return taken and self.computes(op, site)

    # Shapes and memory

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
