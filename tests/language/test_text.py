"""Text and tokens as samples, and the scores that `compare` gives on them."""

import json
import zlib

import numpy as np
import pytest

import tflite_types as tt
from probes.litert_lm import judge
from tests.builder import Builder, normal, options
from tests.language.support import CHAT, OTHER_TEXT, STORIES, both_layouts
from tests.support import cli, cli_json
from tflite_types.language.tokenizer import own_tokenizer
from tflite_types.samples.samples import read_samples

tokenizers = pytest.importorskip("tokenizers")


@pytest.fixture(scope="module")
def chat():
    with tt.load(CHAT) as model:
        yield model


def scores(model, data):
    return tt.compare(model, model, data=data).token_logits[0]


def as_json_lines(path, texts):
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts), "utf-8")
    return path


@both_layouts
def test_our_perplexity_is_that_of_litert_lm(path, tmp_path):
    pytest.importorskip("litert_lm")
    data = as_json_lines(tmp_path / "stories.jsonl", STORIES[:12])
    [ours] = cli_json("compare", path, path, "--data", data)["token_logits"]
    theirs = judge(path, STORIES[:12], max_tokens=128)
    assert ours["tokens"] - 12 == theirs.tokens
    assert ours["perplexity_a"] == pytest.approx(theirs.perplexity, rel=1e-3)


@both_layouts
def test_compare_runs_every_signature_and_has_one_row_for_the_caches(path, tmp_path):
    cli("rewrite", path, "-o", out := tmp_path / "out.litertlm", "--weights", "int8")
    found = cli_json("compare", path, out, "--data", OTHER_TEXT)
    assert found["outputs"][0]["name"] == "decode/caches"
    assert len(found["outputs"]) == 2 and found["not_run_on"] == []
    [logits] = found["token_logits"]
    assert 0 < logits["kl_divergence"] < 0.01 and 0.9 < logits["top_token_agreement"] <= 1
    assert logits["tokens_per_second_a"] > 0 < logits["tokens_per_second_b"]


def test_a_fault_in_prefill_alone_shows(chat):
    root = tt.schema.read(tt.to_bytes(chat))
    prefill = next(s for s in root.signature_defs if s.signature_key.startswith("prefill"))
    for tensor in root.subgraphs[prefill.subgraph_index].tensors:
        if list(tensor.shape) == [32, 64] and root.buffers[tensor.buffer].data is not None:
            tensor.buffer = len(root.buffers)
            root.buffers.append(tt.schema.Buffer(data=normal(32, 64).tobytes()))
    with tt.load(tt.schema.write(root)) as broken:
        [logits] = tt.compare(chat, broken, data=OTHER_TEXT).token_logits
    assert logits.perplexity_b > 1.2 * logits.perplexity_a


def test_text_as_users_save_it_gives_the_same_score(chat, tmp_path):
    text = "\n".join(STORIES[:8]) + "\n"
    (tmp_path / "plain.txt").write_bytes(text.encode())
    (tmp_path / "windows.txt").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    expected = scores(chat, tmp_path / "plain.txt").perplexity_a
    assert scores(chat, tmp_path / "windows.txt").perplexity_a == expected


def test_tokens_stand_for_their_text(chat, tmp_path):
    encoder = own_tokenizer(chat).encoder()
    rows = [encoder.tokens(story) for story in STORIES[:4]]
    ids, mask = np.ones((2, 4, 64), np.int64) * [[[1]], [[0]]]
    for number, row in enumerate(rows):
        ids[number, : len(row)], mask[number, : len(row)] = row, 1
    np.savez(tmp_path / "tokens.npz", input_ids=ids, attention_mask=mask)
    expected = scores(chat, as_json_lines(tmp_path / "text.jsonl", STORIES[:4]))
    assert scores(chat, tmp_path / "tokens.npz").perplexity_a == expected.perplexity_a


