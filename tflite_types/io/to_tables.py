"""From the graph to tables: references become indices, the original ones where possible."""

from __future__ import annotations

from typing import Any

from tflite_types.format._generated import tflite as fb
from tflite_types.format.table import NO_ITEMS
from tflite_types.graph.constant import Constant
from tflite_types.graph.model import SCHEMA_VERSION, Model, Signature
from tflite_types.graph.operator import OpCode, Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor

_SECOND_UNION = next(set(f.tables) for f in fb.Operator.FIELDS if f.name == "builtin_options_2")
_DEPRECATED_CODE_LIMIT = fb.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES


def to_tables(model: Model) -> fb.Model:
    """The root table. Its blobs are Constants, all inline."""
    builder = _Builder(model)
    for spare in model.spare_buffers:
        builder.slot(spare.data, spare.slot)
    subgraphs = list(map(builder.subgraph, model.subgraphs))
    metadata = [fb.Metadata(e.name, builder.slot(e.data, e.slot)) for e in model.entries]
    unnamed = tuple(builder.slot(e.data, e.slot) for e in model.unnamed_entries)
    numbers = model.subgraph_numbers()
    return fb.Model(
        version=SCHEMA_VERSION,
        operator_codes=list(map(_code, builder.codes)),
        subgraphs=subgraphs,
        description=model.description,
        buffers=[fb.Buffer(builder.buffers.get(slot)) for slot in range(builder.buffer_count)],
        metadata_buffer=unnamed if model.unnamed_entries is not NO_ITEMS else NO_ITEMS,
        metadata=metadata or NO_ITEMS,
        signature_defs=[builder.signature(s, numbers[s.subgraph]) for s in model.signatures]
        or NO_ITEMS,
        external_buffer_groups=model.external_groups,
        external_buffers=model.external_buffers,
    )


def _code(code: OpCode) -> fb.OperatorCode:
    builtin = fb.BuiltinOperator.named(code.kind)
    return fb.OperatorCode(min(builtin, _DEPRECATED_CODE_LIMIT), code.custom, code.version, builtin)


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

    def subgraph(self, graph: Subgraph) -> fb.SubGraph:
        index: dict[Any, int] = {tensor: i for i, tensor in enumerate(graph.tensors)}
        index[None] = -1
        self.indices.append(index)
        return fb.SubGraph(
            [self.tensor(tensor, index) for tensor in graph.tensors],
            tuple([index[tensor] for tensor in graph.inputs]),
            tuple([index[tensor] for tensor in graph.outputs]),
            [self.operator(op, index) for op in graph.operators],
            graph.name,
            graph.debug_metadata_index,
        )

    def tensor(self, tensor: Tensor, index: dict[Any, int]) -> fb.Tensor:
        table = tensor.annotations
        if tensor.quantization is not None or tensor.blocks is not None:
            rest = table or fb.QuantizationParameters()
            scale, zero_point, axis = tensor.quantization or (rest.scale, rest.zero_point, 0)
            details = rest.details
            if tensor.blocks is not None:
                scales, zero_points, details = tensor.blocks
                details = details.replace(scales=index[scales], zero_points=index[zero_points])
            table = fb.QuantizationParameters(rest.min, rest.max, scale, zero_point, details, axis)
        return fb.Tensor(
            tensor.shape,
            tensor.type,
            self.slot(tensor.data, tensor.slot) if tensor.data or tensor.slot else 0,
            tensor.name,
            table,
            tensor.is_variable,
            tensor.sparsity,
            tensor.shape_signature,
            tensor.has_rank,
            tensor.variant_tensors,
            tensor.external_buffer,
        )

    def operator(self, op: Operator, index: dict[Any, int]) -> fb.Operator:
        number = index.__getitem__
        table = fb.Operator(
            self.codes.setdefault(op.code, len(self.codes)),
            tuple(map(number, op.inputs)),
            tuple(map(number, op.outputs)),
            op.options,
            op.custom_options,  # type: ignore[arg-type]
            op.custom_options_format,
            op.mutating_variable_inputs,
            NO_ITEMS if op.intermediates is NO_ITEMS else tuple(map(number, op.intermediates)),
        )
        table.debug_metadata_index = op.debug_metadata_index
        if type(op.options) in _SECOND_UNION:
            table.builtin_options, table.builtin_options_2 = None, op.options
        return table

    def signature(self, signature: Signature, subgraph: int) -> fb.SignatureDef:
        index = self.indices[subgraph]
        inputs, outputs = (
            [fb.TensorMap(name, index[tensor]) for name, tensor in pairs]
            for pairs in (signature.inputs, signature.outputs)
        )
        return fb.SignatureDef(inputs, outputs, signature.key, signature.deprecated_tag, subgraph)
