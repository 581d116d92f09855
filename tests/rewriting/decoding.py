"""Reads the real values of a model's weights with NumPy. Nothing here uses tflite_types."""

import math
from typing import NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests import judges

PACKED_BITS = {"INT4": 4, "INT2": 2}

WEIGHT_OPERANDS = {
    "BATCH_MATMUL": [0, 1],
    "CONV_2D": [1],
    "DEPTHWISE_CONV_2D": [1],
    "EMBEDDING_LOOKUP": [1],
    "FULLY_CONNECTED": [1],
    "GATHER": [0],
    "GATHER_ND": [0],
    "SVDF": [1, 2],
    "TRANSPOSE_CONV": [1],
    "UNIDIRECTIONAL_SEQUENCE_LSTM": [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 16],
}
BIAS_OPERANDS = {
    "CONV_2D": [2],
    "DEPTHWISE_CONV_2D": [2],
    "FULLY_CONNECTED": [2],
    "SVDF": [3],
    "TRANSPOSE_CONV": [3],
    "UNIDIRECTIONAL_SEQUENCE_LSTM": [12, 13, 14, 15, 17],
}


class Constant(NamedTuple):
    tensor: schema.TensorT
    real: np.ndarray
    scales: np.ndarray | None
    """Of the same rank as `real`, each covering an equal block of it. None for floats."""

    @property
    def type(self):
        return judges.TYPE_NAMES[self.tensor.type]


class Layer(NamedTuple):
    """An operator that can have weights. Its constants are keyed by their operand's position."""

    kind: str
    first_input: schema.TensorT
    weights: dict
    biases: dict


def layers(model):
    """The layers of all subgraphs, with those of a composite in its place."""
    tree = judges.read(model)
    operators = [op for graph in tree.subgraphs for op in graph.operators or []]
    decompositions = {decomposition(op) for op in operators}
    found = []
    for number, graph in enumerate(tree.subgraphs):
        if number not in decompositions:
            found += layers_of(tree, graph)
    return found


def entry_subgraphs(tree):
    return sorted({0, *(signature.subgraphIndex for signature in tree.signatureDefs or [])})


def decomposition(op):
    return getattr(op.builtinOptions2, "decompositionSubgraphIndex", None)


def layers_of(tree, graph):
    writers = {index: op for op in graph.operators or [] for index in op.outputs}

    def constants(op, positions):
        present = {i: op.inputs[i] for i in positions if i < len(op.inputs) and op.inputs[i] >= 0}
        decoded = {i: decode(tree, graph, writers, index) for i, index in present.items()}
        return {i: constant for i, constant in decoded.items() if constant}

    for op in graph.operators or []:
        kind = kind_of(tree, op)
        if kind == "STABLEHLO_COMPOSITE":
            yield from layers_of(tree, tree.subgraphs[decomposition(op)])
        elif kind in WEIGHT_OPERANDS:
            weights = constants(op, WEIGHT_OPERANDS[kind])
            biases = constants(op, BIAS_OPERANDS.get(kind, []))
            yield Layer(kind, graph.tensors[op.inputs[0]], weights, biases)


def kind_of(tree, op):
    code = tree.operatorCodes[op.opcodeIndex]
    return judges.OPERATOR_NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)]


def decode(tree, graph, writers, index):
    """The constant that a tensor holds or is decoded from, or None if it has no such source."""
    if index not in writers:
        return stored_constant(tree, graph, graph.tensors[index])
    op = writers[index]
    kind = kind_of(tree, op)
    if kind in ("DEQUANTIZE", "CAST", "DENSIFY"):
        return decode(tree, graph, writers, op.inputs[0])
    if kind == "MUL":
        steps, factors = (decode(tree, graph, writers, operand) for operand in op.inputs)
        if steps and factors and steps.scales is not None:
            return Constant(steps.tensor, steps.real * factors.real, steps.scales * factors.real)
    return None


