"""`Simplify`: what it leaves of each pattern, and that the results stay the same."""

import numpy as np
import pytest

import tflite_types as tt
from tests import judges
from tests.builder import normal
from tests.rewriting.graphs import RELU, VALID, Graph, built, with_input_shapes
from tests.rewriting.helpers import assert_no_orphans, rewritten, sqnr_between
from tests.support import every_model, own_model, shared
from tflite_types.schema import metadata as md

LAST, FIRST = [0, 2, 3, 1], [0, 3, 1, 2]
CASES = {}


def case(*left):
    def register(make):
        CASES[make.__name__] = make, list(left)

    return register


def image(g, channels=3):
    return g.x(-1, 8, 8, channels)


@case("ADD")
def constants(g):
    return g("ADD", g.x(2, 3), g("EXP", g("TRANSPOSE", g.stored(normal(3, 2)), [1, 0])))


@case("TILE", "ADD")
def a_large_result_is_not_folded(g):
    return g("ADD", g.x(300, 300), g("TILE", g.stored(normal(1, 300)), [300, 1]))


@case("DEQUANTIZE", "FULLY_CONNECTED")
def compressed_weights_stay_so(g):
    weights = g("DEQUANTIZE", g.stored(normal(8, 4).astype(np.float16)), type_="float32")
    return g("FULLY_CONNECTED", g.x(1, 8), g("TRANSPOSE", weights, [1, 0]), None)


@case("DEQUANTIZE", "FULLY_CONNECTED")
def per_axis_scales_follow_their_axis(g):
    stored = g.stored((normal(8, 4) * 40).astype(np.int8), q=([0.1, 0.2, 0.3, 0.4], 0, 1))
    weights = g("TRANSPOSE", g("DEQUANTIZE", stored, type_="float32"), [1, 0])
    return g(
        "FULLY_CONNECTED", g.x(1, 8), g("RESHAPE", g("RESHAPE", weights, [4, 2, 4]), [4, 8]), None
    )


@case("TANH")
def no_ops(g):
    x = g("MUL", g("ADD", 0.0, g("TANH", g.x(2, 3))), np.ones(3, np.float32))
    x = g("PAD", g("TILE", g("SLICE", x, [0, 0], [2, -1]), [1, 1]), [[0, 0], [0, 0]])
    x = g("CAST", g("CAST", g("CONCATENATION", x), type_="float64"), type_="float32")
    return g("RELU_N1_TO_1", g("RESHAPE", g("RESHAPE", g("TRANSPOSE", x, [0, 1]), [6]), [2, 3]))


@case("ADD")
def adding_zero_that_broadcasts_is_no_no_op(g):
    return g("ADD", g.x(1, 3), np.zeros((2, 3), np.float32))


@case("CAST", "CAST")
def a_narrowing_cast_stays(g):
    return g("CAST", g("CAST", g.x(5), type_="float16"), type_="float32")


@case("RESHAPE")
def an_output_that_equals_the_input_keeps_an_operator(g):
    return g("RESHAPE", g.x(2, 3), [2, 3])


@case("CONV_2D")
def batch_norm_and_activation(g):
    x = g("SUB", g("MUL", g.conv(image(g), 3, 4), normal(4)), normal(1, 1, 1, 4, seed=1))
    return g("RELU6", g("ADD", normal(4, seed=2), g("DIV", x, 3.0), fusedActivationFunction=RELU))


@case("DEPTHWISE_CONV_2D")
def depthwise_scaling(g):
    x = g(
        "DEPTHWISE_CONV_2D",
        image(g),
        normal(1, 3, 3, 6),
        normal(6),
        strideW=1,
        strideH=1,
        depthMultiplier=2,
    )
    return g("MUL", x, normal(6, seed=3))


@case("TRANSPOSE_CONV", "RELU")
def transposed_convolution_gains_a_bias(g):
    x = g("TRANSPOSE_CONV", [1, 8, 8, 2], normal(2, 3, 3, 3), g.x(1, 4, 4, 3), strideW=2, strideH=2)
    return g("RELU", g("ADD", g("MUL", x, normal(2)), normal(2, seed=1)))


@case("CONV_2D", "MUL")
def no_scaling_through_an_activation(g):
    return g("MUL", g.conv(image(g), 3, 4, fusedActivationFunction=RELU), normal(4))


@case("CONV_2D", "MUL")
def no_scaling_by_position(g):
    return g("MUL", g.conv(image(g, 8), 8, 8), normal(8, 1))


@case("CONV_2D", "RELU")
def no_fusing_of_a_result_that_is_needed_too(g):
    x = g.conv(image(g), 3, 4)
    return x, g("RELU", x)


