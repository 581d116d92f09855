"""The page of `optimize --html`. Its plots are drawn here, so it needs no script of its own."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tflite_types.optimizing.explaining import columns, legend
from tflite_types.optimizing.goal import Candidate
from tflite_types.optimizing.optimize import Optimization
from tflite_types.pages import page
from tflite_types.text import size

_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 450, 22, 230
"""The frame of a plot, in the units of its view box."""

_Mark = tuple[float, str]
"""A place on an axis, and its label."""


class _Plot(NamedTuple):
    title: str
    points: list[tuple[float, float, bool]]
    """For each candidate, its place and whether it was chosen."""
    columns: list[_Mark]
    rows: list[_Mark]
    limit: float | None
    """The place of the budget, if it is in view."""


def write_optimization(path: page.Destination, found: Optimization) -> None:
    page.refuse_input(path, [found._name])
    page.write(
        path,
        "optimization",
        None,
        model_name=os.path.basename(found._name),
        found=found,
        chosen=next((each for each in found.candidates if each.chosen), None),
        columns=columns(found.candidates),
        legend=legend(found.candidates, found.target),
        plots=list(_plots(found)),
        frame=(_LEFT, _RIGHT, _TOP, _BOTTOM),
    )


def _plots(found: Optimization) -> Iterator[_Plot]:
    axes: list[tuple[str, str, Callable[[float], str], int | None]] = [
        ("Size", "size", size, found._goal.max_size),
        ("Time", "milliseconds", "{:.2g} ms".format, None),
        ("Estimated instructions", "instructions", lambda count: f"{count / 1e6:.3g}M", None),
        ("Arena", "arena", size, found._goal.max_arena),
    ]
    for title, name, spelled, limit in axes:
        values = [getattr(each, name) for each in found.candidates]
        if values and all(values):
            yield _plot(title, found.candidates, values, spelled, limit)


def _plot(
    title: str,
    candidates: Sequence[Candidate],
    values: list[float],
    spelled: Callable[[float], str],
    limit: int | None,
) -> _Plot:
    """Across, the scale is logarithmic."""
    shown = [*values, *filter(None, [limit])]
    low, high = min(shown) / 1.08, max(shown) * 1.08
    most = max(each.drop or 0 for each in candidates)
    step = next(n for n in (0.1, 0.25, 0.5, 1, 1.5, 2, 3, 5, 10, 15, 25) if 4 * n >= most)

    def x(value: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * math.log(value / low, high / low), 1)

    def y(drop: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * drop / (4 * step), 1)

    pairs = zip(values, candidates, strict=True)
    marks = (low * (high / low) ** share for share in (0.1, 0.37, 0.63, 0.9))
    return _Plot(
        title,
        [(x(value), y(each.drop or 0), each.chosen) for value, each in pairs],
        [(x(value), spelled(value)) for value in marks],
        [(y(n * step), f"{n * step:.3g}") for n in range(5)],
        x(limit) if limit else None,
    )
