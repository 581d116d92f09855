import ast
import json
import os
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import tflite_types as tt
from tests import judges
from tests.builder import Builder, normal
from tests.support import CLASSIFIER, ROOT, SAMPLES, cli, cli_json, own_model
from tflite_types.cli import app
from tflite_types.text import size

TENSOR_KEYS = {
    "subgraph",
    "index",
    "name",
    "type",
    "shape",
    "ir_type",
    "quantization",
    "constant",
    "bytes",
}


def test_types():
    assert len(cli_json("types")) == 23
    assert cli_json("types", "!tf_type.qint8") == [
        {
            "type": "INT8",
            "code": 9,
            "ir_type": "!tf_type.qint8",
            "numpy": "int8",
            "bits": 8,
            "storage_type": "i8",
            "accumulation_type": "!tf_type.qint8",
        }
    ]
    assert "Did you mean bfloat16" in cli("types", "bflaot16", status=2).stderr


def test_inspect_json():
    found = cli_json("inspect", CLASSIFIER, "--tensors", "--ops")
    assert (found["scheme"], found["size"], found["min_runtime"]) == (
        "float32",
        CLASSIFIER.stat().st_size,
        "1.5.0",
    )
    assert found["associated_files"] == ["labels.txt"] and "TFLITE_METADATA" in found["metadata"]
    assert found["signatures"][0]["key"] == "serving_default"
    assert sum(found["operator_counts"].values()) == len(found["operators"]) == 12
    assert all(
        record.keys() >= TENSOR_KEYS
        for record in found["tensors"] + found["inputs"] + found["outputs"]
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ["types"],
        ["inspect", CLASSIFIER],
        ["requirements"],
        ["requirements", "--op", "Conv2D"],
        ["rewrite", "--help"],
    ],
)
def test_text_fits_80_columns_without_colour(arguments):
    text = cli(*arguments).stdout
    assert max(len(line) for line in text.splitlines() if str(ROOT) not in line) <= 80
    assert "\x1b" not in text
    assert arguments[0] != "inspect" or len(text.splitlines()) <= 24


def test_requirements_exit_1_only_for_a_named_blocked_mode():
    path = own_model("lstm")
    assert cli_json("requirements", path)["modes"]["int16"]["ok"] is False
    cli("requirements", path, "--mode", "float16")
    (blocker,) = cli_json("requirements", path, "--mode", "int16", status=1)["modes"]["int16"][
        "blockers"
    ]
    assert (blocker["operator"], blocker["count"], blocker["nodes"]) == (
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        1,
        [0],
    )
    assert "Did you mean CONV_2D" in cli("requirements", "--op", "CONV_2E", status=2).stderr
    assert "--target converter" in cli("requirements", "--mode", "int16-mlir", status=2).stderr


def test_the_commands_that_requirements_gives_lead_to_their_modes(tmp_path):
    schemes = {"int8-per-axis": "int8", "int16": "int16x8"}
    for mode, found in cli_json("requirements", CLASSIFIER)["modes"].items():
        if found["command"]:
            cli(
                *(
                    SAMPLES if word == "DATA" else word
                    for word in shlex.split(found["command"])[1:]
                ),
                "--verify",
                cwd=tmp_path,
            )
            with tt.load(tmp_path / "out.tflite") as model:
                assert tt.inspect(model).scheme == schemes.get(mode, mode)


@pytest.mark.parametrize(
    ("name", "target"), [("classifier_int8", "litert"), ("classifier_float16", "tflm")]
)
def test_those_commands_work_from_other_schemes_too(name, target, tmp_path):
    modes = cli_json("requirements", own_model(name), "--target", target)["modes"]
    assert target == "litert" or not (
        modes["uint8"]["command"] or modes["dynamic-range"]["command"]
    )
    cli(*shlex.split(modes["weight-only"]["command"])[1:], cwd=tmp_path)
    with tt.load(tmp_path / "out.tflite") as model:
        assert tt.inspect(model).scheme == "weight-only" and tt.check(model, target=target)


def test_rewrite_in_place_from_json_to_standard_input(tmp_path):
    path = tmp_path / "m.tflite"
    path.write_bytes(CLASSIFIER.read_bytes())
    report = cli_json("rewrite", path, "-o", path, "--weights", "HALF")
    assert (
        report["changed"] and report["changes"] and report["skipped"] and report["warnings"] == []
    )
    assert (report["bytes_before"], report["bytes_after"]) == (
        CLASSIFIER.stat().st_size,
        path.stat().st_size,
    )
    assert cli_json("inspect", "-", stdin=path.read_bytes())["scheme"] == "float16"
    assert os.listdir(tmp_path) == ["m.tflite"]


