"""What the readers of images, sound and CSV files give."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tflite_types.errors import UsageError
from tflite_types.format.table import Array


class Item(NamedTuple):
    """One picture, clip or row, or a batch of them."""

    where: str
    arrays: list[Array]
    labels: list[str | None]
    """The class of each picture, clip or row that the user gave, or None if it is unknown."""
    variants: Sequence[Array] = ()
    """A photo in the other ways in which an application may resize it."""


class Misfit(UsageError):
    """The data does not suit one entry point, but may suit another."""
