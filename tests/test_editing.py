"""What users set or build through the public names is what gets saved."""

import copy
import gc
import pickle
import subprocess
import sys
import zipfile
from io import BytesIO

import numpy as np
import pytest

import tflite_types as tt
from tests import judges
from tests.builder import Builder, normal, options
from tests.hosts import described
from tests.support import CLASSIFIER, own_model
from tflite_types import schema


def saved(model):
    return tt.load(tt.to_bytes(model))


# Attributes


def test_metadata_is_set_and_deleted(tmp_path):
    model = tt.load(described.classifier())
    model.metadata["version"] = b"1.2"
    model.metadata.update(empty=b"")
    del model.metadata["TFLITE_METADATA"]
    tt.extract(model, tmp_path / "out.tflite")
    assert tt.load(tmp_path / "out.tflite").metadata == {"version": b"1.2", "empty": b""}
    model.metadata = {"only": b"this"}
    assert dict(saved(model).metadata) == {"only": b"this"}


def test_files_are_added_replaced_and_removed():
    model = tt.load(described.classifier())
    model.write_file("notes é.txt", b"a")
    model.write_file("labels.txt", b"b")
    with zipfile.ZipFile(BytesIO(tt.to_bytes(model))) as packed:
        assert {n: packed.read(n) for n in packed.namelist()} == {
            "notes é.txt": b"a",
            "labels.txt": b"b",
        }
    for name in model.associated_files:
        model.write_file(name, None)
    assert saved(model).associated_files == [] and b"PK\5\6" not in tt.to_bytes(model)


@pytest.mark.parametrize(
    "edit",
    [
        "model.metadata['version'] = '1.2'",
        "model.associated_files.append('a.txt')",
        "model.associated_files['a.txt'] = b''",
        "model.associated_files = []",
        "model.write_file('absent.txt', None)",
        "model.inputs = []",
        "weights.type = tt.TensorType.FLOAT16",
        "weights.shape = (3,)",
        "weights.name = 5",
        "weights.quantization = (0.5, 0)",
        "weights.constant = False",
        "weights.producer = None",
        "weights.consumers.append(None)",
        "op.version = 2",
        "op.options = {'beta': 1}; tt.to_bytes(model)",
        "op.inputs[0] = tt.load(CLASSIFIER).inputs[0]; tt.to_bytes(model)",
    ],
)
def test_an_edit_that_cannot_work_raises(edit):
    model = tt.load(CLASSIFIER)
    names = {
        "model": model,
        "weights": model.tensor("dense/weights"),
        "op": next(model.operators()),
    }
    with pytest.raises((tt.UsageError, AttributeError)):
        exec(edit, globals() | names)


def test_names_shapes_and_scales_are_saved():
    model = tt.load(own_model("classifier_int8"))
    image = model.inputs[0]
    image.name, image.shape, image.quantization = "x", [2, 16, 16, 3], tt.Quantization.of(0.5, 3)
    assert (
        str(saved(model).tensor("x").ir_type)
        == "tensor<2x16x16x3x!quant.uniform<i8:f32, 5.000000e-01:3>>"
    )


def test_producers_and_consumers_follow_edits_and_outlive_the_model():
    scores = tt.load(CLASSIFIER).outputs[0]
    gc.collect()
    softmax = scores.producer
    logits, earlier = softmax.inputs[0], softmax.inputs[0].producer.inputs[0]
    assert softmax.name == "SOFTMAX" and logits.consumers == (softmax,) and scores.consumers == ()
    softmax.inputs[0] = earlier
    assert logits.consumers == () and earlier.consumers == (logits.producer, softmax)
    result, _ = tt.rewrite(tt.load(CLASSIFIER), tt.Weights("float16"), verify=False)
    assert [op.name for op in result.tensor("dense/weights").consumers] == ["DEQUANTIZE"]
    assert result.inputs[0].producer is None


# Retyping one tensor