@case("FULLY_CONNECTED", "MUL", "FULLY_CONNECTED")
def shared_weights_are_not_copied(g):
    weights = g.stored(normal(4, 4))
    return g(
        "FULLY_CONNECTED",
        g("MUL", g("FULLY_CONNECTED", g.x(1, 4), weights, None), normal(4)),
        weights,
        None,
    )


@case("CONV_2D")
def padding(g):
    padded = g("PAD", image(g), [[0, 0], [0, 1], [0, 1], [0, 0]])
    return g.conv(padded, 3, 4, padding=VALID, stride=2)


@case("PAD", "CONV_2D")
def padding_that_same_would_not_give(g):
    padded = g("PAD", image(g), [[0, 0], [1, 1], [1, 1], [0, 0]])
    return g.conv(padded, 3, 4, padding=VALID, stride=2)


@case("CONV_2D")
def dilation(g):
    x = g("SPACE_TO_BATCH_ND", g.x(-1, 9, 8, 3), [2, 2], [[2, 3], [2, 2]])
    x = g("BATCH_TO_SPACE_ND", g.conv(x, 3, 4, padding=VALID), [2, 2], [[0, 1], [0, 0]])
    return g("RELU", g("ADD", x, normal(4)))


@case("RESHAPE", "CONV_2D", "RESHAPE")
def dilation_of_a_sequence(g):
    x = g("EXPAND_DIMS", g("SPACE_TO_BATCH_ND", g.x(-1, 16, 3), [4], [[4, 4]]), -3)
    x = g("RESHAPE", g.conv(x, 3, 5, size=(1, 3), padding=VALID), [-1, 4, 5])
    return g("RELU", g("ADD", g("BATCH_TO_SPACE_ND", x, [4], [[0, 0]]), normal(5)))


@case("CONV_2D", "LOGISTIC", "MUL", "PRELU", "PAD", "CONV_2D", "CONCATENATION", "MEAN")
def transposes_around_other_operators(g):
    x = g("TRANSPOSE", g.conv(image(g), 3, 4), FIRST)
    gated = g("PRELU", g("MUL", x, g("LOGISTIC", x)), normal(4, 1, 1))
    padded = g("PAD", gated, [[0, 0], [0, 0], [2, 0], [2, 0]])
    other = g("TRANSPOSE", g.conv(g("TRANSPOSE", padded, LAST), 4, 2, padding=VALID), FIRST)
    return g("MEAN", g("CONCATENATION", x, other, axis=1), [2, 3])


@case("TRANSPOSE", "SOFTMAX", "TRANSPOSE")
def transposes_that_are_needed(g):
    return g("TRANSPOSE", g("SOFTMAX", g("TRANSPOSE", image(g), FIRST), beta=1.0), LAST)


@case("RESHAPE")
def a_computed_shape_keeps_the_batch_dynamic(g):
    x = image(g)
    batch = g(
        "STRIDED_SLICE", g("SHAPE", x, type_="int32", outType=2), [0], [1], [1], shrinkAxisMask=1
    )
    return g("RESHAPE", x, g("PACK", batch, 192, valuesCount=2))


@case("TANH")
def dead_operators(g):
    x = g.x(4)
    g("EXP", g("SIN", x))
    g.stored(normal(100))
    g.buffer(b"nothing refers to this")
    return g("TANH", x)


@pytest.mark.parametrize("name", CASES)
def test_what_is_left(name):
    make, left = CASES[name]
    original = built(make)
    written, report = rewritten(original, tt.Simplify())
    assert judges.operator_names(written) == left
    assert report.changed == (left != judges.operator_names(original))
    assert not any(change.lossy for change in report.changes)
    assert_no_orphans(written)
    assert len(written) <= len(original) + 100
    for engine in ("builtin", "xnnpack"):
        assert sqnr_between(original, written, engine=engine) > 110
    source = judges.boundary(original)[0][0]
    if source.shapeSignature is not None:
        pair = [with_input_shapes(m, (3, *source.shape[1:])) for m in (original, written)]
        assert sqnr_between(*pair) > 110


@every_model
def test_real_models_lose_nothing(path):
    with tt.load(path) as model:
        if not tt.check(model).ok or tt.inspect(model).warnings or judges.failure(path, "litert"):
            return
        before = [[t.name for t in side] for side in (model.inputs, model.outputs)]
    written, report = rewritten(path, tt.Simplify())
    result = tt.load(written)
    assert [[t.name for t in side] for side in (result.inputs, result.outputs)] == before
    if report.changed:
        assert sqnr_between(path, written) > 80
        assert not judges.failure(written, "litert")
        assert not rewritten(written, tt.Simplify())[1].changed


