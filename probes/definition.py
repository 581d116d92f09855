"""How an operator's probes are declared, and the variations that a sweep asks of them."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from probes import table, tensors
from probes.case import Case, Node

FLOATS = ("f32", "f16", "bf16", "f64")
QUANTIZED = ("qi8", "qui8", "qi16")
INTEGERS = ("i8", "ui8", "i16", "i32", "i64", "ui32")
COMMON = (*FLOATS, *QUANTIZED, *INTEGERS, "bool")
MOVABLE = (*COMMON, "ui16", "ui64", "qi32", "str", "c64", "qi4")


@dataclass(frozen=True)
class Variant:
    """The types of one case, and the ways in which it departs from the usual."""

    data: tuple[str, ...]  # One token per data input; the last one repeats.
    output: str
    weights: tuple[str, ...] = ()
    bias: str | None = None
    consumer: str | None = None  # The operator that reads a decoded constant.
    rescaled: bool = True  # Otherwise parameters are shared, or the output has its fixed ones.
    int16_offset: bool = False
    weight_offset: bool = False
    indices: tuple[str, ...] = ()  # Index inputs, then index outputs.
    fed_indices: bool = False
    lowest_weight: bool = True  # Otherwise int4 weights keep to -7..7, as those that we write do.

    def symmetric(self, token):
        return False if token == "qi16" and self.int16_offset else None

    def index_token(self, position, default="i32"):
        return self.indices[position] if self.indices else default

    def index(self, position, values):
        return tensors.plain(self.index_token(position), values, constant=not self.fed_indices)

    def activation(self, token, real, margin=1.05):
        return feedable(tensors.activation(token, real, margin, self.symmetric(token)))


def feedable(tensor):
    """Makes a constant of a tensor whose type the Python interpreters cannot feed."""
    if tensors.is_packed(tensor.storage) or tensor.storage in ("ui16", "f8e4m3fn", "f8e5m2"):
        tensor.constant = True
    return tensor


def uniform(tokens):
    return [Variant((token,), token) for token in tokens]


def generator():
    return np.random.default_rng(7)


@dataclass
class Definition:
    """`make` builds the case of a variant; `shares` if it honours `Variant.rescaled`."""

    operator: str
    variants: list[Variant]
    make: Callable[[Variant], Case]
    shares: bool = False


@dataclass
class Data:
    """A data input: random within `domain`, or a shuffle of `choices`."""

    shape: tuple[int, ...]
    domain: tuple[float, float] = (-3, 4)
    choices: tuple | None = None
    constant: bool = False

    def draw(self, rng, token):
        if self.choices is None or token in ("bool", "str"):
            return np.asarray(tensors.sample(rng, token, self.shape, self.domain))
        count = np.prod(self.shape, dtype=int)
        values = rng.permutation(np.resize(self.choices, count)).reshape(self.shape)
        return np.abs(values) if token.startswith("ui") else values


@dataclass
class Index:
    values: object


@dataclass
class Fixed:
    """An input whose type does not vary."""

    token: str
    values: object
    constant: bool = False


@dataclass
class Simple:
    """An operator without weights. `reference` maps the real inputs to the real outputs."""

    operator: str
    inputs: list
    reference: Callable
    options: dict = field(default_factory=dict)
    tokens: tuple[str, ...] = COMMON
    extra: tuple[Variant, ...] = ()
    index_output: str = "i32"
    index_option: str | None = None  # The option that repeats the type of the index output.
    rounds: bool = False  # Plain integer results may be rounded either way.
    exact_scales: bool = False  # Powers of two, so that equal values stay equal.
    absolute: float = 0.0
    subgraphs: Callable | None = None
    shares = True

    @property
    def variants(self):
        return [*uniform(self.tokens), *self.extra]

    def make(self, variant):
        rng = generator()
        specs = [spec for spec in self.inputs if isinstance(spec, Data)]
        tokens = [variant.data[min(k, len(variant.data) - 1)] for k in range(len(specs))]
        reals = [spec.draw(rng, token) for spec, token in zip(specs, tokens, strict=True)]
        shared = self._shared_parameters(variant, reals)
        data = [
            self._data(variant, token, real, position, shared)
            for position, (token, real) in enumerate(zip(tokens, reals, strict=True))
        ]
        for spec, tensor in zip(specs, data, strict=True):
            narrowed = len(set(tokens)) > 1 and tensor.token != variant.output
            tensor.constant |= spec.constant or narrowed
        results = self._results([tensor.real for tensor in data])
        outputs = self._outputs(variant, results, shared)
        options = dict(self.options)
        if self.index_option:
            options[self.index_option] = tensors.STORAGE[outputs[-1].storage][0]
        return Case(
            Node(self.operator, self._operands(variant, data), outputs, options),
            [self._expected(*pair) for pair in zip(outputs, results, strict=True)],
            subgraphs=self.subgraphs(data[0]) if self.subgraphs else [],
            absolute=0.99 if self.rounds and variant.output in INTEGERS else self.absolute,
        )

    def _results(self, reals):
        reals = iter(reals)
        arguments = [
            next(reals) if isinstance(spec, Data) else np.asarray(spec.values)
            for spec in self.inputs
        ]
        with np.errstate(all="ignore"):
            results = self.reference(*arguments)
        results = map(np.asarray, results if isinstance(results, list | tuple) else [results])
        return [np.nan_to_num(result, posinf=0, neginf=0) for result in results]

    def _roles(self, results):
        return table.roles(self.operator, "outputs", len(results))

    def _shared_parameters(self, variant, reals):
        token = variant.output
        if variant.rescaled or table.fixed_outputs(self.operator):
            return None
        if self.exact_scales:
            return self._exact_parameters(variant, token, 0)
        results = self._results(reals)
        moved = [r for r, role in zip(results, self._roles(results), strict=True) if role == "data"]
        return tensors.fit(token, reals + moved, 1.1, variant.symmetric(token))

    @staticmethod
    def _exact_parameters(variant, token, position):
        first, last = tensors.limits(token)
        count = last - first + 1
        centred = tensors.bits(token) > 8 and not variant.int16_offset
        zero_point = 0 if centred else first + count * (7 - position) // 16
        return 16 * 2**position / count, zero_point

    def _data(self, variant, token, real, position, shared):
        if tensors.is_quantized(token) and (shared or self.exact_scales):
            parameters = shared or self._exact_parameters(variant, token, position)
            return feedable(tensors.quantized(token, real, *parameters))
        return variant.activation(token, real, 1.05 + 0.3 * position)

    def _operands(self, variant, data):
        data, operands, position = iter(data), [], 0
        for spec in self.inputs:
            if isinstance(spec, Data):
                operands.append(next(data))
            elif isinstance(spec, Index):
                operands.append(variant.index(position, spec.values))
                position += 1
            else:
                operands.append(tensors.plain(spec.token, spec.values, constant=spec.constant))
        return operands

    def _outputs(self, variant, results, shared):
        token = variant.output
        fixed = table.fixed_outputs(self.operator).get(token)
        if fixed and variant.data == ("qi8",) and token == "qi16":
            shared = 2**-16, -(2**15)
        elif fixed and not variant.rescaled:
            shared = fixed
        position = sum(isinstance(spec, Index) for spec in self.inputs)
        outputs = []
        for result, role in zip(results, self._roles(results), strict=True):
            if role == "index":
                output = tensors.plain(variant.index_token(position, self.index_output), result)
                position += 1
            elif role == "other":
                output = tensors.plain("bool" if result.dtype == bool else "ui8", result)
            elif shared:
                output = tensors.quantized(token, result, *shared)
            else:
                output = tensors.activation(token, result, 1.8, variant.symmetric(token))
            outputs.append(output)
        return outputs

    @staticmethod
    def _expected(output, result):
        """Whole numbers wrap around in a plain integer, and are true or false in a bool."""
        discrete = output.scale is None and output.storage[0] in "iub" and output.token != "bf16"
        return output.real if discrete and np.all(result == np.round(result * 1.0)) else result
