import contextlib
import io
import os
import re
import shlex
import struct
import subprocess
import sys
import zipfile

import flatbuffers
import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from litert_lm_builder import litertlm_builder as lm

import tflite_types as tt
from tests.builder import Builder, normal
from tests.support import CLASSIFIER, cli, cli_json, own_model, shared
from tflite_types.cli import app
from tflite_types.cli.options import open_compared
from tflite_types.io.containers.base import MAX_ITEMS
from tflite_types.io.containers.members import MAX_NESTING
from tflite_types.io.load import Input

BIG, SMALL = CLASSIFIER.read_bytes(), own_model("strings").read_bytes()
STORED, DEFLATED = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED


def bundle(members, method=STORED, lead=b"", comment=b""):
    file = io.BytesIO()
    file.write(lead)
    with zipfile.ZipFile(file, "w") as archive:
        archive.comment = comment
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name, (2020, 2, 3, 4, 5, 6)), data, method)
    return file.getvalue()


def litertlm(folder, *models):
    builder = lm.LitertLmFileBuilder()
    builder.add_system_metadata(lm.Metadata("answer", -42, lm.DType.INT64))
    builder.add_system_metadata(lm.Metadata("ratio", 0.25, lm.DType.DOUBLE))
    kinds = (lm.TfLiteModelType.PREFILL_DECODE, lm.TfLiteModelType.EMBEDDER)
    for kind, model in zip(kinds, models, strict=False):
        (folder / kind.name).write_bytes(model)
        builder.add_tflite_model(str(folder / kind.name), kind)
    (folder / "blob").write_bytes(b"some other data")
    builder.add_generic_binary_data(str(folder / "blob"))
    file = io.BytesIO()
    builder.build(file)
    return file.getvalue()


def early_litertlm(model):
    """Version 1.1, with a one-byte struct where later versions have a table."""
    b = flatbuffers.Builder()
    key = b.CreateString("flag")
    b.PrependUint8(7)
    value = b.Offset()
    b.StartObject(3)
    b.PrependUOffsetTRelativeSlot(0, key, 0)
    b.PrependUint8Slot(1, 1, 0)
    b.PrependUOffsetTRelativeSlot(2, value, 0)

    def listed(table):
        b.StartVector(4, 1, 4)
        b.PrependUOffsetTRelative(table)
        return b.EndVector()

    items = listed(b.EndObject())
    b.StartObject(4)
    b.PrependUOffsetTRelativeSlot(0, items, 0)
    b.PrependUint64Slot(1, 16384, 0)
    b.PrependUint64Slot(2, 16384 + len(model), 0)
    b.PrependUint8Slot(3, 3, 0)
    child = listed(b.EndObject())
    for slot in (0, 1):
        b.StartObject(slot + 1)
        b.PrependUOffsetTRelativeSlot(slot, child, 0)
        child = b.EndObject()
    b.Finish(child)
    preamble = struct.pack("<8s4IQ", b"LITERTLM", 1, 1, 0, 0, 32 + len(b.Output()))
    return (preamble + b.Output()).ljust(16384, b"\0") + model


def put(path, data):
    path.write_bytes(data)
    return path


def names(data):
    with Input(data) as opened:
        return [member.name for member in opened.members]


def halve(source, out, member=None):
    """Rewrite a member into `out`, and return the bytes that it should have there."""
    with tt.load(source, member=member) as model:
        result, _ = tt.rewrite(model, tt.Weights("float16"))
    with result:
        assert tt.save(result, out) == out.stat().st_size
        return tt.to_bytes(result)


def data_offset(data, member):
    lengths = struct.unpack_from("<2H", data, member.header_offset + 26)
    return member.header_offset + 30 + sum(lengths)


def test_every_form_gives_the_same_summary(tmp_path):
    forms = [
        bundle({"labels.txt": b"a", "m.tflite": BIG}, lead=b"\0\0"),
        bundle({"TF_LITE_PREFILL_DECODE": BIG}, DEFLATED),
        bundle({"inner.task": bundle({"m": BIG}, DEFLATED, lead=b"\0\0")}, DEFLATED),
        b"#!/bin/sh\n" + bundle({"inner.task": bundle({"m": BIG})}),
        litertlm(tmp_path, BIG),
        b"char m[] = {%s};" % b",".join(b"%d" % byte for byte in BIG),
    ]
    expected = tt.inspect(tt.load(BIG))
    for data in forms:
        with tt.load(put(tmp_path / "misnamed.tflite", data)) as model:
            assert tt.inspect(model) == expected
            assert tt.to_bytes(model) == tt.to_bytes(tt.load(BIG))
    assert cli_json("inspect", "-", stdin=forms[2]) == cli_json("inspect", CLASSIFIER)


