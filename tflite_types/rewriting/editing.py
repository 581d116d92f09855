"""Making operators, and keeping their options and versions in line with their operands."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from tflite_types.format.table import Table
from tflite_types.graph.operator import OpCode, Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import OpDef
from tflite_types.ops.options import options_for_types
from tflite_types.targets.versions import needed_version

_code = cache(OpCode)


def new_operator(
    definition: OpDef, inputs: Sequence[Tensor], output: Tensor, options: Table | None = None
) -> Operator:
    """An operator for the caller to put in its place."""
    op = Operator(_code(definition.name), list(inputs), [output], options)
    op.options = options_for_types(op)
    op.code = _code(definition.name, needed_version(op))
    return op


def refresh(graph: Subgraph, op: Operator) -> None:
    """Bring an operator's options and version in line with its operands."""
    if op.is_custom:
        return
    graph.update(op, options=options_for_types(op))
    if (version := needed_version(op)) != op.version:
        graph.update(op, code=_code(op.code.kind, version))


def bypass(graph: Subgraph, op: Operator) -> bool:
    """Remove an operator whose result equals its first input; False if both tensors must stay."""
    source, result = op.operands()[0], op.outputs[0]
    if graph.producer(source) and graph.only_consumer(source) is op:
        graph.remove(op)
        graph.substitute(source, result)
    elif result not in graph.outputs:
        graph.remove(op)
        graph.replace_uses(result, source)
    else:
        return False
    return True
