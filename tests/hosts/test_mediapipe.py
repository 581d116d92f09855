"""With default types, a model that MediaPipe Tasks took still loads there, and answers alike."""

from functools import cache

import numpy as np
import pytest

import tflite_types as tt
from tests import judges, photos
from tests.builder import normal
from tests.hosts import described
from tests.hosts.mediapipe_judge import answers
from tests.rewriting.helpers import boundary_types, by_default
from tests.support import public_model, shared

PICTURES = photos.crops(24, described.SIDE)
CLIPS = normal(24, 1600) / 4

BUILT = {
    "classifier": ("ImageClassifier", described.classifier()),
    "two heads": ("ImageClassifier", described.two_heads()),
    "embedder": ("ImageEmbedder", described.embedder()),
    "segmenter": ("ImageSegmenter", described.segmenter()),
    "audio": ("AudioClassifier", described.audio_classifier()),
}


def inputs_for(name):
    return CLIPS if name == "audio" else PICTURES


def samples_for(name):
    return CLIPS if name == "audio" else tt.Images(PICTURES, (-1, 1))


@cache
def expected(name):
    return answers(*BUILT[name], inputs_for(name))


def sqnr_in_mediapipe(name, written):
    return judges.sqnr([expected(name)], [answers(BUILT[name][0], written, inputs_for(name))])


def types_of(model):
    return ["+".join(side) for side in boundary_types(model)]


@pytest.mark.parametrize(
    ("name", "types"),
    [
        ("classifier", ["UINT8", "UINT8"]),
        ("two heads", ["UINT8", "FLOAT32+FLOAT32"]),
        ("embedder", ["UINT8", "FLOAT32"]),
        ("segmenter", ["UINT8", "UINT8"]),
        ("audio", ["FLOAT32", "UINT8"]),
    ],
)
def test_int8(name, types):
    step = tt.Activations("int8", samples_for(name))
    written, report = by_default(BUILT[name][1], step, verify=False)
    assert types_of(written) == types and sqnr_in_mediapipe(name, written) > 28
    assert report.complete and "host-type" in {skip.code for skip in report.skipped}
    assert not any("MediaPipe" in warning for warning in report.warnings)


@pytest.mark.parametrize("name", ["classifier", "audio"])
@pytest.mark.parametrize("step", ["int16", "float16"])
def test_sixteen_bits(name, step):
    int16, float16 = tt.Activations("int16", samples_for(name)), tt.Cast("float32", "float16")
    written, _ = by_default(BUILT[name][1], int16 if step == "int16" else float16, verify=False)
    assert types_of(written) == ["FLOAT32", "FLOAT32"] and sqnr_in_mediapipe(name, written) > 35


@pytest.mark.parametrize(
    ("name", "sides"),
    [
        ("classifier", {"inputs": "int8"}),
        ("classifier", {"outputs": "int8"}),
        ("audio", {"inputs": "float16"}),
    ],
)
def test_a_named_type_is_honoured_with_a_warning_that_is_true(name, sides):
    step = tt.Activations("int8", samples_for(name), **sides)
    written, report = by_default(BUILT[name][1], step, verify=False)
    (type_,) = sides.values()
    assert type_.upper() in types_of(written)
    assert any("MediaPipe" in text and f"not {type_}" in text for text in report.warnings)
    with pytest.raises(judges.RuntimeFailure):
        sqnr_in_mediapipe(name, written)


def test_a_target_without_mediapipe_gets_int8():
    step = tt.Activations("int8", samples_for("classifier"))
    written, report = by_default(BUILT["classifier"][1], step, target="tflm", verify=False)
    assert types_of(written) == ["INT8", "INT8"] and not report.warnings


def test_logits_that_need_more_than_8_bits_become_float32():
    model = described.logits_far_below_zero()
    written, _ = by_default(model, tt.Activations("int8", samples_for("classifier")), verify=False)
    assert types_of(written) == ["UINT8", "FLOAT32"]
    pair = [answers("ImageClassifier", each, PICTURES) for each in (model, written)]
    assert judges.sqnr(pair[:1], pair[1:]) > 30


@pytest.mark.parametrize("step", [tt.IO("float32"), tt.Activations("float32")], ids=str)
def test_a_float_input_gets_the_normalization_that_the_uint8_one_had(step):
    path = shared("cases/built/uint8_no_normalization.tflite")
    written, _ = by_default(path, step, verify=False)
    pair = [answers("ImageClassifier", each, PICTURES) for each in (path, written)]
    assert types_of(written) == ["FLOAT32", "FLOAT32"] and judges.sqnr(pair[:1], pair[1:]) > 25


@pytest.mark.parametrize(
    ("name", "task", "size"),
    [
        ("mobilenet_v1_0.25_224_quant", "ImageClassifier", 224),
        ("coco_ssd_mobilenet_v1_1.0_quant_2018_06_29", "ObjectDetector", 300),
    ],
)
def test_a_uint8_model_that_computes_in_int8_still_takes_pixels(name, task, size):
    path, pictures = public_model(f"support/{name}"), photos.crops(2, size, photos=["chelsea"])
    written, _ = by_default(path, tt.Cast("uint8", "int8"), verify=False)
    assert types_of(written) == types_of(path)
    before, after = (answers(task, model, pictures) for model in (path, written))
    assert judges.sqnr([before], [after]) > 15
    assert np.array_equal(before.argmax(1), after.argmax(1))
