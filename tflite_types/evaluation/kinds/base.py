"""What the kinds of output have in common."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tflite_types.format.table import Array
from tflite_types.runtime.entries import Sample


@dataclass(frozen=True)
class Quality:
    """How much one output has kept, in the terms of what it is for."""

    output: str
    measure: str
    value: float
    limit: float
    """The value at which the output counts as ruined."""
    margin_db: float
    """By how much its error could grow until then. Below 0, it is ruined."""
    _words: tuple[str, str] = field(repr=False)
    """A clause that gives the value, and the limit as text."""
    engine: str | None = None

    def __str__(self) -> str:
        return self._words[0]

    @property
    def needed(self) -> str:
        return self._words[1]


def margin_db(loss: float, most: float) -> float:
    """For a loss that grows with the power of the error."""
    if not math.isfinite(loss):
        return -math.inf
    return 10 * math.log10(most / loss) if loss > 0 else math.inf


class Kind:
    """Measures some outputs of one entry point, a sample at a time."""

    def __init__(self, name: str, entry: int, positions: Sequence[int]) -> None:
        """`positions` are the outputs that it speaks for, which SQNR then does not judge."""
        self.name, self.entry, self.positions = name, entry, positions

    def add(self, number: int, sample: Sample, a: Sequence[Array], b: Sequence[Array]) -> None:
        if sample.entry == self.entry:
            with np.errstate(all="ignore"):
                ours = [a[i] for i in self.positions]
                self.see(ours, [_shaped_like(a[i], b[i]) for i in self.positions])

    def see(self, a: Sequence[Array], b: Sequence[Array]) -> None:
        """Take the outputs at `positions`, of the original and of the other model."""
        raise NotImplementedError

    def quality(self, optimism: float) -> Quality:
        """`optimism` is the factor by which real inputs are expected to have more error."""
        raise NotImplementedError


def _shaped_like(original: Array, other: Array) -> Array:
    """A result of another size has nothing right."""
    fits = other.size == original.size
    return other.reshape(original.shape) if fits else np.full(original.shape, np.nan)
