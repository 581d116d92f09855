"""Fusing operators before they are quantized.

An integer RELU, or a MUL by a constant, takes a pass over its data and a rounding of its own, and
a delegate may have no kernel for it. Within the layer before it, it costs neither.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import op_def
from tflite_types.ops.equivalents.arithmetic import unfused
from tflite_types.ops.equivalents.draft import Draft, Rule, drafted
from tflite_types.ops.equivalents.fusing import fused_padding
from tflite_types.ops.equivalents.rules import FUSIONS
from tflite_types.ops.families.convolution import TRANSPOSE_CONV
from tflite_types.ops.numerics.clamping import fused, unclamped
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.transforms.editor import Editor
from tflite_types.targets.base.history import first_release
from tflite_types.targets.base.site import Site
from tflite_types.targets.modes.measured import MeasuredSupport, static_form
from tflite_types.targets.modes.replacing import FitsMode
from tflite_types.targets.modes.table import Mode
from tflite_types.targets.versions import needed_version


def fuse(context: Context, mode: Mode, chosen: Callable[[Operator], bool]) -> None:
    """Fuse the chosen operators with one another, where the result can be in the mode."""
    fuser = _Fuser(context, mode, chosen)
    fuser.apply_everywhere(FUSIONS, "fuse", chosen)
    fuser.finish()


def unfuse_transposed(context: Context) -> None:
    """Leave no activation in a TRANSPOSE_CONV, where some runtimes would ignore it."""
    found = [
        (graph, op)
        for graph in context.model.subgraphs
        for op in graph.operators
        if op_def(op) is TRANSPOSE_CONV and fused(op)
    ]
    if not found:
        return
    editor = Editor(context)
    for graph, op in found:
        if (draft := drafted(unfused, op, graph, editor.around)) and editor.accepts(draft):
            editor.commit(draft)
    editor.finish()


class _Fuser(Editor):
    def __init__(self, context: Context, mode: Mode, chosen: Callable[[Operator], bool]) -> None:
        super().__init__(context, for_integers=True)
        self.mode, self.chosen = mode, chosen
        self.in_mode = FitsMode(MeasuredSupport(context.target), mode)

    def accepts(self, draft: Draft) -> bool:
        site = self.sites[draft.graph]
        usable = all(self._fits(op, site) and self._is_old_enough(op) for op in draft.operators)
        return usable and all(map(self.chosen, _absorbed(draft)))

    def _fits(self, op: Operator, site: Site) -> bool:
        """Some integer kernels ignore a fused activation."""
        form, faults = static_form(op, self.mode, site.decoded), self.context.target.form_faults
        return self.in_mode(op, site) and len(faults(op, form)) <= len(faults(unclamped(op), form))

    def _is_worthwhile(self, rule: Rule, draft: Draft) -> bool:
        """With a stride, SAME padding depends on the size, and programs resize undeclared too."""
        strided = draft.op.option("stride_h", 1) > 1 or draft.op.option("stride_w", 1) > 1
        return not (rule is fused_padding and strided) and self.accepts(draft)

    def _is_old_enough(self, op: Operator) -> bool:
        oldest = self.context.target.release if self.context.target.has_releases else None
        first = oldest and first_release(op.code._replace(version=needed_version(op)))
        return not (oldest and first and oldest.lacks(first))


def _absorbed(draft: Draft) -> Iterator[Operator]:
    """The operators whose work a draft takes over, on the way from its inputs to its result."""
    given = {tensor for op in draft.operators for tensor in op.inputs}.union(draft.equal.values())
    pending = [draft.replaced]
    for op in pending:
        yield op
        writers = (draft.graph.producer(t) for t in op.inputs if t and t not in given)
        pending += [writer for writer in writers if writer and writer not in pending]
