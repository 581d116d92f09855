"""`Option`: setting one option of every operator of a kind."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import Any

import numpy as np

from tflite_types.advice import Step
from tflite_types.dtypes.table import TensorType
from tflite_types.errors import RewriteError, UsageError, nearest
from tflite_types.format.table import Kind
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.ops.custom_options import changed_options, custom_options
from tflite_types.ops.definition import CustomDef, op_def
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.editing import refresh
from tflite_types.rewriting.passes.base import Pass, Preserved
from tflite_types.rewriting.transforms.shaping import correct_stored_shapes


@dataclass(frozen=True)
class Option(Pass):
    """Set an option, as in `Option("TFLite_Detection_PostProcess.max_detections", 50)`.

    The shapes that follow from it are stored. A value may also be given as text.
    """

    name: str
    value: bool | int | float | str

    _preserves = Preserved.BOUNDARY

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and all(self.name.rpartition("."))):
            raise UsageError(
                "an option is named OPERATOR.NAME, such as "
                f"TFLite_Detection_PostProcess.max_detections; got {self.name!r}"
            )

    def _step(self) -> Step:
        return Step("Option", self.name, self.value)

    def _apply(self, context: Context) -> None:
        kind, _, name = self.name.rpartition(".")
        kinds = list(dict.fromkeys(op.name for op in context.model.operators()))
        if kind not in kinds:
            raise UsageError(f"the model has no operator {kind!r}.{nearest(kind, kinds)}")
        edit = partial(_set_option, kind=kind, name=name, value=self.value)
        changed = context.model.edit_boundary(edit)
        for op in changed:
            context.journal.change("option", f"{self.name} set to {self.value}", op.label)
        if not changed:
            reason = f"{self.name} is {self.value} already"
            context.journal.skip("already", reason, None, partial=False)


def _set_option(model: Model, kind: str, name: str, value: object) -> list[Operator]:
    """Return the operators that have changed."""
    changed = []
    for graph in model.subgraphs:
        for op in (op for op in graph.operators if op.name == kind):
            present = _settable(op)
            if name not in present:
                raise UsageError(f"{kind} has no option {name!r} to set.{nearest(name, present)}")
            if (new := _like(present[name], value, f"{kind}.{name}")) != present[name]:
                graph.update(op, **_with_setting(op, name, new))
                refresh(graph, op)
                changed.append(op)
    if changed:
        correct_stored_shapes(model)
    return changed


def _settable(op: Operator) -> dict[str, Any]:
    """Types and the numbers of subgraphs follow from the graph."""
    definition = op_def(op)
    if op.is_custom:
        optional = definition.optional_settings if isinstance(definition, CustomDef) else {}
        return {**optional, **custom_options(op)}
    table = None if op.callees else op.options or definition.default_options()
    fields = (field for field in (table.FIELDS if table else ()) if field.kind is Kind.SCALAR)
    return {
        field.name: field.enum(getattr(table, field.name))
        if field.enum
        else getattr(table, field.name)
        for field in fields
        if field.enum is not TensorType
    }


def _with_setting(op: Operator, name: str, value: Any) -> dict[str, Any]:
    if not op.is_custom:
        table = op.options or op_def(op).default_options()
        return {"options": table and table.replace(**{name: value})}
    try:
        return {"custom_options": changed_options(op, {name: value})}
    except ValueError as error:
        raise RewriteError(f"{op.name} cannot be changed: {error}") from error


def _like(present: object, value: object, name: str) -> Any:
    """The value, in the type that the option has now."""
    text = value.name if isinstance(value, Enum) else str(value)
    choices: dict[str, object] = {}
    if isinstance(present, Enum):
        choices = {choice.name.lower(): choice for choice in type(present)}
    elif isinstance(present, bool):
        choices = {"true": True, "false": False}
    if choices:
        if text.lower() not in choices:
            raise UsageError(f"{name} is one of {', '.join(choices)}; got {value!r}")
        return choices[text.lower()]
    if isinstance(present, str):
        return text
    try:
        number = int(text) if isinstance(present, int) else float(np.float32(text))
    except ValueError:
        number = math.nan
    if not abs(number) < (1 << 31 if isinstance(present, int) else math.inf):
        wanted = "whole number" if isinstance(present, int) else "number"
        raise UsageError(f"{name} takes a {wanted}; got {value!r}")
    return number
