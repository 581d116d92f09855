"""Following shapes through a whole model: its calls, its loops and its variables."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from tflite_types.format.table import NO_ITEMS, Array
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import Call, op_def
from tflite_types.ops.families.control import resource_key
from tflite_types.ops.patterns.likeness import Repeats, repeats
from tflite_types.ops.shape_rules.sizes import (
    Shape,
    Unknown,
    declared_shape,
    known,
    merged,
    unknown,
)
from tflite_types.ops.shapes.facts import Shapes

_MAX_DEPTH = 32
_VISITS = 50
"""Called subgraphs are gone through at most this often on average, however their loops nest."""


class Inference:
    """A model's shapes, each set worked out when it is first asked for."""

    def __init__(self, model: Model) -> None:
        self.model = model

    @cached_property
    def dynamic_inputs(self) -> list[Tensor]:
        inputs = (tensor for graph in self.model.entry_subgraphs() for tensor in graph.inputs)
        return [tensor for tensor in inputs if declared_shape(tensor) != tensor.shape]

    @cached_property
    def at_stored_size(self) -> Shapes:
        """Those of a run in which nothing is resized: a dynamic dimension has its stored size."""
        self._alike = {graph: (repeats(graph), graph.revision) for graph in self.model.subgraphs}
        alike = dict(chain.from_iterable(found.items() for found, _ in self._alike.values()))
        return _inferred(self.model, alike, resizable=False)

    @cached_property
    def at_any_size(self) -> Shapes:
        """What holds whatever size the inputs' dynamic dimensions take."""
        if not self.dynamic_inputs:
            return self.at_stored_size
        return _inferred(self.model, {}, resizable=True)

    def repeats(self, graph: Subgraph) -> Repeats:
        """The operators that are like an earlier one, in a run as well as in the file."""
        shapes = self.at_stored_size
        alike, revision = self._alike.get(graph, ({}, None))
        if self.needs_resizing or revision != graph.revision:
            return {}
        if not (shapes.found or shapes.computed):
            return alike
        as_stored = set(filter(shapes.as_stored, graph.operators))
        return {op: first for op, first in alike.items() if as_stored >= {op, first}}

    @cached_property
    def needs_resizing(self) -> bool:
        """Whether the stored input sizes are placeholders, at which the model cannot run."""
        stored = self.at_stored_size
        emptied = any(shape and 0 in shape for shape in stored.found.values())
        if not (self.dynamic_inputs and (emptied or stored.misfits)):
            return False
        return emptied or not self.at_any_size.misfits

    def stale(self) -> dict[Tensor, tuple[int, ...]]:
        """The tensors whose stored shape is not what a run gives them, with the shape that is."""
        found = {} if self.needs_resizing else self.at_stored_size.found
        return {t: true for t, shape in found.items() if (true := known(shape)) is not None}

    def correctable(self) -> list[Tensor]:
        """The stale tensors, and those without a stored shape of which some axes are known."""
        found = {} if self.needs_resizing else self.at_stored_size.found
        return [
            t for t, shape in found.items() if known(shape) is not None or (shape and not t.shape)
        ]

    def true_fields(self, tensor: Tensor) -> dict[str, Any]:
        """What a tensor should store of its shape. Nothing if not even its rank is known."""
        here, anywhere = self.at_stored_size.shape(tensor), self.at_any_size.shape(tensor)
        here = anywhere if here is None else here
        if here is None:
            return {}
        old = tensor.shape if len(tensor.shape) == len(here) else (1,) * len(here)
        shape = tuple(n if isinstance(n, int) else kept for n, kept in zip(here, old, strict=True))
        marked = tuple(n if isinstance(n, int) else -1 for n in anywhere or unknown(len(here)))
        return {
            "shape": shape,
            "shape_signature": marked if -1 in marked else NO_ITEMS,
            "has_rank": True,
        }

    def add(self, op: Operator) -> None:
        """Work out the outputs of an operator that was made after the model was gone through."""
        both = dict.fromkeys((self.at_stored_size, self.at_any_size))
        for shapes in both:
            shapes.infer(op)
        for tensor in op.outputs:
            found = [shapes.shape(tensor) for shapes in both]
            for name, value in self.true_fields(tensor).items():
                object.__setattr__(tensor, name, value)
            for shapes, shape in zip(both, found, strict=True):
                shapes.record(tensor, shape)


Visit = Callable[[Subgraph, Operator, Shapes], None]
"""Is called once an operator's outputs are worked out. It may edit the operator and infer again."""


def visited(model: Model, visit: Visit) -> Shapes:
    """The shapes at the stored input sizes, with a visit to each operator that calls nothing."""
    return _inferred(model, {}, resizable=False, visit=visit)


def _inferred(model: Model, alike: Repeats, resizable: bool, visit: Visit | None = None) -> Shapes:
    variables: dict[Hashable, Shape | None] = {}
    for _ in range(_MAX_DEPTH):
        walk = _Walk(model, alike, resizable, variables)
        walk.visit = visit
        shapes = walk.whole_model()
        if not walk.variable_changed:  # Otherwise an earlier read had too narrow an idea of it.
            break
    return shapes


class _Argument(NamedTuple):
    shape: Shape | None
    values: Array | None = None


def _widened(old: Shape | None, new: Shape | None) -> Shape | None:
    """`merged`, but what is unknown already stays as it is, so that repeating it comes to rest."""
    both = merged(old, new)
    if old is None or both is None:
        return None
    return tuple(a if isinstance(a, Unknown) else b for a, b in zip(old, both, strict=True))


