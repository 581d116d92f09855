import json
import re
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
import tflite
from hypothesis import given
from hypothesis import strategies as st

import tflite_types as tt
from tests.support import CLASSIFIER, ROOT, shared
from tflite_types.dtypes.float_text import format_float, parse_float

T = tt.TensorType


@pytest.mark.parametrize("type_", list(T))
def test_the_table_goes_in_every_direction(type_):
    element = tt.element_type(type_)
    for spec in (
        int(type_),
        type_.name,
        type_.name.lower(),
        element.ir_type,
        f"tensor<2x{element}>",
    ):
        assert tt.element_type(spec) == element
    if type_ not in (T.RESOURCE, T.VARIANT):
        assert tt.element_type(element.dtype) == element
    if element.bits and element.bits >= 8:
        assert element.dtype.itemsize * 8 == element.bits


@pytest.mark.parametrize(
    ("text", "type_", "storage", "accumulation"),
    [
        ("f16", T.FLOAT16, "f16", "f32"),
        ("bf16", T.BFLOAT16, "bf16", "f32"),
        ("f8E4M3FN", T.FLOAT8_E4M3FN, None, None),
        ("i1", T.BOOL, None, None),
        ("i4", T.INT4, None, None),
        ("i8", T.INT8, None, "i32"),
        ("i16", T.INT16, None, "i32"),
        ("si8", T.INT8, None, None),
        ("ui8", T.UINT8, None, None),
        ("complex<f64>", T.COMPLEX128, None, None),
        ("!tf_type.resource<tensor<2xf32>>", T.RESOURCE, None, None),
        ("!tf_type.qint8", T.INT8, "i8", None),
        ("!tf_type.quint16", T.UINT16, "ui16", None),
        ("!tf_type.qint32", T.INT32, "i32", None),
        ("!quant.uniform<u8:f32, 5.000000e-01:3>", T.UINT8, "ui8", None),
        ("!quant.uniform<i4<-7:7>:bf16:1, {5.000000e-01,2.500000e-01:-1}>", T.INT4, "i4", None),
        ("!quant.calibrated<f32<-1.000000e+00:2.000000e+00>>", T.FLOAT32, "f32", None),
    ],
)
def test_spellings_and_derived_types(text, type_, storage, accumulation):
    element = tt.element_type(text)
    assert (element.tensor_type, str(element)) == (type_, text)
    assert str(element.storage_type) == (storage or text)
    assert str(element.accumulation_type) == (accumulation or text)


@pytest.mark.parametrize(
    "spec", ["fp16", "HALF", " Float16 ", np.float16, np.dtype("<f2"), tflite.TensorType.FLOAT16]
)
def test_usual_spellings(spec):
    assert tt.element_type(spec).tensor_type is T.FLOAT16


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("i7", "has no TensorType"),
        ("ui2", "has no TensorType"),
        ("index", "has no TensorType"),
        ("!quant.uniform<i3:f32, 1.0>", "has no TensorType"),
        (ml_dtypes.float8_e4m3fnuz, "has no TensorType"),
        ("flaot16", "Did you mean float16"),
        (23, "not a TensorType code"),
        ("!quant.uniform<i8:f32>", "Expected a form"),
        ("!quant.uniform<i8:f32, 0>", "positive scale"),
        ("!quant.uniform<i8<-200:0>:f32, 1>", "not a range"),
        ("!quant.uniform<f16:f32, 1>", "stored as an integer"),
        ("!quant.calibrated<f32<1:0>>", "minimum"),
        (None, "not a type"),
    ],
)
def test_errors(spec, message):
    with pytest.raises(tt.UsageError, match=message):
        tt.element_type(spec)


@pytest.mark.parametrize("shape", ["", "*x", "?x0x12x"])
def test_another_element_in_the_same_shape(shape):
    assert str(tt.shaped_type(f"tensor<{shape}f32>").with_element("half")) == f"tensor<{shape}f16>"


@given(st.floats(allow_nan=False))
def test_printed_floats_read_back(value):
    assert parse_float(format_float(value)) == pytest.approx(value, rel=3e-16, abs=0)


@given(st.lists(st.sampled_from([*"<>:,{}x?*-.e019", "!quant.uniform<", "tensor<", "i8", "f32"])))
def test_any_text_parses_stably_or_is_a_usage_error(parts):
    try:
        element = tt.element_type("".join(parts))
    except tt.UsageError:
        return
    assert tt.element_type(str(element)) == element


# The importer's constants that no tensor of the file has.
IMPORTER_ONLY = {
    "mediapipe/face_detection_front.tflite": "tensor<3xi32>",  # Made from RESHAPE's options.
    "micro/conv0.tflite": "tensor<8x!quant.uniform<i8:",  # Its int64 bias, printed as i8.
    "litert/qwen_fc_blockwise_quantized.tflite": "tensor<1024x1024xi4>",  # It drops the scales.
}


def test_types_equal_those_of_the_mlir_importer():
    lines = shared("facts/mlir-types.jsonl").read_text().splitlines()
    assert len(lines) == 184
    for fact in map(json.loads, lines):
        with tt.load(shared("models") / fact["file"]) as model:
            assert [str(t.ir_type) for t in model.inputs] == fact["inputs"]
            assert [str(t.ir_type) for t in model.outputs] == fact["outputs"]
            ours = {str(tensor.ir_type) for tensor in model.tensors()}
        for text in fact["some_constants"]:
            assert str(tt.shaped_type(text)) == text
            if not text.startswith(IMPORTER_ONLY.get(fact["file"], "-")):
                assert re.sub(r"<-?\d+:\d+>", "", text) in ours, fact["file"]


def test_a_model_of_the_tflite_package_loads():
    with tt.load(tflite.Model.GetRootAs(CLASSIFIER.read_bytes())) as model:
        assert model.associated_files == ["labels.txt"]


def test_slow_or_optional_packages_load_only_when_needed():
    code = (
        "import sys, tflite_types as tt; m = tt.load(sys.argv[1]); tt.inspect(m); "
        "tt.to_bytes(tt.rewrite(m, tt.Weights('float16'))[0]); "
        "print(sorted({'tflite', 'ml_dtypes', 'ai_edge_litert', 'tensorflow'} & set(sys.modules)))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code, CLASSIFIER], cwd=ROOT).strip() == b"[]"
    )
