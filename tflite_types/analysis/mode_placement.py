"""What an accelerator would take of a model in each mode, told in the operators that it has now."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterator
from dataclasses import replace

from tflite_types.analysis.placement import Placement, placement_of
from tflite_types.graph.operator import Operator
from tflite_types.ops.decoding import is_conversion
from tflite_types.ops.equivalents.draft import Surroundings
from tflite_types.targets.base.accelerator import Accelerator
from tflite_types.targets.base.replacing import likeness
from tflite_types.targets.base.verdicts import Site
from tflite_types.targets.modes.replacing import ModeReplacements
from tflite_types.targets.modes.supposing import in_mode
from tflite_types.targets.modes.table import Mode


class ModePlacements:
    def __init__(self, replacements: ModeReplacements, accelerator: Accelerator) -> None:
        self.replacements, self.accelerator = replacements, accelerator
        self.model, target = replacements.inference.model, replacements.support.runtime
        self.sites = [Site(target, replacements.inference, g) for g in self.model.subgraphs]
        self.alike = {site: self._alike(site) for site in self.sites}
        self.computing = {op for groups in self.alike.values() for ops in groups for op in ops}

    def _alike(self, site: Site) -> list[list[Operator]]:
        """Without conversions and what decodes weights, since each mode has its own."""
        around = Surroundings(site.inference, resizable=False)
        groups: dict[Hashable, list[Operator]] = {}
        for op in site.graph.operators:
            if not (op.writes(site.decoded) or is_conversion(op)):
                groups.setdefault(likeness(op, site, around), []).append(op)
        return list(groups.values())

    def of(self, mode: Mode, staying: Container[Operator]) -> Placement:
        """`staying` are the operators that block the mode."""
        on_host: dict[Operator, str] = {}
        partitions = 0
        for site in self.sites:
            declined: dict[Operator, str] = {}
            for alike in self.alike[site]:
                its_mode = None if alike[0] in staying else mode
                if reason := next(self._reasons(alike[0], its_mode, site), None):
                    declined |= dict.fromkeys(alike, reason)
            division = self.accelerator.share_out(site, declined)
            on_host |= {op: why for op, why in division.on_host.items() if op in self.computing}
            partitions += division.partitions
        found = placement_of(self.model, on_host, partitions, self.accelerator)
        return replace(found, accelerated=len(self.computing) - len(on_host))

    def _reasons(self, op: Operator, mode: Mode | None, site: Site) -> Iterator[str]:
        """Why the accelerator declines an operator, or those that a rewrite puts in its place.

        Without a mode, it stays as it is.
        """
        blocked = mode and self.replacements.support.blocker(op, mode, site.decoded)
        if mode and blocked and (found := self.replacements.find(op, site.graph, mode)):
            for part in found.draft.operators:
                yield from self._reasons(part, mode, site)
        elif reason := self.accelerator.declines(in_mode(op, mode, site) if mode else op, site):
            yield reason
