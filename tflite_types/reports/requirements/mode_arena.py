"""The arena that a model would need in a mode, from a sketch of what a rewrite would make of it.

The sketch has the operators, types and numbers of scales of the result, and none of its values.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator

import numpy as np

from tflite_types.dtypes.quantization import Quantization
from tflite_types.dtypes.table import TensorType, row
from tflite_types.graph.model import Model, reachable
from tflite_types.graph.operator import OpCode, Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import OpDef, Role, op_def
from tflite_types.ops.equivalents.draft import Draft
from tflite_types.ops.forms import Form
from tflite_types.ops.numerics import integer_cells
from tflite_types.ops.operand_type import F32, Spread, quantized
from tflite_types.ops.patterns.decoding import (
    SCALED_ROUTE,
    Route,
    converting,
    is_conversion,
    plain_route,
)
from tflite_types.ops.patterns.normalization import normalizations, with_surroundings
from tflite_types.reports.requirements.census import Census
from tflite_types.targets.base.arena import Arena
from tflite_types.targets.modes.replacing import ModeReplacements
from tflite_types.targets.modes.table import INT16, MIN_ELEMENTS, Mode, Scheme

_FLOAT = TensorType.FLOAT32
_MAX_DEPTH = 8
"""Of replacements within replacements."""


def estimated_arena(
    census: Census, replacements: ModeReplacements, mode: Mode, staying: Container[Operator]
) -> Arena | None:
    """`staying` are the operators that block the mode. None where the target cannot tell."""
    if mode.scheme is Scheme.SPARSE:
        return None
    return replacements.support.runtime.arena(_Sketch(census, replacements, mode, staying).model)


class _Sketch:
    def __init__(
        self, census: Census, finder: ModeReplacements, mode: Mode, staying: Container[Operator]
    ) -> None:
        self.decoded, self.finder, self.mode, self.staying = census.decoded, finder, mode, staying
        self.shapes = finder.inference.stale()
        self.replaced = {
            node.op
            for group in census.groups
            if finder.support.blocker(group.example, mode, census.decoded)
            for node in group.nodes
            if node.op not in staying
        }
        self.same: dict[Tensor, Tensor] = {}
        """For a tensor that the rewrite drops, the one that takes its place."""
        model = census.model
        blocked = (graph for op in model.operators() if op in staying for graph in op.callees)
        self.calibrated = reachable(model.subgraphs[:1]) - reachable(blocked)
        inlined = {g for op in model.operators() if self.inlines(op) for g in op.callees}
        self.graphs = {g: Subgraph([], [], [], []) for g in model.subgraphs}
        for graph in model.subgraphs:
            _Retyping(self, graph).run()
        gone = inlined - set(model.entry_subgraphs())
        self.model = Model([new for old, new in self.graphs.items() if old not in gone])

    def inlines(self, op: Operator) -> bool:
        call = op_def(op).call
        return bool(self.mode.static and call and call.inlines and op.callees)

    def expanded(self, op: Operator, graph: Subgraph, depth: int = 0) -> Iterator[Operator]:
        """The operators that would stand in one's place."""
        if depth < _MAX_DEPTH and self.inlines(op):
            callee = op.callees[0]
            names = dict(zip(callee.inputs, op.operands(), strict=False))
            inner = [new for o in callee.operators for new in self.expanded(o, callee, depth + 1)]
            yield from self._copies(inner, names, zip(op.outputs, callee.outputs, strict=False))
        elif (draft := self.draft(op, graph)) and depth < _MAX_DEPTH:
            names = dict(zip(draft.op.operands(), op.operands(), strict=False))
            inner = [new for o in draft.operators for new in self.expanded(o, graph, depth + 1)]
            results = [(names.get(t, t), draft.equal.get(t, t)) for t in draft.replaced.outputs]
            yield from self._copies(inner, names, results)
        else:
            yield op

    def draft(self, op: Operator, graph: Subgraph) -> Draft | None:
        """It may be that of another operator like this one, unless it replaces a whole pattern."""
        found = self.finder.find(op, graph, self.mode) if op in self.replaced else None
        if found is None or found.draft.op not in (op, found.draft.replaced):
            return None
        if found.depth > 1:
            blocker = self.finder.support.blocker
            self.replaced.update(o for o in found.draft.operators if blocker(o, self.mode, ()))
        return found.draft

    def _copies(
        self,
        operators: list[Operator],
        names: dict[Tensor, Tensor],
        results: Iterable[tuple[Tensor, Tensor]],
    ) -> Iterator[Operator]:
        """Operators with their inputs renamed, and with new tensors for all that they write."""
        renamed = dict(names)

        def renaming(tensor: Tensor) -> Tensor:
            while tensor not in renamed and tensor in self.same:
                tensor = self.same[tensor]
            return renamed.get(tensor, tensor)

        for op in (op for op in operators if not op.writes(self.decoded)):
            inputs = [tensor and renaming(tensor) for tensor in op.inputs]
            renamed |= {tensor: self.activation(tensor, tensor.type) for tensor in op.outputs}
            yield op.copy(inputs, [renamed[tensor] for tensor in op.outputs])
        self.same |= {output: renaming(result) for output, result in results}

    def activation(self, tensor: Tensor, type_: TensorType) -> Tensor:
        scaled = tensor.is_real and row(type_).is_integer
        return Tensor(
            "",
            type_,
            self.shapes.get(tensor, tensor.shape),
            _ONE_SCALE if scaled else None,
            tensor.data,
            is_variable=tensor.is_variable,
        )


