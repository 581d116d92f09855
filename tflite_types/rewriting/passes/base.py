"""What every pass is."""

from __future__ import annotations

import enum
import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import ClassVar

from tflite_types.advice import Step, option
from tflite_types.dtypes.ir import TypeSpec, element_type
from tflite_types.dtypes.table import TensorType, label
from tflite_types.errors import UsageError
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.selection import Matching


class Preserved(enum.Flag):
    """What a pass promises to leave as it is."""

    NOTHING = 0
    BOUNDARY = enum.auto()
    """The number and order of inputs and outputs; not their types."""
    SHAPES = enum.auto()
    """Stored shapes. It is run on true ones, which stay only if it changes anything."""
    SAMPLES = enum.auto()
    """Which samples fit, even if it fixes an input at its stored size."""
    GRAPH = enum.auto()
    """Every operator and tensor, so it may run on a model whose meaning is in doubt."""


class Pass:
    """One step of a rewrite. Writing new ones is not yet a public interface."""

    _preserves: ClassVar[Preserved] = Preserved.BOUNDARY | Preserved.SHAPES

    def _apply(self, context: Context) -> None:
        """Edit `context.model`, and say in `context.journal` what was done and left."""
        raise NotImplementedError

    def _step(self) -> Step:
        """How messages name it: its class, and the types that it was given."""
        fields = getattr(self, "__dataclass_fields__", {}).values()
        values = [
            getattr(self, field.name) for field in fields if field.repr and field.kw_only is False
        ]
        return Step(type(self).__name__, *[value for value in values if isinstance(value, str)])


def type_among(spec: TypeSpec | None, allowed: Sequence[TensorType], what: str) -> TensorType:
    if spec is None:
        raise UsageError(f"give a type for the {what}")
    if (type_ := element_type(spec).tensor_type) not in allowed:
        raise UsageError(f"{what} can be {', '.join(map(label, allowed))}; not {label(type_)}")
    return type_


def overriding_types(overrides: object, allowed: Sequence[TensorType]) -> dict[str, TensorType]:
    if overrides is None:
        return {}
    if not isinstance(overrides, Mapping):
        raise UsageError(
            f"overrides map selectors to types, as {{'tables': 'int8'}}; not {overrides!r}"
        )
    Matching(list(overrides), None)
    return {selector: type_among(spec, allowed, "weights") for selector, spec in overrides.items()}


def require_whole(step: Pass, *names: str) -> None:
    for name in names:
        if not isinstance(value := getattr(step, name), Integral | None):
            raise UsageError(f"{option(name)} takes a whole number, not {value!r}")


def require_budget(min_sqnr: object) -> None:
    if min_sqnr is not None and not (isinstance(min_sqnr, Real) and math.isfinite(min_sqnr)):
        raise UsageError(f"{option('min_sqnr')} must be a finite number of dB, not {min_sqnr!r}")


def boundary_type(spec: TypeSpec) -> TensorType:
    return type_among(
        spec,
        (
            TensorType.FLOAT32,
            TensorType.FLOAT16,
            TensorType.INT8,
            TensorType.UINT8,
            TensorType.INT16,
        ),
        "inputs and outputs",
    )
