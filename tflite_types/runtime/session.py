"""Running models on LiteRT in a child process, in terms of real values."""

from __future__ import annotations

import contextlib
import importlib.util
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from tflite_types.dtypes.affine import Affine
from tflite_types.dtypes.casts import cast
from tflite_types.dtypes.table import TensorType, row
from tflite_types.dtypes.values import Values
from tflite_types.errors import RunError, UsageError
from tflite_types.format.table import Array
from tflite_types.graph.model import Model
from tflite_types.graph.tensor import Tensor
from tflite_types.io.layout import FileLayout
from tflite_types.io.unchanged import original_bytes
from tflite_types.runtime.entries import entries
from tflite_types.targets import REFERENCE
from tflite_types.targets.base.target import Engine


def require_runtime() -> None:
    if importlib.util.find_spec("ai_edge_litert") is None:
        raise UsageError(
            "running a model needs LiteRT, which is not installed. Install the `runtime` extra "
            "(in a clone: pip install '.[runtime]'), or run: pip install ai-edge-litert"
        )


class Session:
    """One child process, holding one model at a time."""

    def __init__(self) -> None:
        require_runtime()
        with contextlib.ExitStack() as stack:
            self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            self._log = stack.enter_context(open(self._folder / "log", "w+b"))
            # -P keeps the script's folder, with our module names, off the child's import path.
            command = [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))]
            pipe = subprocess.PIPE
            self._child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self._log)
            stack.callback(self._stop)
            self._cleanup = stack.pop_all()
        self._name = "LiteRT"

    def _stop(self) -> None:
        self._child.kill()
        with contextlib.suppress(OSError), self._child:
            pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _call(self, method: str, *arguments: Any) -> Any:
        assert self._child.stdin and self._child.stdout
        try:
            pickle.dump((method, arguments), self._child.stdin, pickle.HIGHEST_PROTOCOL)
            self._child.stdin.flush()
            error, result = pickle.load(self._child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            status = self._child.wait()
            log = (self._folder / "log").read_text("utf-8", "replace").strip().splitlines()
            last = f" after printing: {log[-1]}" if log else ""
            raise RunError(f"{self._name} crashed (exit status {status}){last}") from None
        if error:
            raise RunError(f"{self._name} failed: {' '.join(error.split())}")
        return result

    def load(
        self,
        model: Model,
        name: str,
        engine: Engine = REFERENCE.engines[0],
        *,
        keep_tensors: bool = False,
    ) -> None:
        """Load the very bytes of a model that is as loaded, or else what `save` would write."""
        self._call("unload")
        self._name = f"{name}: {engine.title}"
        path = self._folder / "model.tflite"
        with open(path, "wb") as file:
            if source := original_bytes(model):
                shutil.copyfileobj(source.open(), file)
            else:
                FileLayout.of(model).write(file)
        self._entries = entries(model)
        self._indices = [{t: i for i, t in enumerate(e.graph.tensors)} for e in self._entries]
        self._numbers = model.subgraph_numbers()
        self._call(engine.name, str(path), keep_tensors)

    def run(
        self, number: int, values: Sequence[Array], wanted: Sequence[Tensor] | None = None
    ) -> list[Array]:
        """Invoke an entry point on real values, and return those of `wanted` or of its outputs."""
        entry, index = self._entries[number], self._indices[number]
        inputs = [
            (name, index[tensor], tensor.shape, to_stored(tensor, value))
            for name, tensor, value in zip(entry.input_names, entry.inputs, values, strict=True)
        ]
        wanted = entry.outputs if wanted is None else wanted
        arrays = self._call(
            "run", entry.key, self._numbers[entry.graph], inputs, [index[t] for t in wanted]
        )
        return [
            np.zeros(0) if x is None else to_real(t, x) for t, x in zip(wanted, arrays, strict=True)
        ]


def to_stored(tensor: Tensor, value: Array) -> Array:
    if tensor.quantized and tensor.quantization and tensor.quantization.first[0]:
        affine = Affine.of(tensor.quantization, value.shape)
        real = Values.of(value.astype(np.float32))
        return affine.quantize(real, tensor.type).all().reshape(value.shape)
    return (
        value if tensor.type == TensorType.STRING else np.array(cast(value, tensor.type), order="C")
    )


def to_real(tensor: Tensor, array: Array) -> Array:
    if tensor.quantized and tensor.quantization and tensor.quantization.first[0]:
        affine = Affine.of(tensor.quantization, array.shape)
        return affine.dequantize(Values.of(array)).all().reshape(array.shape)
    narrow = row(tensor.type).kind == "float" and array.itemsize < 4
    return array.astype(np.float32) if narrow else array
