"""The estimates that the search rests on, and its choice of weights."""

from itertools import combinations

import numpy as np
import pytest

import tflite_types as tt
from tests.support import public_model
from tflite_types.evaluation.drop import _wilson
from tflite_types.evaluation.kinds.classes import _softmax, _swaps
from tflite_types.optimizing.recipes import Line, Recipe, Weight
from tflite_types.targets import target_named
from tflite_types.targets.instructions import instructions


@pytest.mark.parametrize("seed", range(30))
def test_the_narrow_weights_save_enough_and_do_at_most_twice_the_least_harm(seed):
    rng = np.random.default_rng(seed)
    weights = [Weight(str(n), int(2 ** rng.uniform(6, 16)), rng.lognormal(0, 2)) for n in range(7)]
    weights.sort(key=lambda weight: weight.harm / weight.saving)
    share = rng.uniform(0.05, 0.95)
    needed = (1 - share) * sum(weight.saving for weight in weights)
    kept = Line(Recipe(weights="int4"), "int8").at(share, weights).kept
    narrow = [weight for weight in weights if weight.name not in kept]
    every = (some for count in range(8) for some in combinations(weights, count))
    least = min(sum(w.harm for w in x) for x in every if sum(w.saving for w in x) >= needed)
    assert sum(weight.saving for weight in narrow) >= needed
    assert sum(weight.harm for weight in narrow) <= 2 * least


@pytest.mark.parametrize("classes", [2, 10, 200])
@pytest.mark.parametrize("noise", [0.02, 0.2])
def test_the_estimate_of_changed_answers_is_near_their_count(classes, noise):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(20_000, classes)) * 5
    moved = logits + rng.normal(size=logits.shape) * noise
    counted = np.mean(logits.argmax(1) != moved.argmax(1))
    assert _swaps(_softmax(logits), _softmax(moved)).mean() == pytest.approx(counted, rel=0.2)


@pytest.mark.parametrize("share", [0.01, 0.1, 0.3])
def test_the_interval_holds_the_truth(share):
    counts = np.random.default_rng(0).binomial(50, share, 2000)
    holding = [low <= share <= high for low, high in (_wilson(n / 50, 50) for n in counts)]
    assert 0.9 < np.mean(holding) < 0.999


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("mlperf-tiny/ad01_int8", (583_400, 150_437)),
        ("mlperf-tiny/kws_ref_model", (7_702_040, 1_818_031)),
        ("micro/person_detect", (22_930_000, 6_509_718)),
    ],
)
def test_instructions_are_near_those_that_the_boards_counted(name, counts):
    with tt.load(public_model(name)) as model:
        estimates = [instructions(model, target_named(x)) for x in ("cortex-m4", "cortex-m55")]
    assert estimates == pytest.approx(counts, rel=0.2)
