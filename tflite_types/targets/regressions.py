"""What a few releases of LiteRT get wrong, though those before and after them do not."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tflite_types.advice import FLOAT_WEIGHTS, SIMPLIFY, Remedy
from tflite_types.dtypes.table import TensorType
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.convolution import CONV_2D, DEPTHWISE_CONV_2D
from tflite_types.ops.families.dense import FULLY_CONNECTED
from tflite_types.ops.patterns.decoding import Decoding, decodings
from tflite_types.targets.base.history import Release, release_named


class Regression(NamedTuple):
    first: str
    mended: str
    what: str
    remedy: Remedy

    def concerns(self, oldest: Release | None) -> bool:
        """Whether it is in a release from this one on."""
        return oldest is not None and oldest.lacks(release_named(self.mended))


HALF_FLOAT16 = Regression(
    "litert-1.1.2",
    "2.20.0",
    "XNNPACK fails or miscomputes where only one of a layer's weights and bias is float16",
    FLOAT_WEIGHTS,
)
UNREAD_RESULT = Regression(
    "litert-1.1.2", "litert-2.1.0", "XNNPACK may abort on a result that nothing reads", SIMPLIFY
)


def mixes_float16(op: Operator, half_weights: bool, half_bias: bool) -> bool:
    if half_weights == half_bias or op.input(operands.BIAS) is None:
        return False
    return op_def(op) in (CONV_2D, DEPTHWISE_CONV_2D) or (
        half_bias and op_def(op) is FULLY_CONNECTED
    )


def regressions(model: Model) -> Iterator[tuple[Operator, Regression]]:
    for graph in model.subgraphs:
        decoded = decodings(graph)
        for op in graph.operators:
            if mixes_float16(op, *(_is_half(op.input(i), decoded) for i in (1, operands.BIAS))):
                yield op, HALF_FLOAT16
        for op in graph.unneeded(lambda op: op_def(op).pure):
            yield op, UNREAD_RESULT


def _is_half(tensor: Tensor | None, decoded: Mapping[Tensor, Decoding]) -> bool:
    decoding = decoded.get(tensor) if tensor else None
    return decoding is not None and decoding.stored.type == TensorType.FLOAT16
