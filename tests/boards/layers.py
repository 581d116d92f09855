"""Seeded models of one operator, for each kernel that CMSIS-NN or ESP-NN replaces.

The sizes lie around the thresholds at which those libraries choose another routine.
"""

import numpy as np

from tests import judges
from tests.builder import quantization
from tests.targets.references import NONE, RELU, RELU6, SAME, TANH, VALID
from tests.targets.single_operator import (
    Bias,
    Case,
    Constant,
    Fed,
    State,
    Weights,
    WideState,
    WideWeights,
)
from tflite_types.ops.definition import defined

_INT8, _INT4 = judges.schema.TensorType.INT8, judges.schema.TensorType.INT4


class Draw:
    """The random choices for one seed."""

    def __init__(self, seed):
        self.rng = np.random.default_rng([seed, 23])

    def one_of(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def chance(self, share):
        return self.rng.random() < share

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def batch(self):
        return self.one_of(1, 1, 1, 2, 3)

    def channels(self):
        if self.chance(0.04):
            return self.one_of(124, 125, 130, 255)
        return self.one_of(1, 1, 2, 3, 4, 4, 5, 6, 7, 8, 8, 9, 12, 16, 17, 20, 33)

    def shape(self, *ranks):
        return tuple(self.one_of(1, 2, 3, 4, 5) for _ in range(self.one_of(*ranks)))

    def activation(self):
        return {"fusedActivationFunction": self.one_of(NONE, NONE, RELU, RELU6)}

    def bias(self, count):
        return [Bias(count)] if self.chance(0.85) else self.one_of([], [None])

    def window(self, dilates=True):
        """The sizes of an image and of a kernel that fits it, and the options."""
        options, sizes, kernel = {"padding": self.one_of(SAME, VALID)}, [], []
        flat = self.one_of("", "", "", "H", "H", "W")
        square = self.chance(0.4) and self.one_of(1, 3, 3)
        for axis in "HW":
            extent = 1 if axis == flat else square or self.one_of(1, 2, 3, 4, 5, 7, 9)
            dilation = self.one_of(2, 3) if dilates and self.chance(0.1) else 1
            least = (extent - 1) * dilation + 1 if options["padding"] == VALID else 1
            sizes.append(1 if axis == flat else least + self.between(0, 20 if flat else 7))
            kernel.append(extent)
            options[f"stride{axis}"] = self.one_of(1, 1, 1, 2, 2, 3, 4)
            options |= {f"dilation{axis}Factor": dilation} if dilates else {}
        return sizes, kernel, options | self.activation()


def convolution(d):
    (sizes, kernel, options), groups = d.window(), d.one_of(2, 3) if d.chance(0.15) else 1
    depth, filters = d.channels(), groups * d.channels()
    image, weights = (d.batch(), *sizes, depth * groups), Weights(filters, *kernel, depth)
    return "CONV_2D", [image, weights, *d.bias(filters)], options


def depthwise(d):
    (sizes, kernel, options), multiplier = d.window(), d.one_of(1, 1, 1, 1, 2, 3, 4, 8)
    depth = d.channels()
    operands = (d.batch(), *sizes, depth), Weights(1, *kernel, depth * multiplier)
    options["depthMultiplier"] = multiplier
    return "DEPTHWISE_CONV_2D", [*operands, *d.bias(depth * multiplier)], options


def transposed_convolution(d):
    options, batch, depth, filters = d.activation(), d.batch(), d.channels(), d.channels()
    options["padding"], sizes, kernel, result = d.one_of(SAME, VALID), [], [], []
    for axis in "HW":
        size, extent, stride = d.between(1, 5), d.between(1, 5), d.one_of(1, 2, 2, 2, 3, 4)
        least = (size - 1) * stride + (1 if options["padding"] == SAME else extent)
        usual = least + (stride - 1 if options["padding"] == SAME else 0)
        result.append(d.one_of(usual, usual, d.between(least, least + stride - 1)))
        options[f"stride{axis}"] = stride
        sizes, kernel = [*sizes, size], [*kernel, extent]
    operands = [batch, *result, filters], Weights(filters, *kernel, depth), (batch, *sizes, depth)
    return "TRANSPOSE_CONV", [*operands, *d.bias(filters)], options


def dense(d):
    depth, units = d.channels() * d.one_of(1, 1, 4), d.channels()
    weights = Weights(units, depth)
    operands = (*d.shape(0, 1, 1, 1, 2, 2, 3, 4), depth), Fed(weights) if d.chance(0.1) else weights
    options = {"keepNumDims": d.chance(0.6)} | d.activation()
    return "FULLY_CONNECTED", [*operands, *d.bias(units)], options


def _broadcast_pair(d, shape):
    def part():
        kept = shape[d.between(0, len(shape)) :] if d.chance(0.3) else shape
        return tuple(1 if d.chance(0.35) else size for size in kept)

    return d.one_of((shape, shape), (shape, part()), (part(), shape), (part(), part()))


def matrix_product(d):
    rows, depth, columns = d.between(1, 6), d.channels(), d.between(1, 9)
    left, right = _broadcast_pair(d, d.shape(0, 1, 1, 2, 2, 2, 3))
    options = {"adjX": d.chance(0.3), "adjY": d.chance(0.4)}
    left += (depth, rows) if options["adjX"] else (rows, depth)
    right += (columns, depth) if options["adjY"] else (depth, columns)
    return "BATCH_MATMUL", [left, Constant(*right) if d.chance(0.3) else right], options


def pool(d):
    sizes, (height, width), options = d.window(dilates=False)
    options |= {"filterHeight": height, "filterWidth": width}
    kind = d.one_of("AVERAGE_POOL_2D", "MAX_POOL_2D")
    return kind, [(d.batch(), *sizes, d.channels())], options


def arithmetic(d):
    return d.one_of("ADD", "MUL"), _broadcast_pair(d, d.shape(*range(7), 4, 4)), d.activation()


def extreme(d):
    return d.one_of("MAXIMUM", "MINIMUM"), _broadcast_pair(d, d.shape(*range(6), 3, 4, 4)), {}


def padding(d):
    shape = d.shape(1, 2, 3, 4, 4, 4, 5)
    amounts = [[d.one_of(0, 0, 1, 2), d.one_of(0, 0, 1, 2)] for _ in shape]
    return d.one_of(("PAD", [shape, amounts], {}), ("PADV2", [shape, amounts, Constant()], {}))


def transposition(d):
    shape = (*d.shape(0, 1, 2, 2, 3, 3, 4), d.channels())
    return "TRANSPOSE", [shape, d.rng.permutation(len(shape)).tolist()], {}


def softmax(d):
    return "SOFTMAX", [(*d.shape(0, 1, 1, 2, 3), d.channels())], {"beta": d.one_of(1, 1, 0.5, 4)}


def svdf(d):
    batch, depth, units, memory = d.batch(), d.channels(), d.between(1, 9), d.between(1, 9)
    rank = d.one_of(1, 1, 2)
    weights = Weights(units * rank, depth), WideWeights(units * rank, memory)
    operands = (batch, depth), *weights, Bias(units), WideState(batch, units * rank * memory)
    return "SVDF", operands, {"rank": rank, "fusedActivationFunction": RELU}


def lstm(d):
    batch, steps, depth, units = d.batch(), d.between(1, 4), d.between(1, 20), d.between(1, 20)
    options = {"fusedActivationFunction": TANH, "timeMajor": d.chance(0.3)}
    options["cellClip"] = d.one_of(0.0, 10.0, 1.0)
    data = (steps, batch, depth) if options["timeMajor"] else (batch, steps, depth)
    weights = *[Weights(units, depth)] * 4, *[Weights(units, units)] * 4, None, None, None
    states = State(batch, units), WideState(batch, units)
    operands = data, *weights, *[Bias(units)] * 4, None, None, *states, *[None] * 4
    return "UNIDIRECTIONAL_SEQUENCE_LSTM", operands, options


KINDS = (
    *[convolution] * 6,
    *[depthwise] * 3,
    *[transposed_convolution] * 3,
    *[dense, matrix_product, pool] * 2,
    *(arithmetic, extreme, padding, transposition, softmax, svdf, lstm),
)


def layer(seed):
    """A description of the seed's model, and the model."""
    d = Draw(seed)
    kind, operands, options = KINDS[seed % len(KINDS)](d)
    type_ = d.one_of("qi8", "qi8", "qi8", "qi8", "qi8", "qi16", "qi16", "float32")
    if (kind, type_) == ("SVDF", "qi8"):
        options["output_q"] = 1 / 32, -128  # Only then does the kernel apply its RELU.
    case = Case(kind, *operands, type_=type_, **options)
    tree = judges.read(case.build().model)
    changes = _vary_parameters(d, tree, defined(kind)) if type_ != "float32" else []
    if d.chance(0.5):
        _leave_scratch_on_top(tree)
    return "-".join([repr(case), *changes]), judges.pack(tree)


def trial_runs(model):
    """Samples, of which the second saturates, and how often to invoke with each.

    An LSTM of several steps is taken to get whole sequences, so it is run once from the start.
    """
    samples = [judges.random_inputs(model, 0, -2, 2), judges.random_inputs(model, 1, -9, 9)]
    graph, names = judges.read(model).subgraphs[0], judges.operator_names(model)
    steps = [
        graph.tensors[op.inputs[0]].shape[0 if op.builtinOptions.timeMajor else 1]
        for op, name in zip(graph.operators or (), names, strict=True)
        if name == "UNIDIRECTIONAL_SEQUENCE_LSTM"
    ]
    has_state = steps or {"SVDF", "ASSIGN_VARIABLE"} & set(names)
    return samples, 3 if has_state and max(steps, default=1) == 1 else 1


def _vary_parameters(d, tree, definition):
    """Give the data other zero points, and the weights a scale for each channel or 4 bits."""
    graph, changes = tree.subgraphs[0], []
    op, shared = graph.operators[0], d.between(-128, 127)
    tensors = [graph.tensors[index] if index >= 0 else None for index in op.inputs]
    weight = tensors[1] if definition.name.endswith(("CONV", "CONV_2D", "CONNECTED")) else None
    for tensor in graph.tensors if not definition.recurrent else ():
        if tensor.type == _INT8 and tensor.quantization.zeroPoint[0] == 3:
            tied = definition.same_scale or definition.keeps_range
            tensor.quantization.zeroPoint = [shared if tied else d.one_of(-128, 0, shared)]
    if weight and weight.buffer and tensors[0].type == _INT8 and d.chance(0.25):
        values = tree.buffers[weight.buffer].data.view(np.int8)
        nibbles = np.pad(np.clip(values // 4, -8, 7), (0, values.size % 2)).view(np.uint8) & 15
        tree.buffers[weight.buffer].data = nibbles[::2] | nibbles[1::2] << 4
        weight.type = _INT4
        changes.append("int4")
    axis = definition.per_axis_dim
    if weight and weight.buffer and d.chance(0.7):
        factors = d.rng.uniform(0.5, 1.5, weight.shape[axis])
        for tensor in filter(None, [weight, *tensors[len(definition.inputs) - 1 :]]):
            scale = tensor.quantization.scale * factors
            tensor.quantization = quantization(scale, 0, axis if tensor is weight else 0)
        changes.append("per-axis")
    return changes


def _leave_scratch_on_top(tree):
    """There, the firmware sees it if a kernel writes beyond its scratch buffer."""
    graph, offsets, top = tree.subgraphs[0], [], 0
    for index, tensor in enumerate(graph.tensors):
        placed = index in (*graph.inputs, *graph.outputs)
        offsets.append(top if placed else -1)
        size = int(np.prod(tensor.shape)) * judges.dtype_of(tensor).itemsize
        top += -(-size // 16) * 16 * placed
    tree.buffers.append(judges.schema.BufferT())
    tree.buffers[-1].data = np.array([1, 1, len(offsets), *offsets], "<i4").view(np.uint8)
    entry = judges.schema.MetadataT()
    entry.name, entry.buffer = "OfflineMemoryAllocation", len(tree.buffers) - 1
    tree.metadata = [entry]
