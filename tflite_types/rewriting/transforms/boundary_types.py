"""Changing the types of the inputs and outputs that a program sees."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from tflite_types.advice import CALIBRATE, spell
from tflite_types.dtypes.quantization import for_range
from tflite_types.dtypes.table import TensorType, label, row
from tflite_types.errors import UsageError, suggest
from tflite_types.graph.model import Model
from tflite_types.graph.operator import OpCode, Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import Range, op_def
from tflite_types.ops.operand_type import quantized
from tflite_types.ops.patterns.decoding import converting, is_conversion
from tflite_types.ops.patterns.whole_numbers import whole_numbers
from tflite_types.ops.uninterpreted import has_custom_quantization
from tflite_types.rewriting import tolerances
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.editing import new_operator
from tflite_types.rewriting.metadata.pixels import (
    described_pixels,
    in_bytes,
    suits_bytes,
    takes_pixels,
)
from tflite_types.rewriting.retyping.apply import retype
from tflite_types.rewriting.retyping.plan import TypePlan
from tflite_types.rewriting.retyping.representation import Rep, route

if TYPE_CHECKING:
    from tflite_types.samples.images import Scaling

_LONGEST_CHAIN = 8

WHOLE_NUMBERS = "not-real", "indices, counts, flags or detections, which rounding would change"


def retype_boundary(
    context: Context,
    inputs: TensorType | None,
    outputs: TensorType | None,
    ranges: Mapping[str, Range] | None = None,
) -> None:
    """None leaves a side as it is. `ranges` go by a tensor's name, or a signature's for it."""
    model, plans = context.model, []
    given = _resolve(model, ranges or {})
    planner = _Planner(context, given)
    for graph in model.entry_subgraphs():
        plan = TypePlan()
        plan.inputs = planner.plan(_Side(graph, is_input=True), inputs)
        plan.outputs = planner.plan(_Side(graph, is_input=False), outputs)
        plans.append((graph, plan))
    if planner.missing:
        raise UsageError(
            f"{model.name}: float tensors have no range to quantize with. Give "
            f"{_asking_for(planner.missing)}, or measure the ranges with {CALIBRATE.spelled}."
        )
    for tensor in given:
        if tensor not in planner.integer:
            context.journal.warn(
                f"The range of {tensor.name!r} has no effect: it becomes no integer."
            )
    for graph, plan in plans:
        retype(context, graph, plan)


def take_raw_pixels(context: Context) -> None:
    """Give the images that have become uint8 the scale at which they take pixels as they are."""
    ranges = {
        tensor.name: scaling.span
        for tensor, scaling in described_pixels(context).items()
        if tensor.type == TensorType.UINT8 and not takes_pixels(Rep.of(tensor), scaling)
    }
    if ranges:
        retype_boundary(context, TensorType.UINT8, None, ranges)


def _asking_for(names: list[str]) -> str:
    pairs = ", ".join(f"{name!r}: (MIN, MAX)" for name in names)
    return spell(f"ranges={{{pairs}}}", " ".join(f"--range '{name}=MIN:MAX'" for name in names))


def _resolve(model: Model, ranges: Mapping[str, Range]) -> dict[Tensor, Range]:
    named = [(t.name, t) for graph in model.entry_subgraphs() for t in graph.inputs + graph.outputs]
    named += [
        pair for signature in model.signatures for pair in signature.inputs + signature.outputs
    ]
    names = list(dict.fromkeys(name for name, _ in named))
    for name in ranges:
        if name not in names:
            raise UsageError(
                f"{model.name}: no input or output is named {name!r}.{suggest(name, names)} "
                f"They are: {', '.join(names)}."
            )
    return {tensor: ranges[name] for name, tensor in named if name in ranges}


class _Link(NamedTuple):
    """A conversion, and the tensor on its inner side."""

    op: Operator
    inner: Tensor


def _saturates(conversion: Operator) -> bool:
    """Whether it takes quantized values to a range that is narrower by more than a step."""
    source, result = Rep.of(conversion.operands()[0]), Rep.of(conversion.outputs[0])
    if not (source.quantization and result.quantization):
        return False
    step = 1.01 * max(source.quantization.first[0], result.quantization.first[0])
    return source.range[0] < result.range[0] - step or source.range[1] > result.range[1] + step


class _Side:
    """The inputs or the outputs of a subgraph, and the conversions next to them."""

    def __init__(self, graph: Subgraph, *, is_input: bool) -> None:
        self.graph, self.is_input = graph, is_input
        self.name = "input" if is_input else "output"
        self.tensors = list(dict.fromkeys(graph.inputs if is_input else graph.outputs))
        self.boundary = {*graph.inputs, *graph.outputs}

    def links(self, tensor: Tensor) -> list[_Link]:
        """The conversions next to a tensor, going inwards."""
        ops = list(self.graph.consumers(tensor)) if self.is_input else [self.graph.producer(tensor)]
        links = [
            _Link(op, op.operands()[-1 if self.is_input else 0])
            for op in ops
            if op and is_conversion(op) and (self.is_input or not _saturates(op))
        ]
        return [link for link in links if link.inner.is_real and not link.inner.constant]

    def chain(self, tensor: Tensor) -> list[_Link]:
        """The unbranched run of conversions between a boundary tensor and the operators proper."""
        found: list[_Link] = []
        outer = Rep.of(tensor).range
        while len(found) < _LONGEST_CHAIN and len(links := self.links(tensor)) == 1:
            shared = len(self.graph.consumers(tensor)) > 1 and (found or self.is_input)
            if shared or (found and tensor in self.boundary):
                break
            found.append(links[0])
            tensor = links[0].inner
            if tensor.quantized and Rep.of(tensor).range != outer:
                break  # It clamps and rounds, so it cannot be cut out from between its neighbours.
        return found

    def shorten(self, tensor: Tensor, chain: list[_Link]) -> None:
        """Keep one conversion of a chain, which will bend or go."""
        kept, source = (chain[-1].op, tensor) if self.is_input else (chain[0].op, chain[-1].inner)
        code = OpCode(converting(source, *kept.outputs).name, kept.version)
        self.graph.update(kept, inputs=[source], code=code)

    def keep_saturation(self, tensor: Tensor) -> None:
        """If the conversion that writes an output clamps, put one behind it that may bend or go."""
        op = None if self.is_input else self.graph.producer(tensor)
        if op and is_conversion(op) and _saturates(op):
            clamped = self.graph.add(tensor.like(f"{tensor.name}_clamped", *Rep.of(tensor)))
            self.graph.update(op, outputs=[clamped])
            self.graph.insert_after(op, [new_operator(converting(tensor), [clamped], tensor)])

    def representation(self, tensor: Tensor, type_: TensorType, given: Range | None) -> Rep | None:
        if not row(type_).is_integer:
            return Rep(type_)
        if given:
            return Rep(type_, for_range(type_, *given))
        near = [tensor, *(link.inner for link in self.chain(tensor) + self.links(tensor))]
        known = [
            Rep.of(t)
            for t in reversed(near)
            if t.quantized and t.quantization and not t.quantization.per_axis
        ]
        if known:
            return next((rep for rep in known if rep.type == type_), None) or known[0].as_type(
                type_
            )
        if self.is_input:
            return None
        for definition in map(op_def, filter(None, map(self.graph.producer, near))):
            if definition.fixed_outputs and all(map(math.isfinite, definition.bounds)):
                return Rep(type_, definition.fixed_output(quantized(type_)))
        return None


def _for_pixels(near: Rep | None, type_: TensorType, scaling: Scaling) -> Rep:
    """An image takes its known range, unless a quantized neighbour's is as good."""
    if near is None:
        return Rep(type_, for_range(type_, *scaling.span))
    if row(type_).bits == 8 and suits_bytes(scaling) and not takes_pixels(near, scaling):
        return in_bytes(scaling).as_type(type_)
    return near


