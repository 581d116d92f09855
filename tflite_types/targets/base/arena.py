"""The memory that a runtime without a heap needs for a model."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Arena:
    """Sizes in bytes. The fields are the keys of `arena` in JSON."""

    activations: int
    """What operators pass to each other, and their scratch buffers."""
    persistent: int
    total: int
    """The two together, which is what stays in use."""
    needed: int
    """The size with which `AllocateTensors` succeeds, for which it takes more for a while."""
