"""`Activations`: the type that operators compute in."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from tflite_types.advice import DATA, Step, option
from tflite_types.dtypes.table import TensorType
from tflite_types.errors import UsageError
from tflite_types.rewriting.calibration.calibrator import calibrate
from tflite_types.rewriting.calibration.goal import Goal, Tuning
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.passes.base import (
    Pass,
    boundary_type,
    overriding_types,
    require_budget,
    require_whole,
    type_among,
)
from tflite_types.rewriting.retyping.integer_operands import WeightSpec
from tflite_types.rewriting.selection import Matching, Patterns
from tflite_types.rewriting.transforms.accelerating import accelerate_quantized
from tflite_types.rewriting.transforms.boundary_types import retype_boundary
from tflite_types.rewriting.transforms.dequantizing import dequantize

_T = TensorType
_WEIGHTS = _T.INT8, _T.INT4


class _Default(str):
    """A value that the caller did not choose."""


_INT8 = _Default("int8")


@dataclass(frozen=True)
class Activations(Pass):
    """Dequantize a model ("float32"), or quantize it ("int8", "int16") from `calibration` data.

    `calibration` is a path, an array, a mapping of arrays by input name, or an iterable of
    samples. Inputs and outputs take the new type too, unless `keep_io`, `inputs` or `outputs`
    say otherwise. With `min_sqnr`, the most sensitive layers stay wider, or BudgetError is raised.
    Weights of fewer than `min_elements` are int8 even if `weights` is int4; naming a type for the
    weights has them fitted to the samples, whatever that costs. A quantization-aware model needs no
    `calibration`.
    """

    type: object
    calibration: Any = field(default=None, repr=False)
    _: KW_ONLY
    weights: object = _INT8
    per_tensor: bool = False
    min_sqnr: float | None = None
    keep_io: bool = False
    inputs: object = None
    outputs: object = None
    only: Patterns = None
    skip: Patterns = None
    min_elements: int = 0
    overrides: Mapping[str, object] | None = field(default=None, hash=False)
    _tuning: Tuning = field(default=Tuning(), repr=False)

    def __post_init__(self) -> None:
        floating = self._goal().activations == _T.FLOAT32
        require_budget(self.min_sqnr)
        require_whole(self, "min_elements")
        if not floating and self.min_sqnr is not None and self.calibration is None:
            raise UsageError(f"{option('min_sqnr')} goes with {option('calibration')}")
        if floating and (self.calibration is not None or self.min_sqnr is not None):
            raise UsageError(
                f"{option('calibration')} goes with {Step('Activations', 'int8')} or int16"
            )

    def _goal(self) -> Goal:
        type_ = type_among(self.type, (_T.FLOAT32, _T.INT8, _T.INT16), "activations")
        weights = type_among(self.weights, _WEIGHTS, "weights among integer activations")
        named = not isinstance(self.weights, _Default) or bool(self.overrides)
        default = None if self.keep_io else type_
        return Goal(
            type_,
            WeightSpec(weights, not self.per_tensor, self.min_elements),
            default if self.inputs is None else boundary_type(self.inputs),
            default if self.outputs is None else boundary_type(self.outputs),
            self.min_sqnr,
            Matching(self.only, self.skip),
            self._tuning._replace(fit_weights=True) if named else self._tuning,
            overriding_types(self.overrides, _WEIGHTS),
            (self.inputs is not None, self.outputs is not None),
        )

    def _apply(self, context: Context) -> None:
        goal = self._goal()
        goal.selection.warn_if_idle(context.model, context.journal)
        for name, why in self._idle_options(goal).items():
            context.journal.warn(f"{option(name)} has no effect: {why}.")
        if goal.activations == _T.FLOAT32:
            self._dequantize(context, goal)
        else:
            revision = context.model.revision
            calibrate(context, goal, None if self.calibration is DATA else self.calibration)
            if context.model.revision != revision:
                accelerate_quantized(context, goal.selection)

    def _idle_options(self, goal: Goal) -> dict[str, str]:
        idle = {}
        if goal.activations == _T.FLOAT32:
            given = {"weights": goal.weights.type != _T.INT8, "per_tensor": self.per_tensor}
            idle = {name: "the weights become float32" for name in given if given[name]}
        if self.min_elements and goal.weights.type == _T.INT8:
            idle["min_elements"] = "here it only keeps small weights from becoming int4"
        if self.keep_io and self.inputs is not None and self.outputs is not None:
            idle["keep_io"] = "both inputs and outputs were given a type"
        return idle

    def _dequantize(self, context: Context, goal: Goal) -> None:
        revision = context.model.revision
        # The boundary goes first, while it still has its quantized neighbours' ranges.
        explicit = self.inputs is not None or self.outputs is not None
        if explicit:
            retype_boundary(context, goal.inputs, goal.outputs)
        dequantize(context, goal.selection, keep_io=self.keep_io or explicit)
        if context.model.revision == revision and not context.journal.skipped:
            reason = "the model has no quantized operator"
            context.journal.skip("already", reason, None, partial=False)
