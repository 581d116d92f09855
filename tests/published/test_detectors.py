"""SSD detectors, and the whole numbers in a model's outputs."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

import tflite_types as tt
from tests import judges, photos
from tests.builder import normal
from tests.published.cases import as_inputs, case, samples_of
from tests.rewriting.graphs import Graph, built
from tests.rewriting.helpers import boundary_types, by_default
from tests.support import cli, cli_json, public_model

SSD = "TFLite_Detection_PostProcess"
COCO = "support/coco_ssd_mobilenet_v1_1.0_quant_2018_06_29"


def detector(q=None, type_="float32", **changed):
    """It takes the encodings and the scores of 16 anchors that lie side by side."""
    g = Graph()
    anchors = np.float32([[0.5, (i + 0.5) / 16, 0.5, 0.05] for i in range(16)])
    inputs = [g.x(1, 16, 4, type_=type_, q=q), g.x(1, 16, 21, type_=type_, q=q)]
    stored = np.rint(anchors / q[0] + q[1]).astype(type_) if q else anchors
    first = g.op(SSD, [*map(int, inputs), g.constant(stored, q)], (1, 5, 4))
    op = g.graph.operators[-1]
    op.outputs = [first, g.tensor((1, 5)), g.tensor((1, 5)), g.tensor((1,))]
    settings = {"max_detections": 5, "max_classes_per_detection": 1, "num_classes": 20}
    settings |= {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.5}
    settings |= {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
    op.customOptions = np.frombuffer(flexbuffers.Dumps(settings | changed), np.uint8)
    return g.finish(*op.outputs)


def best(model, inputs, engine="builtin"):
    boxes, classes, scores, count = judges.run(model, inputs, engine)
    assert count[0] >= 1
    return classes[0, 0], scores[0, 0], *boxes[0, 0]


def assert_same_best(original, result, inputs, tolerance):
    expected = best(original, inputs)
    for engine in ("builtin", "xnnpack", "micro"):
        found = best(result, inputs, engine)
        assert found[0] == expected[0] and np.allclose(found, expected, atol=tolerance), engine


def test_a_uint8_detector_is_fixed_for_micro():
    original = detector((1 / 255, 0), "uint8")
    inputs = judges.random_inputs(original, low=0)
    assert not tt.check(tt.load(original), target="tflm")
    assert_same_best(original, by_default(original, tt.Fix(), target="tflm")[0], inputs, 1e-5)


@pytest.mark.parametrize(
    "changed", [{"nms_iou_threshold": 0.0}, {"nms_iou_threshold": 1.5}, {"num_classes": 17}]
)
def test_options_that_the_kernel_refuses_are_errors(changed):
    assert tt.check(tt.load(detector())) and not judges.failure(detector(), "litert")
    assert not tt.check(tt.load(detector(**changed)))
    assert judges.failure(detector(**changed), "litert")


def test_several_classes_for_a_box_need_regular_suppression_on_micro():
    several = tt.Option(f"{SSD}.max_classes_per_detection", 3)
    wrong, _ = by_default(detector(), several)
    assert not tt.check(tt.load(wrong), target="tflm")
    right, _ = by_default(wrong, tt.Option(f"{SSD}.use_regular_nms", True), target="tflm")
    expected, actual = (judges.run(right, engine=engine) for engine in ("builtin", "micro"))
    assert np.array_equal(expected[1][0, :5], actual[1][0, :5]) and expected[3] == actual[3]


def test_int8_boxes_are_an_error():
    model = detector((1 / 255, -128), "int8")
    assert not tt.check(tt.load(model)) and judges.failure(model, "litert")


def test_a_published_ssd_finds_the_same_on_micro():
    path = public_model(COCO)
    fixed, _ = by_default(path, tt.Fix(), target="tflm")
    for picture in photos.crops(2, 300, photos=("astronaut", "coffee")):
        assert_same_best(path, fixed, [(picture[None] - 128.0) / 128], 0.02)


def test_an_ssd_without_stored_shapes_finds_the_same_on_micro():
    name = "postprocess_no_stored_shapes"
    assert not tt.check(tt.load(case(name)), target="tflm")
    fixed, _ = by_default(case(name), tt.Fix(), target="tflm")
    for inputs in as_inputs(samples_of(name)[:3], (1, 8, 8, 3)):
        assert_same_best(case(name), fixed, inputs, 1e-4)


@pytest.mark.parametrize("name", ["postprocess_class_ids", "postprocess_no_stored_shapes"])
def test_a_calibrated_ssd_keeps_whole_classes_and_runs_on_micro(name):
    step = tt.Activations("int8", samples_of(name))
    result, _ = by_default(case(name), step, target="tflm")
    assert boundary_types(result) == [["INT8"], ["FLOAT32"] * 4]
    for inputs in as_inputs(samples_of(name)[:3], (1, 8, 8, 3)):
        classes = judges.run(result, inputs, "micro")[1]
        assert np.array_equal(classes, np.rint(classes))
        assert_same_best(result, result, inputs, 0.01)


def test_an_ssd_that_is_int8_already_gets_no_advice_to_do_it_again(tmp_path):
    samples = case("postprocess_class_ids").with_suffix(".npy")
    flags = "--activations", "int8", "--calibration", samples, "--dry-run"
    done = cli("rewrite", case("postprocess_already_int8"), *flags)
    assert "already" in done.stdout + done.stderr
    assert "--calibration DATA" not in done.stdout + done.stderr


def test_an_index_that_leaves_as_a_float_is_not_quantized():
    def make(g):
        scores = g("FULLY_CONNECTED", g.x(1, 8), normal(1000, 8), None)
        index = g("ARG_MAX", scores, 1, type_="int32", outputType=2)
        return scores, g("ADD", g("CAST", index, type_="float32"), 1.0)

    result, _ = by_default(built(make), tt.Activations("int8", normal(64, 8)))
    assert boundary_types(result) == [["INT8"], ["INT8", "FLOAT32"]]
    for inputs in as_inputs(normal(8, 8, seed=1), (1, 8)):
        scores, number = judges.run(result, inputs)
        assert number == scores.argmax() + 1


def test_options_are_shown_and_set(tmp_path):
    path, out = tmp_path / "ssd.tflite", tmp_path / "more.tflite"
    path.write_bytes(detector())
    assert "max_detections=5" in cli("inspect", path, "--ops").stdout
    cli("rewrite", path, "-o", out, "--option", f"{SSD}.max_detections=12")
    assert "12" in str(cli_json("inspect", out, "--ops")["operators"][0]["custom_options"])
    inputs = judges.random_inputs(path, low=0)
    for engine in ("builtin", "micro"):
        few, many = (judges.run(model, inputs, engine) for model in (path, out))
        assert many[3] == 12 and many[0].shape == (1, 12, 4)
        assert all(np.array_equal(a, b[:, :5]) for a, b in zip(few[:3], many, strict=False))


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("max_detections", 5, "OPERATOR.NAME"),
        ("NMS.max_detections", 5, "no operator 'NMS'"),
        (f"{SSD}.max_detection", 5, "no option 'max_detection'.*max_detections"),
        (f"{SSD}.max_detections", 2.5, "takes a whole number"),
        (f"{SSD}.max_detections", 0, "max_detections is 0"),
        (f"{SSD}.nms_iou_threshold", 7, "nms_iou_threshold is 7"),
        (f"{SSD}.use_regular_nms", "maybe", "one of true, false"),
    ],
)
def test_a_wrong_option_is_refused(name, value, message):
    with pytest.raises(tt.Error, match=message):
        by_default(detector(), tt.Option(name, value))


def test_a_builtin_option_is_set_with_the_shapes_that_follow():
    def convolution(stride):
        return built(lambda g: g("RELU", g.conv(g.x(1, 8, 8, 2), 2, 3, stride=stride)))

    steps = [tt.Option(f"CONV_2D.stride_{axis}", 2) for axis in "hw"]
    result, _ = by_default(convolution(1), *steps)
    assert judges.sqnr(judges.run(convolution(2)), judges.run(result, engine="micro")) > 100


def test_another_size_is_refused_for_the_anchors():
    with pytest.raises(tt.RewriteError, match="anchors"):
        by_default(case("postprocess_class_ids"), tt.Shape("1x16x16x3"))
