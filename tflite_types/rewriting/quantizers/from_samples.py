"""Choosing the integers of each layer from what the samples make it see."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np

from tflite_types import parallel, progress
from tflite_types.dtypes.quantization import Quantization
from tflite_types.dtypes.table import TensorType, row
from tflite_types.dtypes.values import Values
from tflite_types.errors import Refusal
from tflite_types.format.table import Array
from tflite_types.graph.constant import Computed, Constant
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.families.conversion import DEQUANTIZE, QUANTIZE
from tflite_types.ops.families.dense import FULLY_CONNECTED
from tflite_types.ops.numerics.matrices import Product, as_product
from tflite_types.ops.patterns.decoding import Decoding, decodings
from tflite_types.rewriting.editing import new_operator
from tflite_types.rewriting.effort import Effort
from tflite_types.rewriting.quantizers import feedback
from tflite_types.rewriting.quantizers.base import QuantizedWeight, WeightFormat, shifted
from tflite_types.rewriting.quantizers.nearest import NEAREST, is_exact
from tflite_types.runtime.pieces import Feed, Stepper
from tflite_types.runtime.session import Session
from tflite_types.runtime.spool import Shelf
from tflite_types.targets.target import Engine

MOST_DEPTH = 4096
"""A deeper layer is fitted in parts of at most this, which bounds the memory at about 1 GB."""

_SCARCE = 16
"""With so many columns for each row of inputs, a deep layer gains nothing for its time."""

_MOST_SCALES = 32
"""No more are tried for one channel."""

_MOST_WEIGHTS = 1 << 22
"""So many weights are fitted at a time."""

_LEAST_ROWS = 4096
"""A fit looks at no fewer of a convolution's windows than this, if the samples have them."""


class _Run:
    """One subgraph on its samples, as it came and with the weights that are chosen so far."""

    def __init__(
        self, graph: Subgraph, count: int, stepper: Callable[[], Stepper], chained: bool
    ) -> None:
        self.graph, self.count = graph, count
        self.decoded = decodings(graph)
        self.true = stepper()
        self.rounded = stepper() if chained else self.true
        self._latest: tuple[object, feedback.Solver | None] = None, None
        self.stand_ins: dict[Operator, list[Operator]] = {}
        self.roundings: dict[Operator, list[Operator]] = {}
        """For a layer that is to compute in integers, operators that round its input."""
        self.readers: dict[Constant | None, list[tuple[Operator, int]]] = {}
        for op in (op for op in graph.operators if not op.writes(self.decoded)):
            for position, tensor in enumerate(op.inputs):
                if weight := self.constant(tensor):
                    self.readers.setdefault(weight.stored.data, []).append((op, position))

    def constant(self, tensor: Tensor | None) -> Decoding | None:
        if tensor is None:
            return None
        return Decoding(tensor) if tensor.constant else self.decoded.get(tensor)

    def round_input(self, op: Operator, type_: TensorType, quantization: Quantization) -> None:
        data = operands.inputs(op, Role.DATA)[0]
        if data.type == TensorType.FLOAT32 and self.rounded is not self.true:
            stored, real = data.like("", type_, quantization), data.like("", data.type)
            self.roundings[op] = [
                new_operator(QUANTIZE, [data], stored),
                new_operator(DEQUANTIZE, [stored], real),
            ]

    def solver(
        self, product: Product, columns: slice, effort: Effort, noisy: bool
    ) -> feedback.Solver | None:
        """Dense layers that read one input, as a query, a key and a value do, share theirs."""
        op, data = product.op, operands.inputs(product.op, Role.DATA)[0]
        plain = op_def(op) is FULLY_CONNECTED and op not in self.roundings
        key = data if plain else object(), product.depth, columns, noisy, self.bias(op) is None
        if key != self._latest[0]:
            self._latest = None, None  # So that two are never in memory.
            moments = self._moments(product, columns, effort)
            self._latest = key, moments and feedback.Solver(moments, noisy=noisy)
        return self._latest[1]

    def _moments(self, product: Product, columns: slice, effort: Effort) -> feedback.Moments | None:
        op, statistics = product.op, feedback.Statistics()
        data = operands.inputs(op, Role.DATA)[0]
        most = math.ceil(max(effort.rows_per_column * product.depth, _LEAST_ROWS) / self.count)
        sides = self.true.values(data, {}), self.rounded.values(data, self.stand_ins)
        for seed, (true, rounded) in enumerate(zip(*sides, strict=True)):
            if true.shape == rounded.shape and true.size:
                rows, true_rows = (
                    product.rows(x, most, seed)[..., columns] for x in (rounded, true)
                )
                for step in self.roundings.get(op, [])[:1]:
                    rows = _as_stored_in(step.outputs[0], rows)
                statistics.add(rows, true_rows)
        return statistics.moments(centred=self.bias(op) is not None)

    def bias(self, op: Operator) -> Decoding | None:
        """The layer's bias, if that can take up the mean error."""
        return self.constant(operands.first(op, Role.BIAS)) if operands.gives_float32(op) else None

    def adopt(self, stored: Tensor, real: Values, shift: Array | None) -> None:
        """From here on, the rounded model computes with these weights."""
        for op, position in self.readers.get(stored.data, ()):
            old = op.inputs[position]
            if self.rounded is self.true or not (old and operands.gives_float32(op)):
                continue
            steps = self.roundings.get(op, [])
            inputs = [
                steps[-1].outputs[0] if steps and t is steps[0].inputs[0] else t for t in op.inputs
            ]
            data = Computed(real, TensorType.FLOAT32)
            inputs[position] = Tensor(old.name, TensorType.FLOAT32, old.shape, data=data)
            if shift is not None and (bias := self.bias(op)):
                inputs[operands.bias_position(op)] = shifted(bias, shift)
            self.stand_ins[op] = [*steps, op.copy(inputs, op.outputs)]


