"""What a GPU or an NPU would make of an operator whose weight had another storage."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tflite_types.dtypes.quantization import Quantization
from tflite_types.dtypes.table import TensorType, row
from tflite_types.dtypes.values import Values
from tflite_types.errors import Refusal
from tflite_types.graph.constant import Computed
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.patterns.decoding import may_decode
from tflite_types.ops.shapes.inference import Inference
from tflite_types.rewriting.editing import refresh
from tflite_types.rewriting.weights.building import StoredWeight, build
from tflite_types.rewriting.weights.storage import Storage
from tflite_types.targets.base.accelerator import Accelerator
from tflite_types.targets.base.site import Site
from tflite_types.targets.target import Target

_REPAIRED_LATER = "operand-shape"
"""The pipeline reshapes around an operator whose new kernel does not take its shapes."""


class Loss(enum.IntEnum):
    """How much work a storage would take away from the accelerator."""

    NONE = 0
    NO_ARITHMETIC = 1
    """The host has to decode the weight, or to look rows up in it."""
    TOO_MUCH = 2
    """The operator would leave the accelerator, or go wrong there."""


class _Result(NamedTuple):
    loss: Loss
    reason: str = ""


class AcceleratorTrial:
    def __init__(self, model: Model, graph: Subgraph, target: Target, accelerator: Accelerator):
        self.graph, self.target, self.accelerator = graph, target, accelerator
        self.inference = Inference(model)

    def best(
        self, op: Operator, position: int, stored: Tensor, candidates: Iterable[Storage]
    ) -> Storage | Refusal:
        """The first of the candidates that leave the most work on the accelerator."""
        found: dict[Storage, _Result] = {}
        for storage in candidates:
            found[storage] = self._try(op, position, stored, storage)
            if found[storage].loss is Loss.NONE:
                break
        best = min(found, key=lambda storage: found[storage].loss)
        if found[best].loss is not Loss.TOO_MUCH:
            return best
        title, reason = self.accelerator.title, found[best].reason
        return Refusal("no-kernel", f"{op.name} would no longer run on {title}: {reason}")

    def _try(self, op: Operator, position: int, stored: Tensor, storage: Storage) -> _Result:
        now, before = self._isolated(op)
        trial, after = self._isolated(op)
        known = set(after.graph.operators)
        weight = build(after.graph, stored, storage, _blank(stored, storage), trial)
        after.graph.set_input(trial, position, weight)
        refresh(after.graph, trial)
        if new := self._errors(after) - self._errors(before):
            return _Result(Loss.TOO_MUCH, min(new))
        if not self.accelerator.takes(now, before):
            return _Result(Loss.NONE)
        if reason := self.accelerator.declines(trial, after):
            is_table = (operands.looked_up(op) or (None,))[0] == position
            return _Result(Loss.NO_ARITHMETIC if is_table else Loss.TOO_MUCH, reason)
        decoders = set(after.graph.operators) - known
        taken = all(self.accelerator.takes(decoder, after) for decoder in decoders)
        return _Result(Loss.NONE if taken else Loss.NO_ARITHMETIC)

    def _isolated(self, op: Operator) -> tuple[Operator, Site]:
        """Copy an operator and the decoders of its constants into a subgraph of their own."""
        writers = dict.fromkeys(self.graph.producer(tensor) for tensor in op.inputs if tensor)
        decoders = [w for w in writers if w and may_decode(w) and w.operands()[0].constant]
        copy = op.copy(list(op.inputs), list(op.outputs))
        return copy, Site(self.target, self.inference, Subgraph([], [], [], [*decoders, copy]))

    def _errors(self, site: Site) -> set[str]:
        faults = (f for op in site.graph.operators for f in self.target.judge(op, site).faults)
        return {f.message for f in faults if f.outcome.broken and f.code != _REPAIRED_LATER}


def _blank(like: Tensor, storage: Storage) -> StoredWeight:
    """A placeholder weight of zeros, with as many scales as the storage has."""

    def zeros(size: int, type_: TensorType) -> Computed:
        dtype = row(type_).dtype
        return Computed(Values(size, lambda start, stop: np.zeros(stop - start, dtype)), type_)

    data = zeros(like.size, storage.type)
    if storage.block_size:
        return StoredWeight(data, None, zeros(like.size // storage.block_size, TensorType.FLOAT16))
    if not row(storage.type).is_integer:
        return StoredWeight(data)
    count = 1 if storage.axis is None else like.shape[storage.axis]
    return StoredWeight(data, Quantization.of(np.ones(count), 0, storage.axis or 0))
