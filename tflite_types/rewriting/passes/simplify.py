"""`Simplify`: the same results from fewer operators."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from functools import partial

from tflite_types.ops.equivalents.rules import CLEAN_UPS, LATE_CLEAN_UPS
from tflite_types.ops.shapes.inference import Inference
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.metadata.description import reorder_dimension_names
from tflite_types.rewriting.passes.base import Pass, Preserved
from tflite_types.rewriting.transforms.channels import TO_LAST, channels_first, move_channels
from tflite_types.rewriting.transforms.editor import Editor
from tflite_types.rewriting.transforms.leftovers import drop_leftovers
from tflite_types.rewriting.transforms.shaping import store_true_shapes
from tflite_types.rewriting.transforms.transposes import cancel_transposes

_MAX_ROUNDS = 8


@dataclass(frozen=True)
class Simplify(Pass):
    """Fold constants, fuse operators, cancel transposes and drop what is unused, losing nothing.

    With `channels_last`, NCHW image inputs and outputs also become NHWC.
    """

    _: KW_ONLY
    channels_last: bool = False

    _preserves = Preserved.BOUNDARY

    def _apply(self, context: Context) -> None:
        revision = context.model.revision
        drop_leftovers(context)
        store_true_shapes(context)
        if self.channels_last:
            _move_boundary(context)
        editor = Editor(context)
        editor.apply_everywhere(CLEAN_UPS, "simplify")
        for _ in range(_MAX_ROUNDS):
            before = context.model.revision
            for graph in context.model.subgraphs:
                cancel_transposes(editor, graph)
            if context.model.revision == before:
                break
            editor.apply_everywhere(CLEAN_UPS, "simplify")
        editor.apply_everywhere(LATE_CLEAN_UPS, "simplify")
        editor.finish()
        drop_leftovers(context)
        if context.model.revision == revision:
            context.journal.skip("already", "there is nothing to simplify", None, partial=False)


def _move_boundary(context: Context) -> None:
    model, places = context.model, []
    shapes = Inference(model).at_any_size
    for number, graph in enumerate(model.entry_subgraphs()):
        for tensor in channels_first(graph, shapes):
            places.append((number, (graph.inputs + graph.outputs).index(tensor)))
            context.journal.change("channels-last", "inputs and outputs NCHW -> NHWC", tensor.name)
    if not places:
        reason = "no input or output is transposed from or to an image with its channels first"
        context.journal.skip("already", reason, None, partial=False)
        return
    model.edit_boundary(partial(move_channels, places=places))
    reorder_dimension_names(
        context, [position for number, position in places if not number], TO_LAST
    )
