"""What differs between two models in structure, types and weights. Nothing is executed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tflite_types import parallel, progress
from tflite_types.dtypes.table import label, row
from tflite_types.dtypes.values import Values
from tflite_types.errors import ModelError
from tflite_types.evaluation.meters.distance import Meter
from tflite_types.evaluation.pairing import paired_layers
from tflite_types.graph.model import MIN_RUNTIME_ENTRY, Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.io.records import plain
from tflite_types.ops.patterns.decoding import Decoding, decodings, is_conversion
from tflite_types.reports.inspect.scheme import scheme


@dataclass(frozen=True)
class Difference:
    """`a` and `b` are None on the side that lacks the thing; `sqnr_db` is set for weights."""

    kind: str
    name: str
    a: str | None
    b: str | None
    sqnr_db: float | None = None


def differences(a: Model, b: Model) -> list[Difference]:
    found = [
        Difference(kind, name, ours.get(name), theirs.get(name))
        for (kind, ours), theirs in zip(_facts(a).items(), _facts(b).values(), strict=True)
        for name in ours | theirs
        if ours.get(name) != theirs.get(name)
    ]
    for ours, theirs in zip(a.subgraphs, b.subgraphs, strict=False):
        found += _graph_differences(ours, theirs)
    return found


def describe(tensor: Tensor) -> str:
    sizes = ["?" if size < 0 else str(size) for size in tensor.shape_signature or tensor.shape]
    text = f"{label(tensor.type)} {'x'.join(sizes) or 'scalar'}"
    if tensor.blocks:
        return f"{text}, blocks of {list(tensor.blocks.extents(tensor.shape))}"
    if not (tensor.quantization and tensor.quantized):
        return f"{text}, sparse" if tensor.sparsity else text
    if tensor.quantization.per_axis:
        return f"{text}, per-axis {tensor.quantization.axis}"
    return "{}, scale {:.8g}, zero point {}".format(text, *tensor.quantization.first)


def _digest(chunks: Any) -> str:
    import zlib

    size = checksum = 0
    for chunk in chunks:
        size, checksum = size + len(chunk), zlib.crc32(chunk, checksum)
    return f"{size:,} bytes, CRC {checksum:08x}"


def _facts(model: Model) -> dict[str, dict[str, str]]:
    counts = Counter(op.name for op in model.operators())
    metadata = {name: _digest([data]) for name, data in model.metadata.items()}
    if version := model.entry(MIN_RUNTIME_ENTRY):
        metadata[MIN_RUNTIME_ENTRY] = version.strip(b"\0").decode("ascii", "replace")
    archive = model.archive
    return {
        "model": {"scheme": scheme(model), "subgraphs": str(len(model.subgraphs))},
        "input": {f"input {i}": f"{t.name}: {describe(t)}" for i, t in enumerate(model.inputs)},
        "output": {f"output {i}": f"{t.name}: {describe(t)}" for i, t in enumerate(model.outputs)},
        "signature": {
            s.key: " -> ".join(
                ", ".join(f"{n}={t.name}" for n, t in side) for side in (s.inputs, s.outputs)
            )
            for s in model.signatures
        },
        "operators": {name: str(count) for name, count in counts.items()},
        "metadata": metadata,
        "associated-file": {name: _digest(archive.chunks(name)) for name in archive.names}
        if archive
        else {},
    }


def _graph_differences(a: Subgraph, b: Subgraph) -> Iterator[Difference]:
    pairs = paired_layers(a, b)
    inputs = _InputComparer(a, b, pairs)
    for done, (ours, theirs) in enumerate(pairs, 1):
        progress.report("Comparing weights", done, len(pairs))
        yield from _operator_differences(ours, theirs)
        for position in range(max(len(ours.inputs), len(theirs.inputs))):
            name = f"{ours.label}: input {position}"
            yield from inputs.differences(name, ours.input(position), theirs.input(position))


def _operator_differences(ours: Operator, theirs: Operator) -> Iterator[Difference]:
    if ours.version != theirs.version:
        old, new = (f"{op.name} v{op.version}" for op in (ours, theirs))
        yield Difference("version", ours.label, old, new)
    before, after = _settings(ours), _settings(theirs)
    for key in before | after:
        if before.get(key) != after.get(key):
            yield Difference("option", f"{ours.label}: {key}", before.get(key), after.get(key))
    for x, y in zip(ours.outputs, theirs.outputs, strict=False):
        if describe(x) != describe(y):
            yield Difference("tensor", x.name, describe(x), describe(y))


class _InputComparer:
    """Compares what corresponding operators of two subgraphs read."""

    def __init__(self, a: Subgraph, b: Subgraph, pairs: list[tuple[Operator, Operator]]) -> None:
        self.decoded = decodings(a) | decodings(b)
        self.seen: set[tuple[Tensor, Tensor]] = set()
        self.origin: dict[Tensor | None, Any] = {
            tensor: i for graph in (a, b) for i, tensor in enumerate(graph.inputs)
        }
        """Where each value comes from, through any conversions, in terms common to both."""
        for number, pair in enumerate(pairs):
            self.origin |= {t: (number, i) for op in pair for i, t in enumerate(op.outputs)}
        for op in [*a.operators, *b.operators]:
            if is_conversion(op) and op.inputs[0] in self.origin:
                self.origin[op.outputs[0]] = self.origin[op.inputs[0]]

    def differences(self, name: str, x: Tensor | None, y: Tensor | None) -> Iterator[Difference]:
        first, second = self.weight(x), self.weight(y)
        if x and y and first and second:
            if (x, y) not in self.seen:
                self.seen.add((x, y))
                yield from _weight_difference(first, second)
        elif first or second or self.rewired(x, y):
            yield Difference("wiring", name, x.name if x else None, y.name if y else None)

    def weight(self, tensor: Tensor | None) -> Decoding | None:
        if tensor is None:
            return None
        return Decoding(tensor) if tensor.constant else self.decoded.get(tensor)

    def rewired(self, x: Tensor | None, y: Tensor | None) -> bool:
        if x is None or y is None:
            return x is not y
        return x in self.origin and y in self.origin and self.origin[x] != self.origin[y]


def _settings(op: Operator) -> dict[str, str]:
    settings = {key: str(value) for key, value in (plain(op.options) or {}).items()}
    if op.custom_options:
        settings["custom_options"] = _digest([op.custom_options.tobytes()])
    return settings


def _numbers(weight: Decoding) -> Values:
    stored = weight.stored
    narrow = row(stored.type).kind == "float" and (row(stored.type).bits or 0) < 32
    return weight.real_values() if stored.quantized or narrow else stored.values()


def _weight_difference(a: Decoding, b: Decoding) -> Iterator[Difference]:
    forms = [describe(weight.stored) for weight in (a, b)]
    meter = Meter()
    if a.stored.size == b.stored.size:
        try:
            ours, theirs = _numbers(a), _numbers(b)
        except ModelError:  # Undecodable, as when compressed: compare the bytes.
            ours, theirs = (
                Values(t.data.nbytes, t.data.read) for t in (a.stored, b.stored) if t.data
            )
        for start, stop in parallel.spans(0, min(ours.size, theirs.size), parallel.CHUNK):
            meter.add(ours.read(start, stop), theirs.read(start, stop))
    if meter.noise or forms[0] != forms[1]:
        yield Difference("weights", a.stored.name, forms[0], forms[1], meter.distance("").sqnr_db)
