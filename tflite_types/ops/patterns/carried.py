"""Values that are carried from one subgraph or invocation to another, and so have one type."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.partition import Partition
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.control import resource_key
from tflite_types.ops.patterns.calls import initializers


class Place(NamedTuple):
    """An input or output of an operator or of a subgraph."""

    owner: Operator | Subgraph
    is_input: bool
    position: int

    @property
    def tensor(self) -> Tensor:
        tensor = (self.owner.inputs if self.is_input else self.owner.outputs)[self.position]
        assert tensor
        return tensor


def carries(op: Operator) -> bool:
    return bool(op.callees) or op_def(op).accesses_variable


def keeps_state(model: Model) -> bool:
    """Whether one invocation leaves something for the next."""
    return any(op_def(op).recurrent or op_def(op).accesses_variable for op in model.operators())


def states(model: Model) -> list[str]:
    """The names of the tensors and variables that a run changes for the next."""
    starters = initializers(model)
    names = [tensor.name for tensor in model.tensors() if tensor.is_variable]
    for graph in (graph for graph in model.subgraphs if graph not in starters):
        for op in graph.operators:
            if op_def(op).accesses_variable and not op.outputs and (handle := op.input(0)):
                opener = graph.producer(handle)
                names.append((opener and opener.option("shared_name")) or handle.name)
    return list(dict.fromkeys(map(str, names)))


def variable_of(graph: Subgraph, op: Operator) -> Hashable | None:
    """The key of the variable that an operator accesses, if the same subgraph opens it."""
    opener = graph.producer(op.operands()[0])
    return resource_key(opener) if opener else None


def carried_values(model: Model) -> list[list[Place]]:
    """For each real value that is carried, all the places that hold it."""
    sets: Partition[Hashable] = Partition()
    places: dict[Place, None] = {}
    for graph in model.subgraphs:
        for op in filter(carries, graph.operators):
            for place, other in _links(graph, op):
                sets.join(place, other)
                places |= dict.fromkeys(p for p in (place, other) if isinstance(p, Place))
    found: dict[Hashable, list[Place]] = {}
    for place in places:
        found.setdefault(sets.find(place), []).append(place)
    return [each for each in found.values() if all(place.tensor.is_real for place in each)]


def _links(graph: Subgraph, op: Operator) -> Iterator[tuple[Place, Hashable]]:
    call = op_def(op).call
    if op_def(op).accesses_variable:
        yield (
            Place(op, not op.outputs, 0 if op.outputs else 1),
            ("variable", variable_of(graph, op)),
        )
    if call is None or call.first_argument is None:
        return
    for callee, side, ours, _ in operands.handed_over(op):
        is_input = side == "inputs"
        for i in range(len(ours)):
            yield (
                Place(op, is_input, i + call.first_argument * is_input),
                Place(callee, is_input, i),
            )
    if call.tests:
        yield from ((Place(op, True, i), Place(op, False, i)) for i in range(len(op.outputs)))
