"""Rotating a language model's residual stream, so that no channel of it is far above the others.

The rotation and the normalizations' gains are folded into the weights, which is exact. The idea
is from QuaRot (Ashkboos et al., 2024); we leave out its rotations at run time, which cost time.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from tflite_types.dtypes.table import TensorType
from tflite_types.dtypes.values import Values
from tflite_types.format._generated.tflite import FullyConnectedOptions
from tflite_types.format.table import Array
from tflite_types.graph.constant import Computed, Constant
from tflite_types.graph.model import Signature
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.language.layout import Part, find, layout_of
from tflite_types.ops.families.dense import FULLY_CONNECTED
from tflite_types.ops.patterns.residual import Gain, Stream
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.editing import new_operator
from tflite_types.rewriting.quantization.plan import Plan
from tflite_types.rewriting.quantization.statistics import Observer
from tflite_types.rewriting.weight_request import INTEGER_WEIGHTS
from tflite_types.rewriting.weights.naming import Buffer, Reading, tables

_FLOAT32 = TensorType.FLOAT32
_LARGEST_HADAMARD = 64


def propose(context: Context, plan: Plan, observer: Observer) -> Plan | None:
    model, request, layout = context.model, plan.weights, layout_of(context.model)
    if plan.activations or not (layout and observer.calibration.samples.are_passages):
        return None
    if not (request.others and request.type in INTEGER_WEIGHTS):
        return None
    vocabulary = layout.logits.shape[-1]
    lookups = [
        each
        for each in tables(model)
        if each.looks_up and each.operand.constant and each.stored.type == _FLOAT32
        if len(each.stored.shape) == 2 and each.stored.shape[0] == vocabulary
    ]
    # All signatures share the weights, so all have to be rotated.
    streams = list(filter(None, (_stream(each, lookups) for each in model.signatures)))
    if len(streams) < len(model.signatures) or len({each.width for each in streams}) != 1:
        return None
    rotator = _Rotator(context, streams[0].width, {each.stored.data for each in lookups})
    for stream in streams:
        rotator.rotate(stream)
    message = "the residual stream was rotated within the weights, to even out its channels"
    context.journal.change("rotate", message, None)
    types = {
        new: request.types[old] for new, old in rotator.origins.items() if old in request.types
    }
    return plan.with_weights(
        types={**request.types, **types, **dict.fromkeys(rotator.added, TensorType.INT8)}
    )


def _stream(signature: Signature, lookups: list[Reading]) -> Stream | None:
    graph = signature.subgraph
    starts = [each.op.outputs[0] for each in lookups if each.op in graph.operators]
    starts += filter(None, [find(signature.inputs, Part.EMBEDDINGS)])
    stream = Stream(graph, starts[0]) if len(starts) == 1 else None
    return stream if stream and stream.is_closed and stream.gains else None


class Rotation:
    """Random signs, then the Kronecker product of a cosine transform and a Hadamard matrix.

    Applying the two factors in turn takes a small part of the work of their product.
    """

    def __init__(self, width: int) -> None:
        inner = math.gcd(width, _LARGEST_HADAMARD)
        hadamard = np.ones((1, 1))
        while len(hadamard) < inner:
            hadamard = np.kron(hadamard, [[1, 1], [1, -1]]) / math.sqrt(2)
        halves = np.arange(outer := width // inner) + 0.5
        cosines = np.cos(np.outer(halves, halves) * math.pi / outer) * math.sqrt(2 / outer)
        self._outer, self._inner = cosines.astype(np.float32), hadamard.astype(np.float32)
        self._signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), width)

    def __call__(self, rows: Array) -> Array:
        mixed = (rows * self._signs).reshape(-1, len(self._inner)) @ self._inner
        squares = mixed.reshape(-1, len(self._outer), len(self._inner))
        return np.asarray((self._outer @ squares).reshape(rows.shape))


class _Rotator:
    """The new weights are computed when read, and stay shared among the signatures."""

    def __init__(self, context: Context, width: int, tables: set[Buffer]) -> None:
        self.context, self.width, self.tables = context, width, tables
        self.turn = Rotation(width)
        self._made: dict[object, Constant] = {}
        self.origins: dict[Buffer, Buffer] = {}
        """For each new buffer, the one that it replaces."""
        self.added: list[Buffer] = []
        """The weights of the layers that had to be added."""

    def rotate(self, stream: Stream) -> None:
        graph, start = stream.graph, stream.start
        for op in stream.writers:
            self._replace(graph, op, op.operands()[1], "columns", self._columns)
            if bias := op.input(2):
                self._replace(graph, op, bias, b"", self._rows)
        for gain in stream.gains:
            self._fold(graph, gain)
        if lookup := graph.producer(start):
            table = next(t for t in lookup.operands() if t.data in self.tables)
            self._replace(graph, lookup, table, b"", self._rows)
        else:
            self._add_layer(graph, start, list(graph.consumers(start)), None)
        self.context.prune(graph)

    def _fold(self, graph: Subgraph, gain: Gain) -> None:
        """A head that is also the table stays one copy, so its gain gets a layer of its own."""
        factors = gain.factors.numpy().ravel()
        tied = [op for op in gain.readers if op.operands()[1].data in self.tables]
        for op in gain.readers:
            own = None if op in tied else factors
            key = b"" if own is None else own.tobytes()
            self._replace(graph, op, op.operands()[1], key, partial(self._rows, factors=own))
        if tied:
            self._add_layer(graph, gain.op.outputs[0], tied, factors)
        ones = self._once("ones", lambda: Values.of(np.ones(self.width, np.float32)))
        self._set(graph, gain.op, gain.factors, ones)

    def _rows(self, tensor: Tensor, factors: Array | None = None) -> Values:
        old, width = tensor.values(), self.width

        def read(start: int, stop: int) -> Array:
            first, last = start // width * width, -(-stop // width) * width
            rows = old.read(first, last).reshape(-1, width)
            turned = self.turn(rows if factors is None else rows * factors)
            return turned.ravel()[start - first : stop - first]

        return Values(old.size, read)

    def _columns(self, tensor: Tensor) -> Values:
        old, width = tensor.values(), self.width
        return Values.made_by(lambda: self.turn(old.all().reshape(width, -1).T).T, old.size)

    def _once(self, key: object, make: Callable[[], Values]) -> Constant:
        if key not in self._made:
            self._made[key] = Computed(make(), _FLOAT32)
        return self._made[key]

    def _replace(
        self, graph: Subgraph, op: Operator, old: Tensor, how: object, make: Callable[..., Values]
    ) -> None:
        data = self._once((old.data, how), lambda: make(old))
        self.origins[data] = old.data
        self._set(graph, op, old, data)

    def _set(self, graph: Subgraph, op: Operator, old: Tensor, data: Constant) -> None:
        new = old.copy()
        new.data = data
        graph.set_input(op, list(op.inputs).index(old), graph.add(new))

    def _add_layer(
        self, graph: Subgraph, source: Tensor, readers: list[Operator], factors: Array | None
    ) -> None:
        """It rotates rows; or with `factors`, applies those to rows that are rotated."""
        matrix = self.turn(np.eye(self.width, dtype=np.float32))
        matrix = matrix.T if factors is None else matrix.T * factors @ matrix
        data = self._once(matrix.tobytes(), lambda: Values.of(np.ascontiguousarray(matrix)))
        weights = graph.add(Tensor(f"{source.name}_rotation", _FLOAT32, matrix.shape, data=data))
        result = graph.add(source.like(f"{source.name}_rotated", _FLOAT32))
        options = FullyConnectedOptions(keep_num_dims=True)
        first = next(op for op in graph.operators if op in readers)
        graph.insert([new_operator(FULLY_CONNECTED, [source, weights], result, options)], first)
        for op in readers:
            graph.update(op, inputs=[result if t is source else t for t in op.inputs])
        self.added.append(data)
