"""What older copies of TFLite Micro lack or get wrong."""

from __future__ import annotations

import math
from collections.abc import Iterator

from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import OpDef, all_definitions
from tflite_types.ops.families.arithmetic import ADD, DIV, MAXIMUM, MINIMUM, MUL, SUB
from tflite_types.ops.families.convolution import TRANSPOSE_CONV
from tflite_types.ops.families.reduction import REDUCTIONS
from tflite_types.ops.families.spatial import RESIZE_NEAREST_NEIGHBOR
from tflite_types.ops.forms import Form
from tflite_types.ops.numerics import clamping
from tflite_types.targets.base.months import micro_gains, month_named
from tflite_types.targets.base.reading import stored_shape
from tflite_types.targets.base.verdicts import Fault, FormLimits
from tflite_types.targets.limits.common_releases import (
    FixedBug,
    broadcasts,
    gained_later,
    needs_release,
)

FORM_LIMITS = FormLimits()


def _centres_matter(op: Operator, form: Form) -> bool:
    """Enlarging by whole factors gives the same pixels with the option and without."""
    sizes = zip(stored_shape(op, 0), op.outputs[0].shape if op.outputs else (), strict=False)
    whole = all(old and new % old == 0 for old, new in sizes) and not op.option("align_corners")
    return bool(op.option("half_pixel_centers")) and not whole


_FIVE_AXES = FixedBug("2026-10", "broadcasting over 5 axes", lambda op, _: broadcasts(op, 5))
_SIX_AXES = FixedBug("2026-10", "broadcasting over 6 axes", lambda op, _: broadcasts(op, 6))
_MANY_AXES = FixedBug(
    "2026-02", "reducing 3 axes at once", lambda op, _: math.prod(stored_shape(op, 1)) > 2
)

_FIXED_BUGS: dict[OpDef, list[FixedBug]] = {
    **{definition: [] for definition in (ADD, MUL)},
    **{definition: [_SIX_AXES] for definition in (SUB, DIV, MAXIMUM, MINIMUM)},
    **{definition: [_MANY_AXES] for definition in REDUCTIONS},
    RESIZE_NEAREST_NEIGHBOR: [FixedBug("2026-10", "half_pixel_centers", _centres_matter)],
    TRANSPOSE_CONV: [FixedBug("2026-10", "a fused activation", lambda op, _: clamping.fused(op))],
}
"""Random layers and graphs found these, and each was then tried on the wheels."""


@FORM_LIMITS.on(*all_definitions())
def recent_enough(op: Operator, form: Form) -> Iterator[Fault]:
    """That month's copy has the operator in these types, and no known bug that affects it."""
    yield from gained_later(form, micro_gains)
    default = [_FIVE_AXES] if form.definition.elementwise else []
    for month, feature, applies in _FIXED_BUGS.get(form.definition, default):
        if applies(op, form):
            yield needs_release(month_named(month), op.name, feature)
