"""Convolutions, matrix products and embedding tables."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from probes import table, tensors
from probes.case import Case, Node
from probes.definition import FLOATS, QUANTIZED, Variant, generator

# Float activations are quantized on the fly when the weights are integers.
HYBRID_RELATIVE = 0.03

_INTEGER_WEIGHTS = ("qi8", "qui8", "qi16", "qi4", "qi2")
WEIGHTS = (
    "f32",
    "f16",
    "bf16",
    *(token + layout for token in _INTEGER_WEIGHTS for layout in ("/axis", "")),
)
BLOCKWISE = tuple(
    token + layout for token in ("qi8", "qi4", "qui4", "qi2") for layout in ("/block", "/tile")
)
_FLOAT_ONLY = ("f64", "qui4", "qui4/axis", *BLOCKWISE)
_VALID = {"padding": 1, "strideW": 1, "strideH": 1}


def _biases(activation, weight):
    if activation in QUANTIZED:
        return ("i64", "i32", None) if activation == "qi16" else ("i32", "i64", None)
    own = weight if weight in FLOATS else "f32"
    return tuple(dict.fromkeys((activation, own, "f32", None)))


def _variants(biased, weights=WEIGHTS, float_only=_FLOAT_ONLY):
    pairs = [(activation, weight) for activation in FLOATS + QUANTIZED for weight in weights]
    pairs += [("f32", weight) for weight in float_only] + [("f64", "f64")]
    return [
        Variant((activation,), activation, (weight,), bias)
        for activation, weight in pairs
        for bias in (_biases(activation, weight) if biased else (None,))
    ]


def _windows(x, kernel):
    axes = tuple(range(1, x.ndim - 1))
    return np.lib.stride_tricks.sliding_window_view(x, kernel, axes)


def _padded(x):
    """A stride-1 transposed convolution is a full convolution with the kernel reversed."""
    return np.pad(x, [(0, 0), *[(1, 1)] * (x.ndim - 2), (0, 0)])


def _conv(x, w):
    return np.einsum("nyxihw,ohwi->nyxo", _windows(x, (2, 2)), w)


def _depthwise(x, w):
    return np.einsum("nyxchw,hwc->nyxc", _windows(x, (2, 2)), w[0])


def _transpose_conv(x, w):
    return _conv(_padded(x), w[:, ::-1, ::-1])


def _conv_3d(x, w):
    return np.einsum("nzyxidhw,dhwio->nzyxo", _windows(x, (2, 2, 2)), w)


def _conv_3d_transpose(x, w):
    return _conv_3d(_padded(x), w[::-1, ::-1, ::-1].swapaxes(3, 4))


@dataclass
class Weighted:
    """The operands take the order of their roles in the table; an index is the output shape."""

    operator: str
    input_shape: tuple[int, ...]
    weight_shape: tuple[int, ...]
    axis: int
    reference: Callable
    variants: list[Variant]
    options: dict = field(default_factory=dict)
    shares = False

    def make(self, variant):
        rng = generator()
        token = variant.data[0]
        x = variant.activation(token, tensors.sample(rng, token, self.input_shape))
        weight = tensors.weight(
            rng, variant.weights[0], self.weight_shape, self.axis, variant.weight_offset
        )
        if weight.storage == "i4" and not variant.lowest_weight:
            weight.values = np.maximum(weight.values, -7)
        expected = self.reference(x.real, weight.real)
        bias = None
        if variant.bias:
            real = rng.permutation(np.linspace(-1, 1.5, expected.shape[-1])) * expected.std()
            bias = tensors.bias(variant.bias, real, x, weight)
            expected = expected + bias.real
        output = variant.activation(variant.output, expected, 1.15)
        by_role = {"data": x, "weight": weight, "bias": bias}
        roles = table.roles(self.operator, "inputs", 4)
        if "index" in roles:
            by_role["index"] = variant.index(0, expected.shape)
        node = Node(self.operator, [by_role[role] for role in roles], [output], self.options)
        hybrid = x.scale is None and weight.scale is not None
        return Case(node, [expected], relative=HYBRID_RELATIVE if hybrid else 0)


class _EmbeddingLookup:
    operator = "EMBEDDING_LOOKUP"
    shares = False
    variants = (
        *(Variant((), v.output, v.weights) for v in _variants(biased=False)),
        *(Variant((), token, (token,)) for token in ("i8", "i32", "i64")),
    )

    def make(self, variant):
        rows = [3, 0, 4]
        source = tensors.weight(
            generator(), variant.weights[0], (6, 64), offset=variant.weight_offset, size=2
        )
        expected = source.real[rows]
        if source.scale is not None and source.token == variant.output:
            output = tensors.quantized(variant.output, expected, source.scale, source.zero_point)
        else:
            output = variant.activation(variant.output, expected)
        node = Node(self.operator, [variant.index(0, rows), source], [output])
        return Case(node, [expected], relative=0.002)


_BIASED = _variants(biased=True)
_VOLUMES = _variants(True, ("f32", "f16", "qi8", "qi8/axis"), ("bf16",))
_VOLUMES += [Variant(("qui8",), "qui8", ("qui8",), bias) for bias in ("i32", None)]
_PRODUCTS = _variants(biased=False)
_PRODUCTS += [Variant((token,), token, (token,)) for token in ("i32", "i64")]
_WIDENING = [
    Variant(("qi8",), "qi16", ("qi8",), "i32"),
    Variant(("qui8",), "qi16", ("qui8",), "i32"),
    Variant(("qi8",), "f32", ("qi8",), "i32"),
]

DEFINITIONS = [
    Weighted("CONV_2D", (1, 3, 4, 64), (8, 2, 2, 64), 0, _conv, _BIASED, _VALID),
    Weighted(
        "DEPTHWISE_CONV_2D",
        (1, 3, 4, 32),
        (1, 2, 2, 32),
        3,
        _depthwise,
        _BIASED,
        _VALID | {"depthMultiplier": 1},
    ),
    Weighted("TRANSPOSE_CONV", (1, 2, 3, 64), (8, 2, 2, 64), 0, _transpose_conv, _BIASED, _VALID),
    Weighted("FULLY_CONNECTED", (3, 64), (8, 64), 0, lambda x, w: x @ w.T, _BIASED + _WIDENING),
    Weighted("BATCH_MATMUL", (2, 3, 16), (16, 64), 1, np.matmul, _PRODUCTS),
    Weighted(
        "CONV_3D", (1, 3, 3, 3, 4), (2, 2, 2, 4, 6), 4, _conv_3d, _VOLUMES, _VALID | {"strideD": 1}
    ),
    Weighted(
        "CONV_3D_TRANSPOSE",
        (1, 2, 2, 2, 4),
        (2, 2, 2, 6, 4),
        3,
        _conv_3d_transpose,
        _VOLUMES,
        _VALID | {"strideD": 1},
    ),
    _EmbeddingLookup(),
]
