"""An 8-bit image input takes pixels as they are, however dim the samples were."""

import numpy as np
import pytest

import tflite_types as tt
from tests import judges, photos
from tests.builder import Builder
from tests.hosts import described
from tests.rewriting.helpers import boundary_types, by_default
from tflite_types.samples.samples import read_samples

PICTURES = photos.crops(24, described.SIDE)
DIM = (PICTURES * 0.65).astype(np.uint8)
DESCRIBED = described.classifier(mean=(0.0,), std=(255.0,))


def bare():
    b = Builder()
    return b.finish(described.features(b))


def calibrated(model, data, **sides):
    return by_default(model, tt.Activations("int8", data, **sides))[0]


def input_parameters(model):
    return judges.parameters(judges.boundary(model)[0][0])


def raw(type_):
    return pytest.approx((1 / 255, np.iinfo(type_).min))


@pytest.mark.parametrize("type_", ["uint8", "int8"])
def test_from_the_metadata(type_):
    written = calibrated(DESCRIBED, DIM / 255, inputs=type_)
    assert input_parameters(written) == raw(type_)
    assert judges.operator_names(written).index("CONV_2D") == (type_ == "uint8")


@pytest.mark.parametrize("type_", ["uint8", "int8"])
def test_from_the_pixel_range_of_the_samples(type_):
    assert input_parameters(calibrated(bare(), tt.Images(DIM, (0, 1)), inputs=type_)) == raw(type_)


@pytest.mark.parametrize("type_", ["uint8", "int8"])
def test_from_the_input_that_the_model_had(type_):
    model, _ = by_default(bare(), tt.IO(inputs="uint8", ranges={"image": (0, 1)}), verify=False)
    assert input_parameters(calibrated(model, DIM / 255, inputs=type_)) == raw(type_)


def test_a_float_input_is_not_clipped_to_the_samples():
    tree = judges.read(calibrated(DESCRIBED, DIM / 255, keep_io=True))
    graph = tree.subgraphs[0]
    assert judges.parameters(graph.tensors[graph.operators[0].outputs[0]]) == raw("int8")


def test_the_metadata_gives_the_range_without_samples():
    written, _ = by_default(DESCRIBED, tt.IO(inputs="uint8"), verify=False)
    assert input_parameters(written) == raw("uint8")


@pytest.mark.parametrize("step", [tt.IO("uint8"), tt.Cast("int8", "uint8")], ids=str)
def test_a_model_that_was_calibrated_on_dim_photographs_comes_to_take_pixels(step):
    ranges = {"image": (0, 0.65)}
    narrow, _ = by_default(DESCRIBED, tt.IO("int8", ranges=ranges), verify=False)
    assert input_parameters(narrow)[0] == pytest.approx(1 / 392, rel=0.01)
    assert input_parameters(by_default(narrow, step, verify=False)[0]) == raw("uint8")


def test_a_range_that_contradicts_the_metadata_is_refused():
    with pytest.raises(tt.QualityError, match=r"stand for -4.*ranges=\{'image': \(0, 1\)\}"):
        by_default(DESCRIBED, tt.IO(inputs="uint8", ranges={"image": (-4, 4)}))


def test_an_input_whose_colours_are_normalized_apart_stays_float32_and_cannot_be_uint8():
    model = described.classifier(**described.IMAGENET)
    assert boundary_types(calibrated(model, tt.Images(PICTURES, "imagenet")))[0] == ["FLOAT32"]
    with pytest.raises(tt.QualityError, match=r"no one scale.*inputs='float32'"):
        calibrated(model, tt.Images(PICTURES, "imagenet"), inputs="uint8")


def test_without_metadata_such_an_input_gets_a_warning():
    step = tt.Activations("int8", tt.Images(PICTURES, "imagenet"), inputs="uint8")
    _, report = by_default(bare(), step, verify=False)
    assert any("does not take them as they are" in warning for warning in report.warnings)


def test_samples_that_a_rescue_takes_again_keep_their_pixel_range():
    with tt.load(bare()) as model, read_samples(model, tt.Images(DIM, (0, 1))) as samples:
        assert input_parameters(calibrated(bare(), samples, inputs="uint8")) == raw("uint8")
