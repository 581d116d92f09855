"""The output SQNR, in dB, that each kind of change keeps unless the model miscomputes.

An explicit `verify` demands it of the fine changes. A coarse one only must not ruin the model.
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

WEIGHTS = {_T.FLOAT16: 30.0, _T.BFLOAT16: 12.0, _T.INT8: 10.0, _T.INT4: 10.0, _T.INT2: 10.0}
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


def between(before: Model, after: Model) -> float:
    """The tolerance of the rewrites from one model to another.

    A model from a file has no record of them, so it goes by the types that it has gained.
    """
    if recorded := after.tolerances[len(before.tolerances) :]:
        return min(recorded)
    gained = {t.type for t in after.tensors() if t.is_real} - {t.type for t in before.tensors()}
    by_type = BOUNDARY | WEIGHTS
    return min(
        [WEIGHTS[_T.FLOAT16], across_engines(after), *(by_type.get(t, DECODED) for t in gained)]
    )


def across_engines(model: Model) -> float:
    """For the same model on two runtimes, whose kernels sum and round differently."""
    return REQUANTIZED if any(tensor.quantized for tensor in model.tensors()) else DECODED
