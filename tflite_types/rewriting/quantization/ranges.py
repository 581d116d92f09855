"""From observed values to the real range that each tensor should be able to hold."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import UNBOUNDED, Range, op_def
from tflite_types.ops.patterns.parts import Parts, bounds
from tflite_types.rewriting.quantization.statistics import Observed
from tflite_types.runtime.digests import BINS, MASK

_INT16_HEADROOM = 2.0
"""One bit of sixteen costs less than an unseen sample that saturates."""

_LOGIT_ROOM = 2.5
"""A logit that saturates changes the answer. The fewer were seen, the more room they get."""

_ONE_SIDED = 0.1
_DECISIVE_LOGIT = 6.0
"""Its sigmoid is within a step of 1."""


class Ranges:
    """The ranges of a model's float tensors."""

    def __init__(
        self, model: Model, observed: Mapping[Tensor, Observed], known: Mapping[Tensor, Range]
    ) -> None:
        self._seen = dict(observed)
        self._outputs: set[Tensor] = set()
        """The tensors that are never clipped."""
        self._logits: set[Tensor] = set()
        """The inputs of a softmax, whose rare highest values are the ones that count."""
        self._useful: dict[Tensor, Range] = {}
        """The range beyond which a tensor's values make no difference to its readers."""
        self._floors: dict[Tensor, float] = {}
        """How low a tensor that holds an attention mask has to reach."""
        self._cache: dict[tuple[Tensor, TensorType], Range] = {}
        self._whole: dict[Tensor, Range] = dict(known)
        """What a tensor has to hold, whether or not a sample got there."""
        for graph in model.entry_subgraphs():
            self._outputs.update(graph.outputs)
            for output in graph.outputs:
                self._keep_bounds(graph, Parts(graph, output))
        # What is fed back would be clipped again and again.
        self._outputs.update(
            t for op in model.operators() if op_def(op).recurrent for t in op.outputs
        )
        for graph in model.subgraphs:
            self._trace_back(graph)

    def _trace_back(self, graph: Subgraph) -> None:
        self._useful |= dict.fromkeys(graph.outputs, UNBOUNDED)
        for op in reversed(graph.operators):
            low, high = self._useful_to(op)
            if op_def(op).mask_depth or (op_def(op).moves and op.writes(self._logits)):
                self._logits.update(filter(None, op.inputs))
            may_mask = op_def(op).mask_depth or op.writes(self._floors)
            for tensor in filter(None, op.inputs):
                old = self._useful.get(tensor, (low, high))
                self._useful[tensor] = min(old[0], low), max(old[1], high)
                if may_mask and tensor.type == TensorType.FLOAT32 and self._observed(tensor).masked:
                    self._place_mask(op, tensor)

    def _useful_to(self, op: Operator) -> Range:
        """The inputs beyond which nothing that follows from an operator changes."""
        if op_def(op).moves and len(op.outputs) == 1:
            return self._useful.get(op.outputs[0], UNBOUNDED)
        return op_def(op).flat_outside

    def _keep_bounds(self, graph: Subgraph, parts: Parts) -> None:
        """A score has to be able to reach both ends, even if the samples stay near one."""
        self._outputs.update(parts.tensors)
        for source in parts.sources:
            if (span := bounds(graph, source)) is None:
                continue
            for tensor in parts.carrying(source):
                old = self._whole.get(tensor, span)
                self._whole[tensor] = min(old[0], span[0]), max(old[1], span[1])
            op = graph.producer(source)
            if op and op_def(op).elementwise:
                self._mirror(Parts(graph, op.operands()[0]))

    def _mirror(self, logits: Parts) -> None:
        """If the samples keep to one side of a sigmoid, give it as much room on the other."""
        seen = self._observed(logits.whole)
        near, far = sorted((-seen.low, seen.high))
        if near < _ONE_SIDED * far:
            reach = min(far, _DECISIVE_LOGIT)
            self._whole.update(dict.fromkeys(logits.tensors, (-reach, reach)))

    def _place_mask(self, reader: Operator, tensor: Tensor) -> None:
        """A mask has to pull every other value so low that the softmax after it ignores them."""
        definition = op_def(reader)
        if definition.mask_depth:
            self._floors[tensor] = self._observed(tensor).low - definition.mask_depth(reader)
        else:
            result = reader.outputs[0]
            added = self._observed(result).high if definition.adds else 0
            self._floors[tensor] = self._floors[result] - added

    def _observed(self, tensor: Tensor) -> Observed:
        if tensor not in self._seen:
            self._seen[tensor] = seen = Observed()
            if tensor.constant:
                values = tensor.real_values()
                seen.masked = any(values.scan(lambda chunk, _: bool((chunk <= MASK).any())))
                seen.low, seen.high = values.map(lambda x: np.where(x > MASK, x, 0)).extremes()
        return self._seen[tensor]

    def peak(self, tensor: Tensor) -> float:
        return self._observed(tensor).peak

    def of(self, tensor: Tensor, type_: TensorType) -> Range:
        if (tensor, type_) not in self._cache:
            seen = self._observed(tensor)
            floor, ceiling = self._useful.get(tensor, UNBOUNDED)
            low, high = seen.low, seen.high
            if seen.learned:
                return low, high
            if type_ == TensorType.INT16 and not tensor.constant:
                low, high = low * _INT16_HEADROOM, high * _INT16_HEADROOM
            elif seen.histogram is not None and tensor not in self._outputs:
                low, high = _least_error(seen, (floor, ceiling), tensor in self._logits)
            if tensor in self._logits and type_ == TensorType.INT8 and seen.rows:
                room = 1 + min(_LOGIT_ROOM / math.sqrt(seen.rows), 0.5)
                low, high = low * room, high * room
            least, most = self._whole.get(tensor, (0.0, 0.0))
            low = min(max(low, floor), self._floors.get(tensor, 0.0), least)
            self._cache[tensor, type_] = low, max(min(high, ceiling), most)
        return self._cache[tensor, type_]


@lru_cache(maxsize=1024)  # Every trial of a plan asks again.
def _least_error(seen: Observed, useful: Range, keeps_top: bool) -> Range:
    """The 8-bit range that best trades rounding error against clipping error."""
    assert seen.histogram is not None
    centres = (seen.low + (np.arange(BINS) + 0.5) * (seen.high - seen.low) / BINS).clip(*useful)
    counts = np.where(centres == 0, 0, seen.histogram)
    full = max(seen.low, useful[0]), min(seen.high, useful[1])
    shares = np.linspace(1, 0.25, 49)[:, None]
    best = list(full)
    for side in (0,) if keeps_top else (1, 0, 1):
        low, high = (
            full[i] * shares if i == side else np.full_like(shares, best[i]) for i in (0, 1)
        )
        clipped = centres - centres.clip(low, high)
        errors = (np.where(clipped == 0, ((high - low) / 255) ** 2 / 12, clipped**2) * counts).sum(
            1
        )
        best[side] = float(full[side] * shares[errors.argmin(), 0])
    return best[0], best[1]
