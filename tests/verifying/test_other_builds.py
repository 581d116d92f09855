"""Other releases of LiteRT, 64-bit Arm, and older copies of TFLite Micro."""

from collections import Counter
from contextlib import nullcontext

import numpy as np
import pytest

import tflite_types as tt
from probes import months, table, wheels
from tests import judges
from tests.builder import Builder, options
from tests.random_graphs.trials import Trial
from tests.rewriting import release_sweep
from tests.rewriting.helpers import rewritten
from tests.rewriting.test_sweeps import share
from tests.support import CLASSIFIER, OWN_MODELS, SAMPLES, cli, model_id, shared
from tests.targets.single_operator import Bias, Case, Fed, Weights
from tests.verifying.support import case, findings, kept_db


def samples():
    return [[x[None]] for x in np.load(SAMPLES)[:16].reshape(16, 16, 16, 3)]


def test_16x8_for_micro_has_per_tensor_dense_weights():
    written, _ = rewritten(CLASSIFIER, tt.Activations("int16", SAMPLES), target="tflm")
    graph = judges.read(written).subgraphs[0]
    dense = graph.operators[judges.operator_names(written).index("FULLY_CONNECTED")]
    assert len(graph.tensors[dense.inputs[1]].quantization.scale) == 1
    assert tt.check(tt.load(written), target="tflm")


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
    assert Trial(seed, judge=wheels.TESTED[seed % len(wheels.TESTED)]).faults() == []


# 64-bit Arm

_WITHOUT_DOT_PRODUCT = wheels.ON_ARM[0]


def on_arm(model, inputs, release=_WITHOUT_DOT_PRODUCT):
    """The least SQNR there against x86."""
    expected = judges.run(model, inputs)
    results = (judges.run(model, inputs, f"{e} {release}") for e in ("builtin", "xnnpack"))
    return min(judges.sqnr(expected, outputs) for outputs in results)


def with_lowest_weights(layer, channel):
    """The model, with the lowest value in `channel` of its weights, and inputs that meet it."""
    tree = judges.read(layer.build().model)
    graph = tree.subgraphs[0]
    weights, result = graph.tensors[graph.operators[0].inputs[1]], graph.tensors[graph.outputs[0]]
    values = tree.buffers[weights.buffer].data.copy().reshape(weights.shape)
    values[channel] = 0 if layer.type_ == "qui8" else 128
    tree.buffers[weights.buffer].data = values.ravel()
    result.quantization.scale = np.array([2.0], np.float32)
    model = judges.pack(tree)
    return model, [np.full_like(x, -9) for x in judges.random_inputs(model)]


DENSE = (8, 64), Weights(16, 64), Bias(16)
LOWEST = [
    (Case("FULLY_CONNECTED", *DENSE, type_="qi8"), 0),
    (Case("FULLY_CONNECTED", *DENSE, type_="qui8"), 0),
    (Case("CONV_2D", (1, 5, 5, 16), Weights(8, 3, 3, 16), Bias(8), type_="qi8"), 0),
    (
        Case("DEPTHWISE_CONV_2D", (1, 5, 5, 16), Weights(1, 3, 3, 16), Bias(16), type_="qi8"),
        (..., 0),
    ),
    (Case("TRANSPOSE_CONV", [1, 3, 3, 8], Weights(8, 2, 2, 32), (1, 3, 3, 32), type_="qi8"), 0),
    (Case("BATCH_MATMUL", (2, 8, 64), Weights(64, 16), type_="qi8"), (..., 0)),
]


@pytest.mark.parametrize(("layer", "channel"), LOWEST, ids=repr)
def test_pairs_of_the_lowest_weight_overflow_on_arm_and_are_mended(layer, channel):
    model, inputs = with_lowest_weights(layer, channel)
    assert on_arm(model, inputs) < 20 and findings(model)["overflow"].severity == "error"
    mended, report = rewritten(model, tt.Fix())
    assert not report.errors and on_arm(mended, inputs) > 30
    assert judges.sqnr(judges.run(model, inputs), judges.run(mended, inputs)) > 25


def test_one_lowest_weight_in_each_channel_is_right_on_arm():
    model, inputs = with_lowest_weights(LOWEST[0][0], (slice(None), 0))
    assert tt.check(tt.load(model)) and on_arm(model, inputs) > 40


def test_computed_weights_stay_above_the_lowest_value():
    model = Case("FULLY_CONNECTED", (8, 64), Fed(Weights(16, 64)), None).build().model
    rng = np.random.default_rng(0)
    data = [np.maximum(rng.normal(size=(8, n, 64)), 0).astype("f4") for n in (8, 16)]
    written, _ = rewritten(model, tt.Activations("int8", [data], keep_io=True))
    assert on_arm(written, [values[0] for values in data]) > 30


