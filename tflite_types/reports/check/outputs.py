"""Checks on quantized outputs whose one scale has to serve values of very different sizes."""

from __future__ import annotations

from tflite_types.advice import cutting_at
from tflite_types.checking.findings import Findings
from tflite_types.dtypes.quantization import real_range
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor, named
from tflite_types.ops.patterns.parts import Parts, bounds, joins, too_coarse


def check(found: Findings) -> None:
    for graph in found.model.entry_subgraphs():
        for output in dict.fromkeys(graph.outputs):
            _check_output(found, graph, Parts(graph, output))


def _width(tensor: Tensor) -> float:
    if not (tensor.quantized and tensor.is_real and tensor.quantization):
        return 0.0
    low, high = real_range(tensor.type, tensor.quantization)
    return high - low


def _check_output(found: Findings, graph: Subgraph, parts: Parts) -> None:
    joined = [op.outputs[0] for op in parts.steps if joins(op)]
    if not joined:
        return
    for source in parts.sources:
        span = bounds(graph, source)
        width = span[1] - span[0] if span else _width(source)
        shared = max(parts.carrying(source), key=_width)
        if width and not source.constant and too_coarse(_width(shared), width, shared.type):
            assert shared.quantization
            step = shared.quantization.first[0]
            names = [tensor.name for tensor in parts.sources if not tensor.constant]
            message = (
                f"{named(source)} spans only {width:.3g}, but is joined with larger values under a "
                f"scale of {step:.3g}, which leaves it {width / step:.0f} steps. Quantize the "
                f"float model again, or take its parts as outputs with {cutting_at(names)}"
            )
            found.add("mixed-output", parts.whole, message, error=False)
            return
