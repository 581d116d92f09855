"""Sample inputs: matched to a model's entry points, checked, and kept on disk for many passes."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tflite_types.dtypes.table import TensorType, label, row
from tflite_types.errors import UsageError, suggest
from tflite_types.format.table import Array
from tflite_types.graph.model import Model
from tflite_types.graph.tensor import Tensor
from tflite_types.runtime.entries import EntryPoint, entries
from tflite_types.runtime.sample_files import ArrayFile, read_batches
from tflite_types.runtime.session import to_real
from tflite_types.runtime.spool import Spool


class Sample(NamedTuple):
    """One invocation: the number of an entry point, and a real-valued array per input."""

    entry: int
    values: list[Array]


class Samples(Spool[Sample]):
    def __init__(self, samples: Iterable[Sample] = ()) -> None:
        self.counts: dict[int, int] = {}
        """By entry point."""
        super().__init__(samples)

    def append(self, item: Sample) -> None:
        super().append(item)
        self.counts[item.entry] = self.counts.get(item.entry, 0) + 1


def read_samples(model: Model, data: Any) -> Samples:
    """Samples from a path, an array, a mapping of arrays by input name, or an iterable of those.

    An item of an iterable may also be a list with one array per input.
    """
    points = entries(model)
    samples = Samples(s for where, batch in _batches(data) for s in _split(points, batch, where))
    if not len(samples):
        with samples:
            where = data if isinstance(data, str | os.PathLike) else "the data"
            raise UsageError(f"{where}: there are no samples. Expected {_expected(points)}.")
    return samples


def _batches(data: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(data, str | os.PathLike):
        yield from read_batches(Path(data))
    elif isinstance(data, np.ndarray | Mapping):
        yield "the data", data
    elif callable(data) or isinstance(data, Iterable):
        for number, item in enumerate(data() if callable(data) else data):
            yield f"item {number} of the data", item
    else:
        raise UsageError(
            f"sample data is a path, an array, a mapping or an iterable, not {type(data).__name__}"
        )


def _dims(tensor: Tensor) -> tuple[int, ...]:
    return tuple(tensor.shape_signature or tensor.shape)


def _shape_text(tensor: Tensor) -> str:
    sizes = ["any" if size < 0 else str(size) for size in _dims(tensor)]
    return f"({', '.join(['N', *sizes])})"


def _expected(points: list[EntryPoint]) -> str:
    return "; or ".join(
        ", ".join(
            f"{name!r} with shape {_shape_text(tensor)}"
            for name, tensor in zip(point.input_names, point.inputs, strict=True)
        )
        or "no inputs"
        for point in points
    )


def _split(points: list[EntryPoint], batch: Any, where: str) -> Iterator[Sample]:
    fed = _assign(points, batch, where)
    problems = []
    for number, arrays in fed.items():
        tensors = points[number].inputs
        layouts = [
            _layout(tensor, array.shape) for tensor, array in zip(tensors, arrays, strict=True)
        ]
        if None in layouts:
            shapes = ", ".join(str(tuple(array.shape)) for array in arrays)
            problems.append(
                f"{where}: expected {_expected([points[number]])}, "
                f"where a batch axis of 1 may be left out; got {shapes}"
            )
            continue
        counts = [layout.count_ for layout in layouts if layout]
        if len(set(counts)) > 1:
            raise UsageError(
                f"{where}: the inputs {points[number].input_names} have {counts} samples; "
                "expected the same number for each"
            )
        for i in range(min(counts, default=0)):
            values = [
                _real(tensor, layout.sample(array, i), f"{where}, sample {i}")
                for tensor, array, layout in zip(tensors, arrays, layouts, strict=True)
                if layout
            ]
            yield Sample(number, values)
    # Signatures may use one input name for different shapes, so the data need only fit some.
    if len(problems) == len(fed):
        raise UsageError(problems[0])


def _assign(points: list[EntryPoint], batch: Any, where: str) -> dict[int, list[Any]]:
    """The arrays for each entry point that the batch has all the inputs of."""
    if not isinstance(batch, Mapping):
        several = isinstance(batch, list | tuple) and all(
            hasattr(x, "shape") and x.shape for x in batch
        )
        arrays = [_array(x, where) for x in (batch if several else [batch])]
        fed = {n: arrays for n, point in enumerate(points) if len(point.inputs) == len(arrays)}
        if not fed:
            raise UsageError(
                f"{where}: got {len(arrays)} unnamed array(s); "
                f"expected an .npz or mapping with {_expected(points)}"
            )
        return fed
    if list(batch) == ["arr_0"]:  # What numpy.savez calls an unnamed array.
        return _assign(points, batch["arr_0"], where)
    fed, known = {}, set[str]()
    for number, point in enumerate(points):
        aliases = [
            (f"{point.key}/{name}", tensor.name, name)
            for name, tensor in zip(point.input_names, point.inputs, strict=True)
        ]
        known.update(*aliases)
        keys = [next((key for key in names if key in batch), None) for names in aliases]
        if keys and None not in keys:
            fed[number] = [_array(batch[key], where) for key in keys]
    unknown = [str(key) for key in batch if key not in known]
    if unknown or not fed:
        hint = (
            suggest(unknown[0], [name for p in points for name in p.input_names]) if unknown else ""
        )
        raise UsageError(
            f"{where}: got the keys {list(batch)}; expected {_expected(points)}.{hint}"
        )
    return fed


def _array(value: Any, where: str) -> Any:
    try:
        return value if isinstance(value, ArrayFile) else np.asarray(value)
    except ValueError as error:
        raise UsageError(f"{where}: not an array ({error})") from error


class _Layout(NamedTuple):
    """How an array divides into samples."""

    count_: int
    rows: int | None
    """How much of the first axis one sample takes; None if the array is one sample."""
    shape: tuple[int, ...]

    def sample(self, array: Any, i: int) -> Array:
        part = array[...] if self.rows is None else array[i * self.rows : (i + 1) * self.rows]
        return np.reshape(part, self.shape)


def _layout(tensor: Tensor, shape: tuple[int, ...]) -> _Layout | None:
    dims = _dims(tensor)

    def fits(candidate: tuple[int, ...]) -> bool:
        if not (dims or tensor.has_rank):
            return True
        return len(candidate) == len(dims) and all(
            d in (-1, n) for d, n in zip(dims, candidate, strict=True)
        )

    for sample in (shape[1:], (1, *shape[1:])) if shape else ():
        if fits(sample):
            return _Layout(shape[0], 1, sample)
    if shape and dims and dims[0] > 1 and shape[0] % dims[0] == 0 and fits((dims[0], *shape[1:])):
        return _Layout(shape[0] // dims[0], dims[0], (dims[0], *shape[1:]))
    return next((_Layout(1, None, one) for one in (shape, (1, *shape)) if fits(one)), None)


def _real(tensor: Tensor, array: Array, where: str) -> Array:
    """Check an input's data. For a quantized input, integers are stored values and floats real."""
    entry, kind = row(tensor.type), array.dtype.kind
    if (tensor.type == TensorType.STRING) != (kind in "SUO") or (
        kind == "c" and entry.kind != "complex"
    ):
        raise UsageError(
            f"{where}: expected {label(tensor.type)} data for {tensor.name!r}, got {array.dtype}"
        )
    if tensor.type == TensorType.STRING:
        return array
    if kind not in "biuc":
        with np.errstate(over="ignore"):
            array = array.astype(
                np.float64
                if tensor.type == TensorType.FLOAT64 or not tensor.is_real
                else np.float32
            )
        if not np.isfinite(array).all():
            what = "NaN" if np.isnan(array).any() else "infinity"
            raise UsageError(f"{where}: expected finite values for {tensor.name!r}, got {what}")
        if tensor.is_real:
            return array
    if entry.is_integer and array.size:
        low, high = entry.limits
        if array.min() < low or array.max() > high or (array != np.rint(array)).any():
            advice = (
                " Save real values as floats to have them quantized." if tensor.quantized else ""
            )
            raise UsageError(
                f"{where}: expected integers within {low}..{high} for {tensor.name!r}, got "
                f"{array.dtype} within {array.min()}..{array.max()}.{advice}"
            )
    return to_real(tensor, array.astype(entry.dtype))
