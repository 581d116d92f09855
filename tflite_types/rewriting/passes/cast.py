"""`Cast`: retyping every tensor of one type."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

from tflite_types.advice import Step
from tflite_types.dtypes.ir import TypeSpec
from tflite_types.dtypes.table import TensorType, label
from tflite_types.errors import UsageError
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.passes.base import Pass, type_among
from tflite_types.rewriting.selection import Matching, Patterns
from tflite_types.rewriting.transforms.boundary_types import take_raw_pixels
from tflite_types.rewriting.transforms.casting import CASTS, FLOATS, cast_model

_T = TensorType
_TYPES = (*FLOATS, _T.INT64, _T.INT32, _T.INT16, _T.INT8, _T.UINT8)


@dataclass(frozen=True)
class Cast(Pass):
    """Retype every tensor of one type, with conversions around operators that have no kernel.

    Between float types; between int64 and int32; uint8 to int8 and back; int8 to int16.
    """

    source: TypeSpec
    to: TypeSpec
    _: KW_ONLY
    keep_io: bool = False
    only: Patterns = None
    skip: Patterns = None

    def __post_init__(self) -> None:
        source, to = self._types()
        Matching(self.only, self.skip)
        if (source, to) not in CASTS:
            raise UsageError(
                f"cannot cast {label(source)} to {label(to)}. Casts go between float types, "
                "between int64 and int32, between uint8 and int8, and from int8 to int16. "
                f"To quantize or dequantize, use {Step('Weights')} or {Step('Activations')}."
            )

    def _types(self) -> tuple[TensorType, TensorType]:
        source, to = (type_among(spec, _TYPES, "a cast type") for spec in (self.source, self.to))
        return source, to

    def _apply(self, context: Context) -> None:
        selection = Matching(self.only, self.skip)
        selection.warn_if_idle(context.model, context.journal)
        cast_model(context, *self._types(), selection, keep_io=self.keep_io)
        take_raw_pixels(context)
