"""The rewrites that are worth trying on a target."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tflite_types.advice import quoted
from tflite_types.targets.target import Target
from tflite_types.text import some

LEAST_ELEMENTS = 64
"""A smaller weight has too few bytes to be worth a choice."""

_BLOCK_SIZE = 32


class Recipe(NamedTuple):
    """The fields up to `min_sqnr` are options of `rewrite`. The default changes no type."""

    activations: str | None = None
    weights: str | None = None
    weight_only: bool = False
    block_size: int | None = None
    per_tensor: bool = False
    min_sqnr: float | None = None
    changes_io: bool = False
    """Whether inputs and outputs become integers too, where one scale can hold them."""
    in_float: tuple[str, ...] = ()
    """The kinds of operator that stay float."""
    wider: str | None = None
    kept: tuple[str, ...] = ()
    """The names of the weights that get the `wider` type."""

    @property
    def options(self) -> dict[str, Any]:
        """As `Options` takes them."""
        given = {name: value for name, value in zip(self._fields[:6], self, strict=False) if value}
        if self.weights and not (self.activations and self.weights == "int8"):
            given["min_elements"] = LEAST_ELEMENTS
        given |= {"skip": _exactly(self.in_float)} if self.in_float else {}
        return given | ({"overrides": {_exactly(self.kept): self.wider}} if self.kept else {})

    def flags(self, more: Mapping[str, Any]) -> str:
        """For `rewrite`, with some `more` options."""
        words = []
        for name, value in (self.options | dict(more)).items():
            if name == "overrides":
                name, value = "weights", f"{_exactly(self.kept)}={self.wider}"
            if value:
                words.append(f"--{name.replace('_', '-')}")
                words += [] if value is True else [quoted(str(value))]
        return " ".join(words)

    def __str__(self) -> str:
        parts = [f"{self.activations} activations"] * bool(self.activations)
        if self.weights and not (self.activations and self.weights == "int8"):
            blocks = f" in blocks of {self.block_size}" * bool(self.block_size)
            parts.append(f"{self.weights} weights{blocks}")
        notes = {
            f"{len(self.kept):,} in {self.wider}": self.kept,
            "weight-only": self.weight_only,
            "per-tensor": self.per_tensor,
            f"{some(self.in_float, 2)} in float": self.in_float,
            "some layers wider": self.min_sqnr,
            "integer inputs and outputs": self.changes_io,
        }
        return ", ".join(parts + [note for note, holds in notes.items() if holds])


def _exactly(names: Sequence[str]) -> str:
    return f"^({'|'.join(map(re.escape, names))})$"


class Weight(NamedTuple):
    name: str
    saving: int
    """What narrowing it saves, in units of size or of time."""
    harm: float


class Line(NamedTuple):
    """The recipes between two, which differ in how many of the weights have the narrower type."""

    narrowest: Recipe
    wider: str | None = None

    @property
    def widest(self) -> Recipe:
        if self.wider is None:
            return self.narrowest
        if self.wider.startswith("float"):
            return Recipe(weights=None if self.wider == "float32" else self.wider)
        return self.narrowest._replace(weights=self.wider, block_size=None)

    def at(self, share: float, mildest_first: Sequence[Weight]) -> Recipe:
        """At most this share of all savings is given up, to keep some weights wider."""
        needed = (1 - share) * sum(weight.saving for weight in mildest_first)
        narrow = _least_harmful(mildest_first, needed)
        if not narrow:
            return self.widest
        kept = tuple(weight.name for weight in reversed(mildest_first) if weight not in narrow)
        return self.narrowest._replace(wider=self.wider if kept else None, kept=kept)


def _least_harmful(mildest_first: Sequence[Weight], needed: float) -> set[Weight]:
    """Weights that save so much. A mild but large one may do more harm than a few small ones."""
    taken, ways = list[Weight](), [list(mildest_first)]
    for weight in mildest_first:
        if sum(each.saving for each in taken) + weight.saving < needed:
            taken.append(weight)
            continue
        way = [*taken, weight]
        for other in reversed(taken):
            if sum(each.saving for each in way) - other.saving >= needed:
                way.remove(other)
        ways.append(way)
    return set(min(ways, key=lambda way: sum(weight.harm for weight in way)))


def halfway(low: float, high: float, mildest_first: Sequence[Weight]) -> float:
    """Between two shares, as much by the number of weights that stay wider as by their savings."""
    totals = np.cumsum([0, *(weight.saving for weight in reversed(mildest_first))])
    shares = totals / max(totals[-1], 1)
    places = shares + np.linspace(0, 1, len(shares))
    return float(np.interp(np.interp([low, high], shares, places).mean(), places, shares))


def weight_lines(*, for_speed: bool) -> Iterator[Line]:
    """With float activations.

    Decoded weights are the more accurate, but no faster than float, and often far slower. They come
    second, so that they have to be clearly smaller to be chosen.
    """
    forms = (False,) if for_speed else (False, True)
    for weight_only in forms:
        for block_size in (None, _BLOCK_SIZE):
            yield Line(Recipe(None, "int4", weight_only, block_size), "int8")
    for weight_only in forms:
        for wider in ("float32",) if for_speed else ("float32", "float16"):
            yield Line(Recipe(None, "int8", weight_only), wider)
    yield Line(Recipe(weights="float16"), "float32")


def integer_lines(target: Target, io: bool) -> Iterator[Line]:
    """With `io`, inputs and outputs become integers too.

    Where the weights can be decoded, int16 activations are slower than float and no smaller.
    """
    for activations in ("int8", "int16") if target.builds else ("int8",):
        recipe = Recipe(activations, "int4", changes_io=io)
        yield Line(recipe, "int8")
        if activations == "int8":
            yield Line(recipe._replace(per_tensor=True), "int8")
