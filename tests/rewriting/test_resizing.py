"""At another size, each sample keeps its own rows, or the rewrite is refused."""

import numpy as np
import pytest

import tflite_types as tt
from tests import judges, photos
from tests.builder import normal
from tests.rewriting.graphs import VALID, Graph, Ref, built, with_input_shapes
from tests.rewriting.helpers import by_default, sqnr_between
from tests.support import cli, own_model, public_model, shared


def assert_each_sample_has_its_rows(model, least_db=100, engine="builtin", **options):
    samples = [judges.random_inputs(model, seed) for seed in range(3)]
    batch = [np.concatenate(values) for values in zip(*samples, strict=True)]
    written, _ = by_default(model, tt.Shape(*[values.shape for values in batch]), **options)
    expected = [np.concatenate(rows) for rows in zip(*judges.run_many(model, samples), strict=True)]
    actual = judges.run(written, batch, engine)
    assert [rows.shape for rows in actual] == [rows.shape for rows in expected]
    assert judges.sqnr(expected, actual) > least_db


def anchors(g, batch=1):
    fine = g.conv(g.x(batch, 8, 8, 3), 3, 4)
    coarse = g.conv(fine, 4, 4, stride=2)
    return g("CONCATENATION", *(g("RESHAPE", x, [1, -1, 2]) for x in (fine, coarse)), axis=1)


def tokens_as_rows(g):
    rows = g("TANH", g("RESHAPE", g.x(1, 6, 4), [6, 4]))
    return g("RESHAPE", rows, [1, 24])


def time_first(g):
    steps = g("TRANSPOSE", g.x(1, 6, 4), [1, 0, 2])
    return g("TRANSPOSE", g("RESHAPE", steps, [6, 1, 2, 2]), [1, 0, 2, 3])


@pytest.mark.parametrize("make", [anchors, lambda g: anchors(g, -1), tokens_as_rows, time_first])
@pytest.mark.parametrize(("target", "engine"), [("litert", "builtin"), ("tflm", "micro")])
def test_a_batch_is_carried_through_reshapes(make, target, engine):
    assert_each_sample_has_its_rows(built(make), engine=engine, target=target)


@pytest.mark.parametrize(
    "name",
    [
        "models/mediapipe/face_detection_front",
        "models/mediapipe/face_detection_full_range_sparse",
        "models/support/mobilenet_v1_0.25_224_1_metadata_1",
        "cases/public/yunet/float32",
        "cases/built/batch_one_in_reshape",
    ],
)
def test_a_batch_for_a_public_model(name):
    assert_each_sample_has_its_rows(shared(f"{name}.tflite"), least_db=80)


def test_a_batch_becomes_one_sample():
    model = built(lambda g: g("RESHAPE", g("TANH", g.x(4, 6, 2)), [4, -1]))
    assert judges.run(by_default(model, tt.Shape("1x6x2"))[0])[0].shape == (1, 12)


def test_verify_compares_at_the_new_batch():
    assert by_default(built(anchors), tt.Shape("2x8x8x3"), verify=True)[1].verification.ok


def joined_as_rows(g):
    x = g.x(1, 6, 4)
    return g("CONCATENATION", *(g("RESHAPE", t, [-1, 4]) for t in (x, g("TANH", x))), axis=0)


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (joined_as_rows, "CONCATENATION.*mix the samples"),
        (lambda g: g("SOFTMAX", g("RESHAPE", g.x(1, 6, 4), [-1]), beta=1.0), "SOFTMAX.*mix"),
        (lambda g: g("MEAN", g("RESHAPE", g.x(1, 6, 4), [-1, 4]), [0]), "MEAN.*not rows for each"),
        (lambda g: g("SLICE", g.x(1, 6, 4), [0, 0, 0], [1, 3, 4]), "SLICE.*not rows for each"),
        (
            lambda g: g("RESHAPE", g("TRANSPOSE", g.x(1, 6, 4), [1, 0, 2]), [-1, 4]),
            "RESHAPE.*interleaves",
        ),
    ],
)
def test_a_model_that_would_mix_the_samples_is_refused(make, said):
    with pytest.raises(tt.QualityError, match=said):
        by_default(built(make), tt.Shape("2x6x4"))


def test_a_state_for_one_sample_is_refused():
    with pytest.raises(tt.QualityError, match="READ_VARIABLE"):
        by_default(
            own_model("variables"),
            tt.Shape((2, *tt.load(own_model("variables")).inputs[0].shape[1:])),
        )


def test_a_dynamic_first_axis_may_be_time():
    model = built(lambda g: g("MEAN", g("RESHAPE", g.x(-1, 4), [1, -1, 4]), [1]))
    written, _ = by_default(model, tt.Shape("5x4"))
    assert sqnr_between(with_input_shapes(model, (5, 4)), written) > 100