@pytest.mark.parametrize(
    ("model", "options", "status", "text"),
    [
        ("classifier", "--weights float16 --dry-run", 0, "Nothing written"),
        ("classifier", "--weights float32 --strict", 1, "Nothing changed"),
        ("classifier", "--cast float32:float16 --strict", 1, "only partly"),
        ("classifier", "--verify --weights int4 --min-sqnr 80", 1, "needed: 80 dB"),
        ("outliers", "--weights int2", 1, "needed: 12 dB"),
        (
            "classifier",
            f"--activations int8 --calibration {SAMPLES.name} --min-sqnr 99",
            1,
            "cannot be met",
        ),
        ("classifier", "--activations int8", 2, "--calibration"),
        ("classifier", "--weights int16", 2, "weights can be"),
        ("classifier", "--per-tensor", 2, "goes with"),
        ("classifier", "--cast int8", 2, "FROM:TO"),
        ("classifier", "--cast float32:int8", 2, "--weights or --activations"),
        ("classifier", "--io int8 --range image=1", 2, "NAME=MIN:MAX"),
        ("classifier", "--weights f16 --only (", 2, "not a regular expression"),
        ("classifier", "--target tflite", 2, "Did you mean"),
    ],
)
def test_when_nothing_is_written(model, options, status, text, tmp_path):
    done = cli(
        "rewrite",
        own_model(model),
        "-o",
        tmp_path / "m.tflite",
        *options.split(),
        status=status,
        cwd=SAMPLES.parent,
    )
    assert text in " ".join((done.stdout + done.stderr).split())
    assert not os.listdir(tmp_path)


def test_compare():
    pair = CLASSIFIER, own_model("classifier_int8")
    (output,) = cli_json("compare", *pair, "--data", SAMPLES, "--min-sqnr", 20)["outputs"]
    assert output.keys() >= {"name", "max_abs_error", "sqnr_db", "cosine", "top1_agreement"}
    assert "below 90 dB" in cli("compare", *pair, "--min-sqnr", 90, status=1).stderr
    assert "not compared" in cli("compare", CLASSIFIER, own_model("lstm"), status=1).stderr


def test_without_the_runtime_only_running_is_refused(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['ai_edge_litert'] = None")
    env = {"PYTHONPATH": os.pathsep.join([str(ROOT), str(tmp_path)])}
    assert cli_json("compare", CLASSIFIER, own_model("classifier_int8"), "--no-run", env=env)[
        "differences"
    ]
    assert "ai-edge-litert" in cli("compare", CLASSIFIER, CLASSIFIER, status=2, env=env).stderr


def keras_file(path):
    with zipfile.ZipFile(path, "w") as archive:
        for name in ("metadata.json", "config.json", "model.weights.h5"):
            archive.writestr(name, "{}")


BAD_INPUTS = {
    "is empty": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(CLASSIFIER.read_bytes()[:30_000]),
    "zip archive is truncated": lambda path: path.write_bytes(CLASSIFIER.read_bytes()[:-10]),
    "git lfs pull": lambda path: path.write_text(
        "version https://git-lfs.github.com/spec/v1\noid sha256:0\n"
    ),
    "HTML page": lambda path: path.write_text("\n<!DOCTYPE html><html><body>404</body></html>"),
    "ONNX": lambda path: path.write_bytes(b"\x08\x07\x12\x07pytorch\x1a\x031.9:\x00"),
    "Keras model": keras_file,
    "Keras model, not": lambda path: path.write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(64)),
    "a folder": lambda path: path.mkdir(),
    "cannot read it": lambda path: None,
}


@pytest.mark.parametrize("cause", BAD_INPUTS)
def test_bad_input_gets_one_clear_message(cause, tmp_path):
    BAD_INPUTS[cause](tmp_path / "model.tflite")
    done = cli("inspect", tmp_path / "model.tflite", "--json", status=2)
    (line,) = done.stderr.splitlines()
    assert "model.tflite" in line and cause in line and not done.stdout


@pytest.mark.parametrize("name", ["missing/m.tflite", ".", "file/m.tflite"])
def test_an_unwritable_output_gets_one_clear_message(name, tmp_path):
    (tmp_path / "file").touch()
    (line,) = cli("rewrite", CLASSIFIER, "-o", tmp_path / name, status=2).stderr.splitlines()
    assert "cannot write it" in line and os.listdir(tmp_path) == ["file"]


