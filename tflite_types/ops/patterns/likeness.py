"""When two operators are alike, so that whatever is found about one holds for the other.

Alike operators have the same code and options. Their operands have the same types, shapes, scales
and zero points, come from the same kinds of operator, and hold the same constants. They may differ
only in names, in their readers, in the values of weights and biases, and in per-axis scales. A rule
that depends on those has to be asked of every operator, as the scale limits are.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import cache
from typing import Any

from tflite_types.dtypes.quantization import Quantization
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import Role, defined
from tflite_types.ops.operands import is_hybrid
from tflite_types.ops.patterns.decoding import DECODERS

Repeats = dict[Operator, Operator]
"""Each operator that is like an earlier one of its subgraph, with the first of those."""

_FEW_BYTES = 64
"""A larger constant counts as equal to another only if they share a buffer."""


def repeats(graph: Subgraph) -> Repeats:
    return Likeness(graph).repeats


class Likeness:
    """Sorts a subgraph's operators, and any that a rewrite proposes, into groups of alike ones."""

    def __init__(self, graph: Subgraph) -> None:
        self._boundary = {*graph.inputs, *graph.outputs}
        self._origins: dict[Tensor | None, Operator | str] = {}
        """For a decoded constant, the first decoder like its own. Else the kind of its writer."""
        self._firsts: dict[Hashable, Operator] = {}
        self.repeats: Repeats = {}
        self.add(graph.operators)

    def add(self, operators: Iterable[Operator]) -> None:
        """Sort more operators, given in the order in which they run."""
        for op in operators:
            # A hybrid kernel overflows on some weights, so no other operator can stand for one.
            if op.callees or op.intermediates or op.custom_options or is_hybrid(op):
                continue
            if (first := self._firsts.setdefault(self._key(op), op)) is not op:
                self.repeats[op] = first
            source = op.input(0) if op.code.kind in DECODERS else None
            decodes = source and (source.data or self._is_decoded(source))
            for tensor in op.outputs:
                self._origins.setdefault(tensor, first if decodes else op.code.kind)

    def _is_decoded(self, tensor: Tensor | None) -> bool:
        return isinstance(self._origins.get(tensor), Operator)

    def _key(self, op: Operator) -> Hashable:
        code, inputs, options = op.code, op.inputs, op.options
        # A file may list one code several times, and an operator may read one tensor twice.
        key: list[Any] = [code[:3], len(inputs), len(set(inputs)), type(options)]
        key.append(options and options._values())
        key += map(self._kind, inputs + op.outputs)
        key += map(self._origins.get, inputs)
        for position in _read_by_value(code.kind, len(inputs)):
            if (tensor := inputs[position]) and (data := tensor.data):
                key.append(data.tobytes() if data.nbytes <= _FEW_BYTES else data)
            elif self._is_decoded(tensor):
                key.append(tensor)
        return tuple(key)

    def _kind(self, t: Tensor | None) -> Hashable:
        if not t or t.blocks or t.sparsity or t.is_variable or t.external_buffer:
            return t
        parameters = t.quantization and _parameters(t.quantization), t.annotations is None
        layout = t.shape, t.shape_signature, t.has_rank, t.data and t.data.nbytes
        return t if t in self._boundary else (t.type, layout, parameters)


@cache
def _read_by_value(kind: str, inputs: int) -> list[int]:
    """The positions at which a constant's values count: all but weights, biases and decoders'."""
    roles = [] if kind in DECODERS and inputs == 1 else defined(kind).roles_for(inputs, 0)[0]
    return [i for i, role in enumerate(roles) if role not in (Role.WEIGHT, Role.BIAS)]


def _parameters(quantization: Quantization) -> Hashable:
    scale, zero_point, axis = quantization
    return len(scale) if quantization.per_axis else scale.tobytes(), zero_point.tobytes(), axis
