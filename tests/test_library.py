"""Whatever the command does, Python can, in Python's words."""

import gc
import json
import pickle
import zipfile
from dataclasses import asdict

import numpy as np
import pytest

import tflite_types as tt
from tests import judges
from tests.builder import Builder, normal, options
from tests.rewriting.helpers import rewritten
from tests.support import CLASSIFIER, SAMPLES, bare_classifier, cli, cli_json, own_model
from tflite_types import schema
from tflite_types.ops.families.arithmetic import ADD
from tflite_types.ops.families.indexing import GATHER
from tflite_types.rewriting.editing import new_operator
from tflite_types.rewriting.transforms import casting


def test_verify_passes_a_good_model_and_fails_a_bad_one():
    model = tt.load(CLASSIFIER)
    half, report = tt.rewrite(model, tt.Weights("float16"))
    assert report.min_sqnr == 30
    assert tt.verify(model, half, data=SAMPLES, target="litert", min_sqnr=report.min_sqnr)
    coarse, _ = tt.rewrite(model, tt.Weights("int2", min_elements=0), verify=False)
    failed = tt.verify(model, coarse, min_sqnr=30)
    assert not failed and "needed: 30 dB" in failed.message
    assert not tt.verify(model, tt.load(own_model("lstm")))


@pytest.mark.parametrize("weights", ["float16", "int8", "int4"])
def test_verify_has_the_tolerance_of_the_command(weights, tmp_path):
    flags = "--weights", weights, "--verify", SAMPLES
    expected = cli_json("rewrite", CLASSIFIER, "-o", tmp_path / "m", *flags)["verification"]
    model = tt.load(CLASSIFIER)
    result, report = tt.rewrite(model, tt.Weights(weights), verify=SAMPLES)
    for found in (
        report.verification,
        tt.verify(model, result, SAMPLES),
        tt.verify(model, tt.load(tmp_path / "m"), SAMPLES),
    ):
        assert (found.min_sqnr, found.message) == (expected["min_sqnr"], expected["message"])


def test_a_failed_verification_raises_with_the_report():
    with pytest.raises(tt.QualityError, match="needed: 90 dB") as caught:
        tt.rewrite(tt.load(CLASSIFIER), tt.Weights("float16"), verify=True, min_sqnr=90)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert copy.report.changed and not copy.report.verification


def test_verify_takes_calibration_data_that_can_be_read_only_once():
    step = tt.Activations("int8", iter(np.load(SAMPLES)[:5]))
    assert (
        "on 1 held-back sample"
        in tt.rewrite(tt.load(CLASSIFIER), step, verify=True)[1].verification.message
    )


def test_the_command_takes_per_tensor_for_a_quantization_aware_model(tmp_path):
    b = Builder()

    def rounded(x):
        stored = b.op("QUANTIZE", [x], (1, 32), "int8", (0.05,))
        return b.op("DEQUANTIZE", [stored], (1, 32))

    model = b.finish(rounded(b.dense(rounded(b.input((1, 32))), normal(32, 32) / 4)))
    flags = "--activations", "int8", "--per-tensor"
    cli("rewrite", "-", "-o", tmp_path / "m", *flags, stdin=model)
    expected, report = rewritten(model, tt.Activations("int8", per_tensor=True))
    assert report.changed and (tmp_path / "m").read_bytes() == expected


def test_strict_raises_with_the_report():
    model = tt.load(CLASSIFIER)
    with pytest.raises(tt.IncompleteError, match="nothing would change") as caught:
        tt.rewrite(model, tt.Weights("float16"), target="tflm", strict=True)
    assert not pickle.loads(pickle.dumps(caught.value)).report.complete
    assert tt.rewrite(model, tt.Weights("float16"), strict=True)[1].complete


def test_options_give_the_order_of_the_command(tmp_path):
    path, out = own_model("classifier_int8"), tmp_path / "out.tflite"
    flags = "--fix --io float16 --weights int8 --per-tensor --activations float32"
    cli("rewrite", path, "-o", out, *flags.split())
    asked = tt.Options(fix=True, io="float16", weights="int8", per_tensor=True, activations="f32")
    written, report = rewritten(path, *asked.passes())
    assert written == out.read_bytes() and not report.warnings


