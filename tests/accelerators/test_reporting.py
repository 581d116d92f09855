"""What `check` and `rewrite` say of fallbacks and of the arena."""

import numpy as np
import pytest

import tflite_types as tt
from tests import judges
from tests.accelerators import agreement
from tests.builder import Builder, normal, options
from tests.rewriting.helpers import rewritten
from tests.support import CLASSIFIER, SAMPLES, cli, cli_json, public_model, shared


def layers(count=3, between="RELU"):
    b = Builder()
    x = b.input((1, 64))
    for i in range(count):
        x = b.op(between, [b.dense(x, normal(64, 64, seed=i))], (1, 64))
    return b.finish(x)


@pytest.fixture
def signs(tmp_path):
    path = tmp_path / "signs.tflite"
    path.write_bytes(tt.to_bytes(tt.rewrite(tt.load(layers(between="SIGN")))[0]))
    return path


def test_check_lists_what_stays_on_the_host(signs):
    result = cli_json("check", signs)
    reason = "XNNPACK has no such operator"
    group = {"operator": "SIGN", "count": 3, "nodes": [1, 3, 5], "subgraphs": [0, 0, 0]}
    assert result["placement"] == {
        "accelerated": 3,
        "on_host": [group | {"reason": reason}],
        "partitions": 3,
        "accelerator": "XNNPACK",
    }
    assert [(f["code"], f["severity"]) for f in result["findings"]] == [("on-host", "warning")]
    assert "XNNPACK takes 3 of 6 operators, in 3 partitions." in cli("check", signs).stdout


def test_a_fallback_is_an_error_on_request(signs):
    result = cli_json("check", signs, "--require", "accelerated", "--require", "float", status=1)
    assert [(f["code"], f["severity"]) for f in result["findings"]] == [("on-host", "error")]
    assert tt.check(tt.load(layers()), require=["accelerated", "float"])
    assert not tt.check(tt.load(layers()), require=["accelerated", "integer"])


def test_micro_has_no_accelerator():
    assert tt.check(tt.load(CLASSIFIER), target="tflm").placement is None
    with pytest.raises(tt.UsageError, match="TFLite Micro has none"):
        tt.check(tt.load(CLASSIFIER), target="tflm", require="accelerated")


def test_the_arena_is_held_to_a_limit():
    model = tt.load(CLASSIFIER)
    needed = tt.check(model, target="tflm", max_arena="1G").arena.needed
    assert tt.check(model, target="tflm", max_arena=needed)
    (finding,) = tt.check(model, target="tflm", max_arena=needed - 1).findings[:1]
    assert (finding.code, finding.severity) == ("arena", "error")
    assert f"{needed:,} bytes, 1 B over" in finding.message
    cli("check", CLASSIFIER, "--target", "tflm", "--max-arena", needed)
    said = cli("check", CLASSIFIER, "--target", "tflm", "--max-arena", "1K", status=1).stdout
    assert "Remedy: rewrite --activations int8" in said


@pytest.mark.parametrize(
    ("text", "count"), [("100", 100), ("1k", 1024), ("2 KB", 2048), ("1.5KiB", 1536), ("9B", 9)]
)
def test_sizes_as_people_write_them(text, count):
    found = tt.check(tt.load(CLASSIFIER), target="tflm", max_arena=text).findings
    assert f"the limit of {count:,} " in found[0].message


@pytest.mark.parametrize("limit", ["", "K", "-1", "0", "1e3", "64 kilo", "9" * 400, 0, 1.5, True])
def test_a_size_that_is_none(limit):
    with pytest.raises(tt.UsageError, match="takes a size such as"):
        tt.check(tt.load(CLASSIFIER), target="tflm", max_arena=limit)


def test_a_limit_needs_a_target_with_an_arena():
    assert "--target tflm" in cli("check", CLASSIFIER, "--max-arena", "1M", status=2).stderr


def test_an_unknown_arena_does_not_pass():
    b = Builder()
    model = tt.load(b.finish(b.op("Mystery", [b.input((4,))], (4,))))
    result = tt.check(model, target="tflm", custom_ops=["Mystery"], max_arena="1G")
    assert not result and result.findings[0].code == "arena"


def test_weights_that_are_decoded_into_ram_get_a_warning():
    _, report = rewritten(public_model("mlperf-tiny/ad01_fp32"), tt.Weights("int8"), target="tflm")
    assert report.arena_before.total < 7_000 and report.arena_after.total > 600_000
    assert any("arena grows" in text and "decodes weights" in text for text in report.warnings)


def test_a_smaller_arena_is_only_reported():
    step = tt.Activations("int8", np.load(SAMPLES)[:4])
    _, report = rewritten(CLASSIFIER, step, target="tflm")
    assert report.arena_after.activations < report.arena_before.activations / 2
    assert not any("arena" in text for text in report.warnings)
    assert rewritten(CLASSIFIER)[1].arena_after is None


def test_a_rewrite_that_adds_partitions_says_so():
    written, report = rewritten(layers(), tt.Weights("int8", block_size=32))
    assert agreement.observe(written, "litert").partitions == report.placement.partitions == 3
    (warning,) = report.warnings
    assert "3 partitions instead of 1" in warning and "100% of the arithmetic" in warning
    assert rewritten(layers(), tt.Weights("int8"))[1].warnings == []
    assert rewritten(layers(between="SIGN"), tt.Weights("int8"))[1].warnings == []


def test_fix_leaves_xnnpack_alone():
    b = Builder()
    x = b.input((4,))
    model = b.finish(b.op("ADD_N", [x, x, x], (4,), table=options("AddN")))
    assert judges.operator_names(rewritten(model, tt.Fix())[0]) == ["ADD_N"]


def test_a_branch_may_get_an_argument_that_no_input_changes():
    from tests.random_graphs.generator import generate

    graph = generate(212)
    data = [[np.asarray(values)[None] for values in graph.inputs(n)] for n in range(2)]
    assert rewritten(graph.model, tt.Activations("int8", data))[1].sqnr_db > 10


def host_remedies(model, target):
    found = tt.check(model, target=target).findings
    return {f.message.split()[0]: f.remedy for f in found if f.code == "on-host"}


@pytest.mark.parametrize("target", ["gpu", "ethos-u55"])
def test_calibration_is_not_advised_for_an_operator_that_it_cannot_quantize(target):
    model = tt.load(shared("cases/built/state_between_runs.tflite"))
    assert host_remedies(model, target) == {"UNIDIRECTIONAL_SEQUENCE_RNN": None}


def test_calibration_is_advised_for_float_layers_and_not_for_conversions():
    assert "--calibration" in host_remedies(tt.load(layers()), "ethos-u55")["FULLY_CONNECTED"]
    samples = np.random.default_rng(0).normal(size=(8, *tt.load(layers()).inputs[0].shape))
    step = tt.Activations("int8", samples.astype("f4"), keep_io=True)
    quantized, _ = tt.rewrite(tt.load(layers()), step)
    assert host_remedies(quantized, "ethos-u55") == {"QUANTIZE": None, "DEQUANTIZE": None}