def averaged(side):
    def make(g):
        window = {"filterHeight": side, "filterWidth": side, "strideH": 2, "strideW": 2}
        pooled = g("AVERAGE_POOL_2D", g.conv(g.x(1, side, side, 3), 3, 4), padding=VALID, **window)
        return g("RESHAPE", pooled, [-1, 4])

    return built(make)


def upsampled(side):
    def make(g):
        small = g.conv(g.x(1, side, side, 3), 3, 4, stride=2)
        return g("RESIZE_BILINEAR", small, [side, side])

    return built(make)


@pytest.mark.parametrize("exported", [averaged, upsampled])
@pytest.mark.parametrize("side", [4, 10, 16])
def test_another_picture_gives_what_an_export_at_that_size_does(exported, side):
    written, _ = by_default(exported(8), tt.Shape((1, side, side, 3)))
    assert sqnr_between(exported(side), written) > 100


def test_a_larger_photograph_gets_one_row_of_scores_and_the_same_class():
    path, answers = public_model("support/mobilenet_v2_1.0_224_quant"), []
    for side in (224, 288):
        picture = photos.crops(1, side, photos=["coffee"]) / 128 - 1
        answers += judges.run(by_default(path, tt.Shape((1, side, side, 3)))[0], [picture])
    assert answers[1].shape == (1, 1001) and answers[0].argmax() == answers[1].argmax()


def flattened(g):
    return g("RESHAPE", g.conv(g.x(1, 4, 8, 3), 3, 2), [-1, 64])


def dense(g):
    return g("FULLY_CONNECTED", g.conv(g.x(1, 4, 8, 3), 3, 2), normal(5, 64), None)


def strongest(g):
    window = {"filterHeight": 4, "filterWidth": 8, "strideH": 4, "strideW": 8}
    return g("RESHAPE", g("MAX_POOL_2D", g.x(1, 4, 8, 3), padding=VALID, **window), [-1, 3])


@pytest.mark.parametrize(
    ("make", "shape", "said"),
    [
        (flattened, "1x8x16x3", r"RESHAPE.*into \[4, 64\]"),
        (dense, "1x8x16x3", r"FULLY_CONNECTED.*into \[4, 5\]"),
        (dense, "1x8x4x3", r"FULLY_CONNECTED.*cut \[1, 8, 4, 2\]"),
        (strongest, "1x8x16x3", r"would be \[4, 3\] instead of \[1, 3\]"),
        (
            lambda g: g("SLICE", g.x(1, 4, 8, 3), [0, 0, 0, 0], [1, 4, 8, 1]),
            "1x8x16x3",
            "SLICE.*stop at 4",
        ),
        (
            lambda g: g("RESIZE_BILINEAR", g.conv(g.x(1, 4, 8, 3), 3, 2), [7, 15]),
            "1x8x16x3",
            r"still resize to \[7, 15\]",
        ),
    ],
)
def test_a_picture_that_the_constants_cannot_follow_is_refused(make, shape, said):
    with pytest.raises(tt.QualityError, match=said):
        by_default(built(make), tt.Shape(shape))


@pytest.mark.parametrize(
    "make",
    [
        anchors,
        lambda g: g("RESHAPE", g("TANH", g("RESHAPE", g.x(1, 8, 8, 3), [-1, 3])), [1, -1, 3]),
        lambda g: g("RESIZE_BILINEAR", g.x(1, 8, 8, 3), [16, 16]),
    ],
)
def test_a_model_that_follows_by_itself_is_left_to(make):
    model = built(make)
    written, _ = by_default(model, tt.Shape("1x12x16x3"))
    assert sqnr_between(with_input_shapes(model, (1, 12, 16, 3)), written) > 100


def test_what_needs_the_shape_of_a_custom_result_is_refused():
    g = Graph()
    model = g.finish(g("RESHAPE", Ref(g.op("Mine", [g.x(1, 4, 4, 3)], (1, 4, 4, 3))), [1, -1, 3]))
    with pytest.raises(tt.QualityError, match=r"custom operator Mine.*RESHAPE depends"):
        by_default(model, tt.Shape("1x8x8x3"))


def test_a_detector_with_anchors_takes_no_batch(tmp_path):
    path, out = shared("cases/built/postprocess_class_ids.tflite"), tmp_path / "out.tflite"
    shape = "x".join(map(str, (2, *tt.load(path).inputs[0].shape[1:])))
    done = cli("rewrite", path, "-o", out, "--shape", shape, status=2)
    assert "anchors" in done.stderr and not out.exists()
