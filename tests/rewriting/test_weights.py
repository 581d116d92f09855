import subprocess
import sys

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from hypothesis import given, settings
from hypothesis import strategies as st

import tflite_types as tt
from tests import judges
from tests.builder import Builder, normal, options
from tests.photos import crops
from tests.rewriting.helpers import assert_no_orphans, rewritten, sqnr_between, tensor_types
from tests.support import CLASSIFIER, ROOT, own_model, public_model
from tflite_types import parallel


def dense_model(weights):
    b = Builder()
    return b.finish(b.dense(b.input((1, weights.shape[1])), weights, "w"))


def test_mobilenet_halves_and_keeps_its_labels():
    path = public_model("support/mobilenet_v1_0.25_224_1_metadata_1")
    half, _ = rewritten(path, tt.Weights("float16"))
    assert 0.5 < len(half) / path.stat().st_size < 0.55
    assert tt.load(half).read_file("labels.txt").startswith(b"background")
    photos = crops(24, 224)[:, None] / 127.5 - 1
    expected, actual = (np.array([judges.run(m, [x])[0] for x in photos]) for m in (path, half))
    assert judges.sqnr([expected], [actual]) > 40


def test_face_detection_widens_exactly_and_then_runs_on_micro():
    path = public_model("mediapipe/face_detection_front")
    wide, _ = rewritten(path, tt.Weights("float32"))
    assert "DEQUANTIZE" not in judges.operator_names(wide)
    assert_no_orphans(wide)
    assert sqnr_between(path, wide) == np.inf
    assert sqnr_between(path, wide, engine="micro") > 80


@pytest.mark.parametrize(
    ("type_", "decoder", "version", "release"),
    [("float16", "DEQUANTIZE", 3, b"1.15.0"), ("bfloat16", "CAST", 7, b"2.19.0")],
)
def test_decoders_versions_and_the_way_back(type_, decoder, version, release):
    narrow, _ = rewritten(CLASSIFIER, tt.Weights(type_))
    tree = judges.read(narrow)
    assert {judges.OPERATOR_NAMES[c.builtinCode]: c.version for c in tree.operatorCodes}[
        decoder
    ] == version
    assert tt.load(narrow).metadata["min_runtime_version"] == release.ljust(16, b"\0")
    assert tt.inspect(tt.load(narrow)).scheme == type_
    wide, _ = rewritten(narrow, tt.Weights("float32"))
    assert judges.operator_names(wide) == judges.operator_names(CLASSIFIER)
    assert_no_orphans(wide)
    assert sqnr_between(narrow, wide) == np.inf


@pytest.mark.parametrize(
    ("type_", "value", "text"), [("float16", 70000, "70000"), ("int8", np.nan, "NaN")]
)
def test_a_weight_that_does_not_fit_is_named_and_left(type_, value, text):
    weights = normal(32, 32)
    weights[5, 5] = value
    data, report = rewritten(dense_model(weights), tt.Weights(type_))
    assert not report.changed and not report.complete
    assert "'w'" in report.skipped[0].reason and text in report.skipped[0].reason
    assert tensor_types(data) == {"FLOAT32"}


def test_selection_by_tensor_or_operator():
    def changed(**selection):
        return set(rewritten(CLASSIFIER, tt.Weights("float16", **selection))[1].changes[0].names)

    assert changed(only="FULLY") == {"dense/weights"}
    assert changed(only="CONV", skip="^conv2/") == {
        f"{layer}/{part}" for layer in ("expand", "project") for part in ("weights", "bias")
    }
    assert (
        "Did you mean FULLY_CONNECTED"
        in rewritten(CLASSIFIER, tt.Weights("f16", only="FULY_CONNECTED"))[1].warnings[0]
    )


@pytest.mark.parametrize("type_", ["float16", "int8", "int4"])
def test_a_buffer_shared_between_signatures_stays_shared(type_):
    tree = judges.read(rewritten(own_model("two_signatures"), tt.Weights(type_))[0])
    large = [
        t.buffer
        for g in tree.subgraphs
        for t in g.tensors
        if list(t.shape) == [32, 64] and judges.TYPE_NAMES[t.type] == type_.upper()
    ]
    assert len(large) == 2 and len(set(large)) == 1


