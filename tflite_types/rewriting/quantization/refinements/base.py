"""What a refinement is."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from tflite_types.rewriting.context import Context
from tflite_types.rewriting.quantization.plan import Plan
from tflite_types.rewriting.quantization.statistics import Observer


class Refinement(NamedTuple):
    """A change to a plan that may make the model more accurate. It is kept if it measures so."""

    propose: Callable[[Context, Plan, Observer], Plan | None]
    """Returns the changed plan, or None if there is nothing to change.

    It gets the statistics that it needs from the observer. It may edit the float model and write
    to the journal, and both are undone if the plan is dropped.
    """
    cost_db: float = 0.0
    """What it has to gain, if it makes the model larger or slower."""
    only_below_db: float = math.inf
    """It is not tried on a model that is better than this."""
    repeats: tuple[str, ...] = ()
    """The earlier refinements that have new work after this one."""
    about_weights: bool = False
    """Whether it has to be compared with the weight types that were asked for."""
