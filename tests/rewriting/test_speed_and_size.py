"""A default rewrite is no slower than an equivalent, and no larger than what it should shrink."""

import numpy as np
import pytest

import tflite_types as tt
from probes.accelerators import xnnpack
from tests import judges
from tests.builder import Builder, normal, options
from tests.rewriting import helpers
from tests.rewriting.helpers import sqnr_between
from tests.support import OWN_MODELS, SHARED_MODELS, model_id
from tests.verifying.support import case

SAME, VALID = 0, 1
IMAGE = (1, 8, 8, 32)
PICTURES = np.random.default_rng(0).uniform(-1, 1, (8, *IMAGE)).astype(np.float32)


def rewritten(model, *passes, **settings):
    return helpers.rewritten(model, *passes, verify=False, **settings)


def convolve(b, x, window=1, stride=1, padding=SAME, size=8, channels=32, name=None):
    weights = b.constant(normal(64, window, window, channels) / 8)
    table = options("Conv2D", strideW=stride, strideH=stride, padding=padding)
    inputs = [x, weights, b.constant(normal(64))]
    return b.op("CONV_2D", inputs, (1, size, size, 64), table=table, name=name)


def convolution(**settings):
    b = Builder()
    image = (*IMAGE[:3], settings.get("channels", 32))
    return b.finish(convolve(b, b.input(image), **settings))


def depthwise(channels=256, window=3):
    b, image = Builder(), (1, 4, 4, channels)
    inputs = [b.input(image), b.constant(normal(1, window, window, channels))]
    table = options("DepthwiseConv2D", strideW=1, strideH=1, depthMultiplier=1)
    inputs.append(b.constant(normal(channels)))
    return b.finish(b.op("DEPTHWISE_CONV_2D", inputs, image, table=table))


def unfused():
    b, image = Builder(), (1, 8, 8, 64)
    x = convolve(b, b.input(IMAGE), name="layer")
    x = b.op("MUL", [x, b.constant(normal(64))], image, table=options("Mul"))
    return b.finish(b.op("RELU", [x], image))


# Weights


@pytest.mark.parametrize("per_tensor", [False, True])
def test_xnnpack_keeps_a_depthwise_layer_with_int8_weights(per_tensor):
    written, _ = rewritten(depthwise(), tt.Weights("int8", per_tensor=per_tensor))
    assert judges.operator_names(written) == ["DEQUANTIZE", "DEPTHWISE_CONV_2D"]
    assert not xnnpack.observe(written).on_host
    for engine in ("xnnpack", "xnnpack 2.14.0"):
        assert sqnr_between(depthwise(), written, engine=engine) > 35


def test_a_convolution_that_xnnpack_takes_with_int8_weights_reads_them_directly():
    assert judges.operator_names(rewritten(convolution(), tt.Weights("int8"))[0]) == ["CONV_2D"]


@pytest.mark.parametrize("settings", [{}, {"block_size": 32}, {"per_tensor": True}], ids=str)
def test_xnnpack_keeps_a_pointwise_convolution_with_int4_weights(settings):
    step = tt.Weights("int4", **settings)
    written, _ = rewritten(convolution(), step)
    assert judges.operator_names(written) == ["FULLY_CONNECTED"]
    assert not xnnpack.observe(written).on_host
    decoded, _ = rewritten(convolution(), tt.Weights("int4", weight_only=True, **settings))
    assert all(sqnr_between(decoded, written, engine=e) > 35 for e in ("builtin", "xnnpack"))
    assert rewritten(written, step)[0] == written


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        (convolution(window=3), {}),
        (convolution(stride=2, size=4), {}),
        (convolution(channels=33), {}),
        (convolution(), {"target": "gpu"}),
        (convolution(), {"target": "tflm"}),
    ],
    ids=["window", "stride", "odd rows", "gpu", "tflm"],
)
def test_other_convolutions_stay_convolutions(model, settings):
    assert "CONV_2D" in judges.operator_names(rewritten(model, tt.Weights("int4"), **settings)[0])


# Activations


@pytest.mark.parametrize("target", ["litert", "tflm", "gpu", "ethos-u55"])
def test_operators_are_fused_before_they_are_quantized(target):
    written, _ = rewritten(unfused(), tt.Activations("int8", PICTURES), target=target)
    assert judges.operator_names(written) == ["CONV_2D"]
    assert not xnnpack.observe(written).on_host
    assert sqnr_between(unfused(), written) > 30


@pytest.mark.parametrize(
    ("selection", "kept"),
    [
        ({"skip": "RELU"}, ["CONV_2D", "RELU"]),
        ({"skip": "layer"}, ["CONV_2D", "MUL"]),
        ({"only": "CONV_2D"}, ["CONV_2D", "MUL", "RELU"]),
    ],
    ids=str,
)
def test_an_operator_that_is_left_out_is_not_fused(selection, kept):
    written, _ = rewritten(unfused(), tt.Activations("int8", PICTURES, **selection))
    assert [name for name in judges.operator_names(written) if "QUANTIZE" not in name] == kept
    assert sqnr_between(unfused(), written) > 25


