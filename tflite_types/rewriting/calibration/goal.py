"""What calibration is asked for."""

from __future__ import annotations

from typing import NamedTuple

from tflite_types.dtypes.table import TensorType
from tflite_types.rewriting.retyping.integer_operands import WeightSpec
from tflite_types.rewriting.selection import Selection
from tflite_types.targets.modes import table as modes


class Tuning(NamedTuple):
    """The refinements over plain min/max. benchmarks/accuracy.py measures each."""

    minimize_error: bool = True
    correct_bias: bool = True


class Goal(NamedTuple):
    activations: TensorType
    weights: WeightSpec
    inputs: TensorType | None
    outputs: TensorType | None
    """None keeps that side as it is."""
    min_sqnr: float | None
    selection: Selection
    tuning: Tuning

    def mode(self, activations: TensorType) -> modes.Mode:
        if activations == TensorType.INT16:
            return modes.INT16
        return modes.INT8_PER_AXIS if self.weights.per_axis else modes.INT8