class FromSamples:
    """Fits each weight when it is first asked for, and remembers the result by its buffer.

    `feeds` belong to a copy of the model that no one edits. With `chained`, a layer also makes up
    for the errors of the layers that were asked for before it.
    """

    def __init__(
        self,
        session: Session,
        engine: Engine,
        feeds: Mapping[Subgraph, Feed],
        effort: Effort,
        caches: Mapping[Tensor, str] | None = None,
        *,
        chained: bool = True,
    ) -> None:
        self.unchained = partial(FromSamples, session, engine, feeds, effort, caches, chained=False)
        """Makes a quantizer for the same samples that fits each layer on its own."""
        self._runs = [
            _Run(graph, len(feed), partial(Stepper, session, graph, feed, engine, caches), chained)
            for graph, feed in feeds.items()
        ]
        self._shelf, self._effort = Shelf(), effort
        self._chosen: dict[object, QuantizedWeight] = {}
        self._layers = sum(
            self._layer(run, data) is not None for run in self._runs for data in run.readers
        )
        self._begun: set[Constant | None] = set()
        self.fitted: set[Constant | None] = set()
        """The buffers for which there were statistics."""

    def quantize(
        self, op: Operator, weight: Decoding, layout: WeightFormat
    ) -> QuantizedWeight | Refusal:
        stored = weight.stored
        key = (
            stored.data,
            stored.shape,
            stored.quantization,
            layout._replace(least_scale=0, data=None),
        )
        if (known := self._chosen.get(key)) and _has_least_scales(known, layout):
            return known
        plain = NEAREST.quantize(op, weight, layout)
        if isinstance(plain, Refusal) or is_exact(weight, plain, layout):
            return plain
        chosen = self._chosen[key] = self._fit(weight, plain, layout) or plain
        for run in self._runs:
            run.adopt(stored, chosen.real(stored.shape, layout), chosen.bias_shift)
        return chosen

    def _fit(
        self, weight: Decoding, plain: QuantizedWeight, layout: WeightFormat
    ) -> QuantizedWeight | None:
        """Fit a weight that only one layer of a subgraph reads. Other signatures may share it."""
        stored = weight.stored
        run = next((r for r in self._runs if r.count and stored.data in r.readers), None)
        product = run and self._layer(run, stored.data)
        if product and stored.data not in self._begun:  # A budget asks again, for other types.
            self._begun.add(stored.data)
            progress.report("Fitting weights", len(self._begun), self._layers)
        if not (run and product and product.shape == stored.shape and _suits(product, layout)):
            return None
        if layout.data:
            run.round_input(product.op, *layout.data)
        fit = _Fit(product.matrix(weight.real_values().all()), layout, self._effort)
        if product.depth > MOST_DEPTH and plain.quantization:
            fit.keep_scales(plain.quantization.scale)  # The parts of a channel have to agree.
        for start, stop in _parts(product.depth, layout):
            if (solver := run.solver(product, slice(start, stop), self._effort, fit.noisy)) is None:
                return None
            fit.add(slice(start, stop), solver)
        self.fitted.add(stored.data)
        integers = self._shelf.put([product.weights(fit.integers)], np.int8)
        return self._packaged(integers, fit.scales, layout)._replace(bias_shift=fit.shift)

    def _layer(self, run: _Run, data: Constant | None) -> Product | None:
        """The only reader of a weight, if that is a layer and worth the time."""
        (op, position), *others = run.readers[data]
        if others or position != 1 or not (product := as_product(op)):
            return None
        rows = op.outputs[0].size // product.channels
        scarce = product.depth > max(self._effort.always_fitted_depth, _SCARCE * rows * run.count)
        return None if scarce else product

    def _packaged(self, integers: Values, scales: Array, layout: WeightFormat) -> QuantizedWeight:
        if layout.block_size:
            return QuantizedWeight(integers, None, self._shelf.put([scales], np.float16))
        listed = scales[:1, 0] if layout.axis is None else scales[:, 0]
        return QuantizedWeight(integers, Quantization.of(listed, 0, layout.axis or 0))


