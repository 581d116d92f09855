"""The backends to which a .litertlm file restricts a model, as targets."""

from __future__ import annotations

from tflite_types.advice import DEFAULT_TARGET, UNNAMED_TARGET
from tflite_types.graph.model import Model
from tflite_types.io.containers.base import backends_of

_TARGETS = {"cpu": DEFAULT_TARGET, "gpu": "gpu"}


def promised_targets(model: Model) -> list[str]:
    """Those on which its container says that it runs."""
    return [target for backend, target in _TARGETS.items() if backend in backends_of(model.source)]


def target_name(model: Model, given: str) -> str:
    """The target that the user named, or else the one that the container asks for."""
    return next(iter(promised_targets(model)), given) if given is UNNAMED_TARGET else given


def objection(model: Model, target: str) -> str | None:
    """Why LiteRT-LM would not run the model on a target, if its container rules that out."""
    backends = backends_of(model.source)
    if backends and target in _TARGETS.values() and target not in promised_targets(model):
        return f"its backend_constraint lets LiteRT-LM run it only on {' or '.join(backends)}"
    return None
