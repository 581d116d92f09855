"""Rewrites for devices. With firmware at hand, their results also run on the boards."""

import copy

import numpy as np
import pytest

import tflite_types as tt
from probes import boards
from tests import judges
from tests.boards import layers
from tests.boards.judge import DEVICES, outcomes
from tests.memory import graphs
from tests.rewriting.helpers import rewritten
from tests.support import CLASSIFIER, SAMPLES, SHARED, cli, cli_json, model_id, own_model, shared
from tests.targets.references import RELU, SAME, TANH
from tests.targets.single_operator import Bias, Case, State, Weights, WideState
from tests.verifying.support import findings

BROKEN = sorted(
    [*SHARED.glob("cases/cmsis-nn/*.tflite"), *SHARED.glob("cases/cortex-m/*.int?.tflite")]
)


def assert_mended(model, least_db=25):
    """Returns the names of the result's operators."""
    model = judges.content(model)
    assert tt.check(tt.load(model), target="tflm-reference")
    assert not tt.check(tt.load(model), target="tflm")
    mended, report = rewritten(model, tt.Fix(), target="tflm")
    assert not report.errors
    samples, count = layers.trial_runs(model)
    results = (judges.run(each, samples[0], "micro", invocations=count) for each in (model, mended))
    assert judges.sqnr(*results) >= least_db
    if all(map(boards.firmware, DEVICES)):
        assert set(outcomes(mended, samples, count).values()) == {"runs"}
    return judges.operator_names(mended)


@pytest.mark.parametrize("path", [p for p in BROKEN if "mlp" not in p.name], ids=model_id)
def test_the_shared_cases_are_errors_and_are_mended(path):
    assert_mended(path)


def int8(kind, *operands, **options):
    return Case(kind, *operands, type_="qi8", **options).build().model


EXACT = {
    "a strided row": int8("CONV_2D", (1, 1, 40, 4), Weights(8, 1, 9, 4), Bias(8), strideW=2),
    "one channel": int8(
        "DEPTHWISE_CONV_2D", (1, 1, 9, 1), Weights(1, 1, 3, 4), Bias(4), depthMultiplier=4
    ),
    "groups": int8("CONV_2D", (1, 4, 4, 6), Weights(9, 3, 3, 2), Bias(9)),
    "upsampling": int8(
        "TRANSPOSE_CONV", [1, 8, 8, 3], Weights(3, 4, 4, 2), (1, 4, 4, 2), strideH=2, strideW=2
    ),
    "gaps": int8("TRANSPOSE_CONV", [1, 4, 12, 3], Weights(3, 1, 2, 2), (1, 4, 4, 2), strideW=3),
    "a sequence": int8("FULLY_CONNECTED", (1, 6, 8), Weights(1, 8), Bias(1), keepNumDims=True),
    "classes": int8("SOFTMAX", (1, 2, 30)),
    "padded blocks": Case("SPACE_TO_BATCH_ND", (1, 3, 4, 2), [2, 2], [[1, 0], [0, 0]])
    .build()
    .model,
}


@pytest.mark.parametrize("name", EXACT)
def test_equivalents_give_the_same_bits_and_stay_in_their_type(name):
    assert "DEQUANTIZE" not in assert_mended(EXACT[name], np.inf)


@pytest.mark.parametrize(
    ("name", "devices"),
    [
        ("a strided row", ["cortex-m55", "cortex-m85"]),
        ("groups", ["esp32"]),
        ("upsampling", ["cortex-m4", "cortex-m7", "cortex-m33", "cortex-m55", "cortex-m85"]),
    ],
)
def test_only_the_devices_that_get_it_wrong_refuse_it(name, devices):
    every = "cortex-m4", "cortex-m7", "cortex-m33", "cortex-m55", "cortex-m85", "esp32"
    assert [d for d in every if not tt.check(tt.load(EXACT[name]), target=d)] == devices


