"""From decoded tables to the graph: every index is checked and becomes a reference."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar, cast

from tflite_types.dtypes.quantization import Quantization
from tflite_types.errors import ModelError
from tflite_types.format._generated import tflite as fb
from tflite_types.format.reader import Decoded, decode
from tflite_types.format.source import Source
from tflite_types.format.table import NO_ARRAY, NO_ITEMS
from tflite_types.format.writer import ALIGNMENT
from tflite_types.graph.constant import InMemory, Stored
from tflite_types.graph.model import (
    LORA_RANK_ENTRY,
    SCHEMA_VERSION,
    Entry,
    Model,
    Signature,
    StorageFaults,
)
from tflite_types.graph.operator import (
    OpCode,
    Operator,
    builtin_of,
    deprecated_code,
    subgraph_numbers,
)
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Blocks, Tensor
from tflite_types.io.blobs import Blobs
from tflite_types.io.containers.base import Contained, compressed_around

MAX_RANK = 64
_Item = TypeVar("_Item")


def read_model(source: Source) -> Model:
    """The model in a source that starts with a TFLite flatbuffer."""
    model = _Builder(source, decode(source.map(), fb.Model)).model()
    if isinstance(source, Contained) and (weights := source.container.weights(source.index)):
        _take_in(model, weights)
    return model


def _take_in(model: Model, weights: Source) -> None:
    """Make ordinary constants of the external buffers, which lie in the model's own container."""
    buffers = model.external_buffers
    if not buffers or len(model.external_groups) != 1 or any(b.packing for b in buffers):
        return
    by_id = {
        buffer.id: Stored(
            weights.part("an external buffer", buffer.offset, buffer.length), 0, buffer.length
        )
        for buffer in buffers
    }
    for tensor in model.tensors():
        if tensor.external_buffer in by_id:
            tensor.data, tensor.external_buffer = by_id[tensor.external_buffer], 0
            tensor.slot = model.buffer_count
    model.external_buffers = model.external_groups = NO_ITEMS
    model.own_edits += 1


def _pick(items: Sequence[_Item], index: int, what: str) -> _Item:
    if not 0 <= index < len(items):
        raise ModelError(f"the file is corrupt: it refers to {what} {index}, of {len(items)}")
    return items[index]


def _code(slot: int, table: fb.OperatorCode) -> OpCode:
    return OpCode(builtin_of(table).name, table.version, table.custom_code, slot)


def _is_half_true(table: fb.OperatorCode) -> bool:
    """A file from before the newer field has 0 there, which every reader expects."""
    old, builtin = table.deprecated_builtin_code, builtin_of(table)
    return old != deprecated_code(builtin) or table.builtin_code not in (0, builtin)


