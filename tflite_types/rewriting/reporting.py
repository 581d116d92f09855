"""Gathering the report on a rewritten model."""

from __future__ import annotations

from typing import Any

from tflite_types.checking.placement import Partitioning
from tflite_types.graph.boundary import former_positions
from tflite_types.graph.subgraph import Subgraph
from tflite_types.io.layout import file_size
from tflite_types.io.listings import tensor_record
from tflite_types.rewriting.consequences import (
    warn_of_arena,
    warn_of_fallbacks,
    warn_of_slow_kernels,
)
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.remaining import cited, warn_of_findings
from tflite_types.rewriting.report import Report, Verdict
from tflite_types.rewriting.retyping.representation import Rep
from tflite_types.rewriting.validation import Validator


def changed_boundary(context: Context, originals: dict[Subgraph, Subgraph]) -> list[dict[str, Any]]:
    """The inputs and outputs that are new, or have another shape, type or parameters."""
    records, numbers = [], context.model.subgraph_numbers()
    for graph in context.model.entry_subgraphs():
        old = originals[graph]
        for side, before, now in (
            ("input", old.inputs, graph.inputs),
            ("output", old.outputs, graph.outputs),
        ):
            positions = former_positions(before, now, kept=context.keeps_boundary)
            was = {t: None if i is None else before[i] for i, t in zip(positions, now, strict=True)}
            reshaped = {t for t in now if not (old_t := was[t]) or old_t.shape != t.shape}
            changed = [t for t in now if t in reshaped or Rep.of(was[t] or t) != Rep.of(t)]
            index = {tensor: i for i, tensor in enumerate(graph.tensors)} if changed else {}
            records += [
                {"side": side, "reshaped": t in reshaped} | tensor_record(t, numbers[graph], index)
                for t in changed
            ]
    return records


def report_on(
    context: Context,
    validator: Validator,
    size: int,
    boundary: list[dict[str, Any]],
    verdict: Verdict,
) -> Report:
    journal, target = context.journal, context.target
    original, found = validator.before.model, validator.latest
    warn_of_findings(context, found)
    arenas = target.arena(original), target.arena(context.model)
    if not any(record["side"] == "input" and record["reshaped"] for record in boundary):
        warn_of_arena(context, *arenas)
    shares = None if found.inconsistencies else Partitioning.of(found.inference, target)
    if not (shares or found.inconsistencies):
        warn_of_slow_kernels(context, original)
    if shares:
        warn_of_fallbacks(context, validator.before.inference, shares, timed=bool(verdict.latency))
    return Report(
        changed=bool(journal.changes) or any(context.model.graph_revision),
        complete=not any(skip.partial for skip in journal.skipped),
        changes=journal.changes,
        skipped=journal.skipped,
        warnings=journal.warnings,
        bytes_before=file_size(original),
        bytes_after=size,
        boundary=boundary,
        errors=list(map(cited, found.errors)),
        sqnr_db=journal.sqnr_db,
        min_sqnr=journal.expected_db,
        arena_before=arenas[0],
        arena_after=arenas[1],
        placement=shares.record() if shares else None,
        verification=verdict.verification,
        not_run=verdict.not_run,
        latency=list(verdict.latency),
        runtime_before=journal.releases[0],
        runtime_after=journal.releases[1],
    )
