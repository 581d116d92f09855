"""Clipping: an 8-bit range gives up rare extremes, where finer steps gain more than that loses."""

from __future__ import annotations

from dataclasses import replace

from tflite_types.dtypes.table import TensorType
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.quantization.plan import Plan
from tflite_types.rewriting.quantization.statistics import Observer


def propose(context: Context, plan: Plan, observer: Observer) -> Plan | None:
    """A tensor whose statistics have a histogram gets the range with the least error."""
    # A range that is best for a mixture of resized photos may cut off what one way needs.
    if plan.activations != TensorType.INT8 or observer.calibration.samples.has_variants:
        return None
    counted = observer.with_histograms(plan.statistics, context.effort.histogram_values)
    return replace(plan, statistics=counted)
