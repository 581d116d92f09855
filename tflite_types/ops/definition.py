"""`OpDef`: everything that holds for an operator on any target."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

from tflite_types.dtypes.quantization import Quantization
from tflite_types.dtypes.table import TensorType
from tflite_types.errors import UsageError, suggest
from tflite_types.format.table import Array, Table
from tflite_types.graph.operator import Operator
from tflite_types.ops.operand_type import QI8, QI16, QUI8, OperandType
from tflite_types.ops.shape_rules.node import Evaluation, ShapeRule

Range = tuple[float, float]
UNBOUNDED: Range = (-math.inf, math.inf)
NOT_NEGATIVE: Range = (0, math.inf)

ScaleBound = Callable[[TensorType, Sequence[float]], float]
"""Gives the smallest usable output scale, from the type and the largest scale of each input."""

ALL_QUANTIZED = (QI8, QUI8, QI16)


class Role(enum.StrEnum):
    """What an operand is to its operator."""

    DATA = "data"
    WEIGHT = "weight"
    BIAS = "bias"
    STATE = "state"
    INDEX = "index"
    OTHER = "other"


class Operand(NamedTuple):
    name: str
    role: Role
    optional: bool
    variadic: bool

    @classmethod
    def parse(cls, text: str) -> Operand:
        """`name` or `name:role`, then `?` if it is optional or `*` if it repeats."""
        name, _, role = text.rstrip("?*").partition(":")
        return cls(name, Role(role or Role.DATA), text.endswith("?"), text.endswith("*"))


class Call(NamedTuple):
    """How an operator hands its operands, of whatever types, to its subgraphs."""

    first_argument: int | None = 0
    """The inputs before this one are the operator's own. None if it hands nothing over."""
    tests: int = 0
    """How many of its first subgraphs give a condition instead of the operator's results."""
    inlines: bool = False
    """Its one subgraph can be inlined in its place."""
    choose: Callable[[Array, int], int] | None = None
    """Picks the subgraph that runs, from the first input and the number of subgraphs."""


class IntegerFlaw(NamedTuple):
    """What is wrong with an operator's integer kernel on every runtime."""

    blocker: str
    warning: str


@dataclass(eq=False, repr=False)
class OpDef:
    """Creating one defines the operator of that name. `inputs` and `outputs` list `Operand`s."""

    name: str
    input_names: str = ""
    output_names: str = ""
    options: type[Table] | None = None
    _: KW_ONLY

    # How it behaves in a graph.
    pure: bool = True
    """Its outputs follow from its inputs, and it does nothing else."""
    call: Call | None = None
    accesses_variable: bool = False
    in_place: bool = False
    """Its output may share memory with its input."""

    # Shapes, and results for known operands.
    shape: ShapeRule | None = None
    """Without it or a `function`, its outputs keep their stored shapes."""
    function: Callable[..., Any] | None = None
    """For an operator that works element by element: what it does to its broadcast inputs."""
    function_options: Sequence[str] = ()
    """The options that `function` takes after the inputs."""
    evaluate: Evaluation | None = None
    """Computes the results of an operator that has no `function`, for constant folding."""
    moves: bool = False
    """It copies elements of its data inputs, and computes none."""
    reshapes: bool = False
    """Its output is its first input under another shape."""
    keeps_symbols: bool = False
    """It can be evaluated on sizes that are not known, as can any operator that `moves`."""
    reads_only_shape: bool = False
    on_images: bool = False
    """Its data is NHWC."""

    # Types.
    fixed_types: bool = False
    """Other types would give it another meaning."""
    reinterprets: bool = False
    """It turns stored numbers into another type as they are, whatever their scales."""
    rounds: bool = False
    """It belongs to quantization, so a purely float model has none."""
    type_option: tuple[str, int] | None = None
    """An option that repeats the type of an output, and which output."""
    typed_options: Callable[[Operator], Table | None] | None = None
    """The options that go with its present operands."""

    # Values.
    bounds: Range = UNBOUNDED
    """The range that its result stays within."""
    flat_outside: Range = UNBOUNDED
    """Its result no longer changes beyond these inputs, even at 16 bits."""
    keeps_range: bool = False
    """Its result stays within the range of its inputs. `same_scale` implies that."""
    fuses_activation: bool = False
    """Kernels clamp its result as its `fused_activation_function` says."""
    adds: bool = False
    clamps: bool = False
    """It only holds its first input to a bound."""
    mask_depth: Callable[[Operator], float] | None = None
    """An input this far below the others has no effect, so it can stand for minus infinity."""
    index_limit: Callable[[Operator], int] | None = None
    """How many entries its index input chooses from."""

    # Scales.
    same_scale: Sequence[OperandType] = ()
    """The types for which the specification ties the parameters of its inputs and outputs."""
    fixed_outputs: Mapping[OperandType, tuple[float, int]] = field(default_factory=dict)
    least_output_scale: ScaleBound | None = None
    int8_input: int | None = None
    """A data input that stays int8 among int16 activations."""
    compares: bool = False
    integer_flaw: IntegerFlaw | None = None

    # Weights.
    per_axis_dim: int | None = None
    channel_axis: Callable[[Operator], int | None] | None = None
    """In place of `per_axis_dim`, where the axis depends on the node."""
    needs_bias: bool = False
    bias_shift: Callable[[Array, Array], Array | None] | None = None
    """From an error in the weights and the mean of each input channel, the error of each output."""
    copies_weights: bool = False
    """Its output is rows of its weights, with their scale."""
    reads_table: bool = False
    """A constant data input is a weight in all but role, with channels along `table_axis`."""
    table_axis: int | None = None

    def __post_init__(self) -> None:
        # These are never pure, so their definitions need not say so.
        if self.call or self.accesses_variable or f":{Role.STATE}" in self.input_names:
            self.pure = False
        DEFINITIONS[self.name] = self

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def inputs(self) -> list[Operand]:
        return list(map(Operand.parse, self.input_names.split()))

    @cached_property
    def outputs(self) -> list[Operand]:
        return list(map(Operand.parse, self.output_names.split()))

    @cached_property
    def roles(self) -> set[Role]:
        """The roles of its inputs."""
        return {operand.role for operand in self.inputs}

    @property
    def elementwise(self) -> bool:
        return self.function is not None

    @property
    def inlines(self) -> bool:
        return self.call is not None and self.call.inlines

    @property
    def recurrent(self) -> bool:
        return Role.STATE in self.roles

    @property
    def value_role(self) -> Role:
        """The role of the inputs whose values reach the output."""
        return Role.WEIGHT if self.copies_weights else Role.DATA

    @cache  # noqa: B019 - definitions live as long as the process.
    def roles_for(self, inputs: int, outputs: int) -> tuple[list[Role], list[Role]]:
        """The role of each operand of a node with this many inputs and outputs."""
        return _roles(self.inputs, inputs), _roles(self.outputs, outputs)

    @cache  # noqa: B019
    def positions_of(self, role: Role, inputs: int) -> list[int]:
        """The positions of the inputs that have a role, in a node with this many inputs."""
        return [i for i, has in enumerate(_roles(self.inputs, inputs)) if has is role]

    def default_options(self) -> Table | None:
        return self.options() if self.options else None

    def ties_scales(self, type_: OperandType) -> bool:
        """Whether the specification gives its data inputs and outputs the same parameters."""
        return type_ in self.same_scale or self.copies_weights

    def fixed_output(self, type_: OperandType) -> Quantization | None:
        pair = self.fixed_outputs.get(type_)
        return Quantization.of(*pair) if pair else None