@pytest.mark.parametrize(("stride", "kept"), [(1, ["CONV_2D"]), (2, ["PAD", "CONV_2D"])])
def test_padding_is_fused_only_where_it_does_not_depend_on_the_size(stride, kept):
    b, before = Builder(), 2 - stride
    amounts = b.constant(np.array([[0, 0], [before, 1], [before, 1], [0, 0]], np.int32))
    x = b.op("PAD", [b.input(IMAGE), amounts], (1, 9 + before, 9 + before, 32))
    model = b.finish(convolve(b, x, 3, stride, VALID, 8 // stride))
    assert judges.operator_names(rewritten(model, tt.Activations("int8", PICTURES))[0]) == kept


def transposed_with_relu():
    b, result = Builder(), (1, 16, 16, 8)
    inputs = [b.constant(np.array(result, np.int32)), b.constant(normal(8, 2, 2, 32))]
    table = options("TransposeConv", strideW=2, strideH=2)
    x = b.op(
        "TRANSPOSE_CONV", [*inputs, b.input(IMAGE), b.constant(normal(8))], result, table=table
    )
    return b.finish(b.op("RELU", [x], result))


@pytest.mark.parametrize(
    ("type_", "settings", "is_fused"),
    [
        ("int8", {}, True),
        ("int8", {"runtime": "2.11"}, False),
        ("int16", {"target": "tflm"}, False),
    ],
    ids=str,
)
def test_nothing_is_fused_that_the_target_would_get_wrong(type_, settings, is_fused):
    written, report = rewritten(transposed_with_relu(), tt.Activations(type_, PICTURES), **settings)
    assert judges.operator_names(written) == ["TRANSPOSE_CONV", *["RELU"] * (not is_fused)]
    assert report.complete


# Size


def sharing(second):
    """Two tensors of different shapes on one buffer: a dense layer's weights, and `second`'s."""
    b = Builder()
    x, other = b.input((1, 64)), b.tensor((1, 16, 64))
    y = b.dense(x, normal(16, 64), name="weights")
    b.graph.tensors[other].buffer = len(b.tree.buffers) - 1
    return b.finish(y, b.op(second, [x, other], (1, 16, 64)))


def thin():
    b = Builder()
    return b.finish(b.dense(b.input((1, 2)), normal(1024, 2)))


def half_depthwise():
    return rewritten(depthwise(), tt.Weights("float16"))[0]


def integer_thin():
    return rewritten(thin(), tt.Activations("int8", normal(8, 1, 2), per_tensor=True))[0]


@pytest.mark.parametrize(
    ("make", "type_"),
    [
        (lambda: sharing("SQUARED_DIFFERENCE"), "int8"),
        (thin, "int8"),
        (half_depthwise, "int8"),
        (integer_thin, "int4"),
    ],
    ids=["shared", "thin", "float16", "integer"],
)
def test_weights_stay_where_they_would_grow_the_file(make, type_):
    model, _ = rewritten(make())
    forced, _ = rewritten(model, tt.Weights(type_, min_elements=0))
    written, report = rewritten(model, tt.Weights(type_))
    assert len(written) == len(model) < len(forced)
    assert "no-gain" in [skip.code for skip in report.skipped]


def test_a_shared_buffer_goes_only_if_every_reader_is_selected():
    model = sharing("SQUARED_DIFFERENCE")
    assert not rewritten(model, tt.Weights("float16", only="FULLY"))[1].changed


def sums():
    b = Builder()
    x, first, second = b.input((64,)), b.constant(normal(16, 64)), b.tensor((1, 16, 64))
    b.graph.tensors[second].buffer = b.graph.tensors[first].buffer
    pairs = (first, (16, 64)), (second, (1, 16, 64))
    return b.finish(*(b.op("ADD", [x, y], shape, table=options("Add")) for y, shape in pairs))


@pytest.mark.parametrize("step", [tt.Weights("float16"), tt.Cast("float32", "float16")], ids=str)
def test_tensors_of_different_shapes_go_on_sharing_a_buffer(step):
    model = sums()
    written, _ = rewritten(model, step)
    sizes = [len(buffer.data) for buffer in judges.read(written).buffers if buffer.data is not None]
    assert [size for size in sizes if size > 64] == [2 * 16 * 64]
    assert sqnr_between(model, written) > 50


def test_the_codebook_does_not_grow():
    model = case("built/codebook_shared_buffer")
    assert len(rewritten(model, tt.Weights("float16"))[0]) < model.stat().st_size
    assert not any(rewritten(model, tt.Weights(type_))[1].changed for type_ in ("int8", "int4"))


@pytest.mark.parametrize("path", OWN_MODELS + SHARED_MODELS[::7], ids=model_id)
def test_no_file_grows_from_narrower_weights(path):
    for step in (tt.Weights("int4"), tt.Weights("int4", block_size=32)):
        report = rewritten(path, step)[1]
        assert not report.changed or report.bytes_after < report.bytes_before
