"""`Weights`: the type that weights are stored in."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

from tflite_types.advice import option
from tflite_types.dtypes.table import TensorType
from tflite_types.errors import UsageError
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.passes.base import Pass, type_among
from tflite_types.rewriting.selection import Matching, Patterns
from tflite_types.rewriting.transforms.weight_routes import fold_weight_routes
from tflite_types.rewriting.weights.request import INTEGER_WEIGHTS, Request
from tflite_types.rewriting.weights.store import store_weights
from tflite_types.targets.modes.table import MIN_ELEMENTS

_T = TensorType


@dataclass(frozen=True)
class Weights(Pass):
    """Store weights as float32, float16, bfloat16, int8, int4 or int2.

    Integer weights are per-axis and feed dynamic-range kernels, where the target has those.
    """

    type: object
    _: KW_ONLY
    weight_only: bool = False
    per_tensor: bool = False
    block_size: int | None = None
    min_elements: int = MIN_ELEMENTS
    only: Patterns = None
    skip: Patterns = None

    def __post_init__(self) -> None:
        integer, blocks = self._request().type in INTEGER_WEIGHTS, self.block_size is not None
        if not integer and (self.weight_only or self.per_tensor or blocks):
            raise UsageError(
                f"{option('weight_only')}, {option('per_tensor')} and {option('block_size')} "
                "go with integer weights"
            )
        if self.block_size is not None and (self.block_size < 2 or self.per_tensor):
            raise UsageError(
                f"{option('block_size')} must be 2 or more, "
                f"and does not go with {option('per_tensor')}"
            )

    def _request(self) -> Request:
        return Request(
            type_among(
                self.type, (_T.FLOAT32, _T.FLOAT16, _T.BFLOAT16, *INTEGER_WEIGHTS), "weights"
            ),
            Matching(self.only, self.skip),
            self.weight_only,
            self.per_tensor,
            self.block_size or 0,
            self.min_elements,
        )

    def _apply(self, context: Context) -> None:
        request = self._request()
        request.selection.warn_if_idle(context.model, context.journal)
        if request.type == _T.FLOAT32 and self.min_elements not in (0, MIN_ELEMENTS):
            context.journal.warn(
                f"{option('min_elements')} has no effect: weights of any size become float32."
            )
        fold_weight_routes(context, request.selection)
        store_weights(context, request)
