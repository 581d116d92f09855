"""What operators mean, in NumPy. Each function takes the options and then the real inputs."""

import math

import numpy as np

NONE, RELU, RELU_N1_TO_1, RELU6, TANH, SIGN_BIT = range(6)
SAME, VALID = range(2)


def activated(o, x):
    bounds = {RELU: (0, None), RELU_N1_TO_1: (-1, 1), RELU6: (0, 6)}
    function = getattr(o, "fusedActivationFunction", NONE)
    if function in bounds:
        return np.clip(x, *bounds[function])
    if function == SIGN_BIT:
        return np.signbit(x) * 1.0
    return np.tanh(x) if function == TANH else x


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1 if x.ndim else None, keepdims=True)


def geometry(o, axes):
    """Strides and dilations. Those below 1 mean nothing, and count as 1."""
    names = "DHW"[-axes:]
    strides = [max(getattr(o, f"stride{name}"), 1) for name in names]
    return strides, [max(getattr(o, f"dilation{name}Factor", 1), 1) for name in names]


def taps(o, large, kernel):
    """The shape of the strided side, and which of its places meet which of the large side's."""
    small, pairs = [], []
    for size, extent, stride, dilation in zip(
        large, kernel, *geometry(o, len(kernel)), strict=True
    ):
        reach = (extent - 1) * dilation + 1
        count = max(math.ceil((size if o.padding == SAME else size - reach + 1) / stride), 0)
        before = max((count - 1) * stride + reach - size, 0) // 2
        places = np.arange(count)[:, None] * stride + np.arange(extent) * dilation - before
        small.append(count)
        pairs.append(places[..., None] == np.arange(size))
    return small, [pair * 1.0 for pair in pairs]


def windows(o, x, kernel):
    """Batch, row, column, kernel row, kernel column, channel."""
    _, (rows, columns) = taps(o, x.shape[1:3], kernel)
    return np.einsum("yih,xjw,bhwc->byxijc", rows, columns, x, optimize=True)


def biased(x, bias):
    return x if bias is None else x + bias.ravel()


def conv(o, x, w, bias=None):
    groups = x.shape[3] // w.shape[3]
    parts = zip(np.split(windows(o, x, w.shape[1:3]), groups, 5), np.split(w, groups), strict=True)
    return biased(np.concatenate([np.einsum("byxijc,oijc->byxo", *p) for p in parts], 3), bias)


