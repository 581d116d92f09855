"""Where LiteRT-LM runs a model, as a target: on which backends, and with which LiteRT."""

from __future__ import annotations

import copy
from functools import cache

from tflite_types.advice import DEFAULT_TARGET, UNNAMED_TARGET
from tflite_types.graph.model import Model
from tflite_types.io.containers.base import backends_of, nesting
from tflite_types.language.layout import layout_of
from tflite_types.targets import target_named
from tflite_types.targets.target import Target

_TARGETS = {"cpu": DEFAULT_TARGET, "gpu": "gpu"}

RUNTIME = "litert-2.2.0"
"""LiteRT-LM 0.18.1 loads the operator versions of this release, and none of a later one."""


def promised_targets(model: Model) -> list[str]:
    """Those on which its container says that it runs."""
    return [target for backend, target in _TARGETS.items() if backend in backends_of(model.source)]


def target_name(model: Model, given: str) -> str:
    """The target that the user named, or else the one that the container asks for."""
    return next(iter(promised_targets(model)), given) if given is UNNAMED_TARGET else given


def target_for(model: Model, given: str, runtime: str | None) -> Target:
    """Unless the user names a release, a model for LiteRT-LM has to run on the one in that."""
    name = target_name(model, given)
    in_container = any(level.container.SUFFIX == ".litertlm" for level in nesting(model.source))
    if runtime is None and name in _TARGETS.values() and (in_container or layout_of(model)):
        return _in_litert_lm(name)
    return target_named(name, runtime)


@cache
def _in_litert_lm(name: str) -> Target:
    target = copy.copy(target_named(name, RUNTIME))
    target.title = f"{target_named(name).title} in LiteRT-LM"
    return target


def objection(model: Model, target: str) -> str | None:
    """Why LiteRT-LM would not run the model on a target, if its container rules that out."""
    backends = backends_of(model.source)
    if backends and target in _TARGETS.values() and target not in promised_targets(model):
        return f"its backend_constraint lets LiteRT-LM run it only on {' or '.join(backends)}"
    return None
