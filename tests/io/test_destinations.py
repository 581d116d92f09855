"""Where a model is written: over other files, to streams, and never over sample data."""

import io
import os
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import tflite_types as tt
from tests.io.test_containers import BIG, SMALL, bundle, put
from tests.support import CLASSIFIER, ROOT, SAMPLES, bare_classifier, cli
from tflite_types.cli import app
from tflite_types.io import atomic


def labelled():
    file = io.BytesIO(SMALL)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labels.txt", "cat")
    return file.getvalue()


def piped(*arguments, stdin=b""):
    command = [sys.executable, "-m", "tflite_types", *map(str, arguments), "-o", "-"]
    return subprocess.run(command, input=stdin, capture_output=True, cwd=ROOT)


@pytest.mark.parametrize(
    "data", [labelled(), bundle({"m": BIG, "notes": b"x"})], ids=["zip", "task"]
)
def test_standard_output_gets_what_a_file_would(tmp_path, data):
    tt.save(tt.rewrite(tt.load(data), tt.Strip())[0], tmp_path / "out")
    done = piped("rewrite", "-", "--strip", stdin=data)
    assert done.stdout == (tmp_path / "out").read_bytes()
    assert b"Wrote to standard output" in done.stderr and done.returncode == 0


def test_extracting_to_standard_output():
    assert piped("extract", "-", stdin=bundle({"m": BIG})).stdout == BIG


@pytest.mark.parametrize(("flag", "status"), [("--json", 2), ("--strict", 1), ("--header", 2)])
def test_a_refusal_leaves_standard_output_empty(flag, status):
    done = piped("rewrite", CLASSIFIER, flag)
    assert (done.stdout, done.returncode) == (b"", status) and b"error: " in done.stderr


def test_no_model_is_written_to_a_terminal():
    ours, theirs = pytest.importorskip("pty").openpty()
    done = cli("rewrite", CLASSIFIER, "-o", "-", status=2, preexec_fn=lambda: os.dup2(theirs, 1))
    os.close(ours), os.close(theirs)
    assert "that is a terminal" in done.stderr


def test_save_takes_a_binary_file(tmp_path):
    model, file = tt.load(labelled()), io.BytesIO()
    file.write(b"before")
    assert tt.save(model, file) == len(tt.to_bytes(model))
    assert file.getvalue() == b"before" + tt.to_bytes(model)
    member = tt.load(bundle({"m": SMALL}))
    for name in ("m.tflite", "m.task", "m.cc"):
        tt.save(member, tmp_path / name)
        expected = (tmp_path / name).read_bytes()
        with open(tmp_path / name, "wb") as named:
            tt.save(member, named)
        assert (tmp_path / name).read_bytes() == expected


@pytest.mark.parametrize(
    ("flag", "data", "out"),
    [
        ("--calibration", "data/a.npy", "data/a.npy"),
        ("--verify", "data/a.npy", "data/../data/a.npy"),
        ("--calibration", "data", "data/a.npy"),
    ],
)
def test_sample_data_is_not_replaced(tmp_path, flag, data, out):
    (tmp_path / "data").mkdir()
    shutil.copy(SAMPLES, tmp_path / "data/a.npy")
    arguments = ["rewrite", CLASSIFIER, "--weights", "int8", flag, data, "-o", out]
    assert "it is sample data" in cli(*arguments, status=2, cwd=tmp_path).stderr
    assert (tmp_path / "data/a.npy").read_bytes() == SAMPLES.read_bytes()


def test_images_calibrate_and_verify_a_model_that_is_written_among_them(tmp_path):
    for number, sample in enumerate(np.load(SAMPLES)[:4]):
        pixels = np.interp(sample.squeeze(), (sample.min(), sample.max()), (0, 255))
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / f"{number}.png")
    out = put(tmp_path / "out.tflite", b"earlier")
    arguments = ["rewrite", put(tmp_path.parent / "bare.tflite", bare_classifier()), "-o", out]
    arguments += ["--activations", "int8", "--io", "int8"]
    arguments += ["--calibration", tmp_path, "--verify"]
    assert "on 4 samples" in " ".join(cli(*arguments, "--pixels", "-2:2").stdout.split())
    scale, _ = tt.load(out.read_bytes()).inputs[0].quantization.first
    assert scale == pytest.approx(4 / 255, rel=0.1)
    assert "--pixels" in cli("rewrite", CLASSIFIER, "--dry-run", "--pixels", "0:1", status=2).stderr


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root gives a file away")
def test_a_rewrite_in_place_keeps_the_owner(tmp_path):
    path = put(tmp_path / "m.tflite", SMALL)
    os.chown(path, 1234, 5678)
    path.chmod(0o640)
    with tt.load(path) as model:
        tt.save(model, path)
    status = path.stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (1234, 5678, 0o640)


@pytest.mark.skipif(sys.platform not in ("linux", "win32"), reason="open files cannot be listed")
def test_the_source_of_metadata_is_replaced_where_open_files_are_locked(tmp_path, monkeypatch):
    bare, original = put(tmp_path / "a.tflite", SMALL), put(tmp_path / "b.tflite", labelled())
    replace = os.replace

    def as_on_windows(new, old):
        if any(
            os.path.realpath(f"/proc/self/fd/{n}") == str(old) for n in os.listdir("/proc/self/fd")
        ):
            raise PermissionError(13, "Access is denied")
        replace(new, old)

    if sys.platform == "linux":
        monkeypatch.setattr(atomic, "_OPEN_FILES_ARE_LOCKED", True)
        monkeypatch.setattr(os, "replace", as_on_windows)
    arguments = ["rewrite", bare, "--metadata-from", original, "-o", original, "--json"]
    assert CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).exit_code == 0
    assert original.read_bytes() != labelled()
    assert tt.load(original.read_bytes()).read_file("labels.txt") == b"cat"
