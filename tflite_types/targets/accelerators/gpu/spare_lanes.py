"""Faults from the channels that fill a tensor's last group of four, which hold no data.

They start as zeros, and elementwise operators compute on them like on the others. A layer
multiplies them by weights of zero, which hides any number there, but not NaN or infinity.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def
from tflite_types.ops.families import activation, arithmetic, convolution, dense, reduction, spatial
from tflite_types.ops.families.indexing import GATHER, SLICE, STRIDED_SLICE
from tflite_types.ops.families.movement import CONCATENATION, REVERSE_V2, TRANSPOSE
from tflite_types.ops.families.reduction import REDUCTIONS
from tflite_types.targets.accelerators.gpu.constraints import PADS
from tflite_types.targets.accelerators.gpu.defects import wrong
from tflite_types.targets.accelerators.gpu.forms import is_constant
from tflite_types.targets.accelerators.gpu.layout import LANES, as_image
from tflite_types.targets.accelerators.gpu.merging import OnGpu
from tflite_types.targets.base.reading import shape_of
from tflite_types.targets.base.site import Site
from tflite_types.targets.base.verdicts import Fault

_a = arithmetic
_DIVISORS = {_a.DIV: 1, _a.FLOOR_DIV: 1, _a.FLOOR_MOD: 1, _a.RSQRT: 0, _a.POW: 0}
"""The position of the input that each divides by; POW does if its computed exponent is negative."""

_NEVER_ZERO = (_a.EXP, _a.COS, activation.LOGISTIC)
_CHANNEL_BY_CHANNEL = (
    *(convolution.DEPTHWISE_CONV_2D, spatial.AVERAGE_POOL_2D, spatial.MAX_POOL_2D, *PADS),
    *(spatial.RESIZE_BILINEAR, spatial.RESIZE_NEAREST_NEIGHBOR, *REDUCTIONS),
    *(CONCATENATION, REVERSE_V2, TRANSPOSE, GATHER, SLICE, STRIDED_SLICE),
)
_SUMMING = (
    *(convolution.CONV_2D, convolution.TRANSPOSE_CONV, dense.FULLY_CONNECTED, dense.BATCH_MATMUL),
    *(reduction.MEAN, reduction.SUM),
)
_MOST_STEPS_BACK, _MOST_FOLLOWED = 6, 50
"""How far it looks each way, so that a long chain takes no quadratic time."""


class SpareLanes:
    def __init__(self, site: Site, on_gpu: OnGpu) -> None:
        self.site, self.on_gpu = site, on_gpu

    def faults(self, op: Operator) -> Iterator[Fault]:
        if (position := _DIVISORS.get(op_def(op))) is None:
            return
        if op_def(op) is _a.POW and is_constant(op.input(1), self.site):
            return
        depth = self._depth(op.outputs[0])
        if depth % LANES and self._may_be_zero(op.input(position), depth, _MOST_STEPS_BACK):
            if layer := self._summing_reader(op.outputs[0], depth):
                what = f"it divides by the zeros that fill {depth} channels up to a multiple of 4"
                yield wrong("operand-shape", f"{what}, and the NaN spreads in {layer.name}")

    def _depth(self, tensor: Tensor) -> int:
        shape = shape_of(tensor, self.site) or (1,)
        return shape[-1] if is_constant(tensor, self.site) else as_image(shape)[-1]

    def _may_be_zero(self, tensor: Tensor | None, depth: int, steps: int) -> bool:
        """A value that is broadcast along the channels fills the spare ones too."""
        if tensor is None or self._depth(tensor) != depth:
            return False
        if is_constant(tensor, self.site):
            return math.prod(shape_of(tensor, self.site) or ()) > 1
        writer = self.site.graph.producer(tensor)
        if not (steps and writer and op_def(writer).elementwise and self.on_gpu(writer, self.site)):
            return True
        if op_def(writer) in _NEVER_ZERO:
            return False
        zeros = (self._may_be_zero(source, depth, steps - 1) for source in writer.inputs)
        return all(zeros) if op_def(writer) in (_a.ADD, _a.SUB, _a.MAXIMUM) else any(zeros)

    def _summing_reader(self, tensor: Tensor, depth: int) -> Operator | None:
        """One that the spare channels reach, on the GPU."""
        pending, seen = [tensor], {tensor}
        while pending and len(seen) <= _MOST_FOLLOWED:
            for reader in self.site.graph.consumers(pending.pop()):
                definition, result = op_def(reader), reader.outputs[0] if reader.outputs else None
                if result is None or result in seen or not self.on_gpu(reader, self.site):
                    continue
                if definition in _SUMMING:
                    return reader
                carries = definition.elementwise or definition in _CHANNEL_BY_CHANNEL
                if carries and self._depth(result) == depth:
                    seen.add(result)
                    pending.append(result)
        return None
