"""`MetadataFrom`: restoring what another tool dropped."""

from __future__ import annotations

from dataclasses import dataclass

from tflite_types.errors import UsageError
from tflite_types.graph.boundary import Boundary
from tflite_types.graph.constant import InMemory
from tflite_types.graph.model import (
    COMPRESSION_ENTRY,
    DEPENDENCIES_ENTRY,
    MEMORY_PLAN_ENTRY,
    MIN_RUNTIME_ENTRY,
    Model,
    as_model,
)
from tflite_types.graph.tensor import Tensor
from tflite_types.metadata import description
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.metadata.description import follow_boundary
from tflite_types.rewriting.passes.base import Pass, Preserved

_ABOUT_THE_GRAPH = {
    *(COMPRESSION_ENTRY, MEMORY_PLAN_ENTRY, DEPENDENCIES_ENTRY, MIN_RUNTIME_ENTRY),
    *("debug_metadata", "buffer_location", "reduced_precision_support"),
    *("LiteRtStamp", "NPU_BYTE_CODE", "vela_version"),
}
"""Entries that are true only of the graph that they came with."""


@dataclass(frozen=True)
class MetadataFrom(Pass):
    """Restore the metadata and label files of `original`, which must stay open until saving."""

    original: Model

    _preserves = Preserved.BOUNDARY | Preserved.GRAPH

    def _apply(self, context: Context) -> None:
        model, original = context.model, as_model(self.original)
        _require_alike(original, model, "inputs", original.inputs, model.inputs)
        _require_alike(original, model, "outputs", original.outputs, model.outputs)
        entries = [name for name in original.metadata if _restore(context, original, name)]
        for name in entries:
            context.journal.change("metadata", "metadata restored", name)
        files = [name for name in original.associated_files if name not in model.associated_files]
        if files and original.archive:
            model.archive = original.archive.including(model.archive)
        for name in files:
            context.journal.change("associated-file", "associated files restored", name)
        if not (entries or files):
            reason = f"{original.name} has no metadata or files that this model lacks"
            context.journal.skip("absent", reason, None, partial=False)


def _require_alike(
    original: Model, model: Model, side: str, theirs: list[Tensor], ours: list[Tensor]
) -> None:
    shapes = [(a.shape[1:], b.shape[1:]) for a, b in zip(ours, theirs, strict=False)]
    if len(ours) != len(theirs) or any(a and b and a != b for a, b in shapes):
        described, present = ([list(t.shape) for t in tensors] for tensors in (theirs, ours))
        raise UsageError(
            f"{original.name}: its metadata describes {side} of shapes {described}, "
            f"in that order, but {model.name} has {present}"
        )


def _restore(context: Context, original: Model, name: str) -> bool:
    """Copy one entry if that is called for, and return whether it made a difference."""
    model, is_description = context.model, name == description.ENTRY
    if name in _ABOUT_THE_GRAPH or not (is_description or model.entry(name) is None):
        return False
    follow_boundary(context)
    before = model.entry(name)
    model.set_entry(name, InMemory(original.entry(name) or b""))
    if is_description:
        context.described = Boundary.of(original.subgraphs[0])
        follow_boundary(context, by_position=True)
    return model.entry(name) != before
