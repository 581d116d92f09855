"""Faults to plant in a written model. Each edits the object tree of LiteRT's schema module."""

import io
import zipfile

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests import judges
from tests.rewriting import decoding
from tests.rewriting.interface_judge import files


def plant(model, fault):
    """The model's bytes with `fault(tree)` applied, and its associated files kept."""
    tree = judges.read(bytearray(model))
    fault(tree)
    output = io.BytesIO(judges.pack(tree))
    if associated := files(model):
        with zipfile.ZipFile(output, "a") as archive:
            for name, content in associated.items():
                archive.writestr(name, content)
    return output.getvalue()


def without_files(model):
    return judges.pack(judges.read(model))


def values_of(tree, tensor):
    """A constant's elements, as a view through which they can be changed."""
    return tree.buffers[tensor.buffer].data.view(judges.dtype_of(tensor))


def last_dense(tree):
    """The last FULLY_CONNECTED of the main subgraph."""
    operators = tree.subgraphs[0].operators
    return [op for op in operators if decoding.kind_of(tree, op) == "FULLY_CONNECTED"][-1]


def integer_weights(tree):
    layers = decoding.layers_of(tree, tree.subgraphs[0])
    weights = [weight for layer in layers for weight in layer.weights.values()]
    return [weight.tensor for weight in weights if weight.scales is not None]


def nothing(tree):
    """The control: a model that is only read and packed again must pass."""


def weight_scales_times(factor):
    def fault(tree):
        for tensor in integer_weights(tree):
            table = tensor.quantization
            if isinstance(table.details, schema.BlockwiseQuantizationT):
                values_of(tree, tree.subgraphs[0].tensors[table.details.scales])[...] *= factor
            else:
                table.scale = table.scale * factor

    fault.__name__ = f"weight_scales_times_{factor}"
    return fault


def mul_factors_reversed(tree):
    """For weights that DEQUANTIZE and MUL decode: each channel gets another's scale."""
    graph = tree.subgraphs[0]
    op = next(op for op in graph.operators if decoding.kind_of(tree, op) == "MUL")
    factors = values_of(tree, graph.tensors[op.inputs[1]])
    factors[...] = factors[::-1]


def nibbles_swapped(tree):
    data = tree.buffers[integer_weights(tree)[0].buffer].data
    data[...] = (data << 4) | (data >> 4)


def weights_on_a_coarser_grid(tree):
    """A third of the steps, each weight still the nearest of them: no error but the waste."""
    for tensor in integer_weights(tree):
        steps = values_of(tree, tensor)
        steps[...] = np.rint(steps / 3)
        tensor.quantization.scale = tensor.quantization.scale * 3


def weight_zero_point_shifted(tree):
    integer_weights(tree)[0].quantization.zeroPoint += 1


def input_zero_point_shifted(tree):
    """Of the last dense layer's input, whose ReLU then clips at the wrong place."""
    tree.subgraphs[0].tensors[last_dense(tree).inputs[0]].quantization.zeroPoint += 64


def output_zero_point_shifted(tree):
    graph = tree.subgraphs[0]
    graph.tensors[graph.outputs[0]].quantization.zeroPoint += 16


def bias_dropped(tree):
    last_dense(tree).inputs[2] = -1


def bias_doubled(tree):
    values_of(tree, tree.subgraphs[0].tensors[last_dense(tree).inputs[2]])[...] *= 2


def outputs_reordered(tree):
    tree.subgraphs[0].outputs = tree.subgraphs[0].outputs[::-1]


def output_values_swapped(tree):
    """The two outputs keep their names and places, but each holds what the other should."""
    graph = tree.subgraphs[0]
    first, second = graph.outputs
    swap = {first: second, second: first}
    for op in graph.operators:
        op.outputs = [swap.get(index, index) for index in op.outputs]


def weights_cut_short(tree):
    """For an input model, which every rewrite must then refuse."""
    buffer = tree.buffers[tree.subgraphs[0].tensors[last_dense(tree).inputs[1]].buffer]
    buffer.data = buffer.data[:16]
