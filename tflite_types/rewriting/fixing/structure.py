"""The repairs that change a model's operators, shapes or signatures rather than its types."""

from __future__ import annotations

from tflite_types.checking.findings import Findings, Group
from tflite_types.ops.patterns.decoding import boundary_twin
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.transforms.shaping import fix_shapes


def replace_lacking(context: Context, found: Findings) -> None:
    """Replace what can be for any input size. If nothing can, and sizes cannot change, fix them."""
    from tflite_types.rewriting.transforms.replacing import replace_operators

    revision, inference = context.model.revision, found.inference
    replace_operators(context, found.replaceable)
    if context.model.revision != revision or context.target.computes_shapes:
        return
    # Fixing a size that nobody chose would hide the fault, and not mend it.
    if not (inference.needs_resizing or any(g.code == "dynamic-shape" for g in found.errors)):
        fix_shapes(context, {tensor: tensor.shape for tensor in inference.dynamic_inputs})


def mend_signatures(context: Context, group: Group, keep_io: bool) -> None:
    model = context.model
    for signature in model.signatures:
        for pairs, is_input in ((signature.inputs, True), (signature.outputs, False)):
            for name, tensor in pairs:
                if tensor in group.places and (
                    twin := boundary_twin(signature.subgraph, tensor, is_input)
                ):
                    model.point_signature(signature, name, twin, is_input)
                    message = "signature entries moved from inner tensors to inputs and outputs"
                    context.journal.change(group.code, message, name)
