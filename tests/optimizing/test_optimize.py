"""`optimize`, judged by LiteRT and Micro on samples that it never saw."""

import shlex
import signal
import subprocess
import sys
from functools import cache

import numpy as np
import pytest

import tflite_types as tt
from probes import boards
from tests import judges
from tests.language.support import CHAT, TEXT, in_litert_lm, original_in_litert_lm
from tests.photos import crops
from tests.support import (
    CLASSIFIER,
    ROOT,
    SAMPLES,
    TESTDATA,
    cli,
    cli_json,
    own_model,
    public_model,
    shared,
)
from tflite_types import progress
from tflite_types.optimizing.trials import Trials
from tflite_types.samples.samples import spread

PHOTOS = TESTDATA / "recipes" / "photos"
WIDTH = 64


@cache
def layers(sensitive=1):
    """Three branches are added up. That of `dense1` counts for far more than the others."""
    rng, b = np.random.default_rng(0), tt.Builder()
    x, total = b.input("x", (1, WIDTH)), None
    for number in range(3):
        values = rng.normal(size=(WIDTH, WIDTH)) / 8 * (1 if number == sensitive else 0.02)
        y = b.op("FULLY_CONNECTED", x, b.constant(values, "float32", f"dense{number}"), None)
        total = y if total is None else b.op("ADD", total, y)
    return tt.to_bytes(b.finish(total))


def inputs(count, seed):
    return np.random.default_rng(seed).normal(size=(count, 1, WIDTH)).astype("f")


def sqnr(original, result, data, engine="xnnpack"):
    after = [judges.run(tt.to_bytes(result), [x], engine)[0] for x in data]
    return judges.sqnr([np.stack([judges.run(original, [x])[0] for x in data])], [np.stack(after)])


def optimized(source, *arguments, **options):
    with tt.load(source) as model:
        return tt.optimize(model, *arguments, **{"effort": "fast"} | options)


def weight_types(model):
    return {t.name: t.type.name for t in model.tensors() if t.constant and t.size == WIDTH**2}


def chosen(report):
    [found] = (each for each in report.candidates if each.chosen)
    return found


@pytest.mark.parametrize("sensitive", range(3))
def test_under_a_ceiling_the_sensitive_layer_gets_the_bits(sensitive):
    model = layers(sensitive)
    result, report = optimized(model, inputs(60, 0), max_size=12_000)
    assert len(tt.to_bytes(result)) == chosen(report).size <= 12_000
    narrow, _ = tt.rewrite(tt.load(model), tt.Weights("int4", calibration=inputs(60, 0)))
    assert sqnr(model, result, inputs(20, 1)) > sqnr(model, narrow, inputs(20, 1)) + 15


def test_a_budget_in_db_holds_on_other_samples_and_is_not_overshot():
    result, report = optimized(layers(), inputs(60, 0), min_sqnr=36)
    assert sqnr(layers(), result, inputs(20, 1)) >= 36
    assert sorted(weight_types(result).values()) == ["INT4", "INT4", "INT8"]
    assert report.rewrite.verification and report.samples == 12


def test_a_ceiling_that_the_original_meets_loses_nothing():
    result, report = optimized(layers(), inputs(20, 0), max_size="1M")
    assert set(weight_types(result).values()) == {"FLOAT32"} and report.drop.points == 0


def test_the_samples_for_judging_have_no_part_in_the_search(monkeypatch):
    data, seen, run = inputs(40, 0), [], Trials.run

    def watching(self, recipe, calibrating, judge):
        firsts = [
            {x.values[0].flat[0] for x in part} for part in (calibrating, judge.settings.verify)
        ]
        seen.append(firsts)
        return run(self, recipe, calibrating, judge)

    monkeypatch.setattr(Trials, "run", watching)
    _, report = optimized(layers(), data, min_sqnr=30)
    *search, (_, judging) = seen
    assert len(judging) == report.samples == 8 and len(search) > 2
    assert all(judging.isdisjoint(calibrating) for calibrating, _ in seen)
    assert all(choosing.isdisjoint(judging | calibrating) for calibrating, choosing in search)


