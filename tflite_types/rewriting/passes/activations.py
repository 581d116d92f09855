"""`Activations`: the type that operators compute in."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from tflite_types.advice import DATA, Step, option
from tflite_types.dtypes.ir import TypeSpec
from tflite_types.dtypes.table import TensorType
from tflite_types.errors import UsageError
from tflite_types.ops.families.custom import DETECTION_POSTPROCESS
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.metadata.tasks import default_types, note_default
from tflite_types.rewriting.passes.base import (
    Pass,
    boundary_type,
    overriding_types,
    require_budget,
    require_whole,
    type_among,
)
from tflite_types.rewriting.quantization.plan import IntegerRequest, Plan
from tflite_types.rewriting.selection import Matching, Patterns
from tflite_types.rewriting.transforms.boundary_types import retype_boundary
from tflite_types.rewriting.transforms.custom_operators import replace_custom
from tflite_types.rewriting.transforms.dequantizing import dequantize
from tflite_types.rewriting.weight_request import Request

_T = TensorType
_WEIGHTS = _T.INT8, _T.INT4


@dataclass(frozen=True)
class Activations(Pass):
    """Dequantize a model ("float32"), or quantize it ("int8", "int16") from `calibration` data.

    `calibration` is a path, an array, a mapping of arrays by input name, or an iterable of
    samples. Inputs and outputs take the new type too, unless `keep_io`, `inputs` or `outputs`
    say otherwise, or the model is for MediaPipe Tasks, which needs uint8 or float32.
    With `min_sqnr`, the most sensitive layers stay wider, or BudgetError is raised.
    Weights of fewer than `min_elements` are int8 even if `weights` is int4. A quantization-aware
    model needs no `calibration`.
    """

    type: TypeSpec
    calibration: Any = field(default=None, repr=False)
    _: KW_ONLY
    weights: TypeSpec = "int8"
    per_tensor: bool = False
    min_sqnr: float | None = None
    keep_io: bool = False
    inputs: TypeSpec | None = None
    outputs: TypeSpec | None = None
    only: Patterns = None
    skip: Patterns = None
    min_elements: int = 0
    overrides: Mapping[str, TypeSpec] | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        floating = self._request().plan.activations == _T.FLOAT32
        require_budget(self.min_sqnr)
        require_whole(self, "min_elements")
        if not floating and self.min_sqnr is not None and self.calibration is None:
            raise UsageError(f"{option('min_sqnr')} goes with {option('calibration')}")
        if floating and (self.calibration is not None or self.min_sqnr is not None):
            raise UsageError(
                f"{option('calibration')} goes with {Step('Activations', 'int8')} or int16"
            )

    def _request(self) -> IntegerRequest:
        type_ = type_among(self.type, (_T.FLOAT32, _T.INT8, _T.INT16), "activations")
        weights = Request(
            type_among(self.weights, _WEIGHTS, "weights among integer activations"),
            Matching(self.only, self.skip),
            per_tensor=self.per_tensor,
            min_elements=self.min_elements,
        )
        default = None if self.keep_io else type_
        inputs = default if self.inputs is None else boundary_type(self.inputs)
        outputs = default if self.outputs is None else boundary_type(self.outputs)
        return IntegerRequest(
            Plan(weights, type_, inputs=inputs, outputs=outputs),
            overriding_types(self.overrides, _WEIGHTS),
            (self.inputs is not None, self.outputs is not None),
        )

    def _apply(self, context: Context) -> None:
        request = self._request()
        request.plan.weights.selection.warn_if_idle(context.model, context.journal)
        for name, why in self._idle_options(request.plan).items():
            context.journal.warn(f"{option(name)} has no effect: {why}.")
        if request.plan.activations == _T.FLOAT32:
            self._dequantize(context, request.plan)
        else:
            from tflite_types.rewriting.quantization.quantize import quantize_activations

            data = None if self.calibration is DATA else self.calibration
            request = request._replace(plan=self._for_applications(context, request.plan))
            quantize_activations(context, request, data, self.min_sqnr)

    def _for_applications(self, context: Context, plan: Plan) -> Plan:
        """The plan with the types and the input scales that applications count on."""
        from tflite_types.rewriting.quantization.known_inputs import known_inputs

        wanted, model = plan.activations, context.model
        assert wanted
        inputs, outputs = default_types(context, wanted)
        if self.inputs is None and not self.keep_io and inputs != wanted:
            note_default(context, "inputs", model.inputs, wanted)
            plan = replace(plan, inputs=inputs)
        if self.outputs is None and not self.keep_io and outputs != wanted:
            note_default(context, "outputs", model.outputs, wanted)
            plan = replace(plan, outputs=outputs)
        return replace(plan, known_inputs=known_inputs(context, self.calibration, plan.inputs))

    def _idle_options(self, plan: Plan) -> dict[str, str]:
        idle = {}
        if plan.activations == _T.FLOAT32:
            given = {"weights": plan.weights.type != _T.INT8, "per_tensor": self.per_tensor}
            idle = {name: "the weights become float32" for name in given if given[name]}
        if self.min_elements and plan.weights.type == _T.INT8:
            idle["min_elements"] = "here it only keeps small weights from becoming int4"
        if self.keep_io and self.inputs is not None and self.outputs is not None:
            idle["keep_io"] = "both inputs and outputs were given a type"
        return idle

    def _dequantize(self, context: Context, plan: Plan) -> None:
        revision = context.model.revision
        # The boundary goes first, while it still has its quantized neighbours' ranges.
        explicit = self.inputs is not None or self.outputs is not None
        if explicit:
            retype_boundary(context, plan.inputs, plan.outputs)
        replace_custom(context, [DETECTION_POSTPROCESS], plan.weights.selection)
        dequantize(context, plan.weights.selection, keep_io=self.keep_io or explicit)
        if context.model.revision == revision and not context.journal.skipped:
            reason = "the model has no quantized operator"
            context.journal.skip("already", reason, None, partial=False)
