"""Serializes probe graphs with LiteRT's own schema bindings."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from probes import table
from probes.case import Graph
from probes.tensors import BLOCK, STORAGE, bits, constant, is_packed, plain

_GUARD_BYTES = 64

# The last input and output of every case. LiteRT places it after the results, where it takes
# the writes of a kernel that overruns them, which would otherwise corrupt the heap.
CANARY = plain("i8", np.full(4096, 0x5A))


class _Buffer(schema.BufferT):
    """Aligned data followed by junk, so that a kernel reading too wide a type is caught."""

    def __init__(self, content):
        super().__init__()
        self.content = content

    def Pack(self, builder):
        builder.Prep(16, 0)
        for _ in range(_GUARD_BYTES // 8):
            builder.PrependUint64(0x7F7F7F7F7F7F7F7F)
        for _ in range(-len(self.content) % 16):
            builder.PrependUint8(0x7F)
        data = builder.CreateByteVector(self.content)
        schema.BufferStart(builder)
        schema.BufferAddData(builder, data)
        return schema.BufferEnd(builder)


def _content(tensor):
    flat = tensor.values.ravel()
    if tensor.sparse:
        flat = flat[flat != 0]
    if tensor.storage == "str":
        ends = np.cumsum([4 * (flat.size + 2), *map(len, flat)])
        return np.array([flat.size, *ends], "<i4").tobytes() + b"".join(flat)
    if is_packed(tensor.storage):
        planes = np.unpackbits(flat.view(np.uint8)[:, None], axis=1, bitorder="little")
        return np.packbits(planes[:, : bits(tensor.storage)], bitorder="little").tobytes()
    return flat.tobytes()


def _sparsity(matrix):
    """Compressed sparse rows."""
    vector = schema.SparseIndexVector.Int32Vector
    rows = schema.DimensionMetadataT(format=schema.DimensionType.DENSE, denseSize=len(matrix))
    columns = schema.DimensionMetadataT(
        format=schema.DimensionType.SPARSE_CSR,
        arraySegmentsType=vector,
        arraySegments=schema.Int32VectorT([0, *np.cumsum((matrix != 0).sum(1)).tolist()]),
        arrayIndicesType=vector,
        arrayIndices=schema.Int32VectorT(np.nonzero(matrix != 0)[1].tolist()),
    )
    return schema.SparsityParametersT(traversalOrder=[0, 1], dimMetadata=[rows, columns])


def operator_code(name, version=1, custom=None):
    code = getattr(schema.BuiltinOperator, name)
    return schema.OperatorCodeT(
        deprecatedBuiltinCode=min(code, 127), builtinCode=code, version=version, customCode=custom
    )


class _Subgraph:
    def __init__(self, model, graph):
        self.model = model
        self.tensors = []
        self.known = {}
        self.packed = schema.SubGraphT(
            tensors=self.tensors,
            operators=[self.operator(node) for node in graph.nodes],
            inputs=self.indices(graph.inputs),
            outputs=self.indices(graph.outputs),
        )

    def indices(self, tensors):
        return [-1 if tensor is None else self.index(tensor) for tensor in tensors]

    def index(self, tensor):
        if id(tensor) not in self.known:
            packed = schema.TensorT(
                shape=list(tensor.values.shape),
                type=STORAGE[tensor.storage][0],
                isVariable=tensor.variable,
                quantization=self.quantization(tensor),
                sparsity=_sparsity(tensor.values) if tensor.sparse else None,
            )
            if tensor.constant:
                packed.buffer = len(self.model.buffers)
                self.model.buffers.append(_Buffer(_content(tensor)))
            # Holding the tensor keeps its id from being reused.
            self.known[id(tensor)] = len(self.tensors), tensor
            self.tensors.append(packed)
        return self.known[id(tensor)][0]

    def quantization(self, tensor):
        if tensor.scale is None:
            return None
        if not tensor.blocks:
            return schema.QuantizationParametersT(
                scale=tensor.scale.ravel().astype(np.float32),
                zeroPoint=tensor.zero_point.ravel(),
                quantizedDimension=tensor.axis if tensor.scale.size > 1 else 0,
            )
        tiled = tensor.blocks == "tile"
        offsets = constant("i32", tensor.zero_point) if tensor.zero_point.any() else None
        scales, zero_points = self.indices(
            [constant("f32" if tiled else "f16", tensor.scale), offsets]
        )
        details = schema.BlockwiseQuantizationT(scales=scales, zeroPoints=zero_points)
        if tiled:
            details.blockShape = [1] * (tensor.values.ndim - 1) + [BLOCK]
        else:
            details.blockSize = BLOCK
        return schema.QuantizationParametersT(
            detailsType=schema.QuantizationDetails.BlockwiseQuantization, details=details
        )

    def operator(self, node):
        packed = schema.OperatorT(
            opcodeIndex=len(self.model.operatorCodes),
            inputs=self.indices(node.inputs),
            outputs=self.indices(node.outputs),
            intermediates=self.indices(node.intermediates) or None,
        )
        if node.operator == "CUSTOM":
            self.model.operatorCodes.append(operator_code("CUSTOM", custom=node.options["name"]))
            packed.customOptions = list(node.options.get("content", b"")) or None
            return packed
        lowest = table.lowest_version(node.operator)
        self.model.operatorCodes.append(operator_code(node.operator, lowest))
        if options_table := table.DEFINITIONS[node.operator].options:
            name = options_table.__name__
            options = getattr(schema, name + "T")(**node.options)
            if hasattr(schema.BuiltinOptions, name):
                packed.builtinOptionsType = getattr(schema.BuiltinOptions, name)
                packed.builtinOptions = options
            else:
                packed.builtinOptions2Type = getattr(schema.BuiltinOptions2, name)
                packed.builtinOptions2 = options
        return packed


def serialize(graphs, unused_codes=()):
    model = schema.ModelT(version=3, operatorCodes=[*unused_codes], buffers=[schema.BufferT()])
    model.subgraphs = [_Subgraph(model, graph).packed for graph in graphs]
    builder = flatbuffers.Builder(2048)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def model(case):
    """The model of a case, and the values of its inputs."""
    made = {id(tensor) for node in case.nodes for tensor in node.outputs}
    fed = {
        id(tensor): tensor
        for node in case.nodes
        for tensor in node.inputs
        if tensor and not (tensor.constant or tensor.variable or id(tensor) in made)
    }
    main = Graph(case.nodes, [*fed.values(), CANARY], [*case.results, CANARY])
    return serialize([main, *case.subgraphs]), [tensor.values for tensor in main.inputs]
