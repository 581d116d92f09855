"""Finding few layers to keep wider, so that the outputs reach a budget."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Mapping
from typing import NamedTuple

from tflite_types import progress
from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator

_T = TensorType
Types = dict[Operator, TensorType]
"""The activation type of each operator that is quantized; the others stay float."""


class Choice(NamedTuple):
    types: Types
    sqnr_db: float


def search(
    base: Types,
    wider: Mapping[Operator, bool],
    score: Callable[[Types], float],
    estimate: Callable[[Types], float],
    budget: float,
) -> Choice:
    """The choice that meets the budget with the fewest changes found, or else the all-float one.

    `wider` says which operators can compute in int16. `score` gives the SQNR of a choice, and
    `estimate` a quicker one that is good enough for ranking.
    """
    if (plain := score(base)) >= budget:
        return Choice(base, plain)
    if (best := score({})) < budget:
        return Choice({}, best)

    # A layer's effect is the error that it causes as the only quantized one.
    alone = {}
    for done, op in enumerate(base, 1):
        alone[op] = estimate({op: base[op]})
        progress.report("Ranking layers", done, len(base))
    ranked = sorted(base, key=alone.__getitem__)

    def keeping(count: int) -> Types:
        floats = set(ranked[:count])
        return {op: type_ for op, type_ in base.items() if op not in floats}

    count = bisect_left(range(len(ranked)), True, 1, key=lambda n: score(keeping(n)) >= budget)
    chosen = Choice(keeping(count), score(keeping(count)))
    # Now give back, mildest first, whatever the budget can bear: the base type, or else int16.
    for step, type_ in (("Narrowing layers", None), ("Trying int16", _T.INT16)):
        for done, op in enumerate(reversed(ranked[:count]), 1):
            if op not in chosen.types and (type_ is None or wider[op]):
                changed = chosen.types | {op: type_ or base[op]}
                trial = {op: changed[op] for op in base if op in changed}
                if (sqnr_db := score(trial)) >= budget:
                    chosen = Choice(trial, sqnr_db)
            progress.report(step, done, count)
    return chosen
