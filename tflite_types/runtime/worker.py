"""The child process that holds a runtime, so that a crash there is only a message here.

Run as a script. Requests and replies are pickles on standard input and output.
"""

from __future__ import annotations

import os
import pickle
import runpy
import signal
import sys
import warnings
from contextlib import chdir, suppress
from functools import cache
from importlib import import_module
from time import perf_counter
from typing import Any, NamedTuple


class Job(NamedTuple):
    """A model to load. It arrives as a plain tuple."""

    path: str
    keep_tensors: bool
    activation_bytes: int
    outputs: list[int]
    """The tensor indices of the main subgraph's outputs."""
    threads: int


class LiteRT:
    def __init__(self, job: Job, resolver: str) -> None:
        from ai_edge_litert.interpreter import Interpreter, OpResolverType

        folder, name = os.path.split(job.path)
        with chdir(folder):  # On Windows, LiteRT opens only paths that are all ASCII.
            self.interpreter = Interpreter(
                model_path=name,
                experimental_op_resolver_type=OpResolverType[resolver],
                experimental_preserve_all_tensors=job.keep_tensors,
                num_threads=job.threads,
            )
        self.shapes: dict[int, tuple[int, ...]] = {}
        self.ready = False

    def invoke(self, signature: str | None, subgraph: int, inputs: list[Any]) -> None:
        interpreter = self.interpreter
        if subgraph:
            interpreter.get_signature_runner(signature)(**{name: x for name, _, _, x in inputs})
            return
        for _, index, declared, array in inputs:
            if self.shapes.get(index, declared) != array.shape:
                interpreter.resize_tensor_input(index, array.shape)
                self.shapes[index], self.ready = array.shape, False
        if not self.ready:
            interpreter.allocate_tensors()
            self.ready = True
        for _, index, _, array in inputs:
            interpreter.set_tensor(index, array)
        interpreter.invoke()

    def tensor(self, index: int, subgraph: int) -> Any:
        try:
            return self.interpreter.get_tensor(index, subgraph)
        except ValueError:  # It has no elements, or a type that NumPy lacks.
            return None

    def view(self, index: int, subgraph: int) -> Any:
        """Read a tensor, if possible without a copy. No run can start while the view exists."""
        with suppress(ValueError):
            return self.tensor(index, subgraph) if subgraph else self.interpreter.tensor(index)()
        return None


class Micro:
    SPARE_BYTES = 1 << 26
    """For kernels' own data. Pages that nothing touches cost nothing."""

    def __init__(self, job: Job) -> None:
        from tflite_micro.python.tflite_micro.runtime import Interpreter, InterpreterConfig

        config = "kPreserveAllTensors" if job.keep_tensors else "kAllocationRecording"
        self.outputs = job.outputs
        self.interpreter = Interpreter.from_file(
            job.path,
            arena_size=2 * job.activation_bytes + self.SPARE_BYTES,
            intrepreter_config=InterpreterConfig[config],
        )

    def invoke(self, signature: str | None, subgraph: int, inputs: list[Any]) -> None:
        for position, (_, _, _, array) in enumerate(inputs):
            self.interpreter.set_input(array, position)
        self.interpreter.invoke()

    def tensor(self, index: int, subgraph: int) -> Any:
        if index in self.outputs:
            return self.interpreter.get_output(self.outputs.index(index))
        return self.interpreter.GetTensor(index, subgraph)["tensor_data"]

    view = tensor


class Worker:
    """Each engine's name is the method that loads a model on it."""

    def __init__(self) -> None:
        self.engine: LiteRT | Micro | None = None
        self.caches: dict[str, Any] = {}
        """By name, what the last run left for the next."""

    def unload(self) -> None:
        self.engine, self.caches = None, {}

    def builtin(self, *job: Any) -> None:
        self.engine = LiteRT(Job(*job), "BUILTIN_WITHOUT_DEFAULT_DELEGATES")

    def xnnpack(self, *job: Any) -> None:
        self.engine = LiteRT(Job(*job), "AUTO")

    def micro(self, *job: Any) -> None:
        self.engine = Micro(Job(*job))

    def invoke(
        self, signature: str | None, subgraph: int, inputs: list[Any], kept: dict[str, int]
    ) -> None:
        """`inputs` holds, per input, its name, tensor index, declared shape and array.

        A name in place of the array stands for a cache, which `kept` gives the output of.
        """
        assert self.engine
        inputs = [(*rest, self.caches[x] if isinstance(x, str) else x) for *rest, x in inputs]
        self.engine.invoke(signature, subgraph, inputs)
        self.caches |= {name: self.engine.tensor(i, subgraph) for name, i in kept.items()}

    def run(self, call: list[Any], wanted: list[int]) -> tuple[float, list[Any]]:
        """Return the seconds that `invoke` took with these arguments, and the wanted tensors."""
        assert self.engine
        start = perf_counter()
        self.invoke(*call)
        return perf_counter() - start, [self.engine.tensor(index, call[1]) for index in wanted]

    def time(self, repeats: int, *job: Any) -> list[float]:
        return [self.run(*job)[0] for _ in range(repeats)]

    def digest(self, name: str, arguments: list[Any], jobs: list[Any]) -> list[tuple[int, Any]]:
        """As `run` on each job, with the arrays put through a function of digests.py.

        That spares sending them. Each result comes with the position of its tensor.
        """
        assert self.engine
        digester = _digests()["Digester"](_digests()[name], arguments, len(jobs))
        for call, wanted in jobs:
            self.invoke(*call)
            digester.add([self.engine.view(index, call[1]) for index in wanted])
        return list(digester.finish())


@cache
def _digests() -> dict[str, Any]:
    return runpy.run_path(os.path.join(os.path.dirname(__file__), "digests.py"))


def _warm_up() -> None:
    """Load LiteRT and reserve memory while the parent prepares its first request."""
    _digests()
    with suppress(ImportError):  # A request for it will say so.
        import_module("ai_edge_litert.interpreter")
    bytes(30 << 20)  # Freeing one large block makes glibc keep freed memory of that size.
    bytearray(4 << 20)  # Touches the pages that the first digests will use.


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("ignore")
    # The runtime prints to standard output too; keep that out of the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    worker = Worker()
    _warm_up()
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        method, arguments = pickle.load(sys.stdin.buffer)
        reply: tuple[str | None, Any]
        try:
            reply = None, getattr(worker, method)(*arguments)
        except Exception as error:
            reply = str(error) or type(error).__name__, None
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


if __name__ == "__main__":
    main()
