"""`Cut`: other inputs and outputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial

from tflite_types.errors import UsageError
from tflite_types.graph.boundary import Boundary
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import named
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.passes.base import Pass, Preserved
from tflite_types.rewriting.transforms.cutting import cut


@dataclass(frozen=True)
class Cut(Pass):
    """Make these tensors the inputs or the outputs, in this order, and drop what they do not need.

    A tensor goes by its name, by a signature's name for it, or by its index.
    """

    _: KW_ONLY
    input_tensors: Sequence[str | int] | str = ()
    output_tensors: Sequence[str | int] | str = ()

    _preserves = Preserved.SHAPES

    def __post_init__(self) -> None:
        if not (self.input_tensors or self.output_tensors):
            raise UsageError("name the new inputs, the new outputs or both")

    def _apply(self, context: Context) -> None:
        model, journal = context.model, context.journal
        sides = [_names(side) for side in (self.input_tensors, self.output_tensors)]
        operators = list(model.operators())
        old = {graph: Boundary(graph.inputs, graph.outputs) for graph in model.subgraphs}
        signed = {s: [name for name, _ in s.inputs + s.outputs] for s in model.signatures}
        graph = model.edit_boundary(partial(cut, input_names=sides[0], output_names=sides[1]))
        kept = set(model.operators())
        for op in (op for op in operators if op not in kept):
            journal.change("cut", "operators outside the new inputs and outputs removed", op.label)
        _note_boundary(context, graph, old[graph])
        for signature, names in signed.items():
            left = {name for name, _ in signature.inputs + signature.outputs}
            if gone := [name for name in names if name not in left]:
                journal.warn(
                    f"The signature {signature.key!r} no longer has {', '.join(map(repr, gone))}."
                )


def _names(given: Sequence[str | int] | str) -> list[str]:
    return [given] if isinstance(given, str) else list(map(str, given))


def _note_boundary(context: Context, graph: Subgraph, old: Boundary) -> None:
    journal = context.journal
    for side, before, now in zip(old._fields, old, (graph.inputs, graph.outputs), strict=True):
        for tensor in now if now != before else ():
            journal.change("cut", f"{side}, in their new order", tensor.name)
    if old == (graph.inputs, graph.outputs):
        journal.skip("already", "those are the inputs and outputs already", None, partial=False)
    for tensor in graph.inputs:
        if not graph.consumers(tensor) and tensor not in graph.outputs:
            journal.warn(f"No output depends on the input {named(tensor)}.")