def test_a_message_for_all_builds_names_the_one_at_fault():
    found = findings(own_model("classifier_int16"), "tflm")
    assert "on Cortex-M4 fails" in found["no-kernel"].message


def lstm(steps, type_, **options):
    weights = *[Weights(12, 6)] * 4, *[Weights(12, 12)] * 4, None, None, None
    operands = *weights, *[Bias(12)] * 4, None, None, State(2, 12), WideState(2, 12), *[None] * 4
    kind, options["fusedActivationFunction"] = "UNIDIRECTIONAL_SEQUENCE_LSTM", TANH
    return Case(kind, (2, steps, 6), *operands, type_=type_, **options).build().model


@pytest.mark.parametrize("type_", ["qi8", "qi16"])
@pytest.mark.parametrize("clip", [0.0, 0.5])
def test_an_lstm_of_one_step_comes_to_carry_its_state(type_, clip):
    names = assert_mended(lstm(1, type_, cellClip=clip), 20)
    assert names.count("ASSIGN_VARIABLE") == 2 and "DEQUANTIZE" not in names


def test_an_lstm_of_whole_sequences_stays_with_a_warning():
    assert findings(lstm(9, "qi8"), "cortex-m4")["lost-state"].severity == "warning"
    assert "state of 0" in rewritten(lstm(9, "qi8"), target="cortex-m4")[1].warnings[0]
    assert "lost-state" not in findings(lstm(1, "qi8"), "esp32")


@pytest.mark.parametrize("steps", [1, 3])
def test_a_calibrated_stream_keeps_its_state_on_both_runtimes(steps, tmp_path):
    (source := tmp_path / "lstm.tflite").write_bytes(lstm(steps, "float32"))
    data = np.random.default_rng(0).uniform(-1, 1, (16, 2, steps, 6)).astype("f4").repeat(6, axis=0)
    np.save(tmp_path / "x.npy", data)
    flags = "--activations", "int8", "--calibration", tmp_path / "x.npy", "--target", "cortex-m4"
    said = cli("rewrite", source, *flags, "--header", "-o", tmp_path / "net.cc")
    assert "resource variables" in said.stderr
    assert "#define G_NET_RESOURCE_VARIABLES 2\n" in (tmp_path / "net.h").read_text()
    written = tt.to_bytes(tt.load(tmp_path / "net.cc"))
    expected = judges.run(source, [data[0]], invocations=6)
    assert judges.sqnr(expected, judges.run(source, [data[0]])) < 15
    for engine in ("micro", "builtin", "xnnpack"):
        assert judges.sqnr(expected, judges.run(written, [data[0]], engine, invocations=6)) > 25


@pytest.mark.parametrize(("type_", "after"), [("int8", []), ("int16", ["RELU"])])
def test_calibration_leaves_no_activation_in_a_transposed_convolution(type_, after):
    operands = [1, 8, 8, 3], Weights(3, 2, 2, 2), (1, 4, 4, 2), Bias(3)
    options = {"strideH": 2, "strideW": 2, "padding": SAME, "fusedActivationFunction": RELU}
    model = Case("TRANSPOSE_CONV", *operands, **options).build().model
    data = np.random.default_rng(0).normal(size=(8, 1, 4, 4, 2)).astype("f4")
    written, _ = rewritten(model, tt.Activations(type_, data))
    assert judges.operator_names(written) == ["TRANSPOSE_CONV", *after]
    assert not judges.read(written).subgraphs[0].operators[0].builtinOptions.fusedActivationFunction
    assert judges.sqnr(judges.run(model, [data[0]]), judges.run(written, [data[0]])) > 30


def test_a_result_without_optimized_kernels_says_so():
    hybrid = shared("models/mlperf-tiny/kws_ref_model_float32.tflite")
    said = " ".join(
        cli("rewrite", hybrid, "--fix", "--target", "cortex-m4", "--dry-run").stderr.split()
    )
    assert "no optimized kernel for" in said and "--activations int8" in said