@pytest.mark.parametrize(
    ("tokens", "said"),
    [(np.full((2, 8), 5000), "the model knows 384"), (np.ones((2, 8), "f"), "whole numbers")],
)
def test_wrong_tokens_get_a_short_message(chat, tokens, said):
    with pytest.raises(tt.UsageError, match=said) as caught:
        scores(chat, tokens)
    assert len(str(caught.value)) < 250


def test_a_bare_model_asks_for_its_tokenizer(chat, tmp_path):
    tt.save(chat, bare := tmp_path / "bare.tflite")
    assert "--tokenizer" in cli("compare", bare, bare, "--data", OTHER_TEXT, status=2).stderr
    (file := tmp_path / "tokenizer.json").write_bytes(own_tokenizer(chat).data)
    found = cli_json("compare", bare, bare, "--data", OTHER_TEXT, "--tokenizer", file)
    assert found["token_logits"][0]["perplexity_a"] < 3
    file.write_bytes(zlib.compress(b"no tokenizer"))
    done = cli("compare", bare, bare, "--data", OTHER_TEXT, "--tokenizer", file, status=2)
    assert "expected a tokenizer.json" in done.stderr


def test_a_layout_that_we_cannot_drive_is_named(chat):
    root = tt.schema.read(tt.to_bytes(chat))
    for signature in root.signature_defs:
        next(each for each in signature.inputs if each.name == "mask").name = "window"
    with pytest.raises(tt.UsageError, match=r"cannot run this language model.*window"):
        scores(tt.load(tt.schema.write(root)), np.ones((2, 8), int))


def test_inputs_made_by_hand_get_no_false_warnings(chat):
    prefill, rng = next(s for s in chat.signatures if s.key != "decode"), np.random.default_rng(0)
    data = {name: np.zeros((8, *t.shape), "f") for name, t in prefill.inputs}
    data["tokens"] = rng.integers(384, size=(8, 1, 32), dtype=np.int32)
    data["input_pos"] = np.tile(np.arange(32, dtype=np.int32), (8, 1))
    data["mask"] += np.triu(np.full((32, 128), -1e30, "f"), 1)
    _, report = tt.rewrite(chat, tt.Weights("int8", calibration=data))
    assert [warning for warning in report.warnings if "cache" in warning] == []
    assert "decode" in "".join(report.verification.not_run_on)


def encoder_model():
    b = Builder()
    ids = b.input((1, 12), "int32", name="input_ids")
    b.input((1, 12), "int32", name="attention_mask")
    table = b.constant(normal(80, 16))
    return tt.load(b.finish(b.op("GATHER", [table, ids], (1, 12, 16), table=options("Gather"))))


def test_an_encoder_gets_framed_and_padded_lines(tmp_path):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "red", "boat", "##s"]
    (vocabulary := tmp_path / "vocab.txt").write_text("\n".join(words), "utf-8")
    (text := tmp_path / "lines.txt").write_text("Red boats\n\nboat\n", "utf-8")
    with read_samples(encoder_model(), tt.Text(text, vocabulary)) as samples:
        (ids, mask), (other, _) = (sample.values for sample in samples)
    assert ids.tolist() == [[2, 4, 5, 6, 3] + [0] * 7] and mask.tolist() == [[1] * 5 + [0] * 7]
    assert other[0, :4].tolist() == [2, 5, 3, 0]


def test_sentencepiece_models_are_read(tmp_path):
    sentencepiece = pytest.importorskip("sentencepiece")
    with open(file := tmp_path / "tokenizer.model", "wb") as writer:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(STORIES), model_writer=writer, vocab_size=70, minloglevel=2
        )
    (text := tmp_path / "line.txt").write_text("Ada found it", "utf-8")
    expected = sentencepiece.SentencePieceProcessor(model_file=str(file)).encode("Ada found it")
    with read_samples(encoder_model(), tt.Text(text, file)) as samples:
        ids, mask = samples.read(0).values
    assert ids[mask == 1].tolist() == expected
