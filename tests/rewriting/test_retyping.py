"""Casts, dequantization and boundary types."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from hypothesis import given, settings
from hypothesis import strategies as st

import tflite_types as tt
from tests import judges
from tests.builder import Builder, normal, options
from tests.photos import crops
from tests.rewriting.helpers import (
    assert_no_orphans,
    boundary_types,
    rewritten,
    sqnr_between,
    tensor_types,
)
from tests.support import CLASSIFIER, bare_classifier, own_model, public_model

MOBILENETS = ["support/mobilenet_v1_0.25_224_quant", "support/mobilenet_v2_1.0_224_quant"]


def test_int64_goes_from_loops_options_and_constants_and_comes_back():
    path = own_model("loop_int64")
    narrow, _ = rewritten(path, tt.Cast("int64", "int32"))
    assert "INT64" not in tensor_types(narrow)
    assert "CAST" not in judges.operator_names(narrow)
    inputs = [np.full_like(x, 3) if x.dtype.kind == "i" else x for x in judges.random_inputs(path)]
    assert sqnr_between(path, narrow, inputs) == np.inf
    assert sqnr_between(path, rewritten(narrow, tt.Cast("int32", "int64"))[0], inputs) == np.inf
    kept, _ = rewritten(path, tt.Cast("int64", "int32", keep_io=True))
    assert boundary_types(kept) == boundary_types(path)
    assert sqnr_between(path, kept, inputs) == np.inf


def test_int64_biases_stay():
    _, report = rewritten(own_model("classifier_int16"), tt.Cast("int64", "int32"))
    assert not report.changed and "bias" in report.skipped[0].reason


@pytest.mark.parametrize(
    ("source", "to", "value"), [("int64", "int32", 2**40), ("float32", "float16", 70000.0)]
)
def test_a_constant_that_does_not_fit_is_named(source, to, value):
    b = Builder()
    big = b.constant(np.array([1, value], source), name="big")
    data = b.finish(b.op("ADD", [b.input((2,), source), big], (2,), source, table=options("Add")))
    with pytest.raises(tt.RewriteError, match=f"'big' holds {value}"):
        rewritten(data, tt.Cast(source, to))


@pytest.mark.parametrize("type_", ["float16", "bfloat16", "float64"])
def test_narrow_floats_report_their_share_and_widen_again(type_):
    narrow, report = rewritten(bare_classifier(), tt.Cast("float32", type_))
    assert any("of 12 operators" in change.message for change in report.changes)
    assert boundary_types(narrow) == [[type_.upper()]] * 2
    wide, _ = rewritten(narrow, tt.Cast(type_, "float32"))
    assert judges.operator_names(wide) == judges.operator_names(CLASSIFIER)
    assert sqnr_between(CLASSIFIER, wide) > 100
    kept, _ = rewritten(narrow, tt.Cast(type_, "float32", keep_io=True))
    assert judges.operator_names(kept) == ["CAST", *judges.operator_names(CLASSIFIER), "CAST"]


def test_a_tensor_next_to_a_custom_operator_keeps_its_type():
    b = Builder()
    inner = b.op("NEG", [b.op("Mine", [b.op("NEG", [b.input((4,))], (4,))], (4,))], (4,))
    data, report = rewritten(b.finish(b.op("Mine", [inner], (4,))), tt.Cast("float32", "float16"))
    for op in tt.load(data).operators():
        expected = {"Mine": {"FLOAT32"}, "NEG": {"FLOAT16"}, "CAST": {"FLOAT32", "FLOAT16"}}[
            op.name
        ]
        assert {tensor.type.name for tensor in op.operands()} == expected
    assert not report.complete


def test_legacy_uint8_with_a_rescaling_concatenation_runs_on_micro():
    path = own_model("legacy_uint8")
    data, _ = rewritten(path, tt.Cast("uint8", "int8"), target="tflm")
    assert "UINT8" not in tensor_types(data) and "QUANTIZE" in judges.operator_names(data)
    assert sqnr_between(path, data, engine="micro") > 25


def test_channels_that_fit_stay_exact():
    path = own_model("legacy_uint8")
    before, after = tt.load(path), tt.load(rewritten(path, tt.Cast("uint8", "int8"))[0])
    exact = 0
    for old, new in zip(
        *([op.inputs[1] for op in m.operators() if op.name == "CONV_2D"] for m in (before, after)),
        strict=True,
    ):
        steps = old.numpy().astype(int) - old.quantization.zero_point
        factors = np.maximum(1, np.abs(steps).max((1, 2, 3)) / 127)
        assert new.quantization.scale == pytest.approx(old.quantization.scale * factors, rel=1e-6)
        assert np.array_equal(new.numpy()[factors == 1], steps[factors == 1])
        exact += (factors == 1).sum()
    assert exact


@pytest.mark.parametrize("name", MOBILENETS)
def test_fixed_mobilenets_agree_with_their_originals_on_photographs(name):
    path = public_model(name)
    fixed, _ = rewritten(path, tt.Fix(), target="tflm")
    photos = (crops(200, 224)[:, None].astype(np.float32) - 128) / 128
    original, noise, ours = (
        np.array([y[0].argmax() for y in judges.run_many(model, [[x] for x in photos], engine)])
        for model, engine in ((path, "builtin"), (path, "xnnpack"), (fixed, "builtin"))
    )
    print(name, np.mean(original == noise), np.mean(original == ours))
    assert np.mean(original == ours) >= np.mean(original == noise) - 0.05
    assert sqnr_between(path, fixed, [photos[0]], "micro") > 10


@pytest.mark.parametrize(
    "name", ["mediapipe/face_detection_front", "mlperf-tiny/kws_ref_model_float32"]
)
def test_fixed_float_models_run_on_micro(name):
    fixed, _ = rewritten(public_model(name), tt.Fix(), target="tflm")
    assert sqnr_between(public_model(name), fixed, engine="micro") > 30


@pytest.mark.parametrize(
    "name",
    [
        *MOBILENETS,
        *(
            f"mlperf-tiny/{n}"
            for n in (
                "ad01_int8",
                "kws_ref_model",
                "model_ToyCar_quant_fullint",
                "pretrainedResnet_quant",
            )
        ),
    ],
)
def test_dequantized_models_match_their_originals(name):
    path = public_model(name)
    data, _ = rewritten(path, tt.Activations("float32"))
    assert tt.check(tt.load(data), require="float").ok
    inputs = [judges.random_inputs(path, seed) for seed in range(12)]
    if name in MOBILENETS:
        inputs = [[(x[None] - 128.0) / 128] for x in crops(12, 224)]
    expected, actual = (np.array(judges.run_many(model, inputs)) for model in (path, data))
    print(name, judges.sqnr([expected], [actual]))
    assert judges.sqnr([expected], [actual]) > 15


@pytest.mark.parametrize(
    ("q", "fused", "extra"),
    [
        ((6 / 255, -128), "RELU6", []),
        ((1 / 255, -128), "RELU", ["MINIMUM"]),
        ((0.01, 5), "NONE", ["MAXIMUM", "MINIMUM"]),
    ],
)
@pytest.mark.parametrize(
    "step", [tt.Activations("float32"), tt.Cast("int8", "int16")], ids=["float", "int16"]
)
def test_a_range_that_clamps_goes_on_clamping(q, fused, extra, step):
    b = Builder()
    x = b.input((256,), "int8", (0.05, 0))
    path = b.finish(b.op("ADD", [x, x], (256,), "int8", q, table=options("Add")))
    data, _ = rewritten(path, step)
    assert sqnr_between(path, data) > 40
    if isinstance(step, tt.Activations):
        assert judges.operator_names(data) == ["ADD", *extra]
        activation = (
            judges.read(data).subgraphs[0].operators[0].builtinOptions.fusedActivationFunction
        )
        assert activation == getattr(schema.ActivationFunctionType, fused)


@settings(max_examples=12)
@given(
    st.lists(
        st.sampled_from(["float32", "float16", "int8", "uint8", "int16"]), min_size=1, max_size=4
    )
)
def test_boundary_conversions_never_pile_up(types):
    path = own_model("classifier_int8")
    data = path.read_bytes()
    for type_ in types:
        data, _ = rewritten(data, tt.IO(type_))
        assert boundary_types(data) == [[type_.upper()]] * 2
        assert [[t.name for t in side] for side in judges.boundary(data)] == [
            [b"image"],
            [b"probabilities"],
        ]
        assert len(judges.operator_names(data)) - 12 <= {"int8": 0, "float16": 3}.get(type_, 2)
    assert sqnr_between(path, data) > 35
    assert judges.operator_names(rewritten(data, tt.IO("int8"))[0]) == judges.operator_names(path)


def test_a_float_model_needs_ranges_but_softmax_brings_its_own():
    with pytest.raises(tt.UsageError, match=r"ranges=\{'image': \(MIN, MAX\)\}"):
        rewritten(bare_classifier(), tt.IO("int8"))
    with pytest.raises(tt.UsageError, match="Did you mean image"):
        rewritten(CLASSIFIER, tt.IO("int8", ranges={"imag": (0, 1)}))
    data, report = rewritten(CLASSIFIER, tt.IO("uint8", ranges={"image": (0, 1)}), target="tflm")
    assert [record["quantization"]["scale"][0] for record in report.boundary] == pytest.approx(
        [1 / 255, 1 / 256]
    )
    assert sqnr_between(CLASSIFIER, data, judges.random_inputs(data), "micro") > 35
    back, _ = rewritten(data, tt.IO("float32"))
    assert judges.operator_names(back) == judges.operator_names(CLASSIFIER)
    assert_no_orphans(back)


def test_an_input_that_is_also_an_output():
    b = Builder()
    x = b.input((4,), "int8", (0.1, 0))
    path = b.finish(x, b.op("RELU", [x], (4,), "int8", (0.1, 0)))
    data, _ = rewritten(path, tt.IO(inputs="float32", outputs="int16"))
    assert boundary_types(data) == [["FLOAT32"], ["INT16", "INT16"]]
    assert sqnr_between(path, data) > 60


def test_passes_combine():
    passes = tt.Activations("float32"), tt.Weights("float16"), tt.IO(inputs="float16")
    data, _ = rewritten(own_model("classifier_int8"), *passes)
    assert tensor_types(data) == {"FLOAT32", "FLOAT16", "INT32"}
    assert sqnr_between(own_model("classifier_int8"), data) > 20


def test_the_input_model_is_not_touched():
    b = Builder()
    model = tt.load(b.finish(b.dense(b.input((1, 64)), normal(64, 64))))
    before = tt.to_bytes(model)
    tt.rewrite(model, tt.Weights("int8"), tt.IO("float16"), tt.Fix())
    assert tt.to_bytes(model) == before
