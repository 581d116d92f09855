"""The output SQNR, in dB, below which `verify` rejects each kind of change.

They are set to catch a miscomputing model, not to certify accuracy: `min_sqnr` does that.
docs/commands.md lists them.
"""

import math

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.model import Model

_T = TensorType

DECODED = 80.0
"""The same weights in a wider form; kernels may still sum in another order."""

APPROXIMATED = 50.0
"""A function replaced by a close fit."""

REQUANTIZED = 10.0
"""Integer or hybrid arithmetic replaced, or its weights moved to another grid."""

WEIGHTS = {_T.FLOAT16: 30.0, _T.BFLOAT16: 12.0, _T.INT8: 10.0, _T.INT4: 3.0, _T.INT2: 0.0}
BOUNDARY = {_T.FLOAT32: 20.0, _T.FLOAT16: 20.0, _T.INT16: 20.0, _T.INT8: 10.0, _T.UINT8: 10.0}
CALIBRATED = 10.0


def for_cast(source: TensorType, to: TensorType) -> float:
    types = {source, to}
    if _T.BFLOAT16 in types:
        return 12.0
    if _T.FLOAT16 in types:
        return 25.0
    if _T.INT64 in types:
        return math.inf
    return REQUANTIZED if _T.INT8 in types else DECODED


def across_engines(model: Model) -> float:
    """For the same model on two runtimes, whose kernels sum and round differently."""
    return REQUANTIZED if any(tensor.quantized for tensor in model.tensors()) else DECODED