def test_a_model_with_an_appended_zip_is_no_container():
    model = tt.load(bundle({"other.tflite": SMALL}, lead=BIG))
    assert model.associated_files == ["other.tflite"]


def test_several_members_are_listed_or_asked_for(tmp_path):
    path = put(tmp_path / "b.task", bundle({"a": BIG, "in.task": bundle({"b.tflite": SMALL})}))
    assert cli_json("inspect", path) == {
        "members": [
            {"name": "a", "size": len(BIG)},
            {"name": "in.task/b.tflite", "size": len(SMALL)},
        ]
    }
    assert "in.task/b.tflite" in cli("inspect", path).stdout
    assert "--member: a, in.task/b.tflite" in cli("check", path, status=2).stderr
    assert cli_json("inspect", path, "--member", "b.tflite")["size"] == len(SMALL)


def test_choosing_a_member():
    data = bundle({"x/m": BIG, "y/m": SMALL, "n": SMALL, "x/n": BIG})
    assert tt.load(data, member="y/m").source.size == len(SMALL)
    assert tt.load(data, member="n").source.size == len(SMALL)
    for member, message in [(None, "holds 4"), ("m", "x/m, y/m$"), ("y/mm", "Did you mean y/m")]:
        with pytest.raises(tt.UsageError, match=message):
            tt.load(data, member=member)
    with pytest.raises(tt.UsageError, match="not a container"):
        tt.load(BIG, member="m")


def test_members_with_one_name_stay_apart():
    data = bundle({"m1": BIG, "m2": SMALL}).replace(b"m2", b"m1")
    assert names(data) == ["m1", "m1#2"]


def test_one_member_flag_serves_two_models(tmp_path):
    two = str(put(tmp_path / "two", bundle({"a": BIG, "b": SMALL})))
    one = str(put(tmp_path / "one", bundle({"c": SMALL})))
    bare = str(own_model("strings"))
    for paths, member in [
        ((two, bare), "b"),
        ((one, two), "b"),
        ((two, two), "b"),
        ((bare, one), "c"),
    ]:
        with open_compared(paths, member) as models:
            assert [model.source.size for model in models] == [len(SMALL)] * 2
    for paths, member in [((bare, bare), "b"), ((bare, one), "b"), ((bare, two), None)]:
        with pytest.raises(tt.UsageError, match=r"member[=`]"), open_compared(paths, member):
            pass


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (bundle({"metadata.json": b"{}", "model.weights.h5": b"\x89HDF"}), "Keras"),
        (bundle({"archive/data.pkl": b"\x80\x02"}), "PyTorch"),
        (bundle({"notes.txt": b"hello"}), "no .tflite model"),
        (bundle({"m": BIG}, lead=b"\0\0")[:-40], "truncated"),
        (bundle({"m": SMALL})[:-40], "truncated"),
        (bundle({"in": bundle({"m": SMALL})})[:-40], "truncated"),
        (bundle({"m": BIG[:4000]}), "<bytes>/m: the file is truncated"),
        (bundle({"m": BIG}, zipfile.ZIP_BZIP2), "other than deflate"),
        (b"LITERTLM" + struct.pack("<I20x", 2), "version 2"),
        (b"LITERTLM\1", "truncated"),
    ],
    ids=range(10),
)
def test_what_holds_no_usable_model_is_named(data, message):
    with pytest.raises(tt.ModelError, match=message):
        tt.load(data)


@pytest.mark.parametrize("method", [STORED, DEFLATED])
def test_a_bundle_is_written_back_over_itself(tmp_path, method):
    file = io.BytesIO(b"\0\0")
    file.seek(2)
    with zipfile.ZipFile(file, "w", method) as archive:
        archive.comment = b"about"
        archive.writestr("vocab.txt", b"word " * 500, DEFLATED, 1)
        archive.writestr("m.tflite", BIG)
        archive.mkdir("assets")
        last = zipfile.ZipInfo("naXXve.tflite")
        last.comment, last.extra = b"note", struct.pack("<2H3s", 0xCAFE, 3, b"abc")
        archive.writestr(last, SMALL)
    before = file.getvalue().replace(b"naXXve", "naïve".encode())
    path = put(tmp_path / "b.task", before)
    expected = halve(path, path, "m.tflite")
    after = path.read_bytes()
    old, new = zipfile.ZipFile(io.BytesIO(before)), zipfile.ZipFile(io.BytesIO(after))
    assert after.startswith(b"\0\0PK") and after.count("naïve.tflite".encode()) == 2
    assert new.comment == b"about" and new.testzip() is None
    for a, b in zip(old.infolist(), new.infolist(), strict=True):
        for field in (
            "filename",
            "date_time",
            "comment",
            "extra",
            "external_attr",
        ):
            assert getattr(a, field) == getattr(b, field)
        if a.filename == "m.tflite":
            assert new.read(b) == expected
        else:
            assert new.read(b) == old.read(a)
        assert b.compress_type == STORED and data_offset(after, b) % 16 == 0
    assert os.listdir(tmp_path) == ["b.task"]


