"""Runs that are sent ahead or digested together give what single runs do."""

import numpy as np
import pytest

import tflite_types as tt
from tests.builder import Builder, normal, options
from tests.support import CLASSIFIER
from tflite_types.rewriting.quantization.statistics import Observed
from tflite_types.runtime import child, digests
from tflite_types.runtime.session import Session
from tflite_types.samples import files

RUNS = [(0, [normal(1, 16, 16, 3, seed=seed)]) for seed in range(11)]


@pytest.fixture
def session():
    with Session() as session, tt.load(CLASSIFIER) as model:
        session.load(model, "m")
        yield session


def test_a_series_gives_each_runs_own_results(session):
    alone = [session.run(*run) for run in RUNS]
    np.testing.assert_array_equal(list(session.run_each(RUNS)), alone)
    assert list(session.run_each([])) == []


def test_a_series_that_is_broken_off_leaves_no_reply_behind(session):
    expected = session.run(*RUNS[5])
    next(session.run_each(RUNS))
    session.load(tt.load(CLASSIFIER), "m")
    np.testing.assert_array_equal(session.run(*RUNS[5]), expected)


def test_a_failure_comes_with_the_run_that_caused_it():
    b = Builder()
    inputs = [b.constant(normal(4, 2)), b.input((1,), "int32")]
    model = tt.load(b.finish(b.op("GATHER", inputs, (1, 2), table=options("Gather"))))
    with Session() as session:
        session.load(model, "m")
        results = session.run_each((0, [np.array([index])]) for index in (0, 3, 9, 1))
        assert [next(results)[0].shape for _ in range(2)] == [(1, 2)] * 2
        with pytest.raises(tt.RunError, match="m: LiteRT failed"):
            next(results)


@pytest.mark.parametrize("seed", range(20))
def test_stacks_hold_every_value_of_every_run(seed):
    rng = np.random.default_rng(seed)
    shapes = [(), (5,), (2, 0), (1, 7, 3), (1, 90, 90, 8), (1, 40, 40, 16)]
    runs = [
        [rng.standard_normal(shape, np.float32) for shape in [*shapes, (rng.integers(1, 4), 6)]]
        for _ in range(rng.integers(1, 100))
    ]
    seen = [Observed() for _ in runs[0]]
    digester = digests.Digester(digests.by_channel, [()] * len(seen), len(runs))
    for run in runs:
        lent = [array.copy() for array in run]
        digester.add(lent)
        for array in lent:
            array.fill(99)
    for position, digest in digester.finish():
        if digest:
            seen[position].see(*digest)
    for observed, column in zip(seen, zip(*runs, strict=True), strict=True):
        if not column[0].size:
            assert observed.extremes is None
            continue
        rows = np.concatenate([x.reshape(-1, x.shape[-1] if x.ndim else 1) for x in column])
        np.testing.assert_array_equal(observed.extremes, (rows.min(0), rows.max(0)))
        np.testing.assert_allclose(observed.channel_means, rows.mean(0, np.float64), atol=1e-5)
        assert observed.is_image == (column[0].ndim == 4)


def test_a_child_that_is_started_early_serves_the_first_session_only():
    with child.started_early():
        [early] = child._waiting
        with Session() as first, Session() as second:
            assert first._child is early and second._child is not early
    with child.started_early():
        [unused] = child._waiting
    assert unused._process.poll() is not None and not child._waiting


@pytest.mark.parametrize("elements", [10, 195_000, 200_000, 300_000])
def test_no_size_of_request_blocks_a_series_whose_replies_fill_the_pipe(elements):
    b = Builder()
    x = b.input((elements,))
    table = options("Concatenation")
    model = tt.load(b.finish(b.op("CONCATENATION", [x] * 3, (3 * elements,), table=table)))
    with Session() as session:
        session.load(model, "m")
        results = session.run_each((0, [np.full(elements, n, np.float32)]) for n in range(6))
        assert [(y.min(), y.max()) for [y] in results] == [(n, n) for n in range(6)]


@pytest.mark.parametrize("seed", range(10))
def test_an_array_file_gives_the_rows_that_are_asked_for(seed, tmp_path, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(files, "_BLOCK_BYTES", int(rng.integers(1, 600)))
    array = np.asarray(rng.standard_normal((30, 2, 3)), order="CF"[seed % 2])
    np.save(tmp_path / "x.npy", array)
    file = files.ArrayFile(tmp_path / "x.npy")
    in_turn = [(i, i + 3) for i in range(0, 30, 3)]
    for start, stop in [*in_turn, *np.sort(rng.integers(0, 33, (30, 2))).tolist()]:
        np.testing.assert_array_equal(file[start:stop], array[start:stop], strict=True)
    np.testing.assert_array_equal(file[...], array)
