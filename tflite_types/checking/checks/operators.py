"""Checks on operators: what the target says of each."""

from __future__ import annotations

from tflite_types.advice import FIX, FIXED_SHAPE, FLOAT_ACTIVATIONS
from tflite_types.checking.checks import parameters, shapes
from tflite_types.checking.findings import Findings
from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.custom import CUSTOM
from tflite_types.ops.forms import Form
from tflite_types.ops.patterns.tensor_lists import tensor_lists
from tflite_types.targets.base.site import Site
from tflite_types.targets.base.verdicts import Fault, Outcome, Verdict


def check(found: Findings, site: Site) -> None:
    forms, broken = _check_kernels(found, site)
    shapes.check(found, site, broken)
    invalid = parameters.check(found, site.graph)
    for op, form in forms.items():
        if not invalid or invalid.isdisjoint(op.operands()):
            for fault in found.target.scale_faults(op, form, site):
                found.add_fault(op, fault)


def _check_kernels(found: Findings, site: Site) -> tuple[dict[Operator, Form], set[Operator]]:
    """Return the form of each operator that has a kernel, and the operators with errors."""
    target, forms, broken = found.target, {}, set()
    by_neighbours = target.accelerator and target.accelerator.depends_on_neighbours
    repeats = {} if by_neighbours else site.repeats
    faultless: dict[Operator, Verdict] = {}
    for op in site.graph.operators:
        verdict = faultless.get(repeats.get(op, op)) or target.judge(op, site)
        if not verdict.faults:
            faultless[op] = verdict
        for fault in verdict.faults:
            found.add_fault(op, _with_replacement(found, fault, op, site))
            if fault.outcome.broken:
                broken.add(op)
        if verdict.form:
            forms[op] = verdict.form
    return forms, broken


def _with_replacement(found: Findings, fault: Fault, op: Operator, site: Site) -> Fault:
    """The fault with the remedy `Fix`, if other operators can take this one's place."""
    serious = fault.outcome.broken or fault.outcome is Outcome.FRAGILE
    # For other releases, `Fix` stands for requantizing, which may be of no help.
    elsewhere = fault.remedy == FIX and fault.fixed_in
    if not (serious and (elsewhere or fault.remedy in (None, FLOAT_ACTIVATIONS, FIXED_SHAPE))):
        return fault
    if found.inconsistencies:
        return fault
    if op_def(op) is CUSTOM:
        return fault._replace(remedy=FIX) if op in site.once(_on_lists) else fault
    # A replacement in float32 is the last resort, for a fault that has no other remedy.
    floats = not (fault.remedy or op.is_custom)
    if not found.has_replacement(op, site, found.target.computes, floats=floats):
        return fault
    found.replaceable.add(op)
    return fault._replace(remedy=FIX)


def _on_lists(site: Site) -> set[Operator]:
    """The operators on those lists that tensors can replace."""
    return {op for found in tensor_lists(site.model) for op in found.operators}
