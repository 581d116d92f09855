"""Holding a rewrite to `check`: it may not start from nonsense, nor make anything worse."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from tflite_types.advice import FIX, FIXED_SHAPE, Step
from tflite_types.checking.examining import examine
from tflite_types.checking.findings import CORRUPT, Finding, Findings, Group
from tflite_types.errors import RewriteError
from tflite_types.graph.model import COMPRESSION_ENTRY, Model
from tflite_types.graph.operator import Operator
from tflite_types.ops.forms import Form
from tflite_types.targets.target import Target


class Validator:
    def __init__(
        self, original: Model, copy: Model, target: Target, custom_ops: Iterable[str] = ()
    ) -> None:
        self._custom_ops, self._fixed = custom_ops, False
        self.before = self.latest = examine(original, target, custom_ops)
        self._copy, at_fault = copy, _at_fault(self.before)
        twins = zip(original.operators(), copy.operators(), strict=True) if at_fault else ()
        self._at_fault = {(twin, Form.of(twin)) for op, twin in twins if op in at_fault}
        self._refusal: RewriteError | None = None

    def require_editable(self) -> None:
        if self.before.model.entry(COMPRESSION_ENTRY) is not None:
            raise RewriteError(
                f"its weights are compressed ({COMPRESSION_ENTRY}), which ties them to their "
                "indices. Rewrite the uncompressed model, then compress that."
            )
        for group in self.before.inconsistencies:
            first = next(f for f in self.before.located() if f.message == group.message)
            raise RewriteError(
                f"it is inconsistent, so its types cannot be changed safely ({_cited(first)}). "
                "Export it again."
            )

    def examine(self) -> set[Operator]:
        """Check the copy again, and return the operators that are at fault anew or in new types."""
        self.latest = examine(self._copy, self.before.target, self._custom_ops)
        known, self._at_fault = self._at_fault, {(op, Form.of(op)) for op in _at_fault(self.latest)}
        return {op for op, _ in self._at_fault - known}

    def blame(self, step: Step) -> None:
        """Note a new error under the pass that brought it. A later pass may still mend it."""
        self._fixed |= step.name == FIX.passes[0].name
        code = _new_error(self.before, self.latest)
        if code is None:
            self._refusal = None
            return
        first = next(f for f in self.latest.located() if f.code == code and f.severity == "error")
        self._refusal = self._refusal or RewriteError(
            f"{step}: the result would not run correctly on {self.latest.target.title} "
            f"({_cited(first)}). Nothing was written.{self._advice(first)}"
        )
        if code in CORRUPT:
            raise self._refusal

    def _advice(self, finding: Finding) -> str:
        if any(group.remedy == FIXED_SHAPE for group in self.latest.errors):
            return f" Choose a size with {FIXED_SHAPE.spelled}."
        return f" Add {FIX.spelled}." if finding.remedy and not self._fixed else ""

    def require_no_worse(self) -> None:
        if self._refusal:
            raise self._refusal
        late = [f for f in self.latest.errors if f.code == "runtime-version"]
        if late:
            first = next(f for f in self.latest.located() if f.message == late[0].message)
            advice = f" Add {FIX.spelled}." if first.remedy and not self._fixed else ""
            raise RewriteError(
                f"the result would not run on {self.latest.target.title} ({_cited(first)}).{advice}"
            )


def _at_fault(found: Findings) -> set[Operator]:
    groups = found.errors + losing_state(found)
    return {place for group in groups for place in group.places if isinstance(place, Operator)}


def losing_state(found: Findings) -> list[Group]:
    """The LSTMs that may be meant for a stream, and can be made to carry their state."""
    return [group for group in found.groups if group.code == "lost-state" and group.remedy]


def _cited(finding: Finding) -> str:
    return f"{finding.code}, {finding.location}: {finding.message}"


def _census(found: Findings) -> Counter[tuple[str, str]]:
    """Errors by code and, where they are an operator's, its name."""
    return Counter(
        (group.code, place.name if isinstance(place, Operator) else "")
        for group in found.errors
        for place in group.places
    )


def _by_operator(census: Counter[tuple[str, str]]) -> Counter[str]:
    return Counter(name for _, name in census.elements() if name)


def _new_error(before: Findings, after: Findings) -> str | None:
    # An operator that had no kernel may come to have none for another reason.
    old, new = _census(before), _census(after)
    more_broken = _by_operator(new) - _by_operator(old)
    worse = (code for code, name in new - old if not name or name in more_broken or code in CORRUPT)
    return next(worse, None)
