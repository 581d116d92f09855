"""Running part of a model as a model of its own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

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
        self,
        session: Session,
        graph: Subgraph,
        feed: Feed,
        engine: Engine | None = None,
        caches: Mapping[Tensor, str] | None = None,
    ) -> None:
        """`caches` are those of a language model, which one sample hands to the next."""
        self._engine, self._caches = engine, caches or {}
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
        spools = {tensor: Spool[Array]() for tensor in [wanted, *filter(self._is_live, made)]}
        outputs, twins = list(dict.fromkeys([*spools, *self._updates(inputs)])), Twins()
        steps = [new for op in operators for new in stand_ins.get(op, [op])]
        model = piece(steps, inputs, outputs, twins)
        caches = {twins.tensors[t]: self._caches[t] for t in inputs + outputs if t in self._caches}
        self._session.load(
            model, "calibration", self._engine, caches=caches if self._caches else None
        )
        asked = [[twins.tensors[tensor] for tensor in spools]]
        for arrays in self._session.run_each(((0, x) for x in self._runs(inputs)), asked):
            for spool, array in zip(spools.values(), arrays, strict=True):
                spool.append(array)
        self._stored = {t: spool for t, spool in self._stored.items() if self._is_live(t)} | spools

    def _runs(self, inputs: Sequence[Tensor]) -> Iterator[list[Array]]:
        """Each sample is read once at most, however many of its values are needed."""
        places = {tensor: i for i, tensor in enumerate(self._graph.inputs)}
        for number in range(len(self._feed)):
            fed = () if places.keys().isdisjoint(inputs) else self._feed.read(number)
            yield [fed[places[t]] if t in places else self._stored[t].read(number) for t in inputs]

    def _updates(self, tensors: Iterable[Tensor]) -> list[Tensor]:
        """The outputs that are the next values of the caches among some tensors."""
        names = {self._caches.get(tensor) for tensor in tensors if tensor in self._graph.inputs}
        return [t for t in self._graph.outputs if t in self._caches and self._caches[t] in names]

    def _is_live(self, tensor: Tensor) -> bool:
        return tensor in self._varying and not self._done.issuperset(self._graph.consumers(tensor))

    def _leading_to(self, *wanted: Tensor) -> list[Operator]:
        """A stretch that reads a cache also has to update it."""
        needed, found = set(wanted), []
        for op in reversed(self._graph.operators):
            if not needed.isdisjoint(op.outputs):
                found.append(op)
                needed.update(t for t in op.inputs if t and t not in self._stored)
        updates = [tensor for tensor in self._updates(needed) if tensor not in needed]
        return self._leading_to(*wanted, *updates) if updates else found[::-1]