@pytest.mark.parametrize(
    ("name", "type_", "least_db"),
    [
        ("dense/weights", "float16", 50),
        ("dense/weights", "int8", 25),
        ("conv1/weights", "float16", 50),
        ("conv1/bias", "float16", 50),
        ("conv1/bias", "int16", 50),
        ("image", "float16", 50),
        ("probabilities", "float16", 50),
        ("probabilities", "!quant.uniform<u8:f32, 0.00390625>", 30),
        ("conv1", "float16", 50),
    ],
)
def test_one_tensor_is_retyped(name, type_, least_db):
    model = tt.load(CLASSIFIER)
    name = model.inputs[0].consumers[0].outputs[0].name if name == "conv1" else name
    result, report = tt.rewrite(model, tt.Retype(name, type_))
    wanted = tt.element_type(type_).tensor_type
    # XNNPACK wants a convolution's bias in float16 where its weights are.
    expected = {name, "conv1/bias"} if name == "conv1/weights" else {name}
    assert {t.name for t in result.tensors() if t.type == wanted} == expected and report.changed
    inputs = judges.random_inputs(CLASSIFIER)
    for engine in ("builtin", "xnnpack"):
        outputs = judges.run(tt.to_bytes(result), inputs, engine)
        assert judges.sqnr(judges.run(CLASSIFIER, inputs), outputs) > least_db


@pytest.mark.parametrize(
    ("name", "type_", "says"),
    [
        ("image", "int8", "needs a scale"),
        ("image", "string", "cannot convert"),
        ("imag", "f16", "image"),
    ],
)
def test_what_cannot_be_retyped_is_refused(name, type_, says):
    with pytest.raises(tt.Error, match=says):
        tt.rewrite(tt.load(CLASSIFIER), tt.Retype(name, type_))


@pytest.mark.parametrize(
    ("only", "changes"), [("conv1/weights", True), ("^conv1/weights$", True), ("conv1", False)]
)
def test_a_small_weight_is_narrowed_if_it_is_named(only, changes):
    result, _ = tt.rewrite(tt.load(CLASSIFIER), tt.Weights("float16", only=only))
    assert (result.tensor("conv1/weights").type == tt.TensorType.FLOAT16) == changes


# The raw tables


def with_codes(builtin, deprecated):
    b = Builder()
    y = b.op("MUL", [b.input((2,))] * 2, (2,), table=options("Mul"))
    code = b.tree.operatorCodes[0]
    code.builtinCode, code.deprecatedBuiltinCode = builtin, deprecated
    return b.finish(y)


def stored_codes(data):
    code = judges.schema.OperatorCodeT.InitFromObj(
        judges.schema.Model.GetRootAs(data).OperatorCodes(0)
    )
    return code.deprecatedBuiltinCode, judges.operator_names(data)[0]


@pytest.mark.parametrize(
    ("builtin", "deprecated", "is_true"),
    [(18, 18, True), (0, 18, True), (18, 0, False), (3, 18, False)],
)
def test_both_codes_are_read_and_written(builtin, deprecated, is_true):
    data = with_codes(builtin, deprecated)
    code = (root := schema.read(data)).operator_codes[0]
    assert (code.builtin_code, code.deprecated_builtin_code) == (schema.BuiltinOperator.MUL, 18)
    assert stored_codes(schema.write(root)) == (18, "MUL")
    assert ("operator-code" not in [f.code for f in tt.check(tt.load(data)).findings]) == is_true
    fixed, _ = tt.rewrite(tt.load(data), tt.Fix())
    assert "operator-code" not in [f.code for f in tt.check(saved(fixed)).findings]


@pytest.mark.parametrize(("name", "deprecated"), [("ADD", 0), ("SUB", 41), ("GELU", 127)])
def test_an_edited_code_changes_in_both_fields(name, deprecated):
    builtin = schema.BuiltinOperator[name]
    roots = [schema.read(with_codes(18, 18)) for _ in range(3)]
    roots[0].operator_codes[0].builtin_code = builtin
    roots[1].operator_codes = [roots[1].operator_codes[0].replace(builtin_code=builtin)]
    roots[2].operator_codes = [schema.OperatorCode(builtin_code=builtin)]
    assert [stored_codes(schema.write(root)) for root in roots] == [(deprecated, name)] * 3


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda root: pickle.loads(pickle.dumps(root))])
@pytest.mark.parametrize(
    "data", [described.classifier(), own_model("classifier_int8").read_bytes() + b"tail"], ids=len
)
def test_a_copy_of_a_root_writes_the_same_file(clone, data):
    root = schema.read(data)
    assert schema.write(clone(root)) == schema.write(root)


def test_schema_needs_no_import_of_its_own():
    code = "import tflite_types as tt; tt.schema.read, tt.schema.metadata.read"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_root_is_told_apart_from_a_model():
    with pytest.raises(tt.UsageError, match=r"schema\.write\(root\)"):
        tt.check(schema.read(CLASSIFIER.read_bytes()))


# Building


