"""Runs models on TFLite Micro's firmware for three devices, on boards that QEMU emulates.

The firmware is not part of this project. `MICRO_BOARDS` names a folder with one ELF file for each
board, such as cortex-m4.elf. It has all of Micro's operators, reports a write to the model as a
crash, and serves requests on the host's standard input and output through semihosting.

A request is six 32-bit words: the bytes of the model, those of the arena (0 for plenty), the
number of resource variables, the number of runs, the bytes of the inputs, and the value with
which the activations are filled before the first run. The model follows, and then each input of
each run, after its length. A reply is a series of frames: a letter and a length, as a word each,
and the data.

| Letter | Data |
|---|---|
| A | The bytes of the arena's head and tail, once `AllocateTensors` has succeeded |
| T | The instructions that a run took, in 64 bits |
| O | An output of that run |
| S | How many bytes the runs wrote beyond the head |
| K, F, X, L | The log, which ends the reply: all is well, it failed, it crashed, it is too large |
"""

import contextlib
import os
import selectors
import struct
import subprocess
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from probes.allocations import Allocations
from probes.worker import Reply

BOARDS = {"cortex-m4": "mps2-an386", "cortex-m55": "mps3-an547", "esp32": "mps2-an386"}
"""By target, QEMU's machine. ESP-NN is its generic C code, on a Cortex-M4."""
_ROOMY = "mps3-an547"
"""It has 2 GB of memory, and also runs a Cortex-M4's code: that of cortex-m4-big.elf."""

FOLDER_VARIABLE = "MICRO_BOARDS"

SOURCES = {
    "cortex-m4": "tflite-micro 90b983c2 and CMSIS-NN 4ab83cc3",
    "cortex-m55": "tflite-micro 90b983c2 and CMSIS-NN 4ab83cc3",
    "esp32": "tflite-micro 90b983c2, esp-tflite-micro 99f49e1 and ESP-NN d45b843c",
}
TOOLS = "built by GCC 12.2 with assertions, on QEMU 7.2"

_SECONDS_TO_ALLOCATE, _SECONDS_PER_FRAME = 1, 120
_GARBAGE = 0x5A
"""On a device, a tensor starts out with whatever the one before it left there."""
_TYPES = {code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()}


class TooLarge(Exception):
    """The board has too little memory, which says nothing about the model."""


def firmware(name):
    """The file for a board, or None."""
    path = Path(os.environ.get(FOLDER_VARIABLE, ""), f"{name}.elf")
    return path if FOLDER_VARIABLE in os.environ and path.exists() else None


def resource_variables(model):
    """How many an application has to make room for. Micro's Python interpreter counts so too."""
    root, names = schema.Model.GetRootAs(model), set()
    for graph in map(root.Subgraphs, range(root.SubgraphsLength())):
        for op in map(graph.Operators, range(graph.OperatorsLength())):
            if op.BuiltinOptionsType() == schema.BuiltinOptions.VarHandleOptions:
                options = schema.VarHandleOptions()
                options.Init(op.BuiltinOptions().Bytes, op.BuiltinOptions().Pos)
                names.add((options.Container(), options.SharedName()))
    return len(names)


def _outputs(model, frames):
    """As arrays of the types and shapes that the file states."""
    graph, arrays = schema.Model.GetRootAs(model).Subgraphs(0), []
    for position, data in enumerate(frames):
        tensor = graph.Tensors(graph.Outputs(position % graph.OutputsLength()))
        name = _TYPES[tensor.Type()]
        values = np.frombuffer(data, "int8" if name.endswith(("int4", "int2")) else name)
        shape = [tensor.Shape(axis) for axis in range(tensor.ShapeLength())]
        arrays.append(values.reshape(shape) if np.prod(shape) == values.size else values)
    return arrays


class Board:
    """It has the methods of a `Worker`. The firmware starts afresh after a crash."""

    def __init__(self, name):
        self.name, self._process = name, None

    def refresh(self):
        pass

    def run(self, _engine, model, inputs=(), invocations=1):
        reply = self.stream(model, [inputs] * invocations)
        if reply.outputs is not None:
            reply.outputs = reply.outputs[-1] if invocations else []
        return reply

    def stream(self, model, samples, arena_size=0):
        """One run for each sample, with the state kept. The reply has the outputs of each."""
        frames = self._exchange(model, samples, arena_size)
        if "K" not in frames:
            log = b"".join(frames.get("F") or frames["X"]).decode(errors="replace")
            return Reply(message=log, crashed="F" not in frames)
        if stray := int.from_bytes(frames["S"][0], "little"):
            return Reply(message=f"it writes {stray} bytes beyond its buffers", crashed=True)
        arrays, count = _outputs(model, frames["O"]), len(frames["O"]) // max(len(samples), 1)
        return Reply([arrays[run * count : (run + 1) * count] for run in range(len(samples))])

    def instructions(self, model, inputs):
        return int.from_bytes(self._exchange(model, [inputs], 0)["T"][0], "little")

    def allocations(self, model, arena_size=0):
        """None if the model does not load."""
        frames = self._exchange(model, [], arena_size)
        return Allocations(*struct.unpack("<2I", frames["A"][0])) if "K" in frames else None

    def _exchange(self, model, samples, arena_size):
        arrays = [np.asarray(values).tobytes() for inputs in samples for values in inputs]
        data = b"".join(struct.pack("<I", len(array)) + array for array in arrays)
        sizes = len(model), arena_size, resource_variables(model), len(samples), len(data)
        process, frames = self._process or self._start(), defaultdict(list)
        patience = _SECONDS_TO_ALLOCATE if arena_size and not samples else _SECONDS_PER_FRAME
        try:
            process.stdin.write(struct.pack("<6I", *sizes, _GARBAGE) + model + data)
            process.stdin.flush()
            while frames.keys().isdisjoint("KFXL"):
                letter, length = struct.unpack("<2I", self._read(8, patience))
                frames[chr(letter)].append(self._read(length, patience))
        except (OSError, EOFError):
            self.stop()
            frames["X"].append(b"crash or hang")
        if "L" in frames:
            if not firmware(f"{self.name}-big"):
                raise TooLarge(self.name)
            return board(f"{self.name}-big")._exchange(model, samples, arena_size)
        return frames

    def _read(self, count, seconds):
        data = b""
        while len(data) < count:
            ready = self._selector.select(seconds)
            if not (ready and (part := os.read(self._process.stdout.fileno(), count - len(data)))):
                raise EOFError
            data += part
        return data

    def _start(self):
        machine = BOARDS.get(self.name, _ROOMY)
        command = ["qemu-system-arm", "-M", machine, "-kernel", firmware(self.name)]
        command += ["-semihosting-config", "enable=on,target=native", "-icount", "shift=0"]
        command += ["-display", "none", "-monitor", "none", "-serial", "none", "-nic", "none"]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        )
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._process.stdout, selectors.EVENT_READ)
        return self._process

    def stop(self):
        """The firmware also ends by itself, when its standard input is closed."""
        with contextlib.suppress(OSError), self._process as process, self._selector:
            process.kill()
        self._process = None


@cache
def board(name):
    return Board(name)
