"""Samples that are known to be wrong are refused, and unusual ones that may be right are not."""

import numpy as np
import pytest
from PIL import Image

import tflite_types as tt
from tests import photos
from tests.builder import Builder, normal, options
from tests.hosts import described
from tests.rewriting.helpers import by_default
from tests.support import CLASSIFIER, cli, shared
from tflite_types.rewriting.quantization.sample_checks import sample_problems
from tflite_types.samples.samples import read_samples

PICTURES = photos.crops(12, described.SIDE)
PICTURES[0, 0, 0] = 0
NORMALIZATIONS = {
    "0:1": {"mean": (0.0,), "std": (255.0,)},
    "-1:1": {"mean": (127.5,), "std": (127.5,)},
    "0:255": {"mean": (0.0,), "std": (1.0,)},
    "imagenet": described.IMAGENET,
}
PAIRS = [(stated, given) for stated in NORMALIZATIONS for given in NORMALIZATIONS]


def scaled(pixels, name):
    return (pixels - np.array(NORMALIZATIONS[name]["mean"])) / NORMALIZATIONS[name]["std"]


def refusal(model, data):
    with tt.load(model) as loaded, read_samples(loaded, data) as samples:
        return next(sample_problems(loaded, samples), None)


def classifier(name):
    return described.classifier(**NORMALIZATIONS[name])


def taking_bytes(name):
    """A model without metadata, whose input is quantized for this range."""
    b, (low, high) = Builder(), scaled(np.array([[0], [255]]), name)
    step = tt.IO(inputs="int8", ranges={"image": (low.min(), high.max())})
    return by_default(b.finish(described.features(b)), step, verify=False)[0]


@pytest.mark.parametrize("make", [classifier, taking_bytes])
@pytest.mark.parametrize(("stated", "given"), PAIRS)
def test_only_the_models_own_pixel_range_is_taken(make, stated, given):
    assert (refusal(make(stated), tt.Images(PICTURES, given)) is None) == (stated == given)


@pytest.mark.parametrize(("stated", "given"), PAIRS)
def test_only_arrays_in_the_range_of_the_metadata_are_taken(stated, given):
    problem = refusal(classifier(stated), scaled(PICTURES, given))
    assert problem is None if stated == given else "metadata says" in problem


UNUSUAL = {
    "dim": PICTURES // 3,
    "nearly black": PICTURES // 32,
    "bright": PICTURES // 2 + 128,
    "foggy": PICTURES // 4 + 100,
    "noisy": PICTURES + 12 * normal(*PICTURES.shape),
    "one": PICTURES[:1],
}


@pytest.mark.parametrize("stated", NORMALIZATIONS)
@pytest.mark.parametrize("kind", UNUSUAL)
def test_unusual_photographs_are_taken(stated, kind):
    for model in (classifier(stated), taking_bytes(stated)):
        assert refusal(model, scaled(UNUSUAL[kind], stated)) is None


@pytest.mark.parametrize(("peak", "taken"), [(1e-3, True), (1.2, True), (32767, False)])
def test_sound_may_be_quiet_or_clip_but_not_be_in_16_bit_steps(peak, taken):
    clips = normal(8, 1600)
    assert (refusal(described.audio_classifier(), clips / clips.max() * peak) is None) == taken


def test_values_that_a_quantized_input_mostly_cannot_hold():
    assert "own quantization says 0..1" in refusal(taking_bytes("0:1"), scaled(PICTURES, "0:255"))
    spiked = scaled(PICTURES, "0:1")
    spiked[0, 0, 0] = 100
    assert refusal(taking_bytes("0:1"), spiked) is None


@pytest.mark.parametrize("step", [tt.Activations, tt.Weights])
@pytest.mark.parametrize(("name", "words"), [("all_zero", "constant"), ("raw_pixels", "0..255")])
def test_the_shared_bad_samples(step, name, words):
    with pytest.raises(tt.QualityError, match=words):
        by_default(CLASSIFIER, step("int8", calibration=shared(f"cases/bad-samples/{name}.npy")))


def test_the_command_writes_nothing(tmp_path):
    for number, picture in enumerate(PICTURES):
        Image.fromarray(picture).save(tmp_path / f"{number}.png")
    out = tmp_path / "out.tflite"
    asked = "--activations", "int8", "--calibration", tmp_path, "--pixels", "-1:1"
    done = cli("rewrite", CLASSIFIER, "-o", out, *asked, status=1)
    assert "--pixels says -1..1" in done.stderr and not out.exists()


def with_state(kind, shape, table=None):
    b = Builder()
    inputs = [b.input((1, 8), name="x"), b.input((1, 8), name="state")]
    return b.finish(b.op(kind, inputs, shape, name="next", table=table))


def test_a_state_that_is_always_zero_gets_no_scale():
    data = {"x": normal(8, 8), "state": np.zeros((8, 8))}
    with pytest.raises(tt.QualityError, match="'state' is 0 in every sample"):
        by_default(with_state("ADD", (1, 8)), tt.Activations("int8", data))
    cache = with_state("CONCATENATION", (1, 16), options("Concatenation", axis=1))
    result = tt.load(by_default(cache, tt.Activations("int8", data), verify=False)[0])
    assert result.inputs[1].quantization == result.inputs[0].quantization
