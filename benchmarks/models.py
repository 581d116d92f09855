"""Chains of FULLY_CONNECTED with random float32 weights, written without holding them."""

import numpy as np

import tflite_types as tt
from tflite_types.dtypes.values import Values
from tflite_types.format._generated.tflite import FullyConnectedOptions
from tflite_types.graph.constant import Computed
from tflite_types.graph.model import Signature
from tflite_types.graph.operator import OpCode, Operator
from tflite_types.graph.subgraph import Subgraph

SHAPES = {
    "small": (4, 64, 64),
    "wide": (64, 2048, 2048),
    "huge": (80, 4096, 4096),
    "tensor": (1, 32768, 16384),
    "deep": (25_000, 8, 8),
    "deeper": (250_000, 8, 8),
}
"""Layers, outputs and inputs. `tensor` is a single 2 GiB weight."""


def random_weights(layer, rows, columns):
    def read(start, stop):
        rng = np.random.default_rng([layer, start])
        return rng.standard_normal(stop - start, np.float32) / np.float32(columns**0.5)

    return Computed(Values(rows * columns, read), tt.TensorType.FLOAT32)


def chain(layers, rows, columns):
    float32 = tt.TensorType.FLOAT32
    tensors, operators = [tt.Tensor("x", float32, (1, columns))], []
    code, options = OpCode("FULLY_CONNECTED"), FullyConnectedOptions()
    for layer in range(layers):
        data = random_weights(layer, rows, columns)
        weights = tt.Tensor(f"dense{layer}/weights", float32, (rows, columns), data=data)
        result = tt.Tensor(f"dense{layer}", float32, (1, rows))
        operators.append(Operator(code, [tensors[-1], weights, None], [result], options))
        tensors += [weights, result]
    graph = Subgraph(tensors, tensors[:1], tensors[-1:], operators, "main")
    signature = Signature("serving_default", graph, [("x", tensors[0])], [("y", tensors[-1])])
    return tt.Model([graph], [signature])


def model_file(folder, name):
    path = folder / f"{name}.tflite"
    if not path.exists():
        tt.save(chain(*SHAPES[name]), path)
    return path
