"""The tail of the arena: what the interpreter and its kernels keep."""

from __future__ import annotations

from collections.abc import Container, Hashable

from tflite_types.errors import ModelError
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.control import ASSIGN_VARIABLE, VAR_HANDLE, resource_key
from tflite_types.targets.base.builds import Build
from tflite_types.targets.micro_memory.blocks import aligned
from tflite_types.targets.micro_memory.kernels import (
    fixed_bytes,
    int_array,
    request,
    tensor_bytes,
)

_ALLOCATORS = {8: 464, 4: 200}
"""By the size of a pointer, with the usual padding between the parts of the tail."""

# The sizes of Micro's structures, in pointers.
_SUBGRAPH = _EVAL_TENSOR = _QUANTIZATION = 3
_TENSOR = 8
_VARIABLE_TABLE, _VARIABLE = 16, {8: 40, 4: 20}


def resource_variables(model: Model) -> set[Hashable]:
    return {resource_key(op) for op in model.operators() if op_def(op) is VAR_HANDLE}


def by_operator(model: Model, placed: Container[Tensor], build: Build) -> dict[Operator, int]:
    """With the state that each is the first to use, unless that is `placed` in the head."""
    found, counted = {}, set[Hashable]()
    handles = {t: resource_key(op) for op in model.operators() for t in op.outputs[:1]}
    for op in model.operators():
        if (fixed := fixed_bytes(op, build)) is None:
            raise ModelError(f"TFLite Micro lacks {op.name}")
        state: dict[Hashable, Tensor] = {
            t: t for t in op.operands() if t.is_variable and t not in placed
        }
        if op_def(op) is ASSIGN_VARIABLE and (handle := op.input(0)) and (value := op.input(1)):
            if key := handles.get(handle):
                state[key] = value
        kept, scratch = request(op, build)
        found[op] = fixed + sum(kept) + build.pointer * len(scratch)
        found[op] += sum(aligned(tensor_bytes(t)) for k, t in state.items() if k not in counted)
        counted.update(state)
    return found


def interpreter_bytes(model: Model, placed: Container[Tensor], build: Build) -> int:
    """All that belongs to no operator."""
    pointer = build.pointer
    size = _ALLOCATORS[pointer] + _SUBGRAPH * pointer * len(model.subgraphs)
    size += _EVAL_TENSOR * pointer * sum(len(graph.tensors) for graph in model.subgraphs)
    if count := len(resource_variables(model)):
        size += _VARIABLE_TABLE + aligned(_VARIABLE[pointer] * count)
    unused = {tensor for tensor in model.tensors() if tensor.is_variable and tensor not in placed}
    unused.difference_update(*(op.operands() for op in model.operators() if unused))
    size += sum(aligned(tensor_bytes(tensor)) for tensor in unused)
    return size + boundary_bytes(model, build)


def boundary_bytes(model: Model, build: Build) -> int:
    """What describes the inputs and outputs to the application. It is allocated last."""
    return sum(
        aligned(build.pointer * len(side)) + sum(aligned(description_bytes(t, build)) for t in side)
        for side in (model.inputs, model.outputs)
    )


def description_bytes(tensor: Tensor, build: Build) -> int:
    """Those of a TfLiteTensor, which has a zero point for each scale."""
    if tensor.quantization is None:
        return _TENSOR * build.pointer
    return (_TENSOR + _QUANTIZATION) * build.pointer + int_array(len(tensor.quantization.scale))
