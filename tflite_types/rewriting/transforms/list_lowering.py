"""Holding each of TensorFlow's lists in one tensor, so that a loop needs only builtin operators."""

from __future__ import annotations

from itertools import takewhile
from typing import Any

import numpy as np

from tflite_types.dtypes.table import TensorType, row
from tflite_types.format.table import NO_ITEMS, Table
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor, constant_of
from tflite_types.ops.definition import OpDef, op_def
from tflite_types.ops.families.conversion import CAST
from tflite_types.ops.families.creation import FILL, SHAPE
from tflite_types.ops.families.indexing import DYNAMIC_UPDATE_SLICE, GATHER, STRIDED_SLICE
from tflite_types.ops.families.movement import CONCATENATION, EXPAND_DIMS, RESHAPE
from tflite_types.ops.patterns.tensor_lists import TensorList, list_operation, tensor_lists
from tflite_types.ops.shape_rules.node import Unknowable, certain
from tflite_types.ops.shape_rules.sizes import Shape, Size
from tflite_types.ops.shapes.facts import Shapes
from tflite_types.ops.shapes.inference import Inference
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.editing import bypass, new_operator, refresh

_INT32 = TensorType.INT32


def lower_tensor_lists(context: Context) -> None:
    """The lists whose operators the application registers stay."""
    # The sizes of one list may be known only once those before it are tensors.
    while any(_lowered(context, found) for found in tensor_lists(context.model)):
        pass


def _lowered(context: Context, found: TensorList) -> bool:
    if any(op.name in context.custom_ops for op in found.operators):
        return False
    shapes = Inference(context.model).at_any_size
    try:
        replacements = [_Replacement(op, found, shapes) for op in found.operators]
    except Unknowable:
        return False
    changed = dict(found.tensors)
    for tensor, graph in found.tensors.items():
        graph.update(tensor, type=found.type, variant_tensors=NO_ITEMS)
    for each in replacements:
        each.graph.update(each.op, outputs=[])
    for each in sorted(replacements, key=lambda each: each.place is each.op):
        each.commit()
        changed |= {op.outputs[0]: each.graph for op in each.operators}
        context.journal.change("replace", "tensor lists held in tensors", each.op.name)
    for each in replacements:
        each.graph.remove(each.op)
    inference = Inference(context.model)
    fields = {tensor: inference.true_fields(tensor) for tensor in changed}
    for tensor, graph in changed.items():
        graph.update(tensor, **fields[tensor])
    for each in replacements:
        each.tidy()
    for graph in set(changed.values()):
        context.prune(graph)
    return True


class _Replacement:
    """The builtin operators for one on a list. Making it changes nothing yet."""

    def __init__(self, op: Operator, found: TensorList, shapes: Shapes) -> None:
        self.op, self.found, self.shapes, self.graph = op, found, shapes, found.operators[op]
        self.operators: list[Operator] = []
        self.tensors: list[Tensor] = []
        self.result, self.place = op.outputs[0], op
        """The new operators write the `result`, and go before the operator in `place`."""
        first, *others = op.operands()
        match list_operation(op):
            case "Reserve":
                self.reserve(others[0])
            case "SetItem":
                self.set_item(first, *others[:2])
            case "GetItem":
                self.add(GATHER, first, others[0])
            case "Length":
                self.add(RESHAPE, self.size_of(first, 0), self.constant([]))
            case _:
                self.add(CAST, first)  # It only copies, until `tidy`.

    def constant(self, values: Any, type_: TensorType = _INT32) -> Tensor:
        name = f"{self.op.label}_constant"
        self.tensors.append(constant_of(name, type_, np.array(values, row(type_).dtype)))
        return self.tensors[-1]

    def add(
        self, definition: OpDef, *inputs: Tensor, type_: TensorType = _INT32, options: Any = None
    ) -> Tensor:
        """The last one that is added will write the replaced operator's result."""
        self.tensors.append(Tensor(self.op.label, type_, (), has_rank=False))
        table: Table | None = options or definition.default_options()
        self.operators.append(new_operator(definition, inputs, self.tensors[-1], table))
        return self.tensors[-1]

    def size_of(self, tensor: Tensor, axis: int) -> Tensor:
        bounds = [self.constant([value]) for value in (axis, axis + 1, 1)]
        return self.add(STRIDED_SLICE, self.add(SHAPE, tensor), *bounds)

    def reserve(self, length: Tensor) -> None:
        """Zeros, made as late as can be, so that more tensors can tell their open sizes."""
        readers = self.graph.consumers(self.op.outputs[0])
        earlier = list(takewhile(lambda op: op not in readers, self.graph.operators))
        self.place = self.graph.operators[len(earlier)] if readers else self.op
        ready = [*self.graph.inputs, *(tensor for op in earlier for tensor in op.outputs)]
        sizes = [self.add(RESHAPE, length, self.constant([1]))]
        sizes += [self.size(size, ready) for size in self.element_shape()]
        self.add(FILL, self.add(CONCATENATION, *sizes), self.constant(0, self.found.type))

    def size(self, size: Size, ready: list[Tensor]) -> Tensor:
        if isinstance(size, int):
            return self.constant([size])
        for tensor in ready:
            if size in (shape := self.shapes.shape(tensor) or ()):
                return self.size_of(tensor, shape.index(size))
        raise Unknowable

    def element_shape(self) -> Shape:
        setters = (op for op in self.found.operators if list_operation(op) == "SetItem")
        return certain(self.shapes.shape(certain(next(setters, None)).operands()[2]))

    def set_item(self, table: Tensor, number: Tensor, item: Tensor) -> None:
        start = self.add(RESHAPE, number, self.constant([1]))
        if rank := len(certain(self.shapes.shape(item))):
            start = self.add(CONCATENATION, start, self.constant([0] * rank))
        as_row = self.add(EXPAND_DIMS, item, self.constant(0), type_=item.type)
        self.add(DYNAMIC_UPDATE_SLICE, table, as_row, start)

    def commit(self) -> None:
        self.operators[-1].outputs = [self.result]
        for tensor in self.tensors[:-1]:
            self.graph.add(tensor)
        self.graph.insert(self.operators, self.place)

    def tidy(self) -> None:
        for op in self.operators:
            refresh(self.graph, op)
        if op_def(self.operators[-1]) is CAST:
            bypass(self.graph, self.operators[-1])
