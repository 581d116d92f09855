"""Element-wise operators, normalizations, reductions and matrix products."""

import math

import numpy as np

_erf = np.vectorize(math.erf, otypes=[float])


def _gelu(x, approximate):
    if approximate:
        return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2
    return x * (1 + _erf(x / math.sqrt(2))) / 2


def _log_softmax(x):
    shifted = x - x.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def _response_normalization(x, radius, bias, alpha, beta):
    channels = np.arange(x.shape[-1])
    near = np.abs(channels[:, None] - channels) <= radius
    return x / (bias + alpha * (x * x) @ near) ** beta


def _reducer(function):
    def reduce(x, axes, keepDims):
        distinct = {axis % x.ndim for axis in axes.ravel().tolist()}
        return function(x, tuple(distinct), keepdims=keepDims)

    return reduce


def _cumsum(x, axis, exclusive, reverse):
    ordered = np.flip(x, int(axis)) if reverse else x
    sums = np.cumsum(ordered, int(axis))
    if exclusive:
        sums = np.delete(np.insert(sums, 0, 0, int(axis)), -1, int(axis))
    return np.flip(sums, int(axis)) if reverse else sums


def _top(x, count):
    order = np.argsort(-x, kind="stable")[..., : int(count)]
    return [np.take_along_axis(x, order, -1), order]


def _fully_connected(x, weights, bias=None, *, keepNumDims):
    rows = x if keepNumDims else x.reshape(-1, weights.shape[1])
    return rows @ weights.T + (0 if bias is None else bias)


def _batch_matmul(x, y, adjX, adjY):
    return (x.mT if adjX else x) @ (y.mT if adjY else y)


REFERENCES = {
    "ABS": np.abs,
    "CEIL": np.ceil,
    "COS": np.cos,
    "ELU": lambda x: np.where(x > 0, x, np.expm1(x)),
    "EXP": np.exp,
    "FLOOR": np.floor,
    "GELU": _gelu,
    "HARD_SWISH": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "LEAKY_RELU": lambda x, alpha: np.where(x > 0, x, x * alpha),
    "LOG": np.log,
    "LOGICAL_NOT": np.logical_not,
    "LOGISTIC": lambda x: 1 / (1 + np.exp(-x)),
    "NEG": np.negative,
    "RELU": lambda x: np.maximum(x, 0),
    "RELU6": lambda x: np.clip(x, 0, 6),
    "RELU_0_TO_1": lambda x: np.clip(x, 0, 1),
    "RELU_N1_TO_1": lambda x: np.clip(x, -1, 1),
    "ROUND": np.rint,
    "RSQRT": lambda x: 1 / np.sqrt(x),
    "SIGN": np.sign,
    "SIN": np.sin,
    "SQRT": np.sqrt,
    "SQUARE": np.square,
    "TANH": np.tanh,
    "ZEROS_LIKE": np.zeros_like,
    # The output's type does the work of these four, and truncates an integer quotient.
    "CAST": lambda x, **_: x,
    "QUANTIZE": lambda x: x,
    "DEQUANTIZE": lambda x: x,
    "DIV": np.divide,
    "ADD": np.add,
    "ADD_N": lambda *terms: sum(terms),
    "ATAN2": np.arctan2,
    "FLOOR_DIV": np.floor_divide,
    "FLOOR_MOD": np.mod,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "MUL": np.multiply,
    "POW": np.power,
    "PRELU": lambda x, alpha: np.where(x > 0, x, x * alpha),
    "SQUARED_DIFFERENCE": lambda x, y: (x - y) ** 2,
    "SUB": np.subtract,
    "EQUAL": np.equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
    "NOT_EQUAL": np.not_equal,
    "LOGICAL_AND": np.logical_and,
    "LOGICAL_OR": np.logical_or,
    "L2_NORMALIZATION": lambda x: x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), 1e-6),
    "LOCAL_RESPONSE_NORMALIZATION": _response_normalization,
    "LOG_SOFTMAX": _log_softmax,
    "SOFTMAX": lambda x, beta: np.exp(_log_softmax(x * beta)),
    "MEAN": _reducer(np.mean),
    "REDUCE_ALL": _reducer(np.all),
    "REDUCE_ANY": _reducer(np.any),
    "REDUCE_MAX": _reducer(np.max),
    "REDUCE_MIN": _reducer(np.min),
    "REDUCE_PROD": _reducer(np.prod),
    "SUM": _reducer(np.sum),
    "ARG_MAX": lambda x, axis, outputType: np.argmax(x, axis.item()),
    "ARG_MIN": lambda x, axis, outputType: np.argmin(x, axis.item()),
    "CUMSUM": _cumsum,
    "TOPK_V2": _top,
    "BATCH_MATMUL": _batch_matmul,
    "FULLY_CONNECTED": _fully_connected,
}
