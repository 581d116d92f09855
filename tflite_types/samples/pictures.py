"""Made-up pictures with the statistics of photographs: the "dead leaves" of Lee et al. (2001).

Shapes of a few colours cover each other, and their sizes follow a power law.
"""

from __future__ import annotations

import math

import numpy as np

from tflite_types.format.table import Array

_LEAVES, _COLOURS = 300, 6

_SMALLEST, _LARGEST = 0.015, 0.6
"""The radius of a leaf, as a share of the picture's shorter side."""


def dead_leaves(rng: np.random.Generator, height: int, width: int, channels: int) -> Array:
    """Pixels from 0 to 255, as height x width x channels."""
    grey = rng.uniform(0, 255, (_COLOURS, 1))
    palette = grey + rng.normal(0, rng.uniform(10, 60), (_COLOURS, channels))
    colours = palette[rng.integers(_COLOURS, size=_LEAVES)] + rng.normal(0, 15, (_LEAVES, 1))
    top_leaf, light = np.zeros((height, width), np.int16), np.zeros((height, width), np.float32)
    # As many leaves again for each halving of their area. The first leaf is the ground.
    radii = min(height, width) / rng.uniform(1 / _LARGEST, 1 / _SMALLEST, _LEAVES)
    for leaf, radius in enumerate(radii.clip(0.7).tolist()[1:], 1):
        place, inside, shading = _leaf(rng, height, width, radius)
        np.copyto(top_leaf[place], leaf, where=inside)
        np.copyto(light[place], shading, where=inside)
    light += rng.standard_normal((height, width), np.float32) * rng.uniform(0, 12)
    return np.asarray(np.rint(colours.astype(np.float32)[top_leaf] + light[..., None]).clip(0, 255))


def _leaf(
    rng: np.random.Generator, height: int, width: int, radius: float
) -> tuple[tuple[slice, slice], Array, Array]:
    """An ellipse or a rectangle at a random place and angle, lit from one side.

    Returns a part of the picture, which pixels of that it covers, and their shading.
    """
    y, x, turn, thinness, form = rng.random(5).tolist()
    (row_span, rows), (column_span, columns) = _near(y, height, radius), _near(x, width, radius)
    cosine, sine = math.cos(turn * math.pi), math.sin(turn * math.pi)
    along = rows[:, None] * cosine + columns * sine
    across = (columns * cosine - rows[:, None] * sine) * (1 + 2 * thinness)
    combine = np.add if form < 0.6 else np.maximum
    return (row_span, column_span), combine(along**2, across**2) < 1, along * rng.normal(0, 25)


def _near(share: float, size: int, radius: float) -> tuple[slice, Array]:
    """The pixels of one axis that a leaf can reach, and their distances from it in radii."""
    centre, reach = share * size, math.sqrt(2) * radius
    start, stop = int(max(centre - reach, 0)), min(int(centre + reach) + 1, size)
    return slice(start, stop), (np.arange(start, stop, dtype=np.float32) - centre) / radius
