"""Which operators and weights a change applies to."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence

from tflite_types.errors import UsageError, suggest
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.uninterpreted import uninterpreted
from tflite_types.rewriting.journal import Journal
from tflite_types.rewriting.sealed import note_sealed

Patterns = str | Sequence[str] | None
"""Regular expressions, of which any one may match."""


class Selection:
    """No selection admits an operator that has a field which we do not interpret."""

    def admits(self, op: Operator, weights: Iterable[Tensor] | None = None) -> bool:
        """`weights` are the tensors that the question is about, if it is about one weight."""
        return self._selects(op, weights) and not uninterpreted(op)

    def _selects(self, op: Operator, weights: Iterable[Tensor] | None) -> bool:
        raise NotImplementedError

    def note_excluded(self, journal: Journal, op: Operator, name: str) -> None:
        """Report something of this operator that it left out, if the user asked for that."""

    def warn_if_idle(self, model: Model, journal: Journal) -> None:
        """Warn of any part of it that selects nothing."""


class Only(Selection):
    """Some operators, and some weights whichever operator reads them."""

    def __init__(self, operators: Collection[Operator], weights: Collection[Tensor]) -> None:
        self._operators, self._weights = operators, weights

    def _selects(self, op: Operator, weights: Iterable[Tensor] | None) -> bool:
        return op in self._operators or any(tensor in self._weights for tensor in weights or ())


class AllBut(Selection):
    """Every operator, including those yet to be made, but these."""

    def __init__(self, operators: Collection[Operator]) -> None:
        self._operators = operators

    def _selects(self, op: Operator, weights: Iterable[Tensor] | None) -> bool:
        return op not in self._operators


class Matching(Selection):
    """A pass's `only` and `skip`: searched for in an operator's name and in its tensors' names."""

    def __init__(self, only: Patterns, skip: Patterns) -> None:
        self._given = [*_listed(only), *_listed(skip)]
        self._only, self._skip = _compiled(_listed(only)), _compiled(_listed(skip))

    def _selects(self, op: Operator, weights: Iterable[Tensor] | None) -> bool:
        if not (self._only or self._skip):
            return True
        if weights is None:
            weights = op.outputs + [tensor for tensor in op.inputs if tensor and tensor.constant]
        tensors = list(weights)
        only, skip = (
            any(self._finds(pattern, op, tensors) for pattern in side)
            for side in (self._only, self._skip)
        )
        return (only or not self._only) and not skip

    def _finds(self, pattern: re.Pattern[str], op: Operator, tensors: Iterable[Tensor]) -> bool:
        return any(map(pattern.search, [op.name, *(tensor.name for tensor in tensors)]))

    def _names(self, model: Model) -> Iterable[str]:
        """All that a pattern could find."""
        return [*{op.name for op in model.operators()}, *(t.name for t in model.tensors())]

    def note_excluded(self, journal: Journal, op: Operator, name: str) -> None:
        if not note_sealed(journal, op, partial=self._selects(op, None)):
            journal.skip("not-selected", "not selected", name, partial=False)

    def warn_if_idle(self, model: Model, journal: Journal) -> None:
        if not self._given:
            return
        operators, names = {op.name for op in model.operators()}, self._names(model)
        for text in self._given:
            if not text:
                journal.warn("An empty pattern has no effect.")
            elif not any(map(re.compile(text).search, names)):
                journal.warn(f"{text!r} matches no tensor or operator.{suggest(text, operators)}")


def _listed(patterns: Patterns) -> Sequence[str]:
    if not patterns:
        return []
    listed = [patterns] if isinstance(patterns, str) else patterns
    if not (isinstance(listed, list | tuple) and all(isinstance(text, str) for text in listed)):
        raise UsageError(f"only and skip take regular expressions as text, not {patterns!r}")
    return listed


def _compiled(texts: Sequence[str]) -> list[re.Pattern[str]]:
    try:
        return [re.compile(text) for text in texts if text]
    except (re.error, OverflowError, RecursionError) as error:
        culprit = getattr(error, "pattern", None) or " or ".join(texts)
        raise UsageError(f"{culprit!r} is not a regular expression: {error}") from error


EVERYTHING = Matching(None, None)
