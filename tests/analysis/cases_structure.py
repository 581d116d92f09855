"""Planted faults in how a model is stored and wired."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.analysis.planting import F16, F32, I8, I16, Case, Q, recipe, simple, weighted
from tests.builder import normal, options

DENSE = recipe(weighted, "FULLY_CONNECTED")
DENSE_INT8 = recipe(weighted, "FULLY_CONNECTED", Q("int8", axis=0), I8)
X, W, B = (f"subgraph 0, tensor {i} ({name})" for i, name in enumerate("xwb"))
SECOND = "subgraph 0, operator 1 ("


def tensor(name, **fields):
    return lambda b: vars(b.named(name)).update(fields)


def parameters(name, **fields):
    return lambda b: vars(b.named(name).quantization).update(fields)


def code(**fields):
    return lambda b: vars(b.tree.operatorCodes[0]).update(fields)


def operator(**fields):
    return lambda b: vars(b.graph.operators[0]).update(fields)


def resized(count):
    def edit(b):
        buffer = b.tree.buffers[b.named("w").buffer]
        buffer.data = np.resize(buffer.data, count)

    return edit


def own_buffers(b):
    for each in b.graph.tensors:
        if not each.buffer:
            each.buffer = len(b.tree.buffers)
            b.tree.buffers.append(schema.BufferT())


def weights_in_buffer_zero(b):
    own_buffers(b)
    b.tree.buffers[0].data = b.tree.buffers[b.named("w").buffer].data
    b.named("w").buffer = 0


def activation_in_buffer_zero(b):
    own_buffers(b)
    b.tree.buffers[0].data, b.named("x").buffer = normal(4, 64).ravel().view(np.uint8), 0
    b.named("x2").buffer = 0


def empty_vector(b):
    b.named("x").buffer = b.buffer(b"")


def by_offset(b):
    buffer = b.tree.buffers[b.named("w").buffer]
    data, buffer.data = buffer.data.tobytes(), None
    buffer.offset, buffer.size = 4096, len(data)
    return b.finish().ljust(4096, b"\0") + data


def external(b):
    group, buffer = schema.ExternalBufferGroupT(), schema.ExternalBufferT()
    group.name, buffer.id, buffer.length = "weights.bin", 1, 2048
    b.tree.externalBufferGroups, b.tree.externalBuffers = [group], [buffer]
    b.named("w").buffer, b.named("w").externalBuffer = 0, 1


def unused_code(b):
    b.tree.operatorCodes.append(schema.OperatorCodeT())
    b.tree.operatorCodes[-1].version = 99


def unused(type_):
    def edit(b):
        b.tensor((4,), type_, (1.0, 0), "spare", bytes(2 if type_ == "uint4" else 1))

    return edit


def chain(b):
    """x stays live while -x is computed."""
    x = b.x((4, 16))
    return b.y("SUB", [x, b.y("NEG", [x], (4, 16), name="minus")], (4, 16), table=options("Sub"))


def plan(*offsets):
    words = np.array([1, 1, len(offsets), *offsets], "<i4")
    return lambda b: b.metadata("OfflineMemoryAllocation", words.tobytes())


def reverse(b):
    b.graph.operators.reverse()


def argmax(b, option, type_):
    option, type_ = ("int32", "int32") if b.healthy else (option, type_)
    table = options("ArgMax", outputType=getattr(schema.TensorType, option.upper()))
    return b.op("ARG_MAX", [b.x((4, 16)), b.indices(1)], (4,), type_, table=table)


def incremented(b, inner):
    """`inner`'s int32 result plus 1, which fails if the runtime has made it another type."""
    result = inner(b)
    return b.op("ADD", [result, b.indices([1])], b.graph.tensors[result].shape, "int32")


def shape_of(b):
    stated = schema.TensorType.INT32 if b.healthy else schema.TensorType.INT64
    return b.op("SHAPE", [b.x((4, 16))], (2,), "int32", table=options("Shape", outType=stated))


def cast_with_options(b):
    table = options("Cast", inDataType=schema.TensorType.BOOL, outDataType=schema.TensorType.INT8)
    return b.y("CAST", [b.input((4,), "int32")], (4,), table=None if b.healthy else table)


