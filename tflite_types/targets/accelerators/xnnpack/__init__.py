"""XNNPACK, the delegate that LiteRT applies by default. It computes on the processor too."""

from __future__ import annotations

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.control import VAR_HANDLE
from tflite_types.ops.families.custom import MEDIAPIPE
from tflite_types.ops.forms import Form
from tflite_types.targets.accelerators.xnnpack import forms
from tflite_types.targets.accelerators.xnnpack.constraints import CONSTRAINTS
from tflite_types.targets.accelerators.xnnpack.mediapipe import left_by_xnnpack
from tflite_types.targets.accelerators.xnnpack.unpacking import is_unpacked
from tflite_types.targets.base.accelerator import Accelerator
from tflite_types.targets.base.site import Site

_ATTENTION = "odml.scaled_dot_product_attention"
_FEEDS_HOST = "it decodes a constant for an operator that stays there"


class Xnnpack(Accelerator):
    title, host = "XNNPACK", "LiteRT's built-in kernels"
    constraints = CONSTRAINTS
    shares_processor, depends_on_neighbours = True, False

    def declines(self, op: Operator, site: Site) -> str | None:
        if op_def(op) is VAR_HANDLE or (op.outputs and is_unpacked(op.outputs[0], site)):
            return None
        if op_def(op) in MEDIAPIPE:
            return left_by_xnnpack(op, site)
        if _ATTENTION in (op.name, op.option("name")):
            floats = all(t.type == TensorType.FLOAT32 for t in op.inputs[:1] if t)
            return None if floats else "XNNPACK has only a float32 kernel for it"
        return forms.objection(Form.of(op)) or super().declines(op, site)

    def declined(self, site: Site) -> dict[Operator, str]:
        """A decoder or a variable handle stays on the host with the operators that it serves."""
        found, graph = super().declined(site), site.graph
        for op in list(found):
            for tensor in op.inputs:
                if tensor and is_unpacked(tensor, site):
                    found[site.decoded[tensor].steps[-1]] = _FEEDS_HOST
        for op in graph.operators:
            if op.code.kind == VAR_HANDLE.name and op.outputs:
                if all(user in found for user in graph.consumers(op.outputs[0])):
                    found[op] = "XNNPACK neither reads nor writes its variable"
        return found


DELEGATE = Xnnpack()
