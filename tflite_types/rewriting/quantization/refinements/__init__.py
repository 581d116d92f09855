"""One file for each way to improve on min/max ranges and rounding to nearest."""

from tflite_types.rewriting.quantization.refinements import (
    bias_correction,
    clipping,
    equalization,
    error_feedback,
    normalization,
    rotation,
)
from tflite_types.rewriting.quantization.refinements.base import Refinement

_REPEATED = "equalization", "clipping"

REFINEMENTS = {
    "bias_correction": Refinement(bias_correction.propose),
    "equalization": Refinement(equalization.propose),
    "clipping": Refinement(clipping.propose),
    "int16_normalization": Refinement(
        normalization.in_int16, cost_db=3, only_below_db=40, repeats=_REPEATED
    ),
    "float_normalization": Refinement(
        normalization.in_float, cost_db=9, only_below_db=20, repeats=_REPEATED
    ),
    # Rotated weights lose more by plain rounding, so they are compared only once they are fitted.
    "rotation": Refinement(rotation.propose, repeats=("error_feedback",), about_weights=True),
    "error_feedback": Refinement(error_feedback.propose, about_weights=True),
}
"""By the names that an `Effort` lists."""
