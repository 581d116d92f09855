"""What a target answers about an operator, and the limits that it answers from."""

from __future__ import annotations

import enum
from collections.abc import Callable, Collection, Container, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar, cast

from tflite_types.advice import Remedy
from tflite_types.format.table import Array
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import OpDef
from tflite_types.ops.forms import Form
from tflite_types.ops.patterns.decoding import Decoding, decodings
from tflite_types.ops.patterns.likeness import Repeats
from tflite_types.ops.shape_rules.sizes import known
from tflite_types.ops.shapes.inference import Inference
from tflite_types.targets.base.history import Release

if TYPE_CHECKING:
    from tflite_types.targets.base.target import Target


class Outcome(enum.StrEnum):
    """From best to worst. UNVERIFIED, for lack of a probe, is neither a yes nor a no."""

    RUNS = "runs"
    FRAGILE = "fragile"
    """Right on the kernels that were probed, but not on others that the target is built with."""
    UNVERIFIED = "unverified"
    FAILS = "fails"
    WRONG = "wrong"

    @property
    def broken(self) -> bool:
        return self is Outcome.WRONG or self is Outcome.FAILS


class Fault(NamedTuple):
    """Something to say about one operator. Faults of one code and `variant` are reported as one."""

    code: str
    message: str
    outcome: Outcome = Outcome.FAILS
    remedy: Remedy | None = None
    variant: object = None


class Need(NamedTuple):
    """Something about an operator that older releases get wrong."""

    release: Release
    feature: str


class Placement(NamedTuple):
    """What becomes of an operator on a target."""

    faults: Sequence[Fault] = ()
    form: Form | None = None
    """The form of the kernel that takes it, if one does."""

    @property
    def outcome(self) -> Outcome:
        if not self.faults:
            return Outcome.RUNS
        return max((fault.outcome for fault in self.faults), key=list(Outcome).index)


_Answer = TypeVar("_Answer")


class Site:
    """What surrounds the operators of one subgraph while a target judges them."""

    def __init__(
        self,
        target: Target,
        inference: Inference,
        graph: Subgraph,
        custom_ops: Collection[str] = (),
    ) -> None:
        self.target, self.inference, self.model, self.graph = (
            target,
            inference,
            inference.model,
            graph,
        )
        self.custom_ops = custom_ops
        """The custom operators that the application registers."""
        self._others: dict[Target, Site] = {}
        self._answers: dict[object, Any] = {}

    @classmethod
    def empty(cls, target: Target) -> Site:
        """For questions about an operator apart from its model."""
        graph = Subgraph([], [], [], [])
        return cls(target, Inference(Model([graph])), graph)

    def of(self, target: Target) -> Site:
        """The same place, as another target sees it."""
        if target not in self._others:
            self._others[target] = Site(target, self.inference, self.graph, self.custom_ops)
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
    def _found(self) -> Container[Tensor]:
        return self.inference.at_stored_size.found

    def values(self, tensor: Tensor) -> Array | None:
        """The elements of a small index or shape tensor, if they are known without running."""
        inference = self.inference
        shapes = inference.at_any_size if inference.needs_resizing else inference.at_stored_size
        values = shapes.values(tensor)
        return None if values is None or values.dtype == object else values

    def repeats(self) -> Repeats:
        """The operators that are sure to be judged as an earlier one is."""
        accelerator = self.target.accelerator
        if accelerator and accelerator.minds_neighbours:
            return {}
        return self.inference.repeats(self.graph)

    @cached_property
    def decoded(self) -> dict[Tensor, Decoding]:
        return decodings(self.graph)

    @cached_property
    def outputs(self) -> set[Tensor]:
        return set(self.graph.outputs)

    @cached_property
    def sparse(self) -> set[Tensor]:
        return {tensor for tensor in self.graph.tensors if tensor.sparsity}


Limit = Callable[[Operator, Site], Iterator[Fault]]
"""One thing that a kernel cannot do. Its docstring says what, and it yields each breach."""

_Entry = TypeVar("_Entry")


class ByOperator(Generic[_Entry]):
    """Functions, by the operators that they apply to. It starts with those of `parts`."""

    def __init__(self, *parts: ByOperator[_Entry]) -> None:
        self._by_kind: dict[str, list[_Entry]] = {}
        for part in parts:
            for kind, entries in part._by_kind.items():
                self._by_kind.setdefault(kind, []).extend(entries)

    def on(self, *definitions: OpDef) -> Callable[[_Entry], _Entry]:
        """A decorator that adds one."""

        def add(entry: _Entry) -> _Entry:
            for definition in definitions:
                self._by_kind.setdefault(definition.name, []).append(entry)
            return entry

        return add

    def of(self, op: Operator) -> Sequence[_Entry]:
        return self._by_kind.get(op.code.kind, ())

    def listing(self) -> dict[_Entry, list[str]]:
        """Each one, with the names of its operators."""
        found: dict[_Entry, list[str]] = {}
        for kind, entries in self._by_kind.items():
            for entry in entries:
                found.setdefault(entry, []).append(kind)
        return found


class Limits(ByOperator[Limit]):
    def faults(self, op: Operator, site: Site) -> list[Fault]:
        return [fault for limit in self.of(op) for fault in limit(op, site)]
