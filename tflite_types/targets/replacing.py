"""Finding other operators for one that a target lacks, or cannot take as it is."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import NamedTuple

from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import op_def
from tflite_types.ops.equivalents.arithmetic import in_float
from tflite_types.ops.equivalents.draft import Draft, Rule, Surroundings, drafted, summary
from tflite_types.ops.patterns.likeness import Likeness
from tflite_types.targets.base.site import Site

MAX_DEPTH = 4
"""How often the operators of a replacement may in turn need replacing."""

Fits = Callable[[Operator, Site], bool]
"""Tells whether an operator may stay as it is, such as `Target.computes`."""


class Replacement(NamedTuple):
    rule: Rule
    draft: Draft
    depth: int
    """1 if all its operators fit, 2 if some need a replacement whose operators do, and so on."""
    error: str | None
    """How inexact its draft is, or a draft that will replace one of its operators."""
    summary: str


class Replacer:
    """Searches for the shortest way from an operator to others that all `fit`."""

    def __init__(self, around: Surroundings, fits: Fits, *, floats: bool = False) -> None:
        """With `floats`, computing a quantized operator in float32 is the last resort."""
        self.around, self.fits, self.floats = around, fits, floats
        self._known: dict[Hashable, Replacement | None] = {}

    def replacement(self, op: Operator, site: Site, depth: int = MAX_DEPTH) -> Replacement | None:
        from tflite_types.ops.equivalents.rules import REPLACEMENTS  # Most models need none.

        for rules in (REPLACEMENTS.on(op_def(op)), [in_float] * self.floats):
            drafts = [
                (rule, drafted(rule, op, site.graph, self.around, copying=True)) for rule in rules
            ]
            site.once(_likeness).add(new for _, draft in drafts if draft for new in draft.operators)
            for allowed in range(1, depth + 1):
                for rule, draft in drafts:
                    if draft and (found := self._completed(rule, draft, site, allowed)):
                        return found
        return None

    def _completed(self, rule: Rule, draft: Draft, site: Site, depth: int) -> Replacement | None:
        error, said = draft.error, summary(rule)
        for op in draft.operators:
            if not self.fits(op, site):
                if depth == 1 or not (further := self.example(op, site, depth - 1)):
                    return None
                error = error or further.error
                said = further.summary if rule is in_float else said
        return Replacement(rule, draft, depth, error, said)

    def example(self, op: Operator, site: Site, depth: int = MAX_DEPTH) -> Replacement | None:
        """The replacement of this operator or of one like it, which takes one search for all."""
        shapes, first = self.around.shapes, site.once(_likeness).repeats.get(op, op)
        # Alike operators can still differ in what shape inference has found out about their inputs.
        key = depth, first, *(shapes.inferred(tensor) for tensor in op.inputs if tensor)
        if key not in self._known:
            self._known[key] = self.replacement(op, site, depth)
        return self._known[key]


def _likeness(site: Site) -> Likeness:
    return Likeness(site.graph)
