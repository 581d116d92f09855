"""Operator versions as the converter assigns them, from the rules in declared/versions.json."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from tflite_types.dtypes.table import TensorType
from tflite_types.format.table import OpenEnum
from tflite_types.graph.operator import OpCode, Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.declared.converter import declared_table
from tflite_types.ops.definition import Role

_SIXTEEN_BY_EIGHT = {
    "CONV_2D": 4,
    "DEPTHWISE_CONV_2D": 1,
    "FULLY_CONNECTED": 7,
    "TRANSPOSE_CONV": 1,
}
"""The least versions of these kernels. The rules were written for int16 weights, and miss them."""


def _scale_count(tensor: Tensor) -> int:
    return len(tensor.quantization.scale) if tensor.quantization else 0


def _scales_match(tensor: Tensor, axis: int) -> bool:
    return _scale_count(tensor) > 0 and tensor.shape[axis : axis + 1] == (_scale_count(tensor),)


def _grouped(op: Operator) -> bool:
    data, weights = op.input(0), op.input(1)
    return bool(data and weights and data.shape and data.shape[3:4] != weights.shape[3:4])


def _rescale_at_least_one(op: Operator) -> bool:
    scales = [t.quantization.scale[0] for t in op.operands() if t.quantization]
    with np.errstate(all="ignore"):
        return len(scales) == 3 and all(scales) and bool(scales[0] * scales[1] / scales[2] >= 1)


_TENSOR_SUBJECTS: dict[str, Callable[[Tensor], Any]] = {
    "type": lambda t: t.type._name_,
    "rank": lambda t: len(t.shape),
    "has_quantization": lambda t: bool(t.quantization or t.annotations or t.blocks),
    "scale_count": _scale_count,
    "scales_match_dim0": lambda t: _scales_match(t, 0),
    "scales_match_dim3": lambda t: _scales_match(t, 3),
    "scales_match_quantized_dim": lambda t: bool(
        t.quantization and _scales_match(t, t.quantization.axis)
    ),
    "sparse": lambda t: t.sparsity is not None,
}

_HAS_OPTIONS = "options.present"
_OPERATOR_SUBJECTS: dict[str, Callable[[Operator], Any]] = {
    "inputs.count": lambda op: len(op.inputs),
    "inputs.max_rank": lambda op: max((len(t.shape) for t in op.inputs if t), default=0),
    "inputs.broadcast": lambda op: len({t.shape for t in op.inputs[:2] if t}) > 1,
    # The converter asks this of 16x8 layers, though only an int32 bias needs the later kernel.
    _HAS_OPTIONS: lambda op: any(
        t.type == TensorType.INT32 for t in operands.inputs(op, Role.BIAS)
    ),
    "conv.grouped": _grouped,
    "mul.rescale_at_least_one": _rescale_at_least_one,
}


def _option_reader(name: str, values: Any) -> Callable[[Operator], Any]:
    # With no options table, every field reads as zero; the rules name that member NONE.
    absent = "NONE" if isinstance(values[0], str) else 0
    return lambda op: v.name if isinstance(v := op.option(name, absent), OpenEnum) else v


def _operand_reader(owner: str, name: str) -> Callable[[Operator], Any]:
    """`owner` is such as in0 or out1."""
    read, index, is_input = _TENSOR_SUBJECTS[name], int(owner[-1]), owner.startswith("in")
    absent = "NONE" if name == "type" else 0

    def read_operand(op: Operator) -> Any:
        tensors = op.inputs if is_input else op.outputs
        tensor = tensors[index] if index < len(tensors) else None
        return read(tensor) if tensor else absent

    return read_operand


class _Clause:
    """One condition of a rule: a subject is `in` or `not_in` some values, or `>` one."""

    def __init__(self, subject: str, relation: str, values: Any) -> None:
        self.subject, self.relation, self.values = subject, relation, values
        owner, name = subject.split(".")
        if subject in _OPERATOR_SUBJECTS:
            self.read = _OPERATOR_SUBJECTS[subject]
        elif owner == "options":
            self.read = _option_reader(name, values)
        else:
            self.read = _operand_reader(owner, name)

    def holds(self, op: Operator) -> bool:
        if self.relation == ">":
            return bool(self.read(op) > self.values)
        return (self.read(op) in self.values) == (self.relation == "in")

    def words(self, op: Operator) -> str:
        name = re.sub(r"^(in|out)(\d)\.", r"\1put \2 ", self.subject).removeprefix("options.")
        name = name.replace(".", " ").removesuffix(" type")
        name = re.sub(r"scales_match_\w+", "is per-axis", name)
        value = self.read(op)
        return name if value is True and self.relation == "in" else f"{name} is {value}"


class _Rule(NamedTuple):
    version: int
    clauses: list[_Clause]


@cache
def _rules(kind: str) -> list[_Rule]:
    listed = declared_table("versions").get(kind, {}).get("rules", [])
    return [_Rule(version, [_Clause(*clause) for clause in clauses]) for version, clauses in listed]


def _matching_rule(op: Operator) -> _Rule:
    for rule in _rules(op.code.kind):
        for clause in rule.clauses:
            if not clause.holds(op):
                break
        else:
            return rule
    return _Rule(1, [])


def converter_version(op: Operator) -> int:
    """The version that the converter's rules call for."""
    least = _SIXTEEN_BY_EIGHT.get(op.code.kind, 1) if is_sixteen_by_eight(op) else 1
    return max(_matching_rule(op).version, least)


def is_sixteen_by_eight(op: Operator) -> bool:
    return op.code.kind in _SIXTEEN_BY_EIGHT and any(t.type == TensorType.INT16 for t in op.outputs)


def version_feature(op: Operator) -> str:
    """What about an operator calls for that version."""
    clauses = [c for c in _matching_rule(op).clauses if c.subject != _HAS_OPTIONS]
    return ", ".join(clause.words(op) for clause in clauses) or "the operator itself"


def declared_release(code: OpCode) -> str | None:
    """The first release with this operator at this version, if the converter's table has one."""
    releases: dict[str, str] = declared_table("versions").get(code.kind, {}).get("releases", {})
    return releases.get(str(code.version))
