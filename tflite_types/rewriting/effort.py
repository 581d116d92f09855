"""Every constant that trades time for accuracy."""

from __future__ import annotations

import math
from typing import NamedTuple

from tflite_types.errors import choose


class Effort(NamedTuple):
    """The defaults are those of `normal`."""

    stages: tuple[tuple[str, ...], ...] = (
        ("bias_correction",),
        ("equalization",),
        ("clipping",),
        ("int16_normalization", "float_normalization"),
        ("error_feedback", "rotation"),
    )
    """The refinements to try, in order. Those in one stage are alternatives."""
    kept_plans: int = 1
    """How many of the best plans go on from one stage to the next."""
    fits_plain_int8: bool = True
    """Whether weights are fitted even where activations are rounded as coarsely as they are."""
    judges_twice: bool = True
    """Whether a result also has to pass on samples that it was made with, for more evidence."""
    holds_back: bool = True
    """Whether some samples are kept for scoring. A caller that has others for that needs none."""
    scoring_work: float = 4e9
    """The multiply-accumulates that scoring one plan may take, within `scored_samples`."""
    scored_samples: tuple[int, int] = (8, 128)
    """The fewest and the most samples that score one plan, for each entry point."""
    histogram_values: float = 3e7
    """About how many values of all activations together go into their histograms."""
    fitted_samples: float = math.inf
    """The most samples that weights are fitted to, for each entry point."""
    fitted_tokens: int = 16384
    """The most tokens that a language model's weights are fitted to."""
    written_tokens: int = 8192
    """With less text than this, it writes the rest itself."""
    judged_tokens: int = 512
    """About how many tokens score one plan for it."""
    rows_per_column: int = 32
    """How many rows of a layer's input a fit looks at, for each column of its weights."""
    rounded_columns: int = 4096
    """A fit rounds a channel with several scales, until it has rounded about so many weights."""
    always_fitted_depth: float = 600
    """A layer with more columns than this is fitted only if the samples give it enough rows."""
    ranking_trials: int = 40
    """How many trials a search may spend on finding the layers that do most harm."""
    narrowing_trials: int = 8
    """How many more groups of layers it tries to narrow, after the first one that does not fit."""
    halvings: int = 4
    """How often `optimize` halves the distance between a model that is good and one that is not."""


EFFORTS = {
    "fast": Effort(
        stages=(
            *(stage for stage in Effort().stages[:-1] if stage != ("clipping",)),
            ("error_feedback",),
        ),
        fits_plain_int8=False,
        judges_twice=False,
        scoring_work=1e8,
        scored_samples=(4, 32),
        fitted_samples=32,
        fitted_tokens=4096,
        written_tokens=1024,
        judged_tokens=128,
        rows_per_column=8,
        rounded_columns=0,
        ranking_trials=16,
        narrowing_trials=2,
        halvings=2,
    ),
    "normal": Effort(),
    "best": Effort(
        kept_plans=4,
        scoring_work=1e11,
        scored_samples=(32, 512),
        histogram_values=3e8,
        fitted_tokens=131072,
        written_tokens=32768,
        judged_tokens=2048,
        rows_per_column=128,
        rounded_columns=32768,
        always_fitted_depth=math.inf,
        ranking_trials=200,
        narrowing_trials=32,
        halvings=6,
    ),
}


def effort_named(name: str | Effort) -> Effort:
    """Tests and benchmarks may pass an `Effort` of their own."""
    return name if isinstance(name, Effort) else EFFORTS[choose("effort", name, list(EFFORTS))]
