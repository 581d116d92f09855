"""What each emulated board makes of a model, beside Micro's reference kernels on this machine."""

import numpy as np

from probes import boards
from probes.allocations import allocations
from tests import judges

DEVICES = tuple(boards.BOARDS)
REFERENCE = "tflm-reference"
BUILDS = (REFERENCE, *DEVICES)

_FLOAT_DB, _INTEGER_DB = 80, 30
_STEPS = {1: 3, 2: 64}
"""By the bytes of an integer, how many steps apart two kernels may round it."""


def _agree(expected, actual, quantized):
    """In a quantized model, later layers can amplify a difference in rounding."""
    for wanted, got in zip(expected, actual, strict=True):
        steps = _STEPS.get(wanted.itemsize, 0) if quantized and wanted.dtype.kind in "iu" else 0
        near = wanted.size == got.size and np.allclose(wanted.ravel(), got.ravel(), 0, steps)
        if not near and judges.sqnr([wanted], [got]) < (_INTEGER_DB if quantized else _FLOAT_DB):
            return False
    return True


def outcomes(model, samples, invocations=1):
    """By device "runs", "wrong" or "fails". None if the reference kernels do not run it either."""
    quantized = any(map(judges.parameters, judges.read(model).subgraphs[0].tensors))
    stored = [judges.stored_inputs(model, inputs) for inputs in samples]
    try:
        expected = [judges.run_stored(model, x, "micro", invocations=invocations) for x in stored]
    except judges.RuntimeFailure:
        return None
    found = {}
    for device in DEVICES:
        try:
            results = [judges.run_stored(model, x, device, invocations=invocations) for x in stored]
        except judges.RuntimeFailure:
            found[device] = "fails"
            continue
        right = all(_agree(*pair, quantized) for pair in zip(expected, results, strict=True))
        found[device] = "runs" if right else "wrong"
    return found


def allocator(build):
    return allocations if build == REFERENCE else boards.board(build).allocations


def least_arena(model, build):
    """The least multiple of 16 with which the model allocates. None if it never does."""
    allocating = allocator(build)
    if not (used := allocating(model)):
        return None
    low, step = (used.head + used.tail - 1) // 16 * 16, 16
    while not allocating(model, low + step):
        low, step = low + step, 2 * step
    while (step := step // 2) >= 16:
        low += 0 if allocating(model, low + step) else step
    return low + 16


def is_fair(needed, least):
    """Whether an arena is enough, and not wasteful."""
    return least <= needed <= 1.1 * least + 256
