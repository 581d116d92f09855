"""`Site`: the subgraph around an operator, as a target's rules see it."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar, cast

from tflite_types.format.table import Array
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.patterns.decoding import Decoding, decodings
from tflite_types.ops.patterns.likeness import Repeats
from tflite_types.ops.shape_rules.sizes import known
from tflite_types.ops.shapes.inference import Inference
from tflite_types.targets.base.capabilities import Capabilities
from tflite_types.targets.base.verdicts import Rules

_Answer = TypeVar("_Answer")


class Site:
    """What surrounds the operators of one subgraph while a target judges them."""

    def __init__(
        self,
        target: Capabilities,
        inference: Inference,
        graph: Subgraph,
        custom_ops: Collection[str] = (),
    ) -> None:
        self.target, self.graph = target, graph
        self.inference, self.model = inference, inference.model
        self.custom_ops = custom_ops
        """The custom operators that the application registers."""
        self._others: dict[Capabilities, Site] = {}
        self._answers: dict[object, Any] = {}

    @classmethod
    def empty(cls, target: Capabilities) -> Site:
        """A site for questions about an operator that is in no model."""
        graph = Subgraph([], [], [], [])
        return cls(target, Inference(Model([graph])), graph)

    def of(self, target: Capabilities) -> Site:
        """The same subgraph, as another target sees it."""
        if target not in self._others:
            self._others[target] = other = copy.copy(self)
            other.target, other._answers = target, {}
        return self._others[target]

    def once(self, question: Callable[[Site], _Answer]) -> _Answer:
        """The answer to a question about the whole subgraph, which is worked out only once."""
        if question not in self._answers:
            self._answers[question] = question(self)
        return cast("_Answer", self._answers[question])

    def shape(self, tensor: Tensor) -> tuple[int, ...] | None:
        """The shape that a tensor has at the stored input sizes, or else its stored one, if any."""
        if tensor.shape and tensor not in self._found:
            return tensor.shape
        shape = self.inference.at_stored_size.shape(tensor)
        if not self.inference.needs_resizing and (true := known(shape)) is not None:
            return true
        return tensor.shape if tensor.shape or tensor.has_rank or tensor.constant else None

    @cached_property
    def _found(self) -> Collection[Tensor]:
        return self.inference.at_stored_size.found

    def as_run(self, op: Operator) -> Operator:
        """The operator, or a copy whose operands store the shapes that a run gives them."""
        if not (self._found and any(tensor in self._found for tensor in op.operands())):
            return op

        def true(tensor: Tensor) -> Tensor:
            is_stale = tensor in self._found and not self.inference.needs_resizing
            return replace(tensor, **self.inference.true_fields(tensor)) if is_stale else tensor

        return op.copy([t and true(t) for t in op.inputs], list(map(true, op.outputs)))

    def values(self, tensor: Tensor) -> Array | None:
        """The elements of a small index or shape tensor, if they are known without running."""
        inference = self.inference
        shapes = inference.at_any_size if inference.needs_resizing else inference.at_stored_size
        values = shapes.values(tensor)
        return None if values is None or values.dtype == object else values

    @cached_property
    def repeats(self) -> Repeats:
        return self.inference.repeats(self.graph)

    @cached_property
    def decoded(self) -> dict[Tensor, Decoding]:
        return decodings(self.graph)

    @cached_property
    def outputs(self) -> set[Tensor]:
        return set(self.graph.outputs)


Limits = Rules[Site]
"""Rules that look at an operator in its subgraph: at true shapes, index values or neighbours."""