@pytest.mark.parametrize("method", [STORED, DEFLATED])
def test_a_nested_member_is_written_back(tmp_path, method):
    inner = bundle({"m": BIG, "n": SMALL}, lead=b"\0\0")
    data = bundle({"x": b"x", "in.task": inner, "y": b"y"}, method)
    expected = halve(data, tmp_path / "out.task", "m")
    with zipfile.ZipFile(tmp_path / "out.task") as outer:
        assert (outer.read("x"), outer.read("y")) == (b"x", b"y")
        written = zipfile.ZipFile(io.BytesIO(outer.read("in.task")))
    assert (written.read("m"), written.read("n")) == (expected, SMALL)


def test_a_compressed_bundle_fails_the_check_until_it_is_rewritten(tmp_path):
    data = bundle({"x": b"x", "m": SMALL}, DEFLATED)
    with tt.load(put(tmp_path / "download.zip", data)) as model:
        assert tt.check(model)
    with tt.load(put(tmp_path / "b.task", data)) as model:
        (finding,) = (f for f in tt.check(model).findings if f.severity == "error")
        assert finding.code == "bundle-compressed"
        fixed, report = tt.rewrite(model, tt.Fix())
        assert report.changed and tt.save(fixed, tmp_path / "b.task")
    with tt.load(tmp_path / "b.task") as model:
        assert tt.check(model)


def test_a_rewrite_in_place_does_not_undo_another(tmp_path):
    path = put(tmp_path / "b.task", bundle({"m": BIG, "n": BIG}))
    with tt.load(path, member="m") as first, tt.load(path, member="n") as second:
        tt.save(first, path)
        halved = tt.rewrite(first, tt.Weights("float16"))[0]
        tt.save(halved, path)
        with pytest.raises(tt.UsageError, match="has changed since it was read"):
            tt.save(second, path)
        assert zipfile.ZipFile(path).read("m") == tt.to_bytes(halved)
    assert os.listdir(tmp_path) == ["b.task"]


def test_members_that_need_zip64(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 2000)
    monkeypatch.setattr("tflite_types.io.containers.bundle._ZIP64_FROM", 1900)
    path = put(tmp_path / "b.task", bundle({"m": BIG, "n": BIG, "x": b"x"}))
    expected = halve(path, path, "m")
    with zipfile.ZipFile(path) as archive:
        assert list(map(archive.read, "mnx")) == [expected, BIG, b"x"]
        assert all(data_offset(path.read_bytes(), m) % 16 == 0 for m in archive.infolist())


def test_a_member_keeps_its_own_appended_zip(tmp_path):
    data = bundle({"first": b"x", "m": bundle({"labels.txt": b"cat"}, lead=BIG)})
    assert halve(data, tmp_path / "out.task") == zipfile.ZipFile(tmp_path / "out.task").read("m")
    with tt.load(tmp_path / "out.task") as model:
        assert model.read_file("labels.txt") == b"cat"


def test_a_tflite_ending_gives_the_bare_model_but_never_over_its_container(tmp_path):
    path = put(tmp_path / "bundle.tflite", bundle({"m": BIG, "labels": b"cat"}))
    assert halve(path, tmp_path / "m.tflite") == (tmp_path / "m.tflite").read_bytes()
    with pytest.raises(tt.UsageError, match="would lose"):
        halve(path, path)


def peek(path):
    command = [
        sys.executable,
        "-m",
        "litert_lm_builder.litertlm_peek_main",
        "--litertlm_file",
        path,
    ]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    offsets = [int(line.split()[-1]) for line in lines if "Offset:" in line]
    assert all(begin % 16384 == 0 for begin in offsets[::2])
    sections = [path.read_bytes()[a:b] for a, b in zip(offsets[::2], offsets[1::2], strict=True)]
    return [line for line in lines if "Offset:" not in line and "uuid" not in line], sections


def test_a_litertlm_is_written_back(tmp_path):
    path = put(tmp_path / "m.litertlm", litertlm(tmp_path, BIG, SMALL))
    assert names(path) == ["tf_lite_prefill_decode", "tf_lite_embedder"]
    header, sections = peek(path)
    cli("rewrite", path, "--member", "tf_lite_prefill_decode", "--weights", "f16", "-o", path)
    assert peek(path) == (header, [halve(BIG, tmp_path / "bare"), *sections[1:]])


