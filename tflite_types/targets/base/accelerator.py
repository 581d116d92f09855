"""`Accelerator`: a delegate or an NPU, which takes some of a model's operators off the CPU."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping
from typing import ClassVar, NamedTuple

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.control import CALL_ONCE, IF, WHILE
from tflite_types.targets.base.site import Site
from tflite_types.targets.base.verdicts import ByOperator

Constraint = Callable[[Operator, Site], str | None]
"""One thing that an accelerator needs. It returns the reason to decline an operator, or None.

That is no `Fault`, since the host then computes the operator correctly. The reason follows
"stays on the CPU:". Operators with the same reason are reported together, so it names no tensor.
"""


class Constraints(ByOperator[Constraint]):
    def breach(self, op: Operator, site: Site) -> str | None:
        """The reason from the first constraint that an operator does not meet."""
        for constraint in self.of(op):
            if reason := constraint(op, site):
                return reason
        return None


class Division(NamedTuple):
    """How one subgraph is divided between the accelerator and the host."""

    on_host: Mapping[Operator, str]
    """The operators that stay on the host, with the reason for each."""
    partitions: int
    """The number of runs of operators that the accelerator gets."""


class Accelerator:
    title: str
    host = "the CPU"
    """Where the operators stay that it does not take."""
    shares_processor: ClassVar[bool] = False
    """It runs on the CPU too, so a fallback is cheap and no reason to replace an operator."""
    computes_in_half: ClassVar[bool] = False
    """It may hold every real number as float16, whatever the model says."""
    depends_on_neighbours: ClassVar[bool] = True
    """Its verdict on an operator may depend on the operators before and after that one."""
    constraints: ClassVar[Constraints] = Constraints()

    def declines(self, op: Operator, site: Site) -> str | None:
        """Why it leaves an operator to the host, whatever becomes of that one's neighbours.

        It is also asked of operators that a rewrite only considers, which are in no subgraph.
        """
        return self.constraints.breach(op, site)

    def takes(self, op: Operator, site: Site) -> bool:
        return self.declines(op, site) is None

    def divide(self, site: Site) -> Division:
        return self.divide_around(site, self.declined(site))

    def divide_around(self, site: Site, declined: Mapping[Operator, str]) -> Division:
        """Divide a subgraph, given the declined operators. Override it if others follow them."""
        if not declined:
            return Division({}, min(len(site.graph.operators), 1))
        return Division(declined, len(partitions(site.graph.operators, declined)))

    def declined(self, site: Site) -> dict[Operator, str]:
        found: dict[Operator, str] = {}
        repeats = {} if self.depends_on_neighbours else site.repeats
        for op in site.graph.operators:
            if reason := found.get(repeats[op]) if op in repeats else self.declines(op, site):
                found[op] = reason
        return found


def partitions(operators: Iterable[Operator], on_host: Container[Operator]) -> list[list[Operator]]:
    """The accelerated operators, grouped as LiteRT groups them for a delegate.

    Host and accelerator take turns, starting with whoever has the first operator. In its turn, each
    computes all that is ready. Operators with side effects keep their order.
    """
    turn_of: dict[Tensor | None, int] = {}
    found: dict[int, list[Operator]] = {}
    host_begins, last_effect = None, 0
    for op in operators:
        hosted, ordered = op in on_host, _has_side_effects(op)
        host_begins = hosted if host_begins is None else host_begins
        turn = max([last_effect if ordered else 0, *[turn_of.get(t, 0) for t in op.inputs]])
        turn += (turn % 2 == 0) != (hosted == host_begins)
        for tensor in op.outputs:
            turn_of[tensor] = turn
        last_effect = turn if ordered else last_effect
        if not hosted:
            found.setdefault(turn, []).append(op)
    return [found[turn] for turn in sorted(found)]


def _has_side_effects(op: Operator) -> bool:
    definition = op_def(op)
    if definition.pure and not op.callees:
        return False
    handles = (tensor.type == TensorType.RESOURCE for tensor in op.operands())
    return definition in (CALL_ONCE, IF, WHILE) or any(handles)
