"""How the GPU lays tensors out: each as an image of batch, height, width and channels."""

from __future__ import annotations

from tflite_types.graph.operator import Operator
from tflite_types.targets.base.reading import Shape, shape_of
from tflite_types.targets.base.site import Site

RANK = 4
LANES = 4
"""It keeps so many channels together."""


def shape_at(op: Operator, position: int, site: Site) -> Shape:
    return shape_of(op.input(position), site) or ()


def result_shape(op: Operator, site: Site) -> Shape:
    return shape_of(op.outputs[0], site) or ()


def as_image(shape: Shape) -> Shape:
    """That of a computed tensor, whose first axis is always the batch."""
    return (*shape[:1], *[1] * (RANK - len(shape)), *shape[1:])


def padded(shape: Shape, rank: int = RANK) -> Shape:
    """As broadcasting reads a shape. It is also the image of most constants."""
    return (*[1] * (rank - len(shape)), *shape)