def test_a_result_that_fails_on_the_samples_for_judging_gives_way():
    """Only those samples use the last inputs, whose weights are too small for int4."""
    b, values = tt.Builder(), np.random.default_rng(0).normal(size=(WIDTH, WIDTH))
    values[:, -8:] /= 40
    x = b.input("x", (1, WIDTH))
    model = tt.to_bytes(b.finish(b.op("FULLY_CONNECTED", x, values.astype("f"), None)))
    data, judged = inputs(40, 0), np.zeros(40, bool)
    judged[spread(range(40), 8)] = True
    data[~judged, :, -8:], data[judged, :, :-8] = 0, 0
    result, report = optimized(model, data, min_sqnr=15)
    assert sqnr(model, result, data[judged]) >= 15
    assert any("gave way" in warning for warning in report.warnings)


def test_the_same_request_gives_the_same_file_and_keeps_the_labels(tmp_path):
    for name in "ab":
        cli("optimize", CLASSIFIER, "-o", tmp_path / f"{name}.tflite", "--calibration", SAMPLES)
    assert (tmp_path / "a.tflite").read_bytes() == (tmp_path / "b.tflite").read_bytes()
    with tt.load(tmp_path / "a.tflite") as result, tt.load(CLASSIFIER) as original:
        assert result.read_file("labels.txt") == original.read_file("labels.txt")
        assert {t.type for t in result.inputs + result.outputs} == {tt.TensorType.FLOAT32}


def test_labels_give_points_of_accuracy_and_few_samples_a_warning(tmp_path):
    out = tmp_path / "out.tflite"
    found = cli_json("optimize", CLASSIFIER, "-o", out, "--calibration", PHOTOS, "--labels")
    drop = found["drop"]
    assert drop["measure"] == "accuracy" and drop["low"] < drop["points"] < drop["high"]
    assert found["samples"] == 6 and "cannot tell one point" in found["warnings"][0]
    assert found["written"] == str(out) and found["rewrite"]["bytes_after"] == out.stat().st_size


def test_without_samples_activations_stay_float_and_it_says_what_they_would_gain():
    result, report = optimized(CLASSIFIER)
    assert tt.inspect(result).scheme not in ("int8", "int16x8")
    assert len(tt.to_bytes(result)) < CLASSIFIER.stat().st_size / 2
    assert "made-up" in report.warnings[0] and "samples" in report.warnings[0]
    assert tt.compare(tt.load(CLASSIFIER), result, data=SAMPLES).outputs[0].top1_agreement > 0.95


def test_from_photos_to_firmware(tmp_path):
    out, limits = tmp_path / "model.cc", ("--max-size", "22K", "--max-arena", "18K")
    options = "--header", "--calibration", PHOTOS, "--target", "cortex-m4"
    shown = cli("optimize", CLASSIFIER, "-o", out, *options, *limits).stdout
    assert "estimated for a Cortex-M4" in " ".join(shown.split())
    with tt.load(out) as model:
        data, arena = tt.to_bytes(model), tt.check(model, target="cortex-m4", max_arena="18K").arena
    assert len(data) <= 22 << 10 and str(arena.needed) in out.with_suffix(".h").read_text("utf-8")
    assert arena.needed <= 18 << 10
    engine = "cortex-m4" if boards.firmware("cortex-m4") else "micro"
    samples = np.load(SAMPLES).astype("f")[32:, None]
    before, after = (
        np.array([judges.run(model, [x], on)[0].argmax() for x in samples])
        for model, on in ((CLASSIFIER.read_bytes(), "xnnpack"), (data, engine))
    )
    assert np.mean(before == after) > 0.9


