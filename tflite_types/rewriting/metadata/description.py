"""Keeping TFLITE_METADATA true of a model's inputs and outputs."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from tflite_types.advice import option, ranging
from tflite_types.dtypes.table import TensorType, row
from tflite_types.errors import ModelError, RewriteError
from tflite_types.format._generated import metadata as md
from tflite_types.graph.boundary import Boundary, former_positions
from tflite_types.graph.tensor import Tensor, named
from tflite_types.metadata.description import (
    ENTRY,
    encode_description,
    normalization,
    read_description,
    write_description,
)
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.journal import Journal
from tflite_types.rewriting.metadata.pixels import pixels_of, suits_bytes, takes_pixels
from tflite_types.rewriting.retyping.representation import Rep

if TYPE_CHECKING:
    from tflite_types.samples.images import Scaling


def follow_boundary(context: Context, *, by_position: bool = False) -> None:
    """Update the description for the model's present inputs and outputs."""
    model, kept = context.model, by_position or context.keeps_boundary
    inputs = _Side(context.described.inputs, model.inputs, kept)
    outputs = _Side(context.described.outputs, model.outputs, kept)
    context.described = Boundary.of(model.subgraphs[0])
    if not (inputs.changed or outputs.changed) or model.entry(ENTRY) is None:
        return
    try:
        decoded = read_description(model)
    except ModelError:
        decoded = None
    if decoded is None:
        context.journal.warn(f"{ENTRY} was unreadable before, and stays as it is.")
        return
    before = encode_description(decoded.root)
    for graph in decoded.root.subgraph_metadata[:1]:
        _follow_graph(context, graph, inputs, outputs)
    if encode_description(decoded.root) == before:
        return
    if decoded.unknown:
        raise RewriteError(
            f"its {ENTRY} would have to follow the new inputs and outputs, but has fields that "
            f"this release does not know ({', '.join(decoded.unknown)}). Upgrade tflite-types, or "
            f"leave the inputs and outputs as they are, as with {option('keep_io', True)}."
        )
    write_description(model, decoded.root)


def _follow_graph(
    context: Context, graph: md.SubGraphMetadata, inputs: _Side, outputs: _Side
) -> None:
    journal = context.journal
    graph.input_tensor_metadata = inputs.placed(journal, graph.input_tensor_metadata)
    graph.output_tensor_metadata = outputs.placed(journal, graph.output_tensor_metadata)
    for table, was, now in inputs.retyped(graph.input_tensor_metadata):
        _keep_pixels(context, table, was, now)
        _restate_stats(journal, table, was, now)
    for table, was, now in outputs.retyped(graph.output_tensor_metadata):
        _restate_stats(journal, table, was, now)
    if outputs.moved:
        graph.output_tensor_groups = _whole(
            graph.output_tensor_groups, graph.output_tensor_metadata
        )
    if inputs.moved:
        graph.input_tensor_groups = _whole(graph.input_tensor_groups, graph.input_tensor_metadata)


def reorder_dimension_names(
    context: Context, positions: Sequence[int], order: Sequence[int]
) -> None:
    """`positions` count through the main inputs, and on through the outputs."""
    follow_boundary(context)
    model = context.model
    with contextlib.suppress(ModelError):
        if (decoded := read_description(model)) is None or decoded.unknown:
            return
        for graph in decoded.root.subgraph_metadata[:1]:
            tables = dict(enumerate(graph.input_tensor_metadata))
            tables |= enumerate(graph.output_tensor_metadata, len(model.inputs))
            for table in (tables[position] for position in positions if position in tables):
                if len(table.dimension_names) == len(order):
                    table.dimension_names = [table.dimension_names[axis] for axis in order]
                    write_description(model, decoded.root)


