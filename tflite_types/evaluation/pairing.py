"""Which inputs, outputs and layers of two models correspond."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from tflite_types.dtypes.quantization import Quantization
from tflite_types.dtypes.table import TensorType
from tflite_types.format.table import Array
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.metadata.description import described_tensors
from tflite_types.ops.definition import op_def
from tflite_types.ops.equivalents.reordering import Order
from tflite_types.ops.patterns.decoding import Decoding, decodings, is_conversion
from tflite_types.runtime.entries import EntryPoint, entries
from tflite_types.samples.images import ImageLayout, Scaling, stated_scaling

MISMATCH = "the models differ in their input shapes, outputs or signatures"

_MOST_CLAMPS = 2


class Pairing(NamedTuple):
    """Which inputs and outputs correspond, for one entry point of two models."""

    first: EntryPoint
    second: EntryPoint
    inputs: list[int]
    """For each input of the second, the position of the first's."""
    outputs: list[int]
    """For each output of the first, the position of the second's."""
    by: str
    """What paired the outputs: signature, name, shape or position."""
    turned: Mapping[Tensor, Order] = MappingProxyType({})
    """The second's images that have their channels elsewhere, each with its order of axes."""
    pixels: Mapping[Tensor, Scaling] = MappingProxyType({})
    """The second's images that take raw pixels, each with what the first takes for those."""

    def fed(self, values: Sequence[Array]) -> list[Array]:
        """The first's inputs, as the second takes them."""
        pairs = zip(self.second.inputs, self.inputs, strict=True)
        return [self._as_taken(tensor, values[i], self.first.inputs[i]) for tensor, i in pairs]

    def _as_taken(self, tensor: Tensor, values: Array, first: Tensor) -> Array:
        if tensor in self.pixels:
            ends = (np.full([1] * values.ndim, pixel) for pixel in (0, 255))
            black, white = (self.pixels[tensor].apply(end, first) for end in ends)
            values = ((values - black) * (255 / (white - black))).astype(values.dtype)
        if tensor in self.turned:
            values = np.ascontiguousarray(values.transpose(self.turned[tensor]))
        return values

    def turned_back(self, tensor: Tensor, values: Array) -> Array:
        """Values of the second, laid out as the first has them."""
        return (
            values.transpose(np.argsort(self.turned[tensor])) if tensor in self.turned else values
        )


def by_position(a: Model, b: Model) -> list[Pairing] | None:
    """Pair inputs and outputs by position. None if a program written for `a` could not use `b`."""
    ours, theirs = (
        [([t.shape for t in entry.inputs], len(entry.outputs)) for entry in entries(model)]
        for model in (a, b)
    )
    return in_order(a, b) if ours == theirs else None


def in_order(a: Model, b: Model) -> list[Pairing]:
    raw = {b.inputs[i]: Scaling(*ends) for i, ends in b.raw_pixels.items() if i not in a.raw_pixels}
    return [
        Pairing(x, y, [*range(len(x.inputs))], [*range(len(x.outputs))], "position", pixels=raw)
        for x, y in zip(entries(a), entries(b), strict=True)
    ]


def with_pixels(pairing: Pairing, a: Model, given: Scaling | None) -> Pairing:
    """For two files: the second takes raw pixels if its image is uint8 with a scale of 1."""
    tables, raw = described_tensors(a), {}
    for tensor, position in zip(pairing.second.inputs, pairing.inputs, strict=True):
        first = pairing.first.inputs[position]
        if (
            _takes_bytes(tensor)
            and first.is_real
            and not _takes_bytes(first)
            and ImageLayout.of(first)
        ):
            if scaling := given or stated_scaling(first, tables.get(first)):
                raw[tensor] = scaling
    return pairing._replace(pixels=raw)


def _takes_bytes(tensor: Tensor) -> bool:
    return tensor.type == TensorType.UINT8 and tensor.quantization == Quantization.of(1)


def by_meaning(a: Model, b: Model, turned: Mapping[Tensor, Order]) -> list[Pairing] | None:
    """Pair inputs and outputs in whatever order each model lists them. None if that fails."""
    if len(entries(a)) != len(entries(b)):
        return None
    found = []
    for x, y in zip(entries(a), entries(b), strict=True):
        inputs = _orders((y.inputs, y.input_names), (x.inputs, x.input_names))
        taken = [
            tuple(t.shape[i] for i in np.argsort(turned[t])) if t in turned else t.shape
            for t in y.inputs
        ]
        fitting = (order for _, order in inputs if [x.inputs[i].shape for i in order] == taken)
        fed = next(fitting, None)
        outputs = next(_orders((x.outputs, x.output_names), (y.outputs, y.output_names)), None)
        if fed is None or outputs is None:
            return None
        found.append(Pairing(x, y, fed, outputs[1], outputs[0], turned))
    return found


