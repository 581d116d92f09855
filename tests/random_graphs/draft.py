"""A graph under construction.

Each operator is evaluated as it is added, in several trials. That gives its shapes, shows which
dimensions are dynamic, and rejects it if it is invalid or ill conditioned in any trial.
"""

from dataclasses import dataclass

import numpy as np

from tests.random_graphs import conditioning
from tests.random_graphs.program import BOOL, INTEGER, REAL, Node, Program, Tensor, is_dynamic

# The trials: a sample, the same with noise, a second sample, and in a dynamic graph one sample for
# each other size choice.
FIRST, NOISY, SECOND = range(3)
_SIZE_CHOICE_OF_TRIAL = (0, 0, 0, 1, 2)
TRIAL_OF_SIZE_CHOICE = (FIRST, 3, 4)

LITERT_ONLY = {
    *("GELU", "POW", "TILE", "SELECT", "SIGN", "RELU_N1_TO_1", "RELU_0_TO_1", "REDUCE_ANY"),
    *("REDUCE_PROD", "TOPK_V2", "ONE_HOT", "RANGE", "RANK", "SCATTER_ND", "REVERSE_SEQUENCE"),
    *("CONV_3D", "LOCAL_RESPONSE_NORMALIZATION", "ATAN2"),
}
_ALWAYS_POSITIVE = {"EXP", "LOGISTIC"}
_KEEP_POSITIVE = {
    *("ADD", "MUL", "DIV", "SQRT", "RSQRT", "SQUARE", "POW", "MINIMUM", "MAXIMUM", "MEAN", "SUM"),
    *("RESHAPE", "TRANSPOSE", "CONCATENATION", "SLICE", "STRIDED_SLICE", "DEQUANTIZE"),
}
_WHOLE_RESULTS = {"FLOOR", "CEIL", "ROUND", "SIGN", "FLOOR_DIV"}
_MAX_RANK = 6
_MAX_NOISE_GAIN = 15


class Unfit(Exception):
    """What a recipe tried does not suit this graph."""


def require(condition):
    if not condition:
        raise Unfit


@dataclass(frozen=True)
class Settings:
    max_operators: int
    max_elements: int
    micro: bool
    # By axis, the dimension that new inputs have there.
    dynamic_dims: dict
    magnitude: float
    # Whether inputs may each have a magnitude of their own.
    mixed_magnitudes: bool
    # Between which the largest value of each real tensor lies.
    peaks: tuple