def test_resolver_members_pages_and_options(tmp_path):
    model = tt.load(CLASSIFIER)
    assert (
        asdict(tt.micro_resolver(model))
        == cli_json("inspect", CLASSIFIER, "--resolver")["resolver"]
    )
    with zipfile.ZipFile(tmp_path / "two.task", "w") as bundle:
        for name in ("a.tflite", "b.tflite"):
            bundle.write(CLASSIFIER, name)
    listed = cli_json("inspect", tmp_path / "two.task")["members"]
    assert list(map(asdict, tt.members(tmp_path / "two.task"))) == listed
    assert tt.members(CLASSIFIER) == []
    tt.save_html(tt.compare(model, model, run=False), tmp_path / "page.html")
    assert "classifier.tflite" in (tmp_path / "page.html").read_text("utf-8")
    first = next(model.operators())
    assert isinstance(first, tt.Operator) and isinstance(first.options, schema.Conv2DOptions)
    details = cli_json("requirements", "--op", "conv2d", "--mode", "int16")["modes"]["int16"]
    assert (
        asdict(tt.operator_requirements("conv2d", "int16"))
        == details["operator_details"]["CONV_2D"]
    )


def test_a_remedy_is_passes_and_still_the_options_of_the_command():
    model = tt.load(own_model("classifier_float16"))
    (remedy,) = {f.remedy for f in tt.check(model, target="tflm").findings if f.severity == "error"}
    assert json.dumps(remedy) == '"--weights float32"'
    assert repr(pickle.loads(pickle.dumps(remedy))) == "Remedy(Weights('float32'))"
    assert tt.check(tt.rewrite(model, *remedy.passes, target="tflm")[0], target="tflm")
    with pytest.raises(tt.UsageError, match="calibration=DATA"):
        tt.rewrite(model, *tt.requirements(model, "int8").rewrite_options.passes)


@pytest.mark.parametrize(
    ("flags", "passes", "python", "command"),
    [
        (
            "--activations int8",
            lambda: [tt.Activations("int8")],
            "Weights('int8')",
            "--weights int8",
        ),
        ("--io int8", lambda: [tt.IO("int8")], "ranges={'image': (MIN, MAX)}", "--range 'image="),
        (
            "--weights f16 --per-tensor",
            lambda: [tt.Weights("f16", per_tensor=True)],
            "per_tensor=",
            "--per-tensor",
        ),
        ("--keep-io", lambda: tt.Options(keep_io=True).passes(), "keep_io= goes", "--keep-io goes"),
    ],
)
def test_errors_speak_of_passes_and_the_command_of_flags(flags, passes, python, command, tmp_path):
    (path := tmp_path / "bare.tflite").write_bytes(bare_classifier())
    with pytest.raises(tt.UsageError) as caught:
        rewritten(path, *passes())
    assert python in str(caught.value) and "--" not in str(caught.value)
    assert command in cli("rewrite", path, "--dry-run", *flags.split(), status=2).stderr


@pytest.mark.parametrize("field", ["quantization", "options"])
def test_an_edited_model_is_run_and_extracted_as_edited(field, tmp_path):
    path = own_model("classifier_int8")
    edited = tt.load(path)
    if field == "quantization":
        tensor = edited.inputs[0]
        tensor.quantization = tensor.quantization._replace(scale=tensor.quantization.scale * 3)
    else:
        op = list(edited.operators())[-1]
        op.options = op.options.replace(beta=0.1)
    tt.extract(edited, tmp_path / "out.tflite")
    assert (tmp_path / "out.tflite").read_bytes() == tt.to_bytes(edited)
    inputs = np.load(SAMPLES)[:1]
    expected = judges.sqnr(judges.run(path, [inputs]), judges.run(tt.to_bytes(edited), [inputs]))
    found = tt.compare(tt.load(path), edited, data=inputs).outputs[0].sqnr_db
    assert found == pytest.approx(expected, abs=0.1)


