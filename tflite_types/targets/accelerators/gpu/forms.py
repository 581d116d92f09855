"""The operators, versions and types that the accelerator was seen to take, and how it fared."""

from __future__ import annotations

import os

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.families.conversion import DEQUANTIZE
from tflite_types.ops.forms import Form
from tflite_types.ops.operand_type import I32, quantized
from tflite_types.targets.base.kernels import KernelTable
from tflite_types.targets.base.verdicts import Outcome, Site

TAKEN = KernelTable(os.path.join(os.path.dirname(__file__), "forms.json"))
"""It lists no operator and no form that stays on the CPU."""

_I32_WITH_PARAMETERS = quantized(TensorType.INT32)


def outcome(form: Form) -> Outcome | None:
    """None if it leaves these types to the CPU."""
    kernel = TAKEN.get(form.definition)
    if kernel is None:
        return None
    unscaled = form.swapped(_I32_WITH_PARAMETERS, I32, *form.definition.roles)
    return kernel.forms.get(form.key) or kernel.forms.get(unscaled.key)


def is_half_constant(tensor: Tensor, site: Site) -> bool:
    """Whether it is a float16 constant after DEQUANTIZE, which the accelerator reads directly."""
    decoding = site.decoded.get(tensor)
    if decoding is None or decoding.stored.type != TensorType.FLOAT16:
        return False
    return decoding.route == (DEQUANTIZE,)


def is_constant(tensor: Tensor | None, site: Site) -> bool:
    return tensor is not None and (tensor.constant or is_half_constant(tensor, site))


def is_computed(tensor: Tensor | None, site: Site) -> bool:
    return tensor is not None and not is_constant(tensor, site)


def computed_inputs(op: Operator, site: Site) -> list[Tensor]:
    return [tensor for tensor in op.inputs if tensor and is_computed(tensor, site)]
