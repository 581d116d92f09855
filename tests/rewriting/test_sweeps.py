"""A fixed sample of the two sweeps: every model and every rewrite take part, not every pair."""

import zlib

import pytest

from tests.rewriting import calibration_sweep, output_judge, pins, sweep
from tests.support import OWN_MODELS, SHARED_MODELS, every_model, model_id, shared


def share(path, cases, count):
    """`count` of the cases, spread evenly from a start that depends on the model's name."""
    start, step = zlib.crc32(path.name.encode()), max(len(cases) // count, 1)
    return [cases[(start + i * step) % len(cases)] for i in range(min(count, len(cases)))]


def assert_no_faults(judge, cases):
    if not cases:
        pytest.skip("the model does not run here, so there is no original to compare with")
    faults = [f"{case.key}: {fault}" for case in cases for fault in judge(*case).faults]
    assert not faults, "\n".join(faults)


@every_model
def test_rewrites(path):
    cases = sweep.cases(path)
    count = len(cases) // 3 + 1 if path in OWN_MODELS else 3
    assert_no_faults(sweep.judge, share(path, cases, count))


@pytest.mark.parametrize(
    "path", list(filter(calibration_sweep.is_float, calibration_sweep.MODELS)), ids=model_id
)
def test_calibration(path):
    assert_no_faults(calibration_sweep.judge, share(path, calibration_sweep.cases(path), 1))


def test_every_rewrite_has_a_usual_sqnr():
    assert set(output_judge.USUAL_SQNR) == {*sweep.REWRITES, *calibration_sweep.MODES}


def test_every_pin_is_a_case_of_a_sweep():
    shared("models")
    pinned = pins.keys()
    models = {model for model, _, _ in pinned}
    swept = set()
    for path in OWN_MODELS + SHARED_MODELS:
        if model_id(path) in models:
            swept.update(case.key for case in sweep.cases(path) + calibration_sweep.cases(path))
    assert pinned - swept == set()


def test_every_lossy_model_has_its_cause():
    assert [model for model, table in pins.LOSSES.items() if not table.get("cause")] == []
