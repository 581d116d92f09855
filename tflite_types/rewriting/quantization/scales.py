"""Giving every operand of the chosen operators its scale and zero point."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tflite_types.advice import option
from tflite_types.dtypes.quantization import Quantization, for_range
from tflite_types.dtypes.table import TensorType, label, row
from tflite_types.errors import Refusal
from tflite_types.graph.operator import Operator
from tflite_types.graph.partition import Partition
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.language.layout import layout_of
from tflite_types.ops import operands
from tflite_types.ops.definition import Range, Role, op_def
from tflite_types.ops.families import comparison
from tflite_types.ops.families.reduction import has_one_factor
from tflite_types.ops.numerics import integer_cells
from tflite_types.ops.operand_type import quantized
from tflite_types.ops.patterns.carried import Place, carried_values, carries
from tflite_types.ops.patterns.decoding import is_conversion
from tflite_types.ops.patterns.whole_numbers import whole_numbers
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.quantization.biases import with_corrected_bias
from tflite_types.rewriting.quantization.known_inputs import BYTES
from tflite_types.rewriting.quantization.plan import Plan
from tflite_types.rewriting.quantization.ranges import Ranges
from tflite_types.rewriting.retyping.biases import with_kernel_bias
from tflite_types.rewriting.retyping.integer_operands import complete, least_scale_for_bias
from tflite_types.rewriting.retyping.plan import Operands, TypePlan
from tflite_types.rewriting.retyping.representation import FLOAT, Rep, route
from tflite_types.rewriting.transforms.boundary_types import WHOLE_NUMBERS

_T = TensorType

_ROOM = 2.0
"""Stay this far inside the kernels' limits on the ratio of scales."""

_SAME_RANGE = 0.01

_Typed = tuple[Tensor, TensorType]


