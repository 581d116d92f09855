"""The weights of the operators that compute in integers, whose biases follow their scales."""

from __future__ import annotations

from tflite_types.advice import FLOAT_ACTIVATIONS
from tflite_types.dtypes.table import label, row
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import Role
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.retyping.apply import retype
from tflite_types.rewriting.retyping.biases import with_kernel_bias
from tflite_types.rewriting.retyping.integer_operands import complete
from tflite_types.rewriting.retyping.plan import Operands, TypePlan
from tflite_types.rewriting.retyping.representation import Rep
from tflite_types.rewriting.weight_request import INTEGER_WEIGHTS, Request, note_change
from tflite_types.rewriting.weights.savings import (
    CHANNEL_BYTES,
    MARGIN,
    minds_size,
    no_gain,
    scale_bytes,
)


def store_integer_weights(context: Context, graph: Subgraph, request: Request) -> None:
    plan = TypePlan()
    for op in filter(operands.gives_quantized, graph.operators):
        position, weight = next(operands.with_role(op, Role.WEIGHT), (0, None))
        if not (weight and weight.constant and (asked := request.of(weight))):
            continue
        if not asked.excludes(context.journal, op, [weight], weight.size):
            _plan(context, asked, plan, op, position, weight)
    retype(context, graph, plan)


def _plan(
    context: Context, request: Request, plan: TypePlan, op: Operator, position: int, weight: Tensor
) -> None:
    journal, target = context.journal, context.target
    if request.type not in INTEGER_WEIGHTS or request.weight_only or request.block_size:
        reason = (
            f"its operator computes in integers; add {FLOAT_ACTIVATIONS.spelled} to change that"
        )
        journal.skip("static", reason, weight.name)
        return
    draft = with_kernel_bias(op)
    completed = complete(draft, Operands.of(draft), target, request)
    new = completed.inputs[position] if completed else None
    if not (completed and new) or new.type != request.type:
        reason = (
            f"{target.title} has no verified {op.name} for {label(op.outputs[0].type)} data with "
            f"{label(request.type)} weights"
        )
        journal.skip("no-kernel", reason, weight.name)
    elif new == Rep.of(weight):
        journal.skip("already", f"already {new}", weight.name, partial=False)
    elif minds_size(request) and request.narrows(weight) and not _shrinks(op, weight, new):
        journal.skip(*no_gain(), weight.name, partial=False)
    else:
        plan.add(op, draft, completed)
        spread = "" if new.operand_type.spread else "per-tensor "
        note_change(
            journal, weight, f"weights {Rep.of(weight)} -> {spread}{new}, biases rescaled", new.type
        )


def _shrinks(op: Operator, weight: Tensor, new: Rep) -> bool:
    """A bias has as many scales as its weights."""
    assert weight.data and new.quantization
    more_scales = CHANNEL_BYTES * len(new.quantization.scale) - scale_bytes(weight)
    added = more_scales * (2 if operands.first(op, Role.BIAS) else 1) + MARGIN
    return weight.data.nbytes - (row(new.type).nbytes(weight.size) or 0) > added
