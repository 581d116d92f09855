"""Turning quantized operators into float ones."""

from __future__ import annotations

from tflite_types.dtypes.table import TensorType
from tflite_types.errors import Refusal
from tflite_types.format.table import NO_ITEMS
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.patterns.decoding import is_conversion
from tflite_types.rewriting import tolerances
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.retyping.apply import retype
from tflite_types.rewriting.retyping.biases import with_kernel_bias
from tflite_types.rewriting.retyping.clamps import keep_clamps
from tflite_types.rewriting.retyping.plan import Operands, TypePlan
from tflite_types.rewriting.retyping.planning import (
    READS_STORED_INTEGERS,
    Planner,
    TypeChange,
    no_kernel,
)
from tflite_types.rewriting.retyping.representation import FLOAT, Rep
from tflite_types.rewriting.selection import Selection
from tflite_types.rewriting.weight_request import Request
from tflite_types.rewriting.weights.store import store_weights


def dequantize(context: Context, selection: Selection, *, keep_io: bool) -> None:
    """Make the selected operators compute in float32, on float32 weights."""
    store_weights(context, Request(TensorType.FLOAT32, selection, static=False))
    for graph, plan in Planner(context, _ToFloat(context), selection, keep_io).plans():
        _carry_out(context, graph, plan)


class _ToFloat(TypeChange):
    def __init__(self, context: Context) -> None:
        self.target = context.target
        conversions = filter(is_conversion, context.model.operators())
        self.converted = {tensor for op in conversions for tensor in op.operands()}

    def draft(self, op: Operator) -> Operator:
        return with_kernel_bias(op) if operands.gives_quantized(op) else op

    def convert(self, tensor: Tensor, role: Role) -> Rep | None:
        # A quantized int32 is real only as a bias, or where a conversion makes or reads it.
        real = tensor.is_real or role is Role.BIAS or tensor in self.converted
        return FLOAT if tensor.quantized and real and role not in (Role.INDEX, Role.OTHER) else None

    def fit(self, op: Operator, wanted: Operands) -> Operands | Refusal:
        form = wanted.form(op)
        if op_def(op).reinterprets:
            return READS_STORED_INTEGERS
        if self.target.outcome(form).broken and self.target.kernel(op_def(op)):
            return no_kernel(f"{self.target.title} has no kernel for {form.key.words}")
        return wanted


def _carry_out(context: Context, graph: Subgraph, plan: TypePlan) -> None:
    computing = [op for op in plan.operators if not is_conversion(op)]
    names = [op.label for op in computing]
    for op in computing:
        # They only carried the scales of an integer LSTM's gates.
        graph.update(op, intermediates=NO_ITEMS)
    keep_clamps(context, graph, plan)
    if not retype(context, graph, plan):
        return
    context.journal.expect(tolerances.REQUANTIZED)
    for name in names:
        context.journal.change("dequantize", "operators quantized -> float32", name)
    if not names:
        message = "conversions and boundary quantized -> float32"
        context.journal.change("dequantize", message, graph.name or None)
