"""Operators that keep state between steps."""

from functools import partial

import numpy as np

from probes import tensors
from probes.case import Case, Node
from probes.definition import Definition, Variant, generator
from probes.operators.arithmetic import sigmoid
from probes.operators.weighted import HYBRID_RELATIVE

BATCH, STEPS, FEATURES, UNITS, MEMORY = 2, 3, 16, 8, 4
_RELU, _TANH = 1, 4
_RELATIVE = 0.05  # Rounding errors feed back through the state.

_WEIGHTS = ("f32", "f16", "bf16", "qi8", "qi8/axis", "qui8", "qi16", "qi4")
_FLOAT = [
    *(Variant(("f32",), "f32", (weight,), "f32") for weight in _WEIGHTS),
    *(Variant((token,), token, (token,), token) for token in ("f16", "bf16", "f64")),
]
_INT8 = Variant(("qi8",), "qi8", ("qi8",), "i32")
_INTEGER = [
    _INT8,
    Variant(("qui8",), "qui8", ("qui8",), "i32"),
    Variant(("qi16",), "qi16", ("qi8",), "i64"),
    Variant(("qi16",), "qi16", ("qi8",), "i32"),
]


class _Layer:
    """Makes the operands of one case."""

    def __init__(self, variant, *shape):
        self.variant = variant
        self.rng = generator()
        self.integer = tensors.is_quantized(variant.output)
        self.x = variant.activation(variant.data[0], self.rng.uniform(-1, 1.5, shape))

    def weight(self, *shape, which=0):
        token = self.variant.weights[min(which, len(self.variant.weights) - 1)]
        size = self.rng.uniform(0.3, 0.5)
        return tensors.weight(self.rng, token, shape, 0, self.variant.weight_offset, size)

    def bias(self, *factors):
        if self.variant.bias:
            return tensors.bias(self.variant.bias, self.rng.uniform(-1, 1, UNITS), *factors)
        return None

    def state(self, shape, token=None, scale=None, zero_point=0):
        if not self.integer:
            return tensors.plain(self.variant.output, np.zeros(shape), variable=True)
        return tensors.quantized(token, np.zeros(shape), scale, zero_point, variable=True)

    def hidden_state(self):
        token = self.variant.output
        parameters = ()
        if self.integer:
            parameters = tensors.fit(token, [[-1, 1]], 1, self.variant.symmetric(token))
        return self.state((BATCH, UNITS), token, *parameters)

    def like(self, state, real):
        if not self.integer:
            return tensors.plain(state.storage, real)
        return tensors.quantized(state.token, real, state.scale, state.zero_point)

    def case(self, node, expected, invocations=1):
        exact = not tensors.is_quantized(self.variant.weights[0])
        relative = 0 if exact else _RELATIVE if self.integer else HYBRID_RELATIVE
        return Case(node, expected, invocations=invocations, relative=relative)


def _svdf(variant):
    layer = _Layer(variant, BATCH, FEATURES)
    feature, time = layer.weight(UNITS, FEATURES), layer.weight(UNITS, MEMORY, which=1)
    projected = layer.x.real @ feature.real.T
    token = time.token.partition("/")[0]
    parameters = tensors.fit(token, [projected], 1.2, token != "qui8") if layer.integer else ()
    state = layer.state((BATCH, UNITS * MEMORY), token, *parameters)
    bias = layer.bias(state, time)
    expected = projected * time.real[:, -STEPS:].sum(1) + (bias.real if bias else 0)
    # The integer kernels insist on a RELU that they leave to the output's range.
    expected = np.maximum(expected, 0)
    output = variant.activation(variant.output, expected, 1.15)
    options = {"rank": 1, "fusedActivationFunction": _RELU}
    node = Node("SVDF", [layer.x, feature, time, bias, state], [output], options)
    return layer.case(node, [expected], STEPS)


def _rnn_cell(layer):
    weights, recurrent = layer.weight(UNITS, FEATURES), layer.weight(UNITS, UNITS)
    bias = layer.bias(layer.x, weights)

    def run(steps):
        hidden = np.zeros((BATCH, UNITS))
        for x in steps:
            hidden = np.tanh(x @ weights.real.T + hidden @ recurrent.real.T + bias.real)
            yield hidden

    return [weights, recurrent, bias], [layer.hidden_state()], run


