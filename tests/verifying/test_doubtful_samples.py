"""Samples that give a good score and a useless model."""

import numpy as np
import pytest

import tflite_types as tt
from tests import judges, photos
from tests.builder import Builder, normal, options
from tests.rewriting.helpers import rewritten
from tests.support import CLASSIFIER, SAMPLES, public_model, shared


def warnings(model, data):
    _, report = rewritten(model, tt.Activations("int8", data, keep_io=True))
    return " ".join(warning for warning in report.warnings if "XNNPACK" not in warning)


@pytest.mark.parametrize("budget", [None, 10])
def test_a_score_that_never_fired_still_can(budget):
    b = Builder()
    weights, bias = np.ones((1, 8), np.float32), np.array([-9], np.float32)
    inputs = [b.input((1, 8)), b.constant(weights), b.constant(bias)]
    logit = b.op("FULLY_CONNECTED", inputs, (1, 1), table=options("FullyConnected"))
    model = b.finish(b.op("LOGISTIC", [logit], (1, 1)))
    background = np.eye(8, dtype=np.float32).repeat(4, 0) * 2 + normal(32, 8) / 20
    written, report = rewritten(
        model, tt.Activations("int8", background, min_sqnr=budget, keep_io=bool(budget))
    )
    assert "never rises above" in " ".join(report.warnings)
    assert judges.run(written, [np.full((1, 8), 2)])[0] > 0.9


def test_good_samples_get_no_warning():
    assert warnings(CLASSIFIER, SAMPLES) == ""


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (np.zeros_like, "constant"),
        (lambda x: x * 255, "metadata says 0..1"),
        (lambda x: x[:1].repeat(8, 0), "are the same"),
    ],
)
def test_spoilt_samples(spoil, words):
    assert words in warnings(CLASSIFIER, spoil(np.load(SAMPLES)))


@pytest.mark.parametrize(("name", "words"), [("all_zero", "constant"), ("raw_pixels", "0..255")])
def test_the_shared_bad_samples(name, words):
    assert words in warnings(CLASSIFIER, shared(f"cases/bad-samples/{name}.npy"))


def test_samples_that_contradict_the_metadata():
    model = public_model("support/mobilenet_v1_0.25_224_1_metadata_1")
    pixels = photos.crops(4, 224).astype(np.float32)
    assert "metadata says -1..1" in warnings(model, pixels)
    assert "metadata" not in warnings(model, pixels / 127.5 - 1)


def test_samples_that_contradict_the_first_layer():
    b = Builder()
    model = b.finish(b.dense(b.input((1, 64)), normal(8, 64) / 8))
    assert "look too large" in warnings(model, normal(8, 64) * 128)
    assert warnings(model, normal(8, 64)) == ""