def test_per_axis_weights_on_micro_decode_through_mul():
    data, _ = rewritten(CLASSIFIER, tt.Weights("int8"), target="tflm")
    assert judges.operator_names(data).count("MUL") == 4
    assert sqnr_between(CLASSIFIER, data, engine="micro") > 25
    assert judges.operator_names(
        rewritten(data, tt.Weights("float32"))[0]
    ) == judges.operator_names(CLASSIFIER)


def test_micro_cannot_decode_float16_and_the_report_says_so():
    _, report = rewritten(CLASSIFIER, tt.Weights("float16"), target="tflm")
    assert not report.changed
    assert any("cannot decode float16" in skip.reason for skip in report.skipped)


def test_static_weights_go_per_tensor_with_their_biases():
    path = own_model("classifier_int8")
    data, _ = rewritten(path, tt.Weights("int8", per_tensor=True, only="FULLY_CONNECTED"))
    model = tt.load(data)
    for op in model.operators():
        if op.name in ("FULLY_CONNECTED", "CONV_2D"):
            x, w, bias = (tensor.quantization.scale for tensor in op.inputs)
            assert (len(w) == 1) == (op.name == "FULLY_CONNECTED")
            assert bias == pytest.approx(x * w, rel=1e-6)
    assert sqnr_between(path, data, engine="micro") > 20


def test_rows_of_odd_length_avoid_the_packed_lookup_kernel():
    b = Builder()
    data = b.finish(
        b.op("EMBEDDING_LOOKUP", [b.input((2,), "int32"), b.constant(normal(200, 7))], (2, 7))
    )
    small, _ = rewritten(data, tt.Weights("int4"))
    assert judges.operator_names(small) == ["DEQUANTIZE", "EMBEDDING_LOOKUP"]
    assert sqnr_between(data, small) > 15


@pytest.mark.parametrize(
    ("x", "w"),
    [
        ((4, 3, 16), (4, 16, 8)),
        ((2, 4, 3, 16), (1, 4, 16, 8)),
        ((2, 4, 3, 16), (2, 1, 16, 8)),
        ((2, 4, 3, 16), (2, 4, 16, 8)),
        ((2, 4, 3, 16), (4, 16, 8)),
    ],
)
def test_batched_matmul_weights(x, w):
    b = Builder()
    data = b.finish(
        b.op(
            "BATCH_MATMUL",
            [b.input(x), b.constant(normal(*w))],
            (*x[:-1], 8),
            table=options("BatchMatMul"),
        )
    )
    small, _ = rewritten(data, tt.Weights("int8", min_elements=0))
    assert min(sqnr_between(data, small, engine=engine) for engine in ("builtin", "xnnpack")) > 35


def test_the_first_hybrid_models_label_int8_as_uint8():
    b, stored = Builder(), np.random.default_rng(0).integers(-127, 128, (8, 16)).astype(np.int8)
    w = b.constant(stored.view(np.uint8), (0.01, 0))
    data = b.finish(
        b.op("FULLY_CONNECTED", [b.input((1, 16)), w, -1], (1, 8), table=options("FullyConnected"))
    )
    assert sqnr_between(data, rewritten(data, tt.Weights("float32"))[0]) > 35


def test_dead_and_tiny_channels_keep_usable_scales():
    weights = normal(64, 64)
    weights[0], weights[1] = 0, 1e-42
    for request in (tt.Weights("int8"), tt.Weights("int4", block_size=32)):
        data, _ = rewritten(dense_model(weights), request)
        assert sqnr_between(dense_model(weights), data, engine="xnnpack") > 15


REQUESTS = [
    tt.Weights("float16", min_elements=0),
    tt.Weights("int8", min_elements=0),
    tt.Weights("int4", min_elements=0, weight_only=True, per_tensor=True),
    tt.Weights("int4", min_elements=0, block_size=8),
    tt.Weights("int2", min_elements=0),
    tt.Weights("float32"),
]


