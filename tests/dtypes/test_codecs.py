"""Packing, casts and quantization against their plain definitions."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tflite_types import ModelError, parallel
from tflite_types.dtypes import affine, casts, packing
from tflite_types.dtypes.quantization import for_range, real_range
from tflite_types.dtypes.table import TABLE
from tflite_types.dtypes.table import TensorType as T
from tflite_types.dtypes.values import Values
from tflite_types.graph.constant import Computed, InMemory

FIXED_WIDTH = [type_ for type_, row in TABLE.items() if row.bits and row.kind != "bool"]


@pytest.mark.parametrize("type_", FIXED_WIDTH)
def test_every_byte_pattern_survives(type_):
    data = np.arange(256, dtype=np.uint8)
    assert packing.pack(packing.unpack(data, type_), type_).tobytes() == data.tobytes()


@given(st.sampled_from([T.INT4, T.UINT4, T.INT2]), st.data())
def test_small_integers_pack_low_bits_first_with_no_padding(type_, data):
    bits, limits = TABLE[type_].bits, TABLE[type_].limits
    items = data.draw(st.lists(st.integers(*limits), max_size=21))
    number = sum(item % (1 << bits) << bits * i for i, item in enumerate(items))
    expected = number.to_bytes(math.ceil(len(items) * bits / 8), "little")
    computed = Computed(Values.of(np.array(items, np.int8)), type_)
    cut = data.draw(st.integers(0, len(expected)))
    assert (
        computed.read(0, cut).tobytes() + computed.read(cut, computed.nbytes).tobytes() == expected
    )
    start = data.draw(st.integers(0, len(items)))
    assert InMemory(expected).values(type_).read(start, len(items)).tolist() == items[start:]


@given(st.lists(st.binary(max_size=5), max_size=5))
def test_strings_round_trip(items):
    assert packing.unpack_strings(packing.pack_strings(items)).tolist() == items


@pytest.mark.parametrize(
    "data", [b"", b"\xff\xff\xff\x7f" + bytes(8), np.array([1, 12, 99], "<i4").tobytes()]
)
def test_corrupt_strings(data):
    with pytest.raises(ModelError):
        packing.unpack_strings(data)


@pytest.mark.parametrize(
    ("type_", "dtype"), [(T.FLOAT16, np.float16), (T.BFLOAT16, ml_dtypes.bfloat16)]
)
def test_narrowing_equals_the_library_cast_bit_for_bit(type_, dtype):
    """Every upper half of a float32, with the lower halves that decide a rounding."""
    lows = [
        0,
        1,
        0x0FFF,
        0x1000,
        0x1001,
        0x2000,
        0x3000,
        0x4000,
        0x7FFF,
        0x8000,
        0x8001,
        0xEFFF,
        0xF000,
        0xFFFF,
    ]
    bits = (np.arange(1 << 16, dtype=np.uint32)[:, None] << 16 | np.array(lows, np.uint32)).ravel()
    for chunk in np.split(bits.view(np.float32), 512):
        with np.errstate(all="ignore"):
            assert casts.cast(chunk, type_).tobytes() == chunk.astype(dtype).tobytes()


@given(
    st.integers(128, 255),
    st.sampled_from([-1, 0, 1]),
    st.integers(-20, 20),
    st.sampled_from([-1, 1]),
)
def test_float64_rounds_once_to_bfloat16(mantissa, nudge, exponent, sign):
    exact = mantissa + Fraction(1, 2) + Fraction(nudge, 2**40)
    value = np.array([sign * float(exact) * 2.0**exponent])
    assert float(casts.cast(value, T.BFLOAT16)[0]) == sign * round(exact) * 2.0**exponent


@pytest.mark.parametrize(
    ("items", "type_", "expected"),
    [
        ([65519.0, np.inf, -np.inf, np.nan], T.FLOAT16, None),
        ([1.0, np.inf, -65520.0], T.FLOAT16, -65520.0),
        ([465.0], T.FLOAT8_E4M3FN, 465.0),
        ([3.4e38], T.BFLOAT16, 3.4e38),
        ([-(2**31), 2**31 - 1], T.INT32, None),
        ([0, 2**31], T.INT32, 2**31),
        ([8], T.INT4, 8),
    ],
)
def test_misfits(items, type_, expected):
    assert casts.misfit(Values.of(np.array(items)).extremes(), type_) == expected


@st.composite
def tilings(draw):
    pairs = draw(st.lists(st.tuples(st.integers(1, 3), st.integers(1, 4)), max_size=4))
    return tuple(n * b for n, b in pairs), tuple(b for _, b in pairs)


def spread(parameters, block):
    for axis, extent in enumerate(block):
        parameters = np.repeat(parameters, extent, axis)
    return parameters


@given(tilings(), st.sampled_from([T.INT8, T.UINT8, T.INT4, T.INT2, T.INT16]), st.data())
def test_any_range_under_any_blocks_equals_the_definition(tiling, type_, data):
    (shape, block), rng = tiling, np.random.default_rng(0)
    counts = tuple(n // b for n, b in zip(shape, block, strict=True))
    scale = np.array(rng.choice([0.25, 0.3, 2.0], counts), np.float32)
    zero = np.array(rng.integers(0, 2, counts))
    real = np.array(
        rng.choice([-np.inf, -300, -0.375, -0.125, 1e-42, 0.125, 1.7, 3, np.inf], shape), np.float32
    )
    steps = np.rint(real / spread(scale, block)) + spread(zero, block)
    stored = np.clip(steps, *TABLE[type_].limits).astype(np.int32)
    start = data.draw(st.integers(0, real.size))
    stop = data.draw(st.integers(start, real.size))
    layout = affine.Affine(affine.block_grid(shape, block), Values.of(scale), Values.of(zero))
    quantized = layout.quantize(Values.of(real), type_)
    assert quantized.read(start, stop).tolist() == stored.ravel()[start:stop].tolist()
    back = np.array(
        (stored - spread(zero, block)) * spread(scale, block).astype(np.float64), np.float32
    )
    assert (
        layout.dequantize(quantized).read(start, stop).tobytes()
        == back.ravel()[start:stop].tobytes()
    )


@given(tilings(), st.integers(1, 30))
def test_peaks_do_not_depend_on_the_chunk_size(tiling, chunk):
    shape, block = tiling
    real = np.array(np.random.default_rng(1).standard_normal(shape), np.float32)
    split = np.abs(real).reshape(
        [n for length, b in zip(shape, block, strict=True) for n in (length // b, b)]
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parallel, "CHUNK", chunk)
        found = affine.peaks(Values.of(real), affine.block_grid(shape, block))
    assert found.tolist() == split.max(tuple(range(1, split.ndim, 2))).ravel().tolist()


@pytest.mark.parametrize("size", [2, 3, 16, 24, 32])
def test_block_peaks_equal_the_definition(size):
    specials = np.array([0.0, -0.0, 1e-45, -1e-40, 3e38, -1.5, 1.5], np.float32)
    real = np.random.default_rng(size).choice(specials, 50 * size)
    expected = np.abs(real).reshape(-1, size).max(1)
    assert affine.block_peaks(Values.of(real), size).read(3, 50).tobytes() == expected[3:].tobytes()


@given(st.sampled_from([T.INT8, T.UINT8, T.INT16]), st.floats(-1e6, 1e6), st.floats(0, 1e6))
def test_a_range_is_covered_and_holds_zero(type_, low, width):
    quantization = for_range(type_, low, low + width)
    (scale, zero_point), (least, most) = quantization.first, real_range(type_, quantization)
    assert scale > 0
    assert TABLE[type_].limits[0] <= zero_point <= TABLE[type_].limits[1]
    assert least <= low + 0.51 * scale and most >= low + width - 0.51 * scale
