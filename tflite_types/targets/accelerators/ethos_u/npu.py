"""The two generations of NPU, as accelerators."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.control import VAR_HANDLE
from tflite_types.ops.families.custom import holds_arena_addresses
from tflite_types.ops.forms import Form
from tflite_types.targets.accelerators.ethos_u import (
    aborts,
    dilation,
    miscompiled,
    repertoire,
    schedule,
    u55,
    u85,
)
from tflite_types.targets.base.accelerator import Accelerator, Division
from tflite_types.targets.base.kernels import KernelTable
from tflite_types.targets.base.remedies import diagnose
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault

is_compiled = holds_arena_addresses
"""Whether it is the custom operator that Vela puts in the place of each partition."""


class Npu(Accelerator):
    types: ClassVar[repertoire.TypeTable]
    aborts_when_taken: ClassVar[Limits]
    failing_forms: ClassVar[KernelTable]
    """Those on which Vela was seen to abort, and which no rule covers."""

    def __init__(self, title: str) -> None:
        self.title = title

    def dropped(self, site: Site) -> set[Operator]:
        """The operators whose results the compiled model does not need."""
        return schedule.Schedule(site.graph, self.declined(site)).dropped()

    def was_seen_to_abort(self, form: Form) -> bool:
        kernel = self.failing_forms.get(form.definition)
        return kernel is not None and form.key in kernel.forms

    def aborts_on(self, form: Form) -> bool:
        return bool(aborts.by_types(form)) or self.was_seen_to_abort(form)

    def takes_types(self, form: Form) -> bool:
        return not (repertoire.obstacle(form, self.types) or self.aborts_on(form))

    def would_take(self, op: Operator, form: Form, site: Site) -> bool:
        """Whether it would take an operator that was given these types."""
        return self.takes_types(form) and not self.constraints.breach(op, site)

    def declines(self, op: Operator, site: Site) -> str | None:
        if is_compiled(op) or self.folds(op, site):
            return None
        if (
            op_def(op) is VAR_HANDLE
            and op.outputs
            and repertoire.VARIABLE_ACCESSES[0] in self.types
        ):
            users = site.graph.consumers(op.outputs[0])
            return next(filter(None, (self._alone(user, site) for user in users)), None)
        return self._alone(op, site)

    def _alone(self, op: Operator, site: Site) -> str | None:
        form = Form.of(op)
        if reason := repertoire.obstacle(form, self.types):
            return reason
        return "it lacks an operand" if form.missing_operand else self.constraints.breach(op, site)

    def folds(self, op: Operator, site: Site) -> dilation.Dilation | None:
        """The dilated convolution that an operator becomes part of."""
        found = dilation.around(op, site)
        return found if found and not self._alone(found.folded(), site) else None

    def divide_around(self, site: Site, declined: Mapping[Operator, str]) -> Division:
        plan = schedule.Schedule(site.graph, declined)
        on_host = {op: why for op, why in declined.items() if op in plan.steps}
        if compiled := sum(map(is_compiled, site.graph.operators)):
            why = "Vela left it there when it compiled the model"
            left = [op for op in site.graph.operators if not is_compiled(op)]
            return Division({op: on_host.get(op, why) for op in left}, compiled)
        return Division(on_host, plan.partitions())

    def compiler_faults(self, op: Operator, site: Site, *, accelerated: bool) -> list[Fault]:
        """What makes Vela abort on an operator, or compile it into something else."""
        if (form := Form.of(op)).missing_operand:
            return []
        faults = [*aborts.ABORTS.faults(op, site), *aborts.on_flags(op, site, self.types)]
        if self.was_seen_to_abort(form):
            remedy = diagnose(op, form, site.target)[1]
            faults.append(aborts.abort(f"{op.name} with {form.key.words}", remedy))
        if folded := self.folds(op, site):
            return faults + list(miscompiled.dilated(op, folded))
        if accelerated:
            faults += self.aborts_when_taken.faults(op, site)
            faults += [*miscompiled.MISCOMPILED.faults(op, site), *miscompiled.batches(op, site)]
        return faults


class U55(Npu):
    """The U65 takes the same."""

    types, constraints = repertoire.U55, u55.U55
    aborts_when_taken = aborts.WHEN_TAKEN_BY_U55
    failing_forms = KernelTable("accelerators/ethos_u/u55")


class U85(Npu):
    types, constraints = repertoire.U85, u85.U85
    aborts_when_taken = aborts.WHEN_TAKEN
    failing_forms = KernelTable("accelerators/ethos_u/u85")
