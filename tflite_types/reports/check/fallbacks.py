"""Findings for the operators that an accelerator leaves to its host, with what would help."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from tflite_types.advice import CALIBRATE, FIX, FIXED_SHAPE, Remedy
from tflite_types.checking.findings import Findings
from tflite_types.checking.placement import Shares
from tflite_types.graph.operator import Operator
from tflite_types.targets.base.accelerator import Accelerator
from tflite_types.targets.base.site import Site

if TYPE_CHECKING:
    from tflite_types.targets.replacing import Replacer


def check(found: Findings, shares: Shares, *, required: bool) -> None:
    adviser = _Adviser(found, shares.accelerator)
    for graph in found.model.subgraphs:
        site = Site(found.target, found.inference, graph)
        for op in shares.causes_first(graph.operators):
            remedy, reason = adviser.remedy(op, site), shares.on_host[op]
            found.add("on-host", op, shares.message(op), remedy, error=required, variant=reason)


class _Adviser:
    def __init__(self, found: Findings, accelerator: Accelerator) -> None:
        self.found, self.accelerator = found, accelerator

    def remedy(self, op: Operator, site: Site) -> Remedy | None:
        accelerator = self.accelerator
        if accelerator.shares_processor or op.is_custom or accelerator.takes(op, site):
            return None
        from tflite_types.targets.modes.supposing import in_mode, narrowed
        from tflite_types.targets.modes.table import INT8_PER_AXIS

        if self.replacer.example(op, site) or accelerator.takes(narrowed(op), site):
            return FIX
        if accelerator.takes(in_mode(op, INT8_PER_AXIS, site), site):
            return CALIBRATE
        return FIXED_SHAPE if self._follows_from_sizes(op) else None

    def _follows_from_sizes(self, op: Operator) -> bool:
        """Whether one of its operands would be a constant, were the inputs' sizes fixed."""
        inference = self.found.inference
        return bool(inference.dynamic_inputs) and any(
            inference.at_stored_size.values(tensor) is not None
            for tensor in op.operands()
            if not (tensor.constant or tensor.is_real)
        )

    @cached_property
    def replacer(self) -> Replacer:
        from tflite_types.ops.equivalents.draft import Surroundings
        from tflite_types.targets.replacing import Replacer

        resizable = self.found.target.computes_shapes
        return Replacer(
            Surroundings(self.found.inference, resizable=resizable), self.found.target.accelerates
        )
