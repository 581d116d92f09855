"""What makes a model impossible to write without losing or breaking something."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter

from tflite_types.errors import RewriteError
from tflite_types.graph.model import Model
from tflite_types.ops.families.custom import has_file_offsets

COMPILED_FOR_NPU = (
    "it is compiled for an NPU, and writing it would break the absolute offsets of its "
    "bytecode. Rewrite the uncompiled model, then compile that."
)


def require_writable(model: Model) -> None:
    if reason := why_unwritable(model):
        raise RewriteError(f"{model.name}: {reason}")


def newer_schema(unknown_fields: Sequence[str]) -> str:
    return (
        f"it uses a newer schema ({', '.join(unknown_fields)}), and writing it would "
        "drop that. Upgrade tflite-types."
    )


def why_unwritable(model: Model) -> str | None:
    if model.unknown_fields:
        return newer_schema(model.unknown_fields)
    if model.external_buffers or any(map(attrgetter("external_buffer"), model.tensors())):
        files = ", ".join(repr(group.name) for group in model.external_groups) or "unnamed"
        return (
            f"its weights are in external buffers ({files}), which cannot be carried along. "
            "Export the model with its weights inside."
        )
    for op in model.operators():
        if op.custom_options and has_file_offsets(op.code.custom, op.custom_options):
            return COMPILED_FOR_NPU
    return None
