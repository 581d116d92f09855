"""The arguments of `rewrite` that concern all passes."""

from __future__ import annotations

from typing import Any, NamedTuple

from tflite_types.rewriting.effort import EFFORTS, Effort
from tflite_types.targets.target import Target


class Settings(NamedTuple):
    target: Target
    strict: bool = False
    effort: Effort = EFFORTS["normal"]
    verify: Any = None
    """Sample data or True to run any result, None to run a lossy one, and False to run none."""
    min_sqnr: float | None = None
    pixels: Any = None
    """The range of an image input, for pictures that are made up."""
    names_target: bool = False
    """Whether the user chose the target, so that the result has to run there."""
    custom_ops: tuple[str, ...] = ()
    saves_time: bool = False
    """Whether a budget should keep those layers narrow that save most time."""

    @property
    def always_runs(self) -> bool:
        return self.verify is not None and self.verify is not False

    @property
    def has_samples(self) -> bool:
        return self.always_runs and self.verify is not True
