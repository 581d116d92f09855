"""A graph as plain data, and its evaluation in NumPy."""

from dataclasses import dataclass, field

import numpy as np

from tests.random_graphs.references import REFERENCES

REAL, INTEGER, BOOL = "float32", "int32", "bool"
# In the order of the schema's ActivationFunctionType.
ACTIVATIONS = (None, "RELU", "RELU_N1_TO_1", "RELU6")
# The stored input sizes, and two others.
SIZE_CHOICES = 3


def is_dynamic(dim):
    """A dimension is a size, or a tuple with one for each size choice."""
    return isinstance(dim, tuple)


def smallest(dim):
    return min(dim) if is_dynamic(dim) else dim


@dataclass(eq=False)
class Tensor:
    name: str
    dtype: str
    dims: list
    data: np.ndarray | None = None
    quantization: tuple[float, int] | None = None
    # An input's values: integers from the first to the last, or reals in between.
    bounds: tuple | None = None
    # Above zero whatever the inputs are.
    positive: bool = False
    # Reached by no discontinuous function of real numbers.
    smooth: bool = True
    # The same in float32 as in float64.
    exact: bool = False
    # Its values in each of the trials that accompany the graph's construction.
    trials: list = field(default_factory=list)

    @property
    def rank(self):
        return len(self.dims)

    @property
    def real(self):
        return self.dtype.startswith("float")

    @property
    def static(self):
        return not any(map(is_dynamic, self.dims))

    def shape(self, choice=0):
        return tuple(dim[choice] if is_dynamic(dim) else dim for dim in self.dims)

    def hold(self, values):
        """The values in this tensor's type, except that reals are float64."""
        if self.quantization:
            scale, zero_point = self.quantization
            values = np.clip(np.rint(values / scale) + zero_point, -128, 127)
        return np.asarray(values).astype(np.float64 if self.real else self.dtype, copy=False)

    def meaning(self, held):
        if self.quantization:
            scale, zero_point = self.quantization
            return (held.astype(np.float64) - zero_point) * scale
        return held

    def draw(self, rng, shape):
        """Random values for an input."""
        if self.real:
            return rng.uniform(*self.bounds, shape).astype(self.dtype)
        return rng.integers(*self.bounds, shape, endpoint=True).astype(self.dtype)


@dataclass(eq=False)
class Node:
    kind: str
    inputs: list
    options: dict
    # Then and else, or condition and body.
    callees: tuple = ()
    outputs: list = field(default_factory=list)

    def compute(self, operands):
        """A list of results, not yet in the outputs' types."""
        if self.callees:
            return {"IF": _branch, "WHILE": _loop}[self.kind](*self.callees, operands)
        if self.kind == "DEQUANTIZE":
            operands = [self.inputs[0].meaning(operands[0])]
        options = dict(self.options)
        activation = ACTIVATIONS[options.pop("fusedActivationFunction", 0)]
        with np.errstate(all="ignore"):
            result = REFERENCES[self.kind](*operands, **options)
        if activation:
            result = REFERENCES[activation](result)
        return result if isinstance(result, list) else [result]

    def operands(self, values):
        return [tensor and values[tensor.name] for tensor in self.inputs]


@dataclass(eq=False)
class Program:
    tensors: list
    nodes: list
    inputs: list
    outputs: list

    def evaluate(self, inputs, disturb=lambda tensor, values: values):
        """Every tensor's values by name. `disturb` may alter each one before it is used."""
        values = {t.name: t.hold(t.data) for t in self.tensors if t.data is not None}

        def store(tensors, arrays):
            for tensor, array in zip(tensors, arrays, strict=True):
                values[tensor.name] = disturb(tensor, tensor.hold(array))

        store(self.inputs, inputs)
        for node in self.nodes:
            store(node.outputs, node.compute(node.operands(values)))
        return values

    def call(self, inputs):
        values = self.evaluate(inputs)
        return [values[tensor.name] for tensor in self.outputs]

    def with_callees(self):
        """The subgraphs, in the order of the file."""
        return [self, *(callee for node in self.nodes for callee in node.callees)]


def _branch(then, otherwise, operands):
    return (then if operands[0].item() else otherwise).call(operands[1:])


def _loop(condition, body, carried):
    while condition.call(carried)[0].item():
        carried = body.call(carried)
    return list(carried)
