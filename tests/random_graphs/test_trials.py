"""A sample of the trials, with the seeds that once found a fault."""

import pytest

from tests.random_graphs.trials import Trial


@pytest.mark.parametrize("seed", [*range(120), 1070, 1078, 1647])
def test_verdicts_and_rewrites_are_right(seed):
    assert Trial(seed).faults() == []


@pytest.mark.parametrize("seed", range(60))
def test_extreme_ranges_and_long_sums(seed):
    assert Trial(seed, extreme=True).faults() == []


@pytest.mark.parametrize("seed", [*range(60), 1389])
def test_loops_and_files_without_stored_shapes(seed):
    assert Trial(seed, unranked=True).faults() == []