@pytest.mark.parametrize("release", wheels.ON_ARM)
@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("fc_two_activations", "--activations int8 --calibration"),
        ("fc_uint8", "--cast uint8:int8 --keep-io --verify"),
        ("fc_weights_minus128", "--fix --verify"),
        ("fc_64_to_32", "--weights int8 --per-tensor --verify"),
        ("fc_32_to_1", "--weights int4 --block-size 32 --min-elements 0 --verify"),
    ],
)
def test_the_shared_cases_on_arm(name, flags, release, tmp_path):
    path, out = shared(f"cases/other-builds/{name}.tflite"), tmp_path / "out.tflite"
    data = path.with_suffix(".npz")
    cli("rewrite", path, *flags.split(), data, "--runtime", wheels.number(release), "-o", out)
    with np.load(data) as arrays:
        tensors = zip(judges.boundary(path)[0], arrays.values(), strict=True)
        inputs = [
            (values.reshape(-1, *t.shape)[0].astype("f4") - zero) * scale
            for t, values in tensors
            for scale, zero in [judges.parameters(t) or (1, 0)]
        ]
    assert on_arm(out, inputs, release) > 30


def test_an_epsilon_in_float16_still_guards_on_arm():
    b = Builder()
    total = b.op("ADD", [b.input((4,)), b.constant(np.float32([1e-5]))], (4,), table=options("Add"))
    model = b.finish(b.op("RSQRT", [total], (4,)))
    written, _ = rewritten(model, tt.Cast("float32", "float16", keep_io=True))
    assert on_arm(written, [np.float32([0, 1, 2, 3])], "litert-2.4.1-arm64-max") > 40


@pytest.mark.parametrize("rows", [4, 5])
def test_a_hybrid_layer_of_four_rows_crashes_an_older_release_on_arm(rows):
    model = Case("FULLY_CONNECTED", (rows, 64), *DENSE[1:], type_="hybrid").build().model
    assert tt.check(tt.load(model), runtime="2.14").ok == (rows == 5)
    with pytest.raises(judges.Crash) if rows == 4 else nullcontext():
        judges.run(model, engine="builtin 2.14.0-arm64-max")


def test_a_dense_layer_of_one_unit_gets_no_int4_that_some_releases_fail_on():
    model = Case("FULLY_CONNECTED", (1, 32), Weights(1, 32), Bias(1)).build().model
    data = np.random.default_rng(0).normal(size=(8, 1, 32)).astype("f4")
    written, _ = rewritten(model, tt.Activations("int8", data, weights="int4"))
    assert judges.schema.TensorType.INT4 not in {
        t.type for t in judges.read(written).subgraphs[0].tensors
    }


@pytest.mark.parametrize("path", OWN_MODELS, ids=model_id)
def test_a_sample_of_the_sweep_on_arm(path):
    cases = release_sweep.cases(path)
    trials = [
        release_sweep.Trial(each, Counter()) for each in (share(path, cases, 2) if cases else [])
    ]
    assert [fault for trial in trials for fault in trial.faults(wheels.ON_ARM)] == []


# Older copies of TFLite Micro


def test_a_month_before_per_axis_dense_layers():
    engine, step = f"micro {wheels.TESTED_MICRO}", tt.Activations("int8", SAMPLES)
    assert months.RELEASES["2024-09"] == wheels.TESTED_MICRO
    today, _ = rewritten(CLASSIFIER, step, target="tflm")
    with pytest.raises(judges.RuntimeFailure):
        judges.run(today, engine=engine)
    assert "2024-10" in findings(today, "tflm", runtime="2024-09")["runtime-version"].message
    assert tt.check(tt.load(today), target="tflm", runtime="2024-10")
    for source, request in ((CLASSIFIER, step), (today, tt.Fix())):
        result, _ = tt.rewrite(tt.load(source), request, target="cortex-m4", runtime="2024-09")
        assert tt.check(result, require="integer")
        assert kept_db(CLASSIFIER, tt.to_bytes(result), samples(), engine) > 28


@pytest.mark.parametrize(
    ("target", "runtime", "says"),
    [
        ("tflm", "2.14", "not a month"),
        ("ethos-u55", "litert-1.2.0", "not a month"),
        ("esp32", "2024-13", "not a month"),
        ("litert", "2024-09", "not a runtime version"),
    ],
)
def test_a_runtime_of_the_other_kind_is_refused(target, runtime, says):
    assert (
        says in cli("check", CLASSIFIER, "--target", target, "--runtime", runtime, status=2).stderr
    )


def test_a_month_before_the_oldest_wheel_is_not_vouched_for():
    assert "may lack more" in findings(CLASSIFIER, "tflm", runtime="2022-01")["unverified"].message


@pytest.mark.parametrize("seed", range(20, 40))
def test_random_graphs_on_an_older_micro(seed):
    assert Trial(seed, judge=wheels.TESTED_MICRO).faults() == []