def test_inputs_become_integers_only_if_the_arena_needs_that():
    b = tt.Builder()
    x, kernel = b.input("x", (1, 48, 48, 3)), inputs(1, 0).ravel()[:54].reshape(2, 3, 3, 3)
    x = b.op("CONV_2D", x, kernel, [0.0] * 2, stride_w=2, stride_h=2)
    model, data = tt.to_bytes(b.finish(x)), np.random.default_rng(0).normal(size=(10, 48, 48, 3))
    roomy, _ = optimized(model, data, target="cortex-m4", max_arena="64K")
    tight, report = optimized(model, data, target="cortex-m4", max_arena="16K")
    assert [m.inputs[0].type.name for m in (roomy, tight)] == ["FLOAT32", "INT8"]
    assert any("now integers" in warning for warning in report.warnings)
    with pytest.raises(tt.BudgetError, match=r"over max_arena=.*While operator \d, \w+"):
        optimized(model, data, target="cortex-m4", max_arena="16K", keep_io=True)


def test_an_npu_gets_all_of_the_model():
    result, _ = optimized(CLASSIFIER, SAMPLES, target="ethos-u55")
    assert tt.check(result, target="ethos-u55", require="accelerated")


def test_for_speed_a_microcontroller_gets_int8_and_not_int4():
    result, report = optimized(CLASSIFIER, SAMPLES, target="cortex-m4", prefer="speed")
    types = {tensor.type.name for tensor in result.tensors()}
    assert "INT8" in types and "INT4" not in types
    assert chosen(report).instructions == min(each.instructions for each in report.candidates)


def test_for_speed_what_the_delegate_declines_in_int8_is_tried_in_float(monkeypatch):
    """The clock is replaced by a count of the operators on the slow kernels."""

    def clock(self, model, _):
        declined = sum(group.count for group in tt.check(model).placement.on_host)
        return 1 + 10 * declined + (tt.inspect(model).scheme != "mixed")

    monkeypatch.setattr(Trials, "_milliseconds", clock)
    b, kernel = tt.Builder(), inputs(4, 0).reshape(16, 1, 1, 16) / 4
    x = b.op("CONV_2D", b.input("x", (1, 8, 8, 16)), kernel, [0.0] * 16)
    x = b.op(
        "CONV_2D", b.op("PRELU", x, np.full((1, 1, 16), 0.2, "f")), kernel.T.copy(), [0.0] * 16
    )
    data = np.random.default_rng(0).normal(size=(20, 8, 8, 16))
    result, _ = optimized(tt.to_bytes(b.finish(x)), data, prefer="speed")
    types = {op.name: op.outputs[0].type.name for op in result.operators()}
    assert (types["CONV_2D"], types["PRELU"]) == ("INT8", "FLOAT32")


@pytest.mark.parametrize(
    ("limits", "said"),
    [
        (["--max-size", "2K"], "over --max-size. Its largest weight is"),
        (["--max-size", "16K", "--min-sqnr", "70"], "under --min-sqnr 70"),
    ],
)
def test_if_nothing_fits_it_names_the_nearest_and_writes_nothing(limits, said, tmp_path):
    (out := tmp_path / "out.tflite").write_bytes(b"earlier")
    done = cli("optimize", CLASSIFIER, "-o", out, "--calibration", SAMPLES, *limits, status=1)
    assert "The nearest (int" in done.stderr and said in done.stderr
    assert out.read_bytes() == b"earlier"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--max-size", "small"], "--max-size takes a size"),
        (["--max-arena", "64K"], "--max-arena goes with --target"),
        (["--max-drop", "-1"], "--max-drop takes points"),
        (["--prefer", "sped"], "Did you mean speed"),
        (["--labels"], "--labels goes with --calibration"),
        (["--html", "missing/page.html"], "cannot write it"),
    ],
)
def test_mistakes_are_named_before_the_search(options, said, tmp_path):
    done = cli("optimize", CLASSIFIER, "-o", "out.tflite", *options, status=2, cwd=tmp_path)
    assert said in done.stderr and not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["legacy_uint8", "lstm", "two_signatures", "strings", "embedding"])
def test_other_kinds_of_model_come_out_verified(name):
    result, report = optimized(own_model(name))
    assert tt.check(result) and tt.verify(tt.load(own_model(name)), result)
    assert report.rewrite.bytes_after <= report.rewrite.bytes_before


