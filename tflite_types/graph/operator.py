"""An operator: one node of a subgraph."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from tflite_types.format._generated import tflite as fb
from tflite_types.format.table import NO_ITEMS, NO_TEXT, Table
from tflite_types.graph.constant import Constant
from tflite_types.graph.tensor import Tensor

if TYPE_CHECKING:
    from tflite_types.graph.subgraph import Subgraph

_CUSTOM = fb.BuiltinOperator.CUSTOM.name


class OpCode(NamedTuple):
    """What an operator does: a BuiltinOperator name, a version, and for CUSTOM its own name."""

    kind: str
    version: int = 1
    custom: str = NO_TEXT
    slot: int | None = None
    """Its index in the file, which it keeps if it can."""

    @property
    def is_custom(self) -> bool:
        return self.kind == _CUSTOM

    @property
    def name(self) -> str:
        return self.custom if self.custom and self.is_custom else self.kind


def builtin_of(code: fb.OperatorCode) -> fb.BuiltinOperator:
    """Old files fill in only the deprecated field, and some new ones only the other."""
    return fb.BuiltinOperator(max(code.builtin_code, code.deprecated_builtin_code))


def deprecated_code(builtin: int) -> int:
    return int(min(builtin, fb.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES))


@dataclass(slots=True, eq=False, repr=False)
class Operator:
    """One node. An absent optional input is None.

    Once it is in a subgraph, that subgraph's methods make every change to it.
    """

    code: OpCode
    inputs: list[Tensor | None]
    outputs: list[Tensor]
    options: Table | None = None
    """Its options table from `tflite_types.schema`, which copies of the model share."""
    intermediates: Sequence[Tensor] = NO_ITEMS
    custom_options: Constant | None = None
    custom_options_format: fb.CustomOptionsFormat = fb.CustomOptionsFormat.FLEXBUFFERS
    mutating_variable_inputs: tuple[bool, ...] = NO_ITEMS
    debug_metadata_index: int = -1
    callees: tuple[Subgraph, ...] = ()
    """The subgraphs that it runs. The model keeps their numbers in `options` current."""

    @property
    def name(self) -> str:
        """The builtin's name, such as CONV_2D, or a custom operator's own."""
        return self.code.name

    @property
    def version(self) -> int:
        return self.code.version

    @property
    def is_custom(self) -> bool:
        return self.code.is_custom

    @property
    def label(self) -> str:
        """What reports call this node: operators have no names of their own, so its output's."""
        return self.outputs[0].name if self.outputs and self.outputs[0].name else self.name

    def writes(self, tensors: Container[Tensor]) -> bool:
        """Whether its first output is one of these."""
        return bool(self.outputs) and self.outputs[0] in tensors

    def input(self, position: int) -> Tensor | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def operands(self) -> list[Tensor]:
        return [*filter(None, self.inputs), *self.outputs]

    def option(self, name: str, default: Any = None) -> Any:
        return getattr(self.options, name, default)

    def copy(self, inputs: list[Tensor | None], outputs: list[Tensor]) -> Operator:
        """The same operator on other tensors, in no subgraph."""
        return Operator(
            self.code,
            inputs,
            outputs,
            self.options,
            self.intermediates,
            self.custom_options,
            self.custom_options_format,
            self.mutating_variable_inputs,
            self.debug_metadata_index,
            self.callees,
        )

    def __repr__(self) -> str:
        return f"<Operator {self.name} v{self.version} -> {[t.name for t in self.outputs]}>"


def with_option(options: Table | None, name: str, value: Any) -> Table | None:
    """An options table with one field changed, if it has that field."""
    if options is None or getattr(options, name, value) == value:
        return options
    return options.replace(**{name: value})


_SUBGRAPH_FIELDS: dict[type, list[str]] = {
    table: names
    for union in fb.Operator.FIELDS
    for table in union.tables
    if (names := [f.name for f in table.FIELDS if "subgraph" in f.name or "computations" in f.name])
}


def subgraph_numbers(options: Table | None) -> list[int]:
    """The numbers of the subgraphs that an options table names."""
    found: list[int] = []
    for name in _SUBGRAPH_FIELDS.get(type(options), ()):
        value = getattr(options, name)
        found += value if isinstance(value, tuple) else [value]
    return found


def with_subgraph_numbers(options: Table | None, numbers: list[int]) -> Table | None:
    """The table that names these subgraphs, in the order of `subgraph_numbers`."""
    rest = iter(numbers)
    for name in _SUBGRAPH_FIELDS.get(type(options), ()):
        old = getattr(options, name)
        new = tuple(next(rest) for _ in old) if isinstance(old, tuple) else next(rest)
        options = with_option(options, name, new)
    return options
