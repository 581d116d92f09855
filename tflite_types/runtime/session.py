"""Running models in a child process, in terms of real values."""

from __future__ import annotations

import pickle
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, starmap
from pathlib import Path
from typing import Any, Self

import numpy as np

from tflite_types import parallel, progress
from tflite_types.dtypes.affine import Affine
from tflite_types.dtypes.casts import cast
from tflite_types.dtypes.table import TensorType, row
from tflite_types.dtypes.values import Values
from tflite_types.errors import RunError, UsageError
from tflite_types.format.table import Array
from tflite_types.graph.model import MEMORY_PLAN_ENTRY, Model
from tflite_types.graph.tensor import Tensor
from tflite_types.io.layout import FileLayout
from tflite_types.io.unchanged import original_bytes
from tflite_types.language.layout import caches_of
from tflite_types.language.lengths import choose_lengths, has_magic_numbers
from tflite_types.ops.patterns.outputs import picked_detections
from tflite_types.runtime.child import Child, Crashed, new_child
from tflite_types.runtime.entries import entries
from tflite_types.runtime.spool import writing_temporary
from tflite_types.targets import REFERENCE
from tflite_types.targets.target import Engine

_BATCH_RUNS, _BATCH_BYTES = 8, 1 << 21
"""The runs that are digested together, and the size of their inputs and digests."""

_CHANNEL_BYTES = 16
"""What a digest may hold for each channel."""


Seconds = dict[int, list[float]]
"""The time of some runs, by their entry point."""


def require_runtime() -> None:
    engine = REFERENCE.engines[0]
    if not engine.installed:
        raise UsageError(
            f"running a model needs {engine.title}, which is missing. Install {engine.source}."
        )


