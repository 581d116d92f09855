"""Checks on operators: what the target says of each."""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING

from tflite_types.advice import FIX, FIXED_SHAPE, FLOAT_ACTIVATIONS
from tflite_types.checking.checks import parameters, shapes
from tflite_types.checking.findings import Findings
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.targets.base.site import Site
from tflite_types.targets.base.verdicts import Fault, Outcome

if TYPE_CHECKING:
    from tflite_types.targets.replacing import Replacer


class OperatorCheck:
    def __init__(self, found: Findings, custom_ops: Collection[str]) -> None:
        self.found, self.custom_ops = found, custom_ops

    def check(self, graph: Subgraph) -> None:
        found = self.found
        site = Site(found.target, found.inference, graph, self.custom_ops)
        forms, broken = {}, set()
        accelerator, faultless = found.target.accelerator, set[Operator | None]()
        by_neighbours = accelerator and accelerator.depends_on_neighbours
        repeats = {} if by_neighbours else found.inference.repeats(graph)
        for op in graph.operators:
            if repeats.get(op) in faultless:
                continue
            faults, form = found.target.judge(op, site)
            if not (faults or any(tensor.quantized for tensor in op.operands())):
                faultless.add(op)
            for fault in faults:
                found.add_fault(op, self.with_replacement(fault, op, site))
                if fault.outcome.broken:
                    broken.add(op)
            if form:
                forms[op] = form
        shapes.check(found, site, broken)
        unsound = parameters.check(found, graph)
        for op, form in forms.items():
            if not unsound or unsound.isdisjoint(op.operands()):
                for fault in found.target.scale_faults(op, form, site):
                    found.add_fault(op, fault)

    def with_replacement(self, fault: Fault, op: Operator, site: Site) -> Fault:
        """The fault with the remedy `Fix`, if other operators can take this one's place."""
        mends = fault.outcome.broken or fault.outcome is Outcome.FRAGILE
        if not mends or fault.remedy not in (None, FLOAT_ACTIVATIONS, FIXED_SHAPE):
            return fault
        if op.is_custom or self.found.inconsistencies:
            return fault
        # Floats that take more than `Activations` are the last resort.
        replacer = self.exact if fault.remedy else self.by_any_means
        if not replacer.example(op, site):
            return fault
        self.found.replaceable.add(op)
        return fault._replace(remedy=FIX)

    @cached_property
    def exact(self) -> Replacer:
        from tflite_types.ops.equivalents.draft import Surroundings
        from tflite_types.targets.replacing import Replacer

        resizable = self.found.target.computes_shapes
        return Replacer(
            Surroundings(self.found.inference, resizable=resizable), self.found.target.computes
        )

    @cached_property
    def by_any_means(self) -> Replacer:
        return type(self.exact)(self.exact.around, self.exact.fits, floats=True)