class _Fit:
    """One matrix, a part of its columns at a time."""

    def __init__(self, matrix: Array, layout: WeightFormat, effort: Effort) -> None:
        self.matrix, (channels, depth) = matrix, matrix.shape
        self.noisy = bool(layout.data and layout.data[0] != TensorType.INT16)
        trials = min(max(effort.rounded_columns // depth, 1), _MOST_SCALES)
        least_scale = np.broadcast_to(layout.least_scale, channels)
        self.steps = _steps(layout, least_scale)._replace(trials=trials)
        self.integers, self.shift = np.empty(matrix.shape, np.int8), np.zeros(channels)
        self.scales = np.empty((channels, depth // (layout.block_size or depth)), np.float32)

    def keep_scales(self, scales: Array) -> None:
        listed = np.broadcast_to(scales, len(self.matrix))
        self.steps = self.steps._replace(least_scale=listed, fixed=True)

    def add(self, columns: slice, solver: feedback.Solver) -> None:
        groups, (channels, depth), steps = solver.groups, self.matrix.shape, self.steps
        size = steps.block_size or depth
        blocks = slice(columns.start // size, -(-columns.stop // size))
        apart = groups == 1 and not steps.per_tensor
        at_once = max(_MOST_WEIGHTS // (columns.stop - columns.start), 1) if apart else channels
        for rows in (slice(*span) for span in parallel.spans(0, channels, at_once)):
            part = self.matrix[rows, columns]
            weights = part.reshape(groups, -1, part.shape[1])
            rounded = solver.fit(weights, steps._replace(least_scale=steps.least_scale[rows]))
            self.integers[rows, columns] = rounded.integers.reshape(part.shape)
            self.scales[rows, blocks] = rounded.scales.reshape(len(part), -1)
            self.shift[rows] += solver.mean_error(weights, rounded.real()).reshape(-1)


def _as_stored_in(tensor: Tensor, real: Array) -> Array:
    """The nearest real values that a tensor with one scale can hold."""
    assert tensor.quantization
    (scale, zero_point), (low, high) = tensor.quantization.first, row(tensor.type).limits
    steps: Array = np.rint(real / np.float32(scale)).clip(low - zero_point, high - zero_point)
    return steps * np.float32(scale)


def _parts(depth: int, layout: WeightFormat) -> Iterator[tuple[int, int]]:
    unit = layout.block_size or 1
    count = math.ceil(depth / MOST_DEPTH)
    return parallel.spans(0, depth, math.ceil(depth / count / unit) * unit)


def _steps(layout: WeightFormat, least_scale: Array) -> feedback.Steps:
    low, high = row(layout.type).limits
    symmetric = layout.type == TensorType.INT8 or not (layout.full_range or high == 1)
    per_tensor = not layout.block_size and (layout.axis is None or layout.uniform)
    return feedback.Steps(
        -high if symmetric else low, high, least_scale, layout.block_size, per_tensor
    )


def _suits(product: Product, layout: WeightFormat) -> bool:
    """Whether the scales go with the rows of its matrix."""
    if layout.block_size:
        return all(size == 1 for size in product.shape[: product.axis]) and (
            product.axis < len(product.shape) - 1
        )
    return layout.type != TensorType.UINT8 and layout.axis in (None, product.axis)


def _has_least_scales(known: QuantizedWeight, layout: WeightFormat) -> bool:
    scales = known.quantization.scale if known.quantization else np.inf
    return bool(np.all(scales >= np.asarray(layout.least_scale) * 0.75))
