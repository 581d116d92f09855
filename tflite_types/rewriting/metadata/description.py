"""Keeping TFLITE_METADATA true of a model's inputs and outputs."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

import numpy as np

from tflite_types.dtypes.table import row
from tflite_types.errors import ModelError
from tflite_types.format._generated import metadata as md
from tflite_types.graph.boundary import Boundary, former_positions
from tflite_types.graph.tensor import Tensor
from tflite_types.metadata.description import ENTRY, read_description, write_description
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.journal import Journal
from tflite_types.rewriting.metadata.tasks import objection_to_input, objection_to_output
from tflite_types.rewriting.retyping.representation import Rep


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
    if decoded is None or decoded.unknown:
        context.journal.warn(
            f"{ENTRY} is unreadable or newer than this release, "
            "so it still describes the old inputs and outputs."
        )
        return
    for graph in decoded.root.subgraph_metadata[:1]:
        graph.input_tensor_metadata = inputs.follow(context.journal, graph.input_tensor_metadata)
        graph.output_tensor_metadata = outputs.follow(context.journal, graph.output_tensor_metadata)
        for table, (was, now) in zip(graph.input_tensor_metadata, inputs.pairs, strict=False):
            if was and Rep.of(was) != Rep.of(now):
                _warn_of_feeding(context.journal, table, Rep.of(was), now)
        retyped = [now for was, now in outputs.pairs if was and was.type != now.type]
        if objections := [o for now in retyped if (o := objection_to_output(graph, now))]:
            context.journal.warn(objections[0])
        if outputs.moved:
            graph.output_tensor_groups = _whole(
                graph.output_tensor_groups, graph.output_tensor_metadata
            )
        if inputs.moved:
            graph.input_tensor_groups = _whole(
                graph.input_tensor_groups, graph.input_tensor_metadata
            )
    write_description(model, decoded.root)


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

    def follow(
        self, journal: Journal, tables: Sequence[md.TensorMetadata]
    ) -> Sequence[md.TensorMetadata]:
        if self.moved and tables:
            tables = self._reordered(journal, tables)
        for table, (was, now) in zip(tables, self.pairs, strict=False):
            if was and table.stats and Rep.of(was) != Rep.of(now):
                _restate_stats(table.stats, Rep.of(was), Rep.of(now))
                message = f"value ranges in {ENTRY} restated for the new type"
                journal.change("metadata", message, now.name)
        return tables

    def _reordered(
        self, journal: Journal, tables: Sequence[md.TensorMetadata]
    ) -> list[md.TensorMetadata]:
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


def _restate_stats(stats: md.Stats, old: Rep, new: Rep) -> None:
    stats.min, stats.max = (
        values and tuple(_restate(value, old, new) for value in values)
        for values in (stats.min, stats.max)
    )


def _restate(value: float, old: Rep, new: Rep) -> float:
    if old.quantization:
        scale, zero_point = old.quantization.first
        value = (value - zero_point) * scale
    if new.quantization and new.quantization.first[0]:
        scale, zero_point = new.quantization.first
        return float(np.clip(np.rint(value / scale + zero_point), *row(new.type).limits))
    return value


def _warn_of_feeding(journal: Journal, table: md.TensorMetadata, old: Rep, tensor: Tensor) -> None:
    """Warn if the libraries that read the description would now feed an input wrongly."""
    image = table.content and isinstance(table.content.content_properties, md.ImageProperties)
    if objection := objection_to_input(table, tensor):
        journal.warn(objection)
        return
    quantization = Rep.of(tensor).quantization or old.quantization
    if not (quantization and (image or table.process_units)):
        return
    # They feed an integer input raw values and a float one (raw - mean) / std.
    units = [
        u.options for u in table.process_units if isinstance(u.options, md.NormalizationOptions)
    ]
    mean, std = (units[0].mean, units[0].std) if units else ((0.0,), (1.0,))
    scale, zero_point = quantization.first
    if not (
        np.allclose(mean, zero_point, atol=1.5)
        and np.allclose(np.multiply(std, scale), 1, atol=0.02)
    ):
        journal.warn(
            f"The metadata normalizes {tensor.name!r} with mean {list(mean)} and std {list(std)}, "
            f"but raw integers correspond to mean {zero_point} and std {1 / scale:.6g}. "
            "Check how your application feeds it."
        )
