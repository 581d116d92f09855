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
from tflite_types.targets.base.arena import Arena
from tflite_types.targets.base.kernels import Kernel
from tflite_types.targets.base.site import Site
from tflite_types.targets.base.verdicts import Fault, Outcome, Verdict
from tflite_types.targets.limits import common_kernels
from tflite_types.targets.litert import LiteRT
from tflite_types.targets.micro_devices import CortexM55
from tflite_types.targets.target import Target

_HOST, _LITERT = CortexM55(), LiteRT()


class EthosU(CortexM55):
    """Its host is taken to be a Cortex-M55, which has all the limits of the smaller ones."""

    aliases, part_of = (), None
    accelerator: Npu
    planner = "Vela"

    # Operators in a model

    def judge(self, op: Operator, site: Site) -> Verdict:
        if is_compiled(op):
            return Verdict(list(compiled.faults(op, site)))
        npu = self.accelerator
        accelerated = not npu.declines(op, site)
        faults, form = self._on_npu(op, site) if accelerated else self._on_host(op, site)
        compiling = npu.compiler_faults(op, site, accelerated=accelerated)
        if compiling and op in site.once(schedule.unread):
            compiling = []
        return Verdict([*aborts.on_constants(op), *compiling, *faults], form)

    def _on_npu(self, op: Operator, site: Site) -> Verdict:
        form = Form.of(op)
        faults = common_kernels.operand_faults(op, site)
        if self.accelerator.takes_types(form) and self.outcome(form) is not Outcome.RUNS:
            message = (
                f"Vela takes {op.name} with {form.key.words}, "
                "but no runtime is known to compute that, to compare with"
            )
            faults.append(Fault("unverified", message, Outcome.UNVERIFIED, variant=form.key))
        return Verdict(faults, form)

    def _on_host(self, op: Operator, site: Site) -> Verdict:
        faults, form = self._host.judge(op, site.of(self._host))
        if faults and op in site.once(self.accelerator.dropped):
            return Verdict(common_kernels.operand_faults(op, site))
        return Verdict(faults, form)

    @property
    def _host(self) -> Target:
        return _HOST.at(self.release) if self.release else _HOST

    def scale_faults(self, op: Operator, form: Form, site: Site) -> list[Fault]:
        """What CMSIS-NN lacks matters only for the operators that stay on the host."""
        faults = super().scale_faults(op, form, site)
        plain = self.stand_in
        if not (faults and plain.kernel(form.definition)) or self.accelerator.declines(op, site):
            return faults
        codes = {f.code for f in plain.scale_faults(op, form, site.of(plain)) if f.outcome.broken}
        return [fault for fault in faults if fault.code in codes or not fault.outcome.broken]

    def misreads_signature(self, tensor: Tensor) -> bool:
        return by_signature(tensor) != tensor.shape

    # Memory

    def arena(self, model: Model) -> Arena | None:
        """For a model that Vela has not compiled, this is what Micro needs without the NPU."""
        if not compiled.is_compiled_model(model):
            return super().arena(model)
        try:
            return compiled.arena(self.builds, model)
        except ModelError:
            return None

    def awaits_planner(self, model: Model) -> bool:
        return not compiled.is_compiled_model(model)

    # Forms

    def kernel(self, definition: OpDef) -> Kernel | None:
        """Where only the NPU has an operator, LiteRT's kernel says what it means."""
        on_npu = definition in self.accelerator.types
        return self._host.kernel(definition) or (_LITERT.kernel(definition) if on_npu else None)

    @cache  # noqa: B019 - targets live as long as the process.
    def outcome(self, form: Form) -> Outcome:
        if self.accelerator.aborts_on(form):
            return Outcome.FAILS
        if self.accelerator.takes_types(form) and _LITERT.outcome(form) is Outcome.RUNS:
            return Outcome.RUNS
        return self._host.outcome(form)

    def form_faults(self, op: Operator, form: Form) -> list[Fault]:
        npu, nowhere = self.accelerator, self._nowhere
        found = super().form_faults(op, form)
        if found and npu.would_take(op, form, nowhere):
            found = []
        if npu.takes_types(form) and aborts.constant_weights in npu.aborts_when_taken.of(op):
            found += aborts.constant_weights(op, nowhere)
        return found

    @cached_property
    def _nowhere(self) -> Site:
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
