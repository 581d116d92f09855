"""`Draft`: operators that could take the place of one, made without touching the model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from tflite_types.dtypes.affine import Affine
from tflite_types.dtypes.quantization import Quantization, for_range
from tflite_types.dtypes.table import TensorType, row
from tflite_types.dtypes.values import Values
from tflite_types.errors import Error
from tflite_types.format.table import Table
from tflite_types.graph.constant import Constant
from tflite_types.graph.operator import OpCode, Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor, constant_of
from tflite_types.ops import operands
from tflite_types.ops.definition import OpDef, Range, Role, op_def
from tflite_types.ops.families.movement import RESHAPE, TRANSPOSE
from tflite_types.ops.options import options_for_types
from tflite_types.ops.shape_rules.node import Node, Unknowable, certain
from tflite_types.ops.shape_rules.sizes import Misfit, Shape, Size, Unknown, differ, is_known
from tflite_types.ops.shapes.constants import Constants
from tflite_types.ops.shapes.facts import NONSENSE
from tflite_types.ops.shapes.inference import Inference
from tflite_types.ops.uninterpreted import uninterpreted


def require(condition: object) -> None:
    """Give a draft up unless this holds."""
    if not condition:
        raise Unknowable


def same_type(a: Tensor, b: Tensor) -> bool:
    """Whether the same stored elements mean the same in both."""
    return a.type == b.type and (not (a.is_real or b.is_real) or a.quantization == b.quantization)


class Surroundings:
    """What the drafts for one model have in common."""

    def __init__(
        self, inference: Inference, *, resizable: bool = True, for_integers: bool = False
    ) -> None:
        """Without `resizable`, a draft need only hold at the stored input sizes.

        With `for_integers`, its float operators are about to be quantized.
        """
        self.inference, self.for_integers = inference, for_integers
        self.shapes = inference.at_any_size if resizable else inference.at_stored_size
        self.constants = Constants(inference.model, self.shapes)

    @cached_property
    def buffer_users(self) -> Counter[Constant | None]:
        return Counter(tensor.data for tensor in self.inference.model.tensors())


class Draft(Node):
    """A rule asks it about one operator, and adds to it what could stand in that one's place."""

    def __init__(self, op: Operator, graph: Subgraph, around: Surroundings) -> None:
        super().__init__(op, around.shapes)
        self.definition, self.graph, self.around = op_def(op), graph, around
        self.replaced = op
        """A rule that starts from the first operator of a pattern names the last."""
        self.operators: list[Operator] = []
        self.tensors: list[Tensor] = []
        self.equal: dict[Tensor, Tensor] = {}
        """For the outputs that none of its operators writes, a tensor that holds the same."""
        self.error: str | None = None
        """How far its results may be from the true ones, beyond rounding."""

    # Looking around

    @property
    def output(self) -> Tensor:
        return self.replaced.outputs[0]

    def at(self, op: Operator) -> Node:
        return Node(op, self.knowledge)

    def shape_of(self, tensor: Tensor) -> Shape:
        return certain(self.knowledge.shape(tensor))

    def writer(self, tensor: Tensor, *kinds: OpDef) -> Operator:
        """The operator that writes a tensor, which has to be of one of these kinds."""
        op = certain(self.graph.producer(tensor))
        require(op_def(op) in kinds and len(op.outputs) == 1 and not uninterpreted(op))
        return op

    def own_writer(self, tensor: Tensor, *kinds: OpDef) -> Operator:
        """As `writer`, of a tensor that only one operator needs."""
        require(self.graph.only_consumer(tensor))
        return self.writer(tensor, *kinds)

    def before_reshapes(self, tensor: Tensor) -> Tensor:
        """Where a tensor comes from, through reshapes that nothing else needs."""
        while self.graph.only_consumer(tensor) and (op := self.graph.producer(tensor)):
            source = op.input(0)
            if not (op_def(op).reshapes and source and same_type(source, tensor)):
                break
            tensor = source
        return tensor

    def real_constant(self, tensor: Tensor) -> Any:
        """The numbers that a constant stands for, even if an operator has to decode it."""
        stored = certain(self.around.constants.values(tensor))
        require(not tensor.blocks)
        if not (tensor.quantized and tensor.is_real):
            return stored
        return tensor.affine().dequantize(Values.of(stored)).all().reshape(stored.shape)

    def is_private(self, constant: Tensor) -> bool:
        """Whether one operator alone reads a constant, so that a changed copy costs no space."""
        shared = self.around.buffer_users[constant.data] > 1
        return constant.constant and not shared and bool(self.graph.only_consumer(constant))

    # Adding tensors

    def new(self, type_: TensorType, quantization: Quantization | None = None) -> Tensor:
        self.tensors.append(Tensor(self.output.name, type_, (), quantization))
        return self.tensors[-1]

    def keep(self, tensor: Tensor) -> Tensor:
        self.tensors.append(tensor)
        return tensor

    def stored(
        self, values: Any, type_: TensorType, quantization: Quantization | None = None
    ) -> Tensor:
        array = np.array(values, row(type_).dtype, order="C")
        tensor = self.keep(constant_of(f"{self.output.name}_constant", type_, array))
        tensor.quantization = quantization
        return tensor

    def indices(self, values: Any) -> Tensor:
        require(is_known(np.array(values, object).flat))
        return self.stored(values, TensorType.INT32)

    def constant(self, values: Any, like: Tensor) -> Tensor:
        """Real numbers, in the type of another tensor. Quantized, only a single one is exact."""
        if not like.quantized:
            return self.stored(values, like.type)
        array = np.array(values, np.float32)
        require(array.size == 1)
        quantization = for_range(like.type, array.item(), array.item())
        steps = Affine.of(quantization, array.shape).quantize(Values.of(array), like.type)
        return self.stored(steps.all().reshape(array.shape), like.type, quantization)

    # Adding operators

    def add_many(
        self,
        definition: OpDef,
        inputs: Sequence[Tensor | None],
        outputs: Sequence[Tensor],
        options: Table | None = None,
    ) -> list[Tensor]:
        """An operator whose results have the types of `outputs`."""
        results = [self.new(tensor.type, tensor.quantization) for tensor in outputs]
        options = options or definition.default_options()
        op = Operator(OpCode(definition.name), list(inputs), results, options)
        op.options = options_for_types(op)
        return self._append(op)

    def _append(self, op: Operator) -> list[Tensor]:
        self.around.inference.add(op)
        require(not self.around.shapes.misfits.pop(op, None))
        self.operators.append(op)
        return [*op.outputs]

    def add(
        self,
        definition: OpDef,
        *inputs: Tensor | None,
        options: Table | None = None,
        like: Tensor | None = None,
    ) -> Tensor:
        """An operator with one result: typed `like` a tensor, by default its first data input.

        That default is refused for a quantized operator that needs a range of its own.
        """
        if like is None:
            probe = Operator(OpCode(definition.name), list(inputs), [])
            like = operands.inputs(probe, Role.DATA)[0]
            require(not like.quantized or definition.moves or definition.same_scale)
        return self.add_many(definition, inputs, [like], options)[0]

    def spanning(self, span: Range) -> Tensor:
        """For `like`: the output's type, with parameters for this range if it needs some."""
        output = self.output
        return output.like(
            "", output.type, for_range(output.type, *span) if output.quantized else None
        )

    def again(self, op: Operator, inputs: Sequence[Tensor | None], **changes: Any) -> list[Tensor]:
        """An operator like one of the model's, on other inputs, with some options changed."""
        if op.is_custom:
            results = [self.new(tensor.type, tensor.quantization) for tensor in op.outputs]
            return self._append(op.copy(list(inputs), results))
        options = op.options or op_def(op).default_options()
        options = options.replace(**changes) if options and changes else options
        return self.add_many(op_def(op), inputs, op.outputs, options)

    def reshape(self, tensor: Tensor, shape: Sequence[Size]) -> Tensor:
        """One size may be unknown."""
        if self.knowledge.shape(tensor) == tuple(shape):
            return tensor
        return self._reshaped(tensor, shape)

    def _reshaped(self, tensor: Tensor, shape: Sequence[Size]) -> Tensor:
        sizes = tuple(-1 if isinstance(size, Unknown) else size for size in shape)
        require(-1 not in sizes or (sizes.count(-1) == 1 and 0 not in sizes))
        require(not (tensor.quantization and tensor.quantization.per_axis) and not tensor.blocks)
        return self.add(RESHAPE, tensor, self.indices(sizes))

    def as_output(self, tensor: Tensor) -> Tensor:
        return self.reshape(tensor, self.shape_of(self.output))

    def as_outputs(self, results: Sequence[Tensor]) -> list[Tensor]:
        """Reshape each result to the shape of the output that it stands for."""
        pairs = zip(self.op.outputs, results, strict=True)
        return [self.reshape(new, self.shape_of(old)) for old, new in pairs]

    def transpose(self, tensor: Tensor, order: Sequence[int]) -> Tensor:
        if list(order) == sorted(order):
            return tensor
        return self.add(TRANSPOSE, tensor, self.indices(order))

    # Ending

    def own(self, tensor: Tensor) -> Tensor:
        """A tensor of this draft that holds the same."""
        return tensor if tensor in self.tensors else self._reshaped(tensor, self.shape_of(tensor))

    def finish(self, results: Sequence[Tensor]) -> None:
        """Make these stand for the replaced operator's outputs."""
        written = {tensor for op in self.operators for tensor in op.outputs}
        renamed: dict[Tensor | None, Tensor] = {}
        for old, new in zip(self.replaced.outputs, results, strict=True):
            ours, theirs = self.knowledge.shape(old), self.knowledge.shape(new)
            require(same_type(old, new) and new not in renamed)
            if ours is not None and theirs is not None:
                require(len(ours) == len(theirs) and not any(map(differ, ours, theirs)))
            if new in written:
                renamed[new] = old
            else:
                self.equal[old] = new
        for op in self.operators:
            op.inputs = [renamed.get(tensor, tensor) for tensor in op.inputs]
            op.outputs = [renamed.get(tensor, tensor) for tensor in op.outputs]


Rule = Callable[[Draft], Tensor | Sequence[Tensor]]
"""Adds operators to a draft, and returns what equals the outputs of the one that it replaces.

The first line of its docstring is what a report says was done.
"""


def drafted(
    rule: Rule, op: Operator, graph: Subgraph, around: Surroundings, *, copying: bool = False
) -> Draft | None:
    """What a rule makes of an operator, if it applies.

    With `copying`, an output of the subgraph that comes to equal another tensor gets a copy of it.
    """
    draft = Draft(op, graph, around)
    if op in around.shapes.misfits or not op.outputs or uninterpreted(op):
        return None
    try:
        results = rule(draft)
        results = [results] if isinstance(results, Tensor) else results
        if copying and any(tensor in graph.outputs for tensor in draft.replaced.outputs):
            results = list(map(draft.own, results))
        draft.finish(results)
    except (Unknowable, Misfit, Error, *NONSENSE):
        return None
    return draft


def summary(rule: Rule) -> str:
    return (rule.__doc__ or "").splitlines()[0]
