"""From the graph to tables: references become indices, the original ones where possible."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tflite_types.errors import UsageError
from tflite_types.format._generated import tflite as fb
from tflite_types.format.table import NO_ITEMS, Columns, attributes
from tflite_types.graph.constant import Constant
from tflite_types.graph.model import LORA_RANK_ENTRY, SCHEMA_VERSION, Entry, Model, Signature
from tflite_types.graph.operator import OpCode, Operator, deprecated_code
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor

_SECOND_UNION = next(set(f.tables) for f in fb.Operator.FIELDS if f.name == "builtin_options_2")
_OPTIONS = {type(None), *(table for f in fb.Operator.FIELDS for table in f.tables)}
_SAME_IN_TENSORS = sorted(set(fb.Tensor.__slots__) - {"buffer", "quantization"})
_OF_OPERATORS = ["code", "options", *set(fb.Operator.__slots__) & set(Operator.__slots__)]


def to_tables(model: Model) -> fb.Model:
    """The root table. Its blobs are Constants, all inline, and its long lists are Columns."""
    builder = _Builder(model)
    for spare in model.spare_buffers:
        builder.slot(spare.data, spare.slot)
    try:
        subgraphs = list(map(builder.subgraph, model.subgraphs))
    except KeyError as error:
        raise UsageError(
            f"{error.args[0]!r} is an operand, but no tensor of its subgraph"
        ) from None
    metadata = [fb.Metadata(entry.name, builder.entry_field(entry)) for entry in model.entries]
    unnamed = tuple(builder.slot(e.data, e.slot) for e in model.unnamed_entries)
    numbers = model.subgraph_numbers()
    return fb.Model(
        version=SCHEMA_VERSION,
        operator_codes=list(map(_code, builder.codes)),
        subgraphs=subgraphs,
        description=model.description,
        buffers=builder.buffer_tables(),
        metadata_buffer=unnamed if model.unnamed_entries is not NO_ITEMS else NO_ITEMS,
        metadata=metadata or NO_ITEMS,
        signature_defs=[builder.signature(s, numbers[s.subgraph]) for s in model.signatures]
        or NO_ITEMS,
        external_buffer_groups=model.external_groups,
        external_buffers=model.external_buffers,
    )


def _code(code: OpCode) -> fb.OperatorCode:
    builtin = fb.BuiltinOperator.named(code.kind)
    return fb.OperatorCode(deprecated_code(builtin), code.custom, code.version, builtin)


def _quantization(tensor: Tensor, index: dict[Any, int]) -> fb.QuantizationParameters:
    rest = tensor.annotations or fb.QuantizationParameters()
    scale, zero_point, axis = tensor.quantization or (rest.scale, rest.zero_point, 0)
    details = rest.details
    if tensor.blocks is not None:
        scales, zero_points, details = tensor.blocks
        details = details.replace(scales=index[scales], zero_points=index[zero_points])
    return fb.QuantizationParameters(rest.min, rest.max, scale, zero_point, details, axis)


class _Builder:
    def __init__(self, model: Model) -> None:
        self.codes = {code: i for i, code in enumerate(model.codes)}
        self.buffer_count = model.buffer_count
        self.original_count = model.buffer_count
        self.buffers: dict[int, Any] = {0: None}
        self.moved: dict[Constant | None, int] = {None: 0}
        self.indices: list[dict[Any, int]] = []

    def slot(self, data: Constant | None, wanted: int) -> int:
        """The buffer index for some data: the one it had, unless other data has taken that."""
        if wanted < self.original_count and self.buffers.setdefault(wanted, data) is data:
            return wanted
        if data not in self.moved:
            self.moved[data] = self.buffer_count
            self.buffers[self.buffer_count] = data
            self.buffer_count += 1
        return self.moved[data]

    def entry_field(self, entry: Entry) -> int:
        if entry.name != LORA_RANK_ENTRY:
            return self.slot(entry.data, entry.slot)
        digits = entry.data.tobytes() if entry.data else b""
        if not (digits.isdigit() and len(digits) <= 10 and int(digits) < 1 << 32):
            raise UsageError(f"the entry {LORA_RANK_ENTRY!r} takes a number, such as b'16'")
        return int(digits)

    def buffer_tables(self) -> Any:
        data = list(map(self.buffers.get, range(self.buffer_count)))
        return Columns(fb.Buffer, len(data), {"data": data})

    def subgraph(self, graph: Subgraph) -> fb.SubGraph:
        index: dict[Any, int] = {tensor: i for i, tensor in enumerate(graph.tensors)}
        index[None] = -1
        self.indices.append(index)
        return fb.SubGraph(
            self.tensors(graph.tensors, index),
            tuple([index[tensor] for tensor in graph.inputs]),
            tuple([index[tensor] for tensor in graph.outputs]),
            self.operators(graph.operators, index),
            graph.name,
            graph.debug_metadata_index,
        )

    def tensors(self, tensors: Sequence[Tensor], index: dict[Any, int]) -> Any:
        columns = attributes(tensors, _SAME_IN_TENSORS)
        columns["buffer"] = [self.slot(t.data, t.slot) if t.data or t.slot else 0 for t in tensors]
        columns["quantization"] = [
            _quantization(t, index) if t.quantization or t.blocks else t.annotations
            for t in tensors
        ]
        return Columns(fb.Tensor, len(tensors), columns)

    def operators(self, operators: Sequence[Operator], index: dict[Any, int]) -> Any:
        columns, number = attributes(operators, _OF_OPERATORS), index.__getitem__
        for name in ("inputs", "outputs", "intermediates"):
            columns[name] = [x if x is NO_ITEMS else tuple(map(number, x)) for x in columns[name]]
        codes, options = self.codes, columns["options"]
        if wrong := set(map(type, options)) - _OPTIONS:
            raise UsageError(f"options are a table of `schema`, not {wrong.pop().__name__}")
        columns["opcode_index"] = [codes.setdefault(code, len(codes)) for code in columns["code"]]
        columns["builtin_options"] = [None if type(x) in _SECOND_UNION else x for x in options]
        columns["builtin_options_2"] = [x if type(x) in _SECOND_UNION else None for x in options]
        return Columns(fb.Operator, len(operators), columns)

    def signature(self, signature: Signature, subgraph: int) -> fb.SignatureDef:
        index = self.indices[subgraph]
        inputs, outputs = (
            [fb.TensorMap(name, index[tensor]) for name, tensor in pairs]
            for pairs in (signature.inputs, signature.outputs)
        )
        return fb.SignatureDef(inputs, outputs, signature.key, signature.deprecated_tag, subgraph)
