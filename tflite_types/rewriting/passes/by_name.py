"""From a `Step` to the pass that it names. Options and the remedies of `check` are both steps."""

from __future__ import annotations

import re
from importlib import import_module

from tflite_types.advice import Step
from tflite_types.rewriting.passes.base import Pass


def pass_for(step: Step) -> Pass:
    """A pass such as `PlanMemory` is in the module of its name, `plan_memory`.

    That is imported only now, so that a command loads only the passes that it runs.
    """
    module = re.sub("(?<=[a-z])(?=[A-Z])", "_", step.name).lower()
    kind: type[Pass] = getattr(import_module(f"{__package__}.{module}"), step.name)
    return kind(*step.arguments, **step.options)
