"""Warnings for a result that is right, but slower or larger in memory than its input."""

from __future__ import annotations

from collections.abc import Iterable

from tflite_types.advice import CALIBRATE, FIX, FLOAT_WEIGHTS, option, spell
from tflite_types.checking.placement import Partitioning
from tflite_types.dtypes.table import label
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.ops.forms import Form
from tflite_types.ops.numerics.work import multiply_accumulates
from tflite_types.ops.operands import gives_float32
from tflite_types.ops.patterns.decoding import decodings
from tflite_types.ops.shapes.inference import Inference
from tflite_types.rewriting.context import Context
from tflite_types.targets.base.arena import Arena
from tflite_types.targets.target import Target
from tflite_types.text import size, some

_MUCH_MORE, _NOTICEABLE_BYTES = 1.25, 1024
"""An arena has grown much if it is so many times as large, and so much larger."""

_NOTICEABLE_SHARE = 0.1
"""Of the arithmetic, newly on the host or on slow kernels."""


def warn_of_arena(context: Context, before: Arena | None, after: Arena | None) -> None:
    if not (before and after):
        return
    if after.needed < max(before.needed * _MUCH_MORE, before.needed + _NOTICEABLE_BYTES):
        return
    message = (
        f"The arena grows from {size(before.needed)} to {size(after.needed)} "
        f"on {context.target.title}."
    )
    if after.activations > before.activations and any(map(decodings, context.model.subgraphs)):
        message += (
            " It decodes weights into RAM in every run. To save RAM as well as flash, "
            f"use {CALIBRATE.spelled}; {FLOAT_WEIGHTS.spelled} keeps them in flash."
        )
    context.journal.warn(message)


def warn_of_slow_kernels(context: Context, original: Model) -> None:
    """Of a result that leaves a device's reference kernels a good part of its arithmetic."""
    slow = _unoptimized(context.model, context.target)
    if not slow or _forms(slow) <= _forms(original.operators()):
        return
    share = _work(slow) / _work(context.model.operators())
    if share > _NOTICEABLE_SHARE:
        kinds = some(list(dict.fromkeys(f"{op.name} in {_types(op)}" for op in slow)))
        advice = f" {CALIBRATE.spelled} gives int8." if any(map(gives_float32, slow)) else ""
        context.journal.warn(
            f"{context.target.title} has no optimized kernel for {share:.0%} of the arithmetic: "
            f"{kinds}. That takes many times the instructions of int8.{advice}"
        )


def _unoptimized(model: Model, target: Target) -> list[Operator]:
    layers = (op for op in model.operators() if target.builds and _work([op]))
    return [op for op in layers if not target.is_optimized(op, Form.of(op))]


def _forms(operators: Iterable[Operator]) -> set[Form]:
    return set(map(Form.of, operators))


def _work(operators: Iterable[Operator]) -> int:
    return sum(max(multiply_accumulates(op, lambda t: t.shape), 0) for op in operators)


def _types(op: Operator) -> str:
    key = Form.of(op).key
    return " with ".join(dict.fromkeys(label(t.type) for t in (*key.data[:1], *key.weights[:1])))


def warn_of_fallbacks(
    context: Context, original: Inference, after: Partitioning, *, timed: bool
) -> None:
    """Of a result that was `timed`, the report has the measured factor instead."""
    if not after.on_host:
        return
    before = Partitioning.of(original, context.target)
    assert before
    if not timed and (change := _worsening(before, after)):
        timing = spell("compare(latency=True)", f"`compare {option('latency')}`")
        measuring = f" {timing} times both." if after.accelerator.shares_processor else ""
        context.journal.warn(
            f"The result was not timed, but {change}. {after.message(after.costliest)}.{measuring}"
        )
    explained = any(skip.code == "on-host" for skip in context.journal.skipped)
    if not (after.accelerator.shares_processor or explained):
        names = list(dict.fromkeys(op.name for op in after.on_host))
        context.journal.warn(
            f"{after.record()}, and leaves {some(names)}. {after.message(after.costliest)}. "
            f"`check` gives every reason, and {FIX.spelled} removes the fallbacks that it can."
        )


def _worsening(before: Partitioning, after: Partitioning) -> str | None:
    title, changes = after.accelerator.title, []
    # From none to one, or to several with more of the work, is a gain.
    gained = after.host_share < before.host_share - _NOTICEABLE_SHARE
    if after.partitions > max(before.partitions, 1) and not gained:
        changes.append(f"{title} gets {after.partitions} partitions instead of {before.partitions}")
    if after.host_share > before.host_share + _NOTICEABLE_SHARE:
        changes.append(
            f"{after.host_share:.0%} of the arithmetic stays on {after.accelerator.host} "
            f"instead of {before.host_share:.0%}"
        )
    return ", and ".join(changes) or None