@pytest.mark.parametrize(("target", "is_slow"), [("cortex-m4", False), ("esp32", True)])
def test_16x8_is_optimized_only_on_a_cortex_m(target, is_slow):
    _, report = rewritten(CLASSIFIER, tt.Activations("int16", SAMPLES), target=target)
    assert any("no optimized kernel" in warning for warning in report.warnings) == is_slow


def test_the_arena_for_all_builds_is_the_largest():
    model = own_model("classifier_int8")
    each = {
        target: cli_json("inspect", model, "--cost", "--target", target)["arena"]["needed"]
        for target in ("tflm-reference", *DEVICES)
    }
    assert len(set(each.values())) == len(each)
    assert cli_json("inspect", model, "--cost")["arena"]["needed"] == max(each.values())
    assert "no arena" in cli("inspect", model, "--cost", "--target", "gpu", status=2).stderr
    assert "--cost" in cli("inspect", model, "--target", "esp32", status=2).stderr


@pytest.mark.parametrize("target", ["litert", "esp32"])
def test_the_header_has_the_needed_arena(target, tmp_path):
    model = own_model("classifier_int8")
    cli("rewrite", model, "--target", target, "--header", "-o", tmp_path / "net.c")
    needed = tt.cost(tt.load(model), target=target.replace("litert", "tflm")).arena.needed
    assert f"#define G_NET_ARENA_SIZE {needed}\n" in (tmp_path / "net.h").read_text()


@pytest.mark.parametrize("target", ["tflm", *DEVICES])
def test_a_plan_lowers_what_the_target_needs(target):
    model = tt.load(graphs.two_branches().finish())
    _, report = tt.rewrite(model, tt.PlanMemory(), target=target)
    assert report.arena_after.needed < 0.7 * report.arena_before.needed


def test_a_float_lstm_keeps_constant_weights():
    written, report = rewritten(
        lstm(3, "float32"), tt.Weights("int8", min_elements=0), target="tflm"
    )
    assert judges.operator_names(written) == ["UNIDIRECTIONAL_SEQUENCE_LSTM"]
    assert "LSTM" in report.skipped[0].reason
    decoded, _ = rewritten(lstm(3, "float32"), tt.Weights("int8", min_elements=0), target="esp32")
    assert_mended(decoded, 80)


def test_a_scratch_buffer_in_another_signature_is_an_error():
    tree = judges.read(int8("MEAN", (2, 3, 4), [1]))
    tree.subgraphs.append(copy.deepcopy(tree.subgraphs[0]))
    assert findings(judges.pack(tree), "tflm-reference")["arena"].location.startswith("subgraph 1")


def test_upsampling_with_a_dynamic_batch_gets_fixed_sizes():
    operands = [1, 8, 8, 3], Weights(3, 4, 4, 2), (1, 4, 4, 2)
    tree = judges.read(Case("TRANSPOSE_CONV", *operands, strideH=2, strideW=2).build().model)
    graph = tree.subgraphs[0]
    graph.tensors[graph.inputs[0]].shapeSignature = [-1, 4, 4, 2]
    data = np.random.default_rng(0).normal(size=(8, 1, 4, 4, 2)).astype("f4")
    written, _ = rewritten(judges.pack(tree), tt.Activations("int8", data), target="cortex-m4")
    assert judges.operator_names(written) == ["TRANSPOSE_CONV", "SLICE"]


def test_planning_is_no_remedy_where_it_cannot_close_the_gap():
    found = findings(own_model("classifier_int8"), "cortex-m4", max_arena="2K")
    assert found["arena"].remedy is None


def test_a_header_for_a_model_that_devices_get_wrong_comes_with_a_warning(tmp_path):
    (path := tmp_path / "row.tflite").write_bytes(EXACT["a strided row"])
    assert "--fix" in cli("rewrite", path, "--header", "-o", tmp_path / "row.cc").stderr
