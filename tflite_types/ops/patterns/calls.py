"""Which called subgraphs can be run on their own, as calibration needs to observe them."""

from __future__ import annotations

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.model import Model, reachable
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.ops.definition import op_def

_HANDLES = (TensorType.RESOURCE, TensorType.VARIANT)


def holds_handles(graph: Subgraph) -> bool:
    """Whether it has variables, tables or lists, which only its own interpreter can reach."""
    return any(t.type in _HANDLES for inner in reachable([graph]) for t in inner.tensors)


def is_observable(op: Operator) -> bool:
    """Whether it runs subgraphs that could as well be run on their own, from its arguments."""
    call = op_def(op).call
    if not (call and op.callees and op.inputs) or call.first_argument is None:
        return False
    recursive = any(op in graph.operators for graph in reachable(op.callees))
    return not (recursive or any(map(holds_handles, op.callees)))


def initializers(model: Model) -> set[Subgraph]:
    """The subgraphs that run once, and take nothing."""
    calls = ((op, op_def(op).call) for op in model.operators() if op.callees)
    return {g for op, call in calls if call and call.first_argument is None for g in op.callees}
