"""The ranges and weight scales that a quantization-aware model was trained with."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from tflite_types.dtypes.quantization import real_range
from tflite_types.format.table import Array
from tflite_types.graph.constant import Constant
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.numerics import clamping
from tflite_types.ops.patterns.decoding import FakeQuantization, decodings, fake_quantization
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.editing import bypass
from tflite_types.rewriting.quantization.statistics import Observed
from tflite_types.rewriting.selection import Selection


class TrainedRanges:
    """Takes the operators that simulate rounding out of a model, and remembers what they said."""

    def __init__(self, context: Context, selection: Selection) -> None:
        self.ranges: dict[Tensor, Observed] = {}
        self._scales: dict[Operator, Array] = {}
        for graph in context.model.subgraphs:
            found = [f for op in graph.operators if (f := fake_quantization(graph, op))]
            for fake in found:
                if all(map(selection.admits, graph.consumers(fake.result))):
                    self._take(graph, fake)
            if found:
                self._take_stored_scales(graph)
                context.prune(graph)
        for tensor in self.ranges:
            context.journal.change("learned", "ranges kept from training", tensor.name)

    def _take(self, graph: Subgraph, fake: FakeQuantization) -> None:
        source = fake.steps[0].operands()[0]
        if source.constant:
            self._scales |= dict.fromkeys(graph.consumers(fake.result), fake.quantization.scale)
        elif graph.only_consumer(source) and not fake.quantization.per_axis:
            if graph.producer(source) is None and fake.result in graph.outputs:
                return
            for step in fake.steps[1:]:
                graph.remove(step)
            graph.update(fake.steps[0], outputs=[fake.result])
            bypass(graph, fake.steps[0])
            kept = fake.result if graph.producer(fake.result) else source
            self.ranges[kept] = Observed(*real_range(fake.type, fake.quantization), learned=True)

    def _take_stored_scales(self, graph: Subgraph) -> None:
        """Remember the scales of weights that are stored as integers already."""
        for tensor, weight in decodings(graph).items():
            if weight.stored.quantized and weight.quantization:
                self._scales |= dict.fromkeys(graph.consumers(tensor), weight.quantization.scale)

    @property
    def scales(self) -> dict[Constant | None, Array]:
        """The trained scales, by the buffer that each layer's weights have now."""
        pairs = ((operands.first(op, Role.WEIGHT), scale) for op, scale in self._scales.items())
        return {weight.data: scale for weight, scale in pairs if weight}

    def spread(self, operators: Iterable[Operator]) -> None:
        """Give the ranges to the tensors that hold the same values."""
        copying = [op for op in operators if _copies(op) or op_def(op) in clamping.FUSABLE]
        for op in reversed(copying):
            self._pass(op.outputs, operands.inputs(op, Role.DATA))
        for op in copying:
            self._pass(operands.inputs(op, Role.DATA), op.outputs)

    def _pass(self, sources: list[Tensor], others: list[Tensor]) -> None:
        known = [self.ranges[tensor] for tensor in sources if tensor in self.ranges]
        if known and len(known) == len(sources):
            low, high = min(seen.low for seen in known), max(seen.high for seen in known)
            for tensor in (t for t in others if t.is_real and not t.constant):
                self.ranges.setdefault(tensor, Observed(low, high, learned=True))

    def lacking(self, operators: Iterable[Operator]) -> Iterator[Tensor]:
        """The activations of these operators whose ranges only samples could tell."""
        for op in operators:
            if op_def(op).fixed_outputs:
                self.ranges.setdefault(op.outputs[0], Observed(*op_def(op).bounds))
            tensors = operands.data_operands(op) + operands.inputs(op, Role.STATE)
            yield from (t for t in tensors if t.is_real and not (t.constant or t in self.ranges))


def _copies(op: Operator) -> bool:
    return op_def(op).moves or bool(op_def(op).same_scale)
