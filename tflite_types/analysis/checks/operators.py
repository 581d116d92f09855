"""Checks on operators: what the target says of each."""

from __future__ import annotations

from collections.abc import Collection

from tflite_types.analysis.checks import parameters
from tflite_types.analysis.findings import Findings
from tflite_types.graph.subgraph import Subgraph
from tflite_types.targets.base.scale_limits import scale_faults
from tflite_types.targets.base.verdicts import Site


def check(found: Findings, graph: Subgraph, custom_ops: Collection[str]) -> None:
    site = Site(found.target, found.model, graph, custom_ops)
    forms = {}
    for op in graph.operators:
        faults, form = found.target.place(op, site)
        for fault in faults:
            found.add_fault(op, fault)
        if form:
            forms[op] = form
    unsound = parameters.check(found, graph)
    for op, form in forms.items():
        if not unsound or unsound.isdisjoint(op.operands()):
            for fault in scale_faults(op, form, site):
                found.add_fault(op, fault)