@settings(max_examples=30)
@given(
    st.lists(st.sampled_from(REQUESTS), min_size=1, max_size=3),
    st.integers(1, 9),
    st.sampled_from([7, 8, 24]),
    st.integers(1, 40),
    st.integers(1, 4),
)
def test_bytes_depend_on_neither_chunks_nor_threads_nor_repetition(
    passes, rows, columns, chunk, threads
):
    model = dense_model(normal(rows, columns))
    expected, _ = rewritten(model, *passes)
    assert rewritten(expected, passes[-1])[0] == expected
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parallel, "CHUNK", chunk)
        patch.setattr(parallel, "THREADS", threads)
        assert rewritten(model, *passes)[0] == expected


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_gibibyte_converts_in_under_150_megabytes(tmp_path):
    """Laid out as converters do it, with each buffer's table beside its data."""
    b, path = Builder(), tmp_path / "wide.tflite"
    y, weights = b.input((1, 1024)), normal(1024, 1024)
    for _ in range(256):
        y = b.dense(y, weights)
    path.write_bytes(b.finish(y))
    convert = (
        "import atexit, tflite_types.cli as c; "
        "atexit.register(lambda: print(open('/proc/self/status').read())); c.main()"
    )
    command = [sys.executable, "-c", convert, "rewrite", path, "-o", path, "--weights", "float16"]
    status = subprocess.check_output(command, cwd=ROOT, text=True)
    assert 2**29 < path.stat().st_size < 2**29 + 2**17
    path.unlink()
    assert int(status.split("VmHWM:")[1].split()[0]) * 1024 < 150e6


def hybrid_with_decoded_bias():
    b = Builder()
    weights = b.constant(np.ones((8, 16), np.int8), (0.1, 0))
    bias = b.op("DEQUANTIZE", [b.constant(np.ones(8, np.float16))], (8,))
    inputs = [b.input((1, 16)), weights, bias]
    return b.finish(b.op("FULLY_CONNECTED", inputs, (1, 8), table=options("FullyConnected")))


def hybrid_over_two_batch_axes():
    b = Builder()
    weights = b.constant((normal(16, 8) * 30).astype(np.int8), (0.1, 0))
    table = options("BatchMatMul", asymmetricQuantizeInputs=True)
    return b.finish(
        b.op("BATCH_MATMUL", [b.input((2, 4, 3, 16)), weights], (2, 4, 3, 8), table=table)
    )


@pytest.mark.parametrize("make", [hybrid_with_decoded_bias, hybrid_over_two_batch_axes])
def test_the_hybrid_forms_that_we_avoid_are_broken_and_check_knows(make):
    fixed, _ = rewritten(make(), tt.Fix())
    assert judges.failure(make(), "litert") or sqnr_between(fixed, make()) < 25
    assert not tt.check(tt.load(make())).ok
    assert tt.check(tt.load(fixed)).ok and not judges.failure(fixed, "litert")


def test_fixing_widens_only_the_weights_at_fault():
    passes = tt.Weights("int8", only="dense"), tt.Fix()
    data, report = rewritten(own_model("classifier_float16"), *passes, target="tflm")
    assert tensor_types(data) == {"FLOAT32", "INT8", "INT32"} and not report.errors


def test_blockwise_weights_that_share_buffers_keep_their_own_zero_points():
    b, outputs = Builder(), []
    x, scales = b.input((1, 32)), b.constant(np.ones((2, 1), np.float16))
    buffer = b.buffer(bytes(64))
    for zero_point in (1, 2):
        w = b.tensor((2, 32), "int8", name=f"w{zero_point}")
        table = schema.QuantizationParametersT()
        table.detailsType, table.details = 2, schema.BlockwiseQuantizationT()
        table.details.scales, table.details.blockShape = scales, [1, 32]
        table.details.zeroPoints = b.constant(np.full((2, 1), zero_point, np.int32))
        b.graph.tensors[w].buffer, b.graph.tensors[w].quantization = buffer, table
        outputs.append(b.op("FULLY_CONNECTED", [x, w, -1], (1, 2), table=options("FullyConnected")))
    model = tt.load(rewritten(b.finish(*outputs), tt.Weights("float32"))[0])
    assert [model.tensor(name).numpy().max() for name in ("w1", "w2")] == [-1, -2]
