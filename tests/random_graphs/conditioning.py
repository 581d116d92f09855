"""Whether rounding could change what a graph computes by much."""

import numpy as np

# The noise added to each real tensor to see how errors grow, relative to its root mean square.
NOISE = 1e-7
# How close to a discontinuity a value may lie, relative to the largest of its tensor.
MARGIN = 5e-5
# Their squares fit in float32.
EXTREME_PEAKS = (1e-18, 1e18)
# Their products fit in int32.
_LARGEST_INTEGER = 40_000


def peak(values):
    return float(np.abs(values).max())


def root_mean_square(values):
    return float(np.sqrt(np.vdot(values, values) / values.size))


def _near(distances, *operands):
    return np.abs(distances).min(initial=np.inf) <= MARGIN * max(map(peak, operands))


def _near_whole(x):
    return _near(x - np.rint(x), x)


def _near_rival(x, axis, places):
    """Whether the order of the largest few along an axis is in doubt."""
    leaders = np.sort(np.moveaxis(x, axis, -1))[..., -places - 1 :]
    return _near(np.diff(leaders), x)


def _near_cast_step(node, x):
    return _near(x, x) if node.outputs[0].dtype == "bool" else _near_whole(x)


_COMPARISONS = ("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL")
_NEAR_JUMP = {
    **dict.fromkeys(_COMPARISONS, lambda _, x, y: _near(x - y, x, y)),
    **dict.fromkeys(("FLOOR", "CEIL"), lambda _, x: _near_whole(x)),
    **dict.fromkeys(("FLOOR_DIV", "FLOOR_MOD"), lambda _, x, y: _near_whole(x / y)),
    "ROUND": lambda _, x: _near_whole(x + 0.5),
    "SIGN": lambda _, x: _near(x, x),
    "ATAN2": lambda _, y, x: _near(y, y),
    "CAST": _near_cast_step,
    "QUANTIZE": lambda node, x: _near_whole(x / node.outputs[0].quantization[0] + 0.5),
    "ARG_MAX": lambda _, x, axis: _near_rival(x, axis.item(), 1),
    "ARG_MIN": lambda _, x, axis: _near_rival(-x, axis.item(), 1),
    "TOPK_V2": lambda _, x, count: _near_rival(x, -1, count.item()),
}
# These round even when their operands are exact.
_DIVIDING = ("FLOOR_DIV", "FLOOR_MOD", "QUANTIZE")


def is_discontinuous(node):
    if node.kind == "CAST" and node.outputs[0].real:
        return False
    return node.kind in _NEAR_JUMP and node.inputs[0].real


def has_near_tie(node, operands):
    if not is_discontinuous(node):
        return False
    if node.kind not in _DIVIDING and all(tensor.exact for tensor in node.inputs):
        return False
    return _NEAR_JUMP[node.kind](node, *operands)


def is_in_range(tensor, values, peaks=EXTREME_PEAKS):
    largest = peak(values)
    if tensor.real:
        return largest == 0 or peaks[0] <= largest <= peaks[1]
    return largest <= _LARGEST_INTEGER


def disturbed(rng, tensor, values):
    if tensor.exact:
        return values
    noise = rng.standard_normal(values.shape) * NOISE * root_mean_square(values)
    return np.asarray(values + noise)


def is_stable(tensor, clean, noisy, gain):
    """Whether the noise has grown by no more than `gain` on its way to a tensor."""
    if not tensor.real:
        return np.array_equal(clean, noisy)
    return root_mean_square(noisy - clean) <= gain * NOISE * root_mean_square(clean)


def suits(program, inputs, rng):
    """Whether these inputs keep clear of ties, overflow and cancellation."""
    clean = program.evaluate(inputs)
    results = [tensor for node in program.nodes for tensor in node.outputs]
    if not all(is_in_range(tensor, clean[tensor.name]) for tensor in results):
        return False
    if any(has_near_tie(node, node.operands(clean)) for node in program.nodes):
        return False
    noisy = program.evaluate(inputs, lambda tensor, values: disturbed(rng, tensor, values))
    return all(is_stable(t, clean[t.name], noisy[t.name], gain=40) for t in results)
