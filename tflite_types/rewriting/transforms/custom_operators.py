"""Replacing the custom operators whose meaning we know."""

from __future__ import annotations

from collections.abc import Container

from tflite_types.ops.definition import OpDef, op_def
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.selection import Selection


def replace_custom(context: Context, kinds: Container[OpDef], selection: Selection) -> None:
    """Those that the application registers may mean something else, and stay."""
    known = (op for op in context.model.operators() if op.is_custom and op_def(op) in kinds)
    if chosen := {op for op in known if op.name not in context.custom_ops and selection.admits(op)}:
        from tflite_types.rewriting.transforms.replacing import replace_operators

        replace_operators(context, chosen)