NAMES = [
    b"</script>",
    b"*/",
    b"[red]x[/red]",
    b"../up",
    b"\x1b[2J\x07\n",
    b"\xff\xfe",
    ":smile: \u202e".encode(),
]


def test_names_stay_text_and_survive(tmp_path):
    b = Builder()
    y = b.input((1, 32), name=b"".join(NAMES))
    for name in NAMES:
        y = b.dense(y, normal(32, 32), name)
    path, out = tmp_path / "m.tflite", tmp_path / "out.tflite"
    path.write_bytes(b.finish(b.op(NAMES[4].decode(), [y], (1, 32))))
    listing = cli("inspect", path, "--tensors", "--ops").stdout
    assert all(
        text in listing
        for text in ("</script>", "[red]x[/red]", r"\x1b[2J\x07\n", r"\xff\xfe", r":smile: \u202e")
    )
    texts = [
        cli("check", path, status=1),
        cli("requirements", path),
        cli("rewrite", path, "-o", out, "--weights", "int8"),
        cli("compare", path, out, "--no-run"),
        cli("inspect", path, "--tensors", env={"PYTHONUTF8": "0", "PYTHONIOENCODING": "ascii"}),
    ]
    assert not any(c in done.stdout + done.stderr for done in texts for c in "\x1b\x07\u202e")
    names = [record["name"] for record in cli_json("inspect", path, "--tensors")["tensors"]]
    assert r"\xff\xfe" in names and json.dumps(names, ensure_ascii=False).encode()
    assert {tensor.name for tensor in judges.read(out).subgraphs[0].tensors} >= set(NAMES)


def test_a_closed_pipe_is_quiet():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "tflite_types", "inspect", CLASSIFIER, "--tensors"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, cwd=ROOT)
    os.close(writing)
    assert done.stderr == b""


def test_habits():
    assert cli("--version").stdout == f"tflite-types {tt.__version__}\n"
    for command in [
        "types",
        "inspect",
        "requirements",
        "check",
        "rewrite",
        "compare",
        "extract",
        "annotate",
    ]:
        assert f"tflite-types {command} " in cli(command, "--help").stdout.split("Examples:")[1]
    env = {
        "_TFLITE_TYPES_COMPLETE": "bash_complete",
        "COMP_WORDS": "tflite-types rewrite m --weights b",
        "COMP_CWORD": "4",
    }
    assert cli(env=env).stdout.split() == ["plain,bfloat16"]
    assert "_TFLITE_TYPES_COMPLETE" in cli("--completion", "zsh").stdout


def test_the_public_names():
    assert all(getattr(tt, name).__doc__ or name == "TensorType" for name in tt.__all__)
    source = ast.parse(Path(tt.__file__).read_text("utf-8"))
    for_type_checkers = next(node for node in source.body if isinstance(node, ast.If)).body
    typed = {(line.module, alias.asname) for line in for_type_checkers for alias in line.names}
    typed.remove(("tflite_types", "schema"))
    assert typed == {
        (f"tflite_types.{module}", name)
        for module, names in tt._MODULES.items()
        for name in names.split()
    }
    assert sorted(name for _, name in typed) == tt.__all__


def test_rewrite_gives_the_arena_and_the_placement_a_line_each():
    asked = ["rewrite", CLASSIFIER, "--dry-run", "--weights", "int8"]
    report = cli_json(*asked, "--target", "tflm")
    before, after = (size(report[key]["needed"]) for key in ("arena_before", "arena_after"))
    lines = cli(*asked, "--target", "tflm").stdout.splitlines()
    assert f"Arena on TFLite Micro: {before} -> {after}." in lines and before != after
    assert "\nXNNPACK takes " in cli(*asked).stdout


@pytest.mark.parametrize("command", ["check", "compare", "requirements", "rewrite"])
def test_every_target_is_offered(command):
    (option,) = (each for each in app.commands[command].params if each.name == "target")
    completed = {item.value for item in option.shell_complete(None, "")}
    assert completed >= {"litert", "tflm", "gpu", "ethos-u55", "ethos-u65", "ethos-u85"}
    assert all(name in option.help for name in completed)


def test_the_help_of_rewrite_has_each_option_under_a_heading():
    sections = cli("rewrite", "--help").stdout.split("\n\n")
    under = {section.split(":")[0]: section for section in sections if "\n  -" in section}
    assert "--block-size" in under["Weights"] and "--effort" in under["Accuracy"]
    assert max(section.count("\n  -") for section in under.values()) <= 8
