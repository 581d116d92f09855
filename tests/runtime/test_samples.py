import tracemalloc

import numpy as np
import pytest

import tflite_types as tt
from tests.builder import Builder, normal, options
from tests.support import CLASSIFIER, own_model
from tflite_types.runtime.samples import read_samples
from tflite_types.runtime.session import Session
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
    for count in (70, 280):
        tracemalloc.start()
        tt.rewrite(model, tt.Activations("int8", (normal(50_000, seed=i) for i in range(count))))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0] < 70 * 200_000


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