class Session:
    """One child process, holding one model at a time. After a failure, the next gets a new one."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self._child: Child | None = new_child()
        self._name, self._engine = "", REFERENCE.engines[0]
        self._written: object = None
        """What the model file in the folder was written from."""
        self.seconds: Seconds = {}
        """How long the runs of `run_each` took, since the model was loaded."""

    def _stop(self) -> list[str]:
        child, self._child = self._child, None
        return child.stop() if child else []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()
        self._folder.cleanup()

    def _call(self, method: str, *arguments: Any) -> Any:
        [result] = self._calls(method, [arguments])
        return result

    def _calls(self, method: str, requests: Iterable[Sequence[Any]]) -> Iterator[Any]:
        """Yield each request's result. The next request is prepared while the child works."""
        if self._child and self._child.owed:  # With a series that was broken off.
            self._stop()
        child = self._child = self._child or new_child()
        for arguments in requests:
            request = pickle.dumps((method, arguments), pickle.HIGHEST_PROTOCOL)
            results = [] if child.can_take(request) else [self._result(child)]
            child.send(request)
            yield from [self._result(child)] if child.owed > 1 else results
        if child.owed:
            yield self._result(child)

    def _result(self, child: Child) -> Any:
        try:
            error, result = child.receive()
        except Crashed as status:
            raise self._failure(f"crashed (exit status {status})") from None
        if error:
            raise self._failure(f"failed: {' '.join(error.split())}")
        return result

    def _failure(self, what: str) -> RunError:
        lines = self._stop()
        said = [line for line in lines if not line.startswith("INFO") and line[7:] not in what]
        printed = f", after printing: {said[-1]}" if said else ""
        message = f"{self._name}: {self._engine.title} {what.rstrip('.')}{printed}"
        return RunError(message.rstrip(".") + ".")

    def load(
        self,
        model: Model,
        name: str,
        engine: Engine | None = None,
        *,
        keep_tensors: bool = False,
        layout: FileLayout | None = None,
        driven: bool = False,
        caches: Mapping[Tensor, str] | None = None,
    ) -> None:
        """Load the very bytes of a model that is as loaded, or else what `save` would write.

        The `engine` is by default the plainest of LiteRT's that can run it.
        With the same `layout` as the last time, the file is not written again.
        A language model that is to be `driven` gets its lengths and keeps its caches. A piece of
        one keeps the `caches` that are named.
        """
        engine = engine or REFERENCE.engines_for(model)[0]
        self._name, self._engine, self.seconds = name, engine, {}
        self._call("unload")
        path, source = Path(self._folder.name, "model.tflite"), original_bytes(model)
        if (keep_tensors and model.entry(MEMORY_PLAN_ENTRY)) or (
            driven and has_magic_numbers(model)
        ):
            with model.copy() as edited:
                edited.set_entry(MEMORY_PLAN_ENTRY, None)  # It lets tensors share their memory.
                if driven:
                    choose_lengths(edited)
                source, layout = None, FileLayout.of(edited)
        if (content := source or layout or FileLayout.of(model)) is not self._written:
            path.unlink(missing_ok=True)  # Writing over a file makes some file systems flush it.
            with writing_temporary(path), open(path, "wb") as file, progress.quiet():
                if isinstance(content, FileLayout):
                    content.write(file)
                else:
                    shutil.copyfileobj(content.open(), file)
            self._written = content
        self._entries, self._caches = entries(model), caches_of(model) if driven else caches or {}
        self._indices = [{t: i for i, t in enumerate(e.graph.tensors)} for e in self._entries]
        self._detections = [picked_detections(e.graph, e.outputs) for e in self._entries]
        self._numbers = model.subgraph_numbers()
        activations = sum(
            row(t.type).nbytes(t.size) or 0 for t in model.tensors() if not t.constant
        )
        outputs = [self._indices[0][tensor] for tensor in model.outputs]
        threads = parallel.THREADS if driven or caches is not None else 1
        self._call(engine.name, str(path), keep_tensors, activations, outputs, threads)

    def run(
        self, number: int, values: Sequence[Array], wanted: Sequence[Tensor] | None = None
    ) -> list[Array]:
        """Invoke an entry point on real values, and return those of `wanted` or of its outputs."""
        wanted = self._entries[number].outputs if wanted is None else wanted
        return self._real(number, wanted, self._call("run", *self._job(number, values, wanted))[1])

    def run_each(
        self,
        runs: Iterable[tuple[int, Sequence[Array]]],
        wanted: Sequence[Sequence[Tensor]] | None = None,
    ) -> Iterator[list[Array]]:
        """Yield each run's results. `wanted` is by entry point. `runs` may not use the session."""
        asked: deque[tuple[int, Sequence[Tensor]]] = deque()

        def job(number: int, values: Sequence[Array]) -> list[Any]:
            asked.append((number, wanted[number] if wanted else self._entries[number].outputs))
            return self._job(number, values, asked[-1][1])

        for seconds, arrays in self._calls("run", starmap(job, runs)):
            number, tensors = asked.popleft()
            self.seconds.setdefault(number, []).append(seconds)
            yield self._real(number, tensors, arrays)

    def _real(self, number: int, tensors: Sequence[Tensor], arrays: Sequence[Any]) -> list[Array]:
        """An SSD's rows beyond its count hold whatever was in that memory, so they become 0."""
        pairs = zip(tensors, arrays, strict=True)
        real = [np.zeros(0) if array is None else to_real(tensor, array) for tensor, array in pairs]
        if (picked := self._detections[number]) and picked[-1] in tensors:
            count = int(np.nan_to_num(real[tensors.index(picked[-1])].max(initial=0)).round())
            for tensor, values in zip(tensors, real, strict=True):
                if tensor in picked[:-1] and values.ndim > 1:
                    values[:, count:] = 0
        return real

    def time(self, number: int, values: Sequence[Array], repeats: int) -> list[float]:
        """The seconds that each of several invocations takes, with the setting of its inputs."""
        return list(self._call("time", repeats, *self._job(number, values, [])))

    def digest(
        self,
        number: int,
        runs: Iterable[Sequence[Array]],
        function: Callable[..., Any],
        wanted: Mapping[Tensor, tuple[Any, ...]],
    ) -> Iterator[tuple[int, Any]]:
        """What a function of digests.py, with further arguments, makes of the wanted tensors.

        Each digest is of one or several runs, and comes with its tensor's position in `wanted`.
        """
        name, arguments, tensors = function.__name__, list(wanted.values()), list(wanted)
        digest_bytes = _CHANNEL_BYTES * sum(sum(tensor.shape[-1:]) for tensor in tensors)
        requests = (
            (name, arguments, [self._job(number, values, tensors) for values in batch])
            for batch in _batches(runs, digest_bytes)
        )
        return chain.from_iterable(self._calls("digest", requests))

    def _job(self, number: int, values: Sequence[Array], wanted: Sequence[Tensor]) -> list[Any]:
        entry, index, caches = self._entries[number], self._indices[number], self._caches
        inputs = [
            (name, index[t], t.shape, caches[t] if t in caches and not x.size else to_stored(t, x))
            for name, t, x in zip(entry.input_names, entry.inputs, values, strict=True)
        ]
        kept = {caches[t]: index[t] for t in entry.outputs if t in caches}
        return [[entry.key, self._numbers[entry.graph], inputs, kept], [index[t] for t in wanted]]


def _batches(runs: Iterable[Sequence[Array]], digest_bytes: int) -> Iterator[list[Sequence[Array]]]:
    batch: list[Sequence[Array]] = []
    for values in runs:
        batch.append(values)
        run_bytes = digest_bytes + sum(x.nbytes for x in values)
        if len(batch) == _BATCH_RUNS or len(batch) * run_bytes > _BATCH_BYTES:
            yield batch
            batch = []
    if batch:
        yield batch


def to_stored(tensor: Tensor, value: Array) -> Array:
    if tensor.quantized and tensor.quantization and tensor.quantization.first[0]:
        affine = Affine.of(tensor.quantization, value.shape)
        real = Values.of(value.astype(np.float32))
        return affine.quantize(real, tensor.type).all().reshape(value.shape)
    return (
        value
        if tensor.type == TensorType.STRING
        else np.asarray(cast(value, tensor.type), order="C")
    )


def to_real(tensor: Tensor, array: Array) -> Array:
    if tensor.quantized and tensor.quantization and tensor.quantization.first[0]:
        affine = Affine.of(tensor.quantization, array.shape)
        return affine.dequantize(Values.of(array)).all().reshape(array.shape)
    narrow = row(tensor.type).kind == "float" and array.itemsize < 4
    return array.astype(np.float32) if narrow else array