class _Planner:
    def __init__(self, context: Context, ranges: Mapping[Tensor, Range]) -> None:
        self.context, self.ranges = context, ranges
        self.called, self.pixels = context.model.called_subgraphs(), described_pixels(context)
        self.raw = [context.model.inputs[position] for position in context.model.raw_pixels]
        self.missing: list[str] = []
        """The names of the tensors that need a range."""
        self.integer: set[Tensor] = set()

    def plan(self, side: _Side, type_: TensorType | None) -> dict[Tensor, Rep]:
        reps: dict[Tensor, Rep] = {}
        if type_ is None:
            return reps
        for tensor in side.tensors:
            if not self.concerned(side, tensor, type_):
                continue
            if row(type_).is_integer:
                self.integer.add(tensor)
            rep = side.representation(tensor, type_, self.ranges.get(tensor))
            if tensor in self.pixels and tensor not in self.ranges:
                rep = _for_pixels(rep, type_, self.pixels[tensor])
            if rep is None:
                self.missing.append(tensor.name)
            elif rep != Rep.of(tensor) and self.connect(side, tensor, rep):
                reps[tensor] = rep
        return reps

    def concerned(self, side: _Side, tensor: Tensor, type_: TensorType) -> bool:
        """If it is not, the journal gets the reason."""
        journal = self.context.journal
        if not (tensor.is_real or (tensor.quantized and side.links(tensor))):
            reason = f"{label(tensor.type)} {side.name} that holds no real numbers"
            journal.skip("not-real", reason, tensor.name, partial=False)
        elif tensor.type == type_ and not (tensor in self.ranges and tensor.quantized):
            if tensor not in self.raw:
                reason = f"{side.name} already {label(type_)}"
                journal.skip("already", reason, tensor.name, partial=False)
        elif row(type_).is_integer and tensor in whole_numbers(side.graph):
            journal.skip(*WHOLE_NUMBERS, tensor.name, partial=False)
        elif has_custom_quantization(tensor):
            journal.skip(
                "uninterpreted", "we do not interpret its custom quantization", tensor.name
            )
        elif side.graph in self.called:
            journal.skip("called", "other subgraphs call its subgraph", tensor.name)
        else:
            return True
        return False

    def connect(self, side: _Side, tensor: Tensor, rep: Rep) -> bool:
        """Prepare one boundary tensor for its new representation; False if it cannot have it."""
        journal, target, chain = self.context.journal, self.context.target, side.chain(tensor)
        inner = Rep.of(chain[-1].inner if chain else tensor)
        source, result = (rep, inner) if side.is_input else (inner, rep)
        if rep != inner and route(source, result, target) is None:
            reason = f"{target.title} cannot convert {source} to {result}"
            journal.skip("no-kernel", reason, tensor.name)
            return False
        if len(chain) > 1:
            side.shorten(tensor, chain)
        side.keep_saturation(tensor)
        narrower = (row(rep.type).bits or 0) < (row(inner.type).bits or 0)
        message = f"{side.name} {label(tensor.type)} -> {label(rep.type)}"
        journal.change("boundary", message, tensor.name, lossy=narrower)
        journal.expect(tolerances.BOUNDARY[rep.type])
        return True
