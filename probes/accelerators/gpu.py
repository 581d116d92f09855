"""LiteRT's WebGPU accelerator, on Chromium's software GPU, SwiftShader."""

import hashlib
import math
import multiprocessing
import os
import pickle
import re
import shutil
import signal
import tempfile
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from functools import cache
from pathlib import Path

import flatbuffers
import ml_dtypes
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from probes.accelerators import Seen
from probes.worker import Reply

CACHE_VARIABLE = "GPU_JUDGE_CACHE"
"""Names a folder in which to keep the accelerator's answers between runs."""

_DRIVER_VARIABLE = "VK_ICD_FILENAMES"
_DRIVER_FILE = "vk_swiftshader_icd.json"
_WITHHOLDING_VARIABLE = "LITERT_GPU_DEBUG_EXCLUDE_NODES"
"""The accelerator's own switch for debugging: it names each of these nodes that it has chosen."""
_SECONDS_PER_MODEL = 120
_TYPE_NAMES = {code: name.lower() for name, code in vars(schema.TensorType).items()}


def driver():
    """The file that tells Vulkan of SwiftShader, or None."""
    if named := os.environ.get(_DRIVER_VARIABLE):
        return named
    if (chromium := shutil.which("chromium")) is None:
        return None
    folder = Path(chromium).resolve().parent
    places = (folder / _DRIVER_FILE, folder.parent / "lib" / "chromium" / _DRIVER_FILE)
    return next((str(place) for place in places if place.exists()), None)


# In the child process


@cache
def _environment():
    from ai_edge_litert.environment import Environment

    os.environ[_DRIVER_VARIABLE] = driver()
    return Environment.create()


def _compile(model, withheld=()):
    from ai_edge_litert.compiled_model import CompiledModel, HardwareAccelerator

    os.environ.pop(_WITHHOLDING_VARIABLE, None)
    if withheld:
        os.environ[_WITHHOLDING_VARIABLE] = ",".join(map(str, withheld))
    both = HardwareAccelerator.GPU | HardwareAccelerator.CPU
    return CompiledModel.from_buffer(model, both, _environment())


def _choosing(model, *_):
    _compile(model, range(schema.Model.GetRootAs(model).Subgraphs(0).OperatorsLength()))
    return []


def _running(model, inputs, invocations):
    compiled = _compile(model)
    if not invocations:
        return []
    tree = schema.Model.GetRootAs(model)
    graph, (number, fed, results) = tree.Subgraphs(0), _signature(tree, compiled)
    given = {graph.Inputs(i): values for i, values in enumerate(inputs)}
    sources, sinks = compiled.create_input_buffers(number), compiled.create_output_buffers(number)
    for _ in range(invocations):
        for index, buffer in zip(fed, sources, strict=True):
            buffer.write(np.frombuffer(given[index].tobytes(), np.uint8))
        compiled.run_by_index(number, sources, sinks)
    buffers = dict(zip(results, sinks, strict=True))
    indices = [graph.Outputs(i) for i in range(graph.OutputsLength())]
    return [_read(buffers[index], graph.Tensors(index)) for index in indices]


def _signature(tree, compiled):
    """The number of the main subgraph's signature, and the tensors that its buffers are for."""
    for number in range(tree.SignatureDefsLength()):
        signature = schema.SignatureDefT.InitFromObj(tree.SignatureDefs(number))
        if signature.subgraphIndex == 0:
            order = compiled.get_signature_by_index(number)
            inputs = {entry.name.decode(): entry.tensorIndex for entry in signature.inputs or []}
            outputs = {entry.name.decode(): entry.tensorIndex for entry in signature.outputs}
            return (
                number,
                [inputs[name] for name in order["inputs"]],
                [outputs[name] for name in order["outputs"]],
            )
    graph = tree.Subgraphs(0)
    inputs = [graph.Inputs(i) for i in range(graph.InputsLength())]
    return 0, inputs, [graph.Outputs(i) for i in range(graph.OutputsLength())]


def _read(buffer, tensor):
    name, shape = _TYPE_NAMES[tensor.Type()], buffer.get_tensor_details()["shape"]
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    return buffer.read(math.prod(shape) * dtype.itemsize, np.uint8).view(dtype).reshape(shape)


def _logged(log, job, *arguments):
    with open(log, "wb") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    signal.alarm(_SECONDS_PER_MODEL)
    try:
        return Reply(job(*arguments))
    except Exception as error:
        return Reply(message=f"{error}\n")
    finally:
        signal.alarm(0)


# In the caller's


@cache
def _child():
    """It serves many models, for the GPU takes longer to start than a small one to compile."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "ai_edge_litert.compiled_model"])
    return ProcessPoolExecutor(1, context)


def _in_child(*request):
    fresh = not _child.cache_info().currsize
    with tempfile.NamedTemporaryFile() as log:
        try:
            reply = _child().submit(_logged, log.name, *request).result()
        except BrokenProcessPool:
            _child.cache_clear()
            if not fresh:  # An earlier model may have corrupted the heap.
                return _in_child(*request)
            reply = Reply(message="crash or hang\n", crashed=True)
        reply.message += log.read().decode(errors="replace")
    return reply


def _ask(job, model, inputs=(), invocations=0):
    if not (folder := os.environ.get(CACHE_VARIABLE)):
        return _in_child(job, model, inputs, invocations)
    question = [job.__name__.encode(), model, *(x.tobytes() for x in inputs), bytes(invocations)]
    path = Path(folder, hashlib.sha256(b"|".join(question)).hexdigest())
    if not path.exists():
        path.write_bytes(pickle.dumps(_in_child(job, model, inputs, invocations)))
    return pickle.loads(path.read_bytes())


def run(model, inputs, invocations=1):
    """A `Reply` with the stored values of the main subgraph's outputs, on the GPU and the CPU."""
    return _ask(_running, model, inputs, invocations)


def edited(model, edit):
    tree = schema.ModelT.InitFromPackedBuf(model)
    edit(tree)
    builder = flatbuffers.Builder(1024)
    builder.Finish(tree.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def chosen(model):
    """The operators of the main subgraph that the accelerator chooses. It compiles none of them.

    None if the model does not load.
    """
    blocks = _ask(_choosing, model).message.split(f"{_WITHHOLDING_VARIABLE} set to")
    if len(blocks) == 1:
        return None
    return {int(node) for node in re.findall(r"Excluding node (\d+)", blocks[1])}


def crashes_on(model):
    """Whether it does so before it has even chosen."""
    return _ask(_choosing, model).crashed


def complaint(reply):
    """What the runtime printed, without its usual chatter."""
    declined = re.compile(r"ERROR: Following operations.*?run on the CPU\.", re.DOTALL)
    chatter = re.compile(r"INFO|I0000|WARNING|error: XDG|└ Could not load shared|    @")
    lines = declined.sub("", reply.message).splitlines()
    return " ".join(line for line in lines if not chatter.match(line))


def observe(model, target="gpu"):
    """What it chooses counts as taken only once the model has compiled with that choice."""
    compiled = _ask(_running, model)
    if compiled.outputs is None:
        return Seen(failure=complaint(compiled))
    taken = chosen(model) or set()
    tree = schema.Model.GetRootAs(model)
    on_host = set(range(tree.Subgraphs(0).OperatorsLength())) - taken
    partitions = compiled.message.count("Initializing WebGPU")
    return Seen(on_host, partitions if tree.SubgraphsLength() == 1 else None)
