"""Convolutions, pools and resizing."""

import numpy as np

SAME, VALID = 0, 1


def same_padding(size, extent, stride):
    """What SAME adds before and after an axis."""
    total = max((-(-size // stride) - 1) * stride + extent - size, 0)
    return total // 2, total - total // 2


def _windows(x, kernel, padding, strides, dilations, fill=0.0):
    """The axes are: batch, positions, channel, positions in the kernel."""
    extents = [(size - 1) * step + 1 for size, step in zip(kernel, dilations, strict=True)]
    if padding == SAME:
        margins = map(same_padding, x.shape[1:-1], extents, strides)
        x = np.pad(x, [(0, 0), *margins, (0, 0)], constant_values=fill)
    view = np.lib.stride_tricks.sliding_window_view(x, extents, range(1, x.ndim - 1))
    return view[tuple(slice(None, None, step) for step in (1, *strides, 1, *dilations))]


def _geometry(options, axes="HW"):
    strides = [options[f"stride{axis}"] for axis in axes]
    dilations = [options.get(f"dilation{axis}Factor", 1) for axis in axes]
    return options["padding"], strides, dilations


def _biased(x, bias):
    return x if bias is None else x + bias


def _conv(x, weights, bias=None, **options):
    groups = x.shape[3] // weights.shape[3]
    windows = _windows(x, weights.shape[1:3], *_geometry(options))
    pairs = zip(np.split(windows, groups, 3), np.split(weights, groups), strict=True)
    parts = [np.tensordot(part, kernel, ((4, 5, 3), (1, 2, 3))) for part, kernel in pairs]
    return _biased(np.concatenate(parts, 3), bias)


def _depthwise(x, weights, bias=None, *, depthMultiplier, **options):
    windows = _windows(x.repeat(depthMultiplier, 3), weights.shape[1:3], *_geometry(options))
    return _biased(np.einsum("nyxchw,hwc->nyxc", windows, weights[0]), bias)


def _conv_3d(x, weights, bias=None, **options):
    windows = _windows(x, weights.shape[:3], *_geometry(options, "DHW"))
    return _biased(np.tensordot(windows, weights, ((5, 6, 7, 4), (0, 1, 2, 3))), bias)


def _transpose_conv(shape, weights, x, bias=None, *, padding, strideH, strideW):
    (batch, height, width, channels), kernel = shape, weights.shape[1:3]
    whole = np.zeros((batch, height + 2 * kernel[0], width + 2 * kernel[1], channels))
    for row, column in np.ndindex(kernel):
        reached = whole[:, row::strideH, column::strideW][:, : x.shape[1], : x.shape[2]]
        reached += x @ weights[:, row, column].T
    top = same_padding(height, kernel[0], strideH)[0] if padding == SAME else 0
    left = same_padding(width, kernel[1], strideW)[0] if padding == SAME else 0
    return _biased(whole[:, top : top + height, left : left + width], bias)


def _pool(function):
    """Padding is NaN, which `function` leaves out."""

    def pool(x, filterHeight, filterWidth, **options):
        windows = _windows(x, (filterHeight, filterWidth), *_geometry(options), fill=np.nan)
        return function(windows, (4, 5))

    return pool


def _scale(old, new, align_corners):
    return (old - 1, new - 1) if align_corners and new > 1 else (old, new)


def _bilinear(x, size, alignCorners, halfPixelCenters):
    half = 0.5 * halfPixelCenters
    for axis, new in zip((1, 2), size.tolist(), strict=True):
        old = x.shape[axis]
        above, below = _scale(old, new, alignCorners)
        positions = np.clip((np.arange(new) + half) * above / below - half, 0, old - 1)
        shares = np.maximum(1 - np.abs(positions[:, None] - np.arange(old)), 0)
        x = np.moveaxis(np.tensordot(shares, x, (1, axis)), 0, axis)
    return x


def _nearest(x, size, alignCorners, halfPixelCenters):
    for axis, new in zip((1, 2), size.tolist(), strict=True):
        above, below = _scale(x.shape[axis], new, alignCorners)
        centers = np.arange(new) + 0.5 * halfPixelCenters
        exact = np.floor(centers * above / below + 0.5 * alignCorners)
        rounded = centers.astype(np.float32) * np.float32(above / below)
        if (np.floor(rounded.astype(float) + 0.5 * alignCorners) != exact).any():
            raise ValueError("float32 rounding decides which neighbor is nearest")
        x = x.take(exact.astype(int), axis, mode="clip")
    return x


REFERENCES = {
    "CONV_2D": _conv,
    "DEPTHWISE_CONV_2D": _depthwise,
    "CONV_3D": _conv_3d,
    "TRANSPOSE_CONV": _transpose_conv,
    "AVERAGE_POOL_2D": _pool(np.nanmean),
    "MAX_POOL_2D": _pool(np.nanmax),
    "L2_POOL_2D": _pool(lambda windows, axes: np.sqrt(np.nanmean(windows**2, axes))),
    "RESIZE_BILINEAR": _bilinear,
    "RESIZE_NEAREST_NEIGHBOR": _nearest,
}
