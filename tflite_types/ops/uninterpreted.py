"""The fields that change what an operator means in a way that we do not follow.

Such an operator is *sealed*: no rewrite may change it, its constants or its operands' types.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from tflite_types.format._generated import tflite as fb
from tflite_types.format.table import Kind, Table
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor

OPTIONS: dict[type, Sequence[str]] = {
    fb.FullyConnectedOptions: ("quant_spec", "weights_format"),
    fb.LSTMOptions: ("kernel_type",),
}
"""The options that seal an operator unless they are empty or 0."""


def uninterpreted(op: Operator) -> str | None:
    """What seals an operator, if anything does."""
    if op.options is not None and (found := _in_options(op.options)):
        return found
    for tensor in op.inputs + op.outputs:
        if tensor and tensor.annotations and has_custom_quantization(tensor):
            return "an operand's custom quantization"
    return None


def has_custom_quantization(tensor: Tensor) -> bool:
    return tensor.annotations is not None and tensor.annotations.details is not None


def _in_options(options: Table) -> str | None:
    kind: type = type(options)
    for name in OPTIONS.get(kind, ()):
        if getattr(options, name):
            return f"its option {name}"
    for name, values in _enumerations(kind):
        if (value := getattr(options, name)) not in values:
            return f"the value {int(value)} of its option {name}"
    return None


@cache
def _enumerations(kind: type[Table]) -> list[tuple[str, frozenset[int]]]:
    """The fields that hold one value of an enumeration, with the values that our schema has."""
    return [
        (field.name, frozenset(field.enum))
        for field in kind.FIELDS
        if field.enum and field.kind is Kind.SCALAR
    ]
