"""What LiteRT-LM relies on survives a rewrite."""

import re

import pytest

import tflite_types as tt
from tests import judges
from tests.language.support import CHAT, PARTS
from tests.support import cli, cli_json, shared

LORAS = pytest.mark.parametrize("name", ["lora_rank16", "lora_rank32"])


def case(name):
    return shared(f"cases/litert-lm/{name}")


def uuid_of(path):
    return re.search(rb"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", path.read_bytes()[:4096])[0]


def adapter(path):
    """What LiteRT-LM reads: tensors by name, and the rank in an entry's buffer field."""
    tree = judges.read(path)
    tensors = {
        t.name: (t.type, list(t.shape), bytes(tree.buffers[t.buffer].data))
        for graph in tree.subgraphs
        for t in graph.tensors
    }
    return tensors, {entry.name: entry.buffer for entry in tree.metadata if b"rank" in entry.name}


@LORAS
@pytest.mark.parametrize("options", [[], ["--strip"], ["--simplify"]], ids=str)
def test_a_lora_keeps_its_tensors_and_its_rank(name, options, tmp_path):
    path = case(f"{name}.tflite")
    cli("rewrite", path, "-o", out := tmp_path / "out.tflite", *options)
    assert adapter(out) == adapter(path)
    assert list(adapter(out)[1].values()) == [int(name[-2:])]


@LORAS
def test_a_lora_goes_through_json(name, tmp_path):
    cli("extract", path := case(f"{name}.tflite"), "-o", tmp_path / "lora.json")
    cli("rewrite", tmp_path / "lora.json", "-o", out := tmp_path / "out.tflite")
    assert adapter(out) == adapter(path)


def test_a_prime_length_is_not_folded_into_constants():
    with tt.load(case("magic_broadcast.tflite")) as model:
        result, _ = tt.rewrite(model, tt.Simplify())
        assert [op.name for op in result.operators()] == [op.name for op in model.operators()]


def test_a_backend_constraint_is_shown_and_obeyed(tmp_path):
    path = case("gpu_only.litertlm")
    assert cli_json("inspect", path)["backend_constraint"] == ["gpu"]
    with tt.load(path) as model:
        assert tt.check(model).target == "gpu"
    assert "[backend]" in cli("check", path, "--target", "litert", status=1).stdout
    done = cli("rewrite", path, "-o", out := tmp_path / "out.litertlm", "--weights", "float16")
    assert "The GPU takes" in done.stdout
    assert cli_json("inspect", out)["backend_constraint"] == ["gpu"]


def test_weights_are_read_from_their_own_section(tmp_path):
    path = case("external_weights.litertlm")
    cli("rewrite", path, "-o", out := tmp_path / "out.tflite")
    tree = judges.read(out)
    stored = [bytes(buffer.data) for buffer in tree.buffers if buffer.data is not None]
    assert stored and all(data in path.read_bytes() for data in stored)
    cli("rewrite", path, "-o", whole := tmp_path / "out.litertlm")
    assert cli_json("compare", path, whole)["outputs"][0]["sqnr_db"] is None


@pytest.mark.parametrize("path", [CHAT, PARTS], ids=lambda path: path.stem)
def test_each_change_gives_a_uuid_of_its_own(path, tmp_path):
    found = [uuid_of(path)]
    for type_ in ("int8", "float16", "int8"):
        out = tmp_path / "out.litertlm"
        cli("rewrite", path, "-o", out, "--weights", type_, "--no-verify")
        found.append(uuid_of(out))
    assert len(set(found)) == 3 and found[1] == found[3]
