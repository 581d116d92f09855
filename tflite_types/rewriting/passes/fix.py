"""`Fix`: applying `check`'s remedies until none is left to try."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

from tflite_types.checking.examining import examine
from tflite_types.checking.findings import Findings
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.fixing.fallbacks import remove_fallbacks
from tflite_types.rewriting.fixing.remedies import apply_a_remedy
from tflite_types.rewriting.fixing.repairs import lower_versions
from tflite_types.rewriting.passes.base import Pass, Preserved
from tflite_types.rewriting.passes.repack import Repack
from tflite_types.rewriting.transforms.list_lowering import lower_tensor_lists
from tflite_types.rewriting.transforms.replacing import replace_operators
from tflite_types.rewriting.transforms.shaping import store_true_shapes

_MAX_ROUNDS = 16


@dataclass(frozen=True)
class Fix(Pass):
    """Repair what `check` finds for the target. Inputs and outputs keep their types if they can.

    With `keep_io` they must, even if that leaves an error. For a GPU or an NPU, it also brings
    what it can of the operators that would stay on the CPU into forms that are accelerated.
    """

    _: KW_ONLY
    keep_io: bool = False

    _preserves = Preserved.BOUNDARY | Preserved.SAMPLES

    def _apply(self, context: Context) -> None:
        lower_versions(context)
        lower_tensor_lists(context)
        store_true_shapes(context)
        found = _examine(context)
        # Before any cast, which would have to work around them.
        if custom := {op for op in found.replaceable if op.is_custom}:
            replace_operators(context, custom)
            found = _examine(context)
        for _ in range(_MAX_ROUNDS):
            if not apply_a_remedy(context, found, self.keep_io):
                break
            found = _examine(context)
        accelerator = context.target.accelerator
        if accelerator and not accelerator.shares_processor:
            remove_fallbacks(context)
            found = _examine(context)
        for group in found.errors + [group for group in found.fragile if group.remedy]:
            reason = f"could not mend {group.code}: {group.message}"
            for place in group.places:
                context.journal.skip("unmendable", reason, place.name if place else None)
        Repack()._apply(context)


def _examine(context: Context) -> Findings:
    return examine(context.model, context.target, context.custom_ops)
