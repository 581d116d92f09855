"""Made-up pictures with the statistics of photographs: the "dead leaves" of Lee et al. (2001).

Shapes of a few colours cover each other, and their sizes follow a power law.
"""

from __future__ import annotations

import numpy as np

from tflite_types.format.table import Array

_LEAVES, _COLOURS = 300, 6

_SMALLEST, _LARGEST = 0.015, 0.6
"""The radius of a leaf, as a share of the picture's shorter side."""


def dead_leaves(rng: np.random.Generator, height: int, width: int, channels: int) -> Array:
    """Pixels from 0 to 255, as height x width x channels."""
    grey = rng.uniform(0, 255, (_COLOURS, 1))
    palette = grey + rng.normal(0, rng.uniform(10, 60), (_COLOURS, channels))
    picture = np.full((height, width, channels), palette[0], np.float32)
    # As many leaves again for each halving of their area.
    inverse_radii = rng.uniform(1 / _LARGEST, 1 / _SMALLEST, _LEAVES)
    for radius in min(height, width) / np.sort(inverse_radii)[rng.permutation(_LEAVES)]:
        colour = palette[rng.integers(_COLOURS)] + rng.normal(0, 15)
        _drop_leaf(rng, picture, max(radius, 0.7), colour)
    grain = rng.standard_normal((height, width, 1), np.float32) * rng.uniform(0, 12)
    return np.asarray(np.rint(picture + grain).clip(0, 255))


def _drop_leaf(rng: np.random.Generator, picture: Array, radius: float, colour: Array) -> None:
    """Paint an ellipse or a rectangle at a random place and angle, lit from one side."""
    centre, reach = rng.uniform(0, 1, 2) * picture.shape[:2], 1.5 * radius
    top, left = np.maximum(centre - reach, 0).astype(int)
    part = picture[top : int(centre[0] + reach) + 1, left : int(centre[1] + reach) + 1]
    rows = (np.arange(top, top + part.shape[0], dtype=np.float32)[:, None] - centre[0]) / radius
    columns = (np.arange(left, left + part.shape[1], dtype=np.float32) - centre[1]) / radius
    angle, thinness, lighting = rng.uniform(0, np.pi), rng.uniform(1, 3), rng.normal(0, 25)
    along = rows * np.cos(angle) + columns * np.sin(angle)
    across = (columns * np.cos(angle) - rows * np.sin(angle)) * thinness
    inside = (np.hypot if rng.random() < 0.6 else np.maximum)(abs(along), abs(across)) < 1
    part[inside] = colour + lighting * along[inside][:, None]