@pytest.mark.parametrize("name", ["transposed_weights", "flatten_dynamic_batch"])
def test_no_transpose_or_shape_is_left(name):
    path = shared(f"cases/built/{name}.tflite")
    written, _ = rewritten(path, tt.Simplify())
    assert not {"TRANSPOSE", "SHAPE"} & set(judges.operator_names(written))
    assert sqnr_between(path, written) == np.inf


def test_an_unused_subgraph_and_an_unread_variable_go():
    g = Graph()
    x = g.x(3)
    for name in ("read", "unread"):
        handle = g.op(
            "VAR_HANDLE", [], (), "resource", table=judges.schema.VarHandleOptionsT(sharedName=name)
        )
        g.op("ASSIGN_VARIABLE", [handle, int(x)], ())
        g.graph.operators[-1].outputs = []
        if name == "read":
            g.graph.outputs.append(g.op("READ_VARIABLE", [handle], (3,)))
    g.subgraph()
    original = g.finish(int(g("TANH", g.x(2), shape=(2,))))
    written, _ = rewritten(original, tt.Simplify())
    assert judges.operator_names(written) == ["VAR_HANDLE", "ASSIGN_VARIABLE", "READ_VARIABLE"]
    assert len(judges.read(written).subgraphs) == 1
    assert sqnr_between(original, written) == np.inf


def channels_first(g, channels):
    x = g("SUB", g.x(-1, channels, 8, 6, name="image"), normal(channels, 1, 1))
    x = g("TRANSPOSE", x, LAST) if channels > 1 else g("RESHAPE", x, [-1, 8, 6, 1])
    x = g.conv(x, channels, 4)
    return g("LOGISTIC", g("TRANSPOSE", x, FIRST), name="mask"), g("TANH", x, name="features")


@pytest.mark.parametrize("channels", [1, 3])
def test_channels_last(channels):
    original = built(lambda g: channels_first(g, channels))
    model = tt.load(original)
    result, report = tt.rewrite(model, tt.Simplify(channels_last=True))
    written = tt.to_bytes(result)
    assert "TRANSPOSE" not in judges.operator_names(written)
    assert [(r["name"], r["shape"]) for r in report.boundary] == [
        ("image", [1, 8, 6, channels]),
        ("mask", [1, 8, 6, 4]),
    ]
    x = normal(1, channels, 8, 6)
    mask, features = judges.run(original, [x])
    assert (
        judges.sqnr([mask.transpose(LAST), features], judges.run(written, [x.transpose(LAST)]))
        > 110
    )
    assert tt.verify(model, result, min_sqnr=report.min_sqnr)


@pytest.mark.parametrize("shape", [(3, 8, 6), (4, 4, 4)])
def test_compare_runs_a_result_with_its_channels_last(shape):
    def make(g):
        x = g.conv(g("TRANSPOSE", g.x(1, *shape), LAST), shape[0], 4)
        return g("TRANSPOSE", x, FIRST)

    model = tt.load(built(make))
    result = tt.load(tt.to_bytes(tt.rewrite(model, tt.Simplify(channels_last=True))[0]))
    for pair in ((model, result), (result, model)):
        (output,) = tt.compare(*pair).outputs
        assert output.within(100)
    on_micro = tt.compare(model, result, target="tflm")
    assert on_micro.outputs[0].within(100) and "other sizes" not in str(on_micro.not_run_on)
    assert tt.compare(model, result, data=normal(2, *shape), latency=True).latency


def test_channels_last_on_the_public_case():
    path, x = shared("cases/built/channels_first.tflite"), normal(1, 3, 8, 8)
    written, _ = rewritten(path, tt.Simplify(channels_last=True))
    assert judges.operator_names(written) == ["CONV_2D", "CONV_2D"]
    expected = judges.run(path, [x])[0].transpose(LAST)
    assert np.array_equal(judges.run(written, [x.transpose(LAST)])[0], expected)


def test_channels_last_reorders_dimension_names():
    g = Graph()
    described = md.SubGraphMetadata(
        input_tensor_metadata=[md.TensorMetadata("image", dimension_names=list("NCHW"))]
    )
    g.metadata("TFLITE_METADATA", md.write(md.ModelMetadata(subgraph_metadata=[described])))
    written, _ = rewritten(g.done(*channels_first(g, 3)), tt.Simplify(channels_last=True))
    (graph,) = md.read(tt.load(written).metadata["TFLITE_METADATA"]).subgraph_metadata
    assert list(graph.input_tensor_metadata[0].dimension_names) == list("NHWC")


def test_channels_last_says_when_there_is_no_such_image():
    _, report = rewritten(own_model("classifier"), tt.Simplify(channels_last=True))
    assert not report.boundary and "channels first" in report.skipped[0].reason
