"""Arm's Ethos-U NPUs, as Vela compiles for them, beside TFLite Micro with CMSIS-NN."""

from __future__ import annotations

from functools import cache, cached_property

from tflite_types.errors import ModelError
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import OpDef
from tflite_types.ops.forms import Form
from tflite_types.targets.accelerators.ethos_u import aborts, compiled, schedule
from tflite_types.targets.accelerators.ethos_u.npu import U55, U85, Npu, is_compiled
from tflite_types.targets.accelerators.ethos_u.reading import by_signature
from tflite_types.targets.base import placement
from tflite_types.targets.base.arena import Arena
from tflite_types.targets.base.kernels import Kernel
from tflite_types.targets.base.target import Target
from tflite_types.targets.base.verdicts import Fault, Limits, Outcome, Placement, Site
from tflite_types.targets.litert import LiteRT
from tflite_types.targets.tflm import Micro

_HOST, _LITERT = Micro(), LiteRT()


def _as_errors(faults: list[Fault]) -> list[Fault]:
    """An NPU's host is a Cortex-M, whose kernels are those of CMSIS-NN."""
    return [
        f._replace(outcome=Outcome.FAILS) if f.outcome is Outcome.FRAGILE else f for f in faults
    ]


class _OnHostOnly(Limits):
    def faults(self, op: Operator, site: Site) -> list[Fault]:
        found, npu = super().faults(op, site), site.target.accelerator
        return _as_errors(found) if found and npu and npu.declines(op, site) else []


class EthosU(Micro):
    accelerator: Npu
    planner = "Vela"
    scale_limits = _OnHostOnly(Micro.scale_limits)

    @property
    def stand_in(self) -> Target:
        return _HOST

    # Operators in a model

    def place(self, op: Operator, site: Site) -> Placement:
        if is_compiled(op):
            return Placement(list(compiled.faults(op, site)))
        npu = self.accelerator
        accelerated = not npu.declines(op, site)
        faults, form = self._on_npu(op, site) if accelerated else self._on_host(op, site)
        compiling = npu.compiler_faults(op, site, accelerated=accelerated)
        if compiling and op in site.once(schedule.unread):
            compiling = []
        return Placement([*aborts.on_constants(op), *compiling, *faults], form)

    def _on_npu(self, op: Operator, site: Site) -> Placement:
        form = Form.of(op)
        faults = placement.operand_faults(op, site)
        if self.accelerator.takes_types(form) and self.outcome(form) is not Outcome.RUNS:
            message = (
                f"Vela takes {op.name} with {form.key.words}, "
                "but no runtime is known to compute that, to compare with"
            )
            faults.append(Fault("unverified", message, Outcome.UNVERIFIED, variant=form.key))
        return Placement(faults, form)

    def _on_host(self, op: Operator, site: Site) -> Placement:
        faults, form = self._host.place(op, site.of(self._host))
        if faults and op in site.once(self.accelerator.dropped):
            return Placement(placement.operand_faults(op, site))
        return Placement(_as_errors(list(faults)), form)

    @property
    def _host(self) -> Target:
        return _HOST.at(self.release) if self.release else _HOST

    def misreads_signature(self, tensor: Tensor) -> bool:
        return by_signature(tensor) != tensor.shape

    # Memory

    def arena(self, model: Model) -> Arena | None:
        """Until Vela has planned it, what Micro would need without the NPU."""
        if not compiled.is_compiled_model(model):
            return super().arena(model)
        try:
            return compiled.arena(model)
        except ModelError:
            return None

    def awaits_planner(self, model: Model) -> bool:
        return not compiled.is_compiled_model(model)

    # Forms

    def kernel(self, definition: OpDef) -> Kernel | None:
        """Where only the NPU has an operator, LiteRT's kernel says what it means."""
        on_npu = definition in self.accelerator.types
        return _HOST.kernel(definition) or (_LITERT.kernel(definition) if on_npu else None)

    @cache  # noqa: B019 - targets live as long as the process.
    def outcome(self, form: Form) -> Outcome:
        if self.accelerator.aborts_on(form):
            return Outcome.FAILS
        if self.accelerator.takes_types(form) and _LITERT.outcome(form) is Outcome.RUNS:
            return Outcome.RUNS
        return _HOST.outcome(form)

    def takes(self, op: Operator, form: Form) -> bool:
        compiles = not (self.accelerator.takes_types(form) and self._lacks_constant_weights(op))
        return compiles and super().takes(op, form)

    def _lacks_constant_weights(self, op: Operator) -> bool:
        needed = aborts.constant_weights in self.accelerator.aborts_when_taken.of(op)
        return needed and any(aborts.constant_weights(op, self._nowhere))

    def fragile(self, form: Form, op: Operator | None = None) -> str | None:
        reason = _HOST.fragile(form, op)
        if reason is None or not self.accelerator.takes_types(form):
            return reason
        return reason if op and not self.accelerator.would_take(op, form, self._nowhere) else None

    @cached_property
    def _nowhere(self) -> Site:
        """For questions about an operator apart from its model."""
        return Site.empty(self)


class EthosU55(EthosU):
    name, title = "ethos-u55", "Ethos-U55"
    accelerator = U55(title)


class EthosU65(EthosU):
    name, title = "ethos-u65", "Ethos-U65"
    accelerator = U55(title)


class EthosU85(EthosU):
    name, title = "ethos-u85", "Ethos-U85"
    accelerator = U85(title)
