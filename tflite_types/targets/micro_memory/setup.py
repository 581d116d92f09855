"""The memory that `AllocateTensors` needs only while it runs, where the head will be."""

from __future__ import annotations

from collections.abc import Iterator

from tflite_types.graph.operator import Operator
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.families.activation import TANH
from tflite_types.ops.families.convolution import CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV
from tflite_types.ops.families.movement import CONCATENATION
from tflite_types.ops.families.reduction import REDUCTIONS
from tflite_types.targets.base.builds import Build
from tflite_types.targets.micro_memory.blocks import aligned
from tflite_types.targets.micro_memory.head import Head
from tflite_types.targets.micro_memory.kernels import request
from tflite_types.targets.micro_memory.tail import description_bytes

_SPARE_REQUESTS = 12
"""The table of scratch buffers always has room for so many more."""
_PLANNER_ENTRY = 40

_TWICE = (CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV, *REDUCTIONS)
_FIRST_TWICE = (TANH, CONCATENATION)
"""The kernels that have all operands but the bias described twice, and those that have one."""


def peak(head: Head, build: Build, tail: int) -> int:
    """The most in use at once, with the `tail` as it is when all kernels have been prepared."""
    model = head.model
    buffers = sum(map(len, head.scratch.values()))
    tensors = sum(len(graph.tensors) for graph in model.subgraphs)
    lifetimes = build.pointer * len(model.subgraphs) + (2 * build.pointer + 16) * (
        tensors + buffers
    )
    planning = aligned(lifetimes) + _PLANNER_ENTRY * (len(head.sizes) + buffers)
    requests = aligned((build.pointer + 8) * (buffers + _SPARE_REQUESTS))
    return tail + requests + max(planning, *_while_preparing(head, build), 0)


def _while_preparing(head: Head, build: Build) -> Iterator[int]:
    """For each operator, its descriptions of tensors, less what later ones will add to the tail."""
    later = 0
    for op in reversed(list(head.model.operators())):
        yield _descriptions(op, build) - later
        later += sum(request(op, build).kept)


def _descriptions(op: Operator, build: Build) -> int:
    described = [*op.operands(), *op.intermediates[-1:]]
    if op_def(op) in _TWICE:
        described += [t for t in op.operands() if t not in operands.inputs(op, Role.BIAS)]
    elif op_def(op) in _FIRST_TWICE:
        described += op.operands()[:1]
    return sum(-(-description_bytes(tensor, build) // 8) * 8 for tensor in described)
