"""Finding the operators that repeat an earlier one, so that a large graph is judged quickly."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any

from tflite_types.dtypes.table import TABLE
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.decoding import DECODERS

Repeats = dict[Operator, Operator]
"""Each operator that is like an earlier one of its subgraph, with the first of those."""

_FLOATS = {type_ for type_, entry in TABLE.items() if entry.kind == "float"}


def repeats(graph: Subgraph) -> Repeats:
    """Alike operators differ only in names, in neighbours, and in the values of float weights."""
    return dict(_repeats(graph))


def _repeats(graph: Subgraph) -> Iterator[tuple[Operator, Operator]]:
    kinds: dict[Any, Hashable] = {t: _kind(t) for t in graph.tensors}
    kinds |= {tensor: tensor for tensor in (*graph.inputs, *graph.outputs)}
    constants = {tensor for tensor in graph.tensors if tensor.data}
    firsts: dict[Hashable, Operator] = {}
    for op in graph.operators:
        inputs, outputs = op.inputs, op.outputs
        if op.callees or op.intermediates or op.custom_options or not (inputs and outputs):
            continue
        operands = inputs + outputs
        # A file may list one code several times, and an operator may read one tensor twice.
        own = op.code.kind, op.code.version, op.code.custom, len(inputs), len(set(inputs))
        key = own, op.options, *map(kinds.get, operands, operands)
        first = firsts.setdefault(key, op)
        if first is not op:
            yield op, first
        if inputs[0] in constants and op.code.kind in DECODERS:
            # To its readers, a decoded constant is what it was decoded from.
            constants.add(outputs[0])
            kinds[outputs[0]] = first


def _kind(tensor: Tensor) -> Hashable:
    """All that there is to judge of a plain float tensor. Any other is like none but itself."""
    special = tensor.quantization or tensor.blocks or tensor.sparsity or tensor.is_variable
    if special or tensor.external_buffer or tensor.type not in _FLOATS:
        return tensor
    if tensor.data and tensor.size == 1:  # A limit, a step or an exponent: its value matters.
        return tensor
    return (
        tensor.type,
        tensor.shape,
        tensor.shape_signature,
        tensor.has_rank,
        tensor.data is None,
        tensor.annotations is None,
    )