_Side = tuple[list[Tensor], list[str]]
"""Tensors, and what their signature calls them."""


def _orders(ours: _Side, theirs: _Side) -> Iterator[tuple[str, list[int]]]:
    """Yield each way to match our tensors with theirs, the most reliable first."""
    (x, x_aliases), (y, y_aliases) = ours, theirs
    if len(x) != len(y):
        return
    x_names, y_names = [t.name for t in x], [t.name for t in y]
    signed = x_aliases != x_names or y_aliases != y_names
    for way, order in (
        ("signature", _matched(x_aliases, y_aliases) if signed else None),
        ("name", _matched(x_names, y_names)),
        ("position", [*range(len(x))]),
        ("shape", _matched(_numbered(_shapes(x)), _numbered(_shapes(y)))),
    ):
        if order is not None and all(_may_agree(t, y[i]) for t, i in zip(x, order, strict=True)):
            yield way, order


def _matched(ours: Sequence[Hashable], theirs: Sequence[Hashable]) -> list[int] | None:
    positions = {key: i for i, key in enumerate(theirs)}
    if len(positions) < len(theirs) or positions.keys() != set(ours):
        return None
    return [positions[key] for key in ours]


def _shapes(tensors: list[Tensor]) -> list[tuple[int, ...]]:
    return [tensor.shape for tensor in tensors]


def _numbered(shapes: list[tuple[int, ...]]) -> list[Hashable]:
    """Number the repeats of each shape, so that tensors of one shape match in their order."""
    return [(shape, shapes[:i].count(shape)) for i, shape in enumerate(shapes)]


def _may_agree(x: Tensor, y: Tensor) -> bool:
    """Whether two tensors may have the same size. A missing or dynamic shape fits any."""
    return x.size == y.size or any(not t.shape or -1 in t.shape_signature for t in (x, y))


def _layers(
    graph: Subgraph, decoded: dict[Tensor, Decoding]
) -> dict[tuple[str, str, int], Operator]:
    """The operators proper, keyed so that they pair up across rewrites: by kind, and in order."""
    seen: Counter[str] = Counter()
    found = {}
    for op in graph.operators:
        if not (is_conversion(op) or op.writes(decoded)):
            found[op.code.kind, op.name, seen[op.name]] = op
            seen[op.name] += 1
    return found


def _with_telling_names(graph: Subgraph) -> set[Tensor]:
    """Those with more of a name than their index, which is all that stripping leaves."""
    return {t for t, index in graph.index_names().items() if t.name not in ("", index)}


def paired_layers(a: Subgraph, b: Subgraph) -> list[tuple[Operator, Operator]]:
    """Operators that correspond: by kind and order if their numbers agree, else by output name."""
    ours, theirs = _layers(a, decodings(a)), _layers(b, decodings(b))
    counts = [Counter(op.name for op in side.values()) for side in (ours, theirs)]
    telling = _with_telling_names(b)
    named = {(op.name, op.outputs[0].name): op for op in theirs.values() if op.writes(telling)}
    pairs = []
    for key, op in ours.items():
        if counts[0][op.name] == counts[1][op.name]:
            pairs.append((op, theirs[key]))
        elif op.outputs and (twin := named.get((op.name, op.outputs[0].name))):
            pairs.append((op, twin))
    return pairs


def paired_results(a: Subgraph, b: Subgraph) -> Iterator[tuple[Tensor, Tensor]]:
    """The outputs of corresponding operators. Where clamps were added, the result after them."""
    pairs = paired_layers(a, b)
    shared, telling = {theirs for _, theirs in pairs}, _with_telling_names(b)
    for ours, theirs in pairs:
        for x, y in zip(ours.outputs, theirs.outputs, strict=False):
            for _ in range(_MOST_CLAMPS):
                clamp = b.only_consumer(y)
                renamed = y.name != x.name or y not in telling
                if renamed and clamp and clamp not in shared and op_def(clamp).clamps:
                    y = clamp.outputs[0]
            yield x, y
