"""Estimating the share of a model's answers that are lost, from few or made-up samples.

A count of lost answers is noisy, and made-up samples may give no clear answer at all. So the count
is blended with what the error of the scores predicts. The constants here were set against the
accuracy of image classifiers on photographs; docs/performance.md has the figures.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from tflite_types.evaluation.kinds.base import Kind, Quality, margin_db
from tflite_types.format.table import Array
from tflite_types.text import short

_MOST_LOST = 0.1

_RUINOUS_NATS, _RUINOUS_LOGIT_DB = 0.8, 11.0
"""Logits lose a tenth of their answers once their error is both so large and so little below
their own spread."""

_RUINOUS_SCORE_DB = 7.5
"""The same for probabilities, as an SQNR."""

_PREDICTION_WEIGHT, _MADE_UP_WEIGHT = 16.0, 0.25
"""In real answers: what the prediction counts for, and what one on a made-up sample does."""


class Form(NamedTuple):
    made_up: bool
    """Whether the samples are."""
    squashed: bool
    """Whether the scores are probabilities. The last position may then be their logits."""


class Answers(Kind):
    measure: ClassVar[str]
    noun: ClassVar[str]

    def __init__(self, name: str, entry: int, positions: Sequence[int], form: Form) -> None:
        super().__init__(name, entry, positions)
        self.squashed, self._weight = form.squashed, _MADE_UP_WEIGHT if form.made_up else 1.0
        self.answers = self._lost = self._worth = 0.0
        self._signal = self._noise = self._values = 0.0
        self._are_logits = False

    def count(self, answers: int, worth: float, lost: float) -> None:
        """Add some of the original's answers: what they are worth, and how much of that is lost."""
        self.answers += answers
        self._worth, self._lost = self._worth + worth, self._lost + lost

    def compare(self, a: Array, b: Array, *, are_logits: bool) -> None:
        """Add the scores of both models. Logits have to be centred."""
        known = np.isfinite(a)
        self._signal += float(np.sum(np.square(a, dtype=np.float64), where=known))
        self._noise += float(np.sum(np.square(a - b, dtype=np.float64), where=known))
        self._values, self._are_logits = self._values + a.size, are_logits

    def quality(self, optimism: float) -> Quality:
        counted, weight = self._lost / (self._worth or 1), self.answers * self._weight
        blend = weight * counted + _PREDICTION_WEIGHT * self._predicted(optimism)
        lost = blend / (weight + _PREDICTION_WEIGHT)
        words = (
            f"{short(self.name)} keeps about {1 - lost:.0%} of its {self.noun}",
            f"{1 - _MOST_LOST:.0%}",
        )
        margin = margin_db(lost, _MOST_LOST)
        return Quality(self.name, self.measure, 1 - lost, 1 - _MOST_LOST, margin, words)

    def _predicted(self, optimism: float) -> float:
        if not self._noise:
            return 0.0
        ruinous = self._signal / 10 ** (_RUINOUS_SCORE_DB / 10)
        if self._are_logits:
            relative = self._signal / 10 ** (_RUINOUS_LOGIT_DB / 10)
            ruinous = max(relative, self._values * _RUINOUS_NATS**2)
        share = _MOST_LOST * optimism * self._noise / ruinous if ruinous else 1.0
        return share if share < 1 else 1.0
