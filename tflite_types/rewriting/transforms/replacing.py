"""Replacing the operators that a target lacks, or cannot take as they are."""

from __future__ import annotations

from collections.abc import Collection, Container

from tflite_types.checking.findings import Findings
from tflite_types.graph.operator import Operator
from tflite_types.ops.equivalents.arithmetic import in_float
from tflite_types.ops.operands import gives_float32
from tflite_types.ops.patterns.decoding import is_conversion
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.transforms.editor import Editor, is_in
from tflite_types.rewriting.transforms.shaping import fix_shapes
from tflite_types.targets.base.site import Site
from tflite_types.targets.replacing import MAX_DEPTH, Fits, Replacer

FLOAT_AGAIN = "float-again"
"""The code for an operator whose integer form turned out to be at fault, only once it was made."""


def replace_operators(
    context: Context,
    chosen: Container[Operator],
    fits: Fits | None = None,
    *,
    for_integers: bool = False,
) -> None:
    """Replace those of the chosen operators for which there are others that all `fit`."""
    from tflite_types.ops.equivalents.rules import TIDYING  # Most models need none.

    editor = Editor(context, for_integers=for_integers)
    replacer = Replacer(editor.around, fits or context.target.computes, floats=not for_integers)
    for graph, site in editor.sites.items():
        made: list[Operator] = []
        for op in graph.operators:
            if op in chosen and is_in(graph, op):
                made += (new := _replace(editor, replacer, site, op, MAX_DEPTH))
                _note_if_float_again(context, op, new)
        readers = {reader for op in made for t in op.outputs for reader in graph.consumers(t)}
        near = readers.union(made)
        editor.apply(TIDYING, "replace", graph, filter(near.__contains__, graph.operators))
    editor.finish()


def _note_if_float_again(context: Context, op: Operator, new: list[Operator]) -> None:
    """A request for integers is then met only partly."""
    journal = context.journal
    if any(gives_float32(each) and not is_conversion(each) for each in new):
        if any(
            change.code == "quantize" and op.label in change.names for change in journal.changes
        ):
            reason = (
                f"{op.name} stays float: {context.target.title} cannot run it in integers there"
            )
            journal.skip(FLOAT_AGAIN, reason, op.label)


def replace_faulty(context: Context, found: Findings, chosen: Collection[Operator]) -> None:
    """If replacing them takes fixed sizes and the target cannot resize, fix the sizes for it."""
    replace_operators(context, chosen)
    left = set(context.model.operators()).intersection(chosen)
    inference = found.inference
    if not (left and inference.dynamic_inputs) or context.target.computes_shapes:
        return
    # Fixing a size that nobody chose would hide the fault, and not repair it.
    if not (inference.needs_resizing or any(g.code == "dynamic-shape" for g in found.errors)):
        fix_shapes(context, {tensor: tensor.shape for tensor in inference.dynamic_inputs})
        replace_operators(context, left)


def _replace(
    editor: Editor, replacer: Replacer, site: Site, op: Operator, depth: int
) -> list[Operator]:
    """Returns the operators that now do its work."""
    found = replacer.replacement(op, site, depth)
    if found is None or not editor.commit(found.draft):
        return [op]
    editor.note("replace", found.rule, found.draft)
    if found.rule is in_float:
        editor.context.journal.warn(
            f"{op.name} is computed in float32, for want of an integer kernel that "
            f"{site.target.title} gets right."
        )
    return [
        final
        for new in found.draft.operators
        for final in (
            [new]
            if replacer.fits(new, site)
            else _replace(editor, replacer, site, new, found.depth - 1)
        )
    ]