class _Walk:
    def __init__(
        self, model: Model, alike: Repeats, resizable: bool, variables: dict[Hashable, Shape | None]
    ) -> None:
        self.model, self.alike, self.resizable, self.variables = model, alike, resizable, variables
        self.variable_changed = False
        self.visit: Visit | None = None
        self.active: list[Subgraph] = []
        self.visits_left = _VISITS * len(model.subgraphs) + 1000

    def whole_model(self) -> Shapes:
        shapes = Shapes()
        for graph in self.model.entry_subgraphs():
            shapes.absorb(self.entered(graph))
        for graph in self.model.subgraphs:
            if graph not in shapes.graphs:
                shapes.absorb(self.entered(graph))
        return shapes

    def entered(self, graph: Subgraph) -> Shapes:
        given = [declared_shape(t) if self.resizable else t.shape for t in graph.inputs]
        return self.subgraph(graph, list(map(_Argument, given)))

    def subgraph(
        self, graph: Subgraph, arguments: Sequence[_Argument], call: Operator | None = None
    ) -> Shapes:
        shapes = Shapes()
        shapes.graphs.add(graph)
        for tensor, (shape, values) in zip(graph.inputs, arguments, strict=False):
            shapes.record(tensor, shape, call)
            if values is not None:
                shapes.computed[tensor] = values
        self.active.append(graph)
        self.visits_left -= 1
        confirmed: set[Operator | None] = set()
        for op in graph.operators:
            if self.alike.get(op) in confirmed and shapes.as_stored(op):
                continue
            definition = op_def(op)
            if definition.call:
                self.call(op, definition.call, shapes)
            elif definition.accesses_variable:
                self.access(op, graph, shapes)
            else:
                shapes.infer(op)
                if self.visit:
                    self.visit(graph, op, shapes)
                if shapes.as_stored(op):
                    confirmed.add(op)
        self.active.pop()
        return shapes

    def call(self, op: Operator, call: Call, shapes: Shapes) -> None:
        inputs = [] if call.first_argument is None else op.inputs[call.first_argument :]
        arguments = [_Argument(shapes.shape(t), shapes.values(t)) for t in inputs if t]
        results: list[Shape | None] = [None] * len(op.outputs)
        if self.can_enter(op, call, len(arguments)):
            follow = self.loop if call.tests else self.branches
            results = follow(op, arguments, shapes)
        for tensor, shape in zip(op.outputs, results, strict=False):
            shapes.record(tensor, shape, op)

    def can_enter(self, op: Operator, call: Call, arguments: int) -> bool:
        if len(op.callees) <= call.tests or len(self.active) > _MAX_DEPTH or self.visits_left < 0:
            return False
        fits = all(len(g.inputs) == arguments and g not in self.active for g in op.callees)
        return fits and all(len(g.outputs) == len(op.outputs) for g in op.callees[call.tests :])

    def branches(
        self, op: Operator, arguments: list[_Argument], shapes: Shapes
    ) -> list[Shape | None]:
        results: list[list[Shape | None]] = []
        for graph in op.callees:
            inner = self.subgraph(graph, arguments, op)
            results.append(list(map(inner.shape, graph.outputs)))
            shapes.absorb(inner)
        common = results[0]
        for other in results[1:]:
            common = list(map(merged, common, other))
        return common

    def loop(self, op: Operator, arguments: list[_Argument], shapes: Shapes) -> list[Shape | None]:
        """Go through the body until what it is given holds for every round."""
        test, body = op.callees[0], op.callees[-1]
        arguments = [
            argument if given is returned else _Argument(argument.shape)
            for argument, given, returned in zip(arguments, body.inputs, body.outputs, strict=False)
        ]
        carried: set[tuple[int, int]] = set()
        while True:
            inner = self.subgraph(body, arguments, op)
            wider = [
                _Argument(_carried(old.shape, inner.shape(t), i, carried), old.values)
                for i, (old, t) in enumerate(zip(arguments, body.outputs, strict=False))
            ]
            if [a.shape for a in wider] == [a.shape for a in arguments]:
                break
            arguments = wider
        inner.varying.update(body.inputs[index] for index, _ in carried)
        shapes.absorb(inner)
        shapes.absorb(self.subgraph(test, arguments, op))
        return [argument.shape for argument in arguments]

    def access(self, op: Operator, graph: Subgraph, shapes: Shapes) -> None:
        handle, value = op.input(0), op.input(1)
        maker = graph.producer(handle) if handle else None
        key = resource_key(maker) if maker else None
        if value and key is not None:
            shape = shapes.shape(value)
            wider = _widened(self.variables.setdefault(key, shape), shape)
            self.variable_changed |= wider != self.variables[key]
            self.variables[key] = wider
        for tensor in op.outputs:
            shapes.record(tensor, self.variables.get(key, declared_shape(tensor)), op)


def _carried(
    old: Shape | None, new: Shape | None, index: int, varying: set[tuple[int, int]]
) -> Shape | None:
    """The shape of a loop's variable after one more round. `varying` notes its axes that change."""
    if old is None or new is None or len(old) != len(new):
        return None
    sizes = list(old)
    for axis, (before, after) in enumerate(zip(old, new, strict=True)):
        if before != after and (index, axis) not in varying:
            varying.add((index, axis))
            sizes[axis] = Unknown()
    return tuple(sizes)