class _Builder:
    def __init__(self, source: Source, decoded: Decoded[fb.Model]) -> None:
        self.source, self.root, self.blobs = source, decoded.root, Blobs(source, decoded.end)
        self.unknown, self.shares = list(decoded.unknown), decoded.shares
        self.faults: dict[str, list[Any]] = {name: [] for name in StorageFaults._fields}
        self.faults["compressed_members"] = compressed_around(source)
        self.callers: list[Operator] = []
        self.codes = [_code(*pair) for pair in enumerate(self.root.operator_codes)]
        pairs = zip(self.codes, self.root.operator_codes, strict=True)
        self.faults["half_codes"] = [code for code, table in pairs if _is_half_true(table)]
        self.tables = self.root.buffers or [fb.Buffer()]
        self.buffers = [self.blobs.blob(b.data, b.offset, b.size) for b in self.tables]

    def model(self) -> Model:
        root = self.root
        if root.version != SCHEMA_VERSION:
            raise ModelError(f"it has schema version {root.version}; runtimes read only version 3")
        if not root.subgraphs:
            raise ModelError("the model has no subgraph")
        subgraphs = list(map(self.subgraph, root.subgraphs))
        for op in self.callers:
            op.callees = tuple(
                _pick(subgraphs, i, "subgraph") for i in subgraph_numbers(op.options)
            )
        entries = [self.entry(table.name, table.buffer) for table in root.metadata]
        unnamed = [self.entry("", slot) for slot in root.metadata_buffer]
        used = {0, *(entry.slot for entry in entries + unnamed)}
        used.update(tensor.slot for graph in subgraphs for tensor in graph.tensors)
        spare = [Entry("", b, i) for i, b in enumerate(self.buffers) if i not in used and b]
        archive, trailer = self.blobs.tail()
        return Model(
            subgraphs,
            [self.signature(table, subgraphs) for table in root.signature_defs],
            description=root.description,
            entries=entries,
            unnamed_entries=unnamed or NO_ITEMS,
            spare_buffers=spare,
            buffer_count=len(self.buffers),
            codes=self.codes,
            external_groups=root.external_buffer_groups,
            external_buffers=root.external_buffers,
            archive=archive,
            trailer=trailer,
            unknown_fields=self.unknown,
            source=self.source,
            storage_faults=StorageFaults(**self.faults),
            shares_structure=self.shares,
        )

    def entry(self, name: str, slot: int) -> Entry:
        if name == LORA_RANK_ENTRY:
            return Entry(name, InMemory(b"%d" % slot))
        return Entry(name, _pick(self.buffers, slot, "buffer"), slot)

    def subgraph(self, table: fb.SubGraph) -> Subgraph:
        tensors = list(map(self.tensor, table.tensors))
        for tensor, stored in zip(tensors, table.tensors, strict=True):
            if stored.quantization is not None:
                self.quantization(tensor, stored.quantization, tensors)
        # A dict, because a list would let negative indices through.
        by_index: dict[int, Any] = dict(enumerate(tensors))
        optional = by_index | {-1: None}
        try:
            graph = Subgraph(
                tensors,
                [by_index[i] for i in table.inputs],
                [by_index[i] for i in table.outputs],
                [self.operator(op, by_index, optional) for op in table.operators],
                table.name,
                table.debug_metadata_index,
            )
        except KeyError as error:
            _pick(tensors, error.args[0], "tensor")
            raise
        if self.buffers[0]:
            # Activations conventionally point at buffer 0 too; only the others can mean its data.
            written = {*graph.inputs, *(t for op in graph.operators for t in op.outputs)}
            for tensor in tensors:
                if tensor.slot == 0 and (tensor in written or tensor.is_variable):
                    tensor.data = None
        return graph

    def tensor(self, table: fb.Tensor) -> Tensor:
        data = _pick(self.buffers, table.buffer, "buffer")
        if len(table.shape) > MAX_RANK:
            raise ModelError(f"tensor {table.name!r} is over the limit of {MAX_RANK} dimensions")
        tensor = Tensor(
            table.name,
            table.type,
            table.shape,
            None,
            data,
            table.shape_signature,
            table.has_rank,
            None,
            None,
            table.is_variable,
            table.sparsity,
            table.variant_tensors,
            table.external_buffer,
            table.buffer,
        )
        if data is None:
            return tensor
        if not data.nbytes:
            if tensor.size or not table.buffer:
                tensor.data = None
                self.faults["empty_vector"] += [tensor] if table.buffer else []
        elif not table.buffer:
            self.faults["in_buffer_zero"].append(tensor)
        elif self.tables[table.buffer].offset == data.offset:
            self.faults["by_offset"].append(tensor)
        elif data.offset % ALIGNMENT:
            self.faults["misaligned"].append(tensor)
        return tensor

    def quantization(
        self, tensor: Tensor, table: fb.QuantizationParameters, tensors: list[Tensor]
    ) -> None:
        """Move what we edit out of the table, and keep the rest as it is."""
        tensor.annotations = table
        if len(table.scale):
            found = Quantization(table.scale, table.zero_point, table.quantized_dimension)
            tensor.quantization = found
            table.scale = table.zero_point = NO_ARRAY
            table.quantized_dimension = 0
        details = table.details
        if isinstance(details, fb.BlockwiseQuantization | fb.MultiAxisQuantization):
            zero_points = None
            if details.zero_points >= 0:
                zero_points = _pick(tensors, details.zero_points, "tensor")
            tensor.blocks = Blocks(_pick(tensors, details.scales, "tensor"), zero_points, details)
            table.details = None

    def operator(
        self, table: fb.Operator, tensors: dict[int, Any], optional: dict[int, Any]
    ) -> Operator:
        offset = table.large_custom_options_offset
        op = Operator(
            _pick(self.codes, table.opcode_index, "operator code"),
            [optional[i] for i in table.inputs],
            [tensors[i] for i in table.outputs],
            table.builtin_options or table.builtin_options_2,
            cast(Any, table.intermediates) and [tensors[i] for i in table.intermediates],
            self.blobs.blob(table.custom_options, offset, table.large_custom_options_size),
            table.custom_options_format,
            table.mutating_variable_inputs,
            table.debug_metadata_index,
        )
        if offset > 1:
            self.faults["by_offset"].append(op)
        if table.builtin_options and table.builtin_options_2:
            self.unknown.append(f"a second options table on {op.name}")
        if op.options is not None and subgraph_numbers(op.options):
            self.callers.append(op)
        return op

    def signature(self, table: fb.SignatureDef, subgraphs: list[Subgraph]) -> Signature:
        graph = _pick(subgraphs, table.subgraph_index, "subgraph")
        inputs, outputs = (
            [(m.name, _pick(graph.tensors, m.tensor_index, "tensor")) for m in maps]
            for maps in (table.inputs, table.outputs)
        )
        key, tag = table.signature_key, table.deprecated_tag
        return Signature(key, graph, inputs, outputs, tag)
