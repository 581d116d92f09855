"""The faults of a runtime's older releases: what they lack, and the bugs that they have."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from tflite_types.graph.operator import Operator
from tflite_types.ops.forms import Form, TypeKey
from tflite_types.targets.base.history import Gains, Release
from tflite_types.targets.base.verdicts import Fault


class FixedBug(NamedTuple):
    """The release that fixed it, and whether it `applies` to an operator in a form."""

    release: str
    feature: str
    applies: Callable[[Operator, Form], object]


def highest_rank(op: Operator) -> int:
    return max([len(tensor.shape) for tensor in op.operands()], default=0)


def broadcasts(op: Operator, least_rank: int) -> bool:
    return highest_rank(op) >= least_rank and len({t.shape for t in op.inputs if t}) > 1


def needs_release(release: Release, subject: str, feature: str) -> Fault:
    message = f"{subject} needs release {release.name} or later, for: {feature}"
    return Fault("runtime-version", message, variant=feature, fixed_in=release)


@cache
def gained_later(form: Form, gains: Gains) -> list[Fault]:
    found, name = [], form.definition.name
    for number, (release, gain) in enumerate(gains(name).items()):
        if number == 0 and release.position:
            found.append(needs_release(release, name, "the operator itself"))
        for kind, key in (("forms", form.key), ("indices", form.index_key)):
            if key in map(TypeKey.parse, gain.get(kind, ())):
                found.append(needs_release(release, name, key.words))
    return found
