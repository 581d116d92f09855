import contextlib
import re
import tempfile
import tracemalloc

import ml_dtypes
import numpy as np
import pytest

import tflite_types as tt
from tests.builder import Builder, normal, options
from tests.support import CLASSIFIER, SAMPLES, cli, own_model, shared
from tflite_types.runtime.session import Session
from tflite_types.runtime.spool import Shelf
from tflite_types.samples.samples import read_samples
from tflite_types.targets.litert import XNNPACK

DATA = normal(3, 16, 16, 3)


def read(data, path=CLASSIFIER):
    with tt.load(path) as model, read_samples(model, data) as samples:
        return list(samples)


def save_folder(path):
    path.mkdir()
    np.save(path / "a.npy", DATA[0])
    np.savez(path / "b.npz", image=DATA[1:])
    (path / "._a.npy").write_bytes(b"macOS metadata")
    (path / "notes.txt").write_text("not data")


FILES = {
    "plain.npy": lambda path: np.save(path, DATA),
    "batch_axis.npy": lambda path: np.save(path, DATA[:, None]),
    "float64.npy": lambda path: np.save(path, DATA.astype(np.float64)),
    "big_endian.npy": lambda path: np.save(path, DATA.astype(">f4")),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(DATA)),
    "named.npz": lambda path: np.savez_compressed(path, image=DATA),
    "unnamed.npz": lambda path: np.savez(path, DATA),
    "x_and_y.npz": lambda path: np.savez(path, x=DATA, y=[0, 1, 2]),
    "folder": save_folder,
}
OBJECTS = [
    DATA,
    {"image": DATA},
    list(DATA),
    lambda: ([x[None]] for x in DATA),
    lambda: ({"serving_default/image": x.tolist()} for x in DATA),
]


@pytest.mark.parametrize("form", [*FILES, *OBJECTS])
def test_every_form_gives_the_same_samples(form, tmp_path):
    if isinstance(form, str):
        FILES[form](form := tmp_path / form)
    samples = read(form)
    assert {sample.values[0].dtype for sample in samples} == {np.dtype(np.float32)}
    assert np.array_equal([sample.values[0] for sample in samples], DATA[:, None])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (
            DATA.transpose(0, 3, 1, 2),
            r"expected 'image' with shape \(N, 1, 16, 16, 3\).*got \(3, 3, 16, 16\)",
        ),
        ({"imag": DATA}, r"got the keys \['imag'\].*Did you mean image"),
        (DATA * np.array([1, np.nan, 1])[:, None, None, None], "sample 1.*got NaN"),
        (DATA[:0], "no samples. Expected 'image'"),
        (iter([]), "no samples"),
        (DATA.astype(str), "expected float32 data"),
        ([[DATA[0], DATA[1]]], "got 2 unnamed"),
        (7, "not int"),
        ("missing.npy", "missing.npy: cannot read it"),
        (CLASSIFIER, "expected numeric arrays"),
    ],
)
def test_wrong_data_says_what_was_expected_and_what_came(data, message):
    with pytest.raises(tt.UsageError, match=message):
        read(data)


def test_integers_for_a_quantized_input_are_stored_values():
    path, stored = own_model("classifier_int8"), np.full((1, 16, 16, 3), 127)
    assert read(stored, path)[0].values[0] == pytest.approx(1)
    with pytest.raises(tt.UsageError, match=r"-128\.\.127.*as floats"):
        read(stored + 1, path)


def save_damaged(path):
    if path.stem in ("bfloat16", "structured"):
        np.save(path, DATA.astype(ml_dtypes.bfloat16 if path.stem == "bfloat16" else "f4,f4"))
    elif path.stem == "bad_header":
        np.save(path, DATA)
        path.write_bytes(path.read_bytes().replace(b"': (3,", b"':((3,"))
    else:
        np.savez(path, image=DATA)
        content = bytearray(path.read_bytes())
        offset, value = (8, 1) if path.stem == "encrypted" else (10, 9)
        content[content.rindex(b"PK\1\2") + offset] = value
        path.write_bytes(content)
    return path


