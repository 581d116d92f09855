"""The budget search on many layers, with errors whose powers add up."""

import numpy as np
import pytest

from tflite_types import TensorType
from tflite_types.rewriting.calibration import budget


def test_a_few_layers_are_ranked_one_by_one():
    sqnr = [30, 10, 40, 20]
    assert budget.by_harm(range(4), lambda group: sqnr[group[0]]) == [
        range(i, i + 1) for i in (1, 3, 0, 2)
    ]


@pytest.mark.parametrize("count", [41, 500, 5000])
def test_the_trials_do_not_grow_with_the_layers(count):
    layers, trials = list(range(count)), []
    noise = np.full(count, 1e-4 / count)
    noise[culprits := np.random.default_rng(count).choice(count, 2, replace=False)] = 0.1

    def sqnr(chosen):
        trials.append(chosen)
        return -10 * np.log10(noise[list(chosen)].sum() + 1e-12)

    search = budget.Search(dict.fromkeys(layers, TensorType.INT8), {}, sqnr, 30)
    narrowed = search.run(lambda: budget.by_harm(layers, sqnr))
    assert len(trials) <= 56 and sqnr(narrowed) >= 30
    assert narrowed.keys().isdisjoint(culprits) and len(narrowed) >= 0.95 * count