class ScaleAssigner:
    """Works out the type, scale and zero point of every operand that a plan concerns."""

    def __init__(self, context: Context, plan: Plan) -> None:
        self.context, self.asked, self.types = context, plan, plan.operators
        self.known = {
            _float_twin(graph, tensor): plan.known_inputs[tensor]
            for graph in plan.entries
            for tensor in graph.inputs
            if tensor in plan.known_inputs
        }
        """By the float32 form of an input, the 8 bits that applications feed."""
        spans = {tensor: rep.range for tensor, rep in self.known.items()}
        self.ranges = Ranges(context.model, plan.statistics, spans)
        self.groups: Partition[_Typed] = Partition()
        """The tensors in one group get the same scale and zero point."""
        self.reps: dict[_Typed, Rep] = {}
        self.made: dict[Tensor, Rep] = {}
        self.spans: dict[_Typed, Range] = {}
        fixed: set[Tensor] = set()
        members: list[_Typed] = []
        for graph in context.model.subgraphs:
            self.graph = graph
            """The subgraph that is being worked on."""
            members += [
                m for op in self.graph.operators if op in self.types for m in self.join(op, fixed)
            ]
        carried, self.language = dict(self.join_carried()), layout_of(context.model)
        caches = dict(self.join_caches())
        for member in [*members, *carried.values(), *caches.values()]:
            low, high = self.ranges.of(*member)
            old = self.spans.get(root := self.groups.find(member), (low, high))
            self.spans[root] = min(old[0], low), max(old[1], high)
        self.adopt_known()
        self.carried = {place: self.rep(*member) for place, member in carried.items()}
        """Settled before any operator is, so that every side of a call or a variable agrees."""
        self.caches = {tensor: self.rep(*member) for tensor, member in caches.items()}

    def adopt_known(self) -> None:
        """Let operators read an input with its known scale, unless they need another range."""
        for tensor, rep in self.known.items():
            root = self.groups.find((tensor, _T.INT8))
            span = self.spans.get(root) or self.ranges.of(tensor, _T.INT8)
            if np.allclose(span, rep.range, rtol=0, atol=np.ptp(rep.range) * _SAME_RANGE):
                self.reps[root] = rep.as_type(_T.INT8)

    def join_carried(self) -> Iterator[tuple[Place, _Typed]]:
        """A value is carried as an integer if every operator that hands it on agrees."""
        for places in carried_values(self.context.model):
            carriers = [place.owner for place in places if isinstance(place.owner, Operator)]
            type_, *others = {self.types.get(op) for op in carriers}
            if type_ and not others and not any(place.tensor.quantized for place in places):
                for place in places:
                    self.groups.join((place.tensor, type_), (places[0].tensor, type_))
                    yield place, (place.tensor, type_)

    def join_caches(self) -> Iterator[tuple[Tensor, _Typed]]:
        """A language model's cache is one piece of memory for all its signatures."""
        type_, firsts = self.asked.inputs, dict[str, _Typed]()
        if self.language and type_ and row(type_).is_integer and type_ == self.asked.outputs:
            for tensor, name in self.language.caches.items():
                self.groups.join((tensor, type_), firsts.setdefault(name, (tensor, type_)))
                yield tensor, (tensor, type_)

    def join(self, op: Operator, fixed: set[Tensor]) -> list[_Typed]:
        """Group the operands whose scales an operator ties, and return them.

        `fixed` collects the tensors whose parameters a kernel dictates.
        """
        type_, definition, sources = self.types[op], op_def(op), _sources(op)
        if carries(op):
            return []
        results = [tensor for tensor in operands.data_outputs(op) if tensor.is_real]
        if definition.fixed_output(quantized(type_)):
            fixed.update(results)
        if not (
            self.context.target.shares_scale(definition, quantized(type_)) or has_one_factor(op)
        ):
            return []
        if len(sources) == 1 and sources[0] in fixed:
            fixed.update(results)
        if len(sources) > 1 and results:
            sources = [
                t for t in sources if not (t in fixed or self.stays_apart(t, results[0], type_))
            ]
        members = [(tensor, type_) for tensor in results + sources]
        for member in members:
            self.groups.join(member, members[0])
        return members

    def stays_apart(self, source: Tensor, result: Tensor, type_: TensorType) -> bool:
        """Whether one of several inputs is better requantized: joining would cost others a bit."""
        narrow = np.ptp(self.ranges.of(source, type_)) < np.ptp(self.ranges.of(result, type_)) / 2
        return source.constant or bool(narrow and not self.graph.only_consumer(source))

    def rep(self, tensor: Tensor, type_: TensorType) -> Rep:
        """The representation of a tensor in a type; the same on every call."""
        if tensor.quantized:  # Made by an operator that was quantized all along.
            return Rep.of(tensor) if tensor.type == type_ else Rep.of(tensor).as_type(type_)
        root = self.groups.find((tensor, type_))
        if root not in self.reps:
            span = self.spans.get(root) or self.ranges.of(tensor, type_)
            self.reps[root] = Rep(type_, for_range(type_, *span))
        return self.reps[root]

    def present(self, tensor: Tensor, type_: TensorType) -> Rep:
        """As `rep`, but what the tensor's writer really gives it where that is known."""
        made = self.made.get(tensor)
        return made if made and made.type == type_ else self.rep(tensor, type_)

    def types_for(self, graph: Subgraph) -> TypePlan:
        plan, self.graph = TypePlan(), graph
        for op in filter(self.types.__contains__, graph.operators):
            planner = self.plan_carrier if carries(op) else self.plan_operator
            if refusal := (self.plan_cell if op_def(op).recurrent else planner)(plan, op):
                reason = f"{op.name} stays float: {refusal.reason}"
                self.context.journal.skip(refusal.code, reason, op.label)
        for op, planned in plan.operators.items():
            self.note(op, planned)
        for place, rep in self.carried.items():
            if place.owner is graph:
                (plan.inputs if place.is_input else plan.outputs)[place.tensor] = rep
        if graph in self.asked.entries:
            self.plan_entry(plan, graph)
        return plan

    def plan_entry(self, plan: TypePlan, graph: Subgraph) -> None:
        """Add the types of the inputs and outputs that a program sees."""
        wide = self.asked.wide
        plan.inputs = self.plan_boundary(graph.inputs, self.asked.inputs)
        plan.outputs = self.plan_boundary(graph.outputs, self.asked.outputs)
        for side in (plan.inputs, plan.outputs):
            for tensor in [t for t, rep in side.items() if t in wide and rep.quantization]:
                # Those that default to uint8 do so for hosts that take no int16.
                type_ = _T.FLOAT32 if side[tensor].type == _T.UINT8 else wide[tensor]
                side[tensor] = self.boundary(_float_twin(graph, tensor), type_)

    def plan_carrier(self, plan: TypePlan, op: Operator) -> Refusal | None:
        planned = Operands.of(op)
        for is_input, side in ((True, planned.inputs), (False, planned.outputs)):
            for i, old in enumerate(side):
                side[i] = self.carried.get(Place(op, is_input, i)) or old or FLOAT
        if planned == Operands.of(op):
            return Refusal("blocked", "another operator that carries its values does")
        self.settle(plan, op, op, planned)
        return None

    def plan_cell(self, plan: TypePlan, op: Operator) -> None:
        type_ = self.types[op]
        data, result = self.present(op.operands()[0], type_), self.rep(op.outputs[0], type_)
        assert data.quantization and result.quantization
        found = integer_cells.parameters(
            op, type_, data.quantization, result.quantization, self.ranges.peak
        )
        inputs: list[Rep | None] = [
            Rep(wanted, found.inputs[i]) if i in found.inputs else None
            for i, wanted in enumerate(integer_cells.input_types(op, type_))
        ]
        draft = op.copy(op.inputs, op.outputs)
        draft.intermediates = [
            Tensor(f"gate{i}", t, (0,), q) for i, (t, q) in enumerate(found.intermediates)
        ]
        self.settle(plan, op, draft, Operands([data, *inputs[1:]], [result]))

    def plan_operator(self, plan: TypePlan, op: Operator) -> Refusal | None:
        """Add an operator to the plan, or say why it has to stay float after all."""
        target, type_ = self.context.target, self.types[op]
        draft = with_kernel_bias(op, target.wants_bias(op, type_))
        planned = complete(draft, self.wanted(draft, type_), target, self.asked.weights)
        if planned is None:
            return Refusal(
                "blocked",
                f"{target.title} has no kernel that is right for its weights, options and scales",
            )
        if op_def(op).compares and not _comparable(planned):
            reason = "the integer kernel cannot compare values in so wide or so narrow a range"
            return Refusal("blocked", reason)
        # Fitted weights count on the bias to take up their mean error.
        if self.asked.corrects_bias or planned.bias_shift is not None:
            if corrected := with_corrected_bias(draft, planned, self.asked.statistics):
                draft, planned = corrected, complete(corrected, planned, target) or planned
        _raise_scale(planned, _least_output_scale(op, planned, type_))
        self.settle(plan, op, draft, planned)
        return None

    def settle(self, plan: TypePlan, op: Operator, draft: Operator, planned: Operands) -> None:
        plan.add(op, draft, planned)
        for tensor, rep in zip(op.outputs, planned.outputs, strict=True):
            self.made[tensor] = rep
            if rep.type == self.types[op]:
                self.reps[self.groups.find((tensor, rep.type))] = rep

    def wanted(self, op: Operator, type_: TensorType) -> Operands:
        wanted, results = Operands.of(op), operands.data_outputs(op)
        activations = _sources(op) + [t for t in operands.inputs(op, Role.WEIGHT) if not t.constant]
        for i, tensor in enumerate(op.inputs):
            if tensor and tensor in activations:
                wanted.inputs[i] = self.present(tensor, type_)
        for i, tensor in enumerate(op.outputs):
            if tensor in results and tensor.is_real:
                wanted.outputs[i] = self.rep(tensor, type_)
        _raise_scale(wanted, _ROOM * least_scale_for_bias(op, type_))
        return wanted

    def note(self, op: Operator, planned: Operands) -> None:
        journal, target = self.context.journal, self.context.target
        message = f"operators float32 -> {label(self.types[op])}"
        journal.change("quantize", message, op.label, lossy=True)
        for position, weight in operands.with_role(op, Role.WEIGHT):
            rep, asked = planned.inputs[position], self.asked.weights.type_of(weight) or _T.INT8
            if not (weight.constant and rep) or asked in (rep.type, _T.INT8):
                continue
            if weight.size < self.asked.weights.min_elements:
                least = option("min_elements", self.asked.weights.min_elements)
                journal.skip("small", f"int8, as smaller than {least}", weight.name, partial=False)
            else:
                reason = (
                    f"{op.name} keeps {label(rep.type)} weights: "
                    f"{target.title} has no correct {label(asked)} kernel for it"
                )
                journal.skip("no-kernel", reason, weight.name)

    def plan_boundary(self, tensors: list[Tensor], type_: TensorType | None) -> dict[Tensor, Rep]:
        reps: dict[Tensor, Rep] = {}
        if type_ is None:
            return reps
        journal, target = self.context.journal, self.context.target
        whole = whole_numbers(self.graph)
        hosted = self.language.host_tensors if self.language else set()
        for tensor in (tensor for tensor in tensors if tensor.is_real):
            rep = self.caches.get(tensor) or self.boundary(_float_twin(self.graph, tensor), type_)
            if rep.quantization and tensor in hosted:
                reason = f"not {label(type_)}, so that LiteRT-LM still takes the model"
                journal.skip("host-type", reason, tensor.name, partial=False)
            elif rep.quantization and tensor in whole:
                journal.skip(*WHOLE_NUMBERS, tensor.name, partial=False)
            elif rep == FLOAT or route(rep, FLOAT, target):
                reps[tensor] = rep
            else:
                journal.skip("no-kernel", f"{target.title} cannot convert {rep}", tensor.name)
        return reps

    def boundary(self, tensor: Tensor, type_: TensorType) -> Rep:
        if type_ in BYTES and tensor in self.known:
            return self.known[tensor].as_type(type_)
        if type_ == _T.UINT8:
            return self.present(tensor, _T.INT8).as_type(type_)
        return self.present(tensor, type_) if row(type_).is_integer else Rep(type_)


