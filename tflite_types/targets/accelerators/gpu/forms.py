"""The operators, versions and types that the accelerator was seen to take, and how it fared."""

from __future__ import annotations

from tflite_types.dtypes.table import TensorType
from tflite_types.format.table import Array
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import OpDef
from tflite_types.ops.families.arithmetic import ADD, ADD_N
from tflite_types.ops.families.conversion import CAST, DEQUANTIZE
from tflite_types.ops.forms import Form
from tflite_types.ops.operand_type import I32, QI8, QUI8, quantized
from tflite_types.targets.base.kernels import Kernel, KernelTable
from tflite_types.targets.base.site import Site
from tflite_types.targets.base.verdicts import Outcome

TAKEN = KernelTable("accelerators/gpu/forms")
"""It lists no operator and no form that stays on the CPU."""

_I32_WITH_PARAMETERS = quantized(TensorType.INT32)


def kernel(definition: OpDef) -> Kernel | None:
    """The probes give ADD_N three inputs. With two, the accelerator reads it as ADD."""
    return TAKEN.get(ADD if definition is ADD_N else definition)


def outcome(form: Form) -> Outcome | None:
    """None if it leaves these types to the CPU."""
    if (taken := kernel(form.definition)) is None:
        return None
    if form.definition is ADD_N and I32 in form.key.data:
        return None
    if form.definition is CAST and {QI8, QUI8} & {*form.key.data, *form.key.outputs}:
        return Outcome.WRONG  # It casts the real values, where the processor casts the stored ones.
    unscaled = form.swapped(_I32_WITH_PARAMETERS, I32, *form.definition.roles)
    return taken.forms.get(form.key) or taken.forms.get(unscaled.key)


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


def real_constant(tensor: Tensor | None, site: Site) -> Array | None:
    """The numbers that a constant stands for. Ask only for small ones."""
    if tensor is None or not is_constant(tensor, site):
        return None
    return (tensor if tensor.constant else site.decoded[tensor].stored).real_values().all()
