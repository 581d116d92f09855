"""The passes that a `Step` can name. Remedies are steps, since `check` lies below the passes."""

from __future__ import annotations

from tflite_types.advice import Step
from tflite_types.rewriting.passes.activations import Activations
from tflite_types.rewriting.passes.base import Pass
from tflite_types.rewriting.passes.cast import Cast
from tflite_types.rewriting.passes.fix import Fix
from tflite_types.rewriting.passes.io import IO
from tflite_types.rewriting.passes.plan_memory import PlanMemory
from tflite_types.rewriting.passes.shape import Shape
from tflite_types.rewriting.passes.simplify import Simplify
from tflite_types.rewriting.passes.weights import Weights

_PASSES: dict[str, type[Pass]] = {
    kind.__name__: kind
    for kind in (Activations, Cast, Fix, IO, PlanMemory, Shape, Simplify, Weights)
}


def pass_for(step: Step) -> Pass:
    return _PASSES[step.name](*step.arguments, **step.options)
