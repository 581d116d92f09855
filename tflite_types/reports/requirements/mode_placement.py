"""What an accelerator would take of a model in each mode, told in the operators that it has now."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

from tflite_types.checking.placement import Placement, placement_of
from tflite_types.graph.operator import Operator
from tflite_types.ops.equivalents.draft import Surroundings
from tflite_types.ops.patterns.decoding import is_conversion
from tflite_types.targets.base.accelerator import Accelerator
from tflite_types.targets.base.site import Site
from tflite_types.targets.modes.replacing import AcceleratedInMode, ModeReplacements
from tflite_types.targets.modes.supposing import in_mode, narrowed
from tflite_types.targets.modes.table import Mode
from tflite_types.targets.replacing import Replacer


class Outlook(NamedTuple):
    placement: Placement
    needs_fix: bool
    """Whether it counts on the removal of some fallbacks."""


class ModePlacements:
    def __init__(self, replacements: ModeReplacements, accelerator: Accelerator) -> None:
        self.replacements, self.accelerator = replacements, accelerator
        self.inference, self.target = replacements.inference, replacements.support.runtime
        self.model = self.inference.model
        self.alike = {
            site: self._alike(site)
            for site in (Site(self.target, self.inference, g) for g in self.model.subgraphs)
        }
        self.computing = {op for groups in self.alike.values() for ops in groups for op in ops}

    def _alike(self, site: Site) -> list[list[Operator]]:
        """Without conversions and what decodes weights, since each mode has its own."""
        groups: dict[Hashable, list[Operator]] = {}
        for op in site.graph.operators:
            if not (op.writes(site.decoded) or is_conversion(op)):
                groups.setdefault(site.repeats.get(op, op), []).append(op)
        return list(groups.values())

    def of(self, mode: Mode, staying: Container[Operator]) -> Outlook:
        """`staying` are the operators that block the mode."""
        judge = _InMode(self, mode, staying)
        on_host: dict[Operator, str] = {}
        partitions = 0
        for site, groups in self.alike.items():
            declined: dict[Operator, str] = {}
            for alike in groups:
                if reason := judge.declines(alike[0], site):
                    declined |= dict.fromkeys(alike, reason)
            division = self.accelerator.divide_around(site, declined)
            on_host |= {op: why for op, why in division.on_host.items() if op in self.computing}
            partitions += division.partitions
        found = placement_of(self.model, on_host, partitions, self.accelerator)
        accelerated = len(self.computing) - len(on_host)
        return Outlook(replace(found, accelerated=accelerated), judge.counts_on_fix)


class _InMode:
    def __init__(self, survey: ModePlacements, mode: Mode, staying: Container[Operator]) -> None:
        self.accelerator, self.replacements = survey.accelerator, survey.replacements
        self.mode, self.staying, self.counts_on_fix = mode, staying, False
        around = Surroundings(
            survey.inference, resizable=self.replacements.resizable, for_integers=mode.static
        )
        self.replacer = Replacer(around, AcceleratedInMode(self.replacements.support, mode))
        self._absorbed: set[Operator] = set()
        """The last operators of patterns that are replaced as a whole."""

    def declines(self, op: Operator, site: Site) -> str | None:
        reason = next(self._reasons(op, site), None)
        if (
            reason
            and AcceleratedInMode.matters(self.replacements.support.runtime)
            and self._is_mended(op, site)
        ):
            self.counts_on_fix = True
            return None
        return reason

    def _reasons(self, op: Operator, site: Site) -> Iterator[str]:
        """Why the accelerator declines an operator, or those that the mode has in its place."""
        mode, replacements = self.mode, self.replacements
        blocked = replacements.support.blocker(op, mode, site.decoded)
        if blocked and (found := replacements.find(op, site.graph, mode)):
            for part in found.draft.operators:
                yield from self._reasons(part, site)
        elif reason := self.accelerator.declines(self._supposed(op, site), site):
            yield reason

    def _supposed(self, op: Operator, site: Site) -> Operator:
        return op if op in self.staying else in_mode(op, self.mode, site)

    def _is_mended(self, op: Operator, site: Site) -> bool:
        if op.is_custom or op in self.staying:
            return False
        folds = not site.target.computes_shapes and all(
            site.values(tensor) is not None for tensor in op.outputs
        )
        if (folds and op.outputs) or op in self._absorbed:
            return True
        if replacement := self.replacer.example(op, site):
            self._absorbed.add(replacement.draft.replaced)
            return True
        return self.accelerator.takes(self._supposed(narrowed(op), site), site)