def test_each_pattern_stands_alone():
    flags = ["--weights", "f16", "--skip", "(?i)CONV2/", "--skip", "projct", "--dry-run"]
    report = cli_json("rewrite", CLASSIFIER, *flags)
    assert report["warnings"] == ["'projct' matches no tensor or operator."]
    assert "conv2/weights" not in report["changes"][0]["names"]
    assert "project/weights" in report["changes"][0]["names"]


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (f"--activations int8 --calibration {SAMPLES} --min-elements 9", "--min-elements has no"),
        ("--weights float32 --min-elements 9", "--min-elements has no"),
        ("--io int8 --inputs f16 --outputs f16", "--io int8 has no"),
        ("--io f16 --range image=0:1", "range of 'image' has no"),
        ("--inputs int8 --range image=0:1 --range image=0:2", "given twice"),
        ("--activations float32 --keep-io --io f16", "--keep-io has no"),
    ],
)
def test_no_option_is_ignored_in_silence(flags, says):
    assert says in cli("rewrite", CLASSIFIER, "--dry-run", *flags.split(" ")).stderr


def test_min_elements_keeps_small_calibrated_weights_at_int8():
    step = tt.Activations("int8", SAMPLES, weights="int4", min_elements=2000)
    result, report = tt.rewrite(tt.load(CLASSIFIER), step)
    weights = [tensor for tensor in result.tensors() if tensor.name.endswith("/weights")]
    assert {(t.size >= 2000, t.type.name) for t in weights} == {(True, "INT4"), (False, "INT8")}
    assert report.complete
    assert all("MediaPipe" in warning or "XNNPACK" in warning for warning in report.warnings)


@pytest.mark.parametrize(
    "step", [tt.Cast("int8", "int16", skip="^first"), tt.Activations("f32", skip="^first")]
)
def test_an_operator_that_is_not_selected_gains_no_bias(step):
    b, q = Builder(), (0.05, 0)
    x, table = (
        b.input((1, 4, 4, 2), "int8", q),
        options("DepthwiseConv2D", strideW=1, strideH=1, depthMultiplier=1),
    )
    for name in ("first", "second"):
        w = b.constant((normal(1, 1, 1, 2) * 20).astype(np.int8), ([0.01, 0.02], 0, 3))
        x = b.op("DEPTHWISE_CONV_2D", [x, w], (1, 4, 4, 2), "int8", q, name, table)
    result, _ = tt.rewrite(tt.load(b.finish(x)), step, target="tflm", verify=False)
    assert [len(op.inputs) for op in result.operators() if op.name.startswith("DEPTH")] == [2, 3]


def test_the_collector_stays_on_for_the_samples():
    seen = []

    def samples():
        seen.append(gc.isenabled())
        yield np.load(SAMPLES)[:4]

    tt.rewrite(tt.load(CLASSIFIER), tt.Activations("int8", samples))
    assert seen == [True]


def test_every_new_operator_gets_its_own_version_and_options():
    x, index = (
        tt.Tensor("x", tt.TensorType.FLOAT32, (2, 2)),
        tt.Tensor("i", tt.TensorType.INT32, (2, 1)),
    )
    tables = [schema.GatherOptions(axis=1, batch_dims=n) for n in (0, 1)]
    assert [new_operator(GATHER, [x, index], x, table).version for table in tables] == [1, 5]
    wide = tt.Tensor("w", tt.TensorType.INT16, (2,), tt.Quantization.of(0.1))
    sums = [new_operator(ADD, [wide, wide], wide) for _ in range(2)]
    assert [op.options.pot_scale_int16 for op in sums] == [False, False]


def test_fix_casts_once_and_takes_a_refused_cast_back(monkeypatch):
    calls, carry_out = [], casting._Cast.carry_out
    monkeypatch.setattr(casting._Cast, "carry_out", lambda *args: calls.append(carry_out(*args)))
    rewritten(own_model("legacy_uint8"), tt.Fix(), target="tflm")
    assert len(calls) == 1

    def refuse_after(*args):
        carry_out(*args)
        raise tt.RewriteError("no")

    monkeypatch.setattr(casting._Cast, "carry_out", refuse_after)
    written, report = rewritten(own_model("legacy_uint8"), tt.Fix(), target="tflm")
    assert written == rewritten(own_model("legacy_uint8"))[0]
    assert "Cast('uint8', 'int8') was not applied: no" in report.warnings
    assert {change.code for change in report.changes} <= {"repack"}