def _float_twin(graph: Subgraph, tensor: Tensor) -> Tensor:
    """The float32 tensor that a boundary tensor is converted to or from, if there is one."""
    neighbours = [graph.producer(tensor), *reversed(list(graph.consumers(tensor)))]
    near = [t for op in neighbours if op and is_conversion(op) for t in op.operands()]
    return next((t for t in [tensor, *near] if t.type == _T.FLOAT32), tensor)


def _sources(op: Operator) -> list[Tensor]:
    return [tensor for tensor in operands.inputs(op, op_def(op).value_role) if tensor.is_real]


def _least_output_scale(op: Operator, planned: Operands, type_: TensorType) -> float:
    given = [rep.quantization for rep in planned.inputs[:2] if rep and rep.quantization]
    scales = [float(parameters.scale.max()) for parameters in given]
    limit = op_def(op).least_output_scale
    least = _ROOM * limit(type_, scales or [0]) if limit else 0.0
    if operands.first(op, Role.WEIGHT) and len(scales) == 2:
        # A dead layer has a range of no width; scaling its sums up to that would overflow.
        return max(least, scales[0] * scales[1])
    return least


def _raise_scale(planned: Operands, least: float) -> None:
    type_, quantization = planned.outputs[0]
    if quantization and quantization.first[0] < least:
        planned.outputs[0] = Rep(type_, Quantization.of(least, quantization.first[1]))


def _comparable(planned: Operands) -> bool:
    reps = [rep for rep in planned.inputs if rep and rep.quantization]
    scales = [rep.quantization.first[0] for rep in reps if rep.quantization]
    width = max(high - low for low, high in (rep.range for rep in reps))
    return max(scales) < comparison.SCALE_LIMIT and width >= 128 * comparison.RESOLUTION
