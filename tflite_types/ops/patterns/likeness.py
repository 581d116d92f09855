"""Finding the operators that repeat an earlier one, so that a large graph is judged quickly."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from tflite_types.dtypes.table import TABLE
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.patterns.decoding import DECODERS

Repeats = dict[Operator, Operator]
"""Each operator that is like an earlier one of its subgraph, with the first of those."""

_FLOATS = {type_ for type_, entry in TABLE.items() if entry.kind == "float"}


def repeats(graph: Subgraph) -> Repeats:
    """Alike operators differ only in names, in neighbours, and in the values of float weights."""
    kinds, decoded = _first_of_each_kind(graph), set[Tensor]()
    firsts: dict[tuple[Any, ...], Operator] = {}
    found: Repeats = {}
    for op in graph.operators:
        inputs, outputs = op.inputs, op.outputs
        if op.callees or op.intermediates or op.custom_options or not (inputs and outputs):
            continue
        code, options = op.code, op.options
        values = options and options._values()
        # A file may list one code several times, and an operator may read one tensor twice.
        key: list[Any] = [code[:3], type(options), values, len(inputs), len(set(inputs))]
        for tensor in inputs + outputs:
            key.append(kinds.get(tensor, tensor))
        first = firsts.setdefault(tuple(key), op)
        if first is not op:
            found[op] = first
        if code.kind in DECODERS and inputs[0] and (inputs[0].data or inputs[0] in decoded):
            # To its readers, a decoded constant is what it was decoded from.
            decoded.add(outputs[0])
            kinds[outputs[0]] = first
    return found


def _first_of_each_kind(graph: Subgraph) -> dict[Any, Hashable]:
    """For each plain float tensor, the first that is the same in all that there is to judge.

    Any other tensor is like none but itself.
    """
    firsts: dict[Hashable, Tensor] = {}
    kinds: dict[Any, Hashable] = {}
    boundary = {*graph.inputs, *graph.outputs}
    for t in graph.tensors:
        special = t.quantization or t.blocks or t.sparsity or t.is_variable or t.external_buffer
        if special or t.type not in _FLOATS or t in boundary:
            continue
        if t.data and t.size == 1:  # A limit, a step or an exponent: its value matters.
            continue
        kind = t.type, t.shape, t.shape_signature, t.has_rank, t.data is None, t.annotations is None
        kinds[t] = firsts.setdefault(kind, t)
    return kinds
