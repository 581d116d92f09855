"""What limits read of an operator. An operand that is absent, unknown or damaged gives nothing."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from tflite_types.format._generated import tflite as fb
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import OpDef, op_def
from tflite_types.ops.forms import Form
from tflite_types.ops.operand_type import F32, OperandType
from tflite_types.targets.base.site import Site
from tflite_types.targets.base.verdicts import Outcome

Shape = tuple[int, ...]


@cache
def _positions(definition: OpDef) -> dict[str, int]:
    return {operand.name: i for i, operand in enumerate(definition.inputs)}


def operand_named(op: Operator, name: str) -> Tensor | None:
    """The input that its definition gives this name, or its first output for "output"."""
    if name == "output":
        return op.outputs[0] if op.outputs else None
    return op.input(_positions(op_def(op))[name])


def shape_of(tensor: Tensor | None, site: Site) -> Shape | None:
    return site.shape(tensor) if tensor else None


def stored_shape(op: Operator, position: int) -> Shape:
    tensor = op.input(position)
    return tensor.shape if tensor else ()


def hybrid_weights(op: Operator, form: Form) -> Iterator[tuple[Tensor, OperandType]]:
    """The weights with their type in a form, if that form is hybrid. Otherwise nothing."""
    weight, types = op.input(1), form.key.weights
    if weight and weight.shape and form.key.outputs == (F32,) and types and types[0].quantized:
        yield weight, types[0]


def input_shapes(op: Operator, site: Site) -> list[Shape]:
    """The shapes of the inputs, leaving out those that are unknown."""
    return [shape for tensor in op.inputs if (shape := shape_of(tensor, site)) is not None]


def integers_of(tensor: Tensor | None, site: Site) -> list[int]:
    """The elements of a small index tensor, flat."""
    values = site.values(tensor) if tensor else None
    if values is None or values.dtype.kind not in "iu":
        return []
    return list(values.ravel().tolist())


def unless_resized(tensor: Tensor | None, site: Site, outcome: Outcome) -> Outcome:
    """The outcome of a fault in a tensor's size: only a warning if the size can still change."""
    resizable = tensor and site.target.computes_shapes and -1 in tensor.shape_signature
    return Outcome.RUNS if resizable else outcome


def activation(op: Operator) -> fb.ActivationFunctionType:
    return fb.ActivationFunctionType(op.option("fused_activation_function", 0))


class Cut(NamedTuple):
    """One entry of a STRIDED_SLICE. A bound that its mask switches off is None."""

    begin: int | None
    end: int | None
    stride: int
    shrinks: bool


def cuts(op: Operator, site: Site) -> list[Cut]:
    begins, ends, strides = (integers_of(op.input(position), site) for position in (1, 2, 3))
    begin_mask, end_mask = op.option("begin_mask", 0), op.option("end_mask", 0)
    shrink_mask = op.option("shrink_axis_mask", 0)
    return [
        Cut(
            None if begin_mask >> i & 1 else begin,
            None if end_mask >> i & 1 else end,
            stride,
            bool(shrink_mask >> i & 1),
        )
        for i, (begin, end, stride) in enumerate(zip(begins, ends, strides, strict=False))
    ]


def takes_all(cut: Cut, size: int) -> bool:
    return (
        not cut.shrinks
        and bool(cut.stride)
        and range(size)[cut.begin : cut.end : cut.stride] == range(size)
    )


def shifts_axes(op: Operator) -> bool:
    """Whether the entries of a STRIDED_SLICE do not simply go with its input's axes in turn."""
    return bool(op.option("ellipsis_mask") or op.option("new_axis_mask"))


def depth_multiplier_of_shapes(op: Operator, site: Site) -> int | None:
    """How many output channels a DEPTHWISE_CONV_2D has for each input channel."""
    image, weights = shape_of(op.input(0), site), shape_of(op.input(1), site)
    if not (image and weights and image[-1] > 0) or weights[-1] % image[-1]:
        return None
    return weights[-1] // image[-1]
