"""The quantization modes."""

from __future__ import annotations

import enum
from typing import NamedTuple

from tflite_types.advice import DATA, Step
from tflite_types.dtypes.table import TensorType
from tflite_types.ops.operand_type import OperandType, quantized
from tflite_types.ops.operands import BIAS_TYPES

_T = TensorType

MIN_ELEMENTS = 1024
"""By default, smaller constants are not worth narrowing."""


class Scheme(enum.Enum):
    """Where a mode's narrow numbers are used."""

    STATIC = enum.auto()
    """Operators compute in integers."""
    HYBRID = enum.auto()
    """Float operators take integer weights."""
    DECODED = enum.auto()
    """Weights are made float before an operator reads them."""
    SPARSE = enum.auto()


class Mode(NamedTuple):
    name: str
    scheme: Scheme
    activations: TensorType
    weights: TensorType
    zero_points: str
    granularity: str
    passes: tuple[Step, ...] = ()
    """The passes that bring a float model into this mode."""
    per_axis: bool | None = None
    """Whether weights must have a scale per channel, must not, or None if either will do."""

    @property
    def static(self) -> bool:
        return self.scheme is Scheme.STATIC

    @property
    def data_type(self) -> OperandType:
        return quantized(self.activations)

    @property
    def bias(self) -> TensorType:
        return BIAS_TYPES.get(self.activations, _T.FLOAT32)

    @property
    def required_types(self) -> list[str]:
        narrow = self.data_type if self.static else quantized(self.weights)
        return list(dict.fromkeys(["F32", repr(narrow).upper()]))


_SYMMETRIC = "activations any; weights and bias 0"
_ANY = "activations and weights any; bias 0"
_PER_AXIS = "weights per output channel; activations per tensor"
_EITHER = "weights per output channel or per tensor"
_TO_INT8 = Step("Activations", "int8", per_tensor=True, calibration=DATA)

INT8 = Mode(
    "int8", Scheme.STATIC, _T.INT8, _T.INT8, _SYMMETRIC, "per tensor", (_TO_INT8,), per_axis=False
)
INT8_PER_AXIS = Mode(
    "int8-per-axis",
    Scheme.STATIC,
    _T.INT8,
    _T.INT8,
    _SYMMETRIC,
    _PER_AXIS,
    (Step("Activations", "int8", calibration=DATA),),
    per_axis=True,
)
UINT8 = Mode(
    "uint8",
    Scheme.STATIC,
    _T.UINT8,
    _T.UINT8,
    _ANY,
    "per tensor",
    (_TO_INT8, Step("Cast", "int8", "uint8")),
    per_axis=False,
)
UINT8_PER_AXIS = Mode(
    "uint8-per-axis", Scheme.STATIC, _T.UINT8, _T.UINT8, _ANY, _PER_AXIS, per_axis=True
)
INT16 = Mode(
    "int16",
    Scheme.STATIC,
    _T.INT16,
    _T.INT8,
    "all 0",
    f"{_EITHER}; activations per tensor",
    (Step("Activations", "int16", calibration=DATA),),
)
INT16_MLIR = INT16._replace(name="int16-mlir", passes=())
DYNAMIC_RANGE = Mode(
    "dynamic-range",
    Scheme.HYBRID,
    _T.FLOAT32,
    _T.INT8,
    "weights 0",
    _EITHER,
    (Step("Weights", "int8"),),
)
WEIGHT_ONLY = Mode(
    "weight-only",
    Scheme.DECODED,
    _T.FLOAT32,
    _T.INT8,
    "weights any",
    _EITHER,
    (Step("Weights", "int8", weight_only=True),),
)
FLOAT16 = Mode(
    "float16", Scheme.DECODED, _T.FLOAT32, _T.FLOAT16, "none", "none", (Step("Weights", "float16"),)
)
SPARSE = Mode("sparse", Scheme.SPARSE, _T.FLOAT32, _T.FLOAT32, "none", "none")

MODES = {
    mode.name: mode
    for mode in (
        *(INT8, INT8_PER_AXIS, UINT8, UINT8_PER_AXIS, INT16, INT16_MLIR),
        *(DYNAMIC_RANGE, WEIGHT_ONLY, FLOAT16, SPARSE),
    )
}
