"""Keeping the clamping that a quantized range does, when the range goes away.

Converters drop a ReLU or ReLU6 that the output range already enforces, and a model computes with
whatever saturation its ranges cause. A bound becomes a fused activation where one matches it, and
a MINIMUM or MAXIMUM otherwise.
"""

from __future__ import annotations

import math

import numpy as np

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor, constant_of
from tflite_types.ops import operands
from tflite_types.ops.definition import UNBOUNDED, OpDef, Range, Role, op_def
from tflite_types.ops.numerics import clamping
from tflite_types.ops.patterns.decoding import is_conversion
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.editing import new_operator
from tflite_types.rewriting.retyping.plan import Operands, TypePlan
from tflite_types.rewriting.retyping.representation import Rep


def keep_clamps(context: Context, graph: Subgraph, plan: TypePlan) -> None:
    """Add clamps to a graph and to its plan."""
    for op in graph.operators:
        if op not in plan.operators or op.callees or op_def(op).accesses_variable:
            continue
        if op_def(op) in clamping.POLES:
            _keep_from_pole(context, graph, plan, op)
        for position, tensor in enumerate(op.outputs):
            if tensor.quantization and tensor.is_real and not tensor.quantization.per_axis:
                _Output(context, graph, plan, op, position).keep_clamping()


def _keep_from_pole(context: Context, graph: Subgraph, plan: TypePlan, op: Operator) -> None:
    """An input that is still rounded before it gets here may be exactly 0."""
    source, new = op.operands()[0], plan.operators[op].inputs[0]
    writer = graph.producer(source)
    is_rounded = writer is None or is_conversion(writer) or writer not in plan.operators
    if not (is_rounded and source.quantized and new and not new.quantization):
        return
    if Rep.of(source).range[0] > 0 or len(source.shape) > clamping.MAX_RANK:
        return
    definition, least = clamping.at_least(clamping.POLES[op_def(op)])
    bound = constant_of(f"{source.name}_bound", TensorType.FLOAT32, np.array(least, np.float32))
    raised = graph.add(source.like(f"{source.name}_positive", *Rep.of(source)))
    clamp = new_operator(definition, [source, graph.add(bound)], raised)
    graph.insert([clamp], before=op)
    graph.set_input(op, 0, raised)
    plan.operators[clamp] = Operands([new, new], [new])
    context.added_clamps[clamp] = f"{definition} added to keep 0 from {op.name}", source.name


class _Output:
    """One quantized result of an operator that is about to get another representation."""

    def __init__(
        self, context: Context, graph: Subgraph, plan: TypePlan, op: Operator, position: int
    ) -> None:
        self.context, self.graph, self.plan = context, graph, plan
        self.op, self.position, self.tensor = op, position, op.outputs[position]
        self.new = plan.operators[op].outputs[position]
        assert self.tensor.quantization
        self.low, self.high = Rep.of(self.tensor).range
        self.slack = 1.01 * self.tensor.quantization.first[0]

    def keep_clamping(self) -> None:
        if any(self.loose_ends()):
            self.fuse()
        if len(self.tensor.shape) > clamping.MAX_RANK:
            return
        below, above = self.loose_ends()
        # Each goes right after the operator, so the upper bound ends up last.
        if above:
            self.add(*clamping.at_most(self.high))
        if below:
            self.add(*clamping.at_least(self.low))

    def loose_ends(self) -> tuple[bool, bool]:
        """Whether the result could now go below its old range, and whether above."""
        floors, ceilings = zip(_natural_bounds(self.op), self.new.range, strict=True)
        return max(floors) < self.low - self.slack, min(ceilings) > self.high + self.slack

    def matches(self, activation: OpDef) -> bool:
        floor, ceiling = activation.bounds
        at_floor = abs(self.low - floor) <= (self.slack if floor else 0)
        return at_floor and (ceiling == math.inf or abs(self.high - ceiling) <= self.slack)

    def fuse(self) -> None:
        activation = next(filter(self.matches, clamping.FUSABLE), None)
        if activation and (options := clamping.tightened(self.op, activation)):
            self.graph.update(self.op, options=options)
            message = f"{activation} fused where the quantized range stood in for it"
            self.context.journal.change("clamp", message, self.tensor.name)

    def add(self, definition: OpDef, bound: float | None) -> None:
        graph, op, name = self.graph, self.op, self.tensor.name
        outputs, result = [*op.outputs], op.outputs[self.position]
        inputs: list[Tensor] = [
            graph.add(self.tensor.like(f"{name}_unclamped", *Rep.of(self.tensor)))
        ]
        outputs[self.position] = inputs[0]
        graph.update(op, outputs=outputs)
        if bound is not None:
            value = np.array(bound, np.float32)
            inputs.append(graph.add(constant_of(f"{name}_bound", TensorType.FLOAT32, value)))
        clamp = new_operator(definition, inputs, result)
        graph.insert_after(op, [clamp])
        self.plan.operators[clamp] = Operands([self.new] * len(inputs), [self.new])
        message = f"{definition} added where the quantized range clamped"
        self.context.added_clamps[clamp] = message, name


def _natural_bounds(op: Operator) -> Range:
    """What an operator's result stays within by itself."""
    if op_def(op).same_scale or op_def(op).keeps_range or is_conversion(op):
        ranges = [Rep.of(tensor).range for tensor in operands.inputs(op, Role.DATA)] or [UNBOUNDED]
        return min(low for low, _ in ranges), max(high for _, high in ranges)
    return clamping.bounds(op)
