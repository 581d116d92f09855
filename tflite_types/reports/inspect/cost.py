"""The arithmetic that a model does, and the RAM that it needs on TFLite Micro."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from tflite_types.advice import FIXED_SHAPE, PLAN_MEMORY, option
from tflite_types.checking.examining import examine
from tflite_types.checking.findings import Findings
from tflite_types.errors import ModelError, UsageError
from tflite_types.graph.model import Model, as_model, reachable
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.custom import holds_arena_addresses
from tflite_types.ops.numerics.work import multiply_accumulates
from tflite_types.targets import target_named
from tflite_types.targets.base.arena import Arena
from tflite_types.targets.micro_memory.usage import Usage, arena_on
from tflite_types.text import size, some

_WORTH_PLANNING = 1.05
"""Planning is advised if the activations take this many times the bytes that are live at once."""


@dataclass(frozen=True)
class Layer:
    """One operator's share. Bytes are those on TFLite Micro, and None where unknown."""

    subgraph: int
    index: int
    operator: str
    name: str
    macs: int
    """The multiply-accumulates of one run of it, without the subgraphs that it calls."""
    activations: int | None
    """The bytes that are live while it runs, with its scratch buffers."""
    persistent: int | None


@dataclass(frozen=True)
class Cost:
    """The fields are the keys that `inspect --cost` adds to the JSON."""

    macs: int | None
    """Multiply-accumulates in one run of the main subgraph."""
    arena: Arena | None
    peak: Layer | None
    """The first operator during which the most bytes are live."""
    layers: list[Layer]
    cost_notes: list[str]
    """Why a figure is unknown, and what else bears on it."""

    def __repr__(self) -> str:
        macs = "unknown" if self.macs is None else f"{self.macs:,}"
        arena = f"{self.arena.needed:,} bytes" if self.arena else "unknown"
        return f"<Cost: multiply-accumulates {macs}, arena {arena}>"


def cost(model: Model, *, target: str = "tflm") -> Cost:
    """Multiply-accumulates and TFLite Micro's arena, in all and by operator. Nothing is run."""
    chosen = target_named(target)
    if not chosen.builds:
        raise UsageError(
            f"{chosen.title} has no arena of a fixed size. Name a build of TFLite Micro, "
            f"as in {option('target', 'cortex-m4')}"
        )
    found, usage = examine(as_model(model), chosen), Usage(model, chosen.builds[0])
    shapes = {} if found.inconsistencies else found.inference.stale()
    work = {
        op: max(multiply_accumulates(op, lambda t: shapes.get(t, t.shape)), 0)
        for op in model.operators()
    }
    layers = list(_layers(usage, work))
    running = (layer for layer in layers if layer.activations)
    peak = max(running, key=lambda layer: layer.activations or 0, default=None)
    macs, arena, notes = None, None, []
    try:
        macs = _total_work(found, work)
    except ModelError as error:
        notes.append(f"The multiply-accumulates are unknown: {error}.")
    try:
        arena = chosen.arena(model) or arena_on(chosen.builds, model)  # The second says why not.
    except ModelError as error:
        notes.append(f"The arena is unknown: {error}.")
    notes += _notes_on_model(found)
    notes += _notes_on_arena(found, arena, peak) if arena else ()
    return Cost(macs, arena, peak, layers, notes)


def _layers(usage: Usage, work: Mapping[Operator, int]) -> Iterator[Layer]:
    live: Mapping[Operator, int] = {}
    kept: Mapping[Operator, int] = {}
    with suppress(ModelError):  # The note on the arena gives the reason.
        live = usage.live
        kept = usage.persistent
    for number, index, op in usage.model.positions():
        yield Layer(number, index, op.name, op.label, work[op], live.get(op), kept.get(op))


def _total_work(found: Findings, work: Mapping[Operator, int]) -> int:
    """Count the multiply-accumulates of one run. Of several branches, the costliest counts."""
    if found.inconsistencies:
        raise ModelError("the model is inconsistent, as `check` explains")
    if found.inference.needs_resizing:
        raise ModelError("it cannot run at the input sizes that it stores")
    main = found.model.subgraphs[0]
    calls = {g: [callee for op in g.operators for callee in op.callees] for g in reachable([main])}
    sums: dict[Subgraph, int] = {}
    try:
        for graph in TopologicalSorter(calls).static_order():
            sums[graph] = sum(_with_callees(op, work[op], sums) for op in graph.operators)
    except CycleError:
        raise ModelError("its subgraphs call each other in a circle") from None
    return sums[main]


def _with_callees(op: Operator, own: int, sums: Mapping[Subgraph, int]) -> int:
    """Add the work of the subgraphs that an operator runs to its own."""
    if holds_arena_addresses(op):
        raise ModelError("its layers are compiled into Ethos-U code")
    call, inner = op_def(op).call, [sums[callee] for callee in op.callees]
    if call and call.tests and any(inner):
        raise ModelError(f"each turn of a {op.name} loop takes {sum(inner):,}")
    if call and call.first_argument is None:  # It runs once, before all runs.
        return 0
    return own + max(inner, default=0)


def _notes_on_model(found: Findings) -> Iterator[str]:
    if dynamic := found.inference.dynamic_inputs:
        sizes = some(["x".join(map(str, tensor.shape)) or "a scalar" for tensor in dynamic])
        yield (
            f"Dynamic inputs count at their stored size, {sizes}. "
            f"Rewrite with {FIXED_SHAPE.spelled} for another."
        )
    custom = {op.name for op in found.model.operators() if op.is_custom}
    if custom and not any(map(holds_arena_addresses, found.model.operators())):
        yield f"The arithmetic of custom operators is not counted: {some(sorted(custom))}."


def _notes_on_arena(found: Findings, arena: Arena, peak: Layer | None) -> Iterator[str]:
    if found.errors:
        yield (
            f"The model does not pass `check` for {found.target.title} "
            f"({found.errors[0].message}), and mending that may change the arena."
        )
    if peak and peak.activations and arena.activations > _WORTH_PLANNING * peak.activations:
        yield (
            f"At most {size(peak.activations)} of the activations are live at once. "
            f"A rewrite with {PLAN_MEMORY.spelled} may get down to that."
        )
    target = found.target
    if target.awaits_planner(found.model):
        yield f"The arena is that without the NPU. {target.planner} plans another."
    if len(target.builds) > 1:
        each = (f"{b.name} {Usage(found.model, b).arena.needed:,}" for b in target.builds)
        yield (
            f"The arena suits every build. By {option('target')}, it is: {', '.join(each)}. "
            f"What is in use is given for {target.builds[0].name}, with 64-bit pointers."
        )