def calling(b, kind, callee_type="float32", callee=1):
    """An IF or a composite whose subgraph adds 1."""
    callee_type, callee = ("float32", 1) if b.healthy else (callee_type, callee)
    main, inputs = b.graph, [b.x((4,))]
    b.subgraph()
    terms = [b.input((4,), callee_type), b.constant(np.ones(4, callee_type))]
    b.graph.outputs.append(b.op("ADD", terms, (4,), callee_type, table=options("Add")))
    b.graph = main
    if kind == "IF":
        inputs.insert(0, b.constant(np.array([True])))
        table = options("If", thenSubgraphIndex=callee, elseSubgraphIndex=callee)
    else:
        table = options("StableHLOComposite", decompositionSubgraphIndex=callee)
        table.name = "increment"
        table.compositeAttributes = np.array([0, 0, 1, 0, 0, 36, 1], np.uint8)
    return b.y(kind, inputs, (4,), table=table)


def sparse(b, kind, spec=F32, densify=False):
    """Weights that keep every other column."""
    dense = normal(8, 16).astype(np.float16).astype(spec.type)
    dense[:, ::2] = 0
    x = b.x((8, 16))
    w = b.constant(dense.astype("f") if b.healthy else dense[:, 1::2], name="w")
    if not b.healthy:
        rows, columns = schema.DimensionMetadataT(), schema.DimensionMetadataT()
        rows.denseSize, columns.format = 8, schema.DimensionType.SPARSE_CSR
        columns.arraySegmentsType = columns.arrayIndicesType = schema.SparseIndexVector.Int32Vector
        columns.arraySegments, columns.arrayIndices = schema.Int32VectorT(), schema.Int32VectorT()
        columns.arraySegments.values = list(range(0, 65, 8))
        columns.arrayIndices.values = list(range(1, 16, 2)) * 8
        table = schema.SparsityParametersT()
        table.traversalOrder, table.dimMetadata = [0, 1], [rows, columns]
        tensor("w", shape=[8, 16], sparsity=table)(b)
        if densify:
            w = b.y("DENSIFY", [w], (8, 16), spec, "dense")
        if spec != F32:
            w = b.y("DEQUANTIZE", [w], (8, 16), name="decoded")
    if kind == "FULLY_CONNECTED":
        return b.y(kind, [x, w, -1], (8, 8), table=options("FullyConnected"))
    return b.y(kind, [x, w], (8, 16)) if kind else w


def decoded_output(b, spec, reader="ADD"):
    """A constant's decoded value is an output, beside an operator that reads it."""
    x, w = b.x((4, 8)), b.weights((4, 8), spec)[0]
    decoded = b.convert("DEQUANTIZE", w, (4, 8), name="decoded")
    if reader == "GATHER":
        x = b.y(reader, [decoded, b.indices([3, 2, 1, 0])], (4, 8), table=options("Gather"))
    else:
        x = b.y(reader, [x, decoded], (4, 8), table=options("Add"))
    b.graph.outputs.append(x)
    return decoded


def padded(b, rank):
    shape = (2,) * rank
    if b.healthy:
        return b.y("RESHAPE", [b.x(shape), b.indices(shape)], shape)
    return b.y("PAD", [b.x(shape), b.indices([[0, 0]] * rank)], shape)


def computed_permutation(b):
    permutation = b.y("ADD", [b.indices([1, 0]), b.indices([0, 0])], (2,), Q("int32"), "order")
    return b.y("TRANSPOSE", [b.x((4, 8)), permutation], (8, 4))


