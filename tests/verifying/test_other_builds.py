"""CMSIS-NN, and older releases of LiteRT."""

from collections import Counter

import numpy as np
import pytest

import tflite_types as tt
from probes import table, wheels
from tests import judges
from tests.random_graphs.trials import Trial
from tests.rewriting import release_sweep
from tests.rewriting.helpers import rewritten
from tests.rewriting.test_sweeps import share
from tests.support import CLASSIFIER, OWN_MODELS, SAMPLES, SHARED, cli, model_id
from tests.verifying.support import case, findings, kept_db

CMSIS_NN = sorted(SHARED.glob("cases/cmsis-nn/*.tflite"))


def samples():
    return [[x[None]] for x in np.load(SAMPLES)[:16].reshape(16, 16, 16, 3)]


@pytest.mark.parametrize("path", CMSIS_NN, ids=model_id)
def test_forms_that_cmsis_nn_gets_wrong_are_found_and_mended(path):
    assert findings(path, "tflm")["cmsis-nn"].severity == "warning"
    mended, _ = rewritten(path, tt.Fix(), target="tflm")
    assert "cmsis-nn" not in findings(mended, "tflm")
    inputs = judges.random_inputs(path)
    assert judges.sqnr(judges.run(path, inputs, "micro"), judges.run(mended, inputs, "micro")) > 25


def test_16x8_for_micro_has_per_tensor_dense_weights():
    written, _ = rewritten(CLASSIFIER, tt.Activations("int16", SAMPLES), target="tflm")
    graph = judges.read(written).subgraphs[0]
    dense = graph.operators[judges.operator_names(written).index("FULLY_CONNECTED")]
    assert len(graph.tensors[dense.inputs[1]].quantization.scale) == 1
    assert "cmsis-nn" not in findings(written, "tflm")


@pytest.mark.parametrize("release", wheels.TESTED)
@pytest.mark.parametrize("type_", ["int8", "int16"])
def test_calibration_for_an_older_release(type_, release, tmp_path):
    flags = "--activations", type_, "--calibration", SAMPLES, "--runtime", release
    cli("rewrite", CLASSIFIER, *flags, "-o", tmp_path / "old.tflite")
    for kernels in ("builtin", "xnnpack"):
        assert kept_db(CLASSIFIER, tmp_path / "old.tflite", samples(), f"{kernels} {release}") > 28


def test_a_form_that_is_younger_than_its_version():
    written, _ = rewritten(CLASSIFIER, tt.Weights("int4"))
    assert findings(written, runtime="2.14")["runtime-version"].severity == "error"
    with tt.load(written) as model:
        mended = tt.to_bytes(tt.rewrite(model, tt.Fix(), runtime="2.14")[0])
    assert kept_db(written, mended, samples(), "builtin 2.14.0") > 20


def test_buffers_by_offset():
    model = case("built/buffers_by_offset")
    assert "offset" in findings(model, runtime="2.13")["runtime-version"].message
    assert findings(rewritten(model)[0], runtime="2.13").keys() <= {"on-host"}


def test_the_remedy_with_the_least_loss_comes_first():
    model = case("built/per_axis_hybrid_v12")
    (finding,) = [f for f in findings(model, runtime="2.14").values() if f.severity == "error"]
    assert finding.remedy == "--weights int8 --per-tensor"
    assert (
        kept_db(model, rewritten(model, *finding.remedy.passes)[0], [None], "builtin 2.14.0") > 25
    )


def test_the_history_covers_every_release():
    assert table.load("releases")["releases"][:-1] == list(wheels.RELEASES)


@pytest.mark.parametrize("path", OWN_MODELS, ids=model_id)
def test_a_sample_of_the_sweep_on_older_releases(path):
    cases = release_sweep.cases(path)
    chosen = share(path, cases, 3) if cases else []
    trials = [release_sweep.Trial(each, Counter()) for each in chosen]
    assert [fault for trial in trials for fault in trial.faults(wheels.TESTED)] == []


@pytest.mark.parametrize("seed", range(20, 44))
def test_random_graphs_on_older_releases(seed):
    assert Trial(seed, runtime=wheels.TESTED[seed % len(wheels.TESTED)]).faults() == []
