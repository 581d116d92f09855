"""A subgraph, the links between its operators and tensors, and every way to edit it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from tflite_types.dtypes.quantization import Quantization
from tflite_types.format.table import NO_TEXT
from tflite_types.graph.links import Order, Uses
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor

_Part = TypeVar("_Part", Tensor, Operator)


class Subgraph:
    """Tensors, and the operators over them in execution order.

    Change it, its tensors and its operators only through its methods. They keep the links true
    and count `revision` up. The links are built on first use, so reading a model pays nothing.
    """

    def __init__(
        self,
        tensors: list[Tensor],
        inputs: list[Tensor],
        outputs: list[Tensor],
        operators: Sequence[Operator],
        name: str = NO_TEXT,
        debug_metadata_index: int = -1,
    ) -> None:
        self.tensors, self.inputs, self.outputs = tensors, inputs, outputs
        self.name, self.debug_metadata_index = name, debug_metadata_index
        self.revision = 0
        self._listed: Sequence[Operator] | None = operators
        self._order: Order | None = None
        self._uses: Uses | None = None
        self._newcomers: set[Tensor] = set()

    def __repr__(self) -> str:
        return f"<Subgraph {self.name!r}: {len(self.operators)} operators>"

    # Reading

    @property
    def operators(self) -> Sequence[Operator]:
        """In execution order. Edits leave a sequence that was already handed out as it is."""
        if self._listed is None:
            self._listed = list(self._order or ())
        return self._listed

    def producer(self, tensor: Tensor) -> Operator | None:
        return self._links().producers.get(tensor)

    def consumers(self, tensor: Tensor) -> Collection[Operator]:
        """The operators that read a tensor, each once. Copy it to edit while going through it."""
        return self._links().consumers.get(tensor, ())

    def only_consumer(self, tensor: Tensor) -> Operator | None:
        """The operator that alone needs a tensor, which is then no output either."""
        consumers = self.consumers(tensor)
        return next(iter(consumers)) if len(consumers) == 1 and tensor not in self.outputs else None

    def referenced(self, also: Iterable[Tensor] = ()) -> set[Tensor]:
        """The tensors that the boundary, an operator or one of `also` refers to."""
        found: set[Any] = {*self.inputs, *self.outputs, *also}
        for op in self.operators:
            found.update(op.inputs, op.outputs, op.intermediates)
        found.discard(None)
        found.update([part for tensor in found if tensor.blocks for part in tensor.blocks.parts])
        return found

    def unneeded(self, removable: Callable[[Operator], bool]) -> list[Operator]:
        """The removable operators whose results reach no output and no other operator."""
        needed: set[Tensor | None] = set(self.outputs)
        found = []
        for op in reversed(self.operators):
            if needed.isdisjoint(op.outputs) and removable(op):
                found.append(op)
            else:
                needed.update(op.inputs)
        return found

    def forget_links(self) -> None:
        """A user may have changed operands without its methods."""
        self._uses = None

    def _links(self) -> Uses:
        if self._uses is None:
            self._uses = Uses(self.operators)
        return self._uses

    # Editing

    def add(self, tensor: Tensor) -> Tensor:
        """Add a new tensor. If its name is still taken at the next `prune`, it gets a suffix."""
        self.tensors.append(tensor)
        self._newcomers.add(tensor)
        self.revision += 1
        return tensor

    def update(self, part: _Part, **fields: Any) -> _Part:
        """Set fields of one of its tensors or operators. An equal value is no change."""
        changes = {
            name: value for name, value in fields.items() if _differs(getattr(part, name), value)
        }
        if not changes:
            return part
        if self._uses and isinstance(part, Operator):
            self._uses.remove(part)
        for name, value in changes.items():
            object.__setattr__(part, name, value)
        if self._uses and isinstance(part, Operator):
            self._uses.add(part)
        self.revision += 1
        return part

    def set_input(self, op: Operator, position: int, tensor: Tensor | None) -> None:
        inputs = op.inputs + [None] * (position + 1 - len(op.inputs))
        inputs[position] = tensor
        if self._uses:
            self.update(op, inputs=inputs)
        elif inputs != op.inputs:
            op.inputs = inputs
            self.revision += 1

    def set_boundary(self, inputs: list[Tensor], outputs: list[Tensor]) -> None:
        """`Model.set_boundary` also takes the signatures along."""
        if (inputs, outputs) != (self.inputs, self.outputs):
            self.inputs, self.outputs = inputs, outputs
            self.revision += 1

    def insert(self, operators: Iterable[Operator], before: Operator | None = None) -> None:
        """Put operators before one that is in the subgraph, or at the end."""
        for op in operators:
            self._reorder().insert(op, before)
            if self._uses:
                self._uses.add(op)

    def insert_after(self, anchor: Operator, operators: Iterable[Operator]) -> None:
        self.insert(operators, self._reorder().next[anchor])

    def remove(self, op: Operator) -> None:
        self._reorder().remove(op)
        if self._uses:
            self._uses.remove(op)

    def replace(self, op: Operator, operators: Iterable[Operator]) -> None:
        self.insert(operators, op)
        self.remove(op)

    def replace_uses(self, old: Tensor, new: Tensor) -> None:
        """Make every operator that reads one tensor read another."""
        for op in list(self.consumers(old)):
            self.update(op, inputs=[new if tensor is old else tensor for tensor in op.inputs])

    def substitute(self, old: Tensor, new: Tensor) -> None:
        """As `replace_uses`, and the operator that wrote the old tensor writes the new."""
        self.replace_uses(old, new)
        if op := self.producer(old):
            self.update(op, outputs=[new if tensor is old else tensor for tensor in op.outputs])

    def prune(self, removable: Callable[[Operator], bool], kept: Iterable[Tensor] = ()) -> None:
        """Drop the operators and tensors that nothing needs, and settle new tensors' names."""
        for op in self.unneeded(removable):
            self.remove(op)
        alive = self.referenced(kept)
        tensors = [tensor for tensor in self.tensors if tensor in alive]
        self.revision += len(tensors) < len(self.tensors)
        self.tensors = tensors
        self._name_newcomers()

    def index_names(self) -> dict[Tensor, str]:
        """The shortest names that tell its tensors apart: their indices, in base 36."""
        return {tensor: np.base_repr(i, 36).lower() for i, tensor in enumerate(self.tensors)}

    def _name_newcomers(self) -> None:
        taken = {tensor.name for tensor in self.tensors if tensor not in self._newcomers}
        for tensor in filter(self._newcomers.__contains__, self.tensors):
            base, count = tensor.name, 0
            while tensor.name in taken:
                count += 1
                # Past a few tries, jump ahead: thousands of tensors may share one name.
                tensor.name = f"{base}_{count if count < 9 else len(taken) + count}"
            taken.add(tensor.name)
        self._newcomers = set()

    def _reorder(self) -> Order:
        if self._order is None:
            self._order = Order(self.operators)
        self._listed = None
        self.revision += 1
        return self._order

    # Undoing

    def state(self) -> dict[str, Any]:
        """Its attributes, such that later edits leave them alone. Links are built anew."""
        own = {"tensors": [*self.tensors], "_newcomers": {*self._newcomers}}
        return vars(self) | own | {"_listed": self.operators, "_order": None, "_uses": None}


def _differs(old: object, new: object) -> bool:
    # Parameters that mean the same are equal, though only one may be stored as runtimes need it.
    return old is not new and (isinstance(new, Quantization) or old != new)