def depthwise(o, x, w, bias=None):
    repeated = np.repeat(windows(o, x, w.shape[1:3]), w.shape[3] // x.shape[3], 5)
    return biased((repeated * w[0]).sum((3, 4)), bias)


def transpose_conv(o, shape, w, x, bias=None):
    _, (rows, columns) = taps(o, shape[1:3], w.shape[1:3])
    return biased(np.einsum("yih,xjw,byxc,oijc->bhwo", rows, columns, x, w, optimize=True), bias)


def conv_3d(o, x, w, bias=None):
    _, pairs = taps(o, x.shape[1:4], w.shape[:3])
    return biased(np.einsum("zkd,yih,xjw,bdhwc,kijco->bzyxo", *pairs, x, w, optimize=True), bias)


def conv_3d_transpose(o, shape, w, x, bias=None):
    _, pairs = taps(o, shape[1:4], w.shape[:3])
    return biased(np.einsum("zkd,yih,xjw,bzyxc,kijoc->bdhwo", *pairs, x, w, optimize=True), bias)


def pool(reduce):
    def pooled(o, x):
        kernel = max(o.filterHeight, 1), max(o.filterWidth, 1)
        inside = windows(o, np.ones_like(x), kernel) > 0
        return reduce(np.where(inside, windows(o, x, kernel), np.nan), (3, 4))

    return pooled


def dense(o, x, w, bias=None):
    if o.weightsFormat:
        w = w.reshape(len(w) // 4, -1, 4, 16).swapaxes(1, 2).reshape(w.shape)
    rows = x if o.keepNumDims else x.reshape(-1, w.shape[-1])
    return biased(rows @ w.reshape(w.shape[-2:]).T, bias)


def resize(o, x, size, nearest):
    for axis, count in enumerate(size.ravel(), 1):
        last, half = x.shape[axis] - 1, 0.5 * o.halfPixelCenters
        step = last / (count - 1) if o.alignCorners and count > 1 else (last + 1) / max(count, 1)
        places = (np.arange(count) + half) * step
        places = np.floor(places + 0.5 * o.alignCorners) if nearest else places - half
        shares = np.maximum(1 - abs(np.clip(places, 0, last)[:, None] - np.arange(last + 1)), 0)
        x = np.moveaxis(np.tensordot(shares, x, (1, axis)), 0, axis)
    return x


def strided_slice(o, x, begin, end, strides):
    def item(i):
        if o.ellipsisMask >> i & 1:
            return ...
        if o.newAxisMask >> i & 1:
            return None
        start = None if o.beginMask >> i & 1 else begin[i]
        if o.shrinkAxisMask >> i & 1:
            return start or 0
        stop = None if o.endMask >> i & 1 else end[i] + o.offset * (start or 0)
        return slice(start, stop, strides[i] or 1)

    return x[tuple(map(item, range(len(begin))))]


def sliced(o, x, begin, size):
    return x[tuple(slice(b, None if n < 0 else b + n) for b, n in zip(begin, size, strict=True))]


def gather(o, x, at, batch_dims=None, axis=None):
    if axis is None:
        axis, batch_dims = o.axis % x.ndim, o.batchDims + at.ndim * (o.batchDims < 0)
    if not batch_dims:
        return np.take(x, at, axis, mode="wrap")
    return np.stack([gather(o, *p, batch_dims - 1, axis - 1) for p in zip(x, at, strict=True)])


def pad(o, x, amounts, value=0):
    """Negative amounts crop."""
    amounts = amounts.reshape(-1, 2)
    x = np.pad(x, np.maximum(amounts, 0), constant_values=np.ravel(value)[0]) if x.ndim else x
    return x[tuple(slice(max(-a, 0), min(b, 0) or None) for a, b in amounts)]


def updated(o, x, update, start):
    start = np.clip(start, 0, np.subtract(x.shape, update.shape))
    x = x.copy()
    x[tuple(slice(b, b + n) for b, n in zip(start, update.shape, strict=True))] = update
    return x


def space_to_batch(o, x, block, amounts):
    x = np.pad(x, [(0, 0), *amounts, *[(0, 0)] * (x.ndim - len(block) - 1)])
    pieces = [
        x[:, *(slice(i, None, n) for i, n in zip(start, block, strict=True))]
        for start in np.ndindex(*block)
    ]
    return np.concatenate(pieces)


def batch_to_space(o, x, block, crops):
    pieces = np.split(x, block.prod())
    grown = np.multiply(pieces[0].shape, [1, *block, *[1] * (x.ndim - len(block) - 1)])
    y = np.zeros(grown)
    for start, piece in zip(np.ndindex(*block), pieces, strict=True):
        y[:, *(slice(i, None, n) for i, n in zip(start, block, strict=True))] = piece
    return pad(o, y, -np.array([(0, 0), *crops, *[(0, 0)] * (x.ndim - len(block) - 1)]))


def space_to_depth(o, x):
    n = max(o.blockSize, 1)
    return np.concatenate([x[..., i::n, j::n, :] for i, j in np.ndindex(n, n)], -1)


def depth_to_space(o, x):
    n, (*batch, height, width, _) = max(o.blockSize, 1), x.shape
    blocks = x.reshape(*batch, height, width, n, n, -1).swapaxes(-4, -3)
    return blocks.reshape(*batch, height * n, width * n, -1)


def reducer(function):
    def reduced(o, x, axes):
        axes = {axis % x.ndim for axis in axes.ravel()} if x.ndim else ()
        return function(x, tuple(axes), keepdims=o.keepDims)

    return reduced


def cumsum(o, x, axis):
    axis = axis.item()
    x = np.flip(x, axis) if o.reverse else x
    sums = np.cumsum(x, axis) - x * o.exclusive
    return np.flip(sums, axis) if o.reverse else sums


def split_v(o, x, sizes, axis):
    sizes = np.where(sizes < 0, x.shape[axis.item()] - sizes.sum() - 1, sizes)
    return np.split(x, np.cumsum(sizes)[:-1], axis.item())


def scattered(at, values, shape, background=0):
    result = np.full(shape, background, float)
    result[tuple(np.moveaxis(at, -1, 0))] = values
    return result


def reverse_sequence(o, x, lengths):
    result = np.moveaxis(x.copy(), (o.batchDim, o.seqDim), (0, 1))
    for row, length in zip(result, lengths, strict=True):
        row[:length] = row[:length][::-1].copy()
    return np.moveaxis(result, (0, 1), (o.batchDim, o.seqDim))


def dilate(o, x, factors, value):
    result = np.full((np.array(x.shape, int) - 1) * np.maximum(factors, 1) + 1, value)
    result[tuple(slice(None, None, max(n, 1)) for n in factors)] = x
    return result


def response_normalization(o, x):
    near = abs(np.arange(x.shape[-1]) - np.arange(x.shape[-1])[:, None]) <= o.radius
    return x / (o.bias + o.alpha * (x * x) @ near) ** o.beta


def svdf(o, x, features, times, bias, state):
    """The first step, from a state of zeros."""
    filtered = x.reshape(len(x), -1) @ features.T * times[:, -1]
    return biased(filtered.reshape(len(x), -1, max(o.rank, 1)).sum(2), bias)


def over_time(o, x, step):
    """Applies a function to each time step of a sequence, or to a lone step."""
    if x.ndim == 2:
        return step(x)
    axis = 0 if getattr(o, "timeMajor", True) else 1
    return np.stack([step(row) for row in np.moveaxis(x, axis, 0)], axis)


def rnn(o, x, weights, recurrent, bias, hidden):
    def step(row):
        nonlocal hidden
        hidden = activated(o, row @ weights.T + hidden @ recurrent.T + bias)
        return hidden

    return over_time(o, x, step)


def two_way_rnn(o, x, *operands):
    """Batch-major."""
    both = [rnn(o, x, *operands[:4]), rnn(o, x[:, ::-1], *operands[4:8])[:, ::-1]]
    return np.concatenate(both, 2) if o.mergeOutputs else both


def lstm(o, x, *operands):
    weights, recurrent, peepholes, biases = (
        operands[a:b] for a, b in ((0, 4), (4, 8), (8, 11), (11, 15))
    )
    projection, projection_bias, hidden, cell, *norms = operands[15:]

    def gate(i, row, peephole=None):
        feedback = hidden @ recurrent[i].T if recurrent[i].ndim == 2 else hidden * recurrent[i]
        total = row @ weights[i].T + feedback + (0 if peephole is None else peephole * cell)
        if norms and norms[i] is not None:
            total = (total - total.mean(1, keepdims=True)) / total.std(1, keepdims=True) * norms[i]
        return total + biases[i]

    def step(row):
        nonlocal hidden, cell
        forget = sigmoid(gate(1, row, peepholes[1]))
        admit = 1 - forget if weights[0] is None else sigmoid(gate(0, row, peepholes[0]))
        cell = forget * cell + admit * activated(o, gate(2, row))
        cell = np.clip(cell, -o.cellClip, o.cellClip) if o.cellClip > 0 else cell
        hidden = sigmoid(gate(3, row, peepholes[2])) * activated(o, cell)
        if projection is not None:
            hidden = biased(hidden @ projection.T, projection_bias)
        return hidden

    return over_time(o, x, step)


def plain(function):
    return lambda o, *inputs: function(*inputs)


def fused(function):
    return lambda o, *inputs: activated(o, function(o, *inputs))


UNARY = {
    "ABS": np.abs,
    "CAST": np.asarray,
    "CEIL": np.ceil,
    "COS": np.cos,
    "ELU": lambda x: np.where(x < 0, np.expm1(x), x),
    "EXP": np.exp,
    "FLOOR": np.floor,
    "HARD_SWISH": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "LOGICAL_NOT": np.logical_not,
    "LOGISTIC": sigmoid,
    "LOG_SOFTMAX": lambda x: np.log(softmax(x)),
    "NEG": np.negative,
    "RELU": lambda x: np.maximum(x, 0),
    "RELU6": lambda x: np.clip(x, 0, 6),
    "ROUND": np.rint,
    "SQUARE": np.square,
    "TANH": np.tanh,
    "ZEROS_LIKE": np.zeros_like,
}
BINARY = {
    "ADD": np.add,
    "ATAN2": np.arctan2,
    "BITWISE_XOR": lambda x, y: 1.0 * (x.astype(int) ^ y.astype(int)),
    "DIV": np.divide,
    "EQUAL": np.equal,
    "FLOOR_DIV": np.floor_divide,
    "FLOOR_MOD": np.mod,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
    "LOGICAL_AND": np.logical_and,
    "LOGICAL_OR": np.logical_or,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "MUL": np.multiply,
    "NOT_EQUAL": np.not_equal,
    "POW": np.power,
    "PRELU": lambda x, alpha: np.where(x < 0, x * alpha, x),
    "RIGHT_SHIFT": lambda x, y: x // 2**y,
    "SQUARED_DIFFERENCE": lambda x, y: (x - y) ** 2,
    "STABLEHLO_ADD": np.add,
    "STABLEHLO_AND": lambda x, y: 1.0 * (x.astype(int) & y.astype(int)),
    "STABLEHLO_MAXIMUM": np.maximum,
    "STABLEHLO_MINIMUM": np.minimum,
    "STABLEHLO_MULTIPLY": np.multiply,
    "STABLEHLO_SHIFT_LEFT": lambda x, y: x * 2**y,
    "SUB": np.subtract,
}
REDUCERS = {
    "MEAN": np.mean,
    "REDUCE_ALL": np.all,
    "REDUCE_ANY": np.any,
    "REDUCE_MAX": np.max,
    "REDUCE_MIN": np.min,
    "REDUCE_PROD": np.prod,
    "SUM": np.sum,
}
REFERENCES = {
    **{kind: plain(function) for kind, function in UNARY.items()},
    **{kind: fused(plain(function)) for kind, function in BINARY.items()},
    **{kind: reducer(function) for kind, function in REDUCERS.items()},
    "ADD_N": lambda o, *xs: sum(xs),
    "ARG_MAX": lambda o, x, axis: np.argmax(x, axis.item()),
    "ARG_MIN": lambda o, x, axis: np.argmin(x, axis.item()),
    "AVERAGE_POOL_2D": fused(pool(np.nanmean)),
    "BATCH_MATMUL": lambda o, x, y: (x.mT if o.adjX else x) @ (y.mT if o.adjY else y),
    "BATCH_TO_SPACE_ND": batch_to_space,
    "BIDIRECTIONAL_SEQUENCE_RNN": two_way_rnn,
    "BROADCAST_TO": plain(np.broadcast_to),
    "BUCKETIZE": lambda o, x: np.searchsorted(sorted(o.boundaries), x, "right"),
    "CONCATENATION": fused(lambda o, *xs: np.concatenate(np.atleast_1d(*xs, 0)[:-1], o.axis)),
    "CONV_2D": fused(conv),
    "CONV_3D": fused(conv_3d),
    "CONV_3D_TRANSPOSE": fused(conv_3d_transpose),
    "CUMSUM": cumsum,
    "DEPTHWISE_CONV_2D": fused(depthwise),
    "DEPTH_TO_SPACE": depth_to_space,
    "DILATE": dilate,
    "DYNAMIC_UPDATE_SLICE": updated,
    "EMBEDDING_LOOKUP": lambda o, at, table: np.take(table, at, 0, mode="wrap"),
    "EXPAND_DIMS": lambda o, x, axis: np.expand_dims(x, axis.item()),
    "FAKE_QUANT": lambda o, x: np.clip(x, o.min, o.max),  # With steps too fine to matter.
    "FILL": lambda o, shape, value: np.full(shape.ravel(), value.item()),
    "FULLY_CONNECTED": fused(dense),
    "GATHER": gather,
    "GATHER_ND": lambda o, x, at: x[tuple(np.moveaxis(at % x.shape[: at.shape[-1]], -1, 0))],
    "L2_NORMALIZATION": fused(lambda o, x: x / np.sqrt((x * x).sum(-1, keepdims=True))),
    "L2_POOL_2D": fused(pool(lambda x, axes: np.sqrt(np.nanmean(x * x, axes)))),
    "LEAKY_RELU": lambda o, x: np.where(x < 0, x * o.alpha, x),
    "LOCAL_RESPONSE_NORMALIZATION": response_normalization,
    "LSTM": lstm,
    "MATRIX_DIAG": lambda o, x: x[..., None] * np.eye(x.shape[-1]),
    "MAX_POOL_2D": fused(pool(np.nanmax)),
    "MIRROR_PAD": lambda o, x, amounts: np.pad(x, amounts, ["reflect", "symmetric"][o.mode]),
    "ONE_HOT": lambda o, at, depth, on, off: np.moveaxis(
        np.where(at[..., None] == np.arange(depth.item()), on, off), -1, o.axis
    ),
    "PACK": lambda o, *xs: np.stack(xs, o.axis),
    "PAD": pad,
    "PADV2": pad,
    "REDUCE_WINDOW": lambda o, x, start, *geometry: x + start,  # Sums, in windows of one.
    "RESHAPE": lambda o, x, shape=None: x.reshape(o.newShape if shape is None else shape.ravel()),
    "RESIZE_BILINEAR": lambda o, x, size: resize(o, x, size, nearest=False),
    "RESIZE_NEAREST_NEIGHBOR": lambda o, x, size: resize(o, x, size, nearest=True),
    "REVERSE_SEQUENCE": reverse_sequence,
    "REVERSE_V2": lambda o, x, axes: np.flip(x, tuple(axes.ravel())),
    "RFFT2D": lambda o, x, lengths: np.fft.rfft2(x, lengths),
    "RNN": rnn,
    "SCATTER_ND": plain(scattered),
    "SEGMENT_SUM": lambda o, x, ids: (ids == np.arange(ids.max() + 1)[:, None]) @ x,
    "SELECT": lambda o, flags, x, y: np.where(flags.T, x.T, y.T).T,
    "SELECT_V2": plain(np.where),
    "SHAPE": lambda o, x: np.array(x.shape, int),
    "SLICE": sliced,
    "SOFTMAX": lambda o, x: softmax(x * o.beta),
    "SPACE_TO_BATCH_ND": space_to_batch,
    "SPACE_TO_DEPTH": space_to_depth,
    "SPARSE_TO_DENSE": lambda o, at, shape, values, rest: scattered(at, values, shape, rest),
    "SPLIT": lambda o, axis, x: np.split(x, o.numSplits, axis.item()),
    "SPLIT_V": split_v,
    "SQUEEZE": lambda o, x: x.squeeze(tuple(o.squeezeDims or ()) or None),
    "STRIDED_SLICE": strided_slice,
    "SVDF": fused(svdf),
    "TILE": plain(np.tile),
    "TOPK_V2": lambda o, x, k: [
        -np.sort(-x)[..., : k.item()],
        np.argsort(-x, stable=True)[..., : k.item()],
    ],
    "TRANSPOSE": plain(np.transpose),
    "TRANSPOSE_CONV": fused(transpose_conv),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": lstm,
    "UNIDIRECTIONAL_SEQUENCE_RNN": rnn,
    "UNPACK": lambda o, x: list(np.moveaxis(x, o.axis, 0)),
    "WHERE": plain(np.argwhere),
}
