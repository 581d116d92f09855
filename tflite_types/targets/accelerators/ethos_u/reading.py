"""An operator as Vela reads it: from the file alone, without working out shapes or constants."""

from __future__ import annotations

from functools import cache

from tflite_types.dtypes.table import row
from tflite_types.errors import ModelError
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import OpDef, Role, op_def
from tflite_types.ops.families import activation, arithmetic, comparison
from tflite_types.ops.families.conversion import QUANTIZE
from tflite_types.ops.families.dense import BATCH_MATMUL
from tflite_types.ops.families.indexing import GATHER
from tflite_types.ops.families.movement import EXPAND_DIMS, PADV2
from tflite_types.targets.base.reading import Shape
from tflite_types.targets.base.site import Site

_ALL_ARE_DATA = (BATCH_MATMUL, EXPAND_DIMS, GATHER, comparison.SELECT, comparison.SELECT_V2)
_ONLY_FIRST_IS_DATA = (activation.PRELU, PADV2)

_SHAPED_BY_INPUTS = {
    *(arithmetic.ABS, arithmetic.NEG, activation.GELU, activation.ELU, activation.LEAKY_RELU),
    *(arithmetic.ADD, arithmetic.SUB, arithmetic.MUL, arithmetic.DIV, QUANTIZE),
    *(arithmetic.MINIMUM, arithmetic.MAXIMUM, comparison.GREATER, comparison.GREATER_EQUAL),
    *(comparison.EQUAL, comparison.NOT_EQUAL),
    *(comparison.LOGICAL_AND, comparison.LOGICAL_OR, comparison.LOGICAL_NOT),
}
"""The only operators whose result it gives a shape where the file has none."""


@cache
def data_positions(definition: OpDef, count: int) -> list[int]:
    """Of the inputs that the NPU holds as activations."""
    if definition in _ALL_ARE_DATA:
        return list(range(count))
    positions = [i for i, role in enumerate(definition.roles_for(count, 0)[0]) if role is Role.DATA]
    return positions[:1] if definition in _ONLY_FIRST_IS_DATA else positions


def data_inputs(op: Operator) -> list[Tensor]:
    return [t for i in data_positions(op_def(op), len(op.inputs)) if (t := op.inputs[i])]


def shape(tensor: Tensor | None, site: Site) -> Shape:
    """The shape that it compiles for. A dynamic first axis is 1, and any other is negative."""
    if (found := _own_shape(tensor, site)) or tensor is None:
        return found
    writer = site.graph.producer(tensor)
    if writer and op_def(writer) in _SHAPED_BY_INPUTS:
        sources = [_own_shape(source, site) for source in writer.inputs]
        return max(sources, key=len) if sources and all(sources) else ()
    return ()


def _own_shape(tensor: Tensor | None, site: Site) -> Shape:
    if tensor is None:
        return ()
    # What a rewrite only considers loses a misleading signature once it is in the model.
    if tensor.shape_signature and (site.graph.producer(tensor) or tensor in site.graph.inputs):
        return by_signature(tensor)
    return tensor.shape or ((1,) if tensor.constant else ())


def by_signature(tensor: Tensor) -> Shape:
    signature = tensor.shape_signature or tensor.shape
    return (1, *signature[1:]) if signature[:1] == (-1,) else signature


def image(tensor: Tensor | None, site: Site) -> Shape:
    """Its last four sizes, with ones in front where it has fewer."""
    return (1, 1, 1, 1, *shape(tensor, site))[-4:]


def integers(tensor: Tensor | None) -> list[int]:
    """The elements of a constant index tensor, flat. Nothing for any other."""
    if not (tensor and tensor.constant and row(tensor.type).is_integer):
        return []
    try:
        return list(tensor.values().all().tolist())
    except ModelError:
        return []