_ONE_SCALE = Quantization.of(1)


class _Retyping:
    """One subgraph of a sketch. A tensor gets a version for each type that it is wanted in."""

    def __init__(self, sketch: _Sketch, graph: Subgraph) -> None:
        self.sketch, self.mode, self.old, self.new = (
            sketch,
            sketch.mode,
            graph,
            sketch.graphs[graph],
        )
        self.versions: dict[Tensor, dict[TensorType, Tensor]] = {}
        self.weights: dict[Tensor, Tensor] = {}
        self.usual = self.mode.activations if graph in sketch.calibrated else _FLOAT
        self.normalizing = (
            with_surroundings(graph, normalizations(graph)) if self.usual != _FLOAT else set()
        )

    def run(self) -> None:
        inputs = [self.version(tensor, self.usual) for tensor in self.old.inputs]
        for original in self.old.operators:
            if not (original.writes(self.sketch.decoded) or original.writes(self.sketch.same)):
                for op in self.sketch.expanded(original, self.old):
                    self.add(op)
        self.new.set_boundary(inputs, [self.version(t, self.usual) for t in self.old.outputs])
        self.new.prune(lambda op: op_def(op).pure)

    def add(self, op: Operator) -> None:
        source = op.input(0)
        rounds = op_def(op).rounds and self.mode.static
        if source and (rounds or is_conversion(op)) and all(t.is_real for t in op.operands()):
            self.sketch.same |= dict.fromkeys(op.outputs, source)
            return
        type_ = self.type_of(op)
        types = [type_] * len(op.inputs)
        if op_def(op).recurrent and type_ != _FLOAT and not integer_cells.obstacle(op):
            types = list(integer_cells.input_types(op, type_))
        inputs = [
            tensor and self.operand(op, tensor, role, tensor.type if op.is_custom else wanted)
            for tensor, role, wanted in zip(op.inputs, operands.roles(op)[0], types, strict=True)
        ]
        outputs = [self.version(t, t.type if op.is_custom else type_) for t in op.outputs]
        made = op.copy(inputs, outputs)
        self.scale_channels(made)
        made.callees = tuple(self.sketch.graphs[callee] for callee in op.callees)
        self.new.insert([made])

    def type_of(self, op: Operator) -> TensorType:
        """Calibration mostly finds that normalizations need 16 bits."""
        if op in self.sketch.staying:
            return _FLOAT
        support = self.sketch.finder.support
        wide = op in self.normalizing and not support.blocker(op, INT16, self.sketch.decoded)
        return TensorType.INT16 if wide else self.usual

    def source(self, tensor: Tensor) -> Tensor:
        seen = set()
        while tensor in self.sketch.same and tensor not in seen:
            seen.add(tensor)
            tensor = self.sketch.same[tensor]
        return tensor

    def version(self, tensor: Tensor, type_: TensorType) -> Tensor:
        """After the first, each is converted from that."""
        tensor = self.source(tensor)
        type_ = type_ if tensor.is_real else tensor.type
        versions = self.versions.setdefault(tensor, {})
        if type_ not in versions:
            made = self.new.add(self.sketch.activation(tensor, type_))
            if versions and not tensor.constant:
                first = next(iter(versions.values()))
                kind = plain_route(first.type)[0] if type_ == _FLOAT else converting(made)
                self.emit(kind, [first], made)
            versions[type_] = made
        return versions[type_]

    def emit(self, kind: OpDef, inputs: list[Tensor | None], output: Tensor) -> None:
        self.new.insert([Operator(OpCode(kind.name), inputs, [output])])

    def operand(self, op: Operator, tensor: Tensor, role: Role, type_: TensorType) -> Tensor:
        tensor = self.source(tensor)
        decoding = self.sketch.decoded.get(tensor)
        stored = decoding.stored if decoding else tensor
        if not (stored.constant and stored.is_real) or stored.is_variable:
            return self.version(tensor, type_)
        if stored not in self.weights:
            if type_ in operands.BIAS_TYPES:
                by_role = {Role.WEIGHT: self.mode.weights, Role.BIAS: operands.BIAS_TYPES[type_]}
                narrow = self.sketch.activation(stored, by_role.get(role, type_))
                self.weights[stored] = self.new.add(narrow)
            else:
                kept = decoding.route if decoding and not self.mode.static else ()
                self.weights[stored] = self.float_constant(
                    stored, self.route(op, stored, role) or kept
                )
        return self.weights[stored]

    def scale_channels(self, op: Operator) -> None:
        """Give weights a scale per channel, if the mode and the target allow that."""
        axis, runtime = operands.weight_axis(op), self.sketch.finder.support.runtime
        if axis is None or self.mode.per_axis is False:
            return
        for position, weights in operands.with_role(op, Role.WEIGHT):
            if weights.constant and weights.quantized and axis < len(weights.shape):
                per_axis = {position: quantized(weights.type, Spread.AXIS)}
                if runtime.runs(Form.of(op).with_inputs(per_axis)):
                    weights.quantization = Quantization.of(np.ones(weights.shape[axis]))

    def route(self, op: Operator, stored: Tensor, role: Role) -> Route:
        """The operators that would decode a constant of a float operator, if the mode has any."""
        mode, definition = self.mode, op_def(op)
        if mode.scheme is not Scheme.DECODED or op in self.sketch.staying or op.is_custom:
            return ()
        together = operands.inputs(op, Role.WEIGHT) if definition.recurrent else []
        if max(tensor.size for tensor in [stored, *together]) < MIN_ELEMENTS:
            return ()
        plain, runtime = plain_route(mode.weights), self.sketch.finder.support.runtime
        if not row(mode.weights).is_integer:
            return plain if runtime.runs(Form(plain[0], (quantized(mode.weights),), (F32,))) else ()
        if not (role is Role.WEIGHT or (role is Role.DATA and definition.reads_table)):
            return ()
        per_axis = role is Role.WEIGHT or operands.constant_axis(op, role) is not None
        decoder = Form(plain[0], (quantized(mode.weights, Spread.AXIS),), (F32,))
        return SCALED_ROUTE if per_axis and not runtime.runs(decoder) else plain

    def float_constant(self, stored: Tensor, route: Route) -> Tensor:
        tensor = self.new.add(self.sketch.activation(stored, _FLOAT))
        for step, kind in enumerate(route):
            factors = [self.new.add(self.sketch.activation(stored, _FLOAT))] if step else []
            source, tensor = tensor, self.new.add(tensor.like("", _FLOAT))
            self.emit(kind, [source, *factors], tensor)
        return tensor
