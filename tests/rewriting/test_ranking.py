"""The budget search on many layers, with errors whose powers add up."""

import numpy as np
import pytest

from tflite_types.rewriting.effort import Effort
from tflite_types.rewriting.quantization.search import Search, by_harm


def test_a_few_layers_are_ranked_one_by_one():
    sqnr = [30, 10, 40, 20]
    assert by_harm(range(4), lambda group: sqnr[group[0]], 40) == [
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

    def narrow(levels):
        return {layer for layer in layers if levels[layer] == 0}

    narrowed = narrow(Search(layers, 1, lambda x: sqnr(narrow(x)), 30, Effort()).run(sqnr))
    assert len(trials) <= 56 and sqnr(narrowed) >= 30
    assert narrowed.isdisjoint(culprits) and len(narrowed) >= 0.95 * count


@pytest.mark.parametrize("seed", range(20))
def test_the_result_meets_the_floor_and_widens_no_further_than_it_has_to(seed):
    rng = np.random.default_rng(seed)
    layers, floor = range(rng.integers(1, 60)), rng.uniform(10, 70)
    noise = 10 ** rng.uniform(-6, -1, (len(layers), 1)) * [1, 1e-2, 0]

    def score(levels):
        return -10 * np.log10(sum(noise[item] for item in levels.items()) + 1e-12)

    search = Search(layers, 2, score, floor, Effort())
    levels = search.run(lambda group: score(dict.fromkeys(group, 0)))
    if levels is None:
        assert max(score({layer: 1}) for layer in layers) < floor
    else:
        enough = next(level for level in range(3) if score(search.all_at(level)) >= floor)
        assert score(levels) >= floor and max(levels.values()) <= enough
