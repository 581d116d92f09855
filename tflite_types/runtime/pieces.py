"""Running part of a model as a model of its own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from tflite_types.format.table import Array
from tflite_types.graph.model import Model, reachable
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.graph.twins import Twins
from tflite_types.ops.definition import op_def
from tflite_types.ops.patterns.calls import holds_handles
from tflite_types.runtime.session import Session
from tflite_types.runtime.spool import Series, Spool
from tflite_types.targets.target import Engine

Feed = Series[Sequence[Array]]
"""The values of a subgraph's inputs, for one run after another."""


def piece(
    operators: Sequence[Operator],
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    twins: Twins | None = None,
) -> Model:
    """A model of copies of some operators. It holds no file open, so it needs no closing."""
    graph = Subgraph([], list(inputs), list(outputs), operators)
    used = [*inputs, *(t for op in operators for t in (*op.operands(), *op.intermediates))]
    parts = [part for tensor in used if tensor.blocks for part in tensor.blocks.parts]
    graph.tensors = list(dict.fromkeys([*used, *parts, *outputs]))
    graphs = (twins or Twins()).copy_subgraphs([graph, *(reachable([graph]) - {graph})])
    model = Model([])
    model.set_subgraphs(graphs)
    model.forget_numbering()
    return model


StandIns = Mapping[Operator, Sequence[Operator]]


class Stepper:
    """Runs a subgraph a stretch at a time, each over all samples. What is live stays on disk.

    To ask for one layer's input after another thus costs one run of the whole.
    """

    def __init__(
        self, session: Session, graph: Subgraph, feed: Feed, engine: Engine | None = None
    ) -> None:
        self._engine = engine
        self._session, self._graph, self._feed = session, graph, feed
        self._stored: dict[Tensor, Spool[Array]] = {}
        self._done: set[Operator] = set()
        self._replays = holds_handles(graph)
        self._varying = set(graph.inputs)
        for op in graph.operators:
            if not (op_def(op).pure and self._varying.isdisjoint(op.inputs)):
                self._varying.update(op.outputs)

    def values(self, tensor: Tensor, stand_ins: StandIns) -> Iterator[Array]:
        """What a tensor holds for each sample, with some operators run in the place of others."""
        if tensor in self._graph.inputs:
            return (values[self._graph.inputs.index(tensor)] for values in self._feed)
        if tensor not in self._stored:
            self._advance(tensor, stand_ins)
        return iter(self._stored[tensor])

    def _advance(self, wanted: Tensor, stand_ins: StandIns) -> None:
        operators = self._graph.operators if self._replays else self._leading_to(wanted)
        self._done.update(operators)
        made = dict.fromkeys(tensor for op in operators for tensor in op.outputs)
        read = dict.fromkeys(tensor for op in operators for tensor in op.inputs)
        inputs = [t for t in read if t and t in self._varying and t not in made]
        outputs = list(dict.fromkeys([wanted, *filter(self._is_live, made)]))
        model = piece([new for op in operators for new in stand_ins.get(op, [op])], inputs, outputs)
        self._session.load(model, "calibration", self._engine)
        spools = {tensor: Spool[Array]() for tensor in outputs}
        columns = [self.values(tensor, stand_ins) for tensor in inputs]
        runs = zip(*columns, strict=True) if columns else [()] * len(self._feed)
        for arrays in self._session.run_each((0, values) for values in runs):
            for spool, array in zip(spools.values(), arrays, strict=True):
                spool.append(array)
        self._stored = {t: spool for t, spool in self._stored.items() if self._is_live(t)} | spools

    def _is_live(self, tensor: Tensor) -> bool:
        return tensor in self._varying and not self._done.issuperset(self._graph.consumers(tensor))

    def _leading_to(self, wanted: Tensor) -> list[Operator]:
        needed, found = {wanted}, []
        for op in reversed(self._graph.operators):
            if not needed.isdisjoint(op.outputs):
                found.append(op)
                needed.update(t for t in op.inputs if t and t not in self._stored)
        return found[::-1]
