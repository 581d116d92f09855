"""Running models in a child process, in terms of real values."""

from __future__ import annotations

import contextlib
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from tflite_types import progress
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


def how_to_install(engine: Engine) -> str:
    return f"the `{engine.extra}` extra (in a clone: pip install '.[{engine.extra}]')"


def require_runtime() -> None:
    engine = REFERENCE.engines[0]
    if not engine.installed:
        raise UsageError(
            f"running a model needs {engine.title}, which is not installed. "
            f"Install {how_to_install(engine)}, or run: pip install ai-edge-litert"
        )


class Session:
    """One child process, holding one model at a time. After a failure, the next gets a new one."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        self._child: subprocess.Popen[bytes] | None = self._start()
        self._name = ""
        self.failed = False

    def _start(self) -> subprocess.Popen[bytes]:
        # -P keeps the script's folder, with our module names, off the child's import path.
        command = [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))]
        # The child does no linear algebra, and starting those threads takes a third of its start.
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        with open(self._log, "wb") as log:
            pipe = subprocess.PIPE
            return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, env=environment)

    def _stop(self) -> None:
        if self._child:
            self._child.kill()
            with contextlib.suppress(OSError), self._child:
                self._child = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()
        self._folder.cleanup()

    def _call(self, method: str, *arguments: Any) -> Any:
        child = self._child = self._child or self._start()
        assert child.stdin and child.stdout
        try:
            pickle.dump((method, arguments), child.stdin, pickle.HIGHEST_PROTOCOL)
            child.stdin.flush()
            error, result = pickle.load(child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise self._failure(f"crashed (exit status {child.wait()})") from None
        if error:
            raise self._failure(f"failed: {' '.join(error.split())}")
        return result

    def _failure(self, what: str) -> RunError:
        self._stop()
        self.failed = True
        lines = self._log.read_text("utf-8", "replace").strip().splitlines()
        said = [line for line in lines if not line.startswith("INFO") and line[7:] not in what]
        printed = f", after printing: {said[-1]}" if said else ""
        return RunError(f"{self._name} {what.rstrip('.')}{printed}".rstrip(".") + ".")

    def load(
        self,
        model: Model,
        name: str,
        engine: Engine = REFERENCE.engines[0],
        *,
        keep_tensors: bool = False,
    ) -> None:
        """Load the very bytes of a model that is as loaded, or else what `save` would write."""
        self._name, self.failed = f"{name}: {engine.title}", False
        self._call("unload")
        path = Path(self._folder.name, "model.tflite")
        with open(path, "wb") as file, progress.quiet():
            if source := original_bytes(model):
                shutil.copyfileobj(source.open(), file)
            else:
                FileLayout.of(model).write(file)
        self._entries = entries(model)
        self._indices = [{t: i for i, t in enumerate(e.graph.tensors)} for e in self._entries]
        self._numbers = model.subgraph_numbers()
        activations = sum(
            row(t.type).nbytes(t.size) or 0 for t in model.tensors() if not t.constant
        )
        outputs = [self._indices[0][tensor] for tensor in model.outputs]
        self._call(engine.name, str(path), keep_tensors, activations, outputs)

    def run(
        self, number: int, values: Sequence[Array], wanted: Sequence[Tensor] | None = None
    ) -> list[Array]:
        """Invoke an entry point on real values, and return those of `wanted` or of its outputs."""
        wanted = self._entries[number].outputs if wanted is None else wanted
        arrays = self._call("run", *self._job(number, values, wanted))
        return [
            np.zeros(0) if x is None else to_real(t, x) for t, x in zip(wanted, arrays, strict=True)
        ]

    def time(self, number: int, values: Sequence[Array], repeats: int) -> list[float]:
        """The seconds that each of several invocations takes, with the setting of its inputs."""
        return list(self._call("time", repeats, *self._job(number, values, [])))

    def digest(
        self,
        number: int,
        values: Sequence[Array],
        function: Callable[..., Any],
        wanted: Mapping[Tensor, tuple[Any, ...]],
    ) -> list[Any]:
        """What a function of digests.py makes of each wanted tensor, with further arguments."""
        job = self._job(number, values, list(wanted))
        return list(self._call("digest", function.__name__, list(wanted.values()), *job))

    def _job(self, number: int, values: Sequence[Array], wanted: Sequence[Tensor]) -> list[Any]:
        entry, index = self._entries[number], self._indices[number]
        inputs = [
            (name, index[tensor], tensor.shape, to_stored(tensor, value))
            for name, tensor, value in zip(entry.input_names, entry.inputs, values, strict=True)
        ]
        return [entry.key, self._numbers[entry.graph], inputs, [index[t] for t in wanted]]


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
