"""The checks that say whether a model runs on a target. `check` adds what users require."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from tflite_types.checking.checks import operators, shapes, storage, structure, versions
from tflite_types.checking.findings import Findings
from tflite_types.graph.model import Model
from tflite_types.targets.base.site import Site
from tflite_types.targets.target import Target


@np.errstate(all="ignore")  # A NaN among the parameters is a finding, and needs no warning too.
def examine(model: Model, target: Target, custom_ops: Iterable[str] = ()) -> Findings:
    found = Findings(model, target)
    storage.check(found)
    structure.check(found)
    registered = {custom_ops} if isinstance(custom_ops, str) else set(custom_ops)
    shapes.check_inputs(found)
    for graph in model.subgraphs:
        operators.check(found, Site(target, found.inference, graph, registered))
    versions.check(found)
    return found


def runs_on(model: Model, target: Target) -> bool:
    return not examine(model, target).errors


def passes_on(found: Findings, target: Target) -> bool:
    """As `runs_on`, but it reuses `found` if those findings are for the same target."""
    return not found.errors if found.target is target else runs_on(found.model, target)
