"""Converting elements between types: one rounding, to nearest even, and no silent overflow."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from tflite_types.dtypes.table import TensorType, row
from tflite_types.dtypes.values import Values
from tflite_types.format.table import Array


def cast(elements: Array, type_: TensorType) -> Array:
    """Convert to a type of 8 bits or more. Ask `misfit` first: this does not check ranges."""
    entry = row(type_)
    if type_ == TensorType.FLOAT16 and elements.dtype == np.float32 and elements.size > _FEW:
        return _to_half(elements)
    with np.errstate(over="ignore", invalid="ignore"):
        if elements.dtype == np.float64 and entry.kind == "float" and entry.dtype.isbuiltin != 1:
            elements = _round_to_odd(elements)
        return elements.astype(entry.dtype, copy=False)


def lazy_cast(values: Values, type_: TensorType) -> Values:
    return values.map(_caster(type_))


@cache
def _caster(type_: TensorType) -> Callable[[Array], Array]:
    return partial(cast, type_=type_)


_FEW = 1024
"""Up to this many elements, the overhead of several array operations outweighs their speed."""


def _to_half(elements: Array) -> Array:
    """float32 to float16 in vector instructions, which NumPy's own cast does not use.

    Adding 2**13 times a number's power of two makes the processor round it to 11 bits, which land
    at the bottom of the sum. The addend's own low bits carry the float16 exponent there too.
    """
    magnitudes = np.abs(elements)
    beyond = None if magnitudes.max() < 65520 else ~(magnitudes < 65520)
    # float16's subnormals are spaced as its smallest normal numbers are, at 2**-14.
    addend = np.maximum(magnitudes, np.float32(2.0**-14)).view(np.uint32)
    addend >>= 23
    addend *= (1 << 23) + (1 << 10)
    addend += (13 << 23) - (113 << 10)
    with np.errstate(over="ignore", invalid="ignore"):
        magnitudes += addend.view(np.float32)
        signs = np.right_shift(elements.view(np.uint32), 16, out=addend)
        signs &= 0x8000
        signs |= magnitudes.view(np.uint32)
        half: Array = signs.astype(np.uint16).view(np.float16)
        if beyond is not None:
            half[beyond] = elements[beyond]
    return half


def _round_to_odd(elements: Array) -> Array:
    """To float32, keeping inexactness in the last bit: ml_dtypes would otherwise round twice."""
    narrow = elements.astype(np.float32)
    bits = narrow.view(np.uint32)
    inexact = (narrow != elements) & ~np.isnan(elements)
    bits -= np.abs(narrow) > np.abs(elements)
    bits |= inexact
    return narrow


_SAFE_FLOAT = 448
"""Every float type holds this, so smaller magnitudes need no trial."""


def misfit(extremes: tuple[float, float], type_: TensorType) -> float | None:
    """The one of some values' `extremes` that the type cannot hold, if there is one."""
    entry = row(type_)
    low, high = extremes
    if entry.is_integer:
        return next((v for v in (low, high) if not entry.limits[0] <= v <= entry.limits[1]), None)
    value = low if -low > high else high
    if abs(value) > _SAFE_FLOAT and not np.isfinite(cast(np.array([float(value)]), type_)[0]):
        return value
    return None


_FEW_HALF_STEPS = 2.0**-18
"""Below this, float16's subnormal numbers hold no more than int8 would."""


def vanishing(extremes: tuple[float, float]) -> float | None:
    """The largest magnitude, if it is not zero and yet so small that float16 loses them all."""
    largest = max(map(abs, extremes))
    return largest if 0 < largest < _FEW_HALF_STEPS else None
