"""What the converter declares about each operator, from declared/converter.json."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from tflite_types.ops.definition import OpDef


class Declaration(NamedTuple):
    """Types are the converter's own words, such as `f32`, `qi8`, `tf_quint8` or `any`."""

    inputs: Sequence[str] = ()
    outputs: Sequence[str] = ()
    activation: int = 0
    """The input whose types decide whether the converter lists the operator for a mode."""
    variant_inputs: Sequence[str] = ()
    """The input types of a second declaration of the same operator."""
    quantizable: bool = False
    per_axis: bool = False
    dynamic_range: str | None = None
    """`kernel` or `weight_only`."""
    sparse: bool = False
    mlir_int16: bool = False
    left_out_of_16x8: bool = False

    def input_types(self, position: int) -> list[str]:
        """The last declared input stands for any after it."""
        return self.inputs[min(position, len(self.inputs) - 1)].split() if self.inputs else []


@cache
def declared_table(name: str) -> dict[str, Any]:
    path = os.path.join(os.path.dirname(__file__), f"{name}.json")
    with open(path, encoding="utf-8") as file:
        return dict(json.load(file)["operators"])


@cache
def declaration(definition: OpDef) -> Declaration | None:
    entry = declared_table("converter").get(definition.name)
    return None if entry is None else Declaration(**entry)
