"""Which operators of a subgraph the GPU gets."""

from __future__ import annotations

from collections.abc import Mapping

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.control import STABLEHLO_COMPOSITE
from tflite_types.ops.families.conversion import DEQUANTIZE
from tflite_types.ops.forms import Form
from tflite_types.ops.operand_type import QI8, QUI8, Spread, quantized
from tflite_types.targets.accelerators.gpu import forms
from tflite_types.targets.accelerators.gpu.constraints import CONSTRAINTS
from tflite_types.targets.accelerators.gpu.layout import RANK
from tflite_types.targets.accelerators.gpu.loading import casts_folded_int64
from tflite_types.targets.base.accelerator import Accelerator, Division, partitions
from tflite_types.targets.base.site import Site

CUSTOM_OPERATORS = (
    *("Convolution2DTransposeBias", "MaxPoolingWithArgmax2D", "MaxUnpooling2D", "Resampler"),
    *("custom_call.GroupNorm", "custom_call.LayerNorm", "custom_call.RmsNorm"),
    *("custom_call.PixelShuffle", "custom_call.absolute_positional_embedding"),
    "custom_call.rotary_positional_embedding",
)
"""Those that the accelerator implements itself."""

_COMPOSITES = (
    *("odml.group_norm", "odml.rms_norm", "odml.scaled_dot_product_attention"),
    "custom_call.rotary_positional_embedding",
)

_SMALLER_PARTITION = (
    "the GPU takes only its largest partition, and other operators on the CPU cut this one off"
)
_IDLE_DECODER = "the GPU reads the float16 constant itself, and the CPU decodes it only once"


class GpuAccelerator(Accelerator):
    title = "the GPU"
    constraints = CONSTRAINTS
    computes_in_half = True

    def declines(self, op: Operator, site: Site) -> str | None:
        if Form.of(op).missing_operand:
            return "it lacks an operand"
        if _decodes_half(op) or casts_folded_int64(op, site):
            return None
        reason = _unknown_kind(op) or _too_many_axes(op, site)
        if reason or op.is_custom or op.callees:
            return reason
        return _wrong_types(op) or _too_new(op) or super().declines(op, site)

    def gets(self, op: Operator, site: Site) -> bool:
        """Whether it computes an operator, or would take one that is in no subgraph yet."""
        if op.outputs and site.graph.producer(op.outputs[0]) is op:
            return op not in site.once(self.divide).on_host
        return self.takes(op, site)

    def divide_around(self, site: Site, declined: Mapping[Operator, str]) -> Division:
        """It takes all of a subgraph, or else only the partition with the most operators."""
        operators = site.graph.operators
        if not (on_host := dict(declined)):
            return Division({}, int(bool(operators)))
        on_host |= dict.fromkeys(filter(_decodes_half, operators), _IDLE_DECODER)
        taken = set(max(partitions(operators, on_host), key=len, default=()))
        left = {op: on_host.get(op, _SMALLER_PARTITION) for op in operators if op not in taken}
        return Division(left, int(bool(taken)))


def _decodes_half(op: Operator) -> bool:
    source = op.input(0)
    if op_def(op) is not DEQUANTIZE or source is None:
        return False
    return source.constant and source.type == TensorType.FLOAT16


def _unknown_kind(op: Operator) -> str | None:
    if op_def(op) is STABLEHLO_COMPOSITE:
        if op.option("name") in _COMPOSITES:
            return None
        return "the GPU has no kernel for this composite, and gets its subgraph apart; inline it"
    known = op.name in CUSTOM_OPERATORS if op.is_custom else forms.kernel(op_def(op))
    return None if known else "the GPU has no such operator"


def _too_many_axes(op: Operator, site: Site) -> str | None:
    if any(len(site.shape(tensor) or ()) > RANK for tensor in op.operands()):
        return f"a tensor has more than {RANK} axes; merge some"
    return None


def _wrong_types(op: Operator) -> str | None:
    form = Form.of(op)
    if forms.outcome(form) or _decodes_integers(op, form):
        return None
    return f"the GPU does not take it with {form.key.words}"


def _decodes_integers(op: Operator, form: Form) -> bool:
    source = op.input(0)
    if form.definition is not DEQUANTIZE or not (source and source.constant):
        return False
    types = (QI8.type, QUI8.type, TensorType.INT4)
    return form.inputs[0] in [quantized(t, s) for t in types for s in (Spread.NONE, Spread.AXIS)]


def _too_new(op: Operator) -> str | None:
    kernel = forms.kernel(op_def(op))
    if kernel and kernel.versions and op.version > kernel.versions[1]:
        return f"the GPU takes it up to version {kernel.versions[1]}, and it has {op.version}"
    return None
