"""`Weights`: the type that weights are stored in."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from tflite_types.advice import option
from tflite_types.dtypes.ir import TypeSpec
from tflite_types.dtypes.table import TensorType
from tflite_types.errors import UsageError
from tflite_types.graph.model import Model
from tflite_types.language.layout import is_drivable
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.passes.base import (
    Pass,
    overriding_types,
    require_budget,
    require_whole,
    type_among,
)
from tflite_types.rewriting.selection import Matching, Patterns
from tflite_types.rewriting.transforms.weight_routes import fold_weight_routes
from tflite_types.rewriting.weight_request import INTEGER_WEIGHTS, NARROW_WEIGHTS, Request
from tflite_types.rewriting.weights.language_defaults import with_language_defaults
from tflite_types.rewriting.weights.naming import (
    MatchingWeights,
    narrowed_weights,
    selected_types,
)
from tflite_types.rewriting.weights.store import store_weights
from tflite_types.targets import REFERENCE
from tflite_types.targets.modes.table import MIN_ELEMENTS

_T = TensorType
_TYPES = (_T.FLOAT32, _T.FLOAT16, _T.BFLOAT16, *INTEGER_WEIGHTS)


@dataclass(frozen=True)
class Weights(Pass):
    """Store weights as float32, float16, bfloat16, int8, int4 or int2.

    Integer weights are per-axis and feed dynamic-range kernels, where the target has those.
    Those of fewer than `min_elements`, by default 1024, stay unless they are asked for by name.
    `overrides` maps "tables" or a pattern to another type; if `type` is None, only those change.
    With `calibration` data the samples choose the integers, and with `min_sqnr` too the most
    sensitive weights stay wider, or BudgetError is raised. For a language model, int4 means
    blocks of 32 and int8 tables, and without data it is fitted to text that it writes itself.
    """

    type: TypeSpec | None
    _: KW_ONLY
    weight_only: bool = False
    per_tensor: bool = False
    block_size: int | None = None
    min_elements: int | None = None
    only: Patterns = None
    skip: Patterns = None
    overrides: Mapping[str, TypeSpec] | None = field(default=None, hash=False)
    calibration: Any = field(default=None, repr=False)
    min_sqnr: float | None = None

    def __post_init__(self) -> None:
        Matching(self.only, self.skip)
        require_whole(self, "block_size", "min_elements")
        require_budget(self.min_sqnr)
        if not self._integer and (
            self.weight_only or self.per_tensor or self.block_size is not None
        ):
            raise UsageError(
                f"{option('weight_only')}, {option('per_tensor')} and {option('block_size')} "
                "go with integer weights"
            )
        if self.block_size is not None and (self.block_size < 2 or self.per_tensor):
            raise UsageError(
                f"{option('block_size')} must be 2 or more, "
                f"and does not go with {option('per_tensor')}"
            )
        if self.min_sqnr is not None and self.calibration is None:
            raise UsageError(f"{option('min_sqnr')} goes with {option('calibration')}")

    @property
    def _types(self) -> list[TensorType]:
        """The main one first."""
        others = list(overriding_types(self.overrides, _TYPES).values())
        return (
            others
            if others and self.type is None
            else [type_among(self.type, _TYPES, "weights"), *others]
        )

    @property
    def _integer(self) -> bool:
        return any(type_ in INTEGER_WEIGHTS for type_ in self._types)

    def _least_size(self, model: Model) -> int:
        """Weights that are asked for by their very names are not too small."""
        if self.min_elements is not None:
            return self.min_elements
        asked = [self.only] if isinstance(self.only, str) else list(self.only or ())
        asked = asked or list(self.overrides or ()) * (self.type is None)
        names = {tensor.name for tensor in model.tensors() if tensor.constant} if asked else set()
        literal = (
            re.sub(r"\\(.)", r"\1", text.removeprefix("^").removesuffix("$")) for text in asked
        )
        return 0 if asked and names.issuperset(literal) else MIN_ELEMENTS

    def _apply(self, context: Context) -> None:
        model, journal = context.model, context.journal
        selection = MatchingWeights(model, self.only, self.skip)
        selection.warn_if_idle(model, journal)
        if self._types == [_T.FLOAT32] and self.min_elements not in (None, 0, MIN_ELEMENTS):
            journal.warn(
                f"{option('min_elements')} has no effect: weights of any size become float32."
            )
        fold_weight_routes(context, selection)
        request = Request(
            self._types[0],
            selection,
            self.weight_only,
            self.per_tensor,
            self.block_size or 0,
            self._least_size(model),
            types=selected_types(model, overriding_types(self.overrides, _TYPES), journal),
            others=self.type is not None,
        )
        request, data = with_language_defaults(context, request), self.calibration
        if data is None and request.type in NARROW_WEIGHTS and _writes_text(context, request):
            from tflite_types.rewriting.calibration import MadeUp

            data = MadeUp(None)
        if data is None:
            store_weights(context, request)
        else:
            from tflite_types.rewriting.quantization.quantize import calibrate_on, quantize_weights

            calibration = calibrate_on(context, data, self.min_sqnr)
            quantize_weights(context, request, calibration)


def _writes_text(context: Context, request: Request) -> bool:
    """Whether it is a language model that can write its own samples, and has a use for them."""
    if context.as_asked or not (is_drivable(context.model) and REFERENCE.engines[0].installed):
        return False
    return bool(narrowed_weights(context.model, request))
