"""With no flag, a ruined result is rescued or refused, and a good one is written as asked."""

import numpy as np
import pytest

import tflite_types as tt
from tests import judges
from tests.analysis.cases import CASES
from tests.builder import Builder, normal, options
from tests.hosts import described
from tests.rewriting import ruin_sweep
from tests.rewriting.helpers import by_default, rewritten, sqnr_between, tensor_types
from tests.support import CLASSIFIER, SAMPLES, TESTDATA, cli, cli_json, shared
from tflite_types.evaluation import weight_noise
from tflite_types.evaluation.latency import Latency
from tflite_types.rewriting import speed
from tflite_types.samples.input_ranges import described_ranges
from tflite_types.samples.synthetic import synthetic_samples

INT2, INT4, INT8 = (tt.Weights(type_) for type_ in ("int2", "int4", "int8"))


def layers(*weights, ending=None):
    b = Builder()
    x = b.input((1, 64))
    for matrix in weights:
        x = b.dense(x, matrix)
    return b.finish(ending(b, x) if ending else x)


def plain(seed):
    return normal(64, 64, seed=seed) / 8


def with_one_delicate_layer():
    """A large weight in each row reads a channel that is always 0. Narrow types keep only that."""
    first, delicate = plain(0), plain(1)
    first[0], delicate[:, 0] = 0, 3
    return layers(first, delicate, plain(2))


def unrunnable():
    return layers(plain(0), ending=lambda b, x: b.op("Mine", [x], (1, 64)))


def said(done):
    return " ".join((done.stdout + done.stderr).split())


# Judging


def test_a_good_result_is_written_as_asked():
    written, report = by_default(CLASSIFIER, INT8)
    assert written == rewritten(CLASSIFIER, INT8)[0]
    assert report.complete and not report.rescue and not report.warnings
    assert report.verification.random_inputs and "made-up" in report.verification.message


def test_an_exact_rewrite_is_run_only_if_asked():
    assert by_default(CLASSIFIER, tt.Simplify())[1].verification is None
    assert rewritten(CLASSIFIER, tt.Simplify(), verify=True)[1].verification.ok


def unit_vector(b, x):
    return b.op("L2_NORMALIZATION", [x], (1, 64), table=options("L2Norm"))


