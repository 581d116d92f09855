"""What is asked of the weights, and what that leaves out."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from tflite_types.advice import option
from tflite_types.dtypes.table import TensorType, row
from tflite_types.format.table import Array
from tflite_types.graph.constant import Constant
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.rewriting import tolerances
from tflite_types.rewriting.journal import Journal
from tflite_types.rewriting.quantizers.base import WeightQuantizer
from tflite_types.rewriting.quantizers.nearest import NEAREST
from tflite_types.rewriting.selection import Selection

_T = TensorType
NARROW_WEIGHTS = (_T.INT4, _T.INT2)
INTEGER_WEIGHTS = (_T.INT8, *NARROW_WEIGHTS)


class Request(NamedTuple):
    """Which type the weights should get, in which form, and from which quantizer."""

    type: TensorType
    selection: Selection
    weight_only: bool = False
    per_tensor: bool = False
    block_size: int = 0
    min_elements: int = 0
    static: bool = True
    """Whether the weights of integer operators are concerned too."""
    quantizer: WeightQuantizer = NEAREST
    types: Mapping[Constant | None, TensorType | None] = MappingProxyType({})
    """By buffer, another type for some weights. None leaves one as it is."""
    others: bool = True
    """Whether it concerns the weights that `types` does not name."""
    trained_scales: Mapping[Constant | None, Array] = MappingProxyType({})
    """By buffer, the scales that quantization-aware training gave some weights."""

    def type_of(self, weight: Tensor) -> TensorType | None:
        return self.types.get(weight.data, self.type if self.others else None)

    def of(self, weight: Tensor) -> Request | None:
        """What is asked of one weight, if anything."""
        type_ = self.type_of(weight)
        if type_ is None or type_ == self.type:
            return None if type_ is None else self
        # Blocks gain nothing at 8 bits, and are slow.
        return self._replace(
            type=type_, block_size=self.block_size if type_ in NARROW_WEIGHTS else 0
        )

    def among_integers(self, weight: Tensor) -> Request:
        """What is asked of a weight whose operator computes in integers. A small one is int8."""
        type_ = _T.INT8 if weight.size < self.min_elements else self.type_of(weight)
        return self._replace(type=type_ or _T.INT8)

    def narrows(self, weight: Tensor) -> bool:
        return (row(self.type).bits or 0) < (row(weight.type).bits or 0) and self.type != _T.FLOAT32

    def too_small(self, weight: Tensor, size: int) -> bool:
        return size < self.min_elements and self.narrows(weight)

    def excludes(self, journal: Journal, op: Operator, names: list[Tensor], size: int) -> bool:
        """Whether it leaves out a weight, which goes by any of the tensors `names`; and say so."""
        weight = names[0]
        if not self.selection.admits(op, names):
            self.selection.note_excluded(journal, op, weight.name)
            return True
        if self.too_small(weight, size):
            reason = f"smaller than {option('min_elements', self.min_elements)}"
            journal.skip("small", reason, weight.name, partial=False)
            return True
        return False


def note_change(journal: Journal, weight: Tensor, change: str, type_: TensorType) -> None:
    lossy = type_ != _T.FLOAT32 or weight.type == _T.FLOAT64
    journal.change("weights", change, weight.name, lossy=lossy)
    journal.expect(tolerances.WEIGHTS.get(type_, tolerances.DECODED))
