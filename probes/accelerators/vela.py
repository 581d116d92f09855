"""Arm's Vela compiler, with its default options, as the judge of the Ethos-U targets."""

import atexit
import importlib.util
import multiprocessing
import os
import signal
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

from probes.accelerators import Seen

CONFIGURATIONS = {
    "ethos-u55": "ethos-u55-128",
    "ethos-u65": "ethos-u65-256",
    "ethos-u85": "ethos-u85-256",
}
_NPU_OPERATOR = b"ethos-u"
_SECONDS_PER_MODEL = 120


class Aborted(Exception):
    pass


def installed():
    return importlib.util.find_spec("ethosu") is not None


def observe(model, target, seconds=_SECONDS_PER_MODEL):
    model = _with_distinct_names(model)
    try:
        result = _operators(compiled(model, target, seconds))
    except Aborted as error:
        return Seen(failure=str(error))
    positions = defaultdict(list)
    for position, identity in enumerate(_operators(model)):
        positions[identity].append(position)
    left = [identity for identity in result if identity[0] != _NPU_OPERATOR]
    on_host = {(positions[each] or positions[_before_renaming(each)]).pop(0) for each in left}
    return Seen(on_host, len(result) - len(left))


def _before_renaming(identity):
    """Vela gives a bool input or output a twin in the NPU's own form."""
    kind, name = identity
    return kind, name.removesuffix(b"_int8")


def compiled(model, target, seconds=_SECONDS_PER_MODEL):
    """The model that Vela writes. Raises Aborted with its last words if it writes none."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.tflite").write_bytes(model)
        status = _launcher().submit(_launch, folder, CONFIGURATIONS[target], seconds).result()
        if status:
            _, raised, words = (folder / "log").read_text(errors="replace").rpartition("Runtime")
            raise Aborted(" ".join(words.split()) if raised else f"it ends with status {status}")
        return (folder / "model_vela.tflite").read_bytes()


def _operators(model):
    """What tells the main subgraph's operators apart: their kinds, and their results' names."""
    root = schema.Model.GetRootAs(model)
    graph, found = root.Subgraphs(0), []
    for op in map(graph.Operators, range(graph.OperatorsLength())):
        code = root.OperatorCodes(op.OpcodeIndex())
        kind = code.CustomCode() or max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
        # One without results goes by its first input, such as the variable that it assigns.
        named = [op.Outputs(0)] if op.OutputsLength() else [op.Inputs(0)] * bool(op.InputsLength())
        found.append((kind, *(graph.Tensors(i).Name() for i in named)))
    return found


def _with_distinct_names(model):
    graph = schema.Model.GetRootAs(model).Subgraphs(0)
    names = [graph.Tensors(i).Name() for i in range(graph.TensorsLength())]
    if all(names) and len(set(names)) == len(names):
        return model
    tree, builder = schema.ModelT.InitFromPackedBuf(model), flatbuffers.Builder()
    for index, tensor in enumerate(tree.subgraphs[0].tensors):
        tensor.name = f"t{index}"
    builder.Finish(tree.Pack(builder), b"TFL3")
    return bytes(builder.Output())


@cache
def _launcher():
    """A process that has imported Vela and never runs it. Its forks start at once, and clean."""
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    atexit.register(pool.shutdown)
    return pool


def _launch(*arguments):
    importlib.import_module("ethosu.vela.vela")
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    child = context.Process(target=_compile, args=arguments)
    child.start()
    child.join()
    return child.exitcode


def _compile(folder, configuration, seconds):
    from ethosu.vela.vela import main

    if hasattr(signal, "alarm"):
        signal.alarm(seconds)
    os.chdir(folder)
    with open("log", "wb") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    sys.exit(main(["model.tflite", "--accelerator-config", configuration, "--output-dir", "."]))
