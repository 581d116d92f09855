"""Real runtimes and an independent reader. Nothing here uses tflite_types."""

import atexit
import math
import os
from functools import cache
from pathlib import Path

import flatbuffers
import ml_dtypes
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from probes import boards, wheels
from probes.litert_js import JsWorker
from probes.worker import ENGINES, Worker, installed
from tests.support import find_program

TYPE_NAMES = {code: name for name, code in vars(schema.TensorType).items() if name.isupper()}
OPERATOR_NAMES = {
    code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()
}


class RuntimeFailure(Exception):
    pass


class Crash(RuntimeFailure):
    """The runtime did not report an error, but took its process down."""


def read(model):
    """A path or bytes as the object tree of LiteRT's schema module."""
    return schema.ModelT.InitFromPackedBuf(content(model))


def pack(tree):
    builder = flatbuffers.Builder(1024)
    builder.Finish(tree.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def content(model):
    return model.read_bytes() if isinstance(model, Path) else model


def operator_names(model, subgraph=0):
    tree = read(model)
    codes = [max(code.builtinCode, code.deprecatedBuiltinCode) for code in tree.operatorCodes or []]
    return [
        OPERATOR_NAMES[codes[op.opcodeIndex]] for op in tree.subgraphs[subgraph].operators or []
    ]


def boundary(model):
    """The main subgraph's input and output tensors."""
    graph = schema.Model.GetRootAs(content(model)).Subgraphs(0)
    inputs = [graph.Inputs(i) for i in range(graph.InputsLength())]
    outputs = [graph.Outputs(i) for i in range(graph.OutputsLength())]
    return [
        [schema.TensorT.InitFromObj(graph.Tensors(i)) for i in side] for side in (inputs, outputs)
    ]


def dtype_of(tensor):
    name = TYPE_NAMES[tensor.type].lower()
    return np.dtype({"string": "S"}.get(name) or getattr(ml_dtypes, name, name))


def parameters(tensor):
    """Scale and zero point, or None."""
    table = tensor.quantization
    if table is None or table.scale is None or not len(table.scale) or not table.scale[0]:
        return None
    zero_point = table.zeroPoint[0] if table.zeroPoint is not None and len(table.zeroPoint) else 0
    return (float(table.scale[0]), int(zero_point)) if dtype_of(tensor).kind in "iu" else None


def random_inputs(model, seed=0, low=-1.0, high=1.0):
    """Real values for each input: within its quantized range, and 1 for plain integers."""
    rng, values = np.random.default_rng(seed), []
    for tensor in boundary(model)[0]:
        shape, dtype = tuple(() if tensor.shape is None else tensor.shape), dtype_of(tensor)
        if pair := parameters(tensor):
            stored = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, endpoint=True)
            values.append((stored - pair[1]) * pair[0])
        elif dtype.kind == "S":
            values.append(np.full(shape, b"some words"))
        elif dtype.kind in "iub":
            values.append(rng.integers(0, 2, shape) if dtype.kind == "b" else np.ones(shape, dtype))
        else:
            values.append(rng.uniform(low, high, shape).astype(np.float32))
    return values


@cache
def _worker(release):
    place = release and old_runtime(release)
    worker = JsWorker(find_program("node"), place) if release == wheels.JS else Worker(place)
    atexit.register(worker.__exit__)
    return worker


def _board(name):
    """Firmware is no part of the project, so CI has none. It tests against tests/boards' record."""
    if not boards.firmware(name):
        pytest.skip(f"${boards.FOLDER_VARIABLE} has no firmware for {name}")
    return boards.board(name)


def old_runtime(release):
    """Where an older release is installed. Having none is a skip, but fails in CI."""
    if python := wheels.installed(release):
        return python
    reason = f"{release} is not in ${wheels.FOLDER_VARIABLE}; see probes/wheels.py"
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def run(model, inputs=None, engine="builtin", fresh=True, invocations=1):
    """Invoke in a child process, from real values to real values.

    `engine` is builtin, xnnpack or micro, or with a release: "xnnpack 2.14.0", "xnnpack litert.js".
    It may also be a board, such as cortex-m4. Raises RuntimeFailure on an error or a crash.
    """
    model = content(model)
    stored = stored_inputs(model, random_inputs(model) if inputs is None else inputs)
    return real_outputs(model, run_stored(model, stored, engine, fresh, invocations))


def run_stored(model, stored, engine, fresh=True, invocations=1):
    """`run`, from and to the model's own types."""
    if engine == "micro" and not installed("tflm"):
        pytest.skip("TFLite Micro has no build for this platform")
    kernels, _, release = engine.partition(" ")
    worker, kernels = (
        (_board(engine), "micro") if engine in boards.BOARDS else (_worker(release), kernels)
    )
    if fresh:
        worker.refresh()
    reply = worker.run(kernels, model, stored, invocations)
    if reply.outputs is None:
        raise (Crash if reply.crashed else RuntimeFailure)(f"{engine}: {reply.message.strip()}")
    return reply.outputs


def stored_inputs(model, inputs):
    stored = []
    for tensor, values in zip(boundary(model)[0], inputs, strict=True):
        dtype = dtype_of(tensor)
        if pair := parameters(tensor):
            steps = np.rint(np.asarray(values, np.float64) / pair[0]) + pair[1]
            values = np.clip(steps, np.iinfo(dtype).min, np.iinfo(dtype).max)
        stored.append(np.array(values, dtype, order="C"))
    return stored


def real_outputs(model, outputs):
    return [
        (values.astype(np.float64) - pair[1]) * pair[0] if (pair := parameters(tensor)) else values
        for tensor, values in zip(boundary(model)[1], outputs, strict=True)
    ]


def run_many(model, samples, engine="builtin"):
    """`run` for each sample, in one process."""
    model = content(model)
    return [run(model, inputs, engine, fresh=not i) for i, inputs in enumerate(samples)]


def checked_as(runtime):
    """The target that has just the kernels which run here. `tflm` also has those of devices."""
    return "tflm-reference" if runtime == "tflm" else runtime


def failure(model, target, inputs=None):
    """Why a model does not load and invoke on a target (litert or tflm), or None if it does."""
    try:
        for engine in ENGINES[target]:
            run(model, inputs, engine)
    except RuntimeFailure as error:
        return str(error)
    return None


def sqnr(expected, actual):
    """The lowest SQNR in dB over pairs of arrays. Equal NaNs and infinities are no error."""
    worst = math.inf
    for a, b in zip(expected, actual, strict=True):
        if a.size != b.size:
            return -math.inf
        if a.dtype.kind in "SOU":
            worst = worst if np.array_equal(a, b) else -math.inf
            continue
        a, b = a.astype(np.float64).ravel(), b.astype(np.float64).ravel()
        finite = np.isfinite(a) & np.isfinite(b)
        if not np.array_equal(a[~finite], b[~finite], equal_nan=True):
            return -math.inf
        signal, noise = np.sum(a[finite] ** 2), np.sum((a[finite] - b[finite]) ** 2)
        if noise:
            worst = min(worst, 10 * math.log10(signal / noise) if signal else -math.inf)
    return worst
