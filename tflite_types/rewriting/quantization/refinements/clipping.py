"""Clipping: an 8-bit range gives up rare extremes, where finer steps gain more than that loses."""

from __future__ import annotations

from dataclasses import replace

from tflite_types.dtypes.table import TensorType
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.quantization.plan import Plan
from tflite_types.rewriting.quantization.statistics import Observer


def propose(context: Context, plan: Plan, observer: Observer) -> Plan | None:
    """A tensor whose statistics have a histogram gets the range with the least error."""
    if plan.activations != TensorType.INT8:
        return None
    counted = observer.with_histograms(plan.statistics, context.effort.histogram_values)
    return replace(plan, statistics=counted)
