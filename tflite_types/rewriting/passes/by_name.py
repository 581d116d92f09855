"""From a `Step` to the pass that it names. Options and the remedies of `check` are both steps."""

from __future__ import annotations

from tflite_types.advice import Step
from tflite_types.rewriting.passes.activations import Activations
from tflite_types.rewriting.passes.base import Pass
from tflite_types.rewriting.passes.cast import Cast
from tflite_types.rewriting.passes.cut import Cut
from tflite_types.rewriting.passes.fix import Fix
from tflite_types.rewriting.passes.io import IO
from tflite_types.rewriting.passes.metadata_from import MetadataFrom
from tflite_types.rewriting.passes.option import Option
from tflite_types.rewriting.passes.plan_memory import PlanMemory
from tflite_types.rewriting.passes.shape import Shape
from tflite_types.rewriting.passes.simplify import Simplify
from tflite_types.rewriting.passes.strip import Strip
from tflite_types.rewriting.passes.weights import Weights

_PASSES: tuple[type[Pass], ...] = (
    *(Activations, Cast, Cut, Fix, IO, MetadataFrom, Option),
    *(PlanMemory, Shape, Simplify, Strip, Weights),
)


def pass_for(step: Step) -> Pass:
    kind = next(kind for kind in _PASSES if kind.__name__ == step.name)
    return kind(*step.arguments, **step.options)
