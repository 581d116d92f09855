"""One word for how a model computes and stores its weights."""

from __future__ import annotations

from collections.abc import Container

from tflite_types.dtypes.table import TensorType, label, row
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.ops import operands
from tflite_types.ops.patterns.decoding import decodings, is_conversion

_T = TensorType

_COMPUTE_SCHEMES = {
    _T.FLOAT32: "float32",
    _T.FLOAT16: "float16",
    _T.BFLOAT16: "bfloat16",
    _T.INT8: "int8",
    _T.UINT8: "uint8",
    _T.INT16: "int16x8",
}


def scheme(model: Model, repeats: Container[Operator] = ()) -> str:
    """Name a model's scheme, skipping `repeats`, the operators that are like an earlier one."""
    decoded = {t: decoding for g in model.subgraphs for t, decoding in decodings(g).items()}
    operators = [op for op in model.operators() if not (op in repeats or op.writes(decoded))]
    computing = _computing_types(model, operators)
    if len(computing) != 1:
        return "mixed" if computing else "other"
    if computing != {_T.FLOAT32}:
        return _COMPUTE_SCHEMES.get(computing.pop(), "other")
    stored = {decoding.stored.type for decoding in decoded.values()}
    hybrid = any(operands.is_hybrid(op) for op in filter(_computes, operators))
    return _weight_scheme(stored - {_T.FLOAT32, _T.FLOAT64}, hybrid)


def _computes(op: Operator) -> bool:
    return not (op.is_custom or op.callees or is_conversion(op))


def _computing_types(model: Model, operators: list[Operator]) -> set[TensorType]:
    """Find the types computed in. Conversions, calls and custom operators are a last resort."""
    found: set[TensorType] = set()
    for op in filter(_computes, operators):
        found.update([tensor.type for tensor in operands.data_operands(op) if tensor.is_real][:1])
    if not found:
        others = [op for op in operators if not _computes(op)]
        tensors = [t for op in others for t in op.operands() if not t.constant] + model.inputs
        found.update([tensor.type for tensor in tensors if tensor.is_real][:1])
    if found - {_T.FLOAT32} in ({_T.FLOAT16}, {_T.BFLOAT16}):
        found.discard(_T.FLOAT32)  # What is left in float32 lacks a narrow kernel.
    return found


def _weight_scheme(decoded: set[TensorType], hybrid: bool) -> str:
    names = {label(type_) for type_ in decoded if not row(type_).is_integer}
    if hybrid:  # The converter's dynamic-range models decode where there is no hybrid kernel.
        names.add("dynamic-range")
    elif any(row(type_).is_integer for type_ in decoded):
        names.add("weight-only")
    if len(names) != 1:
        return "mixed" if names else "float32"
    name = names.pop()
    return name if name in ("float16", "bfloat16", "weight-only", "dynamic-range") else "other"