@pytest.mark.parametrize(
    ("model", "measure"),
    [
        (CLASSIFIER, "top1_kept"),
        (TESTDATA / "recipes/lm.tflite", "perplexity_ratio"),
        (layers(*map(plain, range(4)), ending=unit_vector), "cosine"),
        (layers(plain(0)), "sqnr_db"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_output_is_measured_by_what_it_is_for(model, measure):
    [fine], [coarse] = (
        tt.verify(tt.load(model), tt.load(rewritten(model, step)[0])).quality
        for step in (INT8, tt.Weights("int2", min_elements=0))
    )
    assert fine.measure == coarse.measure == measure
    assert fine.margin_db > 0 > coarse.margin_db


def test_the_verdict_is_on_samples_that_chose_nothing():
    samples = np.load(SAMPLES)[:16]
    _, report = by_default(CLASSIFIER, tt.Weights("int4", calibration=samples))
    assert "on 4 held-back samples" in report.verification.message
    assert any("fitted on 12 samples" in change.message for change in report.changes)


def test_samples_to_verify_on_can_show_what_made_up_ones_do_not():
    model, step = layers(plain(0)), tt.Cast("float32", "float16")
    assert by_default(model, step)[1].verification.ok
    with pytest.raises(tt.QualityError):
        by_default(model, step, verify=normal(8, 64) * 1e6)


def test_an_original_that_every_engine_miscomputes_is_no_reference():
    case = next(c for c in CASES if "CONV_2D" in c.name and "zero=9000" in c.name)
    assert by_default(case.model, tt.Fix(), target="tflm")[1].verification.ok


# Made-up samples


def test_made_up_pictures_take_the_stated_range_and_are_always_the_same():
    with tt.load(CLASSIFIER) as model:
        first, second = (
            np.stack([sample.values[0] for sample in synthetic_samples(model)]) for _ in range(2)
        )
    assert np.array_equal(first, second) and 0 <= first.min() < 0.1 and 0.9 < first.max() <= 1
    # As in photographs, and unlike in noise, a pixel resembles its neighbour.
    assert np.corrcoef(first[:, :, 1:].ravel(), first[:, :, :-1].ravel())[0, 1] > 0.5


def test_a_mean_and_a_deviation_in_the_metadata_give_the_range_of_pixels():
    with tt.load(described.classifier(mean=(120.0,), std=(60.0,))) as model:
        assert list(described_ranges(model).values()) == [(-2, 2.25)]
        made_up = np.stack([sample.values[0] for sample in synthetic_samples(model)])
    assert -2 <= made_up.min() < -1.7 and 1.9 < made_up.max() <= 2.25


def test_activation_ranges_never_come_from_made_up_samples():
    with pytest.raises(tt.UsageError, match="need sample inputs"):
        by_default(CLASSIFIER, tt.Activations("int8"))


# Rescuing and refusing


def test_a_rescue_keeps_the_delicate_layer_wider_and_says_so():
    model = with_one_delicate_layer()
    assert sqnr_between(model, rewritten(model, INT4)[0]) < 10
    written, report = by_default(model, INT4)
    assert sqnr_between(model, written) > 12 and {"INT4", "INT8"} <= tensor_types(written)
    assert "only 66% of the weights are int4" in report.rescue and not report.complete
    with pytest.raises(tt.IncompleteError):
        by_default(model, INT4, strict=True)


def test_a_refusal_keeps_the_only_copy_and_names_a_request_that_works(tmp_path):
    original = layers(*map(plain, range(6)))
    (path := tmp_path / "model.tflite").write_bytes(original)
    done = cli("rewrite", path, "-o", path, "--weights", "int2", status=1)
    assert path.read_bytes() == original
    assert "--weights int8 works" in said(done) and "--no-verify" in said(done)
    cli("rewrite", path, "-o", path, "--weights", "int2", "--no-verify")
    assert path.read_bytes() == rewritten(original, INT2)[0]


def test_a_low_budget_takes_the_place_of_ruin():
    model = layers(plain(0))
    assert rewritten(model, INT2, verify=True, min_sqnr=2)[1].verification.ok


# Without a run


def test_a_model_that_cannot_run_gets_only_the_forms_that_seldom_ruin():
    written, report = by_default(unrunnable(), INT8)
    assert "INT8" in tensor_types(written) and "Mine" in report.not_run
    for step in (INT4, tt.Weights("int8", per_tensor=True)):
        with pytest.raises(tt.QualityError, match="could not be run"):
            by_default(unrunnable(), step)


def test_a_very_large_model_goes_without_a_run_only_if_its_weights_are_safe(monkeypatch):
    monkeypatch.setattr(weight_noise, "_MANY_BYTES", 0)
    assert "very large" in by_default(layers(plain(0)), INT8)[1].not_run
    assert by_default(layers(plain(0)), INT4)[1].verification.ok
    monkeypatch.setattr(weight_noise, "_relative_error", lambda a, b: 0.1)
    assert by_default(layers(plain(0)), INT8)[1].verification.ok


def test_a_very_large_model_is_run_if_more_than_its_weights_change(monkeypatch):
    monkeypatch.setattr(weight_noise, "_MANY_BYTES", 0)
    quantized = rewritten(layers(plain(0)), tt.Activations("int8", normal(8, 64)))[0]
    for passes in ([tt.Activations("float32")], [tt.Activations("float32"), INT8]):
        assert by_default(quantized, *passes)[1].verification.ok


def test_the_weights_predict_the_error_of_a_chain_of_layers():
    model = layers(*map(plain, range(8)))
    written, _ = rewritten(model, tt.Weights("int8", weight_only=True))
    predicted = weight_noise.weights_sqnr_db(tt.load(model), tt.load(written))
    assert predicted == pytest.approx(sqnr_between(model, written), abs=3)


# The report


def test_the_report_leads_with_outcome_quality_time_and_release(tmp_path):
    arguments = "rewrite", CLASSIFIER, "-o", tmp_path / "out.tflite", "--weights", "int8"
    text = said(cli(*arguments))
    places = [text.index(word) for word in ("Wrote", "Verified", "Time", "--runtime", "Changed")]
    assert places == sorted(places)
    report = cli_json(*arguments)
    assert (report["runtime_before"], report["runtime_after"]) == ("2.7.0", "2.17.0")
    assert report["latency"][0]["a_ms"] > 0 and report["latency"][0]["b_ms"] > 0
    assert cli_json(*arguments, "--runtime", "2.7.0")["runtime_after"] == "2.7.0"


def test_a_slow_request_gets_its_factor_and_a_faster_one(monkeypatch):
    """Times are not for tests, so the clock here counts the operators that XNNPACK leaves."""

    def timed(original, other, samples):
        slow = sum(group.count for group in tt.check(other).placement.on_host)
        return [Latency(None, 1.0, 1.0 + slow, (1, 1), (1, 1), 9, 9, "LiteRT with XNNPACK")]

    monkeypatch.setattr(speed, "time_briefly", timed)
    monkeypatch.setattr(speed, "_is_slower", lambda latency: latency.b_ms != 1)
    _, report = by_default(CLASSIFIER, tt.Activations("int16", np.load(SAMPLES)[:8]), effort="fast")
    [warning] = (text for text in report.warnings if "times as long" in text)
    assert "With Activations('int8', calibration=DATA), it takes " in warning
    assert f"takes {report.latency[0].factor:.1f} times" in warning and "no int16 kernel" in warning


# Real models, on photographs that the product never sees


@pytest.mark.parametrize(
    ("name", "command", "kind"),
    [
        ("models/mlperf-tiny/pretrainedResnet", "int8", "good as asked, and written"),
        ("models/mlperf-tiny/pretrainedResnet", "int4", "ruined as asked"),
        ("models/micro/person_detect", "int4", "good as asked, and written"),
        ("models/support/coco_ssd_mobilenet_v1_1.0_quant_2018_06_29", "uint8:int8", "good"),
        ("cases/built/depthwise_unlike_channels", "int8 per-tensor", "ruined as asked"),
        ("cases/built/embedding_idle_dimensions", "int8", "good as asked, and written"),
    ],
)
def test_a_sample_of_the_sweep(name, command, kind):
    [(_, outcome)] = ruin_sweep.outcomes(shared(f"{name}.tflite"), commands=[command])
    assert outcome.kind.startswith(kind)


# Faults that the sweep found


@pytest.mark.parametrize(("rows", "columns"), [(3, 512), (4, 32), (128, 16)])
def test_blocks_go_only_to_layers_that_the_built_in_kernel_takes(rows, columns):
    b = Builder()
    model = b.finish(b.dense(b.input((1, columns)), normal(rows, columns)))
    written, _ = rewritten(model, tt.Weights("int4", block_size=16, min_elements=0))
    assert "INT4" in tensor_types(written) and sqnr_between(model, written) > 10


def test_a_float_rsqrt_saturates_at_0_as_the_integer_one_did():
    path = shared("models/litert/single_rsqrt_default_a8w8_recipe_quantized.tflite")
    written, _ = rewritten(path, tt.Activations("float32"))
    assert sqnr_between(path, written, [np.zeros((1, 32, 32))], "xnnpack") > 40


def test_logits_with_a_far_tail_keep_fine_steps_past_operators_that_move_them():
    b = Builder()
    weights = np.abs(normal(4, 1, 1, 3)) * -100
    inputs = [b.input((1, 4, 4, 3)), b.constant(weights), b.constant(np.full(4, 3, np.float32))]
    x = b.op("CONV_2D", inputs, (1, 4, 4, 4), table=options("Conv2D", strideW=1, strideH=1))
    spread = options("DepthToSpace", blockSize=2)
    model = b.finish(b.op("DEPTH_TO_SPACE", [x], (1, 8, 8, 1), table=spread))
    samples = np.abs(normal(32, 4, 4, 3)) * np.linspace(0, 1, 32)[:, None, None, None]
    written, _ = rewritten(model, tt.Activations("int8", samples))
    [output] = judges.run(written, [samples[-1:]])
    layer = next(op for op in tt.load(written).operators() if op.name == "CONV_2D")
    assert layer.outputs[0].type.name != "INT8" and output.min() < -64


def test_weights_that_cannot_take_the_asked_type_do_not_count_as_kept():
    with pytest.raises(tt.QualityError, match="could be int2"):
        by_default(shared("models/support/yamnet_audio_classifier_with_metadata.tflite"), INT2)
