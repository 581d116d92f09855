"""What the GPU accelerator takes, and then fails on or computes wrongly."""

from __future__ import annotations

from collections.abc import Iterator

from tflite_types.graph.operator import Operator
from tflite_types.ops.forms import Form
from tflite_types.targets.accelerators.gpu import forms
from tflite_types.targets.base.remedies import diagnose
from tflite_types.targets.base.verdicts import Fault, Site


def faults(op: Operator, site: Site) -> Iterator[Fault]:
    form = Form.of(op)
    if (outcome := forms.outcome(form)) and outcome.broken:
        code, remedy = diagnose(op, form, site.target)
        message = f"{op.name} has the types {form.key.words}; {site.target.effect(outcome)}"
        yield Fault(code, message, outcome, remedy, form.key)
