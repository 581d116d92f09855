"""Which refinements a calibration takes the time for, and what it scores."""

from pathlib import Path

import numpy as np
import pytest

import tflite_types as tt
from tests.builder import Builder, normal, options
from tests.support import CLASSIFIER
from tflite_types.rewriting.calibration.observe import Observer, median
from tflite_types.rewriting.calibration.refining import Refiner
from tflite_types.runtime.session import Session

MANY, FEW = 48, 8
"""Of the samples of these models, which each take about 30 million products."""


def image_model():
    b = Builder()
    inputs = [b.input((1, 40, 40, 32)), b.constant(normal(64, 3, 3, 32)), b.constant(normal(64))]
    table = options("Conv2D", strideH=1, strideW=1)
    return tt.load(b.finish(b.op("CONV_2D", inputs, (1, 40, 40, 64), table=table)))


def row_model():
    b = Builder()
    return tt.load(b.finish(b.dense(b.input((512, 256)), normal(256, 256))))


def calibrate(model, count, **how):
    samples = normal(count, *model.inputs[0].shape)
    return tt.rewrite(model, tt.Activations("int8", samples, **how))[1]


@pytest.mark.parametrize(
    ("model", "count", "how", "expected"),
    [
        (image_model, MANY, {}, False),
        (image_model, FEW, {}, True),
        (image_model, MANY, {"weights": "int8"}, True),
        (image_model, MANY, {"min_sqnr": 10}, True),
        (row_model, MANY, {}, True),
    ],
)
def test_only_a_larger_image_model_in_plain_int8_has_no_histograms(
    model, count, how, expected, monkeypatch
):
    taken, take = [], Observer.with_histograms
    monkeypatch.setattr(Observer, "with_histograms", lambda *a: taken.append(1) or take(*a))
    calibrate(model(), count, **how)
    assert bool(taken) == expected


@pytest.mark.parametrize(
    ("min_max_db", "refined_db", "count", "how", "expected"),
    [
        (11.9, 17.9, MANY, {}, True),
        (12.1, 17.9, MANY, {}, False),
        (11.9, 18.1, MANY, {}, False),
        (25, 25, FEW, {}, True),
        (25, 25, MANY, {"weights": "int8"}, True),
    ],
)
def test_a_larger_model_in_plain_int8_is_fitted_only_if_it_stays_poor(
    min_max_db, refined_db, count, how, expected, monkeypatch
):
    best, scores = Refiner.best, {"plain_db": min_max_db, "sqnr_db": refined_db}
    monkeypatch.setattr(Refiner, "best", lambda *a: best(*a)._replace(**scores))
    report = calibrate(image_model(), count, **how)
    assert any(change.code == "fit" for change in report.changes) == expected


def test_the_last_score_is_of_the_very_bytes_that_are_saved(monkeypatch):
    loaded, load = [], Session.load

    def recording(session, *arguments, **more):
        load(session, *arguments, **more)
        loaded.append(Path(session._loaded[0]).read_bytes())

    monkeypatch.setattr(Session, "load", recording)
    result, _ = tt.rewrite(tt.load(CLASSIFIER), tt.Activations("int8", normal(FEW, 16, 16, 3)))
    assert loaded[-1] == tt.to_bytes(result)


@pytest.mark.parametrize("count", range(8))
def test_the_median_is_numpys(count):
    values = normal(count, seed=count)
    assert median(values) == (np.median(values) if count else 0)


@pytest.mark.parametrize(
    ("step", "how", "count", "kind"),
    [
        (tt.Activations, {}, 16, "4 calibration"),
        (tt.Activations, {"min_sqnr": 5}, 16, "4 held-back"),
        (tt.Activations, {"min_sqnr": 5}, 3, "3 calibration"),
        (tt.Weights, {"min_elements": 0}, 16, "4 held-back"),
        (tt.Weights, {"min_elements": 0}, 8, "8 calibration"),
    ],
)
def test_the_report_says_whether_the_score_is_on_unseen_samples(step, how, count, kind):
    samples = normal(count, 16, 16, 3)
    _, report = tt.rewrite(tt.load(CLASSIFIER), step("int8", calibration=samples, **how))
    [message] = (change.message for change in report.changes if change.code == "calibrate")
    assert f"on {kind} samples" in message
