"""How a rule says no: it yields a `Fault`. The faults of one operator make up its `Verdict`."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from tflite_types.advice import Remedy
from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import OpDef, op_def
from tflite_types.ops.forms import Form
from tflite_types.targets.base.history import Release


class Outcome(enum.StrEnum):
    """What a target does with an operator, from best to worst."""

    RUNS = "runs"
    RISKY = "risky"
    """Right only at the stored input sizes. `check` accepts it, but no rewrite writes it."""
    FRAGILE = "fragile"
    """Right on the kernels that were probed, but not on others that the target is built with."""
    UNVERIFIED = "unverified"
    """No probe has tried it."""
    FAILS = "fails"
    WRONG = "wrong"

    @property
    def broken(self) -> bool:
        return self is Outcome.WRONG or self is Outcome.FAILS


class Fault(NamedTuple):
    """A problem with one operator. Faults of one code and `variant` are reported as one finding."""

    code: str
    message: str
    outcome: Outcome = Outcome.FAILS
    remedy: Remedy | None = None
    variant: object = None
    fixed_in: Release | None = None
    """For a fault of older releases, the first release that is right."""
    since: Release | None = None
    """For a regression, the first release that is wrong."""

    def affects(self, oldest: Release | None) -> bool:
        """Whether any release from `oldest` on has this fault. None stands for the current one."""
        return self.fixed_in is None or (oldest is not None and oldest.lacks(self.fixed_in))


class Verdict(NamedTuple):
    """All that a target has to say about one operator."""

    faults: Sequence[Fault] = ()
    form: Form | None = None
    """The form of the kernel that takes it, if one does."""

    @property
    def outcome(self) -> Outcome:
        if not self.faults:
            return Outcome.RUNS
        return max((fault.outcome for fault in self.faults), key=list(Outcome).index)


_Entry = TypeVar("_Entry")
_Subject = TypeVar("_Subject")


class ByOperator(Generic[_Entry]):
    """A registry of functions by the operators that they apply to, starting with `parts`."""

    def __init__(self, *parts: ByOperator[_Entry]) -> None:
        self._by_kind: dict[str, list[_Entry]] = {}
        for part in parts:
            for kind, entries in part._by_kind.items():
                self._by_kind.setdefault(kind, []).extend(entries)

    def on(self, *definitions: OpDef) -> Callable[[_Entry], _Entry]:
        """A decorator that registers a function for these operators."""

        def add(entry: _Entry) -> _Entry:
            for definition in definitions:
                self._by_kind.setdefault(definition.name, []).append(entry)
            return entry

        return add

    def of(self, op: Operator) -> Sequence[_Entry]:
        return self._by_kind.get(op_def(op).name if op.code.custom else op.code.kind, ())

    def listing(self) -> dict[_Entry, list[str]]:
        """Each function, with the names of its operators."""
        found: dict[_Entry, list[str]] = {}
        for kind, entries in self._by_kind.items():
            for entry in entries:
                found.setdefault(entry, []).append(kind)
        return found


class Rules(ByOperator[Callable[[Operator, _Subject], Iterator[Fault]]]):
    """A rule's docstring states one thing that a kernel needs, and it yields each violation."""

    def faults(self, op: Operator, subject: _Subject) -> list[Fault]:
        return [fault for rule in self.of(op) for fault in rule(op, subject)]


FormLimits = Rules[Form]
"""Rules that need only an operator and the types that it has, or that a rewrite would give it."""
