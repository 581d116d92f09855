"""`Plan`: everything that decides how a float model is quantized."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.rewriting.quantization.statistics import Statistics
from tflite_types.rewriting.retyping.representation import Rep
from tflite_types.rewriting.weight_request import Request
from tflite_types.targets.modes import table as modes

_T = TensorType


class Layer(NamedTuple):
    """What a search widens as one: an operator with its weights, or a weight alone."""

    op: Operator | None
    weights: tuple[Tensor, ...]


@dataclass(frozen=True)
class Plan:
    """A plan for the weights alone has only the first field."""

    weights: Request
    activations: TensorType | None = None
    """The integer type that was asked for."""
    operators: Mapping[Operator, TensorType] = field(default_factory=dict)
    """The type that each quantized operator computes in. The others stay float."""
    statistics: Statistics = field(default_factory=dict)
    entries: Collection[Subgraph] = ()
    """The subgraphs whose inputs and outputs get the next two types."""
    inputs: TensorType | None = None
    outputs: TensorType | None = None
    """None keeps that side as it is."""
    wide: Mapping[Tensor, TensorType] = field(default_factory=dict)
    """The inputs and outputs that need a wider type than the others."""
    known_inputs: Mapping[Tensor, Rep] = field(default_factory=dict)
    """The inputs whose range does not depend on the samples, each as it is in 8 bits."""
    corrects_bias: bool = False

    def mode(self, activations: TensorType) -> modes.Mode:
        """The mode of an operator that computes in this type."""
        if activations == _T.INT16:
            return modes.INT16
        return modes.INT8 if self.weights.per_tensor else modes.INT8_PER_AXIS

    def with_weights(self, **changes: object) -> Plan:
        return replace(self, weights=self.weights._replace(**changes))  # type: ignore[arg-type]

    def taking(self, layers: Collection[Layer], other: Plan) -> Plan:
        """This plan, with some layers as another plan has them."""
        changed = {layer.op for layer in layers}
        operators = {op: type_ for op, type_ in self.operators.items() if op not in changed}
        operators |= {op: type_ for op, type_ in other.operators.items() if op in changed}
        types = {w.data: other.weights.type_of(w) for layer in layers for w in layer.weights}
        return replace(self, operators=operators).with_weights(
            types={**self.weights.types, **types}
        )


class IntegerRequest(NamedTuple):
    """What the user asks of full integer quantization."""

    plan: Plan
    """The types. It names no operators yet."""
    overrides: Mapping[str, TensorType]
    named_sides: tuple[bool, bool]
    """Whether the user named the type of the inputs, and that of the outputs."""
