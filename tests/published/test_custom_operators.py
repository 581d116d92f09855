"""MediaPipe's operators, and models that a chip's compiler has sealed."""

import numpy as np
import pytest

import tflite_types as tt
from tests import judges
from tests.builder import normal
from tests.published.cases import case, samples_of
from tests.rewriting.graphs import Graph
from tests.rewriting.helpers import by_default
from tests.support import cli

SAME, VALID = 1, 2


def custom(g, kind, inputs, shape, *settings):
    result = g.op(kind, list(map(int, inputs)), shape)
    g.graph.operators[-1].customOptions = np.int32(settings).view(np.uint8)
    return result


def upsampling(padding, window, side):
    g = Graph()
    inputs = g.x(1, 4, 4, 3), g.constant(normal(2, window, window, 3)), g.constant(normal(2))
    shape = 1, side, side, 2
    return g.finish(custom(g, "Convolution2DTransposeBias", inputs, shape, padding, 2, 2))


def pooling(side=2, stride=None, padding=SAME, unpadding=VALID, size=12, shows_indices=False):
    g, stride = Graph(), stride or side
    settings = stride, stride, side, side, 0, 0, 0, 0, 0
    small = 1, -(-size // stride), -(-size // stride), 3
    pooled = custom(g, "MaxPoolingWithArgmax2D", [g.x(1, size, size, 3)], small, padding, *settings)
    g.graph.operators[-1].outputs.append(indices := g.tensor(small))
    inputs, large = [g.op("TANH", [pooled], small), indices], (1, *[small[1] * side] * 2, 3)
    result = custom(g, "MaxUnpooling2D", inputs, large, unpadding, *settings)
    return g.finish(result, *[indices] * shows_indices)


MODELS = {
    "upsampling": lambda: upsampling(SAME, 2, 8),
    "overlapping upsampling": lambda: upsampling(SAME, 3, 8),
    "valid upsampling": lambda: upsampling(VALID, 3, 9),
    "pooling": pooling,
    "valid pooling": lambda: pooling(padding=VALID),
    "pooling by 3": lambda: pooling(3),
}


@pytest.mark.parametrize("name", MODELS)
def test_they_run_by_default_and_are_replaced_exactly(name):
    model = MODELS[name]()
    found = tt.check(tt.load(model))
    assert found.ok and "xnnpack-only" in {finding.code for finding in found.findings}
    ties = [np.rint(x) for x in judges.random_inputs(model)]
    for target, engines in (("litert", ("builtin", "xnnpack")), ("tflm", ("micro",))):
        fixed, _ = by_default(model, tt.Fix(), target=target)
        for inputs in (None, ties):
            expected = judges.run(model, inputs, "xnnpack")
            assert all(judges.sqnr(expected, judges.run(fixed, inputs, e)) > 100 for e in engines)


@pytest.mark.parametrize("release", ["2.14.0", "litert-1.0.1"])
@pytest.mark.parametrize("name", MODELS)
def test_the_verdict_holds_on_older_releases(name, release):
    model = MODELS[name]()
    try:
        actual = judges.run(model, engine=f"xnnpack {release}")
        right = judges.sqnr(judges.run(model, engine="xnnpack"), actual) > 100
    except judges.RuntimeFailure:
        right = False
    assert tt.check(tt.load(model), runtime=release).ok == right


def test_pools_that_xnnpack_cannot_run_are_errors():
    for model in (pooling(3, stride=2), pooling(unpadding=SAME)):
        assert not tt.check(tt.load(model))
        with pytest.raises(judges.RuntimeFailure):
            judges.run(model, engine="xnnpack")
    assert not tt.check(tt.load(pooling(shows_indices=True)))
    indices = judges.run(pooling(shows_indices=True), engine="xnnpack")[1]
    assert not np.array_equal(indices, np.rint(indices))


def test_a_pool_that_pads_is_replaced_rightly_or_left():
    model = pooling(size=11)
    fixed, _ = by_default(model, tt.Fix())
    assert judges.sqnr(*(judges.run(each, engine="xnnpack") for each in (model, fixed))) > 100


def test_a_segmenter_is_calibrated():
    path, samples = case("transpose_bias_custom"), samples_of("transpose_bias_custom")
    result, report = by_default(path, tt.Activations("int8", samples))
    inputs = [samples[0].reshape(1, 8, 8, 3)]
    assert report.verification.ok
    assert judges.sqnr(judges.run(path, inputs, "xnnpack"), judges.run(result, inputs)) > 25


def test_a_model_for_the_edge_tpu_says_so():
    path = case("edgetpu_stand_in")
    assert "Edge TPU" in cli("inspect", path).stdout
    assert "Edge TPU" in cli("check", path, status=1).stdout
    cli("check", path, "--custom-op", "edgetpu-custom-op")
    cli("rewrite", path, "--dry-run", "--target", "litert", "--custom-op", "edgetpu-custom-op")
