"""Runs models in a child process, where a crash or a hang is just another result.

The child may be another Python, from 3.9 on, which has an older runtime and ml_dtypes.
"""

from __future__ import annotations

import contextlib
import importlib.util
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from unittest.mock import MagicMock

# Runtime: the interpreters that must all get a case right.
ENGINES = {"litert": ("builtin", "xnnpack"), "tflm": ("micro",)}
_PACKAGES = {"litert": "ai_edge_litert", "tflm": "tflite_micro"}
_SECONDS_PER_MODEL = 10
_SECONDS_PER_REPLY = 60
_MEMORY_LIMIT = 2**30
# Large enough to be mapped afresh, so kernels that read unset arena bytes always find zeros.
_ARENA_BYTES = 2**26
_FORKS = sys.platform == "linux"
_CLOSED = 99  # Exit status of a fork whose parent has hung up.


def installed(runtime):
    return importlib.util.find_spec(_PACKAGES[runtime]) is not None


@dataclass
class Reply:
    outputs: list | None = None
    message: str = ""
    crashed: bool = False


@cache
def _litert():
    """The interpreter's module, under whichever of its three names it has here."""
    names = ("ai_edge_litert", "tflite_runtime", "tensorflow.lite.python")
    package = next(name for name in names if importlib.util.find_spec(name.split(".")[0]))
    return importlib.import_module(f"{package}.interpreter")


def _run_litert(engine, model, inputs, invocations, inspect):
    resolvers = {
        "xnnpack": _litert().OpResolverType.AUTO,
        "builtin": _litert().OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    }
    interpreter = _litert().Interpreter(
        model_content=model, num_threads=1, experimental_op_resolver_type=resolvers[engine]
    )
    interpreter.allocate_tensors()
    if inspect:
        return inspect(interpreter)
    for _ in range(invocations):
        for position, detail in enumerate(interpreter.get_input_details()):
            interpreter.set_tensor(detail["index"], inputs[position])
        interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def _run_micro(_engine, model, inputs, invocations, _inspect):
    from ai_edge_litert.schema_py_generated import Model
    from tflite_micro.python.tflite_micro.runtime import Interpreter

    interpreter = Interpreter.from_bytes(model, arena_size=_ARENA_BYTES)
    for _ in range(invocations):
        for index, values in enumerate(inputs):
            interpreter.set_input(values, index)
        interpreter.invoke()
    count = Model.GetRootAs(model).Subgraphs(0).OutputsLength()
    return [interpreter.get_output(index).copy() for index in range(count)]


def _drain(log):
    log.seek(0)
    text = log.read().decode(errors="replace")
    log.seek(0)
    log.truncate()
    return text


def _answer(connection, log):
    """Answers requests until one is None; returns whether the connection is still open."""
    alarm = getattr(signal, "alarm", lambda seconds: None)
    try:
        while request := connection.recv():
            alarm(_SECONDS_PER_MODEL)
            try:
                reply = Reply((_run_micro if request[0] == "micro" else _run_litert)(*request))
            except Exception as error:
                reply = Reply(message=f"{error}\n")
            alarm(0)
            reply.message += _drain(log)
            connection.send(reply)
    except (EOFError, OSError):
        return False
    return True


def _limit_resources():
    with contextlib.suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_LIMIT, _MEMORY_LIMIT))


def _serve(connection):
    import ml_dtypes  # noqa: F401

    _litert()
    if installed("tflm"):
        # Older wheels import TensorFlow, though only to read files with it.
        for part in ("", ".python", ".python.platform", ".python.util"):
            sys.modules.setdefault(f"tensorflow{part}", MagicMock())
        import ai_edge_litert.schema_py_generated  # noqa: F401
        import tflite_micro.python.tflite_micro.runtime  # noqa: F401

    with tempfile.TemporaryFile(buffering=0) as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
        if not _FORKS:
            _answer(connection, log)
            return
        # A fork of this untouched process is a far cheaper clean slate than a new interpreter.
        while True:
            if os.fork() == 0:
                _limit_resources()
                os._exit(0 if _answer(connection, log) else _CLOSED)
            status = os.waitstatus_to_exitcode(os.wait()[1])
            if status == _CLOSED:
                return
            if status:
                connection.send(Reply(message=f"crash {status}\n{_drain(log)}", crashed=True))


def serve_inherited():
    _serve(Connection(int(sys.argv[1])))


class Worker(contextlib.AbstractContextManager):
    def __init__(self, python=None):
        """`python` is the path of another interpreter to run the models, which needs POSIX."""
        self._python = python
        self._process = None
        self._used = False

    def __exit__(self, *_):
        self._stop()

    def run(self, engine, model, inputs=(), invocations=1, inspect=None):
        """With `inspect`, the outputs are what that makes of LiteRT's interpreter, unrun."""
        request = engine, model, inputs, invocations, inspect
        inherited = self._used
        reply = self._exchange(request)
        # An earlier model may have corrupted the heap.
        return self._exchange(request) if reply.crashed and inherited else reply

    def refresh(self):
        """Gives the next model a process in which nothing has run."""
        if self._used and _FORKS:
            self._connection.send(None)
        elif self._used:
            self._stop()
        self._used = False

    def _exchange(self, request):
        if self._process is None:
            self._start()
        reply = None
        with contextlib.suppress(EOFError, OSError):
            self._connection.send(request)
            if self._connection.poll(_SECONDS_PER_REPLY):
                reply = self._connection.recv()
        if reply is None:
            self._stop()
            reply = Reply(message="crash or hang", crashed=True)
        self._used = not reply.crashed
        return reply

    def _start(self):
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        if self._python:
            code = "from probes.worker import serve_inherited; serve_inherited()"
            self._process = subprocess.Popen(
                [self._python, "-c", code, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                cwd=Path(__file__).parent.parent,
                stderr=subprocess.DEVNULL,
            )
        else:
            self._process = context.Process(target=_serve, args=(theirs,), daemon=True)
            self._process.start()
        theirs.close()

    def _stop(self):
        if self._process is not None:
            self._connection.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                (self._process.wait if self._python else self._process.join)(1)
            self._process.kill()
            self._process = None
        self._used = False