def test_a_model_that_cannot_pass_check_is_refused(tmp_path):
    out = tmp_path / "out.tflite"
    done = cli("optimize", own_model("strings"), "-o", out, "--target", "tflm", status=1)
    assert "GATHER" in done.stderr and not out.exists()


def test_an_open_size_needs_a_shape_on_a_microcontroller():
    path, data = (shared(f"cases/converted/unet_dynamic_size.{x}") for x in ("tflite", "test.npz"))
    with pytest.raises(tt.IncompleteError, match="Shape"):
        optimized(path, data, target="cortex-m4", max_arena="64K")
    result, _ = optimized(path, data, target="cortex-m4", max_arena="64K", shapes=["1x32x32x3"])
    assert tt.check(result, target="cortex-m4", max_arena="64K")


@pytest.mark.parametrize("first", [15, 20])
def test_an_npu_gets_no_ruined_model_for_the_sake_of_its_placement(first):
    stem = shared("cases/converted/tabular")
    few = {key: x[first : first + 9] for key, x in np.load(f"{stem}.calibration.npz").items()}
    result, report = optimized(f"{stem}.tflite", few, target="ethos-u55")
    assert tt.verify(tt.load(f"{stem}.tflite"), result, f"{stem}.test.npz")
    assert report.rewrite.placement.accelerated


@pytest.mark.parametrize("target", ["litert", "tflm"])
def test_samples_that_contradict_the_metadata_are_refused(target):
    with pytest.raises(tt.QualityError, match="metadata says"):
        optimized(CLASSIFIER, np.load(SAMPLES) * 255.5, target=target)


def test_a_language_model_is_optimized_on_text(tmp_path):
    out = tmp_path / "out.litertlm"
    found = cli_json("optimize", CHAT, "-o", out, "--calibration", TEXT, "--effort", "fast")
    assert found["drop"]["measure"] == "perplexity" and out.stat().st_size < CHAT.stat().st_size / 2
    assert in_litert_lm(out).perplexity < 1.03 * original_in_litert_lm(CHAT).perplexity


def test_progress_has_a_total_and_reaches_it():
    steps = []
    with progress.listening(lambda task, *step: steps.extend([step] * (task == "Optimizing"))):
        optimized(layers(), inputs(20, 0))
    assert all(done < total for done, total in steps[:-1]) and steps[-1][0] == steps[-1][1]
    assert [done for done, _ in steps] == sorted(done for done, _ in steps)


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal")
def test_ctrl_c_keeps_the_old_file_and_says_what_was_found(tmp_path):
    (out := tmp_path / "out.tflite").write_bytes(b"earlier")
    script = """
import signal, sys
from tflite_types import __main__
from tflite_types.optimizing import optimize
optimize._chosen = lambda _: signal.raise_signal(signal.SIGINT)
__main__.main()
"""
    arguments = "optimize", CLASSIFIER, "-o", out, "--calibration", SAMPLES, "--effort", "fast"
    command = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 128 + signal.SIGINT and "Traceback" not in done.stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]
    options = shlex.split(done.stderr.rpartition("`rewrite`:")[2])
    cli("rewrite", CLASSIFIER, "-o", out, "--calibration", SAMPLES, *options)
    assert out.stat().st_size < CLASSIFIER.stat().st_size / 2
    assert tt.load(out).inputs[0].type == tt.TensorType.FLOAT32


def test_a_detector_keeps_its_scores_where_the_samples_show_few_detections():
    path, data = public_model("mediapipe/face_detection_front"), crops(60, 128) / 127.5 - 1
    result, _ = optimized(path, data[:40])
    before, after = (
        1 / (1 + np.exp(-np.stack([judges.run(model, [x[None]])[1] for x in data[40:]]).clip(-50)))
        for model in (path.read_bytes(), tt.to_bytes(result))
    )
    assert judges.sqnr([before], [after]) > 17
