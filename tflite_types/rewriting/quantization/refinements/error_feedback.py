"""Fitting the weights to the samples, in place of rounding each to its nearest step."""

from __future__ import annotations

from tflite_types.dtypes.table import TensorType
from tflite_types.language.layout import caches_of
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.quantization.plan import Plan
from tflite_types.rewriting.quantization.statistics import Observer
from tflite_types.rewriting.quantizers.from_samples import FromSamples


def propose(context: Context, plan: Plan, observer: Observer) -> Plan | None:
    types = {plan.activations, plan.weights.type, *plan.weights.types.values()}
    if types == {TensorType.INT8} and not context.effort.fits_plain_int8:
        return None
    calibration, model = observer.calibration, context.resources.enter_context(context.model.copy())
    feeds = calibration.fitting_feeds(model)
    caches = caches_of(model) if calibration.samples.are_passages else {}
    return plan.with_weights(
        quantizer=FromSamples(observer.session, observer.engine, feeds, context.effort, caches)
    )
