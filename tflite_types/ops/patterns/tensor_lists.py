"""TensorFlow's lists of tensors, in which Keras collects the steps of a recurrent layer."""

from __future__ import annotations

from typing import NamedTuple

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.partition import Partition
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.control import WHILE
from tflite_types.ops.operands import handed_over

_INPUT_COUNTS = {"Reserve": 2, "FromTensor": 2, "SetItem": 3, "GetItem": 3, "Stack": 2, "Length": 1}
"""The operators that never change the length of a list."""

_GROWS = b"resize_if_index_out_of_bounds\x12\x02(\x01"
"""That attribute with the value true, as it stands in a TensorFlow NodeDef."""


class TensorList(NamedTuple):
    """One list of a fixed length, on its way through loops and branches."""

    tensors: dict[Tensor, Subgraph]
    operators: dict[Operator, Subgraph]
    type: TensorType
    """Of its elements."""


def list_operation(op: Operator) -> str | None:
    """Such as "SetItem", for an operator that keeps the length of its list."""
    name = op.name.removeprefix("Flex").removeprefix("TensorList")
    if not op.is_custom or _INPUT_COUNTS.get(name) != len(op.inputs) or name == op.name:
        return None
    grows = op.custom_options and _GROWS in op.custom_options.tobytes()
    return None if grows or None in op.inputs or len(op.outputs) != 1 else name


def tensor_lists(model: Model) -> list[TensorList]:
    """Those that one tensor could hold: a program does not see them, and nothing resizes them."""
    homes = {t: g for g in model.subgraphs for t in g.tensors if t.type == TensorType.VARIANT}
    sets: Partition[Tensor | None] = Partition()
    for op in model.operators() if homes else ():
        if list_operation(op) == "SetItem":
            sets.join(op.inputs[0], op.outputs[0])
        for _, _, ours, theirs in handed_over(op):
            for pair in zip(ours, theirs, strict=False):
                sets.join(*pair)
        if op.callees and op_def(op) is WHILE:
            for pair in zip(op.inputs, op.outputs, strict=False):
                sets.join(*pair)
    groups: dict[Tensor | None, dict[Tensor, Subgraph]] = {}
    for tensor, graph in homes.items():
        groups.setdefault(sets.find(tensor), {})[tensor] = graph
    seen = {t for graph in model.entry_subgraphs() for t in graph.inputs + graph.outputs}
    found = (_as_list(tensors) for tensors in groups.values() if seen.isdisjoint(tensors))
    return list(filter(None, found))


def _as_list(tensors: dict[Tensor, Subgraph]) -> TensorList | None:
    operators = {
        op: graph
        for tensor, graph in tensors.items()
        for op in (graph.producer(tensor), *graph.consumers(tensor))
        if op and not op.callees
    }
    if not all(map(list_operation, operators)) or any(tensor.constant for tensor in tensors):
        return None
    types = {tensor.type for op in operators if (tensor := contents(op))}
    if len(types) != 1 or any(t.quantized for op in operators for t in op.operands()):
        return None
    return TensorList(tensors, operators, types.pop())


def contents(op: Operator) -> Tensor | None:
    """The element, or all the elements, that an operator puts into a list or takes from it."""
    operation = list_operation(op)
    if operation in ("GetItem", "Stack"):
        return op.outputs[0]
    return {"SetItem": op.inputs[-1], "FromTensor": op.inputs[0]}.get(str(operation))
