"""Bias correction (Nagel et al., 2019): each bias takes out the mean error of its weights."""

from __future__ import annotations

from dataclasses import replace

from tflite_types.rewriting.context import Context
from tflite_types.rewriting.quantization.plan import Plan
from tflite_types.rewriting.quantization.statistics import Observer


def propose(context: Context, plan: Plan, observer: Observer) -> Plan | None:
    return replace(plan, corrects_bias=True) if plan.operators else None
