import os
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file

import tflite_types as tt
from tests.builder import Builder, normal
from tests.io.test_containers import bundle
from tests.support import CLASSIFIER, OWN_MODELS, cli, cli_json, model_id, own_model
from tflite_types.dtypes.values import Values
from tflite_types.graph.constant import Computed

both_formats = pytest.mark.parametrize("suffix", [".npz", ".safetensors"])


def extracted(model, path, **options):
    report = tt.extract(model, path, **options)
    if path.suffix == ".safetensors":
        return report, load_file(path)
    with np.load(path, allow_pickle=False) as file:
        return report, dict(file)


def holding(*arrays, names=None):
    builder = Builder()
    for i, array in enumerate(arrays):
        builder.constant(array, name=names and names[i])
    return tt.load(builder.finish())


def spread(parameters, shape):
    for axis, count in enumerate(parameters.shape):
        parameters = np.repeat(parameters, shape[axis] // count, axis)
    return parameters


def assert_weights_match(model, folder, suffix):
    report, raw = extracted(model, folder / f"raw{suffix}")
    _, real = extracted(model, folder / f"real{suffix}", dequantize=True)
    assert set(real) == {record["key"] for record in report.tensors} and not report.skipped
    for record in report.tensors:
        tensor, key = model.tensor(record["index"], record["subgraph"]), record["key"]
        if tensor.type == tt.TensorType.STRING:
            continue
        np.testing.assert_array_equal(raw[key], tensor.numpy().astype(raw[key].dtype), strict=True)
        np.testing.assert_array_equal(real[key], tensor.dequantize(), strict=True)
        if tensor.quantized:
            zero_point = raw[record["zero_point"]] if "zero_point" in record else np.array(0)
            steps = raw[key].astype(np.float64) - spread(zero_point, tensor.shape)
            expected = steps * spread(raw[record["scale"]], tensor.shape)
            np.testing.assert_allclose(real[key], expected, rtol=1e-6)


@both_formats
@pytest.mark.parametrize("path", OWN_MODELS, ids=model_id)
def test_weights(tmp_path, path, suffix):
    with tt.load(path) as model:
        assert_weights_match(model, tmp_path, suffix)


@both_formats
def test_blockwise_weights(tmp_path, suffix):
    builder = Builder()
    model = tt.load(builder.finish(builder.dense(builder.input((1, 64)), normal(32, 64), "w")))
    model, _ = tt.rewrite(model, tt.Weights("int4", block_size=32))
    assert_weights_match(model, tmp_path, suffix)
    report, arrays = extracted(model, tmp_path / f"w{suffix}")
    (record,) = report.tensors
    assert arrays[record["key"]].dtype == np.int8 and arrays[record["scale"]].shape == (32, 2)


def test_scales_in_a_separate_multiplication_are_applied(tmp_path):
    builder = Builder()
    stored = builder.constant(np.array([[1, 2], [3, 4]], np.int8), q=(1, 0), name="w")
    factors = builder.constant(np.array([[10], [100]], np.float32))
    out = builder.op("MUL", [builder.op("DEQUANTIZE", [stored], (2, 2)), factors], (2, 2))
    _, arrays = extracted(tt.load(builder.finish(out)), tmp_path / "w.npz", dequantize=True)
    assert arrays["w"].tolist() == [[10, 20], [300, 400]]


@both_formats
def test_types_that_the_formats_lack(tmp_path, suffix):
    builder, values = Builder(), np.array([1.5, -2])
    for dtype in (ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2):
        builder.constant(values.astype(dtype))
    builder.constant(np.array([1 + 2j]), name="complex")
    builder.constant(np.array(True), name="flag")
    builder.constant(np.zeros((0, 3), np.int16), name="empty")
    table = np.array([2, 16, 17, 19], "<i4").tobytes() + b"abc"
    builder.tensor((2,), "string", name="text", data=table)
    builder.tensor((9,), name="short", data=bytes(4))
    report, arrays = extracted(tt.load(builder.finish()), tmp_path / f"w{suffix}")
    for key in ("t0", "t1", "t2"):
        np.testing.assert_array_equal(arrays[key], values.astype(np.float32), strict=True)
    plain = suffix == ".npz"
    assert arrays["complex"].tolist() == ([1 + 2j] if plain else [[1, 2]])
    assert arrays["text"].tolist() == ([b"a", b"bc"] if plain else [[97, 0], [98, 99]])
    assert arrays["flag"].tolist() is True and arrays["empty"].shape == (0, 3)
    assert "short" not in arrays and "'short'" in report.skipped[0]


@both_formats
def test_names_stay_distinct(tmp_path, suffix):
    names = ["w", "w", "w#2", "", "", "w.npy", "__metadata__", b"\xff", b"\xfe", "%FF", "a\0b", "a"]
    names += ["a\\b", "a/b", "../é", "x" * 70_000, "x" * 70_001]
    model = holding(*(np.array([i]) for i in range(len(names))), names=names)
    report, arrays = extracted(model, tmp_path / f"w{suffix}")
    assert [arrays[record["key"]].item() for record in report.tensors] == list(range(len(names)))
    assert [r["key"] for r in report.tensors[:4]] == ["w", "w#3", "w#2", "tensor_0_3"]


@both_formats
def test_memory_is_flat(tmp_path, suffix):
    model = holding(np.ones(1, np.int8))
    tensor = model.tensor(0)
    ones = Values(1 << 25, lambda start, stop: np.ones(stop - start, np.float32))
    wide = tt.TensorType.FLOAT32
    model.subgraphs[0].update(tensor, shape=(1 << 25,), type=wide, data=Computed(ones, wide))
    tracemalloc.start()
    size = tt.extract(model, tmp_path / f"w{suffix}").size
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    (tmp_path / f"w{suffix}").unlink()
    assert peak < size * 0.6


def test_the_model_is_its_very_bytes_even_if_it_cannot_be_rewritten(tmp_path):
    builder = Builder()
    builder.graph.tensors[builder.tensor((4,))].externalBuffer = 1
    data = builder.finish()
    with pytest.raises(tt.RewriteError):
        tt.to_bytes(tt.load(data))
    cli("extract", "-", "-o", tmp_path / "m.tflite", stdin=bundle({"m": data}))
    assert (tmp_path / "m.tflite").read_bytes() == data


def test_an_edited_model_is_extracted_as_edited(tmp_path):
    model = holding(np.array([1]))
    model.tensor(0).assign([2])
    tt.extract(model, tmp_path / "m.tflite")
    assert tt.load((tmp_path / "m.tflite").read_bytes()).tensor(0).numpy() == 2


def with_files(names):
    return bundle({name: str(i) for i, name in enumerate(names)}, lead=CLASSIFIER.read_bytes())


def test_files_stay_in_the_folder(tmp_path):
    expected = {
        "labels.txt": "labels.txt",
        "LABELS.txt": "LABELS#2.txt",
        "../labels.txt": "labels#3.txt",
        f"{tmp_path}/absolute": "absolute",
        "..\\..\\back": "back",
        "C:drive": "C_drive",
        "..": "file",
        "nul.txt": "_nul.txt",
        "COM1": "_COM1",
        ".profile ": "profile",
        "\x1b[0m": "_[0m",
        "é" * 200: "é" * 100,
    }
    out = tmp_path / "a" / "b"
    report = cli_json("extract", "-", "-o", out, stdin=with_files(expected))
    assert [file["file"] for file in report["files"]] == list(expected.values())
    found = {path: path.read_text() for path in tmp_path.rglob("*") if path.is_file()}
    assert found == {out / name: str(i) for i, name in enumerate(expected.values())}


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_a_link_in_the_folder_is_not_followed(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "b").symlink_to(tmp_path / "outside")
    with pytest.raises(tt.UsageError, match="symbolic link"):
        tt.extract(tt.load(with_files("ab")), tmp_path / "out")
    assert os.listdir(tmp_path) == ["out"] and os.listdir(tmp_path / "out") == ["b"]


def test_a_file_does_not_replace_the_model(tmp_path):
    (tmp_path / "m").write_bytes(with_files("m"))
    with tt.load(tmp_path / "m") as model, pytest.raises(tt.UsageError, match="the model itself"):
        tt.extract(model, tmp_path)


@pytest.mark.parametrize(
    ("out", "dequantize", "message"),
    [
        ("w.npz", False, "nothing to extract: it has no constant"),
        ("files", False, "nothing to extract: it has no associated files"),
        ("w.safetensor", False, "Did you mean .safetensors"),
        ("m.tflite", True, "dequantize= applies"),
    ],
)
def test_refusals_write_nothing(tmp_path, out, dequantize, message):
    with pytest.raises(tt.UsageError, match=message):
        tt.extract(holding(), tmp_path / out, dequantize=dequantize)
    assert not os.listdir(tmp_path)


def test_the_command(tmp_path):
    out = tmp_path / "w.npz"
    assert (
        "tensors" in cli("extract", own_model("classifier_int8"), "-o", out, "--dequantize").stdout
    )
    with np.load(out) as arrays:
        assert np.dtype(np.int8) not in {array.dtype for array in arrays.values()}