@dataclass(eq=False, repr=False, kw_only=True)
class CustomDef(OpDef):
    """A custom operator whose meaning we know. Its operands keep their types, as any one's do."""

    struct_fields: str = ""
    """If its options are a C struct: the names of the integers that it starts with."""
    optional_settings: Mapping[str, bool | int] = field(default_factory=dict)
    """The options that a file may leave out, with the values that then hold."""

    def __post_init__(self) -> None:
        self.pure, self.fixed_types = False, True
        CUSTOM_DEFINITIONS[self.name] = self


def _roles(operands: Sequence[Operand], count: int) -> list[Role]:
    rest = operands[-1].role if operands and operands[-1].variadic else Role.OTHER
    return [operands[i].role if i < len(operands) else rest for i in range(count)]


DEFINITIONS: dict[str, OpDef] = {}
CUSTOM_DEFINITIONS: dict[str, CustomDef] = {}

moving = partial(OpDef, moves=True, same_scale=ALL_QUANTIZED)
"""Defines an operator that only copies elements, so that its outputs keep its inputs' scale."""


@cache
def _unknown(kind: str) -> OpDef:
    """An operator from a newer schema gets a definition that claims nothing."""
    OpDef(kind, pure=False)
    return DEFINITIONS.pop(kind)


def defined(kind: str) -> OpDef:
    return DEFINITIONS.get(kind) or _unknown(kind)


def op_def(op: Operator) -> OpDef:
    code = op.code
    if code.custom in CUSTOM_DEFINITIONS and code.is_custom:
        return CUSTOM_DEFINITIONS[code.custom]
    return DEFINITIONS.get(code.kind) or _unknown(code.kind)


def all_definitions() -> list[OpDef]:
    return [DEFINITIONS[name] for name in sorted(DEFINITIONS)]


def definition_named(text: str) -> OpDef:
    """The definition of an operator as a user may spell it, such as conv_2d or Conv2D."""
    names = {name.replace("_", ""): name for name in DEFINITIONS}
    key = text.upper().removeprefix("TFL.").replace("_", "").replace("-", "")
    if key not in names:
        raise UsageError(f"unknown operator {text!r}.{suggest(text, DEFINITIONS)}")
    return DEFINITIONS[names[key]]
