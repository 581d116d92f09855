"""Finding other operators for one that a target lacks, or cannot take as it is."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import NamedTuple

from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.equivalents.arithmetic import in_float
from tflite_types.ops.equivalents.draft import Draft, Rule, Surroundings, drafted, summary
from tflite_types.ops.forms import Form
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
    """That of its draft, or of one that is still to come."""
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
        """The replacement of this operator or of one like it. Many alike cost only one search."""
        key = depth, likeness(op, site, self.around)
        if key not in self._known:
            self._known[key] = self.replacement(op, site, depth)
        return self._known[key]


def likeness(op: Operator, site: Site, around: Surroundings) -> Hashable:
    """What a rule may go by. None looks at the values of weights or biases."""
    form = Form.of(op)
    roles = form.definition.roles_for(len(op.inputs), 0)[0]
    inputs = zip(op.inputs, roles, strict=True)
    return form, op.options, *[_input_likeness(t, role, site, around) for t, role in inputs if t]


def _input_likeness(tensor: Tensor, role: Role, site: Site, around: Surroundings) -> Hashable:
    shapes = around.shapes
    shape = repr(shapes.found[tensor]) if tensor in shapes.found else tensor.shape
    if tensor.constant and role in (Role.WEIGHT, Role.BIAS):
        return shape
    writer, content = site.graph.producer(tensor), None
    if around.constants.has(tensor):
        values = shapes.values(tensor)
        content = tensor if values is None else str(values.tolist())
    return shape, content, writer and writer.code.kind
