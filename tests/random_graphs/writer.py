"""Stores a program as a .tflite file."""

from dataclasses import dataclass, field

from ai_edge_litert import schema_py_generated as schema

from tests.builder import Builder, options
from tests.random_graphs.program import is_dynamic

_VERSIONS = {"BROADCAST_TO": 2}
_REDUCERS = ("MEAN", "SUM", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")
# Where the name of the options table is not the operator's in camel case.
_TABLES = {
    **dict.fromkeys(_REDUCERS, "Reducer"),
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"), "Pool2D"),
    "BATCH_MATMUL": "BatchMatMul",
    "L2_NORMALIZATION": "L2Norm",
}
_CALLEE_FIELDS = {
    "IF": ("thenSubgraphIndex", "elseSubgraphIndex"),
    "WHILE": ("condSubgraphIndex", "bodySubgraphIndex"),
}


@dataclass
class StoredShapes:
    """What the file says of each tensor's shape. By default, the truth."""

    # Whether every dynamic dimension is stored as 1.
    ones: bool = False
    # Tensors of which every dimension is stored as 1 and marked dynamic.
    unsized: list = field(default_factory=list)
    unranked: list = field(default_factory=list)

    def signature(self, tensor):
        if tensor in self.unranked:
            return []
        return [-1 if is_dynamic(dim) or tensor in self.unsized else dim for dim in tensor.dims]

    def shape(self, tensor):
        if self.ones or tensor in self.unsized or tensor in self.unranked:
            return tuple(map(abs, self.signature(tensor)))
        return tensor.shape()


class _Writer(Builder):
    """Shares equal buffers and operator codes, as converters do."""

    def __init__(self, programs, stored):
        super().__init__()
        self._programs, self._stored = programs, stored
        self._indices, self._buffers, self._codes = {None: -1}, {}, {}
        for position, program in enumerate(programs):
            if position:
                self.subgraph()
            self._write_program(program)

    def buffer(self, data):
        if data not in self._buffers:
            self._buffers[data] = super().buffer(data)
        return self._buffers[data]

    def sign(self):
        """Adds a signature whose names and order are not the tensors'."""
        signature = schema.SignatureDefT()
        signature.signatureKey = "serving_default"
        signature.inputs = self._tensor_maps("x", self._programs[0].inputs)
        signature.outputs = self._tensor_maps("y", self._programs[0].outputs)
        self.tree.signatureDefs = [signature]

    def _tensor_maps(self, letter, tensors):
        return [
            schema.TensorMapT(f"{letter}{position}", self._indices[tensor])
            for position, tensor in enumerate(reversed(tensors))
        ]

    def _write_program(self, program):
        for tensor in program.tensors:
            self._write_tensor(tensor)
        for node in program.nodes:
            self._write_node(node)
        self.graph.inputs = [self._indices[tensor] for tensor in program.inputs]
        self.graph.outputs = [self._indices[tensor] for tensor in program.outputs]

    def _write_tensor(self, tensor):
        data = None if tensor.data is None else tensor.data.tobytes()
        shape, signature = self._stored.shape(tensor), self._stored.signature(tensor)
        index = self.tensor(shape, tensor.dtype, tensor.quantization, tensor.name, data)
        self._indices[tensor], written = index, self.graph.tensors[index]
        if -1 in signature:
            written.shapeSignature = signature
        if tensor in self._stored.unranked:
            written.shape, written.hasRank = None, False

    def _write_node(self, node):
        inputs = [self._indices[tensor] for tensor in node.inputs]
        self.op(node.kind, inputs, (), table=self._table(node), version=_VERSIONS.get(node.kind, 1))
        # The builder has made an output and a code, where this operator may have them already.
        self.graph.tensors.pop()
        if node.kind in self._codes:
            self.tree.operatorCodes.pop()
        written = self.graph.operators[-1]
        written.opcodeIndex = self._codes.setdefault(node.kind, written.opcodeIndex)
        written.outputs = [self._indices[tensor] for tensor in node.outputs]

    def _table(self, node):
        callees = map(self._programs.index, node.callees)
        fields = node.options | dict(zip(_CALLEE_FIELDS.get(node.kind, ()), callees, strict=True))
        name = _TABLES.get(node.kind, node.kind.title().replace("_", ""))
        return options(name, **fields) if fields else None


def write(program, stored, signed):
    writer = _Writer(program.with_callees(), stored)
    if signed:
        writer.sign()
    return writer.finish()