def test_a_built_model_computes_what_numpy_does():
    b, kernel, matrix = tt.Builder(), normal(4, 1, 1, 3), normal(6, 4, seed=1)
    x = b.input("image", (-1, 5, 5, 3))
    y = b.op(
        "MEAN", b.op("CONV_2D", x, kernel, [0.0] * 4, fused_activation_function="relu"), [1, 2]
    )
    halves = b.op(
        "SPLIT", 1, b.op("FULLY_CONNECTED", y, matrix, None), num_splits=2
    ).producer.outputs
    best = b.op("ARG_MAX", halves[1], 1, name="best")
    model = b.finish(b.op("SOFTMAX", halves[0]), best, b.op("LESS", *halves))
    assert [str(t.ir_type) for t in model.outputs] == [
        "tensor<?x3xf32>",
        "tensor<?xi32>",
        "tensor<?x3xi1>",
    ]
    assert tt.check(model) and model.tensor("best").producer.name == "ARG_MAX"
    image = normal(1, 5, 5, 3)
    first, second = np.split(np.maximum(image @ kernel[:, 0, 0].T, 0).mean((1, 2)) @ matrix.T, 2, 1)
    expected = [np.exp(first) / np.exp(first).sum(), second.argmax(1), first < second]
    assert judges.sqnr(expected, judges.run(tt.to_bytes(model), [image])) > 80


def test_a_quantized_layer_gets_its_version():
    b, scaled = tt.Builder(), "!quant.uniform<i8:f32, {}>".format
    x, weights = b.input("x", (1, 2), scaled(0.5)), b.constant([[1.0, -2.0]], scaled(0.25))
    model = b.finish(b.op("FULLY_CONNECTED", x, weights, None, type=scaled(0.125)))
    assert next(model.operators()).version > 1
    assert judges.run(tt.to_bytes(model), [np.array([[3, 0.5]])])[0] == 2


@pytest.mark.parametrize(
    ("call", "says"),
    [
        (lambda b, x: b.op("CONV2D", x), "CONV_2D"),
        (lambda b, x: b.op("SOFTMAX", x, betta=1), "beta"),
        (lambda b, x: b.op("ADD", x, [1.0, 2.0]), r"\[1, 3\], \[2\]"),
        (lambda b, x: b.op("ADD", x), "lacks"),
        (lambda b, x: b.op("CAST", x), "type="),
        (lambda b, x: tt.Builder().op("ABS", x), "this builder"),
        (lambda b, x: b.finish(), "outputs"),
    ],
)
def test_a_slip_in_building_is_named(call, says):
    b = tt.Builder()
    with pytest.raises(tt.UsageError, match=says):
        call(b, b.input("x", (1, 3)))


# Blockwise types


def test_blockwise_weights_map_to_the_sub_channel_type_and_back():
    b = tt.Builder()
    model = b.finish(
        b.op("FULLY_CONNECTED", b.input("x", (1, 64)), b.constant(normal(4, 64), name="w"), None)
    )
    narrow, _ = tt.rewrite(model, tt.Weights("int4", block_size=32, only="w"), verify=False)
    weights = saved(narrow).tensor("w")
    element = tt.shaped_type(str(weights.ir_type)).element
    assert element == weights.ir_type.element and element.block_sizes == {0: 1, 1: 32}
    assert element.storage_type == tt.element_type("i4")
    again = saved(b.finish(b.constant(weights.numpy(), element, "again"))).tensor("again")
    assert again.ir_type == weights.ir_type and (again.dequantize() == weights.dequantize()).all()


def test_a_sub_channel_type_prints_as_mlir_does():
    element = tt.element_type("!quant.uniform<u8:f32:{0:1,1:2},{{2.0:120,3.0:127},{4.0,5.0}}>")
    assert str(element) == (
        "!quant.uniform<u8:f32:{0:1, 1:2}, "
        "{{2.000000e+00:120, 3.000000e+00:127}, {4.000000e+00, 5.000000e+00}}>"
    )


@pytest.mark.parametrize(
    "rest",
    [
        "{0:1,1:2},{{1.0,2.0},{3.0}}",
        "{0:1},{{1.0,2.0}}",
        "{1:0},{{1.0,2.0}}",
        "{2:1},{{1.0}}",
        "{0:1},{{1.0}",
    ],
)
def test_a_malformed_sub_channel_type_is_refused(rest):
    with pytest.raises(tt.UsageError):
        tt.element_type(f"!quant.uniform<i8:f32:{rest}>")
