"""Samples that may give a good score and a useless model."""

import numpy as np
import pytest

import tflite_types as tt
from tests import judges, photos
from tests.builder import Builder, normal, options
from tests.hosts import described
from tests.rewriting.helpers import rewritten
from tests.support import CLASSIFIER, SAMPLES


def warnings(model, data):
    _, report = rewritten(model, tt.Activations("int8", data, keep_io=True), verify=False)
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


def test_samples_that_are_all_alike():
    assert "are the same" in warnings(CLASSIFIER, np.load(SAMPLES)[:1].repeat(8, 0))


def test_photographs_without_a_dark_pixel():
    bright = photos.crops(8, described.SIDE) // 2 + 128
    assert "metadata says -1..1" in warnings(described.classifier(), bright / 127.5 - 1)


def test_an_input_that_never_varies():
    b = Builder()
    model = b.finish(b.op("MUL", [b.input((1, 8), name="x"), b.input((1, 8), name="gain")], (1, 8)))
    data = {"x": normal(8, 8), "gain": np.ones((8, 8))}
    assert "'gain' is 1 throughout" in warnings(model, data)


def test_samples_that_contradict_the_first_layer():
    b = Builder()
    model = b.finish(b.dense(b.input((1, 64)), normal(8, 64) / 8))
    assert "look too large" in warnings(model, normal(8, 64) * 128)
    assert warnings(model, normal(8, 64)) == ""