def test_an_early_litertlm_is_written_back_in_its_own_version(tmp_path):
    out = tmp_path / "out.litertlm"
    expected = halve(early_litertlm(BIG), out)
    assert out.read_bytes() == early_litertlm(expected)


def test_the_shared_early_litertlm(tmp_path):
    path, out = shared("cases/built/format_1_1.litertlm"), tmp_path / "out.litertlm"
    cli("rewrite", path, "-o", out, "--strip", "--verify")
    before, after = path.read_bytes(), out.read_bytes()
    assert after[:16384] == before[:16384].replace(
        struct.pack("<Q", len(before)), struct.pack("<Q", len(after))
    )


@pytest.mark.parametrize("lead", [b"", SMALL], ids=["bundle", "labels"])
def test_a_million_entries_are_refused_before_any_is_parsed(monkeypatch, lead):
    one = bundle({"a": b""})
    start, end = one.index(b"PK\1\2"), one.index(b"PK\5\6")
    directory = one[start:end] * 1_000_000
    closing = struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, 1, 1, len(directory), start, 0)
    monkeypatch.delattr(zipfile, "ZipInfo")
    with pytest.raises(tt.ModelError, match="too many entries"):
        tt.load(lead + one[:start] + directory + closing)


@pytest.mark.parametrize("name", ["my bundle.task", "m.litertlm", "m.h"])
def test_suggested_commands_keep_the_container(tmp_path, name, monkeypatch):
    def run(*arguments):
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    hybrid = tt.to_bytes(tt.rewrite(tt.load(BIG), tt.Weights("int8"))[0])
    data, member = {
        "my bundle.task": (bundle({"a": SMALL, "b": hybrid}), ["--member", "b"]),
        "m.litertlm": (early_litertlm(hybrid), []),
        "m.h": (b"char m[] = {%s};" % b",".join(b"%d" % byte for byte in hybrid), []),
    }[name]
    path = put(tmp_path / name, data)
    monkeypatch.chdir(tmp_path)
    checked = run("check", name, *member, "--require", "float")
    surveyed = run("requirements", name, *member, "--mode", "float16")
    for text in (checked, surveyed):
        run(*shlex.split(re.search("rewrite .*", text)[0]))
        (out,) = tmp_path.glob("out.*")
        assert out.suffix == path.suffix and names(out) == names(path)
        assert out.read_bytes() != data
        out.unlink()


def test_a_public_litertlm(tmp_path):
    path, out = shared("models/quantizer/conv_fc_mnist.litertlm"), tmp_path / "out.litertlm"
    expected = halve(path, out)
    assert peek(out) == (peek(path)[0], [expected])


@pytest.mark.parametrize("method", [STORED, DEFLATED])
def test_closing_the_model_closes_the_container(tmp_path, method):
    path = put(tmp_path / "b", bundle({"in": bundle({"m": BIG}, method)}, method))
    with tt.load(path) as model:
        outermost = model.source.container.source.container.source.storage
        assert outermost.is_file(path)
    assert not outermost.is_file(path)


def test_limits():
    data = SMALL
    for _ in range(MAX_NESTING):
        data = bundle({"x": data})
    tt.load(data)
    zeros = bundle({"zeros": bytes(24 << 20)}, DEFLATED)
    for refused, message in [
        (bundle({"x": data}), "containers inside each other"),
        (bundle(dict.fromkeys(map(str, range(MAX_ITEMS + 1)), b"")), "items in a container"),
        (bundle(dict.fromkeys("abcd", zeros), DEFLATED), "expansion"),
    ]:
        with pytest.raises(tt.ModelError, match=f"over the limit.*{message}"):
            tt.load(refused)


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    builder = Builder()
    tiny = builder.finish(builder.dense(builder.input((1, 2)), normal(2, 2)))
    return tmp_path_factory.mktemp("damaged"), [
        bundle({"a": b"a", "in": bundle({"m": tiny}, DEFLATED)}, lead=b"\0\0"),
        bundle({"in": bundle({"m": tiny}), "z": b"z"}, DEFLATED),
        litertlm(tmp_path_factory.mktemp("parts"), tiny),
    ]


@given(st.integers(0, 2), st.integers(0, 2**32))
def test_damaged_containers_raise_only_our_errors(seeds, which, seed):
    folder, samples = seeds
    rng = np.random.default_rng(seed)
    for _ in range(12):
        data = bytearray(samples[which])
        for place in rng.integers(-300 * (which < 2), 500 if which == 2 else 100, 2):
            data[place] = rng.choice([0, 1, 8, 128, 255, rng.integers(256)])
        with contextlib.suppress(tt.Error), tt.load(data) as model:
            tt.save(model, folder / "out")
