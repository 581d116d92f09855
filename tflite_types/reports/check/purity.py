"""`require`: checks that a model is all integer, or all float."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tflite_types.advice import CALIBRATE, FLOAT_ACTIVATIONS
from tflite_types.checking.findings import Findings
from tflite_types.dtypes.table import label, row
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor, named
from tflite_types.ops.definition import op_def
from tflite_types.ops.patterns.decoding import decodings, may_convert
from tflite_types.targets.modes.measured import MeasuredSupport
from tflite_types.targets.modes.table import INT8_PER_AXIS


def require_integer(found: Findings, graph: Subgraph) -> None:
    support, decoded = MeasuredSupport(found.target), decodings(graph)
    blocked = [op for op in graph.operators if support.blocker(op, INT8_PER_AXIS, decoded)]
    stuck = {tensor for op in blocked for tensor in op.operands()}
    for tensor, text, variant in _used_tensors(graph, blamed=blocked):
        if row(tensor.type).kind in ("float", "complex"):
            message = f"{text} is still {label(tensor.type)}"
            remedy = None if tensor in stuck else CALIBRATE
            found.add("float-remains", tensor, message, remedy, variant=variant)


def require_float(found: Findings, graph: Subgraph) -> None:
    for tensor, text, variant in _used_tensors(graph):
        if tensor.quantized and tensor.is_real:
            message = f"{text} is still quantized {label(tensor.type)}"
            found.add("quantized-remains", tensor, message, FLOAT_ACTIVATIONS, variant=variant)
    for op in graph.operators:
        if op_def(op).rounds:
            remedy = FLOAT_ACTIVATIONS if may_convert(op) else None
            found.add("quantized-remains", op, f"{op.name} remains", remedy)


REQUIREMENTS = {"integer": require_integer, "float": require_float}


def _used_tensors(
    graph: Subgraph, blamed: Sequence[Operator] = ()
) -> Iterator[tuple[Tensor, str, object]]:
    """Yield each used tensor, the start of a message about it, and its finding's variant."""
    users = [*blamed, *graph.operators]
    first_user = {tensor: op for op in reversed(users) for tensor in op.operands()}
    boundary = {*graph.inputs, *graph.outputs}
    for tensor in graph.tensors:
        if op := first_user.get(tensor):
            yield tensor, f"{named(tensor)}, at {op.name},", (tensor.type, op.name)
        elif tensor in boundary:
            yield tensor, named(tensor), (tensor.type, None)
