"""`Builder`: a short way to make a small model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from tflite_types.dtypes.ir import ElementType, TypeSpec, element_type
from tflite_types.dtypes.table import TensorType, row
from tflite_types.errors import UsageError, suggest
from tflite_types.format._generated import tflite as fb
from tflite_types.format.table import NO_ITEMS, Table
from tflite_types.graph.constant import InMemory
from tflite_types.graph.model import Model, Signature, handed_out
from tflite_types.graph.operator import OpCode, Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Blocks, Tensor, constant_of
from tflite_types.ops import operands
from tflite_types.ops.definition import DEFINITIONS, OpDef, Role
from tflite_types.ops.families.comparison import COMPARISONS
from tflite_types.ops.families.conversion import CAST, DEQUANTIZE, QUANTIZE
from tflite_types.ops.forms import Form
from tflite_types.ops.options import options_for_types
from tflite_types.ops.shapes.inference import Inference
from tflite_types.targets.versions import needed_version

T = TypeVar("T")

_USUAL = {"stride_d": 1, "stride_h": 1, "stride_w": 1, "beta": 1.0, "pot_scale_int16": False}
"""The options whose default in the schema suits no usual model."""


class Builder:
    """Adds tensors and operators in the order in which they run, and works out shapes and versions.

    Whether a target computes the result is for `check` to say.
    """

    def __init__(self) -> None:
        self._graph = Subgraph([], [], [], [], "main")
        self._inference = Inference(Model([self._graph]))

    def input(self, name: str, shape: Sequence[int], type: TypeSpec = "float32") -> Tensor:
        """A size of -1 is dynamic."""
        tensor = self._new(name, element_type(type), tuple(map(abs, shape)))
        tensor.shape_signature = tuple(shape) if -1 in shape else NO_ITEMS
        self._graph.set_boundary([*self._graph.inputs, tensor], [])
        self._inference = Inference(self._inference.model)
        return tensor

    def constant(
        self, values: Any, type: TypeSpec | None = None, name: str | None = None
    ) -> Tensor:
        """Python's numbers become float32 or int32. Floats for a quantized type are real values."""
        array = np.asarray(values)
        if type is None and not isinstance(values, np.ndarray | np.generic):
            type = {"f": "float32", "i": "int32"}.get(array.dtype.kind)
        element = element_type(array.dtype if type is None else type)
        tensor = self._new(name or "constant", element, array.shape)
        if element.block_sizes:
            tensor.quantization, tensor.blocks = None, self._blocks(tensor, element)
        tensor.data = InMemory(b"")
        tensor.assign(array)
        return tensor

    def op(
        self,
        kind: str,
        *inputs: Any,
        type: TypeSpec | None = None,
        name: str | None = None,
        **options: Any,
    ) -> Tensor:
        """Add a builtin operator, and return its first output; `producer.outputs` has any others.

        An input is a tensor, None where it is absent, or the values of a constant. `options` are
        the fields of its table, with enums by name. The output has the type of the first data
        input, unless `type` gives another, as it has to where a quantized result needs a scale.
        """
        definition = _named("operator", kind, DEFINITIONS)
        given = [x if x is None or isinstance(x, Tensor) else self.constant(x) for x in inputs]
        if strangers := [x for x in given if x and x._graph is not self._graph]:
            raise UsageError(f"{strangers[0]!r} is not a tensor of this builder")
        op = Operator(OpCode(definition.name), given, [], _table(definition, options))
        op.outputs = [Tensor("", TensorType.FLOAT32, ()) for _ in definition.outputs]
        if missing := Form.of(op).missing_operand:
            raise UsageError(f"{definition} lacks its input {missing!r}")
        element = _result_type(definition, op) if type is None else element_type(type)
        count = op.option("num_splits") or op.option("num") or max(len(definition.outputs), 1)
        op.outputs = [self._new(name or kind.lower(), element, ()) for _ in range(count)]
        op.options = options_for_types(op)
        self._infer(op)
        op.code = OpCode(definition.name, needed_version(op))
        self._graph.insert([op])
        return op.outputs[0]

    def finish(self, *outputs: Tensor) -> Model:
        """The model with these outputs, and one signature, `serving_default`."""
        if not outputs or not all(
            isinstance(t, Tensor) and t._graph is self._graph for t in outputs
        ):
            raise UsageError("give one or more of this builder's tensors as the outputs")
        graph = self._graph
        graph.set_boundary(graph.inputs, list(outputs))
        given, gives = ([(t.name, t) for t in dict.fromkeys(x)] for x in (graph.inputs, outputs))
        return handed_out(
            Model([graph], [Signature("serving_default", graph, given, gives)]).copy()
        )

    def _new(self, name: str, element: ElementType, shape: tuple[int, ...]) -> Tensor:
        if any(tensor.name == name for tensor in self._graph.tensors):
            name = f"{name}_{len(self._graph.tensors)}"
        tensor = Tensor(name, element.tensor_type, shape, element.quantization)
        tensor._graph = self._graph
        return self._graph.add(tensor)

    def _blocks(self, tensor: Tensor, element: ElementType) -> Blocks:
        assert element.block_sizes and element.quantization
        extents = tuple(element.block_sizes.get(axis, n) for axis, n in enumerate(tensor.shape))
        counts = [n // extent for n, extent in zip(tensor.shape, extents, strict=True)]
        scale, zero_point, _ = element.quantization
        if np.prod(counts) != scale.size or np.prod(counts) * np.prod(extents) != tensor.size:
            raise UsageError(f"{scale.size} blocks of {list(extents)} do not make up {tensor!r}")

        def part(what: str, type_: TensorType, values: Any) -> Tensor:
            array = values.astype(row(type_).dtype).reshape(counts)
            return self._graph.add(constant_of(f"{tensor.name}_{what}", type_, array))

        in_half = (scale.astype(np.float16) == scale).all()
        scales = part("scales", TensorType.FLOAT16 if in_half else TensorType.FLOAT32, scale)
        zeros = part("zero_points", TensorType.INT32, zero_point) if zero_point.any() else None
        return Blocks(scales, zeros, fb.BlockwiseQuantization(block_shape=extents))

    def _infer(self, op: Operator) -> None:
        for tensor in op.outputs:
            tensor.has_rank = False
        self._inference.add(op)
        if misfit := self._inference.at_stored_size.misfits.get(op):
            shapes = ", ".join(str(list(t.shape)) for t in op.inputs if t)
            raise UsageError(f"{op.name} cannot take {shapes}: {misfit}")


def _named(what: str, name: str, choices: Mapping[str, T]) -> T:
    if name not in choices:
        raise UsageError(f"unknown {what} {name!r}.{suggest(str(name), choices)}")
    return choices[name]


def _table(definition: OpDef, options: dict[str, Any]) -> Table | None:
    table = definition.default_options()
    fields = {field.name: field for field in table.FIELDS} if table else {}
    values: dict[str, Any] = {name: value for name, value in _USUAL.items() if name in fields}
    for name, value in options.items():
        field = _named(f"option of {definition}", name, fields)
        if field.enum and isinstance(value, str):
            value = _named(name, value.upper(), field.enum.__members__)
        values[name] = tuple(value) if isinstance(value, list) else value
    return table.replace(**values) if table else None


def _result_type(definition: OpDef, op: Operator) -> ElementType:
    if definition in COMPARISONS:
        return element_type("bool")
    if definition.type_option and definition.outputs[0].role is not Role.DATA:
        return element_type(op.option(definition.type_option[0]) or "int32")
    data = operands.first(op, definition.value_role) or operands.first(op, Role.WEIGHT)
    if definition is DEQUANTIZE:
        return element_type("float32")
    keeps = definition.moves or definition.same_scale or definition.keeps_range
    if data is None or definition in (CAST, QUANTIZE) or (data.quantized and not keeps):
        raise UsageError(f"give the output of {definition} a type, as type=...")
    return data.ir_type.element
