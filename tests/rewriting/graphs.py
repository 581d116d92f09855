"""Small graphs for the tests of graph rewrites. LiteRT works out the shapes that they store."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests import judges
from tests.builder import Builder, normal, options
from tests.ops.shape_judge import shapes_after_run

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
RELU = schema.ActivationFunctionType.RELU
_TABLES = {
    **dict.fromkeys(("MEAN", "SUM", "REDUCE_MAX", "REDUCE_ANY"), "Reducer"),
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D"), "Pool2D"),
    "CONV_2D": "Conv2D",
    "DEPTHWISE_CONV_2D": "DepthwiseConv2D",
    "BATCH_MATMUL": "BatchMatMul",
}


class Graph(Builder):
    """`g("ADD", x, 2.0, fusedActivationFunction=RELU)`. Tensors are `Ref`s; the rest are values."""

    def __call__(self, kind, *inputs, type_=None, q=None, name=None, shape=(), **fields):
        refs = [self.operand(value) for value in inputs]
        table = _TABLES.get(kind, kind.title().replace("_", ""))
        table = options(table, **fields) if hasattr(schema, f"{table}OptionsT") else None
        source = self.graph.tensors[next((r for r in inputs if isinstance(r, Ref)), refs[0])]
        version = 2 if kind == "BROADCAST_TO" else 1
        result = self.op(
            kind, refs, shape, type_ or judges.TYPE_NAMES[source.type], q, name, table, version
        )
        if not (type_ or q):
            self.graph.tensors[result].quantization = source.quantization
        return Ref(result)

    def operand(self, value):
        if value is None or isinstance(value, Ref):
            return -1 if value is None else int(value)
        array = np.asarray(value)
        if not isinstance(value, np.ndarray):
            array = array.astype({"f": np.float32, "i": np.int32}.get(array.dtype.kind, bool))
        return self.constant(array)

    def x(self, *shape, type_="float32", q=None, name=None):
        """An input. A size of -1 is dynamic, and stored as 1."""
        index = self.input([abs(size) for size in shape], type_, q, name)
        if -1 in shape:
            self.graph.tensors[index].shapeSignature = list(shape)
        return Ref(index)

    def stored(self, array, q=None, name=None):
        return Ref(self.constant(array, q, name))

    def conv(self, x, inward, outward, size=(3, 3), padding=SAME, stride=1, **fields):
        seed = len(self.graph.tensors)
        weights, bias = normal(outward, *size, inward, seed=seed), normal(outward, seed=seed)
        return self(
            "CONV_2D", x, weights, bias, padding=padding, strideW=stride, strideH=stride, **fields
        )

    def signature(self, key, inputs, outputs):
        signature = schema.SignatureDefT(
            signatureKey=key, subgraphIndex=len(self.tree.subgraphs) - 1
        )
        signature.inputs, signature.outputs = (
            [schema.TensorMapT(name, int(index)) for name, index in side.items()]
            for side in (inputs, outputs)
        )
        self.tree.signatureDefs = [*(self.tree.signatureDefs or ()), signature]

    def done(self, *outputs):
        content = self.finish(*map(int, outputs))
        for (number, index), shape in shapes_after_run(content).items():
            self.tree.subgraphs[number].tensors[index].shape = list(shape)
        return judges.pack(self.tree)


class Ref(int):
    pass


def built(make):
    """The bytes of the graph that a function of a `Graph` makes. It returns the outputs."""
    graph = Graph()
    outputs = make(graph)
    return graph.done(*(outputs if isinstance(outputs, tuple) else [outputs]))


def with_input_shapes(model, *shapes):
    tree = judges.read(model)
    graph = tree.subgraphs[0]
    for index, shape in zip(graph.inputs, shapes, strict=True):
        graph.tensors[index].shape = list(shape)
    return judges.pack(tree)