def stored_constant(tree, graph, tensor):
    data = tree.buffers[tensor.buffer].data
    if data is None or not len(data) or tensor.type == schema.TensorType.STRING:
        return None
    values = elements(tree, tensor)
    if judges.TYPE_NAMES[tensor.type].startswith(("FLOAT", "BFLOAT")):
        return Constant(tensor, values, None)
    scales, zero_points = parameters(tree, graph, tensor)
    if scales is None:
        return None
    real = (values - spread(zero_points, values.shape)) * spread(scales, values.shape)
    return Constant(tensor, real, scales)


def elements(tree, tensor):
    """A constant's stored numbers as a dense float64 array."""
    data, shape = tree.buffers[tensor.buffer].data, shape_of(tensor)
    if bits := PACKED_BITS.get(judges.TYPE_NAMES[tensor.type]):
        flat = unpack(data, bits)
    else:
        flat = np.frombuffer(data, judges.dtype_of(tensor))
    flat = flat.astype(np.float64)
    if tensor.sparsity:
        return densify(flat, shape, tensor.sparsity)
    return flat[: math.prod(shape)].reshape(shape)


def shape_of(tensor):
    return () if tensor.shape is None else tuple(int(length) for length in tensor.shape)


def unpack(data, bits):
    """Signed integers narrower than a byte, the first in its lowest bits."""
    shifts = np.arange(8 - bits, -1, -bits, dtype=np.uint8)
    return ((data[:, None] << shifts).view(np.int8) >> (8 - bits)).ravel()


def densify(flat, shape, sparsity):
    """Each level of the traversal adds a column to the coordinates of the stored elements."""
    coordinates = np.zeros((1, 0), int)
    for level in sparsity.dimMetadata:
        if level.format == schema.DimensionType.DENSE:
            counts = level.denseSize
            column = np.tile(np.arange(counts), len(coordinates))
        else:
            counts = np.diff(level.arraySegments.values.astype(int))
            column = level.arrayIndices.values
        coordinates = np.column_stack([np.repeat(coordinates, counts, axis=0), column])
    levels = np.argsort(sparsity.traversalOrder)
    places = [coordinates[:, level] for level in levels[: len(shape)]]
    blocked_axes = [] if sparsity.blockMap is None else sparsity.blockMap
    for axis, level in zip(blocked_axes, levels[len(shape) :], strict=True):
        places[axis] = places[axis] * sparsity.dimMetadata[level].denseSize + coordinates[:, level]
    dense = np.zeros(shape)
    dense[tuple(places)] = flat[: len(coordinates)]
    return dense


def parameters(tree, graph, tensor):
    """Scales and zero points in the tensor's rank, or two Nones if it is not quantized."""
    table, shape = tensor.quantization, shape_of(tensor)
    if table and isinstance(table.details, schema.BlockwiseQuantizationT):
        return block_parameters(tree, graph, table.details, shape)
    if not table or table.scale is None or not len(table.scale):
        return None, None
    counts = [1] * len(shape)
    if len(table.scale) > 1:
        # Old converters gave a bias the axis of its weights.
        counts[table.quantizedDimension if len(shape) > 1 else 0] = len(table.scale)
    zero_points = np.resize([0] if table.zeroPoint is None else table.zeroPoint, counts)
    return table.scale.astype(np.float64).reshape(counts), zero_points


def block_parameters(tree, graph, blocks, shape):
    extents = blocks.blockShape
    if extents is None or not len(extents):
        extents = [1] * (len(shape) - 1) + [blocks.blockSize]
    counts = [length // extent for length, extent in zip(shape, extents, strict=True)]
    scales = elements(tree, graph.tensors[blocks.scales]).reshape(counts)
    if blocks.zeroPoints < 0:
        return scales, np.zeros(counts)
    return scales, elements(tree, graph.tensors[blocks.zeroPoints]).reshape(counts)


def spread(per_block, shape):
    """One value per block, repeated for each element of its block."""
    for axis, (length, count) in enumerate(zip(shape, per_block.shape, strict=True)):
        if 1 < count < length:
            per_block = np.repeat(per_block, length // count, axis)
    return np.broadcast_to(per_block, shape)
