"""Retyping every tensor of one type."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from tflite_types.advice import Step, option, verifying
from tflite_types.dtypes.casts import misfit, vanishing
from tflite_types.dtypes.table import TensorType, label, row
from tflite_types.errors import Refusal, RewriteError
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor, constant_of
from tflite_types.ops import operands
from tflite_types.ops.declared.converter import Declaration, declaration
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.families.arithmetic import ADD, MAXIMUM
from tflite_types.ops.patterns.decoding import densifies, is_conversion
from tflite_types.rewriting import tolerances
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.metadata.tasks import is_for_tasks, note_default
from tflite_types.rewriting.retyping.apply import retype
from tflite_types.rewriting.retyping.biases import with_kernel_bias
from tflite_types.rewriting.retyping.clamps import keep_clamps
from tflite_types.rewriting.retyping.integer_operands import complete
from tflite_types.rewriting.retyping.plan import Operands, TypePlan
from tflite_types.rewriting.retyping.planning import (
    READS_STORED_INTEGERS,
    Planner,
    TypeChange,
    no_kernel,
)
from tflite_types.rewriting.retyping.representation import Rep
from tflite_types.rewriting.selection import Selection
from tflite_types.targets import REFERENCE
from tflite_types.targets.base.verdicts import Outcome
from tflite_types.targets.target import Target

_T = TensorType
FLOATS = (_T.FLOAT32, _T.FLOAT16, _T.BFLOAT16, _T.FLOAT64)
_QUANTIZED = {(_T.UINT8, _T.INT8), (_T.INT8, _T.UINT8), (_T.INT8, _T.INT16)}
_LEAST_NORMAL = 2.0**-14
"""Of float16. On Arm, kernels may take smaller numbers for 0."""
_INTEGERS = {(_T.INT64, _T.INT32), (_T.INT32, _T.INT64)}
CASTS = {*permutations(FLOATS, 2), *_QUANTIZED, *_INTEGERS}


def cast_model(
    context: Context, source: TensorType, to: TensorType, selection: Selection, *, keep_io: bool
) -> None:
    journal = context.journal
    if all(tensor.type != source for tensor in context.model.tensors()):
        journal.skip("absent", f"the model has no {label(source)} tensor", None, partial=False)
        return
    if (source, to) in _INTEGERS:
        _note_biases(context, source)
    cast = (_QuantizedCast if (source, to) in _QUANTIZED else _PlainCast)(context, source, to)
    planner = Planner(context, cast, selection, keep_io or _tasks_need_io(context, source, to))
    for graph, plan in planner.plans():
        cast.carry_out(graph, plan)
    if not planner.taken:
        return
    if to in FLOATS[1:] or planner.taken < planner.concerned:
        taken, concerned = planner.taken, planner.concerned
        share = f"{taken} of {concerned} operators ({taken / concerned:.0%})"
        journal.change("native-share", f"{share} compute natively in {label(to)}", None)
    if (row(to).bits or 0) < (row(source).bits or 0) and to != _T.BFLOAT16:
        journal.warn(
            f"Constants fit {label(to)}. Whether the values computed at run time do depends on the "
            f"inputs; {verifying()} tries yours."
        )


def _tasks_need_io(context: Context, source: TensorType, to: TensorType) -> bool:
    """Whether MediaPipe Tasks would refuse the new inputs and outputs. If so, report them."""
    model = context.model
    if source not in (_T.FLOAT32, _T.UINT8) or not is_for_tasks(context, model):
        return False
    for side, tensors in (("inputs", model.inputs), ("outputs", model.outputs)):
        note_default(context, side, [tensor for tensor in tensors if tensor.type == source], to)
    return True


def _note_biases(context: Context, source: TensorType) -> None:
    for op in context.model.operators():
        for bias in operands.inputs(op, Role.BIAS):
            if bias.type == source:
                reason = "a bias, whose type the activations decide"
                context.journal.skip("bias", reason, bias.name, partial=False)


class _Cast(TypeChange):
    def __init__(self, context: Context, source: TensorType, to: TensorType) -> None:
        self.context, self.source, self.to = context, source, to

    def prepare(self, graph: Subgraph, plan: TypePlan) -> None:
        """The last step before a plan is carried out."""
        raise NotImplementedError

    def carry_out(self, graph: Subgraph, plan: TypePlan) -> None:
        self.prepare(graph, plan)
        computing = [op for op in plan.operators if not is_conversion(op)]
        requantized = [t.name for op in computing for t in _requantized(op, plan.operators[op])]
        if not retype(self.context, graph, plan):
            return
        journal, what = self.context.journal, f"{label(self.source)} -> {label(self.to)}"
        lossy = self.to in (_T.FLOAT16, _T.BFLOAT16) or self.source == _T.FLOAT64
        journal.expect(tolerances.for_cast(self.source, self.to))
        journal.lossy |= self.source == _T.INT64  # Only a run shows whether values overflow.
        for op in computing:
            journal.change("cast", f"operators {what}", op.label, lossy=lossy)
        if not computing:
            journal.change(
                "cast", f"conversions and boundary {what}", graph.name or None, lossy=lossy
            )
        for name in requantized:
            message = f"weights requantized for {label(self.to)} kernels"
            journal.change("requantize", message, name, lossy=True)


class _PlainCast(_Cast):
    """Between float types, or between integers that are no quantized values."""

    def convert(self, tensor: Tensor, role: Role) -> Rep | None:
        if tensor.type != self.source or (role is Role.BIAS and row(self.source).is_integer):
            return None
        has_scale = tensor.quantized and tensor.quantization and tensor.quantization.first[0]
        return None if role is Role.DATA and has_scale else Rep(self.to)

    def fit(self, op: Operator, wanted: Operands) -> Operands | Refusal:
        if any(tensor.blocks for tensor in op.operands()):
            return no_kernel("blockwise weights need float32 data")
        present, form = Operands.of(op), wanted.form(op)
        judge = self.judge(op, present, wanted)
        # Widening to float32 needs no probe: every kernel has it, if the target has the kernel.
        accepted = [Outcome.RUNS, Outcome.UNVERIFIED] if self.to == _T.FLOAT32 else [Outcome.RUNS]
        data_ok = judge.outcome(form) in accepted or densifies(op)
        changing = [Role.DATA, Role.WEIGHT, Role.BIAS, Role.STATE] if data_ok else []
        if judge.index_outcome(form) is Outcome.RUNS and (
            self.to != _T.INT64 or _declares_int64(op)
        ):
            changing.append(Role.INDEX)
        fitted = _changed_in_roles(op, present, wanted, changing)
        if fitted != present:
            return fitted
        key = form.index_key if data_ok else form.key
        return no_kernel(f"{self.context.target.title} has no verified kernel for {key.words}")

    def judge(self, op: Operator, present: Operands, wanted: Operands) -> Target:
        """An operator that the target cannot run either way needs no conversions on top of that."""
        target, before = self.context.target, present.form(op)
        hopeless = target.outcome(before).broken or target.index_outcome(before).broken
        return REFERENCE if hopeless and not target.runs(wanted.form(op)) else target

    def prepare(self, graph: Subgraph, plan: TypePlan) -> None:
        constants = {
            tensor: role
            for op, planned in plan.operators.items()
            for tensor, rep, role in zip(
                op.inputs, planned.inputs, operands.roles(op)[0], strict=True
            )
            if tensor and rep and tensor.constant and rep.type == self.to != tensor.type
        }
        for tensor, role in constants.items():
            if self.to == _T.FLOAT16 and _is_subnormal_epsilon(graph, tensor):
                raised = np.full(tensor.shape, _LEAST_NORMAL, row(tensor.type).dtype)
                graph.update(tensor, data=constant_of("", tensor.type, raised).data)
                message = f"epsilons raised to {_LEAST_NORMAL:.2g}, since Arm takes less for 0"
                self.context.journal.change("cast", message, tensor.name, lossy=True)
            if (value := _misfit(tensor, role, self.to)) is not None:
                raise RewriteError(
                    f"constant {tensor.name!r} holds {value}, which does not fit {label(self.to)}. "
                    f"Leave out the operators that compute with such values, with {option('skip')}."
                )


def _changed_in_roles(
    op: Operator, old: Operands, new: Operands, roles: Sequence[Role]
) -> Operands:
    input_roles, output_roles = operands.roles(op)
    return Operands(
        [(new if role in roles else old).inputs[i] for i, role in enumerate(input_roles)],
        [(new if role in roles else old).outputs[i] for i, role in enumerate(output_roles)],
    )


def _declares_int64(op: Operator) -> bool:
    """A kernel that reads int32 gets the first int64 right by luck, so a probe is not enough."""
    declared = declaration(op_def(op)) or Declaration()
    return all("i64" in declared.input_types(i) for i, _ in operands.with_role(op, Role.INDEX))


def _misfit(constant: Tensor, role: Role, to: TensorType) -> float | None:
    extremes = constant.values().extremes()
    if (value := misfit(extremes, to)) is not None or to != _T.FLOAT16:
        return value
    if constant.size > 1:
        return None if role is Role.BIAS else vanishing(extremes)
    # An epsilon that becomes 0 turns a guarded division or root into NaN.
    largest = max(extremes, key=abs)
    return largest if 0 < abs(largest) < _LEAST_NORMAL else None


def _is_subnormal_epsilon(graph: Subgraph, constant: Tensor) -> bool:
    """Whether it only guards against 0, and float16 holds it just as a subnormal number."""
    guards = all(op_def(op) in (ADD, MAXIMUM) for op in graph.consumers(constant))
    return guards and constant.size == 1 and 2.0**-25 < constant.numpy().item() < _LEAST_NORMAL


class _QuantizedCast(_Cast):
    """The same real ranges in another integer type."""

    def __init__(self, context: Context, source: TensorType, to: TensorType) -> None:
        super().__init__(context, source, to)
        self.weights = {
            tensor
            for op in context.model.operators()
            for tensor in operands.inputs(op, Role.DATA if is_conversion(op) else Role.WEIGHT)
            if tensor.constant
        }

    def draft(self, op: Operator) -> Operator:
        if not op.outputs or op.outputs[0].type != self.source:
            return op
        return with_kernel_bias(op, self.context.target.wants_bias(op, self.to))

    def convert(self, tensor: Tensor, role: Role) -> Rep | None:
        if (
            tensor.type != self.source
            or not tensor.quantization
            or role not in (Role.DATA, Role.WEIGHT)
        ):
            return None
        if self.to == _T.INT16 and (tensor.quantization.per_axis or tensor in self.weights):
            return None
        return Rep.of(tensor).as_type(self.to)

    def fit(self, op: Operator, wanted: Operands) -> Operands | Refusal:
        if operands.is_hybrid(op):
            return no_kernel(f"its weights are dynamic-range; {Step('Weights')} changes those")
        if op_def(op).reinterprets:
            return READS_STORED_INTEGERS
        if densifies(op):
            return wanted
        if op_def(op).copies_weights:
            for position, _ in operands.with_role(op, Role.WEIGHT):
                wanted.inputs[position] = wanted.outputs[0]
        target = self.context.target
        if completed := complete(op, wanted, target):
            return completed
        data = [rep for rep in [*wanted.outputs, *wanted.inputs] if rep and rep.quantization]
        return no_kernel(f"{target.title} has no verified {label(data[0].type)} kernel for it")

    def prepare(self, graph: Subgraph, plan: TypePlan) -> None:
        if self.to == _T.INT16:
            keep_clamps(self.context, graph, plan)


def _requantized(op: Operator, planned: Operands) -> list[Tensor]:
    """The quantized weights that will not be a mere shift of what they are."""
    return [
        weight
        for i, weight in operands.with_role(op, Role.WEIGHT)
        if weight.constant and weight.quantized and (rep := planned.inputs[i])
        if rep != Rep.of(weight).as_type(rep.type)
    ]