def dead_channel(b, spec):
    x, w = b.x((4, 64), spec), b.weights((8, 64), Q("int8", axis=0))[0]
    buffer = b.tree.buffers[b.named("w").buffer]
    buffer.data = np.where(np.arange(len(buffer.data)) < len(buffer.data) // 8, 0, buffer.data)
    if not b.healthy:
        b.named("w").quantization.scale[0] = 0
    y = spec._replace(scale=spec.scale * 3)
    return b.y("FULLY_CONNECTED", [x, w, -1], (4, 8), y, table=options("FullyConnected"))


def custom(name):
    return code(builtinCode=32, deprecatedBuiltinCode=32, customCode=name)


NEG = recipe(simple, "NEG")


def clamped_join(b):
    table = options("Concatenation", fusedActivationFunction=int(not b.healthy))
    joined = b.y("CONCATENATION", [b.x((1, 8)), b.x((1, 8), name="x2")], (2, 8), table=table)
    return b.y("RELU", [joined], (2, 8), name="clamped") if b.healthy else joined


def squeeze(b):
    table = options("Squeeze", squeezeDims=[0 if b.healthy else 1])
    return b.y("SQUEEZE", [b.x((1, 8))], (8,), table=table)


# fmt: off
CASES = [
    Case("healthy", DENSE, "", ""),
    Case("short buffer", DENSE, "buffer-size", "buffer-size", "1,024 bytes", W, resized(1024)),
    Case("long buffer", DENSE, "~buffer-size", "~buffer-size", "takes 2,048", W, resized(4096)),
    Case("weights in buffer 0", DENSE, "buffer-zero", "~buffer-zero", "buffer 0", W,
         weights_in_buffer_zero),
    Case("activations in buffer 0", recipe(simple, "SUB"), "~buffer-zero", "buffer-zero",
         "buffer 0", X, activation_in_buffer_zero),
    Case("empty vector", DENSE, "buffer-empty", "~buffer-empty", "zero-length", X, empty_vector),
    Case("by offset", DENSE, "", "buffer-offset", "offset", W, by_offset),
    Case("external", DENSE, "buffer-external", "buffer-external", "another file", W, external),
    Case("negative shape", DENSE, "shape", "shape", "[-8, 64]", W, tensor("w", shape=[-8, 64])),
    Case("variable with data", DENSE, "constant-data", "constant-data", "variable", W,
         tensor("w", isVariable=True)),
    Case("unused int2", DENSE, "", "unsupported-type", "int2", "subgraph 0, tensor 4",
         unused("int2")),
    Case("unused uint4", DENSE, "", "unsupported-type", "uint4", "subgraph 0, tensor 4",
         unused("uint4")),
    Case("sound plan", chain, "", "", edit=plan(0, 256, 512)),
    Case("short plan", chain, "", "memory-plan", "2 tensors, but the model has 3", "model",
         plan(0, 256)),
    Case("overlapping plan", chain, "", "memory-plan", "'x' and 'minus'", "model", plan(0, 0, 512)),
    Case("old code field alone", DENSE, "", "", edit=code(builtinCode=0)),
    Case("new code field alone", DENSE, "~operator-code", "~operator-code", at="model",
         edit=code(deprecatedBuiltinCode=0)),
    Case("version too high", DENSE, "operator-version", "", "version 99", edit=code(version=99)),
    Case("unused code too high", DENSE, "operator-version", "", "ADD", "model", unused_code),
    Case("custom", NEG, "custom-operator", "custom-operator", "Mine", edit=custom("Mine")),
    Case("flex", NEG, "flex-operator", "flex-operator", "FlexNeg", edit=custom("FlexNeg")),
    Case("GELU", recipe(simple, "GELU"), "", "no-operator", "GELU"),
    Case("no weights", DENSE, "operand-count", "operand-count", "'filter'",
         edit=operator(inputs=[0, -1, 2])),
    Case("read before write", chain, "read-before-write", "read-before-write", "'minus'",
         edit=reverse),
    Case("unwritten output", chain, "read-before-write", "read-before-write", "output",
         "subgraph 0, tensor 2 (y)", lambda b: b.graph.operators.__delitem__(1)),
    Case("written constant", DENSE, "write-conflict", "write-conflict", "'b'",
         edit=operator(outputs=[2])),
    Case("ARG_MAX option", recipe(incremented, recipe(argmax, "int64", "int32")), "option-type",
         "~option-type", "output_type is int64"),
    Case("SHAPE option", recipe(incremented, shape_of), "option-type", "~option-type",
         "out_type is int64"),
    Case("CAST options", cast_with_options, "", ""),
    Case("int64 ARG_MAX", recipe(argmax, "int64", "int64"), "", "index-type", "int64"),
    Case("int64 GATHER", recipe(simple, "GATHER", index="int64"), "", "index-type", "int64"),
    Case("computed permutation", computed_permutation, "", "dynamic-operand", "'order'", SECOND),
    Case("IF", recipe(calling, "IF"), "", ""),
    Case("IF types", recipe(calling, "IF", "int32"), "control-flow", "control-flow", "(int32)"),
    Case("recursion", recipe(calling, "IF", callee=0), "control-flow", "control-flow", "0 -> 0",
         "model"),
    Case("composite", recipe(calling, "STABLEHLO_COMPOSITE"), "", "no-operator", "COMPOSITE"),
    Case("sparse FC", recipe(sparse, "FULLY_CONNECTED"), "", "sparse", "'w'"),
    Case("sparse MAXIMUM", recipe(sparse, "MAXIMUM"), "sparse", "sparse", "'w'"),
    Case("DENSIFY", recipe(sparse, "FULLY_CONNECTED", F16, True), "", "no-operator", "DENSIFY"),
    Case("DENSIFY to an output", recipe(sparse, None, F32, True), "decoded-output", "no-operator",
         "DENSIFY"),
    Case("float16 decoded to an output", recipe(decoded_output, F16), "decoded-output",
         "no-kernel", "DEQUANTIZE"),
    Case("int8 decoded to an output", recipe(decoded_output, Q("int8")), "decoded-output", "",
         "DEQUANTIZE"),
    Case("int16 decoded to an output", recipe(decoded_output, Q("int16")), "", ""),
    Case("decoded to an output and gathered", recipe(decoded_output, Q("int8"), "GATHER"), "", ""),
    Case("three factors", recipe(simple, "MUL"), "operand-count", "operand-count", "3 inputs",
         edit=operator(inputs=[0, 1, 1])),
    Case("no strides", recipe(weighted, "CONV_2D"), "operand-shape", "operand-shape", "0 x 0",
         edit=operator(builtinOptions=None, builtinOptionsType=0)),
    Case("flat filter", recipe(weighted, "CONV_2D"), "operand-shape", "operand-shape", "rank 2",
         edit=tensor("w", shape=[32, 32])),
    Case("joined with an activation", clamped_join, "option", "option", "RELU"),
    Case("stale shape", recipe(simple, "PAD"), "", "stale-shape", "[1, 6, 4, 4]",
         "subgraph 0, tensor 2 (y)", tensor("y", shape=[1, 4, 4, 4])),
    Case("PAD rank 5", recipe(padded, 5), "", ""),
    Case("PAD rank 6", recipe(padded, 6), "operand-shape", "operand-shape", "rank 6"),
    Case("SQUEEZE of a long axis", squeeze, "operand-shape", "operand-shape", "axes [1]"),
    Case("one zero point", DENSE_INT8, "zero-point-count", "~zero-point-count",
         "8 scales but 1 zero point", W, parameters("w", zeroPoint=[0])),
    Case("axis beyond rank", DENSE_INT8, "quantized-dimension", "~quantized-dimension",
         "is 3, but its rank is 1", B, parameters("b", quantizedDimension=3)),
    Case("scale count", DENSE_INT8, "quantized-dimension", "quantized-dimension", "3 scales", W,
         parameters("w", scale=[0.01] * 3, zeroPoint=[0] * 3)),
    *[Case(f"scale {value}", DENSE_INT8, "scale", "scale", f"scale {value:g},", X,
           parameters("x", scale=[value])) for value in (0.0, -0.5, np.inf, np.nan)],
    Case("negative scale, decoded", recipe(weighted, "FULLY_CONNECTED", Q("int8", -0.002),
         via="DEQUANTIZE"), "~scale", "~scale", "-0.002", W),
    Case("zero point 200, decoded", recipe(weighted, "FULLY_CONNECTED", Q("int8", zero=200),
         via="DEQUANTIZE"), "~zero-point-range", "~zero-point-range", "200", W),
    Case("dead channel, int8", recipe(dead_channel, I8), "scale", "~scale", "scale 0,", W),
    Case("dead channel, int16", recipe(dead_channel, I16), "~scale", "~scale", "scale 0,", W),
    Case("zero point 300", DENSE_INT8, "zero-point-range", "zero-point-range", "300", X,
         parameters("x", zeroPoint=[300])),
]
# fmt: on
