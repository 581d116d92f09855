"""The tail of the arena: what the interpreter and its kernels keep, with 64-bit pointers."""

from __future__ import annotations

from collections.abc import Container, Hashable

from tflite_types.errors import ModelError
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.control import ASSIGN_VARIABLE, VAR_HANDLE, resource_key
from tflite_types.targets.micro_memory.blocks import aligned
from tflite_types.targets.micro_memory.kernels import (
    EVAL_TENSOR,
    POINTER,
    fixed_bytes,
    int_array,
    request,
    tensor_bytes,
)

_ALLOCATORS = 464
"""With the usual padding between the parts of the tail."""
_SUBGRAPH = 3 * POINTER
_BOUNDARY_TENSOR, _QUANTIZATION = 64, 24
_VARIABLE_TABLE, _VARIABLE = 16, 40


def resource_variables(model: Model) -> set[Hashable]:
    return {resource_key(op) for op in model.operators() if op_def(op) is VAR_HANDLE}


def by_operator(model: Model, placed: Container[Tensor]) -> dict[Operator, int]:
    """With the state that each is the first to use, unless that is `placed` in the head."""
    found, counted = {}, set[Hashable]()
    handles = {t: resource_key(op) for op in model.operators() for t in op.outputs[:1]}
    for op in model.operators():
        if (fixed := fixed_bytes(op)) is None:
            raise ModelError(f"TFLite Micro lacks {op.name}")
        state: dict[Hashable, Tensor] = {
            t: t for t in op.operands() if t.is_variable and t not in placed
        }
        if op_def(op) is ASSIGN_VARIABLE and (handle := op.input(0)) and (value := op.input(1)):
            if key := handles.get(handle):
                state[key] = value
        kept, scratch = request(op)
        found[op] = fixed + sum(kept) + POINTER * len(scratch)
        found[op] += sum(aligned(tensor_bytes(t)) for k, t in state.items() if k not in counted)
        counted.update(state)
    return found


def interpreter_bytes(model: Model, placed: Container[Tensor]) -> int:
    """All that belongs to no operator."""
    size = _ALLOCATORS + _SUBGRAPH * len(model.subgraphs)
    size += EVAL_TENSOR * sum(len(graph.tensors) for graph in model.subgraphs)
    if count := len(resource_variables(model)):
        size += _VARIABLE_TABLE + aligned(_VARIABLE * count)
    unused = {tensor for tensor in model.tensors() if tensor.is_variable and tensor not in placed}
    unused.difference_update(*(op.operands() for op in model.operators() if unused))
    size += sum(aligned(tensor_bytes(tensor)) for tensor in unused)
    for side in (model.inputs, model.outputs):
        size += aligned(POINTER * len(side)) + sum(map(_boundary_bytes, side))
    return size


def _boundary_bytes(tensor: Tensor) -> int:
    if tensor.quantization is None:
        return _BOUNDARY_TENSOR
    return aligned(_BOUNDARY_TENSOR + _QUANTIZATION + int_array(len(tensor.quantization.scale)))
