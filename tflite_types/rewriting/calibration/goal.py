"""What calibration is asked for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from tflite_types.dtypes.table import TensorType, row
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.rewriting.retyping.integer_operands import WeightSpec
from tflite_types.rewriting.selection import Selection
from tflite_types.targets.modes import table as modes


class Tuning(NamedTuple):
    """The refinements over plain min/max. benchmarks/accuracy.py measures each."""

    minimize_error: bool = True
    correct_bias: bool = True
    equalize: bool = True
    fit_weights: bool | None = None
    """By default: in full for 16x8, and for int8 if the model is small or stays poor."""
    guarded: bool = True
    """Whether to measure them, and leave out those that lose."""
    histograms: bool = True
    """Whether `minimize_error` clips rare values too."""


class Goal(NamedTuple):
    activations: TensorType
    weights: WeightSpec
    inputs: TensorType | None
    outputs: TensorType | None
    """None keeps that side as it is."""
    min_sqnr: float | None
    selection: Selection
    tuning: Tuning
    overrides: Mapping[str, TensorType]
    stated: tuple[bool, bool] = (False, False)
    """Whether the type of the inputs, and of the outputs, was asked for by name."""

    @property
    def is_plain_int8(self) -> bool:
        """Whether int8 was asked for and nothing said of the weights, so that time counts."""
        return self.activations == TensorType.INT8 and self.tuning.fit_weights is None

    def insists_on_integers(self, tensor: Tensor, graph: Subgraph) -> bool:
        """Whether an input or output has to become an integer, whatever that costs."""
        side = int(tensor not in graph.inputs)
        type_ = (self.inputs, self.outputs)[side]
        return self.stated[side] and type_ is not None and row(type_).is_integer

    def mode(self, activations: TensorType) -> modes.Mode:
        if activations == TensorType.INT16:
            return modes.INT16
        return modes.INT8_PER_AXIS if self.weights.per_axis else modes.INT8
