"""Interrupted saves, and files built to exhaust time or memory."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tflite_types as tt
from tests.builder import Builder, normal, options
from tests.format.test_codec import repeated_tensor
from tests.support import CLASSIFIER, ROOT, cli

resource = pytest.importorskip("resource")

STOP_WHILE_WRITING = """
import os, sys, time
from tflite_types import __main__, progress
number = int(sys.argv.pop())
def stop(task, *_):
    if task == "Writing":
        os.kill(os.getpid(), number)
        time.sleep(9)
with progress.listening(stop):
    __main__.main()
"""


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_stopped_save_leaves_everything_as_it_was(name, in_place, tmp_path):
    model, out = tmp_path / "m.tflite", tmp_path / "out.tflite"
    model.write_bytes(CLASSIFIER.read_bytes())
    out.write_bytes(b"earlier")
    arguments = ["rewrite", model, "-o", model if in_place else out, "--weights", "float16"]
    command = [
        sys.executable,
        "-c",
        STOP_WHILE_WRITING,
        *arguments,
        str(getattr(signal, name).value),
    ]
    done = subprocess.run(
        command,
        cwd=ROOT,
        capture_output=True,
        preexec_fn=lambda: [
            signal.signal(s, signal.SIG_DFL) for s in (signal.SIGINT, signal.SIGHUP)
        ],
    )
    assert done.returncode not in (0, 1, 2) and b"Traceback" not in done.stderr
    assert (model.read_bytes(), out.read_bytes()) == (CLASSIFIER.read_bytes(), b"earlier")
    assert name == "SIGKILL" or sorted(os.listdir(tmp_path)) == ["m.tflite", "out.tflite"]


def test_ctrl_c_while_the_command_loads_gives_no_traceback(tmp_path):
    (tmp_path / "click.py").write_text("import signal; signal.raise_signal(signal.SIGINT)")
    cli("--help", status=130, env={"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}"})


def test_under_nohup_a_hangup_stops_nothing(tmp_path):
    code = STOP_WHILE_WRITING.replace("time.sleep(9)", "pass")
    arguments = ["rewrite", CLASSIFIER, "-o", tmp_path / "m.tflite", str(signal.SIGHUP.value)]
    subprocess.run(
        [sys.executable, "-c", code, *arguments],
        cwd=ROOT,
        check=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN),
    )
    assert os.listdir(tmp_path) == ["m.tflite"]


def test_closed_standard_streams(tmp_path):
    def closing(descriptor):
        return {"preexec_fn": lambda: os.close(descriptor)}

    done = cli("inspect", "-", status=2, **closing(0))
    assert done.stderr == "error: - reads a model from standard input, but that is closed\n"
    done = cli("rewrite", CLASSIFIER, "-o", tmp_path / "m.tflite", status=2, **closing(1))
    assert done.stderr.startswith("error: standard output is closed") and not os.listdir(tmp_path)
    assert not cli("inspect", tmp_path / "absent", status=2, **closing(2)).stdout
    for descriptor in (0, 2):
        done = cli("rewrite", CLASSIFIER, "--dry-run", "--verify", **closing(descriptor))
        assert "identical" in done.stdout


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no device that is always full")
@pytest.mark.parametrize("command", [["inspect"], ["rewrite", "-o", "-"]], ids=lambda c: c[0])
def test_standard_output_without_room_is_one_message(command):
    def fill():
        os.dup2(os.open("/dev/full", os.O_WRONLY), 1)

    env = {"PYTHONUNBUFFERED": ""}
    (line,) = cli(*command, CLASSIFIER, status=2, preexec_fn=fill, env=env).stderr.splitlines()
    assert line.startswith("error: ") and "No space left" in line


def limited(which, value):
    return lambda: resource.setrlimit(which, (value, value))


def test_running_out_of_room_leaves_the_earlier_output(tmp_path):
    out = tmp_path / "out.tflite"
    out.write_bytes(b"earlier")
    env = {"PYTHONDONTWRITEBYTECODE": "1"}
    done = cli(
        "rewrite",
        CLASSIFIER,
        "-o",
        out,
        status=2,
        env=env,
        preexec_fn=limited(resource.RLIMIT_FSIZE, 20_000),
    )
    assert "out.tflite: cannot write it" in done.stderr
    assert out.read_bytes() == b"earlier" and os.listdir(tmp_path) == ["out.tflite"]


def test_a_file_cut_short_while_open_is_an_error_and_no_crash(tmp_path):
    path = tmp_path / "m.tflite"
    path.write_bytes(CLASSIFIER.read_bytes())
    with tt.load(path) as model, pytest.raises(tt.ModelError, match="cut short"):
        os.truncate(path, 100)
        model.tensor("dense/weights").numpy()


def overflowing_shape():
    b = Builder()
    y = b.dense(b.input((1, 4)), normal(4, 4))
    b.graph.tensors[1].shape = [2**31 - 1] * 8
    return b.finish(y)


def composites(count, calls, callee):
    """Subgraph i calls subgraph `callee(i)`, if that exists, `calls` times."""
    b = Builder()
    for i in range(count):
        y = b.op("NEG", [b.input((4,))], (4,))
        for _ in range(calls * (callee(i) < count)):
            table = options("StableHLOComposite", name="c", decompositionSubgraphIndex=callee(i))
            y = b.op("STABLEHLO_COMPOSITE", [y], (4,), table=table)
        if i < count - 1:
            b.graph.outputs = [y]
            b.subgraph()
    return b.finish(y)


def sparse_bomb():
    b = Builder()
    y = b.dense(b.input((1, 4)), normal(4, 4))
    tensor = b.graph.tensors[1]
    tensor.shape, tensor.sparsity = [1, 2**31 - 1], schema.SparsityParametersT()
    rows, columns = schema.DimensionMetadataT(), schema.DimensionMetadataT()
    rows.denseSize, columns.format, columns.arraySegmentsType, columns.arrayIndicesType = 1, 1, 1, 1
    columns.arraySegments, columns.arrayIndices = schema.Int32VectorT(), schema.Int32VectorT()
    columns.arraySegments.values, columns.arrayIndices.values = (
        np.array([0, 1], "i4"),
        np.array([0], "i4"),
    )
    tensor.sparsity.traversalOrder, tensor.sparsity.dimMetadata = [0, 1], [rows, columns]
    return b.finish(y)


BOMBS = {
    "one huge vector, shared": (
        lambda: repeated_tensor(100_000, 1_000_000),
        "limit on decoded size",
    ),
    "too many tables": (lambda: repeated_tensor(10_000_001, 0), "limit of 10,000,000 tables"),
    "too many dimensions": (lambda: repeated_tensor(1, 1_000_000), "limit of 64 dimensions"),
    "overflowing shape": (overflowing_shape, "overflows"),
    "subgraphs that call each other": (
        lambda: composites(2, 1, lambda i: 1 - i),
        "call each other",
    ),
    "composites that double": (
        lambda: composites(14, 8, lambda i: i + 1),
        "composites expand past",
    ),
    "composites that nest": (lambda: composites(2000, 1, lambda i: i + 1), "composites nest past"),
    "sparse expansion": (sparse_bomb, "limit on sparse expansion"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")
@pytest.mark.parametrize("name", BOMBS)
def test_past_a_limit_is_refused_within_4_gib_and_10_cpu_seconds(name, tmp_path):
    make, message = BOMBS[name]
    (tmp_path / "m.tflite").write_bytes(make())

    def cap():
        limited(resource.RLIMIT_AS, 4 << 30)()
        limited(resource.RLIMIT_CPU, 10)()

    options = ["-o", tmp_path / "out.tflite", "--weights", "float32", "--fix", "--target", "tflm"]
    assert (
        message in cli("rewrite", tmp_path / "m.tflite", *options, status=2, preexec_fn=cap).stderr
    )
    loads = "limit o" not in message or "sparse" in message
    for command in ("inspect", "requirements"):
        cli(command, tmp_path / "m.tflite", status=0 if loads else 2, preexec_fn=cap)
