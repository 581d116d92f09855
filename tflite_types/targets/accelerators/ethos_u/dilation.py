"""Convolutions between SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND, which Vela makes dilated ones."""

from __future__ import annotations

from typing import NamedTuple

from tflite_types.graph.operator import Operator, with_option
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.convolution import CONV_2D, DEPTHWISE_CONV_2D
from tflite_types.ops.families.spatial import BATCH_TO_SPACE_ND, SPACE_TO_BATCH_ND
from tflite_types.ops.numerics import clamping
from tflite_types.targets.accelerators.ethos_u.reading import integers, shape
from tflite_types.targets.base.site import Site

_CONVOLUTIONS = (CONV_2D, DEPTHWISE_CONV_2D)
_LONGEST = 5


class Dilation(NamedTuple):
    spread: Operator
    convolution: Operator
    gather: Operator

    @property
    def factors(self) -> list[int]:
        """For height and width. Vela applies a single one to both."""
        return (integers(self.spread.input(1)) * 2)[:2]

    def folded(self) -> Operator:
        """The one operator that Vela makes of them."""
        inputs = [self.spread.inputs[0], *self.convolution.inputs[1:]]
        op = self.convolution.copy(inputs, self.gather.outputs)
        for name, factor in zip("hw", self.factors, strict=False):
            op.options = with_option(op.options, f"dilation_{name}_factor", factor)
        return op


def around(op: Operator, site: Site) -> Dilation | None:
    """The one that an operator is part of. A reshape on either side of the convolution is too."""
    if not (
        op_def(op) in (SPACE_TO_BATCH_ND, BATCH_TO_SPACE_ND, *_CONVOLUTIONS) or _turns(op, site)
    ):
        return None
    chain = [op]
    while op_def(chain[0]) is not SPACE_TO_BATCH_ND:
        source = chain[0].input(0)
        writer = source and site.graph.producer(source)
        if not writer or len(chain) == _LONGEST:
            return None
        chain = [writer, *chain]
    while len(chain) < _LONGEST and op_def(chain[-1]) is not BATCH_TO_SPACE_ND:
        if not (reader := _only_reader(chain[-1], site)):
            return None
        chain.append(reader)
    core = [link for link in chain[1:-1] if not _turns(link, site)]
    if len(core) != 1 or op_def(core[0]) not in _CONVOLUTIONS or clamping.fused(core[0]):
        return None
    closed = (
        op_def(chain[-1]) is BATCH_TO_SPACE_ND and core[0] in chain[:3] and core[0] in chain[-3:]
    )
    if closed and [_only_reader(link, site) for link in chain[:-1]] == chain[1:]:
        return Dilation(chain[0], core[0], chain[-1])
    return None


def _only_reader(op: Operator, site: Site) -> Operator | None:
    return site.graph.only_consumer(op.outputs[0]) if op.outputs else None


def _turns(op: Operator, site: Site) -> bool:
    """Whether it only adds or drops axes of size 1."""

    def long_axes(tensor: Tensor | None) -> list[int]:
        return [size for size in shape(tensor, site) if size != 1]

    reshapes = op_def(op).reshapes and bool(op.outputs)
    return reshapes and long_axes(op.input(0)) == long_axes(op.outputs[0])