class Draft:
    def __init__(self, rng, settings, prefix=""):
        self.rng, self.settings, self.prefix = rng, settings, prefix
        self.tensors, self.nodes, self.inputs = [], [], []
        self._trials = range(len(_SIZE_CHOICE_OF_TRIAL) if settings.dynamic_dims else SECOND + 1)

    def chance(self, probability):
        return bool(self.rng.random() < probability)

    def between(self, first, last):
        require(first <= last)
        return int(self.rng.integers(first, last + 1))

    def one_of(self, *items):
        return items[self.between(0, len(items) - 1)]

    def shuffled(self, items):
        return [items[i] for i in self.rng.permutation(len(items))]

    def beyond_micro(self):
        """Whether to allow a form that Micro's kernel may lack: seldom in a graph meant for it."""
        return not self.settings.micro or self.chance(0.1)

    def attempt(self, recipe):
        """Applies a recipe, or leaves no trace of it."""
        counts = [(items, len(items)) for items in (self.tensors, self.nodes, self.inputs)]
        try:
            recipe(self)
        except Unfit:
            for items, count in counts:
                del items[count:]
            return False
        return True

    def finish(self, outputs):
        return Program(self.tensors, self.nodes, self.inputs, outputs)

    def input(self, dims, dtype, bounds):
        tensor = self._tensor("input", dtype, list(dims), bounds=bounds, positive=bounds[0] > 0)
        require(all(dim[0] == 1 for dim in dims if is_dynamic(dim)))
        tensor.exact = not tensor.real
        for trial in self._trials:
            shape = tensor.shape(_SIZE_CHOICE_OF_TRIAL[trial])
            require(np.prod(shape) <= self.settings.max_elements)
            tensor.trials.append(tensor.hold(tensor.draw(self.rng, shape)))
        tensor.trials[NOISY] = conditioning.disturbed(self.rng, tensor, tensor.trials[FIRST])
        self.inputs.append(tensor)
        return tensor

    def parameter(self, argument):
        """An input of a called subgraph."""
        self.inputs.append(self._tensor("input", argument.dtype, argument.dims))
        self.inputs[-1].trials, self.inputs[-1].exact = argument.trials, argument.exact
        return self.inputs[-1]

    def constant(self, values, dtype=None):
        """Often an earlier constant, if an equal one exists."""
        data = np.asarray(values)
        data = data.astype(dtype or (_natural_type(data) if data.size else INTEGER))
        for known in self.tensors:
            if known.data is not None and known.dims == list(data.shape):
                if known.dtype == data.dtype and (known.data == data).all() and self.chance(0.6):
                    return known
        tensor = self._tensor("constant", data.dtype.name, list(data.shape), data=data, exact=True)
        tensor.positive = bool((data > 0).all())
        tensor.trials = [tensor.hold(data)] * len(self._trials)
        require(not tensor.real or conditioning.is_in_range(tensor, data))
        return tensor

    def op(self, kind, *inputs, **options):
        """Adds an operator and returns its first output."""
        return self.op_outputs(kind, *inputs, **options)[0]

    def op_outputs(self, kind, *inputs, dtype=None, quantization=None, callees=(), **options):
        """Adds an operator. Inputs that are numbers, lists or arrays become constants."""
        require(len(self.nodes) < self.settings.max_operators)
        require(not (self.settings.micro and kind in LITERT_ONLY))
        inputs = [x if x is None or isinstance(x, Tensor) else self.constant(x) for x in inputs]
        node = Node(kind, inputs, options, callees)
        operands = [[x and x.trials[trial] for x in inputs] for trial in self._trials]
        try:
            results = [node.compute(arrays) for arrays in operands]
        except (ValueError, IndexError) as error:
            raise Unfit from error
        for trials in zip(*results, strict=True):
            node.outputs.append(self._result(node, trials, dtype, quantization))
        require(not any(conditioning.has_near_tie(node, arrays) for arrays in operands))
        _pass_on_properties(node)
        for output in node.outputs:
            self._disturb(output)
        self.nodes.append(node)
        return node.outputs

    def _tensor(self, role, dtype, dims, **fields):
        self.tensors.append(
            Tensor(f"{self.prefix}{role}_{len(self.tensors)}", dtype, dims, **fields)
        )
        return self.tensors[-1]

    def _result(self, node, trials, dtype, quantization):
        trials = [np.asarray(values) for values in trials]
        require(all(0 < values.size <= self.settings.max_elements for values in trials))
        require(all(values.ndim == trials[FIRST].ndim <= _MAX_RANK for values in trials))
        dtype = dtype or _natural_type(trials[FIRST])
        tensor = self._tensor(node.kind.lower(), dtype, _dims(trials), quantization=quantization)
        if not quantization:
            require(all(conditioning.is_in_range(tensor, x, self.settings.peaks) for x in trials))
        tensor.trials = [tensor.hold(values) for values in trials]
        return tensor

    def _disturb(self, tensor):
        clean, noisy = tensor.trials[FIRST], tensor.trials[NOISY]
        require(conditioning.is_stable(tensor, clean, noisy, _MAX_NOISE_GAIN))
        tensor.trials[NOISY] = conditioning.disturbed(self.rng, tensor, noisy)


def varies(tensor):
    """Whether a tensor depends noticeably on the inputs' values."""
    first, second = tensor.trials[FIRST], tensor.trials[SECOND]
    if not tensor.real:
        return not np.array_equal(first, second)
    return conditioning.peak(first - second) > 0.03 * conditioning.peak(first)


def _natural_type(array):
    return {"f": REAL, "i": INTEGER, "b": BOOL}[array.dtype.kind]


def _dims(trials):
    shapes = [trials[trial].shape for trial in TRIAL_OF_SIZE_CHOICE if trial < len(trials)]
    return [sizes if len(set(sizes)) > 1 else sizes[0] for sizes in zip(*shapes, strict=True)]


def _pass_on_properties(node):
    inputs = [tensor for tensor in node.inputs if tensor]
    data = [tensor for tensor in inputs if tensor.dtype == inputs[0].dtype]
    keeps_positive = node.kind in _KEEP_POSITIVE and all(tensor.positive for tensor in data)
    whole = node.kind in _WHOLE_RESULTS or (node.kind == "CAST" and not inputs[0].real)
    for output in node.outputs:
        output.positive = output.real and (keeps_positive or node.kind in _ALWAYS_POSITIVE)
        output.smooth = all(x.smooth for x in inputs) and not conditioning.is_discontinuous(node)
        output.exact = whole or not output.real
