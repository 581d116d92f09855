"""What a weight quantizer is asked, and what it answers."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from tflite_types.dtypes.quantization import Quantization
from tflite_types.dtypes.table import TensorType
from tflite_types.dtypes.values import Values
from tflite_types.errors import Refusal
from tflite_types.format.table import Array
from tflite_types.graph.operator import Operator
from tflite_types.ops.decoding import Decoding


class WeightFormat(NamedTuple):
    """How a kernel needs symmetric integer weights laid out."""

    type: TensorType
    axis: int | None = None
    """The axis along which scales are listed, if there is more than one."""
    uniform: bool = False
    """The listed scales are all the same."""
    block_size: int = 0
    """In place of `axis`: a float16 scale for so many weights along the last axis."""
    least_scale: Array | float = 0.0
    """For all channels, or for each."""


class QuantizedWeight(NamedTuple):
    """Integers, with either parameters or block scales. All are computed only when read."""

    integers: Values
    quantization: Quantization | None = None
    block_scales: Values | None = None


class WeightQuantizer(Protocol):
    def quantize(
        self, op: Operator, weight: Decoding, layout: WeightFormat
    ) -> QuantizedWeight | Refusal:
        """The integers and scales for a weight that `op` reads."""
