"""Where the GPU accelerator goes wrong in merging an operator with its neighbour."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from tflite_types.advice import FLOAT_WEIGHTS, SIMPLIFY
from tflite_types.format._generated import tflite as fb
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor, named
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.families.arithmetic import ADD, ADD_N, MUL
from tflite_types.ops.families.conversion import DENSIFY
from tflite_types.ops.families.convolution import CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV
from tflite_types.ops.families.dense import BATCH_MATMUL, FULLY_CONNECTED
from tflite_types.ops.families.indexing import SLICE, STRIDED_SLICE
from tflite_types.ops.families.movement import CONCATENATION, PAD, PADV2, RESHAPE
from tflite_types.ops.families.reduction import REDUCE_MAX, REDUCE_MIN, REDUCTIONS
from tflite_types.ops.families.spatial import (
    AVERAGE_POOL_2D,
    MAX_POOL_2D,
    RESIZE_BILINEAR,
    RESIZE_NEAREST_NEIGHBOR,
)
from tflite_types.ops.numerics import clamping
from tflite_types.targets.accelerators.gpu.defects import fatal, wrong
from tflite_types.targets.accelerators.gpu.forms import computed_inputs, is_constant, real_constant
from tflite_types.targets.accelerators.gpu.layout import RANK, result_shape, shape_at
from tflite_types.targets.base.reading import integers_of
from tflite_types.targets.base.site import Site
from tflite_types.targets.base.verdicts import Fault

OnGpu = Callable[[Operator, Site], bool]

_CONVOLUTIONS = (CONV_2D, DEPTHWISE_CONV_2D)
_PRODUCTS = (FULLY_CONNECTED, BATCH_MATMUL)
_WINDOWED = (*_CONVOLUTIONS, MAX_POOL_2D, AVERAGE_POOL_2D)
_MAYBE_IDLE = (CONCATENATION, SLICE, STRIDED_SLICE, RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR)
_LOWEST = float(np.finfo(np.float16).min)


class Neighbours:
    """Faults go to the lighter operator of a pair, which is the one that can be replaced."""

    def __init__(self, op: Operator, site: Site, on_gpu: OnGpu) -> None:
        self.op, self.site, self.on_gpu = op, site, on_gpu

    def faults(self) -> Iterator[Fault]:
        yield from self._unread_results()
        yield from self._decoded_constants()
        if len(self.op.outputs) > 1:
            yield from self._reunited_results()
        if operands.gives_quantized(self.op):
            return  # It rounds after each quantized operator, and so merges none.
        definition = op_def(self.op)
        if definition in (ADD, ADD_N):
            yield from self._before_reduction()
        if definition in (ADD, ADD_N, MUL):
            yield from self._around_arithmetic()
        elif definition in (PAD, PADV2):
            yield from self._after_padding()
        elif definition in _MAYBE_IDLE:
            yield from self._before_idle()

    def _unread_results(self) -> Iterator[Fault]:
        graph, results = self.site.graph, self.op.outputs
        unread = [t for t in results if not (graph.consumers(t) or t in self.site.outputs)]
        for tensor in unread:
            if tensor.quantized and tensor.is_real and graph.producer(tensor) is self.op:
                remedy = SIMPLIFY if unread == results else None
                yield fatal(
                    "compiler", f"nothing reads its quantized result {named(tensor)}", remedy
                )

    def _decoded_constants(self) -> Iterator[Fault]:
        """It reads them as it loads the model: before DENSIFY has run, and unknown to XNNPACK."""
        for tensor in self.op.inputs:
            if tensor and (decoding := self.site.decoded.get(tensor)):
                if DENSIFY in decoding.route:
                    what = f"it reads the sparse constant {named(decoding.stored)}"
                    yield wrong("weight-layout", what, FLOAT_WEIGHTS)
                elif tensor in self.site.outputs and not self._writer(tensor):
                    what = f"it reads the decoded constant {named(tensor)}, which is also an output"
                    yield fatal("decoded-output", what, FLOAT_WEIGHTS)

    def _reunited_results(self) -> Iterator[Fault]:
        """In merging two readers, it takes a later result for the first."""
        first, *later = self.op.outputs
        for reader in (op for tensor in later for op in self._readers(tensor)):
            if op_def(reader) is CONCATENATION:
                meet = len(set(reader.inputs).intersection(self.op.outputs)) > 1
            else:
                sources = map(self._before_functions, computed_inputs(reader, self.site))
                meet = op_def(reader).elementwise and first in sources
            if meet:
                yield wrong("compiler", f"two of its results meet again in {reader.name}")
                return

    def _before_functions(self, tensor: Tensor) -> Tensor:
        """Where a tensor comes from, through elementwise functions of one computed input."""
        while (writer := self._writer(tensor)) and op_def(writer).elementwise:
            if len(inputs := computed_inputs(writer, self.site)) != 1:
                break
            (tensor,) = inputs
        return tensor

    def _readers(self, tensor: Tensor) -> list[Operator]:
        """On the GPU."""
        return [op for op in self.site.graph.consumers(tensor) if self.on_gpu(op, self.site)]

    def _only_reader(self, tensor: Tensor) -> Operator | None:
        """On the GPU, which drops a RESHAPE that changes nothing."""
        readers = self._readers(tensor)
        while len(readers) == 1 and self._is_idle_reshape(readers[0]):
            readers = self._readers(readers[0].outputs[0])
        return readers[0] if len(readers) == 1 else None

    def _is_idle_reshape(self, op: Operator) -> bool:
        return op_def(op) is RESHAPE and shape_at(op, 0, self.site) == result_shape(op, self.site)

    def _through_idle_reshapes(self, tensor: Tensor) -> Iterator[Tensor]:
        """A tensor, and those that it is a copy of."""
        yield tensor
        while (writer := self._writer(tensor)) and self._is_idle_reshape(writer):
            tensor = writer.operands()[0]
            yield tensor

    def _lost(self, tensor: Tensor) -> Iterator[Fault]:
        """The fault of merging across a tensor, if something outside the GPU needs that."""
        if tensor in self.site.outputs or len(self.site.graph.consumers(tensor)) > 1:
            if self._only_reader(tensor):
                what = f"merging it with its neighbour loses {named(tensor)}, which is needed too"
                yield wrong("compiler", what)

    def _writer(self, tensor: Tensor) -> Operator | None:
        writer = self.site.graph.producer(tensor)
        return writer if writer and self.on_gpu(writer, self.site) else None

    def _before_reduction(self) -> Iterator[Fault]:
        """The sum of two tensors of one shape is computed as part of the reduction after it.

        A search for the largest or smallest then starts from a value of one of the two.
        """
        op, site = self.op, self.site
        alike = shape_at(op, 0, site) == shape_at(op, 1, site)
        tensors = {t for t in op.inputs if t and not (t.is_real and is_constant(t, site))}
        if alike and len(tensors) == 2 and not clamping.fused(op):
            after = self._only_reader(op.outputs[0])
            if after and op_def(after) in (REDUCE_MAX, REDUCE_MIN):
                yield wrong("compiler", f"it is merged into the {after.name} after it, wrongly")
            elif after and self._reduces(after):
                yield from self._lost(op.outputs[0])

    def _reduces(self, op: Operator) -> bool:
        if op_def(op) is AVERAGE_POOL_2D:
            return result_shape(op, self.site)[1:3] == (1, 1)
        return op_def(op) in REDUCTIONS

    def _around_arithmetic(self) -> Iterator[Fault]:
        """A constant for each channel goes into the weights or the bias of a layer."""
        op, site = self.op, self.site
        if (source := self._adjusted_by_channel(op)) is None:
            return
        if (lost := list(self._lost(source))) and self._comes_from_layer(source):
            yield from lost
        readers = [] if clamping.fused(op) else site.graph.consumers(op.outputs[0])
        scales = op_def(op) is MUL or _doubles(op)
        if any(self._is_layer(r) and (scales or not _pads(r)) for r in readers):
            after = self._only_reader(op.outputs[0])
            yield from self._lost(op.outputs[0]) if after and self._is_layer(after) else ()

    def _adjusted_by_channel(self, op: Operator) -> Tensor | None:
        """The computed input of an ADD or MUL whose other one is a constant for each channel."""
        computed = computed_inputs(op, self.site)
        if computed and _doubles(op):
            return computed[0]
        constants = [t for t in op.inputs if t and t not in computed]
        by_channel = all(math.prod(t.shape[:-1]) == 1 for t in constants)
        return (
            computed[0] if op_def(op) in (ADD, MUL) and len(computed) == 1 and by_channel else None
        )

    def _comes_from_layer(self, tensor: Tensor) -> bool:
        """With no activation, and with nothing between but what is merged into the layer too."""
        while (writer := self._writer(tensor)) and not clamping.fused(writer):
            if (source := self._adjusted_by_channel(writer)) is None:
                return self._is_layer(writer)
            tensor = source
        return False

    def _is_layer(self, op: Operator) -> bool:
        definition = op_def(op)
        if definition not in (*_CONVOLUTIONS, TRANSPOSE_CONV, *_PRODUCTS):
            return False
        weights = operands.first(op, Role.WEIGHT)
        if not (weights and is_constant(weights, self.site)):
            return False
        if definition is BATCH_MATMUL:
            return len(weights.shape) == 2
        return not (definition is FULLY_CONNECTED and weights.quantized)

    def _before_idle(self) -> Iterator[Fault]:
        source = self.op.operands()[0]
        if shape_at(self.op, 0, self.site) == result_shape(self.op, self.site):
            for tensor in self._through_idle_reshapes(source):
                yield from self._lost(tensor) if self._writer(tensor) else ()
            readers = self.site.graph.consumers(self.op.outputs[0])
            if op_def(self.op) is not CONCATENATION and any(source in r.inputs for r in readers):
                yield fatal("compiler", "it changes nothing, and its reader also reads its input")

    def _after_padding(self) -> Iterator[Fault]:
        """The next operator is told to pad, in its own way."""
        op, site = self.op, self.site
        amounts, after = integers_of(op.input(1), site), self._only_reader(op.outputs[0])
        if after is None or len(amounts) != 2 * RANK:
            return
        spatial = op_def(after) in _WINDOWED and not any(amounts[-2:])
        channels = op_def(after) is ADD and not any(amounts[:-1])
        if not (spatial or channels) or (spatial and len(computed_inputs(after, site)) > 1):
            return
        yield from self._lost(op.outputs[0])
        if any(amounts) and not self._pads_alike(after, max(amounts)):
            yield wrong(
                "compiler", f"it is merged into the {after.name} after it, which pads otherwise"
            )

    def _pads_alike(self, after: Operator, amount: int) -> bool:
        given = real_constant(self.op.input(2), self.site)
        value = 0.0 if given is None else float(given.max(initial=-math.inf))
        if op_def(after) is not MAX_POOL_2D:
            return op_def(after) is not AVERAGE_POOL_2D and value == 0
        extent = min(after.option("filter_height", 0), after.option("filter_width", 0))
        sees_data = amount + _pads(after) * (extent // 2) < extent
        writer = self.site.graph.producer(self.op.operands()[0])
        return sees_data and value <= max(
            _LOWEST, clamping.bounds(writer)[0] if writer else _LOWEST
        )


def _doubles(op: Operator) -> bool:
    """The GPU reads a tensor plus itself as a MUL by 2."""
    return op_def(op) in (ADD, ADD_N) and op.input(0) is op.input(1)


def _pads(op: Operator) -> bool:
    weights = operands.first(op, Role.WEIGHT)
    if op_def(op) in _PRODUCTS or (weights and weights.shape[1:3] == (1, 1)):
        return False
    return bool(op.option("padding") == fb.Padding.SAME)
