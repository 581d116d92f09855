"""The page of `compare --html`. comparison.js names the fields of its rows."""

from __future__ import annotations

import os
from typing import Any

from tflite_types.evaluation.meters.distance import WORST_DB, Distance, lowest_db
from tflite_types.pages import page
from tflite_types.reports.compare.compare import Comparison


def write_comparison(path: page.Destination, comparison: Comparison) -> None:
    names = comparison._names
    page.refuse_input(path, names)
    weights = [d for d in comparison.differences if d.kind == "weights"]
    others = [d for d in comparison.differences if d.kind != "weights"]
    short = [os.path.basename(name) for name in names]
    page.write(
        path,
        "comparison",
        {
            "outputs": [_row(*pair) for pair in enumerate(comparison.outputs)],
            "layers": [_row(*pair) for pair in enumerate(comparison.layers)],
            "weights": [[d.name, d.a, d.b, page.rounded(d.sqnr_db)] for d in weights],
            "others": [[d.kind, d.name, d.a, d.b] for d in others],
        },
        names=names if short[0] == short[1] else short,
        comparison=comparison,
        weight_count=len(weights),
        other_count=len(others),
        worst_output=_worst(comparison.outputs),
        worst_layer=_worst(comparison.layers),
        WORST_DB=WORST_DB,
    )


def _row(position: int, d: Distance) -> list[Any]:
    numbers = d.sqnr_db, d.max_abs_error, d.cosine, d.top1_agreement, d.equal_share
    return [position, d.name, *map(page.rounded, numbers)]


def _worst(distances: list[Distance]) -> Distance | None:
    """The one with the lowest SQNR, unless all are identical."""
    differing = [d for d in distances if d.sqnr_db is not None]
    return min(differing, key=lowest_db, default=None)
