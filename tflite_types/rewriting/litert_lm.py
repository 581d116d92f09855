"""What a result still has to do in LiteRT-LM, beyond passing `check` for its target."""

from __future__ import annotations

from tflite_types.advice import option
from tflite_types.checking.examining import examine, runs_on
from tflite_types.errors import RewriteError
from tflite_types.graph.model import Model
from tflite_types.language.backends import promised_targets
from tflite_types.language.layout import is_embedder
from tflite_types.language.lengths import choose_lengths, has_magic_numbers
from tflite_types.rewriting.context import Context
from tflite_types.targets import REFERENCE, target_named


def require_same_reach(context: Context, original: Model) -> None:
    """Raise RewriteError unless it runs on each backend, and at each length, as the input did."""
    for name in promised_targets(original):
        target = target_named(name)
        errors = examine(context.model, target).errors if name != context.target.name else []
        if errors and runs_on(original, target):
            raise RewriteError(
                f"its backend_constraint says that it runs on {target.title}, and the result "
                f"would not ({errors[0].code}: {errors[0].message}). Use {option('target', name)}."
            )
    if is_embedder(original) and _boundary(context.model) != _boundary(original):
        raise RewriteError(
            "LiteRT-LM gives this embedder int32 tokens and takes float32 rows from it, so its "
            f"inputs and outputs have to stay as they are. Use {option('keep_io', True)}."
        )
    if has_magic_numbers(context.model):
        if _faults_when_loaded(context.model) - _faults_when_loaded(original):
            raise RewriteError(
                "LiteRT-LM replaces this model's prime lengths when it loads it, and the result "
                "would be right only at the stored ones. Export the model with fixed lengths."
            )


def _boundary(model: Model) -> list[object]:
    return [(t.type, t.shape) for g in model.entry_subgraphs() for t in g.inputs + g.outputs]


def _faults_when_loaded(model: Model) -> set[str]:
    """A constant that no longer fits its shape is only a warning, if it is too long."""
    with model.copy() as loaded:
        choose_lengths(loaded)
        groups = examine(loaded, REFERENCE).groups
    return {group.code for group in groups if group.error or group.code == "buffer-size"}
