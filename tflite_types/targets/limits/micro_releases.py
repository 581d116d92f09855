"""What older copies of TFLite Micro lack or get wrong."""

from __future__ import annotations

from collections.abc import Iterator

from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import OpDef, all_definitions
from tflite_types.ops.forms import Form
from tflite_types.targets.base.months import micro_gains, month_named
from tflite_types.targets.base.verdicts import Fault, FormLimits
from tflite_types.targets.limits.common_releases import FixedBug, gained_later, needs_release

FORM_LIMITS = FormLimits()

_FIXED_BUGS: dict[OpDef, list[FixedBug]] = {}
"""Random layers and graphs found these, and each was then tried on the wheels."""


@FORM_LIMITS.on(*all_definitions())
def recent_enough(op: Operator, form: Form) -> Iterator[Fault]:
    """That month's copy has the operator in these types, and no known bug that affects it."""
    yield from gained_later(form, micro_gains)
    for month, feature, applies in _FIXED_BUGS.get(form.definition, ()):
        if applies(op, form):
            yield needs_release(month_named(month), op.name, feature)
