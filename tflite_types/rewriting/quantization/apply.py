"""Carrying out a plan."""

from __future__ import annotations

from collections.abc import Sequence

from tflite_types.rewriting.calibration import Calibration
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.quantization.plan import Plan
from tflite_types.rewriting.quantization.scales import ScaleAssigner
from tflite_types.rewriting.retyping.apply import retype
from tflite_types.rewriting.scoring import score_on_litert
from tflite_types.rewriting.weights.store import store_weights


def apply(context: Context, plan: Plan) -> None:
    """Quantize the model. Its new weights are computed only when they are read."""
    if plan.activations is None:
        store_weights(context, plan.weights)
        return
    assigner = ScaleAssigner(context, plan)
    by_graph = {graph: assigner.types_for(graph) for graph in context.model.subgraphs}
    for graph, types in by_graph.items():
        retype(context, graph, types)


def try_plan(
    context: Context, calibration: Calibration, plan: Plan, numbers: Sequence[int] = ()
) -> float:
    """The SQNR that a plan would give on LiteRT, by default on the samples for comparing."""
    with context.trial():
        apply(context, plan)
        numbers = numbers or calibration.for_comparing
        return score_on_litert(calibration, context.model, numbers).sqnr_db
