"""The child process that holds LiteRT, so that a crash there is only a message here.

Run as a script. Requests and replies are pickles on standard input and output.
"""

from __future__ import annotations

import os
import pickle
import signal
import sys
import warnings
from typing import Any


class Worker:
    def __init__(self) -> None:
        self.interpreter: Any = None
        self.shapes: dict[int, tuple[int, ...]] = {}
        self.ready = False

    def unload(self) -> None:
        self.interpreter, self.shapes, self.ready = None, {}, False

    def builtin(self, path: str, keep_tensors: bool) -> None:
        self._load(path, "BUILTIN_WITHOUT_DEFAULT_DELEGATES", keep_tensors)

    def xnnpack(self, path: str, keep_tensors: bool) -> None:
        self._load(path, "AUTO", keep_tensors)

    def _load(self, path: str, resolver: str, keep_tensors: bool) -> None:
        from ai_edge_litert.interpreter import Interpreter, OpResolverType

        self.interpreter = Interpreter(
            model_path=path,
            experimental_op_resolver_type=OpResolverType[resolver],
            experimental_preserve_all_tensors=keep_tensors,
        )

    def run(
        self, signature: str | None, subgraph: int, inputs: list[Any], wanted: list[int]
    ) -> list[Any]:
        """`inputs` holds, per input, its name, tensor index, declared shape and array."""
        interpreter = self.interpreter
        if subgraph:
            interpreter.get_signature_runner(signature)(**{name: x for name, _, _, x in inputs})
        else:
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
        return [self.tensor(index, subgraph) for index in wanted]

    def tensor(self, index: int, subgraph: int) -> Any:
        try:
            return self.interpreter.get_tensor(index, subgraph)
        except ValueError:  # It has no elements, or a type that NumPy lacks.
            return None


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("ignore")
    # The runtime prints to standard output too; keep that out of the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    worker = Worker()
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
