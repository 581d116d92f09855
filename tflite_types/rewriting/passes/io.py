"""`IO`: the types that a program exchanges with the model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real

import numpy as np

from tflite_types.advice import Step, option
from tflite_types.dtypes.ir import TypeSpec
from tflite_types.dtypes.table import TensorType
from tflite_types.errors import UsageError
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.passes.base import Pass, boundary_type
from tflite_types.rewriting.transforms.boundary_types import retype_boundary

_RANGES = "ranges map names to (MIN, MAX), as {'image': (-1, 1)}"


def _is_pair_of_numbers(value: object) -> bool:
    items = value.tolist() if isinstance(value, np.ndarray) else value
    return isinstance(items, tuple | list) and [isinstance(x, Real) for x in items] == [True, True]


@dataclass(frozen=True)
class IO(Pass):
    """Change the types of inputs and outputs: float32, float16, int8, uint8 or int16.

    `type` sets both sides. `ranges` gives, by name, the real (min, max) of those that become
    integers and have no quantized neighbour to take it from. An image that becomes uint8 takes raw
    pixels, if its metadata or `rewrite`'s `pixels` say how those were normalized.
    """

    type: TypeSpec | None = None
    _: KW_ONLY
    inputs: TypeSpec | None = None
    outputs: TypeSpec | None = None
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self._types() == (None, None):
            raise UsageError("give a type for the inputs, the outputs or both")
        if not isinstance(self.ranges, Mapping):
            raise UsageError(f"{_RANGES}; got {self.ranges!r}")
        for name, bounds in self.ranges.items():
            if not (isinstance(name, str) and _is_pair_of_numbers(bounds)):
                raise UsageError(f"{_RANGES}; got {name!r}: {bounds!r}")
            low, high = bounds
            if not -1e38 < low < high < 1e38:
                raise UsageError(f"the range of {name!r} must be finite, with MIN below MAX")

    def _types(self) -> tuple[TensorType | None, TensorType | None]:
        specs = [self.type if side is None else side for side in (self.inputs, self.outputs)]
        inputs, outputs = (None if spec is None else boundary_type(spec) for spec in specs)
        return inputs, outputs

    def _apply(self, context: Context) -> None:
        if all(spec is not None for spec in (self.type, self.inputs, self.outputs)):
            context.journal.warn(
                f"{Step('IO', self.type)} has no effect beside both "
                f"{option('inputs')} and {option('outputs')}."
            )
        (inputs, outputs), ranges = self._types(), dict(self.ranges)
        if inputs == TensorType.UINT8:
            from tflite_types.rewriting.transforms.raw_pixels import take_bytes

            ranges |= take_bytes(context, set(ranges))
        retype_boundary(context, inputs, outputs, ranges)
