"""Repairing integer operators by giving them the operands that their kernels assume."""

from __future__ import annotations

from tflite_types.checking.findings import Group
from tflite_types.dtypes.quantization import for_range
from tflite_types.dtypes.table import TensorType
from tflite_types.errors import RewriteError
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.ops import operands
from tflite_types.ops.definition import Role
from tflite_types.ops.patterns.decoding import is_conversion
from tflite_types.rewriting import tolerances
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.editing import refresh
from tflite_types.rewriting.retyping.apply import retype
from tflite_types.rewriting.retyping.biases import adopt, with_kernel_bias
from tflite_types.rewriting.retyping.clamps import keep_clamps
from tflite_types.rewriting.retyping.integer_operands import complete
from tflite_types.rewriting.retyping.plan import Operands, TypePlan
from tflite_types.rewriting.retyping.representation import Rep


def requantize(context: Context, group: Group, keep_io: bool) -> None:
    centring = group.code == "int16-zero-point"
    # Where no conversion can move an int16 zero point, the model's own must change.
    moves_boundary = centring and not context.target.converts_int16_zero_points
    if moves_boundary and keep_io:
        return
    for graph in context.model.subgraphs:
        plan = TypePlan()
        for op in filter(group.places.__contains__, graph.operators):
            _supply_bias(context, graph, op, group.code)
            _plan_operator(context, plan, op, group.code, centring)
        if moves_boundary and graph in context.model.entry_subgraphs():
            _centre_boundary(graph, plan)
        if centring:
            keep_clamps(context, graph, plan)
        retype(context, graph, plan)


def _supply_bias(context: Context, graph: Subgraph, op: Operator, code: str) -> None:
    wanted = bool(op.outputs) and context.target.wants_bias(op, op.outputs[0].type)
    draft = with_kernel_bias(op, wanted)
    if operands.first(draft, Role.BIAS) and not operands.first(op, Role.BIAS):
        adopt(graph, op, draft)
        refresh(graph, op)
        context.journal.change(code, "zero bias added", op.label)


def _plan_operator(
    context: Context, plan: TypePlan, op: Operator, code: str, centring: bool
) -> None:
    if is_conversion(op) or not any(tensor.quantized for tensor in op.outputs + op.operands()[:1]):
        return
    draft = with_kernel_bias(op)
    present = wanted = Operands.of(draft)
    if centring:
        wanted = Operands(
            [r and _centred(r) for r in present.inputs], list(map(_centred, present.outputs))
        )
    try:
        completed = complete(draft, wanted, context.target)
    except RewriteError:
        return
    if completed and (completed != present or code == "sparse"):
        plan.add(op, draft, completed)
        context.journal.change(code, f"{op.name} requantized to mend {code}", op.label, lossy=True)
        context.journal.expect(tolerances.REQUANTIZED)


def _centre_boundary(graph: Subgraph, plan: TypePlan) -> None:
    moved = {tensor for op in plan.operators for tensor in op.operands()}
    plan.inputs = {t: _centred(Rep.of(t)) for t in graph.inputs if t in moved}
    plan.outputs = {t: _centred(Rep.of(t)) for t in graph.outputs if t in moved}


def _centred(rep: Rep) -> Rep:
    if rep.type == TensorType.INT16 and rep.quantization and rep.quantization.zero_point.any():
        return Rep(rep.type, for_range(rep.type, *rep.range))
    return rep