UNREADABLE = {
    "bad_header.npy": "saved by numpy.save.*its header is damaged",
    "bfloat16.npy": "such as bfloat16: save it as float32",
    "structured.npy": "It has named fields",
    "deflate64.npz": "such as Deflate64. Unpack it",
    "encrypted.npz": "is encrypted. Unpack it",
}


@pytest.mark.parametrize("name", UNREADABLE)
@pytest.mark.parametrize("built", [True, False])
def test_an_unreadable_file_gets_its_cause(name, built, tmp_path):
    path = save_damaged(tmp_path / name) if built else shared(f"cases/bad-samples/{name}")
    with pytest.raises(tt.UsageError, match=f"{name}.*{UNREADABLE[name]}"):
        read(path)


def test_bfloat16_in_memory_is_read():
    narrow = DATA.astype(ml_dtypes.bfloat16)
    assert np.array_equal(read(narrow)[0].values[0][0], narrow[0].astype(np.float32))


def test_samples_may_be_called_x():
    assert len(read({"X": DATA, "y": np.zeros(len(DATA))})) == len(DATA)
    with pytest.raises(tt.UsageError, match="may also be called 'x'"):
        read({"x_train": DATA, "x_test": DATA})


def test_inputs_called_x_and_y_stay_inputs():
    b = Builder()
    data = b.finish(b.input((1, 2), name="x"), b.input((1, 2), name="y"))
    assert read({"x": [[1, 2]], "y": [[3, 4]]}, data)[0].values[1].tolist() == [[3, 4]]


@contextlib.contextmanager
def files_limited_to(size):
    """Writing fails past this size, as it does on a full disk. Children inherit the limit."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("packed", [False, True])
def test_a_full_disk_during_calibration_is_one_message(packed, tmp_path):
    np.savez(tmp_path / "a.npz", np.load(SAMPLES))
    command = "rewrite", CLASSIFIER, "-o", tmp_path / "out.tflite", "--activations", "int8"
    data = tmp_path / "a.npz" if packed else SAMPLES
    env = {"TMPDIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    with files_limited_to(50_000):
        done = cli(*command, "--calibration", data, status=2, env=env)
    where = re.escape(str(tmp_path)) + r".*0\.npy" * packed
    assert re.fullmatch(
        f"error: .*cannot write .*temporary file.* {where}: .*TMPDIR.*\n", done.stderr
    )
    assert [path.name for path in tmp_path.iterdir()] == ["a.npz"]


def test_a_full_disk_while_fitting_weights_names_the_folder():
    folder = re.escape(tempfile.gettempdir())
    with Shelf() as shelf, pytest.raises(tt.Error, match=folder), files_limited_to(100):
        shelf.put([np.zeros(50)], np.float32)


def test_keys_choose_signatures():
    x = normal(2, 64)
    samples = read({"x": x, "left": x, "right": x}, own_model("two_signatures"))
    assert sorted(len(sample.values) for sample in samples) == [1, 1, 2, 2]
    with pytest.raises(tt.UsageError, match="same number"):
        read({"left": x, "right": x[:1]}, own_model("two_signatures"))


def test_memory_does_not_grow_with_the_sample_count():
    b = Builder()
    model = tt.load(b.finish(b.op("TANH", [b.input((1, 50_000))], (1, 50_000))))
    peaks = []
    for count in (1, 70, 280):  # The first loads the modules.
        tracemalloc.start()
        tt.rewrite(model, tt.Activations("int8", (normal(50_000, seed=i) for i in range(count))))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1] < 70 * 200_000


def test_a_crash_of_the_runtime_is_a_message():
    b = Builder()
    table = options("DepthwiseConv2D", strideW=1, strideH=1, depthMultiplier=1)
    y = b.op(
        "DEPTHWISE_CONV_2D",
        [b.input((1, 2, 2, 2)), b.constant(normal(1, 1, 1, 2))],
        (1, 2, 2, 2),
        table=table,
    )
    with Session() as session, pytest.raises(tt.RunError, match="m: LiteRT with XNNPACK crashed"):
        session.load(tt.load(b.finish(y)), "m", XNNPACK)
        session.run(0, [normal(1, 2, 2, 2)])