class _Side:
    """The inputs or the outputs, before and now."""

    def __init__(self, old: list[Tensor], new: list[Tensor], kept: bool) -> None:
        self.old, self.positions = old, former_positions(old, new, kept=kept)
        self.pairs = [
            (None if i is None else old[i], t) for i, t in zip(self.positions, new, strict=True)
        ]
        self.moved = self.positions != list(range(len(old)))
        self.changed = self.moved or any(
            was and Rep.of(was) != Rep.of(now) for was, now in self.pairs
        )

    def retyped(
        self, tables: Sequence[md.TensorMetadata]
    ) -> Iterator[tuple[md.TensorMetadata, Tensor, Tensor]]:
        """The table of each tensor that has another type or scale, and the tensor then and now."""
        for table, (was, now) in zip(tables, self.pairs, strict=False):
            if was and Rep.of(was) != Rep.of(now):
                yield table, was, now

    def placed(
        self, journal: Journal, tables: Sequence[md.TensorMetadata]
    ) -> Sequence[md.TensorMetadata]:
        """The tables in the present order of their tensors."""
        if not (self.moved and tables):
            return tables
        if gone := [
            t.name for i, t in enumerate(self.old[: len(tables)]) if i not in self.positions
        ]:
            journal.warn(f"What {ENTRY} said of {', '.join(map(repr, gone))} went with it.")
        return [
            md.TensorMetadata(now.name) if i is None or i >= len(tables) else tables[i]
            for i, (_, now) in zip(self.positions, self.pairs, strict=True)
        ]


def _whole(
    groups: Sequence[md.TensorGroup], tables: Sequence[md.TensorMetadata]
) -> Sequence[md.TensorGroup]:
    """The groups whose members are all still there."""
    names = {table.name for table in tables}
    return groups and [group for group in groups if names.issuperset(group.tensor_names)]


def _restate_stats(journal: Journal, table: md.TensorMetadata, was: Tensor, now: Tensor) -> None:
    if stats := table.stats:
        stats.min, stats.max = (
            values and tuple(_restate(value, Rep.of(was), Rep.of(now)) for value in values)
            for values in (stats.min, stats.max)
        )
        journal.change("metadata", f"value ranges in {ENTRY} restated for the new type", now.name)


def _restate(value: float, old: Rep, new: Rep) -> float:
    if old.quantization:
        scale, zero_point = old.quantization.first
        value = (value - zero_point) * scale
    if new.quantization and new.quantization.first[0]:
        scale, zero_point = new.quantization.first
        return float(np.clip(np.rint(value / scale + zero_point), *row(new.type).limits))
    return value


def _keep_pixels(context: Context, table: md.TensorMetadata, was: Tensor, now: Tensor) -> None:
    """Applications feed uint8 the pixels as they are, and other types (pixel - mean) / std."""
    if (scaling := pixels_of(was, table)) is None:
        return
    if now.type == TensorType.UINT8:
        _require_raw_pixels(context, now, scaling)
    elif was.type == TensorType.UINT8 and was.quantization:
        stated = normalization(table) and pixels_of(now, table)
        if not (stated and scaling.agrees_with(*stated)):
            _state_normalization(table, *was.quantization.first)
            message = f"normalization in {ENTRY} set to what the uint8 input did"
            context.journal.change("metadata", message, now.name)


def _state_normalization(table: md.TensorMetadata, scale: float, zero_point: int) -> None:
    unit = md.ProcessUnit(md.NormalizationOptions(mean=(float(zero_point),), std=(1 / scale,)))
    others = [u for u in table.process_units if not isinstance(u.options, md.NormalizationOptions)]
    table.process_units = [unit, *others]


def _require_raw_pixels(context: Context, tensor: Tensor, scaling: Scaling) -> None:
    if takes_pixels(Rep.of(tensor), scaling):
        return
    if suits_bytes(scaling):
        low, high = Rep.of(tensor).range
        problem = f"that would stand for {low:.3g}..{high:.3g}"
        advice = f"Give {option('inputs', 'uint8')} with {ranging(tensor.name, *scaling.span)}."
    else:
        problem, advice = (
            "no one scale makes those of them",
            (
                f"Use {option('inputs', 'float32')}, and in a second rewrite "
                f"{option('inputs', 'uint8')}."
            ),
        )
    context.refuse_for_quality(
        f"applications feed the uint8 input {named(tensor)} pixels from 0 to 255. Its metadata "
        f"says that the model takes {scaling} for them, but {problem}. {advice}"
    )
