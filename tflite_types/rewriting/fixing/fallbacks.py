"""Bringing the operators that an accelerator leaves to its host into forms that it takes."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from tflite_types.checking.examining import examine
from tflite_types.checking.placement import Partitioning
from tflite_types.dtypes.table import TensorType
from tflite_types.errors import RewriteError
from tflite_types.graph.operator import Operator
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.equivalents.rules import LATE_CLEAN_UPS
from tflite_types.ops.operand_type import type_of
from tflite_types.ops.shapes.inference import Inference
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.selection import EVERYTHING, Only
from tflite_types.rewriting.transforms.casting import cast_model
from tflite_types.rewriting.transforms.editor import Editor
from tflite_types.rewriting.transforms.replacing import replace_operators
from tflite_types.rewriting.transforms.shaping import fix_shapes
from tflite_types.rewriting.weight_request import Request
from tflite_types.rewriting.weights.store import store_weights
from tflite_types.targets.base.remedies import CASTS, CastRemedy
from tflite_types.targets.base.site import Site

_MAX_ROUNDS = 4

Attempt = Callable[[Context, Collection[Operator]], None]
"""An edit that may help the operators that the accelerator declines."""


class _Score(NamedTuple):
    """How well a model suits the accelerator."""

    errors: int
    partitioning: Partitioning
    host_work: int
    """Counted at once, since the next attempt edits the model that `partitioning` refers to."""

    @classmethod
    def of(cls, context: Context) -> _Score:
        found = examine(context.model, context.target)
        partitioning = Partitioning.of(found.inference, context.target)
        assert partitioning
        return cls(
            sum(len(group.places) for group in found.errors), partitioning, partitioning.host_work
        )

    @property
    def handovers(self) -> int:
        """The number of declined operators, plus the partitions beyond the first."""
        return len(self.partitioning.declined) + max(self.partitioning.partitions - 1, 0)

    def is_better_than(self, other: _Score) -> bool:
        """Errors and host work must not rise, and host work or handovers have to fall."""
        if self.errors > other.errors or self.host_work > other.host_work:
            return False
        return self.host_work < other.host_work or self.handovers < other.handovers


def remove_fallbacks(context: Context) -> None:
    """Make each attempt in turn, and keep those that help. The journal says what is left."""
    score = _Score.of(context)
    for _ in range(_MAX_ROUNDS):
        before = score
        for attempt in _ATTEMPTS:
            if score.partitioning.declined:
                score = _keep_if_better(context, attempt, score)
        if score is before:
            break
    for op in score.partitioning.causes_first(context.model.operators()):
        context.journal.skip("on-host", score.partitioning.message(op), op.label, partial=False)


def _keep_if_better(context: Context, attempt: Attempt, score: _Score) -> _Score:
    revision, undo = context.model.revision, context.checkpoint()
    with suppress(RewriteError):
        attempt(context, score.partitioning.declined)
        if context.model.revision != revision:
            if (after := _Score.of(context)).is_better_than(score):
                return after
    undo()
    return score


def _simplify(context: Context, declined: Collection[Operator]) -> None:
    editor = Editor(context)
    readers = {
        reader
        for graph in context.model.subgraphs
        for op in filter(declined.__contains__, graph.operators)
        for tensor in op.outputs
        for reader in graph.consumers(tensor)
    }
    editor.apply_everywhere(LATE_CLEAN_UPS, "simplify", readers.union(declined).__contains__)
    editor.finish()


def _fold_sizes(context: Context, declined: Collection[Operator]) -> None:
    """Where sizes cannot change, all that follows from them is constant."""
    inference = Inference(context.model)
    if not (context.target.computes_shapes or inference.needs_resizing):
        open_sizes = any(-1 in tensor.shape_signature[1:] for tensor in inference.dynamic_inputs)
        if not open_sizes:
            fix_shapes(context, {tensor: tensor.shape for tensor in inference.dynamic_inputs})


def _cast(cast: CastRemedy, context: Context, declined: Collection[Operator]) -> None:
    """Cast inside the model only, since programs rely on its input and output types."""
    if any(type_of(tensor) is cast.source for op in declined for tensor in op.operands()):
        cast_model(context, cast.source.type, cast.to.type, EVERYTHING, keep_io=True)


def _decode_weights(context: Context, declined: Collection[Operator]) -> None:
    """Turn hybrid operators into float ones that read the same integers through DEQUANTIZE."""
    for type_ in (TensorType.INT8, TensorType.INT4):
        hybrid = {
            op
            for op in filter(operands.is_hybrid, declined)
            if all(weight.type == type_ for weight in operands.inputs(op, Role.WEIGHT))
        }
        if hybrid:
            request = Request(type_, Only(hybrid, set()), weight_only=True, static=False)
            store_weights(context, request)


def _replace(context: Context, declined: Collection[Operator]) -> None:
    replace_operators(context, declined, context.target.accelerates)


def _replace_between_reshapes(context: Context, declined: Collection[Operator]) -> None:
    """The reshapes around an operator of many axes may be declined until they have merged."""

    def fits(op: Operator, site: Site) -> bool:
        return op_def(op).reshapes or context.target.accelerates(op, site)

    replace_operators(context, {op for op in declined if not op_def(op).reshapes}, fits)


_ATTEMPTS: list[Attempt] = [
    _simplify,
    _fold_sizes,
    *(partial(_cast, cast) for cast in CASTS.values() if not cast.source.quantized),
    _decode_weights,
    _replace,
    _replace_between_reshapes,
]
"""The attempts that lose no precision come first."""
