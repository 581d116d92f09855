"""A model goes to flatc's JSON and back, and flatc and we read each other's."""

import contextlib
import json
import random
import re
import subprocess

import numpy as np
import pytest

import tflite_types as tt
from tests import judges
from tests.builder import Builder
from tests.hosts import described
from tests.support import CLASSIFIER, OWN_MODELS, ROOT, SHARED_MODELS, cli, find_program, model_id
from tflite_types.io.json_form import writing

SCHEMA = ROOT / "schema/tflite.fbs"


def flatc(folder, *arguments):
    command = [find_program("flatc"), "--allow-non-utf8", "-o", folder, *arguments]
    subprocess.run(command, check=True, capture_output=True)


def as_json(model, folder, **options):
    tt.extract(tt.load(model), folder / "model.json", **options)
    return folder / "model.json"


def repacked(model):
    return tt.to_bytes(tt.load(model))


@pytest.mark.parametrize("path", OWN_MODELS + SHARED_MODELS, ids=model_id)
def test_there_and_back(path, tmp_path):
    try:
        expected = repacked(path)
    except tt.RewriteError:
        with pytest.raises(tt.RewriteError):
            as_json(path, tmp_path)
        return
    with tt.load(as_json(path, tmp_path)) as model:
        tt.extract(model, tmp_path / "back.tflite")
        assert tt.to_bytes(model) == (tmp_path / "back.tflite").read_bytes() == expected


def odd_model():
    b = Builder()
    # flatc has one NaN. The others are in `test_every_float_keeps_its_bits`.
    bits = [0x7FC00000, 0xFF800000, 0x7F800000, 0x15AE43FD, 1, 0x3DCCCCCD]
    scales = np.array(bits, "u4").view("f4")
    b.input((6,), "int8", (scales, -(2**62)), name=b'\xff\xfe"\\x41\n' + "é漢😀".encode())
    return b.finish(0)


@pytest.mark.parametrize(
    "model",
    [odd_model(), described.classifier(), CLASSIFIER.read_bytes() + b"a trailer"],
    ids=["odd values", "label files", "a trailer"],
)
def test_nothing_is_lost_even_by_way_of_flatc(model, tmp_path):
    assert repacked(as_json(model, tmp_path)) == repacked(model)
    flatc(tmp_path, "-b", SCHEMA, tmp_path / "model.json")
    (tmp_path / "again").mkdir()
    again = as_json(tmp_path / "model.tflite", tmp_path / "again")
    assert repacked(again) == repacked(model)


def test_a_stripped_model_keeps_what_it_shares(tmp_path):
    stripped = tt.to_bytes(tt.rewrite(tt.load(CLASSIFIER), tt.Strip())[0])
    assert repacked(as_json(stripped, tmp_path)) == stripped


@pytest.mark.parametrize("flags", [[], ["--strict-json", "--defaults-json"]], ids=str)
@pytest.mark.parametrize("path", OWN_MODELS, ids=model_id)
def test_flatc_and_we_make_the_same_of_its_json(path, flags, tmp_path):
    flatc(tmp_path, "-t", "--raw-binary", *flags, SCHEMA, "--", path)
    text = tmp_path / f"{path.stem}.json"
    flatc(tmp_path, "-b", SCHEMA, text)
    assert repacked(text) == repacked(text.with_suffix(".tflite"))


def test_an_edit_takes_effect_in_every_command(tmp_path):
    tree = json.loads((path := as_json(CLASSIFIER, tmp_path)).read_text())
    tree["subgraphs"][0]["operators"][-1]["builtin_options"]["beta"] = 0
    path.write_text("// edited\n" + json.dumps(tree, sort_keys=True), encoding="utf-16")
    cli("check", path)
    cli("rewrite", path, "-o", path)
    cli("rewrite", path, "-o", tmp_path / "out.tflite")
    assert json.loads(path.read_text())["version"] == 3
    assert (judges.run(tmp_path / "out.tflite")[0] == 0.25).all()


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ('"stride_w": 1', '"stride": 1', r"operators\[0\].builtin_options.stride: .*stride_"),
        ('"stride_w": 1', '"stride_w": 1.5', r"builtin_options.stride_w takes a whole number"),
        ('"RELU6"', '"RELUU6"', r"fused_activation_function: 'RELUU6' is no .*RELU6"),
        (
            '"Conv2DOptions"',
            '"Conv2Options"',
            r"operators\[0\].builtin_options_type: .*Conv2DOptions",
        ),
        ('"builtin_options_type": "Conv2DOptions",', "", r"needs builtin_options_type"),
        ('"shape": [1, 16', '"shape": [1, "a"', r"subgraphs\[0\].tensors\[0\].shape\[1\] takes"),
        (
            '"data": [\n',
            '"data": [\n256,',
            r"buffers\[\d+\].data\[0\] takes a whole number from 0 to 255",
        ),
        ('"inputs": [0]', '"inputs": [99]', r"subgraphs\[0\].inputs\[0\] is 99, but there are"),
        ('"name": "image"', '"name": 5', r"tensors\[0\].name takes text, not 5"),
        ('"version": 3,', '"version": 3', r"broken in line 3"),
        ('"version": 3,', '"version": 3, "version": 3,', r"'version' twice"),
        ('"subgraphs"', '"graphs"', r"not that of a .tflite model"),
    ],
)
def test_a_broken_edit_is_named_by_its_path(old, new, says, tmp_path):
    text = as_json(CLASSIFIER, tmp_path).read_text()
    assert old in text
    with pytest.raises(tt.ModelError, match=says):
        tt.load(text.replace(old, new, 1).encode())


def test_without_weights_it_is_for_reading(tmp_path):
    cli("extract", CLASSIFIER, "-o", tmp_path / "model.json", "--no-weights")
    buffers = json.loads((tmp_path / "model.json").read_text())["buffers"]
    assert (
        max(len(each.get("data", ())) for each in buffers)
        <= 64
        < max(b.get("size", 0) for b in buffers)
    )
    assert "only for reading" in " ".join(
        cli("check", tmp_path / "model.json", status=2).stderr.split()
    )
    whole = as_json(CLASSIFIER, tmp_path)
    cli("extract", whole, "-o", whole, "--no-weights", status=2)
    cli("extract", CLASSIFIER, "-o", tmp_path / "x.npz", "--no-weights", status=2)
    assert repacked(whole) == repacked(CLASSIFIER)


def test_a_model_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "MAX_MODEL_BYTES", 1024)
    with pytest.raises(tt.UsageError, match="over the limit"):
        as_json(CLASSIFIER, tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("seed", range(4))
def test_every_float_keeps_its_bits(seed, tmp_path):
    b, bits = Builder(), np.random.default_rng(seed).integers(0, 2**32, 5000, "u4")
    b.input((5000,), "int8", (bits.view("f4"), 0))
    scale = tt.load(as_json(b.finish(0), tmp_path)).inputs[0].quantization.scale
    assert (scale.view("u4") == bits).all()


def test_only_our_errors_come_of_damaged_json(tmp_path):
    rng, text = random.Random(0), as_json(described.classifier(), tmp_path).read_text()
    tokens = re.findall(r'\[[\d,\s]{99,}\]|"[^"]*"|[-\d.]+|.', text)
    others = [*dict.fromkeys(tokens), "null", "-1", "1e999", "[]", "{}", "nan", "true", '"\\ud800"']
    for _ in range(300):
        damaged = list(tokens)
        damaged[rng.choice([i for i, t in enumerate(tokens) if t != " "])] = rng.choice(others)
        with contextlib.suppress(tt.Error):
            tt.check(tt.load("".join(damaged).encode()))