def _lstm_cell(layer):
    """Four gates without projection; a second weight type adds peepholes."""
    weights = [layer.weight(UNITS, FEATURES) for _ in range(4)]
    recurrent = [layer.weight(UNITS, UNITS) for _ in range(4)]
    peeps = len(layer.variant.weights) > 1
    peepholes = [layer.weight(UNITS, which=1) if peeps else None for _ in range(3)]
    biases = [layer.bias(layer.x, weight) for weight in weights]
    states = [layer.hidden_state(), layer.state((BATCH, UNITS), "qi16", 2**-11)]

    def run(steps):
        hidden = cell = np.zeros((BATCH, UNITS))
        peep = [tensor.real if tensor else 0 for tensor in peepholes]
        for x in steps:
            admit, forget, update, emit = (
                x @ w.real.T + hidden @ r.real.T + b.real
                for w, r, b in zip(weights, recurrent, biases, strict=True)
            )
            kept = cell * sigmoid(forget + cell * peep[1])
            cell = kept + sigmoid(admit + cell * peep[0]) * np.tanh(update)
            hidden = sigmoid(emit + cell * peep[2]) * np.tanh(cell)
            yield hidden

    return [*weights, *recurrent, *peepholes, *biases, None, None], states, run


def _lstm_extras(node, layer, hidden):
    node.inputs += [None] * 4
    if layer.integer:
        gates = [tensors.quantized("qi16", np.zeros(0), 2**-12, 0) for _ in range(4)]
        node.intermediates = [*gates, layer.like(hidden, np.zeros(0))]


def _one_way(operator, cell, sequence, variant):
    layer = _Layer(variant, *((BATCH, STEPS, FEATURES) if sequence else (BATCH, FEATURES)))
    constants, states, run = cell(layer)
    if sequence:
        expected = np.stack(list(run(layer.x.real.swapaxes(0, 1))), 1)
    else:
        expected = list(run([layer.x.real] * STEPS))[-1]
    inputs, output = [layer.x, *constants, *states], layer.like(states[0], expected)
    node = Node(operator, inputs, [output], {"fusedActivationFunction": _TANH})
    if cell is _lstm_cell:
        _lstm_extras(node, layer, states[0])
    return layer.case(node, [expected], 1 if sequence else STEPS)


def _two_way(operator, cell, variant):
    """Batch-major, because the time-major hybrid RNN kernel repeats the sequence."""
    layer = _Layer(variant, BATCH, STEPS, FEATURES)
    (fw, fw_states, forward), (bw, bw_states, backward) = cell(layer), cell(layer)
    steps = layer.x.real.swapaxes(0, 1)
    expected = [np.stack(list(forward(steps)), 1), np.stack(list(backward(steps[::-1]))[::-1], 1)]
    if cell is _lstm_cell:
        inputs = [layer.x, *fw, *bw, *fw_states, *bw_states, *[None] * 9]
    else:
        inputs = [layer.x, *fw, *fw_states, *bw, *bw_states, *[None] * 3]
    outputs = [layer.like(fw_states[0], real) for real in expected]
    options = {"fusedActivationFunction": _TANH, "timeMajor": False}
    return layer.case(Node(operator, inputs, outputs, options), expected)


_SVDF = [
    *_FLOAT,
    *_INTEGER,
    Variant(("qi8",), "qi8", ("qi8", "qi16"), "i32"),
    Variant(("qi8",), "qi8", ("qi8", "qi16")),
    *(Variant(("qi16",), "qi16", ("qi8", "qi16"), bias) for bias in ("i32", "i64", None)),
    Variant(("f32",), "f32", ("f32",)),
    Variant(("f32",), "f32", ("qi8",)),
]
_LSTM = [
    *_FLOAT,
    *_INTEGER,
    Variant(("qi8",), "qi8", ("qi8/axis",), "i32"),
    Variant(("qi8",), "qi8", ("qi8", "qi16"), "i32"),
]

DEFINITIONS = [
    Definition("SVDF", _SVDF, _svdf),
    *(
        Definition(operator, variants, partial(_one_way, operator, cell, sequence))
        for operator, variants, cell, sequence in (
            ("RNN", _FLOAT + _INTEGER, _rnn_cell, False),
            ("UNIDIRECTIONAL_SEQUENCE_RNN", _FLOAT + _INTEGER, _rnn_cell, True),
            ("LSTM", _LSTM, _lstm_cell, False),
            ("UNIDIRECTIONAL_SEQUENCE_LSTM", _LSTM, _lstm_cell, True),
        )
    ),
    *(
        Definition(operator, [*_FLOAT, _INT8], partial(_two_way, operator, cell))
        for operator, cell in (
            ("BIDIRECTIONAL_SEQUENCE_RNN", _rnn_cell),
            ("BIDIRECTIONAL_SEQUENCE_LSTM", _lstm_cell),
        )
    ),
]
