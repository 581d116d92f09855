"""Inputs and outputs that hold values of very different sizes."""

import shlex

import numpy as np
import pytest

import tflite_types as tt
from probes.worker import ENGINES
from tests import judges, photos
from tests.builder import Builder, normal, options
from tests.rewriting.helpers import boundary_types, rewritten
from tests.support import cli, cli_json, public_model
from tests.verifying.support import case, data, findings, kept_db, outputs, said, samples

DATA = normal(64, 1, 16, seed=3)


def detector():
    """Four coordinates in pixels, joined with eight scores."""
    b = Builder()
    x = b.input((1, 16))
    boxes = b.dense(x, normal(4, 16) * 60)
    scores = b.op("LOGISTIC", [b.dense(x, normal(8, 16, seed=1) / 4)], (1, 8), name="scores")
    table = options("Concatenation", axis=1)
    return b.finish(b.op("CONCATENATION", [boxes, scores], (1, 12), table=table))


def scores_db(written, engine):
    expected, actual = (
        outputs(model, DATA[:, None], on)[0][..., 4:]
        for model, on in ((detector(), "builtin"), (written, engine))
    )
    return judges.sqnr([expected], [actual])


@pytest.mark.parametrize("target", ["litert", "tflm"])
def test_a_join_of_boxes_and_scores_stays_wide(target):
    written, report = rewritten(detector(), tt.Activations("int8", DATA), target=target)
    assert boundary_types(written) == [["INT8"], ["FLOAT32"]] and "kept wide" in said(report)
    assert min(scores_db(written, engine) for engine in ENGINES[target]) > 30


def test_an_int8_join_that_is_asked_for_is_found_out():
    written, report = rewritten(detector(), tt.Activations("int8", DATA, outputs="int8"))
    assert scores_db(written, "builtin") < 10 and report.sqnr_db < 10
    assert "as asked" in said(report) and "mixed-output" in findings(written)
    result = tt.verify(tt.load(detector()), tt.load(written), DATA, min_sqnr=20)
    assert not result and result.outputs[0].sqnr_db > 30 and "scores" in result.message


def test_the_advised_command_gives_separate_int8_outputs(tmp_path):
    name = "converted/detector_head"
    flags = "--activations", "int8", "--calibration", data(f"{name}.calibration")
    warnings = cli_json("rewrite", case(name), *flags, "--dry-run")["warnings"]
    advice = next(w for w in warnings if "--output-tensor" in w).partition("outputs, add ")[2]
    cli("rewrite", case(name), *flags, *shlex.split(advice[:-1]), "-o", tmp_path / "m", "--strict")
    assert (
        boundary_types(tmp_path / "m")[1] == ["INT8"] * advice.count("--output-tensor") != ["INT8"]
    )


@pytest.mark.parametrize("target", ["litert", "tflm"])
def test_the_shared_detector_head(target):
    name = "converted/detector_head"
    model, passes = case(name), tt.Activations("int8", data(f"{name}.calibration"))
    inputs = samples(model, data(f"{name}.test"))
    written, expected = rewritten(model, passes, target=target)[0], outputs(model, inputs)[0]
    scores = np.abs(expected).max(0, keepdims=True).repeat(len(expected), 0) <= 1
    assert 0.1 < scores.mean() < 1
    for engine in ENGINES[target]:
        assert judges.sqnr([expected[scores]], [outputs(written, inputs, engine)[0][scores]]) > 30
    assert "mixed-output" in findings(case(f"{name}.converter-int8"), target)


def test_features_of_mixed_sizes():
    model, passes = (
        case("converted/tabular"),
        tt.Activations("int8", data("converted/tabular.calibration")),
    )
    written, report = rewritten(model, passes)
    assert "kept wide" in said(report)
    assert kept_db(model, written, samples(model, data("converted/tabular.test"))) > 28


def test_logits_with_a_far_tail_keep_their_steps():
    model = public_model("mediapipe/face_detection_front")
    images = (photos.crops(24, 128) / 127.5 - 1).astype(np.float32)
    written, report = rewritten(model, tt.Activations("int8", images))
    logits = judges.boundary(written)[1][1]
    assert "if these are logits" in said(report) and judges.parameters(logits)[0] < 0.1
