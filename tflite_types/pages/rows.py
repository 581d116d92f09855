"""The rows of the inspection page's paged tables. inspection.js names their fields."""

from __future__ import annotations

from collections import Counter
from typing import Any

from tflite_types import progress
from tflite_types.dtypes.table import label
from tflite_types.graph.constant import Constant
from tflite_types.graph.model import Model
from tflite_types.graph.tensor import Tensor
from tflite_types.io.listings import tensor_records
from tflite_types.ops.patterns.decoding import decodings
from tflite_types.pages.histograms import Histogram, histogram, sample_size
from tflite_types.pages.page import rounded
from tflite_types.reports.inspect.cost import Cost
from tflite_types.reports.inspect.summary import Summary
from tflite_types.text import quantization_text, shape_text

_LARGEST = 2**53
"""JavaScript's largest exact integer; only a corrupt shape gives more bytes."""


def boundary(summary: Summary) -> list[list[Any]]:
    return [
        [
            side,
            r["signature_name"],
            r["name"],
            r["type"].lower(),
            shape_text(r),
            quantization_text(r),
        ]
        for side, records in (("input", summary.inputs), ("output", summary.outputs))
        for r in records
    ]


def costs(cost: Cost) -> list[list[Any]]:
    return [
        [
            *(f"{layer.subgraph}:{layer.index}", layer.operator, layer.name),
            *(min(layer.macs, _LARGEST), layer.activations, layer.persistent),
        ]
        for layer in cost.layers
    ]


def tensors(model: Model) -> list[list[Any]]:
    every = list(model.tensors())
    limit = sample_size([tensor.size for tensor in every if tensor.constant])
    sides = {t: "output" for graph in model.subgraphs for t in graph.outputs}
    sides |= {t: "input" for graph in model.subgraphs for t in graph.inputs}
    rows: list[list[Any]] = []
    for tensor, record in zip(every, tensor_records(model), strict=True):
        bars, low, high, note = histogram(tensor, limit) if tensor.constant else Histogram()
        encoding = filter(None, [quantization_text(record), "sparse" * record["sparse"]])
        rows.append(
            [
                *(f"{record['subgraph']}:{record['index']}", tensor.name),
                *(_kind(tensor, sides), label(tensor.type), shape_text(record)),
                *(min(max(record["bytes"], 0), _LARGEST), ", ".join(encoding)),
                *([bars, rounded(low), rounded(high), note] if tensor.constant else []),
            ]
        )
        progress.report("Reading weights", len(rows), len(every))
    return rows


def _kind(tensor: Tensor, sides: dict[Tensor, str]) -> str:
    if tensor.constant or tensor.external_buffer:
        return "constant" if tensor.constant else "external"
    return sides.get(tensor, "variable" if tensor.is_variable else "activation")


def layers(model: Model) -> list[list[Any]]:
    """Constant bytes by operator. A buffer counts for the first one that computes with it."""
    seen: set[Constant] = set()

    def claim(candidates: list[Tensor]) -> tuple[str, int]:
        sizes: Counter[str] = Counter()
        for tensor in candidates:
            if tensor.data and tensor.data not in seen:
                seen.add(tensor.data)
                sizes[label(tensor.type)] += tensor.data.nbytes
        return ", ".join(sizes), sizes.total()

    rows: list[list[Any]] = []
    for number, graph in enumerate(model.subgraphs):
        decoded = decodings(graph)
        for position, op in enumerate(graph.operators):
            if op.writes(decoded):
                continue
            read: list[Tensor | None] = []
            for tensor in filter(None, op.inputs):
                decoding = decoded.get(tensor)
                stored = decoding.stored if decoding else tensor
                read += [stored, decoding.factors if decoding else None]
                read += stored.blocks.parts if stored.blocks else ()
            name = op.outputs[0].name if op.outputs else ""
            rows.append([f"{number}:{position}", op.name, name, *claim([t for t in read if t])])
    rows.append(["", "", "(constants that no layer reads)", *claim(list(model.tensors()))])
    return [cells for cells in rows if cells[-1]]
