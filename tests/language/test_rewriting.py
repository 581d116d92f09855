"""Rewritten language models, judged by LiteRT-LM itself on text that fitting did not see."""

import shutil

import numpy as np
import pytest

import tflite_types as tt
from tests.language.support import (
    CHAT,
    MAIN,
    OTHER_TEXT,
    PARTS,
    TEXT,
    both_layouts,
    in_litert_lm,
    original_in_litert_lm,
)
from tests.support import cli, cli_json
from tflite_types.rewriting.weights import language_defaults

FAST = "--effort", "fast"


def types_of_weights(model):
    return {t.type.name for t in model.tensors() if t.constant and t.size >= 2048 and t.is_real}


def messages(report, code):
    return [change.message for change in report.changes if change.code == code]


@both_layouts
@pytest.mark.parametrize(
    "options",
    [
        ["--weights", "int4", "--calibration", TEXT, *FAST],
        ["--weights", "int4", *FAST],
        ["--weights", "int8"],
        ["--weights", "int4", "--weight-only", "--block-size", "32", *FAST],
        ["--simplify", "--strip"],
    ],
    ids=["fitted", "own text", "int8", "decoded", "exact"],
)
def test_a_result_scores_and_generates_as_the_original_does(path, options, tmp_path):
    done = cli("rewrite", path, "-o", out := tmp_path / "out.litertlm", *options)
    before, after = original_in_litert_lm(path), in_litert_lm(out)
    assert before.perplexity < 2.5  # The model has learnt its stories.
    assert after.perplexity == pytest.approx(before.perplexity, rel=0.02)
    assert len(after.generated.split()) > 5
    assert out.stat().st_size < path.stat().st_size
    assert max(map(len, done.stderr.splitlines()), default=0) < 300


def test_text_brings_the_result_closer_than_rounding_does():
    with tt.load(CHAT) as model:
        rounded, _ = tt.rewrite(model, tt.Weights("int4"), verify=False)
        fitted, report = tt.rewrite(model, tt.Weights("int4", calibration=TEXT), effort="fast")
        plain, better = (
            tt.compare(model, other, data=OTHER_TEXT).token_logits[0] for other in (rounded, fitted)
        )
    assert better.kl_divergence < plain.kl_divergence / 2
    assert report.verification.quality[0].measure == "perplexity_ratio"
    assert report.warnings == []


def test_the_report_says_what_int4_means_and_options_overrule_it():
    with tt.load(CHAT) as model:
        chosen, report = tt.rewrite(model, tt.Weights("int4"), verify=False)
        own = tt.Weights("int4", block_size=64, overrides={"tables": "int4"})
        overruled, silent = tt.rewrite(model, own, verify=False)
    blocks, tables = messages(report, "default")
    assert "blocks of 32" in blocks and "int8 for the tables" in tables
    assert types_of_weights(chosen) == {"INT4", "INT8"}
    assert messages(silent, "default") == [] and types_of_weights(overruled) == {"INT4"}


def test_the_last_block_of_a_deep_model_stays_int8(monkeypatch):
    monkeypatch.setattr(language_defaults, "_MOST_UNFITTED_SHARE", 1 / 3)
    with tt.load(CHAT) as model:
        result, report = tt.rewrite(model, tt.Weights("int4"), verify=False)
    assert "last block" in messages(report, "default")[-1]
    assert len({t.data for t in result.tensors() if t.type == tt.TensorType.INT8}) == 1 + 5


def test_a_form_that_is_too_new_for_litert_lm_fails_check(tmp_path):
    options = "--weights", "int2", "--block-size", "32", "--no-verify"
    cli("rewrite", CHAT, "-o", out := tmp_path / "out.litertlm", *options, "--runtime", "2.99")
    assert "LiteRT-LM" in cli("check", out, status=1).stdout
    with pytest.raises(RuntimeError, match="LiteRT-LM failed"):
        in_litert_lm(out)
    cli("rewrite", CHAT, "-o", out, *options)
    cli("check", out)
    assert in_litert_lm(out).tokens


def test_a_model_in_int4_has_nothing_left_to_change():
    with tt.load(CHAT) as model:
        once, _ = tt.rewrite(model, tt.Weights("int4"), verify=False)
    _, report = tt.rewrite(once, tt.Weights("int4"))
    assert not report.changed and report.verification is None


def test_a_quantized_cache_has_one_scale_in_all_signatures(tmp_path):
    out = tmp_path / "out.litertlm"
    cli("rewrite", CHAT, "-o", out, "--activations", "int8", "--calibration", TEXT, *FAST)
    with tt.load(out) as model:
        forms = {}
        for signature in model.signatures:
            for name, tensor in signature.inputs + signature.outputs:
                forms.setdefault(name, set()).add((tensor.type, tensor.quantization))
    caches = [each for name, each in forms.items() if name.startswith("kv_cache")]
    assert len(caches) == 6 and all(len(each) == 1 for each in caches)
    assert {type_ for each in caches for type_, _ in each} == {tt.TensorType.INT8}
    assert forms["mask"] == forms["logits"] == {(tt.TensorType.FLOAT32, None)}
    assert in_litert_lm(out).perplexity < 1.1 * original_in_litert_lm(CHAT).perplexity


@both_layouts
def test_inputs_that_litert_lm_could_not_write_are_refused(path, tmp_path):
    done = cli(
        "rewrite", path, "-o", out := tmp_path / "out.litertlm", "--inputs", "float16", status=2
    )
    assert "LiteRT-LM" in done.stderr and not out.exists()


def test_one_command_rewrites_all_the_models_of_a_file(tmp_path):
    shutil.copy(PARTS, path := tmp_path / "model.litertlm")
    found = cli_json("rewrite", path, "-o", path, "--weights", "int8")
    assert found["written"] == str(path)
    assert {each["member"] for each in found["members"]} == {MAIN, "tf_lite_embedder"}
    for each in found["members"]:
        assert each["verification"]["ok"]
        with tt.load(path, member=each["member"]) as model:
            assert types_of_weights(model) == {"INT8"}
    again = cli("rewrite", path, "-o", path, "--weights", "int8", "--strict", status=1)
    assert "nothing would change" in again.stderr


def test_several_models_do_not_go_into_a_file_for_one(tmp_path):
    done = cli("rewrite", PARTS, "-o", tmp_path / "out.tflite", "--weights", "int8", status=2)
    assert "--member" in done.stderr and "tf_lite_embedder" in done.stderr


def test_a_ruined_member_keeps_all_from_being_written(tmp_path):
    out = tmp_path / "out.litertlm"
    options = "--weights", "int8", "--verify", OTHER_TEXT, "--min-sqnr", "90"
    assert "Nothing written" in cli("rewrite", PARTS, "-o", out, *options, status=1).stdout
    assert not out.exists()


def test_a_full_disk_is_found_before_the_work(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(9, 9, 1000))
    with tt.load(CHAT) as model, pytest.raises(tt.Error, match=r"temporary files.*TMPDIR"):
        tt.rewrite(model, tt.Weights("int4", calibration=np.arange(200).reshape(2, 100)))
